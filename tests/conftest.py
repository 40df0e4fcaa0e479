import os

from hypothesis import settings

# The models here are tiny, and threads that spin while they wait crawl on a busy machine.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

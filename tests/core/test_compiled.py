"""The compile cache: it never hides an edit to what is compiled in, and other edits leave it alone."""

import shutil
import subprocess
import sys

from fedtempo.core import compiled, linking

CALLER = """
from . import callee
from .compiled import entry

@entry
def ask():
    return callee.answer()
"""
CALLEE = """
from ..constants import TENS
from .compiled import inner

@inner
def answer():
    return 10 * TENS + {ones}
"""


def test_the_cache_follows_callees_and_their_constants_and_nothing_else(tmp_path):
    package = tmp_path / "package"
    folder = package / "folder"
    folder.mkdir(parents=True)
    (package / "__init__.py").touch()
    (folder / "__init__.py").touch()
    (folder / "caller.py").write_text(CALLER)
    shutil.copy(compiled.__file__, folder)
    shutil.copy(linking.__file__, folder)

    def answer_and_cache_hits(tens, ones, bystander):
        (package / "constants.py").write_text(f"TENS = {tens}")
        (folder / "callee.py").write_text(CALLEE.format(ones=ones))
        (folder / "bystander.py").write_text(f"NUMBER = {bystander}")
        code = (
            "from package.folder import bystander, caller;"
            "print(caller.ask(), sum(caller.ask.stats.cache_hits.values()))"
        )
        return subprocess.check_output([sys.executable, "-Bc", code], cwd=tmp_path, text=True).split()

    assert answer_and_cache_hits(tens=1, ones=1, bystander=1) == ["11", "0"]
    assert answer_and_cache_hits(tens=1, ones=1, bystander=2) == ["11", "1"]
    assert answer_and_cache_hits(tens=1, ones=2, bystander=2) == ["12", "0"]
    assert answer_and_cache_hits(tens=2, ones=2, bystander=2) == ["22", "0"]

"""Time the installed fedtempo beside SimGrid on the same workloads, in one run.

usage: compare_timeline.py [SEED]    needs Debian's python3-simgrid

Both sides count CPU seconds for building and playing the model, without imports or compiling.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "tests" / "helpers"))

from reference_scenarios import from_rounds  # noqa: E402
from simgrid_timeline import make_workload  # noqa: E402

import fedtempo  # noqa: E402

POWER_W = {"compute": 2.5, "tx": 1.2, "rx": 0.4, "idle": 0.05}
# Workload, devices, rounds, and the least ratio of SimGrid's time to fedtempo's.
TARGETS = [
    ("fedavg", 100, 100, 25),
    ("fedavg", 1000, 10, 150),
    ("hier", 1000, 10, 50),
    ("tree", 1000, 10, 100),
    ("fading", 1000, 5, 100),
    ("split", 100, 5, 30),
]


def simgrid(*arguments):
    python = shutil.which("python3", path=os.defpath)
    done = subprocess.run(
        [python, HERE / "simgrid_timeline.py", *map(str, arguments)], capture_output=True, text=True, check=True
    )
    return json.loads(done.stdout.splitlines()[-1])


def ours(name, *arguments):
    scenario = fedtempo.load(from_rounds(name, make_workload(name, *arguments), POWER_W) | {"record": "totals"})
    seconds = []
    for _ in range(4):
        start = time.process_time()
        result = fedtempo.run(scenario)
        seconds.append(time.process_time() - start)
    return statistics.median(seconds[1:]), result.summary["duration_s"]


def main():
    seed = int(sys.argv[1]) if sys.argv[1:] else 1
    short = []
    for name, count, rounds, target in TARGETS:
        peer = simgrid(name, count, rounds, seed)
        seconds, duration_s = ours(name, count, rounds, seed)
        # Contended split learning is chaotic: rounding differences grow to about 1e-3.
        agrees = abs(duration_s / peer["end_s"] - 1) <= (1e-2 if name == "split" else 1e-6)
        ratio = peer["cpu_s"] / seconds
        print(
            f"{name:7}{count:6} devices {peer['transfers'] / seconds:12,.0f} transfers/s "
            f"{ratio:7.1f}x SimGrid (target {target}x){'' if agrees else '  END TIMES DIFFER'}"
        )
        if ratio < target or not agrees:
            short.append(f"{name}-{count} {ratio:.0f}x of {target}x" if agrees else f"{name}-{count} wrong")
    print("short: " + ", ".join(short) if short else "every target met")
    return bool(short)


if __name__ == "__main__":
    sys.exit(main())

"""Measuring, shared by the benchmarks."""

import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path


def cpu_s(action, repeats=3):
    """Return the median CPU time of an action, and its last result. A slow action is timed once."""
    times_s = []
    while len(times_s) < repeats and sum(times_s) < 2:
        start_s = time.process_time()
        result = action()
        times_s.append(time.process_time() - start_s)
    return statistics.median(times_s), result


def peak_mb(action):
    """Return the most memory that an action holds at once."""
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def command(*arguments, repeats=5, env=None):
    """Return the median wall time of a whole `fedtempo` command, and its peak memory in MB."""
    times_s = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            program, start_s = Path(sys.executable).with_name("fedtempo"), time.perf_counter()
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            process = subprocess.Popen([program, *arguments], cwd=folder, env=os.environ | (env or {}), **quiet)
            _, status, usage = os.wait4(process.pid, 0)
            times_s.append(time.perf_counter() - start_s)
            if status:
                raise RuntimeError(f"fedtempo {' '.join(arguments)} failed")
    return statistics.median(times_s), usage.ru_maxrss / 1024


def interrupt_s(*arguments, after_s):
    """Return how long a command takes to exit after Ctrl-C."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(sys.executable).with_name("fedtempo")
        process = subprocess.Popen(
            [program, *arguments],
            cwd=folder,
            stderr=subprocess.DEVNULL,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell ignores it
        )
        time.sleep(after_s)
        process.send_signal(signal.SIGINT)
        start_s = time.perf_counter()
        process.wait()
        return time.perf_counter() - start_s

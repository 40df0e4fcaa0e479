"""CPU time of loading and running each protocol, radio model and reader, and how it grows tenfold.

The load on each link and cell is the same at every size, or a larger run would also be a different one.

usage: timeline.py [PATTERN]    only the cases in whose title this regular expression is found
"""

import re
import sys

import numpy as np
from _timeline_cases import CASES, wired
from _timing import cpu_s, peak_mb

import fedtempo

# Their time grows faster than their size, so that 100,000 would take hours.
ONLY_SMALL = {"gossip, a ring across the tree"}


def measure(changes, count, once):
    """Return the seconds, the transfers and the peak megabytes."""
    overrides = changes(count)
    base = wired(overrides.get("devices.phones.count", count))

    def load_and_run():
        return fedtempo.run(fedtempo.load(base, overrides))

    time_s, result = cpu_s(load_and_run, 1 if once else 7)
    return time_s, result.summary["transfers"], peak_mb(load_and_run)


print(f"{'':38}{'at 1,000':>11}{'transfers/s':>13}{'time, to 10,000 and 100,000':>30}{'memory':>15}")
for title, changes in CASES.items():
    if sys.argv[1:] and not re.search(sys.argv[1], title):
        continue
    once = "reader" in title  # a file is parsed once, and then remembered
    measure(changes, 100, once)
    if title in ONLY_SMALL:
        time_s, transfers, _ = measure(changes, 1000, once)
        print(f"{title:38}{1e3 * time_s:8.1f} ms{transfers / time_s:13,.0f}", flush=True)
        continue
    times_s, transfers, peaks_mb = np.transpose([measure(changes, count, once) for count in (1000, 10_000, 100_000)])
    growth = "{:22.1f}x{:6.1f}x{:7.1f}x{:6.1f}x".format(*times_s[1:] / times_s[:-1], *peaks_mb[1:] / peaks_mb[:-1])
    print(f"{title:38}{1e3 * times_s[0]:8.1f} ms{transfers[0] / times_s[0]:13,.0f}{growth}", flush=True)

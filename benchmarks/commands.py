"""Wall time and peak memory of whole commands."""

import tempfile

from _timing import command, interrupt_s

EVERYONE = ["--set", "protocol.select=null", "--set", "protocol.rounds=10", "--set", "traffic=null"]


def campus(count, record):
    sized = ["--set", f"devices.phones.count={count}", "--set", f"network.links.0.rate={3 * count} Mbit/s"]
    return ["run", "fedavg-campus", *EVERYONE, *sized, "--set", f"record={record}"]


CASES = [
    ("--help", ["--help"], 5),
    ("validate hfl-digits", ["validate", "hfl-digits"], 5),
    ("solve sfl-incentives", ["solve", "sfl-incentives"], 5),
    ("solve hfl-incentives", ["solve", "hfl-incentives"], 5),
    *((f"run {name}", ["run", name], 3) for name in ("fedavg-campus", "sfl-incentives", "lte-city", "hfl-digits")),
    ("10,000 devices, totals", campus(10_000, "totals"), 3),
    ("10,000 devices, step log", campus(10_000, "events"), 3),
    ("100,000 devices, totals", campus(100_000, "totals"), 3),
    ("100,000 devices, step log", campus(100_000, "events"), 3),
    ("1,000,000 devices, totals", campus(1_000_000, "totals"), 1),
    ("1,000,000 devices, step log", campus(1_000_000, "events"), 1),
]

command("run", "hfl-incentives", repeats=1)
for title, arguments, repeats in CASES:
    print("{:30}{:8.2f} s{:8.0f} MB".format(title, *command(*arguments, repeats=repeats)), flush=True)
with tempfile.TemporaryDirectory() as empty:
    first = command("run", "hfl-incentives", repeats=1, env={"NUMBA_CACHE_DIR": empty})
    print("{:30}{:8.2f} s{:8.0f} MB".format("first run, with compiling", *first))
waits_s = [interrupt_s(*campus(1_000_000, "totals"), after_s=1 + 1.7 * k) for k in range(10)]
print(f"{'Ctrl-C, 1,000,000 devices':30}{max(waits_s):8.2f} s at most")

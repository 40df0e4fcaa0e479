"""Wall time and peak memory of sweeps, searches, explanations, reports and traces, as whole commands and in Python."""

import json
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import networkx as nx
from _timing import command, cpu_s

import fedtempo

RULES = ["sweep", "hfl-incentives", "--vary", "game.rule=altruistic,selfish,pareto,bandwidth-only", "--repeats", "800"]
RATES = ["--vary", "devices.phones.uplink=" + ",".join(f"{rate} Mbit/s" for rate in range(1, 11))]
DIGITS = ["fedavg-campus", "--set", "devices.phones.samples=14", "--set", "workload={batch: 7}"]
DIGITS += ["--set", "learning={data: digits, model: {name: mlp, hidden: [200, 200]}}", "--set", "protocol.rounds=200"]
DEADLINE = ["--set", "expect=[{metric: duration_s, at_most: 1000 s}]"]
DEADLINE += ["--vary", "network.links.0.rate=1 Mbit/s..1 Gbit/s"]


def show(title, *arguments, repeats=1):
    wall_s, peak_mb = command(*map(str, arguments), repeats=repeats)
    print(f"{title:52}{wall_s:8.2f} s{peak_mb:8.0f} MB", flush=True)
    return wall_s


def two_workers(stack, folder):
    from distributed import Scheduler, SpecCluster

    local = {"host": "127.0.0.1", "port": 0, "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    cluster = stack.enter_context(SpecCluster(scheduler={"cls": Scheduler, "options": local}, silence_logs=40))
    worker = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--host", "127.0.0.1"]
    worker += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    for _ in range(2):
        stack.callback(stack.enter_context(subprocess.Popen(worker, cwd=folder, stderr=subprocess.DEVNULL)).kill)
    cluster.wait_for_workers(2, timeout=60)
    return cluster.scheduler_address


def sweeps(folder):
    show("3,200 runs of hfl-incentives, one job", *RULES, "--jobs", 1, "--out", folder / "one")
    show("3,200 runs of hfl-incentives, two jobs", *RULES, "--jobs", 2, "--out", folder / "two")
    with ExitStack() as stack:
        on_dask = "--scheduler", two_workers(stack, folder), "--out", folder / "dask"
        show("3,200 runs of hfl-incentives, two Dask workers", *RULES, *on_dask)
    tables = {(folder / name / "runs.csv").read_bytes() for name in ("one", "two", "dask")}
    print("  the same runs.csv:", len(tables) == 1)
    show("  its report", "report", folder / "two")
    show("A sweep of two small runs", "sweep", "fedavg-campus", "--repeats", 2, repeats=3)
    show("seek over 20 seeds", "seek", "fedavg-campus", *DEADLINE, "--repeats", 20, "--probability", 0.9)


def training(folder):
    one_s = show("FedAvg on digits, one run", "run", *DIGITS, repeats=3)
    ten_s = show("FedAvg on digits, ten link rates", "sweep", *DIGITS, *RATES, repeats=3)
    print(f"  {ten_s / one_s:.2f} times one run")


def reading(folder):
    for count in (100, 10_000, 100_000):
        changes = {"devices.phones.count": count, "network.links.0.rate": f"{3 * count} Mbit/s"}
        changes |= {"protocol.select": None, "protocol.rounds": 10, "traffic": None}
        run = folder / str(count)
        # In a process of its own, as a child's peak memory counts this one's.
        settings = [f"--set={key}={value or 'null'}" for key, value in changes.items()]
        command("run", "fedavg-campus", *settings, f"--out={run}", repeats=1)
        show(f"explain, {count:,} devices and 10 rounds", "explain", run)
        show(f"report, {count:,} devices and 10 rounds", "report", run)
        print(f"  {(run / 'report.html').stat().st_size / 1e6:.2f} MB of HTML")
        show(f"trace, {count:,} devices and 1 round", "trace", run, "--rounds", 1)
    for suffix in ("svg", "pdf", "png"):
        show(f"plot as {suffix}", "plot", folder / "100", "--x", "round", "--y", "round_s", "--out", f"figure.{suffix}")


def networks(folder):
    """A device at each node of a small world, whose long paths are the hardest to lay out."""
    for count in (400, 5000):
        graph = nx.connected_watts_strogatz_graph(count, 4, 0.05, seed=1)
        nodes = {f"n{node}": {} for node in graph}
        links = [{"between": [f"n{a}", f"n{b}"], "rate": "100 Mbit/s", "latency": "2 ms"} for a, b in graph.edges]
        rates = {"uplink": "8 Mbit/s", "downlink": "8 Mbit/s", "speed": "1 GFLOP/s"}
        scenario = {
            "network": {"nodes": nodes, "links": links},
            "devices": {"phones": {"count": count, "attach": list(nodes), "samples": 100, **rates}},
            "workload": {"model_size": "1 MB", "work_per_sample": "10 MFLOP"},
            "protocol": {"kind": "fedavg", "server": "n0", "rounds": 5},
        }
        file = folder / f"{count}.json"
        file.write_text(json.dumps(scenario))
        command("run", str(file), f"--out={folder / str(count)}", repeats=1)
        show(f"report, {count:,} nodes", "report", folder / str(count), repeats=3)


def in_python(folder):
    result = fedtempo.run("fedavg-campus").save(folder / "python")
    actions = {
        "fedtempo.sweep, 100 small runs": lambda: fedtempo.sweep("fedavg-campus", repeats=100, jobs=1),
        "fedtempo.explain": lambda: fedtempo.explain(result),
        "fedtempo.report": lambda: fedtempo.report(result),
    }
    for title, action in actions.items():
        action()
        print(f"{title:52}{cpu_s(action)[0]:8.2f} s of CPU", flush=True)


if __name__ == "__main__":
    command("run", "hfl-incentives", repeats=1)
    for part in (sweeps, training, reading, networks, in_python):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch))

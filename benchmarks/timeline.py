"""CPU time of loading and running each protocol, radio model and reader, and how it grows tenfold.

usage: timeline.py [WORD]    only the cases whose title holds the word
"""

import sys
import tempfile
from pathlib import Path

import networkx as nx
import numpy as np
from _timing import cpu_s, peak_mb

import fedtempo

FOLDER = tempfile.TemporaryDirectory()
RNG = np.random.default_rng(5)


def write(name, lines):
    path = Path(FOLDER.name, name)
    path.write_text("\n".join(lines))
    return str(path)


def wired(count, rounds=10):
    return {
        "record": "totals",
        "network": {"nodes": {"cloud": {}, "core": {}}, "links": [link("cloud", "core", 3 * count)]},
        "devices": {
            "phones": {
                "count": count,
                "attach": "core",
                "uplink": {"lognormal": {"median": "8 Mbit/s", "sigma": 0.7}},
                "downlink": {"lognormal": {"median": "20 Mbit/s", "sigma": 0.7}},
                "speed": {"lognormal": {"median": "2 GFLOP/s", "sigma": 0.5}},
                "samples": 600,
                "power": {"compute": "2 W", "transmit": "1 W", "idle": "50 mW"},
            }
        },
        "workload": {"model_size": "40 Mbit", "work_per_sample": "15 MFLOP"},
        "protocol": {"kind": "fedavg", "server": "cloud", "rounds": rounds},
    }


def link(a, b, mbps):
    return {"between": [a, b], "rate": f"{mbps} Mbit/s"}


def tree(count, size=None):
    edges = [f"e{k}" for k in range(max(2, count // size if size else round(count**0.5 / 3)))]
    links = [link("core", edge, 4 * count / len(edges) * RNG.lognormal(0, 0.4)) for edge in edges]
    nodes = {name: {} for name in ["cloud", "core", *edges]}
    return {
        "network.nodes": nodes,
        "network.links": [link("cloud", "core", 3 * count), *links],
        "devices.phones.attach": {"choice": edges},
    }


def hierarchical(count, **more):
    changes = tree(count)
    return changes | {"protocol.kind": "hierarchical", "protocol.edges": ["e*"], "protocol.edge_rounds": 2} | more


def split(variant):
    costs = {
        "client_size": "4 Mbit",
        "client_forward": "1 MFLOP",
        "client_backward": "2 MFLOP",
        "server_work": "9 MFLOP",
    }
    sizes = {"activation_size": "64 kbit", "gradient_size": "64 kbit"}
    return lambda count: {
        "network.nodes.cloud": {"speed": "20 GFLOP/s", "cores": count // 25},
        "workload.split": costs | sizes,
        "protocol": {"kind": "split", "variant": variant, "server": "cloud", "rounds": 1},
    }


def radio(**more):
    def changes(count):
        cells, side = [f"e{k}" for k in range(count // 50)], f"{60 * count**0.5} m"
        network = {"area": [side, side], "links": [link("cloud", cell, 1000) for cell in cells]}
        network["nodes"] = {"cloud": {}} | {cell: {"bandwidth": "20 MHz", "radio_power": "40 W"} for cell in cells}
        phones = {"attach": "nearest", "uplink": "radio", "radio_power": "23 dBm"}
        channel = {"path_loss": {"kind": "urban-macro", "frequency": "2 GHz"}, "noise": "-170 dBm/Hz"}
        base = {"network": network, "radio": channel, "workload.model_size": "4 Mbit", "protocol.deadline": "30 s"}
        return (
            base
            | {f"devices.phones.{key}": value for key, value in phones.items()}
            | {k.replace("__", "."): v for k, v in more.items()}
        )

    return changes


def mahimahi(count):
    trace = write("lte.up", map(str, np.cumsum(RNG.poisson(3, 20 * count)) + 1))
    rate = {"trace": trace, "offset": {"uniform": ["0 s", "60 s"]}}
    return {"devices.phones.count": 20, "devices.phones.uplink": rate, "protocol.rounds": 2}


def csv_trace(count):
    rows = (f"{k / 10},{rate}" for k, rate in enumerate(RNG.uniform(1, 9, 20 * count)))
    return {
        "devices.phones.count": 20,
        "devices.phones.uplink": {"trace": write("rate.csv", ["time_s,rate_mbps", *rows])},
    }


def device_table(count):
    rows = (
        f"{lat},{lon},{n}"
        for lat, lon, n in zip(*RNG.uniform(0, 1, (2, count)), RNG.integers(1, 999, count), strict=True)
    )
    return {"devices.phones.table": write("users.csv", ["lat,lon,samples", *rows]), "devices.phones.samples": None}


def graph_file(count):
    graph = nx.connected_watts_strogatz_graph(count // 10, 4, 0.3, seed=1)
    source = {"file": write("net.gml", nx.generate_gml(graph)), "default_rate": "1 Gbit/s", "default_latency": "2 ms"}
    return {
        "network": {"graph": source},
        "protocol.server": "0",
        "devices.phones.attach": {"choice": list(graph)},
        "protocol.rounds": 1,
    }


def traffic(count):
    starts_s = RNG.uniform(0, 100, count)
    flows = [
        {"from": f"e{k % 2}", "to": "cloud", "start": f"{start_s} s", "size": "9 Mbit"}
        for k, start_s in enumerate(starts_s)
    ]
    return tree(count) | {"traffic": flows, "devices": None, "protocol": None}


SAME_LINKS = {"devices.phones.uplink": "8 Mbit/s", "devices.phones.downlink": "20 Mbit/s"}
FADING = {"coherence": "100 ms"}
CASES = {
    "fedavg": lambda count: {},
    "fedavg, tenfold rounds": lambda count: {"devices.phones.count": 100, "protocol.rounds": count // 10},
    "fedavg, step log": lambda count: {"record": "events"},
    "fedavg, identical devices": lambda count: SAME_LINKS | {"devices.phones.speed": "2 GFLOP/s"},
    "fedavg, identical links": lambda count: SAME_LINKS,
    "fedavg, on a tree": tree,
    "fedavg, selection and deadline": lambda count: {
        "protocol.select": {"kind": "fastest", "count": count // 2},
        "protocol.deadline": "15 s",
    },
    "fedavg, batteries and failures": lambda count: {
        "devices.phones.battery": {"uniform": ["50 J", "500 J"]},
        "devices.phones.failure_probability": 0.1,
        "devices.phones.availability": {"kind": "on-off", "mean_online": "9 min", "mean_offline": "3 min"},
    },
    "fedavg, TCP": lambda count: {"network.tcp": True, "network.links.0.latency": "20 ms"},
    "hierarchical": hierarchical,
    "hierarchical, slots": lambda count: hierarchical(count, **{"protocol.cloud_interval": "60 s"}),
    "split, SFLv1": split("sflv1"),
    "split, SFLv1, identical devices": lambda count: split("sflv1")(count) | SAME_LINKS,
    "split, SFLv2": split("sflv2"),
    "split, relay": split("sl"),
    "async": lambda count: {"protocol.kind": "async", "protocol.rounds": 10 * count},
    "async, buffered and selected": lambda count: {
        "protocol.kind": "async",
        "protocol.buffer": 10,
        "protocol.rounds": count // 2,
        "protocol.select.count": count // 5,
    },
    "radio, by frequency": radio(),
    "radio, by time, Rayleigh": radio(radio__sharing="time", radio__fading=FADING),
    "radio, Rician and Doppler": radio(
        radio__fading=FADING | {"kind": "rician", "k_factor": "3 dB", "doppler": "1 Hz"}, protocol__rounds=1
    ),
    "radio, broadcast": radio(radio__downlink="broadcast", devices__phones__downlink="radio"),
    "radio, finish-together": radio(protocol__allocate="finish-together"),
    "radio, mobility": radio(
        devices__phones__mobility={"kind": "random-waypoint", "velocity": "10 m/s"}, protocol__rounds=3
    ),
    "reader, Mahimahi": mahimahi,
    "reader, CSV trace": csv_trace,
    "reader, table of devices": device_table,
    "reader, graph": graph_file,
    "traffic alone": traffic,
}


def measure(changes, count):
    overrides = changes(count)

    def load_and_run():
        return fedtempo.run(fedtempo.load(wired(count), overrides))

    first_s, _ = cpu_s(load_and_run, 1)  # files are parsed once, and then remembered
    time_s, result = cpu_s(load_and_run)
    return first_s if "reader" in title else time_s, result.summary["transfers"], peak_mb(load_and_run)


print(f"{'':34}{'1,000 devices':>14}{'transfers/s':>13}{'10,000':>10}{'time':>7}{'memory':>8}")
for title, changes in CASES.items():
    if sys.argv[1:] and sys.argv[1] not in title:
        continue
    measure(changes, 100)
    (small_s, transfers, small_mb), (large_s, _, large_mb) = measure(changes, 1000), measure(changes, 10_000)
    growth = f"{large_s / small_s:6.1f}x{large_mb / small_mb:7.1f}x"
    print(f"{title:34}{1e3 * small_s:11.1f} ms{transfers / small_s:13,.0f}{1e3 * large_s:7.0f} ms{growth}", flush=True)

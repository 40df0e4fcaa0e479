"""The scenarios of `timeline.py`. Each case gives the overrides of `wired` for a number of devices."""

import tempfile
from pathlib import Path

import networkx as nx
import numpy as np
from scipy.special import ndtri

from fedtempo.des.protocols.base import Protocol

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
    factors = np.exp(0.4 * ndtri((np.arange(len(edges)) + 0.5) / len(edges)))  # evenly spaced lognormal quantiles
    links = [link("core", edge, 4 * count / len(edges) * factor) for edge, factor in zip(edges, factors, strict=True)]
    nodes = {name: {} for name in ["cloud", "core", *edges]}
    return {
        "network.nodes": nodes,
        "network.links": [link("cloud", "core", 3 * count), *links],
        "devices.phones.attach": {"choice": edges},
    }


def two_trunks(count):
    changes = tree(count, size=100)
    _, *of_edges = changes["network.links"]
    changes["network.nodes"]["gateway"] = {}
    trunks = [link("cloud", "gateway", 3 * count), link("gateway", "core", 3 * count)]
    return changes | {"network.links": trunks + of_edges, "protocol.rounds": 1}


def hierarchical(count, **more):
    changes = tree(count)
    return changes | {"protocol.kind": "hierarchical", "protocol.edges": ["e*"], "protocol.edge_rounds": 2} | more


GOSSIP = {"protocol.kind": "gossip", "protocol.server": None}
RING = GOSSIP | {"protocol.neighbours": "ring"}


def ring_along_tree(count):
    changes = tree(count)
    edges = changes["devices.phones.attach"]["choice"]
    return changes | RING | {"devices.phones.attach": [edges[k * len(edges) // count] for k in range(count)]}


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


def tiers(count):
    """Two regions between the edges and the cloud, each with every other edge."""
    changes = hierarchical(count)
    _, *of_edges = changes["network.links"]
    links = [each | {"between": [f"r{k % 2}", each["between"][1]]} for k, each in enumerate(of_edges)]
    return changes | {
        "network.nodes": {name: {} for name in ["r0", "r1", *changes["network.nodes"]] if name != "core"},
        "network.links": [*links, link("cloud", "r0", count), link("cloud", "r1", count)],
        "protocol.tiers": [{"nodes": ["r*"], "rounds": 2}],
        "protocol.rounds": 5,
    }


def split_at_edges(count):
    changes = hierarchical(count)
    edges = [name for name in changes["network.nodes"] if name.startswith("e")]
    server = {"speed": "20 GFLOP/s", "cores": max(1, count // 25 // len(edges))}
    changes["network.nodes"] |= dict.fromkeys(edges, server)
    costs = split("sflv1")(count)["workload.split"]
    return changes | {"workload.split": costs, "protocol.kind": "hierarchical-split", "protocol.rounds": 1}


def own_cuts(choice):
    def changes(count):
        one_cut = split("sflv1")(count)
        costs = one_cut.pop("workload.split")
        deeper = {"client_forward": "3 MFLOP", "activation_size": "16 kbit"}
        return one_cut | {"workload.cuts": {1: costs, 2: costs | deeper, 3: costs | {"client_size": "9 Mbit"}}} | choice

    return changes


def radio(**more):
    def changes(count):
        columns = round((count / 50) ** 0.5)
        rows = round(count / 50 / columns)
        cells = {f"e{x}-{y}": [f"{420 * x + 210} m", f"{420 * y + 210} m"] for x in range(columns) for y in range(rows)}
        stations = {cell: {"bandwidth": "20 MHz", "radio_power": "40 W", "position": at} for cell, at in cells.items()}
        network = {"area": [f"{420 * columns} m", f"{420 * rows} m"], "nodes": {"cloud": {}} | stations}
        network["links"] = [link("cloud", cell, 1000) for cell in cells]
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


def graph_file(nodes, devices):
    graph = nx.connected_watts_strogatz_graph(nodes, 4, 0.3, seed=1)
    source = {"file": write("net.gml", nx.generate_gml(graph)), "default_rate": "1 Gbit/s", "default_latency": "2 ms"}
    phones = {"devices.phones.count": devices, "devices.phones.attach": {"choice": list(graph)}}
    return {"network": {"graph": source}, "protocol.server": "0", "protocol.rounds": 1} | phones


class ProcessEach(Protocol):
    """A user's own protocol, with a SimPy process for each device, so that every update wakes Python."""

    def play(self, federation, decision):
        server, sim = federation.system.topology.index[self.server], federation.sim
        turn = federation.local_turn(server)
        for _ in federation.rounds(self.rounds):
            devices = yield from federation.begin_round(turn)
            yield sim.all_of([sim.process(federation.run(turn, device)) for device in devices[:, None]])
            federation.note_aggregation(server, len(devices), 0, int(turn.samples[devices].sum()))
            federation.end_round(federation.train(federation.model, turn, devices), devices)


def longer(changes, rounds_each=0.1):
    """Keep 100 devices, and let the rounds grow."""
    return lambda count: changes(100) | {"devices.phones.count": 100, "protocol.rounds": int(count * rounds_each)}


def traffic(count):
    starts_s = RNG.uniform(0, 100, count)
    flows = [
        {"from": f"e{k % 2}", "to": "cloud", "start": f"{start_s} s", "size": "9 Mbit"}
        for k, start_s in enumerate(starts_s)
    ]
    return tree(count) | {"traffic": flows, "devices": None, "protocol": None}


def selected(kind, more=None):
    """An asynchronous run in which a fifth of the devices work at a time."""
    return lambda count: (
        {"protocol.kind": "async", "protocol.rounds": count, "protocol.select": {"kind": kind, "count": count // 5}}
        | (more or {})
    )


def selected_by_radio(kind):
    by_radio = radio(radio__sharing="time", radio__fading={"coherence": "1 s"}, protocol__deadline=None)
    return lambda count: by_radio(count) | selected(kind)(count)


def on_off(online, offline):
    return {"kind": "on-off", "mean_online": online, "mean_offline": offline}


def outages(second_way=False):
    """An edge for every 100 devices, whose link fails once. It may have a second link, to a second core."""

    def changes(count):
        network = tree(count, size=100)
        trunk, *links = network["network.links"]
        for each, start_s in zip(links, RNG.uniform(0, 200, len(links)), strict=True):
            each["outages"] = [{"start": f"{start_s} s", "end": f"{start_s + 15} s"}]
        spares = [each | {"between": ["spare", each["between"][1]], "outages": None} for each in [*links, trunk]]
        if second_way:
            network["network.nodes"]["spare"] = {}
            network["network.links"] += spares
        return network | {"protocol.rounds": 3}

    return changes


def traffic_among_nodes(graph_of, is_tree=False):
    """A node for every five flows, which join nodes at random. A tree's links widen with the nodes below them."""

    def changes(count):
        graph = graph_of(count // 10)
        ends = [RNG.choice(len(graph), 2, replace=False) for _ in range(count // 2)]
        flows = [
            {"from": f"n{source}", "to": f"n{target}", "start": f"{RNG.uniform(0, 100)} s", "size": "9 Mbit"}
            for source, target in ends
        ]
        below = np.ones(len(graph))
        for parent, child in sorted(graph.edges, reverse=True) if is_tree else ():
            below[parent] += below[child]
        links = [link(f"n{a}", f"n{b}", RNG.uniform(5, 15) * below[b]) for a, b in graph.edges]
        network = {"nodes": {f"n{node}": {} for node in graph}, "links": links}
        return {"network": network, "traffic": flows, "devices": None, "protocol": None}

    return changes


SAME_LINKS = {"devices.phones.uplink": "8 Mbit/s", "devices.phones.downlink": "20 Mbit/s"}
HIERARCHY_OF_CELLS = {"protocol.kind": "hierarchical", "protocol.edges": ["e*"], "protocol.edge_rounds": 2}
FADING = {"coherence": "100 ms"}
CASES = {
    "fedavg": lambda count: {},
    "fedavg, step log": lambda count: {"record": "events"},
    "fedavg, identical devices": lambda count: SAME_LINKS | {"devices.phones.speed": "2 GFLOP/s"},
    "fedavg, identical links": lambda count: SAME_LINKS,
    "nested, a tree of sqrt(n) / 3 edges": tree,
    "nested, a graph of 100 nodes": lambda count: graph_file(100, count),
    "nested, an edge for 100 devices": lambda count: tree(count, size=100) | {"protocol.rounds": 1},
    "nested, two equal links in a row": two_trunks,
    "fedavg, selection and deadline": lambda count: {
        "protocol.select": {"kind": "fastest", "count": count // 2},
        "protocol.deadline": "15 s",
    },
    "fedavg, batteries and failures": lambda count: {
        "devices.phones.battery": {"uniform": ["50 J", "500 J"]},
        "devices.phones.failure_probability": 0.1,
        "devices.phones.availability": on_off("9 min", "3 min"),
    },
    "fedavg, TCP": lambda count: {"network.tcp": True, "network.links.0.latency": "20 ms"},
    "hierarchical": hierarchical,
    "hierarchical, an edge for 10 devices": lambda count: (
        hierarchical(count) | tree(count, size=10) | {"protocol.rounds": 2}
    ),
    "hierarchical, slots": lambda count: hierarchical(count, **{"protocol.cloud_interval": "60 s"}),
    "hierarchical, three tiers": tiers,
    "hierarchical, split": split_at_edges,
    "split, mixed cuts": own_cuts({"devices.phones.cut": {"uniform": [1, 3]}}),
    "split, the fastest cuts": own_cuts({"protocol.choose_cut": "fastest"}),
    "gossip, a ring": lambda count: RING,
    "gossip, a ring along the tree": ring_along_tree,
    "gossip, a ring across the tree": lambda count: tree(count) | RING,
    "hierarchical, by radio": lambda count: radio()(count) | HIERARCHY_OF_CELLS,
    "gossip, by radio": lambda count: radio(protocol__neighbours={"range": "100 m"})(count) | GOSSIP,
    "split, SFLv1": split("sflv1"),
    "split, SFLv1, identical devices": lambda count: split("sflv1")(count) | SAME_LINKS,
    "split, SFLv2": split("sflv2"),
    "split, relay": split("sl"),
    "async": lambda count: {"protocol.kind": "async", "protocol.rounds": 3 * count},
    "async, buffered and selected": lambda count: {
        "protocol.kind": "async",
        "protocol.buffer": 10,
        "protocol.rounds": count // 5,
        "protocol.select.count": count // 5,
    },
    "async, availability and batteries": lambda count: {
        "protocol.kind": "async",
        "protocol.rounds": 2 * count,
        "devices.phones.battery": {"uniform": ["50 J", "500 J"]},
        "devices.phones.availability": on_off("9 min", "3 min"),
    },
    "async, fastest": selected("fastest"),
    "async, fastest, with contacts": selected("fastest", {"devices.phones.contacts": on_off("90 s", "30 s")}),
    "async, in turn": selected("in-turn"),
    "async, in turn, few online": selected("in-turn", {"devices.phones.availability": on_off("1 min", "9 min")}),
    "async, best channel, Rayleigh": selected_by_radio("best-channel"),
    "async, proportional fair, Rayleigh": selected_by_radio("proportional-fair"),
    "async, a radio tail": lambda count: {
        "protocol.kind": "async",
        "protocol.rounds": 2 * count,
        "devices.phones.power.tail": "0.5 W",
        "devices.phones.power.tail_time": "10 s",
    },
    "own protocol, a process each": lambda count: {"protocol": ProcessEach(server="cloud", rounds=3)},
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
    "reader, graph": lambda count: graph_file(count // 10, 100),
    "traffic alone": traffic,
    "traffic, among nodes of a star": traffic_among_nodes(lambda nodes: nx.star_graph(nodes - 1)),
    "traffic, among nodes of a tree": traffic_among_nodes(lambda nodes: nx.full_rary_tree(4, nodes), is_tree=True),
    "traffic, among nodes of a mesh": traffic_among_nodes(
        lambda nodes: nx.connected_watts_strogatz_graph(nodes, 4, 0.3, seed=1)
    ),
    "outages, one on each link": outages(),
    "outages, with a way round": outages(second_way=True),
    "rounds, fedavg": longer(lambda count: {}),
    "rounds, hierarchical": longer(hierarchical),
    "rounds, SFLv1": longer(split("sflv1"), 0.01),
    "rounds, async": longer(lambda count: {"protocol.kind": "async"}, 1),
    "rounds, radio with Rayleigh": longer(radio(radio__sharing="time", radio__fading=FADING)),
}

"""Paths while links fail and return, against a look at every path there is."""

import random
from itertools import pairwise

import networkx as nx
import pytest

import fedtempo
from fedtempo.core.streams import Streams
from fedtempo.des.network.detours import Detours
from fedtempo.des.network.topology import Topology


def random_network(rng):
    graph = nx.random_labeled_tree(rng.randint(4, 11), seed=rng)
    graph.add_edges_from(rng.sample(list(graph), 2) for _ in range(rng.randint(0, 5)))
    links = [
        {
            "between": [f"n{a}", f"n{b}"],
            "rate": "0 bit/s" if rng.random() < 0.1 else "1 Mbit/s",
            "latency": f"{rng.randint(0, 2)} ms",
            "outages": [{"start": "1 s"}],
        }
        for a, b in graph.edges
    ]
    network = {"nodes": {f"n{node}": {} for node in sorted(graph)}, "links": links}
    flow = {"from": "n0", "to": "n1", "size": "1 bit"}
    nx.set_edge_attributes(graph, {ends: number for number, ends in enumerate(graph.edges)}, "link")
    return graph, fedtempo.load({"network": network, "traffic": [flow]}).network


@pytest.mark.parametrize("seed", range(30))
def test_every_path_is_the_best_and_each_change_is_announced(seed):
    rng = random.Random(seed)
    graph, network = random_network(rng)
    topology = Topology(network, Streams.seeded(0))
    detours = Detours(topology)
    down = set()
    target = rng.choice(list(graph))
    sources = rng.sample(list(graph), rng.choice([2, len(graph)]))

    def cost(links):
        dead = sum((link in down) + (topology.rates[2 * link] == 0) for link in links)
        return dead, len(links), sum(round(1e3 * network.links[link].latency_s) for link in links), sum(links)

    def least_cost(source):
        ways = nx.all_simple_paths(graph, source, target)
        return min(cost([graph.edges[ends]["link"] for ends in pairwise(way)]) for way in ways)

    paths = detours.paths(sources, target)
    for _ in range(25):
        links = rng.sample(range(len(network.links)), rng.randint(1, 2))
        down ^= set(links)
        announced = detours.switch(links)
        earlier, paths = paths, detours.paths(sources, target)
        for source, before, path in zip(sources, earlier, paths, strict=True):
            crossed = [hop // 2 for hop in path.hops]
            assert cost(crossed) == least_cost(source)
            assert (source, target) in announced or (path == before and not set(links) & set(crossed))


@pytest.mark.parametrize(("joins_at", "ends_s"), [("a", [3, 3]), ("b", [3, 3]), ("c", [2, 2])])
def test_equal_links_in_a_row_each_keep_their_rate(joins_at, ends_s):
    """The first flow has half of its 2 Mbit left when the second joins it, with 1 Mbit, or goes the other way."""
    links = [{"between": list(ends), "rate": "1 Mbit/s"} for ends in ("ab", "bc")]
    flows = [
        {"from": "a", "to": "c", "size": "2 Mbit"},
        {"from": joins_at, "to": "b" if joins_at == "c" else "c", "size": "1 Mbit", "start": "1 s"},
    ]
    result = fedtempo.run({"network": {"nodes": {name: {} for name in "abc"}, "links": links}, "traffic": flows})
    assert result.events.sort_values("start_s")["end_s"].tolist() == pytest.approx(ends_s)

"""Graphs as researchers have them: edge lists, matrices, names, and speeds in labels."""

import json

import networkx as nx
import numpy as np
import pytest
from input_files import in_a_fresh_folder, write  # noqa: F401

import fedtempo
from fedtempo.core.files.link_labels import speed_in_label

RATE = {"default_rate": "8 Mbit/s"}
MS = {"latency_unit": "ms", "latencies": "one-way"}


def load(name, text, *flows, **keys):
    traffic = [{"from": source, "to": target, "size": "1 MB"} for source, target in flows or [("p", "q")]]
    network = {"graph": {"file": write(name, text), **keys}}
    if not flows:
        network |= {"nodes": {"p": {}, "q": {}}, "links": [{"between": ["p", "q"], "rate": "1 bit/s"}]}
    return fedtempo.load({"network": network, "traffic": traffic})


def latencies_ms(text, name="net.txt", **keys):
    """Return the latency of each direction that the file gives, by the names of its ends."""
    found = {}
    for link in load(name, text, **RATE | keys).network.links[1:]:
        back_s = link.latency_s if link.reverse_latency_s is None else link.reverse_latency_s
        found[link.between] = round(link.latency_s * 1e3, 9)
        found[link.between[::-1]] = round(back_s * 1e3, 9)
    return found


def both_ways(*links):
    return {ends: ms for source, target, ms in links for ends in ((source, target), (target, source))}


def gml(*edges, directed=0):
    links = "".join(f"edge [ source {source} target {1 - source} {rest} ]\n" for source, rest in edges)
    return f'graph [\ndirected {directed}\nnode [ id 0 label "North" ]\nnode [ id 1 label "South" ]\n{links}]\n'


NAMED = {
    "nodes": [{"id": 0, "name": "North"}, {"id": 1, "name": "South"}],
    "edges": [{"source": 0, "target": 1, "rate": "8 Mbit/s", "latency": "20 ms"}],
}
WEIGHTS = "North Middle 2.5\nMiddle North 2.5\nMiddle South 4\nSouth Middle 4\n"
UNEVEN = gml((0, 'rate "8 Mbit/s" latency "10 ms"'), (1, 'rate "8 Mbit/s" latency "90 ms"'), directed=1)
SILOS = gml((0, "distance 4000.0 capacity 8000000.0"))


@pytest.mark.parametrize(
    ("name", "text", "keys", "flow", "duration_s"),
    [
        ("links.txt", WEIGHTS, RATE | {"default_latency": "20 ms"}, ("North", "South"), 1.04),
        ("rtt.tsv", "0\t0.06\t0.08\n0.06\t0\t0.1\n0.08\t0.1\t0\n", RATE | {"latency_unit": "s"}, ("0", "2"), 1.04),
        ("silos.gml", SILOS, {"rate_unit": "bit/s", "length_unit": "km"}, ("North", "South"), 1.02),
        ("net.json", json.dumps(NAMED), {}, ("North", "South"), 1.02),
        ("net.gml", UNEVEN, {}, ("North", "South"), 1.01),
    ],
)
def test_a_megabyte_crosses_the_graph_and_again_once_saved(name, text, keys, flow, duration_s):
    result = fedtempo.run(load(name, text, flow, **keys))
    assert result.summary["duration_s"] == pytest.approx(duration_s)
    reopened = fedtempo.load(result.save("saved") / "scenario.yaml", {"seed": 1})
    assert reopened.network == result.scenario.network


def test_each_direction_has_its_rate():
    text = gml((0, 'rate "8 Mbit/s" latency "0 ms"'), (1, 'rate "2 Mbit/s" latency "0 ms"'), directed=1)
    result = fedtempo.run(load("net.gml", text, ("North", "South"), ("South", "North")))
    assert sorted(result.events["end_s"]) == pytest.approx([1, 4])


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("source,target,latency_ms\na,b,2.5\nb,c,4\n", {}),
        ("Our backbone\n\nid;Delay (ms);To;From\n1;2,5;b;a\n2;4;c;b\n", {}),
        ("# src\tdst\tlatency\na\tb\t2.5 ms\nb\tc\t4 ms\n", {}),
        ("u,v,rtt_ms\na,b,5\nb,c,8\n", {"latencies": "round-trip"}),
        ("a b 2.5\nb c 4\nb a 2.5\n", {"columns": ["source", "target", "latency (ms)"]}),
        ("7 a b 2.5\n8 b c 4\n", {"columns": ["-", "source", "target", "latency"], "latency_unit": "ms"}),
        ("x,y,km\na,b,500\nb,c,800\n", {"columns": {"source": "x", "target": "y", "length (km)": "km"}}),
        ("a b {'delay': '2.5 ms'}\nb c {'delay': '4 ms'}\n", {}),
        ('[{"source": "a", "target": "b", "delay_ms": 2.5}, {"source": "b", "target": "c", "delay_ms": 4}]', {}),
    ],
)
def test_edge_lists(text, keys):
    assert latencies_ms(text, **keys) == both_ways(("a", "b", 2.5), ("b", "c", 4))


@pytest.mark.parametrize(
    ("text", "links"),
    [
        ("# Directed graph\n# Nodes: 3 Edges: 2\n# FromNodeId\tToNodeId\n0\t1\n1\t2\n", ["0 1", "1 2"]),
        ("u v\nv w\n", ["u v", "v w"]),
        ("cloud edge\nedge 1\nedge 2\n", ["cloud edge", "edge 1", "edge 2"]),
        ("0 1 5\n1 2 5\n2 0 5\n", ["0 1", "1 2", "2 0"]),
        ("a b 5\nb c 5\n0 1 5\n1 0 5\n", ["a b", "b c", "0 1"]),
        (
            "Rome,+Italy1 Los+Angeles,+CA2 2\nRome,+Italy1 Bern3 1.5\n",
            ["Rome,+Italy1 Los+Angeles,+CA2", "Rome,+Italy1 Bern3"],
        ),
    ],
)
def test_no_link_passes_for_a_header_or_a_matrix(text, links):
    assert latencies_ms(text, default_latency="1 ms") == both_ways(*((*link.split(), 1) for link in links))


@pytest.mark.parametrize(
    ("text", "keys", "names"),
    [
        ("0 60 80\n60 0 100\n80 100 0\n", MS, "012"),
        (",60,80\n60,,100\n80,100,\n", MS, "012"),
        ("NaN,60,80\n60,0,100\n80,100,0\n", MS, "012"),
        ("asn,7,30,5\n7,0,60,80\n30,60,0,100\n5,80,100,0\n", MS, ["7", "30", "5"]),
        ("0\n60 0\n80 100 0\n", MS, "012"),
        ("0,60,80\n0,0,100\n0,0,0\n", MS, "012"),
        ("0,-1,80\n60,0,0\nNaN,100,0\n", MS | {"zeros": "unmeasured"}, "012"),
        (",0,1,2\n0,0,60,80\n1,60,0,100\n2,80,100,0\n", MS, "012"),
        ("0,1,2\n0,60,80\n60,0,100\n80,100,0\n", MS, "012"),
        ("Pings in May\n\nRTT (s);c;a;b\na;0,16;0,002;0,12\nb;0,2;0,12;0,002\nc;0,002;0,16;0,2\n", {}, "abc"),
        ("a b c\na 0 60 80\nb 60 0 100\nc 80 100 0\n", MS, "abc"),
        ("a,b,c\n0,60,80\n60,0,100\n80,100,0\n", MS, "abc"),
        ("a,-,60 ms,80 ms\nb,60 ms,-,0.1 s\nc,80 ms,0.1 s,-\n", {"latencies": "one-way"}, "abc"),
    ],
)
def test_matrices(text, keys, names):
    first, second, third = names
    assert latencies_ms(text, **keys) == both_ways((first, second, 60), (first, third, 80), (second, third, 100))


def test_a_matrix_goes_from_its_row_to_its_column_and_a_gap_both_ways_is_no_link():
    times_ms = np.random.default_rng(0).integers(1, 300, (7, 7)).astype(float)
    times_ms[2, 5] = times_ms[5, 2] = -1
    text = "\n".join(" ".join(f"{ms:.18e}" for ms in row) for row in times_ms)
    halves = {(str(i), str(j)): ms / 2 for (i, j), ms in np.ndenumerate(times_ms) if i != j and ms > 0}
    assert latencies_ms(text, latency_unit="ms", latencies="round-trip") == halves


@pytest.mark.parametrize(
    ("text", "keys", "cause"),
    [
        ("0 6 8\n6 0 9\n8 9 0\n", {"latency_unit": "ms"}, "latencies: missing"),
        ("0 6 8\n6 0 9\n8 9 0\n", {"latencies": "one-way"}, "latency_unit: missing"),
        ("0 6 8\n6 0 9\n8 9 0\n", MS | {"default_latency": "1 s"}, "no effect on a matrix"),
        ("0 0 8\n6 0 9\n8 9 0\n", MS, "the time from `0` to `1` is 0"),
        ("0 6 8\n6 0 9O\n8 9 0\n", MS, "line 2"),
        ("0 0.6 0.8\n0.6 0 0.9\n", {"default_latency": "1 s"}, "no square matrix"),
        (",a,b\na,0,1\nc,1,0\n", MS, "no square matrix"),
        (",a,b,c\na,0,1,1\nb,1,0,1\nd,1,1,0\n", MS, "no column for `d`"),
        ("North South\nsouth East\n", {"default_latency": "1 s"}, "both `south` and `South`"),
        ("a,b,ca. 2\nb,c,4\n", {"columns": ["source", "target", "latency (ms)"]}, "link `a` to `b`"),
        ("a b 2\nb c 4\n", {"latency_unit": "ms"}, "name its column in `columns`"),
        ("a b 2ms\nb c 4ms\n", {"default_latency": "1 s"}, "does not say what `2ms` is"),
        ("here,there,latency_ms\na,b,1\n", {"default_latency": "1 s"}, "no `source` and `target`"),
        ("src,dst,rtt_ms\na,b,1\n", {"default_latency": "1 s"}, "latencies: round-trip"),
        ("src,dst,latency_ms\na,,1\n", {}, "line 2: the link has no dst"),
        ("src,dst,latency_ms\na,b,1\nb,c,1,5\n", {"default_latency": "1 s"}, "line 3: more cells"),
        ("src;dst;latency_ms\na;b;1.500\n", {}, "thousands"),
        ("a b\n", {"default_latency": "1 s", "latencies": "round-trip"}, "no latency is read"),
        ("digraph G {\na -> b\n}", {}, "format of `net.txt` is not known"),
    ],
)
def test_a_doubtful_table_of_links_is_refused(text, keys, cause):
    with pytest.raises(fedtempo.ScenarioError, match=cause):
        latencies_ms(text, **keys)


@pytest.mark.parametrize(
    ("label", "mbps"),
    [
        ("45 Mbps DS-3", 45),
        ("OC192/STM64", 9953.28),
        ("POS OC-48c", 2488.32),
        ("STM-4x2", 1244.16),
        ("3 x 622Mbps", 1866),
        ("8*GbE", 8000),
        ("10GEx4", 40_000),
        ("Ring 2.5 Gbit/s", 2500),
        ("ANS CO+RE T1", 1.544),
        ("E3", 34.368),
        ("9600 bit/s", 0.0096),
    ],
)
def test_a_label_that_states_one_speed(label, mbps):
    assert speed_in_label(label) == pytest.approx(mbps * 1e6)


def test_a_label_that_states_no_one_speed():
    ranges = ["1-20Gbps", "300M-1Gb/s", "<= 10 Mbps", "OC3 and below/STM1", "less than 100 Mbps", "34/45 Mbit/s"]
    several = ["10Gbps, 100Mbps", "1 Gbps + 1 Gbps", "GigE/FE", "N*10Gbit/s", "Nx10Gbps", "1 Gbps, 1 Gbps", "1Gbps+"]
    others = ["10 GB/s", "2,5 Gbps", "1 000 Mbps", "GEANT2", "OC-5", "SeaMeWe-3", "TAT-14", "Red"]
    assert list(filter(speed_in_label, ranges + several + others)) == []


def test_labels_give_speeds_unless_the_scenario_gives_them():
    text = gml((0, 'LinkLabel "STM-1"'), (0, 'LinkLabel "1-2Gbps"'), (0, 'label "E1"'))
    keys = {"default_latency": "1 s"}
    with pytest.raises(fedtempo.ScenarioError, match=r"2 links have no speed.*`rates_by_label` for `1-2Gbps`, `E1`"):
        load("net.gml", text, **keys)
    keys |= {"default_rate": "1 bit/s", "rates_by_label": {"1-2Gbps": "1 Gbit/s"}}
    assert load("net.gml", text, **keys).network.links[1].rate == 155.52e6 + 1e9 + 1
    with pytest.raises(fedtempo.ScenarioError, match="did you mean `1-2Gbps`"):
        load("net.gml", text, **keys | {"rates_by_label": {"1-2 Gbps": "1 Gbit/s"}})


def test_a_link_to_an_undeclared_node_is_refused():
    with pytest.raises(fedtempo.ScenarioError, match="a link to `2`, which is no node's id"):
        load("net.json", json.dumps(NAMED | {"edges": [NAMED["edges"][0] | {"target": 2}]}))


def test_a_name_replaces_only_an_id_that_counts():
    graph = nx.Graph([(0, "cloud", {"delay_ms": 1})])
    graph.add_nodes_from([(0, {"Name": "North"}), ("cloud", {"name": "Main site"})])
    assert latencies_ms("\n".join(nx.generate_graphml(graph)), "g.graphml") == both_ways(("North", "cloud", 1))
    assert latencies_ms("\n".join(nx.generate_gexf(graph)), "g.gexf") == both_ways(("0", "cloud", 1))

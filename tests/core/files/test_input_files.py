"""Traces, graphs and tables, as researchers have them."""

import json
import shutil

import networkx as nx
import numpy as np
import pytest
from support import RADIO, mistakes, run, scenario

import fedtempo

UPLOAD = {"devices.phones.count": 1, "devices.phones.downlink": "unlimited", "workload.work_per_sample": "0 FLOP"}


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).write_bytes(text.encode())
        return str(tmp_path / name)

    return write


def upload_s(rate, size="1 MB", **changes):
    result = run(UPLOAD, {"devices.phones.uplink": rate, "workload.model_size": size}, changes)
    return result.devices["transmit_s"].tolist()


@pytest.mark.parametrize(
    ("text", "size", "time_s"),
    [
        ("1\n", "12 Mbit", 1),
        ("0\r\n5\r\n5\r\n\r\n10\r\n", "3000 B", 4.5e-3),
        ("0\n5\n5\n10\n", "4500 B", 5e-3),
        ("0\n5\n5\n10\n", "7500 B", 11e-3),
    ],
)
def test_a_mahimahi_trace_delivers_a_packet_a_line_and_repeats(write, text, size, time_s):
    assert upload_s({"trace": write("lte.up", text)}, size) == pytest.approx([time_s])


@pytest.mark.parametrize(
    "text",
    [
        "time (s),rate (Mbit/s)\n0,1\n2,0\n3,0.5\n",
        "\ufeffDrive test\r\n\r\nTime_ms;Throughput [kbps]\r\n0;1000\r\n2000;0\r\n;\r\n3000;500,0\r\n",
        'time_ms,rate_bps\n0,"1,000,000"\n"2,000.0",0\n3 000,"500,000.0"\n',
        "time_ms;rate_bps\n0;1.000.000\n2\xa0000;\N{MINUS SIGN}0\n3.000,0;500'000\n",
        "timestamp,rate_mbps,cell\n1700000000 s,1,a\n1700000002 s,0,a\n1700000003 s,0.5,b\n",
    ],
)
def test_a_csv_trace_holds_each_rate_until_the_next_row(write, text):
    assert upload_s({"trace": write("rate.CSV", text)}, "5.25 Mbit") == pytest.approx([8.25])


@pytest.mark.parametrize(
    ("name", "text", "remedy"),
    [
        ("a.csv", "time,rate\n0,1\n1,2\n", "has no unit; add one to the header"),
        ("a.csv", "time_s,rate_bps\n0,1\n2,2\n1,2\n", "line 4: times must rise"),
        ("a.csv", "time_s,goodput_bps\n0,1\n", "add `column`, with one of `goodput_bps`"),
        ("a.csv", "TIME (S),rate_MBps\n0,1\n1,2\n", "could be bits or bytes"),
        ("a.csv", "time_s\trate_bps\n0,5\t1.000\n1\t2\n", "thousands separator"),
        ("a.txt", "time,rate\n0,1\n", "has no unit"),
        ("a.up", "5\n3\n", "line 2"),
        ("a.up", "0\n", "no time above 0"),
    ],
)
def test_a_doubtful_trace_names_the_cause(write, name, text, remedy):
    assert remedy in mistakes({"devices.phones.uplink": {"trace": write(name, text)}})["devices.phones.uplink.trace"]


def test_each_device_may_have_its_own_offset():
    rate = {"steps": ["8 Mbit/s", "0 bit/s", "4 Mbit/s"], "every": "1 s", "offset": ["0 s", "0.5 s", "3001 s"]}
    assert upload_s(rate, **{"devices.phones.count": 3}) == pytest.approx([1, 2.5, 2.5])
    drawn = upload_s(rate | {"offset": {"uniform": ["0 s", "3 s"]}}, **{"devices.phones.count": 50})
    assert len(set(np.round(drawn, 9))) > 20


def test_a_link_may_have_an_offset():
    link = {
        "between": ["cloud", "far"],
        "rate": {"steps": ["8 Mbit/s", "0 bit/s", "4 Mbit/s"], "every": "1 s", "offset": "0.5 s"},
    }
    flow = {
        "network.nodes.far": {},
        "network.links": [link],
        "traffic": [{"from": "far", "to": "cloud", "size": "1 MB"}],
    }
    result = run(flow, {"devices": None, "protocol": None})
    assert (result.summary["duration_s"], result.links["utilisation"][1]) == pytest.approx((2.5, 1))


def test_results_carry_their_traces_with_them(write, tmp_path):
    result = run({"devices.phones.uplink": {"trace": write("lte.up", "1\n3\n")}})
    shutil.move(result.save(tmp_path / "run"), tmp_path / "moved")
    (tmp_path / "lte.up").write_text("7\n")
    assert fedtempo.run(tmp_path / "moved" / "scenario.yaml").summary == result.summary
    assert fedtempo.run(fedtempo.load(result.scenario, {"record": "totals"})).summary == result.summary


def triangle():
    graph = nx.MultiGraph()
    graph.add_node(0, label="cloud", Latitude=0.0, Longitude=0.0)
    graph.add_node(1, label="East", Latitude=0.0, Longitude=90.0)
    graph.add_node(2, label="Nowhere")
    graph.add_edges_from([(0, 1, {"LinkSpeedRaw": 1e9}), (1, 0, {"LinkSpeedRaw": 2e9}), (1, 2)])
    return graph


def gml(graph):
    nodes = "".join(
        f"node [ id {n} " + "".join(f"{k} {json.dumps(v)} " for k, v in d.items()) + "]\n"
        for n, d in graph.nodes(data=True)
    )
    edges = "".join(
        f"edge [ source {a} target {b} " + "".join(f"{k} {v} " for k, v in d.items()) + "]\n"
        for a, b, d in graph.edges(data=True)
    )
    return f"graph [\n{nodes}{edges}]\n"  # as the Topology Zoo writes it: repeated links, and no `multigraph 1`


FORMATS = {
    "gml": gml,
    "graphml": lambda graph: "\n".join(nx.generate_graphml(graph)),
    "json": lambda graph: json.dumps(nx.node_link_data(graph, edges="links")),
    "new.json": lambda graph: json.dumps(nx.node_link_data(graph, edges="edges")),
    "python": None,
}


@pytest.mark.parametrize("ending", FORMATS)
def test_graphs_give_rates_and_latency_from_coordinates(write, ending):
    file = write(f"net.{ending}", FORMATS[ending](triangle())) if FORMATS[ending] else triangle()
    lacking = mistakes({"network": {"graph": file}})
    assert "1 links have no speed: `East - Nowhere`" in lacking["network.graph.default_rate"]
    assert "1 nodes have no coordinates: `Nowhere`" in lacking.pop("network.graph.default_latency")
    assert len(lacking) == 1

    defaults = {"network.graph.default_rate": "5 Mbit/s", "network.graph.default_latency": "7 ms"}
    network = scenario({"network": {"graph": file}, "network.nodes.E*.cores": 4}, defaults).network
    assert [(link.between, link.rate) for link in network.links] == [
        (("cloud", "East"), 3e9),
        (("East", "Nowhere"), 5e6),
    ]
    assert [link.latency_s for link in network.links] == pytest.approx([10_007_557 / 2e8, 7e-3])
    assert network.nodes["East"].cores == 4


def test_a_networkx_graph_can_be_the_whole_network():
    graph = nx.DiGraph(
        [("cloud", 7, {"rate_mbps": 4, "latency": "1 s"}), (7, "cloud", {"rate": "4 Mbit/s", "latency_ms": 1000})]
    )
    assert run({"network": graph, "devices.phones.attach": 7}).summary["duration_s"] == pytest.approx(11)
    graph[7]["cloud"]["rate"] = 5
    assert "add `rate_unit`" in mistakes({"network": graph})["network.graph"]


def test_a_scenarios_own_links_change_those_of_its_graph():
    graph = nx.Graph([("cloud", "far", {"rate": "1 bit/s", "latency": "2 s"})])
    (link,) = scenario(
        {"network": {"graph": graph, "links": [{"between": ["far", "cloud"], "rate": "9 bit/s"}]}}
    ).network.links
    assert (link.rate, link.latency_s) == (9, 2)


@pytest.mark.parametrize("name", ["a.gml", "a.graphml", "a.json", "a.dot"])
def test_a_broken_graph_is_one_mistake(write, name):
    assert list(mistakes({"network": {"graph": write(name, "graph [ <")}})) == ["network.graph"]


@pytest.mark.parametrize(
    ("sites", "users"),
    [
        (
            "SITE_ID,LATITUDE,LONGITUDE,NOTE\r\n11,60,10,\r\n12,60,10.02,x\r\n",
            "Latitude,Longitude,Speed (GFLOP/s),samples,idle_power_mw\n60.001,10.001,2.5,10,5\n60,10.019,1,20,6\n",
        ),
        (
            "Sites\n\nSite ID;lat;Lon\n11;60;10\n;;\n12;60;10,02\n",
            "\ufefflat;lng;SPEED;Samples;Idle power [W]\r\n"
            "60,001;10,001;2,5 GFLOP/s;10;0,005\r\n60;10,019;1 GFLOP/s;20;0,006\r\n",
        ),
    ],
)
def test_tables_of_sites_and_devices_in_degrees(write, sites, users):
    backhaul = {"to": "cloud", "rate": "1 Gbit/s"}
    network = {
        "nodes": {"cloud": {}},
        "sites": {"table": write("s.csv", sites), "bandwidth": "1 MHz", "backhaul": backhaul},
    }
    phones = {"table": write("u.csv", users), "uplink": "radio", "downlink": "unlimited", "radio_power": "1 W"}
    result = run(RADIO, {"network": network, "devices.phones": phones, "workload.work_per_sample": "1 GFLOP"})
    devices, metres_a_degree = result.devices, 111_195
    assert devices["node"].tolist() == ["cell-1", "cell-2"]
    assert devices["x_m"].tolist() == pytest.approx(
        [0.001 * metres_a_degree / 2, 0.019 * metres_a_degree / 2], rel=1e-4
    )
    assert devices["y_m"].tolist() == pytest.approx([0.001 * metres_a_degree, 0], abs=0.2)
    assert devices["compute_s"].tolist() == [4, 20]
    assert (devices["idle_j"] / devices["idle_s"]).tolist() == pytest.approx([0.005, 0.006])


def test_sites_in_metres_can_be_the_edges(write):
    sites = {"table": write("s.csv", "name,x (km),y (km),bandwidth_mhz\nap-a,0,0,1\nap-b,1,0,2\n"), "names": "name"}
    network = {"nodes": {"cloud": {}}, "sites": sites | {"backhaul": {"to": "cloud", "rate": "unlimited"}}}
    protocol = {"protocol.kind": "hierarchical", "protocol.edges": ["ap-*"], "protocol.edge_rounds": 1}
    loaded = scenario({"network": network}, protocol)
    assert loaded.protocol.edges == ("ap-a", "ap-b")
    assert (loaded.network.nodes["ap-b"].position_m, loaded.network.nodes["ap-b"].bandwidth_hz) == ((1000, 0), 2e6)


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("lat,lon\n1,2\n", "has 1 rows"),
        ("lat,lon\n144.9,-37.8\n1,2\n", "line 2, `lat`: `144.9` is out of range"),
        ("lat,height\n1,2\n3,4\n", "no column `longitude`"),
        ("a,b\n1,2\n", "no column"),
    ],
)
def test_a_doubtful_table_of_devices_names_the_cause(write, text, remedy):
    assert remedy in mistakes({"devices.phones.table": write("u.csv", text)})["devices.phones.table"]

"""Rates from iperf3, periods and bare columns; movement from ns-2 and SUMO; and logs that are gzipped."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest
from input_files import ROAMING, in_a_fresh_folder, refusal, write  # noqa: F401
from support import run, scenario

import fedtempo
from fedtempo.channels.traces import TraceFile
from fedtempo.core.files.ns2 import read_ns2
from fedtempo.core.inputs import InputFile
from fedtempo.core.readers import Context
from fedtempo.des.system.system import System

# Each is so many seconds at so many Mbit/s.
PERIODS = [(1, 2), (0.5, 0), (2, 6)]


def interval(seconds, mbps, **more):
    return {"start": 0, "end": 0, "seconds": seconds, "bits_per_second": mbps * 1e6, "omitted": False, **more}


def iperf(sums=None, protocol="TCP", **more):
    start = {"timestamp": {"timesecs": 1_900_000_000}, "test_start": {"protocol": protocol}}
    sums = sums or [{"streams": [interval(1, 99)], "sum": interval(*period)} for period in PERIODS]
    return {"start": start, "intervals": sums, "end": {}, **more}


def iperf_text(*streams, more=""):
    lines = ["Connecting to host a, port 5201", "[ ID] Interval  Transfer  Bitrate"]
    spans = [("0.00-1.00", 9, "(omitted)"), ("0.00-1.00", 2, ""), ("1.00-1.50", 0, ""), ("1.50-3.50", 6, "")]
    for span, mbps, rest in [*spans, ("0.00-3.50", 4, "sender"), ("0.00-3.54", 4, "receiver")]:
        lines += [
            f"{name}  {span}  sec  1.00 MBytes  {mbps * share} Mbits/sec  {more} {rest}" for name, share in streams
        ]
    return "\n".join(lines)


def events(test):
    intervals = [{"event": "interval", "data": each} for each in test["intervals"]]
    return "\n".join(map(json.dumps, [{"event": "start", "data": test["start"]}, *intervals, {"event": "end"}]))


HALVED = interval(2, 1, start=1, end=1)  # as iperf 3.12 gives the first second after `--omit`
BOTH_WAYS = iperf([{"sum": interval(seconds, 1), "sum_bidir_reverse": interval(seconds, x)} for seconds, x in PERIODS])
RECEIVED = iperf([{"sum": interval(*period, lost_packets=0)} for period in PERIODS], "UDP")


def pattern(content, **keys):
    text = content if isinstance(content, str) else json.dumps(content)
    return TraceFile.read({"trace": write("log", text), **keys}, Context()).pattern


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        (iperf(), {}),
        (iperf([{"sum": interval(3, 9, omitted=True)}, *iperf()["intervals"], {"sum": interval(1e-5, 900)}]), {}),
        (iperf([{"sum": interval(1, 9, omitted=True)}, {"sum": HALVED}, *iperf()["intervals"][1:]]), {}),
        (iperf_text(("[  5]", 1)).replace("0.00-1.00  sec  1.00 MBytes  2 ", "1.00-1.00  sec  1.00 MBytes  1 "), {}),
        (events(iperf()), {}),
        (BOTH_WAYS, {"column": "reverse"}),
        (RECEIVED, {}),
        (iperf([{"sum": interval(1, 99)}], "UDP", server_output_json=RECEIVED), {}),
        (iperf_text(("[  5]", 1)), {}),
        (iperf_text(("[  5]", 0.5), ("[  7]", 0.5), ("[SUM]", 1)), {}),
        (iperf_text(("[  5][TX-C]", 1), ("[  7][RX-C]", 3)), {"column": "forward"}),
        ([{"duration_ms": 1000 * s, "bandwidth_kbps": 1000 * x, "latency_ms": 20} for s, x in [(0, 7), *PERIODS]], {}),
        ("duration (s);rate (Mbit/s)\n1;2\n0,5;0\n2;6\n", {}),
        ("# a bus\n0 2\n1 0\n1.5 6\n2.5 6", {"unit": "Mbit/s", "time_unit": "s"}),
        ("% time_ms rate_mbps\n0 2\n1000 0\n1500 6\n2500 6", {}),
        ("0;2;\n1;0;\n1,5;6;\n2,5;6;", {"unit": "Mbit/s", "time_unit": "s"}),
        ("date time rate_mbps\n" + "".join(f"2030-03-04 8:00:{x}\n" for x in ("0 2", "1 0", "1.5 6", "2.5 6")), {}),
        ("Date,2030-03-04\nDuration,3.5 s\ntime_s,rate_mbps\n0,2\n1,0\n1.5,6\n2.5,6", {}),
        ("2 a 1000\n0 b 500\n6 c 2000", {"columns": ["rate_mbps", "-", "duration_ms"]}),
    ],
    ids=lambda value: str(value)[:20],
)
def test_each_format_gives_the_same_rates(content, keys):
    trace = pattern(content, **keys)
    assert (trace.starts_s.tolist(), trace.rates_bps.tolist(), trace.period_s) == ([0, 1, 1.5], [2e6, 0, 6e6], 3.5)


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        (BOTH_WAYS, {}, "measured both ways"),
        (iperf(protocol="UDP"), {}, "not what arrived"),
        ("Total Datagrams\n" + iperf_text(("[  5]", 1), more="86"), {}, "not what arrived"),
        (json.dumps(iperf()) * 2, {}, "holds 2 tests"),
        (iperf_text(("[  5]", 0.5), ("[  7]", 0.5)), {}, "the same times again"),
        ({"start": {}, "intervals": [], "error": "unable to connect"}, {}, "failed, with `unable to connect`"),
        (iperf(), {"unit": "Mbit/s"}, "remove `unit`"),
        (iperf(), {"time_unit": "s"}, "remove `time_unit`"),
        ("0 2\n1 6\n", {}, "add `unit`"),
        ("0 2\n1 6\n", {"unit": "Mbit/s"}, "`time_unit`"),
        ("0 2 7\n1 6 7\n", {"unit": "Mbit/s"}, "name its columns in order"),
        ("when,rate_mbps\n0,2\n", {}, "`columns: {time: HEADER}` names another"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_doubtful_log_of_rates_names_the_cause(content, keys, message):
    with pytest.raises(ValueError, match=message):
        pattern(content, **keys)


def test_a_gzipped_log_is_saved_as_text_that_opens_again():
    Path("rates.csv.gz").write_bytes(gzip.compress(b"0,4\n1,8\n"))
    rate = {"trace": "rates.csv.gz", "columns": ["time (s)", "rate (Mbit/s)"]}
    folder = run({"devices.phones.downlink": rate}).save("run")
    Path("rates.csv.gz").unlink()
    assert fedtempo.run(folder / "scenario.yaml").devices["receive_s"].tolist() == [1.5, 1.5]


def moving(text, **keys):
    return ROAMING | {"devices.phones.mobility": {"kind": "trace", "file": write("routes", text), **keys}}


def places_m(changes, *times_s):
    ((_, mover),) = System(scenario(changes)).fleet.movers()
    return np.array([mover(time_s) for time_s in times_s])


def test_ns2_nodes_turn_stop_and_jump():
    text = """# two nodes
    $node_(10) set X_ 5.0
    $node_(10) set Y_ 5.0
    $node_(10) set Z_ 0.0
    $god_ set-dist 2 10 1
    $ns_ at 6.0 "$node_(2) setdest 40 130 10"
    $ns_ at 2.0 "$node_(2) setdest 100 0 10"
    $ns_ at 3.0 "$god_ set-dist 2 10 2"
    $ns_ at 9.0 "$node_(2) setdest 0 0 0.0"
    $ns_ at 5.0 "$node_(10) set Y_ 50"
    $node_(2) set X_ 0
    $node_(2) set Y_ 0"""
    expected = [[(0, 0), (5, 5)], [(20, 0), (5, 5)], [(40, 20), (5, 50)], [(40, 30), (5, 50)]]
    assert places_m(moving(text), 1, 4, 8, 99) == pytest.approx(np.array(expected))


def test_ns2_routes_are_those_of_a_node_that_moves_in_small_steps():
    orders = np.random.default_rng(5).uniform(0, [30, 100, 100, 20], (12, 4)).round(1)
    lines = [f'$ns_ at {time_s} "$node_(0) setdest {x} {y} {speed}"' for time_s, x, y, speed in orders]
    file = InputFile.of(Path("a"), "\n".join(["$node_(0) set X_ 0", "$node_(0) set Y_ 0", *lines]))
    times_s, xs_m, ys_m = np.array(read_ns2(file)["0"]).T
    by_step = {round(10 * time_s): (complex(x, y), speed) for time_s, x, y, speed in orders}
    place = goal = speed = 0
    for step in range(400):
        assert complex(np.interp(step / 10, times_s, xs_m), np.interp(step / 10, times_s, ys_m)) == pytest.approx(place)
        goal, speed = by_step.get(step, (goal, speed))
        place += (goal - place) * min(1, speed / 10 / abs(goal - place)) if goal != place else 0


def fcd(top="", x=(10, 30), times=("0.00", "10.00")):
    return f"""<?xml version="1.0"?>{top}<fcd-export>
    <timestep time="{times[0]}"><vehicle id="a" x="{x[0]}" y="20.001"/></timestep>
    <timestep time="{times[1]}"><vehicle id="a" x="{x[1]}" y="20.001"/><person id="a" x="{x[0]}" y="20"/></timestep>
    </fcd-export>"""


@pytest.mark.parametrize("times", [("0.00", "10.00"), ("00:00:00", "00:00:10.00")])
def test_sumo_has_vehicles_and_persons(times):
    assert places_m(moving(fcd(times=times)), 5)[0] == pytest.approx(np.array([(20, 20.001), (10, 20)]))
    assert scenario(moving(fcd())).devices["phones"].device_names == ("a", "person a")


@pytest.mark.parametrize(
    ("top", "keys"),
    [
        ('<!-- <configuration><fcd-output.geo value="true"/></configuration> -->', {}),
        ("", {"columns": {"longitude": "x", "latitude": "y"}}),
    ],
)
def test_sumo_may_write_degrees(top, keys):
    changes = moving(fcd(top, x=(10, 10.001)), **keys) | {"network.origin": [20, 10]}
    assert places_m(changes, 0)[0] == pytest.approx(np.array([(0, 111.2), (0, 0)]), abs=0.01)


def test_sumo_may_write_a_table():
    text = "timestep_time;vehicle_id;vehicle_x;vehicle_y\n0.00;;;\n1.00;a;10.00;5.00\n3.00;a;30.00;5.00\n"
    assert places_m(moving(text), 2)[0, 0].tolist() == [20, 5]


def test_a_route_may_have_further_columns_gaps_and_repeated_times():
    text = "time,x,y,cell,state\n8:00:00,0,0,1,D\n8:00:00,0,0,2,D\n8:00:01,-,-,2,D\n8:00:04,40,0,2,I\n8:00:05,50,0,2,I"
    assert places_m(moving(text), 1)[0, 0].tolist() == [10, 0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (fcd(x=(10, 10.001)), "look like degrees"),
        (fcd()[:-20], "not whole XML"),
        ("<routes/>", "not SUMO's `--fcd-output`"),
        ('$ns_ at 1 "$node_(0) setdest 1 1 1"', "where node 0 starts"),
        ("$node_(0) set X_ 1\n$node_(0) set Y_ $y", "line 2"),
        ("time_s,x,y,tag\n0,0,0,7\n0,1,1,8\n9,90,0,7\n9,91,1,8", "`tag` may"),
        ("time_s,x,y,tag\n0,0,0,7\n1,500,0,8\n2,5,0,7\n3,505,0,8", "`tag` may"),
        ("time_s,x,y,tag\n0,0,0,a\n1,1,0,b\n2,90,0,a\n3,91,0,b", "`tag` may"),
        ("time_s,x,y,tag\n0,0,0,7\n1,5,0,7\n2,500,0,8\n3,505,0,8", "`tag` may"),
        ("tag,time_s,x,y\n7,0,0,0\n7,1,9,0\n8,2,20,0\n8,3,30,0", "`tag` may"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_doubtful_log_of_positions_names_the_cause(text, cause):
    assert cause in refusal(moving(text))

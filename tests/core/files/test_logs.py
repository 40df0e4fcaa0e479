"""Logs of rates, positions and availability: whose rows they are, which column is meant, and when the run starts."""

import pytest
from input_files import ROAMING, in_a_fresh_folder, refusal, table, write  # noqa: F401
from support import run, scenario

import fedtempo
from fedtempo.des.system.system import System
from fedtempo.scenarios.storing.files_read import files_read

UPLOAD = {"devices.phones.downlink": "unlimited", "workload.work_per_sample": "0 FLOP"}
DATE_S = 1_700_000_000


def trace(text, name="rates.csv", **more):
    return {"trace": write(name, text), **more}


def upload_s(rate, *changes):
    return run(UPLOAD, {"devices.phones.uplink": rate}, *changes).devices["transmit_s"].tolist()


def logged(key, text, **more):
    return {f"devices.phones.{key}": {"kind": "trace", "file": write(f"{key}.csv", text), **more}}


@pytest.mark.parametrize("header", ["device", "Client ID", "id", "deviceId"])
def test_a_trace_with_a_device_column_is_a_trace_for_each(header):
    assert upload_s(trace(f"{header},time (s),rate_mbps\n0,0,1\n1,0.5,8\n0,1,1\n1,1.5,8\n")) == [8, 1]


def test_each_devices_trace_has_its_own_rows_period_and_offset():
    rate = trace("device,time_s,rate_mbps\nb,0,4\na,0,2\nb,1,0\na,2,4\n", offset=["3 s", "3 s"])
    # a: 4 Mbit in the last second of its period, and 4 at 2 Mbit/s. b starts in its outage, and needs two periods.
    assert upload_s(rate, {"devices.phones.names": ["a", "b"]}) == [3, 4]


def test_an_id_that_counts_the_rows_is_no_device():
    assert upload_s(trace("id,time_s,rate_mbps\n1,0,2\n2,1,6\n")) == [2, 2]


def test_a_link_has_one_trace():
    link = {"between": ["cloud", "far"], "rate": trace("device,time_s,rate_mbps\na,0,1\nb,1,2\n")}
    assert "has the rates of `a`, `b`" in refusal({"network.nodes.far": {}, "network.links": [link]})


@pytest.mark.parametrize(
    ("text", "more"),
    [
        ("time_s,Speed,UL_bitrate\n0,30,8000\n", {"column": "UL_bitrate", "unit": "kbit/s"}),
        ("time_s,speed (km/h),bandwidth (MHz),throughput_mbps\n0,30,20,8\n", {}),
        ("time_s,bandwidth,throughput_mbps\n0,20,8\n", {}),
        ("Time Ms,Rate Kbps\n0,8000\n", {}),
        ("time_s,speed_mbps,cell\n0,8,1\n", {}),
        ("time_s,speed\n0,8\n", {"unit": "Mbit/s"}),
        ("time_min,rate_mbps\n0,8\n0.5,1\n", {}),
    ],
)
def test_the_rate_is_the_one_column_that_can_be(text, more):
    assert upload_s(trace(text, **more)) == [1, 1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time_s,Speed,UL_bitrate\n0,30,8000\n", "add `column`, with one of `Speed`, `UL_bitrate`"),
        ("time_s,Speed,RSRP\n0,30,-80\n", "add `column`"),
        ("time_s,bandwidth,throughput\n0,20,8000\n", "add `column`"),
        ("time_min,time_max,rate\n0,1,8000\n", "may be a minimum"),
        ("devcie,time_s,rate\na,0,1\nb,1,2\n", "looks like `device`"),
        ("device,time_s,rate\na,0,1\nb,1,2\nc,2,3\n", "has 3 devices, and the group has 2"),
        ("device,time_s,rate\na,0,1\na,1,2\nTotal,1,3\n", "line 4: a total is no device"),
    ],
)
def test_a_doubtful_trace_is_refused(text, cause):
    assert cause in refusal({"devices.phones.uplink": trace(text, unit="kbit/s")})


@pytest.mark.parametrize(("key", "value"), [("column", "a"), ("unit", "bps"), ("time_unit", "s"), ("time_zero", "1 s")])
def test_a_mahimahi_trace_takes_no_key_of_a_table(key, value):
    assert f"uplink.{key}: is for a table" in refusal({"devices.phones.uplink": trace("1\n", "a.up", **{key: value})})


def test_spells_offline_are_not_taken_for_spells_online():
    spells = logged("availability", "device,start_s,end_s,state\n0,0,1,online\n0,1,9,Offline\n")
    assert "line 3: `state` is `Offline`" in refusal(spells)


def test_routes_one_after_another_need_their_devices():
    assert "add a column `device`" in refusal(logged("mobility", "time_s,x,y\n0,0,0\n9,5,0\n0,7,7\n9,7,9\n"))


def one_drive(zero_s, **zeros):
    """The phone moves from second 1 on, is online from second 2, and its rate falls from 8 to 2 Mbit/s at 2.5."""

    def keys(log):
        return {"time_zero": f"{zeros[log]} s"} if log in zeros else {}

    rates = f"time_s,rate_mbps\n{zero_s + 0.5},8\n{zero_s + 2.5},2\n{zero_s + 50},2\n"
    changes = {"devices.phones.count": 1, "devices.phones.uplink": trace(rates, **keys("rates"))}
    changes |= logged("availability", f"start_s,end_s\n{zero_s + 2},{zero_s + 99}\n", **keys("spells"))
    route = f"time_s,x,y\n{zero_s},0,0\n{zero_s + 1},0,0\n{zero_s + 11},100,0\n"
    return UPLOAD | ROAMING | changes | logged("mobility", route, **keys("route"))


@pytest.mark.parametrize(
    ("zero_s", "zeros", "late_s"),
    [
        (0, {}, 0),
        (DATE_S, {}, 0),
        (500, {"rates": 500, "spells": 500, "route": 500}, 0),
        (0, {"rates": 1, "spells": 1, "route": 1}, 1),
        (DATE_S, {"spells": DATE_S + 1}, 1),
    ],
)
def test_logs_taken_together_stay_aligned(zero_s, zeros, late_s):
    changes = one_drive(zero_s, **zeros)
    # From second 2: 4 Mbit in half a second, and the other 4 in two.
    assert run(changes).summary["duration_s"] == pytest.approx(4.5 - late_s)
    ((_, mover),) = System(scenario(changes)).fleet.movers()
    assert mover(3 - late_s)[0, 0] == pytest.approx(20)


def test_a_saved_run_and_a_sweep_keep_the_logs_aligned(tmp_path):
    folder = run(one_drive(DATE_S)).save(tmp_path / "run")
    for file in tmp_path.glob("*.csv"):
        file.unlink()
    saved = folder / "scenario.yaml"
    assert fedtempo.run(saved).summary["duration_s"] == pytest.approx(4.5)
    swept = fedtempo.sweep(saved, vary={"devices.phones.availability.time_zero": [f"{DATE_S + 1} s"]})
    assert swept.runs["duration_s"].tolist() == pytest.approx([3.5])


def test_a_log_cannot_follow_two_others_that_differ():
    assert "uplink.time_zero: missing" in refusal(one_drive(DATE_S, spells=DATE_S, route=DATE_S + 1))


def test_traces_of_different_days_each_start_with_the_run():
    days = (DATE_S, DATE_S + 86_400)
    rates = [trace(f"time_s,rate_mbps\n{day},2\n{day + 1},6\n", f"{day}.csv") for day in days]
    assert upload_s(rates) == [2, 2]


def test_a_route_and_later_spells_share_a_clock():
    changes = logged("mobility", f"time_s,x,y\n{DATE_S},0,0\n") | ROAMING
    changes |= logged("availability", f"start_s,end_s\n{DATE_S + 50},{DATE_S + 99}\n")
    assert run(changes).summary["duration_s"] == 50 + 3


def test_rates_start_at_their_earliest_row_unless_another_log_has_a_clock():
    late = trace("time_s,rate_mbps\n100,2\n101,6\n")
    assert upload_s(late) == [2, 2]
    both = {"devices.phones.uplink": late, "devices.phones.downlink": trace("time_s,rate_mbps\n99,8\n100,1\n", "b.csv")}
    assert run(UPLOAD, both).summary["duration_s"] == pytest.approx(1 + 2)  # second 99 down, then 100 and 101 up
    spells = logged("availability", "start_s,end_s\n100,200\n")
    assert "write `100 s` to start it with the run" in refusal({"devices.phones.uplink": late} | spells)


def test_a_trace_must_reach_the_start_of_the_run():
    rate = trace("time_s,rate_mbps\n0,2\n1,6\n", time_zero="2 s")
    assert "ends before the run starts" in refusal({"devices.phones.uplink": rate})
    assert upload_s(trace("time_s,rate_mbps\n3,2\n4,8\n", time_zero="0 s")) == [4, 4]


def test_the_columns_of_logs_are_listed():
    changes = logged("mobility", "car,t (s),x,y,z\n0,0,0,0,1\n") | {"devices.phones.downlink": trace("1\n", "a.up")}
    changes |= {"devices.phones.uplink": trace("time_s,rate_mbps,rsrp\n0,8,-80\n")}
    found = {read.path.rpartition("/")[2]: (read.used, read.ignored) for read in files_read(scenario(changes))}
    assert found.pop("rates.csv") == ({"time_s": "time", "rate_mbps": "rate"}, ["rsrp"])
    assert found.pop("mobility.csv") == ({"car": "device", "t (s)": "time", "x": "position", "y": "position"}, ["z"])
    assert list(found) == ["a.up"]

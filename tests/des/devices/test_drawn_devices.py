"""Devices that draw rows of measurements, and groups that take some of a file's devices."""

import numpy as np
import pytest
from input_files import in_a_fresh_folder, refusal, write  # noqa: F401
from support import run, scenario

import fedtempo
from fedtempo.des.system.system import System

ROWS = 5
# Row k has k Mbit/s, k GFLOP/s and 10 k samples, and stands k km east.
MEASURED = "model,uplink_Mbps,speed (GFLOP/s),samples,x (km),y (km)\n" + "".join(
    f"phone,{k},{k},{10 * k},{k},0\n" for k in range(1, ROWS + 1)
)


def of_phones(**keys):
    return {f"devices.phones.{key}": value for key, value in keys.items()}


def fleet(*changes):
    return System(scenario(*changes)).fleet


def column(file, header, **more):
    return {"choice": {"csv": file, "column": header}, **more}


def test_each_rate_is_one_of_the_measured():
    file = write("tests.csv", "test,uplink_Mbps\n1,2\n2,4\n3,8\n4,8\n5,4\n")
    result = run(of_phones(count=40, uplink=column(file, "uplink_Mbps")))
    assert set(result.devices["transmit_s"].round(9)) == {4, 2, 1}
    saved = result.save("saved") / "scenario.yaml"
    write("tests.csv", "uplink_Mbps\n1\n")
    for changes in ({}, {"protocol.rounds": 1}):
        assert fedtempo.run(fedtempo.load(saved, changes)).devices.equals(result.devices)


def test_a_device_draws_a_whole_row_which_other_devices_leave_alone():
    drawn = of_phones(table={"choice": write("m.csv", MEASURED)}, uplink=None, speed=None, samples=None)
    many = fleet(drawn, of_phones(count=5000))
    rows = many.uplink.mean_bps / 1e6
    assert (many.samples == 10 * rows).all()
    assert (many.positions_m[:, 0] == 1000 * rows).all()
    assert np.bincount(rows.astype(int))[1:] == pytest.approx([1000] * ROWS, rel=0.1)
    assert (fleet(drawn, of_phones(count=50)).samples == many.samples[:50]).all()
    assert (fleet(drawn, of_phones(count=50), {"seed": 1}).samples != many.samples[:50]).any()


def test_choices_share_a_row_if_they_share_a_file_or_a_draw():
    def are_alike(downlink):
        drawn = fleet(of_phones(count=50, uplink=column(write("m.csv", MEASURED), "uplink_Mbps"), downlink=downlink))
        return (drawn.uplink.mean_bps == drawn.downlink.mean_bps).all()

    assert are_alike(column("m.csv", "uplink_Mbps"))
    assert not are_alike(column("m.csv", "uplink_Mbps", draw="own"))
    assert not are_alike(column(write("other.csv", MEASURED.replace("phone", "tablet")), "uplink_Mbps"))
    listed = {"choice": ["1 Mbit/s", "2 Mbit/s"], "draw": "plan"}
    drawn = fleet(of_phones(count=50, uplink=listed, samples={"choice": [1, 2], "draw": "plan"}))
    assert (drawn.uplink.mean_bps == drawn.samples * 1e6).all()
    assert "rename one" in refusal(of_phones(uplink=listed, samples={"choice": [1, 2, 3], "draw": "plan"}))


def logged(devices):
    """Device dk uploads at k Mbit/s."""
    rows = "".join(f"d{k},{time},{k}\n" for k in devices for time in (0, 1))
    return {"trace": write("rates.csv", "device,time_s,rate_mbps\n" + rows)}


def names_and_rates(*changes):
    drawn = fleet(*changes)
    return {drawn.name_of(index): rate / 1e6 for index, rate in enumerate(drawn.uplink.mean_bps)}


def test_a_subset_of_a_logs_devices():
    log = of_phones(uplink=logged(range(1, 41)))
    assert "subset: first" in refusal(log)
    assert "subset: named" in refusal(log, of_phones(names=["d7", "d3"]))
    assert names_and_rates(log, of_phones(subset="first")) == {"d1": 1, "d2": 2}
    assert names_and_rates(log, of_phones(subset="named", names=["d7", "d3"])) == {"d7": 7, "d3": 3}
    few, more, other = (
        names_and_rates(log, of_phones(subset="random", count=count), {"seed": seed})
        for count, seed in ((5, 0), (6, 0), (5, 1))
    )
    assert few.items() < more.items()
    assert few != other
    assert all(name == f"d{rate:g}" for name, rate in more.items())


def test_a_subset_is_of_the_devices_that_all_files_have():
    table = write("phones.csv", "device,samples\n" + "".join(f"d{k},{10 * k}\n" for k in (9, 4, 3, 2)))
    changes = of_phones(uplink=logged(range(1, 6)), table=table, samples=None, subset="first")
    assert names_and_rates(changes) == {"d4": 4, "d3": 3}
    result = run(changes)
    assert result.devices["held_samples"].tolist() == [40, 30]
    assert fedtempo.run(fedtempo.load(result.save("saved") / "scenario.yaml")).devices.equals(result.devices)
    assert "3 devices in common" in refusal(changes, of_phones(count=4))
    assert "lacks `d9`;" in refusal(changes, of_phones(subset="named", names=["d9", "d2"]))


def test_each_seed_of_a_sweep_takes_its_own_subset():
    loaded = scenario(of_phones(uplink=logged(range(1, 41)), subset="random", count=1))
    assert fedtempo.sweep(loaded, repeats=3).runs["duration_s"].nunique() > 1


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"subset": "first"}, "needs a log or table"),
        ({"subset": "named"}, "there are none"),
        ({"subset": "first", "table": "m.csv"}, "m.csv has none"),
        ({"table": "m.csv"}, "{choice: FILE}"),
        ({"uplink": column("m.csv", "uplnk_Mbps")}, "did you mean `uplink_Mbps`"),
        ({"uplink": column("m.csv", "uplink_Mbps", unit="Mbit/s")}, "does not go with `choice`"),
        ({"table": {"choice": "m.csv"}, "position": ["0 m", "0 m"]}, "gives no key"),
    ],
)
def test_what_cannot_be_drawn_is_refused(keys, cause):
    write("m.csv", MEASURED)
    assert cause in refusal(of_phones(**keys))


def test_columns_name_a_table_without_a_header():
    file = write("m.txt", "1 10 7\n2 20 7\n")
    names = ["uplink (Mbit/s)", "samples"]
    for table in (file, {"choice": file}):
        drawn = fleet(of_phones(table=table, columns=names, uplink=None, samples=None))
        assert set(zip(drawn.uplink.mean_bps, drawn.samples, strict=True)) <= {(1e6, 10), (2e6, 20)}
    assert fleet(of_phones(samples={"csv": file, "columns": names, "column": "samples"})).samples.tolist() == [10, 20]
    assert "there is none" in refusal(of_phones(columns=names))
    assert "needs a list" in refusal(of_phones(table=file, columns=3))


def online(rows):
    file = write("online.csv", "device,start_s,end_s,period_s\n" + rows)
    return of_phones(availability={"kind": "trace", "file": file, "repeat": {"column": "period"}})


def test_each_device_repeats_with_its_own_period():
    ((_, group, streams),) = fleet(online("a,0.1,0.3,0.7\nb,0.2,0.9,1.1\n")).members()
    status = group.availability.start(streams)
    times_s = np.zeros(2)
    for period in range(500):
        for is_online, change_s in ((False, [0.1, 0.2]), (True, [0.3, 0.9])):
            are_online, times_s = status(np.arange(2), times_s)
            assert are_online.tolist() == [is_online] * 2
            assert times_s == pytest.approx(period * np.array([0.7, 1.1]) + change_s)


def test_a_period_must_hold_its_devices_spells_and_be_one():
    assert "shorter than the log of `b`" in refusal(online("a,0,50,60\nb,0,9,8\n"))
    assert "line 2: `period_s` differs" in refusal(online("a,0,1,60\na,2,3,70\nb,0,1,8\n"))

"""A table's column takes effect in its one meaning, is refused, or is listed as ignored."""

import numpy as np
import pytest
from input_files import in_a_fresh_folder, refusal, table, write  # noqa: F401
from support import RADIO, run, scenario

from fedtempo.core.files.columns import DEVICE_COLUMNS
from fedtempo.des.devices.settings import AmplifierPower, DeviceGroup, DynamicPower, Power
from fedtempo.des.overhead import DeviceOverhead
from fedtempo.des.system.system import System
from fedtempo.scenarios.storing.files_read import files_read


def fleet(*changes):
    return System(scenario(*changes)).fleet


def sites(text, **more):
    backhaul = {"to": "cloud", "rate": "1 Gbit/s"}
    stations = {"table": write("sites.csv", text), "bandwidth": "2 MHz", "backhaul": backhaul} | more
    return {"network": {"nodes": {"cloud": {}}, "sites": stations}}


def test_every_key_that_differs_between_devices_has_a_column():
    def keys(section, prefix=""):
        return {prefix + section.key(name) for name in section.model_fields}

    every = keys(DeviceGroup) | keys(Power, "power.")
    every |= keys(DynamicPower, "power.compute.") | keys(AmplifierPower, "power.transmit.")
    whole_group = {"table", "count", "names", "subset", "columns", "power", "position", "mobility", "availability"}
    whole_group |= {"around_station", "density", "contacts", "variation", "overhead", "overhead.variation"}
    every |= keys(DeviceOverhead, "overhead.")
    assert {meaning.key for meaning in DEVICE_COLUMNS} == every - whole_group


@pytest.mark.parametrize("header", ["power.compute (W)", "compute_power_w", "Power Compute [W]"])
def test_a_column_may_be_named_by_its_dotted_key(header):
    assert run(table(f"{header}\n4\n3\n")).devices["energy_j"].tolist() == [4, 3]


def test_columns_reach_the_keys_inside_a_power():
    text = "power.transmit.efficiency (%),power.tail (W),power.tail_time (s)\n50,1,0.25\n25,1,0.25\n"
    given = {"devices.phones.radio_power": "1 W", "devices.phones.power.transmit.circuit": "3 W"}
    devices = run(table(text), given).devices
    assert devices[["transmit_j", "tail_j"]].values.tolist() == [[3 + 2, 0.25], [3 + 4, 0.25]]


@pytest.mark.parametrize(
    ("header", "cell", "key"),
    [
        ("batery (J)", "4", "battery"),
        ("Battery capacity", "4 Wh", "battery"),
        ("battery_mah", "4000", "battery"),
        ("devices.phones.battery (J)", "4", "battery"),
        ("uplnk_mbps", "4", "uplink"),
        ("sampels", "4", "samples"),
        ("latncy_ms", "4", "latency"),
        ("latency_min", "12", "latency"),
        ("RTT (ms)", "12", "latency"),
        ("failure_prob", "0.1", "failure_probability"),
        ("FailureProbability", "0.1", "failure_probability"),
        ("rx_power_mw", "4", "power.receive"),
        ("compute_pwr_w", "4", "power.compute"),
        ("idle (mW)", "4", "power.idle"),
        ("power (W)", "4", "power"),
        ("radiopower_dbm", "4", "radio_power"),
        ("availability", "0.9", "availability"),
        ("mobility.velocity (km/h)", "30", "mobility"),
        ("pos_x", "30", "position"),
        ("longitude", "30", "position"),
        ("lattitude", "30", "position"),
        ("node", "cloud", "attach"),
    ],
)
def test_a_column_that_nearly_names_a_key_is_refused(header, cell, key):
    found = refusal(table(f"speed (GFLOP/s),{header}\n1,{cell}\n1,{cell}\n", "speed", "attach"))
    assert f"`{header}` is not read, but looks like `{key}`" in found


def test_ordinary_columns_are_ignored_and_listed():
    extra = {
        "model": "Pixel",
        "notes": "slow battery",
        "country": "DE",
        "county": "12",
        "seed": "1",
        "altitude": "3",
        "sample_id": "7",
        "battery_level (%)": "80",
        "download_s": "2",
        "ram_gb": "4",
        "accel_x": "0.1",
        "uplink_max_mbps": "9",
        "samples": "99",
        "count": "1",
        "year": "2020",
        "power": "mains",
        "node": "12",
    }
    row = ",".join(extra.values())
    loaded = scenario(table(f"id,speed (GFLOP/s),{','.join(extra)}\na,1,{row}\nb,2,{row}\n", "speed"))
    (read,) = files_read(loaded)
    assert read.path.endswith("phones.csv")
    assert (read.used, read.ignored) == ({"id": "names", "speed (GFLOP/s)": "speed"}, list(extra))


def test_a_column_that_the_scenario_asks_for_is_no_misspelling():
    changes = table("samples,batery (J)\n10,4\n10,5\n") | {
        "devices.phones.battery": {"csv": "phones.csv", "column": "batery"}
    }
    assert fleet(changes).battery_j.tolist() == [4, 5]
    assert files_read(scenario(changes))[0].used == {"batery (J)": "battery"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("model,count,samples\nsmall,40,10\nlarge,60,10\n", "`count` is not read"),
        ("model,Qty,samples\nsmall,1,10\nlarge,60,10\n", "`Qty` is not read"),
        ("compute_power_w,power.compute (W)\n1,2\n", "`power.compute` twice"),
        ("samples,power.sleep (W)\n1,1\n", "is no key of `power`"),
        ("compute_power_w,capacitance\n1,2\n", "one power in two ways"),
        ("samples (thousands)\n1\n", "cannot be in `thousands`"),
        ("samples (%)\n1\n", "cannot be in `%`"),
        ("lat (rad),lon (rad)\n1,1\n", "cannot be in `rad`"),
        ("lat (S),lon (W)\n1,1\n", "over plain numbers"),
        ("BATTERY (MJ)\n1\n", "millijoules or megajoules"),
        ("X,Y\n144.9612,-37.8151\n144.9733,-37.8102\n", "look like degrees"),
        ("x (km),y\n1,2\n", "only one of"),
        ("name,samples\na,10\nTotal,10\nb,10\n", "line 3: `Total` looks like a summary"),
        ("name,samples\na,10\nb,10\nTotal,7\n", "line 4: `Total` looks like a summary"),
        ("name,samples\na,10\nb,30\nAverage,20\n", "line 4: `Average` looks like a summary"),
        ("name,samples\na,10\n# b,30\n", "line 3: `# b` looks like a summary or a comment"),
        ('samples,screen\n10,"5 inch\n10,6\n10,7\n', "line 2: a quote is never closed"),
        ("round,device,samples\n1,a,10\n1,b,10\n2,a,10\n2,b,10\n", "so it is a log"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_cause(text, cause):
    found = refusal(table(text, *["samples"] * ("samples" in text)))
    assert cause in found
    assert "missing" not in found  # the keys that the table would have given


@pytest.mark.parametrize(
    "text",
    [
        "failure_probability (%)\n1\n0.5\n",
        "failure_probability_pct\n1\n0.5\n",
        "Failure probability %\n1\n0.5\n",
        "failure_probability;model\n1 %;a\n0,5%;b\n",
        "failure_probability (0-1)\n0.01\n0.005\n",
    ],
)
def test_a_percent_is_a_hundredth(text):
    assert scenario(table(text)).devices["phones"].failure_probability.items == (0.01, 0.005)


@pytest.mark.parametrize("last", ["Total,40", "GRAND TOTAL,40", "Sum:,40", "Σ,40", "Total (2 devices),40", ",40"])
def test_a_last_row_that_adds_up_the_others_is_no_device(last):
    changes = table(f"name,samples\na,10\nb,30\n{last}\n", "samples")
    assert run(changes).devices[["device", "held_samples"]].values.tolist() == [["a", 10], ["b", 30]]
    column = {"devices.phones.samples": {"csv": "phones.csv", "column": "samples"}}
    assert fleet(column).samples.tolist() == [10, 30]


def test_a_total_may_be_labelled_in_any_column():
    assert fleet(table("samples,model\n10,a\n30,b\n40,Total\n", "samples")).samples.tolist() == [10, 30]


def test_a_device_may_hold_as_much_as_the_others_together():
    assert fleet(table("name,samples\na,10\nb,30\nMax,40\n", "samples")).samples.tolist() == [10, 30, 40]


def test_min_is_minutes_only_in_brackets():
    def latency(column, **unit):
        return {"devices.phones.latency": {"csv": write("l.csv", f"{column}\n2\n3\n"), "column": column, **unit}}

    assert fleet(latency("latency (min)")).latency_s.tolist() == [120, 180]
    assert fleet(latency("latency_min", unit="ms")).latency_s.tolist() == [0.002, 0.003]
    assert "has no unit" in refusal(latency("latency_min"))


@pytest.mark.parametrize(("key", "cell"), [("samples", "10"), ("attach", "cloud")])
def test_a_unit_that_cannot_apply_is_refused(key, cell):
    column = {"csv": write("a.csv", f"it\n{cell}\n{cell}\n"), "column": "it", "unit": "k"}
    assert "the header `it`" in refusal({f"devices.phones.{key}": column})


@pytest.mark.parametrize("key", ["uplink", "names"])
def test_a_column_of_a_missing_file_is_one_mistake(key):
    assert refusal({f"devices.phones.{key}": {"csv": "none.csv", "column": "a"}}).count("there is no file") == 1


def test_x_and_y_may_say_that_they_are_degrees():
    positions_m = fleet(table("x_deg,y_deg\n10,60\n10.01,60.01\n")).positions_m
    assert positions_m[1].tolist() == pytest.approx([1111.95 / 2, 1111.95], rel=1e-3)
    assert fleet(table("x (m),y (m)\n10,60\n10.01,60.01\n")).positions_m[1].tolist() == [10.01, 60.01]


def test_columns_of_sites_give_any_key_of_a_node():
    loaded = scenario(sites("x,y,Speed (TFLOP/s),cores,power.idle (W),STATE,bandwidth_mhz\n0,0,2,4,30,VIC,9\n"))
    node = loaded.network.nodes["cell-1"]
    assert (node.speed.value, node.cores, node.power.idle_w, node.bandwidth_hz) == (2e12, 4, 30, 2e6)
    assert files_read(loaded)[0].ignored == ["STATE", "bandwidth_mhz"]


@pytest.mark.parametrize("header", ["bandwith_mhz", "tx_power_dbm", "backhaul.rate (Mbit/s)", "num_cores", "count"])
def test_a_column_of_sites_that_nearly_names_a_key_is_refused(header):
    assert f"`{header}` is not read" in refusal(sites(f"x,y,{header}\n0,0,5\n"))


@pytest.mark.parametrize("origin", [None, [10.01, 20.01], [9.9, 19.9], [10.05, 20.05]])
@pytest.mark.parametrize("mobility", [None, {"kind": "random-waypoint", "velocity": "5 km/h"}])
def test_the_area_is_the_box_of_the_sites_wherever_the_origin_is(origin, mobility):
    square = sites("lat,lon\n10,20\n10,20.02\n10.02,20\n10.02,20.02\n") | {"network.origin": origin}
    phones = {"count": 2000, "position": None, "attach": None, "mobility": mobility}
    system = System(scenario(RADIO, square, {f"devices.phones.{key}": value for key, value in phones.items()}))
    assert np.bincount(system.fleet.nodes)[1:] == pytest.approx([500] * 4, rel=0.15)
    stations_m = system.topology.positions_m[1:]
    for positions_m in (system.fleet.positions_m, *(mover(1e5) for _, mover in system.fleet.movers())):
        assert (positions_m.min(axis=0) > stations_m.min(axis=0) - 2).all()
        assert (positions_m.max(axis=0) < stations_m.max(axis=0) + 2).all()


@pytest.mark.parametrize(
    ("columns", "compute_s", "overhead_s"),
    [
        ("epochs\n1\n3", [1, 3], None),
        ("steps\n1\n5", [0.4, 2], None),
        ("work_per_sample (MFLOP)\n100\n50", [1, 0.5], None),
        ("overhead.round (s),batch_overhead_ms\n1,100\n2,0", [1, 1], [1.3, 2]),
    ],
)
def test_a_devices_own_work_comes_from_its_row(columns, compute_s, overhead_s):
    rows = [f"{name},{row}" for name, row in zip(["name", "a", "b"], columns.splitlines(), strict=True)]
    devices = run({"devices.phones.table": write("phones.csv", "\n".join(rows))}).devices
    assert devices["compute_s"].tolist() == pytest.approx(compute_s)
    assert overhead_s is None or devices["overhead_s"].tolist() == pytest.approx(overhead_s)


def test_a_devices_cut_and_memory_come_from_its_row():
    rows = write("phones.csv", "name,cut,memory (MB)\na,1,100\nb,2,200")
    model = {"learning": {"data": "digits", "model": {"name": "mlp", "hidden": [8, 8]}}, "workload": {"batch": 4}}
    loaded = scenario(model, {"protocol.kind": "split", "devices.phones.table": rows})
    phones = loaded.devices["phones"]
    assert phones.cut.items == (1, 2)
    assert phones.memory_bits.items == (8e8, 16e8)

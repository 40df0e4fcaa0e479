"""What a user writes takes effect, or is refused."""

import re
from fnmatch import fnmatch

import networkx as nx
import pytest
from mixes import mix, outcome, write_files
from plain_training import DIGITS
from support import EDGES, PLAIN, RADIO, SPLIT, mistakes, run, scenario

import fedtempo

LINKED = {"network.nodes.fed": {}, "network.links": [{"between": ["cloud", "fed"], "rate": "1 Gbit/s"}]}
WALK = {"kind": "random-waypoint", "velocity": "1 m/s"}
TIERS = EDGES | {
    "network.nodes.region": {},
    "network.links": [{"between": ["region", end], "rate": "1 Gbit/s"} for end in ("cloud", "edge-a", "edge-b")],
}
BLOCKS = RADIO | {
    "radio.interference": {"blocks": ["-95 dBm", "-90 dBm"]},
    "protocol.allocate": {"kind": "hungarian", "weigh": "equal"},
}
WAITING = {"protocol.deadline": "2 s", "protocol.late": "wait"}


@pytest.mark.parametrize(
    ("key", "changes"),
    [
        ("protocol.late", {"protocol.late": "wait"}),
        ("protocol.wait_for", {"protocol.wait_for": 3}),
        ("protocol.allocate", {"protocol.allocate": "finish-together"}),
        ("protocol.cut", SPLIT | {"protocol.cut": 2}),
        ("protocol.edges", TIERS | {"protocol.edges": ["edge-a", "edge-b", "region"]}),
        ("protocol.edges", TIERS | {"protocol.edges": ["cloud", "edge-a", "edge-b"]}),
        ("network.nodes.far", {"network.nodes.far": {"speed": "1 GFLOP/s"}}),
        ("network.nodes.cloud.cores", {"network.nodes.cloud.cores": 8}),
        ("network.nodes.cloud.power.compute", {"network.nodes.cloud.power.compute": "9 W"}),
        ("network.nodes.cloud.radio_power", {"network.nodes.cloud.radio_power": "9 W"}),
        (
            "network.nodes.fed.speed",
            SPLIT | LINKED | {"network.nodes.cloud": {}, "network.nodes.fed.speed": "1 GFLOPS"},
        ),
        ("network.position_step", {"network.position_step": "5 s"}),
        ("devices.phones.mobility", {"network.area": ["9 m", "9 m"], "devices.phones.mobility": WALK}),
        ("radio", RADIO | {"devices.phones.uplink": "1 Mbit/s"}),
        ("radio.interference", RADIO | {"radio.interference": "cells"}),
        ("network.tcp", {"network.model": "packets", "network.tcp": False}),
        ("protocol.allocate.weigh", BLOCKS),
        ("radio.downlink", RADIO | {"radio.downlink": "broadcast"}),
        ("workload.update_size", SPLIT | {"workload.update_size": "1 bit"}),
        ("workload.split", {"workload.split.update_size": "1 bit"}),
        ("workload.cuts.1.client_size", SPLIT | {"protocol.cut": 1, "workload.cuts.1.client_size": "1 bit"}),
        ("workload.model_size", DIGITS | {"protocol.kind": "split", "protocol.cut": 1, "workload.model_size": "14 GB"}),
        ("workload.split", DIGITS | {"workload.split": SPLIT["workload.split"]}),
    ],
)
def test_a_key_without_effect_is_refused(key, changes):
    assert list(mistakes(changes)) == [key]


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("hfl-incentives", "game.restarts", 5),
        ("hfl-incentives", "devices.devices.attach", "cloud"),
        ("sfl-incentives", "game.benchmark_cut", 5),
    ],
)
def test_a_games_key_without_effect_is_refused(name, key, value):
    with pytest.raises(fedtempo.ScenarioError, match=f"{key}: has no effect"):
        fedtempo.solve(fedtempo.load(name, {key: value}))


def test_a_graphs_own_islands_are_no_mistake_but_a_misspelled_node_is():
    graph = nx.empty_graph(["cloud", "island"])
    assert run({"network": {"graph": graph}}).summary["duration_s"] == 3
    found = mistakes({"network": {"graph": graph, "nodes": {"Cloud": {"speed": "1 GFLOP/s"}}}})
    assert "did you mean `cloud`?" in found["network.nodes.Cloud"]


def test_an_edge_without_devices_that_is_above_no_other_still_runs():
    assert run(EDGES, {"devices.phones.attach": "edge-a"}).summary["duration_s"] == 6


def test_switching_a_feature_off_spares_its_keys_also_in_the_saved_scenario(tmp_path):
    relaxed = fedtempo.run(fedtempo.load(scenario(WAITING), {"protocol.deadline": None}))
    saved = relaxed.save(tmp_path) / "scenario.yaml"
    assert fedtempo.run(saved).summary["late_updates"] == 0
    assert fedtempo.run(fedtempo.load(saved, {"protocol.deadline": "2 s"})).summary["updates"] == 2
    for start in (saved, scenario({"protocol.late": "wait"})):
        with pytest.raises(fedtempo.ScenarioError, match="late"):
            fedtempo.run(
                fedtempo.load(start, {"protocol.rounds": 2, **({"protocol.late": "wait"} if start is saved else {})})
            )


def test_a_key_needs_an_effect_at_one_point_of_a_sweep_only():
    deadlines = {"protocol.deadline": [None, "2 s"]}
    waiting = scenario({"protocol.late": "wait"})
    assert fedtempo.sweep(waiting, deadlines, jobs=1).runs["late_updates"].tolist() == [0, 2]
    assert fedtempo.run(fedtempo.load(waiting, {"sweep.vary": deadlines})).summary["duration_s"] == 3
    with pytest.raises(fedtempo.ScenarioError, match="late: has no effect"):
        fedtempo.sweep(PLAIN, {"protocol.late": ["drop", "wait"]}, jobs=1)


def test_one_file_describes_two_protocols():
    both = scenario({"workload.split": SPLIT["workload.split"], "network.nodes.cloud.speed": "1 GFLOP/s"})
    runs = fedtempo.sweep(both, {"protocol.kind": ["fedavg", "split"]}, jobs=1).runs
    assert runs["duration_s"][0] == fedtempo.run(both).summary["duration_s"] == 3 < runs["duration_s"][1]


def test_the_first_releases_results_run_again_with_their_idle_keys():
    settings = scenario({"protocol.late": "wait", "network.nodes.far": {}}).plain()
    assert fedtempo.run(fedtempo.load(settings, {"protocol.rounds": 2})).summary["duration_s"] == 6


# The keys that may change nothing, and why.
MAY_BE_IDLE = {
    "the hardware is as it is, whichever protocol or game runs": (
        "devices.*.reward_value",
        "network.nodes.*.radio_power",
        "network.nodes.cloud.speed",
    ),
    "one file may hold the costs of two protocols": (
        "workload.split.*",
        "workload.model_size",
        "workload.work_per_sample",
        "workload.extra_*_size",
    ),
    "outside split learning, only the step log and the training see mini-batches": ("workload.batch",),
    "no path takes this link, or no device is in this cell": (
        "network.links.*",
        "network.nodes.*.bandwidth",
        "network.nodes.*.speed",
    ),
    "nobody comes to send on this block": ("radio.interference.blocks.*",),
    "packets always use TCP, so a scenario that asks for it may switch to them": ("network.tcp", "network.tcp.*"),
    "nobody happens to be late": ("protocol.deadline", "protocol.late"),
    "every plan happens to fit its round": ("protocol.allocate.overrun",),
    "the run is too short": (
        "devices.*.mobility.*",
        "network.nodes.*.mobility.*",
        "devices.*.availability.*",
        "*.tail_time",
        "*.doppler",
        "*.outages.*",
    ),
    "nothing is drawn, or no more devices are left than are chosen": ("seed", "protocol.select.*"),
}
WORDS = {
    "protocol.kind": ["async", "fedavg"],
    "protocol.variant": ["sflv1", "sl"],
    "protocol.late": ["drop"],
    "protocol.allocate": ["equal"],
    "protocol.select.kind": ["random", "in-turn"],
    "radio.sharing": ["frequency", "time"],
    "radio.downlink": ["unicast"],
    "radio.fading.coherence": ["run"],
    "game.replan": ["never", "one-proposal"],
}


def given_keys(data, key=()):
    if isinstance(data, dict | list):
        for name, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from given_keys(value, (*key, str(name)))
    else:
        yield ".".join(key), data


def other_values(key, value):
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int | float):
        return [type(value)(value * 3), type(value)(value / 2)]
    if quantity := re.fullmatch(r"(-?[\d.]+) (\S+)", value):
        number, unit = float(quantity[1]), quantity[2]
        numbers = (number - 20, number + 20) if unit.startswith("dB") else (number / 50, number * 5 + 1)
        return [f"{each} {unit}" for each in numbers]
    return WORDS.get(key, ["other"])


def is_beside_the_point(key, data):
    if data.get("radio", {}).get("sharing") == "over-the-air":
        return key == "radio.noise"  # it reaches only the trained model
    return key == "radio.sharing" and data["protocol"].get("variant") == "sl"  # one device sends at a time


def check_effects(seeds, folder):
    write_files(folder)
    idle, effective = set(), set()
    for seed in seeds:
        data = mix(seed)
        before = outcome(data)
        for key, value in given_keys(data) if isinstance(before, dict) else ():
            if is_beside_the_point(key, data):
                continue
            if all(outcome(data, {key: other}) == before for other in other_values(key, value)):
                idle.add((key, seed))
            else:
                effective.add(key)
    patterns = [pattern for keys in MAY_BE_IDLE.values() for pattern in keys]
    assert sorted(each for each in idle if not any(fnmatch(each[0], pattern) for pattern in patterns)) == []
    assert len(effective) > 80
    return {key for key, _ in idle} - effective


def test_changing_any_given_key_changes_the_run_or_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check_effects(range(8), tmp_path)


@pytest.mark.slow
def test_it_does_on_many_more_mixes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    always_idle = check_effects(range(8, 100), tmp_path)
    assert always_idle <= {"protocol.allocate.overrun"}  # every plan of these mixes fits its round


def test_weights_count_where_some_block_may_be_too_slow():
    assert run(BLOCKS, {"protocol.deadline": "100 s"}).summary["updates"] == 2


@pytest.mark.parametrize(
    ("key", "measured"),
    [("variation.speed", "Mbit/s"), ("variation.uplink", "GHz"), ("overhead.variation", "Mbit/s")],
)
def test_measurements_of_something_else_are_not_resampled(key, measured):
    key = f"devices.phones.{key}.resample"
    overhead = {"devices.phones.overhead.round": "1 s"}
    assert list(mistakes(overhead, {key: [f"1 {measured}", f"2 {measured}"]})) == [key]


@pytest.mark.parametrize(
    ("sharing", "name"), [("time", "time sharing"), ("turns", "turns"), ("over-the-air", "over-the-air aggregation")]
)
def test_a_refusal_names_the_sharing_that_was_written(sharing, name):
    found = mistakes(RADIO, {"radio.sharing": sharing, "protocol.allocate": "finish-together"})
    assert f"does not work with {name}:" in found["protocol.allocate"]


def test_a_pattern_gives_levels_to_the_stations_that_have_none_of_their_own():
    sites = {"layout": {"kind": "hexagonal", "rings": 1, "spacing": "1 km"}, "bandwidth": "1 MHz"}
    sites["backhaul"] = {"to": "core", "rate": "1 Gbit/s"}
    network = {"network": {"nodes": {"core": {}}, "sites": sites}, "protocol.server": "core"}
    levels = {"radio.interference": {"stations": {"cell-2": "2 W", "c*": "1 W"}}, "devices.phones.attach": "cell-1"}
    stations = scenario(RADIO, network, levels).radio.interference.stations
    assert {name: level.value for name, level in stations.items()} == {f"cell-{n}": 1 + (n == 2) for n in range(1, 8)}

"""Loading, overriding and checking scenarios."""

import copy
import json
import math
import pickle
import random
import re

import jsonschema
import numpy as np
import pytest
from ruamel.yaml import YAML
from support import EDGES, PLAIN, RADIO, SPLIT, mistakes, scenario

import fedtempo
from fedtempo.scenarios import library
from fedtempo.scenarios.schema.scenario import json_schema
from fedtempo.scenarios.written import document
from fedtempo.scenarios.written.overrides import SHORT_FORMS

BUNDLED = list(library.bundled())
SLOW_TO_COUNT = ["llama-7b", "split-lora"]
QUICK = [name for name in BUNDLED if name not in SLOW_TO_COUNT]
WRONG = """\
network:
  nodes:
    cloud: {}
    router: {}
  links:
    - {between: [cloud, ruoter], rate: 5 MHz}
devices:
  phones:
    count: 3
    attach: routr
    uplnk: 8 Mbit/s
    downlink: [1 Mbit/s, 20, 1 Mbit/s]
    speed: 1 GFLOP/s
    samples: [600, 5]
    count: 3
workload: {model_size: 40 Mbit}
protocol: {kind: fedavg, server: clod, rounds: ten}
"""


def load_text(tmp_path, text, overrides=None):
    (tmp_path / "my.yaml").write_bytes(text.encode())
    return fedtempo.load(tmp_path / "my.yaml", overrides)


def test_every_mistake_comes_at_once_with_line_key_and_remedy(tmp_path):
    with pytest.raises(fedtempo.ScenarioError) as caught:
        load_text(tmp_path, WRONG, {"record": "total"})
    lines = sorted(str(caught.value).replace(str(tmp_path / "my.yaml"), "").splitlines())
    expected = [
        " (override): record: `total` is not known here; did you mean `totals`?",
        ":10: devices.phones.attach: there is no node `routr` in `network.nodes`; did you mean `router`?",
        ":11: devices.phones.uplnk: unknown key; did you mean `uplink`?",
        ":12: devices.phones.downlink.1: `20` has no unit; this needs a rate",
        ":14: devices.phones.samples: lists 2 values for 3 devices",
        ":15: devices.phones.count: is also given on line 9; keep one",
        ":16: workload.work_per_sample: missing; add it",
        ":17: protocol.rounds: `ten` is not a whole number",
        ":17: protocol.server: there is no node `clod` in `network.nodes`; did you mean `cloud`?",
        ":6: network.links.0.between: there is no node `ruoter`",
        ":6: network.links.0.rate: `5 MHz` is a frequency; this needs a rate",
    ]
    assert [line[: len(start)] for line, start in zip(lines, expected, strict=True)] == expected


@pytest.mark.parametrize(
    ("changes", "key", "remedy"),
    [
        ({"format": 2}, "format", "upgrade"),
        ({"protocol": None}, "protocol", "missing"),
        ({"devices": None}, "devices", "missing"),
        ({"protocol.kind": "fedavgg"}, "protocol.kind", "did you mean `fedavg`"),
        ({"protocol.select": {"kind": "random", "count": 3}}, "protocol.select.count", "more than the 2"),
        ({"network.nodes.island": {}, "devices.phones.attach": "island"}, "devices.phones.attach", "no links lead"),
        ({"devices.phones.attach": "nearest"}, "devices.phones.attach", "no base station"),
        ({"devices.phones.speed": "1 GHz"}, "devices.phones.speed", "flop_per_cycle"),
        ({"devices.phones.speed": ["1 GHz", "1 GFLOP/s"]}, "devices.phones.speed", "mixes"),
        ({"devices.phones.power.compute": {"capacitance": 1e-28}}, "devices.phones.power.compute", "in Hz"),
        ({"devices.phones.samples": {"uniform": [9, 1]}}, "devices.phones.samples.uniform", "lower bound first"),
        ({"devices.phones.count": 10**9}, "devices.phones.count", "10,000,000"),
        ({"devices.phones.uplink": {"steps": ["1 bit/s"], "every": "0 s"}}, "devices.phones.uplink.every", "100 us"),
        ({"devices.phones.uplink": {"steps": ["1 bit/s"], "every": "1 ns"}}, "devices.phones.uplink.every", "100 us"),
        ({"devices.phones.count": 100_000, "protocol.rounds": 10**7}, "protocol.rounds", "3e+12 steps"),
        ({"devices.phones.samples": 10**9, "protocol.rounds": 100}, "record", "5e+10 rows"),
        (SPLIT | {"devices.phones.samples": 10**9, "workload.epochs": 1000}, "protocol.rounds", "the limit is 1e+11"),
        ({"workload.batches": 3}, "workload.batches", "replaces `batch`"),
        ({"name": "a\x1b[2Jb"}, "name", "printable"),
        (RADIO | {"radio.fading": {"kind": "rayleigh"}}, "radio.fading.coherence", "missing"),
        (RADIO | {"network.nodes.cloud.bandwidth": None}, "network.nodes.cloud.bandwidth", "missing"),
        (RADIO | {"devices.phones.position": None}, "devices.phones.position", "network.area"),
        (EDGES | {"protocol.edge_rounds": None}, "protocol.edge_rounds", "missing"),
        (EDGES | {"network.links.1.between": ["edge-a", "cloud"]}, "network.links.1.between", "already joined"),
        (EDGES | {"game": {"kind": "coalition", "total_bandwidth": "1 MHz"}}, "devices.phones.uplink", "radio"),
        (SPLIT | {"workload.split.server_work": None}, "workload.split.server_work", "missing"),
        (SPLIT | {"game": {"kind": "split-stackelberg", "costs": "paper"}}, "devices.phones.reward_value", "missing"),
        ({"game": {"kind": "split-stackelberg"}}, "game.kind", "protocol.kind: split"),
    ],
)
def test_mistake(changes, key, remedy):
    assert remedy in mistakes(changes)[key]


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("", "where a scenario's keys belong"),
        ("a: [1, 2\nb: 3\n", ":2: not valid YAML"),
        ("a:\n\tb: 3\n", ":2: not valid YAML"),
        ("a: !!python/object/apply:os.getcwd []\n", "not valid YAML"),
        ('a: !!int ""', "not valid YAML"),
        ("a: 9999-12-31T23:59:59.9999999", "not valid YAML"),
        ("a: !!binary /w==", "not valid YAML"),
        ("a: " + "[" * 100_000, "may nest"),
        ("a: &a [*a]", "may nest"),
        ("a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(12)), "aliases included"),
    ],
    ids=range(10),
)
def test_unreadable_files_are_refused(tmp_path, text, remedy):
    with pytest.raises(fedtempo.ScenarioError, match=remedy):
        load_text(tmp_path, text)


def test_files_as_editors_save_them(tmp_path):
    text = library.bundled()["hfl-incentives"].read_text()
    clean = fedtempo.load("hfl-incentives")
    assert load_text(tmp_path, "\ufeff" + text.replace("\n", "\r\n")) == clean
    assert load_text(tmp_path, json.dumps(clean.plain(), indent="\t")) == clean
    assert clean.devices["devices"].power.compute_w.capacitance.items == (1e-28,)


def test_paths_start_at_the_scenario_file(tmp_path):
    (tmp_path / "phones.csv").write_text("samples\n3\n1e3\n")
    table = {"devices.phones.samples": {"csv": "phones.csv", "column": "samples"}}
    assert load_text(tmp_path, json.dumps(PLAIN), table).plain()["devices"]["phones"]["samples"] == [3, 1000]


def test_an_override_changes_one_place_and_never_the_callers_data(tmp_path):
    text = (
        document.dump(PLAIN)
        .replace("  phones:", "  phones: &phones")
        .replace("workload:", "  more: *phones\nworkload:")
    )
    devices = load_text(tmp_path, text, {"devices.more.count": 7}).devices
    assert [group.count for group in devices.values()] == [2, 7]
    before = copy.deepcopy(PLAIN)
    scenario({"devices.phones.power.idle": "1 W"})
    assert before == PLAIN


def test_override_keys_take_wildcards_positions_and_dotted_names():
    names = {"network.nodes": {"cloud": {}, "cell-1": {}, "cell-2.a": {}}, "network.nodes.cell-*.cores": 3}
    nodes = scenario(names, {"network.nodes.cell-2.a.cores": 4}).network.nodes
    assert [node.cores for node in nodes.values()] == [1, 3, 4]
    assert "matches nothing" in mistakes({"network.nodes.cell-*.cores": 3})["network.nodes.cell-*"]
    assert "did you mean `phones`" in mistakes({"devices.phone.count": 3})["devices.phone"]


def test_only_the_star_is_wild_and_many_stars_do_not_hang():
    names = {"network.nodes": {"cloud": {}, "a[1]?": {}, "a1x": {}, "a" * 100: {}}}
    nodes = scenario(names, {"network.nodes.*[1]?.cores": 3}).network.nodes
    assert [node.cores for node in nodes.values()] == [1, 3, 1, 1]
    assert "matches nothing" in str(mistakes(names, {f"network.nodes.{'a*' * 30}b.cores": 3}))


def test_an_override_inside_a_section_written_as_one_word_keeps_that_word():
    changes = [("learning.optimizer.schedule", "cosine"), ("learning.optimizer.schedule.warmup", 3)]
    schedule = fedtempo.load("hfl-digits", changes).learning.optimizer.schedule
    assert (schedule.kind, schedule.warmup) == ("cosine", 3)


def test_overrides_know_every_section_that_may_be_one_word():
    schema, tags = json_schema(), {}
    for section in (schema, *schema["$defs"].values()):
        for key, about in section.get("properties", {}).items():
            if tag := re.search(r'"required": \["(kind|name)"\]', json.dumps(about)):
                tags[key] = tag[1]
    assert tags | {"graph": "file"} == SHORT_FORMS


def test_removing_what_is_not_there_changes_nothing_unless_it_is_misspelled():
    absent = (
        "network.tcp.initial_window",
        "learning.target_accuracy",
        "workload.batches",
        "devices.phones.uplink.offset",
    )
    assert scenario(dict.fromkeys(absent)) == scenario()
    assert "did you mean `batch`" in mistakes({"workload.bacth": None})["workload.bacth"]
    assert "did you mean `workload`" in mistakes({"worklod.batch": None})["worklod"]


@pytest.mark.parametrize("name", BUNDLED)
def test_bundled_scenarios_survive_saving_and_fit_the_schema(name, tmp_path):
    loaded = fedtempo.load(name)
    assert load_text(tmp_path, document.dump(loaded.plain())) == loaded == pickle.loads(pickle.dumps(loaded))
    validator = jsonschema.Draft202012Validator(json_schema())
    written = YAML(typ="safe").load(library.bundled()[name])
    validator.validate(written)
    validator.validate(loaded.plain())
    assert not validator.is_valid(written | {"protocol": written["protocol"] | {"rouns": 1}})


ODD = [None, 0, -1, 1, 2, 0.5, math.nan, math.inf, 1e300, True]
ODD += ["", "x", "radio", "unlimited", "nearest", [], {}, [1], {1: 2}]


def places(data):
    for key in data if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], dict | list):
            yield from places(data[key])


def mutate(data, rng):
    section, key = rng.choice(list(places(data)))
    value, draw = section[key], rng.random()
    if isinstance(value, str) and value[:1].isdigit() and draw < 0.7:
        section[key] = f"{rng.choice([0, 0, -1, 1e-12, 1e-3, 1e3, 1e12])} {value.split()[-1]}"
    elif draw < 0.2:
        del section[key]
    else:
        section[key] = copy.deepcopy(rng.choice(ODD if draw < 0.85 else [s[k] for s, k in places(data)]))


def check_mutants(name, seeds):
    ran = 0
    for seed in seeds:
        data, rng = fedtempo.load(name, {"protocol.rounds": 2}).plain(), random.Random(seed)
        for _ in range(rng.choice([1, 1, 2, 3])):
            mutate(data, rng)
        try:
            mutant = fedtempo.load(data)
            if mutant.protocol and mutant.protocol.rounds > 2:
                continue
            result = fedtempo.run(mutant, learning=False)
        except fedtempo.FedtempoError as error:
            assert str(error)
            continue
        json.dumps([result.summary, result.decisions], allow_nan=False)
        assert np.isfinite(result.rounds).all(axis=None), seed
        assert np.isfinite(result.devices.loc[:, "held_samples":"handovers"]).all(axis=None), seed
        ran += 1
    assert ran


@pytest.mark.parametrize("name", QUICK)
def test_a_mutated_scenario_runs_to_finite_numbers_or_is_refused(name):
    check_mutants(name, range(200))


@pytest.mark.slow
@pytest.mark.parametrize("name", BUNDLED)
def test_many_more_mutants(name):
    check_mutants(name, range(60) if name in SLOW_TO_COUNT else range(200, 1500))


def test_a_missing_file_of_values_is_a_mistake_like_any_other():
    found = mistakes({"devices.phones.downlink": {"csv": "nowhere.csv", "column": "rate"}})
    assert "there is no file" in found["devices.phones.downlink.csv"]

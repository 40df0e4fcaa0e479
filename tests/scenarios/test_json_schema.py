"""The JSON Schema rejects what an editor can see to be wrong, and nothing that loads."""

import copy
import re

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import PLAIN

from fedtempo.core import units
from fedtempo.core.units import Kind, parse, pattern
from fedtempo.scenarios.schema.scenario import json_schema
from fedtempo.scenarios.written.overrides import apply

LEARNING = {"learning": {"data": "digits", "model": "mlp"}}


@pytest.fixture(scope="module")
def is_valid():
    validator = jsonschema.Draft202012Validator(json_schema())

    def check(changes):
        data = copy.deepcopy(PLAIN)
        for key, value in changes.items():
            apply(data, key, value)
        return validator.is_valid(data)

    return check


@pytest.mark.parametrize(
    ("key", "right", "wrong"),
    [
        ("workload.model_size", ["3 Mbit", "3e6b", " 1_000 KiB "], ["3 Mbti", "3", 3, "3 Mbit/s", "-3 Mbit", "1,5 MB"]),
        ("devices.phones.uplink", ["unlimited", "radio", "8 Mbit / s"], ["8 KB/S", "8 MBps", "fast", ["8 MHz"]]),
        ("devices.phones.latency", ["5 \N{MICRO SIGN}s", "-0 s"], ["5 Ms", {"uniform": ["1 s", "2"]}]),
        ("devices.phones.radio_power", ["-10 dBm"], ["10 dbm"]),
        ("devices.phones.position", [["-1 km", "0 m"]], [[1, 2]]),
        ("devices.phones.speed", ["1 GHz", "1 GFLOPS"], ["1 GFLOPs"]),
        ("devices.phones.failure_probability", [0, 1, {"uniform": [0, 0.5]}], [5, -0.1, [0.1, 2]]),
        ("learning.target_accuracy", [0.9, 1], [90, 0]),
        ("learning.target", [0.9, {"accuracy": 0.9}, {"test_loss": 2}], [90, {"accuracy": 90}]),
        ("expect", [[{"metric": "duration_s", "at_most": "2 h"}]], [[{"metric": "duration_s", "at_most": "2 hrs"}]]),
        ("network.nodes", [{"cloud": None}], [{"cloud": 1}]),
    ],
)
def test_units_and_ranges(is_valid, key, right, wrong):
    assert [value for value in right + wrong if is_valid(LEARNING | {key: value})] == right


def test_what_a_file_gives_is_not_required(is_valid):
    for lacking, file in [
        ({"devices.phones.uplink": None}, {"devices.phones.table": "phones.csv"}),
        ({"network.links": [{"between": ["a", "b"], "latency": "1 s"}]}, {"network.graph": "net.gml"}),
    ]:
        assert not is_valid(lacking)
        assert is_valid(lacking | file)


@pytest.mark.parametrize("kind", Kind)
def test_a_pattern_finds_just_the_units_of_its_kind(kind):
    for unit in filter(str.isascii, units._UNITS):
        assert bool(re.search(pattern(kind), f"1.5 {unit}")) == (units.kind_of(unit) is kind), unit


@given(st.text("0123456789+-._e \t", max_size=6), st.sampled_from(["ms", "Mbit / s", "dBm", "/ km^2", "m", "hr"]))
def test_a_pattern_finds_whatever_is_read(number, unit):
    try:
        measure = parse(number + unit, *Kind)
    except ValueError:
        return
    assert re.search(pattern(measure.kind, signed=measure.value < 0), number + unit)

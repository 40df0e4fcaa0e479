"""A small file of each kind that researchers have, in a scenario whose result is worked out by hand."""

import json
import shutil

import pytest
from paths import TESTS

import fedtempo

CASES = TESTS / "reference" / "files"
# 2 Mbit in the first second, 6 in the next, and the last 2 at 4 Mbit/s.
RATES = dict.fromkeys(["trace-calendar-time", "trace-iperf3-json", "trace-repeated-time", "trace-two-columns"], 2.5)
# The car stops 100 m from the cell, and trains for 20 s. At an SNR of 15 it then sends 4 Mbit at 4 Mbit/s.
ROUTES = dict.fromkeys(["mobility-calendar-time", "mobility-no-header", "mobility-ns2", "mobility-sumo-fcd"], 21)
DURATIONS_S = RATES | ROUTES | {"trace-json-periods": 3.0}  # as the other rates, with an outage of 0.5 s


def run(case):
    return fedtempo.run(CASES / case / "scenario.yaml")


@pytest.mark.parametrize("case", DURATIONS_S)
def test_a_log_gives_its_duration_and_so_does_its_copy(case, tmp_path):
    shutil.copytree(CASES / case, tmp_path / "case")
    result = fedtempo.run(tmp_path / "case" / "scenario.yaml")
    assert result.summary["duration_s"] == pytest.approx(DURATIONS_S[case])
    folder = result.save(tmp_path / "run")
    shutil.rmtree(tmp_path / "case")
    assert fedtempo.run(folder / "scenario.yaml").summary == result.summary


def test_a_farm_has_the_rural_loss():
    # TR 38.901 RMa with a line of sight: 85.288 dB, so an SNR of 24.712 dB and 8.214 Mbit/s.
    assert run("radio-rural").summary["duration_s"] == pytest.approx(1 / 8.214, rel=1e-4)


def test_local_steps_take_the_same_time_whatever_a_device_holds():
    assert run("workload-local-steps").devices["compute_s"].tolist() == pytest.approx([3 * 10 * 0.02] * 2)


def test_each_of_leafs_users_is_a_device():
    result = run("data-leaf-users")
    assert result.devices["compute_s"].tolist() == pytest.approx([3, 1])  # a second for each sample
    assert result.summary["duration_s"] == pytest.approx(3)


def test_labels_may_be_text(tmp_path):
    result = run("data-text-labels")
    assert result.summary["duration_s"] == pytest.approx(4)
    assert json.loads((result.save(tmp_path / "run") / "provenance.json").read_text())["class_names"] == [
        "ash",
        "elm",
        "oak",
    ]


def test_amounts_are_not_taken_for_classes():
    with pytest.raises(fedtempo.FedtempoError, match="regression"):
        run("data-regression-targets")

"""Cases are compared at equal values, and a mean comes with its quantiles and a word on its tail."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import EDGES, PLAIN, scenario

import fedtempo
from fedtempo.reports.text import comparison
from fedtempo.reports.text.point_names import point_names
from fedtempo.studies.statistics import heavy_tails

pytest_plugins = ["commands"]

EPOCHS = {"workload.epochs": [1, 2, 5]}
# A round takes 2 s and 1 s an epoch; 1 s and 1 s an epoch; or 2 s and 0.5 s an epoch.
CASES = {
    "now": {},
    "link": {"devices.phones.uplink": "unlimited"},
    "chip": {"devices.phones.speed": "2 GFLOP/s"},
}


def swept(vary, changes=None, **options):
    return fedtempo.sweep(scenario(changes or {}), vary, jobs=1, **options)


def said(sweep):
    return " ".join(comparison.answer(sweep, ["duration_s"])).replace("“", "'").replace("”", "'")


@pytest.mark.parametrize(
    ("baseline", "differences"),
    [
        (None, [0, 0, 0, -1, -1, -1, -0.5, -1, -2.5]),
        ("link", [1, 1, 1, 0, 0, 0, 0.5, 0, -1.5]),
        ({"case": "link"}, [1, 1, 1, 0, 0, 0, 0.5, 0, -1.5]),
        ({"case": "link", "workload.epochs": 2}, [0, 1, 4, -1, 0, 3, -0.5, 0, 1.5]),
    ],
)
def test_a_case_is_held_against_the_baselines_at_the_same_values(baseline, differences, tmp_path):
    sweep = fedtempo.read(swept(EPOCHS, cases=CASES, baseline=baseline).save(tmp_path))
    summary = sweep.summary
    assert summary["duration_s_diff"].tolist() == pytest.approx(differences)
    means = summary["duration_s_mean"].to_numpy()
    assert means - means[summary["baseline_row"]] == pytest.approx(differences)
    assert comparison.points(sweep, ["duration_s"], 9).rows[-1][-1] == f"{differences[-1]:+} s"


def test_the_answer_names_the_best_case_at_each_value():
    assert said(swept(EPOCHS, cases=CASES)) == (
        "The best case depends on the values: the duration is lowest for 'link' at epochs=1, "
        "and for several cases alike at epochs=2, and for 'chip' at epochs=5."
    )
    assert said(swept(EPOCHS, cases={"now": {}, "chip": CASES["chip"]})) == (
        "'chip' has the lowest duration at every value: from 500 ms (epochs=1) to 2.5 s (epochs=5) less than 'now'."
    )
    assert said(swept(EPOCHS, cases={"now": {}, "link": CASES["link"]})).endswith("value: 1 s less than 'now'.")
    assert "the same in every case" in said(swept(EPOCHS, cases={"a": {}, "b": {}}))


def test_quantiles_and_a_heavy_tail_reach_the_table_the_terminal_and_the_page(cli):
    """A rate that may be near zero gives times whose mean is infinite."""
    ranges = {"calm": ["4 Mbit/s", "8 Mbit/s"], "wild": ["0 Mbit/s", "8 Mbit/s"]}
    cases = {name: {"devices.phones.uplink": {"uniform": ends}} for name, ends in ranges.items()}
    sweep = swept(None, cases=cases, repeats=41)
    ordered = np.sort(sweep.runs["duration_s"].to_numpy().reshape(2, 41))
    found = sweep.summary[["duration_s_p10", "duration_s_median", "duration_s_p90"]]
    assert found.to_numpy() == pytest.approx(ordered[:, [4, 20, 36]])
    assert sweep.summary["duration_s_heavy_tail"].tolist() == [False, True]
    Path("s.json").write_text(json.dumps(PLAIN | {"sweep": {"cases": cases, "repeats": 41}}))
    printed = cli("sweep", "s.json", "--jobs", "1", "--out", "s", "--report").out
    for text in (printed, Path("s/report.html").read_text("utf-8")):
        assert "too heavy for a mean at “wild”" in text
        assert f"{ordered[1, 20]:.4g} s" in text


def test_light_tails_are_seldom_called_heavy_and_those_without_a_variance_mostly():
    draw = np.random.default_rng(1)
    size = (500, 100)
    assert heavy_tails(list(draw.normal(10, 3, size))).mean() < 0.01
    assert heavy_tails(list(draw.exponential(1, size))).mean() < 0.15
    assert heavy_tails(list(1 + draw.pareto(1.5, size))).mean() > 0.9
    assert not heavy_tails(
        [np.array([3.0] * 9 + [4]), np.array([0.0] * 9 + [1]), np.array([1, 1, 1, 99, np.nan])]
    ).any()


def test_a_points_name_says_which_key_is_meant():
    tiers = {
        "network.nodes.top": {},
        "network.links": [{"between": ["cloud", node], "rate": "unlimited"} for node in ("edge-a", "edge-b", "top")],
        "protocol.server": "top",
        "protocol.tiers": [{"nodes": ["cloud"], "rounds": 2}],
    }
    sweep = fedtempo.sweep(scenario(EDGES, tiers), {"protocol.tiers.0.rounds": [1], "workload.epochs": [1]}, jobs=1)
    assert point_names(sweep) == ["tiers.0.rounds=1, epochs=1"]
    rates = {"devices.phones.uplink": ["1 Mbit/s"], "devices.phones.downlink": ["2 Mbit/s"]}
    assert point_names(swept(rates)) == ["uplink=1 Mbit/s, downlink=2 Mbit/s"]

"""Sweeps: their points, their statistics, and their folders."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import PLAIN, run, scenario

import fedtempo
from fedtempo.studies import statistics
from fedtempo.studies.sweeps import jobs

pytest_plugins = ["commands"]

UPLINK = "devices.phones.uplink"
# One device whose round lasts 2 s, and 0.1 s for each of its 1 to 19 samples: 3 s on average.
LUCK = {"devices.phones.count": 1, "devices.phones.samples": {"uniform": [1, 19]}}


def sweep(changes, *arguments, **options):
    return fedtempo.sweep(scenario(changes), *arguments, jobs=1, **options)


def test_a_grid_of_cases_and_values_against_a_hand_calculation():
    cases = {"as is": {}, "twice": {"protocol.rounds": 2}}
    swept = sweep({}, {UPLINK: ["8 Mbit/s", "2 Mbit/s"], "workload.epochs": np.array([1, 3])}, cases=cases)
    assert swept.keys == ["case", UPLINK, "workload.epochs"]
    assert swept.runs["duration_s"].tolist() == [3, 5, 6, 8, 6, 10, 12, 16]
    assert swept.summary["duration_s_diff"].tolist() == [0, 0, 0, 0, 3, 5, 6, 8]
    assert swept.summary["duration_s_low"].isna().all()
    assert swept.rounds.tail(1)[[*swept.keys, "round", "end_s"]].values.tolist() == [["twice", "2 Mbit/s", 3, 2, 16]]


def test_each_row_is_the_run_with_that_seed():
    swept = fedtempo.sweep("hfl-incentives", {"game.rule": ["selfish", "pareto"]}, repeats=3, jobs=1)
    assert swept.runs["seed"].tolist() == [1, 2, 3] * 2
    for row in swept.runs.to_dict("records"):
        alone = fedtempo.run(fedtempo.load("hfl-incentives", {key: row[key] for key in ("game.rule", "seed")}))
        assert alone.summary.items() <= row.items()


def test_intervals_are_scipys_and_pairing_removes_the_luck():
    swept = sweep(
        LUCK, {UPLINK: ["8 Mbit/s", "4 Mbit/s"], "workload.epochs": [1, 2]}, repeats=12, baseline={UPLINK: "4 Mbit/s"}
    )
    values, summary = swept.runs["duration_s"].to_numpy().reshape(4, 12), swept.summary
    assert swept.baseline == 2
    plain, paired = stats.ttest_1samp(values[1], 0), stats.ttest_rel(values[1], values[2])
    assert summary.loc[1, ["duration_s_low", "duration_s_high"]].tolist() == pytest.approx(plain.confidence_interval())
    assert summary.loc[1, ["duration_s_diff_low", "duration_s_diff_high"]].tolist() == pytest.approx(
        paired.confidence_interval()
    )
    assert summary.loc[0, ["duration_s_diff_low", "duration_s_diff_high"]].tolist() == pytest.approx([-1, -1])
    assert swept.difference("duration_s", 1, 2)[1:] == pytest.approx(paired.confidence_interval())


def test_intervals_cover_a_known_mean_95_times_in_100():
    """400 intervals of 8 runs each. A true coverage of 95% gives 369 to 391 in 99 cases of 100."""
    durations_s = sweep(LUCK, repeats=3200).runs["duration_s"].to_numpy()
    intervals = [statistics.mean_of(sample) for sample in durations_s.reshape(400, 8)]
    covered = sum(low <= 3 <= high for _, low, high in intervals)
    assert 369 <= covered <= 391


@pytest.mark.parametrize(("hits", "count"), [(0, 5), (3, 10), (99, 100), (20, 20)])
def test_shares_have_the_exact_binomial_interval(hits, count):
    assert statistics.share_of(hits, count)[1:] == pytest.approx(stats.binomtest(hits, count).proportion_ci())


def test_the_probability_of_meeting_a_bound():
    swept = sweep(LUCK | {"expect": [{"metric": "duration_s", "at_most": 2.55}]}, repeats=200)
    (row,) = swept.expectations.to_dict("records")
    assert row["met"] == (swept.runs["duration_s"] <= 2.55).sum()
    assert row["low"] < 5 / 19 < row["high"]
    assert (swept.summary["expectations_met_mean"][0], swept.met) == (row["probability"], False)


def test_a_case_without_bounds_has_no_probability():
    swept = sweep({}, cases={"free": {}, "bound": {"expect": [{"metric": "duration_s", "at_most": 3}]}}, repeats=2)
    assert swept.summary["expectations_met_mean"].fillna(-1).tolist() == [-1, 1]


def test_a_mean_is_left_empty_if_one_run_has_no_value():
    assert np.isnan(statistics.mean_of(np.array([1.0, np.nan, 3.0]))).all()


def test_a_failed_run_is_recorded_and_the_rest_go_on(cli):
    ran = cli("sweep", "fedavg-campus", "--vary", f"{UPLINK}=0 bit/s,8 Mbit/s", "--repeats", "2", "--out", "s")
    swept = fedtempo.read("s")
    assert (ran.status, "2 of 4 runs failed" in ran.err) == (2, True)
    assert swept.runs["error"].str.contains("is zero").fillna(False).tolist() == [True, True, False, False]
    assert swept.summary[["runs", "failed"]].values.tolist() == [[0, 2], [2, 0]]
    assert swept.summary["duration_s_mean"].isna().tolist() == [True, False]


def test_a_misspelled_metric_does_not_hide_where_the_results_are(cli):
    ran = cli("sweep", "fedavg-campus", "--repeats", "2", "--metric", "duration")
    assert (ran.status, "`duration_s`?" in ran.err, "runs/fedavg-campus-sweep-001" in ran.err) == (2, True, True)


def test_a_metric_does_not_hide_that_every_run_failed(sweep_twice):
    assert "2 of 2 runs failed" in sweep_twice("--set", f"{UPLINK}=0 bit/s", "--metric", "duration_s").err


def test_every_point_is_checked_before_any_runs(monkeypatch):
    monkeypatch.setattr(jobs, "run", lambda *_, **__: pytest.fail("a run was started"))
    with pytest.raises(fedtempo.ScenarioError) as caught:
        sweep({}, {UPLINK: ["8 Mbit/s", "5 MHz"], "protocol.rounds": [1, 0]})
    assert [mistake.key[-1] for mistake in caught.value.mistakes] == ["rounds", "uplink"]


def test_a_seed_that_deals_too_many_samples_is_caught_first():
    changes = {"devices.*.samples": {"uniform": [108, 124]}}
    fedtempo.load("hfl-digits", changes)
    with pytest.raises(fedtempo.ScenarioError, match=r"with seed \d+, the devices hold"):
        fedtempo.sweep("hfl-digits", repeats=2000, overrides=changes)


def test_the_varied_key_may_be_what_the_scenario_lacks():
    lacking = PLAIN | {"protocol": {"kind": "fedavg", "server": "cloud"}}
    assert fedtempo.sweep(lacking, {"protocol.rounds": range(1, 3)}).runs["duration_s"].tolist() == [3, 6]
    lacking["sweep"] = {"repeats": 2, "cases": {"once": {}, "twice": {"workload.epochs": 2}}}
    assert fedtempo.sweep(lacking, {"protocol.rounds": [2]}).runs["duration_s"].tolist() == [6, 6, 8, 8]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "nothing to sweep"),
        (["--vary", "oops"], "KEY=A,B,C"),
        (["--vary", "protocol.rounds="], "needs a list"),
        (["--vary", "protocol.rounds=1,1"], "twice"),
        (["--vary", "protocol.rounds=1", "--vary", "protocol.rounds=2"], "twice"),
        (["--vary", "protocol.runds=1,2"], "did you mean `rounds`?"),
        (["--vary", "protocol.rounds=1..200", "--vary", "workload.batch=1..200"], "limits are"),
        (["--vary", "protocol.rounds=1..99999999999"], "limit"),
        (["--vary", "protocol.rounds=1000000", "--repeats", "1000"], "limit"),
        (["--vary", "seed=1,x"], "whole number"),
        (["--vary", "seed=1,2", "--repeats", "2"], "already listed"),
        (["--repeats", "0"], "out of range"),
        (["--repeats", "2", "--seed", str(2**63 - 1)], "whole number"),
        (["--repeats", "2", "--jobs", "0"], "1 or more"),
        (["--repeats", "2", "--jobs", "2", "--scheduler", "tcp://127.0.0.1:1"], "not both"),
        (["--case", "a", "--case", "b", "--baseline", "c"], "none of the points"),
        (["--case", "a:seed=3"], "share their seeds"),
        (["--case", "protocol.rounds=3"], "no label"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(cli, arguments, message):
    ran = cli("sweep", "fedavg-campus", *arguments)
    assert (ran.status, ran.out, os.listdir()) == (2, "", [])
    assert message in ran.err


def test_a_sweep_section_and_the_options_that_replace_its_keys(cli):
    block = {"vary": {UPLINK: ["8 Mbit/s", "4 Mbit/s"]}, "cases": {"a": None, "b": {"protocol.rounds": 2}}}
    Path("s.json").write_text(json.dumps(PLAIN | {"sweep": block | {"repeats": 2, "baseline": "b"}}))
    summary = json.loads(cli("sweep", "s.json", "--json").out)["summary"]
    assert [(row["runs"], row["duration_s_diff"]) for row in summary] == [(2, -3), (2, -4), (2, 0), (2, 0)]
    summary = json.loads(cli("sweep", "s.json", "--json", "--vary", "seed=4,9", "--repeats", "1").out)["summary"]
    assert [row["duration_s_mean"] for row in summary] == [3, 6]
    assert fedtempo.read("runs/s-sweep-002").runs["seed"].tolist() == [4, 9, 4, 9]
    assert cli("run", "s.json").status == cli("run", "runs/s-001/scenario.yaml").status == 0
    assert cli("validate", "s.json", "--set", "sweep.cases.a={protocol.rounds: 0}").status == 2


def test_a_folder_reads_back_as_it_was_written(tmp_path):
    cases = {"=1+1": {}, '\'-x, "y"': {"protocol.rounds": 2}, "007": {UPLINK: "0 bit/s"}}
    changes = LUCK | {"expect": [{"metric": "duration_s", "at_most": 3}]}
    swept = sweep(changes, {"protocol.select": [None, {"kind": "random", "count": 1}]}, cases=cases, repeats=2)
    saved = fedtempo.read(swept.save(tmp_path))
    for table in ("runs", "rounds", "summary", "expectations"):
        written, read = (getattr(each, table).astype(object) for each in (swept, saved))
        pd.testing.assert_frame_equal(
            read.where(read.notna(), None), written.where(written.notna(), None), check_exact=True
        )
    assert pd.read_csv(tmp_path / "summary.csv")["case"][0] == "'=1+1"


def test_a_points_name_survives_its_folder(tmp_path):
    swept = sweep({}, {"network.tcp": [True, False], "devices.phones.failure_probability": [0.0, 1.0]}, repeats=1)
    saved = fedtempo.read(swept.save(tmp_path))
    assert saved.titles(saved.summary)[0] == "network.tcp=true, devices.phones.failure_probability=0.0"


def test_a_stopped_sweep_resumes_and_may_grow(tmp_path):
    def stop(done, total):
        if done == 3:
            raise KeyboardInterrupt

    vary, out = {UPLINK: ["8 Mbit/s", "4 Mbit/s"]}, tmp_path / "a"
    with pytest.raises(KeyboardInterrupt):
        sweep(LUCK, vary, repeats=4, out=out, progress=stop)
    with pytest.raises(fedtempo.FedtempoError, match="has not finished"):
        fedtempo.read(out)
    with (out / "journal.jsonl").open("a") as journal:
        journal.write('\n{"point": "cut sho')
    assert sweep(LUCK, vary, repeats=4, out=out).provenance["resumed_runs"] == 3
    assert sweep(LUCK, vary, repeats=5, out=out).provenance["resumed_runs"] == 8
    sweep(LUCK, vary, repeats=5, out=tmp_path / "b")
    for name in ("runs.csv", "rounds.csv", "summary.csv"):
        assert (out / name).read_bytes() == (tmp_path / "b" / name).read_bytes()


def test_results_of_a_changed_input_file_are_neither_mixed_in_nor_lost(sweep_twice):
    Path("up.csv").write_text("rate\n8\n8\n")
    from_file = "--set", f"{UPLINK}={{csv: up.csv, column: rate, unit: Mbit/s}}"
    assert sweep_twice(*from_file).status == sweep_twice(*from_file).status == 0
    Path("up.csv").write_text("rate\n8\n4\n")
    assert "not this sweep's" in sweep_twice(*from_file).err
    assert fedtempo.read("s").runs["duration_s"].tolist() == [3, 3]
    assert sweep_twice(*from_file, "--overwrite").status == 0
    assert fedtempo.read("s").runs["duration_s"].tolist() == [4, 4]


def test_a_sweep_keeps_out_of_other_folders(tmp_path):
    run().save(tmp_path / "run")
    with pytest.raises(fedtempo.FedtempoError, match="not empty"):
        sweep({}, repeats=2, out=tmp_path / "run")
    (tmp_path / "mine").write_text("mine")
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared" / "journal.jsonl").symlink_to(tmp_path / "mine")
    with pytest.raises(fedtempo.FedtempoError, match="is a link"):
        sweep({}, repeats=2, out=tmp_path / "shared")
    assert (tmp_path / "mine").read_text() == "mine"

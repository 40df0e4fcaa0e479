"""Errors against a log, however it is kept."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from features import CITY, USES
from logs import TRUTH, loaded, log_of, measured
from support import scenario

import fedtempo
from fedtempo.scenarios.written.document import dump

pytest_plugins = ["commands"]

SLOW_UPLINK = {"devices.boards.uplink": ["5 Mbit/s"] + ["10 Mbit/s"] * 3}
NOISY = {"devices.boards.variation": {"speed": {"lognormal": 0.2}, "uplink": {"lognormal": 0.2}}}


def errors(comparison):
    return {name: value for name, value in comparison.summary.items() if name.endswith("_error")}


def test_errors_by_hand():
    comparison = fedtempo.compare(loaded(TRUTH, SLOW_UPLINK), measured())
    assert errors(comparison) == pytest.approx(
        {"round_error": 4 / 19, "round_p90_error": 4 / 19, "upload_error": 0.25, "upload_p90_error": 1}
        | {f"{phase}{tail}_error": 0 for phase in ("download", "compute") for tail in ("", "_p90")}
    )
    uploads = comparison.devices[comparison.devices["measure"] == "upload_s"]
    assert uploads["mean_error"].tolist() == pytest.approx([1, 0, 0, 0])
    assert comparison.rounds["simulated_s"].tolist() == pytest.approx([23] * 12)


def test_a_run_has_no_error_against_its_own_log_with_energy():
    powers_w = {"compute": 9.0, "overhead": 5.0, "transmit": 4.0, "receive": 2.0, "idle": 1.0}
    power = {"devices.boards.power": {state: f"{watts} W" for state, watts in powers_w.items()}}
    truth = loaded(TRUTH, NOISY, power, {"devices.boards.overhead": {"first_round": "4 s", "batch": "10 ms"}})
    log = log_of(fedtempo.run(truth), powers_w)
    for part in (log, log[log["round"] > 6]):
        found = errors(fedtempo.compare(truth, part))
        assert len(found) == 10
        assert found == pytest.approx(dict.fromkeys(found, 0), abs=1e-9)


@pytest.mark.parametrize("use", ["async", "hierarchical", "SFLv2", "a radio downlink", "failures", "traffic"])
def test_a_run_has_no_error_against_its_own_steps(use):
    truth = scenario(CITY, USES[use])
    result = fedtempo.run(truth)
    comparison = fedtempo.compare(truth, result.events)
    assert errors(comparison) == pytest.approx(dict.fromkeys(errors(comparison), 0), abs=1e-9)
    assert comparison.rounds["measured_s"].tolist() == pytest.approx(result.rounds["round_s"].tolist())


def stamped(log, zero_s=1.7e9):
    lengths_s = log.groupby("round")["round_s"].first()
    stamps = log[["round", "device"]].assign(round_start=log["round"].map(zero_s + lengths_s.cumsum() - lengths_s))
    ends = stamps["round_start"].to_numpy()[:, None] + log[["download_s", "compute_s", "upload_s"]].cumsum(axis=1)
    stamps[["download_end", "compute_end", "upload_end"]] = ends.to_numpy()
    return stamps.assign(round_end=stamps["round_start"] + log["round_s"])


def dated(log):
    stamps = stamped(log)
    return stamps.assign(**{name: pd.to_datetime(stamps[name], unit="s") for name in stamps.columns[2:]})


KEPT = {
    "shuffled": (lambda log: log.sample(frac=1, random_state=1), {}),
    "from round 0": (lambda log: log.assign(round=log["round"] - 1), {}),
    "Unix times": (stamped, {}),
    "dates": (dated, {}),
    "units in headers": (
        lambda log: log.assign(upload_s=log["upload_s"] * 1e3).rename(columns={"upload_s": "Upload (ms)"}),
        {},
    ),
    "own names": (
        lambda log: log.assign(compute_s=log["compute_s"] * 1e3).rename(columns={"compute_s": "fit", "round": "step"}),
        {"compute_ms": "fit", "round": "step"},
    ),
    "a row for the server": (
        lambda log: pd.concat([log.drop(columns="round_s"), log[["round", "round_s"]][::4].assign(device="server")]),
        {},
    ),
}


@pytest.mark.parametrize("kept", KEPT)
@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".jsonl"])
def test_a_log_reads_the_same_however_it_is_kept(kept, suffix, tmp_path):
    rewrite, columns = KEPT[kept]
    truth = loaded(TRUTH, NOISY, {"protocol.rounds": 5})
    log = rewrite(log_of(fedtempo.run(truth)))
    file = tmp_path / f"log{suffix}"
    if suffix == ".jsonl":
        log.to_json(file, orient="records", lines=True, date_format="iso", date_unit="us")
    else:
        getattr(log, f"to_{suffix[1:]}")(file, index=False)
    found = errors(fedtempo.compare(truth, file, columns=columns))
    assert len(found) == 8
    assert found == pytest.approx(dict.fromkeys(found, 0), abs=1e-5)


def test_a_log_may_be_json_or_gzipped_and_no_spreadsheet(tmp_path):
    log = log_of(fedtempo.run(loaded(TRUTH, {"protocol.rounds": 3})))
    log.to_json(tmp_path / "log.json")
    log.to_csv(tmp_path / "log.csv.gz", sep="|")
    for name in ("log.json", "log.csv.gz"):
        assert errors(fedtempo.compare(loaded(TRUTH, SLOW_UPLINK), tmp_path / name))["round_error"] == pytest.approx(
            4 / 19
        )
    (tmp_path / "log.xlsx").write_bytes(b"PK\x03\x04")
    with pytest.raises(fedtempo.FedtempoError, match=r"is a spreadsheet.*Parquet"):
        fedtempo.compare(loaded(), tmp_path / "log.xlsx")


def test_devices_go_by_name_or_else_by_the_logs_order():
    log = measured()
    log["device"] = log["device"].map({f"boards[{index}]": name for index, name in enumerate("zyxw")})
    assert fedtempo.compare(loaded(TRUTH), log).devices["mean_error"].abs().max() < 1e-9
    backwards = {"devices.boards.names": list("wxyz"), "devices.boards.speed": TRUTH["devices.boards.speed"][::-1]}
    assert fedtempo.compare(loaded(TRUTH, backwards), log).devices["mean_error"].abs().max() < 1e-9


def test_the_logs_samples_are_played_unless_overridden():
    log = measured({"devices.boards.samples": 2000}).assign(samples=2000)
    assert fedtempo.compare(loaded(TRUTH), log).summary["compute_error"] == pytest.approx(0, abs=1e-9)
    overridden = loaded(TRUTH, {"devices.boards.samples": 500})
    assert fedtempo.compare(overridden, log).summary["compute_error"] == pytest.approx(-0.75)


def test_durations_may_be_timedeltas():
    log = measured(SLOW_UPLINK)
    log = log.assign(upload=pd.to_timedelta(log.pop("upload_s"), unit="s").mask(log["round"] == 2))
    assert fedtempo.compare(loaded(TRUTH), log).summary["upload_error"] == pytest.approx(4 / 5 - 1)


def test_a_zero_is_a_gap_unless_rounding_explains_it():
    log = measured()
    log.loc[::5, "upload_s"] = 0
    log["download_s"] = log["round"] % 2
    found = fedtempo.compare(loaded(TRUTH), log)
    assert found.summary["upload_error"] == pytest.approx(0, abs=1e-9)
    assert found.summary["download_error"] == pytest.approx(2 / 0.5 - 1)
    assert any("`upload_s` is 0 in 10 of the rows" in note for note in found.notes)


@pytest.mark.parametrize(("column", "words"), [("round_s", "time since the start"), ("energy_j", "meter's reading")])
def test_a_running_total_is_refused_and_rounds_that_grow_are_not(column, words):
    log = measured().assign(energy_j=50.0)
    with pytest.raises(fedtempo.FedtempoError, match=words):
        fedtempo.compare(loaded(TRUTH), log.assign(**{column: log.groupby("device")[column].cumsum()}))
    growing = {name: log[name] * log["round"] for name in log.columns.drop(["round", "device"])}
    assert fedtempo.compare(loaded(TRUTH), log.assign(**growing)).summary["round_error"] == pytest.approx(1 / 6.5 - 1)


def test_the_time_since_the_start_is_read_as_a_clock():
    log = measured()
    log["round_s"] *= log["round"]
    found = fedtempo.compare(loaded(TRUTH), log, columns={"round_end_s": "round_s"})
    assert found.summary["round_error"] == pytest.approx(0, abs=1e-9)


def test_a_hierarchy_needs_a_row_for_each_edge_round():
    tiers = {
        "network.nodes.edge": {},
        "network.links": [{"between": ["edge", "cloud"], "rate": "40 Mbit/s"}],
        "devices.boards.attach": "edge",
        "protocol": {"kind": "hierarchical", "server": "cloud", "edges": ["edge"], "edge_rounds": 2, "rounds": 2},
    }
    summed = measured(tiers)
    with pytest.raises(fedtempo.FedtempoError, match="a row for each turn"):
        fedtempo.compare(loaded(TRUTH, tiers), summed)
    turn = summed.assign(**{name: summed[name] / 2 for name in ("download_s", "compute_s", "upload_s")})
    for log in (pd.concat([turn, turn]), summed[["round", "round_s"]]):
        found = errors(fedtempo.compare(loaded(TRUTH, tiers), log))
        assert found == pytest.approx(dict.fromkeys(found, 0), abs=1e-9)


def test_a_wide_variation_is_no_outage():
    log = measured({"protocol.rounds": 200, "devices.boards.variation.uplink.lognormal": 0.8})
    assert log["upload_s"].max() > 30
    assert fedtempo.compare(loaded(TRUTH), log).summary["outages"] == []


@pytest.mark.parametrize(
    ("rewrite", "words"),
    [
        (lambda log: log[log["device"] != "boards[3]"].replace({"boards": "pi"}, regex=True), "make `count` agree"),
        (lambda log: pd.concat([log, log]), "more than once in round 1"),
        (lambda log: log.drop(columns="device"), "whose each row is"),
        (lambda log: log[["round", "device"]].assign(fit=1), "--column"),
        (lambda log: log.rename(columns={"upload_s": "upload"}), "has no unit"),
        (lambda log: log.assign(upload_s=-1), "line 2, `upload_s`"),
        (lambda log: log.assign(upload_ms=1), "keep one of them"),
        (lambda log: stamped(log).assign(compute_end=1.6e9), "ends before it starts"),
    ],
)
def test_a_log_that_takes_a_guess_is_refused(rewrite, words):
    with pytest.raises(fedtempo.FedtempoError, match=words):
        fedtempo.compare(loaded(TRUTH), rewrite(measured({"protocol.rounds": 2})))


def test_the_command_bounds_errors_of_either_sign_and_a_run_leaves_those_bounds(cli):
    bounds = [
        {"metric": "round_error", "at_most": 0.1},
        {"metric": "download_error", "at_most": 0.01},
        {"metric": "upload_error", "per": "device", "at_most": 0.4},
        {"metric": "energy_error", "at_most": 0.5},
    ]
    Path("s.yaml").write_text(dump(loaded(TRUTH, {"expect": bounds}).source.given.data))
    measured(SLOW_UPLINK).rename(columns={"upload_s": "sent"}).to_csv("log.csv", index=False)
    ran = cli("compare", "s.yaml", "log.csv", "--column", "upload_s=sent", "--json", "--report", "--out", "found")
    assert ran.status == 1
    found = json.loads(ran.out)
    assert found["round_error"] == pytest.approx(19 / 23 - 1)
    assert [verdict["met"] for verdict in found["expectations"]] == [False, True, False, False]
    assert found["expectations"][2]["device"] == "boards[0]"
    assert json.loads(Path("found/comparison.json").read_text()) == found
    assert "-17.4%" in Path("found/report.html").read_text()
    assert cli("run", "s.yaml").status == 0
    assert np.isclose(fedtempo.sweep("s.yaml", repeats=2).runs["duration_s"], 12 * 19).all()

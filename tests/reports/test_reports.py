"""Reports in a real browser, figures, traces, and reading folders that others made."""

import json
import os
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from browser import cut_off, overlaps, show, too_wide
from selenium.webdriver.support.ui import Select, WebDriverWait
from support import EDGES, PLAIN, RADIO, SPLIT, run, scenario

import fedtempo
from fedtempo.reports import trace

pytest_plugins = ["commands"]

UPLINK = "devices.phones.uplink"
POWER = {"devices.phones.power": {"compute": "1 W", "idle": "0.1 W"}}
LUCK = POWER | {"devices.phones.samples": {"uniform": [1, 19]}, "protocol.rounds": 2}
BOUND = {"expect": [{"metric": "round_s", "at_most": 3}]}
EVIL = "=</script><img src=x onerror=console.error(1)>[/bold]{{7*7}}'\"\\,<!--"
NAMED = {
    "name": EVIL,
    "network": {"nodes": {EVIL: {}, "b": {}}, "links": [{"between": [EVIL, "b"], "rate": "1 Mbit/s"}]},
    "devices": {EVIL: PLAIN["devices"]["phones"] | {"attach": "b", "power": {"idle": "1 W"}}},
    "protocol.server": EVIL,
}
FLOWS = {"devices": None, "protocol": None, "traffic": [{"from": "cloud", "to": "edge-a", "size": "1 MB"}]}
DRAINED = POWER | {"devices.phones.battery": "0.5 J", "protocol.stop_when_empty": True, "protocol.rounds": 3}


def bundled(name, changes):
    return fedtempo.run(fedtempo.load(name, changes))


def swept(changes, *arguments, **options):
    return fedtempo.sweep(scenario(changes), *arguments, jobs=1, **options)


KINDS = {
    "trained": lambda: bundled("hfl-digits", {"protocol.rounds": 3} | BOUND),
    "replanned": lambda: bundled("hfl-incentives", {"game.replan": "each-interval", "radio.fading.coherence": "1 s"}),
    "split game": lambda: bundled("sfl-incentives", {"protocol.rounds": 3}),
    "queue": lambda: run(SPLIT, POWER, {"protocol.variant": "sflv2"}),
    "async": lambda: run(RADIO, {"protocol.kind": "async", "protocol.rounds": 300}),
    "drained": lambda: run(DRAINED),
    "totals": lambda: run(LUCK, {"record": "totals"}),
    "traffic": lambda: run(EDGES, FLOWS, {"network.links.0.rate": "1 Mbit/s"}),
    "instant": lambda: run({"workload.model_size": "0 bit", "workload.work_per_sample": "0 FLOP"}),
    "names": lambda: run(NAMED, BOUND),
    "grid": lambda: swept(
        LUCK | BOUND, {UPLINK: ["0 bit/s", "1 Mbit/s", "9 Mbit/s"], "workload.epochs": [1, 2]}, repeats=3
    ),
    "many keys": lambda: swept(
        LUCK,
        {UPLINK: ["1 Mbit/s", "unlimited"], "devices.phones.downlink": ["9 Mbit/s"], "workload.epochs": [1, 2]},
        cases={
            "the first of all options": {},
            "a processor that is twice as fast": {"devices.phones.speed": "2 GFLOP/s"},
        },
        repeats=2,
    ),
    "named cases": lambda: swept(NAMED, cases={EVIL: {}, "b": {"protocol.rounds": 2}}),
    "seeds": lambda: swept(LUCK, repeats=5),
    "all failed": lambda: swept({UPLINK: "0 bit/s"} | BOUND, {"protocol.rounds": [1, 2]}),
    "trained cases": lambda: fedtempo.sweep(
        "hfl-digits", {"game.rule": ["selfish", "pareto"]}, repeats=2, overrides={"protocol.rounds": 2}, jobs=1
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_report_draws_every_chart_with_no_complaint_and_no_request(chromium, kind, tmp_path):
    show(chromium, KINDS[kind](), tmp_path)
    charts = chromium.find_elements("css selector", "[data-chart]")
    assert all(chart.find_elements("css selector", "svg.marks .role-mark > *") for chart in charts)
    assert charts or kind == "all failed"
    text = chromium.find_element("tag name", "main").text
    assert not re.search(r"\b(nan|NaN|None|undefined|inf)\b", text)
    assert (too_wide(chromium), overlaps(chromium), cut_off(chromium)) == ([], [], [])
    if "name" in kind:
        assert chromium.title == chromium.find_element("tag name", "h1").text == EVIL
        assert not chromium.find_elements("tag name", "img")


def test_the_reader_can_choose_columns(chromium, tmp_path):
    show(chromium, run(LUCK), tmp_path)
    for box, choice in (("table", "devices"), ("x", "held_samples"), ("y", "idle_j")):
        Select(chromium.find_element("id", box)).select_by_visible_text(choice)
    WebDriverWait(chromium, 10).until(lambda _: "Idle energy" in chromium.find_element("id", "explored").text)
    assert "--table devices --x held_samples --y idle_j" in chromium.find_element("id", "command").text
    assert chromium.get_log("browser") == []


def test_a_report_does_not_grow_with_the_devices():
    def size(count):
        many = {"devices.phones.count": count, "devices.phones.position": None, "network.area": ["1 km", "1 km"]}
        return len(fedtempo.report(run(RADIO, POWER, many)).html)

    assert size(30_000) < 1.02 * size(3000) < 1.5e6


def data_of(chart):
    return pd.DataFrame(next(iter(chart.to_dict()["datasets"].values())))


def test_a_sweeps_curves_are_its_means_and_intervals():
    cases = {"one": {}, "two": {"workload.epochs": 2}}
    sweep = swept(LUCK, {UPLINK: ["0.02 Gbit/s", "4 Mbit/s"]}, cases=cases, repeats=4)
    data = data_of(fedtempo.plot(sweep, UPLINK, "duration_s"))
    assert data[["case", "x"]].values.tolist() == [["one", 4], ["two", 4], ["one", 20], ["two", 20]]
    expected = sweep.summary.loc[[1, 3, 0, 2], ["duration_s_mean", "duration_s_low", "duration_s_high"]]
    assert data[["y", "low", "high"]].to_numpy() == pytest.approx(expected.to_numpy())
    lasts = data_of(fedtempo.plot(sweep, "round", "cumulative_energy_j")).query("x == 2")
    expected = sweep.summary[["energy_j_mean", "energy_j_low", "energy_j_high"]]
    assert lasts[["y", "low", "high"]].to_numpy() == pytest.approx(expected.to_numpy())


def test_the_answer_compares_the_best_with_the_next_and_with_the_baseline():
    cases = {"now": {}, "fast": {UPLINK: "80 Mbit/s"}, "faster": {UPLINK: "unlimited"}}
    page = fedtempo.report(swept({}, cases=cases)).html
    assert "“faster” has the lowest duration, 2 s: 100 ms less than “fast”, and 1 s less than “now”." in page


@pytest.mark.parametrize("repeats", [1, 3])
def test_rounding_error_is_no_difference(repeats):
    # Only computing costs energy, so an uplink cannot change it.
    grid = {UPLINK: ["unlimited", "7 Mbit/s", "3 Mbit/s", "1 Mbit/s"], "workload.epochs": [1, 2]}
    sweep = swept(LUCK | {"devices.phones.power": {"compute": "1.1 W"}}, grid, repeats=repeats)
    report = fedtempo.report(sweep, metrics=["energy_j"])
    text = report.html.split("<script>")[0]
    assert " J: the same as " in text
    assert not re.search(r"\de-\d", text)
    rings = report.charts["Time and energy"].layer[1].data
    assert rings["name"].tolist() == ["unlimited, epochs=1"]


def test_the_best_point_drains_the_least_battery():
    sweep = swept(POWER | {"devices.phones.battery": "10 J"}, {"workload.epochs": [2, 1]})
    assert "“epochs=1” has the lowest battery used, 10.00%" in fedtempo.report(sweep, metrics=["battery_used"]).html


def test_only_what_differs_between_seeds_gets_a_histogram():
    steady = swept({"workload.work_per_sample": "1e7 GFLOP"}, repeats=3)
    assert fedtempo.report(steady).charts == {}
    assert fedtempo.report(swept(LUCK, repeats=5)).charts["Duration"].data["runs"].sum() == 5


def test_figures_are_saved_in_each_format_and_never_overwritten_unasked(cli):
    run(NAMED).save("r")
    plot = "plot", "r", "--x", "device", "--y", "energy_j", "--out"
    assert [cli(*plot, f"f.{suffix}").status for suffix in ("svg", "pdf", "png", "html")] == [0] * 4
    assert [cli(*plot, name).status for name in ("f.svg", "f.doc")] == [2, 2]
    assert (Path("f.pdf").read_bytes()[:5], Path("f.png").read_bytes()[1:4]) == (b"%PDF-", b"PNG")
    texts = list(ElementTree.parse("f.svg").getroot().itertext())
    assert "Energy (J)" in texts and any(text.startswith(EVIL[:20]) for text in texts)
    assert "did you mean `energy_j`?" in cli("plot", "r", "--x", "round", "--y", "enrgy_j", "--out", "g.svg").err
    assert "different tables" in cli("plot", "r", "--x", "round", "--y", "idle_s", "--out", "g.svg").err
    assert "no rows" in cli(*plot, "g.svg", "--table", "traffic").err
    assert sorted(os.listdir()) == ["f.html", "f.pdf", "f.png", "f.svg", "r"]


def test_a_control_character_in_a_figure_is_spelled_out(tmp_path):
    chart = fedtempo.plot(run(), "round", "round_s", x_title="a\x1bb")
    assert "a\\x1bb" in ElementTree.parse(fedtempo.save_figure(chart, tmp_path / "f.svg")).getroot().itertext()


def test_a_constant_is_drawn_against_true_ticks(tmp_path):
    chart = fedtempo.plot(run({"workload.work_per_sample": "50 MFLOP", "protocol.rounds": 2}), "round", "round_s")
    assert {"0.0", "2.5"} <= set(
        ElementTree.parse(fedtempo.save_figure(chart, tmp_path / "f.svg")).getroot().itertext()
    )


def test_a_notebook_shows_charts_reports_and_tables():
    result = run(POWER)
    assert "text/html" in fedtempo.plot(result, "round", "round_s")._repr_mimebundle_()
    assert fedtempo.report(result)._repr_html_().startswith("<iframe")
    assert "&lt;/script&gt;" in swept({}, cases={EVIL: {}})._repr_html_()


def test_a_state_with_only_rounding_error_is_left_out():
    result = run(POWER)  # its devices never rest
    result.devices["idle_j"] = 3e-17
    assert set(fedtempo.report(result).charts["Energy by device"].data["state"]) == {"compute"}


def test_names_stay_text_in_the_terminal(cli):
    run(NAMED).save("r")
    assert f"link {EVIL} to b" in cli("explain", "r").out
    summary = json.loads(Path("r/summary.json").read_text())
    Path("r/summary.json").write_text(json.dumps(summary | {"name": "\x1b]0;title\x07"}))
    assert "\x1b" not in cli("explain", "r").out


def test_a_trace_has_every_step_on_its_actors_track(cli):
    result = run(NAMED, {"protocol.rounds": 2})
    result.save("r")
    assert cli("trace", "r").status == 0
    events = pd.DataFrame(json.loads(Path("r/trace.json").read_text())["traceEvents"])
    names = {row.tid: row.args["name"] for row in events[events["name"] == "thread_name"].itertuples()}
    steps = events[events["ph"] != "M"]
    assert steps["tid"].map(names).tolist() == result.events["actor"].tolist()
    assert steps["name"].tolist() == result.events["kind"].tolist()
    times_us = np.c_[steps["ts"], steps["ts"] + steps["dur"].fillna(0)]
    assert times_us == pytest.approx(result.events[["start_s", "end_s"]].to_numpy() * 1e6, abs=1e-3)
    assert set(steps.loc[steps["name"] == "aggregate", "ph"]) == {"i"}


def test_a_trace_can_be_narrowed_and_has_a_limit(cli, monkeypatch):
    run({"protocol.rounds": 3}).save("r")
    monkeypatch.setattr(trace, "MOST_EVENTS", 10)
    assert "--rounds" in cli("trace", "r").err
    assert cli("trace", "r", "--rounds", "2", "--devices", "1").status == 0
    events = json.loads(Path("r/trace.json").read_text())["traceEvents"]
    assert [event["name"] for event in events if event["ph"] == "X"] == ["download", *["compute"] * 3, "upload"]


@pytest.mark.parametrize(("command", "file"), [("report", "report.html"), ("trace", "trace.json")])
def test_a_shared_folder_cannot_redirect_a_write(cli, command, file):
    Path("mine").write_text("mine")
    (run().save("r") / file).symlink_to(Path("mine").absolute())
    assert (cli(command, "r").status, cli(command, "r", "--out", "mine").status) == (0, 2)
    assert Path("mine").read_text() == "mine"


@pytest.mark.parametrize("damage", [None, b"", b"\xff\x00,\n\n1", b'{"format": 1}', b'{"format": 2}', b"a,b\n1,2\n"])
def test_a_damaged_folder_gives_a_message(cli, damage):
    for folder, files in {
        run(POWER).save("r"): ["summary.json", "scenario.yaml", "rounds.csv", "devices.csv", "links.csv"],
        swept({}, repeats=2).save("s"): ["sweep.json", "runs.csv", "summary.csv"],
    }.items():
        for file in (folder / name for name in files):
            whole = file.read_bytes()
            file.unlink() if damage is None else file.write_bytes(damage)
            ran = cli("report", str(folder))
            assert (ran.status, ran.out) == (2, ""), file
            file.write_bytes(whole)


def test_what_needs_steps_says_so(cli):
    run({"record": "totals"}).save("r")
    swept({}, repeats=2).save("s")
    assert "record: events" in cli("trace", "r").err
    assert "single run" in cli("explain", "s").err
    assert "not a folder" in cli("explain", "nowhere").err
    (run().save("cut") / "events.parquet").write_bytes(b"PAR1")
    assert (cli("explain", "cut").status, cli("trace", "cut").status) == (2, 2)
    assert "trace.json" not in os.listdir("cut")


def test_a_run_reads_back_as_it_was(tmp_path):
    result = run(NAMED)
    saved = fedtempo.read(result.save(tmp_path))
    assert (saved.summary, saved.settings) == (result.summary, result.settings)
    for table in ("rounds", "devices", "aggregations", "nodes", "links", "events"):
        pd.testing.assert_frame_equal(getattr(saved, table), getattr(result, table), check_exact=True)


def test_curves_that_coincide_differ_in_dashes_and_marks(tmp_path):
    vary = {"protocol.rounds": [1, 2], "devices.phones.power.idle": ["1 W", "2 W"]}
    sweep = fedtempo.sweep(scenario(), vary=vary)
    path = fedtempo.save_figure(fedtempo.plot(sweep, "protocol.rounds", "duration_s"), tmp_path / "a.svg")
    marks = {
        kind: [mark for group in ElementTree.parse(path).iter() if kind in group.get("class", "") for mark in group]
        for kind in ("mark-line role-mark", "mark-symbol role-mark")
    }
    lower, upper = marks["mark-line role-mark"]
    assert lower.get("d") == upper.get("d")
    assert lower.get("stroke-dasharray") != upper.get("stroke-dasharray")
    assert len({mark.get("d") for mark in marks["mark-symbol role-mark"]}) == 2

"""Reports as a reader uses them, in a window of 800 px."""

import io
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from browser import cut_off, overlaps, show, too_wide
from rich.console import Console
from scipy.stats import ttest_1samp
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.support.ui import Select, WebDriverWait
from support import EDGES, SPLIT, run, scenario

import fedtempo
from fedtempo.reports.charts import excerpt, labels
from fedtempo.reports.terminal.runs import run_summary

pytest_plugins = ["commands"]

POWER = {"devices.phones.power": {"compute": "1 W", "transmit": "2 W"}}
LUCK = POWER | {"devices.phones.samples": {"uniform": [1, 19]}}
SVG = "{http://www.w3.org/2000/svg}"
TIMELINE = "drawn.get(document.querySelector('#timeline [data-chart]'))"


def until(driver, condition):
    return WebDriverWait(driver, 10, 0.02).until(lambda _: condition())


def section(driver, heading):
    return driver.find_element("xpath", f'//section[h2="{heading}"]')


def marks(box, kind):
    """Return the data of a kind of mark, as drawn."""
    script = "return [...arguments[0].querySelectorAll(arguments[1])].map((mark) => mark.__data__.datum)"
    return box.parent.execute_script(script, box, f".role-mark.mark-{kind} > *")


def in_view(driver):
    return driver.execute_script(f"return {TIMELINE}.then(({{ view }}) => view.scale('x').domain())")


def tooltip(driver, mark):
    driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", mark)
    ActionChains(driver, duration=0).move_to_element(mark).perform()
    rows = until(driver, lambda: driver.find_elements("css selector", "#vg-tooltip-element.visible tr"))
    return dict(tuple(cell.text for cell in row.find_elements("tag name", "td")) for row in rows)


def saved(driver, box, folder):
    """Save a box's first chart by its menu. Return the file's name and its drawing."""
    folder.mkdir()
    driver.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(folder)})
    driver.execute_script("arguments[0].click()", box.find_element("css selector", ".vega-actions a[download$='.svg']"))
    (path,) = until(driver, lambda: [path for path in folder.glob("*.svg") if path.stat().st_size])
    return path.name, ElementTree.parse(path).getroot()


def printable_text(svg):
    """Return a figure's text, having checked that it is a column wide with letters of 7 pt or more."""
    assert 300 <= float(svg.get("width")) <= 3.55 * 96
    assert min(float(text.get("font-size").removesuffix("px")) for text in svg.iter(f"{SVG}text")) >= 7 * 96 / 72
    return " ".join(svg.itertext())


def choose(driver, table, x, y):
    for box, choice in (("table", table), ("x", x), ("y", y)):
        Select(driver.find_element("id", box)).select_by_visible_text(choice)
    driver.execute_script(
        "return new Promise((done) => setTimeout(() => Promise.resolve(explored).then(() => done())))"
    )
    return driver.find_element("id", "explored")


@pytest.fixture(scope="module")
def long_run():
    """Three of 200 devices train in each round, so the slow ones come late and seldom."""
    many = {"devices.phones.count": 200, "devices.phones.speed": {"uniform": ["0.1 GFLOP/s", "1 GFLOP/s"]}}
    rounds = {"protocol.rounds": 400, "protocol.select": {"kind": "random", "count": 3}}
    return run(POWER, many, rounds, {"expect": [{"metric": "round_s", "at_most": "8 s"}]})


def test_the_timeline_has_what_the_page_blames_and_leads_there(chromium, long_run, tmp_path, monkeypatch):
    monkeypatch.setattr(excerpt, "MOST_BARS", 400)
    show(chromium, long_run, tmp_path / "r")
    timeline = section(chromium, "Timeline")
    table = section(chromium, "What held up the 12 longest rounds")
    rows = [row.split() for row in table.find_element("tag name", "table").text.splitlines() if "phones[" in row]
    (verdict,) = long_run.verdicts
    blamed = {(int(row[0]), row[3]) for row in rows} | {(verdict.round, verdict.device)}
    assert len(rows) == 12
    assert blamed <= {(bar["round"], bar["lane"]) for bar in marks(timeline, "rect") if "who" in bar}
    assert re.search(r"It shows \d+ of 200 devices. It has \d+ of 400 rounds", timeline.text)

    number = int(rows[-1][0])
    end_s, length_s = long_run.rounds.loc[number - 1, ["end_s", "round_s"]]
    table.find_element("link text", str(number)).click()
    assert in_view(chromium) == pytest.approx([end_s - length_s, end_s], abs=0.05 * length_s)
    numbers = timeline.find_elements("css selector", ".role-mark.mark-text")[0].get_attribute("textContent")
    assert numbers == str(number)
    name, svg = saved(chromium, timeline, tmp_path / "saved")
    assert name.endswith("-timeline.svg")
    assert {str(number), "compute", "400"} <= set(printable_text(svg).split())

    Select(chromium.find_element("id", "jump")).select_by_value("1")
    chromium.find_element("id", "next").click()
    assert in_view(chromium) == pytest.approx(long_run.rounds["end_s"][:2].tolist(), abs=0.4)
    bar = timeline.find_element("css selector", "svg.marks")
    ActionChains(chromium, duration=0).move_to_element(bar).perform()
    before = in_view(chromium), chromium.execute_script("return scrollY")
    wheel = ScrollOrigin.from_element(bar)
    ActionChains(chromium).scroll_from_origin(wheel, 0, 60).perform()
    until(chromium, lambda: chromium.execute_script("return scrollY") > before[1])
    assert in_view(chromium) == before[0]
    ActionChains(chromium).key_down(Keys.CONTROL).scroll_from_origin(wheel, 0, -200).key_up(Keys.CONTROL).perform()
    until(chromium, lambda: np.ptp(in_view(chromium)) < 0.9 * np.ptp(before[0]))
    assert chromium.get_log("browser") == []


def test_rounds_with_too_many_steps_keep_their_ends(monkeypatch):
    monkeypatch.setattr(excerpt, "MOST_BARS", 100)
    result = run(SPLIT, {"devices.phones.samples": 80, "protocol.rounds": 9})
    bars = excerpt.excerpt(result, [4, 9], []).bars
    assert len(bars) <= 100
    spans = bars[bars["lane"] == "phones[0]"].groupby("round").agg({"start_s": "min", "end_s": "max"})
    steps = result.events.query("actor == 'phones[0]' and round in (1, 4, 9)")
    assert spans.to_numpy() == pytest.approx(steps.groupby("round").agg({"start_s": "min", "end_s": "max"}).to_numpy())
    assert excerpt.JOINED in set(bars["state"])


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("hfl-digits", {"protocol.rounds": 2, "learning.target_accuracy": 0.5}),
        ("sfl-incentives", {"protocol.rounds": 2}),
    ],
)
def test_the_page_has_all_that_the_terminal_prints(chromium, name, changes, tmp_path):
    result = fedtempo.run(fedtempo.load(name, changes))
    console = Console(file=io.StringIO(), width=400)
    console.print(run_summary(result))
    show(chromium, result, tmp_path)
    page = " ".join(chromium.find_element("tag name", "main").text.split())
    printed = [" ".join(line.split()) for line in console.file.getvalue().splitlines()[1:]]
    assert len(printed) > 15
    assert [line for line in printed if line not in page] == []
    if name == "hfl-digits":
        assert f" and {result.summary['energy_to_target_j']:.4g} J. The bottleneck" in page
        assert "1 device never trained: sensors[3]." in page
        names = {label["name"] for label in marks(section(chromium, "Map"), "text")}
        assert names == {"edge-a", "edge-b", "edge-c"}
    assert overlaps(chromium) == []


def test_a_map_marks_the_servers_of_tiers():
    places = {"cloud": 900, "mid": 600, "edge-a": 0, "edge-b": 300}
    tiers = {
        "network.nodes": {name: {"position": [f"{x_m} m", f"{x_m} m"]} for name, x_m in places.items()},
        "network.links": [{"between": ["mid", node], "rate": "unlimited"} for node in ("edge-a", "edge-b", "cloud")],
        "devices.phones.position": [["0 m", "900 m"], ["900 m", "0 m"]],
        "protocol.tiers": [{"nodes": ["mid"], "rounds": 2}],
    }
    charts = fedtempo.report(run(EDGES, tiers)).charts
    shapes = charts["Map"].layer[1].data.set_index("node")["shape"].to_dict()
    assert shapes == {"cloud": "square", "mid": "diamond", "edge-a": "triangle-up", "edge-b": "triangle-up"}
    assert charts["Map 2"].layer[1].data.loc["mid", "role"] == "server of tier 1"


def test_a_large_network_is_drawn_connected_with_neighbours_near():
    ring = [f"n{index}" for index in range(600)]
    links = [{"between": [ring[index - 1], ring[index]], "rate": "1 Gbit/s"} for index in range(600)]
    network = {"network": {"nodes": {name: {} for name in ring}, "links": links}, "protocol.server": "n0"}
    chart = fedtempo.report(run(network, {"devices.phones.attach": ["n100", "n400"]})).charts["Map"]
    lines, nodes = (layer.data for layer in chart.layer[:2])
    assert (len(nodes), len(lines)) == (500, 499)
    assert np.hypot(lines["x"] - lines["x2"], lines["y"] - lines["y2"]).max() < 0.02
    assert "500 of 600 nodes" in " ".join(chart.title.text)


def test_a_name_with_no_free_place_is_left_out():
    crowd = np.random.default_rng(0).random((3000, 2))
    assert labels.placed(["name"], crowd, [(300, 300)], radius=8).empty
    assert len(labels.placed(["name"], crowd[:5], [(300, 300)], radius=8)) == 1


@pytest.fixture(scope="module")
def grid():
    cases = {
        "today": {},
        "a much faster uplink": {"devices.phones.uplink": "80 Mbit/s"},
        "slow": {"workload.epochs": 2},
    }
    vary = {"devices.phones.count": [2, 12, 5, 8]}
    return fedtempo.sweep(scenario(LUCK, {"name": "My town"}), vary, cases=cases, repeats=3, jobs=1)


def test_a_sweep_fits_the_window_and_its_figures_stand_alone(chromium, grid, tmp_path):
    show(chromium, grid, tmp_path / "s")
    assert (too_wide(chromium), overlaps(chromium)) == ([], [])
    assert len(marks(section(chromium, "Time and energy"), "text")) >= 4
    gaps = marks(section(chromium, "Paired differences"), "symbol")
    assert [gap["y"] for gap in gaps if gap["case"] == "a much faster uplink"] == pytest.approx([-0.9] * 4)
    assert "Median duration" in section(chromium, "Every point").text

    durations = section(chromium, "Duration")
    name, svg = saved(chromium, durations, tmp_path / "saved")
    assert name == "my-town-duration.svg"
    assert all(words in printable_text(svg) for words in ("a much faster uplink", "Duration (s)", "over 3 seeds"))
    shown = tooltip(chromium, durations.find_element("css selector", ".role-mark.mark-symbol > path:last-child"))
    assert list(shown) == ["Case", "devices.phones.count", "Duration (s)", "95% from", "95% to"]
    assert shown["Duration (s)"] == f"{grid.summary['duration_s_mean'][9]:.4g}"

    for x, y in (("case", "energy_j"), ("energy_j", "case")):
        dots = marks(choose(chromium, "runs", x, y), "symbol")
        assert [dot["name"] for dot in dots] == grid.summary["case"].tolist()
        assert [dot["y"] for dot in dots] == pytest.approx(grid.summary["energy_j_mean"].tolist(), rel=1e-5)
    assert len(marks(choose(chromium, "runs", "devices.phones.count", "energy_j"), "line")) == 3
    explored = choose(chromium, "runs", "energy_j", "duration_s")
    assert (len(marks(explored, "symbol")), marks(explored, "line"), marks(explored, "area")) == (12, [], [])
    name, svg = saved(chromium, explored, tmp_path / "explored")
    assert name == "my-town-duration_s-against-energy_j.svg"
    assert "count=" not in printable_text(svg)
    assert chromium.get_log("browser") == []


def test_the_legend_of_chosen_columns_has_the_cases_alone(chromium, grid, tmp_path):
    def legend(table, x, y):
        labels = choose(chromium, table, x, y).find_elements("css selector", ".role-legend-label")
        return [label.get_attribute("textContent") for label in labels]

    show(chromium, grid, tmp_path / "s")
    assert legend("runs", "case", "energy_j") == ["2", "12", "5", "8"]
    for x in ("duration_s", "devices.phones.count"):
        assert legend("runs", x, "energy_j") == ["today", "a much faster uplink", "slow"]
    # They must be told apart in grey too.
    for kind, style in (("symbol", "d"), ("line", "stroke-dasharray")):
        paths = chromium.find_elements("css selector", f"#explored .role-mark.mark-{kind} > path")
        assert len({path.get_attribute(style) for path in paths}) == 3
    show(chromium, run({"protocol.rounds": 3}), tmp_path / "r")
    assert legend("rounds", "round", "end_s") == []


def test_each_band_is_that_of_its_own_round_and_case():
    """Rounds that were not tested have no dot, and so no band."""
    changes = {"protocol.rounds": 4, "learning.evaluate_every": 2}
    sweep = fedtempo.sweep(fedtempo.load("sfl-digits", changes), {"workload.epochs": [1, 2]}, repeats=3, jobs=1)
    tested = sweep.rounds.dropna(subset="accuracy").groupby(["workload.epochs", "round"])["accuracy"]
    expected = [100 * np.array(ttest_1samp(seeds, 0).confidence_interval()) for _, seeds in tested]
    assert len(expected) == 4
    charts = fedtempo.report(sweep).charts
    for heading in ("Accuracy against time", "Accuracy against energy"):
        assert charts[heading].data[["low", "high"]].to_numpy() == pytest.approx(np.array(expected))


def test_the_labels_of_bars_stay_inside_their_chart(chromium, tmp_path):
    far = "a site whose name goes on"
    network = {"nodes": {"cloud": {}, far: {}}, "links": [{"between": ["cloud", far], "rate": "0.1 Mbit/s"}]}
    slow = {"devices.phones.attach": far, "devices.phones.speed": "1 MFLOP/s", "protocol.server": "cloud"}
    show(chromium, run({"network": network}, slow), tmp_path / "r")
    assert cut_off(chromium) == []
    chromium.execute_script("document.querySelector('main').style.width = '440px'; dispatchEvent(new Event('resize'))")
    chart = section(chromium, "Where the time went").find_element("css selector", "svg.marks")
    until(chromium, lambda: chart.size["width"] < 440)
    assert cut_off(chromium) == []


def test_a_figure_joins_only_dots_that_are_in_order(long_run, grid):
    def kinds(results, x, y):
        return {layer["mark"]["type"] for layer in fedtempo.plot(results, x, y).to_dict()["layer"]}

    assert kinds(long_run, "end_s", "energy_j") == {"line", "point"}
    assert kinds(long_run, "round_s", "energy_j") == {"point"}
    assert kinds(grid, "devices.phones.count", "energy_j") == {"area", "line", "point"}
    assert kinds(grid, "energy_j", "duration_s") == {"rule", "point"}
    assert fedtempo.plot(grid, "energy_j", "case").to_dict() == fedtempo.plot(grid, "case", "energy_j").to_dict()


@pytest.mark.slow
def test_every_saved_figure_is_a_column_wide_and_says_what_it_leaves_out(long_run, tmp_path):
    texts = {}
    for heading, chart in fedtempo.report(long_run).charts.items():
        path = fedtempo.save_figure(chart, tmp_path / f"{heading}.svg")
        texts[heading] = printable_text(ElementTree.parse(path).getroot())
    assert "15 of 200 devices" in texts["Energy by device"]
    assert "devices' own uplinks" in texts["Round by round"]
    assert "mean of 4 rounds" in texts["Round by round"]


def test_a_figure_has_a_name_and_its_size_in_inches(cli, tmp_path):
    run({"protocol.rounds": 3}).save("r")
    plot = "plot", "r", "--x", "round", "--y", "end_s"
    assert (cli(*plot).status, cli(*plot, "--out", "f.png").status) == (0, 0)
    box = re.search(rb"MediaBox \[0 0 ([\d.]+)", (tmp_path / "end_s-against-round.pdf").read_bytes())
    assert float(box[1]) == 3.5 * 72
    png = (tmp_path / "f.png").read_bytes()
    per_metre = int.from_bytes(png.partition(b"pHYs")[2][:4])
    assert int.from_bytes(png[16:20]) / per_metre == pytest.approx(3.5 * 0.0254, rel=1e-3)

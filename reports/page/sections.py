"""What the report of a run, or of a sweep, shows and in which order."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...studies.analysis.critical_path import rounds_overlap
from ...studies.results.recorded import Recorded
from ...studies.saved import Results
from ...studies.sweeps.result import Sweep
from ..charts import radio_charts, run_charts, sweep_charts, timeline
from ..charts.curves import SPENT, columns_of, draw
from ..charts.maps import network_maps
from ..text import comparison, facts, findings, games
from ..text.rounding import alike, rounded_up
from ..text.wording import amount, heading_of, sheet, spread_over_devices, title
from .section import MOST_ROWS, Section, files

_MOST_ROUNDS = 12
_MOST_MARKS = 2000


def of_run(run: Recorded) -> Iterator[Section]:
    yield from _time(run)
    yield from _learning(run)
    yield from _by_device(run)
    yield from _network(run)
    yield from _radio(run)
    if run.summary["energy_j"]:
        yield from _energy(run)
    yield from _gossip(run)
    yield from _game(run)
    yield Section("Totals", "", facts=facts.of_run(run, lambda table: getattr(run, table)), wide=True)
    yield from files(run.files)


def _network(run: Recorded) -> Iterator[Section]:
    yield Section("Map", "", network_maps(run))
    link_load = run_charts.link_load(run)
    if link_load:
        yield Section("Link load", "", [link_load])
    if run.network_model == "packets" and len(run.links):
        links = run.links[run.links["packets"] > 0].sort_values(["lost_packets", "queueing_s"], ascending=False)
        shown = links[["from", "to", "packets", "lost_packets", "queueing_s", "most_queueing_s"]]
        note = "For each direction in use: the packets that it sent and lost, and their mean and longest wait."
        yield Section("Queues and losses", note, sheets=[sheet(shown, MOST_ROWS)], wide=True)


def _radio(run: Recorded) -> Iterator[Section]:
    uploads = radio_charts.heard(run)
    if uploads.empty:
        return
    yield Section("SINR of the uploads", "", [radio_charts.sinr_spread(run, uploads)])
    yield Section("SINR by device and round", "", [radio_charts.sinr_by_round(run, uploads)])
    note = "The band, the power and the clock are drawn where they vary."
    yield Section("SINR and allocation against gain", note, radio_charts.against_gain(uploads))


def _gossip(run: Recorded) -> Iterator[Section]:
    if "disagreement" not in run.rounds or not len(run.rounds):
        return
    charts = [draw(columns_of(run, "rounds"), "round", "disagreement", _MOST_MARKS)]
    own = next((f"own_{name}" for name in run.test_metrics if f"own_{name}" in run.devices), None)
    if own:
        charts.append(run_charts.device_spread(run, own, f"A device's {own.replace('_', ' ')}", from_zero=False))
    note = "How far their weights are from the mean, as a root mean square, and how each scores at the end."
    yield Section("The devices' own models", note, charts)


def _game(run: Recorded) -> Iterator[Section]:
    if run.decisions:
        found = games.decided(run.decisions, run.devices["device"], run.protocol.get("edges", ()), MOST_ROWS)
        note = f"{found.about.capitalize()}." if found.about else ""
        sheets = [found.sheet] if len(found.sheet.headers) > 1 else []
        yield Section(found.heading, note, sheets=sheets, facts=found.facts, wide=True)
    convergence = run_charts.convergence(run)
    if convergence:
        yield Section("The game", "", [convergence])
    if "owner_cost" in run.rounds and len(run.rounds):
        columns = columns_of(run, "rounds")
        names = ("owner_cost", "realised_device_utility")
        charts = [draw(columns, "round", name, _MOST_MARKS).properties(height=150) for name in names]
        charts.append(run_charts.device_spread(run, "realised_utility", "Utility of a device", from_zero=False))
        yield Section("Payments", "In units of reward, with the energy that the devices really spent.", charts)
    if run.explanation.plan is not None:
        note = "What the game reckoned with, and what happened."
        yield Section("Plan and outcome", note, sheets=[sheet(run.explanation.plan, MOST_ROWS)], wide=True)


def _energy(run: Recorded) -> Iterator[Section]:
    states = findings.spent_states(run)
    spread = run_charts.device_spread(run, "energy_j", "Energy of a device")
    charts = [run_charts.energy_bars(run.explanation.energy, "group", states), spread]
    note = " ".join(["Each group's total and, below, the spread over devices.", *findings.waste(run)])
    yield Section("Energy by state", note, charts, [findings.energy(run, MOST_ROWS)])
    yield Section("Energy by device", "", [run_charts.energy_bars(run.devices, "device", states)])


def _time(run: Recorded) -> Iterator[Section]:
    if run.explanation.time.empty:
        return
    parts = [run_charts.time_parts(run)]
    seconds = [sheet(run.explanation.time, MOST_ROWS)] if len(run.explanation.time) > run_charts.MOST_PARTS else []
    if run.steps is None:
        yield Section("Where the average device's time went", findings.NO_LOG, parts, seconds)
    else:
        whose = f"The steps of {findings.ALL_DEVICES}" if rounds_overlap(run) else "The critical path"
        yield Section("Where the time went", f"{whose}. The parts add up to the run's length.", parts, seconds)
    if len(run.rounds):
        yield _round_by_round(run)
    if run.steps is None:
        return
    chart, stops = timeline.step_bars(run, *findings.blamed(run, _MOST_ROUNDS))
    charts = [chart, timeline.activity(run)] if len(run.devices) else [chart]
    note = "Drag to move, and hold Ctrl with the wheel to zoom. `fedtempo trace` exports every step."
    yield Section("Timeline", note, charts, wide=True, stops=stops)
    slowest = findings.slowest_rounds(run, _MOST_ROUNDS)
    if slowest:
        heading, rounds = slowest
        note = "A round's number leads to it in the timeline. `fedtempo explain --json` lists every round."
        yield Section(heading, note, sheets=[rounds], wide=True, jumps=True)


def _round_by_round(run: Recorded) -> Section:
    if run.steps is None or rounds_overlap(run):
        return Section("Round by round", "", [draw(columns_of(run, "rounds"), "round", "round_s", _MOST_MARKS)])
    return Section("Round by round", "", [run_charts.round_parts(run)])


def _learning(source: Results) -> Iterator[Section]:
    metric = source.leading_metric
    if metric not in source.rounds or source.rounds.empty:
        return
    columns = columns_of(source, "rounds")
    note = "On the test set, after each round that was tested."
    if isinstance(source, Sweep):
        point_of_row = (columns.values["round"] == 1).cumsum()
        kept = point_of_row <= sweep_charts.MOST_LISTED
        note = f"Each round's mean, with the band of {title(metric)}, as far as every seed got."
        cut = "" if kept.all() else f" It shows the first {sweep_charts.MOST_LISTED} of {len(source.summary):,} points."
        columns = columns.rows(kept.to_numpy())._replace(about=columns.about + cut)
    columns = columns.rows(columns.values[metric].notna().to_numpy())
    if columns.values.empty:
        return
    yield Section(f"{heading_of(metric)} against time", note, [draw(columns, "end_s", metric, _MOST_MARKS)])
    if columns.values[SPENT].any():
        chart = draw(columns, SPENT, metric, _MOST_MARKS)
        yield Section(f"{heading_of(metric)} against energy", "The devices' energy so far.", [chart])


def _by_device(run: Recorded) -> Iterator[Section]:
    metric = run.leading_metric
    spread = spread_over_devices(metric, run.summary)
    if spread:
        note = f"Of the last model, on each device's own test samples: {spread}."
        chart = run_charts.device_spread(run, metric, f"{heading_of(metric)} of a device", from_zero=False)
        yield Section(f"{heading_of(metric)} by device", note, [chart])


def headline(run: Recorded) -> list[tuple[str, str]]:
    """Return the few numbers that head a run's report."""
    shown = [("Duration", amount("duration_s", run.summary["duration_s"]))]
    if len(run.rounds):
        shown.append(("Longest round", amount("round_s", run.rounds["round_s"].max())))
    if run.protocol:
        names = ("energy_j", run.leading_metric, "time_to_target_s", "energy_to_target_j", "updates", "late_updates")
        values = {name: run.summary.get(name) for name in names}
        shown += [
            (heading_of(name), amount(name, value)) for name, value in values.items() if value or name == "updates"
        ]
    if "epsilon" in run.summary:
        shown.append(("Epsilon", rounded_up(run.summary["epsilon"])))
    return shown


def of_sweep(sweep: Sweep, metrics: Sequence[str]) -> Iterator[Section]:
    if len(sweep.summary) == 1:
        yield from _spreads(sweep, metrics)
    elif metrics:
        yield from _comparisons(sweep, metrics)
    yield from _learning(sweep)
    if len(sweep.expectations):
        note = "The probability of meeting each bound, with its 95% interval. A run that failed meets none."
        yield Section("Expectations", note, sheets=[comparison.chances(sweep, MOST_ROWS)], wide=True)
    # A table for each metric is narrow enough for any window.
    points = [comparison.of_metric(sweep, metric, MOST_ROWS) for metric in metrics]
    points = points or [comparison.points(sweep, metrics, MOST_ROWS)]
    yield Section("Every point", comparison.legend(sweep, metrics), sheets=points, wide=True)
    if len(sweep.failed):
        yield Section("Failed runs", "", sheets=[sheet(sweep.failed, MOST_ROWS, [*sweep.keys, "seed"])], wide=True)
    yield from files(sweep.provenance.get("files", ()))


def _comparisons(sweep: Sweep, metrics: Sequence[str]) -> Iterator[Section]:
    for metric in metrics:
        if sweep.summary[f"{metric}_mean"].notna().any():
            yield Section(heading_of(metric), "", [sweep_charts.means(sweep, metric)])
    repeated = len(sweep.runs) > len(sweep.summary)
    chart = sweep_charts.differences(sweep, metrics[0]) if repeated else None
    if chart:
        yield Section("Paired differences", "", [chart])
    chart = sweep_charts.frontier(sweep)
    if chart:
        yield Section("Time and energy", "", [chart])


def _spreads(sweep: Sweep, metrics: Sequence[str]) -> Iterator[Section]:
    """Yield a histogram of each metric that differs between the seeds of a lone point."""
    for metric in metrics:
        values = comparison.over_runs(sweep, metric)
        if not alike(values[np.isfinite(values)]):
            yield Section(heading_of(metric), "", [sweep_charts.histogram(metric, values)])

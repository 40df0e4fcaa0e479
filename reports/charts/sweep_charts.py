"""The charts of a sweep: means, paired differences, the frontier of time and energy, and histograms."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from ...core.arrays import Floats, Ints
from ...studies.statistics import Estimate
from ...studies.sweeps.points import CASE
from ...studies.sweeps.result import Sweep
from ..text.comparison import baseline_name, tail_warning
from ..text.point_names import point_names, value_names
from ..text.ranking import comparable, contests, difference
from ..text.rounding import alike, levelled
from ..text.wording import count, is_share, title
from .axes import Unit, unit_for
from .captions import WHOLE, name_tip, noted, number_tip
from .curves import cases, columns_of, draw, main_key, of_means
from .figures import MUTED
from .labels import label_layer, placed
from .marks import Cases, intervals

MOST_LISTED = 24
_MOST_LABELLED = 20
_MOST_MARKS = 2000
_HEIGHT = 260
_WIDTHS = np.geomspace(260, 1000, 14)  # pixels between the axes, from a paper's column to a wide page


def means(sweep: Sweep, metric: str) -> Any:
    """Draw a metric along the numeric key with the most values, or else point by point."""
    columns = columns_of(sweep, "runs")
    if columns.values[metric].hasnans:
        columns = columns._replace(about=f"{columns.about} A point has no mean if one of its runs has no value.")
    columns = columns._replace(about=f"{columns.about} {tail_warning(sweep, metric)}".strip())
    key = main_key(columns)
    if key:
        return draw(columns, key, metric, _MOST_MARKS)
    points = contests(sweep).ravel()[:MOST_LISTED]
    estimates = sweep.summary.iloc[points][[f"{metric}_{part}" for part in Estimate._fields]].to_numpy(float)
    chart = _listed(sweep, points, estimates, unit_for(metric, estimates))
    return noted(chart, columns.about, _first_of(len(points), len(sweep.summary)))


def differences(sweep: Sweep, metric: str) -> Any | None:
    """Draw each point's paired difference from its baseline, beside those of equal values. None if none has one."""
    baselines = sweep.baselines
    others = [point for point in contests(sweep).ravel() if point != baselines[point]]
    points = np.array(others[:MOST_LISTED])
    estimates = np.array([difference(sweep, metric, point, baselines[point]) for point in points])
    if np.isnan(estimates).all():
        return None
    unit = unit_for(metric, estimates, name=f"Difference in {title(metric)}")
    if is_share(metric):
        unit = unit._replace(title=unit.title.replace("(%)", "(points)"))
    chart = _listed(sweep, points, estimates, unit)
    zero = alt.Chart(pd.DataFrame({"zero": [0]})).mark_rule(color=MUTED).encode(x=alt.datum(0))
    about = f"From {baseline_name(sweep)}, seed by seed, with 95% intervals."
    return noted(chart + zero, about, _first_of(len(points), len(others)))


def _first_of(shown: int, total: int) -> str:
    return f"It shows the first {shown} of {total:,} points." if shown < total else ""


def _listed(sweep: Sweep, points: Ints, estimates: Floats, unit: Unit) -> Any:
    """Draw a mean, a low and a high end for each of these points. Cases at equal values share a row."""
    data = pd.DataFrame(estimates * unit.factor, columns=["y", "low", "high"])
    if len(contests(sweep)) == 1:
        data = data.assign(name=np.array(point_names(sweep))[points], case="")
        return intervals(data, "Point", unit.title, Cases([""]))
    case_names = sweep.summary[CASE].to_numpy()
    data = data.assign(name=np.array(value_names(sweep))[points], case=case_names[points])
    return intervals(data, "Values", unit.title, Cases(list(dict.fromkeys(case_names))))


def undominated(times: Floats, energies: Floats) -> Ints:
    """Return the indices of the points that no other beats in one and at least equals in the other, fastest first.

    >>> undominated(np.array([3.0, 1.0, 2.0, 2.0]), np.array([1.0, 5.0, 6.0, 2.0])).tolist()
    [1, 3, 0]
    >>> undominated(np.array([1.0, 2.0]), np.array([0.1 + 0.2, 0.3])).tolist()
    [0]
    """
    times = levelled(times)
    energies = levelled(energies)
    order = np.lexsort((energies, times))
    least_before = np.minimum.accumulate(np.append(np.inf, energies[order]))[:-1]
    return order[energies[order] < least_before]


def frontier(sweep: Sweep) -> Any | None:
    """Draw each point's time and energy, to the target accuracy if there is one. None if no two can be compared."""
    to_target = "time_to_target_s" in sweep.metrics and comparable(sweep, "time_to_target_s").sum() > 1
    time_metric = "time_to_target_s" if to_target else "duration_s"
    energy_metric = "energy_to_target_j" if to_target else "energy_j"
    columns = columns_of(sweep, "runs")
    curve_names, legend = cases(columns, "")
    rivals = contests(sweep)
    data = pd.DataFrame({"name": point_names(sweep), "case": curve_names})
    data["contest"] = np.arange(len(data)) % len(rivals)
    key = main_key(columns)
    data["label"] = data["name"]
    if key and len(sweep.keys) > 1:  # the colours tell the other keys
        data["label"] = [f"{columns.short_keys[key]}={value}" for value in sweep.summary[key]]
    units = {}
    for axis, metric in (("x", time_metric), ("y", energy_metric)):
        units[axis] = unit_for(metric, columns.values[metric])
        data[axis] = columns.values[metric] * units[axis].factor
        data[f"{axis}_low"] = columns.low[metric] * units[axis].factor
        data[f"{axis}_high"] = columns.high[metric] * units[axis].factor
    data = data[comparable(sweep, time_metric) & comparable(sweep, energy_metric)]
    if len(data) < 2 or not data["y"].any():
        return None
    best = pd.concat(
        among.iloc[undominated(among["x"].to_numpy(), among["y"].to_numpy())] for _, among in data.groupby("contest")
    ).head(_MOST_MARKS)
    shown = pd.concat([best, data.drop(best.index)]).head(_MOST_MARKS)
    others = "no other case at the same values" if len(rivals) > 1 else "no other"
    notes = [of_means(sweep), f"Rings mark the frontier: the points that {others} beats in both."]
    if len(data) < len(sweep.summary):
        notes.append(f"It leaves out {count(len(sweep.summary) - len(data), 'point')} that cannot be compared.")
    if len(shown) < len(data):
        notes.append(f"It shows {len(shown):,} of {len(data):,} points.")
    return noted(_draw_frontier(shown, best, units, Cases(list(dict.fromkeys(curve_names)), legend)), *notes)


def _draw_frontier(data: pd.DataFrame, best: pd.DataFrame, units: dict[str, Unit], by_case: Cases) -> Any:
    """`data` begins with the `best` points."""
    domains = {axis: _domain(data[[axis, f"{axis}_low", f"{axis}_high"]].to_numpy(float)) for axis in "xy"}

    def across(field: str) -> alt.X:
        return alt.X(f"{field}:Q", title=units["x"].title, scale=alt.Scale(domain=domains["x"], nice=False))

    def up(field: str) -> alt.Y:
        return alt.Y(f"{field}:Q", title=units["y"].title, scale=alt.Scale(domain=domains["y"], nice=False))

    dots = alt.Chart(data).encode(across("x"), up("y"))
    coloured = dots.encode(by_case.colour())
    line = dots.properties(data=best).mark_line(color=MUTED, strokeDash=[4, 3], strokeWidth=1.5)
    rings = dots.properties(data=best).mark_point(size=230, filled=False, color=MUTED, strokeWidth=1)
    layers = [line.encode(detail="contest:N"), rings]
    if data["x_low"].notna().any():
        layers.append(coloured.mark_rule(opacity=0.5).encode(across("x_low"), x2="x_high:Q"))
        layers.append(coloured.mark_rule(opacity=0.5).encode(up("y_low"), y2="y_high:Q"))
    tooltip = [name_tip("name", "Point"), *(number_tip(axis, units[axis].title) for axis in "xy")]
    layers.append(by_case.dots(coloured, 70).encode(by_case.shape(), tooltip=tooltip))
    shares = np.column_stack([(data[axis] - low) / (high - low) for axis, (low, high) in domains.items()])
    labels = placed(list(data["label"].head(_MOST_LABELLED)), shares, [(width, _HEIGHT) for width in _WIDTHS], radius=8)
    names = label_layer(labels, data, across("x"), up("y"), MUTED)
    if len(by_case.names) > 1:  # among near dots, the colour tells whose label it is
        names = names.encode(by_case.colour())
    return alt.layer(*layers, names, height=_HEIGHT)


def _domain(values: Floats) -> list[float]:
    """Return an axis's ends, with room for labels around the values."""
    values = values[np.isfinite(values)]
    margin = 0.12 * (abs(values[0]) or 1.0 if alike(values) else np.ptp(values))
    low = values.min() - margin
    return [float(max(low, -margin / 3) if values.min() >= 0 else low), float(values.max() + margin)]


def histogram(metric: str, values: Floats) -> Any:
    """Draw how many runs had each value. Those that have one must not be all alike."""
    known = values[np.isfinite(values)]
    unit = unit_for(metric, known)
    counts, edges = np.histogram(known * unit.factor, "sturges")
    data = pd.DataFrame({"x": edges[:-1], "x2": edges[1:], "runs": counts})
    x = alt.X("x:Q", bin="binned", title=unit.title, axis=alt.Axis(format=",.4~r"))
    y = alt.Y("runs:Q", title="Runs", axis=alt.Axis(tickMinStep=1))
    tooltip = [number_tip("x", f"{unit.title} from"), number_tip("x2", "To"), number_tip("runs", "Runs", WHOLE)]
    missing = (
        f"It leaves out {count(len(values) - len(known), 'run')} with no value." if len(known) < len(values) else ""
    )
    chart = alt.Chart(data).mark_bar().encode(x, y, x2="x2:Q", tooltip=tooltip)
    return noted(chart, f"Over {len(values):,} seeds.", missing)

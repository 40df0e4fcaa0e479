"""The charts of a sweep that are not plain curves: paired differences, and the frontier of time and energy."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from ..core.arrays import Floats
from ..studies.sweeps.result import Sweep
from .axes import fitted, unit_for
from .comparison import point_names
from .curves import cases, colours, columns_of, draw, intervals, main_key
from .figures import MUTED
from .wording import is_share, title

MOST_LISTED, _MOST_LABELLED, _MOST_MARKS = 24, 12, 2000


def means(sweep: Sweep, metric: str) -> Any:
    """Draw a metric along the numeric key with the most values, or else point by point."""
    columns = columns_of(sweep, "runs")
    if key := main_key(columns):
        return draw(columns, key, metric, _MOST_MARKS)
    return _listed(sweep, metric, ("mean", "low", "high"), title(metric).capitalize())


def differences(sweep: Sweep, metric: str) -> Any:
    chart = _listed(sweep, metric, ("diff", "diff_low", "diff_high"), f"Difference in {title(metric)}")
    return chart + alt.Chart(pd.DataFrame({"zero": [0]})).mark_rule(color=MUTED).encode(x=alt.datum(0))


def _listed(sweep: Sweep, metric: str, parts: tuple[str, ...], name: str) -> Any:
    shown = sweep.summary.head(MOST_LISTED)
    values = shown[[f"{metric}_{part}" for part in parts]].to_numpy(float)
    unit = unit_for(metric, values, name=name)
    data = pd.DataFrame(values * unit.factor, columns=["y", "low", "high"]).assign(
        name=point_names(sweep)[:MOST_LISTED], case=""
    )
    in_points = is_share(metric) and "diff" in parts
    return intervals(data, unit.title.replace("(%)", "(points)") if in_points else unit.title, colours([""], ""))


def undominated(times: Floats, energies: Floats) -> np.ndarray[Any, Any]:
    """Return the indices of the points that no other beats in both, from the fastest on.

    >>> undominated(np.array([3.0, 1.0, 2.0, 2.0]), np.array([1.0, 5.0, 6.0, 2.0])).tolist()
    [1, 3, 0]
    """
    order = np.lexsort((energies, times.astype(np.float32)))  # times that differ by rounding are equal
    before = np.minimum.accumulate(np.append(np.inf, energies[order]))[:-1]
    return order[energies[order] < before]


def frontier(sweep: Sweep) -> Any | None:
    """Draw each point's time and energy, to the target accuracy if there is one. None if no two points have both."""
    to_target = "time_to_target_s" in sweep.metrics and sweep.summary["time_to_target_s_mean"].count() > 1
    names = ("time_to_target_s", "energy_to_target_j") if to_target else ("duration_s", "energy_j")
    columns = columns_of(sweep, "runs")
    curve_names, legend = cases(columns, "")
    data = pd.DataFrame({"name": point_names(sweep), "case": curve_names})
    units = [unit_for(name, columns.values[name]) for name in names]
    for axis, name, unit in zip("xy", names, units, strict=True):
        for part, table in zip(("", "_low", "_high"), columns[:3], strict=True):
            data[axis + part] = table[name] * unit.factor
    data = data.dropna(subset=["x", "y"])
    if len(data) < 2 or not data["y"].any():
        return None
    best = data.iloc[undominated(data["x"].to_numpy(), data["y"].to_numpy())]
    data = pd.concat([best, data.drop(best.index)]).head(_MOST_MARKS)

    def place(channel: Any, field: str) -> Any:
        scale = fitted(data.filter(regex=f"^{field[0]}"), padding=24)
        return channel(f"{field}:Q", title=units[field[0] == "y"].title, scale=scale)

    dots = alt.Chart(data).encode(place(alt.X, "x"), place(alt.Y, "y"))
    coloured = dots.encode(color=colours(list(dict.fromkeys(curve_names)), legend))
    bars = (
        coloured.mark_rule(opacity=0.5).encode(place(alt.X, "x_low"), x2="x_high:Q"),
        coloured.mark_rule(opacity=0.5).encode(place(alt.Y, "y_low"), y2="y_high:Q"),
    )
    labelled = _uncrowded(data)
    return alt.layer(
        dots.properties(data=best).mark_line(color=MUTED, strokeDash=[4, 3], strokeWidth=1.5),
        dots.properties(data=best).mark_point(size=230, filled=False, color=MUTED, strokeWidth=1),
        *(bars if data["x_low"].notna().any() else ()),
        coloured.mark_point(size=70).encode(tooltip=["name:N", "x:Q", "y:Q"]),
        *(
            dots.properties(data=labelled[labelled["left"] == left])
            .mark_text(align="right" if left else "left", dx=-9 if left else 9, dy=-10, color=MUTED, limit=150)
            .encode(text="name:N")
            for left in labelled["left"].unique()
        ),
    )


def _uncrowded(data: pd.DataFrame) -> pd.DataFrame:
    """Return the first points whose labels do not run into each other, and whether each label goes to the left."""
    x, y = ((data[axis] - data[axis].min()) / (np.ptp(data[axis]) or 1.0) for axis in "xy")
    widths = data["name"].str.len().clip(upper=26) * 0.018
    middles = x + np.where(x > 0.6, -0.5, 0.5) * widths
    kept: list[int] = []
    for row in data.index:
        if not (
            (abs(y[kept] - y[row]) < 0.07) & (2 * abs(middles[kept] - middles[row]) < widths[kept] + widths[row])
        ).any():
            kept.append(row)
        if len(kept) == _MOST_LABELLED:
            break
    return data.assign(left=x > 0.6).loc[kept]


def histogram(sweep: Sweep, metric: str) -> Any:
    values = sweep.runs[metric].dropna().to_numpy(float)
    unit = unit_for(metric, values)
    counts, edges = np.histogram((values * unit.factor).astype(np.float32), "sturges")
    data = pd.DataFrame({"x": edges[:-1], "x2": edges[1:], "runs": counts})
    x, y = alt.X("x:Q", bin="binned", title=unit.title), alt.Y("runs:Q", title="Runs", axis=alt.Axis(tickMinStep=1))
    return alt.Chart(data).mark_bar().encode(x, y, x2="x2:Q")

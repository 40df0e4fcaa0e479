"""The two ways to draw numbers by case: along an axis of numbers, or down a list of names."""

from typing import Any, NamedTuple

import altair as alt
import pandas as pd

from ...studies.sweeps.points import CASE
from .axes import fitted
from .captions import WHOLE, name_tip, number_tip
from .figures import COLOURS
from .layouts import on_two_lines

_MOST_DOTTED = 30


class Cases(NamedTuple):
    """The values of the field `case`, and what they are values of."""

    names: list[str]
    heading: str = ""

    def colour(self) -> alt.Color:
        """Only several cases have a legend."""
        palette: dict[str, Any] = {"range": COLOURS} if len(self.names) <= len(COLOURS) else {"scheme": "viridis"}
        legend = alt.Legend(title=None if self.heading in (CASE, "") else self.heading, labelExpr=on_two_lines(50))
        scale = alt.Scale(domain=self.names, **palette)
        return alt.Color("case:N", scale=scale, legend=legend if len(self.names) > 1 else None)

    def tips(self) -> list[alt.Tooltip]:
        return [name_tip("case", "Case" if self.heading in (CASE, "") else self.heading)] if any(self.names) else []


class Across(NamedTuple):
    """An x axis of numbers."""

    title: str
    scale: alt.Scale
    is_whole: bool = False


def _has_intervals(data: pd.DataFrame) -> bool:
    return "low" in data and bool(data["low"].notna().any())


def _value_tips(data: pd.DataFrame, title: str) -> list[alt.Tooltip]:
    ends = [number_tip("low", "95% from"), number_tip("high", "95% to")] if _has_intervals(data) else []
    return [number_tip("y", title), *ends]


def curves(data: pd.DataFrame, across: Across, y_title: str, cases: Cases, joined: bool) -> Any:
    """Draw each case's `y` against `x`, with its interval from `low` to `high` if the data has them."""
    ticks = alt.Axis(tickMinStep=1) if across.is_whole else alt.Axis()
    base = alt.Chart().encode(alt.X("x:Q", title=across.title, scale=across.scale, axis=ticks), cases.colour())
    scale = fitted(data.filter(["y", "low", "high"]))
    y = alt.Y("y:Q", title=y_title, scale=scale)
    x_tip = number_tip("x", across.title, WHOLE) if across.is_whole else number_tip("x", across.title)
    few = len(data) <= _MOST_DOTTED * data["case"].nunique()
    layers = []
    if _has_intervals(data):
        band = base.mark_area(opacity=0.18) if joined else base.mark_rule()
        layers.append(band.encode(alt.Y("low:Q", title=y_title, scale=scale), y2="high:Q"))
    if joined:
        layers.append(base.mark_line().encode(y=y, order="order:Q"))
    # On a crowded line the dots are invisible, and serve only for their tooltips.
    dots = base.mark_point(size=45, opacity=1) if few else base.mark_point(size=14, opacity=0 if joined else 0.6)
    return alt.layer(*layers, dots.encode(y=y, tooltip=[*cases.tips(), x_tip, *_value_tips(data, y_title)]), data=data)


def intervals(data: pd.DataFrame, name_title: str, value_title: str, cases: Cases) -> Any:
    """Draw a dot for each name's `y`, on a line from `low` to `high`."""
    base = alt.Chart().encode(alt.Y("name:N", sort=None, title=None, axis=alt.Axis(grid=True)), cases.colour())
    most_cases = int(data.groupby("name")["case"].nunique().max())
    if most_cases > 1:
        base = base.encode(yOffset=alt.YOffset("case:N", sort=None))
    scale = fitted(data.filter(["y", "low", "high"]), padding=12)
    tooltip = [name_tip("name", name_title), *cases.tips(), *_value_tips(data, value_title)]
    layers = [base.mark_point(size=60).encode(alt.X("y:Q", title=value_title, scale=scale), tooltip=tooltip)]
    if _has_intervals(data):
        layers.append(base.mark_rule(strokeWidth=2).encode(alt.X("low:Q", title=value_title, scale=scale), x2="high:Q"))
    height = data["name"].nunique() * max(28, 12 * most_cases)
    return alt.layer(*layers, data=data).properties(height=min(max(height, 110), 640))

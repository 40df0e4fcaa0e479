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
# The first line is whole, and shows through the gaps of any that lie on it. Seven and eight of them make 56 pairs.
_DASHES = [[1, 0], [8, 5], [2, 4], [9, 4, 2, 4], [4, 7], [14, 5], [2, 3, 2, 8]]
_SHAPES = ["circle", "square", "triangle-up", "diamond", "triangle-down", "cross", "triangle-right", "triangle-left"]


class Cases(NamedTuple):
    """The values of the field `case`, and what they are values of."""

    names: list[str]
    heading: str = ""
    keyed_by_lines: bool = False  # the legend shows each case's dashes, and not its shape

    def colour(self) -> alt.Color:
        """Only several cases have a legend."""
        palette: dict[str, Any] = {"range": COLOURS} if len(self.names) <= len(COLOURS) else {"scheme": "viridis"}
        return alt.Color("case:N", scale=alt.Scale(domain=self.names, **palette), legend=self._legend())

    def shape(self) -> alt.Shape:
        """Shapes tell the cases apart in grey, and share the colours' legend."""
        return alt.Shape("case:N", scale=alt.Scale(domain=self.names, range=_SHAPES), legend=self._legend())

    def dots(self, chart: Any, size: int) -> Any:
        """Those of several cases are hollow, so that one does not hide another."""
        if len(self.names) == 1:
            return chart.mark_point(size=size, opacity=1)
        return chart.mark_point(size=70, opacity=1, filled=False, strokeWidth=1.5)

    def dash(self) -> alt.StrokeDash:
        """Vega joins legends of one field or domain, and would dash the shapes. So beside those, both differ."""
        if self.keyed_by_lines:
            return alt.StrokeDash("case:N", scale=alt.Scale(domain=self.names, range=_DASHES), legend=self._legend())
        return alt.StrokeDash("line:N", scale=alt.Scale(domain=[*self.names, " "], range=_DASHES), legend=None)

    def _legend(self) -> alt.Legend | None:
        title = None if self.heading in (CASE, "") else self.heading
        symbol: dict[str, Any] = {"symbolStrokeWidth": 1.5}
        if self.keyed_by_lines:
            symbol = {"symbolType": "stroke", "symbolStrokeWidth": 2, "symbolSize": 400}
        return alt.Legend(title=title, labelExpr=on_two_lines(50), **symbol) if len(self.names) > 1 else None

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
    few = len(data) <= _MOST_DOTTED * data["case"].nunique()
    cases = cases._replace(keyed_by_lines=joined and not few)
    ticks = alt.Axis(tickMinStep=1) if across.is_whole else alt.Axis()
    base = alt.Chart().encode(alt.X("x:Q", title=across.title, scale=across.scale, axis=ticks), cases.colour())
    scale = fitted(data.filter(["y", "low", "high"]))
    y = alt.Y("y:Q", title=y_title, scale=scale)
    x_tip = number_tip("x", across.title, WHOLE) if across.is_whole else number_tip("x", across.title)
    layers = []
    if _has_intervals(data):
        band = base.mark_area(opacity=0.18) if joined else base.mark_rule()
        layers.append(band.encode(alt.Y("low:Q", title=y_title, scale=scale), y2="high:Q"))
    if joined:
        layers.append(
            base.transform_calculate(line="datum.case").mark_line().encode(cases.dash(), y=y, order="order:Q")
        )
    # On a crowded line the dots are invisible, and serve only for their tooltips.
    dots = cases.dots(base, 45) if few else base.mark_point(size=14, opacity=0 if joined else 0.6)
    if not cases.keyed_by_lines:
        dots = dots.encode(cases.shape())
    return alt.layer(*layers, dots.encode(y=y, tooltip=[*cases.tips(), x_tip, *_value_tips(data, y_title)]), data=data)


def intervals(data: pd.DataFrame, name_title: str, value_title: str, cases: Cases) -> Any:
    """Draw a dot for each name's `y`, on a line from `low` to `high`."""
    base = alt.Chart().encode(alt.Y("name:N", sort=None, title=None, axis=alt.Axis(grid=True)), cases.colour())
    most_cases = int(data.groupby("name")["case"].nunique().max())
    if most_cases > 1:
        base = base.encode(yOffset=alt.YOffset("case:N", sort=None))
    scale = fitted(data.filter(["y", "low", "high"]), padding=12)
    tooltip = [name_tip("name", name_title), *cases.tips(), *_value_tips(data, value_title)]
    layers = [
        base.mark_point(size=60).encode(alt.X("y:Q", title=value_title, scale=scale), cases.shape(), tooltip=tooltip)
    ]
    if _has_intervals(data):
        layers.append(base.mark_rule(strokeWidth=2).encode(alt.X("low:Q", title=value_title, scale=scale), x2="high:Q"))
    height = data["name"].nunique() * max(28, 12 * most_cases)
    return alt.layer(*layers, data=data).properties(height=min(max(height, 110), 640))

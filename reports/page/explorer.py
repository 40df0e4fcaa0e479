"""The data behind a report's last chart, in which the reader chooses the two columns."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from ...studies.saved import Results
from ..charts.axes import evenly
from ..charts.captions import noted, tip_title
from ..charts.curves import Columns, axis_values, cases, columns_of, main_key, name_heading
from ..charts.figures import specification
from ..charts.layouts import in_a_column, on_a_page
from ..charts.marks import Across, Cases, curves, intervals

_MOST_ROWS = 1000


def explorer(source: Results, tables: tuple[str, ...]) -> dict[str, Any]:
    """Return the tables, and the blank charts that the page fills with two of their columns."""
    drawable = {}
    for name in tables:
        columns = columns_of(source, name)
        row_count, column_count = columns.values.shape
        if row_count and column_count > 1:
            drawable[name] = _table(columns, source.leading_metric)
    return {"tables": drawable, "blanks": _blanks()} if drawable else {}


def _blanks() -> dict[str, Any]:
    """Each has intervals, which the page removes if it has no use for them, and two cases, which it replaces."""
    data = pd.DataFrame({"name": "", "case": ["a", "b"], "low": 0})
    two = Cases(["a", "b"])
    across = Across("", alt.Scale())
    charts = {
        "lines": curves(data, across, "", two, joined=True),
        "dots": curves(data, across, "", two, joined=False),
        "list": intervals(data, "", "", two),
    }
    return {name: specification(noted(chart, "-")) | {"datasets": {}} for name, chart in charts.items()}


def _table(whole: Columns, leading_metric: str) -> dict[str, Any]:
    columns = whole.rows(evenly(len(whole.values), _MOST_ROWS))
    candidates = [_column(columns, name) for name in columns.values.columns]
    listed = [column for column in candidates if column]
    names = [column["name"] for column in listed]

    def first_of(*wanted: str | None) -> int:
        """Return the position of the first of these columns that the table has."""
        positions = [names.index(name) for name in wanted if name in names]
        return positions[0] if positions else 0

    shown = len(columns.values)
    total = len(whole.values)
    by_round = "round" in columns.values
    return {
        "columns": listed,
        "curves": _curves(columns, ""),
        "joined": columns.joined,
        "x": first_of("end_s" if by_round else main_key(columns), "compute_s", *columns.keys, "duration_s"),
        "y": first_of(leading_metric, "round_s", "energy_j" if "compute_s" in names else "duration_s"),
        "about": columns.about,
        "note": f"It shows {shown:,} of {total:,} rows, evenly spread." if shown < total else "",
    }


def _curves(columns: Columns, x: str) -> dict[str, Any]:
    """Return each row's curve, the curves' styles, and the layouts that make room for the legend."""
    of_rows, heading = cases(columns, x)
    names = list(dict.fromkeys(of_rows))
    spec = specification(alt.Chart().mark_point())
    named = Cases(names, heading)
    styles = {"color": named.colour().to_dict(), "shape": named.shape().to_dict(), "strokeDash": named.dash().to_dict()}
    return {"rows": of_rows, "styles": styles, "page": on_a_page(spec, names), "print": in_a_column(spec, names)}


def _column(columns: Columns, name: str) -> dict[str, Any] | None:
    """Return a column as the page needs it; None if it holds neither numbers nor the names of curves."""
    scaled = axis_values(columns, name)
    values = columns.values[name]
    column: dict[str, Any] = {"name": name, "whole": values.dtype.kind == "i"}
    if name in columns.keys:
        column["curves"] = _curves(columns, name)
    if scaled is None:
        named = {"names": True, "values": values.map(str).tolist(), "tip": tip_title(name_heading(columns, name))}
        return column | named if name in columns.keys else None
    if np.isnan(scaled.values).all():
        return None
    column |= {"title": scaled.unit.title, "tip": tip_title(scaled.unit.title), "values": _rounded(scaled.values)}
    if name in columns.low:
        column["low"] = _rounded(columns.low[name] * scaled.unit.factor)
        column["high"] = _rounded(columns.high[name] * scaled.unit.factor)
    return column


def _rounded(values: Any) -> list[float | None]:
    return [float(f"{value:.6g}") if np.isfinite(value) else None for value in values]

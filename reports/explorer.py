"""The data behind a report's last chart, in which the reader chooses the two columns."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from ..studies.saved import Results
from .axes import evenly
from .curves import Columns, axis_values, cases, columns_of, curves, main_key
from .figures import specification

_MOST_ROWS = 1000


def explorer(source: Results, tables: tuple[str, ...]) -> dict[str, Any]:
    """Return the tables, and for each the chart that the page fills with two of its columns."""
    found = {name: columns_of(source, name) for name in tables}
    return {
        name: _table(columns) for name, columns in found.items() if len(columns.values) and columns.values.shape[1] > 1
    }


def _table(columns: Columns) -> dict[str, Any]:
    at = evenly(len(columns.values), _MOST_ROWS)
    few = columns.rows(at)
    listed = []
    for name in few.values.columns:
        if (found := axis_values(few, name)) and not np.isnan(found[0]).all():
            bounds = {"low": few.low, "high": few.high} if name in few.low else {}
            listed.append(
                {"name": name, "title": found[1].title, "values": _rounded(found[0]), "key": name in few.keys}
                | {side: _rounded(table[name] * found[1].factor) for side, table in bounds.items()}
                | ({"cases": cases(few, name)[0]} if name in few.keys else {})
            )
    curve_names = cases(few, "")[0]
    blank = pd.DataFrame({"case": curve_names, "low": 0})
    chart = curves(blank, alt.X("x:Q"), "", alt.Color("case:N", sort=None, title=None), few.joined)
    spec = specification(chart.properties(width="container", height=300))
    names = [column["name"] for column in listed]
    firsts = (main_key(few), "end_s", "compute_s", "duration_s"), ("accuracy", "round_s", "energy_j")
    x, y = (next((names.index(name) for name in wanted if name in names), 0) for wanted in firsts)
    note = f"{len(at):,} of {len(columns.values):,} rows, evenly spread." * (len(at) < len(columns.values))
    return {"columns": listed, "cases": curve_names, "spec": spec | {"datasets": {}}, "x": x, "y": y, "note": note}


def _rounded(values: Any) -> list[float | None]:
    return [float(f"{value:.6g}") if np.isfinite(value) else None for value in values]

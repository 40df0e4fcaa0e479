"""Any column against another: for a sweep, one curve for each case, with its 95% band."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...core.arrays import Floats
from ...core.errors import FedtempoError, listing, quoted, suggest
from ...studies.results.recorded import Recorded
from ...studies.saved import Results, ResultsLike, opened
from ...studies.statistics import half_width
from ...studies.sweeps.points import title
from ...studies.sweeps.result import Sweep
from ..text.point_names import short_keys
from ..text.wording import heading_of
from .axes import Unit, evenly, fitted, key_numbers, key_scale, unit_for
from .captions import noted
from .figures import themed
from .marks import Across, Cases, curves, intervals

SPENT = "cumulative_energy_j"
_RUN_TABLES = ("rounds", "devices", "aggregations", "links", "servers", "traffic", "radio")
_MOST_MARKS = 20_000
_MOST_NAMES = 30


class Columns(NamedTuple):
    """A table to draw from. `low` and `high` bound the columns that are means, and `keys` tell its curves apart.

    Rows that are `joined` are drawn as lines if x is in order, and others as dots. `about` says what the means are.
    """

    values: pd.DataFrame
    low: pd.DataFrame
    high: pd.DataFrame
    keys: list[str]
    joined: bool
    about: str = ""
    short_keys: Mapping[str, str] = {}

    def rows(self, kept: Any) -> "Columns":
        """The rows are numbered anew, as pandas pairs a band with its line by their numbers."""
        values, low, high = (table.iloc[kept].reset_index(drop=True) for table in (self.values, self.low, self.high))
        return self._replace(values=values, low=low, high=high)


class Scaled(NamedTuple):
    """A column's numbers in the unit of their axis."""

    values: Floats
    unit: Unit


def plot(
    results: ResultsLike,
    x: str,
    y: str,
    *,
    table: str | None = None,
    x_title: str | None = None,
    y_title: str | None = None,
) -> Any:
    """Return an Altair chart of two columns, from the first table that has both, or from `table`.

    A run has `rounds`, `devices`, `aggregations`, `links`, `servers`, `traffic` and `radio`. A sweep has `runs`, drawn
    as each point's mean, and `rounds`. Rounds also have `cumulative_energy_j`.
    """
    with opened(results) as source:
        names = table_names(source)
        if table not in (None, *names):
            raise FedtempoError(f"These results have no table {quoted(table)}; {suggest(table, names)}")
        known: dict[str, None] = {}
        for name in [table] if table else names:
            columns = columns_of(source, name)
            if columns.values.empty:
                if table:
                    raise FedtempoError(f"The table {quoted(table)} of these results has no rows to draw")
                continue
            if x in columns.values and y in columns.values:
                return themed(draw(columns, x, y, titles=(x_title, y_title)))
            known |= dict.fromkeys(columns.values.columns)
    for name in (x, y):
        if name not in known:
            raise FedtempoError(f"These results have no column {quoted(name)}; {suggest(name, known)}")
    raise FedtempoError(f"{listing([x, y])} are in different tables; choose two columns of one")


def table_names(source: Results) -> tuple[str, ...]:
    return ("runs", "rounds") if isinstance(source, Sweep) else _RUN_TABLES


def columns_of(source: Results, name: str) -> Columns:
    """Return one of the tables in `table_names`, ready to draw."""
    if isinstance(source, Recorded):
        return _table_of_run(source, name)
    return _mean_rounds(source) if name == "rounds" else _mean_runs(source)


def _table_of_run(run: Recorded, name: str) -> Columns:
    values = getattr(run, name)
    if name == "rounds":
        values = values.assign(**{SPENT: values["energy_j"].cumsum()})
    no_columns = values[[]]
    keys = ["group"] if name == "devices" else []
    return Columns(values, low=no_columns, high=no_columns, keys=keys, joined=name == "rounds")


def of_means(sweep: Sweep) -> str:
    """Say what a sweep's dots and bands stand for."""
    seeds = len(sweep.runs) // len(sweep.summary)
    means = f"Means over {seeds:,} seeds, with 95% intervals." if seeds > 1 else ""
    if len(sweep.failed):
        return f"{means} Runs that failed are left out, so their points may look better than they are.".strip()
    return means


def _mean_runs(sweep: Sweep) -> Columns:
    def of_each_metric(part: str) -> pd.DataFrame:
        return pd.DataFrame({metric: sweep.summary[f"{metric}_{part}"] for metric in sweep.metrics})

    values = pd.concat([sweep.summary[sweep.keys], of_each_metric("mean")], axis=1)
    return Columns(
        values, of_each_metric("low"), of_each_metric("high"), sweep.keys, True, of_means(sweep), short_keys(sweep)
    )


def _mean_rounds(sweep: Sweep) -> Columns:
    """A round has a mean only if every finished run of its point got that far, and measured it."""
    keys = sweep.keys
    rounds = sweep.rounds
    if rounds.empty:
        return Columns(rounds, rounds, rounds, keys, joined=True)
    rounds = rounds.assign(**{SPENT: rounds.groupby([*keys, "seed"], sort=False)["energy_j"].cumsum()})
    over_seeds = rounds.drop(columns="seed").groupby([*keys, "round"], sort=False)
    means = over_seeds.mean(numeric_only=True)
    counts = over_seeds.count()
    runs_at_point = counts["end_s"].groupby(keys or np.zeros(len(counts))).transform("max")
    means = means.where(counts[means.columns].eq(runs_at_point, axis=0))
    half = half_width(over_seeds.std(numeric_only=True), counts[means.columns].astype(float))
    low = (means - half).reset_index(drop=True)
    high = (means + half).reset_index(drop=True)
    return Columns(means.reset_index(), low, high, keys, True, of_means(sweep), short_keys(sweep))


def axis_values(columns: Columns, name: str, heading: str | None = None) -> Scaled | None:
    """Return a column as numbers in its axis's unit; None if it holds names."""
    values = columns.values[name]
    if name in columns.keys:
        found = key_numbers(values)
        if found is None:
            return None
        numbers, kind = found
        unit = unit_for("", numbers, kind, name=heading or name)
        return Scaled(numbers * unit.factor, unit)
    if values.dtype.kind not in "iufb":
        return None
    unit = unit_for(name, values, name=heading)
    return Scaled(values.to_numpy(float) * unit.factor, unit)


def cases(columns: Columns, x: str) -> tuple[list[str], str]:
    """Return the curve of each row, and the legend's title. A curve runs along `x`, or else along a numeric key."""
    along = x if x in columns.keys or "round" in columns.values else main_key(columns)
    others = [key for key in columns.keys if key != along]
    rows = zip(*(columns.values[key] for key in others), strict=True)
    if len(others) == 1:
        return [str(value) for (value,) in rows], others[0]
    short = [columns.short_keys.get(key, key) for key in others]
    return [title(dict(zip(short, row, strict=True))) for row in rows] or [""] * len(columns.values), ""


def main_key(columns: Columns) -> str | None:
    """Return the numeric key with the most values."""
    numeric = [key for key in columns.keys if key_numbers(columns.values[key]) and columns.values[key].nunique() > 1]
    return max(numeric, key=lambda key: columns.values[key].nunique(), default=None)


def draw(
    columns: Columns, x: str, y: str, most: int = _MOST_MARKS, titles: tuple[str | None, ...] = (None, None)
) -> Any:
    """Draw up to `most` rows: as curves, or as a list if either column holds names."""
    x_title, y_title = titles
    across = axis_values(columns, x, x_title)
    up = axis_values(columns, y, y_title)
    if up is None:
        if across is None:
            raise FedtempoError(f"{listing([x, y])} both hold names; choose a column of numbers for one axis")
        return draw(columns, y, x, most, (y_title, x_title))
    curve_names, legend = cases(columns, x)
    x_values = across.values if across else columns.values[x].map(str, na_action="ignore")
    data = pd.DataFrame({"x": x_values, "y": up.values, "case": curve_names})
    if y in columns.low:
        data = data.assign(low=columns.low[y] * up.unit.factor, high=columns.high[y] * up.unit.factor)
    if across and x in columns.keys:
        data = data.sort_values("x", kind="stable")
    data = data.assign(order=np.arange(len(data))).replace([np.inf, -np.inf], np.nan).dropna(subset=["x", "y"])
    if data.empty:
        raise FedtempoError(f"No row has both {quoted(x)} and {quoted(y)}, so there is nothing to draw")
    notes = [columns.about if y in columns.low else ""]
    if len(data) < len(columns.values):
        notes.append(
            f"It leaves out {len(columns.values) - len(data):,} of {len(columns.values):,} rows, with no value."
        )
    if across is None:
        names = data["x"].unique()
        if len(names) > _MOST_NAMES:
            notes.append(f"It shows {_MOST_NAMES} of {len(names):,} names, evenly spread.")
            data = data[data["x"].isin(names[evenly(len(names), _MOST_NAMES)])]
    joined = across is not None and columns.joined and _in_order(data, once_each=x in columns.keys)
    if len(data) > most:
        notes.append(f"It shows {most:,} of {len(data):,} rows, evenly spread.")
        data = data.iloc[evenly(len(data), most)]
    legend_of = Cases(list(dict.fromkeys(curve_names)), legend)
    if across is None:
        listed = intervals(data.rename(columns={"x": "name"}), name_heading(columns, x), up.unit.title, legend_of)
        return noted(listed, *notes)
    is_whole = columns.values[x].dtype.kind == "i"
    scale = key_scale(across.values) if x in columns.keys else fitted(data["x"], nice=not is_whole)
    return noted(curves(data, Across(across.unit.title, scale, is_whole), up.unit.title, legend_of, joined), *notes)


def name_heading(columns: Columns, name: str) -> str:
    """A varied key is called as it was written."""
    return name if "." in name and name in columns.keys else heading_of(name)


def _in_order(data: pd.DataFrame, once_each: bool) -> bool:
    """Return whether each curve runs one way along x. Otherwise a line through its dots would show nothing."""
    moves = data.groupby("case", sort=False)["x"].diff()
    rises = (moves > 0).groupby(data["case"]).any()
    falls = (moves < 0).groupby(data["case"]).any()
    return bool((rises | falls).any() and not (rises & falls).any() and not (once_each and (moves == 0).any()))

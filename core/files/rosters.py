"""A *roster* is a table with one row for each device, site or edge.

This finds the column that names its rows, puts them in order, and refuses rows and columns that would be misread.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import Annotated, Any

from ..errors import Mistake, ScenarioError, listing, quoted, suggest
from ..inputs import InputFile
from ..params import Params, setting
from ..readers import NAME, EitherQuantity, Input, ListOf, Name, Number, Quantity, Reader
from ..units import Measure, kind_of
from .headers import TIME_HEADERS, Meaning, is_called, resembled, words_of
from .naming import ABOUT_COLUMNS, ColumnNames, GivenColumns
from .tables import Column, Table, read_table


def _with_ids(*things: str) -> tuple[str, ...]:
    """Return `device`, `device_id`, `deviceid`, `device_name`, and so on for each thing."""
    return tuple(thing + ending for thing in things for ending in ("", "_id", "id", "_name"))


# In order of preference. A bare `id` may just count the rows, so it comes last.
DEVICE_HEADERS = (
    *_with_ids("device", "client", "user", "vehicle", "car", "taxi", "phone", "ue", "sensor"),
    *("name", "names", "node_id", "node", "id"),
)
EDGE_HEADERS = (*_with_ids("edge", "server", "node", "cell"), "name")
_COUNTS = frozenset(
    {"count", "counts", "quantity", "qty", "copies", "replicas", "instances"}
    | {"devices", "num_devices", "n_devices", "device_count", "number_of_devices"}
)
_TOTAL = re.compile(
    r"(?:(?:grand|sub)\W?)?tota?al[es]?(?:[\s:(].*)?|.+\stotal|(?:sum|summe|somme|gesamt|Σ|∑|合计|合計)\W*",
    re.IGNORECASE,
)
_STATISTIC = re.compile(r"(?:mean|average|avg|median|overall|all|all devices)\W*", re.IGNORECASE)


def read_roster(file: InputFile, *headers: str, columns: ColumnNames | None = None) -> Table:
    """Return a table whose every row is one thing. A last row that adds up the others is left out."""
    return _roster(read_table(file, *headers, columns=columns))


@lru_cache(maxsize=4)
def _roster(table: Table) -> Table:
    # The first column may label the rows under any header.
    labels = [column for column in table.columns if column.index == 0 or is_called(column.header, DEVICE_HEADERS)]
    ends_like_a_total = any(is_total(cell.strip()) for cell in table.rows[-1]) or any(map(_ends_unlabelled, labels))
    if ends_like_a_total and len(table.rows) > 1 and any(map(_adds_up, table.columns)):
        table = table.rows_at(range(len(table.rows) - 1))
    for label in labels:
        _refuse_other_rows(table.columns[label.index])
    return table


def is_total(label: str) -> bool:
    return bool(_TOTAL.fullmatch(label))


def _ends_unlabelled(labels: Column) -> bool:
    *others, last = labels.cells
    return not last and len(others) > 1 and all(others)


def _adds_up(column: Column) -> bool:
    try:
        *others, last = (float(cell.replace(",", ".")) for cell in column.cells)
    except ValueError:
        return False
    return bool(last) and math.isclose(sum(others), last, rel_tol=1e-6)


def _refuse_other_rows(labels: Column) -> None:
    """Refuse totals, averages and rows that are commented out, which would all pass for one more device."""
    cells = labels.cells
    table = labels.table
    odd = list(filter(is_total, cells))
    if len(cells) > 1 and _STATISTIC.fullmatch(cells[-1]) and cells[-1] not in cells[:-1]:
        odd.append(cells[-1])
    comments = [cell for cell in cells if cell.startswith("#") and not cell[1:].isdigit()]
    if labels.index == 0 and len(comments) < len(cells):
        odd += comments
    if odd:
        place = f"{table.file}, line {table.lines[cells.index(odd[0])]}"
        raise ValueError(f"{place}: {quoted(odd[0])} looks like a summary or a comment; delete the row, or rename it")


def own_names(table: Table, headers: Sequence[str] = DEVICE_HEADERS) -> Column | None:
    """Return the column that names the rows. One with repeats, such as a kind of device, does not."""
    columns = _called(table, headers)
    clocks = _called(table, (*TIME_HEADERS, "round"))
    if columns and clocks and not _can_name(columns[0]):
        raise ValueError(
            f"{table.file} has several rows for one {quoted(columns[0].header)}, "
            f"and a column {quoted(clocks[0].header)}, so it is a log; give a table with one row for each"
        )
    if headers == DEVICE_HEADERS:  # beside devices' settings, `node` is more likely where they are attached
        columns = [column for column in columns if column.name != "node"]
    return next(filter(_can_name, columns), None)


def _called(table: Table, headers: Sequence[str]) -> list[Column]:
    return [column for header in headers for column in table.columns if column.name == header]


def _can_name(column: Column) -> bool:
    cells = column.cells
    are_distinct = len(set(cells)) == len(cells)
    return all(cells) and are_distinct and "".join(cells).isprintable() and max(map(len, cells)) <= 200


def column_of(table: Table, names: Collection[str], is_subset: bool = False) -> Column | None:
    """Return the column that holds each of these names once, and no others unless they are a subset.

    Numbers are names only under a header that says so.
    """
    wanted = set(names)
    columns = _called(table, (*DEVICE_HEADERS, *EDGE_HEADERS))
    numbered = all(name.isdigit() for name in wanted)
    columns += [column for column in table.columns if not numbered or "id" in words_of(column.header)]
    for column in columns:
        cells = [cell for cell in column.cells if cell in wanted] if is_subset else column.cells
        if len(cells) == len(wanted) and set(cells) == wanted:
            return column
    return None


def joining_column(
    table: Table, names: Sequence[str], headers: Sequence[str] = DEVICE_HEADERS, is_subset: bool = False
) -> Column | None:
    """Return the column that joins the rows to these names; None if the table names no rows, and so goes in order."""
    column = column_of(table, names, is_subset)
    if column:
        return column
    column = likeliest_names(table, names, headers)
    if column:
        raise ValueError(f"{table.file}, column {quoted(column.header)}, {mismatch(column.cells, names, is_subset)}")
    return None


def likeliest_names(table: Table, names: Sequence[str], headers: Sequence[str] = DEVICE_HEADERS) -> Column | None:
    """Return the first column of names that has any of these, or else the table's own."""
    wanted = set(names)
    overlapping = [column for column in _called(table, headers) if not wanted.isdisjoint(column.cells)]
    return overlapping[0] if overlapping else own_names(table, headers)


def mismatch(found: Sequence[str], names: Sequence[str], is_subset: bool = False) -> str:
    """Say how a file's names differ from those that it is joined to."""
    wanted = set(names)
    uses = Counter(name for name in found if name in wanted or not is_subset)
    faults = {
        "lacks {}": [name for name in names if name not in uses],
        "has {}, which the others lack": [name for name in uses if name not in wanted],
        "repeats {}": [name for name, count in uses.items() if count > 1],
    }
    said = " and ".join(fault.format(listing(who)) for fault, who in faults.items() if who)
    return f"{said}; files are joined by their names, so make these agree"


def row_order(column: Column, names: Sequence[str]) -> list[int]:
    """Return the row that holds each of these names."""
    row_of = {name: row for row, name in enumerate(column.cells)}
    return [row_of[name] for name in names]


def refuse_near_misses(
    table: Table, used: Collection[str], meanings: Iterable[Meaning], given: Collection[str]
) -> None:
    """Refuse the unused columns that seem meant to be used. `given` has the keys that have their values already."""
    meanings = list(meanings)
    mistakes = []
    for column in table.columns:
        problem = None if column.header in used else _near_miss(column, meanings, given)
        if problem:
            mistakes.append(Mistake((), f"{table.file}: the column {quoted(column.header)} {problem}"))
    if mistakes:
        raise ScenarioError(mistakes)


def _near_miss(column: Column, meanings: list[Meaning], given: Collection[str]) -> str | None:
    """Return what an unused column seems meant for, with the remedy. None if it may be ignored."""
    if column.name in _COUNTS and column.example[:1].isdigit() and set(column.cells) != {"1"}:
        return "is not read, as a row stands for one alone; repeat the rows, or make groups"
    if column.name.startswith("power.") and not resembled(column.header, column.example, meanings):
        powers = [meaning.key for meaning in meanings if meaning.key.startswith("power.")]
        return f"is no key of `power`; {suggest(column.name, powers)}"
    meaning = resembled(column.header, column.example, meanings, given)
    return f"is not read, but looks like {quoted(meaning.key)}; {meaning.remedy}" if meaning else None


class CsvColumn(Params):
    """One value a row, from a column of a CSV file."""

    csv: Annotated[InputFile, Input()] = setting(about="The file.")
    column: Name = setting(about="The column's header.")
    columns: GivenColumns | None = setting(None, about=ABOUT_COLUMNS)
    unit: Name | None = setting(None, about="The unit, where neither the header nor the cells give one.")
    rows: Annotated[tuple[str, ...], ListOf(NAME, "[b, a]")] | None = setting(
        None, about="The rows' names, in the order wanted. Default: that of the devices or edges."
    )

    @property
    def table(self) -> Table:
        return read_roster(self.csv, self.column, columns=self.columns)

    def values(self, reader: Reader) -> tuple[Any, ...]:
        return self._cells.values(reader, self.unit)

    def outcomes(self, reader: Reader) -> tuple[Any, ...]:
        """Like `values`, for a column to draw from, which may be far longer than its group."""
        return _outcomes(self._cells, reader, self.unit)

    @property
    def _cells(self) -> Column:
        """The column, with just the `rows` in their order."""
        column = self.table.column(self.column)
        if self.rows is None:
            return column
        names = joining_column(self.table, self.rows, is_subset=True)
        if names is None:
            raise ValueError(f"{self.table.file} has no column with the names in `rows`; add one called `device`")
        return Column(self.table.rows_at(row_order(names, self.rows)), column.index)


@lru_cache(maxsize=16)
def _outcomes(column: Column, reader: Reader, unit: str | None) -> tuple[Any, ...]:
    if isinstance(reader, Quantity | Number):
        return tuple(column.floats(reader, unit).tolist())
    kind = column.kind or kind_of(unit or "")
    if isinstance(reader, EitherQuantity) and kind and kind in reader.kinds:
        numbers = column.floats(Quantity(kind, reader.sign), unit)
        return tuple(Measure(number, kind) for number in numbers.tolist())
    return column.values(reader, unit)

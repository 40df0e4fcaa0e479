"""Tables and their columns, whose cells are read as a scenario's values are: each with its unit."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from ..arrays import Bools, Floats
from ..errors import Mistake, ScenarioError, listing, quoted
from ..inputs import InputFile
from ..notes import Columns
from ..readers import Context, Number, Reader, Text, Whole
from ..units import Kind, kind_of
from .cells import GAPS, decimal_marks_in, plain_numbers, with_decimal_point
from .delimited import Cells, Layout, split_rows
from .headers import DEGREES, PERCENT, fold, is_called, name_and_unit, unit_in
from .layouts import find_layout, layout_without_header, no_such_column
from .naming import ColumnNames, Renaming
from .records import is_json, json_rows

_EXAMPLE_WITHIN_ROWS = 50
_MOST_MISTAKES = 5  # that are reported of one column
# What a header's brackets may say of a plain number without changing it.
_REMARKS = frozenset(
    {"-", "1", "#", "n", "count", "number", "samples", "images", "train", "training", "per device", "per round"}
    | {"fraction", "probability", "0-1", "0..1", "0 to 1", "flop", "flop/cycle"}
)
_DEGREE_REMARKS = frozenset({DEGREES, "decimal degrees", "decimal", "dd", "wgs84", "wgs 84", "n", "e", "°n", "°e"})


class Degrees(Number):
    """A latitude or a longitude."""


@dataclass(frozen=True, eq=False)
class Table:
    """The rows below a header. `file` is the file's name, and `lines` has each row's line in it, for messages.

    Every row has a cell under each header. `chosen_by` has the headers by which a log's `where` chose them.
    """

    file: str
    delimiter: str
    headers: Cells
    lines: list[int]
    rows: list[Cells]
    chosen_by: Cells = ()

    @cached_property
    def columns(self) -> "list[Column]":
        return [Column(self, index) for index in range(len(self.headers))]

    def rows_at(self, rows: Collection[int]) -> "Table":
        return replace(self, lines=list(map(self.lines.__getitem__, rows)), rows=list(map(self.rows.__getitem__, rows)))

    def usage(self, used: Mapping[str, str]) -> Columns:
        """Return the headers that are `used`, with their meanings, and all others."""
        used = {**dict.fromkeys(self.chosen_by, "where"), **used}
        ignored = [column.header for column in self.columns if column.header and column.header not in used]
        return Columns(dict(used), ignored)

    def find(self, *names: str) -> "Column | None":
        """Return the column with the first of these names that the table has, in any letter case."""
        for name in map(fold, names):
            found = [column for column in self.columns if is_called(column.header, [name])]
            if len(found) > 1:
                raise ValueError(f"{self.file} has two columns named {quoted(name)}; rename one")
            if found:
                return found[0]
        return None

    def column(self, *names: str) -> "Column":
        """Like `find`, but raise a ValueError if there is none."""
        column = self.find(*names)
        if column is None:
            raise ValueError(no_such_column(self.file, names, self.headers))
        return column

    @cached_property
    def decimal_marks(self) -> set[str]:
        """The marks that the numbers show to be decimal. If none do, it is the point, except between semicolons."""
        shown = decimal_marks_in(chain.from_iterable(self.rows))
        if shown or self.delimiter == ";":
            return shown
        return {"."}


def read_table(file: InputFile, *names: str, columns: ColumnNames | None = None, has_comments: bool = False) -> Table:
    """Return the table whose header is the first row to hold one of the names, or raise a ValueError.

    `columns` is what a scenario's key of that name gives. Rows that start with `#` are left out if the table
    `has_comments`, as one does whose header is missing or is itself a comment.
    """
    if is_json(file):
        return _cached_table(file, file.path.name, None, columns)
    if columns is None:
        layout = find_layout(file, names, has_comments)
    elif isinstance(columns, Renaming):
        layout = find_layout(file, columns.own_headers, has_comments)
    else:
        layout = layout_without_header(file, columns)
    layout = layout._replace(has_comments=layout.has_comments or has_comments)
    return _cached_table(file, file.path.name, layout, columns)


@lru_cache(maxsize=4)
def _cached_table(file: InputFile, name: str, layout: Layout | None, columns: ColumnNames | None) -> Table:
    """Files with the same text are equal, so the name is an argument of its own. JSON has no layout."""
    if layout:
        table = Table(name, layout.delimiter, layout.headers, *split_rows(file, layout))
    else:
        table = Table(name, ",", *json_rows(file, None if isinstance(columns, Renaming) else columns))
    return replace(table, headers=columns.applied(name, table.headers)) if isinstance(columns, Renaming) else table


@dataclass(frozen=True)
class Column:
    """`header` is as the file has it, such as `Up Rate (Mbit/s)`. That has the `name` `up_rate`, and a `unit`."""

    table: Table
    index: int

    @property
    def header(self) -> str:
        return self.table.headers[self.index].strip()

    @property
    def name(self) -> str:
        return name_and_unit(self.header)[0]

    @property
    def unit(self) -> str:
        return name_and_unit(self.header)[1]

    @property
    def example(self) -> str:
        """One of the first cells: a number if there is one."""
        rows = self.table.rows[:_EXAMPLE_WITHIN_ROWS]
        cells = [row[self.index].strip() for row in rows]
        return max(cells, key=lambda cell: (unit_in(cell) is not None, bool(cell)), default="")

    @property
    def kind(self) -> Kind | None:
        """What the column measures, if its header or its cells have a unit."""
        return kind_of(unit_in(self.example) or self.unit)

    @cached_property
    def cells(self) -> list[str]:
        return self._uncached_cells()

    @property
    def gaps(self) -> Bools:
        """Which cells are blank, or have a mark such as `-` or `NA` in place of a value."""
        with suppress(ValueError):
            return np.isnan(self.plain_numbers)
        return np.fromiter(map(GAPS.__contains__, map(str.casefold, self.cells)), bool, len(self.cells))

    def _uncached_cells(self) -> list[str]:
        return list(map(str.strip, map(itemgetter(self.index), self.table.rows)))

    def values(self, reader: Reader, unit: str | None = None) -> tuple[Any, ...]:
        """Read every cell. A number's unit is its own, else `unit`, else the header's."""
        context = Context()
        unit = self._unit_for(reader, unit)
        values = []
        mistakes = []
        for line, cell in zip(self.table.lines, self.cells, strict=True):
            try:
                values.append(reader.read(self._as_written(cell, reader, unit), context))
            except ValueError as error:
                mistakes.append(Mistake((), f"{self.table.file}, line {line}, {quoted(self.header)}: {error}"))
                if len(mistakes) == _MOST_MISTAKES:
                    break
        if mistakes:
            raise ScenarioError(mistakes)
        return tuple(values)

    def floats(self, reader: Reader, unit: str | None = None) -> Floats:
        """Like `values`, as an array, and quick for a long column of plain numbers."""
        with suppress(ValueError):  # reading cell by cell finds the line and the cause
            numbers = self._scaled_at_once(reader, unit)
            if numbers is not None:
                return numbers
        return np.array(self.values(reader, unit), np.float64)

    @cached_property
    def plain_numbers(self) -> Floats:
        """The cells, if all are numbers without a unit. Otherwise this raises a ValueError with no remedy."""
        cells = self._uncached_cells()
        if self.table.delimiter == ",":
            with suppress(ValueError):
                return np.array(cells, np.float64)
        return plain_numbers(cells, lambda: self.table.decimal_marks)

    def _scaled_at_once(self, reader: Reader, unit: str | None) -> Floats | None:
        """Return the cells times what the number 1 is read as. None if that would differ from reading each."""
        numbers = self.plain_numbers
        unit = self._unit_for(reader, unit)
        for extreme in (numbers.min(), numbers.max()):
            reader.read(self._as_written(f"{extreme:.17e}", reader, unit), Context())  # refuses what is out of range
        one = reader.read(self._as_written("1", reader, unit), Context())
        two = reader.read(self._as_written("2", reader, unit), Context())
        if two != 2 * one or not np.isfinite(numbers).all():  # dBm does not scale
            return None
        if one >= 1:
            return np.asarray(numbers * one)
        divisor = round(1 / one)  # dividing by 1000 rounds but once
        return np.asarray(numbers / divisor) if 1 / divisor == one else None

    def _unit_for(self, reader: Reader, given: str | None) -> str:
        """Return the unit of the cells that have none: the one `given` in the scenario, or else the header's."""
        place = f"{self.table.file}: the header {quoted(self.header)}"
        own = self.unit
        if isinstance(reader, Text):
            if given:
                raise ValueError(f"{place} is over names, which have no unit; remove `unit`")
            return ""
        if isinstance(reader, Number | Whole):
            remarks = _DEGREE_REMARKS if isinstance(reader, Degrees) else _REMARKS
            units = {unit for unit in (given, own) if unit and unit.casefold() not in remarks}
            unfit = units - {PERCENT} if _takes_percent(reader) else units
            if unfit:
                raise ValueError(f"{place} is over plain numbers, which cannot be in {listing(unfit)}; convert them")
            return PERCENT if units else ""
        if own == "mJ" and self.header.isupper() and not given:
            raise ValueError(f"{place} may be in millijoules or megajoules; write it as `Battery (mJ)` or `(MJ)`")
        if given and own and given != own and not _is_same_unit(given, own, reader):
            raise ValueError(f"{place} is not in {quoted(given)}; drop one")
        return given or own

    def _as_written(self, cell: str, reader: Reader, unit: str) -> object:
        """Return a cell as a scenario would write it: with a decimal point, no thousands separators, and its unit."""
        if not cell:
            raise ValueError("the cell is empty; fill it in or delete the row")
        if isinstance(reader, Text):
            return cell
        cell = with_decimal_point(cell, lambda: self.table.decimal_marks)
        if cell.endswith(PERCENT) and _takes_percent(reader):
            cell = cell.removesuffix(PERCENT)
            unit = PERCENT
        try:
            number = float(cell)
        except ValueError:
            return cell
        if isinstance(reader, Number | Whole):
            return number / 100 if unit == PERCENT else number
        if not unit:
            remedy = "add one to the header or in `columns`, as in `time (s)` or `rate (Mbit/s)`"
            raise ValueError(f"{quoted(cell)} has no unit; {remedy}")
        return f"{cell} {unit}"


def _takes_percent(reader: Reader) -> bool:
    return isinstance(reader, Number) and not isinstance(reader, Degrees)


def _is_same_unit(unit: str, other: str, reader: Reader) -> bool:
    return bool(reader.read(f"1 {unit}", Context()) == reader.read(f"1 {other}", Context()))

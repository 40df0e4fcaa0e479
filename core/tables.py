"""CSV files, as people and spreadsheets save them."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Annotated, Any

import numpy as np

from .arrays import Floats
from .errors import Mistake, ScenarioError, listing, quoted, suggest
from .inputs import Input, InputFile
from .params import Params, setting
from .readers import Context, Name, Number, Reader, Text, Whole
from .units import is_unit

Cells = tuple[str, ...]
_HEADER_WITHIN_ROWS = 50
_MARKED = re.compile(r"[+-]?\d*[.,]\d+(?:[eE][+-]?\d+)?(?= |$)")  # a number with one point or comma
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # such as `1,500`, where that mark may set off thousands
# Thousands that cannot be decimals: set off by spaces, by a repeated mark, or by one mark before the other.
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([ \xa0\u202f'.,])\d{3}(?:\1\d{3})*((?!\1)[.,]\d+)?(?= \D|$)")
_BRACKETED = re.compile(r"(.*?)\s*[(\[]\s*(.+?)\s*[)\]]")
# Headers such as `rate_mbps` and `TIME (S)` spell their unit in one letter case.
_SPELLINGS = (
    "s sec seconds ms us min h bps kbps Mbps Gbps bit/s kbit/s Mbit/s Gbit/s Hz kHz MHz GHz m km "
    "W mW uW dBm J kJ mJ Wh mWh kWh MFLOPS GFLOPS TFLOPS MFLOP/s GFLOP/s TFLOP/s"
)
_SUFFIXES = {unit.lower(): unit for unit in _SPELLINGS.split()} | {"deg": ""}


def fold(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def name_and_unit(header: str) -> tuple[str, str]:
    """Return what a header or attribute is called, and its unit if it has one.

    >>> name_and_unit("Up Rate (Mbit/s)"), name_and_unit("time_ms"), name_and_unit("Samples")
    (('up_rate', 'Mbit/s'), ('time', 'ms'), ('samples', ''))
    """
    bracketed = _BRACKETED.fullmatch(header.strip())
    name, unit = bracketed.groups() if bracketed else re.sub(r"[\s-]+", "_", header.strip()).rpartition("_")[::2]
    if not (bracketed or (name and unit.lower() in _SUFFIXES)):
        return fold(header), ""
    # Where case seems to be meant, it stands: `MBps` is not `Mbps`, and `Battery (MJ)` is not in mJ.
    case_is_meant = not (unit.islower() or unit.isupper()) or (is_unit(unit) and not header.isupper())
    return fold(name), unit if case_is_meant else _SUFFIXES.get(unit.lower(), unit)


def _is_called(header: str, names: Sequence[str]) -> bool:
    return fold(header) in names or name_and_unit(header)[0] in names


@dataclass(frozen=True)
class Table:
    """The rows below a header, each with its line in the file. Blank rows are left out."""

    file: str
    delimiter: str
    headers: Cells
    lines: list[int]
    rows: list[Cells]

    def find(self, *names: str) -> "Column | None":
        """Return the column with the first of these names that the table has, in any letter case."""
        for name in map(fold, names):
            found = [at for at, header in enumerate(self.headers) if _is_called(header, [name])]
            if len(found) > 1:
                raise ValueError(f"{self.file} has two columns named {quoted(name)}; rename one")
            if found:
                return Column(self, found[0])
        return None

    def column(self, *names: str) -> "Column":
        if column := self.find(*names):
            return column
        raise ValueError(_no_column(self.file, names, self.headers))

    @cached_property
    def decimal_marks(self) -> set[str]:
        """The marks that numbers here show to be decimal, as `0,5` does and `1,500` does not."""
        numbers = (match[0] for row in self.rows for cell in row if (match := _MARKED.match(cell.strip())))
        shown = {"," if "," in number else "." for number in numbers if not _GROUPED.fullmatch(number)}
        return shown or (set() if self.delimiter == ";" else {"."})


def _no_column(file: str, names: Sequence[str], headers: Cells) -> str:
    others = f" (or {listing(names[1:])})" * (len(names) > 1)
    return f"{file} has no column {quoted(names[0])}{others}; {suggest(names[0], filter(None, headers))}"


@lru_cache(maxsize=4)
def read_table(file: InputFile, *names: str) -> Table:
    """Return the table whose header is the first row to hold one of the names."""
    text, wanted, tried = file.text.splitlines(keepends=True), [fold(name) for name in names], []
    for delimiter in ";\t,":
        reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
        # Tuples of text, unlike lists, are soon ignored by the garbage collector, which would take most of the time.
        rows, seen = ((reader.line_num, tuple(row)) for row in reader if any(map(str.strip, row))), []
        try:
            for _, (_, headers) in zip(range(_HEADER_WITHIN_ROWS), rows, strict=False):
                seen.append(headers)
                if any(_is_called(cell, wanted) for cell in headers) and not _holds_delimiter(headers):
                    return _below(file.path.name, delimiter, headers, list(rows))
        except csv.Error as error:
            raise ValueError(f"{file.path.name}, line {reader.line_num}: {error}; check its quotes") from None
        tried.append(max(seen[:5], key=len, default=()))
    widest = max(reversed(tried), key=len)
    raise ValueError(_no_column(file.path.name, names, widest))


def _holds_delimiter(headers: Cells) -> bool:
    """`time (s),rate (bit/s)`, split at semicolons, would pass for one header with a long unit."""
    return len(headers) == 1 and any(delimiter in headers[0] for delimiter in ";\t,")


def _below(file: str, delimiter: str, headers: Cells, rows: list[tuple[int, Cells]]) -> Table:
    if not rows:
        raise ValueError(f"{file} has no rows under its header; add some")
    for line, row in rows:
        if any(map(str.strip, row[len(headers) :])):
            raise ValueError(f"{file}, line {line}: more cells than the header has; quote any with a {delimiter!r}")
    return Table(file, delimiter, headers, [line for line, _ in rows], [row for _, row in rows])


@dataclass(frozen=True)
class Column:
    table: Table
    index: int

    @property
    def header(self) -> str:
        return self.table.headers[self.index].strip()

    @property
    def unit(self) -> str:
        return name_and_unit(self.header)[1]

    @cached_property
    def cells(self) -> list[str]:
        return [row[self.index].strip() if self.index < len(row) else "" for row in self.table.rows]

    def values(self, reader: Reader, unit: str | None = None) -> tuple[Any, ...]:
        """Read every cell. A number's unit is its own, else `unit`, else the header's."""
        context, own_unit = Context(), self.unit
        if unit and own_unit and unit != own_unit and not _same(unit, own_unit, reader):
            raise ValueError(f"{self.table.file}: the header {quoted(self.header)} is not in {quoted(unit)}; drop one")
        values, mistakes = [], []
        for line, cell in zip(self.table.lines, self.cells, strict=True):
            try:
                values.append(reader.read(self._raw(cell, reader, unit or own_unit), context))
            except ValueError as error:
                mistakes.append(Mistake((), f"{self.table.file}, line {line}, {quoted(self.header)}: {error}"))
                if len(mistakes) == 5:
                    break
        if mistakes:
            raise ScenarioError(mistakes)
        return tuple(values)

    def floats(self, reader: Reader, unit: str | None = None) -> Floats:
        """Like `values`, and quick for a long column of plain numbers, which all scale as 1 does."""
        try:
            numbers, context = np.array(self.cells, np.float64), Context()
            extremes = Column(self._rows_at({int(numbers.argmin()), int(numbers.argmax())}), self.index)
            one, two = (reader.read(self._raw(cell, reader, unit or self.unit), context) for cell in "12")
            extremes.values(reader, unit)
            # dBm does not scale, and between semicolons `1.500` may be thousands. Dividing by 1000 rounds but once.
            scales = two == 2 * one and (one >= 1 or 1 / round(1 / one) == one)
            if scales and np.isfinite(numbers).all() and self.table.delimiter == ",":
                return np.asarray(numbers * one if one >= 1 else numbers / round(1 / one))
        except ValueError:
            pass  # reading cell by cell finds the line and the cause
        return np.array(self.values(reader, unit), np.float64)

    def _rows_at(self, rows: set[int]) -> Table:
        table = self.table
        return replace(table, lines=[table.lines[at] for at in rows], rows=[table.rows[at] for at in rows])

    def _raw(self, cell: str, reader: Reader, unit: str) -> object:
        """Return a cell as a scenario would write it: with a decimal point, no thousands separators, and its unit."""
        if not cell:
            raise ValueError("the cell is empty; fill it in or delete the row")
        if isinstance(reader, Text):
            return cell
        cell = cell.replace("\N{MINUS SIGN}", "-")
        if (grouped := _THOUSANDS.match(cell)) and not _GROUPED.fullmatch(grouped[0]):
            cell = grouped[0].replace(grouped[1], "").replace(",", ".") + cell[grouped.end() :]
        elif "," in cell or ("." in cell and _GROUPED.fullmatch(cell.split()[0])):
            marks = self.table.decimal_marks
            if _GROUPED.fullmatch(cell.split()[0]) and marks != {"," if "," in cell else "."}:
                raise ValueError(
                    f"{quoted(cell)} may hold a decimal mark or a thousands separator; "
                    "save the file with commas between cells, decimal points and no thousands separators"
                )
            cell = cell.replace(",", ".", 1) if _MARKED.match(cell) else cell
        try:
            number = float(cell)
        except ValueError:
            return cell
        if isinstance(reader, Number | Whole):
            return number
        if not unit:
            raise ValueError(f"{quoted(cell)} has no unit; add one to the header, as in `time (s)` or `rate (Mbit/s)`")
        return f"{cell} {unit}"


def _same(unit: str, other: str, reader: Reader) -> bool:
    return bool(reader.read(f"1 {unit}", Context()) == reader.read(f"1 {other}", Context()))


class CsvColumn(Params):
    """One value a row, from a column of a CSV file."""

    csv: Annotated[InputFile, Input()] = setting(about="The file.")
    column: Name = setting(about="The column's header.")
    unit: Name | None = setting(None, about="The unit, where neither the header nor the cells give one.")

    def values(self, reader: Reader) -> tuple[Any, ...]:
        return read_table(self.csv, self.column).column(self.column).values(reader, self.unit)

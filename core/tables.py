"""Columns of CSV files, as people and spreadsheets save them."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from .errors import Mistake, ScenarioError, quoted, suggest
from .params import Params, setting
from .readers import Context, FilePath, Name, Number, Reader, Text, Whole

LARGEST_FILE_BYTES = 256 * 2**20
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def read_text(path: Path) -> str:
    """Return a UTF-8 file's text, or raise a ValueError that says why not."""
    try:
        if not path.is_file():
            raise ValueError(f"there is no file `{path}`; paths are relative to the scenario file")
        if path.stat().st_size > LARGEST_FILE_BYTES:
            raise ValueError(f"`{path.name}` is over the limit of {LARGEST_FILE_BYTES >> 20} MiB; shorten it")
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"`{path.name}` is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise ValueError(f"cannot read `{path}`: {error.strerror}") from None


def _fold(header: str) -> str:
    return re.sub(r"[\s_-]+", "_", header.strip().casefold())


@dataclass(frozen=True)
class Column:
    """The cells under one header, each with its line in the file."""

    file: str
    delimiter: str
    lines: list[int]
    cells: list[str]

    @staticmethod
    def find(path: Path, header: str) -> "Column":
        """The header row is the first that holds `header`, in any letter case. Blank rows are skipped."""
        text, tried = read_text(path).splitlines(keepends=True), []
        for delimiter in ";\t,":
            reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
            try:
                rows = [(reader.line_num, row) for row in reader if any(map(str.strip, row))]
            except csv.Error as error:
                raise ValueError(f"{path.name}, line {reader.line_num}: {error}; check its quotes") from None
            for at, (_, row) in enumerate(rows[:50]):
                if _fold(header) in (headers := [_fold(cell) for cell in row]):
                    if headers.count(_fold(header)) > 1:
                        raise ValueError(f"{path.name} has two columns named {quoted(header)}; rename one")
                    return Column._below(path.name, delimiter, rows[at + 1 :], headers.index(_fold(header)), len(row))
            tried.append(max((row for _, row in rows[:5]), key=len, default=[]))
        widest = max(reversed(tried), key=len)
        raise ValueError(f"{path.name} has no column {quoted(header)}; {suggest(header, widest)}")

    @staticmethod
    def _below(file: str, delimiter: str, rows: list[tuple[int, list[str]]], index: int, width: int) -> "Column":
        for line, row in rows:
            if any(map(str.strip, row[width:])):
                raise ValueError(f"{file}, line {line}: more cells than the header has; quote any with a {delimiter!r}")
        cells = [row[index].strip() if index < len(row) else "" for _, row in rows]
        return Column(file, delimiter, [line for line, _ in rows], cells)

    def with_decimal_points(self) -> list[str]:
        """Return the cells with decimal commas made points, unless `1,234` or `1.234` could be read two ways."""
        marked = [cell.split()[0] for cell in self.cells if "," in cell or "." in cell]
        plain = {mark for number in marked if not _GROUPED.fullmatch(number) for mark in ",." if mark in number}
        decimal = plain or ({"."} if self.delimiter != ";" else set())
        for line, cell in zip(self.lines, self.cells, strict=True):
            if ("," in cell and decimal != {","}) or ("." in cell and "." not in decimal):
                raise ValueError(
                    f"{self.file}, line {line}: {quoted(cell)} may hold a decimal mark or a thousands separator; "
                    "save the file with commas between cells, decimal points and no thousands separators"
                )
        return [cell.replace(",", ".") for cell in self.cells]


class CsvColumn(Params):
    """One value a row, from a column of a CSV file."""

    csv: Annotated[Path, FilePath()] = setting(about="The file.")
    column: Name = setting(about="The column's header.")
    unit: Name | None = setting(None, about="The unit of cells that have none of their own.")

    def values(self, reader: Reader, context: Context) -> tuple[Any, ...]:
        column = Column.find(self.csv, self.column)
        if not column.cells:
            raise ValueError(f"{column.file} has no rows under {quoted(self.column)}; add one for each device")
        values, mistakes = [], []
        cells = column.cells if isinstance(reader, Text) else column.with_decimal_points()
        for line, cell in zip(column.lines, cells, strict=True):
            try:
                values.append(reader.read(self._raw(cell, reader), context))
            except ValueError as error:
                mistakes.append(Mistake(("csv",), f"{column.file}, line {line}: {error}"))
        if mistakes:
            raise ScenarioError(mistakes[:10])
        return tuple(values)

    def _raw(self, cell: str, reader: Reader) -> object:
        if not cell:
            raise ValueError("the cell is empty; fill it in or delete the row")
        try:
            number = float(cell)
        except ValueError:
            return cell
        if isinstance(reader, Number | Whole):
            return number
        return f"{cell} {self.unit}" if self.unit else cell

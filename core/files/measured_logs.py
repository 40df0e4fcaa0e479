"""Logs of a real training: a row for each device and round, or a row for each step."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from ..arrays import Floats, Ints
from ..errors import listing, quoted, suggest
from ..inputs import InputFile
from ..notes import Columns
from ..readers import Number, Quantity, Reader, Whole
from ..units import Kind, kind_of
from .cells import GAPS
from .headers import fold, name_and_unit
from .logs import Owners
from .rosters import DEVICE_HEADERS
from .tables import Column, Table, read_table

PHASES = ("download", "compute", "upload")
_SPANS = ("round", *PHASES)
_STAMPS = ("start_s", "end_s", *(f"{span}_{edge}_s" for span in _SPANS for edge in ("start", "end")))
_READERS: dict[str, Reader] = {
    "round": Whole(),
    "samples": Number(),
    "energy_j": Quantity(Kind.ENERGY),
    **{f"{span}_s": Quantity(Kind.TIME) for span in _SPANS},
    **dict.fromkeys(_STAMPS, Quantity(Kind.TIME, "any")),
}
_TEXTS = ("device", "actor", "kind", "finished")
_FIELDS = (*_READERS, *_TEXTS)
# Unix times of the years 2001 to 2286 show their own unit.
_UNIX_UNITS = {9: "s", 12: "ms", 15: "us", 18: "ns"}


@dataclass(frozen=True)
class LogColumns:
    """`values` has an array for each field that the log gives: text, or numbers in SI units with NaN for a gap.

    `devices` are the names in its `device` or `actor` column, in the log's order.
    """

    values: dict[str, Any]
    devices: tuple[str, ...]
    columns: Columns


def read_measured_log(file: InputFile, mapping: Mapping[str, str]) -> LogColumns:
    """Read a log, or raise a ValueError.

    `mapping` gives the log's own header for some fields. Where that header has no unit, the field's is taken, so
    `compute_ms` may stand for `compute_s`.
    """
    mapped = {_field_to_map(name): (header, name_and_unit(name)[1]) for name, header in mapping.items()}
    table = read_table(file, mapped["round"][0] if "round" in mapped else "round")
    found = {field: _column_called(table, header) for field, (header, _) in mapped.items()}
    found = _columns_by_header(table, found) | found
    if "round" not in found:
        raise ValueError(f"{table.file} does not number its rounds; add a column `round`, or map one to it")
    values: dict[str, Any] = {}
    for field, column in found.items():
        unit = None
        if field in mapped and not column.kind:
            unit = _unit_in_camel_case(column.header, field) or mapped[field][1]
        if field in _TEXTS:
            values[field] = np.array(column.cells, object)
        elif field == "round":
            values[field] = _round_numbers(column)
        else:
            values[field] = _numbers(column, field, unit or None)
    owner = found.get("actor") or found.get("device")
    usage = table.usage({column.header: field for field, column in found.items()})
    return LogColumns(values, _names_in(owner) if owner else (), usage)


def _field_of(header: str) -> str | None:
    """Return the field that a header names. A bare `round` is the round's number, and with a unit its length.

    >>> _field_of("Upload (ms)"), _field_of("round"), _field_of("round_s"), _field_of("upload_mbps")
    ('upload_s', 'round', 'round_s', None)
    """
    name, unit = name_and_unit(header)
    if fold(header) in _FIELDS:
        return fold(header)
    for field, reader in _READERS.items():
        if isinstance(reader, Quantity) and name == field[:-2] and kind_of(unit) in (None, reader.kind):
            return field
    return name if name == "samples" else None


def _unit_in_camel_case(header: str, field: str) -> str | None:
    """Return the unit that a header's last word gives, if it is one for this field.

    >>> [_unit_in_camel_case(header, "compute_s") for header in ("fitTimeMs", "fitTimeS", "fitTime", "fitTimeJ")]
    ['ms', 's', None, None]
    """
    _, unit = name_and_unit(re.sub(r"(?<=[a-z\d])(?=[A-Z])", "_", header))
    reader = _READERS.get(field)
    return unit if isinstance(reader, Quantity) and kind_of(unit) is reader.kind else None


def _field_to_map(name: str) -> str:
    field = _field_of(name)
    if field is None:
        raise ValueError(f"{quoted(name)} is no column that fedtempo reads; {suggest(name, _FIELDS)}")
    return field


def _column_called(table: Table, header: str) -> Column:
    exact = [column for column in table.columns if fold(column.header) == fold(header)]
    return exact[0] if len(exact) == 1 else table.column(header)


def _columns_by_header(table: Table, mapped: Mapping[str, Column]) -> dict[str, Column]:
    """Return the columns that need no mapping."""
    found: dict[str, Column] = {}
    free = [column for column in table.columns if column not in mapped.values()]
    for column in free:
        field = _field_of(column.header)
        if field is None or field in mapped:
            continue
        if field in found:
            raise ValueError(f"{table.file} has {listing([found[field].header, column.header])}; keep one of them")
        found[field] = column
    if not {"device", "actor"} & {*found, *mapped}:
        named = [column for header in DEVICE_HEADERS for column in free if fold(column.header) == header]
        found |= {"device": named[0]} if named else {}
    return found


def _without_gaps(column: Column) -> tuple[list[int], Column]:
    rows = [row for row, cell in enumerate(column.cells) if cell.casefold() not in GAPS]
    return rows, column if len(rows) == len(column.cells) else Column(column.table.rows_at(rows), column.index)


def _names_in(column: Column) -> tuple[str, ...]:
    rows = [row for row, cell in enumerate(column.cells) if cell]
    named = Column(column.table.rows_at(rows), column.index)
    return Owners.of(named.table, named).labels


def _round_numbers(column: Column) -> Ints:
    numbers = column.floats(_READERS["round"])
    if (numbers % 1).any():
        column.values(_READERS["round"])  # names the line
    return numbers.astype(np.int64)


def _numbers(column: Column, field: str, unit: str | None) -> Floats:
    numbers = np.full(len(column.cells), np.nan)
    rows, filled = _without_gaps(column)
    if not rows:
        return numbers
    if field in _STAMPS and ":" in filled.cells[0]:
        numbers[rows] = [_date_s(filled, row) for row in range(len(rows))]
        return numbers
    if field in _STAMPS and not (unit or filled.kind):
        whole_digits = filled.cells[0].replace(",", ".").partition(".")[0]
        unit = _UNIX_UNITS.get(len(whole_digits) - 1)
    numbers[rows] = filled.floats(_READERS[field], unit)
    return numbers


def _date_s(column: Column, row: int) -> float:
    """Only differences count, so a date without a time zone is taken as UTC."""
    try:
        moment = datetime.fromisoformat(column.cells[row])
    except ValueError:
        place = f"{column.table.file}, line {column.table.lines[row]}, {quoted(column.header)}"
        remedy = "write seconds, or a date such as `2026-03-01 14:05:09.25`"
        raise ValueError(f"{place}: {quoted(column.cells[row])} is no time; {remedy}") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

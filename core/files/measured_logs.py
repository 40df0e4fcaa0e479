"""Logs of a real training: a row for each device and round, or a row for each step."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Floats, Ints
from ..errors import listing, quoted, suggest
from ..inputs import InputFile
from ..notes import Columns
from ..readers import Number, Quantity, Reader, Whole
from ..units import Kind, kind_of
from .headers import fold, name_and_unit
from .layouts import has_header
from .logs import Owners
from .records import is_json
from .rosters import DEVICE_HEADERS
from .stamps import DAY_S, ORDERS
from .tables import Column, Table, read_table
from .times import TimeKeys, holds_stamps, read_times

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
_HOW_TO_ORDER = "say which, by adding `({})` or `({})` to that header, or to its name in `--column`"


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
    table = _table(
        file, [header for header, _ in mapped.values()], mapped["round"][0] if "round" in mapped else "round"
    )
    found = {field: _column_called(table, header) for field, (header, _) in mapped.items()}
    found = _columns_by_header(table, found) | found
    if "round" not in found:
        raise ValueError(f"{table.file} does not number its rounds; add a column `round`, or map one to it")
    units: dict[str, str | None] = dict.fromkeys(found)
    for field, (_, unit) in mapped.items():
        if not found[field].kind:
            units[field] = _unit_in_camel_case(found[field].header, field) or unit or None
    rounds = _round_numbers(found["round"])
    values: dict[str, Any] = {"round": rounds, **_stamped_s(found, units, rounds)}
    for field, column in found.items():
        if field in _TEXTS:
            values[field] = np.array(column.cells, object)
        elif field not in values:
            values[field] = _numbers(column, field, units[field])
    owner = found.get("actor") or found.get("device")
    usage = table.usage({column.header: field for field, column in found.items()})
    return LogColumns(values, _names_in(owner) if owner else (), usage)


def _table(file: InputFile, mapped_headers: list[str], round_header: str) -> Table:
    """The columns of a log with no header are called by their numbers, from 1."""
    are_numbers = bool(mapped_headers) and all(header.isdecimal() and len(header) < 4 for header in mapped_headers)
    is_bare = not (is_json(file) or has_header(file))
    if are_numbers and is_bare:
        return read_table(file, columns=tuple(map(str, range(1, max(map(int, mapped_headers)) + 1))))
    try:
        return read_table(file, round_header, has_comments=True)
    except ValueError:
        if not is_bare:
            raise
    remedy = "add one, or name its columns by their numbers, as in `--column round=1 --column device=2`"
    raise ValueError(f"{file.path.name} has no header; {remedy}")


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
    rows = np.flatnonzero(~column.gaps).tolist()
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
    if rows and field in _STAMPS:
        numbers[rows] = read_times([filled], TimeKeys(unit), "any").values_s[0]
    elif rows:
        numbers[rows] = filled.floats(_READERS[field], unit)
    return numbers


def _stamped_s(columns: Mapping[str, Column], units: Mapping[str, str | None], rounds: Ints) -> dict[str, Floats]:
    """Return the fields that hold dates or clock times. Only differences count, so no zone means UTC."""
    filled = {field: _without_gaps(column) for field, column in columns.items() if field in _STAMPS}
    filled = {
        field: (rows, each) for field, (rows, each) in filled.items() if rows and holds_stamps(each, units[field])
    }
    if not filled:
        return {}
    remarks = {units[field] for field in filled}
    keys = TimeKeys(order=next(filter(remarks.__contains__, ORDERS), None))
    times = read_times([column for _, column in filled.values()], keys, how_to_order=_HOW_TO_ORDER)
    times_s = np.full((len(rounds), len(filled)), np.nan)
    for place, (rows, _) in enumerate(filled.values()):
        times_s[rows, place] = times.values_s[place]
    if times.clock.kind == "clock":  # each is on the day that puts it nearest to the one before
        order = np.argsort(rounds, kind="stable")
        in_order_s = times_s[order]
        is_given = ~np.isnan(in_order_s)
        in_order_s[is_given] = np.unwrap(in_order_s[is_given], period=DAY_S)
        times_s[order] = in_order_s
    return dict(zip(filled, times_s.T, strict=True))

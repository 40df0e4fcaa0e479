"""Logs that hold several series in one column, such as uploads and downloads, and the `where` key that picks one."""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import GetJsonSchemaHandler

from ..arrays import Floats, Ints
from ..errors import listing, quoted, suggest
from ..readers import NAME, Context, JsonSchema, ListOf, Reader
from .cells import GAPS
from .headers import PERCENT, unit_in, words_of
from .tables import Column, Table

Where = tuple[tuple[str, tuple[str, ...]], ...]  # each header, with the values whose rows are kept

_VALUES = ListOf(NAME, "[wlan0, eth0]")
_DIRECTION_WORDS = frozenset({"direction", "dir"})
_SERIES_WORDS = _DIRECTION_WORDS | {"interface", "iface", "operator", "operatorname", "carrier", "provider", "isp"}
_SERIES_WORDS |= {"sim", "modem", "flow", "stream", "host", "server", "ip", "imei"}
# Under another header, `up` and `down` may be a link's state, and `in` and `out` of doors.
_UP_OR_DOWN = (
    {"up", "u", "out", "outgoing", "outbound", "forward"},
    {"down", "d", "in", "incoming", "inbound", "reverse"},
)
_UPLINK_OR_DOWNLINK = (
    {"uplink", "upstream", "transmit", "send", "sent"},
    {"downlink", "downstream", "receive", "received"},
)
_NEARLY_ALL = 0.9


class _WhereReader(Reader):
    def read(self, raw: Any, context: Context) -> Where:
        if not (isinstance(raw, dict) and raw):
            raise ValueError(f"{quoted(raw)} chooses no rows; give a header and a value, as in `{{direction: upload}}`")
        return tuple(
            (NAME.read(header, context), _VALUES.read(values if isinstance(values, list) else [values], context))
            for header, values in raw.items()
        )

    def write(self, value: Where) -> Any:
        return {header: values[0] if len(values) == 1 else list(values) for header, values in value}

    def schema(self, handler: GetJsonSchemaHandler) -> JsonSchema:
        name = NAME.schema(handler)
        return {"type": "object", "additionalProperties": {"anyOf": [name, {"type": "array", "items": name}]}}


GivenWhere = Annotated[Where, _WhereReader()]


def rows_where(table: Table, where: Where | None) -> Table:
    """Return the rows that have one of the given values under each header, in any letter case."""
    for header, values in where or ():
        column = table.column(header)
        cells = list(map(str.casefold, column.cells))
        for value in values:
            if value.casefold() not in cells:
                remedy = suggest(value, filter(None, dict.fromkeys(column.cells)))
                raise ValueError(f"{table.file}: `where` finds no {quoted(value)} under {quoted(header)}; {remedy}")
        wanted = set(map(str.casefold, values))
        kept = table.rows_at([row for row, cell in enumerate(cells) if cell in wanted])
        table = replace(kept, chosen_by=(*table.chosen_by, column.header))
    return table


def refuse_several_series(others: list[Column], devices: Ints, times_s: Floats, values: Floats, of_rates: bool) -> None:
    """Refuse a log in which one of the `others`, the columns that are not read, tells one device's series apart.

    A label that changes now and then, as a cell's or a state's does, belongs to one series.
    """
    order = np.lexsort((times_s, devices))
    is_same_device = np.diff(devices[order]) == 0
    values = values.reshape(len(order), -1)[order]
    disagrees = is_same_device & (np.diff(times_s[order]) == 0) & np.diff(values, axis=0).any(axis=1)
    for column in others if of_rates or disagrees.any() else ():
        is_named_so = not _SERIES_WORDS.isdisjoint(words_of(column.header))
        if column.kind or (unit_in(column.example) in ("", PERCENT) and not (is_named_so and of_rates)):
            continue
        number_of = {label: number for number, label in enumerate(dict.fromkeys(column.cells))}
        labels = [label for label in number_of if label.casefold() not in GAPS]
        if len(labels) < 2:
            continue
        numbers = np.fromiter(map(number_of.__getitem__, column.cells), np.int64)[order]
        changes = is_same_device & (np.diff(numbers) != 0)
        recur = len(labels) <= len(order) / 2
        # Each device may pass through every label once, and then come back to its first.
        comes_back = changes.sum() > max(2, len(labels) - 1) * (len(order) - is_same_device.sum())
        take_turns = comes_back and changes.sum() >= (0.25 if is_named_so else _NEARLY_ALL) * is_same_device.sum()
        if recur and _share_times(numbers, changes & disagrees):
            raise _several(column, labels, "share their times")
        if of_rates and _has_both_directions(column, labels):
            raise _several(column, labels, "are of both directions")
        if of_rates and recur and take_turns:
            raise _several(column, labels, "take turns")


def _share_times(numbers: Ints, clashes: Any) -> bool:
    """Return whether some label's rows nearly all have the time of another label's, and a different value."""
    is_clashing = np.append(clashes, False) | np.append(False, clashes)
    counts = np.bincount(numbers)
    return bool(((counts > 2) & (np.bincount(numbers, is_clashing) >= _NEARLY_ALL * counts)).any())


def _has_both_directions(column: Column, labels: list[str]) -> bool:
    words = {word for label in labels[:20] for word in words_of(label)}
    ups, downs = _UPLINK_OR_DOWNLINK
    if not _DIRECTION_WORDS.isdisjoint(words_of(column.header)):
        ups, downs = ups | _UP_OR_DOWN[0], downs | _UP_OR_DOWN[1]
    return bool(words & ups and words & downs)


def _several(column: Column, labels: list[str], sign: str) -> ValueError:
    found = f"{column.table.file} seems to hold several series: under {quoted(column.header)}, {listing(labels)} {sign}"
    return ValueError(f"{found}; {how_to_choose(column)}, or, if they are one, list `columns` without that column")


def how_to_choose(column: Column) -> str:
    label = next((cell for cell in column.cells if cell), "VALUE")
    return f"choose rows, as with {quoted(f'where: {{{column.name}: {label}}}')}"

"""Tables of the periods in which devices were online."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..errors import quoted
from ..inputs import InputFile
from ..readers import Quantity
from ..units import Kind, kind_of
from .headers import PERCENT
from .logs import Outline, Owners, device_column
from .lost_times import refuse_leap
from .stamps import DAY_S
from .tables import Column, Table
from .timed_tables import LogKeys, may_be_devices, on_their_dates, other_columns, past_midnight, read_log_table
from .times import read_times

PERIOD = Quantity(Kind.TIME, least=0.1)
_START_HEADERS = ("start", "start_time")
_END_HEADERS = ("end", "end_time")
_STATE_HEADERS = ("state", "status", "online", "available", "availability")
_OFFLINE = frozenset({"offline", "off", "down", "unavailable", "false", "no", "0"})


class AvailabilityLog(NamedTuple):
    """For each row of the file: its device's number, and the logged times at which it came online and left.

    `periods_s` has each device's period, where a column gives those.
    """

    outline: Outline
    devices: Ints
    starts_s: Floats
    ends_s: Floats
    periods_s: Floats | None = None

    def within_the_day_from(self, zero_s: float) -> "AvailabilityLog":
        """Return a daily timetable with its spells moved into one day, and cut at its end; other logs as they are."""
        if self.outline.clock.kind != "clock":
            return self
        firsts_s = np.full(self.devices.max() + 1, np.inf)
        np.minimum.at(firsts_s, self.devices, self.starts_s)
        if (self.ends_s - firsts_s[self.devices] > DAY_S).any():
            return self
        starts_s = (self.starts_s - zero_s) % DAY_S
        ends_s = starts_s + self.ends_s - self.starts_s
        cut = np.flatnonzero(ends_s > DAY_S)
        return self._replace(
            devices=np.append(self.devices, self.devices[cut]),
            starts_s=zero_s + np.append(starts_s, np.zeros(len(cut))),
            ends_s=zero_s + np.append(np.minimum(ends_s, DAY_S), ends_s[cut] - DAY_S),
        )


@lru_cache(maxsize=8)
def read_availability_log(file: InputFile, keys: LogKeys, period_column: str | None = None) -> AvailabilityLog:
    """Read a table with `device`, `start` and `end`, or raise a ValueError."""
    table = read_log_table(file, keys, _START_HEADERS, "device, start, end")
    start = table.column(*_START_HEADERS)
    end = table.column(*_END_HEADERS)
    owners = Owners.of(table, device_column(table))
    columns, used = on_their_dates([start, end])
    times = read_times(columns, keys.times._replace(two_parts="hh:mm"))
    starts_s, ends_s = times.values_s
    if used or times.clock.kind == "clock":  # a spell may last past midnight
        lengths_s = ends_s - starts_s + DAY_S * ((ends_s < starts_s) & (starts_s - ends_s < DAY_S))
        starts_s = starts_s if used else past_midnight(times, owners.numbers)
        ends_s = starts_s + lengths_s
    backwards = np.flatnonzero(ends_s < starts_s)
    if backwards.size:
        raise ValueError(f"{table.file}, line {table.lines[backwards[0]]}: `end` is before `start`; swap them")
    refuse_leap(table, starts_s, times.clock.kind == "dates")
    _refuse_offline_rows(table)
    used |= {start.header: "start", end.header: "end"}
    periods_s = None
    if period_column:
        periods_s = _periods_s(table.column(period_column), owners, keys.times.unit)
        used[table.column(period_column).header] = "repeat"
    if not (owners.labels or keys.are_all_listed):
        _refuse_unnamed_devices(table, used)
    outline = Outline.of(file, table, owners, times._replace(values_s=[starts_s, ends_s]), used)
    return AvailabilityLog(outline, owners.numbers, starts_s, ends_s, periods_s)


def _periods_s(column: Column, owners: Owners, time_unit: str | None) -> Floats:
    """Return each device's period, which all of its rows must agree on."""
    unit = time_unit if time_unit and kind_of(time_unit) and not column.kind else None
    of_rows_s = column.floats(PERIOD, unit)
    periods_s = np.empty(owners.numbers.max() + 1)
    periods_s[owners.numbers] = of_rows_s
    differing = np.flatnonzero(periods_s[owners.numbers] != of_rows_s)
    if differing.size:
        place = f"{column.table.file}, line {column.table.lines[differing[0]]}"
        raise ValueError(f"{place}: {quoted(column.header)} differs in this device's other rows; make them agree")
    return periods_s


def _refuse_unnamed_devices(table: Table, used: dict[str, str]) -> None:
    """Spells of several devices look like those of one, so a varying column with no unit may name them."""
    for column in other_columns(table, used):
        is_measured = column.kind or column.unit == PERCENT or column.name in ("duration", *_STATE_HEADERS)
        if not is_measured and len(set(column.cells)) > 1:
            raise may_be_devices(column)


def _refuse_offline_rows(table: Table) -> None:
    states = [column for column in table.columns if column.name in _STATE_HEADERS]
    for column in states:
        for line, cell in zip(table.lines, column.cells, strict=True):
            if cell.casefold() in _OFFLINE:
                found = f"{table.file}, line {line}: {quoted(column.header)} is {quoted(cell)}"
                raise ValueError(f"{found}, but every row is a spell online; delete the others, or that column")

"""The table of a log: its column of times, its rows without a value, and columns that may hide several devices."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints, groups
from ..errors import listing, quoted
from ..inputs import InputFile
from .headers import TIME_HEADERS
from .layouts import has_header
from .lost_times import refuse_leap
from .naming import ColumnNames
from .records import is_json
from .series import Where, how_to_choose, rows_where
from .stamps import is_stamp
from .tables import Column, Table, read_table
from .times import TimeKeys, Times, read_times

LOG_TIME_HEADERS = (*TIME_HEADERS, "datetime", "date_time", "time_stamp", "ts", "unix_time", "elapsed", "date")
_NUMBER_OF_SECONDS = re.compile(r"[-+]?[\d.,]+(?:[eE][-+]?\d+)?(?: ?[^\W\d]+)?")


class LogKeys(NamedTuple):
    """What a scenario says of how to read a log's table."""

    columns: ColumnNames | None = None
    times: TimeKeys = TimeKeys()
    where: Where | None = None

    @property
    def are_all_listed(self) -> bool:
        """Whether `columns` is a list, so that any column which it leaves out is left out on purpose."""
        return isinstance(self.columns, tuple)

    @property
    def given(self) -> list[str]:
        """The keys that it has."""
        values = (self.columns, self.times.unit, self.times.order, self.times.zone, self.where)
        keys = ("columns", "time_unit", "date_order", "time_zone", "where")
        return [key for key, value in zip(keys, values, strict=True) if value]

    def refuse_any(self, file: InputFile, format_name: str) -> None:
        """Raise a ValueError if there are any, for a file that is no table."""
        if self.given:
            raise ValueError(
                f"{file.path.name} is read as {format_name}, and as no table; remove {listing(self.given)}"
            )


def read_log_table(file: InputFile, keys: LogKeys, headers: tuple[str, ...], example: str) -> Table:
    """Return the table that has one of these headers. `example` is a value of `columns` for the message."""
    return rows_where(_whole_table(file, keys, headers, example), keys.where)


def _whole_table(file: InputFile, keys: LogKeys, headers: tuple[str, ...], example: str) -> Table:
    if not (keys.columns or is_json(file)):
        try:
            return read_table(file, *headers, has_comments=True)
        except ValueError as error:
            if not has_header(file):
                remedy = f"name its columns in order, as in `columns: [{example}]`"
                raise ValueError(f"{file.path.name} has no header; {remedy}") from None
            if " has no column " in str(error):
                raise ValueError(f"{error}; `columns: {{{headers[0]}: HEADER}}` names another") from None
            raise
    return read_table(file, *headers, columns=keys.columns, has_comments=True)


def without_gaps(table: Table, columns: list[Column]) -> tuple[Table, str]:
    """Return the rows that have a value in these columns, and a remark on the others for the list of columns read."""
    is_gap = np.any([column.gaps for column in columns], axis=0)
    if is_gap.all():
        raise ValueError(f"{table.file} has no value under {quoted(columns[0].header)}; fill it in, or name another")
    if not is_gap.any():
        return table, ""
    _refuse_broken_rows(table.rows_at(np.flatnonzero(is_gap).tolist()).column(*LOG_TIME_HEADERS))
    return table.rows_at(np.flatnonzero(~is_gap).tolist()), f"; {is_gap.sum():,} of {len(is_gap):,} rows have none"


def _refuse_broken_rows(time: Column) -> None:
    """A row that has lost a separator also seems to lack its value, but has more than a time in that column."""
    for line, cell in zip(time.table.lines, time.cells, strict=True):
        if cell and not (_NUMBER_OF_SECONDS.fullmatch(cell) or is_stamp(cell)):
            place = f"{time.table.file}, line {line}, {quoted(time.header)}"
            raise ValueError(f"{place}: {quoted(cell)} is no time; check the row's separators, or delete it")


def on_their_dates(columns: list[Column]) -> tuple[list[Column], dict[str, str]]:
    """Return columns of clock times joined to the table's column `date` or `day`, if any; and that column's use."""
    table = columns[0].table
    date = table.find("date", "day")
    if not date or date in columns or not all(is_stamp(column.example) for column in columns):
        return columns, {}
    if not all(is_stamp(f"2000-01-01 {column.example}") for column in columns):  # they have dates of their own
        return columns, {}
    if date.name == "day" and len(set(date.cells)) == 1 and not is_stamp(date.example):
        return columns, {}
    days = {cell: re.sub(r"[ T]00?:00(?::00)?$", "", cell) for cell in set(date.cells)}  # a spreadsheet adds midnight
    joined = [map(" ".join, zip(map(days.__getitem__, date.cells), column.cells, strict=True)) for column in columns]
    headers = tuple(f"{column.name} ({date.unit})" if date.unit else column.header for column in columns)
    dated = replace(table, headers=headers, rows=list(zip(*joined, strict=True)))
    return dated.columns, {date.header: "time"}


def row_times(table: Table, keys: TimeKeys, devices: Ints) -> tuple[Times, dict[str, str]]:
    """Return each row's time, and the headers that gave it."""
    time = table.column(*LOG_TIME_HEADERS)
    columns, used = on_their_dates([time])
    times = read_times(columns, keys)
    (times_s,) = times.values_s
    if times.clock.kind == "clock":
        if time.name == "date":
            raise ValueError(
                f"{table.file}: {quoted(time.example)} could be a date or a clock time; write the year whole"
            )
        times_s = past_midnight(times, devices)
    refuse_leap(table, times_s, times.clock.kind == "dates")
    if (
        not times.has_seconds
        and times.clock.kind == "dates"
        and ((np.diff(times_s) == 0) & (np.diff(devices) == 0)).any()
    ):
        found = f"{table.file}: times such as {quoted(time.example)} repeat, and have no seconds"
        raise ValueError(f"{found}; a spreadsheet may have dropped them, so give the logger's own file")
    return times._replace(values_s=[times_s]), {**used, time.header: "time"}


def past_midnight(times: Times, devices: Ints) -> Floats:
    """Return the first column's clock times with a day added wherever a device's go back by over half a day.

    A device whose first time is over half a day before the log's first row starts on the next day.
    Minutes and seconds have a `cycle_s` of an hour in place of the day.
    """
    times_s = times.values_s[0].copy()
    first_s = times_s[0]
    cycle_s = times.cycle_s
    if times_s.max() > cycle_s and not times.clock.zone:  # a stopwatch's
        return times_s
    for _, rows in groups(devices):
        steps_s = np.diff(times_s[rows], prepend=first_s)
        times_s[rows] += cycle_s * np.cumsum(steps_s < -cycle_s / 2)
    return times_s


def other_columns(table: Table, used: Collection[str]) -> list[Column]:
    """Return the columns that have a header and are not read."""
    return [column for column in table.columns if column.header and column.header not in (*used, *table.chosen_by)]


def refuse_devices_side_by_side(others: list[Column], times_s: Floats) -> None:
    """Refuse a log of no named devices in which most times repeat, and some column tells their rows apart."""
    _, moments, counts = np.unique(times_s, return_inverse=True, return_counts=True)
    if 2 * counts[counts > 1].sum() <= len(times_s):
        return
    for column in others:
        is_of_labels = len(set(column.cells)) <= max(len(times_s) / 2, counts.max())
        if is_of_labels and len(set(zip(moments.tolist(), column.cells, strict=True))) == len(times_s):
            raise may_be_devices(column)


def may_be_devices(column: Column) -> ValueError:
    """Return the error for a column that seems to tell devices apart, in a log that names none."""
    remedy = f"if so, write `columns: {{device: {column.header}}}`; if not, {how_to_choose(column)}"
    remedy += ", or remove that column, or list `columns` without it"
    found = f"{column.table.file} does not say which device each row is of, and {quoted(column.header)} may"
    return ValueError(f"{found}; {remedy}")

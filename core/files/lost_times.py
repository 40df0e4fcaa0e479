"""Times that a spreadsheet has rewritten, or that a clock gave before it was set."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..errors import quoted
from .stamps import DAY_S
from .tables import Column, Table

DAY_UNITS = ("d", "day", "days")
_SPREADSHEET_DAYS = range(36_526, 54_789)  # the years 2000 to 2049, in days since 1900
_DAYS_TO_1970 = 25_569
_DAY = re.compile(r"(\d{5})(?:[.,](\d+))?")
_ROUNDED = re.compile(r"\d(?:[.,]\d{1,8})?[eE]\+?(?:0?9|1\d)")  # a Unix time needs ten digits to show its seconds
_MONTH_S = 31 * DAY_S
_YEAR_S = 366 * DAY_S
_UNIX_2001_S = 1e9


def refuse_rounded(column: Column) -> None:
    """Refuse Unix times such as `1.77348E+12`. Times that count from 0 differ in their first digits, and pass."""
    if not (_ROUNDED.fullmatch(column.example) and all(map(_ROUNDED.fullmatch, column.cells))):
        return
    numbers = [float(cell.replace(",", ".")) for cell in column.cells]
    if len(numbers) > 1 and min(numbers) > 0.97 * max(numbers):
        found = f"{column.table.file}, {quoted(column.header)}: times such as {quoted(column.example)} are rounded"
        remedy = "give the logger's own file, or format the column as a number before saving it"
        raise ValueError(f"{found}, as a spreadsheet does to long numbers, and have lost their seconds; {remedy}")


def is_spreadsheet_day(cell: str) -> bool:
    day = _DAY.fullmatch(cell)
    return bool(day and int(day[1]) in _SPREADSHEET_DAYS)


def refuse_days_as_seconds(column: Column, unit: str) -> None:
    """Refuse a spreadsheet's days that have no unit, or that as seconds would all fall within one."""
    if not is_spreadsheet_day(column.example) or column.example.isdigit():
        return
    span = np.inf
    with suppress(ValueError):
        span = float(np.ptp(column.plain_numbers))
    if not unit or (unit == "s" and 0 < span < 1):
        found = f"{column.table.file}, {quoted(column.header)}: {quoted(column.example)} looks like a spreadsheet's day"
        remedy = "if so, give it the unit `d`, in the header or as `time_unit`"
        raise ValueError(f"{found}, counted from 1900; {remedy}; if not, give {'them in ms' if unit else 'its own'}")


def days_as_dates(column: Column) -> Column:
    """Return a spreadsheet's days as dates, rounded to what their digits can show: five decimals give the second."""
    table = column.table
    for line, cell in zip(table.lines, column.cells, strict=True):
        if not is_spreadsheet_day(cell):
            found = f"{table.file}, line {line}: {quoted(cell)} is no spreadsheet's day of the years 2000 to 2049"
            raise ValueError(f"{found}; correct it, or give other times in `h` or `s`")
    days = np.array([cell.replace(",", ".") for cell in column.cells], np.float64)
    decimals = max(map(len, column.cells)) - len("46095.")
    if 0 < decimals < 5 and (days * 1440 % 1).round(6).any() and len(set(days)) < len(days):
        found = f"{table.file}: days such as {quoted(column.example)} repeat, and have too few decimals to show seconds"
        raise ValueError(f"{found}; save them with more")
    times_s = ((days - _DAYS_TO_1970) * DAY_S).round(np.clip(decimals - 5, 0, 3))
    dates = (times_s * 1000).round().astype(np.int64).astype("M8[ms]").astype(str).tolist()
    return replace(table, headers=(column.name,), rows=list(zip(dates))).columns[0]


def refuse_leap(table: Table, times_s: Floats, has_dates: bool) -> None:
    """Refuse a gap that dwarfs the rest of a dated log: one of over a year, or of a month beside a few stray rows."""
    if np.ptp(times_s) <= _MONTH_S or not (has_dates or np.median(times_s) > _UNIX_2001_S):
        return
    distinct_s = np.unique(times_s)
    steps_s = np.diff(distinct_s)
    usual_s = min(float(np.quantile(steps_s, 0.5, method="lower")), DAY_S)
    rest_s = steps_s[steps_s <= max(_MONTH_S, 1000 * usual_s)].sum()
    widest = int(steps_s.argmax())
    is_before = times_s <= distinct_s[widest]
    are_first = 2 * is_before.sum() <= len(times_s)
    strays = np.count_nonzero(is_before == are_first)
    if steps_s[widest] > max(10 * rest_s, _MONTH_S if strays <= max(1, len(times_s) / 20) else _YEAR_S):
        row = int((times_s == distinct_s[widest + (not are_first)]).argmax())
        gap = f"{steps_s[widest] / DAY_S:,.0f} days {'before' if are_first else 'after'} the rest of the log"
        which = "it" if strays == 1 else f"the {strays:,} rows on that side of the gap"
        found = f"{table.file}, line {table.lines[row]}: this time is {gap}, as if a clock was not set"
        raise ValueError(f"{found}; correct or delete {which}")

"""Dates and clock times as loggers write them, such as `2030-03-04T08:00:00Z` or `2030.03.04_08.00.00`.

A cell's *shape* is its text with every digit as 0. A long column has few shapes, so each is matched once, and the
digits of all its cells are then read together. Libraries either guess cell by cell, or need to be told one format.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints, groups
from ..errors import quoted

DAY_S = 86_400
ORDERS = {"day-first": "dmy", "month-first": "mdy", "year-first": "ymd"}
_MONTHS = "january february march april may june july august september october november december"
# In hours east of Greenwich. Names such as `CST`, `IST` and `BST` stand for several zones.
_ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "KST": 9}
_ZONES |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AEST": 10, "AEDT": 11}
_LARGEST_OFFSET_H = 14

# `:50` could be 50 or 500 ms, and `-0500` is a zone.
_FRACTION = r"(?:(?:[.,]|(?!-\d{4}\b)[:_-](?=\d{3}))(?P<fraction>\d{1,12}))?"
_NOON = r"(?:\s?(?P<noon>[AP])\.?M\b\.?)?"
_CLOCK = rf"(?P<hour>\d\d?)(?P<mark>[:._-])(?P<minute>\d\d?)(?:(?P=mark)(?P<second>\d\d?){_FRACTION})?{_NOON}"
_PACKED_CLOCK = rf"(?P<hour>\d\d)(?P<minute>\d\d)(?:(?P<second>\d\d){_FRACTION})?"
_OFFSET = r"(?:UTC|GMT)?(?P<sign>[+-])(?P<zone_hours>\d\d?)(?::?(?P<zone_minutes>\d\d))?(?:\s[A-Z]+|\s?[(\[].*[)\]])?"
_ZONE = rf"(?:\s?(?:{_OFFSET}|(?P<zone>Z|[A-Z]{{3,5}})))?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+)?"
_MONTH = r"(?P<month>[a-z]{3,9})\.?"
_DAY = r"(?P<first>\d\d?)(?:st|nd|rd|th)?"
_THEN = r"(?:,?\s+(?:at\s|-\s)?|[T_:.@-])"
_DATES = (
    r"(?P<first>\d{4})[-/._: 年]\s?(?P<middle>\d\d?)[-/._: 月]\s?(?P<last>\d\d?)[.日]?",
    r"(?P<first>\d\d?)[-/._ ]\s?(?P<middle>\d\d?)[-/._ ]\s?(?P<last>\d{4}|\d\d)",
    r"(?P<first>\d{4})(?P<middle>\d\d)(?P<last>\d\d)",
    rf"(?P<first>\d{{1,4}})(?:st|nd|rd|th|\.)?[-/ ]?{_MONTH}[-/ ,]*(?P<last>\d{{1,4}})",
    rf"{_MONTH}[-/ ]+{_DAY}[-/ ,]+(?P<last>\d{{4}})",
)
_FORMS = (
    rf"(?:(?P<days>\d{{1,5}})\sdays?,?\s)?(?P<hour>\d{{1,4}}):(?P<minute>\d\d)(?::(?P<second>\d\d){_FRACTION})?{_NOON}{_ZONE}",
    r"(?P<hour>\d{1,4}):(?P<minute>\d\d)[.,](?P<minute_fraction>\d{1,9})",  # two parts, as in a spreadsheet's `mm:ss.0`
    r"(?P<hour>\d\d?)(?P<mark>[._-])(?P<minute>\d\d)(?P=mark)(?P<second>\d\d)(?:[.,](?P<fraction>\d{3,12}))?",
    *(rf"{_WEEKDAY}{date}(?:{_THEN}{_CLOCK}{_ZONE})?" for date in _DATES),
    *(rf"{date}[T_ -]?{_PACKED_CLOCK}{_ZONE}" for date in (_DATES[0], _DATES[2])),
    rf"{_WEEKDAY}{_MONTH}\s+{_DAY}\s{_CLOCK}{_ZONE}\s(?P<last>\d{{4}})",  # as `date` and C's `ctime` print it
)
_AS_ZEROS = str.maketrans("123456789\N{NARROW NO-BREAK SPACE}\N{NO-BREAK SPACE}", "000000000  ")
_EXAMPLE = "write seconds, or a date such as `2030-03-04 08:00:00.25`"


class BadStampError(ValueError):
    """The cell in `row` cannot be read. The message has the cause and the remedy."""

    def __init__(self, row: int, message: str) -> None:
        super().__init__(message)
        self.row = row


class Stamps(NamedTuple):
    """`wall_s` is what the clock showed: seconds since 1970 or, with no date, since midnight.

    `offsets_s` is how far that is ahead of UTC; NaN where the cell does not say.
    """

    wall_s: Floats
    offsets_s: Floats
    has_dates: bool
    has_seconds: bool
    has_noon: bool  # AM or PM
    unknown_zones: set[str]
    order: str | None  # of day, month and year


class _Shape(NamedTuple):
    """The `rows` that have one shape. `number` gives a part of each, such as `hour`; zeros if they lack it."""

    rows: Ints
    parts: dict[str, str | None]
    number: Callable[[str], Ints]


def is_stamp(cell: str) -> bool:
    """Return whether a cell has the shape of a date or a clock time.

    >>> [is_stamp(cell) for cell in ("4 Mar 2030 8:00 PM", "08:00:00", "20300304T080000Z", "1.000.000", "20300304")]
    [True, True, True, False, False]
    """
    return not re.fullmatch(r"\d+(?:[.,]\d+)?", cell) and _match(cell.translate(_AS_ZEROS)) is not None


def read_stamps(cells: list[str], order: str | None, how_to_order: str) -> Stamps:
    """Read cells, or raise a `BadStampError`. `how_to_order` is the remedy for a date that reads in two ways."""
    shapes = _shapes(cells)
    has_dates = "last" in shapes[0].parts
    wall_s = np.zeros(len(cells))
    offsets_s = np.full(len(cells), np.nan)
    for shape in shapes:
        if ("last" in shape.parts) != has_dates:
            row = int(shape.rows[0])
            raise BadStampError(
                row, f"only one of {quoted(cells[0])} and {quoted(cells[row])} has a date; give both one"
            )
        wall_s[shape.rows] = _time_of_day_s(shape, cells)
        offsets_s[shape.rows] = _offset_s(shape, cells)
    if has_dates:
        days, order = _days_in_the_one_order(shapes, cells, order, how_to_order)
        wall_s += days * DAY_S
    found = {name for shape in shapes for name, part in shape.parts.items() if part}
    if {"second", "minute_fraction"} <= found:
        row = next(int(shape.rows[0]) for shape in shapes if "minute_fraction" in shape.parts)
        raise BadStampError(
            row, f"{quoted(cells[row])} has two parts, and other times have three; give all their hours"
        )
    unknown_zones = {(shape.parts.get("zone") or "Z").upper() for shape in shapes} - _ZONES.keys()
    return Stamps(wall_s, offsets_s, has_dates, "second" in found, "noon" in found, unknown_zones, order)


@lru_cache(maxsize=1024)
def _match(shape: str) -> re.Match[str] | None:
    if len(shape) > 100:
        return None
    matches = (re.fullmatch(form, shape, re.IGNORECASE | re.ASCII) for form in _FORMS)
    return next((match for match in matches if match and _month(match.groupdict()) != 0), None)


def _month(parts: dict[str, str | None]) -> int | None:
    """Return the number of a month that is given by its name; 0 if that is no month's."""
    name = parts.get("month")
    if not name:
        return None
    return next((number for number, month in enumerate(_MONTHS.split(), 1) if month.startswith(name.lower())), 0)


def _shapes(cells: list[str]) -> list[_Shape]:
    text = "\0".join(cells)
    texts = text.translate(_AS_ZEROS).split("\0")
    if len(texts) != len(cells):
        raise BadStampError(next(row for row, cell in enumerate(cells) if "\0" in cell), f"this is no time; {_EXAMPLE}")
    digits = np.frombuffer(text.encode("ascii", "replace"), np.uint8) - np.uint8(ord("0"))
    starts = np.append(0, np.flatnonzero(digits == 256 - ord("0")) + 1)
    numbering = {shape: number for number, shape in enumerate(dict.fromkeys(texts))}
    numbers = np.fromiter(map(numbering.__getitem__, texts), np.int64, len(texts))

    def shape_at(rows: Ints) -> _Shape:
        match = _match(texts[rows[0]])
        if not match:
            found = quoted(cells[rows[0]]) if cells[rows[0]] else "an empty cell"
            raise BadStampError(int(rows[0]), f"{found} is no time; {_EXAMPLE}")
        parts = match.groupdict()
        own_starts = starts[rows]

        def number(part: str) -> Ints:
            value = np.zeros(len(rows), np.int64)
            for place in range(*match.span(part)) if parts.get(part) else ():
                value = 10 * value + digits[own_starts + place]
            return value

        return _Shape(rows, parts, number)

    return [shape_at(rows) for _, rows in groups(numbers)]


def _time_of_day_s(shape: _Shape, cells: list[str]) -> Floats:
    """With no date, hours may go past 24, as a stopwatch's do."""
    hour, minute, second = map(shape.number, ("hour", "minute", "second"))
    noon = shape.parts.get("noon")
    is_wrong = (minute > 59) | (second > 60)
    if noon:
        is_wrong |= hour > 12
        hour = hour % 12 + 12 * (noon in "Pp")
    elif "last" in shape.parts:
        is_wrong |= hour > 24
        # Some loggers call a day's first hour 24, and timetables the next day's.
        is_in_doubt = (hour == 24) & (minute + second + shape.number("fraction") > 0)
        _refuse_any(is_in_doubt, shape, cells, "could be on that day or on the next; write its hour as `00`")
    _refuse_any(is_wrong, shape, cells, "is no time of day; correct it")
    fraction_s = shape.number("fraction") / 10 ** len(shape.parts.get("fraction") or "")
    fraction_s += 60 * shape.number("minute_fraction") / 10 ** len(shape.parts.get("minute_fraction") or "")
    return np.asarray(shape.number("days") * DAY_S + hour * 3600 + minute * 60 + second + fraction_s)


def _offset_s(shape: _Shape, cells: list[str]) -> Floats | float:
    if not shape.parts.get("sign"):
        return 3600 * _ZONES.get((shape.parts.get("zone") or "").upper(), np.nan)
    hours, minutes = map(shape.number, ("zone_hours", "zone_minutes"))
    fault = "ends in no zone's offset; if that is a fraction of a second, write it after a point"
    _refuse_any((hours > _LARGEST_OFFSET_H) | (minutes > 59), shape, cells, fault)
    return (hours * 60.0 + minutes) * (60 if shape.parts["sign"] == "+" else -60)


def _refuse_any(is_wrong: Bools, shape: _Shape, cells: list[str], fault: str) -> None:
    if is_wrong.any():
        row = int(shape.rows[is_wrong.argmax()])
        raise BadStampError(row, f"{quoted(cells[row])} {fault}")


def _days_in_the_one_order(
    shapes: list[_Shape], cells: list[str], given: str | None, how_to_order: str
) -> tuple[Floats, str | None]:
    """Return the days since 1970, and the order of day, month and year if only one makes dates of all cells."""
    possible = [order for order in ORDERS if any(order in _orders_of(shape) for shape in shapes)]
    if given and given not in possible:
        raise BadStampError(0, f"{quoted(cells[0])} is not {given}; remove `date_order`")
    readings = {order: _days(shapes, order, len(cells)) for order in ([given] if given else possible)}
    valid = {order: days for order, days in readings.items() if not np.isnan(days).any()}
    if not valid:
        row = max(int(np.isnan(days).argmax()) for days in readings.values())
        like = f"that is {given}" if given else "in the order of those above" if row else "of the calendar"
        raise BadStampError(row, f"{quoted(cells[row])} is no date {like}; correct it")
    (order, days), *others = valid.items()
    for other, other_days in others:
        differs = days != other_days
        if differs.any():
            row = int(differs.argmax())
            first, second = (np.datetime64(int(each[row]), "D") for each in (days, other_days))
            remedy = how_to_order.format(order, other)
            raise BadStampError(row, f"{quoted(cells[row])} could be on {first} or on {second}; {remedy}")
    return days, None if others else order


def _orders_of(shape: _Shape) -> tuple[str, ...]:
    if len(shape.parts["first"] or "") > 2:
        return ("year-first",)
    orders = ("day-first",) if shape.parts.get("month") else ("day-first", "month-first")
    return orders if len(shape.parts["last"] or "") > 2 else (*orders, "year-first")


def _days(shapes: list[_Shape], order: str, count: int) -> Floats:
    """Return the days since 1970; NaN where there is no such day. A shape that has but one order keeps it."""
    days = np.empty(count)
    for shape in shapes:
        own_order = order if order in _orders_of(shape) else _orders_of(shape)[0]
        middle = shape.number("middle") + (_month(shape.parts) or 0)
        numbers = dict(zip(ORDERS[own_order], (shape.number("first"), middle, shape.number("last")), strict=True))
        year, month, day = (numbers[letter] for letter in "ymd")
        year = np.where(year < 69, year + 2000, np.where(year < 100, year + 1900, year))  # as POSIX has it
        months = (year - 1970) * 12 + month - 1
        begins, ends = ((months + more).astype("M8[M]").astype("M8[D]").astype(np.int64) for more in (0, 1))
        exists = (month >= 1) & (month <= 12) & (day >= 1) & (day <= ends - begins) & (year >= 1900) & (year < 3000)
        days[shape.rows] = np.where(exists, begins + day - 1, np.nan)
    return days

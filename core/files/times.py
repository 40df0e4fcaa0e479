"""Columns of times, as numbers, dates or clock times, and the keys that say how to read them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from itertools import chain
from typing import Any, Literal, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
from pydantic import GetJsonSchemaHandler

from ..arrays import Floats
from ..errors import listing, quoted
from ..readers import Context, JsonSchema, Quantity, Reader, Sign
from ..units import Kind
from .headers import fold
from .lost_times import DAY_UNITS, days_as_dates, refuse_days_as_seconds, refuse_rounded
from .stamps import DAY_S, ORDERS, BadStampError, Stamps, is_stamp, read_stamps
from .tables import Column

_HOW_TO_ORDER = "say which, with `date_order: {}` or `{}`"
# Unix times of the years 2001 to 2286 show their own unit, by their number of digits.
_UNIX_UNITS = {10: "s", 13: "ms", 16: "us", 19: "ns"}
_PACKED_DATE = re.compile(r"(?:19|20)\d{10}(?:\d\d(?:\.\d+)?)?")  # too long for Unix seconds, and too early for ms
_OFFSET = re.compile(r"(?:UTC|GMT)?([+-])([01]?\d)(?::?([0-5]\d))?")
_QUARTER_S = 900  # clocks change on a quarter of an hour
_ANY_TIME = Quantity(Kind.TIME, "any")


class TimeKeys(NamedTuple):
    """The scenario's `time_unit`, `date_order` and `time_zone` for one log."""

    unit: str | None = None
    order: str | None = None
    zone: str | None = None
    two_parts: str | None = None  # what `08:30` is by default: `hh:mm` or `mm:ss`


@dataclass(frozen=True)
class Clock:
    """How a log writes its times. Dates become Unix times, and clock times count from the first row's midnight.

    `zone` is None if nothing says where the log was taken. Its dates are then read as UTC.
    """

    kind: Literal["numbers", "dates", "clock"] = "numbers"
    zone: tzinfo | None = None
    order: str | None = None

    def offset_s(self, time_s: float) -> float:
        """Return how far the log's own clock is ahead of UTC at a Unix time."""
        offset = datetime.fromtimestamp(time_s, self.zone).utcoffset() if self.zone else None
        return offset.total_seconds() if offset else 0.0

    def text(self, time_s: float) -> str:
        """Return a time as a date or a clock time."""
        moment = datetime.fromtimestamp(time_s + self.offset_s(time_s), UTC).replace(tzinfo=None)
        return str(moment if self.kind == "dates" else moment.time())

    def seconds(self, text: str, first_s: float, last_s: float) -> float:
        """Return a date or a clock time as the log from `first_s` to `last_s` counts it, or raise a ValueError."""
        stamp = read_stamps([text], self.order if not re.match(r"\d{4}", text) else None, "write it year first")
        wall_s = float(stamp.wall_s[0])
        offset_s = float(stamp.offsets_s[0])
        if self.kind == "dates" and not self.zone and abs(offset_s) > 0:
            raise ValueError(f"{quoted(text)} has a zone, and the log's dates have none; drop it, or add `time_zone`")
        if stamp.has_dates and self.kind != "clock":
            return float(_unix_s(stamp, self.zone)[0])
        time_s = wall_s - (self.offset_s(first_s) if np.isnan(offset_s) else offset_s)
        if wall_s >= DAY_S and not stamp.has_dates:  # a stopwatch's
            return time_s
        nearest_s = time_s + DAY_S * round((first_s - time_s) / DAY_S)
        is_next_day = (nearest_s + self.offset_s(first_s)) // DAY_S > (first_s + self.offset_s(first_s)) // DAY_S
        return nearest_s - DAY_S if is_next_day and nearest_s > last_s else nearest_s


class Times(NamedTuple):
    """`values_s` has an array for each column. Clock times are not yet carried past midnight."""

    values_s: list[Floats]
    clock: Clock
    has_seconds: bool = True
    cycle_s: float = DAY_S  # after which clock times start again


def holds_stamps(column: Column, unit: str | None = None) -> bool:
    """Return whether a column has dates or clock times, and not numbers."""
    first = column.table.rows[0][column.index].strip()
    is_stamped = is_stamp(first) or bool(re.search(r"\d:\d\d", first))  # if in no known form, that is said later
    return is_stamped or (not (unit or column.kind) and bool(_PACKED_DATE.fullmatch(first)))


def read_times(
    columns: Sequence[Column], keys: TimeKeys, sign: Sign = "not negative", how_to_order: str = _HOW_TO_ORDER
) -> Times:
    """Read columns that share a clock, or raise a ValueError. Every log's times are read here."""
    zone = zone_called(keys.zone) if keys.zone else None
    if all((keys.unit or column.unit) in DAY_UNITS and not (column.kind or holds_stamps(column)) for column in columns):
        return _stamped_times(list(map(days_as_dates, columns)), keys._replace(unit=None), zone, how_to_order)
    if any(holds_stamps(column, keys.unit) for column in columns):
        return _stamped_times(columns, keys, zone, how_to_order)
    if keys.order:
        raise ValueError(f"{columns[0].table.file} has no dates; remove `date_order`")
    return Times([_numbers_s(column, keys.unit, sign) for column in columns], Clock(zone=zone))


def _numbers_s(column: Column, unit: str | None, sign: Sign) -> Floats:
    if fold(column.header).endswith("_min") and column.table.find(f"{column.name}_max"):
        remedy = f"call it `{column.name} (min)` if it is in minutes, or else `{column.name}`"
        raise ValueError(f"{column.table.file}: {quoted(column.header)} may be a minimum; {remedy}")
    refuse_rounded(column)
    refuse_days_as_seconds(column, unit or column.unit)
    if not (unit or column.unit or column.kind):
        whole = re.fullmatch(r"(\d{1,19})(?:[.,]\d+)?", column.example)
        unit = _UNIX_UNITS.get(len(whole[1])) if whole else None
        if whole and not unit:
            remedy = "add one to the header, as in `time (s)`" + (", or as `time_unit`" if sign != "any" else "")
            raise ValueError(f"{column.table.file}, {quoted(column.header)}: {quoted(whole[0])} has no unit; {remedy}")
    return column.floats(Quantity(Kind.TIME, sign), unit)


def _stamped_times(columns: Sequence[Column], keys: TimeKeys, zone: tzinfo | None, how_to_order: str) -> Times:
    name = columns[0].table.file
    ends = np.cumsum([len(column.cells) for column in columns])
    try:
        cells = list(chain.from_iterable(column.cells for column in columns))
        stamps = read_stamps(cells, keys.order or _order_in_header(columns), how_to_order)
        if len(stamps.unknown_zones) > 1 and not zone:
            raise ValueError(f"{name} has the zones {listing(sorted(stamps.unknown_zones))}; add `time_zone`")
        times_s = _unix_s(stamps, zone) if stamps.has_dates else stamps.wall_s - np.nan_to_num(stamps.offsets_s)
    except BadStampError as error:
        place = int(np.searchsorted(ends, error.row, side="right"))
        line = columns[place].table.lines[error.row - ends[place]]
        raise ValueError(f"{name}, line {line}, {quoted(columns[place].header)}: {error}") from None
    if not zone and not np.isnan(stamps.offsets_s[0]):
        zone = timezone(timedelta(seconds=float(stamps.offsets_s[0])))
    divisor = 1
    if not (stamps.has_dates or stamps.has_seconds or stamps.has_noon):
        divisor = _two_part_divisor(columns[0], keys)
    elif keys.unit:
        raise ValueError(f"{name} has times such as {quoted(cells[0])}, which need no unit; remove `time_unit`")
    if not stamps.has_dates and (keys.order or keys.zone):
        raise ValueError(f"{name} has clock times with no date; remove `{'date_order' if keys.order else 'time_zone'}`")
    clock = Clock("dates" if stamps.has_dates else "clock", zone, stamps.order)
    return Times(
        np.split(times_s / divisor, ends[:-1]), clock, stamps.has_seconds, DAY_S / 24 if divisor > 1 else DAY_S
    )


def _order_in_header(columns: Sequence[Column]) -> str | None:
    """Return the order that a header such as `time (dd/mm/yyyy)` or `time (day-first)` gives."""
    for column in columns:
        remark = column.unit.lower()
        letters = "".join(dict.fromkeys(re.findall(r"[dmy]", remark))) if "yy" in remark else ""
        for order, own_letters in ORDERS.items():
            if remark == order or letters == own_letters:
                return order
    return None


def _two_part_divisor(column: Column, keys: TimeKeys) -> int:
    """Return 1 if `08:30` is in hours and minutes, and 60 if it is in minutes and seconds."""
    said = (keys.unit or column.unit or keys.two_parts or "").lower()
    if said in ("hh:mm", "mm:ss"):
        return 1 if said == "hh:mm" else 60
    found = f"{column.table.file}: {quoted(column.example)} could be hours and minutes, or minutes and seconds"
    raise ValueError(f'{found}; write `time_unit: "hh:mm"` or `"mm:ss"`, or put that in brackets in the header')


def _unix_s(stamps: Stamps, zone: tzinfo | None) -> Floats:
    """A date without a zone of its own is in `zone`, or else in UTC."""
    offsets_s = stamps.offsets_s.copy()
    lacking = np.flatnonzero(np.isnan(offsets_s))
    if lacking.size and not zone and np.nan_to_num(offsets_s).any():
        raise BadStampError(int(lacking[0]), "this date has no known zone, and others have one; add `time_zone`")
    if lacking.size:
        offsets_s[lacking] = _local_offsets_s(stamps.wall_s, zone)[lacking] if zone else 0.0
    return np.asarray(stamps.wall_s - offsets_s)


def _local_offsets_s(wall_s: Floats, zone: tzinfo) -> Floats:
    """In the hour that comes twice in autumn, the rows after the clock's step back are of the second."""
    quarters, positions = np.unique(wall_s // _QUARTER_S, return_inverse=True)
    walls = [datetime.fromtimestamp(quarter * _QUARTER_S, UTC) for quarter in quarters.tolist()]
    offsets = [[wall.replace(tzinfo=zone, fold=fold_).utcoffset() for wall in walls] for fold_ in (0, 1)]
    before_s, after_s = np.array(offsets, "m8[s]").astype(np.float64)[:, positions]
    if (after_s > before_s).any():
        raise BadStampError(int((after_s > before_s).argmax()), f"clocks in {zone} skip this time; check `time_zone`")
    twice = np.flatnonzero(after_s < before_s)
    for rows in np.split(twice, np.flatnonzero(np.diff(twice) > 1) + 1) if twice.size else ():
        steps_back = np.flatnonzero(np.diff(wall_s[rows]) < -2)
        if len(steps_back) != 1:
            raise BadStampError(int(rows[0]), f"clocks in {zone} show this time twice; give `time_zone` as an offset")
        later = rows[steps_back[0] + 1 :]
        before_s[later] = after_s[later]
    return np.asarray(before_s)


def zone_called(name: str) -> tzinfo:
    """Return the zone with this name or offset, or raise a ValueError."""
    offset = _OFFSET.fullmatch(name)
    if offset:
        minutes = int(offset[2]) * 60 + int(offset[3] or 0)
        return timezone(timedelta(minutes=minutes if offset[1] == "+" else -minutes))
    try:
        return UTC if name == "UTC" else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(
            f"{quoted(name)} is no zone; write one such as `Europe/Dublin`, `UTC` or `UTC+01:00`"
        ) from None


class Zone(Reader):
    """The name of a time zone, or its offset from UTC."""

    def read(self, raw: Any, context: Context) -> str:
        zone_called(str(raw))
        return str(raw)

    def schema(self, handler: GetJsonSchemaHandler) -> JsonSchema:
        return {"type": "string", "examples": ["Europe/Dublin", "UTC+01:00"]}


class LoggedTime(Reader):
    """Seconds; or a date or a clock time, which stays text until its log's zone and day are known."""

    def read(self, raw: Any, context: Context) -> float | str:
        if isinstance(raw, date):  # YAML reads one that is not in quotes
            return str(raw)
        if isinstance(raw, str) and is_stamp(raw.strip()):
            return raw.strip()
        try:
            return _ANY_TIME.read(raw, context)
        except ValueError as error:
            raise ValueError(f"{error}; it may also be a date, such as `2030-03-04 08:00:00`") from None

    def write(self, value: float | str) -> str:
        return value if isinstance(value, str) else _ANY_TIME.write(value)

    def schema(self, handler: GetJsonSchemaHandler) -> JsonSchema:
        return {"type": "string", "examples": ["10 s", "2030-03-04 08:00:00"]}

"""A rate over time, as drive tests and speed tests leave it, or a processor's speed."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from ..arrays import Floats, Ints, groups
from ..errors import listing, quoted
from ..inputs import InputFile
from ..notes import Columns
from ..readers import Quantity
from ..units import Kind, kind_of
from .headers import words_of
from .iperf import is_iperf, read_iperf
from .layouts import is_two_bare_columns, no_such_column
from .logs import Outline, Owners, device_column
from .records import is_json
from .series import refuse_several_series
from .tables import Column, Table, read_table
from .timed_tables import (
    LOG_TIME_HEADERS,
    LogKeys,
    other_columns,
    read_log_table,
    refuse_devices_side_by_side,
    row_times,
    without_gaps,
)
from .times import Clock, Times

SHORTEST_STEP_S = 1e-4
_RATE_HEADERS = ("rate", "throughput", "bandwidth", "capacity", "bitrate", "speed")
_DURATION_HEADERS = ("duration",)
_CLOCK_HEADERS = (*LOG_TIME_HEADERS, *_DURATION_HEADERS)
_SPEED_HEADERS = ("speed", "clock", "frequency")
_RATE_WORDS = frozenset({*_RATE_HEADERS, "goodput", "datarate", "uplink", "downlink"})
_Rows = tuple[Floats, Floats]


@dataclass(frozen=True, eq=False)
class RateLog:
    """`rows` has each device's logged times and rates."""

    outline: Outline
    rows: list[_Rows]

    def zero_s(self, given: float | str | None) -> float:
        """Return the logged time at which the run starts, or raise a ValueError if the log is of another time."""
        outline = self.outline
        # The loader gives one where logs must be aligned.
        zero_s = outline.first_s if given is None else outline.logged_s(given)
        # A last row lasts as long as the one before it, and a lone row for ever.
        ends_s = [2 * times_s[-1] - times_s[-2] for times_s, _ in self.rows if len(times_s) > 1]
        if ends_s and zero_s >= max(ends_s):
            remedy = f"to start the run at its first row, write `time_zero: {outline.written(outline.first_s)}`"
            raise ValueError(
                f"{outline.file.path.name} ends before the run starts, at {outline.written(zero_s)}; {remedy}"
            )
        return zero_s


@lru_cache(maxsize=256)
def read_rate_log(
    file: InputFile, column: str | None, unit: str | None, keys: LogKeys, kind: Kind = Kind.RATE
) -> RateLog:
    """Read iperf3's output, or a table with `time` or `duration`, a rate and perhaps `device`; or raise a ValueError.

    `column` names the rate's column. `unit` is for numbers to which the file gives none.
    """
    if kind is Kind.RATE and is_iperf(file):
        return _from_iperf(file, column, unit, keys)
    table = _table(file, unit, keys, "rate" if kind is Kind.RATE else "speed")
    clock = table.find(*LOG_TIME_HEADERS) or table.column(*_CLOCK_HEADERS)
    rate = table.column(column) if column else _rate_column(table, [clock, device_column(table)])
    is_of_periods = clock.name in _DURATION_HEADERS
    table, gaps = (table, "") if is_of_periods else without_gaps(table, [rate])
    rates_bps = table.columns[rate.index].floats(Quantity(kind), unit)
    device = device_column(table)
    only_numbers_rows = device and device.name == "id" and len(set(device.cells)) == len(table.rows)
    owners = Owners.of(table, None if only_numbers_rows else device)
    if is_of_periods:
        rows = _rows_of_periods(clock, keys, owners, rates_bps)
        times = Times([times_s for times_s, _ in rows], Clock())
        used = {clock.header: "duration"}
        _refuse_mixed_rows(table, keys, [*used, rate.header], owners, np.arange(len(rates_bps), dtype=float), rates_bps)
    else:
        times, used = row_times(table, keys.times, owners.numbers)
        _refuse_mixed_rows(table, keys, [*used, rate.header], owners, times.values_s[0], rates_bps)
        rows = [_rising(table, owners, own_rows, times, rates_bps) for _, own_rows in groups(owners.numbers)]
    outline = Outline.of(file, table, owners, times, {**used, rate.header: "rate" + gaps})
    return RateLog(replace(outline, first_step_s=_first_step_s(rows)), rows)


def _refuse_mixed_rows(
    table: Table, keys: LogKeys, used: list[str], owners: Owners, times_s: Floats, rates_bps: Floats
) -> None:
    """Refuse the rows of several devices or series, which would be read as one rate."""
    if keys.are_all_listed:
        return
    others = [other for other in other_columns(table, [*used, owners.header]) if not _may_be_a_rate(other)]
    if not owners.labels:
        refuse_devices_side_by_side(others, times_s)
    refuse_several_series(others, owners.numbers, times_s, rates_bps, of_rates=True)


def _table(file: InputFile, unit: str | None, keys: LogKeys, second: str) -> Table:
    """Two columns with no header are the time, and then the rate or speed."""
    try:
        return read_log_table(file, keys, _CLOCK_HEADERS, f"time (s), {second} (UNIT), -")
    except ValueError:
        if keys.columns or keys.where or is_json(file) or not is_two_bare_columns(file):
            raise
    table = read_table(file, columns=("time", second))
    if not (unit or table.columns[1].kind):
        remedy = "add `unit` for the second, and `time_unit` for the first; or name both in `columns`"
        raise ValueError(f"{table.file} has two columns, and no header that gives their units; {remedy}")
    return table


@lru_cache(maxsize=256)
def speed_column(file: InputFile, column: str | None, unit: str | None, keys: LogKeys) -> tuple[str, Kind]:
    """Return the header of a log's column of speeds, and whether they are in FLOP/s or in Hz."""
    table = _table(file, unit, keys, "speed")
    speed = table.column(column) if column else table.column(*_SPEED_HEADERS)
    kind = speed.kind or kind_of(unit or "")
    if kind not in (Kind.FLOP_RATE, Kind.FREQUENCY):
        remedy = "give its unit in the header, as in `speed (GFLOP/s)` or `clock (MHz)`, or in `unit`"
        raise ValueError(f"{table.file}: {quoted(speed.header)} is no computing speed; {remedy}")
    return speed.header, kind


def _from_iperf(file: InputFile, direction: str | None, unit: str | None, keys: LogKeys) -> RateLog:
    keys.refuse_any(file, "iperf3's output")
    if unit:
        raise ValueError(f"{file.path.name} is iperf3's output, which gives its units; remove `unit`")
    measured = read_iperf(file, direction)
    durations_s, rates_bps = np.array(measured.intervals).T
    is_long = durations_s >= SHORTEST_STEP_S  # a test often ends with a sliver of an interval
    if not (is_long.any() and np.isfinite([durations_s, rates_bps]).all() and (rates_bps >= 0).all()):
        raise ValueError(f"{file.path.name} has intervals that cannot have been measured; run iperf3 again")
    times_s, rates_bps = _one_after_another(measured.start_s, durations_s[is_long], rates_bps[is_long])
    columns = Columns({"intervals": "rate"}, [])
    outline = Outline(file, (), float(times_s[0]), float(times_s[-1]), columns, float(durations_s[is_long][0]))
    return RateLog(replace(outline, is_to_client=measured.is_to_client), [(times_s, rates_bps)])


def _rows_of_periods(duration: Column, keys: LogKeys, owners: Owners, rates_bps: Floats) -> list[_Rows]:
    """Each row lasts for its duration. One of no length is left out."""
    table = duration.table
    if keys.times.order or keys.times.zone:
        raise ValueError(f"{table.file} has no dates; remove `{'date_order' if keys.times.order else 'time_zone'}`")
    durations_s = duration.floats(Quantity(Kind.TIME), keys.times.unit)
    rows = []
    for _, own_rows in groups(owners.numbers):
        kept = own_rows[durations_s[own_rows] > 0]
        too_short = kept[durations_s[kept] < SHORTEST_STEP_S * 0.99] if kept.size else own_rows
        if too_short.size:
            raise ValueError(f"{table.file}, line {table.lines[too_short[0]]}: a period is under 100 us; lengthen it")
        rows.append(_one_after_another(0.0, durations_s[kept], rates_bps[kept]))
    return rows


def _one_after_another(start_s: float, durations_s: Floats, rates_bps: Floats) -> _Rows:
    """The last period is given as two halves, because a last row lasts as long as the one before it."""
    starts_s = np.append(0.0, np.cumsum(durations_s[:-1]))
    return start_s + np.append(starts_s, starts_s[-1] + durations_s[-1] / 2), np.append(rates_bps, rates_bps[-1])


def _first_step_s(rows: list[_Rows]) -> float:
    earliest_s = min((times_s for times_s, _ in rows), key=lambda times_s: times_s[0])
    return float(earliest_s[1] - earliest_s[0]) if len(earliest_s) > 1 else np.inf


def _rising(table: Table, owners: Owners, rows: Ints, times: Times, rates_bps: Floats) -> _Rows:
    """Return one device's rows with each time once, in rising order, or raise a ValueError."""
    (times_s,) = times.values_s
    steps_s = np.diff(times_s[rows])
    if steps_s.min(initial=np.inf) >= SHORTEST_STEP_S * 0.99:
        return times_s[rows], rates_bps[rows]
    if times_s[rows[0]] > times_s[rows[-1]] and (steps_s <= 0).all():  # the newest first
        rows = rows[::-1]
        steps_s = -steps_s[::-1]
    is_wrong = (steps_s != 0) & (steps_s < SHORTEST_STEP_S * 0.99)
    if times.clock.kind != "numbers":  # a clock that is corrected goes back a moment
        is_wrong &= ~((steps_s >= -1) & (steps_s < 0) & (times_s[rows[1:]] > times_s[rows[0]]))
    if is_wrong.any() or not steps_s.any():
        remedy = "sort or thin the rows"
        if not owners.labels:
            remedy += ", or name their owners in a column `device`"
        if times.clock.kind == "dates" and not times.clock.zone:
            remedy += ". If summer time ends there, add `time_zone`"
        line = table.lines[rows[is_wrong.argmax() + 1]]
        raise ValueError(f"{table.file}, line {line}: times must rise, by at least 100 us a row; {remedy}")
    return _merged(times_s[rows], rates_bps[rows])


def _merged(times_s: Floats, rates_bps: Floats) -> _Rows:
    """Rows with one time give their mean, unless the log lists both corners of every step, as for a plot."""
    is_staircase = len(times_s) % 2 == 0 and (times_s[1:-1:2] == times_s[2::2]).all()
    if is_staircase and (rates_bps[::2] == rates_bps[1::2]).all() and (times_s[::2] < times_s[1::2]).all():
        return _one_after_another(times_s[0], times_s[1::2] - times_s[::2], rates_bps[::2])
    distinct_s, positions, counts = np.unique(times_s, return_inverse=True, return_counts=True)
    return distinct_s, np.bincount(positions, rates_bps) / counts


def _may_be_a_rate(column: Column) -> bool:
    """Judge by the column's unit or, where it has none, by the words of its header."""
    if column.kind:
        return column.kind is Kind.RATE
    return not _RATE_WORDS.isdisjoint(words_of(column.header))


def _rate_column(table: Table, taken: list[Column | None]) -> Column:
    """Return `rate`, or else the only column that can be the rate. In a drive test, `speed` is the vehicle's."""
    rate = table.find("rate")
    if rate:
        return rate
    others = [column for column in table.columns if column.header and column not in taken]
    rivals = [column for column in others if _may_be_a_rate(column)]
    if not (rivals or table.find(*_RATE_HEADERS)):
        raise ValueError(f"{no_such_column(table.file, _RATE_HEADERS, table.headers)}; `column` names another")
    with_units = [column for column in rivals if column.kind]
    rivals = with_units or rivals
    if len(rivals) == 1 and rivals[0].name in _RATE_HEADERS:
        (rate,) = rivals
        if rate.name != "speed" or rate.kind or len(others) == 1:
            return rate
    candidates = listing((column.header for column in rivals or others), most=16)
    raise ValueError(f"{table.file} does not say which column is the rate; add `column`, with one of {candidates}")

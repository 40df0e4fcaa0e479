"""Devices' positions over time: tables as GPS loggers leave them, ns-2's movements and SUMO's floating car data."""

from dataclasses import replace
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..inputs import InputFile
from ..notes import Columns
from .geography import Points, look_like_degrees, position_columns, position_usage, table_points
from .headers import unit_in
from .logs import Outline, Owners, device_column
from .naming import Renaming
from .ns2 import is_ns2, read_ns2
from .series import refuse_several_series
from .sumo import FCD_COLUMNS, is_fcd_table, is_xml, read_fcd
from .tables import Column, Table
from .timed_tables import (
    LOG_TIME_HEADERS,
    LogKeys,
    may_be_devices,
    other_columns,
    read_log_table,
    refuse_devices_side_by_side,
    row_times,
    without_gaps,
)

_ROWS_TO_JUDGE_BY = 2000
_MEASURED = ("speed", "velocity", "heading", "bearing", "angle", "altitude", "z", "accuracy")
_LEAP = 5  # times the highest speed


class PositionLog(NamedTuple):
    """For each row of the file: its device's number, its logged time and its position."""

    outline: Outline
    devices: Ints
    times_s: Floats
    points: Points


@lru_cache(maxsize=8)
def read_position_log(file: InputFile, keys: LogKeys) -> PositionLog:
    """Read a log of any of these formats, or raise a ValueError."""
    if is_ns2(file):
        keys.refuse_any(file, "ns-2's movements")
        return _from_ns2(file)
    if is_xml(file):
        return _from_table(file, _sumo_table(file, keys), keys)
    if is_fcd_table(file) and not keys.columns:
        keys = keys._replace(columns=FCD_COLUMNS)
    return _from_table(file, read_log_table(file, keys, LOG_TIME_HEADERS, "device, time, x, y"), keys)


def _from_ns2(file: InputFile) -> PositionLog:
    routes = read_ns2(file)
    waypoints = np.array(list(chain.from_iterable(routes.values())))
    devices = np.repeat(np.arange(len(routes)), list(map(len, routes.values())))
    columns = Columns({"$node_": "device", "at": "time", "X_": "position", "Y_": "position", "setdest": "position"}, [])
    outline = Outline(file, tuple(routes), 0.0, float(waypoints[:, 0].max()), columns)
    return PositionLog(outline, devices, waypoints[:, 0], Points(waypoints[:, 1:], in_degrees=False))


def _sumo_table(file: InputFile, keys: LogKeys) -> Table:
    """Where the file has lost SUMO's options, `columns` says whether x and y are metres or degrees."""
    table = read_fcd(file)
    if isinstance(keys.columns, Renaming):
        keys._replace(columns=None).refuse_any(file, "SUMO's output")
        return replace(table, headers=keys.columns.applied(table.file, table.headers))
    keys.refuse_any(file, "SUMO's output")
    x, y = table.columns[2:]
    if not x.unit and look_like_degrees(np.column_stack([x.plain_numbers, y.plain_numbers])):
        remedy = "write `columns: {longitude: x, latitude: y}`, or else `columns: {x (m): x, y (m): y}`"
        raise ValueError(f"{table.file}: `x` and `y` look like degrees; {remedy}")
    return table


def _from_table(file: InputFile, table: Table, keys: LogKeys) -> PositionLog:
    places = position_columns(table)
    if places is None:
        raise ValueError(f"{table.file} has no positions; add columns `x` and `y`, or `latitude` and `longitude`")
    table, gaps = without_gaps(table, list(places))
    points = table_points(table)
    assert points
    owners = Owners.of(table, device_column(table))
    times, used = row_times(table, keys.times, owners.numbers)
    (times_s,) = times.values_s
    used |= {header: meaning + gaps for header, meaning in position_usage(table).items()}
    others = [] if keys.are_all_listed else other_columns(table, [*used, owners.header])
    if not owners.labels:
        _refuse_several_devices(table, others, times_s, points)
    refuse_several_series(others, owners.numbers, times_s, points.pairs, of_rates=False)
    return PositionLog(Outline.of(file, table, owners, times, used), owners.numbers, times_s, points)


def _refuse_several_devices(table: Table, others: list[Column], times_s: Floats, points: Points) -> None:
    """Refuse a log that names no devices, and yet seems to hold the routes of several."""
    refuse_devices_side_by_side(others, times_s)
    for column in others:
        if _tells_routes_apart(column, times_s[:_ROWS_TO_JUDGE_BY], points.pairs[:_ROWS_TO_JUDGE_BY]):
            raise may_be_devices(column)
    # Logs that are pasted together go back to the start. A clock that is corrected goes back a moment.
    steps_s = np.diff(times_s)
    goes_back = (steps_s < -1) | ((steps_s < 0) & (times_s[1:] <= times_s[0]))
    is_newest_first = (steps_s <= 0).all()
    if goes_back.any() and not is_newest_first and (others or len(np.unique(times_s)) < len(times_s)):
        remedy = "add a column `device` that tells whose they are, or else sort the rows"
        raise ValueError(f"{table.file} goes over the same times again; {remedy}")


def _tells_routes_apart(column: Column, times_s: Floats, pairs: Floats) -> bool:
    """Return whether a column's values recur, and stand first, or take turns, or change where the route leaps."""
    cells = [row[column.index].strip() for row in column.table.rows[: len(pairs)]]
    labels, numbers = np.unique(cells, return_inverse=True)
    is_measured = column.kind or column.name in _MEASURED
    if is_measured or not 1 < len(labels) <= len(cells) / 2:
        return False
    changes = np.diff(numbers) != 0
    if column.index == 0 or (unit_in(column.example) is None and changes.sum() > len(cells) / 2):
        return True
    order = np.argsort(numbers, kind="stable")
    own_speeds = _speeds(times_s[order], pairs[order])[np.diff(numbers[order]) == 0]
    leaps = _speeds(times_s, pairs)[changes]
    return bool(np.median(leaps) > _LEAP * own_speeds.max())


def _speeds(times_s: Floats, pairs: Floats) -> Floats:
    """Rows with one time count as a second apart."""
    steps_s = np.abs(np.diff(times_s))
    return np.asarray(np.hypot(*np.diff(pairs, axis=0).T) / np.where(steps_s > 0, steps_s, 1))

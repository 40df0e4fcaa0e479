"""Tables with rows over time for one device or several: rates, positions, or hours online.

All follow one rule for time: the run starts at the logged time `time_zero`. By default that is the earliest row of
the logs taken together, or 0 where a log of positions or availability counts from the run's start.
"""

import re
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Self

import numpy as np
from pydantic import PrivateAttr

from ..arrays import Floats, Ints
from ..errors import quoted
from ..inputs import InputFile
from ..notes import Columns
from ..params import Params, setting
from ..readers import NAME, Name, Word
from .headers import Meaning, resembled
from .naming import ABOUT_COLUMNS, GivenColumns
from .rosters import DEVICE_HEADERS, is_total
from .series import GivenWhere
from .stamps import ORDERS
from .tables import Column, Table
from .timed_tables import LogKeys
from .times import Clock, LoggedTime, TimeKeys, Times, Zone

_EARLIEST_DATE_S = 1e8  # three years: no run's clock gets there
_HOUR_S = 3600
_NUMBERED = re.compile(r"(?:.*\[)?([0-9]{1,30})\]?")  # `7`, or `phones[7]` as in results
_DEVICE = Meaning("device", ("device",))


@dataclass(frozen=True, eq=False)
class Outline:
    """What a log holds. `labels` are its devices' names, in the order of their numbers; none if it gives none.

    `first_step_s` is how long the first row of a log of rates holds. `is_to_client` is an iperf3 test's direction.
    """

    file: InputFile
    labels: tuple[str, ...]
    first_s: float
    last_s: float
    columns: Columns
    first_step_s: float = np.inf
    clock: Clock = field(default_factory=Clock)
    is_to_client: bool = False

    @staticmethod
    def of(file: InputFile, table: Table, owners: "Owners", times: Times, used: Mapping[str, str]) -> "Outline":
        device = {owners.header: "device"} if owners.labels else {}
        columns = table.usage({**device, **used})
        times_s = np.concatenate(times.values_s)
        outline = Outline(file, owners.labels, float(times_s.min()), float(times_s.max()), columns, clock=times.clock)
        if times.clock.zone and times.clock.kind == "numbers" and not outline.is_dated:
            raise ValueError(f"{table.file} has no dates; remove `time_zone`")
        return outline

    @property
    def is_dated(self) -> bool:
        """Whether the times are of a calendar, as Unix times are, and not counted from the run's start."""
        return self.clock.kind == "dates" or self.first_s > _EARLIEST_DATE_S

    @property
    def may_be_stopwatch(self) -> bool:
        """Whether its clock times start within the first hour, and so may count from the run's start."""
        return self.clock.kind == "clock" and 0 <= self.first_s < _HOUR_S

    def logged_s(self, time: float | str) -> float:
        """Return a `time_zero` in the log's own seconds, or raise a ValueError if the log is of another time."""
        name = self.file.path.name
        remedy = f"to start the run at its first row, write `time_zero: {self.written(self.first_s)}`"
        if not isinstance(time, str):
            if self.is_dated and self.first_s > 2 * time:
                raise ValueError(f"{name} has dates, and starts years after `time_zero`; {remedy}")
            return time
        if self.clock.kind == "numbers" and not self.is_dated:
            raise ValueError(f"{name} has no dates or clock times, unlike `time_zero`; {remedy}")
        return self.clock.seconds(time, self.first_s, self.last_s)

    def written(self, time_s: float) -> str:
        """Return a logged time as `time_zero` takes it. Between braces, YAML needs quotes round a colon."""
        return f"{time_s:.15g} s" if self.clock.kind == "numbers" else f'"{self.clock.text(time_s)}"'

    def zero_s(self, given: float | str | None) -> float:
        """Return the logged time at which the run starts, for a log of positions or availability."""
        name = self.file.path.name
        first = self.written(self.first_s)
        if given is not None:
            zero_s = self.logged_s(given)
            if isinstance(given, str) and self.is_dated and zero_s > self.last_s > self.first_s:
                raise ValueError(f"{name} ends before `time_zero`; give a time from `{first}` on, and check its zone")
            return zero_s
        if self.may_be_stopwatch and self.first_s:
            remedy = f"add `time_zero: 0 s` if it counts from the run's start, or else `time_zero: {first}`"
            raise ValueError(f"{name} starts at {first}, which may be a stopwatch's time or a time of day; {remedy}")
        return self.first_s if self.is_dated or self.clock.kind == "clock" else 0.0

    def numbers(self, names: tuple[str, ...] | None, count: int) -> Ints:
        """Return the log's number for each device of a group. One device's log serves a whole group."""
        if len(self.labels) <= 1:
            return np.zeros(count, np.int64)
        if names is None:
            return np.arange(count)
        number_of = {label: number for number, label in enumerate(self.labels)}
        return np.array([number_of[name] for name in names], np.int64)


class LogFile(Params):
    """A section that reads a log."""

    columns: GivenColumns | None = setting(None, about=ABOUT_COLUMNS)
    where: GivenWhere | None = setting(None, about="The rows to read, as `{HEADER: VALUE}` or with a list of values.")
    time_unit: Name | None = setting(None, about="The times' unit, where the file gives none; or `hh:mm` or `mm:ss`.")
    date_order: Annotated[str, Word(*ORDERS)] | None = setting(
        None, about="`day-first`, `month-first` or `year-first`, for dates that could be read in two ways."
    )
    time_zone: Annotated[str, Zone()] | None = setting(
        None, about="The zone of dates that give none, such as `Europe/Dublin` or `UTC+01:00`. Default: UTC."
    )
    time_zero: Annotated[float | str, LoggedTime()] | None = setting(
        None, about="The logged time or date at which the run starts. Default: one that keeps the logs aligned."
    )

    @property
    def log_keys(self) -> LogKeys:
        return LogKeys(self.columns, TimeKeys(self.time_unit, self.date_order, self.time_zone), self.where)

    @abstractmethod
    def outline(self) -> Outline | None:
        """Return what the file holds, or raise a ValueError. A file that is no table has no outline."""


class Logged(LogFile):
    """A log of positions or availability, which is joined to its devices by their names."""

    _names: tuple[str, ...] | None = PrivateAttr(None)

    def for_devices(self, names: tuple[str, ...] | None) -> Self:
        """Return the log with its devices in the order of these names."""
        joined = self.model_copy()
        joined._names = names
        return joined


@dataclass(frozen=True, eq=False)
class Owners:
    """Whose each row is. Devices are numbered from 0: by their labels if those are numbers, else as they appear."""

    header: str
    labels: tuple[str, ...]
    numbers: Ints

    @staticmethod
    def of(table: Table, column: Column | None) -> "Owners":
        if column is None:
            return Owners("", (), np.zeros(len(table.rows), np.int64))
        labels = _in_numeric_order(_labels_as_they_appear(column))
        number_of = {label: number for number, label in enumerate(labels)}
        return Owners(column.header, labels, np.array(list(map(number_of.__getitem__, column.cells)), np.int64))


def _labels_as_they_appear(column: Column) -> tuple[str, ...]:
    """Return each label once. Raise a ValueError for one that cannot name a device."""
    table = column.table
    first_row = dict(zip(reversed(column.cells), reversed(range(len(column.cells))), strict=True))
    labels = Column(table.rows_at(sorted(first_row.values())), column.index).values(NAME)
    for label in labels:
        if is_total(label):
            line = table.lines[first_row[label]]
            raise ValueError(f"{table.file}, line {line}: a total is no device; delete the row")
    return labels


def _in_numeric_order(labels: tuple[str, ...]) -> tuple[str, ...]:
    """Sort labels that are all numbers, and leave others as they are."""
    numbers = {}
    for label in labels:
        numbered = _NUMBERED.fullmatch(label)
        if not numbered:
            return labels
        numbers[label] = int(numbered[1])
    return tuple(sorted(labels, key=lambda label: (numbers[label], label)))


def device_column(table: Table) -> Column | None:
    """Return the column that says whose each row is."""
    column = table.find(*DEVICE_HEADERS)
    if column:
        return column
    for other in table.columns:
        if resembled(other.header, "0", [_DEVICE]) and len(set(other.cells)) > 1:
            raise ValueError(f"{table.file}: the column {quoted(other.header)} looks like `device`; {_DEVICE.remedy}")
    return None


class Log:
    """Times in rising order for each device, which can be searched for many devices at once.

    `order` has the index that each of these rows had in the arrays that were given.
    """

    def __init__(self, devices: Ints, times_s: Floats) -> None:
        self.order = np.lexsort((times_s, devices))
        self.times_s = times_s[self.order]
        self._keys = devices[self.order] + 1j * self.times_s  # complex numbers sort by their real part first
        self._bounds = np.searchsorted(devices[self.order], np.arange(devices.max() + 2))

    def around(self, devices: Ints, time_s: Floats | float) -> tuple[Ints, Ints, Ints]:
        """Return each device's first row, its first row after the time, and the row past its last."""
        after = np.searchsorted(self._keys, devices + 1j * time_s, side="right")
        return self._bounds[devices], after, self._bounds[devices + 1]

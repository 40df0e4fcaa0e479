"""When devices are online: at random, or as a log says."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Annotated

import numpy as np

from ..core.arrays import Bools, Floats, Ints
from ..core.errors import Mistake, listing
from ..core.files.availability_logs import PERIOD, AvailabilityLog, read_availability_log
from ..core.files.logs import Log, Logged, Outline
from ..core.files.stamps import DAY_S
from ..core.files.timed_tables import LogKeys
from ..core.inputs import InputFile
from ..core.params import Params, SectionOr, setting
from ..core.readers import Input, Name, Quantity, mistakes_in
from ..core.registry import Registry
from ..core.streams import Streams
from ..core.units import Kind

# From some of a group's devices and a time, which never goes back, to whether each is online and when that changes.
# The built-in kinds also take a time for each device, and then only each one's own never goes back.
Status = Callable[[Ints, float], tuple[Bools, Floats]]
Spell = Annotated[float, Quantity(Kind.TIME, least=0.1)]
# Asked at the time of a change, less a period's start, a log must not be looked up just before that change.
_PAST_ROUNDING = 1 + 1e-15


class Availability(Params):
    kind: str = ""

    @abstractmethod
    def start(self, streams: Streams) -> Status:
        """Begin a run for a group, which has one random stream for each device."""

    def misfits(self, count: int) -> Iterable[str]:
        """Yield the reasons why this cannot describe a group of this size."""
        return ()


AVAILABILITIES = Registry[Availability](Availability)


@AVAILABILITIES.register
class OnOff(Availability):
    """Spells online and offline take turns, with exponential lengths. The run starts in the steady state.

    A device is online with probability mean_online / (mean_online + mean_offline), independently of the others. Leaves
    out the time of day.
    """

    kind: str = "on-off"
    mean_online_s: Spell = setting(about="The mean length of a spell online.")
    mean_offline_s: Spell = setting(about="The mean length of a spell offline.")

    def start(self, streams: Streams) -> Status:
        online_share = self.mean_online_s / (self.mean_online_s + self.mean_offline_s)
        # Each device's present spell. It begins with one that ends at time 0, so its state is flipped at once.
        online = streams.named("first").uniform() >= online_share
        until_s = np.zeros(len(streams))
        asked_s = np.zeros(len(streams))
        spells_begun = np.zeros(len(streams), np.int64)

        def status(devices: Ints, time_s: Floats | float) -> tuple[Bools, Floats]:
            asked_s[devices] = time_s
            due = devices[until_s[devices] <= time_s]
            while due.size:
                online[due] = ~online[due]
                mean_s = np.where(online[due], self.mean_online_s, self.mean_offline_s)
                until_s[due] += mean_s * streams[due].at(spells_begun[due]).exponential()
                spells_begun[due] += 1
                due = due[until_s[due] <= asked_s[due]]
            return online[devices], until_s[devices]

        return status


class PeriodColumn(Params):
    """Each device's spells repeat with a period of their own."""

    column: Name = setting(about="The log's column that has it, the same in all of a device's rows.")


@AVAILABILITIES.register
class OnlineTrace(Availability, Logged):
    """Logged spells online. Outside them a device is offline."""

    kind: str = "trace"
    file: Annotated[InputFile, Input()] = setting(about="A table with `device`, `start` and `end`.")
    repeat_s: Annotated[float | PeriodColumn, SectionOr(PeriodColumn, PERIOD)] | None = setting(
        None, about="Start over after this long, such as `24 h`, or after each device's own period. Default: never."
    )

    def outline(self) -> Outline:
        return self._spells.outline

    @property
    def _spells(self) -> AvailabilityLog:
        return _read(self.file, self.log_keys, self.repeat_s)

    @property
    def _log(self) -> Log:
        return _changes(self.file, self.log_keys, self.outline().zero_s(self.time_zero), self.repeat_s)

    @property
    def _periods_s(self) -> Floats:
        """The period of each device in the log; infinite if it does not repeat."""
        if self._spells.periods_s is not None:
            return self._spells.periods_s
        return np.full(self._spells.devices.max() + 1, self.repeat_s or np.inf)

    def conflicts(self) -> Iterable[Mistake]:
        try:
            periods_s = self._periods_s
            _, _, end_rows = self._log.around(np.arange(len(periods_s)), 0.0)
        except ValueError as error:
            yield from (mistake.under("file") for mistake in mistakes_in(error))
            return
        too_short = np.flatnonzero(self._log.times_s[end_rows - 1] > periods_s)
        labels = self.outline().labels
        if too_short.size:
            whose = f" of {listing(labels[device] for device in too_short)}" if labels else ""
            yield Mistake(("repeat",), f"is shorter than the log{whose}; lengthen it")

    def start(self, streams: Streams) -> Status:
        log = self._log
        numbers = self.outline().numbers(self._names, len(streams))
        periods_s = self._periods_s[numbers]
        repeats = self.repeat_s is not None

        def status(devices: Ints, time_s: Floats | float) -> tuple[Bools, Floats]:
            period_s = periods_s[devices]
            period_start_s: Floats | float = 0.0
            if repeats:
                time_s = time_s * _PAST_ROUNDING
                period_start_s = time_s // period_s * period_s
            online, change_s = _status_in_period(log, numbers[devices], time_s - period_start_s, period_s)
            return online, period_start_s + change_s

        return status


def _status_in_period(log: Log, devices: Ints, time_s: Floats | float, period_s: Floats) -> tuple[Bools, Floats]:
    """Return whether each device is online, and when that changes. Times count from the start of the present period."""
    first_row, next_row, end_row = log.around(devices, time_s)
    online = (next_row - first_row) % 2 == 1  # its rows are in turn the start and the end of a spell
    first_start_s = log.times_s[first_row]
    first_end_s = log.times_s[first_row + 1]

    is_ever_online = first_start_s < log.times_s[end_row - 1]
    next_period_s = np.where(is_ever_online, first_start_s + period_s, np.inf)
    change_s = np.where(next_row < end_row, log.times_s[np.minimum(next_row, end_row - 1)], next_period_s)

    # A spell that lasts to the end of the period goes on into the next, if that starts with one.
    goes_on = online & (change_s == period_s) & (first_start_s == 0)
    joined_end_s = np.where(first_end_s == period_s, np.inf, change_s + first_end_s)
    return online, np.where(goes_on, joined_end_s, change_s)


def _read(file: InputFile, keys: LogKeys, repeat: float | PeriodColumn | None) -> AvailabilityLog:
    return read_availability_log(file, keys, repeat.column if isinstance(repeat, PeriodColumn) else None)


@lru_cache(maxsize=8)
def _changes(file: InputFile, keys: LogKeys, zero_s: float, repeat: float | PeriodColumn | None) -> Log:
    """Return the times at which each device comes and goes, with spells that touch or overlap joined."""
    spells = _read(file, keys, repeat)
    if repeat == DAY_S:
        spells = spells.within_the_day_from(zero_s)
    devices = np.tile(spells.devices, 2)
    times_s = np.maximum(np.concatenate([spells.starts_s, spells.ends_s]) - zero_s, 0)
    steps = np.repeat([1, -1], len(spells.devices))  # +1 for a start, and -1 for an end
    order = np.lexsort((-steps, times_s, devices))  # by device, then by time, with starts first
    open_spells = np.cumsum(steps[order])
    comes = (open_spells == 1) & (steps[order] == 1)
    goes = open_spells == 0
    changes = order[comes | goes]
    return Log(devices[changes], times_s[changes])

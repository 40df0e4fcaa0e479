"""Gives a scenario's logs one clock, by writing out their `time_zero`: the logged time at which the run starts.

A log is *dated* if its times are of a calendar, as Unix times are. One of clock times is taken to be of the
same day as the dated ones. Other logs count from the start of a measurement.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

from ...channels.mobility import PositionTrace
from ...channels.traces import SpeedFile, TraceFile
from ...core.errors import Key, Mistake
from ...core.files.logs import LogFile, Outline
from ...core.files.stamps import DAY_S
from ...core.files.times import LoggedTime
from ...core.params import AlreadyReported
from ...core.readers import Context
from ...core.units import Kind, spell
from ...des.availability import OnlineTrace
from .joins import mappings

_LEAST_ZONE_GAP_S = 900
_MOST_ZONE_GAP_S = 14 * 3600
# The class that reads `kind: trace` at each of these keys.
_TRACE_CLASSES: dict[str | int, type[LogFile]] = {
    "mobility": PositionTrace,
    "availability": OnlineTrace,
    "contacts": OnlineTrace,
}


class LogUse(NamedTuple):
    """A section that names a log: where it stands, as it is written, and the class that reads it."""

    key: Key
    written: dict[str, Any]
    kind: type[LogFile]

    @property
    def is_of_rates(self) -> bool:
        return issubclass(self.kind, TraceFile)

    @property
    def has_time_zero(self) -> bool:
        return self.written.get("time_zero") is not None

    def outline(self, context: Context) -> Outline | None:
        """Return None for a log that cannot be read, which the scenario's checks report."""
        try:
            # Salvaging leaves out the section's own checks, as those of time zero have yet to be met.
            log = self.kind.read(self.written | {"offset": "0 s"}, replace(context, salvage=True))
            return log.outline()
        except (ValueError, AlreadyReported):
            return None


_Logs = list[tuple[LogUse, Outline]]


class _Dated(NamedTuple):
    """A log whose times are on the calendar once `shift_s` is added. Only clock times need that."""

    use: LogUse
    outline: Outline
    shift_s: float

    @property
    def first_s(self) -> float:
        return self.outline.first_s + self.shift_s

    @property
    def last_s(self) -> float:
        return self.outline.last_s + self.shift_s

    @property
    def is_in_a_known_zone(self) -> bool:
        return bool(self.outline.clock.zone) or self.outline.clock.kind == "numbers"

    @property
    def stated_zero_s(self) -> float:
        return self.outline.logged_s(LoggedTime().read(self.use.written["time_zero"], Context())) + self.shift_s


def log_uses(data: dict[str, Any]) -> list[LogUse]:
    """Return the logs of positions and availability, and then those of rates."""
    others = []
    of_rates = []
    for key, written in mappings(data):
        is_of_contacts = key[-1:] == ("contacts",) and "file" in written  # they need not name their kind
        if is_of_contacts or (key and key[-1] in _TRACE_CLASSES and written.get("kind") == "trace"):
            others.append(LogUse(key, written, _TRACE_CLASSES[key[-1]]))
        if "trace" in written:
            of_rates.append(LogUse(key, written, SpeedFile if "speed" in key[2:3] else TraceFile))
    return others + of_rates


def share_time_zero(uses: list[LogUse], context: Context) -> list[Mistake]:
    """Give logs that were taken together one `time_zero`. A log of rates on its own starts at its first row."""
    if len(uses) < 2:
        return []
    logs = [(use, outline) for use in uses if (outline := use.outline(context))]
    of_clocks = [outline for _, outline in logs if outline.clock.kind == "clock" and not outline.may_be_stopwatch]
    # Written dates come first, as they show the local time of day, which Unix times do not.
    calendars = sorted((each for _, each in logs if each.is_dated), key=lambda each: each.clock.kind != "dates")
    calendars += of_clocks
    dated = []
    undated = []
    for use, outline in logs:
        if outline.is_dated:
            dated.append(_Dated(use, outline, 0.0))
        elif outline.clock.kind == "clock" and calendars and _is_on_the_day_of(outline, calendars[0]):
            dated.append(_Dated(use, outline, _shift_to_the_day_of(outline, calendars[0])))
        else:
            undated.append((use, outline))
    mistakes = _zones_in_doubt(dated)
    for together in _taken_together(dated):
        mistakes += _align_dated(together)
    return mistakes + _align_undated(undated)


def _shift_to_the_day_of(clock_log: Outline, other: Outline) -> float:
    """Return what to add to clock times, for them to lie as near as they can to the start of another log."""
    offset_s = 0.0 if clock_log.clock.zone else other.clock.offset_s(other.first_s)
    return DAY_S * round((other.first_s + offset_s - clock_log.first_s) / DAY_S) - offset_s


def _is_on_the_day_of(clock_log: Outline, other: Outline) -> bool:
    """Times such as `00:00:05` are a stopwatch's, unless the other log runs then."""
    first_s = clock_log.first_s + _shift_to_the_day_of(clock_log, other)
    is_meanwhile = first_s <= other.last_s and other.first_s <= first_s + clock_log.last_s - clock_log.first_s
    return is_meanwhile or not clock_log.may_be_stopwatch


def _zones_in_doubt(logs: list[_Dated]) -> list[Mistake]:
    """Dates without a zone are read as UTC. That is doubtful if they then miss a log that has one, by some hours."""
    zoned = [log for log in logs if log.is_in_a_known_zone]
    mistakes = []
    for log in logs:
        if log.is_in_a_known_zone or log.use.has_time_zero:
            continue
        gaps_s = [max(log.first_s - other.last_s, other.first_s - log.last_s) for other in zoned]
        if gaps_s and _LEAST_ZONE_GAP_S < min(gaps_s) < _MOST_ZONE_GAP_S:
            found = f"as UTC, {log.outline.file.path.name} is {min(gaps_s) / 3600:.2g} h from the other logs"
            if log.outline.is_dated:
                mistakes.append(Mistake((*log.use.key, "time_zone"), f"missing, and {found}; add its zone, or `UTC`"))
            else:
                mistakes.append(Mistake((*log.use.key, "time_zero"), f"missing, and {found}; add the run's start"))
    return mistakes


def _align_undated(logs: _Logs) -> list[Mistake]:
    """Positions and availability count from 0, and so do rates beside them. Rates alone start at their earliest row."""
    rates = [(use, outline) for use, outline in logs if use.is_of_rates and not use.has_time_zero]
    are_all_rates = all(use.is_of_rates for use, _ in logs)
    zero_s = min((outline.first_s for _, outline in rates), default=0.0) if are_all_rates else 0.0
    mistakes = []
    for use, outline in rates:
        if outline.first_s == zero_s:
            continue
        use.written["time_zero"] = spell(zero_s, Kind.TIME)
        # Many loggers stamp a rate at the end of its interval, so a log may well start one step late.
        if outline.first_s - zero_s > 1.5 * outline.first_step_s:
            mistakes.append(Mistake((*use.key, "time_zero"), _starts_late(outline, zero_s)))
    return mistakes


def _starts_late(outline: Outline, zero_s: float) -> str:
    return (
        f"missing, and {outline.file.path.name} starts {outline.first_s - zero_s:.15g} s after the other logs' clock; "
        f"write `{outline.first_s:.15g} s` to start it with the run, "
        f"or `{zero_s:.15g} s` to hold its first rate until then"
    )


def _align_dated(logs: list[_Dated]) -> list[Mistake]:
    """They start at the `time_zero` that any of them has, or else at their earliest row."""
    try:
        stated_s = {log.stated_zero_s for log in logs if log.use.has_time_zero}
    except ValueError:
        return []  # the scenario's checks report it
    zero_s = min(stated_s) if stated_s else min(log.first_s for log in logs)
    mistakes = []
    for log in logs:
        if log.use.has_time_zero:
            continue
        if log.first_s != zero_s or log.outline.may_be_stopwatch:
            log.use.written["time_zero"] = spell(zero_s - log.shift_s, Kind.TIME)
        if len(stated_s) > 1:
            mistakes.append(
                Mistake((*log.use.key, "time_zero"), "missing, and the other logs differ in theirs; add it")
            )
    return mistakes


def _taken_together(logs: list[_Dated]) -> list[list[_Dated]]:
    """Group the dated logs whose times overlap. Rates repeat, so only they can be of another time than the rest."""
    others_end_s = max((log.last_s for log in logs if not log.use.is_of_rates), default=-math.inf)
    groups: list[list[_Dated]] = []
    group_end_s = -math.inf
    for log in sorted(logs, key=lambda log: log.first_s):
        if log.first_s > group_end_s:
            groups.append([])
        groups[-1].append(log)
        group_end_s = max(group_end_s, log.last_s if log.use.is_of_rates else others_end_s)
    return groups

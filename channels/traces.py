"""Rates and speeds that change with time: steps, and logs in files."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Annotated, Any

import numpy as np
from pydantic import GetJsonSchemaHandler

from ..core.arrays import Floats
from ..core.errors import Mistake, closest, listing, refusal
from ..core.files.logs import LogFile, Outline
from ..core.files.mahimahi import is_mahimahi, read_mahimahi
from ..core.files.rate_logs import SHORTEST_STEP_S, RateLog, read_rate_log, speed_column
from ..core.inputs import InputFile
from ..core.params import Params, Section, setting
from ..core.readers import SPEED, Context, Input, JsonSchema, ListOf, Name, Quantity, Reader, mistakes_in
from ..core.units import Kind, Measure
from ..core.values import Each, OneEach


@dataclass(frozen=True, eq=False)
class Trace:
    """A repeating rate that is `rates_bps[k]` from `starts_s[k]` on. The first start is 0."""

    starts_s: Floats
    rates_bps: Floats
    period_s: float

    @cached_property
    def mean_bps(self) -> float:
        inner_steps_bits = (self.starts_s[1:] - self.starts_s[:-1]) @ self.rates_bps[:-1]
        last_step_bits = (self.period_s - self.starts_s[-1]) * self.rates_bps[-1]
        return float((inner_steps_bits + last_step_bits) / self.period_s)

    def bits_until(self, time_s: float) -> float:
        """Return the most that this rate can carry from time 0 to `time_s`."""
        periods, rest_s = divmod(time_s, self.period_s)
        edges_s = np.minimum(np.append(self.starts_s, self.period_s), rest_s)
        return float(periods * self.period_s * self.mean_bps + np.diff(edges_s) @ self.rates_bps)

    def scaled(self, factor: float) -> "Trace":
        return Trace(self.starts_s, self.rates_bps * factor, self.period_s)

    def from_offset(self, offset_s: float) -> "Trace":
        """Return the trace that at time 0 is where this one is at `offset_s`."""
        offset_s %= self.period_s
        next_step = int(np.searchsorted(self.starts_s, offset_s, side="right"))
        later_s = self.starts_s[next_step:] - offset_s
        wrapped_s = self.starts_s[:next_step] + self.period_s - offset_s
        starts_s = np.concatenate([[0.0], later_s, wrapped_s])
        rates_bps = np.concatenate([self.rates_bps[next_step - 1 :], self.rates_bps[:next_step]])
        in_period = starts_s < self.period_s
        return Trace(starts_s[in_period], rates_bps[in_period], self.period_s)


def _simplest(starts_s: Floats, rates_bps: Floats, period_s: float) -> float | Trace:
    """Drop the steps that change nothing, so that the clock does not tick for them. One step is a steady rate."""
    is_change = rates_bps[1:] != rates_bps[:-1]
    changes = np.count_nonzero(is_change)
    if not changes:
        return float(rates_bps[0])
    if changes == len(is_change):
        return Trace(starts_s, rates_bps, period_s)
    kept = np.append(True, is_change)
    return Trace(starts_s[kept], rates_bps[kept], period_s)


def _in_turn(rates: Sequence[float], every_s: float) -> float | Trace:
    return _simplest(np.arange(len(rates)) * every_s, np.array(rates), len(rates) * every_s)


class Varying(Params):
    """The settings of a rate that follows a repeating pattern."""

    offset_s: Annotated[Each[float], OneEach.of(Quantity(Kind.TIME))] = setting(
        "0 s", about="How far into the pattern the run starts. For devices, it may differ from one to the next."
    )

    @property
    def pattern(self) -> float | Trace:
        """The rate over time before any offset: a trace, or bit/s if it never changes."""
        raise NotImplementedError


class Steps(Varying):
    """A rate that takes each of its steps in turn, and repeats."""

    steps_bps: Annotated[tuple[float, ...], ListOf(Quantity(Kind.RATE), "[8 Mbit/s, 3 Mbit/s]")] = setting(
        about="The rates, in order."
    )
    every_s: Annotated[float, Quantity(Kind.TIME, least=SHORTEST_STEP_S)] = setting(
        about="How long each step lasts, such as `1 s`."
    )

    @property
    def pattern(self) -> float | Trace:
        return _in_turn(self.steps_bps, self.every_s)


class TraceFile(Varying, LogFile):
    """A measured rate, which repeats. A table with a `device` column has one for each device."""

    trace: Annotated[InputFile, Input()] = setting(
        about="A table with `time` or `duration` and `rate`, iperf3's output, or a trace of Mahimahi."
    )
    column: Name | None = setting(None, about="The rate's column, if it has another name.")
    unit: Name | None = setting(None, about="The rate's unit, where the file gives none.")

    @property
    def _log(self) -> RateLog | None:
        if is_mahimahi(self.trace):
            return None
        return read_rate_log(self.trace, self.column, self.unit, self.log_keys)

    def outline(self) -> Outline | None:
        return self._log.outline if self._log else None

    @property
    def patterns(self) -> list[float | Trace]:
        """The rate of each device in the file."""
        if self._log:
            return _logged_patterns(self._log, self.time_zero)
        return [_mahimahi_pattern(self.trace)]

    @property
    def pattern(self) -> float | Trace:
        (pattern,) = self.patterns
        return pattern

    def conflicts(self) -> Iterable[Mistake]:
        try:
            _ = self.patterns
        except ValueError as error:
            yield from (mistake.under("trace") for mistake in mistakes_in(error))
            return
        for name in ("column", "unit", "time_zero", *self.log_keys.given):
            if getattr(self, name) is not None and not self._log:
                reason = "is for a table, but this file is read as Mahimahi's: a packet a line, at a millisecond"
                yield Mistake((self.key(name),), f"{reason}; remove it")


@lru_cache(maxsize=256)
def _logged_patterns(log: RateLog, given_zero: float | str | None) -> list[float | Trace]:
    zero_s = log.zero_s(given_zero)
    return [_from_rows(times_s, rates_bps, zero_s) for times_s, rates_bps in log.rows]


def _from_rows(times_s: Floats, rates_bps: Floats, zero_s: float) -> float | Trace:
    """A row's rate holds until the next row, and the last as long as the one before. The first holds from time 0."""
    begins_s = min(times_s[0], zero_s)
    starts_s = np.append(0.0, times_s[1:] - begins_s)
    last_row_s = np.diff(times_s[-2:]).sum()  # zero if it is the only row
    pattern = _simplest(starts_s, rates_bps, starts_s[-1] + last_row_s)
    if isinstance(pattern, Trace) and zero_s > begins_s:
        return pattern.from_offset(zero_s - begins_s)
    return pattern


@lru_cache(maxsize=256)
def _mahimahi_pattern(file: InputFile) -> float | Trace:
    starts_s, rates_bps, period_s = read_mahimahi(file)
    return _simplest(starts_s, rates_bps, period_s)


class SpeedSteps(Varying):
    """A computing speed that takes each of its steps in turn, and repeats."""

    steps: Annotated[tuple[Measure, ...], ListOf(SPEED, "[2 GFLOP/s, 1 GFLOP/s]")] = setting(
        about="The speeds or clocks, in order."
    )
    every_s: Annotated[float, Quantity(Kind.TIME, least=SHORTEST_STEP_S)] = setting(
        about="How long each step lasts, such as `1 min`."
    )

    @property
    def kind(self) -> Kind:
        return self.steps[0].kind

    @property
    def pattern(self) -> float | Trace:
        return _in_turn([step.value for step in self.steps], self.every_s)

    def conflicts(self) -> Iterable[Mistake]:
        if any(step.kind is not self.kind for step in self.steps):
            yield Mistake(("steps",), "mixes FLOP/s and Hz; use one kind throughout")


class SpeedFile(TraceFile):
    """A measured computing speed, which repeats. A table with a `device` column has one for each device."""

    trace: Annotated[InputFile, Input()] = setting(about="A table with columns `time` and `speed` or `clock`.")
    column: Name | None = setting(None, about="The speed's column, if it has another name.")
    unit: Name | None = setting(None, about="The speed's unit, where the file gives none.")

    @property
    def kind(self) -> Kind:
        return speed_column(self.trace, self.column, self.unit, self.log_keys)[1]

    @property
    def _log(self) -> RateLog:
        header, kind = speed_column(self.trace, self.column, self.unit, self.log_keys)
        return read_rate_log(self.trace, header, self.unit, self.log_keys, kind)


Rate = float | Steps | TraceFile
Speed = Measure | SpeedSteps | SpeedFile


class _RateReader(Reader):
    """Reads a steady rate, steps or a trace file."""

    _steady: Reader = Quantity(Kind.RATE, unlimited=True)
    _steps: type[Varying] = Steps
    _file: type[Varying] = TraceFile

    def read(self, raw: Any, context: Context) -> Any:
        if not isinstance(raw, dict):
            return self._steady.read(raw, context)
        names_a_file = any(closest(key, ["trace"]) for key in raw)  # even if misspelled
        section = self._file if names_a_file else self._steps
        return section.read(raw, context)

    def write(self, value: Rate) -> Any:
        return value.plain() if isinstance(value, Varying) else self._steady.write(value)

    def schema(self, handler: GetJsonSchemaHandler) -> JsonSchema:
        return {
            "anyOf": [reader.schema(handler) for reader in (self._steady, Section(self._steps), Section(self._file))]
        }


class _SpeedReader(_RateReader):
    _steady = SPEED
    _steps = SpeedSteps
    _file = SpeedFile


class _LinkRateReader(_RateReader):
    """Also refuses a file with the rates of several devices."""

    def read(self, raw: Any, context: Context) -> Rate:
        rate: Rate = super().read(raw, context)
        outline = rate.outline() if isinstance(rate, TraceFile) and not context.salvage else None
        if outline and len(outline.labels) > 1:
            raise refusal(("trace",), f"has the rates of {listing(outline.labels)}; a link has one, so keep its rows")
        return rate


DEVICE_RATE = _RateReader()
RATE = _LinkRateReader()
DEVICE_SPEED = _SpeedReader()


def steady_or_trace(rate: Rate) -> float | Trace:
    """Return a rate's pattern, or its bit/s if it is steady."""
    return rate.pattern if isinstance(rate, Varying) else rate


def means_bps(rates: Iterable[float | Trace]) -> Floats:
    return np.array([rate.mean_bps if isinstance(rate, Trace) else rate for rate in rates], np.float64)

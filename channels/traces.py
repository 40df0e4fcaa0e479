"""Rates that change with time."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from ..core.arrays import Floats
from ..core.params import Params, SectionOr, setting
from ..core.readers import ListOf, Quantity
from ..core.units import Kind

SHORTEST_STEP_S = 1e-4


@dataclass(frozen=True, eq=False)
class Trace:
    """A repeating rate that is `rates_bps[k]` from `starts_s[k]` on. The first start is 0."""

    starts_s: Floats
    rates_bps: Floats
    period_s: float

    @property
    def mean_bps(self) -> float:
        return self.bits_until(self.period_s) / self.period_s

    def bits_until(self, time_s: float) -> float:
        """Return the most that this rate can carry from time 0 to `time_s`."""
        periods, rest_s = divmod(time_s, self.period_s)
        edges_s = np.append(self.starts_s, self.period_s)
        return float((periods * np.diff(edges_s) + np.diff(np.minimum(edges_s, rest_s))) @ self.rates_bps)


class Steps(Params):
    """A rate that takes each of its steps in turn, and repeats."""

    steps_bps: Annotated[tuple[float, ...], ListOf(Quantity(Kind.RATE), "[8 Mbit/s, 3 Mbit/s]")] = setting(
        about="The rates, in order."
    )
    every_s: Annotated[float, Quantity(Kind.TIME, least=SHORTEST_STEP_S)] = setting(
        about="How long each step lasts, such as `1 s`."
    )

    @cached_property
    def trace(self) -> Trace:
        count = len(self.steps_bps)
        return Trace(np.arange(count) * self.every_s, np.array(self.steps_bps), count * self.every_s)


Rate = float | Steps
RATE = SectionOr(Steps, Quantity(Kind.RATE, unlimited=True))


def steady_or_trace(rate: Rate) -> float | Trace:
    """Return a plain number where the rate never changes, so that the clock does not tick for nothing."""
    if not isinstance(rate, Steps):
        return rate
    return rate.steps_bps[0] if len(set(rate.steps_bps)) == 1 else rate.trace


def means_bps(rates: Iterable[float | Trace]) -> Floats:
    return np.array([rate.mean_bps if isinstance(rate, Trace) else rate for rate in rates], np.float64)

"""Each device's own link to its node: a radio, a steady rate, or a rate that follows a trace."""

from dataclasses import dataclass, replace

import numpy as np

from ...channels.traces import Rate, Trace, TraceFile, Varying, means_bps, steady_or_trace
from ...core.arrays import Bools, Floats, Ints, groups
from ...core.streams import Streams
from ...core.values import Each

_STEADY = -1


@dataclass(frozen=True)
class Access:
    """One direction of the devices' own links. Each array has an entry for every device."""

    radio: Bools  # whether the radio sets the rate, in which case the other arrays do not apply
    mean_bps: Floats
    trace: Ints  # an index into `traces`, or -1 where the rate is steady
    offset_s: Floats  # how far into its trace a device starts
    traces: list[Trace]

    @classmethod
    def empty(cls, count: int) -> "Access":
        return cls(np.zeros(count, bool), np.zeros(count), np.full(count, _STEADY), np.zeros(count), [])

    @property
    def is_steady(self) -> Bools:
        """Whether each device's rate is a plain number."""
        return np.asarray(~self.radio & (self.trace == _STEADY))

    def add_group(self, rows: slice, rates: Each[Rate] | str, streams: Streams, names: tuple[str, ...] | None) -> None:
        """Enter the `uplink` or `downlink` of a group. Its devices' `names` pick their own rates out of a log."""
        if isinstance(rates, str):
            self.radio[rows] = True
        elif rates.holds(Varying):
            self._add_varying(rows, rates, streams, names)
        else:
            self.mean_bps[rows] = rates.draw(streams)

    def scaled_to(self, means: Floats) -> "Access":
        """Return these with each device's trace scaled to a new mean, as for another unit."""
        traced = np.flatnonzero((self.trace != _STEADY) & (self.mean_bps > 0))
        pairs = np.stack([self.trace[traced], means[traced] / self.mean_bps[traced]], axis=1)
        distinct, numbers = np.unique(pairs, axis=0, return_inverse=True)
        trace = np.full(len(means), _STEADY)
        trace[traced] = numbers.ravel()
        traces = [self.traces[int(number)].scaled(factor) for number, factor in distinct]
        return replace(self, mean_bps=means, trace=trace, traces=traces)

    def _add_varying(self, rows: slice, rates: Each[Rate], streams: Streams, names: tuple[str, ...] | None) -> None:
        rate_of_device = rates.picks(streams)
        patterns, pattern_of_device = _patterns(rates, rate_of_device, names)
        self.trace[rows] = self._trace_numbers(patterns)[pattern_of_device]
        self.mean_bps[rows] = means_bps(patterns)[pattern_of_device]
        periods_s = np.array([pattern.period_s if isinstance(pattern, Trace) else 1.0 for pattern in patterns])
        self.offset_s[rows] = _offsets_s(rates, rate_of_device, streams) % periods_s[pattern_of_device]

    def _trace_numbers(self, patterns: list[float | Trace]) -> Ints:
        """Return each pattern's index in `traces`, to which new ones are added."""
        known = {trace: number for number, trace in enumerate(self.traces)}
        numbers = np.full(len(patterns), _STEADY)
        for position, pattern in enumerate(patterns):
            if isinstance(pattern, Trace):
                numbers[position] = known.setdefault(pattern, len(known))
        self.traces[:] = known
        return numbers


def _patterns(
    rates: Each[Rate], rate_of_device: Ints, names: tuple[str, ...] | None
) -> tuple[list[float | Trace], Ints]:
    """Return all the rates' patterns, and each device's among them: its own, where its rate is a log of several."""
    if not rates.holds(TraceFile):
        return [steady_or_trace(rate) for rate in rates.items], rate_of_device
    patterns: list[float | Trace] = []
    first_pattern_of_rate = []
    place_in_log = np.zeros(len(rate_of_device), np.int64)
    for index, rate in enumerate(rates.items):
        first_pattern_of_rate.append(len(patterns))
        log = rate.outline() if isinstance(rate, TraceFile) else None
        if isinstance(rate, TraceFile) and log and len(log.labels) > 1:
            patterns += rate.patterns
            place_in_log = np.where(rate_of_device == index, log.numbers(names, len(rate_of_device)), place_in_log)
        else:
            patterns.append(steady_or_trace(rate))
    return patterns, np.array(first_pattern_of_rate)[rate_of_device] + place_in_log


def _offsets_s(rates: Each[Rate], rate_of_device: Ints, streams: Streams) -> Floats:
    offsets = [rate.offset_s if isinstance(rate, Varying) else None for rate in rates.items]
    if all(offset is None or offset.form == "one" for offset in offsets):  # nothing to draw, which is quicker
        return np.array([offset.items[0] if offset else 0.0 for offset in offsets])[rate_of_device]
    offsets_s = np.zeros(len(rate_of_device))
    for index, devices in groups(rate_of_device):
        offset = offsets[index]
        if offset:
            offsets_s[devices] = offset.draw(streams[devices].named("offset"))
    return offsets_s

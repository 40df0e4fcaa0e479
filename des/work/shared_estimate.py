"""What a turn takes devices that work side by side, each on an equal share of every cell, link and server."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...core.arrays import Bools, Floats, Ints, time_for
from ..kernel.engine import Engine
from ..program import State, Step

_TRANSFERS = (State.TRANSMIT, State.RECEIVE)


class StepTerms(NamedTuple):
    """A step, with an entry for every device of the fleet."""

    step: Step
    times: Floats  # how often the device takes it
    caps: Floats  # for a radio, they only hold a place
    by_radio: Bools


class SharedTimes(NamedTuple):
    """An entry for each device. They may be handed out again, so they must not be changed."""

    by_state_s: Floats  # a row for each `State`
    turn_s: Floats
    transfers: Floats


class SharedEstimate:
    """Good for as long as the route tables stay as they are, apart from the radios' rates.

    Games and policies ask in every round, so each part is worked out again only when what it depends on has changed.
    """

    def __init__(self, engine: Engine, everyone: Ints, steps: Sequence[StepTerms]) -> None:
        self._engine = engine
        self._steps = steps
        # These have a row for each step, and a column for each device.
        self._terms = np.empty((3, len(steps), len(everyone)))
        all_work, all_latency_s, all_caps = self._terms
        self._transfers = np.zeros(len(everyone))
        self._radio_rows: list[int] = []
        self._slow_start_rows: list[int] = []  # whose latency depends on a radio's rate
        for row, (step, times, caps, by_radio) in enumerate(steps):
            work, latency_s = engine.work_and_latency(step, everyone, caps)
            all_work[row] = times * work
            all_latency_s[row] = times * latency_s
            all_caps[row] = caps
            if step.state in _TRANSFERS:
                self._transfers += times
            if by_radio.any():
                self._radio_rows.append(row)
                if step.connects and engine.uses_tcp(step.route_table, everyone).any():
                    self._slow_start_rows.append(row)
        tables = {terms.step.route_table for terms in steps}
        self._shared_tables = [table for table in tables if engine.route_rates(table, everyone).min() < np.inf]
        self._sharing: tuple[bytes, int] | None = None  # the devices and sharers of the last call
        self._radio_rates: list[bytes] | None = None

    def times(self, devices: Ints, sharers: int, radio_bps: Mapping[State, Floats]) -> SharedTimes:
        sharing = (devices.tobytes(), sharers)
        if sharing != self._sharing:
            self._share_among(devices, sharers)
            self._sharing = sharing
            self._radio_rates = None
        radio_rates = [radio_bps[state].tobytes() for state in _TRANSFERS if self._radio_rows]
        if radio_rates != self._radio_rates:
            self._times = self._times_at(devices, radio_bps)
            self._radio_rates = radio_rates
        return self._times

    def _share_among(self, devices: Ints, sharers: int) -> None:
        self._work, self._latency_s, self._caps = self._terms.take(devices, axis=2)
        self._by_radio = {self._steps[row].step.state: self._steps[row].by_radio[devices] for row in self._radio_rows}
        shares = {table: self._engine.shared_route_rates(table, devices, sharers) for table in self._shared_tables}
        self._route_rates = np.empty_like(self._caps)
        for row, terms in enumerate(self._steps):
            self._route_rates[row] = shares.get(terms.step.route_table, np.inf)

    def _times_at(self, devices: Ints, radio_bps: Mapping[State, Floats]) -> SharedTimes:
        for row in self._radio_rows:
            state = self._steps[row].step.state
            np.copyto(self._caps[row], radio_bps[state], where=self._by_radio[state])
        for row in self._slow_start_rows:
            step, times, *_ = self._steps[row]
            _, latency_s = self._engine.work_and_latency(step, devices, self._caps[row])
            self._latency_s[row] = times[devices] * latency_s
        by_step_s = time_for(self._work, np.minimum(self._caps, self._route_rates)) + self._latency_s
        by_state_s = np.zeros((len(State), len(devices)))
        rows = list(by_state_s)
        for terms, seconds in zip(self._steps, by_step_s, strict=True):
            rows[terms.step.state] += seconds
        return SharedTimes(by_state_s, by_state_s.sum(axis=0), self._transfers[devices])

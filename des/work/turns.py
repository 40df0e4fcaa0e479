"""A *turn* is a device's work in one round. This file holds its steps, and what they take on an idle network."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core.arrays import Bools, Floats, Ints, time_for
from ...core.batching import Batching
from ..devices.fleet import Fleet
from ..kernel.assembler import Program
from ..kernel.engine import Engine
from ..kernel.route_tables import SKIPPED
from ..overhead import FIRST_ROUND
from ..program import Repeat, RouteTable, State, Step, Steps
from .shared_estimate import SharedEstimate, SharedTimes, StepTerms
from .transport import Transport


@dataclass(frozen=True)
class Estimate:
    """The parts of each device's turn. The radio's are in bits, since its rate changes from round to round."""

    compute_s: Floats  # at the device's own clock
    up_bits: Floats  # all that the device sends, by wire or by radio
    radio_up_bits: Floats
    radio_down_bits: Floats
    radio_up_latency_s: Floats  # a part of `other_s`
    other_s: Floats  # wired transfers, relays, latencies, fixed costs and the server's computing


class Turn:
    """Steps that train on `samples`, which has an entry for every device. Only its `holders`, who have some, take part.

    A turn that trains and sends `is_update`. Any other is one phase of an update.
    """

    _shared: SharedEstimate | None = None
    _shared_revision = 0  # of the transport's tables, for which that holds

    def __init__(
        self, engine: Engine, fleet: Fleet, transport: Transport, steps: Steps, samples: Ints, batching: Batching
    ) -> None:
        self._engine = engine
        self._fleet = fleet
        self._transport = transport
        self._steps = steps
        self.samples = samples
        self.batching = batching
        self.holders = np.flatnonzero(samples)
        states = {step.state for step in _flattened(steps)}
        kinds = {step.kind for step in _flattened(steps)}
        self.computes = State.COMPUTE in states
        self.sends = State.TRANSMIT in states
        self.receives = State.RECEIVE in states
        self.uploads = self.sends and "upload" in kinds
        self.trains = self.computes and ("compute" in kinds or self.uploads)
        self.is_update = self.trains and self.sends
        self.has_overheads = self.trains and transport.overheads.are_given
        self._steps_by_batch = "forward" in kinds
        self.states = {step.state for step in _flattened(self.played_steps)} if self.has_overheads else states
        self._program = engine.program(self.played_steps)

    @property
    def steps(self) -> Steps:
        return self._steps

    @property
    def program(self) -> Program:
        return self._program

    @cached_property
    def played_steps(self) -> Steps:
        """The steps with the fixed costs."""
        if not self.has_overheads:
            return self.steps
        batches = self.batching.in_all_epochs(self.samples)
        return self._transport.overheads.added_to(self.steps, batches, self._steps_by_batch)

    def with_other_work(self, steps: Callable[[], Steps], program: Callable[[], Program]) -> "Turn":
        """Return a turn that differs only in its steps' amounts of work. Its steps and program are fetched on use."""
        return _OtherWork(self, steps, program)

    def unrolled(self) -> Iterator[tuple[Step, Floats]]:
        """Yield each step, with how often each device comes to it."""
        return _unrolled(self.played_steps, np.ones(self._fleet.count))

    @cached_property
    def estimate(self) -> Estimate:
        """Each step takes its latency, and its work over the lesser of the device's cap and its route's rate.

        Nothing is shared, what varies counts at its mean, and paths are as they were when this was first asked.
        """
        estimate = Estimate(*np.zeros((6, self._fleet.count)))
        for step, times in self.unrolled():
            if step.kind != FIRST_ROUND and step.route_table is not self._transport.contact_gate:
                self._add_step(estimate, step, times)
        return estimate

    def shared_estimate(self, devices: Ints, sharers: int, radio_bps: Mapping[State, Floats]) -> SharedTimes:
        """Return these devices' seconds and their numbers of transfers, if they work side by side.

        Each link and server is divided equally among those that use it, or at most `sharers`. `radio_bps` has their
        radios' rates, for sending and for receiving. Waits for a contact are left out.
        """
        transport = self._transport
        if self._shared is None or self._shared_revision != transport.revision:
            steps = [
                self._terms(*each) for each in self.unrolled() if each[0].route_table is not transport.contact_gate
            ]
            self._shared = SharedEstimate(self._engine, self._fleet.everyone, steps)
            self._shared_revision = transport.revision
        return self._shared.times(devices, sharers, radio_bps)

    def _terms(self, step: Step, times: Floats) -> StepTerms:
        everyone = self._fleet.everyone
        table = step.route_table
        caps = self._mean_caps(table, everyone)
        if step.state is State.COMPUTE:
            caps = caps / self._transport.pace
        return StepTerms(step, times * (self._engine.routes_of(table, everyone) != SKIPPED), caps, self._by_radio(step))

    def first_round_s(self, devices: Ints) -> Floats | float:
        """Return what these devices spend on top of the estimate, if this is their first turn."""
        return self._transport.overheads.first_round_s[devices] if self.has_overheads else 0.0

    def slow_start_s(self, state: State, devices: Ints, rates_bps: Floats) -> Floats:
        """Return what TCP's slow start adds to the estimate, for radios that send or receive at these rates."""
        lost_s = np.zeros(len(devices))
        for step, times in self._radio_connections:
            if step.state is state:
                caps_bps = np.where(self._by_radio(step)[devices], rates_bps, 0.0)
                _, with_s = self._engine.work_and_latency(step, devices, caps_bps)
                _, without_s = self._engine.work_and_latency(step, devices, np.zeros(len(devices)))
                lost_s += times[devices] * (with_s - without_s)
        return lost_s

    def _add_step(self, estimate: Estimate, step: Step, times: Floats) -> None:
        engine = self._engine
        everyone = self._fleet.everyone
        table = step.route_table
        times = times * (engine.routes_of(table, everyone) != SKIPPED)
        by_radio = self._by_radio(step)
        # Slow start costs nothing at a cap of zero. For radios, `slow_start_s` adds it once their rates are known.
        caps = np.where(by_radio, 0.0, self._mean_caps(table, everyone))
        work, latency_s = engine.work_and_latency(step, everyone, caps)
        seconds = time_for(times * work, np.minimum(caps, engine.route_rates(table, everyone)))
        if step.state is State.COMPUTE:
            estimate.compute_s[:] += seconds * self._transport.pace
            return
        if step.state is State.TRANSMIT:
            estimate.up_bits[:] += times * work
            estimate.radio_up_latency_s[:] += by_radio * times * latency_s
        radio_bits = estimate.radio_up_bits if step.state is State.TRANSMIT else estimate.radio_down_bits
        radio_bits[:] += by_radio * times * work
        estimate.other_s[:] += np.where(by_radio, 0, seconds) + times * latency_s

    def _mean_caps(self, table: RouteTable, devices: Ints) -> Floats:
        return self._engine.caps_of(table, devices) * self._transport.variation.factors(table, devices)

    @cached_property
    def _radio_connections(self) -> list[tuple[Step, Floats]]:
        """The steps that open a TCP connection over the radio, with how often each device comes to them."""
        connections = []
        for step, times in self.unrolled():
            uses_tcp = self._engine.uses_tcp(step.route_table, self._fleet.everyone)
            if step.connects and (uses_tcp & self._by_radio(step)).any():
                connections.append((step, times))
        return connections

    def _by_radio(self, step: Step) -> Bools:
        if step.state is State.TRANSMIT:
            return self._fleet.uplink.radio
        if step.state is State.RECEIVE:
            return self._fleet.downlink.radio
        return np.zeros(self._fleet.count, bool)


class _OtherWork(Turn):
    def __init__(self, like: Turn, steps: Callable[[], Steps], program: Callable[[], Program]) -> None:
        vars(self).update({name: value for name, value in vars(like).items() if name not in _WORKED_OUT})
        self._fetch_steps = steps
        self._fetch_program = program

    @cached_property
    def steps(self) -> Steps:
        return self._fetch_steps()

    @property
    def program(self) -> Program:
        return self._fetch_program()


# What a turn works out on use depends on its work. Each such value has a namesake in the class.
_WORKED_OUT = frozenset(vars(Turn))


def _flattened(steps: Steps) -> Iterator[Step]:
    for step in steps:
        if isinstance(step, Repeat):
            yield from _flattened(step.steps)
        elif isinstance(step, Step):  # assembling the program refuses anything else
            yield step


def _unrolled(steps: Steps, times: Floats) -> Iterator[tuple[Step, Floats]]:
    for step in steps:
        if isinstance(step, Repeat):
            yield from _unrolled(step.steps, times * step.times)
        else:
            yield step, times

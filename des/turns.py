"""A device's work in one round, and what it should take on an otherwise idle network."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.arrays import Floats, Ints, time_for
from .fleet import Fleet
from .kernel.assembler import Program
from .kernel.engine import Engine
from .kernel.state import NONE
from .program import Repeat, State, Step, Steps
from .transport import Transport


@dataclass(frozen=True)
class Estimate:
    """Each device's compute time at its own clock, its bits over the air, and its time on everything else."""

    compute_s: Floats
    radio_up_bits: Floats
    radio_down_bits: Floats
    other_s: Floats


class Turn:
    """Steps that train on `samples`, which has an entry for every device. Those with none take no turns."""

    def __init__(self, engine: Engine, fleet: Fleet, transport: Transport, steps: Steps, samples: Ints) -> None:
        self._engine, self._fleet, self._transport, self._steps, self.samples = engine, fleet, transport, steps, samples
        self.program: Program = engine.program(steps)
        self.holders = np.flatnonzero(samples)

    def unrolled(self) -> Iterator[tuple[Step, Floats]]:
        """Yield each step, with how often each device comes to it."""
        return _unrolled(self._steps, np.ones(self._fleet.count))

    @cached_property
    def estimate(self) -> Estimate:
        """Traces count at their mean rate, and paths are as they were when this was first asked."""
        fleet, routes = self._fleet, self._engine.arrays["routes"]
        estimate = Estimate(*np.zeros((4, fleet.count)))
        for step, times in self.unrolled():
            lanes = step.way.lanes.entries
            route, times = routes[lanes["route"]], times * (lanes["route"] != NONE)
            route_rate = np.where(route["air"], np.inf, np.minimum(route["narrowest"], route["limit"]))
            work, latency_s = self._engine.with_tcp(step, lanes)
            seconds = time_for(times * work, np.minimum(lanes["cap"], route_rate))
            if step.state is State.COMPUTE:
                estimate.compute_s[:] += seconds * self._transport.pace
                continue
            on_air = np.zeros(fleet.count, bool)
            if step.state is not State.IDLE:
                sending = step.state is State.TRANSMIT
                on_air = (fleet.uplink if sending else fleet.downlink).radio
                (estimate.radio_up_bits if sending else estimate.radio_down_bits)[:] += on_air * times * work
            estimate.other_s[:] += np.where(on_air, 0, seconds) + times * latency_s
        return estimate


def _unrolled(steps: Steps, times: Floats) -> Iterator[tuple[Step, Floats]]:
    for step in steps:
        if isinstance(step, Repeat):
            yield from _unrolled(step.steps, times * step.times)
        else:
            yield step, times

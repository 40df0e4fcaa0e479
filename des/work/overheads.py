"""Puts the devices' fixed costs into a turn, whichever protocol has described it."""

from functools import cached_property

import numpy as np

from ...core.arrays import Floats, Ints
from ..devices.fleet import Fleet
from ..kernel.engine import Engine
from ..kernel.route_tables import PRIVATE, SKIPPED
from ..overhead import BATCH, FIRST_ROUND, ROUND
from ..program import Repeat, RouteTable, State, Step, Steps
from .variation import TurnVariation


class DeviceOverheads:
    """A fixed cost is a step whose work is its seconds, done at a rate of 1.

    `first_round_s` is what each device has yet to spend on its first turn.
    """

    def __init__(self, engine: Engine, fleet: Fleet, variation: TurnVariation) -> None:
        self._engine = engine
        self._fleet = fleet
        self._variation = variation
        self.changes = 0  # of the tables' entries
        self.are_given = fleet.any_has(lambda group: group.overhead)
        self.first_round_s = fleet.overhead_s("first_round_s") if self.are_given else np.empty(0)

    def added_to(self, steps: Steps, batches: Ints, steps_by_batch: bool) -> Steps:
        """Return the steps of a turn that trains on so many mini-batches, with the fixed costs before its computing.

        Where each mini-batch has steps of its own, its cost stands before its `forward` pass. Otherwise nothing can
        come between the batches, and their costs are one step.
        """
        first = next(index for index, step in enumerate(steps) if _computes(step))
        training = steps[first:]
        if self._batch_s.any() and steps_by_batch:
            training = self._with_each_batch(training)
        elif self._batch_s.any():
            training = [*self._batch_table.steps(BATCH, self._batch_s * batches), *training]
        return [*steps[:first], *self._first_round, *self._round, *training]

    def end_first_turn(self, devices: Ints) -> None:
        """Spare these devices the cost of a first turn from now on, even if theirs was stopped."""
        if self._first_round and self.first_round_s[devices].any():
            self._engine.set_entries(self._first_round[0].route_table, devices, route=SKIPPED)
            self.first_round_s[devices] = 0.0
            self.changes += 1

    def _with_each_batch(self, steps: Steps) -> Steps:
        extended: list[Step | Repeat] = []
        for step in steps:
            if isinstance(step, Repeat):
                extended.append(Repeat(step.times, self._with_each_batch(step.steps)))
            elif step.kind == "forward":
                extended += [*self._batch_table.steps(BATCH, self._batch_s), step]
            else:
                extended.append(step)
        return extended

    @cached_property
    def _first_round(self) -> list[Step]:
        seconds = self.first_round_s.copy()
        return self._table(seconds).steps(FIRST_ROUND, seconds) if seconds.any() else []

    @cached_property
    def _round(self) -> list[Step]:
        seconds = self._fleet.overhead_s("round_s")
        return self._varying_table(seconds).steps(ROUND, seconds) if seconds.any() else []

    @cached_property
    def _batch_s(self) -> Floats:
        return self._fleet.overhead_s("batch_s")

    @cached_property
    def _batch_table(self) -> RouteTable:
        return self._varying_table(self._batch_s)

    def _table(self, seconds: Floats) -> RouteTable:
        routes = np.where(seconds > 0, PRIVATE, SKIPPED)
        return self._engine.add_route_table(self._fleet.everyone, State.OVERHEAD, route=routes, cap=1.0)

    def _varying_table(self, seconds: Floats) -> RouteTable:
        table = self._table(seconds)
        self._variation.follow(table, np.ones(len(seconds)))
        return table


def _computes(step: Step | Repeat) -> bool:
    if isinstance(step, Repeat):
        return any(map(_computes, step.steps))
    return step.state is State.COMPUTE

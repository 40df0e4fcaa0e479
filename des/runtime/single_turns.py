"""Turns that start one at a time, as in an asynchronous run. The end of each calls a function, and wakes no process."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ...core.arrays import Floats, Ints
from ..accounting.updates import Updates
from ..kernel.simulation import Process
from ..program import Cohort
from ..state import RunState
from ..work.turns import Turn


class SingleTurns:
    """At the end of a turn, `then` gets the device and whether its update arrived.

    The `usual_way` is `Federation.run`. Without it, a turn is no more than its program and the chance to fail, and is
    played on plain numbers, which are many times quicker than arrays of one.
    """

    def __init__(
        self,
        run: RunState,
        turn: Turn,
        updates: Updates,
        expected_s: Callable[[Ints], Floats],
        usual_way: Callable[[Ints], Process[Cohort]] | None,
        then: Callable[[int, bool], None],
    ) -> None:
        self._run = run
        self._program = turn.program
        self._updates = updates
        self._expected_s = expected_s
        self._usual_way = usual_way
        self._then = then
        self._on_end = self._end  # bound once, as each turn under way holds it
        run.presence.expect_single_questions()

    def start(self, device: int) -> None:
        """Start a device that is present."""
        run = self._run
        if self._usual_way:
            run.sim.follow(self._usual_way(np.array([device])), partial(self._end_usual, device))
            return
        if run.presence.can_fail:
            run.presence.schedule_failure_of(device, self._expected_s)
        run.sim.send_on_errand(self._program, device, run.round, self._on_end)

    def _end(self, device: int, started_s: float) -> None:
        self._then(device, self._updates.end_one(device, started_s))

    def _end_usual(self, device: int, cohort: Cohort) -> None:
        self._then(device, len(cohort.done) > 0)

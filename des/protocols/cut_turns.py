"""Turns in which each device has a cut of its own, made quickly enough to have other cuts in every round."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ...core.arrays import Floats, Ints
from .cut_options import CutOptions
from .split_steps import SplitTurns

if TYPE_CHECKING:  # they need the compiled kernel, and checking a scenario does not
    from ..kernel.assembler import Program
    from ..kernel.engine import Engine
    from ..work.turns import Turn


class CutTurns:
    """`choices` have the position among the `options` of every device's cut.

    The cuts of a model differ only in their steps' amounts of work. So the turns after the first share one program, and
    each writes its amounts there when it is played. That is safe, as no device is at work when a round begins.
    """

    def __init__(self, engine: "Engine", turns: SplitTurns, options: CutOptions) -> None:
        self.options = options
        self._engine = engine
        self._turns = turns
        self._are_alike = len({costs.client_frozen for costs in options.costs}) == 1  # a frozen half has fewer steps
        self._first: Turn | None = None
        self._written: Ints | None = None  # the choices whose work is in the program

    @cached_property
    def at_each_cut(self) -> list["Turn"]:
        return [self._turns.turn(choice) for choice in range(len(self.options.cuts))]

    def turn(self, choices: Ints) -> "Turn":
        if self._first is None or not self._are_alike:
            is_mixed = np.count_nonzero(choices != choices[0])
            self._first = self._turns.turn(choices if is_mixed else choices.item(0))
            return self._first
        own = choices.copy()
        return self._first.with_other_work(lambda: self._turns.steps(own), lambda: self._program_for(own))

    def _program_for(self, choices: Ints) -> "Program":
        if choices is not self._written:
            self._written = choices
            self._engine.set_work(self._program, self._work[:, choices, np.arange(len(choices))])
        return self._program

    @cached_property
    def _program(self) -> "Program":
        return self._engine.program(self.at_each_cut[0].played_steps)

    @cached_property
    def _work(self) -> Floats:
        """By step, cut and device."""
        return np.stack([self._engine.work_in(turn.program) for turn in self.at_each_cut], axis=1)

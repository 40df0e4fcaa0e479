"""The local steps that an allocator gives a round's participants, and the samples that a game buys from them.

A protocol describes its turn once, with the scenario's steps and samples. What the kernel plays is a copy in which the
local training has been made again with those of the round.
"""

from collections.abc import Callable
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from ...core.arrays import Ints
from ...core.batching import Batching, entries
from ...core.errors import refusal
from ..program import Repeat, Step, Steps, TrainingLoop, TrainingStep
from ..work.turns import Turn

_ALL = np.iinfo(np.int64).max


class LocalSteps:
    """`make_turn` makes a turn from its steps and samples."""

    def __init__(self, batching: Batching, count: int, make_turn: Callable[[Steps, Ints, Batching], Turn]) -> None:
        self._of_scenario = batching
        self._has_steps = batching.has_steps
        self._count = count
        self._make_turn = make_turn
        self._allotted: Ints | None = None  # for each device; None until an allocator has set any
        self._taken = batching.steps  # in each device's latest training
        self._bought: Ints | None = None  # for each device; None until a game has bought only some of any one's samples
        self._samples_taken = np.empty(0, np.int64)  # in each device's latest training, from then on
        self._copies: WeakKeyDictionary[Turn, Turn] = WeakKeyDictionary()

    def allot(self, devices: Ints, steps: Ints | None) -> None:
        """Set the steps of these devices' next turns. With None, they take the scenario's."""
        if self._allotted is None:
            if steps is None:
                return
            self._allotted = np.broadcast_to(self._of_scenario.steps, self._count).copy()
            self._taken = self._allotted.copy()
        wanted = entries(self._of_scenario.steps, devices) if steps is None else steps
        if np.any(self._allotted[devices] != wanted):
            self._allotted[devices] = wanted
            self._copies.clear()

    def allot_samples(self, turn: Turn, devices: Ints, samples: Ints) -> None:
        """Set the most samples that these devices train on in their next turns."""
        if self._bought is None:
            if not np.count_nonzero(samples != turn.samples[devices]):
                return
            self._bought = np.full(self._count, _ALL)
            self._samples_taken = self._bought.copy()
        if np.any(self._bought[devices] != samples):
            self._bought[devices] = samples
            self._copies.clear()

    def played(self, turn: Turn) -> Turn:
        """Return the turn as the kernel is to play it."""
        is_as_described = self._allotted is None and self._bought is None
        if is_as_described or not turn.trains or turn.batching is not self._of_scenario:
            return turn
        if turn not in self._copies:
            steps = self._of_scenario.steps if self._allotted is None else self._allotted.copy()
            samples = turn.samples if self._bought is None else np.minimum(turn.samples, self._bought)
            self._copies[turn] = self._copy(turn, samples, replace(self._of_scenario, steps=steps))
        return self._copies[turn]

    def with_bought_samples(self, turn: Turn) -> Turn:
        """Return the turn as an allocator is to see it."""
        if self._bought is None or not turn.trains:
            return turn
        if self._allotted is None:
            return self.played(turn)
        return self.resized(turn, np.minimum(turn.samples, self._bought))

    def resized(self, turn: Turn, samples: Ints) -> Turn:
        """Return the turn with other samples."""
        return self._copy(turn, samples, turn.batching)

    def _copy(self, turn: Turn, samples: Ints, batching: Batching) -> Turn:
        if not _has_training(turn.steps):
            key, what = (("game",), "samples") if self._allotted is None else (("protocol", "allocate"), "steps")
            problem = f"sets {what}, but the protocol's turn trains in a way of its own"
            raise refusal(key, f"{problem}; build it on `federation.local_training`")
        return self._make_turn(_made_again(turn.steps, batching, samples), samples, batching)

    def note_end(self, played: Turn, devices: Ints) -> None:
        """Remember the steps and samples of a turn that has ended, as others may be set before it is trained."""
        if self._allotted is not None and played.trains:
            assert isinstance(self._taken, np.ndarray)
            self._taken[devices] = entries(played.batching.steps, devices)
        if self._bought is not None and played.trains:
            self._samples_taken[devices] = played.samples[devices]

    def samples_taken(self, turn: Turn, devices: Ints) -> Ints:
        """Return the samples of these devices' latest training on this turn."""
        if self._bought is None:
            return turn.samples[devices]
        return np.minimum(turn.samples[devices], self._samples_taken[devices])

    def taken(self, devices: Ints) -> Batching | None:
        """Return the mini-batches of these devices' latest training, or None if every device trains by epochs."""
        if not self._has_steps:
            return None
        steps = np.full(len(devices), entries(self._taken, devices))
        return replace(self._of_scenario, epochs=entries(self._of_scenario.epochs, devices), steps=steps)


def _has_training(steps: Steps) -> bool:
    return any(
        isinstance(step, TrainingStep | TrainingLoop) or (isinstance(step, Repeat) and _has_training(step.steps))
        for step in steps
    )


def _made_again(steps: Steps, batching: Batching, samples: Ints) -> Steps:
    made: list[Step | Repeat] = []
    for step in steps:
        if isinstance(step, TrainingStep | TrainingLoop):
            made.append(step.made_for(batching, samples))
        elif isinstance(step, Repeat):
            made.append(Repeat(step.times, _made_again(step.steps, batching, samples)))
        else:
            made.append(step)
    return made

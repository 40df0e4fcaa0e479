"""The versions of the model: how each came about, and whose updates are in it.

The timeline holds no weights. It numbers the versions, and tells the trainer how to make each from earlier ones.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import count
from typing import NamedTuple

import numpy as np

from ...core.arrays import Ints, distinct
from ...core.batching import Batching
from ...core.schedule import Blend, OwnModels, Publish, Split, Train, UpdateNote, Version
from ..state import RunState

_NOBODY = np.empty(0, np.int64)
_FEW = 32


class Contents(NamedTuple):
    """What has gone into a model since the last global one."""

    devices: Ints
    updates: int  # a device may have made several
    samples: int  # distinct ones, however often they were trained on
    weight: int  # the same, except that a device which trains by steps counts with all that it holds


class Models:
    """With `equal_weights`, every update weighs the same, and otherwise as much as its samples."""

    def __init__(self, run: RunState, equal_weights: bool) -> None:
        self.equal_weights = equal_weights
        self.own: OwnModels | None = None  # where devices hold models of their own
        self._run = run
        self._trainer = run.trainer
        self._numbers = count(1)
        self._trained_samples = np.zeros(run.fleet.count, np.int64)  # all zero between calls of `contents`

    def train(
        self, start: Version, samples: Ints, devices: Ints, split: Split | None, by_steps: Batching | None
    ) -> Version:
        """`by_steps` has these devices' mini-batches, in a run where any trains by steps."""
        note = UpdateNote(devices, samples, by_steps.epoch_samples(samples) if by_steps else samples)
        result = Version(next(self._numbers), [*start.updates, note])
        if self._trainer:
            steps = np.asarray(by_steps.steps) if by_steps else None
            air_interface = self._run.transport.air_interface
            air = air_interface.air_sum(devices) if air_interface else None
            self._trainer.follow(Train(start, devices, samples, result, split, self.equal_weights, steps, air))
        return result

    def blend(self, parts: Sequence[Version], coefficients: Sequence[float]) -> Version:
        # Parts that began from the same model share its updates, which count once.
        updates = {id(each): each for part in parts for each in part.updates}
        result = Version(next(self._numbers), list(updates.values()))
        if self._trainer:
            self._trainer.follow(Blend(tuple(parts), tuple(map(float, coefficients)), result))
        return result

    def publish(self, model: Version) -> None:
        """Make this the global model."""
        model.updates = ()
        self._run.model = model
        if self._trainer:
            self._trainer.follow(Publish(self._run.round, model, self.own))

    def contents(self, model: Version) -> Contents:
        updates = model.updates
        if not updates:
            return Contents(_NOBODY, 0, 0, 0)
        devices, samples, epoch_samples = updates[0]
        has_steps = epoch_samples is not samples
        if len(updates) == 1 and not has_steps:
            weight = total(samples)
            return Contents(devices, len(devices), weight, weight)
        all_devices, all_samples, all_epoch_samples = zip(*updates, strict=True)
        devices, weight = self._distinct(all_devices, all_samples)
        used = self._distinct(all_devices, all_epoch_samples)[1] if has_steps else weight
        return Contents(devices, sum(map(len, all_devices)), used, weight)

    def _distinct(self, devices: Sequence[Ints], samples: Sequence[Ints]) -> tuple[Ints, int]:
        """Return the devices behind some updates, each once, and all their distinct samples."""
        each_once, trained_samples = self._by_device(devices, samples)
        # Each turn goes on through a device's data, and starts over when it has been through all of it.
        return each_once, total(np.minimum(trained_samples, self._run.fleet.samples[each_once]))

    def _by_device(self, devices: Sequence[Ints], samples: Sequence[Ints]) -> tuple[Ints, Ints]:
        """Return the devices behind some updates, each once, and the samples of all its updates together."""
        if len(set(map(id, devices))) == 1:  # as at an edge where nobody dropped out
            return devices[0], reduce(np.add, samples)
        all_devices = np.concatenate(devices)
        np.add.at(self._trained_samples, all_devices, np.concatenate(samples))
        each_once = distinct(all_devices)
        trained_samples = self._trained_samples[each_once]
        self._trained_samples[each_once] = 0
        return each_once, trained_samples


def total(samples: Ints) -> int:
    """Return their sum. For a few, Python's is quicker than NumPy's."""
    return int(sum(samples.tolist()) if len(samples) < _FEW else np.add.reduce(samples))

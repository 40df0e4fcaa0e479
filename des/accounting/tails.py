"""When the radios' tails drew their power, worked out from the devices' transfers after a run."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import Floats, Ints
from ..kernel.engine import Engine
from ..program import State


class Tails:
    """A tail begins with the end of a transfer, and lasts for its time, until the next, or until the battery is empty.

    This hears of the transfers in programs that are made after it.
    """

    def __init__(self, engine: Engine, devices: Ints) -> None:
        self._engine = engine
        self._power_w, self._length_s = engine.tails(devices)
        self._transfers = [(np.empty(0, np.int32), np.empty(0), np.empty(0))]  # their devices, starts and ends
        engine.on_steps = self._hear

    def _hear(self, steps: NDArray[Any]) -> None:
        is_transfer = (steps["state"] == State.TRANSMIT) | (steps["state"] == State.RECEIVE)
        rows = np.flatnonzero(is_transfer & (steps["actor"] < len(self._power_w)))
        self._transfers.append((steps["actor"][rows], steps["start_s"][rows], steps["end_s"][rows]))

    def changes(self, empty_at_s: Floats) -> tuple[Floats, Floats]:
        """Return the watts by which the tails' power changes, and when. All devices must have been stopped."""
        self._engine.show_steps()
        devices, starts_s, ends_s = map(np.concatenate, zip(*self._transfers, strict=True))
        order = np.argsort(devices, kind="stable")
        devices = devices[order]
        from_s = ends_s[order]
        next_transfer_s = np.full(len(order), np.inf)
        next_transfer_s[:-1] = np.where(devices[1:] == devices[:-1], starts_s[order[1:]], np.inf)
        until_s = np.fmin(np.minimum(from_s + self._length_s[devices], next_transfer_s), empty_at_s[devices])
        lasts = until_s > from_s
        power_w = self._power_w[devices[lasts]]
        return np.concatenate([power_w, -power_w]), np.concatenate([from_s[lasts], until_s[lasts]])

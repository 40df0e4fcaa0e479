"""The devices that wait to be selected in an asynchronous run."""

from math import inf
from typing import TYPE_CHECKING

import numpy as np

from ...core.arrays import Ints
from .minima import Minima
from .pools import Pool

if TYPE_CHECKING:
    from ..state import RunState

_FEW = 8  # so many devices are quicker to look at one by one than as an array


class Waiting:
    """Keeps in a pool those of them that can work, as of the last `update`.

    A device is selected after every update, so only those are looked at that may have come, gone or run out of energy.
    """

    def __init__(self, run: "RunState", devices: Ints, pool: Pool) -> None:
        self._presence = run.presence
        self._engine = run.sim.engine
        self._pool = pool
        self._next_change_s = Minima(run.fleet.count, inf)  # when the device comes online or goes offline
        self._known_until_s = Minima(run.fleet.count, inf)  # when it must be looked at again
        if self._presence.always:
            pool.put_all(devices, np.ones(len(devices), bool))
        else:
            self._known_until_s.put_all(devices, -inf)

    def add(self, device: int) -> None:
        if self._presence.always:
            self._pool.put(device, True)
        else:
            self._look_at(device)

    def remove(self, device: int) -> None:
        self._pool.put(device, False)
        if not self._presence.always:
            self._next_change_s.put(device, inf)
            self._known_until_s.put(device, inf)

    def update(self) -> None:
        if self._presence.always or self._known_until_s.lowest() > self._presence.horizon_s:
            return
        due = self._known_until_s.up_to(self._presence.horizon_s)
        if len(due) > _FEW:
            self._look_at_all(due)
        else:
            for device in due.tolist():
                self._look_at(device)

    def next_change_s(self) -> float:
        """Return when the next one comes or goes."""
        return float(self._next_change_s.lowest())

    def _look_at(self, device: int) -> None:
        is_able, change_s = self._presence.status_of(device)
        runs_out_s = self._engine.runs_out_s(device)
        is_empty = runs_out_s <= self._presence.horizon_s  # and it stays so
        self._pool.put(device, is_able)
        self._next_change_s.put(device, change_s)
        self._known_until_s.put(device, inf if is_empty else min(change_s, runs_out_s))

    def _look_at_all(self, devices: Ints) -> None:
        is_able, change_s = self._presence.status(devices)
        runs_out_s = self._presence.runs_out_s(devices)
        is_empty = runs_out_s <= self._presence.horizon_s
        self._pool.put_all(devices, is_able)
        self._next_change_s.put_all(devices, change_s)
        self._known_until_s.put_all(devices, np.where(is_empty, inf, np.minimum(change_s, runs_out_s)))

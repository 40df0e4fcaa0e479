"""Notices a run whose work would outlast millions of contact windows, each of which has to be played."""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats, Ints
from ...core.errors import StuckError, listing
from ..devices.fleet import Fleet
from ..devices.spells import Spells
from ..kernel.simulation import Simulation
from ..program import TIE

MOST_CHANGES = 20_000_000  # of contact, before a step ends
CHANGES_BETWEEN_READINGS = 10_000
_CHANGES_ROUND_A_WINDOW = 3


class _Reading(NamedTuple):
    changes: int
    finished_transfers: int
    actors: Ints
    work_left: Floats


class ContactWatch:
    """The kernel's watchdog cannot tell, as it takes the end of every wait for a contact as progress."""

    def __init__(self, sim: Simulation, fleet: Fleet, windows: Spells) -> None:
        self._sim = sim
        self._fleet = fleet
        self._windows = windows
        self._changes = 0
        self._own_changes = np.zeros(fleet.count, np.int64)  # since the last reading
        self._last: _Reading | None = None

    def count_change(self, devices: Ints) -> None:
        """Note that these devices' windows open or close now. Raise a StuckError if that would go on without end."""
        self._changes += 1
        self._own_changes[devices] += 1
        if self._changes % CHANGES_BETWEEN_READINGS == 0:
            self._judge()

    def _judge(self) -> None:
        sim = self._sim
        actors = sim.awaited_actors()
        devices = actors[actors < self._fleet.count]
        transfers = sim.engine.finished_transfers() - sim.engine.finished_transfers(sim.background)
        now = _Reading(self._changes, transfers, actors, sim.engine.work_left_with_paused(actors))
        last = self._last
        if last and last.finished_transfers == transfers and np.array_equal(last.actors, actors):
            if not self._all_had_a_window(devices):
                return
            work_per_change = (last.work_left - now.work_left) / (now.changes - last.changes)
            is_hopeless = (work_per_change >= 0) & (work_per_change * MOST_CHANGES <= now.work_left)
            if len(devices) and is_hopeless.all() and not (sim.engine.anyone_delayed or sim.has_plans()):
                raise self._stuck(devices)
        self._last = now
        self._own_changes[:] = 0

    def _all_had_a_window(self, devices: Ints) -> bool:
        """One that has no more to come need not have had one."""
        _, change_s = self._windows.status(devices, self._sim.now * (1 + TIE))
        return bool(np.all((self._own_changes[devices] >= _CHANGES_ROUND_A_WINDOW) | (change_s == np.inf)))

    def _stuck(self, devices: Ints) -> StuckError:
        names = listing(self._fleet.name_of(device) for device in devices.tolist())
        return StuckError(
            f"The run cannot finish: `contacts` would begin or end over {MOST_CHANGES:,} more times before "
            f"a step of {names} ends. See the `workload`, and their `speed`, `uplink` and `downlink`."
        )

"""Keeps the devices' transfers to their contact windows. `kernel.gates` says how a transfer waits."""

import numpy as np

from ...core.arrays import Bools, Floats, Ints, groups
from ..devices.fleet import Fleet
from ..devices.spells import Spells
from ..kernel.route_tables import PRIVATE, SKIPPED
from ..kernel.simulation import Process, Simulation
from ..program import TIE, RouteTable
from .endless_contacts import ContactWatch


class Contacts:
    """Only the windows of devices at work are followed, so the others cost nothing."""

    def __init__(self, sim: Simulation, fleet: Fleet, gate: RouteTable) -> None:
        self._sim = sim
        self._gate = gate
        self._windows = Spells(fleet, "contacts", lambda group: group.contacts)
        self._is_followed = np.zeros(fleet.count, bool)
        self._watch = ContactWatch(sim, fleet, self._windows)

    def wait_s(self, devices: Ints) -> Floats:
        """Return how long it is until each device's next contact: zero during one, and infinite after the last."""
        in_contact, change_s = self._status(devices)
        return np.where(in_contact, 0.0, change_s - self._sim.now)

    def follow(self, devices: Ints) -> None:
        """Keep the gates of devices that are about to start work up to date, until they have ended it."""
        devices = devices[~self._is_followed[devices]]
        if not len(devices):
            return
        self._is_followed[devices] = True
        in_contact, change_s = self._status(devices)
        engine = self._sim.engine
        engine.set_entries(self._gate, devices, route=np.where(in_contact, SKIPPED, PRIVATE))
        engine.move_gates(self._gate, opening=devices[in_contact], closing=devices[~in_contact])
        times_s, time_of_device = np.unique(change_s, return_inverse=True)
        for index, positions in groups(time_of_device):
            if times_s[index] < np.inf:
                self._sim.process(self._follow_from(float(times_s[index]), devices[positions]))

    def _follow_from(self, time_s: float, devices: Ints) -> Process[None]:
        yield from self._sim.tick(time_s, may_unblock=True)
        self._is_followed[devices] = False
        self.follow(devices[self._sim.engine.at_work(devices)])
        self._watch.count_change(devices)

    def _status(self, devices: Ints) -> tuple[Bools, Floats]:
        return self._windows.status(devices, self._sim.now * (1 + TIE))

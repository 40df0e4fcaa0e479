"""Whether devices can work: availability, batteries and failures. No protocol needs to name them."""

from collections.abc import Callable

import numpy as np

from ..core.arrays import Bools, Floats, Ints
from .fleet import Fleet
from .program import TIE
from .simulation import Simulation


class Presence:
    """Devices are `always` present without batteries and availability. If they `can_fail`, each turn needs `arm`."""

    def __init__(self, sim: Simulation, fleet: Fleet) -> None:
        self._sim, self._fleet = sim, fleet
        self.has_batteries = fleet.any_has(lambda group: group.battery_j)
        self._statuses = [
            (rows, group.availability.start(streams.named("availability")))
            for rows, group, streams in fleet.members()
            if group.availability
        ]
        self._chances = None
        if fleet.any_has(lambda group: group.failure_probability):
            self._chances = fleet.drawn("failure_probability", lambda group: group.failure_probability)
            self._turns = np.zeros(fleet.count, np.int64)
        if self.has_batteries:
            sim.engine.set_budget(fleet.everyone, fleet.battery_j)
        self.always = not (self.has_batteries or self._statuses)
        self.can_fail = bool(self._statuses) or self._chances is not None

    @property
    def horizon_s(self) -> float:
        """The latest time that counts as now."""
        return self._sim.now * (1 + TIE)

    def status(self, devices: Ints) -> tuple[Bools, Floats]:
        """Return whether each device can work now, and when its availability next changes."""
        present, change_s = np.ones(len(devices), bool), np.full(len(devices), np.inf)
        for rows, status in self._statuses:
            at = np.flatnonzero((devices >= rows.start) & (devices < rows.stop))
            present[at], change_s[at] = status(devices[at] - rows.start, self.horizon_s)
        if self.has_batteries:
            empty = self.empty(devices)
            present[empty], change_s[empty] = False, np.inf
        return present, change_s

    def present(self, devices: Ints) -> Ints:
        return devices if self.always else devices[self.status(devices)[0]]

    def empty(self, devices: Ints) -> Bools:
        return self.runs_out_s(devices) <= self.horizon_s

    def runs_out_s(self, devices: Ints) -> Floats:
        """Return when each battery ran out, or will if the device goes on as it is."""
        return np.asarray(self._sim.engine.read_energy(devices)[2])

    def arm(self, devices: Ints, expected_s: Callable[[Ints], Floats]) -> None:
        """Set when devices that are about to start will fail: on going offline, or by chance on the way."""
        fails_s, doomed = self.status(devices)[1], np.zeros(len(devices), bool)
        if self._chances is not None:
            draws = self._fleet.streams[devices].named("failure").at(self._turns[devices])
            self._turns[devices] += 1
            if (doomed := draws.uniform() < self._chances[devices]).any():
                after_s = draws[doomed].named("time").uniform() * np.nan_to_num(expected_s(devices[doomed]), posinf=0.0)
                fails_s[doomed] = np.minimum(fails_s[doomed], self._sim.now + after_s)
        self._sim.engine.set_failures(devices, fails_s, doomed)

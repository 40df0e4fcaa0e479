"""Whether devices can work: availability, batteries and failures. No protocol needs to name them."""

from collections.abc import Callable
from functools import cached_property
from math import inf
from typing import TYPE_CHECKING

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ...core.streams import Streams
from ..availability import Status
from ..program import TIE
from .fleet import Fleet
from .spells import KnownSpells, Spells

if TYPE_CHECKING:  # it needs numba, and the games' plans do not
    from ..kernel.simulation import Simulation

_DRAWS_AHEAD = 16


class Presence:
    """A device is *present* while it is online and has energy left.

    Without batteries and availability, all are `always` present. If they `can_fail` in the middle of their work, by
    chance or by going offline, `schedule_failures` must be called before each turn. The kernel itself stops a device
    whose battery runs out.
    """

    def __init__(self, sim: "Simulation", fleet: Fleet) -> None:
        self._sim = sim
        self._fleet = fleet
        self._online = _spells_online(fleet)
        self._online_status: Status = self._online.status
        self._failure_probabilities = None
        if fleet.any_has(lambda group: group.failure_probability):
            self._failure_probabilities = fleet.drawn("failure_probability", lambda group: group.failure_probability)
            self._failure_draws = np.zeros(fleet.count, np.int64)  # how many each device has made
        self.has_batteries = fleet.any_has(lambda group: group.battery_j)
        if self.has_batteries:
            sim.engine.set_budget(fleet.everyone, fleet.battery_j)
        self.always = not (self.has_batteries or self._online)
        self.can_fail = bool(self._online) or self._failure_probabilities is not None

    @property
    def horizon_s(self) -> float:
        """The latest time that counts as now."""
        return self._sim.now * (1 + TIE)

    def status(self, devices: Ints) -> tuple[Bools, Floats]:
        """Return whether each device can work now, and when its availability next changes."""
        present, change_s = self._online_status(devices, self.horizon_s)
        if self.has_batteries:
            empty = self.empty(devices)
            present[empty] = False
            change_s[empty] = np.inf
        return present, change_s

    def expect_single_questions(self) -> None:
        """Remember answers from now on. This must come before `status_of` and `schedule_failure_of`."""
        self._known = KnownSpells(self._online, self._fleet.count)
        self._online_status = self._known.status

    def status_of(self, device: int) -> tuple[bool, float]:
        """Like `status`, for one device."""
        horizon_s = self.horizon_s
        if self.has_batteries and self._sim.engine.runs_out_s(device) <= horizon_s:
            return False, inf
        return self._known.status_of(device, horizon_s)

    def present(self, devices: Ints) -> Ints:
        """Return those of the devices that can work now."""
        if self.always:
            return devices
        is_present, _ = self.status(devices)
        return devices[is_present]

    def empty(self, devices: Ints) -> Bools:
        """Return whether each battery has run out."""
        return self.runs_out_s(devices) <= self.horizon_s

    def runs_out_s(self, devices: Ints) -> Floats:
        """Return when each battery ran out, or will if the device goes on as it is."""
        return self._sim.engine.read_energy(devices).runs_out_s

    def draw_failures(self, devices: Ints, expected_s: Callable[[Ints], Floats]) -> Floats:
        """Draw after how many seconds of work each device's next update fails; infinite for one that does not.

        Each update fails with the device's `failure_probability`, independently, at a uniformly random point of the
        time that `expected_s` gives for it.
        """
        after_s = np.full(len(devices), np.inf)
        if self._failure_probabilities is None:
            return after_s
        draws = self._failure_streams[devices].at(self._failure_draws[devices])
        self._failure_draws[devices] += 1
        fails = draws.uniform() < self._failure_probabilities[devices]
        if fails.any():
            length_s = np.nan_to_num(expected_s(devices[fails]), posinf=0.0)
            after_s[fails] = draws[fails].named("time").uniform() * length_s
        return after_s

    def schedule_failures(self, devices: Ints, after_s: Floats, doomed: Bools) -> None:
        """Make devices that are about to start fail after these times, or on going offline.

        One that is `doomed` fails even if it finishes first.
        """
        _, offline_s = self.status(devices)
        fails_s = np.minimum(offline_s, self._sim.now + after_s)
        self._sim.engine.set_failures(devices, fails_s, doomed)

    def schedule_failure_of(self, device: int, expected_s: Callable[[Ints], Floats]) -> None:
        """Like `draw_failures` and then `schedule_failures`, for one device that is about to make a whole update."""
        _, fails_s = self._known.status_of(device, self.horizon_s)
        after_s = inf if self._failure_probabilities is None else self._draw_failure(device, expected_s)
        if after_s < inf:
            fails_s = min(fails_s, self._sim.now + after_s)
        self._sim.engine.set_failures(device, fails_s, after_s < inf)

    def _draw_failure(self, device: int, expected_s: Callable[[Ints], Floats]) -> float:
        if self._failure_draws[device] < self._safe_draws[device]:
            self._failure_draws[device] += 1
            return inf
        devices = np.array([device])
        after_s = float(self.draw_failures(devices, expected_s)[0])
        self._safe_draws[devices] = self._count_safe_draws(devices)
        return after_s

    @cached_property
    def _failure_streams(self) -> Streams:
        return self._fleet.streams.named("failure")

    @cached_property
    def _safe_draws(self) -> Ints:
        """Each device's coming draws are known to bring no failure, until it has made this many."""
        return self._count_safe_draws(self._fleet.everyone)

    def _count_safe_draws(self, devices: Ints) -> Ints:
        assert self._failure_probabilities is not None
        made = self._failure_draws[devices]
        draws = self._failure_streams[devices, None].at(made[:, None] + np.arange(_DRAWS_AHEAD))
        fails = draws.uniform() < self._failure_probabilities[devices, None]
        return made + np.where(fails.any(axis=1), fails.argmax(axis=1), _DRAWS_AHEAD)


def first_online_s(fleet: Fleet) -> Floats:
    """Return when each device can first take part; infinite if it has no samples or energy, or is never online."""
    first_s = np.where((fleet.samples > 0) & (fleet.battery_j > 0), 0.0, np.inf)
    online, change_s = _spells_online(fleet).status(fleet.everyone, 0.0)
    return first_s + np.where(online, 0.0, change_s)


def _spells_online(fleet: Fleet) -> Spells:
    return Spells(fleet, "availability", lambda group: group.availability)

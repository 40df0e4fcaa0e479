"""The spells in which devices are online, or in contact: for many at once, and remembered for one at a time."""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ...core.plugins import is_own
from ..availability import Availability
from ..program import TIE
from .fleet import Fleet
from .settings import DeviceGroup

_UNKNOWN = -inf


class Spells:
    """The availability, or the contacts, of each group that has such. The others' spell never ends."""

    def __init__(self, fleet: Fleet, purpose: str, given: Callable[[DeviceGroup], Availability | None]) -> None:
        sections = [(rows, given(group), streams) for rows, group, streams in fleet.members()]
        self._statuses = [(rows, each.start(streams.named(purpose))) for rows, each, streams in sections if each]
        self.are_built_in = not any(each and is_own(each) for _, each, _ in sections)

    def __bool__(self) -> bool:
        return bool(self._statuses)

    def status(self, devices: Ints, time_s: Floats | float) -> tuple[Bools, Floats]:
        """Return whether each device is in a spell, and when that changes. The time never goes back.

        If the spells `are_built_in`, each device may have a time of its own.
        """
        is_on = np.ones(len(devices), bool)
        change_s = np.full(len(devices), np.inf)
        for rows, status in self._statuses:
            in_group = np.flatnonzero((devices >= rows.start) & (devices < rows.stop))
            asked_s: Any = time_s[in_group] if isinstance(time_s, np.ndarray) else time_s
            online, changes_s = status(devices[in_group] - rows.start, asked_s)
            if np.asarray(changes_s).dtype == bool:
                raise TypeError("an availability returns first who is online, and then when that changes")
            is_on[in_group] = online
            change_s[in_group] = changes_s
        return is_on, change_s


class KnownSpells:
    """Remembers each device's status until it changes.

    Asking about one device takes as long as asking about hundreds. So the status after the next change is fetched
    ahead, for all that lack it at once. A user's availability is only ever asked about the present.
    """

    def __init__(self, spells: Spells, count: int) -> None:
        self._spells = spells
        self._is_on = np.zeros(count, bool)
        self._change_s = np.full(count, _UNKNOWN)
        self._next_is_on = np.zeros(count, bool)
        self._next_change_s = np.full(count, _UNKNOWN)
        self._lacking_next: set[int] | None = None  # None for all

    def status(self, devices: Ints, time_s: float) -> tuple[Bools, Floats]:
        """Like `Spells.status`."""
        due = devices[self._change_s[devices] <= time_s]
        if len(due):
            self._move_on(due)
            if self._lacking_next is not None:
                self._lacking_next.update(due.tolist())
            due = due[self._change_s[due] <= time_s]
        if len(due):
            self._is_on[due], self._change_s[due] = self._spells.status(due, time_s)
        return self._is_on[devices], self._change_s[devices]

    def status_of(self, device: int, time_s: float) -> tuple[bool, float]:
        """Like `status`, for one device."""
        if self._change_s.item(device) <= time_s:
            if self._next_change_s.item(device) == _UNKNOWN and self._spells.are_built_in:
                self._look_ahead(time_s)
            if self._lacking_next is not None and self._next_change_s.item(device) > time_s:
                self._move_on(device)
                self._lacking_next.add(device)
            else:
                self.status(np.array([device]), time_s)
        return self._is_on.item(device), self._change_s.item(device)

    def _move_on(self, devices: Ints | int) -> None:
        self._is_on[devices] = self._next_is_on[devices]
        self._change_s[devices] = self._next_change_s[devices]
        self._next_change_s[devices] = _UNKNOWN

    def _look_ahead(self, now_s: float) -> None:
        lacking = self._lacking_next
        devices = np.arange(len(self._is_on)) if lacking is None else np.fromiter(lacking, np.int64, len(lacking))
        self._lacking_next = set()
        devices = devices[self._change_s[devices] < inf]
        times_s = np.maximum(self._change_s[devices] * (1 + TIE), now_s)
        self._next_is_on[devices], self._next_change_s[devices] = self._spells.status(devices, times_s)

"""Notices a run that would, in effect, never end: rates go on changing, but the work left hardly shrinks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats, Ints
from .engine import Engine

# Progress is judged once no step has ended for this many rate changes, and this many instants.
QUIET_CHANGES = 2e6
QUIET_INSTANTS = 2e3
# A step is hopeless if it would need this many more instants.
HOPELESS_INSTANTS = 2e7

_NOBODY = np.empty(0, np.int64)


class _Reading(NamedTuple):
    instants: float
    rate_changes: float
    work_left: Floats


class Watchdog:
    """Reads the work left from time to time while no step ends, and compares each reading with the one before."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._last: _Reading | None = None

    def hopeless(self, awaited: Callable[[], Ints]) -> Ints:
        """Return those of the `awaited` actors that the run would wait for in vain; usually none."""
        instants, rate_changes = self._engine.quiet
        if rate_changes < QUIET_CHANGES / 4 or instants < QUIET_INSTANTS / 4:
            self._last = None
            return _NOBODY
        last = self._last
        if last and last.rate_changes <= rate_changes < max(QUIET_CHANGES, 2 * last.rate_changes):
            return _NOBODY

        busy = awaited()
        work_left = self._engine.work_left(busy)
        self._last = _Reading(instants, rate_changes, work_left)
        if not last or instants < max(QUIET_INSTANTS, last.instants + 1) or len(work_left) != len(last.work_left):
            return _NOBODY

        work_per_instant = (last.work_left - work_left) / (instants - last.instants)
        within_reach = work_per_instant * HOPELESS_INSTANTS
        if np.all(within_reach <= work_left) and not self._engine.anyone_delayed:
            return busy
        # One that is moving may yet get everyone else's share. One that stands still may be in a passing outage.
        return busy[(within_reach > 0) & (within_reach * len(busy) <= work_left)]

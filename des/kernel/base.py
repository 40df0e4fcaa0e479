"""What all parts of the engine have in common: the arrays, the clock and the actors."""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np
from numba import typeof

from ...core.arrays import Bools, Ints
from ..program import Outcome
from . import calls
from .arrays import Arrays
from .state import GLOBAL_SLOTS, NONE

# Python empties the kernel's log about once in this many steps.
_LOG_CHUNK_ROWS = 1 << 15
_DIRECT: dict[object, Callable[..., Any]] = {}  # an entry has the same types in every run


class EngineBase:
    def __init__(self) -> None:
        self._arrays = Arrays()
        self._clock = self._arrays["clock"][0]
        self._now_s = self._arrays["clock"]["now_s"]  # quicker to read than a field of the record
        self._clock["wanted_period"] = NONE
        self._arrays.claim("heaps", len(GLOBAL_SLOTS))
        self._arrays.used("heaps")["slot"] = GLOBAL_SLOTS
        self._one_actor = np.zeros(1, np.int64)  # filled anew for each call about a single actor

    def _direct(self, entry: Any, *examples: object) -> Callable[..., Any]:
        """Return a compiled function of the state and of arguments like these, without numba's look at their types.

        That look takes three times as long as the call. Without it nothing is checked, so pass only arrays of our own.
        """
        if entry not in _DIRECT:
            _DIRECT[entry] = entry.compile(tuple(map(typeof, (self._arrays.state, *examples))))
        return _DIRECT[entry]

    @property
    def now_s(self) -> float:
        now_s: float = self._now_s.item()
        return now_s

    def add_actors(self, count: int) -> Ints:
        """Add actors, and return their numbers."""
        arrays = self._arrays
        first = arrays.claim("tasks", count)
        total = first + count
        arrays.grow(total, "accounts", "amplifiers", "tcp_transfers", "repeats_left", "due_actors", "positions")
        arrays.grow(total, "pauses")
        arrays.grow(2 * total + _LOG_CHUNK_ROWS, "log")  # pages that are never written cost nothing
        if len(arrays["radio_log"]) > 1:
            arrays.grow(len(arrays["log"]), "radio_log")
        tasks = arrays["tasks"][first:total]
        tasks["job"] = NONE
        tasks["served_in"] = NONE
        tasks["budget_j"] = inf
        tasks["fails_at_s"] = inf
        tasks["tail_from_s"] = inf
        tasks["outcome"] = Outcome.UNFINISHED
        arrays["amplifiers"]["duty"][first:total] = 1.0
        arrays["tcp_transfers"]["route"][first:total] = NONE
        return np.arange(first, total)

    def at_work(self, actors: Ints) -> Bools:
        """Return which of the actors are in a program."""
        return np.asarray(self._arrays["tasks"]["job"][actors] != NONE)

    def refresh(self, actors: Ints) -> None:
        """Carry changes of route tables into the actors' steps in progress, which keep the work that they have done."""
        if self._clock["actors_at_work"]:
            calls.refresh(self._arrays.state, actors)

    def release(self) -> None:
        """Free the memory now. A finished run's processes refer to each other, and could hold it for long."""
        self._arrays.release()

"""Compiles the whole kernel in the first run, so that no later one waits for a part that this one did not need."""

from functools import cache

import numpy as np

from ...core.batching import Batching
from ...core.compiled import was_compiled
from . import calls, loop
from .arrays import Arrays
from .batches import mini_batches
from .cell_members import CellMembers
from .state import LOG_ROW, TABLE_ENTRY, assemble, pool_of


@cache
def warm_up() -> None:
    """Call each compiled function that Python calls in a run, with nothing to do."""
    arrays = Arrays()
    state = arrays.state
    if not was_compiled(assemble):
        return
    nobody = np.empty(0, np.int64)
    no_values = np.empty(0)
    no_flags = np.empty(0, bool)
    arrays["clock"]["log_count"] = len(arrays["log"])  # with its log full, the event loop returns at once
    calls.submit(state, nobody, 0, 0, 0, 0)
    loop.advance(state, 0.0, True)
    calls.refresh(state, nobody)
    calls.read_energy(state, nobody, np.empty((3, 0)))
    calls.set_capacity(state, 0, 0.0)
    calls.close_books(state, nobody, True)
    calls.work_and_latency(state, np.empty(0, TABLE_ENTRY), True, no_values, no_values)
    pool_of(state)
    CellMembers(arrays, 0, no_flags, no_flags).revise(nobody, nobody, nobody, stages=None, whole_cells=False)
    next(mini_batches(np.empty(0, LOG_ROW), no_flags, Batching(1), 0.0, nobody))

"""Loads the records of the tasks that are next in line. This changes only the speed.

From some ten thousand actors on, the records outgrow the processor's caches, and tasks come up in no order that it
could guess. The heaps know that order.
"""

from ...core.compiled import inline, inner
from .heaps import first, second
from .prefetch import prefetch
from .state import DELAYED, REAL_END, Kernel

# A smaller heap's tasks are in the cache anyway.
_FEWEST_TASKS = 64


@inline
def fetch_actor(s: Kernel, i: int) -> None:
    prefetch(s.tasks, i)
    prefetch(s.accounts, i)
    prefetch(s.positions, i)


@inline
def fetch_step(s: Kernel, i: int, pc: int) -> None:
    step = s.steps[pc]
    prefetch(s.lanes, step.lane + i)
    prefetch(s.values, step.work + step.work_stride * i)


@inner
def foresee_ends(s: Kernel, home: int) -> None:
    """Call this as a task leaves its home. Each task is asked for in two stages, as the second needs the first."""
    if s.heaps[home].size < _FEWEST_TASKS:
        return
    fetch_actor(s, second(s, home))
    i = first(s, home)
    fetch_step(s, i, s.tasks[i].pc + (home != DELAYED))
    if home >= REAL_END:  # on a route, it is also in the heap of caps that follows its home
        caps = s.heaps[home + 1]
        at = s.positions[i, caps.slot]
        prefetch(s.pool, caps.start + at)
        prefetch(s.pool, caps.start + at // 4)


@inline
def foresee_top(s: Kernel, h: int) -> None:
    if s.heaps[h].size >= _FEWEST_TASKS:
        prefetch(s.tasks, first(s, h))
        prefetch(s.positions, first(s, h))

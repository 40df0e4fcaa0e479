"""Indexed binary min-heaps in one shared pool. A full heap moves to a region twice as large."""

from math import inf

import numpy as np

from ...core.compiled import inline, inner
from .state import Kernel, Row


@inline
def least(s: Kernel, h: int) -> float:
    heap = s.heaps[h]
    return s.pool[heap.start].key if heap.size else inf


@inline
def first(s: Kernel, h: int) -> int:
    return np.int64(s.pool[s.heaps[h].start].item)  # type: ignore[return-value]


@inline
def _sift(s: Kernel, heap: Row, at: int, key: float, item: int) -> None:
    """Fill the gap at position `at` with the item, moving it up or down as its key requires."""
    pool, positions, start, slot, size = s.pool, s.positions, heap.start, heap.slot, heap.size
    while at > 0 and pool[start + ((at - 1) >> 1)].key > key:
        parent = (at - 1) >> 1
        pool[start + at] = pool[start + parent]
        positions[pool[start + at].item, slot] = at
        at = parent
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            child += pool[start + child + 1].key < pool[start + child].key
        if pool[start + child].key >= key:
            break
        pool[start + at] = pool[start + child]
        positions[pool[start + at].item, slot] = at
        at = child
    pool[start + at].key, pool[start + at].item = key, item
    positions[item, slot] = at


@inner
def _relocate(s: Kernel, h: int) -> None:
    heap, clock = s.heaps[h], s.clock[0]
    room, old = max(2, 2 * heap.room), s.pool
    if clock.pool_used + room > len(old):
        s.pool = np.empty(2 * (clock.pool_used + room), old.dtype)
        for at in range(clock.pool_used):
            s.pool[at] = old[at]
    for at in range(heap.size):
        s.pool[clock.pool_used + at] = old[heap.start + at]
    heap.start, heap.room = clock.pool_used, room
    clock.pool_used += room


@inner
def push(s: Kernel, h: int, key: float, item: int) -> None:
    heap = s.heaps[h]
    if heap.size == heap.room:
        _relocate(s, h)
    heap.size += 1
    _sift(s, heap, heap.size - 1, key, item)


@inner
def rekey(s: Kernel, h: int, key: float, item: int) -> None:
    heap = s.heaps[h]
    _sift(s, heap, s.positions[item, heap.slot], key, item)


@inner
def remove(s: Kernel, h: int, item: int) -> float:
    """Take the item out, and return its key."""
    heap = s.heaps[h]
    at = s.positions[item, heap.slot]
    key: float = s.pool[heap.start + at].key
    heap.size -= 1
    if at < heap.size:
        last = s.pool[heap.start + heap.size]
        _sift(s, heap, at, last.key, last.item)
    return key

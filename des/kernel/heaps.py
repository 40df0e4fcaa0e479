"""Indexed min-heaps in one shared pool. A full heap moves to a region twice as large.

An entry has four children, which fill about one cache line, so a large heap costs half the loads of a binary one.
"""

from math import inf

import numpy as np

from ...core.compiled import inline, inner
from .borrowing import replace_pool
from .prefetch import prefetch
from .state import Kernel, Row


@inline
def least(s: Kernel, h: int) -> float:
    heap = s.heaps[h]
    return s.pool[heap.start].key if heap.size else inf


@inline
def first(s: Kernel, h: int) -> int:
    return np.int64(s.pool[s.heaps[h].start].item)  # type: ignore[return-value]


@inline
def second(s: Kernel, h: int) -> int:
    heap = s.heaps[h]
    return np.int64(s.pool[heap.start + _least_child(s, heap, 0)].item)  # type: ignore[return-value]


@inline
def _least_child(s: Kernel, heap: Row, at: int) -> int:
    """Return the position of the least child of `at`, which must have one."""
    pool, start, child = s.pool, heap.start, 4 * at + 1
    if child + 3 < heap.size:  # in pairs, which the processor compares at once
        left = child + (pool[start + child + 1].key < pool[start + child].key)
        right = child + 2 + (pool[start + child + 3].key < pool[start + child + 2].key)
        return right if pool[start + right].key < pool[start + left].key else left
    for other in range(child + 1, heap.size):
        child = other if pool[start + other].key < pool[start + child].key else child
    return child


@inline
def _sift(s: Kernel, heap: Row, at: int, key: float, item: int) -> None:
    """Fill the gap at position `at` with the item, moving it up or down as its key requires."""
    pool, positions, start, slot, size = s.pool, s.positions, heap.start, heap.slot, heap.size
    while at > 0 and pool[start + ((at - 1) >> 2)].key > key:
        parent = (at - 1) >> 2
        pool[start + at] = pool[start + parent]
        positions[pool[start + at].item, slot] = at
        at = parent
    while 4 * at + 1 < size:
        for grandchild in (5, 9, 13, 17, 20):
            prefetch(pool, start + 16 * at + grandchild)
        child = _least_child(s, heap, at)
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
    room = max(2, 2 * heap.room)
    if clock.pool_used + room > len(s.pool):
        larger = np.empty(2 * (clock.pool_used + room), s.pool.dtype)
        for at in range(clock.pool_used):
            larger[at] = s.pool[at]
        replace_pool(s, larger)
    for at in range(heap.size):
        s.pool[clock.pool_used + at] = s.pool[heap.start + at]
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

"""Loads the records of the tasks that are next in line into the processor's cache. This changes only the speed.

From some ten thousand actors on, the records outgrow the caches, and tasks come up in no order that the processor could
guess. The heaps know that order. Where one record says which other is needed, the first is asked for further ahead.
"""

from ...core.arrays import Ints
from ...core.compiled import inline, inner
from .heaps import first, second
from .prefetch import prefetch
from .state import (
    AGAIN,
    CAPPED_BY_END,
    DELAYED,
    END,
    FIRST_ROUTE_HEAP,
    NONE,
    ROUTE_ENDS,
    UNCAPPED_BY_CAP,
    Kernel,
    heap_of,
    table_entry_of,
)

# A smaller heap's tasks are in the cache anyway.
_FEWEST_TASKS = 64


@inline
def prefetch_actors(kernel: Kernel, actors: Ints, index: int, instruction: int) -> None:
    """Call this before `actors[index]`. All are about to take this instruction, or their own if it is NONE."""
    if index + 8 < len(actors):
        _prefetch_actor(kernel, actors[index + 8])
        actor = actors[index + 4]
        _prefetch_step(kernel, actor, kernel.tasks[actor].instruction if instruction == NONE else instruction)


@inner
def prefetch_next_ends(kernel: Kernel, heap_id: int) -> None:
    """Call this as a task leaves the heap that it waited in."""
    if kernel.heaps[heap_id].size < _FEWEST_TASKS:
        return
    _prefetch_actor(kernel, second(kernel, heap_id))
    actor = first(kernel, heap_id)
    goes_to_next_step = heap_id != DELAYED
    _prefetch_step(kernel, actor, kernel.tasks[actor].instruction + goes_to_next_step)
    if heap_id >= FIRST_ROUTE_HEAP:  # on a route, it is also in the heap by cap, which is the next one
        by_cap = kernel.heaps[heap_id + 1]
        position = kernel.positions[actor, by_cap.slot]
        prefetch(kernel.pool, by_cap.start + position)
        prefetch(kernel.pool, by_cap.start + position // 4)


@inner
def prefetch_next_routes(kernel: Kernel) -> None:
    """Call this when a route's tasks have ended, for the routes whose tasks end next."""
    if kernel.heaps[ROUTE_ENDS].size < _FEWEST_TASKS:
        return
    later_id = second(kernel, ROUTE_ENDS)
    _prefetch_route(kernel, later_id)
    _prefetch_actor(kernel, kernel.routes[later_id].next_to_end)
    prefetch(kernel.crossings, kernel.routes[later_id].first_crossing)
    route = kernel.routes[first(kernel, ROUTE_ENDS)]
    if route.changed or route.is_bundle:  # then `next_to_end` is out of date, or no actor
        return
    actor = route.next_to_end
    _prefetch_step(kernel, actor, kernel.tasks[actor].instruction + 1)
    prefetch(kernel.resources, kernel.crossings[route.first_crossing].resource)
    prefetch(kernel.pool, kernel.heaps[kernel.tasks[actor].heap].start)


@inner
def prefetch_queue(kernel: Kernel, heap_id: int) -> None:
    """Call this as a task leaves a queue. The next has waited for long, and will take several steps in a row."""
    if kernel.heaps[heap_id].size < _FEWEST_TASKS:
        return
    _prefetch_actor(kernel, second(kernel, heap_id))
    actor = first(kernel, heap_id)
    prefetch(kernel.repeats_left, actor)
    instruction = kernel.tasks[actor].instruction
    for _ in range(8):
        step = kernel.instructions[instruction]
        if step.operation == END:
            return
        _prefetch_step(kernel, actor, instruction)
        instruction += step.jump if step.operation == AGAIN else 1


@inline
def prefetch_due_actors(kernel: Kernel, index: int, due_count: int) -> None:
    """Call this before `due_actors[index]`."""
    if index + 8 >= due_count:
        return
    _prefetch_task(kernel, kernel.due_actors[index + 8])

    actor = kernel.due_actors[index + 6]
    _prefetch_step(kernel, actor, kernel.tasks[actor].instruction)
    prefetch(kernel.routes, kernel.tasks[actor].route)
    prefetch(kernel.heaps, kernel.tasks[actor].heap)

    actor = kernel.due_actors[index + 4]
    prefetch(kernel.traces, table_entry_of(kernel, actor).trace)
    prefetch(kernel.pool, kernel.heaps[kernel.tasks[actor].heap].start + kernel.positions[actor, 0])

    trace_id = table_entry_of(kernel, kernel.due_actors[index + 2]).trace
    if trace_id != NONE:
        prefetch(kernel.values, kernel.traces[trace_id].rates)
        prefetch(kernel.values, kernel.traces[trace_id].rates + 7)


@inline
def prefetch_first_task(kernel: Kernel, heap_id: int) -> None:
    if kernel.heaps[heap_id].size >= _FEWEST_TASKS:
        _prefetch_task(kernel, first(kernel, heap_id))


@inline
def _prefetch_task(kernel: Kernel, actor: int) -> None:
    prefetch(kernel.tasks, actor)
    prefetch(kernel.positions, actor)


@inline
def _prefetch_actor(kernel: Kernel, actor: int) -> None:
    _prefetch_task(kernel, actor)
    prefetch(kernel.accounts, actor)


@inline
def _prefetch_step(kernel: Kernel, actor: int, instruction: int) -> None:
    step = kernel.instructions[instruction]
    prefetch(kernel.table_entries, step.table_offset + actor)
    prefetch(kernel.values, step.work + step.work_stride * actor)


@inline
def _prefetch_route(kernel: Kernel, route_id: int) -> None:
    prefetch(kernel.routes, route_id)
    prefetch(kernel.heaps, heap_of(route_id, CAPPED_BY_END))
    prefetch(kernel.heaps, heap_of(route_id, UNCAPPED_BY_CAP))

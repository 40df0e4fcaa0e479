"""The tasks on one route. Each moves at the lesser of its own cap and the route's level, which `sharing` sets.

A capped task has a steady rate, so the time of its end is known when it joins.

The rate of the uncapped tasks changes at almost every event, but for all of them alike. So the route keeps one counter,
its *virtual time* V, which grows at that rate: dV/dt = level. A task that joins at V with work w ends when the counter
reaches V + w, whatever the level does meanwhile. A new level thus costs nothing for each task.

In the example of `__init__`, A is capped, and ends at 9 / 3 = 3 s. B is uncapped, and joins at V = 0, so it ends at
V = 14. After 1 s at a level of 5, V is 5. The level then rises to 9, so B's end is due (14 - 5) / 9 = 1 s later.
"""

from math import inf

from ...core.compiled import inline, inner
from .heaps import first, least_key, push, remove
from .state import (
    CAPPED_BY_CAP,
    CAPPED_BY_END,
    NONE,
    RESOURCE_TIMERS,
    ROUTE_ENDS,
    UNCAPPED_BY_CAP,
    UNCAPPED_BY_END,
    Kernel,
    Row,
    heap_of,
)
from .traces import look_up

# Virtual time restarts from zero when it is this many times coarser than the clock, as it is after a sharp slowdown.
RESTART_COARSENESS = 1e3
# The work left of a task that has not ended is never zero, so that dividing it by a cap of zero gives no NaN.
LEAST_WORK = 5e-324


# Coming and going


@inner
def join(kernel: Kernel, actor: int) -> None:
    """Put a task on its route, as capped if the last level suggests so. The next solve corrects a wrong guess."""
    task = kernel.tasks[actor]
    route_id = task.route
    route = kernel.routes[route_id]
    if not route.linked:
        link(kernel, route_id)
    cap_fits = route.capped_rate + (route.uncapped_count + 1) * task.cap <= route.narrowest
    add_task(kernel, actor, task.cap <= route.level and cap_fits)
    mark_changed(kernel, route_id)


@inner
def add_task(kernel: Kernel, actor: int, capped: bool) -> None:
    """Put a task among the capped or the uncapped ones of its route."""
    task = kernel.tasks[actor]
    now_s = kernel.clock[0].now_s
    route_id = task.route
    route = kernel.routes[route_id]
    catch_up(route, now_s)
    route.task_count += 1
    work = task.work_left / task.speed
    if capped:
        add_capped_rate(route, task.cap)
        task.updated_s = now_s
        task.heap = heap_of(route_id, CAPPED_BY_END)
        push(kernel, heap_of(route_id, CAPPED_BY_END), now_s + work / task.cap, actor)
        push(kernel, heap_of(route_id, CAPPED_BY_CAP), -task.cap, actor)
    else:
        route.uncapped_count += 1
        task.route_shared_s = route.shared_s
        task.heap = heap_of(route_id, UNCAPPED_BY_END)
        push(kernel, heap_of(route_id, UNCAPPED_BY_END), route.virtual_time + work, actor)
        if task.cap < inf:
            push(kernel, heap_of(route_id, UNCAPPED_BY_CAP), task.cap, actor)


@inner
def remove_task(kernel: Kernel, actor: int) -> None:
    """Take a task off its route, and bring its `work_left` up to date."""
    task = kernel.tasks[actor]
    now_s = kernel.clock[0].now_s
    route_id = task.route
    route = kernel.routes[route_id]
    catch_up(route, now_s)
    route.task_count -= 1
    if task.heap == heap_of(route_id, CAPPED_BY_END):
        remove(kernel, heap_of(route_id, CAPPED_BY_END), actor)
        remove(kernel, heap_of(route_id, CAPPED_BY_CAP), actor)
        add_capped_rate(route, -task.cap)
        if route.task_count == route.uncapped_count:  # that was the last capped one
            route.capped_rate = 0.0
            route.capped_rate_error = 0.0
        task.work_left -= task.cap * (now_s - task.updated_s)
    else:
        route.uncapped_count -= 1
        if route.shared_s > task.route_shared_s:
            task.shared_s = task.shared_s + route.shared_s - task.route_shared_s
            task.bottleneck = route.bottleneck
        virtual_end = remove(kernel, heap_of(route_id, UNCAPPED_BY_END), actor)
        task.work_left = (virtual_end - route.virtual_time) * task.speed
        if task.cap < inf:
            remove(kernel, heap_of(route_id, UNCAPPED_BY_CAP), actor)
    task.work_left = max(task.work_left, LEAST_WORK)


@inline
def mark_changed(kernel: Kernel, route_id: int) -> None:
    """Note that the route's rates must be solved again before the clock moves."""
    route = kernel.routes[route_id]
    clock = kernel.clock[0]
    if not route.changed:
        route.changed = True
        kernel.changed_routes[clock.changed_count] = route_id
        clock.changed_count += 1


@inline
def shares_of(route: Row) -> int:
    """Return how many times the route's uncapped tasks take its level from each resource. A multicast takes it once."""
    return min(route.uncapped_count, 1) if route.multicast else route.uncapped_count


@inline
def two_sum(total: float, error: float, term: float) -> tuple[float, float]:
    """Add a term and keep the rounding error (Knuth), so that a large one that comes and goes blurs no small ones."""
    new_total = total + term
    kept = new_total - total
    return new_total, error + (total - (new_total - kept)) + (term - kept)


@inline
def add_capped_rate(route: Row, cap: float) -> None:
    route.capped_rate, route.capped_rate_error = two_sum(route.capped_rate, route.capped_rate_error, cap)


# Time


@inline
def catch_up(route: Row, now_s: float) -> None:
    """Bring the route's virtual time and its `shared_s` up to now."""
    elapsed_s = now_s - route.updated_s
    if route.uncapped_count:
        route.virtual_time += route.uncapped_rate * elapsed_s
        if not route.at_common_cap:
            route.shared_s += elapsed_s
    else:
        route.virtual_time = 0.0
    route.updated_s = now_s


@inline
def next_end_s(kernel: Kernel, route_id: int) -> float:
    """Return when the route's next task ends at the current rates, and note which that is."""
    route = kernel.routes[route_id]
    now_s = kernel.clock[0].now_s
    capped = heap_of(route_id, CAPPED_BY_END)
    uncapped = heap_of(route_id, UNCAPPED_BY_END)
    route.uncapped_due_s = inf
    if route.uncapped_count:
        if route.virtual_time > RESTART_COARSENESS * route.uncapped_rate * now_s:
            heap = kernel.heaps[uncapped]
            for position in range(heap.start, heap.start + heap.size):
                kernel.pool[position].key -= route.virtual_time
            route.virtual_time = 0.0
        work_left = least_key(kernel, uncapped) - route.virtual_time
        route.uncapped_due_s = now_s + work_left / route.uncapped_rate if work_left > 0 else now_s
    capped_due_s = least_key(kernel, capped)
    uncapped_is_next = route.uncapped_count > 0 and route.uncapped_due_s <= capped_due_s
    route.next_to_end = first(kernel, uncapped if uncapped_is_next else capped)
    return min(route.uncapped_due_s, capped_due_s)


@inline
def ending_by(kernel: Kernel, route_id: int, horizon_s: float) -> int:
    """Return an actor whose task on the route ends by this time, or NONE."""
    route = kernel.routes[route_id]
    capped = heap_of(route_id, CAPPED_BY_END)
    uncapped = heap_of(route_id, UNCAPPED_BY_END)
    if least_key(kernel, capped) <= horizon_s:
        return first(kernel, capped)
    if route.uncapped_count:
        if route.uncapped_due_s <= horizon_s:  # rounding must not leave a sliver of work
            route.uncapped_due_s = inf
            return first(kernel, uncapped)
        virtual_horizon = route.virtual_time + route.uncapped_rate * (horizon_s - route.updated_s)
        if least_key(kernel, uncapped) <= virtual_horizon:
            return first(kernel, uncapped)
    return NONE


# The route's resources


@inner
def link(kernel: Kernel, route_id: int) -> None:
    """Enter a route that gets its first task in its resources' lists."""
    route = kernel.routes[route_id]
    route.linked = True
    route.level = inf
    push(kernel, ROUTE_ENDS, inf, route_id)
    for crossing_id in range(route.first_crossing, route.end_crossing):
        list_crossing(kernel, crossing_id)
        resource_id = kernel.crossings[crossing_id].resource
        if kernel.resources[resource_id].trace != NONE and not kernel.resources[resource_id].has_timer:
            follow_trace(kernel, resource_id)


@inner
def unlink(kernel: Kernel, route_id: int) -> None:
    """Drop an empty route from its resources' lists, so that solves never visit it."""
    route = kernel.routes[route_id]
    route.linked = False
    remove(kernel, ROUTE_ENDS, route_id)
    for crossing_id in range(route.first_crossing, route.end_crossing):
        unlist_crossing(kernel, crossing_id)


@inline
def list_crossing(kernel: Kernel, crossing_id: int) -> None:
    crossing = kernel.crossings[crossing_id]
    resource = kernel.resources[crossing.resource]
    crossing.previous = NONE
    crossing.next = resource.first_crossing
    if resource.route_count:
        kernel.crossings[resource.first_crossing].previous = crossing_id
    resource.first_crossing = crossing_id
    resource.route_count += 1


@inline
def unlist_crossing(kernel: Kernel, crossing_id: int) -> None:
    crossing = kernel.crossings[crossing_id]
    resource = kernel.resources[crossing.resource]
    resource.route_count -= 1
    if crossing.previous == NONE:
        resource.first_crossing = crossing.next
    else:
        kernel.crossings[crossing.previous].next = crossing.next
    if crossing.next != NONE:
        kernel.crossings[crossing.next].previous = crossing.previous


@inner
def follow_trace(kernel: Kernel, resource_id: int) -> None:
    """Set a resource's capacity from its trace, and its timer for the next change."""
    resource = kernel.resources[resource_id]
    resource.capacity, change_s = look_up(kernel, resource.trace, kernel.clock[0].now_s, 0.0)
    resource.has_timer = True
    push(kernel, RESOURCE_TIMERS, change_s, resource_id)


@inner
def capacity_changed(kernel: Kernel, resource_id: int) -> None:
    resource = kernel.resources[resource_id]
    if resource.route_count:
        resource.is_bottleneck = True  # so that all its routes are solved together
        mark_changed(kernel, kernel.crossings[resource.first_crossing].route)

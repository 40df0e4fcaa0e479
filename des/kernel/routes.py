"""The tasks on one route. Each moves at the lesser of its own cap and the route's level.

Uncapped tasks all move together, so they end at a fixed *virtual* time, and a change of level costs nothing for each.
"""

from math import inf

from ...core.compiled import inline, inner
from .heaps import first, least, push, remove
from .state import (
    HEAPS_PER_ROUTE,
    HIGH_CAP,
    LOW_CAP,
    NONE,
    REAL_END,
    RESOURCES,
    ROUTES,
    VIRTUAL_END,
    Kernel,
    Row,
)
from .traces import look_up

# Virtual time restarts from zero when it is this many times coarser than the clock.
REBASE = 1e3


@inline
def sync(route: Row, now: float) -> None:
    route.virtual = route.virtual + route.rate * (now - route.stamp) if route.free else 0.0
    if route.free and not route.at_limit:
        route.shared_s += now - route.stamp
    route.stamp = now


@inline
def flows(route: Row) -> int:
    """Return how many shares the route's uncapped tasks take. A multicast takes one for all."""
    return min(route.free, 1) if route.multicast else route.free


@inline
def two_sum(total: float, error: float, term: float) -> tuple[float, float]:
    """Add a term and keep the rounding error (Knuth), so that a large one that comes and goes blurs no small ones."""
    new_total = total + term
    kept = new_total - total
    return new_total, error + (total - (new_total - kept)) + (term - kept)


@inline
def _add_load(route: Row, cap: float) -> None:
    route.load, route.load_error = two_sum(route.load, route.load_error, cap)


@inner
def put(s: Kernel, i: int, capped: bool) -> None:
    task, now = s.tasks[i], s.clock[0].now
    route, heaps = s.routes[task.route], HEAPS_PER_ROUTE * task.route
    sync(route, now)
    route.size += 1
    work = task.left / task.scale
    if capped:
        _add_load(route, task.cap)
        task.since, task.home = now, heaps + REAL_END
        push(s, heaps + REAL_END, now + work / task.cap, i)
        push(s, heaps + HIGH_CAP, -task.cap, i)
    else:
        route.free += 1
        task.home, task.since = heaps + VIRTUAL_END, route.shared_s
        push(s, heaps + VIRTUAL_END, route.virtual + work, i)
        if task.cap < inf:
            push(s, heaps + LOW_CAP, task.cap, i)


@inner
def take(s: Kernel, i: int) -> None:
    """Take a task off its route, and bring its `left` up to date."""
    task, now = s.tasks[i], s.clock[0].now
    route, heaps = s.routes[task.route], HEAPS_PER_ROUTE * task.route
    sync(route, now)
    route.size -= 1
    if task.home == heaps + REAL_END:
        remove(s, heaps + REAL_END, i)
        remove(s, heaps + HIGH_CAP, i)
        _add_load(route, -task.cap)
        if route.size == route.free:
            route.load = route.load_error = 0.0
        task.left -= task.cap * (now - task.since)
    else:
        route.free -= 1
        if route.shared_s > task.since:
            task.shared_s, task.bottleneck = task.shared_s + route.shared_s - task.since, route.bottleneck
        task.left = (remove(s, heaps + VIRTUAL_END, i) - route.virtual) * task.scale
        if task.cap < inf:
            remove(s, heaps + LOW_CAP, i)
    task.left = max(task.left, 5e-324)  # never zero, so that `left / cap` is never NaN


@inline
def touch(s: Kernel, r: int) -> None:
    """Note that the route's rates must be solved again before the clock moves."""
    route, clock = s.routes[r], s.clock[0]
    if not route.dirty:
        route.dirty = True
        s.dirty[clock.dirty] = r
        clock.dirty += 1


@inner
def retune(s: Kernel, k: int) -> None:
    """Set a resource's capacity from its trace, and arm its timer for the next change."""
    resource = s.resources[k]
    resource.capacity, change = look_up(s, resource.trace, s.clock[0].now, 0.0)
    resource.timed = True
    push(s, RESOURCES, change, k)


@inner
def capacity_changed(s: Kernel, k: int) -> None:
    resource = s.resources[k]
    if resource.users:
        resource.tight = True  # so that all its users are solved together
        touch(s, s.hops[resource.first_user].route)


@inner
def _link(s: Kernel, r: int) -> None:
    route = s.routes[r]
    route.linked, route.level = True, inf
    push(s, ROUTES, inf, r)
    for at in range(route.first_hop, route.last_hop):
        hop = s.hops[at]
        resource = s.resources[hop.resource]
        hop.previous, hop.next = NONE, resource.first_user
        if resource.users:
            s.hops[resource.first_user].previous = at
        resource.first_user = at
        resource.users += 1
        if resource.trace != NONE and not resource.timed:
            retune(s, hop.resource)


@inner
def unlink(s: Kernel, r: int) -> None:
    """Drop an empty route from its resources' lists, so that solves never visit it."""
    route = s.routes[r]
    route.linked = False
    remove(s, ROUTES, r)
    for at in range(route.first_hop, route.last_hop):
        hop = s.hops[at]
        resource = s.resources[hop.resource]
        resource.users -= 1
        if hop.previous == NONE:
            resource.first_user = hop.next
        else:
            s.hops[hop.previous].next = hop.next
        if hop.next != NONE:
            s.hops[hop.next].previous = hop.previous


@inner
def join(s: Kernel, i: int) -> None:
    """Add a task on the side that the last level suggests. The next solve corrects a wrong guess."""
    task = s.tasks[i]
    r = task.route
    route = s.routes[r]
    if not route.linked:
        _link(s, r)
    put(s, i, task.cap <= route.level and route.load + (route.free + 1) * task.cap <= route.narrowest)
    touch(s, r)


@inline
def next_end(s: Kernel, r: int) -> float:
    """Return when the route's next task ends at the current rates, and note which that is."""
    route, now, virtual_end = s.routes[r], s.clock[0].now, HEAPS_PER_ROUTE * r + VIRTUAL_END
    route.virtual_due = inf
    if route.free:
        if route.virtual > REBASE * route.rate * now:
            heap = s.heaps[virtual_end]
            for at in range(heap.start, heap.start + heap.size):
                s.pool[at].key -= route.virtual
            route.virtual = 0.0
        left = least(s, virtual_end) - route.virtual
        route.virtual_due = now + left / route.rate if left > 0 else now
    real_end = HEAPS_PER_ROUTE * r + REAL_END
    real_due = least(s, real_end)
    route.next_task = first(s, virtual_end if route.free and route.virtual_due <= real_due else real_end)
    return min(route.virtual_due, real_due)


@inline
def ending(s: Kernel, r: int, horizon: float) -> int:
    """Return a task of the route that ends by `horizon`, or NONE."""
    route, real_end, virtual_end = s.routes[r], HEAPS_PER_ROUTE * r + REAL_END, HEAPS_PER_ROUTE * r + VIRTUAL_END
    if least(s, real_end) <= horizon:
        return first(s, real_end)
    if route.free:
        if route.virtual_due <= horizon:  # rounding must not leave a sliver of work
            route.virtual_due = inf
            return first(s, virtual_end)
        if least(s, virtual_end) <= route.virtual + route.rate * (horizon - route.stamp):
            return first(s, virtual_end)
    return NONE

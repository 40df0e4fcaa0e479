"""Routes that cross one busy bottleneck, their *hub*, gathered so that a solve need not visit each of them.

A bundle is to its routes what a route is to its tasks, and is itself a route that crosses only the hub:

    a steady member     is like a capped task. Its rates do not depend on the hub's level, if that stays above them.
    a follower          is like an uncapped task. The hub holds it back, so it runs on the bundle's virtual time.

Each member has a range of the hub's level within which that stays true. It is taken out when the level leaves the
range, or when anything else happens to it. The next solve then treats it as any other route, and puts it back.

A follower's other resources are not full, and are not told as its rate changes. They are booked for the top of its
range, so what they count as taken is never too little. If that makes one of them look full, all its routes are taken
out, and the solve goes by their true rates. So bundles change no result.
"""

from math import inf

from ...core.compiled import inline, inner
from .heaps import first, least_key, push, rekey, remove
from .routes import (
    add_capped_rate,
    catch_up,
    ending_by,
    link,
    list_crossing,
    mark_changed,
    next_end_s,
    shares_of,
    unlist_crossing,
)
from .state import (
    CAPPED_BY_CAP,
    CAPPED_BY_END,
    FEWEST_TO_BUNDLE,
    NONE,
    ROUTE_ENDS,
    UNCAPPED_BY_CAP,
    UNCAPPED_BY_END,
    Kernel,
    Row,
    heap_of,
)

# Every solve at a member's other bottlenecks takes it out. That pays only if the hub has this many times their routes.
HUB_OUTWEIGHS = 4
# A follower that could rise by less than this share of its rate would be taken out again at once.
LEAST_HEADROOM = 1e-6


# Putting in


@inline
def may_be_hub(kernel: Kernel, resource: Row) -> bool:
    return resource.bundle != NONE and resource.is_bottleneck and _routes_at(kernel, resource) >= FEWEST_TO_BUNDLE


@inline
def _routes_at(kernel: Kernel, resource: Row) -> int:
    return resource.route_count + (0 if resource.bundle == NONE else kernel.routes[resource.bundle].task_count)


@inner
def put_in_bundle(kernel: Kernel, route_id: int) -> None:
    """Put a route that has just been solved into the bundle of its busiest bottleneck, if that saves work."""
    route = kernel.routes[route_id]
    hub_crossing = NONE
    routes_at_hub = 0
    routes_elsewhere = 0
    for crossing_id in range(route.first_crossing, route.end_crossing):
        resource = kernel.resources[kernel.crossings[crossing_id].resource]
        if resource.is_bottleneck:
            routes = _routes_at(kernel, resource)
            routes_elsewhere += min(routes, routes_at_hub)
            if routes > routes_at_hub:
                hub_crossing = crossing_id
                routes_at_hub = routes
    if hub_crossing == NONE or routes_at_hub < HUB_OUTWEIGHS * routes_elsewhere:
        return
    hub_id = kernel.crossings[hub_crossing].resource
    if not may_be_hub(kernel, kernel.resources[hub_id]):
        return

    route.follows = route.uncapped_count > 0 and not route.at_common_cap and route.bottleneck == hub_id
    highest_level = inf
    if route.follows:
        if routes_elsewhere:  # another bottleneck needs to know its rate exactly
            return
        highest_level = _highest_level(kernel, route_id, hub_crossing)
        if highest_level <= route.level * (1 + LEAST_HEADROOM):
            return
    _enter(kernel, route_id, hub_crossing, highest_level)


@inline
def _highest_level(kernel: Kernel, route_id: int, hub_crossing: int) -> float:
    """Return the level at which a follower meets a cap, or has used its part of what another resource has spare."""
    route = kernel.routes[route_id]
    level = min(route.common_cap, least_key(kernel, heap_of(route_id, UNCAPPED_BY_CAP)))
    for crossing_id in range(route.first_crossing, route.end_crossing):
        if crossing_id != hub_crossing:
            resource = kernel.resources[kernel.crossings[crossing_id].resource]
            part = (resource.capacity - resource.total_rate) / resource.route_count
            level = min(level, route.level + part / shares_of(route))
    return level


@inline
def _enter(kernel: Kernel, route_id: int, hub_crossing: int, highest_level: float) -> None:
    route = kernel.routes[route_id]
    hub = kernel.resources[kernel.crossings[hub_crossing].resource]
    bundle_id = hub.bundle
    bundle = kernel.routes[bundle_id]
    if not bundle.linked:
        link(kernel, bundle_id)
        bundle.level = hub.level
    catch_up(bundle, kernel.clock[0].now_s)
    unlist_crossing(kernel, hub_crossing)
    route.hub_crossing = hub_crossing
    bundle.task_count += 1
    bundle.total_rate += route.total_rate
    add_capped_rate(bundle, _steady_rate(route))
    highest_cap = -least_key(kernel, heap_of(route_id, CAPPED_BY_CAP))
    lowest_level = max(highest_cap, 0.0 if route.follows else route.uncapped_rate)
    push(kernel, heap_of(bundle_id, CAPPED_BY_CAP), -lowest_level, route_id)
    if not route.follows:
        return

    bundle.uncapped_count += shares_of(route)
    bundle.uncapped_rate = bundle.level
    work_left = least_key(kernel, heap_of(route_id, UNCAPPED_BY_END)) - route.virtual_time
    push(kernel, heap_of(bundle_id, UNCAPPED_BY_END), bundle.virtual_time + work_left, route_id)
    push(kernel, heap_of(bundle_id, UNCAPPED_BY_CAP), highest_level, route_id)
    route.bundle_shared_s = bundle.shared_s
    route.uncapped_due_s = inf
    rekey(kernel, ROUTE_ENDS, least_key(kernel, heap_of(route_id, CAPPED_BY_END)), route_id)
    rekey(kernel, ROUTE_ENDS, next_end_s(kernel, bundle_id), bundle_id)

    if highest_level < inf:
        headroom = shares_of(route) * (highest_level - route.level)
        route.total_rate += headroom
        for crossing_id in range(route.first_crossing, route.end_crossing):
            if crossing_id != hub_crossing:
                kernel.resources[kernel.crossings[crossing_id].resource].total_rate += headroom


@inline
def _steady_rate(member: Row) -> float:
    """Return the part of a member's rate that does not follow the hub's level."""
    return member.capped_rate + member.capped_rate_error if member.follows else member.total_rate


# Taking out


@inner
def take_out(kernel: Kernel, route_id: int) -> int:
    """Make a member a route of its own again, and return its bundle. Both must be solved before the clock moves."""
    route = kernel.routes[route_id]
    now_s = kernel.clock[0].now_s
    hub = kernel.resources[kernel.crossings[route.hub_crossing].resource]
    bundle_id: int = hub.bundle
    bundle = kernel.routes[bundle_id]
    catch_up(bundle, now_s)
    list_crossing(kernel, route.hub_crossing)
    route.hub_crossing = NONE
    hub.total_rate += route.total_rate  # it counts twice until the bundle is solved, which does no harm
    hub.outside_rate += route.total_rate
    bundle.task_count -= 1
    add_capped_rate(bundle, -_steady_rate(route))
    if bundle.task_count == 0:
        bundle.capped_rate = 0.0
        bundle.capped_rate_error = 0.0
    remove(kernel, heap_of(bundle_id, CAPPED_BY_CAP), route_id)
    if route.follows:
        bundle.uncapped_count -= shares_of(route)
        remove(kernel, heap_of(bundle_id, UNCAPPED_BY_CAP), route_id)
        work_left = remove(kernel, heap_of(bundle_id, UNCAPPED_BY_END), route_id) - bundle.virtual_time
        route.virtual_time = least_key(kernel, heap_of(route_id, UNCAPPED_BY_END)) - work_left
        route.shared_s += bundle.shared_s - route.bundle_shared_s
        route.updated_s = now_s
        route.level = bundle.uncapped_rate
        route.uncapped_rate = bundle.uncapped_rate
    return bundle_id


@inline
def unbundle(kernel: Kernel, route_id: int) -> None:
    """Call this before touching a route's tasks outside a solve."""
    if kernel.routes[route_id].hub_crossing != NONE:
        mark_changed(kernel, take_out(kernel, route_id))
        mark_changed(kernel, route_id)


@inner
def unbundle_ending(kernel: Kernel, bundle_id: int, horizon_s: float) -> None:
    """Take out the followers that have a task which ends by this time, and make them due."""
    now_s = kernel.clock[0].now_s
    route_id = ending_by(kernel, bundle_id, horizon_s)
    while route_id != NONE:
        unbundle(kernel, route_id)
        kernel.routes[route_id].uncapped_due_s = now_s
        rekey(kernel, ROUTE_ENDS, now_s, route_id)
        route_id = ending_by(kernel, bundle_id, horizon_s)


@inline
def out_of_range(kernel: Kernel, bundle_id: int, level: float) -> int:
    """Return a member whose range does not hold this level, or NONE."""
    by_lowest_level = heap_of(bundle_id, CAPPED_BY_CAP)
    by_highest_level = heap_of(bundle_id, UNCAPPED_BY_CAP)
    if -least_key(kernel, by_lowest_level) > level:
        return first(kernel, by_lowest_level)
    return first(kernel, by_highest_level) if least_key(kernel, by_highest_level) < level else NONE

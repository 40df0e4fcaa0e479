"""Exact max-min fair rates, by progressive filling.

All rates rise together from zero. A task stops rising at its cap. When a resource is full, it is a *bottleneck*: the
routes that cross it stop rising, and the rate that they have reached is their level. The others rise on. This leaves
out packets, queues and losses, and gives no advantage to a short round trip.

The next resource to fill is the one with the least *fair share*:

    fair share = (capacity - caps of the capped tasks - rates of the tasks that have stopped rising) / uncapped tasks

That needs to know which tasks are capped. A solve starts from what held before, which is nearly right. A wrong guess
only makes a fair share too low, so the least one is a level that can be reached for certain. If a task of that resource
is capped though its cap is above this level, or uncapped though it is below, the guess is corrected and the fair share
rises. If none is, the resource is full.

In the example of `__init__`, suppose that all four tasks start as uncapped:

1. The fair shares are 12 / 4 = 3 on the backbone and 4 / 2 = 2 on the side link. No cap is below 2, so the side link
   is a bottleneck, and route 2 has the level 2.
2. The backbone's fair share is now (12 - 4) / 2 = 4. A's cap of 3 is below that, so A becomes capped.
3. Its fair share is now (12 - 3 - 4) / 1 = 5. B's cap of 10 is above that, so the backbone is a bottleneck, and route 1
   has the level 5.

A change on one route can reach another only through a bottleneck. So a solve takes in only the changed route and those
behind the same bottlenecks, and holds the rest at their rates. If a new bottleneck appears, it takes in that one's
routes too, and starts again. Many routes behind one bottleneck take part as one; see `bundles`.
"""

from math import inf

from ...core.compiled import inline, inner
from .bundles import may_be_hub, out_of_range, put_in_bundle, take_out
from .energy import meter_air
from .heaps import first, least_key, push, rekey
from .lookahead import prefetch_first_task
from .routes import add_task, catch_up, next_end_s, remove_task, shares_of, unlink
from .state import CAPPED_BY_CAP, FAIR_SHARES, NONE, ROUTE_ENDS, UNCAPPED_BY_CAP, Kernel, Row, heap_of

# Where the caps of the first guess exceed a capacity this many times over, correcting them loses digits of what is
# spare. The solve is then done once more, from the corrected guess.
OVERBOOKED = 64.0


@inner
def update_rates(kernel: Kernel) -> None:
    """Solve every route that has changed."""
    clock = kernel.clock[0]
    while clock.changed_count:
        clock.changed_count -= 1
        route_id = kernel.changed_routes[clock.changed_count]
        if kernel.routes[route_id].changed:  # unless an earlier solve took it in
            _solve(kernel, route_id)


@inline
def _solve(kernel: Kernel, route_id: int) -> None:
    _include_route(kernel, route_id)
    visited = 0
    is_second_try = False
    while True:
        visited = _include_neighbours(kernel, visited)
        is_precise = _start_filling(kernel)
        if _fill(kernel):
            if is_precise or is_second_try:
                break
            is_second_try = True
    _apply_levels(kernel)


# What takes part in a solve


@inline
def _include_route(kernel: Kernel, route_id: int) -> None:
    if kernel.routes[route_id].hub_crossing != NONE:
        _add_to_solve(kernel, take_out(kernel, route_id))
    _add_to_solve(kernel, route_id)


@inline
def _add_to_solve(kernel: Kernel, route_id: int) -> None:
    route = kernel.routes[route_id]
    clock = kernel.clock[0]
    if not route.in_solve:
        route.in_solve = True
        kernel.solve_routes[clock.solve_route_count] = route_id
        clock.solve_route_count += 1


@inline
def _include_routes_of(kernel: Kernel, resource: Row) -> None:
    crossing_id = resource.first_crossing
    while crossing_id != NONE:
        _include_route(kernel, kernel.crossings[crossing_id].route)
        crossing_id = kernel.crossings[crossing_id].next


@inline
def _include_neighbours(kernel: Kernel, visited: int) -> int:
    """Take in the resources of the solve's routes, and every route of the bottlenecks among them, and so on.

    That has been done for the first `visited` routes. Return for how many it has been done now.
    """
    clock = kernel.clock[0]
    while visited < clock.solve_route_count:
        route = kernel.routes[kernel.solve_routes[visited]]
        visited += 1
        catch_up(route, clock.now_s)
        for crossing_id in range(route.first_crossing, route.end_crossing):
            resource_id = kernel.crossings[crossing_id].resource
            resource = kernel.resources[resource_id]
            if not resource.in_solve:
                resource.in_solve = True
                resource.routes_in_solve = 0
                resource.outside_rate = resource.total_rate
                kernel.solve_resources[clock.solve_resource_count] = resource_id
                clock.solve_resource_count += 1
                if resource.is_bottleneck:
                    _include_routes_of(kernel, resource)
            resource.routes_in_solve += 1
            resource.outside_rate -= route.total_rate
    return visited


# Progressive filling


@inline
def _fair_share(resource: Row) -> float:
    """Return a lower bound on the level that fills the resource. It is exact once the right tasks are capped."""
    can_fill = resource.rising_routes > 0 and (resource.shares != 0 or resource.spare < 0)
    return resource.spare / resource.shares if can_fill else inf


@inline
def _book(kernel: Kernel, route: Row, fixed_rate: float, shares: int, rising_routes: int) -> None:
    """On each resource of a route, take a rate out of what is spare, and add to the two counts."""
    for crossing_id in range(route.first_crossing, route.end_crossing):
        resource = kernel.resources[kernel.crossings[crossing_id].resource]
        resource.spare -= fixed_rate
        resource.shares += shares
        resource.rising_routes += rising_routes


@inline
def _start_filling(kernel: Kernel) -> bool:
    """Let the solve's routes rise from zero, and order their resources by fair share.

    Return False if a resource is so overbooked that digits will be lost.
    """
    clock = kernel.clock[0]
    for index in range(clock.solve_resource_count):
        resource = kernel.resources[kernel.solve_resources[index]]
        if resource.routes_in_solve == resource.route_count:
            resource.outside_rate = 0.0  # and not the rounding error that subtraction has left
        resource.spare = resource.capacity - resource.outside_rate
        resource.shares = 0
        resource.rising_routes = 0
        resource.is_bottleneck = False

    clock.rising_routes = 0
    for index in range(clock.solve_route_count):
        route = kernel.routes[kernel.solve_routes[index]]
        route.rising = route.task_count > 0
        route.level = inf
        if route.rising and route.at_common_cap:
            _book(kernel, route, route.task_count * route.common_cap, 0, 1)
        elif route.rising:
            _book(kernel, route, route.capped_rate + route.capped_rate_error, shares_of(route), 1)
        clock.rising_routes += route.rising

    is_precise = True
    kernel.heaps[FAIR_SHARES].size = 0
    for index in range(clock.solve_resource_count):
        resource = kernel.resources[kernel.solve_resources[index]]
        is_precise &= resource.spare >= -OVERBOOKED * resource.capacity
        if _fair_share(resource) < inf:
            push(kernel, FAIR_SHARES, _fair_share(resource), kernel.solve_resources[index])
    return is_precise


@inline
def _fill(kernel: Kernel) -> bool:
    """Raise the level, and stop each route at its bottleneck. Return False if more routes had to be taken in.

    The level never falls, so a task is corrected at most twice, and the loop ends without tolerances.
    """
    clock = kernel.clock[0]
    level = 0.0
    while clock.rising_routes and least_key(kernel, FAIR_SHARES) < inf:
        resource_id = first(kernel, FAIR_SHARES)
        resource = kernel.resources[resource_id]
        listed_share = least_key(kernel, FAIR_SHARES)
        if _fair_share(resource) > listed_share:  # shares only rise, so a key is renewed when it comes to the top
            rekey(kernel, FAIR_SHARES, _fair_share(resource), resource_id)
            continue
        if resource.routes_in_solve < resource.route_count:  # a new bottleneck
            _include_routes_of(kernel, resource)
            return False
        level = max(level, listed_share)
        if _correct_guesses(kernel, resource, level):
            continue
        if resource.bundle != NONE and _include_misfits(kernel, resource.bundle, level):
            return False
        _stop_routes(kernel, resource_id, level)
    return True


@inline
def _include_misfits(kernel: Kernel, bundle_id: int, level: float) -> bool:
    """Take in members of a bundle that do not fit the level. Return whether there were any.

    The level is only a lower bound until they are corrected, and the rest may fit then. So the solve at most doubles.
    """
    for taken in range(kernel.clock[0].solve_route_count):
        route_id = out_of_range(kernel, bundle_id, level)
        if route_id == NONE:
            return taken > 0
        _include_route(kernel, route_id)
    return True


@inline
def _correct_guesses(kernel: Kernel, resource: Row, level: float) -> bool:
    """Make one correction on each rising route of the resource that needs one. Return whether any did."""
    corrected = False
    crossing_id = resource.first_crossing
    while crossing_id != NONE:
        route_id = kernel.crossings[crossing_id].route
        route = kernel.routes[route_id]
        if route.rising and route.common_cap < inf:
            corrected |= _correct_common_cap(kernel, route, level)
        elif route.rising and not route.is_bundle:
            corrected |= _correct_one_task(kernel, route_id, level)
        crossing_id = kernel.crossings[crossing_id].next
    return corrected


@inline
def _correct_one_task(kernel: Kernel, route_id: int, level: float) -> bool:
    """Uncap the task with the highest cap above the level, or else cap the one with the lowest below it, if any."""
    capped = heap_of(route_id, CAPPED_BY_CAP)
    uncapped = heap_of(route_id, UNCAPPED_BY_CAP)
    highest_cap = -least_key(kernel, capped)
    uncaps = highest_cap > level
    if not uncaps and least_key(kernel, uncapped) >= level:
        return False
    heap_id = capped if uncaps else uncapped
    actor = first(kernel, heap_id)
    remove_task(kernel, actor)
    add_task(kernel, actor, not uncaps)
    prefetch_first_task(kernel, heap_id)
    more_shares = 1 if uncaps else -1
    _book(kernel, kernel.routes[route_id], -more_shares * kernel.tasks[actor].cap, more_shares, 0)
    return True


@inline
def _correct_common_cap(kernel: Kernel, route: Row, level: float) -> bool:
    """Hold all the route's tasks to their common cap, or free them of it, if the level says so."""
    if route.common_cap == level or route.at_common_cap == (route.common_cap < level):
        return False
    route.at_common_cap = not route.at_common_cap
    more_shares = -route.task_count if route.at_common_cap else route.task_count
    _book(kernel, route, -more_shares * route.common_cap, more_shares, 0)
    return True


@inline
def _stop_routes(kernel: Kernel, resource_id: int, level: float) -> None:
    """Give this level to the rising routes of a resource that is full."""
    resource = kernel.resources[resource_id]
    resource.is_bottleneck = True
    resource.level = level
    crossing_id = resource.first_crossing
    while crossing_id != NONE:
        route = kernel.routes[kernel.crossings[crossing_id].route]
        if route.rising:
            route.rising = False
            route.level = level
            kernel.clock[0].rising_routes -= 1
            shares = 0 if route.at_common_cap else shares_of(route)
            if shares:
                route.bottleneck = resource_id
            _book(kernel, route, shares * level, -shares, -1)
        crossing_id = kernel.crossings[crossing_id].next


@inline
def _apply_levels(kernel: Kernel) -> None:
    """End the solve: set the routes' rates, and the times at which their next tasks end."""
    clock = kernel.clock[0]
    has_hub = False
    for index in range(clock.solve_resource_count):
        resource = kernel.resources[kernel.solve_resources[index]]
        resource.total_rate = resource.outside_rate
        resource.in_solve = False
        has_hub |= may_be_hub(kernel, resource)
    for index in range(clock.solve_route_count):
        route_id = kernel.solve_routes[index]
        route = kernel.routes[route_id]
        rate = route.common_cap if route.at_common_cap else route.level
        route.uncapped_rate = rate if route.uncapped_count else 0.0
        route.total_rate = route.capped_rate + shares_of(route) * route.uncapped_rate
        route.in_solve = False
        route.rising = False
        route.changed = False
        if route.air:
            meter_air(clock, route)
        for crossing_id in range(route.first_crossing, route.end_crossing):
            kernel.resources[kernel.crossings[crossing_id].resource].total_rate += route.total_rate
        if route.task_count:
            rekey(kernel, ROUTE_ENDS, next_end_s(kernel, route_id), route_id)
        else:
            unlink(kernel, route_id)
    for index in range(clock.solve_route_count if has_hub else 0):
        route = kernel.routes[kernel.solve_routes[index]]
        if route.task_count and not (route.is_bundle or route.air):
            put_in_bundle(kernel, kernel.solve_routes[index])
    clock.solve_route_count = 0
    clock.solve_resource_count = 0

"""How the work of one step gets done. A task is always in exactly one heap, which says what it is waiting for:

    DELAYED            for its latency to pass, and then
    ALONE              for its work to be done at its cap, if it shares nothing, or
    a route's heap     for its work to be done at its share, and then
    READY              for the event loop to end its step, in this instant.

`start_work` chooses among these, and `interrupt` takes a task out again. When its rate or route changes, a task is
interrupted and started anew with the work that it has left.

On a *driven* route, a task waits in ALONE at a cap of zero, until `air.driver` gives it its rate and its end. So does
one that is played packet by packet; see `messages`.
"""

from math import inf

from ...core.compiled import inline, inner
from .bundles import unbundle
from .energy import TRANSMIT, go_off_air, go_on_air, radiate
from .heaps import remove
from .messages import is_message, post_message
from .meters import read_link
from .queues import end_service
from .routes import LEAST_WORK, join, mark_changed, remove_task
from .state import ALONE, DELAYED, FIRST_ROUTE_HEAP, NONE, QUEUE, READY, Kernel, step_of, table_entry_of
from .tcp import count_as_sender, start_up, uses_tcp
from .timers import set_timer
from .traces import is_supplied, look_up
from .waiting import make_ready, tell_driver, wait_in


@inline
def end_latency(kernel: Kernel, actor: int) -> None:
    """Go on with a task that has been taken out of DELAYED. With TCP, it may have to wait again for slow start."""
    if uses_tcp(kernel, actor) and kernel.tcp_transfers[actor].starting:
        lost_s = start_up(kernel, actor)
        if lost_s > 0:
            kernel.tasks[actor].latency_s += lost_s
            wait_in(kernel, actor, DELAYED, kernel.clock[0].now_s + lost_s)
            return
    start_work(kernel, actor)


@inner
def start_work(kernel: Kernel, actor: int) -> None:
    """Start or resume the work of the step, on the route and with the cap that its route table now gives."""
    task = kernel.tasks[actor]
    table_entry = table_entry_of(kernel, actor)
    if table_entry.socket != NONE:
        post_message(kernel, actor)
        return
    now_s = kernel.clock[0].now_s
    route_id = _wanted_route(kernel, actor)
    if route_id != task.route:
        credit_route(kernel, actor)
        task.route = route_id
        task.work_left_on_joining = task.work_left
    route = kernel.routes[task.route]

    own_rate = table_entry.cap
    cap_changes_s = inf
    if table_entry.trace != NONE:
        own_rate, cap_changes_s = look_up(kernel, table_entry.trace, now_s, table_entry.trace_offset_s)
    radiates = task.amplified and step_of(kernel, actor).state == TRANSMIT
    if radiates and not route.air:
        radiate(kernel, actor)
    if task.metering:
        read_link(kernel, actor)
    if route.driven and task.work_left > 0:
        own_rate = 0.0
        task.driven = True
        tell_driver(kernel, actor)
    elif task.served_in != NONE and route.air and own_rate == 0 and is_supplied(kernel, table_entry.trace):
        end_service(kernel, actor)  # a radio that cannot send gives up its turn

    # A radio that has no rate, or that needs no time, takes no share of the air.
    is_shared = route.first_crossing < route.end_crossing and not (route.air and own_rate in (0.0, inf))
    if task.work_left == 0 or (own_rate == inf and not is_shared):
        make_ready(kernel, actor)
    elif is_shared:
        task.speed = own_rate if route.air else 1.0
        task.cap = inf if route.air or route.common_cap < inf else own_rate
        if radiates and route.air:
            go_on_air(kernel, actor)
        else:
            unbundle(kernel, route_id)
            join(kernel, actor)
    else:
        task.cap = own_rate
        task.updated_s = now_s
        wait_in(kernel, actor, ALONE, now_s + task.work_left / own_rate)
    set_timer(kernel, actor, cap_changes_s)


@inline
def reach_end(kernel: Kernel, actor: int) -> None:
    """Go on with a task that was taken off its route at its end there. That may be only the end of its air time."""
    task = kernel.tasks[actor]
    if task.on_air:
        task.work_left = 0.0
        go_off_air(kernel, actor)
        if task.work_left > 0:
            wait_in(kernel, actor, DELAYED, kernel.clock[0].now_s)
            return
    make_ready(kernel, actor)


@inner
def interrupt(kernel: Kernel, actor: int) -> None:
    """Take the task out of its heap, with its `work_left` up to date."""
    task = kernel.tasks[actor]
    leave_driven_route(kernel, actor)
    if task.heap < FIRST_ROUTE_HEAP or step_of(kernel, actor).operation == QUEUE:
        remove(kernel, task.heap, actor)
        if task.heap == ALONE:
            work_done = task.cap * (kernel.clock[0].now_s - task.updated_s)
            work_left = kernel.messages[actor].left_bits if is_message(kernel, actor) else task.work_left - work_done
            task.work_left = max(work_left, LEAST_WORK)
    else:
        unbundle(kernel, task.route)
        remove_task(kernel, actor)
        mark_changed(kernel, task.route)
        if task.on_air:
            go_off_air(kernel, actor)


@inline
def leave_driven_route(kernel: Kernel, actor: int) -> None:
    if kernel.tasks[actor].driven:
        kernel.tasks[actor].driven = False
        tell_driver(kernel, actor)


@inner
def apply_changes(kernel: Kernel, actor: int) -> None:
    """Apply a change of cap, route or budget to the step in progress."""
    if uses_tcp(kernel, actor):
        count_as_sender(kernel, actor, _wanted_route(kernel, actor))
    if kernel.tasks[actor].heap in (DELAYED, READY) or step_of(kernel, actor).operation == QUEUE:
        set_timer(kernel, actor, inf)
    else:
        interrupt(kernel, actor)
        start_work(kernel, actor)


@inline
def credit_route(kernel: Kernel, actor: int) -> None:
    """Book the work that a task has done on its route. A multicast counts once, as its last receivers leave."""
    task = kernel.tasks[actor]
    route = kernel.routes[task.route]
    now_s = kernel.clock[0].now_s
    if not route.multicast or (route.task_count == 0 and route.carried_at_s != now_s):
        route.carried = route.carried + task.work_left_on_joining - task.work_left
        route.carried_at_s = now_s


@inline
def _wanted_route(kernel: Kernel, actor: int) -> int:
    pinned_route: int = kernel.tasks[actor].pinned_route
    return table_entry_of(kernel, actor).route if pinned_route == NONE else pinned_route

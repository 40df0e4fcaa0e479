"""The event loop: solve the rates, move the clock to the next event, and play all that is due then.

Within an instant, steps end first. Then rates change and tasks fail, then arrivals join their queues, and last Python
hears of the jobs that have ended.
"""

from math import inf

from ...core.compiled import entry, inline, inner
from ..program import TIE
from .borrowing import borrow
from .bundles import unbundle, unbundle_ending
from .heaps import first, least_key, rekey, remove
from .lookahead import prefetch_due_actors, prefetch_next_ends, prefetch_next_routes
from .programs import FAILED, finish_step, stop_program
from .queues import enqueue_arrivals
from .routes import capacity_changed, ending_by, follow_trace, mark_changed, remove_task
from .sharing import update_rates
from .state import ALONE, ARRIVING, DELAYED, NONE, READY, RESOURCE_TIMERS, ROUTE_ENDS, TASK_TIMERS, Kernel, KernelState
from .tasks import apply_changes, end_latency, interrupt, reach_end
from .timers import failure_time_s
from .waiting import make_ready

# Why `advance` returned.
REACHED = 0  # the time that was asked for
JOBS_DONE = 1  # there is news of jobs
PAUSED = 2  # the log is full, or it has played EVENTS_PER_CALL; call it again
STALLED = 3  # nothing can happen any more
WANTS_RATES = 4  # a window lacks the rates of this period
WANTS_DRIVER = 5  # tasks have come to driven routes, or left them

# Python runs again after this many events, to hear Ctrl-C and to notice a run that crawls.
EVENTS_PER_CALL = 200_000


@entry
def advance(state: KernelState, until_s: float, wait_when_stalled: bool) -> tuple[int, float, int]:
    """Play up to and including `until_s`, or to the end of the first instant in which a job ends.

    Return the reason, the time, and the length of `job_news`. If nothing can happen any more, the clock moves to
    `until_s` only if told to wait.
    """
    kernel = borrow(state)
    clock = kernel.clock[0]
    events = 0
    while events < EVENTS_PER_CALL and _log_has_room(kernel):
        if clock.changed_count:
            update_rates(kernel)
        step_due_s = _step_due_s(kernel)
        due_s = min(step_due_s, least_key(kernel, TASK_TIMERS), least_key(kernel, RESOURCE_TIMERS))

        if due_s > clock.now_s * (1 + TIE):  # nothing more is due in this instant
            if clock.wanted_period != NONE:
                return WANTS_RATES, clock.now_s, 0
            if kernel.heaps[ARRIVING].size:
                enqueue_arrivals(kernel)
                continue
            if clock.notice_count:
                return WANTS_DRIVER, clock.now_s, 0
            if clock.news_count:
                news_count = clock.news_count
                clock.news_count = 0
                return JOBS_DONE, clock.now_s, news_count
            if due_s == inf and not wait_when_stalled:
                return STALLED, clock.now_s, 0
            _move_clock(kernel, min(due_s, until_s))
            if due_s > until_s * (1 + TIE):
                kernel.postbox[0].due_s = due_s
                return REACHED, clock.now_s, 0

        horizon_s = clock.now_s * (1 + TIE)  # the latest time that counts as now
        if step_due_s <= horizon_s:
            events += 1 + _end_steps(kernel, horizon_s)
            clock.quiet_instants = 0
            clock.quiet_changes = 0
        else:
            changes = _change_capacities(kernel, horizon_s)
            changes += _ring_task_timers(kernel, horizon_s)
            events += changes
            clock.quiet_changes += changes
    return PAUSED, clock.now_s, 0


@inline
def _log_has_room(kernel: Kernel) -> bool:
    """Return whether there is room for one more row, after a row for each actor that might be stopped."""
    clock = kernel.clock[0]
    return len(kernel.log) - clock.log_count > clock.actors_at_work


@inline
def _step_due_s(kernel: Kernel) -> float:
    """Return when the next step or latency ends."""
    if kernel.heaps[READY].size:
        return kernel.clock[0].now_s
    return min(least_key(kernel, ALONE), least_key(kernel, DELAYED), least_key(kernel, ROUTE_ENDS))


@inner
def _move_clock(kernel: Kernel, time_s: float) -> None:
    clock = kernel.clock[0]
    clock.meter_j += (clock.draw_w + clock.draw_error_w) * (time_s - clock.now_s)
    clock.now_s = time_s
    clock.quiet_instants += 1


@inner
def _end_steps(kernel: Kernel, horizon_s: float) -> int:
    """End the latencies and the steps that are due, and return how many steps there were."""
    while least_key(kernel, DELAYED) <= horizon_s:
        actor = first(kernel, DELAYED)
        interrupt(kernel, actor)
        prefetch_next_ends(kernel, DELAYED)
        end_latency(kernel, actor)

    while least_key(kernel, ALONE) <= horizon_s:
        actor = first(kernel, ALONE)
        remove(kernel, ALONE, actor)
        prefetch_next_ends(kernel, ALONE)
        make_ready(kernel, actor)

    while least_key(kernel, ROUTE_ENDS) <= horizon_s:
        route_id = first(kernel, ROUTE_ENDS)
        if kernel.routes[route_id].is_bundle:
            unbundle_ending(kernel, route_id, horizon_s)
        else:
            _end_tasks(kernel, route_id, horizon_s)
        rekey(kernel, ROUTE_ENDS, inf, route_id)  # until the next solve
        mark_changed(kernel, route_id)
        prefetch_next_routes(kernel)

    ended = 0
    while kernel.heaps[READY].size and _log_has_room(kernel) and ended < EVENTS_PER_CALL:
        finish_step(kernel, first(kernel, READY))
        ended += 1
    return ended


@inline
def _end_tasks(kernel: Kernel, route_id: int, horizon_s: float) -> None:
    unbundle(kernel, route_id)
    actor = ending_by(kernel, route_id, horizon_s)
    while actor != NONE:
        remove_task(kernel, actor)
        prefetch_next_ends(kernel, kernel.tasks[actor].heap)
        reach_end(kernel, actor)
        actor = ending_by(kernel, route_id, horizon_s)


@inner
def _change_capacities(kernel: Kernel, horizon_s: float) -> int:
    """Apply the changes that are due in resources' traces, and return their number."""
    changes = 0
    while least_key(kernel, RESOURCE_TIMERS) <= horizon_s:
        resource_id = first(kernel, RESOURCE_TIMERS)
        remove(kernel, RESOURCE_TIMERS, resource_id)
        kernel.resources[resource_id].has_timer = False
        if kernel.resources[resource_id].route_count:  # one that is not in use looks at its trace when it next is
            follow_trace(kernel, resource_id)
            capacity_changed(kernel, resource_id)
        changes += 1
    return changes


@inner
def _ring_task_timers(kernel: Kernel, horizon_s: float) -> int:
    """Apply the changes of cap and the failures that are due, and return their number."""
    # Fading changes all rates at once. Such timers leave their heap at no cost, unless later ones are put in between.
    due_count = 0
    while least_key(kernel, TASK_TIMERS) <= horizon_s:
        actor = first(kernel, TASK_TIMERS)
        remove(kernel, TASK_TIMERS, actor)
        kernel.due_actors[due_count] = actor
        due_count += 1
    for index in range(due_count):
        prefetch_due_actors(kernel, index, due_count)
        actor = kernel.due_actors[index]
        kernel.tasks[actor].has_timer = False
        if failure_time_s(kernel, actor) <= horizon_s:
            stop_program(kernel, actor, FAILED)
        else:
            apply_changes(kernel, actor)
    return due_count

"""The compiled functions that the engine calls between runs of the event loop. None of them moves the clock."""

import numpy as np

from ...core.arrays import Floats, Ints
from ...core.compiled import entry, inline
from .borrowing import borrow
from .bundles import unbundle
from .energy import power_down, power_up, runs_out_s, spent_j, tail_j
from .heaps import key_of, rekey, remove
from .lookahead import prefetch_actors
from .programs import UNFINISHED, begin_step, begin_step_again, stop_program
from .routes import capacity_changed
from .slow_start import slow_start_s
from .state import (
    ALONE,
    DELAYED,
    NONE,
    QUEUE,
    RESOURCE_TIMERS,
    UNCAPPED_BY_END,
    Kernel,
    KernelState,
    Row,
    heap_of,
    step_of,
)
from .tasks import apply_changes, end_latency, interrupt
from .tcp import on_the_wire, round_trip_of
from .waiting import make_ready

_CANCEL, _REFRESH, _END_STEPS = range(3)
_NO_WORK = np.empty(0)


@entry
def submit(state: KernelState, actors: Ints, instruction: int, job: int, round_: int, wanted: int) -> bool:
    """Start the actors on a program. If one of them is busy or listed twice, start none and return False."""
    kernel = borrow(state)
    for index, actor in enumerate(actors):
        if kernel.tasks[actor].job != NONE:
            for earlier in range(index):
                kernel.tasks[actors[earlier]].job = NONE
            return False
        kernel.tasks[actor].job = job
    kernel.jobs[job].pending = len(actors)
    kernel.jobs[job].wanted = wanted
    kernel.clock[0].actors_at_work += len(actors)
    for index, actor in enumerate(actors):
        prefetch_actors(kernel, actors, index, instruction)
        task = kernel.tasks[actor]
        task.instruction = instruction
        task.round = round_
        task.outcome = UNFINISHED
        begin_step(kernel, actor)
    return True


def cancel(state: KernelState, actors: Ints, outcome: int, work_left: Floats) -> None:
    """Stop those of the actors that are at work, and fill in their `work_left`."""
    _intervene(state, _CANCEL, actors, outcome, 0.0, work_left)


def refresh(state: KernelState, actors: Ints) -> None:
    """Apply new table entries, powers and budgets to the actors' steps in progress, and update their `work_left`."""
    _intervene(state, _REFRESH, actors, 0, 0.0, _NO_WORK)


def end_steps_within(state: KernelState, actors: Ints, grace_s: float) -> bool:
    """End now the steps that would end within the grace, and return whether there were any. Rates must be current."""
    return _intervene(state, _END_STEPS, actors, 0, grace_s, _NO_WORK)


@entry
def _intervene(state: KernelState, action: int, actors: Ints, outcome: int, grace_s: float, work_left: Floats) -> bool:
    """One entry for three calls, as each would compile much of the kernel again."""
    kernel = borrow(state)
    if action == _END_STEPS:
        return _end_steps_within(kernel, actors, grace_s)
    if action == _CANCEL:
        _cancel(kernel, actors, outcome, work_left)
    else:
        _refresh(kernel, actors)
    return True


@inline
def _cancel(kernel: Kernel, actors: Ints, outcome: int, work_left: Floats) -> None:
    for index, actor in enumerate(actors):
        if kernel.tasks[actor].job != NONE:
            stop_program(kernel, actor, outcome)
            work_left[index] = kernel.tasks[actor].work_left


@inline
def _refresh(kernel: Kernel, actors: Ints) -> None:
    for index, actor in enumerate(actors):
        prefetch_actors(kernel, actors, index, NONE)
        task = kernel.tasks[actor]
        if task.job == NONE:
            continue
        power_down(kernel, actor)
        has_just_begun = task.began_s == kernel.clock[0].now_s
        if has_just_begun and task.pinned_route == NONE and step_of(kernel, actor).operation != QUEUE:
            begin_step_again(kernel, actor)
        else:
            power_up(kernel, actor)
            apply_changes(kernel, actor)


@inline
def _end_steps_within(kernel: Kernel, actors: Ints, grace_s: float) -> bool:
    latest_s = kernel.clock[0].now_s + grace_s
    found = False
    for actor in actors:
        task = kernel.tasks[actor]
        if task.job == NONE or step_of(kernel, actor).operation == QUEUE:
            continue
        if task.on_air and kernel.amplifiers[actor].bits_beyond > 0:  # only its allowance of air time would end
            continue
        if _due_s(kernel, actor) <= latest_s:
            found = True
            was_delayed = task.heap == DELAYED
            interrupt(kernel, actor)
            if was_delayed:
                end_latency(kernel, actor)
            else:
                make_ready(kernel, actor)
    return found


@inline
def _due_s(kernel: Kernel, actor: int) -> float:
    """Return when a task's latency or work ends at the present rates."""
    task = kernel.tasks[actor]
    key = key_of(kernel, task.heap, actor)
    if task.heap != heap_of(task.route, UNCAPPED_BY_END):
        return key
    unbundle(kernel, task.route)
    route = kernel.routes[task.route]
    return route.updated_s + (key - route.virtual_time) / route.uncapped_rate


@entry
def deliver(state: KernelState, actors: Ints, count: int) -> None:
    """Let the steps of the first so many actors end when the packet model has delivered their messages."""
    kernel = borrow(state)
    for index in range(count):
        rekey(kernel, ALONE, kernel.messages[actors[index]].delivered_s, actors[index])


@entry
def set_capacity(state: KernelState, resource_id: int, capacity: float) -> None:
    """Give a resource a steady capacity, in place of its trace if it had one."""
    kernel = borrow(state)
    resource = kernel.resources[resource_id]
    if resource.has_timer:
        remove(kernel, RESOURCE_TIMERS, resource_id)
    resource.capacity = capacity
    resource.trace = NONE
    resource.has_timer = False
    capacity_changed(kernel, resource_id)


@entry
def read_energy(state: KernelState, actors: Ints, readings: Floats) -> None:
    """Fill three rows: each actor's joules so far, the radio tail's part of them, and when its budget runs out."""
    kernel = borrow(state)
    now_s = kernel.clock[0].now_s
    for index, actor in enumerate(actors):
        empty_at_s = runs_out_s(kernel, actor)
        until_s = min(now_s, empty_at_s)
        readings[0, index] = spent_j(kernel, actor, until_s)
        readings[1, index] = tail_j(kernel.tasks[actor], until_s)
        readings[2, index] = empty_at_s


@entry
def close_books(state: KernelState, actors: Ints, wasted: bool) -> None:
    kernel = borrow(state)
    for actor in actors:
        task = kernel.tasks[actor]
        if wasted:
            task.wasted_s += task.held_s
            task.wasted_j += task.held_j
        task.held_s = 0.0
        task.held_j = 0.0


@entry
def work_and_latency(state: KernelState, table_entries: Row, connects: bool, work: Floats, latency_s: Floats) -> None:
    """For a step on each of these entries, add TCP's headers to `work`, and fill in the latency on an idle network."""
    kernel = borrow(state)
    clock = kernel.clock[0]
    for index in range(len(table_entries)):
        table_entry = table_entries[index]
        latency_s[index] = table_entry.latency_s
        if table_entry.tcp and table_entry.route != NONE:
            work[index], latency_s[index] = on_the_wire(kernel, table_entry, work[index], connects)
            if connects:
                route = kernel.routes[table_entry.route]
                rate_bps = table_entry.cap if route.air else min(table_entry.cap, route.narrowest_mean)
                round_trip_s = round_trip_of(kernel, table_entry)
                latency_s[index] += slow_start_s(work[index], round_trip_s, rate_bps, clock.tcp_window_bits)

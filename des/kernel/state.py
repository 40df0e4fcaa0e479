"""The kernel's records, and the one object that holds them all. `__init__` defines actor, task, route and cap.

Records stand in arrays and refer to each other by index. An actor has one task at a time, so its number is also the
index of its task. Three more words are needed here:

    level       The rate that max-min fairness gives the tasks of a route, unless their caps are lower.
    capped      A task that moves at its cap, because that is below its route's level.
    uncapped    A task that moves at its route's level.

A *solve* is one working out of the levels; see `sharing`. Work is in bits or operations, and rates in work a second.
"""

from typing import Any

import numpy as np
from numba import types
from numba.experimental import structref

from ...core.compiled import entry, inline
from ..program import State
from .message_records import MESSAGE, POSTBOX

Kernel = Any  # a KernelState, as compiled code borrows it
Row = Any  # one record of its arrays

NONE = -1  # in place of any index


def record(**fields: str) -> np.dtype[np.void]:
    """Return the type of a record whose fields are floats ("f8"), integers ("i1" to "i8") or flags ("?")."""
    return np.dtype(list(fields.items()), align=True)


# What is shared

RESOURCE = record(
    capacity="f8",
    total_rate="f8",  # of all tasks that use it, as of the last solve
    outside_rate="f8",  # in a solve: the part of that on routes that are left as they are
    spare="f8",  # in a solve: the capacity that is left for the uncapped tasks of rising routes
    mean_capacity="f8",  # over its trace, if it has one
    level="f8",  # if it is a bottleneck: the level that it set
    trace="i4",  # that its capacity follows, or NONE
    bundle="i4",  # the route that stands for many of its routes, or NONE; see `bundles`
    known_routes="i4",  # that cross it, with tasks or not
    first_crossing="i4",  # the head of its list of routes that have tasks, but for those in its bundle
    route_count="i4",  # the length of that list
    routes_in_solve="i4",  # in a solve: how many of those take part
    shares="i4",  # in a solve: among how many `spare` is to be divided
    rising_routes="i4",  # in a solve: how many of its routes have no level yet
    tcp_senders="i4",
    is_bottleneck="?",  # whether it was full at the last solve, and so set the level of some route
    in_solve="?",
    has_timer="?",  # whether it is in RESOURCE_TIMERS
)
ROUTE = record(
    virtual_time="f8",  # the work that a task would have done that had been uncapped here all along; see `routes`
    updated_s="f8",  # the time at which `virtual_time` and `shared_s` hold
    uncapped_due_s="f8",  # when the first uncapped task ends
    level="f8",  # infinite if none of its resources is full
    uncapped_rate="f8",  # of each uncapped task: the level or, if that is lower, the common cap
    common_cap="f8",  # if finite, the cap of all its tasks, which then count as uncapped and move as one
    capped_rate="f8",  # the sum of the capped tasks' caps
    capped_rate_error="f8",  # the rounding error of that sum
    total_rate="f8",  # of all its tasks, as of the last solve; of a follower in a bundle, the most that it can be
    bundle_shared_s="f8",  # of a follower: its bundle's `shared_s` when it entered
    narrowest="f8",  # the least capacity of its resources, with traces at their peak
    carried="f8",  # the work done by the tasks that have left it
    carried_at_s="f8",  # when that last grew
    shared_s="f8",  # a stopwatch that runs while the level holds some task back
    narrowest_mean="f8",  # the least capacity of its resources, with traces at their mean
    slower_back_s="f8",  # by how much the latency of the way back exceeds that of the route
    amplifiers_w="f8",  # on the air: the sum of its tasks' amplifiers
    amplifiers_error_w="f8",  # the rounding error of that sum
    drawn_w="f8",  # what those amplifiers draw in their shares of the time
    task_count="i4",
    uncapped_count="i4",
    first_crossing="i4",  # its crossings are those from this one up to the next field's
    end_crossing="i4",
    served_actor="i4",  # if it is a queue: the actor that the others wait for, or NONE
    first_in_line="i4",  # if it is a queue: the ends of its line, or NONE; see `queues`
    last_in_line="i4",
    awaited="i4",  # how many in that line have yet to come
    bottleneck="i4",  # the resource that last held its tasks back
    next_to_end="i4",  # the actor whose task ends first, as of the last solve
    hub_crossing="i4",  # if it is in a bundle: its crossing of that bundle's resource. Else NONE
    tcp_transfers="i4",  # counted from their first moment, latency included
    air="?",  # whether tasks share time and not rate: each moves at its own rate times its share
    barrier="?",  # if it is a queue: whether its line waits until all in it have come
    serves_all="?",  # if it is a queue: whether those that it admits keep nobody waiting
    driven="i1",  # unless 0, `air.driver` sets its tasks' rates, and this numbers their channel
    multicast="?",  # whether its uncapped tasks receive one stream together
    at_common_cap="?",  # whether the common cap is below the level
    is_bundle="?",  # whether it has routes in place of tasks. Its `uncapped_count` is then the followers' shares
    follows="?",  # if it is in a bundle: whether it has the bundle's level
    linked="?",  # whether it is in its resources' lists
    changed="?",  # whether it is waiting for a solve
    in_solve="?",
    rising="?",  # in a solve: whether it has no level yet
)
FEWEST_TO_BUNDLE = 12  # routes on one resource
# One route's use of one resource. While the route has tasks, this is also its link in the resource's list of routes.
CROSSING = record(route="i4", resource="i4", previous="i4", next="i4")
# A rate that changes in steps, and repeats.
TRACE = record(
    period_s="f8",
    period="f8",  # of a window: the number of the period whose rates it holds, or NONE
    window="i8",  # whether it is a window, which does not repeat: Python supplies each period's rates
    starts="i8",  # where in `values` the times are, within a period, at which its rates begin
    rates="i8",  # where in `values` its rates are
    count="i8",  # of each
)

# What each actor has

TASK = record(
    work="f8",  # of the whole step
    work_left="f8",  # as of `updated_s`. For an uncapped task it is out of date: its key in its heap tells
    work_left_on_joining="f8",  # its present route
    updated_s="f8",
    route_shared_s="f8",  # its route's `shared_s` when it became uncapped
    cap="f8",
    speed="f8",  # 1, but on the air its own rate: what is shared is then seconds, of which it needs work / speed
    began_s="f8",  # of the step
    booked_until_s="f8",  # its accounts are complete up to this time, and it has drawn `power_w` since
    power_w="f8",
    ended_s="f8",  # of its latest program
    budget_j="f8",  # it fails once it has spent this much since time 0
    latency_s="f8",  # of the step, with what TCP adds
    shared_s="f8",  # for how long a bottleneck has held the step back
    fails_at_s="f8",
    program_s="f8",  # the busy time and energy of the program in progress
    program_j="f8",
    held_s="f8",  # those of finished programs, until it is known whether they were of use
    held_j="f8",
    wasted_s="f8",  # those of stopped programs, and of finished ones that were of no use
    wasted_j="f8",
    tail_w="f8",  # its radio draws this for `tail_s` after a transfer, or until the next
    tail_s="f8",
    tail_from_s="f8",  # when its last transfer ended; infinite during a transfer, and before the first
    tail_spent_s="f8",  # in earlier tails
    instruction="i4",  # of the step in progress
    job="i4",  # NONE unless it is at work
    round="i4",  # for the log
    route="i4",
    heap="i4",  # the one that it waits in; see below
    served_in="i4",  # the queue in which others wait for it, or NONE
    outcome="i4",  # of its latest program
    bottleneck="i4",  # the resource that last held the step back, or NONE
    pinned_route="i4",  # unless NONE, the route for the rest of the step, whatever the route table says
    has_timer="?",  # whether it is in TASK_TIMERS
    is_paused="?",  # whether its next transfer goes on from its entry in `pauses`; see `gates`
    doomed="?",  # whether its program counts as failed even if it finishes
    amplified="?",  # whether it has an amplifier
    on_air="?",  # whether that is sending in a share of a cell's time
    in_line="?",  # whether a queue expects its upload
    has_meter="?",  # whether its uploads are measured
    metering="?",  # whether one is being measured now
    lost="?",  # whether an upload of its program was lost on the air
    driven="?",  # whether it is at work on a driven route
    noticed="?",  # whether it is in `notices`
)
# One for each actor and `State`.
ACCOUNT = record(
    power_w="f8",
    seconds="f8",
    joules="f8",
    amount="f8",  # of work done
    steps="f8",  # that were finished
)
AMPLIFIER = record(
    power_w="f8",  # while it radiates
    duty="f8",  # the share of that which it draws, unless its route is `air`
    on_air_w="f8",  # `power_w` as it was when the task joined its route
    allowed_s="f8",  # the air time after which the battery must be looked at again, or the transfer ends
    bits_beyond="f8",  # what is left of the transfer then
)
PLACE_IN_LINE = record(order="f8", route="i4", previous="i4", next="i4", arrived="?")
# An actor's radio uplink, as Python last described it. SINRs and gains are linear.
RADIO_LINK = record(
    gain="f8",
    power_w="f8",  # radiated
    band_hz="f8",
    noise_w="f8",  # on that band, with any fixed interference
    pace="f8",  # of its clock, for the log
    needed_sinr="f8",  # an upload is lost if its mean is below this,
    needed_least_sinr="f8",  # or if it ever is below this
    gain_trace="i4",  # that replaces `gain`, or NONE
    cell="i4",
)
# The upload in progress; see `meters`.
METER = record(
    since_s="f8",  # when the present stretch began
    work_left="f8",  # then
    gain="f8",  # in that stretch or, once the upload has ended, its mean
    sinr="f8",  # likewise
    bits="f8",  # these four are over the earlier stretches
    gain_bits="f8",
    bits_over_sinr="f8",
    least_sinr="f8",
    band_hz="f8",
    power_w="f8",
    cell="i4",
)
PAUSE = record(
    work_left="f8",
    latency_s="f8",  # what is left of it
    starting="?",  # as in TCP_TRANSFER
)
TCP_TRANSFER = record(
    last_connected_s="f8",  # when its latest transfer on a new connection ended. Kept ones count as used then too
    route="i4",  # on which it counts as a sender, or NONE
    starting="?",  # whether slow start has yet to be allowed for
)

# Programs

# WORK and QUEUE are steps. LOOP opens a repeat, AGAIN closes it, and END ends the program.
WORK, QUEUE, LOOP, AGAIN, END = range(5)
DEEPEST_LOOP = 4
INSTRUCTION = record(
    table_offset="i8",  # an actor's entry in the step's route table is `table_entries[table_offset + actor]`
    work="i8",  # its work, or its count of a LOOP, is `values[work + work_stride * actor]`
    work_stride="i8",  # 0 if all have the same, else 1
    samples="i8",  # likewise
    samples_stride="i8",
    operation="i4",
    state="i4",
    kind="i4",
    depth="i4",  # of a LOOP or AGAIN: how many repeats enclose it
    jump="i4",  # from a LOOP to past its AGAIN, or from an AGAIN back to the first of its steps
    logged="i4",
    connects="i4",
    is_upload="?",  # whether it carries an update
    is_relay="?",  # whether a base station forwards in it what the step before has brought
)
# One actor's entry in one route table. `route_tables.Columns` says what the fields hold.
TABLE_ENTRY = record(cap="f8", latency_s="f8", trace_offset_s="f8", route="i4", trace="i4", socket="i4", tcp="?")
JOB = record(
    pending="i4",  # the actors still at work
    wanted="i4",  # the finishers still to wait for
)
LOG_ROW = np.dtype(  # not aligned, as there are many
    [
        ("start_s", "f8"),
        ("end_s", "f8"),
        ("amount", "f8"),  # of work done
        ("latency_s", "f8"),
        ("shared_s", "f8"),
        ("actor", "i4"),
        ("round", "i4"),
        ("samples", "i4"),
        ("bottleneck", "i4"),
        ("kind", "i2"),
        ("state", "i1"),
        ("finished", "?"),
    ]
)
RADIO_LOG_ROW = record(
    start_s="f8",
    end_s="f8",
    gain="f8",
    sinr="f8",
    least_sinr="f8",
    band_hz="f8",
    power_w="f8",
    pace="f8",
    actor="i4",
    round="i4",
    cell="i4",
    finished="?",
    lost="?",
)

# Heaps. Each gives the item with the least key. A task at work waits in exactly one, named in its `heap`.

ALONE = 0  # tasks that share nothing, by the time of their end
DELAYED = 1  # tasks in their latency, by its end
READY = 2  # tasks that end in this instant, by actor
ARRIVING = 3  # tasks that came to a queue in this instant, by actor
TASK_TIMERS = 4  # tasks, by the time at which their cap changes or they fail
ROUTE_ENDS = 5  # routes that have tasks, by the time at which the next of those ends
RESOURCE_TIMERS = 6  # resources, by the time at which their capacity changes
FAIR_SHARES = 7  # in a solve: resources, by their fair share
FIRST_ROUTE_HEAP = 8
# Each route has four of its own, which `heap_of` finds. A task on a route waits in the first or the third.
CAPPED_BY_END = 0  # by the time of their end
CAPPED_BY_CAP = 1  # the highest first, as that is the first to become uncapped when the level falls
UNCAPPED_BY_END = 2  # by the virtual time of their end
UNCAPPED_BY_CAP = 3  # the lowest first, as that is the first to become capped when the level rises
HEAPS_PER_ROUTE = 4
QUEUED = CAPPED_BY_END  # a route that is a queue has no capped tasks, and keeps those that wait here, by their tickets

# `positions[item, slot]` says where an item is in a heap. Heaps that never hold the same item at once share a slot.
GLOBAL_SLOTS = (0, 0, 0, 0, 2, 3, 4, 5)
ROUTE_SLOTS = (0, 1, 0, 1)
BUNDLE_SLOTS = (6, 6, 7, 8)  # its heaps hold routes, and the first stays empty
SLOTS = 9
HEAP = record(
    start="i8",  # of its entries in the pool
    size="i4",
    room="i4",
    slot="i4",
)
HEAP_ENTRY = record(key="f8", item="i4")

# The whole

# The time, and all else that exists once.
CLOCK = record(
    now_s="f8",
    draw_w="f8",  # what all actors draw above their idle power
    draw_error_w="f8",  # the rounding error of that sum
    meter_j="f8",  # its integral since Python last read it
    tickets="f8",  # how many have had to wait in a queue
    quiet_instants="f8",  # since a step last ended
    quiet_changes="f8",  # of rate, since a step last ended
    wanted_period="f8",  # for which some window lacks its rates, or NONE
    tcp_overhead="f8",  # bits on the wire for each bit of payload; zero without TCP
    tcp_window_bits="f8",  # the first window
    actors_at_work="i4",
    # How much is in use of `pool`, `log`, `job_news`, `changed_routes`, `solve_routes` and `solve_resources`.
    pool_used="i4",
    log_count="i4",
    news_count="i4",
    changed_count="i4",
    solve_route_count="i4",
    solve_resource_count="i4",
    rising_routes="i4",  # in a solve: how many have no level yet
    radio_log_count="i4",
    notice_count="i4",
)

# The kernel's arrays, by name.
LAYOUT: dict[str, np.dtype[Any]] = {
    "clock": CLOCK,
    "tasks": TASK,
    "accounts": np.dtype((ACCOUNT, len(State))),
    "amplifiers": AMPLIFIER,
    "pauses": PAUSE,
    "tcp_transfers": TCP_TRANSFER,
    "line_places": PLACE_IN_LINE,
    "radio_links": RADIO_LINK,
    "meters": METER,
    "notices": np.dtype("i4"),  # the actors that have come to driven routes, or left them, in this instant
    "messages": MESSAGE,
    "posted": np.dtype("i8"),
    "postbox": POSTBOX,
    "repeats_left": np.dtype(("i4", DEEPEST_LOOP)),  # for each actor and depth
    "due_actors": np.dtype("i8"),  # whose timers are due in this instant
    "jobs": JOB,
    "job_news": np.dtype("i4"),  # since Python last looked: each job j that has ended, and ~j for each that has enough
    "routes": ROUTE,
    "changed_routes": np.dtype("i4"),
    "solve_routes": np.dtype("i4"),
    "crossings": CROSSING,
    "resources": RESOURCE,
    "solve_resources": np.dtype("i4"),
    "instructions": INSTRUCTION,
    "table_entries": TABLE_ENTRY,
    "last_sent_s": np.dtype("f8"),  # with TCP, each table entry is a connection that may be kept
    "values": np.dtype("f8"),  # the numbers of programs and traces
    "traces": TRACE,
    "log": LOG_ROW,
    "radio_log": RADIO_LOG_ROW,
    "heaps": HEAP,
    "positions": np.dtype(("i4", SLOTS)),
}


@structref.register
class KernelStateType(types.StructRef):  # type: ignore[misc]
    pass


class KernelState(structref.StructRefProxy):  # type: ignore[misc]
    """Passed to compiled code by reference. Python owns every array but the heaps' `pool`, which grows by itself."""


structref.define_proxy(KernelState, KernelStateType, ["pool", *LAYOUT])


@entry
def assemble(pool: Row, arrays: tuple[Row, ...]) -> Kernel:
    return KernelState(pool, *arrays)


@entry
def pool_of(state: Kernel) -> Row:
    return state.pool


@inline
def step_of(kernel: Kernel, actor: int) -> Row:
    """Return the instruction that the actor is at."""
    return kernel.instructions[kernel.tasks[actor].instruction]


@inline
def table_entry_of(kernel: Kernel, actor: int) -> Row:
    """Return the actor's entry in the route table of its step."""
    return kernel.table_entries[step_of(kernel, actor).table_offset + actor]


@inline
def heap_of(route_id: int, which: int) -> int:
    return FIRST_ROUTE_HEAP + HEAPS_PER_ROUTE * route_id + which

"""An actor's seconds and joules. Its accounts are complete up to `charged`, and its power is steady from then on."""

from math import inf

from ...core.compiled import inline, inner
from ..program import State
from .routes import two_sum
from .state import NONE, Kernel, Row

TRANSMIT, RECEIVE, IDLE = int(State.TRANSMIT), int(State.RECEIVE), int(State.IDLE)
# A budget counts as spent when this share of it is left, so that rounding never leaves a sliver.
EMPTY = 1e-9


@inline
def _draw(clock: Row, power_w: float) -> None:
    clock.draw_w, clock.draw_error_w = two_sum(clock.draw_w, clock.draw_error_w, power_w)


@inline
def _tail_s(task: Row, time: float) -> float:
    return min(max(time - task.tail_from, 0.0), task.tail_s)


@inline
def power_up(s: Kernel, i: int) -> None:
    task, clock = s.tasks[i], s.clock[0]
    state = s.steps[task.pc].state
    task.power_w = s.accounts[i, state].power_w
    if state == IDLE:  # no different from having no task, so the accounts stay as they are
        return
    task.charged = clock.now
    _draw(clock, task.power_w - s.accounts[i, IDLE].power_w)
    if task.tail_w > 0 and TRANSMIT <= state <= RECEIVE:
        task.tail_spent_s, task.tail_from = task.tail_spent_s + _tail_s(task, clock.now), inf


@inline
def power_down(s: Kernel, i: int) -> None:
    task, clock = s.tasks[i], s.clock[0]
    state, seconds = s.steps[task.pc].state, clock.now - task.charged
    if state == IDLE:
        return
    account, task.charged = s.accounts[i, state], clock.now
    account.seconds += seconds
    account.joules += seconds * task.power_w
    _draw(clock, s.accounts[i, IDLE].power_w - task.power_w)
    task.turn_s, task.turn_j = task.turn_s + seconds, task.turn_j + seconds * task.power_w
    if task.tail_w > 0 and TRANSMIT <= state <= RECEIVE:
        task.tail_from = clock.now


@inline
def _power_w(s: Kernel, i: int) -> float:
    return s.accounts[i, IDLE].power_w if s.tasks[i].job == NONE else s.tasks[i].power_w


@inline
def tail_j(task: Row, time: float) -> float:
    return task.tail_w * (task.tail_spent_s + _tail_s(task, time))


@inner
def spent_j(s: Kernel, i: int, time: float) -> float:
    """Return the actor's energy from time 0 to a time no earlier than `charged`."""
    task = s.tasks[i]
    joules, idle_s = tail_j(task, time) + _power_w(s, i) * (time - task.charged), task.charged
    for state in range(IDLE):
        joules += s.accounts[i, state].joules
        idle_s -= s.accounts[i, state].seconds
    return joules + max(idle_s, 0.0) * s.accounts[i, IDLE].power_w


@inner
def exhaustion(s: Kernel, i: int) -> float:
    """Return when the actor's energy budget runs out, if it goes on as it is."""
    task = s.tasks[i]
    if task.budget_j == inf:
        return inf
    left_j, power_w = task.budget_j - spent_j(s, i, task.charged), _power_w(s, i)
    if left_j <= EMPTY * task.budget_j:
        return task.charged
    tail_s = task.tail_s - _tail_s(task, task.charged) if task.tail_from < inf else 0.0
    if (power_w + task.tail_w) * tail_s >= left_j:
        return task.charged + left_j / (power_w + task.tail_w)
    return task.charged + (left_j - task.tail_w * tail_s) / power_w

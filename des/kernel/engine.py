"""The kernel as Python sees it. This file starts programs and moves the clock; the classes it builds on do the rest."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from ...core.arrays import Bools, Floats, Ints
from ..program import Outcome, RouteTable, Steps
from . import calls, gates, loop, pieces
from .accounts import Accounts
from .arrays import Array, Arrays, Block, as_bytes
from .assembler import Program
from .cell_members import CellMembers
from .log import StepLog
from .radios import Radios
from .route_tables import RouteTables
from .state import ALONE, DELAYED, END, NONE, RADIO_LOG_ROW, WORK

Advance = Callable[[float, bool], tuple[int, float, list[int]]]


class Quiet(NamedTuple):
    """What has happened since a step last ended."""

    instants: float
    rate_changes: float


class Engine(RouteTables, Accounts, Radios):
    """Plays programs. A *job* is some actors that were started on one program together; it has a number.

    With `record`, every step leaves a row in the log.
    """

    def __init__(self, record: bool) -> None:
        super().__init__()
        self.record = record
        self._kind_numbers: dict[str, int] = {}
        self._queue_kinds: set[int] = set()
        self._log = StepLog()
        self._radio_log = StepLog(RADIO_LOG_ROW)
        self._admitted: list[Array] = []
        self.followed_kind: str | None = None  # of the steps for `take_followed`, in programs made from then on
        self._followed: list[Array] = []
        self._rewritten: WeakKeyDictionary[Program, Block] = WeakKeyDictionary()
        self.on_steps: Callable[[Array], None] | None = None  # is shown the log's rows, of programs made from then on
        self._room_for_jobs = 0
        self._last_busy: Ints | None = None

    # Starting and stopping

    def program(self, steps: Steps) -> Program:
        """Store steps once, to be submitted any number of times."""
        logged = self.record or bool(self.on_steps)
        program = Program(self._arrays, steps, self._offset, self._kind_numbers, logged, self.followed_kind)
        self._queue_kinds |= program.queue_kinds
        return program

    def work_in(self, program: Program) -> Floats:
        """Return a program's work, with a row for each step and a column for each actor."""
        code = self._arrays["instructions"][self._working(program), None]
        return self._arrays["values"][code["work"] + code["work_stride"] * np.arange(program.actors.stop)]

    def set_work(self, program: Program, work: Floats) -> None:
        """Replace what `work_in` gives, in a program for the devices that none of them is in."""
        if program not in self._rewritten:
            block = self._rewritten[program] = Block(self._arrays, "values", work.size)
            code = self._arrays["instructions"]
            code["work"][self._working(program)] = block.start + work.shape[1] * np.arange(len(work))
            code["work_stride"][self._working(program)] = 1
        self._rewritten[program].rows[:] = work.ravel()

    def _working(self, program: Program) -> Ints:
        operations = self._arrays["instructions"]["operation"][program.start :]
        return program.start + np.flatnonzero(operations[: np.argmax(operations == END)] == WORK)

    def set_failures(self, actors: Ints | int, times_s: ArrayLike, doomed: ArrayLike) -> None:
        """Make the actors' next programs fail at these times. One that is `doomed` fails even if it finishes first."""
        tasks = self._arrays["tasks"]
        tasks["fails_at_s"][actors] = times_s
        tasks["doomed"][actors] = doomed

    def submit(self, program: Program, actors: Ints | tuple[int], job: int, round_: int, wanted: int) -> None:
        """Start a job, which has enough once `wanted` of its actors are done."""
        self._last_busy = None
        if job >= self._room_for_jobs:
            self._room_for_jobs = 2 * job + 64
            self._arrays.grow(2 * self._room_for_jobs, "jobs", "job_news")
        if len(actors) == 1:
            self._one_actor[0] = actors[0]
        numbers = self._one_actor if len(actors) == 1 else np.ascontiguousarray(actors, np.int64)
        if not self._submit(self._arrays.state, numbers, program.start, job, round_, wanted):
            raise ValueError("an actor runs one program at a time")

    @cached_property
    def _submit(self) -> Callable[..., bool]:
        return self._direct(calls.submit, self._one_actor, 0, 0, 0, 0)

    def cancel(self, actors: Ints, outcome: Outcome) -> Floats:
        """Stop the actors that are at work, and return the work left in each one's step."""
        self._empty_log()
        left = np.zeros(len(actors))
        calls.cancel(self._arrays.state, actors, int(outcome), left)
        return left

    def move_gates(self, gate: RouteTable, opening: Ints, closing: Ints) -> None:
        """Apply a gate's new entries to steps in progress: let some actors' transfers go on, and pause the others'."""
        if len(opening):
            gates.open_gates(self._arrays.state, opening, self._offset(gate))
        if len(closing):
            self._empty_log()
            senders = closing[self._arrays["tasks"]["metering"][closing]]
            begun = pieces.begun_rows(self._arrays, senders) if self.record and len(senders) else None
            gates.close_gates(self._arrays.state, closing, self._offset(gate))
            if begun is not None:
                self._radio_log.append(pieces.paused_rows(self._arrays, begun))

    def end_steps_within(self, actors: Ints, grace_s: float) -> bool:
        """End at once the actors' steps that would end within the grace. Return whether there were any."""
        return calls.end_steps_within(self._arrays.state, actors, grace_s)

    def advance(self, until_s: float, wait_when_stalled: bool) -> tuple[int, float, list[int]]:
        """Play as `loop.advance` says. Return why the kernel stopped, the time, and the news of jobs.

        The news holds the number of each job that has ended, and `~number` for each that has enough finishers.
        """
        reason, now_s, news_count = self.play(self._arrays.state, until_s, wait_when_stalled)
        if news_count == 1:
            return reason, now_s, [self._arrays["job_news"].item(0)]
        if reason == loop.WANTS_RATES:
            self._supply_windows()
            return loop.PAUSED, now_s, []
        if reason == loop.PAUSED:
            self._empty_log()
        news = self._arrays["job_news"][:news_count].tolist() if news_count else []
        return reason, now_s, news

    @cached_property
    def play(self) -> Callable[..., tuple[int, float, int]]:
        """The event loop. Where cells interfere, a compiled loop round it is put here."""
        return self._direct(loop.advance, 0.0, True)

    @property
    def arrays(self) -> Arrays:
        """For the packet model, which shares some of them."""
        return self._arrays

    # Who is doing what

    def busy(self) -> Ints:
        """Return the actors at work."""
        if self._last_busy is None:
            self._last_busy = np.flatnonzero(self._arrays.used("tasks")["job"] != NONE)
        else:  # nobody has been started since, so only these need to be looked at again
            self._last_busy = self._last_busy[self.at_work(self._last_busy)]
        return self._last_busy

    def job_and_instruction(self, actor: int) -> tuple[int, int]:
        """Return the job of an actor at work, and how far it is, for `Program.step_at`."""
        task = self._arrays["tasks"][actor]
        return int(task["job"]), int(task["instruction"])

    def work_left(self, actors: Ints) -> Floats:
        """Return the work left in the steps of actors at work."""
        self.refresh(actors)
        return self._arrays["tasks"]["work_left"][actors]

    def work_left_with_paused(self, actors: Ints) -> Floats:
        """Like `work_left`, but for one that a gate has paused, return what is left of its transfer."""
        work_left = self.work_left(actors)
        is_paused = self._arrays["tasks"]["is_paused"][actors]
        work_left[is_paused] = self._arrays["pauses"]["work_left"][actors[is_paused]]
        return work_left

    def may_step_before(self, actors: Ints, time_s: float) -> Bools:
        """Return which of these busy actors could begin another step before this time, at their present rates."""
        tasks = self._arrays["tasks"]
        is_alone = tasks["heap"][actors] == ALONE
        alone = actors[is_alone]
        may = ~is_alone  # only the end of a step that shares nothing is known in advance
        may[is_alone] = tasks["work_left"][alone] <= tasks["cap"][alone] * (time_s - tasks["updated_s"][alone])
        return may

    def ends_s(self, actors: Ints) -> Floats:
        """Return when each actor's latest program ended."""
        return self._arrays["tasks"]["ended_s"][actors]

    def outcomes(self, actors: Ints) -> Ints:
        """Return the `Outcome` of each actor's latest program."""
        return self._arrays["tasks"]["outcome"][actors]

    def outcome(self, actor: int) -> int:
        """Like `outcomes`, for one actor."""
        outcome: int = self._arrays["tasks"]["outcome"].item(actor)
        return outcome

    @property
    def quiet(self) -> Quiet:
        return Quiet(self._clock["quiet_instants"], self._clock["quiet_changes"])

    @property
    def anyone_delayed(self) -> bool:
        """Whether an actor is waiting out a latency, and so is sure to move on."""
        return bool(self._arrays["heaps"]["size"][DELAYED])

    def cell_members(self, cells: int, radio_uplinks: Bools, radio_downlinks: Bools) -> CellMembers:
        """Return empty lists of the devices that share each cell. The flags say which devices have a radio."""
        return CellMembers(self._arrays, cells, radio_uplinks, radio_downlinks)

    # The log

    def log(self) -> StepLog:
        self._empty_log()
        return self._log

    def show_steps(self) -> None:
        """Bring `on_steps` up to now."""
        self._empty_log()

    def radio_log(self) -> StepLog:
        """Return a row of `state.RADIO_LOG_ROW` for each upload that was measured, or each piece of it."""
        self._empty_log()
        return self._radio_log

    @property
    def step_kinds(self) -> list[str]:
        """The kinds of step, in the order in which the log numbers them."""
        return list(self._kind_numbers)

    def take_admitted(self) -> Ints:
        """Return the actors that queues have admitted since the last call, in order."""
        self._empty_log()
        admitted = np.concatenate([np.empty(0, np.int64), *self._admitted])
        self._admitted = []
        return admitted

    def take_followed(self) -> Array:
        """Return the log's rows for the steps of the `followed_kind` that have ended since the last call, in order."""
        self._empty_log()
        parts = self._followed or [self._arrays["log"][:0]]
        self._followed = []
        return parts[0] if len(parts) == 1 else np.concatenate([as_bytes(part) for part in parts]).view(parts[0].dtype)

    def _empty_log(self) -> None:
        """Take the rows that compiled code has written, to make room for more."""
        rows = self._arrays["log"][: self._clock["log_count"]]
        self._clock["log_count"] = 0
        self._arrays["postbox"]["rows_taken"] += len(rows)
        if len(rows) and self._queue_kinds:
            was_admitted = np.isin(rows["kind"], list(self._queue_kinds)) & rows["finished"]
            self._admitted.append(rows["actor"][was_admitted])
        if len(rows) and self.followed_kind in self._kind_numbers:
            self._followed.append(rows.take(np.flatnonzero(rows["kind"] == self._kind_numbers[self.followed_kind])))
        if len(rows) and self.on_steps:
            self.on_steps(rows)
        if len(rows) and self.record:
            self._log.append(rows)
        if self._clock["radio_log_count"]:
            if self.record:
                self._radio_log.append(self._arrays["radio_log"][: self._clock["radio_log_count"]])
            self._clock["radio_log_count"] = 0

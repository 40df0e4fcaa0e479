"""A SimPy environment whose clock also moves the kernel.

SimPy knows nothing of the kernel's events. So before it takes an event of a later time, the kernel plays up to that
time, and stops early if a job ends. That needs SimPy's private clock and queue (`_now`, `_queue`, `_eid`) and an
event's `_ok` and `_value`, which is why its version is bounded. No other file uses them.
"""

from collections.abc import Callable, Generator
from functools import partial
from heapq import heappush
from math import inf
from typing import Any, TypeVar

import numpy as np
import simpy
from simpy.events import URGENT, Event, EventPriority

from ...core.arrays import Ints
from ...core.errors import StuckError
from ..program import Cohort, Deadline, Outcome, Step
from .assembler import Program
from .engine import Advance, Engine
from .loop import JOBS_DONE, PAUSED, STALLED
from .watchdog import Watchdog

T = TypeVar("T")
Process = Generator[Event, Any, T]

# NumPy compares with plain integers much faster than with the members of an enum.
_DONE = int(Outcome.DONE)
_FAILED = int(Outcome.FAILED)
_LOST = int(Outcome.LOST)
_SURPLUS = int(Outcome.SURPLUS)
_UNFINISHED = int(Outcome.UNFINISHED)
# Within an instant, alarms ring last: after every completion, and after all that those set off.
_ALARM = EventPriority(2)
_FIRST = EventPriority(-1)
# A stuck run waits for this many instants, if a background process may yet unblock it.
_MOST_BLOCKED_INSTANTS = 20_000


class Job(Event):
    """Fires when every actor has left its program, whether by finishing or not."""

    def __init__(self, simulation: "Simulation", program: Program, actors: Ints) -> None:
        super().__init__(simulation)
        self.program = program
        self.actors = actors


class Errand:
    """A job of one actor, whose end calls a function. That is much quicker than waking a process."""

    __slots__ = ("actors", "program", "started_s", "then")

    def __init__(self, program: Program, actor: int, started_s: float, then: Callable[[int, float], None]) -> None:
        self.program = program
        self.actors = (actor,)
        self.started_s = started_s
        self.then = then


class Simulation(simpy.Environment):
    """Processes submit programs and wait for their jobs."""

    def __init__(self, record: bool = False) -> None:
        super().__init__(0.0)
        self.engine = Engine(record)
        self.advance: Advance = self.engine.advance  # the packet model puts its own here
        # Words the error when these actors cannot finish. The flag says that they do move, but far too slowly.
        self.explain: Callable[[Ints, bool], str] = lambda actors, crawling: f"actors {actors.tolist()} are stuck"
        self.background = range(0)  # the actors that the run does not wait for
        self.before_time_passes: Callable[[], None] | None = None  # called once, when the instant's events are over
        self._jobs: dict[int, Job | Errand] = {}
        self._spare_job_numbers: list[int] = []
        self._waiting_ticks = 0
        self._unblocking_ticks = 0
        self._watchdog = Watchdog(self.engine)

    # What processes wait for

    def submit(self, program: Program, actors: Ints, round_: int = 0, wanted: int | None = None) -> Job:
        """Start the actors. Once `wanted` of them are done, the rest are cancelled as surplus."""
        job = Job(self, program, actors)
        if len(actors):
            self._start(job, round_, wanted or len(actors))
        else:
            job.succeed()
        return job

    def _start(self, job: Job | Errand, round_: int, wanted: int) -> None:
        number = self._spare_job_numbers.pop() if self._spare_job_numbers else len(self._jobs)
        self.engine.submit(job.program, job.actors, number, round_, wanted)
        self._jobs[number] = job

    def run_cohort(
        self,
        program: Program,
        actors: Ints,
        round_: int = 0,
        deadline: Deadline | None = None,
        wanted: int | None = None,
    ) -> Process[Cohort]:
        """Take the actors through a program, and return what became of each."""
        job = self.submit(program, actors, round_, wanted)
        nobody = actors[:0]
        late = nobody
        if deadline:
            yield job | self.alarm(deadline.time_s)
            late = self._apply_deadline(job, deadline)
        yield job
        if len(actors) == 1 and self.engine.outcome(actors.item()) == _DONE:
            return Cohort(actors, late, nobody, nobody, nobody)
        outcomes = self.engine.outcomes(actors)
        if not np.count_nonzero(outcomes):  # all are done
            return Cohort(actors, late, nobody, nobody, nobody)
        return Cohort(
            done=actors[outcomes == _DONE],
            late=late,
            failed=actors[outcomes == _FAILED],
            surplus=actors[outcomes == _SURPLUS],
            lost=actors[outcomes == _LOST],
        )

    def alarm(self, time_s: float) -> Event:
        """Return an event at exactly this time, or now if it has passed. `now + (t - now)` need not equal t."""
        return self._event_at(time_s, _ALARM)

    def tick(self, time_s: float, may_unblock: bool = False) -> Process[None]:
        """Wait for a time, in a background process, whose waiting is no sign that the run can still end.

        One that `may_unblock` a stuck actor, as movement may, keeps the run going for a bounded number of ticks.
        """
        self._waiting_ticks += 1
        self._unblocking_ticks += may_unblock
        yield self._event_at(time_s, URGENT)
        self._waiting_ticks -= 1
        self._unblocking_ticks -= may_unblock

    def trigger_first(self, event: Event) -> None:
        """Let those that wait for an event go on before all else, as if they had never waited."""
        event._ok = True
        event._value = None
        self.schedule(event, _FIRST)

    # Calls in place of processes, where there would be one for each device. They come in the same order.

    def send_on_errand(self, program: Program, actor: int, round_: int, then: Callable[[int, float], None]) -> None:
        """Start one actor, and call `then` with its number and the time of this start, once it has left the program."""
        self._start(Errand(program, actor, self._now, then), round_, 1)

    def call_soon(self, call: Callable[[], None]) -> None:
        """Make a call when a new process would begin."""
        self._event_at(self._now, URGENT).callbacks.append(lambda _: call())

    def call_at(self, time_s: float, call: Callable[[], None]) -> None:
        """Make a call when an `alarm` would ring."""
        self.alarm(time_s).callbacks.append(lambda _: call())

    def call_again(self, call: Callable[[], None]) -> None:
        """From an alarm, make a call in place of the next alarm of this instant, and before that."""
        self._event_at(self._now, _ALARM, serial_sign=-1).callbacks.append(lambda _: call())

    def follow(self, process: Process[T], then: Callable[[T], None], _: Event | None = None) -> None:
        """Go through a process, as `yield from` would, and call `then` with its result. Its events must not fail."""
        try:
            while (event := next(process)).processed:
                pass
        except StopIteration as stop:
            result = stop.value
        else:
            event.callbacks.append(partial(self.follow, process, then))
            return
        then(result)

    # The run as a whole

    def stop_all(self) -> None:
        """End the run: steps in progress count up to now."""
        self.engine.cancel(self.engine.busy(), Outcome.UNFINISHED)

    def awaited_actors(self) -> Ints:
        """Return those at work that are not of the `background`."""
        busy = self.engine.busy()
        return busy[(busy < self.background.start) | (busy >= self.background.stop)]

    def has_plans(self) -> bool:
        """Return whether anything is due later, such as a deadline, apart from the ticks that `may_unblock`."""
        later = (priority for time_s, priority, *_ in self._queue if time_s > self._now or priority == _ALARM)
        return self._waiting_ticks > self._unblocking_ticks or any(priority != URGENT for priority in later)

    def step_of(self, actor: int) -> Step:
        """Return the step that an actor at work is in."""
        job, instruction = self.engine.job_and_instruction(actor)
        return self._jobs[job].program.step_at(instruction)

    def step(self) -> None:
        """Let the kernel catch up with SimPy's next event, and then process that."""
        queue = self._queue  # of (time, priority, serial number, event)
        # The kernel plays unless an event is due now. An alarm waits even then, for the kernel's events of its instant.
        while not queue or queue[0][0] > self._now or queue[0][1] == _ALARM:
            if self.before_time_passes and self.peek() > self._now:
                call = self.before_time_passes
                self.before_time_passes = None
                call()
            until_s = queue[0][0] if queue else inf
            reason, news = self._advance(until_s, len(queue) > self._waiting_ticks or self._ticks_may_unblock())
            if len(news) == 1 and until_s > self._now and type(errand := self._jobs.get(news[0])) is Errand:
                self._take_job(news[0])
                errand.then(errand.actors[0], errand.started_s)  # nothing else is due, so it needs no event
            elif reason == JOBS_DONE:
                self._end_jobs(news)
            elif not queue or queue[0][0] <= self._now:
                break
        super().step()

    def _ticks_may_unblock(self) -> bool:
        """Return whether a tick to come could set stuck actors going again, as any other event could."""
        return self._unblocking_ticks > 0 and self.engine.quiet.instants < _MOST_BLOCKED_INSTANTS

    def _event_at(self, time_s: float, priority: EventPriority, serial_sign: int = 1) -> Event:
        event = Event(self)
        event._ok = True
        event._value = None
        heappush(self._queue, (max(time_s, self.now), priority, serial_sign * next(self._eid), event))
        return event

    def _apply_deadline(self, job: Job, deadline: Deadline) -> Ints:
        """Let those finish that are within the grace, and return the others that are still at work."""
        while not job.triggered and self.engine.end_steps_within(job.actors, deadline.grace_s):
            self._finish_instant()
        if job.triggered:
            return job.actors[:0]
        late = job.actors[self.engine.outcomes(job.actors) == _UNFINISHED]
        if not deadline.wait:
            self.engine.cancel(late, Outcome.LATE)
        return late

    def _finish_instant(self) -> None:
        while news := self._advance(self.now, wait_when_stalled=True)[1]:
            self._end_jobs(news)

    def _advance(self, until_s: float, wait_when_stalled: bool) -> tuple[int, list[int]]:
        """Play the kernel up to a time or to the end of a job. Return why it stopped, and the news of jobs."""
        reason = PAUSED
        while reason == PAUSED:
            reason, self._now, news = self.advance(until_s, wait_when_stalled)
            if reason != JOBS_DONE and not wait_when_stalled:
                self._check_progress(reason)
        return reason, news

    def _end_jobs(self, news: list[int]) -> None:
        """Cancel the surplus of the jobs that have enough, and fire those that have ended, in their actors' order."""
        ended = []
        for number in news:
            if number < 0:
                self.engine.cancel(np.asarray(self._jobs[~number].actors), Outcome.SURPLUS)
            else:
                ended.append(number)
        if len(ended) > 1:
            ended.sort(key=lambda number: self._jobs[number].actors[0])
        for number in ended:
            job = self._take_job(number)
            if isinstance(job, Errand):
                self.call_soon(partial(job.then, job.actors[0], job.started_s))
            else:
                job._ok = True
                job._value = None
                self.schedule(job, URGENT)

    def _take_job(self, number: int) -> Job | Errand:
        self._spare_job_numbers.append(number)
        return self._jobs.pop(number)

    def _check_progress(self, reason: int) -> None:
        if reason == STALLED and (self._jobs or self._queue):
            raise StuckError(self.explain(self.engine.busy(), False))
        hopeless = self._watchdog.hopeless(self.awaited_actors)
        if len(hopeless):
            raise StuckError(self.explain(hopeless, True))

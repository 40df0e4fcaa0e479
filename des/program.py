"""The words in which protocols describe work, and learn what became of it.

An *actor* is anything that works: a device, an edge server or a background flow. Actors are numbered from 0, devices
first. A *step* is one transfer or one stretch of computing, and a *program* is a list of steps and repeats that any
number of actors go through, each at its own pace.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.batching import Batching

# Times this close to each other, relatively, are simultaneous.
TIE = 1e-12
# An upload is late only when it ends more than this share of its slot after the slot's end.
GRACE = 1e-9


class State(IntEnum):
    """What an actor's hardware does during a step. A device is idle while others work for it."""

    COMPUTE = 0
    TRANSMIT = 1
    RECEIVE = 2
    OVERHEAD = 3  # a fixed cost, such as loading the model
    IDLE = 4


class Outcome(IntEnum):
    """How an actor's latest program ended."""

    DONE = 0
    LATE = 1
    FAILED = 2
    UNFINISHED = 3
    SURPLUS = 4  # enough others finished first
    LOST = 5  # it finished, but its upload was lost on the air


@dataclass(frozen=True, eq=False)
class RouteTable:
    """Where each of some actors does one kind of work, such as uploading to a server, and how fast it can go alone.

    The table has an entry for each actor: its route over shared links or cores, its own highest rate, and its latency.
    The engine makes tables and keeps their entries. Programs refer to a table and do not copy it, so a new rate or
    route needs no new program.
    """

    actors: range
    state: State  # of the actors, in the steps that `steps` makes
    cap_key: str = ""  # the devices' key in the scenario that sets their own rates, to name when one is stuck
    is_queue: bool = False  # see `Step`

    def steps(
        self, kind: str, work: float | Floats = 0.0, samples: int | Ints = 0, connects: bool = True
    ) -> list["Step"]:
        """Return the steps that do this work here, as a list to splice into a program."""
        return [Step(kind, self.state, self, work, samples, connects)]


@dataclass(frozen=True)
class Step:
    """An amount of work, in bits or operations, done where a route table says.

    `kind` names the step in the log, and `samples` is only for the log. Arrays have one entry for each actor of the
    table. With TCP, a transfer that `connects` opens a new connection, and any other uses a kept one.

    A step on a table that `is_queue` does no work. The actor waits until those that came before it have been served,
    and then keeps the others waiting until its next step ends.
    """

    kind: str
    state: State
    route_table: RouteTable
    work: float | Floats = 0.0
    samples: int | Ints = 0
    connects: bool = True


@dataclass(frozen=True)
class Repeat:
    """Steps done several times over. An array has one count for each actor, from actor 0."""

    times: int | Ints
    steps: "Steps"


@dataclass(frozen=True)
class TrainingStep(Step):
    """Local training as one step. `made_for` gives the same step with other mini-batches and samples."""

    made_for: Callable[[Batching, Ints], Step] = field(kw_only=True)


@dataclass(frozen=True)
class TrainingLoop(Repeat):
    """Local training with steps of its own for each mini-batch, as in split learning."""

    made_for: Callable[[Batching, Ints], Repeat] = field(kw_only=True)


Steps = Sequence[Step | Repeat]


@dataclass(frozen=True)
class Deadline:
    """Actors that end within `grace_s` of the time are on time. The rest are cancelled, unless told to `wait`."""

    time_s: float
    grace_s: float = 0.0
    wait: bool = False


@dataclass(slots=True)  # one is made for every job, and a frozen one takes four times as long
class Cohort:
    """What became of actors that started a program together. One that was late and waited for is both late and done."""

    done: Ints
    late: Ints
    failed: Ints
    surplus: Ints
    lost: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    @staticmethod
    def joined(cohorts: Sequence["Cohort"]) -> "Cohort":
        nobody = np.empty(0, np.int64)
        return Cohort(
            done=np.concatenate([nobody, *(cohort.done for cohort in cohorts)]),
            late=np.concatenate([nobody, *(cohort.late for cohort in cohorts)]),
            failed=np.concatenate([nobody, *(cohort.failed for cohort in cohorts)]),
            surplus=np.concatenate([nobody, *(cohort.surplus for cohort in cohorts)]),
            lost=np.concatenate([nobody, *(cohort.lost for cohort in cohorts)]),
        )

"""What a protocol works with: the devices, their ways, the schedule for the trainer, and the round in progress."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.schedule import Blend, Publish, Record, Split, Train, Trainer, Version
from .kernel.assembler import Program
from .ledger import Aggregation, Ledger, Round
from .program import Cohort, Deadline, State, Step, Steps
from .selection import Selector
from .simulation import Process, Simulation
from .system import System
from .transport import Transport


class Federation:
    def __init__(
        self,
        system: System,
        attachment: tuple[Ints, Floats],
        record: bool,
        trainer: Trainer | None,
        on_round: Callable[[int], None] | None,
    ) -> None:
        self.system, self.fleet, self._trainer, self._on_round = system, system.fleet, trainer, on_round
        self.sim = Simulation(record)
        devices = self.sim.engine.add_actors(self.fleet.count)
        for state in State:
            self.sim.engine.set_power(devices, state, self.fleet.power_w(state))
        self.transport = Transport(self.sim, system, *attachment)
        self.ledger = Ledger(self.fleet.count)
        self.other_actors: list[str] = []
        self.model = Version(0)
        self.round = 0
        self._versions = count(1)
        self._idle_w = float(self.sim.engine.accounts["power_w"][:, State.IDLE].sum())
        self._participants = self._updates = self._late_updates = 0

    def add_actors(self, names: Sequence[str]) -> Ints:
        """Add actors that are not devices, such as edge servers."""
        self.other_actors += names
        return self.sim.engine.add_actors(len(names))

    def program(self, steps: Steps) -> Program:
        return self.sim.engine.program(steps)

    def local_training(self, samples: Ints) -> Step:
        """Return a device's epochs as one step. Nothing can come between its mini-batches, so the log parts them."""
        workload = self.system.workload
        assert workload.work_per_sample
        work, kind = workload.work_per_sample
        return Step(
            "compute", State.COMPUTE, self.transport.processors(kind), work * workload.epochs * samples, samples
        )

    def rounds(self, most: int) -> Iterator[None]:
        """Yield once for each round, until there have been enough or training has met its target."""
        for _ in range(most):
            yield
            if self._trainer and self._trainer.wants_to_stop():
                return

    def begin_round(self, samples: Ints, selector: Selector | None) -> Ints:
        """Start the next round, and return its participants. A device with no samples sends nothing."""
        self.round += 1
        devices = np.flatnonzero(samples)
        if selector:
            devices = selector.choose(devices, self.fleet.streams[devices], self.round)
        if self.transport.air:
            self.transport.air.begin_round(self.round, devices)
        self.ledger.rounds_joined[devices] += 1
        self._participants, self._updates, self._late_updates = len(devices), 0, 0
        return devices

    def run(self, program: Program, actors: Ints, deadline: Deadline | None = None) -> Process[Cohort]:
        """Take devices or edges through a program, and count their updates."""
        cohort = yield from self.sim.run_cohort(program, actors, self.round, deadline)
        self._late_updates += len(cohort.late)
        if len(actors) and actors[0] < self.fleet.count:
            self._updates += len(cohort.done)
            self.ledger.late_updates[cohort.late] += 1
        return cohort

    def aggregate(
        self, node: int, start: Version, cohort: Cohort, samples: Ints, split: Split | None = None
    ) -> Version:
        """Return the average of the cohort's updates, which began from `start`. With none, that model stays."""
        merged = samples[cohort.done]
        self._note(node, len(merged), len(cohort.late), int(merged.sum()))
        if not len(merged):
            return start
        return self._schedule(Train(start, cohort.done, merged, Version(next(self._versions)), split))

    def aggregate_edges(self, node: int, updates: Sequence[tuple[Version, int]], late: int) -> Version:
        """Return the average of models, each weighted by its samples. With none, the global model stays."""
        trained = [(model, samples) for model, samples in updates if samples]
        self._note(node, len(trained), late, sum(samples for _, samples in trained))
        if not trained:
            return self.model
        models, weights = zip(*trained, strict=True)
        return self._schedule(
            Blend(models, tuple(weight / sum(weights) for weight in weights), Version(next(self._versions)))
        )

    def end_round(self, model: Version) -> None:
        """Make `model`, from the last aggregation, the global model."""
        now_s, rounds = self.sim.now, self.ledger.rounds
        length_s = now_s - (rounds[-1].end_s if rounds else 0.0)
        energy_j = max(self.sim.engine.read_meter_j() + self._idle_w * length_s, 0.0)
        counts = self._participants, self._updates, self._late_updates, self.ledger.aggregations[-1].samples
        rounds.append(Round(self.round, now_s, length_s, *counts, energy_j))
        self.model = model
        self._follow(Publish(self.round, model))
        if self._on_round:
            self._on_round(self.round)

    def _note(self, node: int, updates: int, late: int, samples: int) -> None:
        self.ledger.aggregations.append(Aggregation(self.round, node, self.sim.now, updates, late, samples))

    def _schedule(self, record: Train | Blend) -> Version:
        self._follow(record)
        return record.result

    def _follow(self, record: Record) -> None:
        if self._trainer:
            self._trainer.follow(record)

"""What a protocol says to the runtime: describe work, play rounds, and combine models.

A protocol only says what happens. Selection, bands, failures, games and the accounts follow from these calls.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ...core.arrays import Floats, Ints
from ...core.batching import Batching
from ...core.errors import refusal
from ...core.schedule import Split, Version
from ..accounting.payments import Account
from ..accounting.updates import Tally, Updates
from ..kernel.assembler import Program
from ..kernel.simulation import Process
from ..program import Cohort, Deadline, State, Step, Steps, TrainingStep
from ..state import RunState
from ..view import View
from ..work.turns import Turn
from . import slips
from .cells import Cells
from .frozen_weights import FrozenWeights
from .limits import check_steps
from .local_steps import LocalSteps
from .mechanism import Mechanism, Plan
from .memory import within_memory
from .models import Models, total
from .participants import Participants
from .round_book import RoundBook
from .server_overheads import ServerOverheads
from .settings import MOST_ROUNDS, RoundSettings
from .single_turns import SingleTurns


class Federation:
    """The manual's page on extending lists its members.

    `plan` is the game's plan for the round in progress. When `plan_is_new`, the protocol describes its turn anew.
    """

    is_stepped = False
    cut_chooser: object = None  # a protocol's part that has a policy for cuts, which a step may overrule

    def __init__(
        self,
        run: RunState,
        settings: RoundSettings,
        mechanism: Mechanism,
        plan: Plan,
    ) -> None:
        self.state = run
        self.system = run.system
        self.fleet = run.fleet
        self.sim = run.sim
        self.transport = run.transport
        if run.system.settings.has_memory:
            least_bits = settings.least_memory_bits(run.system, plan.cut, plan.split_costs)
            leave_out = settings.out_of_memory == "leave-out"
            plan = replace(plan, samples=within_memory(run.system, plan.samples, least_bits, leave_out, run.ledger))
        self.plan = plan
        self.plan_is_new = True
        self.game_hires = mechanism.hires
        if mechanism.pays:
            run.ledger.account = Account(run.sim.engine, run.fleet, itemised=run.sim.engine.record)
        self.participants = Participants(run, settings)
        by_selector = "equal" if settings.select and settings.select.draws_by_data else "samples"
        self.models = Models(run, equal_weights=(run.system.settings.weighting or by_selector) == "equal")
        self.book = RoundBook(run, run.system.topology.index[settings.server] if settings.has_server else None)
        has_policy = bool(settings.select or settings.allocate or mechanism.hires or self.is_stepped)
        self._updates = Updates(run.sim.engine, run.presence, run.ledger, self._expected_s, timed=has_policy)
        self.cells = Cells(run, settings.allocate, self._updates.stages)
        self._local_steps = LocalSteps(run.system.batching, run.fleet.count, self._make_turn)
        workload = run.system.workload
        frozen_bits = workload.frozen_size_bits if workload.send_frozen else None
        self._frozen_weights = FrozenWeights(run, frozen_bits) if frozen_bits else None
        self.servers = ServerOverheads(run)
        self._settings = settings
        self._mechanism = mechanism
        self.on_round: Callable[[int], None] | None = None
        self.last_round: int | None = None  # if the run is to end before the protocol would end it
        self._unplayed = 0  # calls that take time, and that no process has begun to wait for
        self._turn_is_outdated = False

    @property
    def model(self) -> Version:
        """The global model."""
        return self.state.model

    @property
    def round(self) -> int:
        """The round in progress, from 1."""
        return self.state.round

    @property
    def samples(self) -> Ints:
        """What each device trains on in a turn."""
        return self.plan.samples

    # Describing work

    def turn(self, steps: Steps, samples: Ints | None = None) -> Turn:
        """Return a device's work in one round, for `begin_round` and `run`."""
        samples = self.samples if samples is None else samples
        if np.shape(samples) != (self.fleet.count,):
            raise ValueError(f"a turn needs the samples of all {self.fleet.count:,} devices; give 0 for those left out")
        self._turn_is_outdated = False
        return self._make_turn(steps, samples, self.system.batching)

    def _make_turn(self, steps: Steps, samples: Ints, batching: Batching) -> Turn:
        is_part = samples is not self.fleet.samples and (samples > 0) & (samples != self.fleet.samples)
        if np.count_nonzero(is_part & (np.asarray(batching.steps) > 0)):
            problem = "gives a device only some of its samples, but `steps` go through all of them; use `epochs`"
            raise refusal(("protocol", "kind"), problem)
        turn = Turn(self.sim.engine, self.system.fleet, self.transport, steps, samples, batching)
        settings = self._settings
        if settings.until_s:  # until its rounds have been counted, a run is sure of only one
            settings = settings.model_copy(update={"rounds": self.last_round})
        check_steps(turn, settings, self.system.settings.network, logged=self.sim.engine.record)
        return turn

    def local_training(self, samples: Ints) -> Step:
        """Return a device's training as one step. Nothing can come between its mini-batches, so the log parts them."""
        processors = self.transport.processors(self.system.settings.work_unit)
        work_per_sample = self.system.work_per_sample

        def made_for(batching: Batching, samples: Ints) -> Step:
            epoch_samples = batching.epoch_samples(samples)
            work = work_per_sample * batching.epochs * epoch_samples
            return Step("compute", State.COMPUTE, processors, work, epoch_samples)

        return TrainingStep(**vars(made_for(self.system.batching, samples)), made_for=made_for)

    def local_turn(self, servers: Ints | int, samples: Ints | None = None) -> Turn:
        """Return the usual turn: download the model from a server, train, and upload."""
        workload = self.system.workload
        samples = self.samples if samples is None else samples
        download = self.transport.downlink(servers).steps("download", workload.model_size_bits or 0.0)
        upload = self.transport.uplink(servers).steps("upload", workload.upload_bits)
        return self.turn([*download, self.local_training(samples), *upload], samples)

    def add_actors(self, names: Sequence[str]) -> Ints:
        """Add actors that are not devices, such as edge servers."""
        return self.state.add_actors(names)

    def program(self, steps: Steps) -> Program:
        """Return the work of such actors, for `send`."""
        return self.sim.engine.program(steps)

    # Playing rounds

    def rounds(self, most: int | None) -> Iterator[int]:
        """Count rounds from 1, until there have been enough, the time is up or training has met its target."""
        run = self.state
        for number in range(1, (MOST_ROUNDS if most is None else most) + 1):
            run.round = number
            if number > 1:
                self._plan_round()
            yield number
            if (run.trainer and run.trainer.wants_to_stop()) or number == self.last_round:
                return

    def begin_round(self, turn: Turn, wait: bool = True) -> Process[Ints]:
        """Choose the round's participants, and give them their bands. If nobody is online, `wait` until someone is."""
        self._unplayed += 1
        return self._begin_round(turn, wait)

    def _begin_round(self, turn: Turn, wait: bool) -> Process[Ints]:
        self._unplayed -= 1
        candidates = turn.holders
        if not (self.state.presence.always and len(candidates)):
            candidates = yield from self.participants.able(candidates, wait)
        turn, chosen = yield from self._choose(turn, candidates)
        devices = self.hire(turn, chosen)
        turn = self._local_steps.with_bought_samples(turn)
        if not len(devices) and self._settings.longest_round_s:  # no update will come to end it sooner
            yield self.sim.alarm(self.sim.now + self._settings.longest_round_s)
        self.book.join(devices)
        self._updates.begin_round(self.round, turn, devices)
        self.cells.begin_round(self.round, devices, partial(View, self.state, turn), self._local_steps.allot)
        return devices

    def _choose(self, turn: Turn, candidates: Ints) -> Process[tuple[Turn, Ints]]:
        yield from ()  # a stepped run waits here, and may be given a turn with other cuts
        return turn, self.participants.choose(turn, candidates)

    def run(
        self, turn: Turn, devices: Ints, deadline: Deadline | None = None, wanted: int | None = None
    ) -> Process[Cohort]:
        """Take devices through their turn. Once `wanted` are done, the rest stop.

        Those not present stay out, and have failed if they were in the middle of an update.
        """
        if deadline is not None:
            slips.check_deadline(deadline)
        self._unplayed += 1
        return self._run(turn, slips.indices(devices, "devices"), deadline, wanted)

    def _run(self, turn: Turn, devices: Ints, deadline: Deadline | None, wanted: int | None) -> Process[Cohort]:
        self._unplayed -= 1
        started_s = self.sim.now
        number = self.state.round
        turn = self._local_steps.played(turn)
        devices, gone = self._updates.begin(number, turn, devices)
        if not self.transport.variation.is_steady:
            self.transport.variation.draw(number, devices, turn.states)
        if self.state.contacts:
            self.state.contacts.follow(devices)
        self.cells.start_turns(devices, turn.uploads, number)
        if self._frozen_weights:
            cohort = yield from self._frozen_weights.run_cohort(turn, devices, number, deadline, wanted)
        else:
            cohort = yield from self.sim.run_cohort(turn.program, devices, number, deadline, wanted)
        self.cells.end_turns(devices)
        if turn.has_overheads:
            self.transport.overheads.end_first_turn(devices)
        self._local_steps.note_end(turn, devices)
        if len(gone):
            cohort = replace(cohort, failed=np.append(cohort.failed, gone))
        self._updates.end(turn, devices, started_s, cohort)
        return cohort

    def send(self, program: Program, actors: Ints, deadline: Deadline | None = None) -> Process[Cohort]:
        """Take actors that are not devices through a program."""
        if deadline is not None:
            slips.check_deadline(deadline)
        self._unplayed += 1
        return self._send(program, slips.actors_of(program, actors), deadline)

    def _send(self, program: Program, actors: Ints, deadline: Deadline | None) -> Process[Cohort]:
        self._unplayed -= 1
        return (yield from self.sim.run_cohort(program, actors, self.round, deadline))

    def aggregating(self, node: int, updates: int) -> Process[None]:
        """Wait for as long as a node takes to aggregate so many updates. Without an `overhead`, that is no time."""
        return self.servers.spend(node, updates)

    def end_round(self, model: Version, used: Ints | None = None, **columns: float) -> None:
        """Make `model` the global one. Keywords become columns of the rounds' table.

        The finished work of the `used` devices was not wasted. By default they are those with updates in the model.
        """
        if self._turn_is_outdated:
            raise refusal(("game",), "changes the devices' samples during the run, and this protocol does not follow")
        contents = self.models.contents(model)
        self.keep(contents.devices if used is None else used)
        columns = self._mechanism.settle_round(self.state, contents.devices) | columns
        account = self.state.ledger.account
        if account:
            joined = contents.devices if self.book.joined is None else self.book.joined
            account.book(self.round, self._mechanism.terms(self.state, joined, contents), contents.devices)
        self.book.close(model, contents, self._updates.tally, columns)
        self._updates.tally = Tally()
        self.models.publish(model)
        if self.on_round:
            self.on_round(self.round)

    def keep(self, devices: Ints) -> None:
        """Count the devices' finished work as used, where they start again before the round ends."""
        if len(devices):
            self._updates.settle(slips.indices(devices, "devices"), wasted=False)

    def unsettled_work(self, devices: Ints) -> tuple[Floats, Floats]:
        """Return the seconds and joules of the devices' finished work that has been neither kept nor discarded."""
        return self.sim.engine.held(devices)

    def discard(self, devices: Ints, updates: int, sparing: tuple[Floats, Floats] | None = None) -> None:
        """Count updates that arrived as unused, and the devices' work since they were last kept as wasted.

        `sparing` is their `unsettled_work` at an earlier time, which stays unsettled.
        """
        devices = slips.indices(devices, "devices")
        if sparing is None:
            self._updates.settle(devices, wasted=True)
        else:
            self._updates.close(devices)
            self._updates.waste_since(devices, *sparing)
        self._updates.tally.unused += updates

    # Combining models

    def trained_on(self, turn: Turn, devices: Ints) -> Ints:
        """Return the samples of the devices' latest updates. A game may have bought fewer than the turn has."""
        return self._local_steps.samples_taken(turn, devices)

    def train(self, start: Version, turn: Turn, devices: Ints, split: Split | None = None) -> Version:
        """Return the average of the devices' updates, which began from `start`. With none, that model stays."""
        if not len(devices):
            return start
        devices = slips.indices(devices, "devices")
        self._updates.close(devices)
        if split and split.dropped is not None:
            of_dropped = self._local_steps.taken(split.dropped)
            steps = np.asarray(of_dropped.steps) if of_dropped else None
            split = replace(split, dropped_samples=self.trained_on(turn, split.dropped), dropped_steps=steps)
        return self.models.train(
            start, self.trained_on(turn, devices), devices, split, self._local_steps.taken(devices)
        )

    def blend(self, parts: Sequence[Version], coefficients: Sequence[float]) -> Version:
        """Return the sum of models times their coefficients, which add up to 1."""
        if len(parts) != len(coefficients):
            raise ValueError(f"`blend` has {len(coefficients)} coefficients for {len(parts)} models")
        return self.models.blend(parts, coefficients)

    def aggregate(self, node: int, start: Version, turn: Turn, cohort: Cohort, split: Split | None = None) -> Version:
        """Like `train` for those of a cohort that are done, and note that as an aggregation at a node."""
        model = self.train(start, turn, cohort.done, split)
        samples = 0
        if len(cohort.done):
            _, held, in_epoch = model.updates[-1]
            samples = total(held if in_epoch is held else np.minimum(held, in_epoch))
        self.book.aggregation(node, len(cohort.done), len(cohort.late), samples, model)
        return model

    def merge(self, node: int, parts: Sequence[Version], late: int = 0, start: Version | None = None) -> Version:
        """Return the average of other servers' models, and note that as an aggregation at a node.

        Each weighs as much as the updates in it. `late` is the number of servers that missed their time. Where none
        has an update, the result is `start`, by default the global model.
        """
        trained = []
        weights = []
        samples = 0
        for part in parts:
            contents = self.models.contents(part)
            if contents.samples:
                trained.append(part)
                weights.append(len(contents.devices) if self.models.equal_weights else contents.weight)
                samples += contents.samples
        whole = sum(weights)
        model = start or self.model
        if trained:
            model = self.blend(trained, [weight / whole for weight in weights])
        self.book.aggregation(node, len(trained), late, samples, model)
        self._updates.tally.late += late
        return model

    def note_aggregation(self, node: int, updates: int, late: int, samples: int) -> None:
        """Note an aggregation with numbers of your own. The last of a round gives the round its samples."""
        self.book.aggregation(node, updates, late, samples, result=None)

    # For the runtime

    def single_turns(self, turn: Turn, then: Callable[[int, bool], None]) -> SingleTurns:
        """Return what starts devices one by one. It has a quicker way where none of the features of `_run` is used."""
        run = self.state
        features = (
            run.contacts,
            run.transport.air_interface,
            self._frozen_weights,
            turn.has_overheads,
            self.game_hires,
        )
        is_plain = run.transport.variation.is_steady and not any(features)
        usual_way = None if is_plain else partial(self.run, turn)
        return SingleTurns(run, turn, self._updates, partial(self._expected_s, turn), usual_way, then)

    @property
    def needs_models(self) -> bool:
        """Whether a trainer or a game would miss the versions of the model."""
        return bool(self.state.trainer) or type(self._mechanism) is not Mechanism

    def end_round_without_model(
        self, devices: Collection[int], updates: int, samples: int, columns: dict[str, float]
    ) -> None:
        """Like `end_round`, where nobody `needs_models`. The devices' work must have been kept."""
        self.book.close_buffer(devices, updates, samples, self._updates.tally, columns)
        self._updates.tally = Tally()
        if self.on_round:
            self.on_round(self.round)

    def hire(self, turn: Turn, candidates: Ints) -> Ints:
        """Return the candidates that the game takes for this round. Their turns then have the samples that it buys."""
        if not self.game_hires:
            return candidates
        idle = candidates[~self.sim.engine.at_work(candidates)]
        hired = self._mechanism.hire(self.state, turn, idle, self._local_steps.resized)
        self._local_steps.allot_samples(turn, *hired)
        return hired.devices

    def check_played(self) -> None:
        """Refuse the results of a protocol that has ended without playing all that it asked for."""
        if self._unplayed:
            problem = "called `begin_round`, `run` or `send` and never waited for it, so that work took no time"
            raise refusal(("protocol", "kind"), f"{problem}; put `yield from` before each such call")
        if not self.state.ledger.rounds:
            raise refusal(("protocol", "kind"), "ended no round; call `federation.end_round(model)` in each")
        self.servers.check_spent()

    def _plan_round(self) -> None:
        last = self.plan
        self.plan = self._mechanism.plan_round(self.state, last, self.cells.hand_over)
        self.plan_is_new = self.plan is not last
        if self.plan_is_new and not np.array_equal(self.plan.samples, last.samples):
            self._turn_is_outdated = True

    def _expected_s(self, turn: Turn, devices: Ints) -> Floats:
        return View(self.state, self._local_steps.played(turn), devices).expected_s

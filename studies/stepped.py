"""A run that Python takes forward one round at a time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from ..core.errors import FedtempoError, refusal
from ..core.own_code import Generators
from ..des.allocation import Allocation
from ..des.incentives.round_games import Deal
from ..des.protocols.asynchronous import Asynchronous
from ..des.run import Run
from ..des.stepping import Choice, SteppedFederation
from ..des.view import View
from ..scenarios.loading.effects import check_effects
from ..scenarios.loading.loader import ScenarioLike, load
from ..scenarios.resolving.builder import make_trainer, resolve, without_learning
from ..scenarios.schema.scenario import Scenario
from .results.result import Result
from .runs import placing_mistakes


class SteppedRun:
    """A run that stands at the start of a round until `step` is called. With `learning=False` nothing is trained.

    >>> run = SteppedRun("fedavg-campus")
    >>> run.step(devices=run.view.devices[:3])["updates"]
    3
    """

    def __init__(self, scenario: ScenarioLike, *, learning: bool = True) -> None:
        started_s = time.perf_counter()
        scenario = check_effects(load(scenario))
        with placing_mistakes(scenario):
            _check_can_step(scenario)
            scenario = resolve(scenario)
            self.scenario = scenario if learning else without_learning(scenario)
            self._run = Run(self.scenario)
            self._decision = self._run.decide()
            with self._run.drawing("training"):
                self._trainer: Any = make_trainer(self.scenario, self._run)
        self._generators: Generators | None = None
        self._wall_s = time.perf_counter() - started_s
        self._result: Result | None = None
        with self._playing():
            record = self.scenario.record == "events"
            self._timeline = self._run.start(self._decision, record, self._trainer, SteppedFederation)
            self._federation = cast(SteppedFederation, self._timeline.federation)
            self._ledger = self._timeline.run.ledger
            self._play_on(rounds=0)

    @property
    def done(self) -> bool:
        """Whether the run has ended: at its last round or its target, or with no device left."""
        return self._timeline.server.triggered and self._timeline.server.ok

    @property
    def view(self) -> View:
        """The devices that can take part in the next round, good until `step`. With a game that hires, a `Market`."""
        if self._federation.view is None:
            why = "has ended; see `done` and `result()`" if self.done else "was stopped by an error; start a new one"
            raise FedtempoError(f"This run {why}.")
        return self._federation.view

    def step(
        self,
        devices: ArrayLike | None = None,
        *,
        cut: ArrayLike | None = None,
        price: ArrayLike | None = None,
        deal: Deal | None = None,
        last: bool = False,
        **allocation: Any,
    ) -> dict[str, float]:
        """Play a round, and return its row of the rounds' table. What is not chosen here is left to the scenario.

        `devices` are numbers from `view.devices`. The further keywords are the fields of an `Allocation`, such as
        `band_hz`. Each, like `cut`, `price` and the fields of `deal`, is one number, or one for each of `devices`.
        The run ends with a round that is the `last`. An impossible choice raises an error, and may be made again.
        """
        number = self.view.round
        unknown = allocation.keys() - Allocation._fields
        if unknown:
            raise TypeError(f"a step has no `{min(unknown)}`; an allocation has {', '.join(Allocation._fields)}")
        self._federation.choose(Choice(devices, Allocation(**allocation), price, deal, cut))
        if last:
            self._federation.last_round = number
        with self._playing():
            self._play_on(rounds=number)
            return self._latest_row()

    def result(self) -> Result:
        """Return the results of a run that is `done`. Their scenario does not hold the choices of the steps."""
        if not self.done:
            raise FedtempoError("This run has not ended; step until it is `done`, or give a step `last=True`.")
        if self._result is None:
            with self._playing():
                timeline = self._timeline.finish()
            with placing_mistakes(self.scenario), self._run.drawing("finishing"):
                learned = self._trainer.finish() if self._trainer else None
            self._result = Result.of(self.scenario, timeline, self._decision, learned, self._wall_s, lambda _: None)
            self._result.summary["stepped"] = True
        return self._result

    @contextmanager
    def _playing(self) -> Iterator[None]:
        """Between steps, the shared random generators are the caller's again."""
        started_s = time.perf_counter()
        with placing_mistakes(self.scenario), self._run.drawing("playing"):
            if self._generators:
                self._generators.restore()
            yield
            if self._run.has_own_code:
                self._generators = Generators()
        self._wall_s += time.perf_counter() - started_s

    def _play_on(self, rounds: int) -> None:
        """Play until the next choice is due, by which time so many rounds must have ended."""
        federation = self._federation
        server = self._timeline.server
        while federation.view is None and not server.processed:
            federation.sim.step()
        if len(self._ledger.rounds) != rounds:
            federation.view = None
            raise refusal(("protocol", "kind"), "cannot be stepped, as it does not call `begin_round` once a round")

    def _latest_row(self) -> dict[str, float]:
        ledger = self._ledger
        latest = ledger.rounds[-1:]
        run = self._timeline.run
        if run.presence.has_batteries:
            empty_at_s = run.presence.runs_out_s(run.fleet.everyone)
            began_s = latest[0].end_s - latest[0].round_s
            self._federation.book.energy.correct(latest, np.maximum(empty_at_s, began_s))
        row = latest[0]._asdict()
        if ledger.account:
            row |= {name: values[-1] for name, values in ledger.account.by_round.items()}
        row |= {name: values[row["round"]] for name, values in ledger.notes.items() if row["round"] in values}
        return row | self._trainer.latest_scores() if self._trainer else row


def _check_can_step(scenario: Scenario) -> None:
    if scenario.protocol is None:
        raise refusal(("protocol",), "missing, so there are no rounds to step through; use `fedtempo.run`")
    if isinstance(scenario.protocol, Asynchronous):
        raise refusal(("protocol", "kind"), "`async` cannot be stepped, as no round begins for all; write a selector")
    if scenario.protocol.until_s:
        remedy = "give `rounds`, and stop by each step's `end_s`"
        raise refusal(("protocol", "until"), f"a step cannot be taken back when it ends too late; {remedy}")

"""Split learning: SFLv1 and SFLv2 (Thapa et al., 2022), and relay split learning (Gupta and Raskar, 2018)."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ...core.errors import Mistake
from ...core.params import run_checks, setting
from ...core.readers import Name
from ...games.base import Decision
from .base import PROTOCOLS, Surroundings
from .splitting import Splitting

if TYPE_CHECKING:
    from ..kernel.simulation import Process
    from ..runtime.federation import Federation


@PROTOCOLS.register
class SplitLearning(Splitting):
    """Devices train the model up to the cut, and the main server trains the rest, one mini-batch at a time.

    The fed server averages the devices' halves after each round. Labels travel with the activations, at no cost.
    """

    kind: str = "split"
    fed_server: Name | None = setting(None, about="The node that averages the devices' halves. Default: `server`.")

    def play(self, federation: "Federation", decision: Decision | None) -> "Process[None]":
        main_server = federation.system.topology.index[self.server]
        fed_server = federation.system.topology.index[self.fed_server or self.server]
        training = self._split_training(federation, fed_server)
        for _ in federation.rounds(self.rounds):
            training.prepare(main_server)
            devices = yield from training.begin_round()
            turn = training.turn
            cohort = yield from training.run(turn, devices, self.deadline_from(federation.sim.now))
            yield from federation.aggregating(fed_server, len(cohort.done))
            federation.end_round(training.aggregate(fed_server, federation.model, turn, cohort))

    def conflicts_in(self, scenario: Surroundings) -> Iterable[Mistake]:
        def check_fed_server() -> Iterable[Mistake]:
            if not self.fed_server:
                return
            key = ("protocol", "fed_server")
            yield from scenario.network.unknown(key, self.fed_server)
            yield from scenario.network.unreachable(key, self.fed_server, self.server)
            if self.fed_server != self.server and self.has_own_cuts(scenario) and len(self.cuts(scenario)) > 1:
                problem = "with a cut for each device, both servers would hold copies of a block that must be averaged"
                yield Mistake(key, f"{problem}; remove this, so that `server` does both jobs")

        yield from super().conflicts_in(scenario)
        yield from run_checks(check_fed_server)

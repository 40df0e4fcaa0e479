"""The mechanism of the split game, which sets the cut and each client's data."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, ClassVar, cast

import numpy as np

from ...core.arrays import Floats, Ints, time_for
from ...core.errors import Mistake, StuckError
from ...core.params import run_checks
from ...core.units import Kind, Measure
from ...games.base import Decision
from ...games.split.bayesian import BELIEF_VALUES
from ...games.split.contract import Contract, Trial
from ...games.split.costs import PAPER_FULL_FLOP, Clients, Load, Tariff, paper_load
from ...games.split.game import SplitGame
from ...games.split.owner import Owner
from ..accounting.payments import Terms
from ..network.topology import distinct_paths
from ..program import State
from ..protocols.features import Feature, Unsupported
from ..protocols.split import SplitLearning
from ..runtime.mechanism import Plan, TrialRun
from ..system.system import System
from ..system.workload import SplitCosts, Workload
from .base import GameMechanism, check_reward_value
from .expected import expected_rate, offered_samples, transfer_power_w

if TYPE_CHECKING:  # these need numba, and checking a scenario does not
    from ..runtime.models import Contents
    from ..state import RunState

_UNACCEPTABLE = Trial(np.inf, np.inf, np.inf)
# With private costs, the prior has about so many clients in all its draws.
_DRAWN_TYPES = 4096
_MOST_DRAWS = 512
_FIRST_DRAW_SEED = 2**40
MOST_PRIVATE_CLIENTS = 10_000


class SplitMechanism(GameMechanism[SplitGame, SplitLearning]):
    game_class = SplitGame
    protocol_class = SplitLearning
    title: ClassVar[str] = "the split game"
    unsupported: ClassVar[tuple[Unsupported, ...]] = (
        Unsupported(Feature.SELECTION, "the game decides who takes part; remove it"),
        Unsupported(Feature.OVERHEAD, "the game's clients have the paper's costs alone; remove it"),
        Unsupported(Feature.OVER_SELECTION, "the game pays for all the data; remove it"),
        Unsupported(Feature.ALLOCATOR, "the game plans on equal shares and the scenario's powers; remove it"),
        Unsupported(Feature.OWN_CUTS, "the game chooses one cut for all; remove it"),
        Unsupported(Feature.STEPS, "the game prices data by the work that it takes; use `epochs`"),
    )
    pays = True
    _contract: Contract
    _offload_utility: float

    @property
    def needs_rounds(self) -> bool:
        return True

    def open(self, system: System, trial_run: TrialRun) -> Contract:
        loads = [self.load_at(cut) for cut in self.cuts()]
        draws = self._drawn_clients(system) if self.game.information == "private" else ()
        simulate = partial(self._try, trial_run)
        return self.game.decide(
            self.clients(system), loads, self.protocol.planned_rounds, system.batching, simulate, draws
        )

    def _drawn_clients(self, system: System) -> list[Clients]:
        """Return the clients as other seeds draw them. Those are fixed, so that the run's own tells nothing."""
        count = min(max(_DRAWN_TYPES // system.fleet.count, BELIEF_VALUES), _MOST_DRAWS)
        seeds = _FIRST_DRAW_SEED + np.arange(count - count % BELIEF_VALUES)
        return [self.clients(System(system.settings.model_copy(update={"seed": seed}))) for seed in seeds.tolist()]

    def first_plan(self, system: System, decision: Decision | None) -> Plan:
        contract = cast(Contract, decision)
        self._contract = contract
        self._offload_utility = self.game.offload_weight * self.load_at(contract.cut).offloaded
        return Plan(contract.samples, contract.cut, self.split_costs(system.workload, contract.cut))

    def terms(self, run: "RunState", joined: Ints, contents: "Contents") -> Terms:
        """The contract is for the whole run, and each round has an equal part of it."""
        game = self.game
        rounds = self.protocol.planned_rounds
        data_utility = Owner(game.data_weight, game.required_samples).gain(contents.samples, reward=0.0)
        benefit = data_utility + self._offload_utility if contents.samples else 0.0
        baseline_utility = game.baseline_utility_j / run.fleet.reward_value_j[joined]
        return Terms(joined, self._contract.payment[joined] / rounds, benefit / rounds, baseline_utility / rounds)

    def cuts(self) -> Sequence[int]:
        return self.game.cuts(self.scenario.known_cuts())

    def split_costs(self, workload: Workload, cut: int | None) -> SplitCosts:
        """With `costs: paper`, the paper's regressions stand in for what the workload leaves out."""
        if not (cut and self.game.costs == "paper"):
            return workload.split_at(cut)
        load = paper_load(cut)
        regressions = {
            "client_size_bits": load.client_bits,
            # The paper gives the sum. A backward pass is about twice a forward one.
            "client_forward": Measure(load.client_work / 3, Kind.FLOP),
            "client_backward": Measure(load.client_work * 2 / 3, Kind.FLOP),
            "server_work": Measure(max(load.full_work - load.client_work, 0.0), Kind.FLOP),
            "activation_per_batch_bits": load.activations.per_batch,
            "gradient_per_batch_bits": load.gradients.per_batch,
        }
        return workload.split_at(cut, SplitCosts().model_copy(update=regressions))

    def load_at(self, cut: int) -> Load:
        """Return the costs at a cut, as the game takes them."""
        costs = self.split_costs(self.scenario.workload, cut).with_extras()
        assert costs.client_size_bits is not None
        assert costs.client_forward and costs.client_backward and costs.server_work
        client_work = costs.client_forward.value + costs.client_backward.value
        # At the last cut the paper's regression passes the paper's total, which a sum could not show.
        full_work = PAPER_FULL_FLOP if self.game.costs == "paper" else client_work + costs.server_work.value
        sizes = (costs.client_size_bits, costs.upload_bits, *costs.traffic())
        return Load(cut, client_work, full_work, *sizes, gets_gradients=not costs.client_frozen)

    def clients(self, system: System) -> Clients:
        """Return what a bit or an operation costs each client."""
        fleet = system.fleet
        unit = next(iter(self.protocol.device_work(self.scenario)))
        compute = Tariff(_per_unit_j(fleet.power_w(State.COMPUTE), fleet.speed(unit)), np.zeros(fleet.count))
        with_main_server = self._tariffs(system, self.protocol.server, common=False)
        with_fed_server = self._tariffs(system, self.protocol.fed_server or self.protocol.server, common=True)
        samples = offered_samples(fleet).astype(np.float64)
        return Clients(samples, fleet.reward_value_j, compute, *with_main_server, *with_fed_server)

    def _tariffs(self, system: System, server: str, common: bool) -> tuple[Tariff, Tariff]:
        """Return the costs of sending to a server and of receiving from it.

        Each client reckons with the rates that it would have alone, and on a radio with an equal share of its cell.
        """
        fleet = system.fleet
        topology = system.topology
        tcp_overhead = topology.network.tcp_in_use.overhead if topology.network.tcp_in_use else 1.0
        uploads = list(distinct_paths(fleet.nodes, np.full(fleet.count, topology.index[server]), topology.paths))

        def tariff(state: State) -> Tariff:
            path_bps = np.empty(fleet.count)
            path_latency_s = np.empty(fleet.count)
            for devices, upload in uploads:
                path = upload if state is State.TRANSMIT else upload.reversed()
                path_bps[devices] = topology.narrowest_bps(path)
                path_latency_s[devices] = path.latency_s
            is_wired = ~(fleet.uplink if state is State.TRANSMIT else fleet.downlink).radio
            own = expected_rate(system, state, self.protocol.select, alone=self.protocol.is_relay, common=common)
            # A radio's own hop ends at its base station.
            rate_bps = np.where(is_wired | (path_bps == 0), np.minimum(own.bps, path_bps), own.bps)
            latency_s = fleet.latency_s + path_latency_s * is_wired
            per_bit_j = _per_unit_j(transfer_power_w(fleet, state, own.air_time), rate_bps / tcp_overhead)
            return Tariff(per_bit_j, transfer_power_w(fleet, state, air_time=0.0) * latency_s)

        return tariff(State.TRANSMIT), tariff(State.RECEIVE)

    def _try(self, trial_run: TrialRun, contract: Contract) -> Trial:
        """Return what a contract comes to on the timeline, for the game's deadline and budgets."""
        try:
            timeline = trial_run(contract)
        except StuckError:
            return _UNACCEPTABLE
        dropped_updates = self.protocol.late == "drop" and timeline.ledger.late_updates.any()
        ran_out = np.isfinite(timeline.usage.empty_at_s[contract.samples > 0]).any()
        if timeline.ledger.ended_early or dropped_updates or ran_out:
            return _UNACCEPTABLE  # it would be short or cheap only because the data paid for never comes
        energy_j = timeline.usage.energy_j
        return Trial(timeline.duration_s, float(energy_j.sum()), float(energy_j.max()))

    def conflicts(self) -> Iterable[Mistake]:
        yield from run_checks(self._check_cuts, self._check_rivals)
        yield from self.scenario.each_group(check_reward_value)

    def _check_cuts(self) -> Iterable[Mistake]:
        if self.protocol.cut:
            yield Mistake(("protocol", "cut"), "the game chooses the cut; to fix it, move this to `game.cut`")
        if not self.cuts() and self.game.privacy_floor:
            yield Mistake(("game", "privacy_floor"), "is deeper than every cut; lower it, or widen `cut`")
        elif not self.cuts():
            yield Mistake(("game", "cut"), "missing; add it, or a model to cut, or `costs: paper`")
        for costs in self.protocol.costs_at_cuts(self.scenario):
            if set(costs.client_units) != {costs.server_unit}:
                yield Mistake(("workload",), "the game compares the clients' work with the server's; use one unit")

    def _check_rivals(self) -> Iterable[Mistake]:
        if self.scenario.device_count == 1:
            yield Mistake(("devices",), "a lone client wins the whole reward with any amount; add a second")
        if self.game.information == "private" and self.scenario.device_count > MOST_PRIVATE_CLIENTS:
            problem = f"is solved for up to {MOST_PRIVATE_CLIENTS:,} clients"
            yield Mistake(("game", "information"), f"{problem}; use fewer, or `kind: auction`")


def _per_unit_j(power_w: Floats, rate: Floats) -> Floats:
    """Return the energy of one bit or operation; infinite where the rate is zero."""
    return np.where(rate > 0, time_for(power_w, rate), np.inf)

"""What the split game sees: the costs at each cut, and what a bit or an operation costs each client."""

from typing import TYPE_CHECKING

import numpy as np

from ...core.arrays import Bools, Floats, time_for
from ...core.errors import StuckError
from ...core.units import Kind, Measure
from ...games.split.contract import Contract, Trial
from ...games.split.costs import PAPER_FULL_FLOP, Clients, Load, Tariff, paper_load
from ...games.split.game import SplitGame
from ..program import State
from ..workload import SplitCosts
from .data_games import planned_rates_bps

if TYPE_CHECKING:
    from ..setup import Setup
    from ..system import System


def _on_paper(setup: "Setup") -> bool:
    return isinstance(setup.game, SplitGame) and setup.game.costs == "paper"


def costs_at(setup: "Setup", cut: int | None) -> SplitCosts:
    """Return the costs that both the game and the timeline use."""
    if not (cut and _on_paper(setup)):
        return setup.workload.split_at(cut)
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
    return setup.workload.split_at(cut, SplitCosts().model_copy(update=regressions))


def load_at(setup: "Setup", cut: int) -> Load:
    costs = costs_at(setup, cut)
    assert costs.client_size_bits is not None
    assert costs.client_forward and costs.client_backward and costs.server_work
    client_work = costs.client_forward.value + costs.client_backward.value
    # At the last cut the paper's regression passes the paper's total, which a sum could not show.
    full_work = PAPER_FULL_FLOP if _on_paper(setup) else client_work + costs.server_work.value
    return Load(cut, client_work, full_work, costs.client_size_bits, costs.upload_bits, *costs.traffic())


def clients_seen_by_game(system: "System", main_server: str, fed_server: str, in_turn: bool) -> Clients:
    """Each client reckons with the rates it would have alone, and on a radio with an equal share of its cell."""
    fleet, setup, topology = system.fleet, system.setup, system.topology
    assert setup.protocol
    work_kind = next(iter(setup.protocol.device_work(setup)))
    uplink_bps, downlink_bps = planned_rates_bps(system, in_turn)
    overhead = setup.network.tcp.overhead if setup.network.tcp else 1.0

    def tariffs(server: str) -> tuple[Tariff, Tariff]:
        path_bps, path_s = np.empty(fleet.count), np.empty(fleet.count)
        for at, path in topology.distinct_paths(fleet.nodes, np.full(fleet.count, topology.index[server])):
            path_bps[at], path_s[at] = topology.narrowest_bps(path), path.latency_s

        def tariff(state: State, own_bps: Floats, wired: Bools) -> Tariff:
            # A radio's own hop ends at its base station.
            rate_bps = np.where(wired | (path_bps == 0), np.minimum(own_bps, path_bps), own_bps)
            return _tariff(fleet.power_w(state), rate_bps / overhead, fleet.latency_s + path_s * wired)

        sending = tariff(State.TRANSMIT, uplink_bps, ~fleet.uplink.radio)
        return sending, tariff(State.RECEIVE, downlink_bps, ~fleet.downlink.radio)

    compute = _tariff(fleet.power_w(State.COMPUTE), fleet.speed(work_kind), np.zeros(fleet.count))
    samples = fleet.samples.astype(np.float64)
    return Clients(samples, fleet.reward_value_j, compute, *tariffs(main_server), *tariffs(fed_server))


def _tariff(power_w: Floats, rate: Floats, latency_s: Floats) -> Tariff:
    return Tariff(np.where(rate > 0, time_for(power_w, rate), np.inf), power_w * latency_s)


def trial_run(system: "System", contract: Contract) -> Trial:
    """Play a contract on the timeline that the run itself will have, without training."""
    from ..timeline import play  # a game without limits needs no kernel

    try:
        timeline = play(system, contract, record=False)
    except StuckError:
        return Trial(np.inf, np.inf, np.inf)
    ledger, drops = timeline.ledger, getattr(system.setup.protocol, "late", "") == "drop"
    if ledger.ended_early or (drops and ledger.late_updates.any()) or np.isfinite(timeline.usage.empty_at_s).any():
        return Trial(np.inf, np.inf, np.inf)  # it would be short or cheap only because the data paid for never comes
    energy_j = timeline.usage.energy_j
    return Trial(timeline.duration_s, float(energy_j.sum()), float(energy_j.max()))

"""What games that only set each device's data are told."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ...core.arrays import Floats, Ints, time_for
from ...core.errors import refusal
from ...games.base import Contributions, DataGame, Players
from ..program import State

if TYPE_CHECKING:
    from ..system import System


def planned_rates_bps(system: "System") -> tuple[Floats, Floats]:
    """Return each device's own uplink and downlink rate. On a radio that is an equal share of its cell, at time 0."""
    fleet, places = system.fleet, system.places()
    uplink_bps, downlink_bps = fleet.uplink.mean_bps.copy(), fleet.downlink.mean_bps.copy()

    def shared_bps(radios: Ints, received_w: Floats, band_hz: Floats, power_is_shared: bool) -> Floats:
        sharers = np.bincount(places.nodes[radios])[places.nodes[radios]]
        if system.radio.sharing == "time":
            return system.radio.rate_bps(received_w, band_hz) / sharers
        return system.radio.rate_bps(received_w / sharers if power_is_shared else received_w, band_hz / sharers)

    if (radios := np.flatnonzero(fleet.uplink.radio & (fleet.samples > 0))).size:
        cells = places.nodes[radios]
        received_w = fleet.radio_power_w[radios] * places.gains(radios, cells)
        uplink_bps[radios] = shared_bps(radios, received_w, places.bands_hz[cells], power_is_shared=False)
    if (radios := np.flatnonzero(fleet.downlink.radio & (fleet.samples > 0))).size:
        band_hz, power_w = system.topology.downlinks[places.nodes[radios]].T
        gains, links = places.links(radios, places.nodes[radios])
        received_w = power_w * system.radio.faded(gains, links.named("downlink"), np.array(0))
        downlink_bps[radios] = shared_bps(radios, received_w, band_hz, power_is_shared=True)
    return uplink_bps, downlink_bps


def play_data_game(game: DataGame, system: "System", rounds: int) -> Contributions:
    fleet, workload = system.fleet, system.workload
    assert workload.work_per_sample
    work, kind = workload.work_per_sample
    uplink_bps, downlink_bps = planned_rates_bps(system)
    seconds = {
        State.COMPUTE: time_for(work * workload.epochs, fleet.speed(kind)),
        State.TRANSMIT: time_for(workload.upload_bits, uplink_bps) + fleet.latency_s,
        State.RECEIVE: time_for(workload.model_size_bits or 0.0, downlink_bps) + fleet.latency_s,
    }
    joules = {
        state: np.where(np.isfinite(time_s), np.nan_to_num(time_s, posinf=0) * fleet.power_w(state), np.inf)
        for state, time_s in seconds.items()
    }
    players = Players(
        held_samples=fleet.samples.copy(),
        per_sample_s=seconds[State.COMPUTE],
        per_sample_j=joules[State.COMPUTE],
        transfers_s=seconds[State.TRANSMIT] + seconds[State.RECEIVE],
        transfers_j=joules[State.TRANSMIT] + joules[State.RECEIVE],
        reward_value_j=fleet.reward_value_j,
        rounds=rounds,
    )
    decision = game.decide(players)
    amounts = np.asarray(decision.amounts, np.float64)
    if amounts.shape != (fleet.count,) or not np.all(amounts >= 0):
        raise refusal(("game",), f"must return one amount of data, not below zero, for each of {fleet.count:,} devices")
    return replace(decision, amounts=np.minimum(amounts, fleet.samples))

"""What games that only set each device's data are told."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ...core.arrays import Floats, time_for
from ...core.errors import quoted, refusal
from ...core.streams import Streams
from ...games.base import Contributions, DataGame, Players
from ..program import State

if TYPE_CHECKING:
    from ..system import System

_LEVELS = 64  # equally likely gains, over which a fading rate is averaged


def planned_rates_bps(system: "System", in_turn: bool = False) -> tuple[Floats, Floats]:
    """Return each device's own uplink and downlink rate, where devices send all at once or `in_turn`.

    On a radio that is an equal share of its cell, averaged over the fading unless one draw holds for the whole run.
    """
    fleet, places, rates_bps = system.fleet, system.places(), []
    for access in (fleet.uplink, fleet.downlink):
        rates_bps.append(access.mean_bps.copy())
        if not len(radios := np.flatnonzero(access.radio & (fleet.samples > 0))):
            continue
        radio, cells = system.radio, places.nodes[radios]
        (gains, links), sharers = places.links(radios, cells), np.bincount(cells)[cells]
        band_hz, power_w = places.bands_hz[cells], fleet.radio_power_w[radios]
        if access is fleet.downlink:
            (band_hz, power_w), links = system.topology.downlinks[cells].T, links.named("downlink")
            power_w = power_w / sharers if radio.sharing == "frequency" else power_w
        if radio.sharing == "frequency":
            band_hz = band_hz / sharers
        fades: Iterable[Floats] = [radio.faded(np.ones(1), links, np.array(0))]
        if radio.fading and radio.fading.coherence != "run":
            draws = radio.fading.gains(Streams.seeded(0).at(np.arange(_LEVELS * 1000)), np.array(0))
            fades = np.sort(draws).reshape(_LEVELS, -1).mean(axis=1)
        mean_bps = np.mean([radio.rate_bps(power_w * gains * fade, band_hz) for fade in fades], axis=0)
        rates_bps[-1][radios] = mean_bps / sharers if radio.sharing == "time" and not in_turn else mean_bps
    return rates_bps[0], rates_bps[1]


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
    for name, value in decision.results.items():
        if (array := np.asarray(value)).dtype.kind not in "biufU" or (
            array.dtype.kind == "f" and not np.isfinite(array).all()
        ):
            raise refusal(("game",), f"its result {quoted(name)} must be text or finite numbers")
    return replace(decision, amounts=np.minimum(amounts, fleet.samples))

"""Which devices work in an asynchronous run whose game hires in each round."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ...core.arrays import Ints
from .dispatch import Server

if TYPE_CHECKING:
    from ..kernel.simulation import Process
    from ..runtime.federation import Federation
    from ..work.turns import Turn


def hire_each_round(federation: "Federation", turn: "Turn", server: Server) -> "Process[None]":
    """After each aggregation, the game hires among the idle devices, and each of those makes one update.

    When nobody is left at work, the buffer can fill no further, and the round ends with what it has.
    """
    sim = federation.sim
    busy: set[int] = set()
    turn_ended = sim.event()

    def start(devices: Ints) -> None:
        for device in devices.tolist():
            server.start_turn(device)

    def release(device: int) -> None:
        busy.remove(device)
        if not turn_ended.triggered:
            turn_ended.succeed()

    server.on_free = release
    while not server.is_finished:
        this_round = federation.round
        engaged = [*busy, *server.buffered_devices()]
        if engaged:
            candidates = federation.state.presence.present(turn.holders[~np.isin(turn.holders, engaged)])
        else:
            candidates = yield from federation.participants.able(turn.holders, wait=True)
        hired = federation.hire(turn, federation.participants.choose(turn, candidates))
        busy.update(hired.tolist())
        sim.call_soon(partial(start, hired))

        while federation.round == this_round and not server.is_finished:
            if busy:
                turn_ended = sim.event()
                yield turn_ended
                yield sim.alarm(sim.now)  # others may end in this instant too
            else:
                yield from server.aggregate_early()

"""Plays a system from time 0 to its last aggregation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.schedule import Trainer
from ..games.base import Decision
from .federation import Federation
from .ledger import Ledger
from .stalls import explain_stall
from .system import System
from .traffic import Traffic


@dataclass(frozen=True)
class Timeline:
    """What happened. `accounts` has a row for each device, then for each of `other_actors`, and a column a state."""

    system: System
    duration_s: float
    ledger: Ledger
    nodes: Ints
    other_actors: list[str]
    accounts: np.ndarray[Any, Any]
    hop_bits: Floats
    core_seconds: Floats
    traffic_ends_s: Floats
    step_kinds: list[str]
    resource_names: list[str]
    steps: list[np.ndarray[Any, Any]] | None


def play(
    system: System,
    decision: Decision | None = None,
    record: bool = True,
    trainer: Trainer | None = None,
    on_round: Callable[[int], None] | None = None,
) -> Timeline:
    """Raise a StuckError if the run cannot finish."""
    protocol, flows = system.setup.protocol, system.setup.traffic
    attachment = protocol.attachment(system, decision) if protocol else (system.fleet.nodes, system.bands_hz())
    federation = Federation(system, attachment, record, trainer, on_round)
    sim, engine = federation.sim, federation.sim.engine
    sim.explain = partial(explain_stall, federation)
    traffic = Traffic(flows, federation) if flows else None
    processes = [sim.process(traffic.play(background=bool(protocol)))] if traffic else []
    processes += [sim.process(protocol.play(federation, decision))] if protocol else []
    sim.run(until=processes[-1])
    sim.stop_all()
    return Timeline(
        system=system,
        duration_s=float(sim.now),
        ledger=federation.ledger,
        nodes=attachment[0],
        other_actors=federation.other_actors,
        accounts=engine.accounts,
        hop_bits=federation.transport.hop_bits(),
        core_seconds=federation.transport.core_seconds(),
        traffic_ends_s=traffic.ends_s() if traffic else np.empty(0),
        step_kinds=list(engine.kinds),
        resource_names=engine.resource_names,
        steps=engine.log() if record else None,
    )

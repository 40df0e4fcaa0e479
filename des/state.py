"""A run in progress: its clock, where its devices are, and how far its rounds have come."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.arrays import Ints
from ..core.schedule import Trainer, Version
from .accounting.ledger import Ledger
from .accounting.reception import Reception
from .devices.presence import Presence
from .kernel.simulation import Simulation
from .program import State
from .radio.places import Places
from .system.system import System
from .work.contacts import Contacts
from .work.transport import Transport


class RunState:
    """What the parts of a run share. Device i is actor i of the kernel, and other actors follow the devices."""

    def __init__(self, system: System, places: Places, record: bool, trainer: Trainer | None) -> None:
        self.system = system
        self.fleet = system.fleet
        self.places = places
        self.trainer = trainer
        self.sim = Simulation(record)
        self._add_devices()
        self.presence = Presence(self.sim, self.fleet)
        nodes = len(system.topology.nodes)
        self.cell_members = self.sim.engine.cell_members(nodes, self.fleet.uplink.radio, self.fleet.downlink.radio)
        self.transport = Transport(self.sim.engine, system, places, self.cell_members)
        gate = self.transport.contact_gate
        self.contacts = Contacts(self.sim, self.fleet, gate) if gate else None
        self.ledger = Ledger(self.fleet.count)
        self.reception: Reception | None = None  # where devices send to each other
        self.other_actors: list[str] = []
        self.model = Version(0)  # the global model
        self.round = 0  # the round in progress, from 1
        self.policy_memory: dict[str, Any] = {}
        self.deadline_s = np.inf  # the longest that a round waits for its updates
        self.choices = 0  # how often devices have been selected

    def add_actors(self, names: Sequence[str]) -> Ints:
        """Add actors that are not devices, such as edge servers."""
        self.other_actors += names
        return self.sim.engine.add_actors(len(names))

    def _add_devices(self) -> None:
        fleet = self.fleet
        engine = self.sim.engine
        devices = engine.add_actors(fleet.count)
        nothing_radiated_w = np.zeros(fleet.count)  # that part depends on a device's share of its cell
        for state in State:
            engine.set_power(devices, state, fleet.power_w(state, radiated_w=nothing_radiated_w))
        if fleet.tail:
            engine.set_tail(devices, *fleet.tail)

"""Lays the network onto the kernel: links become resources, paths become routes, and devices get their ways."""

from dataclasses import dataclass
from functools import cached_property
from math import inf

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.units import Kind
from .air import Air
from .fleet import Access
from .kernel.engine import PRIVATE
from .kernel.pools import Way
from .kernel.state import NONE
from .program import State, Step
from .simulation import Simulation
from .speeds import convert_speed
from .system import System
from .topology import Path

# Devices with equal caps get a route of their own, or they would all change sides one by one at every event.
_CROWD, _MOST_CROWDS = 16, 4


@dataclass(frozen=True)
class Leg:
    """The devices' way to or from their servers. A radio hop ends at the base station, which relays."""

    state: State
    access: Way
    relay: Way | None = None

    def steps(self, kind: str, bits: float | Floats, samples: int | Ints = 0) -> list[Step]:
        relay = [Step("relay", State.IDLE, self.relay, bits, samples)] if self.relay else []
        return [Step(kind, self.state, self.access, bits, samples), *relay]


class Transport:
    """`nodes` has each device's node, or -1 for a device that is left out."""

    def __init__(self, sim: Simulation, system: System, nodes: Ints, bands_hz: Floats) -> None:
        self._engine, self._system, self._topology, self._fleet = sim.engine, system, system.topology, system.fleet
        self.nodes = nodes
        self._attached = np.flatnonzero(nodes >= 0)
        self._resources: dict[int, int] = {}
        self._routes: dict[tuple[tuple[int, ...], float], int] = {}
        self._cores: list[tuple[int, int, float]] = []
        self.air = Air(sim, system, nodes, bands_hz) if self._fleet.has_radio.any() else None

    def uplink(self, servers: Ints | int) -> Leg:
        way = self._access_way("uplink", self._fleet.uplink, self._uplink_traces)
        self._lay(way, self._attached[~self._fleet.has_radio[self._attached]], servers, inbound=False)
        if not self.air:
            return Leg(State.TRANSMIT, way)
        self.air.carry(way)
        relayed = self.air.devices[(self.nodes != servers)[self.air.devices]]
        if not len(relayed):
            return Leg(State.TRANSMIT, way)
        relay = self._engine.add_way(self._fleet.everyone, route=NONE)
        self._lay(relay, relayed, servers, inbound=False)
        return Leg(State.TRANSMIT, way, relay)

    def downlink(self, servers: Ints | int) -> Leg:
        way = self._access_way("downlink", self._fleet.downlink, self._downlink_traces)
        self._lay(way, self._attached, servers, inbound=True)
        return Leg(State.RECEIVE, way)

    def between(self, actors: Ints, sources: Ints, targets: Ints) -> Way:
        """Return a way on which each of a range of actors sends from one node to another."""
        way = self._engine.add_way(actors)
        for at, path in self._system.paths(sources, targets):
            way.set(actors[at], route=self._route(path), delay_s=path.latency_s)
        return way

    def processors(self, work: Kind) -> Way:
        return self._engine.add_way(self._fleet.everyone, "speed", cap=self._fleet.speed(work))

    def cores(self, server: int, work: Kind) -> Way:
        """Return the way in which the devices' jobs share a server's cores."""
        node, route = self._topology.nodes[server], PRIVATE
        if node.speed:
            speed = convert_speed(node.speed.value, node.speed.kind, work, node.flop_per_cycle)
            cores = self._engine.add_resource(node.cores * speed, f"cores of {self._topology.names[server]}")
            route = self._engine.add_route([cores], limit=speed)
            self._cores.append((server, route, speed))
        return self._engine.add_way(self._fleet.everyone, route=route)

    def queue(self) -> Way:
        """Return a way on which the devices take turns."""
        return self._engine.add_way(self._fleet.everyone, route=self._engine.add_route(()))

    def hop_bits(self) -> Floats:
        """Return the bits that each direction of each link has carried."""
        bits, carried = np.zeros(2 * len(self._topology.rates)), self._engine.carried
        for (hops, _), route in self._routes.items():
            bits[list(hops)] += carried[route]
        return bits

    def core_seconds(self) -> Floats:
        """Return the time that each node's cores have been busy, added up."""
        seconds = np.zeros(len(self._topology.nodes))
        for server, route, speed in self._cores:
            seconds[server] += self._engine.carried[route] / speed
        return seconds

    def hops_of(self, route: int) -> tuple[int, ...]:
        return next((hops for (hops, _), known in self._routes.items() if known == route), ())

    @cached_property
    def _uplink_traces(self) -> Ints:
        return self._add_traces(self._fleet.uplink)

    @cached_property
    def _downlink_traces(self) -> Ints:
        return self._add_traces(self._fleet.downlink)

    def _add_traces(self, access: Access) -> Ints:
        return np.array([*map(self._engine.add_trace, access.traces), NONE])[access.trace]

    def _access_way(self, key: str, access: Access, traces: Ints) -> Way:
        fleet = self._fleet
        return self._engine.add_way(fleet.everyone, key, cap=access.mean_bps, trace=traces, delay_s=fleet.latency_s)

    def _lay(self, way: Way, devices: Ints, servers: Ints | int, inbound: bool) -> None:
        targets = np.broadcast_to(servers, self._fleet.count)[devices]
        for at, path in self._system.paths(self.nodes[devices], targets):
            path, members = path.reversed() if inbound else path, devices[at]
            lanes = way.lanes.entries[members]
            way.set(members, route=self._route(path), delay_s=lanes["delay_s"] + path.latency_s)
            if len(members) >= _CROWD and self._topology.narrowest_bps(path) < inf:
                steady_bps = np.where(lanes["trace"] == NONE, lanes["cap"], inf)
                for cap_bps in _crowded(steady_bps):
                    way.set(members[steady_bps == cap_bps], route=self._route(path, limit=cap_bps))

    def _route(self, path: Path, limit: float = inf) -> int:
        if (path.hops, limit) not in self._routes:
            shared = [self._resource(hop) for hop in path.hops if self._topology.rates[hop // 2] != inf]
            self._routes[path.hops, limit] = self._engine.add_route(shared, limit)
        return self._routes[path.hops, limit]

    def _resource(self, hop: int) -> int:
        if hop not in self._resources:
            name = "link {} to {}".format(*self._topology.ends(hop))
            self._resources[hop] = self._engine.add_resource(self._topology.rates[hop // 2], name)
        return self._resources[hop]


def _crowded(caps: Floats) -> list[float]:
    values, counts = np.unique(caps[(caps > 0) & (caps < inf)], return_counts=True)
    values, counts = values[counts >= _CROWD], counts[counts >= _CROWD]
    return values[np.argsort(-counts, kind="stable")[:_MOST_CROWDS]].tolist()  # type: ignore[no-any-return]

"""Makes the route tables that protocols send and compute on, and keeps them up to date.

A table that was made here follows handovers, link failures and new clock speeds by itself, for as long as a program
holds it.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ...core.arrays import Floats, Index, Ints, distinct, groups
from ...core.errors import refusal
from ...core.units import Kind
from ..devices.access import Access
from ..devices.speeds import convert_speed
from ..kernel.cell_members import CellMembers
from ..kernel.engine import Engine
from ..kernel.route_tables import NO_TRACE, PRIVATE, SKIPPED
from ..network.detours import Pair
from ..network.routing import Router
from ..program import RouteTable, State, Step
from ..radio.air_interface import AirInterface
from ..radio.channels import Channel
from ..radio.places import Places
from ..system.system import System
from .overheads import DeviceOverheads
from .variation import TurnVariation

if TYPE_CHECKING:  # flows need not wait for the packet model's import
    from ..network.connections import Connections


@dataclass(frozen=True)
class AccessPath:
    """The devices' path to or from their servers.

    A wired device's transfer is one step on `access`, from end to end. A radio device's `access` ends at its base
    station, which stores the data and forwards it in a second step, on `relay`. Packets need no such step, as the
    station forwards each one as it comes.
    """

    access: RouteTable
    relay: RouteTable | None = None
    channel: Channel | None = None
    gate: RouteTable | None = None  # at which the devices wait for a contact

    def steps(self, kind: str, bits: float | Floats, samples: int | Ints = 0, connects: bool = True) -> list[Step]:
        """Return the steps of one transfer. With TCP, one that `connects` opens a new connection."""
        access = self.access.steps(kind, bits, samples, connects)
        if self.channel:
            access = self.channel.steps(access)
        if self.gate:
            access = self.gate.steps("contact", work=1.0) + access
        relay = self.relay.steps("relay", bits, samples, connects) if self.relay else []
        return access + relay if self.access.state is State.TRANSMIT else relay + access


class _ServerPaths(NamedTuple):
    """Where a table of the devices leads. Arrays have an entry for each device."""

    servers: Ints
    access: Access
    inbound: bool  # from the servers to the devices
    multicast: bool
    is_relay: bool


@dataclass
class _NodePaths:
    """Where a table of other actors leads."""

    actors: Ints
    sources: Ints
    targets: Ints
    is_open: bool

    def between(self, pairs: Iterable[Pair]) -> "_NodePaths":
        """Return the part of it that joins these pairs of nodes, in either direction."""
        rows = self._by_ends.positions_of(min(pair) << 32 | max(pair) for pair in pairs)
        return _NodePaths(self.actors[rows], self.sources[rows], self.targets[rows], self.is_open)

    @cached_property
    def _by_ends(self) -> Index:
        return Index(np.minimum(self.sources, self.targets) << 32 | np.maximum(self.sources, self.targets))


class _Cores(NamedTuple):
    route: int
    core_speed: float


class Transport:
    """`pace` is each device's clock as a multiple of its own. A run of packets sets `connections` before it starts."""

    def __init__(self, engine: Engine, system: System, places: Places, members: CellMembers) -> None:
        self._engine = engine
        self._topology = system.topology
        self._fleet = system.fleet
        self._places = places
        self.router = Router(engine, system.topology)
        has_radios = self._fleet.any_has(lambda group: group.has_radio)
        self.air_interface = AirInterface(engine, system, places, members) if has_radios else None
        self.connections: Connections | None = None
        self.contact_gate: RouteTable | None = None
        if self._fleet.any_has(lambda group: group.contacts):
            self.contact_gate = engine.add_route_table(self._fleet.everyone, State.IDLE, "contacts", cap=0.0)
        self.on_reroute: Callable[[], None] | None = None  # for tables that others fill
        self.pace = np.ones(self._fleet.count)
        self._changes = 0  # of paths and clocks
        self.variation = TurnVariation(engine, self._fleet, system.settings.seed, self.pace)
        self.overheads = DeviceOverheads(engine, self._fleet, self.variation)
        self.router.caps_vary = self.variation.rates_vary
        self._server_paths: WeakKeyDictionary[RouteTable, _ServerPaths] = WeakKeyDictionary()
        self._node_paths: WeakKeyDictionary[RouteTable, _NodePaths] = WeakKeyDictionary()
        self._processor_speeds: WeakKeyDictionary[RouteTable, Floats] = WeakKeyDictionary()
        self._has_speed_traces = self._fleet.any_has(lambda group: group.has_speed_trace)
        self._cores: dict[int, _Cores] = {}
        # For a device that was handed over during a relay: the station that goes on with it.
        self._relaying_stations = np.zeros(self._fleet.count if has_radios else 0, np.int64)
        self._has_pinned_relays = False
        self._devices_by_node: Index | None = None  # made when a link first fails
        tcp = system.topology.network.tcp_in_use
        if tcp:
            engine.set_tcp(tcp.overhead, tcp.window_bits)

    # Where to send

    def uplink(self, servers: Ints | int) -> AccessPath:
        """Return the path from each device to its server's node, or to one server for all."""
        channel = self.air_interface.uplink if self.air_interface else None
        forwards_one_sum = bool(channel and channel.sharing.is_analog)
        return self._access_path(servers, channel, inbound=False, multicast=forwards_one_sum)

    def downlink(self, servers: Ints | int, common: bool = True) -> AccessPath:
        """Return the path back. What is `common` to all devices, as the model is, may be broadcast."""
        if self.air_interface and self.air_interface.broadcast and common:
            return self._access_path(servers, self.air_interface.broadcast, inbound=True, multicast=True)
        channel = self.air_interface.downlink if self.air_interface else None
        return self._access_path(servers, channel, inbound=True, multicast=False)

    def own_uplinks(self) -> RouteTable:
        """Return a table on which each device sends at its uplink's given rate. The caller enters the routes."""
        uplink = self._fleet.uplink
        table = self._engine.add_route_table(
            self._fleet.everyone,
            State.TRANSMIT,
            cap_key="uplink",
            cap=uplink.mean_bps,
            trace=self._uplink_traces,
            trace_offset_s=uplink.offset_s,
            tcp=bool(self._topology.network.tcp_in_use),
        )
        self.variation.follow(table, uplink.mean_bps)
        return table

    def between(
        self,
        actors: Ints,
        sources: Ints | int,
        targets: Ints | int,
        state: State = State.TRANSMIT,
        is_open: bool = True,
    ) -> RouteTable:
        """Return a table on which each of some consecutive actors moves data from one node to another.

        `between(...).steps(kind, bits)` are the steps of one transfer, which the actors spend in this `state`.
        With packets, each actor keeps one connection between its two nodes, which `is_open` from the start or not.
        """
        actors = np.asarray(actors)
        sources = self._topology.checked(sources, len(actors))
        targets = self._topology.checked(targets, len(actors))
        table = self._engine.add_route_table(actors, state)
        self._node_paths[table] = _NodePaths(actors, sources, targets, is_open)
        self._fill_between(table, self._node_paths[table])
        return table

    # Where to compute

    def processors(self, work: Kind) -> RouteTable:
        """Return a table on which each device computes by itself, in FLOP or in cycles as `work` says."""
        speed = self._fleet.speed(work)
        table = self._engine.add_route_table(self._fleet.everyone, State.COMPUTE, "speed", cap=speed * self.pace)
        self._processor_speeds[table] = speed
        self.variation.follow(table, speed)
        traced = self._fleet.speed_traces(work)
        if traced:
            everyone = self._fleet.everyone
            self._engine.set_entries(table, everyone, trace=self._add_traces(traced), trace_offset_s=traced.offset_s)
        return table

    def cores(self, servers: Ints | int, work: Kind) -> RouteTable:
        """Return a table on which each device's server, or one for all, computes for it.

        Devices share a server's cores, and each uses at most one. A server without a `speed` takes no time.
        """
        nodes = distinct(np.asarray(servers))
        routes = np.array([self._route_of_cores(node, work) for node in nodes.tolist()])
        return self._engine.add_route_table(self._fleet.everyone, State.IDLE, route=routes[nodes.searchsorted(servers)])

    def _route_of_cores(self, server: int, work: Kind) -> int:
        node = self._topology.nodes[server]
        if node.speed and server not in self._cores:
            core_speed = convert_speed(node.speed.value, node.speed.kind, work, node.flop_per_cycle)
            resource = self._engine.add_resource(node.cores * core_speed, f"cores of {self._topology.names[server]}")
            self._cores[server] = _Cores(self._engine.add_route([resource], common_cap=core_speed), core_speed)
        return self._cores[server].route if node.speed else PRIVATE

    def queue(self, servers: Ints | int = 0) -> RouteTable:
        """Return a new queue, or one at each device's server.

        A step on it lets one device at a time, in order of arrival, take the step after it.
        """
        table = self._engine.add_queue(self._fleet.everyone)
        for _, devices in islice(groups(np.atleast_1d(servers)), 1, None):  # the first keeps the table's own
            self._engine.set_entries(table, devices, route=self._engine.add_route(()))
        return table

    def core_seconds(self) -> Floats:
        """Return the time that each node's cores have been busy, added up."""
        seconds = np.zeros(len(self._topology.nodes))
        carried = self._engine.carried
        for server, cores in self._cores.items():
            seconds[server] = carried[cores.route] / cores.core_speed
        return seconds

    # What changes during a run

    @property
    def revision(self) -> int:
        """Rises whenever an entry of a table that was made here changes, unless it is a radio's or a contact gate's."""
        return self._changes + self.overheads.changes + self.variation.changes

    def set_pace(self, devices: Ints, pace: Floats | float) -> None:
        """Run the devices' clocks at this multiple of their own, from their next step."""
        self._changes += 1
        self.pace[devices] = pace
        for table, speed in self._processor_speeds.items():
            if self._has_speed_traces and (self._engine.follows_trace(table, devices) & (pace != 1)).any():
                problem = "sets the clocks of devices whose `speed` follows a trace; give them a steady one"
                raise refusal(("protocol", "allocate"), problem)
            self._engine.set_entries(table, devices, cap=speed[devices] * pace / self.variation.factors(table, devices))

    def hand_over(self, devices: Ints, nodes: Ints) -> None:
        """Attach devices that have moved to these nodes. Transfers in progress carry on along their new paths.

        But a relay in progress stays with the station that has the data, or that it is on its way to.
        """
        old_nodes = self._places.nodes[devices]
        self._places.nodes[devices] = nodes
        switches = old_nodes != nodes
        if not switches.any():
            return
        switching = devices[switches]
        self._devices_by_node = None
        for relay, _ in self._relays():
            pinned = self._engine.pin_routes(relay, switching)
            self._relaying_stations[switching[pinned]] = old_nodes[switches][pinned]
            self._has_pinned_relays |= bool(pinned.any())
        self._reroute(switching)

    def switch_links(self, links: list[int]) -> None:
        """Let these links fail, or return if they had failed. Every transfer, in progress or to come, follows."""
        pairs = self.router.detours.switch(links)
        if self.connections:
            self.connections.set_down(self.router.down)
        if not pairs:
            return
        self._devices_by_node = self._devices_by_node or Index(self._places.nodes)
        devices = self._devices_by_node.positions_of(source for source, _ in pairs)
        everyone = self._fleet.everyone
        for relay, paths in self._relays() if self._has_pinned_relays else ():
            pinned = everyone[self._engine.is_pinned(relay, everyone)]
            self._fill_relay(relay, paths, pinned, self._relaying_stations[pinned])
            self._engine.move_pins(relay, pinned)
            devices = np.union1d(devices, pinned)
        self._reroute(devices)
        for table, node_paths in self._node_paths.items():
            affected = node_paths.between(pairs)
            if len(affected.actors):
                self._fill_between(table, affected)
                self._engine.refresh(affected.actors)

    def _fill_between(self, table: RouteTable, paths: _NodePaths) -> None:
        self.router.fill(table, paths.actors, paths.sources, paths.targets)
        if self.connections:
            self.connections.join_nodes(table, paths.actors, paths.sources, paths.targets, paths.is_open)

    # Filling the tables between devices and servers

    def _access_path(self, servers: Ints | int, channel: Channel | None, inbound: bool, multicast: bool) -> AccessPath:
        fleet = self._fleet
        servers = self._topology.checked(servers, fleet.count)
        access = fleet.downlink if inbound else fleet.uplink
        table = self._engine.add_route_table(
            fleet.everyone,
            State.RECEIVE if inbound else State.TRANSMIT,
            cap_key="downlink" if inbound else "uplink",
            cap=access.mean_bps,
            trace=self._downlink_traces if inbound else self._uplink_traces,
            trace_offset_s=access.offset_s,
            latency_s=fleet.latency_s,
            tcp=bool(self._topology.network.tcp_in_use),
        )
        paths = _ServerPaths(np.broadcast_to(servers, fleet.count), access, inbound, multicast, is_relay=False)
        self._follow(table, paths)
        self.variation.follow(table, access.mean_bps)
        if not channel:
            return AccessPath(table, gate=self.contact_gate)
        channel.serve(table)
        if self.connections:
            return AccessPath(table, channel=channel)
        relay = self._engine.add_route_table(fleet.everyone, State.IDLE)
        self._follow(relay, paths._replace(is_relay=True))
        return AccessPath(table, relay, channel, self.contact_gate)

    def _follow(self, table: RouteTable, paths: _ServerPaths) -> None:
        self._server_paths[table] = paths
        self._fill(table, paths, self._fleet.everyone)

    def _reroute(self, devices: Ints) -> None:
        self._changes += 1
        if self.on_reroute:
            self.on_reroute()
        for table, paths in self._server_paths.items() if len(devices) else ():
            self._fill(table, paths, devices)
        self._engine.refresh(devices)

    def _relays(self) -> list[tuple[RouteTable, _ServerPaths]]:
        return [(table, paths) for table, paths in self._server_paths.items() if paths.is_relay]

    def _fill(self, table: RouteTable, paths: _ServerPaths, devices: Ints) -> None:
        """Enter the devices' paths from where they are now. The radio's channel fills in the radio hops."""
        nodes = self._places.nodes
        is_attached = nodes[devices] >= 0
        has_radio = paths.access.radio[devices]
        if paths.is_relay:
            self._engine.set_entries(table, devices, route=SKIPPED)
            relayed = devices[has_radio & is_attached & (nodes[devices] != paths.servers[devices])]
            self._fill_relay(table, paths, relayed, nodes[relayed])
        else:
            direct = devices[is_attached if self.connections else ~has_radio & is_attached]
            servers = paths.servers[direct]
            latency_s = self._fleet.latency_s[direct]
            self.router.fill(table, direct, nodes[direct], servers, latency_s, reverse=paths.inbound)
            if self.connections:
                self.connections.join_devices(table, direct, nodes[direct], servers, paths.inbound)

    def _fill_relay(self, relay: RouteTable, paths: _ServerPaths, devices: Ints, stations: Ints) -> None:
        servers = paths.servers[devices]
        self.router.fill(relay, devices, stations, servers, reverse=paths.inbound, multicast=paths.multicast)

    @cached_property
    def _uplink_traces(self) -> Ints | int:
        return self._add_traces(self._fleet.uplink)

    @cached_property
    def _downlink_traces(self) -> Ints | int:
        return self._add_traces(self._fleet.downlink)

    def _add_traces(self, access: Access) -> Ints | int:
        """Return the kernel's number for each device's trace. A device without one has the index -1 in `access`."""
        if not access.traces:
            return NO_TRACE
        numbers = np.array([*self._engine.add_traces(access.traces), NO_TRACE])
        return numbers[access.trace]

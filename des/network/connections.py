"""Tells the packet model about the network: its links, the devices' own links, and who is connected to whom.

A device keeps one connection to each server that it talks to, which is open from the start, and so does an edge server.
The packet model's first links are the topology's hops, with the same numbers.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...channels.traces import Trace
from ...core.arrays import Bools, Floats, Ints
from ...core.streams import Streams
from ..kernel.packets.network import FQ_CODEL, NO_TRACE, PacketCounts, PacketNetwork, TcpRules
from ..kernel.simulation import Simulation
from ..program import RouteTable
from .routing import Router
from .settings import DEFAULT_QUEUE_PACKETS, Link
from .topology import Path, Topology

_LEAST_PACKET_BITS = 1e-9  # so that a packet's time on a link of no rate is infinite, and not undefined


class OwnLinks(NamedTuple):
    """One direction of the devices' own links. Each array has an entry for every device."""

    radio: Bools
    mean_bps: Floats
    trace: Ints  # an index into `traces`, or -1
    offset_s: Floats
    traces: Sequence[Trace]


class _Ends(NamedTuple):
    """What tells connections apart. A device's own end moves with it, and has no node."""

    actor: int
    near_node: int | None
    far_node: int


class Connections:
    """`streams` has one for each device. Other actors' connections draw by their numbers."""

    def __init__(self, sim: Simulation, topology: Topology, router: Router, streams: Streams) -> None:
        self._engine = sim.engine
        self._topology = topology
        self._router = router
        self._device_streams = streams
        tcp = topology.network.tcp_in_use
        assert tcp
        is_cubic = tcp.congestion == "cubic"
        header_bits = max(tcp.header_bits, _LEAST_PACKET_BITS)
        rules = TcpRules(tcp.segment_bits, header_bits, tcp.initial_window, tcp.most_window, is_cubic)
        self._packets = PacketNetwork(sim, rules)
        self._hops = self._add_hops()
        self._uplinks = self._downlinks = np.empty(0, np.int64)
        self._sockets: dict[_Ends, int] = {}
        self._paths: dict[int, Path] = {}  # from each connection's first socket
        self._radio_tables: list[RouteTable] = []  # kept, as the packet model reads their entries

    def add_own_links(self, uplinks: OwnLinks, downlinks: OwnLinks, latency_s: Floats) -> None:
        self._uplinks = self._add_own(uplinks, latency_s)
        self._downlinks = self._add_own(downlinks, latency_s)
        self._packets.give_own_links(self._uplinks, self._downlinks)

    def follow_radios(self, table: RouteTable, devices: Ints, downlink: bool) -> None:
        """Let the devices' radio links have their caps in this table."""
        self._radio_tables.append(table)
        self._packets.follow_radios(devices, self._engine.entry_numbers(table, devices), downlink)

    def join_devices(self, table: RouteTable, devices: Ints, nodes: Ints, servers: Ints, inbound: bool) -> None:
        """Give devices at these nodes, in the table, their connections to their servers."""
        ends = [_Ends(device, None, server) for device, server in zip(devices.tolist(), servers.tolist(), strict=True)]
        streams = self._device_streams[devices].paired(self._topology.streams[servers]).named("connection")
        sockets = self._connect(ends, streams, is_open=True)
        for positions, path in self._router.distinct_paths(nodes, servers):
            moved = positions[self._have_moved(sockets[positions], path)]
            out, back = self._both_ways(path, len(moved))
            self._packets.set_paths(sockets[moved], np.column_stack([self._uplinks[devices[moved]], out]))
            self._packets.set_paths(sockets[moved] + 1, np.column_stack([back, self._downlinks[devices[moved]]]))
        self._engine.set_entries(table, devices, socket=sockets + inbound)

    def join_nodes(self, table: RouteTable, actors: Ints, sources: Ints, targets: Ints, is_open: bool) -> None:
        """Give actors, in the table, their connections between two nodes. Within one node they need none."""
        is_apart = sources != targets
        actors = actors[is_apart]
        near = np.minimum(sources, targets)[is_apart]
        far = np.maximum(sources, targets)[is_apart]
        ends = list(map(_Ends, actors.tolist(), near.tolist(), far.tolist()))
        of_nodes = self._topology.streams[near].named("connection").paired(self._topology.streams[far])
        sockets = self._connect(ends, of_nodes.at(actors - len(self._device_streams)), is_open)
        for positions, path in self._router.distinct_paths(near, far):
            moved = sockets[positions[self._have_moved(sockets[positions], path)]]
            out, back = self._both_ways(path, len(moved))
            self._packets.set_paths(moved, out)
            self._packets.set_paths(moved + 1, back)
        self._engine.set_entries(table, actors, socket=sockets + (sources[is_apart] == far))

    def set_down(self, links: set[int]) -> None:
        self._packets.set_down(self._hops, np.isin(self._hops // 2, list(links)))

    def hops_of(self, socket: int) -> tuple[int, ...]:
        """Return the hops that a connection uses, either way."""
        path = self._paths[socket - socket % 2]
        return path.hops + path.reversed().hops

    def finish(self) -> PacketCounts:
        return self._packets.finish()

    def _add_hops(self) -> Ints:
        topology = self._topology
        links = topology.network.links
        traces = [rate for rate in topology.rates if isinstance(rate, Trace)]
        trace_numbers = np.full(len(topology.rates), NO_TRACE)
        trace_numbers[[isinstance(rate, Trace) for rate in topology.rates]] = self._packets.add_traces(traces)
        ends = [topology.ends(hop) for hop in range(len(topology.rates))]
        sources = topology.streams[topology.indices(source for source, _ in ends)]
        targets = topology.streams[topology.indices(target for _, target in ends)]
        return self._packets.add_links(
            sources.named("loss").paired(targets),
            rate_bps=topology.mean_rates_bps,
            trace=trace_numbers,
            delay_s=topology.latencies_s,
            loss=np.repeat([link.loss or 0.0 for link in links], 2),
            limit=np.repeat([_queue_limit(link) for link in links], 2),
        )

    def _add_own(self, links: OwnLinks, latency_s: Floats) -> Ints:
        trace_numbers = np.append(self._packets.add_traces(links.traces), NO_TRACE)
        return self._packets.add_links(
            self._device_streams,
            rate_bps=links.mean_bps,
            trace=trace_numbers[links.trace],
            trace_offset_s=links.offset_s,
            delay_s=latency_s,
            limit=DEFAULT_QUEUE_PACKETS,
            is_radio=links.radio,
        )

    def _connect(self, ends: list[_Ends], streams: Streams, is_open: bool) -> Ints:
        """Return the first socket of each of these connections, and add those that are new."""
        new = [position for position, each in enumerate(ends) if each not in self._sockets]
        if new:
            actors = np.array([ends[position].actor for position in new])
            sockets = self._packets.connect(actors, streams[new], is_open)
            self._sockets.update(zip((ends[position] for position in new), sockets.tolist(), strict=True))
        return np.array([self._sockets[each] for each in ends], np.int64)

    def _have_moved(self, sockets: Ints, path: Path) -> Bools:
        """Note the connections' path, and return for which of them it is a new one."""
        have_moved = np.array([self._paths.get(socket) != path for socket in sockets.tolist()], bool)
        self._paths.update(dict.fromkeys(sockets.tolist(), path))
        return have_moved

    @staticmethod
    def _both_ways(path: Path, count: int) -> tuple[Ints, Ints]:
        """Return a path's hops out and back, each in so many rows."""
        out = np.tile(np.array(path.hops, np.int64), (count, 1))
        return out, np.tile(np.array(path.reversed().hops, np.int64), (count, 1))


def _queue_limit(link: Link) -> int:
    if isinstance(link.queue, str):
        return FQ_CODEL
    return DEFAULT_QUEUE_PACKETS if link.queue is None else link.queue

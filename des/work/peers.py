"""The route tables on which devices send to each other. Edges are arrays of `senders`, in order, and `receivers`."""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats, Ints, groups
from ...core.errors import StuckError, refusal
from ...core.streams import Streams
from ..kernel.engine import Engine
from ..kernel.route_tables import PRIVATE, SKIPPED
from ..network.routing import NO_RESOURCE
from ..program import RouteTable, State
from ..radio.places import Places
from ..system.system import System
from .transport import Transport

SEND = "gossip"  # the kind of step
DOWNLINK_OF = "downlink of "  # and a device's name: a resource


def nth_of_sender(senders: Ints) -> Ints:
    """Return each edge's place among those of its sender."""
    degrees = np.bincount(senders)
    return np.asarray(np.arange(len(senders)) - (degrees.cumsum() - degrees)[senders])


class WiredPeers:
    """A device sends to one neighbour after the other, so table k leads to each device's kth.

    A transfer is one flow through the sender's uplink, the links between their nodes, and the receiver's downlink. It
    shares that downlink with others that arrive meanwhile, and has the latencies of all three.
    """

    def __init__(self, engine: Engine, system: System, places: Places, transport: Transport) -> None:
        self._engine = engine
        self._fleet = system.fleet
        self._places = places
        self._transport = transport
        self._tables: list[RouteTable] = []
        self._downlinks = np.full(self._fleet.count, NO_RESOURCE)
        self._takes_part = np.ones(self._fleet.count, bool)
        transport.on_reroute = self._reroute

    def connect(self, senders: Ints, receivers: Ints) -> list[RouteTable]:
        self._senders = senders
        self._receivers = receivers
        self._edges_of_tables = [edges for _, edges in groups(nth_of_sender(senders))] or [senders[:0]]
        while len(self._tables) < len(self._edges_of_tables):
            self._tables.append(self._transport.own_uplinks())
        self._add_downlinks()
        self._find_routes()
        self._fill()
        return self._tables[: len(self._edges_of_tables)]

    def address(self, participants: Ints) -> None:
        """Leave out the transfers to other devices than these."""
        self._takes_part[:] = False
        self._takes_part[participants] = True
        self._fill()

    def _add_downlinks(self) -> None:
        """One that all of a device's neighbours together cannot fill need not be shared out."""
        fleet = self._fleet
        is_steady = fleet.uplink.is_steady & (not self._transport.variation.rates_vary)
        most_bps = np.where(is_steady, fleet.uplink.mean_bps, np.inf)
        rates_bps = fleet.downlink.mean_bps
        can_fill = np.bincount(self._receivers, most_bps[self._senders], fleet.count) > rates_bps
        new = np.flatnonzero(can_fill & (self._downlinks == NO_RESOURCE))
        if not rates_bps[new].all():
            group, _ = fleet.group_of(new[rates_bps[new].argmin()])
            raise refusal(("devices", group, "downlink"), "is zero, so no neighbour's model would arrive; raise it")
        names = list(fleet.names) if len(new) else []
        self._downlinks[new] = self._engine.add_resources(
            rates_bps[new], [DOWNLINK_OF + names[k] for k in new.tolist()]
        )

    def _find_routes(self) -> None:
        nodes = self._places.nodes
        self._routes, latency_s = self._transport.router.routes_ending_in(
            nodes[self._senders], nodes[self._receivers], self._downlinks[self._receivers]
        )
        self._latency_s = latency_s + self._fleet.latency_s[self._senders] + self._fleet.latency_s[self._receivers]

    def _fill(self) -> None:
        routes = np.where(self._takes_part[self._receivers], self._routes, SKIPPED)
        for table, edges in zip(self._tables, self._edges_of_tables, strict=False):
            self._engine.set_entries(table, self._fleet.everyone, route=SKIPPED)
            self._engine.set_entries(table, self._senders[edges], route=routes[edges], latency_s=self._latency_s[edges])

    def _reroute(self) -> None:
        self._find_routes()
        self._fill()
        self._engine.refresh(self._fleet.everyone)


class _Links(NamedTuple):
    """The radio links of a graph's edges, which hold until the graph changes or someone moves."""

    senders: Ints
    moves: int
    mean_gains: Floats
    streams: Streams


class RadioPeers:
    """One broadcast reaches all of a device's neighbours directly, at the rate of the worst.

    The participants of a cell have equal parts of its band, and hear all the others' parts while they send on theirs.
    Gains are those between the devices as the round starts. Leaves out interference between devices of different cells.
    If the protocol `gives_up` on devices, a rate may be zero.
    """

    def __init__(self, engine: Engine, system: System, places: Places, gives_up: bool) -> None:
        self._engine = engine
        self._fleet = system.fleet
        self._radio = system.radio
        self._places = places
        self._gives_up = gives_up
        self._links: _Links | None = None
        everyone = self._fleet.everyone
        self._table = engine.add_route_table(everyone, State.TRANSMIT, "uplink", latency_s=self._fleet.latency_s)

    def connect(self, senders: Ints, receivers: Ints) -> list[RouteTable]:
        return [self._table]

    def address(self, senders: Ints, receivers: Ints, participants: Ints, round_: int) -> Floats:
        """Set the round's rates, and return them: infinite for a device that has nobody to send to."""
        fleet = self._fleet
        cells = self._places.nodes
        sharers = np.bincount(cells[participants], minlength=len(self._places.bands_hz))
        band_hz = self._places.bands_hz[cells[senders]] / sharers[cells[senders]]
        received_w = fleet.radio_power_w[senders] * self._gains(senders, receivers, round_)
        of_edges_bps = self._radio.rate_bps(received_w, band_hz, self._places.noise[cells[receivers]])
        if not (self._gives_up or of_edges_bps.all()):
            edge = of_edges_bps.argmin()
            raise StuckError(
                f"The run cannot finish: in round {round_}, the radio's rate from {fleet.name_of(senders[edge])} to "
                f"{fleet.name_of(receivers[edge])} is zero; check `protocol.neighbours`, `radio_power` and "
                "`radio.min_snr`, or set a `protocol.deadline`."
            )
        rates_bps = np.full(fleet.count, np.inf)
        np.minimum.at(rates_bps, senders, of_edges_bps)
        routes = np.where(rates_bps < np.inf, PRIVATE, SKIPPED)
        self._engine.set_entries(self._table, fleet.everyone, route=routes, cap=rates_bps)
        return rates_bps

    def _gains(self, senders: Ints, receivers: Ints, round_: int) -> Floats:
        """A pair has one shadowing, and each direction its own fading, as it is on another band."""
        known = self._links
        if not (known and known.senders is senders and known.moves == self._places.moves):
            fleet = self._fleet
            offsets_m = self._places.positions_m[senders] - self._places.positions_m[receivers]
            pairs = fleet.streams[senders].paired(fleet.streams[receivers])
            mean_gains = self._radio.mean_gains(np.hypot(offsets_m[:, 0], offsets_m[:, 1]), pairs)
            streams = pairs.at(fleet.draw_ranks[senders] < fleet.draw_ranks[receivers])
            known = self._links = _Links(senders, self._places.moves, mean_gains, streams)
        return self._radio.faded(known.mean_gains, known.streams, np.array(self._radio.block_at(round_, 0.0)))

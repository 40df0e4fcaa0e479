"""What a scenario says about the infrastructure: nodes, links and the ground they stand on."""

from collections.abc import Iterable
from functools import cached_property, partial
from itertools import chain
from typing import Annotated, Literal

import networkx as nx

from ...channels.mobility import MOBILITIES, Mobility
from ...channels.placement import AreaReader, Ground, Shape
from ...channels.traces import RATE, Rate, Varying
from ...core.errors import Key, Mistake, quoted, suggest
from ...core.params import AlreadyReported, Params, SectionOr, run_checks, setting
from ...core.readers import (
    NAME,
    POINT,
    Context,
    Count,
    EitherQuantity,
    Flag,
    Hertz,
    Name,
    Number,
    Positive,
    Quantity,
    Seconds,
    Watts,
    Whole,
    Word,
    pair,
)
from ...core.units import Kind, Measure
from ..overhead import ServerOverhead
from .graph_source import GRAPH, GraphSource
from .sites import Sites

NEAREST = "nearest"
DEFAULT_QUEUE_PACKETS = 1000  # as on an interface of Linux
_MOST_PACKETS = 10**7  # in a queue or a window
Interval = Annotated[float, Quantity(Kind.TIME, least=1e-3)]


class ServerPower(Params):
    compute_w: Watts = setting("0 W", about="Drawn by each busy core, on top of `idle`.")
    overhead_w: Watts | None = setting(
        None, about="Drawn during the node's `overhead`, on top of `idle`. Default: as for `compute`."
    )
    idle_w: Watts = setting("0 W", about="Drawn all the time.")


class Node(Params):
    """A server, router or base station."""

    speed: Annotated[Measure, EitherQuantity((Kind.FLOP_RATE, Kind.FREQUENCY), "positive")] | None = setting(
        None, about="The speed of each core. Without it, the node computes instantly."
    )
    cores: Count = setting(1, about="Jobs share the cores, and each uses at most one.")
    flop_per_cycle: Positive | None = setting(None, about="Converts between a clock and FLOP.")
    overhead: ServerOverhead | None = setting(None, about="The time that an aggregation here takes. Default: none.")
    power: ServerPower | None = setting(None, about="Counted apart from the devices' energy.")
    position_m: Annotated[tuple[float, float], POINT] | None = setting(
        None, about="Default: random in the area, or its middle for a lone base station."
    )
    height_m: Annotated[float, Quantity(Kind.DISTANCE)] | None = setting(
        None, about="Of its antenna, above the ground. Default: 0, or the path loss's `station_height`."
    )
    mobility: Annotated[Mobility, MOBILITIES] | None = setting(
        None, about="How a base station moves, as a drone does. Default: it stands still."
    )
    bandwidth_hz: Hertz | None = setting(None, about="Makes the node a base station, with this band.")
    radio_power_w: Watts | None = setting(None, about="For `downlink: radio`: the station's whole radiated power.")
    downlink_bandwidth_hz: Hertz | None = setting(
        None, about="The downlink's own band. Default: as wide as `bandwidth`."
    )


class Outage(Params):
    """A time during which a link carries nothing, and traffic takes another path if there is one."""

    start_s: Seconds = setting(about="When the link fails.")
    end_s: Seconds | None = setting(None, about="When it returns. Default: never.")

    def conflicts(self) -> Iterable[Mistake]:
        if self.end_s is not None and self.end_s < self.start_s:
            yield Mistake(("end",), "is before `start`; give the time at which the link returns")


class Link(Params):
    """A full-duplex link. Flows share each direction max-min fairly, and packets queue for it."""

    between: Annotated[tuple[str, str], pair(NAME, "[cloud, router]")] = setting(about="The two nodes it joins.")
    rate: Annotated[Rate, RATE] = setting(about="The capacity of each direction, such as `1 Gbit/s`.")
    latency_s: Seconds = setting("0 s", about="One way.")
    reverse_rate: Annotated[Rate, RATE] | None = setting(
        None, about="The capacity from the second node to the first, if it differs."
    )
    reverse_latency_s: Seconds | None = setting(None, about="The latency in that direction, if it differs.")
    outages: tuple[Outage, ...] | None = setting(None, about="When the link is down.")
    queue: Annotated[int | str, Word("fq-codel", otherwise=Whole(1, _MOST_PACKETS))] | None = setting(
        None,
        about=f"For packets: how many may wait in each direction, or `fq-codel`. Default: {DEFAULT_QUEUE_PACKETS}.",
    )
    loss: Annotated[float, Number(most=1)] | None = setting(
        None, about="For packets: the chance that each is lost, either way, such as `0.001`."
    )

    def conflicts(self) -> Iterable[Mistake]:
        if self.loss == 1:
            yield Mistake(("loss",), "is a chance, so 1 would lose every packet; for 1%, write `0.01`")
        for key, rate in (("rate", self.rate), ("reverse_rate", self.reverse_rate)):
            if isinstance(rate, Varying) and rate.offset_s.form != "one":
                yield Mistake((key, "offset"), "a link has one offset; give a single time")


class Tcp(Params):
    """TCP's settings. Flows gain its headers, and on each new connection a handshake and slow start.

    Slow start loses them RTT - w / rate for each window w, which doubles until it fills a round trip. Lost packets,
    queueing delay and unfairness between round-trip times need `model: packets`.
    """

    segment_bits: Annotated[float, Quantity(Kind.SIZE, least=8)] = setting("1448 B", about="The payload of a packet.")
    header_bits: Annotated[float, Quantity(Kind.SIZE)] = setting("54 B", about="The headers of a packet.")
    initial_window: Count = setting(10, about="The packets sent in the first round trip.")
    congestion: Annotated[Literal["cubic", "reno"], Word("cubic", "reno")] = setting(
        "cubic", about="For packets: how the window answers losses."
    )
    buffer_bits: Annotated[float, Quantity(Kind.SIZE, least=8)] = setting(
        "4 MiB", about="For packets: the most that a sender may have unacknowledged. The default is Linux's."
    )

    @property
    def most_window(self) -> int:
        """The packets that fill the buffer."""
        return min(max(int(self.buffer_bits / self.segment_bits), 1), _MOST_PACKETS)

    @property
    def overhead(self) -> float:
        """The bits on the wire for each bit of payload."""
        return 1 + self.header_bits / self.segment_bits

    @property
    def window_bits(self) -> float:
        """The first window, headers included."""
        return self.initial_window * (self.segment_bits + self.header_bits)


class _TcpSwitch(SectionOr):
    """Reads `true`, `false` or TCP's settings."""

    def read(self, raw: object, context: Context) -> Tcp | None:
        if raw is False or raw is None:
            return None
        return Tcp.read({} if raw is True else raw, context)


class Network(Params):
    area_m: Annotated[tuple[float, float] | Shape, AreaReader()] | None = setting(
        None, about="Width and height, or `{radius: 250 m}`. Whatever needs a position and has none is placed in it."
    )
    area_corner_m: Annotated[tuple[float, float], POINT] | None = setting(
        None, about="The area's south-west corner. Default: where x and y are 0."
    )
    origin: Annotated[tuple[float, float], pair(Number("any", most=360), "[-37.82, 144.95]")] | None = setting(
        None, about="The latitude and longitude where x and y are 0. Default: south-west of all that files give."
    )
    graph: Annotated[GraphSource, GRAPH] | None = setting(None, about="Nodes and links from a file, or from networkx.")
    sites: Sites | None = setting(None, about="Base stations from a table, or in a layout.")
    nodes: dict[Name, Node] = setting(
        {}, about="The nodes by name, such as `{cloud: {}}`. They add to those from files."
    )
    links: tuple[Link, ...] = setting((), about="The wired links.")
    model: Annotated[Literal["flows", "packets"], Word("flows", "packets")] = setting(
        "flows", about="Steady rates that share links fairly, or TCP packet by packet."
    )
    tcp: Annotated[Tcp | None, _TcpSwitch(Tcp, Flag())] = setting(
        False, about="`true`, or TCP's settings. Packets always use TCP."
    )
    position_step_s: Interval = setting("1 s", about="How often channels and cells follow whatever moves.")

    def conflicts(self) -> Iterable[Mistake]:
        return run_checks(self._check_area, self._check_nodes, self._check_links)

    def _check_nodes(self) -> Iterable[Mistake]:
        if NEAREST in self._all_nodes:
            yield Mistake(("nodes", NEAREST), f"`{NEAREST}` has a meaning in `attach`; choose another name")
        if not self.nodes:
            yield Mistake(("nodes",), "missing; add a node, such as `{cloud: {}}`")

    def _check_area(self) -> Iterable[Mistake]:
        if self.area_corner_m and not self.area_m:
            yield Mistake(("area_corner",), "has no effect without `area`; add that")
        if self.area_corner_m and isinstance(self.area_m, Shape):
            yield Mistake(("area_corner",), "is only for an `area` that is a rectangle; remove it")

    def _check_links(self) -> Iterable[Mistake]:
        joined: set[frozenset[str]] = set()
        for index, link in enumerate(self.links):
            yield from run_checks(partial(self._check_link, ("links", index, "between"), link, joined))

    def _check_link(self, key: Key, link: Link, joined: set[frozenset[str]]) -> Iterable[Mistake]:
        """`joined` has the ends of the links before this one, and gains this one's."""
        for name in link.between:
            yield from self.unknown(key, name)
        ends = frozenset(link.between)
        if len(ends) == 1:
            yield Mistake(key, "joins a node to itself; name two different nodes")
        elif ends in joined:
            yield Mistake(key, "these nodes are already joined; a link carries both directions, so keep one")
        joined.add(ends)

    @property
    def _all_nodes(self) -> dict[str, Node]:
        if self.graph or self.sites:
            raise AlreadyReported  # the loader turns these into nodes, unless they are wrong
        return self.nodes

    @property
    def has_packets(self) -> bool:
        return self.model == "packets"

    @cached_property
    def tcp_in_use(self) -> Tcp | None:
        return self.tcp or (Tcp.read({}) if self.has_packets else None)

    @property
    def ground(self) -> Ground:
        if isinstance(self.area_m, Shape):
            return Ground.of_shape(self.area_m, self.origin)
        return Ground(self.area_m, self.origin, self.area_corner_m)

    def unknown(self, key: Key, name: str) -> list[Mistake]:
        """Return a mistake if there is no such node."""
        if name in self._all_nodes:
            return []
        return [Mistake(key, f"there is no node {quoted(name)} in `network.nodes`; {suggest(name, self.nodes)}")]

    def unreachable(self, key: Key, name: str, target: str) -> list[Mistake]:
        """Return a mistake if no links join two nodes that exist."""
        component_of = self._components
        if name not in component_of or target not in component_of or component_of[name] == component_of[target]:
            return []
        return [Mistake(key, f"no links lead from {quoted(name)} to {quoted(target)}; add one to `network.links`")]

    def reached_from(self, names: Iterable[str]) -> set[str]:
        """Return these nodes, and all that links join to them."""
        reached = {self._components[name] for name in names}
        return {name for name, component in self._components.items() if component in reached}

    @cached_property
    def _components(self) -> dict[str, int]:
        """The number of each node's connected component."""
        ends = [link.between for link in self.links]
        if any(name not in self._all_nodes for name in chain.from_iterable(ends)):
            return {}  # a misspelled end is reported once, not again for everything behind it
        graph: nx.Graph[str] = nx.Graph()
        graph.add_edges_from(ends)
        graph.add_nodes_from(self._all_nodes)
        component_of: dict[str, int] = {}
        for component, names in enumerate(nx.connected_components(graph)):
            component_of |= dict.fromkeys(names, component)
        return component_of

    @property
    def base_stations(self) -> list[str]:
        return [name for name, node in self._all_nodes.items() if node.bandwidth_hz is not None]

"""The wired infrastructure: nodes, links and the paths between them."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from itertools import pairwise
from typing import Annotated, NamedTuple

import networkx as nx
import numpy as np

from ..channels.traces import RATE, Rate, Trace, means_bps, steady_or_trace
from ..core.arrays import Floats, Ints
from ..core.errors import Key, Mistake, quoted, suggest
from ..core.params import Params, knowable, setting
from ..core.readers import NAME, POINT, Count, EitherQuantity, Hertz, Name, Positive, Quantity, Seconds, Watts, pair
from ..core.streams import Streams
from ..core.units import Kind, Measure

NEAREST = "nearest"
# Paths minimise dead links, then hops, then nanoseconds of latency; then they prefer links listed earlier.
_DEAD, _HOP, _NANOSECOND = 10**80, 10**70, 10**12
# A search from both ends is quicker for a few sources, and one tree for more.
_FEW_SOURCES = 8


class ServerPower(Params):
    compute_w: Watts = setting("0 W", about="Drawn by each busy core, on top of `idle`.")
    idle_w: Watts = setting("0 W", about="Drawn all the time.")


class Node(Params):
    """A server, router or base station."""

    speed: Annotated[Measure, EitherQuantity((Kind.FLOP_RATE, Kind.FREQUENCY), "positive")] | None = setting(
        None, about="The speed of each core. Without it, the node computes instantly."
    )
    cores: Count = setting(1, about="Jobs share the cores, and each uses at most one.")
    flop_per_cycle: Positive | None = setting(None, about="Converts between a clock and FLOP.")
    power: ServerPower | None = setting(None, about="Counted apart from the devices' energy.")
    position_m: Annotated[tuple[float, float], POINT] | None = setting(None, about="Default: random in the area.")
    bandwidth_hz: Hertz | None = setting(None, about="Makes the node a base station, with this band.")


class Link(Params):
    """A full-duplex link, shared max-min fairly in each direction."""

    between: Annotated[tuple[str, str], pair(NAME, "[cloud, router]")] = setting(about="The two nodes it joins.")
    rate: Annotated[Rate, RATE] = setting(about="The capacity of each direction, such as `1 Gbit/s`.")
    latency_s: Seconds = setting("0 s", about="One way.")


class Network(Params):
    area_m: Annotated[tuple[float, float], pair(Quantity(Kind.DISTANCE), "[1 km, 1 km]")] | None = setting(
        None, about="Width and height. Whatever needs a position and has none is placed at random in it."
    )
    nodes: dict[Name, Node] = setting(about="The nodes by name, such as `{cloud: {}}`.")
    links: tuple[Link, ...] = setting((), about="The wired links.")

    def conflicts(self) -> Iterable[Mistake]:
        seen: dict[frozenset[str], int] = {}

        def check_link(index: int, link: Link) -> Iterable[Mistake]:
            key = ("links", index, "between")
            for name in link.between:
                yield from self.unknown(key, name)
            if link.between[0] == link.between[1]:
                yield Mistake(key, "joins a node to itself; name two different nodes")
            elif seen.setdefault(frozenset(link.between), index) != index:
                yield Mistake(key, "these nodes are already joined; a link carries both directions, so keep one")

        def check_nodes() -> Iterable[Mistake]:
            if NEAREST in self.nodes:
                yield Mistake(("nodes", NEAREST), f"`{NEAREST}` has a meaning in `attach`; choose another name")
            if not self.nodes:
                yield Mistake(("nodes",), "is empty; add a node, such as `cloud: {}`")

        yield from knowable(check_nodes, lambda: knowable(*(partial(check_link, *e) for e in enumerate(self.links))))

    def unknown(self, key: Key, name: str) -> list[Mistake]:
        """Return a mistake if there is no such node."""
        if name in self.nodes:
            return []
        return [Mistake(key, f"there is no node {quoted(name)} in `network.nodes`; {suggest(name, self.nodes)}")]

    def unreachable(self, key: Key, name: str, target: str) -> list[Mistake]:
        """Return a mistake if no links join two nodes that exist."""
        island_of = self._islands
        if name not in island_of or target not in island_of or island_of[name] == island_of[target]:
            return []
        return [Mistake(key, f"no links lead from {quoted(name)} to {quoted(target)}; add one to `network.links`")]

    @cached_property
    def _islands(self) -> dict[str, int]:
        ends = [link.between for link in self.links]
        if any(name not in self.nodes for both in ends for name in both):
            return {}  # a misspelled end is reported once, not again for everything behind it
        graph: nx.Graph[str] = nx.Graph(ends)
        graph.add_nodes_from(self.nodes)
        return {name: index for index, names in enumerate(nx.connected_components(graph)) for name in names}

    @property
    def base_stations(self) -> list[str]:
        return [name for name, node in self.nodes.items() if node.bandwidth_hz is not None]


class Path(NamedTuple):
    """`hops` index the links' directions: link k is 2k as listed, and 2k + 1 the other way."""

    hops: tuple[int, ...]
    latency_s: float

    def reversed(self) -> "Path":
        return Path(tuple(hop ^ 1 for hop in reversed(self.hops)), self.latency_s)


class Topology:
    """A network as a graph whose nodes are numbered in file order."""

    def __init__(self, network: Network, streams: Streams) -> None:
        self.network, self._streams = network, streams
        self.names = list(network.nodes)
        self.nodes = list(network.nodes.values())
        self.index = {name: index for index, name in enumerate(self.names)}
        self.rates: list[float | Trace] = [steady_or_trace(link.rate) for link in network.links]
        self.mean_rates_bps = means_bps(self.rates)
        self.graph: nx.Graph[int] = nx.Graph()
        self.graph.add_nodes_from(range(len(self.names)))
        for k, link in enumerate(network.links):
            cost = _DEAD * (self.rates[k] == 0) + _HOP + round(link.latency_s * 1e9) * _NANOSECOND + k
            self.graph.add_edge(self.index[link.between[0]], self.index[link.between[1]], link=k, cost=cost)

    def indices(self, names: Iterable[str]) -> Ints:
        return np.array([self.index[name] for name in names], np.int64)

    @cached_property
    def positions_m(self) -> Floats:
        """Each node's position; NaN where it has none and there is no area."""
        drawn = place(self._streams.each_named(self.names), self.network.area_m)
        for index, node in enumerate(self.nodes):
            if node.position_m:
                drawn[index] = node.position_m
        return drawn

    def paths(self, sources: Sequence[int], target: int) -> list[Path]:
        if len(sources) <= _FEW_SOURCES:
            return [self._along(nx.bidirectional_dijkstra(self.graph, s, target, weight="cost")[1]) for s in sources]
        tree = nx.single_source_dijkstra_path(self.graph, target, weight="cost")
        return [self._along(tree[source][::-1]) for source in sources]

    def _along(self, nodes: list[int]) -> Path:
        hops, latency_s = [], 0.0
        for here, there in pairwise(nodes):
            k = self.graph[here][there]["link"]
            link = self.network.links[k]
            hops.append(2 * k + (link.between[0] != self.names[here]))
            latency_s += link.latency_s
        return Path(tuple(hops), latency_s)

    def ends(self, hop: int) -> tuple[str, str]:
        """Return the names of the nodes that a hop leads from and to."""
        a, b = self.network.links[hop // 2].between
        return (b, a) if hop % 2 else (a, b)

    def narrowest_bps(self, path: Path) -> float:
        return min((float(self.mean_rates_bps[hop // 2]) for hop in path.hops), default=np.inf)

    def fewest_hops(self, targets: Ints) -> Ints:
        """Return, for each node, the index of the target the fewest hops away: the first in a tie, -1 if none."""
        found = np.full(len(self.names), -1)
        found[targets] = np.arange(len(targets))
        for layer in nx.bfs_layers(self.graph, targets.tolist()):
            nearer = [[found[other] for other in self.graph[node] if found[other] >= 0] for node in layer]
            if found[layer[0]] < 0:
                found[layer] = [min(choices) for choices in nearer]
        return found


def place(streams: Streams, area_m: tuple[float, float] | None) -> Floats:
    """Return a uniformly random point in the area for each stream."""
    return streams.named("position")[:, None].at([0, 1]).uniform() * (area_m or (np.nan, np.nan))

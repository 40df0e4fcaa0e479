"""The wired network as a graph, and the paths through it."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from functools import cached_property
from itertools import islice, pairwise
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike

from ...channels.mobility import Mover
from ...channels.placement import random_positions_m
from ...channels.traces import Rate, Trace, Varying, means_bps, steady_or_trace
from ...core.arrays import Floats, Ints, groups
from ...core.files.logs import Logged
from ...core.streams import Streams
from .search import Search, Wire
from .settings import Network


class Path(NamedTuple):
    """`hops` index the links' directions: link k is 2k as listed, and 2k + 1 the other way."""

    hops: tuple[int, ...]
    latency_s: float
    latency_back_s: float

    def reversed(self) -> "Path":
        hops_back = tuple(hop ^ 1 for hop in reversed(self.hops))  # the last bit is the direction
        return Path(hops_back, self.latency_back_s, self.latency_s)


class Topology:
    """A network as a graph whose nodes are numbered in file order. Rates and latencies are listed by hop; see `Path`.

    The `central` node stands in the middle of the area, unless it has a position.
    """

    def __init__(self, network: Network, streams: Streams, central: str | None = None) -> None:
        self.network = network
        self._central = central
        self.names = list(network.nodes)
        self.streams = streams.each_named(self.names)
        self.nodes = list(network.nodes.values())
        self.index = {name: index for index, name in enumerate(self.names)}
        self.rates: list[float | Trace] = []
        self.latencies_s: list[float] = []
        for link in network.links:
            rate = _link_rate(link.rate)
            self.rates += [rate, rate if link.reverse_rate is None else _link_rate(link.reverse_rate)]
            latency_back_s = link.latency_s if link.reverse_latency_s is None else link.reverse_latency_s
            self.latencies_s += [link.latency_s, latency_back_s]
        self.mean_rates_bps = means_bps(self.rates)

    def checked(self, nodes: ArrayLike, count: int) -> Ints:
        """Return the nodes that a protocol gave for so many actors: one index for all, or one for each."""
        array = np.asarray(nodes)
        if array.dtype.kind not in "iu" or array.min(initial=0) < 0 or array.max(initial=0) >= len(self.nodes):
            raise ValueError("a node is given by its index; look that up in `federation.system.topology.index`")
        if array.shape not in ((), (1,), (count,)):
            raise ValueError(f"there are {array.size:,} nodes for {count:,} actors; give one, or one for each")
        return np.full(count, array, np.int64)

    def indices(self, names: Iterable[str]) -> Ints:
        return np.array([self.index[name] for name in names], np.int64)

    @cached_property
    def positions_m(self) -> Floats:
        """Each node's position at time 0; NaN where it has none and there is no area."""
        positions_m = self._placed_m.copy()
        for node, mover in self.movers():
            positions_m[node] = mover(0.0)[0]
        return positions_m

    def movers(self) -> list[tuple[int, Mover]]:
        """Set each moving node off afresh. In a log of several, it follows the rows with its name."""
        movers = []
        for index, node in enumerate(self.nodes):
            mobility = node.mobility
            if isinstance(mobility, Logged):
                mobility = mobility.for_devices((self.names[index],))
            if mobility:
                rows = slice(index, index + 1)
                streams = self.streams[rows].named("mobility")
                movers.append((index, mobility.start(self._placed_m[rows], self.network.ground, streams)))
        return movers

    @cached_property
    def heights_m(self) -> Floats:
        """Each node's height; NaN where it has none."""
        return np.array([np.nan if node.height_m is None else node.height_m for node in self.nodes])

    @cached_property
    def _placed_m(self) -> Floats:
        positions_m = random_positions_m(self.streams, self.network.ground)
        if self._central:
            positions_m[self.index[self._central]] = self.network.ground.middle_m
        for index, node in enumerate(self.nodes):
            if node.position_m:
                positions_m[index] = node.position_m
        return positions_m

    @cached_property
    def downlink_bands_hz(self) -> Floats:
        """Each node's downlink band, which by default is as wide as its uplink's."""
        bands_hz = np.zeros(len(self.nodes))
        for index, node in enumerate(self.nodes):
            band_hz = node.bandwidth_hz if node.downlink_bandwidth_hz is None else node.downlink_bandwidth_hz
            bands_hz[index] = band_hz or 0.0
        return bands_hz

    @cached_property
    def radio_power_w(self) -> Floats:
        """The power that each node radiates over its whole downlink band."""
        return np.array([node.radio_power_w or 0.0 for node in self.nodes])

    def nearest_stations(self, positions_m: Floats, moved_nodes_m: Floats | None = None) -> Ints:
        """Return the base station nearest to each position over the ground, where the nodes start or have moved to."""
        stations, tree = self._stations_at_start if moved_nodes_m is None else self._stations_at(moved_nodes_m)
        if len(stations) == 1:
            return np.full(len(positions_m), stations[0])
        _, nearest = tree.query(positions_m)
        return np.asarray(stations[nearest])

    @cached_property
    def _stations_at_start(self) -> tuple[Ints, Any]:
        return self._stations_at(self.positions_m)

    def _stations_at(self, nodes_m: Floats) -> tuple[Ints, Any]:
        """Return the base stations, and a tree to search several by. Of those in one place, the first counts."""
        stations = self.indices(self.network.base_stations)
        _, first_in_each_place = np.unique(nodes_m[stations], axis=0, return_index=True)
        stations = stations[np.sort(first_in_each_place)]
        if len(stations) == 1:
            return stations, None
        from scipy.spatial import KDTree

        return stations, KDTree(nodes_m[stations])

    def paths(self, sources: Sequence[int], target: int, down: Set[int] = frozenset()) -> list[Path]:
        """Return the path from each source. It crosses a link that is `down` only where there is no other way."""
        return [self._path_through(way) for way in self._search.ways(sources, target, down)]

    @property
    def bridges(self) -> frozenset[int]:
        """The links that there is no way round."""
        return self._search.bridges

    @cached_property
    def _search(self) -> Search:
        wires = []
        for number, link in enumerate(self.network.links):
            both_ways = slice(2 * number, 2 * number + 2)
            ends = self.index[link.between[0]], self.index[link.between[1]]
            wires.append(Wire(ends, sum(self.latencies_s[both_ways]) / 2, is_dead=0 in self.rates[both_ways]))
        return Search(len(self.names), wires)

    def _path_through(self, nodes: list[int]) -> Path:
        hops = []
        latency_s = 0.0
        latency_back_s = 0.0
        for here, there in pairwise(nodes):
            number = self._search.links_from[here][there]
            link = self.network.links[number]
            is_reversed = link.between[0] != self.names[here]
            hops.append(2 * number + is_reversed)
            latency_s += self.latencies_s[hops[-1]]
            latency_back_s += self.latencies_s[hops[-1] ^ 1]
        return Path(tuple(hops), latency_s, latency_back_s)

    def ends(self, hop: int) -> tuple[str, str]:
        """Return the names of the nodes that a hop leads from and to."""
        first, second = self.network.links[hop // 2].between
        return (second, first) if hop % 2 else (first, second)

    def rate_key(self, hop: int) -> str:
        """Return the scenario's key for a hop's rate."""
        has_own_key = hop % 2 and self.network.links[hop // 2].reverse_rate is not None
        return f"network.links.{hop // 2}.{'reverse_rate' if has_own_key else 'rate'}"

    def narrowest_bps(self, path: Path) -> float:
        """Return the least mean rate of a path's links."""
        return min((float(self.mean_rates_bps[hop]) for hop in path.hops), default=np.inf)

    def fewest_hops(self, targets: Ints) -> Ints:
        """Return, for each node, the index of the target the fewest hops away: the first in a tie, -1 if none."""
        nearest = np.full(len(self.names), -1)
        nearest[targets] = np.arange(len(targets))
        layers = nx.bfs_layers(self._search.graph, targets.tolist())
        for layer in islice(layers, 1, None):  # the first is the targets themselves
            # A whole layer is entered at once, so that each node goes only by its neighbours in the layer before.
            nearest[layer] = [self._first_among_neighbours(node, nearest) for node in layer]
        return nearest

    def _first_among_neighbours(self, node: int, nearest: Ints) -> int:
        return int(min(nearest[neighbour] for neighbour in self._search.links_from[node] if nearest[neighbour] >= 0))


def _link_rate(rate: Rate) -> float | Trace:
    """Return a link's bit/s, or its trace from the offset on."""
    pattern = steady_or_trace(rate)
    if isinstance(rate, Varying) and isinstance(pattern, Trace) and rate.offset_s.items[0]:
        return pattern.from_offset(rate.offset_s.items[0])
    return pattern


def distinct_paths(
    sources: Ints, targets: Ints, find: Callable[[list[int], int], list[Path]]
) -> Iterator[tuple[Ints, Path]]:
    """Yield the pairs of nodes that are alike, with the path that `find` gives from their source to their target."""
    for target, pairs in groups(targets):
        by_source = {int(sources[pairs[0]]): pairs}
        if len(pairs) > 1:
            by_source = {source: pairs[positions] for source, positions in groups(sources[pairs])}
        yield from zip(by_source.values(), find(list(by_source), target), strict=True)

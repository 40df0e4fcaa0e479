"""Tells the kernel about the network: each direction of a link becomes a resource, and each path a route.

A *hop* is one direction of a link: link k has the hops 2k and 2k + 1.
"""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats, Ints
from ..kernel.engine import Engine
from ..program import RouteTable
from .detours import Detours
from .topology import Path, Topology, distinct_paths

# Near saturation, devices with equal caps would go from capped to uncapped and back, one by one, at every event. So
# this many with one path and one cap get a route of their own, on which they do that as a whole.
_FEWEST_WITH_COMMON_CAP = 16
_MOST_COMMON_CAPS = 4  # on one path
NO_RESOURCE = -1


class _RouteKey(NamedTuple):
    """What tells routes apart."""

    hops: tuple[int, ...]
    common_cap_bps: float
    multicast: bool
    is_blocked: bool  # by a link that is down


class Router:
    """Where `caps_vary` from turn to turn, no route may fix them."""

    def __init__(self, engine: Engine, topology: Topology) -> None:
        self._engine = engine
        self._topology = topology
        self.detours = Detours(topology)
        self.caps_vary = False
        self._resource_of_hop: dict[int, int] = {}
        self._fed_only_by: dict[int, int] = {}  # see `_resource`
        self._routes: dict[_RouteKey, int] = {}
        self._longer_routes: dict[_RouteKey, dict[int, int]] = {}  # by the resource that follows the path

    @property
    def down(self) -> set[int]:
        """The links that have failed."""
        return self.detours.down

    def fill(
        self,
        table: RouteTable,
        actors: Ints,
        sources: Ints,
        targets: Ints,
        access_latency_s: Floats | float = 0.0,
        *,
        reverse: bool = False,
        multicast: bool = False,
    ) -> None:
        """Give each actor, in the table, the route and latency of the path between its nodes."""
        if not len(actors):
            return
        routes = np.empty(len(actors), np.int64)
        latency_s = np.empty(len(actors))
        caps_bps = self._caps_to_group(table, actors)
        for positions, outward_path in self.distinct_paths(sources, targets):
            path = outward_path.reversed() if reverse else outward_path
            routes[positions] = self._route(path, inf, multicast)
            latency_s[positions] = path.latency_s
            has_enough = len(positions) >= _FEWEST_WITH_COMMON_CAP
            if caps_bps is not None and has_enough and self._topology.narrowest_bps(path) < inf:
                for cap_bps in _common_caps(caps_bps[positions]):
                    routes[positions[caps_bps[positions] == cap_bps]] = self._route(path, cap_bps, multicast)
        tcp = bool(self._topology.network.tcp_in_use)
        self._engine.set_entries(table, actors, route=routes, latency_s=access_latency_s + latency_s, tcp=tcp)

    def routes_ending_in(self, sources: Ints, targets: Ints, lasts: Ints) -> tuple[Ints, Floats]:
        """Return the route and latency between each pair of nodes, and on through one more resource or NO_RESOURCE."""
        routes = np.empty(len(sources), np.int64)
        latency_s = np.empty(len(sources))
        for positions, path in self.distinct_paths(sources, targets):
            key = self._key(path)
            if key not in self._longer_routes:
                self._longer_routes[key] = {}
            known = self._longer_routes[key]
            wanted = lasts[positions].tolist()
            new = sorted(set(wanted).difference(known, [NO_RESOURCE]))
            if new:
                slower_back_s = path.latency_back_s - path.latency_s
                added = self._engine.add_routes(self._resources(path), np.array(new), slower_back_s)
                known.update(zip(new, added.tolist(), strict=True))
            plain = self._route(path, inf, multicast=False)
            routes[positions] = [known.get(last, plain) for last in wanted]
            latency_s[positions] = path.latency_s
        return routes, latency_s

    def distinct_paths(self, sources: Ints, targets: Ints) -> Iterator[tuple[Ints, Path]]:
        """Yield each path that these pairs of nodes take now, with the pairs that take it."""
        return distinct_paths(sources, targets, self.detours.paths)

    def hop_bits(self) -> Floats:
        """Return the bits that each hop has carried."""
        bits = np.zeros(len(self._topology.rates))
        carried = self._engine.carried
        for key, route in self._routes.items():
            bits[list(key.hops)] += carried[route]
        for key, longer in self._longer_routes.items():
            bits[list(key.hops)] += carried[list(longer.values())].sum()
        return bits

    def hops_of(self, route: int) -> tuple[int, ...]:
        """Return the hops of a route; none if it is no path, as a cell's air time is not."""
        for key, known_route in self._routes.items():
            if known_route == route:
                return key.hops
        return next((key.hops for key, longer in self._longer_routes.items() if route in longer.values()), ())

    def _caps_to_group(self, table: RouteTable, actors: Ints) -> Floats | None:
        """Return the actors' steady caps, or None if too few have any one in common, as where caps are drawn."""
        if self.caps_vary or len(actors) < _FEWEST_WITH_COMMON_CAP:
            return None
        engine = self._engine
        caps_bps = np.where(engine.follows_trace(table, actors), inf, engine.caps_of(table, actors))
        ordered = np.sort(caps_bps[caps_bps < inf])
        lag = _FEWEST_WITH_COMMON_CAP - 1
        return caps_bps if np.count_nonzero(ordered[lag:] == ordered[:-lag]) else None

    def _route(self, path: Path, common_cap_bps: float, multicast: bool) -> int:
        key = self._key(path, common_cap_bps, multicast)
        if key not in self._routes:
            slower_back_s = path.latency_back_s - path.latency_s
            self._routes[key] = self._engine.add_route(
                self._resources(path), common_cap_bps, multicast=multicast, slower_back_s=slower_back_s
            )
        return self._routes[key]

    def _key(self, path: Path, common_cap_bps: float = inf, multicast: bool = False) -> _RouteKey:
        return _RouteKey(path.hops, common_cap_bps, multicast, any(hop // 2 in self.down for hop in path.hops))

    def _resources(self, path: Path) -> list[int]:
        limiting = [hop for hop in path.hops if self._topology.rates[hop] != inf]
        resources = [self._resource(hop, before) for hop, before in zip(limiting, [None, *limiting], strict=False)]
        hops_down = [hop for hop in path.hops if hop // 2 in self.down]
        if hops_down:  # there is no way round, so transfers wait without a rate
            return [self._engine.add_resource(0.0, self._name(hop)) for hop in hops_down]
        return resources

    def _resource(self, hop: int, before: int | None) -> int:
        """Return the resource of a hop that a path takes after another.

        While all its traffic comes through one hop of the same rate, it holds nothing back. It would only look full,
        and keep the routes from being bundled, so the kernel is told that it has room to spare.
        """
        rate = self._topology.rates[hop]
        if hop not in self._resource_of_hop:
            self._resource_of_hop[hop] = self._engine.add_resource(rate, self._name(hop))
            if before is not None and isinstance(rate, float) and self._topology.rates[before] == rate:
                self._fed_only_by[hop] = before
                self._engine.set_capacity(self._resource_of_hop[hop], 2 * rate)
        elif self._fed_only_by.get(hop, before) != before:
            del self._fed_only_by[hop]
            self._engine.set_capacity(self._resource_of_hop[hop], float(self._topology.mean_rates_bps[hop]))
        return self._resource_of_hop[hop]

    def _name(self, hop: int) -> str:
        source, target = self._topology.ends(hop)
        return f"link {source} to {target}"


def _common_caps(caps_bps: Floats) -> list[float]:
    """Return the caps that enough devices have in common, the commonest first."""
    values, counts = np.unique(caps_bps[(caps_bps > 0) & (caps_bps < inf)], return_counts=True)
    is_common = counts >= _FEWEST_WITH_COMMON_CAP
    order = np.argsort(-counts[is_common], kind="stable")
    return [float(value) for value in values[is_common][order[:_MOST_COMMON_CAPS]]]

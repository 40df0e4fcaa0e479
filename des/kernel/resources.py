"""The part of the engine that knows what is shared: resources, routes over them, and rates that change with time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf

import numpy as np
from numpy.typing import ArrayLike

from ...channels.traces import Trace
from ...core.arrays import Floats, Ints
from . import calls
from .arrays import Block
from .base import EngineBase
from .state import BUNDLE_SLOTS, FEWEST_TO_BUNDLE, HEAPS_PER_ROUTE, NONE, ROUTE_SLOTS

# For the watchdog, waking Python to supply rates counts as this many changes of rate, which cost about as much.
_CHANGES_PER_SUPPLY = 1000
_UNSET_IN_A_NEW_ROUTE = ("served_actor", "first_in_line", "last_in_line", "carried_at_s", "hub_crossing")


@dataclass(frozen=True)
class Windows:
    """Traces that hold their rates for one period at a time, such as a stretch of fading. `rows` count them from 0."""

    _traces: Block
    _rates: Block

    @property
    def indices(self) -> Ints:
        """The traces' numbers, for a route table."""
        return self._traces.start + np.arange(self._traces.size)

    def lacking(self, rows: Ints, period: int) -> Ints:
        """Return those of the rows that do not hold this period."""
        return rows[self._traces.rows["period"][rows] != period]

    def fill(self, rows: Ints, period: int, rates: Floats) -> None:
        self._traces.rows["period"][rows] = period
        self._rates.rows.reshape(self._traces.size, -1)[rows] = rates

    def clear(self, rows: Ints) -> None:
        self._traces.rows["period"][rows] = NONE


class Resources(EngineBase):
    """Rates are in work a second: bit/s on links, operations a second on cores, and seconds a second in air time."""

    def __init__(self) -> None:
        super().__init__()
        self.resource_names: list[str] = []
        self._supplies: list[Callable[[int], None]] = []
        self._trace_blocks: list[Block] = []  # kept, so that their space is never reused
        self.add_route(())  # the first route is the one that shares nothing

    def add_resource(self, capacity: float | Trace, name: str = "") -> int:
        """Add something to share. Its capacity is finite: what has no limit is simply left out of routes."""
        if isinstance(capacity, Trace):
            trace = self.add_traces([capacity])[0]
            peak = capacity.rates_bps.max()
            mean = capacity.mean_bps
        else:
            trace = NONE
            peak = mean = capacity
        resource_id = self._arrays.claim("resources", 1)
        self.resource_names.append(name)
        self._arrays.grow(resource_id + 1, "solve_resources", "positions")
        resource = self._arrays["resources"][resource_id]
        resource["trace"] = trace
        resource["bundle"] = NONE
        resource["first_crossing"] = NONE
        resource["capacity"] = _checked(peak)
        resource["mean_capacity"] = mean
        return resource_id

    def add_resources(self, capacities: Floats, names: Sequence[str]) -> Ints:
        """Like `add_resource`, for many of steady capacity."""
        first = self._arrays.claim("resources", len(names))
        self.resource_names += names
        self._arrays.grow(first + len(names), "solve_resources", "positions")
        resources = self._arrays["resources"][first : first + len(names)]
        resources["trace"] = NONE
        resources["bundle"] = NONE
        resources["first_crossing"] = NONE
        resources["capacity"] = capacities
        resources["mean_capacity"] = capacities
        return first + np.arange(len(names))

    def set_capacity(self, resource: int, capacity: float) -> None:
        calls.set_capacity(self._arrays.state, resource, _checked(capacity))

    def add_route(
        self,
        resources: Sequence[int],
        common_cap: float = inf,
        air: bool = False,
        multicast: bool = False,
        slower_back_s: float = 0.0,
    ) -> int:
        """Add a set of resources that a step uses all at once.

        A finite `common_cap` replaces the cap of every actor on the route. It is quicker to solve than many equal caps.
        On an `air` route, actors share time and not rate: each moves at its cap times its share. On a `multicast`
        route, those that their caps do not hold back receive one stream together. TCP's acknowledgements come back
        `slower_back_s` later than the route's latency suggests.
        """
        arrays = self._arrays
        route_id = arrays.claim("routes", 1)
        arrays.grow(route_id + 1, "changed_routes", "solve_routes", "positions")
        first_heap = arrays.claim("heaps", HEAPS_PER_ROUTE)
        arrays["heaps"]["slot"][first_heap : first_heap + HEAPS_PER_ROUTE] = ROUTE_SLOTS
        first_crossing = arrays.claim("crossings", len(resources))
        end_crossing = first_crossing + len(resources)
        arrays["crossings"][first_crossing:end_crossing] = [(route_id, resource, NONE, NONE) for resource in resources]

        crossed = [arrays["resources"][resource] for resource in resources]
        route = arrays["routes"][route_id]
        route["first_crossing"] = first_crossing
        route["end_crossing"] = end_crossing
        route["narrowest"] = min((resource["capacity"] for resource in crossed), default=inf)
        route["narrowest_mean"] = min((resource["mean_capacity"] for resource in crossed), default=inf)
        route["common_cap"] = common_cap
        route["slower_back_s"] = slower_back_s
        route["air"] = air
        route["multicast"] = multicast
        for name in _UNSET_IN_A_NEW_ROUTE:
            route[name] = NONE
        for resource_id, resource in zip(resources, crossed, strict=True):
            resource["known_routes"] += 1
            if resource["known_routes"] == FEWEST_TO_BUNDLE:
                self._add_bundle(resource_id)
        return route_id

    def add_routes(self, common: Sequence[int], lasts: Ints, slower_back_s: float) -> Ints:
        """Like `add_route`, for many that cross the same resources, and then each one of its own."""
        arrays = self._arrays
        count = len(lasts)
        crossed = np.empty((count, len(common) + 1), np.int64)
        crossed[:, :-1] = common
        crossed[:, -1] = lasts
        first = arrays.claim("routes", count)
        route_ids = first + np.arange(count)
        arrays.grow(first + count, "changed_routes", "solve_routes", "positions")
        first_heap = arrays.claim("heaps", HEAPS_PER_ROUTE * count)
        arrays["heaps"]["slot"][first_heap : first_heap + HEAPS_PER_ROUTE * count].reshape(count, -1)[:] = ROUTE_SLOTS
        first_crossing = arrays.claim("crossings", crossed.size)
        crossings = arrays["crossings"][first_crossing : first_crossing + crossed.size]
        crossings[:] = (NONE, NONE, NONE, NONE)
        crossings["route"] = route_ids.repeat(crossed.shape[1])
        crossings["resource"] = crossed.ravel()

        routes = arrays["routes"][first : first + count]
        routes["first_crossing"] = first_crossing + crossed.shape[1] * np.arange(count)
        routes["end_crossing"] = routes["first_crossing"] + crossed.shape[1]
        routes["narrowest"] = arrays["resources"]["capacity"][crossed].min(axis=1)
        routes["narrowest_mean"] = arrays["resources"]["mean_capacity"][crossed].min(axis=1)
        routes["common_cap"] = inf
        routes["slower_back_s"] = slower_back_s
        for name in _UNSET_IN_A_NEW_ROUTE:
            routes[name] = NONE

        known_routes = arrays["resources"]["known_routes"]
        had_few = crossed[known_routes[crossed] < FEWEST_TO_BUNDLE]
        np.add.at(known_routes, crossed, 1)
        for resource_id in set(had_few[known_routes[had_few] >= FEWEST_TO_BUNDLE].tolist()):
            self._add_bundle(resource_id)
        return route_ids

    def _add_bundle(self, resource_id: int) -> None:
        bundle_id = self.add_route([resource_id])
        arrays = self._arrays
        arrays["routes"]["is_bundle"][bundle_id] = True
        arrays.used("heaps")["slot"][-HEAPS_PER_ROUTE:] = BUNDLE_SLOTS
        arrays["resources"]["bundle"][resource_id] = bundle_id

    @property
    def carried(self) -> Floats:
        """The work done on each route by steps that have ended."""
        return self._arrays.used("routes")["carried"].copy()

    def add_traces(self, traces: Sequence[Trace]) -> range:
        """Add rates that change with time and then repeat, and return their numbers."""
        starts_s = np.concatenate([[], *(trace.starts_s for trace in traces)])
        rates = np.concatenate([[], *(trace.rates_bps for trace in traces)])
        lengths = np.array([len(trace.starts_s) for trace in traces], np.int64)
        offsets = np.cumsum(lengths) - lengths
        block, _ = self._store_traces(starts_s, offsets, rates, lengths, [trace.period_s for trace in traces])
        return range(block.start, block.start + block.size)

    def add_windows(self, count: int, starts_s: Floats, period_s: float, supply: Callable[[int], None]) -> Windows:
        """Add traces that hold one period at a time. When a step needs another, `supply` is called with its number.

        All windows must have the same period.
        """
        lengths = np.full(count, len(starts_s))
        traces, rates = self._store_traces(starts_s, 0, np.zeros(lengths.sum()), lengths, period_s)
        traces.rows["window"] = True
        traces.rows["period"] = NONE
        self._supplies.append(supply)
        return Windows(traces, rates)

    def _store_traces(
        self, starts_s: Floats, first_starts: Ints | int, rates: Floats, lengths: Ints, periods_s: ArrayLike
    ) -> tuple[Block, Block]:
        """The traces' rates stand end to end. Each has its times in `starts_s`, from its `first_starts` on."""
        starts_block = Block.of_values(self._arrays, starts_s)
        rates_block = Block.of_values(self._arrays, rates)
        traces_block = Block(self._arrays, "traces", len(lengths))
        self._trace_blocks += [starts_block, rates_block, traces_block]
        traces = traces_block.rows
        traces["period_s"] = periods_s
        traces["count"] = lengths
        traces["starts"] = starts_block.start + first_starts
        traces["rates"] = rates_block.start + np.cumsum(lengths) - lengths
        return traces_block, rates_block

    def _supply_windows(self) -> None:
        period = int(self._clock["wanted_period"])
        self._clock["wanted_period"] = NONE
        for supply in self._supplies:
            supply(period)
        self._clock["quiet_changes"] += _CHANGES_PER_SUPPLY


def _checked(capacity: float) -> float:
    if not 0 <= capacity < inf:
        raise ValueError(f"a capacity must be finite and not negative, not {capacity}")
    return float(capacity)

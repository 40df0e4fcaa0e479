"""Finding the best way between two nodes: the fewest dead links, then the fewest hops, then the least latency."""

from collections.abc import Sequence, Set
from functools import cached_property
from typing import NamedTuple

import networkx as nx

# A link's cost is a whole number in which each of these outweighs all after it. The link's own number comes last, to
# prefer those listed earlier.
_COST_IF_DEAD = 10**80
_COST_PER_HOP = 10**70
_COST_PER_NANOSECOND = 10**12
# One tree from the target is quicker than a search for each source, if the sources are this share of all nodes.
_SHARE_FOR_A_TREE = 0.03
_FEW_SOURCES = 8  # the same, for Dijkstra's search


class Wire(NamedTuple):
    """A link as the search sees it. Traffic takes one way there and back, so both directions count."""

    ends: tuple[int, int]
    mean_latency_s: float
    is_dead: bool  # in either direction


# How a search has reached a node: at what cost, from which node, and whether another way costs the same.
_Reached = dict[int, tuple[int, int, bool]]
_START = (0, -1, False)


class Search:
    """Nodes and links go by their numbers. A way is the list of its nodes."""

    def __init__(self, node_count: int, wires: Sequence[Wire]) -> None:
        self._dead = frozenset(link for link, wire in enumerate(wires) if wire.is_dead)
        self._costs = [
            _COST_PER_NANOSECOND * round(wire.mean_latency_s * 1e9) + link for link, wire in enumerate(wires)
        ]
        self._ends = [wire.ends for wire in wires]
        self.links_from: list[dict[int, int]] = [{} for _ in range(node_count)]  # to each neighbour
        for link, (one_end, other_end) in enumerate(self._ends):
            self.links_from[one_end][other_end] = self.links_from[other_end][one_end] = link

    @cached_property
    def graph(self) -> "nx.Graph[int]":
        graph: nx.Graph[int] = nx.empty_graph(len(self.links_from))
        graph.add_edges_from((*ends, {"link": link}) for link, ends in enumerate(self._ends))
        return graph

    @cached_property
    def bridges(self) -> frozenset[int]:
        """The links that there is no way round. Whether they are dead changes no way."""
        return frozenset(self.links_from[one_end][other_end] for one_end, other_end in nx.bridges(self.graph))

    def ways(self, sources: Sequence[int], target: int, down: Set[int]) -> list[list[int]]:
        """Return the way from each source. Links that are `down` count as dead."""
        ways: list[list[int] | None] = [None] * len(sources)
        if len(sources) <= max(_FEW_SOURCES, _SHARE_FOR_A_TREE * len(self.links_from)):
            avoided = self._dead_with_a_way_round | down
            ways = [self._live_way(source, target, avoided) for source in sources]
        if all(ways):
            return [way for way in ways if way]

        def cost(_source: int, _target: int, edge: dict[str, int]) -> int:
            link = edge["link"]
            return self._costs[link] + _COST_PER_HOP + _COST_IF_DEAD * ((link in self._dead) + (link in down))

        if len(sources) <= _FEW_SOURCES:
            return [nx.bidirectional_dijkstra(self.graph, source, target, weight=cost)[1] for source in sources]
        from_target = nx.single_source_dijkstra_path(self.graph, target, weight=cost)
        return [from_target[source][::-1] for source in sources]

    @cached_property
    def _dead_with_a_way_round(self) -> frozenset[int]:
        return self._dead and self._dead - self.bridges

    def _live_way(self, source: int, target: int, avoided: Set[int]) -> list[int] | None:
        """Return the one best way without the avoided links; None if there is none, or a tie.

        Both ends grow a hop at a time, always the one with fewer links to follow. So the search seldom goes through all
        the links of a hub, as Dijkstra's does.
        """
        reached: list[_Reached] = [{source: _START}, {target: _START}]
        fronts = [dict(each) for each in reached]
        to_follow = [len(self.links_from[source]), len(self.links_from[target])]
        while not (meeting := fronts[0].keys() & fronts[1].keys()):
            side = to_follow[1] < to_follow[0]
            fronts[side] = self._one_hop_on(fronts[side], reached[side], avoided)
            if not fronts[side]:
                return None
            reached[side].update(fronts[side])
            to_follow[side] = sum(map(len, map(self.links_from.__getitem__, fronts[side])))

        (least, middle), *others = sorted((fronts[0][node][0] + fronts[1][node][0], node) for node in meeting)
        if fronts[0][middle][2] or fronts[1][middle][2] or (others and others[0][0] == least):
            return None
        return [*reversed(_way_back(middle, reached[0])), *_way_back(middle, reached[1])[1:]]

    def _one_hop_on(self, front: _Reached, reached: _Reached, avoided: Set[int]) -> _Reached:
        costs = self._costs
        beyond: _Reached = {}
        for node, (cost_so_far, _, is_tied) in front.items():
            for neighbour, link in self.links_from[node].items():
                if neighbour in reached or link in avoided:
                    continue
                cost = cost_so_far + costs[link]
                rival = beyond.get(neighbour)
                if rival is None or cost < rival[0]:
                    beyond[neighbour] = (cost, node, is_tied)
                elif cost == rival[0]:
                    beyond[neighbour] = (cost, node, True)
        return beyond


def _way_back(node: int, reached: _Reached) -> list[int]:
    way = [node]
    while reached[way[-1]] is not _START:
        way.append(reached[way[-1]][1])
    return way

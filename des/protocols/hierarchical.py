"""Hierarchical federated learning: devices report to edge servers, and the edges to the cloud or to tiers between."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np

from ...core.arrays import Ints
from ...core.errors import Key, Mistake, quoted
from ...core.params import run_checks, setting
from ...core.readers import NAME, ListOf, Quantity, Whole
from ...core.units import Kind
from ...core.values import Each, OneEach
from ...games.base import Decision
from ...games.coalition.model import MOST_EDGE_ROUNDS
from ..system.system import System
from .base import PROTOCOLS, RoundShape, Surroundings, Synchronous
from .branches import Branches, Training, WholeModels
from .edges import Edges, Server
from .features import Feature, Unsupported
from .pacing import CloudClock, CloudPace, timetable
from .tiers import Level, Tier, levels_of, rounds_in_a_cloud_round

if TYPE_CHECKING:
    from ..kernel.simulation import Process
    from ..runtime.federation import Federation


@PROTOCOLS.register
class Hierarchical(Synchronous):
    """Edges run rounds of FedAvg with their own devices, and the cloud averages the edges.

    An edge weighs as much as the distinct samples behind its model. Edges do not wait for each other, and an
    aggregation takes its node's `overhead`. A server of a higher tier is to those below it what the cloud is to edges.
    """

    title: ClassVar[str] = "hierarchical"
    splits_model: ClassVar[bool | None] = False
    unsupported: ClassVar[tuple[Unsupported, ...]] = (
        Unsupported(Feature.OVER_SELECTION, "edges do not share a count; use `deadline`"),
        Unsupported(Feature.DEADLINE, "the slots are the deadlines; remove it", beside=Feature.CLOUD_INTERVAL),
    )

    kind: str = "hierarchical"
    edges: Annotated[tuple[str, ...], ListOf(NAME, "[edge-a, edge-b]")] = setting(
        about="The edge servers' nodes. `cell-*` stands for all that match."
    )
    edge_rounds: Annotated[Each[int], OneEach.of(Whole(1, MOST_EDGE_ROUNDS))] | None = setting(
        None, about="Edge aggregations in each round of the server above: one number, or one for each edge."
    )
    cloud_interval_s: Annotated[float, Quantity(Kind.TIME, "positive")] | None = setting(
        None, about="The cloud aggregates on this clock, and each edge cuts the interval into equal slots."
    )
    tiers: tuple[Tier, ...] | None = setting(
        None, about="Further servers, from the edges upwards. Each reports to the nearest one of the tier above."
    )

    def play(self, federation: "Federation", decision: Decision | None) -> "Process[None]":
        """The cloud's process."""
        cloud = federation.system.topology.index[self.server]
        levels = self.levels(federation.system)
        edges = Edges(federation, levels)
        training = self._training(federation)
        pace = self._pace(federation, levels)
        for _ in federation.rounds(self.rounds):
            training.prepare(edges.assign_devices())
            if isinstance(pace, CloudClock) and (self.select or self.allocate):
                possible = edges.taking_part(training.turn.holders)
                federation.state.deadline_s = self._shortest_slot_s(federation, cloud, possible, *pace.layout_s)
            devices = yield from training.begin_round(wait=pace.waits_for_devices)
            servers = edges.taking_part(devices)
            cloud_s = federation.servers.next_s(cloud, len(servers))
            paces = [pace.of_edge(server.rounds, cloud_s) for server in servers]
            branches = Branches(federation, training, training.turn, has_tiers=bool(self.tiers))
            reports = yield from branches.reports(cloud, servers, paces, federation.model)
            yield from pace.wait()
            federation.end_round(branches.merged(cloud, reports, federation.model))

    def _training(self, federation: "Federation") -> Training:
        return WholeModels(federation)

    def _pace(self, federation: "Federation", levels: list[Level]) -> CloudPace:
        if self.cloud_interval_s is None:
            return CloudPace(federation.sim, self.deadline_from)
        aggregating_s = federation.servers.next_s if self.tiers else None  # the clock checks the cloud's by itself
        backhauls_s, _ = timetable(federation.system, levels, self.cloud_interval_s, aggregating_s)
        return CloudClock(federation.sim, self.cloud_interval_s, backhauls_s, waits=self.late == "wait")

    def levels(self, system: System) -> list[Level]:
        return levels_of(system.topology, self.server, self.edges, self.rounds_of_edges(system), self.tiers or ())

    def edges_of(self, system: System, nodes: Ints) -> Ints:
        return system.topology.fewest_hops(system.topology.indices(self.edges))[nodes]

    def _shortest_slot_s(
        self, federation: "Federation", node: int, below: Sequence[Server], slot_s: float, backhauls_s: Sequence[float]
    ) -> float:
        """Return the least time that devices have beneath a node, if as many take part as may. Policies plan on it."""
        aggregating_s = federation.servers.next_s
        usable_s = slot_s - aggregating_s(node, len(below)) - 2 * backhauls_s[0]
        slots_s = []
        for server in below:
            own_s = usable_s / server.rounds
            if server.below:
                slots_s.append(self._shortest_slot_s(federation, server.node, server.below, own_s, backhauls_s[1:]))
            else:
                slots_s.append(own_s - aggregating_s(server.node, self._most_updates(federation, server)))
        return max(min(slots_s, default=np.inf), 0.0)

    def _most_updates(self, federation: "Federation", edge: Server) -> int:
        if self.select is None:
            return len(edge.devices)
        cells = len(np.unique(federation.state.places.nodes[edge.devices])) if self.select.per == "cell" else 1
        return min(len(edge.devices), self.select.count * cells)

    def rounds_of_edges(self, system: System) -> Ints:
        """Return each edge's `edge_rounds`; zeros where the scenario leaves them to a game."""
        if self.edge_rounds is None:
            return np.zeros(len(self.edges), np.int64)
        streams = system.topology.streams[system.topology.indices(self.edges)].named("edge_rounds")
        return self.edge_rounds.draw(streams).astype(np.int64)

    def round_shape(self, system: System, nodes: Ints) -> RoundShape:
        levels = self.levels(system)
        edges = self.edges_of(system, nodes)
        shape = super().round_shape(system, nodes)._replace(turns=rounds_in_a_cloud_round(levels)[edges])
        if self.cloud_interval_s is None:
            return shape
        _, slots_s = timetable(system, levels, self.cloud_interval_s)
        return shape._replace(deadline_s=slots_s[edges])

    def most_turns(self, devices: int) -> int:
        rounds = (self.edge_rounds, *(tier.rounds for tier in self.tiers or ()))
        return super().most_turns(devices) * math.prod(int(max(each.items)) for each in rounds if each)

    def conflicts(self) -> Iterable[Mistake]:
        yield from run_checks(super().conflicts)
        if len(set(self.edges)) < len(self.edges):
            twice = next(name for name in self.edges if self.edges.count(name) > 1)
            yield Mistake(("edges",), f"lists {quoted(twice)} twice; list each edge once")
        if self.edge_rounds:
            for mistake in self.edge_rounds.length_mistakes(len(self.edges), "edges"):
                yield mistake.under("edge_rounds")
        yield from run_checks(self._check_tiers)

    def _check_tiers(self) -> Iterable[Mistake]:
        taken = {self.server, *self.edges}
        for index, tier in enumerate(self.tiers or ()):
            for name in tier.nodes:
                if name in taken:
                    remedy = "list it once or, for two servers in one place, add a node on an `unlimited` link"
                    yield Mistake(("tiers", index, "nodes"), f"{quoted(name)} is in the hierarchy already; {remedy}")
                taken.add(name)

    def conflicts_in(self, scenario: Surroundings) -> Iterable[Mistake]:
        def check_edges() -> Iterable[Mistake]:
            servers: dict[Key, tuple[str, ...]] = {("protocol", "edges"): self.edges}
            servers |= {
                ("protocol", "tiers", index, "nodes"): tier.nodes for index, tier in enumerate(self.tiers or ())
            }
            for key, names in servers.items():
                for name in names:
                    yield from scenario.network.unknown(key, name)
                    yield from scenario.network.unreachable(key, name, self.server)

        def check_rounds() -> Iterable[Mistake]:
            if self.edge_rounds is None and not scenario.assigned_stations:
                yield Mistake(("protocol", "edge_rounds"), "missing; add the edge aggregations in each cloud round")

        yield from super().conflicts_in(scenario)
        yield from run_checks(check_edges, check_rounds)

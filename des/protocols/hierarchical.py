"""Hierarchical federated learning: its settings, and who reports to which edge."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np

from ...core.arrays import Floats, Ints
from ...core.errors import Key, Mistake, quoted
from ...core.params import knowable, setting
from ...core.readers import NAME, ListOf, Quantity, Whole, Word
from ...core.units import Kind
from ...core.values import Each, OneEach
from ...games.base import Decision
from ...games.coalition.game import CoalitionGame
from ...games.coalition.model import MOST_EDGE_ROUNDS, Coalitions
from ..devices import DeviceGroup
from .base import PROTOCOLS, Protocol
from .hierarchical_plan import Plan, cells_seen_by_game, slotted_window
from .hierarchical_play import Cloud

if TYPE_CHECKING:
    from ..federation import Federation
    from ..setup import Setup
    from ..simulation import Process
    from ..system import System

_EDGE_ROUNDS = OneEach.of(Whole(1, MOST_EDGE_ROUNDS))
MOST_PAIRS = 20_000_000


@PROTOCOLS.register
class Hierarchical(Protocol):
    """Edges run rounds of FedAvg with their own devices, and the cloud averages the edges."""

    kind: str = "hierarchical"
    edges: Annotated[tuple[str, ...], ListOf(NAME, "[edge-a, edge-b]")] = setting(about="The edge servers' nodes.")
    edge_rounds: Annotated[Each[int], _EDGE_ROUNDS] | None = setting(
        None, about="Edge aggregations in each cloud round: one number, or one for each edge."
    )
    cloud_interval_s: Annotated[float, Quantity(Kind.TIME, "positive")] | None = setting(
        None, about="The cloud aggregates on this clock, and each edge cuts the interval into equal slots."
    )
    late: Annotated[Literal["drop", "wait"], Word("drop", "wait")] = setting(
        "drop", about="What happens to an update that misses its slot."
    )

    def play(self, federation: "Federation", decision: Decision | None) -> "Process[None]":
        system = federation.system
        if isinstance(decision, Coalitions):
            plan = Plan(decision.edge_of, decision.edge_rounds, decision.samples)
        else:
            edge_of = system.topology.fewest_hops(system.topology.indices(self.edges))[system.fleet.nodes]
            plan = Plan(edge_of, self._given_rounds(system), system.fleet.samples)
        return Cloud(self, federation, plan).play()

    def decide(self, system: "System") -> Decision | None:
        game = system.setup.game
        if not isinstance(game, CoalitionGame):
            return None
        cells = cells_seen_by_game(self, system, slotted_window(self, system).length_s, game.samples_per_unit)
        streams = system.node_streams.each_named(self.edges)
        return game.decide(cells, streams, system.fleet.streams, self._given_rounds(system))

    def attachment(self, system: "System", decision: Decision | None) -> tuple[Ints, Floats]:
        if not isinstance(decision, Coalitions):
            return super().attachment(system, decision)
        edges, bands_hz = system.topology.indices(self.edges), system.bands_hz()
        bands_hz[edges] = decision.bandwidth_hz
        return np.where(decision.edge_of < 0, -1, edges[decision.edge_of]), bands_hz

    def _given_rounds(self, system: "System") -> Ints:
        """Return each edge's rounds; zero where the game chooses."""
        streams = system.node_streams.each_named(self.edges).named("edge_rounds")
        return (self.edge_rounds.draw(streams) if self.edge_rounds else np.zeros(len(streams))).astype(np.int64)

    def assigned_stations(self, setup: "Setup") -> Sequence[str]:
        return self.edges if setup.game and setup.game.protocol == self.kind else ()

    def conflicts(self) -> Iterable[Mistake]:
        if len(set(self.edges)) < len(self.edges):
            twice = next(name for name in self.edges if self.edges.count(name) > 1)
            yield Mistake(("edges",), f"lists {quoted(twice)} twice; list each edge once")
        if self.edge_rounds:
            yield from (m.under("edge_rounds") for m in self.edge_rounds.length_mistakes(len(self.edges), "edges"))

    def conflicts_in(self, setup: "Setup") -> Iterable[Mistake]:
        def check_edges() -> Iterable[Mistake]:
            for name in self.edges:
                yield from setup.network.unknown(("protocol", "edges"), name)
                yield from setup.network.unreachable(("protocol", "edges"), name, self.server)

        def check_rounds() -> Iterable[Mistake]:
            if self.edge_rounds is None and setup.game is None:
                yield Mistake(("protocol", "edge_rounds"), "missing; add the edge aggregations in each cloud round")

        yield from super().conflicts_in(setup)
        yield from knowable(check_edges, check_rounds)
        if isinstance(setup.game, CoalitionGame):
            yield from self._game_conflicts(setup, setup.game)

    def _game_conflicts(self, setup: "Setup", game: CoalitionGame) -> Iterable[Mistake]:
        def check_interval() -> Iterable[Mistake]:
            if self.cloud_interval_s is None:
                yield Mistake(("protocol", "cloud_interval"), "missing; the game plans within it, so add it, as `20 s`")

        def check_bands() -> Iterable[Mistake]:
            for name in self.edges:
                if name in setup.network.nodes and setup.network.nodes[name].bandwidth_hz is not None:
                    key = ("network", "nodes", name, "bandwidth")
                    yield Mistake(key, "the game divides `game.total_bandwidth` among the edges; remove this key")

        def check_noise() -> Iterable[Mistake]:
            if setup.radio and setup.radio.noise.kind is Kind.DENSITY:
                yield Mistake(("radio", "noise"), "the game plans with a total noise; give a power, such as `-100 dBm`")

        def check_costs() -> Iterable[Mistake]:
            work = setup.workload.work_per_sample
            sizes = {"model_size": setup.workload.model_size_bits, "update_size": setup.workload.update_size_bits}
            for key, cost in (*sizes.items(), ("work_per_sample", work and work.value)):
                if cost == 0:
                    yield Mistake(("workload", key), "the game trades this off against time; make it above zero")

        def check_size() -> Iterable[Mistake]:
            if (pairs := len(self.edges) * sum(group.count for group in setup.devices.values())) > MOST_PAIRS:
                yield Mistake(("game",), f"devices times edges is {pairs:,}; the game's limit is {MOST_PAIRS:,}")

        def check_uplink(key: Key, group: DeviceGroup) -> Iterable[Mistake]:
            if not group.has_radio:
                yield Mistake((*key, "uplink"), "the game divides a radio band among the devices; set this to `radio`")

        checks = check_interval, check_bands, check_noise, check_costs, check_size
        yield from knowable(*checks, lambda: game.length_mistakes(len(self.edges)))
        yield from setup.each_group(check_uplink)

"""The servers of a hierarchy in a run: which devices report to each edge, and how each server reaches the one above."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...core.arrays import Ints, groups
from ..program import State
from .tiers import Level

if TYPE_CHECKING:
    from ..runtime.federation import Federation


class Backhaul:
    """`download` and `upload` carry the model between any server of one level and the server above it."""

    def __init__(self, federation: "Federation", level: Level) -> None:
        self.actors = federation.add_actors(level.names)
        down_bits = federation.system.workload.model_size_bits or 0.0
        up_bits = federation.system.settings.workload.edge_upload_bits
        from_above = federation.transport.between(self.actors, level.parent_nodes, level.nodes, State.RECEIVE)
        to_above = federation.transport.between(self.actors, level.nodes, level.parent_nodes)
        self.download = federation.program(from_above.steps("download", down_bits))
        self.upload = federation.program(to_above.steps("upload", up_bits))


class Server(NamedTuple):
    """An edge, or a server of a higher tier, in one cloud round."""

    node: int
    actor: Ints  # itself, as an array of one
    backhaul: Backhaul
    rounds: int
    devices: Ints  # the participants that report to it, or to the servers below it
    below: Sequence["Server"] = ()  # none at an edge


class Edges:
    """`levels` go from the edges upwards."""

    def __init__(self, federation: "Federation", levels: Sequence[Level]) -> None:
        self._federation = federation
        self._levels = levels
        self._backhauls = [Backhaul(federation, level) for level in levels]
        self._nearest_edge = federation.system.topology.fewest_hops(levels[0].nodes)  # for each node
        self._edge_of = np.empty(0, np.int64)  # for each device; -1 for none
        self._edge_nodes = self._edge_of
        # Most rounds have the last one's participants at the same edges, and then need not group them again.
        self._last_participants: Ints | None = None
        self._last_servers: list[Server] = []

    def assign_devices(self) -> Ints:
        """Return the node of each device's edge for this cloud round: the same array for as long as none changes.

        Unless a game says otherwise, that is the edge the fewest hops from where the device is now.
        """
        federation = self._federation
        plan = federation.plan
        edge_of = self._nearest_edge[federation.state.places.nodes] if plan.edge_of is None else plan.edge_of
        if federation.plan_is_new:
            self._last_participants = None
        if len(edge_of) != len(self._edge_of) or np.count_nonzero(edge_of != self._edge_of):
            self._edge_of = edge_of
            self._edge_nodes = self._levels[0].nodes[edge_of]
            self._last_participants = None
        return self._edge_nodes

    def taking_part(self, participants: Ints) -> list[Server]:
        """Return the servers just below the cloud that have participants beneath them.

        An edge that a game has given devices takes part even without any.
        """
        if participants is not self._last_participants:
            self._last_participants = participants
            servers = self._edges_with(participants)
            for height in range(1, len(self._levels)):
                servers = self._servers_above(servers, height)
            self._last_servers = list(servers.values())
        return self._last_servers

    def _edges_with(self, participants: Ints) -> dict[int, Server]:
        plan = self._federation.plan
        rounds = self._levels[0].rounds if plan.edge_rounds is None else plan.edge_rounds
        members: dict[int, Ints] = {}
        if plan.edge_of is not None:
            members = dict.fromkeys(np.unique(plan.edge_of[plan.edge_of >= 0]).tolist(), participants[:0])
        for edge, positions in groups(self._edge_of[participants]):
            members[edge] = participants[positions]
        return {edge: self._server(0, edge, rounds, devices, ()) for edge, devices in members.items()}

    def _servers_above(self, lower: dict[int, Server], height: int) -> dict[int, Server]:
        """Servers are keyed by their position in their level."""
        members: dict[int, list[Server]] = {}
        for position, server in lower.items():
            members.setdefault(self._levels[height - 1].parents.item(position), []).append(server)
        servers = {}
        for position, below in sorted(members.items()):
            devices = np.concatenate([server.devices for server in below])
            servers[position] = self._server(height, position, self._levels[height].rounds, devices, below)
        return servers

    def _server(self, height: int, position: int, rounds: Ints, devices: Ints, below: Sequence[Server]) -> Server:
        backhaul = self._backhauls[height]
        node = self._levels[height].nodes.item(position)
        return Server(node, backhaul.actors[position : position + 1], backhaul, int(rounds[position]), devices, below)

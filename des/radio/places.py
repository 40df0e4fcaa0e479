"""Where each device is now, the node that it is attached to, and the gain of its radio link."""

from functools import cached_property

import numpy as np

from ...channels.interference import Noise
from ...channels.path_loss import Heights
from ...core.arrays import Floats, Ints
from ...core.streams import Streams
from ..system.system import System

_NOWHERE = -2


class _KnownLinks:
    """Each device's link in one direction, as it was last worked out, when the device was in this cell."""

    def __init__(self, count: int) -> None:
        self.cells = np.full(count, _NOWHERE)
        self.mean_gains = np.empty(count)
        self.fading_streams = Streams(np.empty(count, np.uint64))


class Places:
    """`nodes` has each device's node, or -1 for one that is left out. `bands_hz` has each node's uplink band."""

    def __init__(self, system: System, nodes: Ints, bands_hz: Floats) -> None:
        self.nodes = nodes.copy()
        self.bands_hz = bands_hz.copy()
        self._system = system
        self._moved_m: Floats | None = None  # everyone's position, once someone has moved
        self.moved_nodes_m: Floats | None = None  # likewise the nodes'
        self.moves = 0  # how often a position has changed
        self._has_heights = system.settings.has_heights
        self._known_links: dict[bool, _KnownLinks] = {}  # by whether they are downlinks

    @classmethod
    def of_scenario(cls, system: System) -> "Places":
        """Return the devices where the scenario puts them."""
        return cls(system, system.fleet.nodes, system.bands_hz())

    @property
    def positions_m(self) -> Floats:
        return self._system.fleet.positions_m if self._moved_m is None else self._moved_m

    @cached_property
    def noise(self) -> Noise:
        """The noise in each node's cell, with its fixed interference."""
        return self._system.radio.noise_at(self._system.topology.names)

    def expected_uplink_noise(self, cells: Ints) -> Noise:
        """Return what to plan on before resource blocks are given out: the noise, and the blocks' mean interference."""
        blocks = self._system.radio.blocks
        if not blocks:
            return self.noise[cells]
        return self.noise[cells] + Noise(float(np.mean(blocks.total_w)), float(np.mean(blocks.density_w_per_hz)))

    @property
    def node_positions_m(self) -> Floats:
        return self._system.topology.positions_m if self.moved_nodes_m is None else self.moved_nodes_m

    def move_node(self, node: int, position_m: Floats) -> None:
        if self.moved_nodes_m is None:
            self.moved_nodes_m = self.node_positions_m.copy()
        self.moved_nodes_m[node] = position_m
        self.moves += 1
        self._known_links.clear()

    def move(self, rows: slice, positions_m: Floats) -> None:
        if self._moved_m is None:
            self._moved_m = self.positions_m.copy()
        self._moved_m[rows] = positions_m
        self.moves += 1
        self._known_links.clear()

    def links(self, devices: Ints, cells: Ints, downlink: bool = False) -> tuple[Floats, Streams]:
        """Return the mean gain and the random stream of each link. Devices and cells broadcast against each other.

        Both directions have the same mean gain. The `downlink` has a band of its own, and so its own fading.
        """
        system = self._system
        offsets_m = self.positions_m[devices] - self.node_positions_m[cells]
        distances_m = np.hypot(offsets_m[..., 0], offsets_m[..., 1])
        streams = system.fleet.streams[devices].paired(system.topology.streams[cells])
        heights = None
        if self._has_heights:
            heights = Heights(system.topology.heights_m[cells], system.fleet.heights_m[devices])
        mean_gains = system.radio.mean_gains(distances_m, streams, heights)
        return mean_gains, streams.named("downlink") if downlink else streams

    def own_gains(self, devices: Ints, block: int, downlink: bool = False) -> Floats:
        """Return the power gains to the devices' own nodes, in one block of fading. Policies ask in every round."""
        if downlink not in self._known_links:
            self._known_links[downlink] = _KnownLinks(len(self.nodes))
        known = self._known_links[downlink]
        radio = self._system.radio
        new = devices[known.cells[devices] != self.nodes[devices]]
        if len(new):
            known.cells[new] = self.nodes[new]
            known.mean_gains[new], links = self.links(new, self.nodes[new], downlink)
            known.fading_streams.keys[new] = radio.fading_streams(links).keys
        return radio.faded_by(known.mean_gains[devices], known.fading_streams[devices], np.array(block))

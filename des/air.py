"""The radio hops over time: who shares which band, and how fading and movement change their rates."""

from weakref import WeakSet

import numpy as np

from ..core.arrays import Bools, Floats, Ints, least_of_group
from .kernel.engine import PRIVATE, Engine
from .kernel.pools import Way
from .kernel.state import NONE
from .places import Places
from .system import System

# Fading is drawn ahead in windows of many blocks, so that the kernel plays them without waking Python.
_DRAWS_PER_WINDOW, _FEWEST_BLOCKS, _MOST_BLOCKS = 1 << 16, 8, 1024


class Channel:
    """One direction of the air. Arrays have a row for each device that uses it; `active` are the round's rows.

    `width` is the number of blocks of fading in a window, or 0 where a draw holds for a round or longer.
    """

    def __init__(self, name: str, engine: Engine, system: System, places: Places, used_by: Bools, width: int) -> None:
        self._name, self._engine, self._system, self._radio, self._places = name, engine, system, system.radio, places
        self.devices, self._row_of = np.flatnonzero(used_by), np.where(used_by, np.cumsum(used_by) - 1, -1)
        count, self._width, self._block = len(self.devices), width or 1, 0
        self._ways: WeakSet[Way] = WeakSet()
        self._active = np.empty(0, np.int64)
        self._band_hz, self._power_w, self._rates_bps = np.zeros(count), np.zeros(count), np.zeros(count)
        self._routes, self._airs = np.zeros(count, np.int64), dict[int, int]()
        self._mean_gains, self._links = np.zeros(count), system.fleet.streams[self.devices]
        self._stale = np.ones(count, bool)
        self._windows, self._supplied = None, NONE
        if width and self._radio.fading:
            step_s = float(self._radio.fading.coherence)
            self._window_s = width * step_s
            self._windows = engine.add_windows(count, np.arange(width) * step_s, self._window_s, self._supply)

    def carry(self, way: Way) -> None:
        """Take over the radio devices' lanes of a way."""
        way.set(self.devices, route=self._routes, cap=self._rates_bps)
        if self._windows:
            way.set(self.devices, trace=self._windows.indices)
        self._ways.add(way)

    def rows(self, devices: Ints) -> Ints:
        rows = self._row_of[devices]
        return rows[rows >= 0]

    def moved(self, devices: Ints) -> None:
        """Note that devices have another position or cell. `tune` then carries that out."""
        self._stale[self.rows(devices)] = True

    def tune(self, devices: Ints, band_hz: Floats, power_w: Floats, block: int) -> None:
        """Make these devices, all of which use this channel, the active ones, with these bands and powers."""
        rows, regrouped = self._row_of[devices], not np.array_equal(self._row_of[devices], self._active)
        changed = self._stale[rows] | (band_hz != self._band_hz[rows]) | (power_w != self._power_w[rows])
        changed |= block != self._block
        if self._name == "broadcast":  # one rate for a whole cell
            changed[:] = regrouped or changed.any()
        self._active, self._band_hz[rows], self._power_w[rows], self._block = rows, band_hz, power_w, block
        if not len(rows := rows[changed]):
            return
        self._locate(rows[self._stale[rows]])
        if self._windows:  # the cap is then only what estimates and slow start go by
            self._windows.clear(rows)
            self._supplied = NONE
            self._rates_bps[rows] = self._rates(rows, self._mean_gains[rows, None])[:, 0]
        else:
            self._rates_bps[rows] = self._faded_rates(rows, block)[:, 0]
        for way in self._ways:
            way.set(self.devices[rows], route=self._routes[rows], cap=self._rates_bps[rows])
        self._engine.refresh(self.devices[rows])

    def _locate(self, rows: Ints) -> None:
        if not len(rows):
            return
        devices = self.devices[rows]
        self._mean_gains[rows], links = self._places.links(devices, self._places.nodes[devices])
        # The downlink has a band, and so a fading, of its own.
        self._links.keys[rows] = (links if self._name == "uplink" else links.named("downlink")).keys
        self._stale[rows] = False
        if self._radio.sharing == "time" and self._name != "broadcast":
            cells, cell_of = np.unique(self._places.nodes[devices], return_inverse=True)
            self._routes[rows] = np.array([self._air(cell) for cell in cells.tolist()])[cell_of]
        else:
            self._routes[rows] = PRIVATE

    def _air(self, cell: int) -> int:
        if cell not in self._airs:
            name = f"{'air' if self._name == 'uplink' else 'downlink air'} of {self._system.topology.names[cell]}"
            self._airs[cell] = self._engine.add_route([self._engine.add_resource(1.0, name)], air=True)
        return self._airs[cell]

    def _supply(self, window: int) -> None:
        """Draw a window for the devices that may use the air in it. If it is asked for again, draw it for the rest."""
        assert self._windows
        engine, busy = self._engine, self._engine.busy()
        rows = self._windows.lacking(self.rows(busy[busy < len(self._row_of)]), window)
        devices, on_air = self.devices[rows], np.zeros(len(rows), bool)
        for way in self._ways:
            on_air |= engine.on_way(way, devices)
        if window == self._supplied or self._name == "broadcast":
            rows = self._windows.lacking(self._active, window)
        else:
            rows = rows[on_air | engine.may_step_before(devices, (window + 1) * self._window_s)]
        self._supplied = window
        if len(rows):
            self._windows.fill(rows, window, self._faded_rates(rows, window * self._width % 2**62))
            engine.refresh(devices[on_air])

    def _faded_rates(self, rows: Ints, first_block: int) -> Floats:
        column, blocks = rows[:, None], first_block + np.arange(self._width)
        return self._rates(rows, self._radio.faded(self._mean_gains[column], self._links[column], blocks))

    def _rates(self, rows: Ints, gains: Floats) -> Floats:
        rates_bps = self._radio.rate_bps(self._power_w[rows, None] * gains, self._band_hz[rows, None])
        if self._name != "broadcast":
            return rates_bps
        return least_of_group(rates_bps, self._places.nodes[self.devices[rows]])


class Air:
    """The uplink, the downlink and the broadcast channel; each is None where no device uses it."""

    def __init__(self, engine: Engine, system: System, places: Places) -> None:
        fleet, self._radio, self._places, self._system = system.fleet, system.radio, places, system
        width = 0
        if self._radio.fading and not isinstance(self._radio.fading.coherence, str):
            # The width has no effect on the draws. Moving devices void their windows at every step.
            width = min(max(_DRAWS_PER_WINDOW // fleet.count, _FEWEST_BLOCKS), _MOST_BLOCKS)
            width = 2 * _FEWEST_BLOCKS if fleet.any_has(lambda group: group.mobility) else width

        def channel(name: str, used_by: Bools) -> Channel | None:
            return Channel(name, engine, system, places, used_by, width) if used_by.any() else None

        self.uplink, self.downlink = channel("uplink", fleet.uplink.radio), channel("downlink", fleet.downlink.radio)
        self.broadcast = channel("broadcast", fleet.downlink.radio & (self._radio.downlink == "broadcast"))
        self._participants, self._block = np.empty(0, np.int64), 0
        self._radiated_w, self._allotted_hz = fleet.radio_power_w, np.full(fleet.count, np.nan)

    def begin_round(self, round_: int, participants: Ints, radiated_w: Floats, bands_hz: Floats | None) -> None:
        """`radiated_w` is for all devices, and `bands_hz`, if an allocator has set it, for the participants."""
        self._participants, self._radiated_w, self._block = participants, radiated_w, self._radio.block_at(round_, 0.0)
        self._allotted_hz[participants] = np.nan if bands_hz is None else bands_hz
        self._tune()

    def moved(self, devices: Ints, old_nodes: Ints) -> None:
        """Follow devices to their new places. Cells that gain or lose a participant share their band equally again."""
        for channel in filter(None, (self.uplink, self.downlink, self.broadcast)):
            channel.moved(devices)
        nodes = self._places.nodes[self._participants]
        new_nodes = self._places.nodes[devices]
        if (switched := new_nodes != old_nodes).any():
            switched &= np.isin(devices, self._participants)
            self._allotted_hz[self._participants[np.isin(nodes, [old_nodes[switched], new_nodes[switched]])]] = np.nan
        self._participants = self._participants[nodes >= 0]
        self._tune()

    def _sharers(self, devices: Ints) -> Ints | int:
        """Return among how many each device's cell is divided, if these are the ones that use it."""
        cells = self._places.nodes[devices]
        return np.bincount(cells)[cells] if self._radio.sharing == "frequency" and len(cells) else 1

    def _tune(self) -> None:
        fleet, topology, places, everyone = self._system.fleet, self._system.topology, self._places, self._participants
        if self.uplink:
            devices = everyone[fleet.uplink.radio[everyone]]
            allotted_hz = self._allotted_hz[devices]
            equal_hz = places.bands_hz[places.nodes[devices]] / self._sharers(devices)
            band_hz = np.where(np.isnan(allotted_hz), equal_hz, allotted_hz)
            self.uplink.tune(devices, band_hz, self._radiated_w[devices], self._block)
        if self.downlink:
            devices = everyone[fleet.downlink.radio[everyone]]
            band_hz, power_w = topology.downlinks[places.nodes[devices]].T
            sharers = self._sharers(devices)
            self.downlink.tune(devices, band_hz / sharers, power_w / sharers, self._block)
            if self.broadcast:
                self.broadcast.tune(devices, band_hz, power_w, self._block)

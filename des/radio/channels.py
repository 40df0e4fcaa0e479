"""Gives the kernel each device's radio rate in one direction, as the device fades, moves or gets a new share.

A rate that holds for a while is the device's cap in the route tables. Fading that changes with time is drawn ahead in
*windows* of many blocks, which the kernel plays as traces without waking Python. It asks for each when it needs it.
Where cells interfere, the kernel is given each link instead, and works out the rates itself.
"""

from typing import TYPE_CHECKING
from weakref import WeakSet

import numpy as np

from ...channels.interference import Noise
from ...channels.radio import BLOCK_NUMBERS
from ...core.arrays import Bools, Floats, Ints, distinct, time_for
from ..kernel.cell_members import CellMembers
from ..kernel.engine import Engine
from ..kernel.route_tables import NO_TRACE, PRIVATE
from ..program import RouteTable, Step
from ..system.system import System
from .places import Places
from .sharing import Broadcast, Medium, Sharing

if TYPE_CHECKING:  # only a run in which cells interfere loads it
    from .other_cells import OtherCells

# The blocks in a window. Their number has an effect on speed and memory, and none on the draws.
_FEWEST_BLOCKS = 8
_MOST_BLOCKS = 1024
_BLOCKS_WHILE_MOVING = 16  # few, since every step of movement voids a device's window
_DRAWS_PER_WINDOW = 1 << 16  # over all devices

_FEW_DEVICES = 256
_NO_WINDOW = -1
_NO_BLOCK = -1


class Channel:
    """The uplink or a `downlink` of all cells. Its arrays have a *row* for each device that uses it."""

    def __init__(
        self,
        engine: Engine,
        system: System,
        places: Places,
        members: CellMembers,
        sharing: Sharing,
        downlink: bool,
        other_cells: "OtherCells | None",
    ) -> None:
        fleet = system.fleet
        self.sharing = sharing
        self._engine = engine
        self._radio = system.radio
        self._node_names = system.topology.names
        self._places = places
        self._members = members
        self._is_downlink = downlink
        self._cell_bands_hz = system.topology.downlink_bands_hz if downlink else places.bands_hz
        self._other_cells = other_cells
        if other_cells:
            is_broadcast = isinstance(sharing, Broadcast)
            self._driven_route = other_cells.airspace(downlink).add_channel(is_broadcast, sharing.shares_time)
        self._route_tables: WeakSet[RouteTable] = WeakSet()

        access = fleet.downlink if downlink else fleet.uplink
        self._devices = np.flatnonzero(access.radio)
        self._medium = Medium(engine, fleet.everyone, self._devices, self._resource_name)
        count = len(self._devices)
        self._row_of = np.full(fleet.count, -1)
        self._row_of[self._devices] = np.arange(count)

        # What follows from where a device is.
        self._has_moved = np.ones(count, bool)
        self._mean_gains = np.zeros(count)
        self._fading_streams = fleet.streams[self._devices]  # `attach` turns these into the links'
        self._routes = np.zeros(count, np.int64)
        # What it was last given, and its rate on that.
        self._band_hz = np.zeros(count)
        self._most_w = np.zeros(count)
        self._power_w = np.zeros(count)  # what it radiates of that
        self._blocks = np.zeros(count, np.int64)
        self._noise = (
            Noise(np.zeros(count), np.zeros(count)) if self._radio.interference else Noise.of(self._radio.noise)
        )
        self._rates_bps = np.zeros(count)

        self.has_meters = not downlink and bool(engine.record or self._radio.errors or sharing.is_analog)

        self._windows = None
        self._blocks_per_window = 1
        self._supplied_window = _NO_WINDOW  # the latest that the kernel asked for
        fading = None if sharing.is_analog else self._radio.fading
        self._has_steady_fading = bool(fading and isinstance(fading.coherence, str))
        if fading and not isinstance(fading.coherence, str) and not other_cells:
            self._blocks_per_window = _blocks_per_window(system)
            self._window_s = self._blocks_per_window * fading.coherence
            starts_s = np.arange(self._blocks_per_window) * fading.coherence
            traces = 2 * count if self.has_meters else count  # the rates, and then the gains
            self._windows = engine.add_windows(traces, starts_s, self._window_s, self._supply_window)
        if self.has_meters:
            engine.add_meters(self._devices, self._windows.indices[count:] if self._windows else NO_TRACE)

    def serve(self, route_table: RouteTable) -> None:
        """Fill in the entries of this channel's devices in a route table, now and whenever they change."""
        self._engine.set_entries(route_table, self._devices, route=self._routes, cap=self._rates_bps)
        if self._windows:
            self._engine.set_entries(route_table, self._devices, trace=self._windows.indices[: len(self._devices)])
        self._route_tables.add(route_table)

    def steps(self, transfer: list[Step]) -> list[Step]:
        """Return a device's steps for a transfer on one of the tables that this channel serves."""
        return self.sharing.steps(self._medium, transfer)

    def note_moved(self, devices: Ints) -> None:
        """Note that devices have another position or cell. Their rates follow at the next `set_rates`."""
        self._has_moved[self._rows(devices)] = True

    def attach(self, devices: Ints) -> None:
        """Bring the devices' mean gains and routes up to date with where they are."""
        self._attach(self._rows(devices))

    def set_rates(
        self, devices: Ints, band_hz: Floats, power_w: Floats, noise: Noise, block: int, regrouped: bool
    ) -> None:
        """Give these bands and radiated powers to devices, all of which use this channel. Transfers in progress follow.

        `block` is the round's block of fading, and `regrouped` says that a cell's members have changed. Where the
        sharing couples rates, the devices must be whole cells.
        """
        rows = self._row_of[devices]
        changed = self._has_moved[rows] | (block != self._blocks[rows])
        changed |= (band_hz != self._band_hz[rows]) | (power_w != self._most_w[rows])
        if isinstance(self._noise.total_w, np.ndarray) and isinstance(self._noise.density_w_per_hz, np.ndarray):
            changed |= noise.on(band_hz) != self._noise[rows].on(band_hz)
            self._noise.total_w[rows] = noise.total_w
            self._noise.density_w_per_hz[rows] = noise.density_w_per_hz
        if self.sharing.couples_rates:
            changed[:] = regrouped or changed.any()
        if not np.count_nonzero(changed):
            return
        self._band_hz[rows] = band_hz
        self._most_w[rows] = power_w
        self._renew_rates(devices[changed], rows[changed], block)

    def _rows(self, devices: Ints) -> Ints:
        """Return the rows of those of the devices that use this channel."""
        rows = self._row_of[devices]
        return rows[rows >= 0]

    def _resource_name(self, cell: int) -> str:
        name = f"air of {self._node_names[cell]}"
        return f"downlink {name}" if self._is_downlink else name

    def _attach(self, rows: Ints) -> None:
        rows = rows[self._has_moved[rows]]
        if not len(rows):
            return
        devices = self._devices[rows]
        cells = self._places.nodes[devices]
        mean_gains, links = self._places.links(devices, cells, self._is_downlink)
        routes = self.sharing.attach(self._medium, devices, cells)
        self._mean_gains[rows] = mean_gains
        self._fading_streams.keys[rows] = self._radio.fading_streams(links).keys
        self._routes[rows] = self._driven_route if self._other_cells else PRIVATE if routes is None else routes
        self._has_moved[rows] = False
        self._blocks[rows] = _NO_BLOCK  # so that the next `set_rates` sees a change

    # Rates

    def _renew_rates(self, devices: Ints, rows: Ints, block: int) -> None:
        self._attach(rows)
        self._blocks[rows] = block
        self._power_w[rows] = self._most_w[rows]
        if self.sharing.is_analog:
            self._control_power(devices, rows)
        # With windows or other cells, the cap is not the rate, and only TCP's slow start goes by it.
        gains = self._faded_gains(rows, block) if self._has_steady_fading else self._mean_gains[rows, None]
        self._rates_bps[rows] = self._rates_on(rows, gains)[:, 0]
        if self._windows:
            self._redraw_window(rows)
        if self.has_meters:
            self._describe_links(devices, rows, gains[:, 0])
        if self._other_cells:
            self._describe_driven_links(self._other_cells, devices, rows)
        for route_table in self._route_tables:
            self._engine.set_entries(route_table, devices, route=self._routes[rows], cap=self._rates_bps[rows])
        self._engine.refresh(devices)

    def _control_power(self, devices: Ints, rows: Ints) -> None:
        most_w = self._most_w[rows]
        self._power_w[rows] = self.sharing.radiated_w(most_w, self._mean_gains[rows], self._places.nodes[devices])
        self._engine.set_duty(devices, time_for(self._power_w[rows], most_w))

    def _describe_driven_links(self, other_cells: "OtherCells", devices: Ints, rows: Ints) -> None:
        cells = self._places.nodes[devices]
        band_hz = self._band_hz[rows]
        one_watt_over_the_band = Noise(0.0, 1 / np.maximum(self._cell_bands_hz[cells], 1.0))
        other_cells.airspace(self._is_downlink).describe_links(
            isinstance(self.sharing, Broadcast),
            devices,
            power_w=self._power_w[rows],
            band_hz=band_hz,
            band_share=self.sharing.noise_w(one_watt_over_the_band, band_hz),
            noise_w=self.sharing.noise_w(self._noise[rows], band_hz),
            station=other_cells.station_of[cells],
        )

    def _describe_links(self, devices: Ints, rows: Ints, gains: Floats) -> None:
        band_hz = self._band_hz[rows]
        self._engine.describe_links(
            devices,
            gain=gains,
            power_w=self._power_w[rows],
            band_hz=band_hz,
            noise_w=self.sharing.noise_w(self._noise[rows], band_hz),
            cell=self._places.nodes[devices],
        )

    def _faded_gains(self, rows: Ints, first_block: int) -> Floats:
        """Return power gains, with a column for each block of a window."""
        blocks = first_block + np.arange(self._blocks_per_window)
        column = rows[:, None]
        return self._radio.faded_by(self._mean_gains[column], self._fading_streams[column], blocks)

    def _rates_on(self, rows: Ints, gains: Floats) -> Floats:
        column = rows[:, None]
        link_bps = self.sharing.link_bps(self._power_w[column] * gains, self._band_hz[column], self._noise[column])
        if not self.sharing.couples_rates:
            return link_bps
        return self.sharing.coupled_bps(link_bps, self._places.nodes[self._devices[rows]])

    # Windows of fading

    def _draw_window(self, rows: Ints, window: int) -> None:
        assert self._windows
        first_block = window * self._blocks_per_window % BLOCK_NUMBERS
        gains = self._faded_gains(rows, first_block)
        self._windows.fill(rows, window, self._rates_on(rows, gains))
        if self.has_meters:
            self._windows.fill(len(self._devices) + rows, window, gains)

    def _redraw_window(self, rows: Ints) -> None:
        """Void these devices' windows. A few get the present one at once, as supplying it looks at everyone at work."""
        assert self._windows
        self._windows.clear(rows)
        window = self._supplied_window
        is_present = window != _NO_WINDOW and window <= self._engine.now_s / self._window_s < window + 1
        if is_present and len(rows) <= _FEW_DEVICES:
            self._draw_window(rows, window)
        else:
            self._supplied_window = _NO_WINDOW

    def _supply_window(self, window: int) -> None:
        """Draw a window for the devices that may transfer in it. If it is asked for again, draw it for the rest."""
        assert self._windows
        engine = self._engine
        busy_actors = engine.busy()
        busy_devices = busy_actors[busy_actors < len(self._row_of)]
        rows = self._windows.lacking(self._rows(busy_devices), window)
        devices = self._devices[rows]
        in_transfer = self._in_transfer(devices)
        if window == self._supplied_window or self.sharing.couples_rates:
            sharers = self._rows(self._members.holders(self._places.nodes))
            wanted = distinct(np.append(self._windows.lacking(sharers, window), rows[in_transfer]))
        else:
            may_start = engine.may_step_before(devices, (window + 1) * self._window_s)
            wanted = rows[in_transfer | may_start]
        self._supplied_window = window
        if len(wanted):
            self._draw_window(wanted, window)
            engine.refresh(devices[in_transfer])

    def _in_transfer(self, devices: Ints) -> Bools:
        in_transfer = np.zeros(len(devices), bool)
        for route_table in self._route_tables:
            in_transfer |= self._engine.is_using(route_table, devices)
        return in_transfer


def _blocks_per_window(system: System) -> int:
    if system.settings.has_movement:
        return _BLOCKS_WHILE_MOVING
    return min(max(_DRAWS_PER_WINDOW // system.fleet.count, _FEWEST_BLOCKS), _MOST_BLOCKS)

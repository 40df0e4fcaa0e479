"""The devices' radio uplinks over time: who shares which band, and how fading moves their rates."""

import numpy as np

from ..core.arrays import Floats, Ints
from .kernel.pools import Way
from .simulation import Simulation
from .system import System

# Fading is drawn ahead in windows of many blocks, so that the kernel plays them without waking Python.
_DRAWS_PER_WINDOW, _FEWEST_BLOCKS, _MOST_BLOCKS = 1 << 16, 8, 1024


class Air:
    def __init__(self, sim: Simulation, system: System, nodes: Ints, bands_hz: Floats) -> None:
        self._sim, self._radio, self._bands_hz = sim, system.radio, bands_hz
        self._names = system.topology.names
        self.devices = np.flatnonzero(system.fleet.has_radio & (nodes >= 0))
        self._row_of = np.full(system.fleet.count, -1)
        self._row_of[self.devices] = np.arange(len(self.devices))
        self._cells = nodes[self.devices]
        self._mean_gains, self._links = system.radio_links(self.devices, self._cells)
        self._power_w = system.fleet.radio_power_w[self.devices]
        self._ways: list[Way] = []
        self._active = np.empty(0, np.int64)
        self._share_hz = np.zeros(len(self.devices))
        self._lanes: dict[str, Ints] = {"route": self._routes()}
        self._coherence = self._radio.fading.coherence if self._radio.fading else "run"
        self._windows, self._width = None, 1
        if isinstance(self._coherence, float) and (count := len(self.devices)):
            self._width = min(max(_DRAWS_PER_WINDOW // count, _FEWEST_BLOCKS), _MOST_BLOCKS)
            starts_s = np.arange(self._width) * self._coherence
            self._windows = sim.engine.add_windows(count, starts_s, self._width * self._coherence, self._supply)
            self._lanes["trace"] = self._windows.indices

    def carry(self, way: Way) -> None:
        """Take over the radio devices' lanes of a way, from the next round on."""
        way.set(self.devices, **self._lanes)
        self._ways.append(way)
        self._share_hz[:] = np.nan

    def begin_round(self, round_: int, participants: Ints) -> None:
        rows = self._row_of[participants]
        self._active = rows = rows[rows >= 0]
        cells = self._cells[rows]
        shares_hz = self._bands_hz[cells] / (np.bincount(cells)[cells] if self._radio.sharing == "frequency" else 1)
        changed = rows if self._coherence == "round" else rows[shares_hz != self._share_hz[rows]]
        self._share_hz[rows] = shares_hz
        if self._windows:
            self._windows.clear(changed)
        elif len(changed):
            rates_bps = self._rates_bps(changed, round_ - 1 if self._coherence == "round" else 0)
            for way in self._ways:
                way.set(self.devices[changed], cap=rates_bps[:, 0])

    def _routes(self) -> Ints:
        engine, (cells, cell_of) = self._sim.engine, np.unique(self._cells, return_inverse=True)
        if self._radio.sharing == "frequency":
            return np.zeros(len(self.devices), np.int64)
        airs = (engine.add_resource(1.0, f"air of {self._names[cell]}") for cell in cells)
        return np.array([engine.add_route([air], air=True) for air in airs], np.int64)[cell_of]

    def _supply(self, window: int) -> None:
        assert self._windows
        rows = self._windows.lacking(self._active, window)
        self._windows.fill(rows, window, self._rates_bps(rows, window * self._width))
        self._sim.engine.refresh(self.devices[rows])

    def _rates_bps(self, rows: Ints, first_block: int) -> Floats:
        column, blocks = rows[:, None], first_block % 2**62 + np.arange(self._width)
        gains = self._radio.faded(self._mean_gains[column], self._links[column], blocks)
        return self._radio.rate_bps(self._power_w[column] * gains, self._share_hz[column])

"""The devices' radio uplinks over time: who shares which band, and how fading moves their rates."""

import numpy as np

from ..core.arrays import Floats, Ints
from .kernel.pools import Way
from .simulation import Process, Simulation
from .system import System

# Fading is drawn ahead in windows of many blocks, so that the kernel plays them without waking Python.
_DRAWS_PER_WINDOW, _FEWEST_BLOCKS, _MOST_BLOCKS = 1 << 16, 8, 1024


class Air:
    def __init__(self, sim: Simulation, system: System, nodes: Ints, bands_hz: Floats) -> None:
        self._sim, self._radio, self._bands_hz = sim, system.radio, bands_hz
        self.devices = np.flatnonzero(system.fleet.has_radio & (nodes >= 0))
        self._row_of = np.full(system.fleet.count, -1)
        self._row_of[self.devices] = np.arange(len(self.devices))
        self._cells = nodes[self.devices]
        self._mean_gains, self._links = system.radio_links(self.devices, self._cells)
        self._power_w = system.fleet.radio_power_w[self.devices]
        self._ways: list[Way] = []
        self._active = np.empty(0, np.int64)
        self._share_hz = np.zeros(len(self.devices))
        # The block or window, and the share, that each device's rates were last worked out for.
        self._block, self._drawn_block, self._drawn_share_hz = 0, np.full(len(self.devices), -1), self._share_hz.copy()
        self._lanes: dict[str, Ints] = {"route": self._routes()}
        self._coherence = self._radio.fading.coherence if self._radio.fading else "run"
        self._window_blocks = 0
        if isinstance(self._coherence, float) and len(self.devices):
            self._window_blocks = min(max(_DRAWS_PER_WINDOW // len(self.devices), _FEWEST_BLOCKS), _MOST_BLOCKS)
            window_s = self._window_blocks * self._coherence
            starts_s = np.arange(self._window_blocks) * self._coherence
            rates_bps = np.zeros((len(self.devices), self._window_blocks))
            self._lanes["trace"], self._window = sim.engine.add_traces(starts_s, rates_bps, window_s)
            sim.process(self._fade(window_s))

    def carry(self, way: Way) -> None:
        """Take over the radio devices' lanes of a way."""
        way.set(self.devices, **self._lanes)
        self._ways.append(way)
        self._drawn_block[:] = -1

    def begin_round(self, round_: int, participants: Ints) -> None:
        rows = self._row_of[participants]
        self._active = rows = rows[rows >= 0]
        cells = self._cells[rows]
        sharers = np.bincount(cells)[cells] if self._radio.sharing == "frequency" else 1
        self._share_hz[rows] = self._bands_hz[cells] / sharers
        if self._coherence == "round":
            self._block = round_ - 1
        self._update()

    def _routes(self) -> Ints:
        engine, (cells, cell_of) = self._sim.engine, np.unique(self._cells, return_inverse=True)
        if self._radio.sharing == "frequency":
            return np.zeros(len(self.devices), np.int64)
        return np.array([engine.add_route([engine.add_resource(1.0)], air=True) for _ in cells], np.int64)[cell_of]

    def _fade(self, window_s: float) -> Process[None]:
        while True:
            yield from self._sim.tick((self._block + 1) * window_s)
            self._block += 1
            self._update()

    def _update(self) -> None:
        rows = self._active
        rows = rows[(self._drawn_block[rows] != self._block) | (self._drawn_share_hz[rows] != self._share_hz[rows])]
        if not len(rows):
            return
        self._drawn_block[rows], self._drawn_share_hz[rows] = self._block, self._share_hz[rows]
        width, column = self._window_blocks or 1, rows[:, None]
        gains = self._radio.faded(self._mean_gains[column], self._links[column], self._block * width + np.arange(width))
        rates_bps = self._radio.rate_bps(self._power_w[column] * gains, self._share_hz[column])
        if self._window_blocks:
            self._window.entries.reshape(-1, width)[rows] = rates_bps
        else:
            for way in self._ways:
                way.set(self.devices[rows], cap=rates_bps[:, 0])
        self._sim.engine.refresh(self.devices[rows])

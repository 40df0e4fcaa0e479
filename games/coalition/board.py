"""The state of a coalition game, and the ways in which it can change."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...core.arrays import Floats, Ints
from ...core.streams import Streams
from . import switching
from .model import MOST_EDGE_ROUNDS, Cells
from .records import ALTRUISTIC, DEVICE, EDGE, OFFER, PARETO, SELFISH, TERMS, UNSERVED, Records

if TYPE_CHECKING:
    from .game import CoalitionGame

_RULES = {"selfish": SELFISH, "pareto": PARETO}
# Bandwidth needs rounds and rounds need bandwidth, so one of them must be guessed first.
FIRST_ROUNDS = 5


class Accounts(NamedTuple):
    """Each device's data and utility, each edge's utility, and the cloud's."""

    data_units: Floats
    device_utility: Floats
    edge_utility: Floats
    cloud_utility: float


class Board:
    """The records that compiled code works on. `able` lists the devices with the data, speed and time to take part."""

    def __init__(self, game: "CoalitionGame", cells: Cells, edge_streams: Streams, fixed_rounds: Ints) -> None:
        count, edge_count = cells.efficiency.shape
        self.terms, self.devices, self.edges = np.zeros(1, TERMS), np.zeros(count, DEVICE), np.zeros(edge_count, EDGE)
        self.menus = np.empty((edge_count, MOST_EDGE_ROUNDS), OFFER)
        terms = {
            "interval_s": cells.interval_s,
            "model_mbit": cells.model_bits / 1e6,
            "total_mhz": game.total_bandwidth_hz / 1e6,
            "cloud_scale": game.cloud_scale / edge_count,
            "least_overhead_s": 0.0,
            "rule": _RULES.get(game.rule, ALTRUISTIC),
            "printed_switches": game.form == "printed",
            "printed_prices": game.prices == "paper" if game.prices else game.form == "printed",
            "gradient": game.bandwidth == "gradient",
        }
        self.terms[0] = tuple(terms[name] if name in terms else getattr(game, name) for name in TERMS.names or ())
        for name in game.PER_EDGE:
            self.edges[name] = getattr(game, name).draw(edge_streams.named(name))
        self.edges["unit_price"] *= game.improvement_scale
        self.edges["fixed_rounds"], self.edges["rounds"] = fixed_rounds, FIRST_ROUNDS
        self.edge_of = self.devices["edge"]
        self.edge_of[:] = UNSERVED
        self.see(cells)

    def see(self, cells: Cells) -> None:
        """Take in the devices as they now are. The board must then be allocated again."""
        self.cells, self.efficiency = cells, np.ascontiguousarray(cells.efficiency, np.float64)
        able = (cells.units_per_s > 0) & (cells.held_samples > 0) & (cells.overhead_s < cells.interval_s)
        self.able = np.flatnonzero(able)
        self.edge_of[~able] = UNSERVED
        self.devices["speed"], self.devices["overhead_s"] = cells.units_per_s, cells.overhead_s
        self.terms["least_overhead_s"] = cells.overhead_s.min()

    @property
    def arrays(self) -> tuple[Records, Records, Records, Records, Floats]:
        return self.terms, self.edges, self.menus, self.devices, self.efficiency

    def saved(self) -> tuple[Records, Records]:
        return self.edges.copy(), self.devices.copy()

    def restore(self, saved: tuple[Records, Records]) -> None:
        self.edges[:], self.devices[:] = saved

    def seat_at_best_offer(self, devices: Ints) -> None:
        self.edge_of[devices] = np.argmax(self.efficiency[devices] * self.edges["unit_price"], axis=1)

    def allocate(self, rounds: Ints | int = FIRST_ROUNDS) -> bool:
        """Divide the band and set prices, with `rounds` lowered until the floors fit. Return whether they ever do."""
        fixed = self.edges["fixed_rounds"]
        for most in range(int(np.max(rounds)), 0, -1):
            self.edges["rounds"] = np.where(fixed, fixed, np.minimum(rounds, most))
            needed_mhz = switching.floors_mhz(self.terms, self.edges, self.devices, self.efficiency)
            fits = needed_mhz < self.terms[0]["total_mhz"]
            if fits and not math.isnan(switching.allocate(self.terms, self.edges, self.menus)):
                return True
        return False

    def make_feasible(self, rounds: Ints | int = FIRST_ROUNDS) -> None:
        """Allocate. Devices that do not fit try their best channel, and are then left out, the worst first."""
        edge_of, attempt = self.edge_of, 0
        while not self.allocate(rounds):
            served = np.flatnonzero(edge_of != UNSERVED)
            slot_s = self.cells.interval_s / np.maximum(self.edges["fixed_rounds"], 1)[edge_of[served]]
            bits_per_hz = self.efficiency[served, edge_of[served]] * (slot_s - self.cells.overhead_s[served])
            worst = served[np.argsort(bits_per_hz, kind="stable")[: 1 + attempt // 16]]  # more at once, if many must go
            best_edge = np.argmax(self.efficiency[worst], axis=1)
            edge_of[worst] = np.where(edge_of[worst] == best_edge, UNSERVED, best_edge)
            attempt += 1

    def accounts(self) -> Accounts:
        count, edge_count = self.efficiency.shape
        results = np.zeros((3, max(count, edge_count)))
        cloud_utility = switching.account(self.terms, self.edges, self.devices, self.efficiency, results)
        data_units = np.maximum(results[0, :count], 0)  # a device on its edge's floor has none, give or take rounding
        return Accounts(data_units, results[1, :count], results[2, :edge_count], cloud_utility)

    def total_utility(self) -> float:
        return float(self.accounts().device_utility.sum())

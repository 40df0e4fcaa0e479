"""A coalition game in progress: its start, its sweeps of proposals, and its outcome."""

import math
from typing import TYPE_CHECKING

import numpy as np

from ...core.arrays import Ints, round_down
from ...core.streams import Streams
from . import switching
from .model import MOST_EDGE_ROUNDS, Cells, Coalitions, Switch
from .records import ALTRUISTIC, DEVICE, EDGE, OFFER, PARETO, SELFISH, TERMS, UNSERVED

if TYPE_CHECKING:
    from .game import CoalitionGame

_RULES = {"selfish": SELFISH, "pareto": PARETO}
# Bandwidth needs rounds and rounds need bandwidth, so one of them must be guessed first.
_FIRST_ROUNDS = 5
_MOST_SWEEPS, _MOST_REDRAWS, _PROPOSALS_PER_CALL = 200, 100, 100_000


class Market:
    def __init__(self, game: "CoalitionGame", cells: Cells, edge_streams: Streams, fixed_rounds: Ints) -> None:
        self._game, self._cells = game, cells
        self.efficiency = np.ascontiguousarray(cells.efficiency, np.float64)
        count, edge_count = self.efficiency.shape
        self._able = np.flatnonzero(
            (cells.units_per_s > 0) & (cells.held_samples > 0) & (cells.overhead_s < cells.interval_s)
        )
        self.terms, self.devices, self.edges = np.zeros(1, TERMS), np.zeros(count, DEVICE), np.zeros(edge_count, EDGE)
        self.menus = np.empty((edge_count, MOST_EDGE_ROUNDS), OFFER)
        terms = {
            "interval_s": cells.interval_s,
            "model_mbit": cells.model_bits / 1e6,
            "total_mhz": game.total_bandwidth_hz / 1e6,
            "cloud_scale": game.cloud_scale / edge_count,
            "least_overhead_s": cells.overhead_s.min(),
            "rule": _RULES.get(game.rule, ALTRUISTIC),
            "participation": True,
        }
        for name in TERMS.names or ():
            self.terms[name] = terms[name] if name in terms else getattr(game, name)
        self.devices["speed"], self.devices["overhead_s"] = cells.units_per_s, cells.overhead_s
        self.devices["edge"] = UNSERVED
        for name in game.PER_EDGE:
            self.edges[name] = getattr(game, name).draw(edge_streams.named(name))
        self.edges["unit_price"] *= game.improvement_scale
        self.edges["fixed_rounds"] = fixed_rounds
        self._switches: list[Switch] = []
        self._proposals = 0

    def start(self, device_streams: Streams) -> None:
        """Form the first partition. Devices that do not fit try their best channel, and are then left out."""
        able, edge_of = self._able, self.devices["edge"]
        if self._game.start == "random":
            for attempt in range(_MOST_REDRAWS):
                edge_of[able] = device_streams[able].named("start").at(attempt).uniform() * len(self.edges)
                if self._allocate():
                    return
        else:
            edge_of[able] = np.argmax(self.efficiency[able] * self.edges["unit_price"], axis=1)
        best_edge, attempt = np.argmax(self.efficiency, axis=1), 0
        while not self._allocate():
            served = np.flatnonzero(edge_of != UNSERVED)
            slot_s = self._cells.interval_s / np.maximum(self.edges["fixed_rounds"], 1)[edge_of[served]]
            ease = self.efficiency[served, edge_of[served]] * (slot_s - self._cells.overhead_s[served])
            worst = served[np.argsort(ease, kind="stable")[: 1 + attempt // 16]]
            edge_of[worst] = np.where(edge_of[worst] == best_edge[worst], UNSERVED, best_edge[worst])
            attempt += 1

    def _allocate(self) -> bool:
        for rounds in range(_FIRST_ROUNDS, 0, -1):
            self.edges["rounds"] = np.where(self.edges["fixed_rounds"], self.edges["fixed_rounds"], rounds)
            if switching.floors_mhz(self.terms, self.edges, self.devices, self.efficiency) < self.terms["total_mhz"][0]:
                total = switching.allocate(self.terms, self.edges, self.menus)
                if not math.isnan(total):
                    self._switches = [Switch(0, None, None, total)]
                    return True
        return False

    def settle(self, rng: np.random.Generator) -> bool:
        """Try every proposal in a random order, again and again. Return whether a whole sweep changed nothing."""
        proposals = (self._able[:, None] * len(self.edges) + np.arange(len(self.edges))).ravel()
        for _ in range(_MOST_SWEEPS):
            before = len(self._switches)
            rng.shuffle(proposals)
            for first in range(0, len(proposals), _PROPOSALS_PER_CALL):  # in parts, so that Ctrl-C is heard
                self.propose(proposals[first : first + _PROPOSALS_PER_CALL])
            if len(self._switches) == before:
                return True
        return False

    def propose(self, proposals: Ints) -> None:
        totals = np.full(len(proposals), np.nan)
        made = switching.propose(self.terms, self.edges, self.menus, self.devices, self.efficiency, proposals, totals)
        numbers = self._proposals + np.cumsum(~np.isnan(totals))
        for j in np.flatnonzero(np.isfinite(totals)).tolist():
            self._switches.append(
                Switch(int(numbers[j]), *divmod(int(proposals[j]), len(self.edges)), float(totals[j]))
            )
        self._proposals += made

    def outcome(self, converged: bool) -> Coalitions:
        edges, count = self.edges, len(self.devices)
        results = np.zeros((3, max(count, len(edges))))
        cloud_utility = switching.account(self.terms, edges, self.devices, self.efficiency, results)
        data_units = np.maximum(results[0, :count], 0)  # a device on its edge's floor has none, give or take rounding
        return Coalitions(
            edge_of=self.devices["edge"].copy(),
            data_units=data_units,
            samples=round_down(np.minimum(data_units * self._game.samples_per_unit, self._cells.held_samples)),
            device_utility=results[1, :count],
            bandwidth_hz=edges["band_mhz"] * 1e6,
            edge_rounds=edges["rounds"] * (edges["members"] > 0),
            price=edges["price"].copy(),
            edge_utility=results[2, : len(edges)],
            cloud_utility=cloud_utility,
            converged=converged,
            proposals=self._proposals,
            switches=tuple(self._switches),
        )

"""Gives devices a new speed, new rates and new fixed costs for each turn, where the scenario says that they vary."""

from collections.abc import Callable, Iterable
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ...core.arrays import Floats, Ints
from ...core.streams import Streams
from ..devices.fleet import Fleet
from ..devices.settings import DeviceGroup
from ..kernel.engine import Engine
from ..program import RouteTable, State
from ..variation import Factors, Variation

# What varies the steps of each state.
_VARIATIONS: dict[State, Callable[[DeviceGroup], Variation | None]] = {
    State.COMPUTE: lambda group: group.variation.speed if group.variation else None,
    State.TRANSMIT: lambda group: group.variation.uplink if group.variation else None,
    State.RECEIVE: lambda group: group.variation.downlink if group.variation else None,
    State.OVERHEAD: lambda group: group.overhead.variation if group.overhead else None,
}


class _Varied(NamedTuple):
    """What varies in one state. The arrays have an entry for every device."""

    groups: list[tuple[slice, Factors]]
    factors: Floats  # on the time of the latest turn
    last_round: Ints  # in which the device drew
    repeats: Ints  # of its draws in that round, as in edge rounds
    given_caps: WeakKeyDictionary[RouteTable, Floats]


class TurnVariation:
    """A draw follows from the device, the round and the turn within it, so rival policies meet the same ones.

    `pace` is each device's clock as a multiple of its own.
    """

    def __init__(self, engine: Engine, fleet: Fleet, seed: int, pace: Floats) -> None:
        self._engine = engine
        self._pace = pace
        self._varied: dict[State, _Varied] = {}
        for state in _VARIATIONS:
            groups = _varying_groups(fleet, seed, state)
            if groups:
                last_round = np.zeros(fleet.count, np.int64)
                repeats = np.zeros(fleet.count, np.int64)
                self._varied[state] = _Varied(groups, np.ones(fleet.count), last_round, repeats, WeakKeyDictionary())
        self.changes = 0  # of the tables' entries
        self.is_steady = not self._varied
        self.rates_vary = State.TRANSMIT in self._varied or State.RECEIVE in self._varied

    def follow(self, table: RouteTable, given_caps: Floats) -> None:
        """Vary the caps in a new table of all the devices."""
        if table.state in self._varied:
            varied = self._varied[table.state]
            varied.given_caps[table] = given_caps
            self._apply(table.state, np.flatnonzero(varied.last_round))

    def factors(self, table: RouteTable, devices: Ints) -> Floats | float:
        """Return the factors by which the devices' caps in a table are below those that the scenario gives."""
        varied = self._varied.get(table.state)
        return varied.factors[devices] if varied and table in varied.given_caps else 1.0

    def draw(self, round_: int, devices: Ints, states: Iterable[State]) -> None:
        """Draw for devices that are about to take steps in these states."""
        for state in states:
            if state in self._varied:
                self._draw(state, round_, devices)

    def _draw(self, state: State, round_: int, devices: Ints) -> None:
        varied = self._varied[state]
        for rows, factors in varied.groups:
            members = devices[(devices >= rows.start) & (devices < rows.stop)]
            if not len(members):
                continue
            repeats = (varied.repeats[members] + 1) * (varied.last_round[members] == round_)
            varied.repeats[members] = repeats
            varied.last_round[members] = round_
            varied.factors[members] = factors.draw(members - rows.start, round_, repeats)
            self._apply(state, members)

    def _apply(self, state: State, devices: Ints) -> None:
        self.changes += 1
        varied = self._varied[state]
        pace = self._pace[devices] if state is State.COMPUTE else 1.0
        for table, given_caps in varied.given_caps.items():
            self._engine.set_entries(table, devices, cap=given_caps[devices] * pace / varied.factors[devices])


def _varying_groups(fleet: Fleet, seed: int, state: State) -> list[tuple[slice, Factors]]:
    groups = []
    for name, (rows, group, streams) in zip(fleet.groups, fleet.members(), strict=True):
        variation = _VARIATIONS[state](group)
        if variation:
            common = Streams.seeded(seed).named("variation", name, state.name)
            groups.append((rows, Factors(variation, streams.named("variation", state.name), common)))
    return groups

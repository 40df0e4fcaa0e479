"""The part of the engine that keeps each actor's accounts: what it draws, what it has spent, and what was wasted."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...core.arrays import Floats, Ints
from ..program import State
from . import calls
from .base import EngineBase


class EnergyReading(NamedTuple):
    """Each array has an entry for each actor that was asked about."""

    spent_j: Floats  # since time 0
    tail_j: Floats  # the radio tail's part of that
    runs_out_s: Floats  # when the budget ran out, or will at the present power


class Totals(NamedTuple):
    """What actors' ended steps add up to. The first three have a column for each `State`.

    Idle seconds and joules are not counted: they are whatever is left of the run.
    """

    seconds: Floats
    joules: Floats
    amounts: Floats  # of work
    wasted_s: Floats
    wasted_j: Floats


class Accounts(EngineBase):
    """A stopped program's work is wasted. A finished one's is *held*, until `close_books` says if it was of use."""

    def __init__(self) -> None:
        super().__init__()
        self._meter_j = self._arrays["clock"]["meter_j"]
        self._one_reading = np.empty((3, 1))

    # What actors draw

    def set_power(self, actors: Ints, state: State, power_w: ArrayLike) -> None:
        """Set what the actors draw from now on. Idle power is set once, before they start."""
        self._arrays["accounts"]["power_w"][actors, state] = power_w
        self.refresh(actors)

    def set_amplifiers(self, actors: Ints, power_w: Floats) -> None:
        """Set what the actors draw on top of their transmit power, for the time that their bits are on the air."""
        self._arrays["amplifiers"]["power_w"][actors] = power_w
        self._arrays["tasks"]["amplified"][actors] = power_w > 0
        self.refresh(actors)

    def set_tail(self, actors: Ints, power_w: ArrayLike, duration_s: ArrayLike) -> None:
        """Make the actors draw extra power after each transfer, for this long or until their next."""
        self._arrays["tasks"]["tail_w"][actors] = power_w
        self._arrays["tasks"]["tail_s"][actors] = duration_s

    def set_budget(self, actors: Ints, budget_j: ArrayLike) -> None:
        """Make the actors' programs fail once they have used this much energy since time 0."""
        self._arrays["tasks"]["budget_j"][actors] = budget_j
        self.refresh(actors)

    def tails(self, actors: Ints) -> tuple[Floats, Floats]:
        """Return the watts and seconds of `set_tail`."""
        return self._arrays["tasks"]["tail_w"][actors], self._arrays["tasks"]["tail_s"][actors]

    def idle_power_w(self, actors: Ints) -> Floats:
        return self._arrays["accounts"]["power_w"][actors, State.IDLE]

    # What they have spent

    def book_air_time(self) -> None:
        """Bring up to now the accounts of amplifiers that send packets, which are booked only now and then."""
        senders = np.flatnonzero(self._arrays["messages"]["has_begun"])
        self.refresh(senders[self._arrays["tasks"]["amplified"][senders]])

    def read_energy(self, actors: Ints) -> EnergyReading:
        """Return the actors' energy up to now, steps in progress included."""
        readings = np.empty((3, len(actors)))
        calls.read_energy(self._arrays.state, actors, readings)
        return EnergyReading(readings[0], readings[1], readings[2])

    def runs_out_s(self, actor: int) -> float:
        """Return that part of `read_energy`, for one actor."""
        self._one_actor[0] = actor
        self._read_energy(self._arrays.state, self._one_actor, self._one_reading)
        return self._one_reading.item(2)

    @cached_property
    def _read_energy(self) -> Callable[..., None]:
        return self._direct(calls.read_energy, self._one_actor, self._one_reading)

    def read_meter_j(self) -> float:
        """Return the energy that all actors drew above idle power since the last reading. It leaves out radio tails."""
        energy_j: float = self._meter_j.item()
        self._meter_j[0] = 0.0
        return energy_j

    def totals(self, actors: Ints) -> Totals:
        accounts = self._arrays["accounts"]
        tasks = self._arrays["tasks"]
        return Totals(
            seconds=accounts["seconds"][actors],
            joules=accounts["joules"][actors],
            amounts=accounts["amount"][actors],
            wasted_s=tasks["wasted_s"][actors],
            wasted_j=tasks["wasted_j"][actors],
        )

    def finished_transfers(self, actors: range | None = None) -> int:
        """Return how many times an actor, or one of these, has finished sending or receiving."""
        steps = self._arrays["accounts"]["steps"][slice(None) if actors is None else actors]
        return int(steps[:, State.TRANSMIT].sum() + steps[:, State.RECEIVE].sum())

    # Whether it was of use

    def held(self, actors: Ints) -> tuple[Floats, Floats]:
        """Return the seconds and joules that `close_books` would decide on."""
        tasks = self._arrays["tasks"]
        return tasks["held_s"][actors], tasks["held_j"][actors]

    def close_books(self, actors: Ints, wasted: bool) -> None:
        """Decide whether the work of the actors' finished programs was of use, since this was last called for them."""
        self._close_books(self._arrays.state, np.ascontiguousarray(actors, np.int64), wasted)

    def close_book(self, actor: int, wasted: bool) -> None:
        """Like `close_books`, for one actor."""
        self._one_actor[0] = actor
        self._close_books(self._arrays.state, self._one_actor, wasted)

    @cached_property
    def _close_books(self) -> Callable[..., None]:
        return self._direct(calls.close_books, self._one_actor, True)

    def write_off(self, actors: Ints, seconds: Floats, joules: Floats, held: bool = False) -> None:
        """Count work as wasted: work that was taken to be of use, or a part of what is still `held`."""
        tasks = self._arrays["tasks"]
        tasks["wasted_s"][actors] += seconds
        tasks["wasted_j"][actors] += joules
        if held:
            tasks["held_s"][actors] -= seconds
            tasks["held_j"][actors] -= joules

"""The energy that the devices use in each round."""

from functools import partial

import numpy as np

from ...core.arrays import Floats
from ..devices.fleet import Fleet
from ..kernel.engine import Engine
from .ledger import Round, Rows
from .tails import Tails

# Reading so many devices' accounts takes about as long as one update does.
_ACCOUNTS_PER_UPDATE = 100


class RoundEnergy:
    """An asynchronous run has a round for each update, so a reading must not look at every device if it can help it.

    The kernel's meter has what all devices draw above their idle power. It knows no radio tails. With those, every
    device's account is read after all or, where rounds are too many for that, the tails are added after the run.
    """

    def __init__(self, engine: Engine, fleet: Fleet, has_packets: bool) -> None:
        self._engine = engine
        self._everyone = fleet.everyone
        self._has_packets = has_packets
        self._reads_accounts = fleet.any_has(lambda group: group.power.tail_w)
        self._tails: Tails | None = None
        self._idle_w = float(engine.idle_power_w(fleet.everyone).sum())
        self._spent_j = 0.0
        self._added_j = 0.0

    def expect_rounds_of(self, updates: int) -> None:
        """Hear how many updates a round has, before any turn is described."""
        if self._reads_accounts and len(self._everyone) > _ACCOUNTS_PER_UPDATE * updates:
            self._reads_accounts = False
            self._tails = Tails(self._engine, self._everyone)

    def add_j(self, energy_j: float) -> None:
        """Count energy that the kernel has not seen into the next reading."""
        self._added_j += energy_j

    def read_j(self, length_s: float) -> float:
        """Return the energy since the last reading, which was this long ago."""
        if self._has_packets:
            self._engine.book_air_time()
        if self._reads_accounts:
            before_j = self._spent_j
            self._spent_j = float(self._engine.read_energy(self._everyone).spent_j.sum())
            energy_j = self._spent_j - before_j + self._added_j
        else:
            energy_j = self._engine.read_meter_j() + self._idle_w * length_s + self._added_j
        self._added_j = 0.0
        return energy_j if energy_j > 0 else 0.0

    def correct(self, rounds: Rows[Round], empty_at_s: Floats) -> None:
        """Take out the idle energy that devices did not draw once they were empty, and add any tails that are owed.

        `empty_at_s` is NaN for the other devices.
        """
        empty = np.flatnonzero(empty_at_s < np.inf)
        if self._reads_accounts or not (len(empty) or self._tails) or not rounds:
            return
        in_rounds_j = partial(_in_rounds_j, np.array(rounds.column("end_s")), np.array(rounds.column("round_s")))
        undrawn_j = in_rounds_j(self._engine.idle_power_w(empty), empty_at_s[empty])
        energy_j = np.array(rounds.column("energy_j")) - undrawn_j
        if self._tails:
            energy_j += in_rounds_j(*self._tails.changes(empty_at_s))
        rounds.set_column("energy_j", np.maximum(energy_j, 0.0).tolist())


def _in_rounds_j(ends_s: Floats, lengths_s: Floats, power_w: Floats, from_s: Floats) -> Floats:
    """Return each round's energy, of powers that are drawn from these times on."""
    count = len(ends_s)
    first_round = np.searchsorted(ends_s, from_s)
    rest_s = np.append(ends_s, 0)[first_round] - from_s
    in_first_round_j = np.bincount(first_round, power_w * rest_s, count + 1)[:-1]
    from_before_w = np.bincount(first_round + 1, power_w, count + 2).cumsum()[:-2]
    return np.asarray(in_first_round_j + from_before_w * lengths_s)

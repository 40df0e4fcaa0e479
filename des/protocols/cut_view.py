"""What a policy for cuts sees: the devices, the cuts that each can take, and how long a turn would be at each."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ...core.arrays import Bools, Floats, Ints
from ...core.errors import quoted
from ...core.streams import Streams
from ..view import View
from .cut_turns import CutTurns

if TYPE_CHECKING:  # they need the compiled kernel, and checking a scenario does not
    from ..state import RunState
    from ..work.turns import Turn


class CutView(View):
    """The devices that are online. Tables have a row for each, and a column for each of `cuts`.

    What a plain view tells of a turn, such as `compute_s`, holds at the shallowest cut; `at` gives it for any.
    """

    def __init__(
        self, run: "RunState", devices: Ints, turns: CutTurns, choices: Ints, last_cuts: Ints, sharers: int
    ) -> None:
        super().__init__(run, turns.at_each_cut[0], devices)
        self.cuts = turns.options.cuts
        self.allowed: Bools = turns.options.allowed.take(devices, axis=0)  # by the device's memory, and its own `cut`
        self.last_cuts = last_cuts[devices]  # 0 before its first
        self._turns = turns
        self._choices = choices  # every device's position in `cuts`
        self._sharers = sharers

    def at(self, cut: ArrayLike) -> View:
        """Return the view of these devices at one of `cuts`, or at one for each."""
        return View(self._run, self.turn_at(self.devices, cut), self.devices)

    @property
    def round_s(self) -> Floats:
        """The time of a turn, on the channel as it is now and an equal share of every cell, link and server.

        Those are shared among all these devices, or as many as the protocol selects.
        """
        return self._by_cut_s.T.copy()

    @cached_property
    def _by_cut_s(self) -> Floats:
        radio_bps, _ = self.shared_radio_bps(self._sharers)
        turns = self._turns.at_each_cut
        return np.array([turn.shared_estimate(self.devices, self._sharers, radio_bps).turn_s for turn in turns])

    @property
    def streams(self) -> Streams:
        """A random stream for each device, new with each round."""
        return self._fleet.streams[self.devices].named("cut").at(self.round)

    def name_of(self, position: int) -> str:
        return quoted(self._fleet.name_of(self.devices[position]))

    # For the runtime

    def turn_at(self, devices: Ints, cut: ArrayLike) -> "Turn":
        cuts = np.asarray(cut)
        positions = self.positions_of(cuts)
        if cuts.shape not in ((), devices.shape) or np.count_nonzero(self.cuts[positions] != cuts):
            raise ValueError(f"`at` takes one of the cuts {self.cuts.tolist()}, or one for each device of the view")
        if not cuts.ndim:
            return self._turns.at_each_cut[positions.item()]
        choices = self._choices.copy()
        choices[devices] = positions
        return self._turns.turn(choices)

    def positions_of(self, cuts: Ints) -> Ints:
        """Return where these are in `cuts`. One that is not there gets the position of another."""
        return np.asarray(self.cuts[:-1].searchsorted(cuts))

    def barred(self, devices: Ints, cuts: Ints) -> Ints:
        """Return the places of those devices that cannot take their cuts."""
        positions = self.positions_of(cuts)
        is_allowed = (self.cuts[positions] == cuts) & self._turns.options.allowed[devices, positions]
        return np.flatnonzero(~is_allowed)

    def why_barred(self, device: int, cut: int) -> str:
        options = self._turns.options
        if cut not in self.cuts:
            return f"the run has only the cuts {self.cuts.tolist()}"
        is_given = options.given[device, self.cuts.tolist().index(cut)]
        cause = "that is too much for its `memory`" if is_given else "its own `cut`, or `choose_cut.among`, bars that"
        return f"{cause}, and it can take only {self.cuts[options.allowed[device]].tolist()}"

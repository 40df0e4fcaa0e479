"""The view of a stepped run whose protocol has `choose_cut`."""

from collections.abc import Callable

from numpy.typing import ArrayLike

from ..core.arrays import Bools, Floats, Ints
from .incentives.market import Market
from .protocols.cut_view import CutView
from .view import View
from .work.turns import Turn


class ViewWithCuts(View):
    """A selector's view, with each device at the cut that the scenario's policy gave it, and what that policy saw.

    The policy was `asked` about these devices, and about more if the round has had to wait for one.
    """

    def __init__(self, plain: View, asked: CutView, view_of: Callable[[Turn, Ints], View]) -> None:
        vars(self).update(vars(plain))
        self.cuts = asked.cuts
        self._asked = asked
        self._view_of = view_of

    @property
    def allowed(self) -> Bools:
        return self._asked.allowed[self._rows]

    @property
    def last_cuts(self) -> Ints:
        return self._asked.last_cuts[self._rows]

    @property
    def round_s(self) -> Floats:
        return self._asked.round_s[self._rows]

    def at(self, cut: ArrayLike) -> View:
        """Return what a selector or a game would see of these devices at one of `cuts`, or at one for each."""
        return self._view_of(self._asked.turn_at(self.devices, cut), self.devices)

    @property
    def _rows(self) -> Ints | slice:
        return slice(None) if len(self) == len(self._asked) else self._asked.devices.searchsorted(self.devices)


class MarketWithCuts(ViewWithCuts, Market):
    """The same, with a game that hires in each round."""

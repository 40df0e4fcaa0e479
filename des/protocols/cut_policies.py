"""Policies that give each device its cut, as a round of split learning begins."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated

import numpy as np
from numpy.typing import ArrayLike

from ...core.arrays import Ints
from ...core.errors import refusal
from ...core.params import Params, setting
from ...core.readers import ListOf, Whole
from ...core.registry import Registry

if TYPE_CHECKING:  # a view needs the compiled kernel, and checking a scenario does not
    from .cut_view import CutView

_KEY = ("protocol", "choose_cut")
_LONGEST_S = np.finfo(float).max


class CutPolicy(Params):
    """It is asked before the selector, a game and the allocator, which then see each device at its cut."""

    kind: str = ""
    among: Annotated[tuple[int, ...], ListOf(Whole(1), "[1, 2, 4]")] | None = setting(
        None, about="The cuts to choose from. Default: all that the model, or `workload.cuts`, has."
    )

    @abstractmethod
    def choose(self, view: "CutView") -> ArrayLike:
        """Return a cut for each device of the view, or one for all. It must be `allowed`."""

    def chosen(self, view: "CutView") -> Ints:
        """Return the position in the view's `cuts` of each cut that `choose` picks."""
        cuts = np.asarray(self.choose(view))
        if cuts.shape not in ((), (len(view),)) or cuts.dtype.kind not in "iu":
            raise refusal(_KEY, f"must return a whole number for each of the view's {len(view):,} devices")
        if not cuts.ndim:
            cuts = np.full(len(view), cuts)
        barred = view.barred(view.devices, cuts)
        if len(barred):
            first = barred.item(0)
            problem = f"gave {view.name_of(first)} the cut {cuts[first]} in round {view.round}"
            reason = view.why_barred(view.devices[first], cuts[first])
            raise refusal(_KEY, f"{problem}, but {reason}; keep to `view.allowed`")
        return view.positions_of(cuts)


CUT_POLICIES = Registry[CutPolicy](CutPolicy)


@CUT_POLICIES.register
class FastestCut(CutPolicy):
    """Each device gets the cut within its memory at which it expects to finish first, and the shallowest in a tie.

    On equal shares of every cell, link and server, a device's time depends on its own cut alone, so this minimises the
    round. Leaves out that a device gets more than its share while the others do something else.
    """

    kind: str = "fastest"

    def choose(self, view: "CutView") -> Ints:
        finite_s = np.minimum(view.round_s, _LONGEST_S)  # one that could never finish needs a cut too
        return np.asarray(view.cuts[np.where(view.allowed, finite_s, np.inf).argmin(axis=1)])

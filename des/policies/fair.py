"""Proportional fair selection."""

from typing import TYPE_CHECKING, ClassVar

import numpy as np

from ...core.arrays import Floats, Ints
from ..selection import SELECTORS, Selector, Standing, by_turn, lowest

if TYPE_CHECKING:
    from ..view import View


@SELECTORS.register
class ProportionalFair(Selector):
    """Those whose SNR is highest against its own mean (Yang, Liu, Quek and Poor, 2020).

    That ratio is the fading's gain now, so near and far devices are chosen equally often: each of K a K-th of the time,
    at a mean gain of 1 + 1/2 + ... + 1/K under Rayleigh. A steady link has the ratio 1, and ties go in turn.
    """

    standing: ClassVar[Standing | None] = Standing(lambda view: -view.relative_gains, lambda view: view.draw_ranks)
    kind: str = "proportional-fair"

    def choose(self, view: "View", count: int) -> Ints:
        return lowest(self._scores(view), count)

    def _scores(self, view: "View") -> Floats:
        ranks = np.empty(len(view))
        ranks[np.lexsort((view.draw_ranks, by_turn(view), -view.relative_gains))] = np.arange(len(view))
        return ranks

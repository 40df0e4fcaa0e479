"""Who takes part in a round."""

from abc import abstractmethod

import numpy as np

from ..core.arrays import Ints
from ..core.params import Params, setting
from ..core.readers import Count
from ..core.registry import Registry
from ..core.streams import Streams


class Selector(Params):
    kind: str = ""
    count: Count = setting(about="How many devices take part in each round.")

    @abstractmethod
    def choose(self, candidates: Ints, streams: Streams, round_: int) -> Ints:
        """Return some of the candidates, in device order. `streams` has one stream for each candidate."""


SELECTORS = Registry[Selector](Selector, default="random")


@SELECTORS.register
class RandomSelector(Selector):
    """A uniformly random set, drawn afresh each round."""

    kind: str = "random"

    def choose(self, candidates: Ints, streams: Streams, round_: int) -> Ints:
        if self.count >= len(candidates):
            return candidates
        lots = streams.named("selection").at(round_).keys
        return np.sort(candidates[np.argpartition(lots, self.count)[: self.count]])

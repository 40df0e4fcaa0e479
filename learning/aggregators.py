"""How a server or an edge merges its devices' updates."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated

import numpy as np

from ..core.arrays import round_down
from ..core.params import Params, setting
from ..core.readers import Number
from ..core.registry import Registry

if TYPE_CHECKING:
    from torch import Tensor


class Aggregator(Params):
    """Any but the weighted mean holds all of an aggregation's updates in memory. Buffers always get that mean."""

    kind: str = ""

    @abstractmethod
    def merge(self, updates: "Tensor", samples: "Tensor") -> "Tensor":
        """Return the change to the weights, from one row of changes and one count of samples for each device."""


AGGREGATORS = Registry[Aggregator](Aggregator)


@AGGREGATORS.register
class WeightedMean(Aggregator):
    """Each update weighs as much as the samples it was trained on."""

    kind: str = "mean"

    def merge(self, updates: "Tensor", samples: "Tensor") -> "Tensor":
        return samples @ updates / samples.sum()


def _middle(updates: "Tensor", dropped: int) -> "Tensor":
    dropped = min(dropped, (len(updates) - 1) // 2)
    return updates.sort(0).values[dropped : len(updates) - dropped].mean(0)


@AGGREGATORS.register
class Median(Aggregator):
    """The median of each coordinate, unweighted (Yin et al., 2018). Of an even number, the middle two's mean."""

    kind: str = "median"

    def merge(self, updates: "Tensor", samples: "Tensor") -> "Tensor":
        return _middle(updates, len(updates))


@AGGREGATORS.register
class TrimmedMean(Aggregator):
    """The unweighted mean of each coordinate without its extremes (Yin et al., 2018)."""

    kind: str = "trimmed-mean"
    trim: Annotated[float, Number(most=0.5)] = setting(0.1, about="The share dropped at each end, rounded down.")

    def merge(self, updates: "Tensor", samples: "Tensor") -> "Tensor":
        return _middle(updates, int(round_down(np.array(self.trim * len(updates)))))

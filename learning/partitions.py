"""Dealing the training samples to the devices. Parts are disjoint, and each has exactly its device's `samples`."""

from abc import abstractmethod

import numpy as np

from ..core.arrays import Ints, groups
from ..core.params import Params, setting
from ..core.readers import Positive
from ..core.registry import Registry
from ..core.streams import Streams


class Partition(Params):
    kind: str = ""

    @abstractmethod
    def deal(self, labels: Ints, counts: Ints, streams: Streams) -> Ints:
        """Return the rows of the data that each device holds, one device after the other, each in random order."""


PARTITIONS = Registry[Partition](Partition)


@PARTITIONS.register
class Even(Partition):
    """Every device draws from the whole data set."""

    kind: str = "iid"

    def deal(self, labels: Ints, counts: Ints, streams: Streams) -> Ints:
        return streams.generator().permutation(len(labels))[: counts.sum()]


@PARTITIONS.register
class Dirichlet(Partition):
    """Each device draws its mix of classes from Dir(alpha) (Hsu, Qi and Brown, 2019).

    When a class runs out, the rest of that device's samples follow its mix of the classes that are left.
    """

    kind: str = "dirichlet"
    alpha: Positive = setting(about="Each class's concentration: 0.1 gives a device few classes, 100 all alike.")

    def deal(self, labels: Ints, counts: Ints, streams: Streams) -> Ints:
        rng = streams.generator()
        piles = [rng.permutation(rows) for _, rows in groups(labels)]
        left, parts = np.array([len(pile) for pile in piles]), [labels[:0]] * len(counts)
        for device in rng.permutation(np.flatnonzero(counts)):  # so that no place in the file always gets the remains
            # Gamma(a) is Gamma(a + 1) U^(1 / a). In logarithms that survives a tiny alpha.
            log_mix = np.log(rng.gamma(self.alpha + 1, size=len(piles))) - rng.exponential(size=len(piles)) / self.alpha
            taken = np.zeros_like(left)
            while missing := counts[device] - taken.sum():
                available = np.where(taken < left, log_mix, -np.inf)
                mix = np.exp(available - available.max())
                taken = np.minimum(taken + rng.multinomial(missing, mix / mix.sum()), left)
            left -= taken
            rows = [pile[start : start + size] for pile, start, size in zip(piles, left, taken, strict=True)]
            parts[device] = rng.permutation(np.concatenate(rows))
        return np.concatenate(parts)

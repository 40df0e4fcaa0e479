"""The clients' game: each gives data, and gets the reward's share that its data is of the total.

Client n's `cost` is H_n / psi_n, the reward that one more sample must bring it, and its `cap` is the data it holds.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Floats


@dataclass(frozen=True)
class Equilibrium:
    """The total at one reward, and its *regime*: who is interior (neither out nor capped) and who is capped."""

    reward: float
    total: float
    interior: int
    interior_cost: float
    capped: int
    capped_samples: float

    def contributions(self, cost: Floats, cap: Floats) -> Floats:
        return np.clip(_wanted(self.total, cost / self.reward), 0, cap)


def _wanted(total: float, relative_cost: Floats) -> Floats:
    """Return what each client would give, without bounds, were this the total (eq. 25)."""
    return total * (1 - total * relative_cost)


def equilibrium(cost: Floats, cap: Floats, reward: float) -> Equilibrium:
    """Return the unique Nash equilibrium, exactly, in O(N log N). Needs two or more clients, all with positive caps.

    The clients' shares of a total x add up to less as x grows, and change form only where a client drops out or meets
    its cap. Between the two such points where the sum passes 1, it is a quadratic.
    """
    relative = cost / reward
    with np.errstate(divide="ignore", invalid="ignore"):
        root = 1 + np.sqrt(1 - 4 * relative * cap)
        points = np.concatenate([1 / relative, 2 * cap / root, root / (2 * relative)])
    points = np.sort(points[np.isfinite(points)])

    def passed(x: float) -> bool:
        # The margin matters where one client's data costs nothing. Its share is then 1 over a whole range of totals,
        # of which the least is the limit of small costs.
        return bool(np.minimum(np.maximum(_wanted(x, relative), 0), cap).sum() <= x * (1 + 1e-14))

    at = bisect_left(points, True, key=passed)
    low = float(points[at - 1]) if at else 0.0
    high = float(points[at]) if at < len(points) else 2 * float(cap.sum()) + low
    wanted = _wanted((low + high) / 2, relative)
    capped = wanted >= cap
    interior = (wanted > 0) & ~capped
    count, summed, held = int(interior.sum()), float(cost[interior].sum()), float(cap[capped].sum())
    total = high if count else held
    if summed:
        total = (count - 1 + math.sqrt((count - 1) ** 2 + 4 * summed * held / reward)) * reward / (2 * summed)
    return Equilibrium(reward, min(max(total, low), high), count, summed, int(capped.sum()), held)

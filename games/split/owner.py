"""The owner's choice of reward at one cut."""

import heapq
import math
from collections.abc import Callable
from dataclasses import dataclass

from ...core.arrays import Floats
from .clients import Equilibrium, equilibrium


@dataclass(frozen=True)
class Owner:
    """The part of eq. 2 that depends on the reward: tau_1 ln(1 + x / d_req) - R."""

    data_weight: float
    required_samples: float

    def gain(self, total: float, reward: float) -> float:
        return self.data_weight * math.log1p(total / self.required_samples) - reward


Peak = Callable[[Owner, Equilibrium, Equilibrium], float]


def best_reward(
    owner: Owner, cost: Floats, cap: Floats, low: float, high: float, peak: Peak | None = None
) -> Equilibrium:
    """Return the equilibrium at the best reward from `low` to `high`.

    The gain is concave within a regime, but a client that enters late can give it a second peak. So ranges are halved
    until each lies in one regime, where `peak` (by default a root) finds its top, or cannot beat the best so far.
    """

    def at(reward: float) -> Equilibrium:
        return equilibrium(cost, cap, reward)

    def gain(point: Equilibrium) -> float:
        return owner.gain(point.total, point.reward)

    def queue(left: Equilibrium, right: Equilibrium) -> None:
        if right.reward > left.reward * (1 + 1e-14):
            heapq.heappush(ranges, (-_most_gain(owner, left, right), left.reward, left, right))

    ranges: list[tuple[float, float, Equilibrium, Equilibrium]] = []
    ends = at(low), at(high)
    best = max(ends, key=gain)
    queue(*ends)
    while ranges and -ranges[0][0] >= gain(best):
        _, _, left, right = heapq.heappop(ranges)
        if (left.interior, left.capped) == (right.interior, right.capped):
            point = at((peak or _peak)(owner, left, right))
        else:
            point = at(math.sqrt(left.reward * right.reward))
            queue(left, point)
            queue(point, right)
        best = max(best, point, key=gain)
    return best


def _most_gain(owner: Owner, left: Equilibrium, right: Equilibrium) -> float:
    """Bound the gain between two rewards: the total never falls, and never grows faster than the reward."""
    per_reward = left.total / left.reward
    reward = min(owner.data_weight - owner.required_samples / per_reward, right.reward, right.total / per_reward)
    reward = max(reward, left.reward)
    return owner.gain(per_reward * reward, reward)


def _peak(owner: Owner, left: Equilibrium, right: Equilibrium) -> float:
    """Return the best reward within one regime, where a total x takes the reward s x^2 / ((m - 1) x + K)."""
    rivals, summed, held = left.interior - 1, left.interior_cost, left.capped_samples

    def rising(x: float) -> bool:
        marginal_reward = summed * x * (rivals * x + 2 * held) / (rivals * x + held) ** 2
        return owner.data_weight / (owner.required_samples + x) > marginal_reward

    low, high = left.total, right.total
    if not summed or not rising(low):
        return left.reward
    if rising(high):
        return right.reward
    while low < (middle := (low + high) / 2) < high:
        low, high = (middle, high) if rising(middle) else (low, middle)
    return min(max(summed * low**2 / (rivals * low + held), left.reward), right.reward)

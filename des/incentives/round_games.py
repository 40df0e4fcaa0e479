"""Games that are played as each round begins, under any protocol: who takes part, with how much data, for what pay."""

from abc import abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...core.arrays import Bools, Floats
from ...core.params import setting
from ...core.readers import Count, NotNegative, Positive, Word
from ...games.auction import reverse_auction
from ...games.base import GAMES, Game
from ...games.split.owner import Owner

if TYPE_CHECKING:  # a market needs the compiled kernel, and checking a scenario does not
    from .market import Market


class Deal(NamedTuple):
    """An entry for each device of the market. One with no `samples` stays out; amounts round down.

    `pay` is in units of reward, and is due whether or not the update arrives. `results` are numbers that become
    columns of the rounds' table.
    """

    samples: ArrayLike
    pay: ArrayLike
    results: Mapping[str, float] = MappingProxyType({})


class RoundGame(Game):
    """The base of a game that makes a deal in every round."""

    # Whether devices decide by their costs, so that each needs a `reward_value`.
    needs_costs: ClassVar[bool] = False
    data_weight: NotNegative = setting(0, about="What data is worth to the owner, as in the split game.")
    required_samples: Positive = setting(2000, about="The data in a round at which returns start to diminish.")

    @abstractmethod
    def deal(self, market: "Market") -> Deal: ...

    def benefit(self, samples: int, rounds: int) -> float:
        """Return what a round's model is worth to the owner: its part of tau_1 ln(1 + samples / d_req)."""
        return Owner(self.data_weight, self.required_samples).gain(samples, reward=0.0) / rounds


class _Procurement(RoundGame):
    """The owner buys each device's data whole, or not at all."""

    needs_costs: ClassVar[bool] = True
    count: Count | None = setting(None, about="The most devices in a round. They reckon on sharing with so many.")

    def _can_deliver(self, market: "Market") -> Bools:
        """Return who expects to finish before the deadline, and on its battery."""
        forecast = market.forecast(sharers=self.count)
        return (forecast.time_s <= market.deadline_s) & (forecast.energy_j <= market.battery_j)

    def _deal_at(self, market: "Market", pay: Floats) -> Deal:
        """Return the deal with those whose `pay` is not NaN. Their pay above their costs is the information rent."""
        is_hired = ~np.isnan(pay)
        rent = (pay - market.forecast(sharers=self.count).cost)[is_hired].sum()
        return Deal(market.samples * is_hired, np.where(is_hired, pay, 0.0), {"information_rent": float(rent)})


@GAMES.register
class Auction(_Procurement):
    """A truthful reverse auction in each round, within a budget. `games/auction.py` has the rule."""

    kind: str = "auction"
    budget: Positive = setting(about="The most that the owner pays in a round. What is left is not carried over.")
    value: Annotated[Literal["samples", "equal"], Word("samples", "equal")] = setting(
        "samples", about="What a device is worth to the owner: its samples, or as much as any other."
    )

    def bids(self, market: "Market") -> Floats:
        """Return the least pay that each device asks. Bidding its cost is the best that it can do."""
        return market.forecast(sharers=self.count).cost

    def deal(self, market: "Market") -> Deal:
        values = market.samples if self.value == "samples" else np.ones(len(market))
        bids = np.where(self._can_deliver(market), self.bids(market), np.inf)
        order = market.shuffled()  # for ties
        pay = np.empty(len(market))
        pay[order] = reverse_auction(bids[order], values[order].astype(float), self.budget, self.count)
        return self._deal_at(market, pay)


@GAMES.register
class FlatPrice(_Procurement):
    """The owner posts one price for a sample, and those whose cost it covers take part.

    Where more are willing than `count` or `budget` allows, they are taken in a random order, until one does not fit.
    """

    kind: str = "flat-price"
    price: Positive = setting(about="The pay for each of a device's samples, in each round.")
    budget: Positive | None = setting(None, about="The most that the owner pays in a round.")

    def deal(self, market: "Market") -> Deal:
        offered = self.price * market.samples
        most = self.budget or np.inf
        is_willing = self._can_deliver(market) & (market.forecast(sharers=self.count).cost <= offered)
        order = market.shuffled() if self.count or self.budget else np.arange(len(market))
        queue = order[(is_willing & (offered <= most))[order]][: self.count]
        hired = queue[np.cumsum(offered[queue]) <= most * (1 + 1e-12)]
        pay = np.full(len(market), np.nan)
        pay[hired] = offered[hired]
        return self._deal_at(market, pay)

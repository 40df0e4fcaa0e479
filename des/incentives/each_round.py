"""The mechanism of a `RoundGame`. It shows the game a market as each round begins, and holds it to its deal."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ...core.arrays import Floats, Ints, distinct, round_down
from ...core.errors import Mistake, quoted, refusal
from ..accounting.payments import Terms
from ..protocols.asynchronous import Asynchronous
from ..protocols.base import Protocol
from ..runtime.mechanism import Hired, Resize
from .base import GameMechanism, check_reward_value
from .market import Market
from .round_games import Deal, RoundGame

if TYPE_CHECKING:  # these need numba, and checking a scenario does not
    from ..runtime.models import Contents
    from ..state import RunState
    from ..work.turns import Turn

_KEY = ("game",)


class RoundMechanism(GameMechanism[RoundGame, Protocol]):
    game_class = RoundGame
    protocol_class = Protocol
    title: ClassVar[str] = "a game in each round"
    hires = True
    pays = True
    dealer: Callable[[Market], Deal] | None = None  # takes the game's place in a round of a stepped run

    @property
    def needs_rounds(self) -> bool:
        """The owner's benefit is spread over the rounds."""
        return bool(self.game.data_weight) or type(self.game).benefit is not RoundGame.benefit

    @cached_property
    def _owed(self) -> list[tuple[Ints, Floats]]:
        """The devices and pay of the round in progress. A protocol may begin it more than once."""
        return []

    @cached_property
    def _results(self) -> dict[str, float]:
        return {}

    def hire(self, run: "RunState", turn: "Turn", candidates: Ints, resize: Resize) -> Hired:
        if not len(candidates):
            return Hired(candidates, candidates)
        market = Market(run, turn, candidates, self.protocol, resize)
        deal = (self.dealer or self.game.deal)(market)
        samples, pay = checked_deal(deal, market)
        is_hired = samples > 0
        is_owed = is_hired | (pay != 0)
        self._owed.append((candidates[is_owed], pay[is_owed]))
        for name, value in deal.results.items():
            self._results[name] = self._results.get(name, 0.0) + float(value)
        return Hired(candidates[is_hired], samples[is_hired])

    def terms(self, run: "RunState", joined: Ints, contents: "Contents") -> Terms:
        benefit = self.game.benefit(contents.samples, self.protocol.rounds or 1)
        if len(self._owed) == 1:
            return Terms(*self._owed.pop(), benefit)
        payees = np.concatenate([joined[:0], *(devices for devices, _ in self._owed)])
        amounts = np.concatenate([[], *(pay for _, pay in self._owed)])
        self._owed.clear()
        devices = distinct(payees)
        pay = np.bincount(np.searchsorted(devices, payees), amounts, len(devices)).astype(np.float64)
        return Terms(devices, pay, benefit)

    def settle_round(self, run: "RunState", used: Ints) -> dict[str, float]:
        results = dict(self._results)
        self._results.clear()
        account = run.ledger.account
        assert account
        account.summed_columns += [name for name in results if name not in account.summed_columns]
        return results

    def conflicts(self) -> Iterable[Mistake]:
        if isinstance(self.protocol, Asynchronous) and self.protocol.select:
            yield Mistake(("protocol", "select"), "in an asynchronous run, the game chooses who works next; remove it")
        if self.game.needs_costs:
            yield from self.scenario.each_group(check_reward_value)


def checked_deal(deal: Deal, market: Market) -> tuple[Ints, Floats]:
    """Return each device's samples and pay, or refuse the deal."""
    if not isinstance(deal, Deal):
        raise refusal(_KEY, f"`deal` must return a `Deal`, not {type(deal).__name__}")
    for name, value in deal.results.items():
        if np.ndim(value) or np.asarray(value).dtype.kind not in "biuf":
            raise refusal(_KEY, f"its result {quoted(name)} must be one number for the round")
    return _checked_samples(deal.samples, market), _one_each("pay", deal.pay, market)


def _one_each(name: str, given: ArrayLike, market: Market) -> Floats:
    values = np.asarray(given, np.float64)
    if values.shape not in ((), (len(market),)) or np.count_nonzero(~np.isfinite(values)):
        wanted = f"a finite number for each of the market's {len(market):,} devices"
        raise refusal(_KEY, f"`{name}` must have {wanted}, and has not in round {market.round}")
    return values if values.ndim else np.full(len(market), values)


def _checked_samples(given: ArrayLike, market: Market) -> Ints:
    if np.asarray(given).dtype == bool:
        raise refusal(_KEY, "`samples` must be amounts, not yes or no; multiply by `market.samples`")
    samples = round_down(_one_each("samples", given, market))
    held = market.samples
    if np.count_nonzero((samples < 0) | (samples > held)):
        problem = f"`samples` must be from 0 to `market.samples`, and is not in round {market.round}"
        raise refusal(_KEY, f"{problem}; use `np.clip`")
    is_part = (samples > 0) & (samples < held)
    if np.count_nonzero(is_part) and market.trains_by_steps[is_part].any():
        raise refusal(_KEY, "buys only some of a device's samples, but `steps` go through all of them; use `epochs`")
    return samples

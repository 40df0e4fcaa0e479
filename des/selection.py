"""Selectors: the policies that choose who takes part in a round."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Floats, Ints, distinct, groups
from ..core.errors import Mistake, refusal
from ..core.params import Params, setting
from ..core.plugins import is_own
from ..core.readers import Count, Word
from ..core.registry import Registry

if TYPE_CHECKING:  # a view needs the compiled kernel, and checking a scenario does not
    from .view import View


class Standing(NamedTuple):
    """How a built-in selector chooses one device, so that an asynchronous run need not show it all each time.

    It takes the lowest of the `scores`, which change only as channels do. Ties go in device order or, if there is a
    `first_order`, in turn: first to those that were never chosen, in that order.
    """

    scores: Callable[["View"], Floats] | None  # None if all are equal
    first_order: Callable[["View"], Ints] | None = None
    is_expected_time: bool = False  # which also has the wait for a contact, and the cost of a first turn


class Selector(Params):
    """One that `draws_by_data` favours devices with more, so their updates must not also weigh more.

    One that `orders_turns` returns its choice in the order in which they are to upload, under `radio.sharing: turns`.
    """

    draws_by_data: ClassVar[bool] = False
    # For the checks of a scenario. A run finds out by itself whether losses are read.
    reads_losses: ClassVar[bool] = False
    needs_rounds: ClassVar[bool] = False
    orders_turns: ClassVar[bool] = False
    standing: ClassVar[Standing | None] = None  # it does not hold for a user's subclass
    kind: str = ""
    count: Count = setting(about="How many devices take part at a time.")
    per: Annotated[Literal["network", "cell"], Word("network", "cell")] = setting(
        "network", about="Whether `count` is for all the devices, or for those of each node."
    )

    @abstractmethod
    def choose(self, view: "View", count: int) -> Ints:
        """Return the positions in the view of at most `count` devices, which is at most the number there are."""

    def chosen(self, view: "View", count: int) -> Ints:
        """Return the devices that `choose` picks: in device order, unless it `orders_turns`."""
        if self.per != "cell":
            return self._checked(view, count)
        scores = None if is_own(self) else self._scores(view)
        if scores is None:
            chosen = np.concatenate([self._checked(view.only(members), count) for _, members in groups(view.cells)])
            return chosen if self.orders_turns else np.sort(chosen)
        return view.devices[_lowest_in_each(scores, view.cells, count)]

    def _scores(self, view: "View") -> NDArray[Any] | None:
        """Return scores, if `choose` takes the lowest of such. All cells can then choose at once."""
        return None

    def _checked(self, view: "View", count: int) -> Ints:
        positions = np.asarray(self.choose(view, min(count, len(view))))
        ordered = _valid_in_order(positions, count, len(view))
        if ordered is None:
            wanted = f"up to {count} distinct positions from 0 to {len(view) - 1}"
            raise refusal(("protocol", "select"), f"must return {wanted}")
        return view.devices[(positions.ravel() if self.orders_turns else ordered).astype(np.int64)]


def _valid_in_order(positions: NDArray[Any], count: int, length: int) -> NDArray[Any] | None:
    """Return the positions sorted, or None unless they are at most `count` distinct whole numbers below `length`."""
    if positions.size and positions.dtype.kind not in "iu":
        return None
    ordered = distinct(positions) if positions.size > 1 else positions.ravel()
    has_repeats = ordered.size < positions.size
    if has_repeats or positions.size > count or np.any((ordered < 0) | (ordered >= length)):
        return None
    return ordered


SELECTORS = Registry[Selector](Selector, default="random")


def lowest(scores: NDArray[Any], count: int) -> Ints:
    """Return the positions of the lowest scores. Ties go in device order."""
    # The first two cases give what the last line does, without sorting everyone.
    if count == 1:
        best = scores.argmin()
        if not np.isnan(scores[best]):
            return np.array([best], np.int64)
    if count < len(scores) // 8:
        threshold = np.partition(scores, count - 1)[count - 1]
        within = np.flatnonzero(scores <= threshold)
        return within[np.argsort(scores[within], kind="stable")[:count]]
    return np.argsort(scores, kind="stable")[:count]


def _lowest_in_each(scores: NDArray[Any], cells: Ints, count: int) -> Ints:
    """Return the positions of each cell's lowest scores, in rising order."""
    order = np.lexsort((scores, cells))
    place_in_cell = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    return np.sort(order[place_in_cell < count])


def by_turn(view: "View") -> Ints:
    """Return scores that are lowest for those that have waited longest, and then that have taken part least often."""
    joined = view.rounds_joined
    weight_of_waiting = joined.max(initial=0) + 1  # more than any difference in rounds joined
    return np.asarray(view.last_round * weight_of_waiting + joined)


@SELECTORS.register
class RandomSelector(Selector):
    """A uniformly random set, drawn afresh each round."""

    kind: str = "random"

    def choose(self, view: "View", count: int) -> Ints:
        if count == 1:  # by the first one's draw alone, so that an asynchronous run can do the same without a view
            order = np.argsort(view.draw_ranks, kind="stable")
            draw = view.only(order[:1]).streams.uniform()
            return order[(draw * len(view)).astype(np.int64)]
        return lowest(self._scores(view), count)

    def _scores(self, view: "View") -> NDArray[Any]:
        return view.streams.keys  # a stream's key is a random number


@SELECTORS.register
class InTurn(Selector):
    """Those that have waited longest, and of those the ones that have taken part least often."""

    standing: ClassVar[Standing | None] = Standing(None, lambda view: view.devices)
    kind: str = "in-turn"

    def choose(self, view: "View", count: int) -> Ints:
        if count == 1:  # only those chosen together can tie
            return lowest(view.last_round, count)
        return lowest(by_turn(view), count)

    def _scores(self, view: "View") -> Ints:
        return by_turn(view)


@SELECTORS.register
class Fastest(Selector):
    """Those that would finish a round first, were each alone on the network."""

    standing: ClassVar[Standing | None] = Standing(lambda view: view.expected_s, is_expected_time=True)
    kind: str = "fastest"

    def choose(self, view: "View", count: int) -> Ints:
        return lowest(view.expected_s, count)


@SELECTORS.register
class BestChannel(Selector):
    """Those whose uplink has the highest rate now."""

    standing: ClassVar[Standing | None] = Standing(lambda view: -view.uplink_bps)
    kind: str = "best-channel"

    def choose(self, view: "View", count: int) -> Ints:
        return lowest(-view.uplink_bps, count)


@SELECTORS.register
class PowerOfChoice(Selector):
    """Draws candidates in proportion to their data, and takes those of highest loss (Cho, Wang and Joshi, 2022).

    As in that paper, the chosen devices' updates weigh the same.
    """

    draws_by_data: ClassVar[bool] = True
    reads_losses: ClassVar[bool] = True
    kind: str = "power-of-choice"
    candidates: Count | None = setting(None, about="How many to draw. Default: twice `count`.")

    def conflicts(self) -> Iterable[Mistake]:
        if self.candidates and self.candidates < self.count:
            yield Mistake(("candidates",), "is below `count`; raise it")

    @property
    def drawn_count(self) -> int:
        return self.candidates or 2 * self.count

    def choose(self, view: "View", count: int) -> Ints:
        # The lowest of Exp(1) / weight are a weighted draw without replacement.
        scores = view.streams.exponential() / view.samples
        candidates = np.sort(lowest(scores, self.drawn_count))
        losses = view.only(candidates).losses()
        return candidates[lowest(-losses, count)]

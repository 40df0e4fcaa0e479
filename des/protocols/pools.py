"""The idle devices that can work in an asynchronous run, and the one that the selector chooses of them.

A user's selector is shown them all for each choice. Each built-in one has a pool that makes the same choice without.
"""

from functools import partial
from math import inf
from typing import TYPE_CHECKING

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ...core.plugins import is_own
from ..selection import PowerOfChoice, RandomSelector, Selector, Standing, lowest
from ..view import View
from .minima import BLOCK, Minima

if TYPE_CHECKING:
    from ..runtime.federation import Federation
    from ..work.turns import Turn

_DRAWS_AT_A_TIME = 128
_ABSENT = complex(inf, inf)
_LAST = 2.0**52  # among ties
_FIRST_GUESSES = 8


def pool_for(federation: "Federation", turn: "Turn", selector: Selector) -> "Pool":
    """Return an empty pool."""
    if is_own(selector):
        return Pool(federation, turn)
    if isinstance(selector, RandomSelector):
        return RandomPool(federation, turn)
    if isinstance(selector, PowerOfChoice):
        return WeightedPool(federation, turn, selector.drawn_count)
    if selector.standing:
        waits = selector.standing.is_expected_time and federation.state.contacts
        return (ContactPool if waits else RankedPool)(federation, turn, selector.standing)
    return Pool(federation, turn)


class Pool:
    """`count` is the number of devices in it."""

    def __init__(self, federation: "Federation", turn: "Turn") -> None:
        self.count = 0
        self._participants = federation.participants
        self._run = federation.state
        self._turn = turn
        self._has = np.zeros(federation.fleet.count, bool)

    def put(self, device: int, is_in: bool) -> None:
        """Put a device in, or take it out."""
        if self._has.item(device) != is_in:
            self._has[device] = is_in
            self.count += 1 if is_in else -1
            self._follow(device, is_in)

    def put_all(self, devices: Ints, are_in: Bools) -> None:
        changed = devices[self._has[devices] != are_in]
        self._has[devices] = are_in
        self.count += 2 * int(np.count_nonzero(self._has[changed])) - len(changed)
        self._follow_all(changed)

    def choose(self) -> int | None:
        """Return the selector's choice, if it makes one. The pool must not be empty."""
        chosen = self._participants.choose(self._turn, self._candidates(), 1)
        return chosen.item() if len(chosen) else None

    def _candidates(self) -> Ints:
        return np.flatnonzero(self._has)

    def _follow(self, device: int, is_in: bool) -> None:
        """Hear of a device that has come or gone."""

    def _follow_all(self, devices: Ints) -> None:
        """Hear of devices that have come or gone."""


class RandomPool(Pool):
    """The draw of the first device in the fleet's `draw_order` gives a position in that order."""

    def __init__(self, federation: "Federation", turn: "Turn") -> None:
        super().__init__(federation, turn)
        self._order = federation.fleet.draw_order
        self._ranks = federation.fleet.draw_ranks
        self._blocks = np.zeros((-(-len(self._order) // BLOCK), BLOCK), bool)  # `_has`, in that order
        self._by_rank = self._blocks.reshape(-1)
        self._block_counts = np.zeros(len(self._blocks), np.int64)
        self._batch = -1
        self._draws: dict[int, Floats] = {}  # for that batch of choices, by the device whose stream they are from

    def choose(self) -> int:
        self._run.choices += 1
        position = int(self._draw(self._order.item(self._by_rank.argmax())) * self.count)
        ends = self._block_counts.cumsum()
        block = int(ends.searchsorted(position, "right"))
        within = self._blocks[block].nonzero()[0].item(position - ends.item(block))  # counted from the block's end
        return int(self._order[block * BLOCK + within])

    def _draw(self, first: int) -> float:
        batch, at = divmod(self._run.choices, _DRAWS_AT_A_TIME)
        if batch != self._batch:
            self._batch = batch
            self._draws.clear()
        if first not in self._draws:
            choices = batch * _DRAWS_AT_A_TIME + np.arange(_DRAWS_AT_A_TIME)
            self._draws[first] = self._run.fleet.choice_streams(np.array([first]), choices).uniform()
        return float(self._draws[first][at])

    def _follow(self, device: int, is_in: bool) -> None:
        rank = self._ranks.item(device)
        self._by_rank[rank] = is_in
        self._block_counts[rank // BLOCK] += 1 if is_in else -1

    def _follow_all(self, devices: Ints) -> None:
        ranks = self._ranks[devices]
        self._by_rank[ranks] = self._has[devices]
        np.add.at(self._block_counts, ranks // BLOCK, np.where(self._has[devices], 1, -1))


class WeightedPool(Pool):
    """For a selector that looks only at the `drawn` devices with the lowest Exp(1) / samples.

    Every device draws anew for each choice, so each one's random bits must be looked at. But as -ln(u) >= 1 - u, only
    those with a u close to 1 can be among the lowest, and the selector is shown just these.
    """

    def __init__(self, federation: "Federation", turn: "Turn", drawn: int) -> None:
        super().__init__(federation, turn)
        from .high_draws import may_reach  # it needs numba, and checking a scenario does not

        self._may_reach = partial(may_reach, federation.fleet.selection_streams)
        self._drawn = drawn
        self._samples = 0  # of all in the pool
        self._most_samples = int(turn.samples.max())

    def _candidates(self) -> Ints:
        highest_score = (2 * self._drawn + 16) / self._samples  # about so many have a lower one
        least_uniform = 1 - highest_score * self._most_samples
        if least_uniform > 0:
            choice = self._run.choices + 1
            near = np.flatnonzero(self._may_reach(choice, least_uniform) & self._has)
            scores = self._run.fleet.choice_streams(near, choice).exponential() / self._turn.samples[near]
            near = near[scores < highest_score]
            if len(near) >= self._drawn:
                return near
        return super()._candidates()

    def _follow(self, device: int, is_in: bool) -> None:
        self._samples += self._turn.samples.item(device) * (1 if is_in else -1)

    def _follow_all(self, devices: Ints) -> None:
        self._samples += int(self._turn.samples[devices] @ np.where(self._has[devices], 1, -1))


class RankedPool(Pool):
    """For a selector with a `Standing`. A device's key has its score as the real part, and its turn as the other.

    All are scored again when the channels have changed, which they do however many updates there are.
    """

    def __init__(self, federation: "Federation", turn: "Turn", standing: Standing) -> None:
        super().__init__(federation, turn)
        run = self._run
        self._standing = standing
        self._keys = np.zeros(run.fleet.count, complex)
        self._ranking = Minima(run.fleet.count, _ABSENT)
        if standing.first_order:
            self._keys.imag[turn.holders] = standing.first_order(View(run, turn, turn.holders))
        self._radio = run.system.radio if run.transport.air_interface and standing.scores else None
        self._scored_on: object = None  # the channels, at that time
        # A device's turn can change its own expected time: by a cost that it pays once, or its first route by radio.
        has_radio_tcp = bool(self._radio and run.system.topology.network.tcp_in_use)
        self._turns_matter = standing.is_expected_time and (turn.has_overheads or has_radio_tcp)

    def choose(self) -> int:
        run = self._run
        run.choices += 1
        channels = self._channels()
        if self._standing.scores and channels != self._scored_on:
            self._scored_on = channels
            self._score(self._turn.holders)
            self._rank(self._turn.holders)
        device = self._best()
        if self._standing.first_order:
            self._keys.imag[device] = run.fleet.count + run.choices
        return device

    def _channels(self) -> tuple[object, ...]:
        """Return something that changes whenever a radio's gain or its path may have."""
        if not self._radio:
            return ()
        run = self._run
        return self._radio.block_at(run.round, run.sim.now), run.places.moves, run.transport.router.down

    def _best(self) -> int:
        return self._ranking.first()

    def _score(self, devices: Ints) -> Floats:
        """Return the devices' scores now, and put them in their keys. NaN comes last."""
        assert self._standing.scores
        scores = self._standing.scores(View(self._run, self._turn, devices))
        self._keys.real[devices] = np.where(np.isnan(scores), inf, scores)
        self._keys.imag[devices[np.isnan(scores)]] = _LAST
        return scores

    def _follow(self, device: int, is_in: bool) -> None:
        if is_in and self._turns_matter and self._scored_on is not None:
            self._score(np.array([device]))
        self._ranking.put(device, self._keys.item(device) if is_in else _ABSENT)

    def _follow_all(self, devices: Ints) -> None:
        if len(devices) and self._turns_matter and self._scored_on is not None:
            self._score(devices)
        self._rank(devices)

    def _rank(self, devices: Ints) -> None:
        self._ranking.put_all(devices, np.where(self._has[devices], self._keys[devices], _ABSENT))


class ContactPool(RankedPool):
    """For expected times with a wait for a contact, which falls as time passes.

    The time at which a device would finish never falls, so the key has that as it was when last worked out. Those whose
    keys are later than another's real finish cannot win, and only the rest are scored again.
    """

    def _best(self) -> int:
        guesses = self._present(self._ranking.firsts(_FIRST_GUESSES))
        self._score(guesses)
        finish_s = self._keys.real[guesses].min()
        self._rank(guesses)
        rivals = self._present(self._ranking.up_to(complex(finish_s * (1 + 1e-9), _LAST)))
        scores = self._score(rivals)
        self._rank(rivals)
        return int(rivals[lowest(scores, 1)[0]])

    def _present(self, devices: Ints) -> Ints:
        return devices[self._has[devices]]

    def _score(self, devices: Ints) -> Floats:
        scores = super()._score(devices)
        self._keys.real[devices] += self._run.sim.now
        return scores

"""What a game sees as a round begins: who could take part, what the round would cost them, and the past."""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...core.arrays import Floats, Ints, round_down
from ...core.streams import Streams
from ..program import State
from ..protocols.base import Protocol, RoundShape
from ..runtime.mechanism import Resize
from ..view import View

if TYPE_CHECKING:  # they need the compiled kernel, and checking a scenario does not
    from ..accounting.payments import Account
    from ..state import RunState
    from ..work.turns import Turn


class Forecast(NamedTuple):
    """What each device expects of taking part. All three are infinite for one that could never finish."""

    time_s: Floats  # of one turn
    energy_j: Floats  # of all its turns in the round, without idling
    cost: Floats  # that energy in units of reward; zero without a `reward_value`


class Market(View):
    """A view of the devices that are online and not at work. Their `samples` are all that they could give."""

    def __init__(self, run: "RunState", turn: "Turn", devices: Ints, protocol: Protocol, resize: Resize) -> None:
        super().__init__(run, turn, devices)
        self._protocol = protocol
        self._resize = resize
        self._forecasts: dict[int | None, Forecast] = {}  # of all their samples, by the number of sharers

    @property
    def rounds(self) -> int:
        """`protocol.rounds`, which a game that reads it needs even with `until`."""
        return self._protocol.planned_rounds

    @property
    def deadline_s(self) -> Floats:
        """The time that each has for a turn; infinite without a deadline or a slot."""
        return np.full(len(self), self._shape.deadline_s)

    @property
    def reward_value_j(self) -> Floats:
        """The joules that a unit of reward is worth to each. Where costs are private, only the device may use this."""
        return self._fleet.reward_value_j[self.devices]

    @property
    def pay_so_far(self) -> Floats:
        return self._account.pay[self.devices]

    @property
    def utility_so_far(self) -> Floats:
        return self._account.utility[self.devices]

    @property
    def owner_cost_so_far(self) -> float:
        return self._account.owner_cost

    @cached_property
    def rng(self) -> np.random.Generator:
        """Random numbers that follow the seed and the round."""
        return Streams.seeded(self._run.system.settings.seed).named("market").at(self._run.choices).generator()

    def shuffled(self) -> Ints:
        """Return the devices' positions in a random order, which does not depend on the order of a table's rows."""
        return np.argsort(self.streams.named("order").uniform())

    def forecast(self, samples: ArrayLike | None = None, sharers: int | None = None) -> Forecast:
        """Return what each expects if it trains on so many samples, by default all.

        It reckons with the channel as it is now, and with an equal share of its cell and of every link: among all the
        market's devices that use them, or at most `sharers`. Leaves out background traffic, queues and allocators.
        """
        if samples is None:
            if sharers not in self._forecasts:
                self._forecasts[sharers] = self._forecast(self._turn, sharers)
            return self._forecasts[sharers]
        everyones = self._turn.samples.copy()
        everyones[self.devices] = round_down(np.clip(np.asarray(samples, float), 0, self.samples))
        return self._forecast(self._resize(self._turn, everyones), sharers)

    def _forecast(self, turn: "Turn", sharers: int | None) -> Forecast:
        devices = self.devices
        sharers = 1 if self._shape.is_one_at_a_time else sharers or len(self)
        radio_bps, air_time = self.shared_radio_bps(sharers)
        seconds, time_s, transfers = turn.shared_estimate(devices, sharers, radio_bps)
        time_s = time_s.copy()
        unable = (~np.isfinite(time_s)).nonzero()[0]
        if len(unable):
            seconds = seconds.copy()
            seconds[:, unable] = time_s[unable] = 0.0

        energy_j = self._tail_j(transfers, time_s)
        for state_j in seconds[: State.IDLE] * self._fleet.busy_power_w(devices, air_time):
            energy_j += state_j
        energy_j *= self._shape.turns
        value_j = self.reward_value_j
        cost = np.divide(energy_j, value_j, out=np.zeros(len(self)), where=value_j > 0)
        if len(unable):
            time_s[unable] = energy_j[unable] = cost[unable] = np.inf
        return Forecast(time_s, energy_j, cost)

    def _tail_j(self, transfers: Floats, turn_s: Floats) -> Floats:
        """Return the most that the radio's tails can take: one after each transfer, for no longer than there is."""
        tail = self._fleet.tail
        if tail is None:
            return np.zeros(len(self))
        tail_s = tail.duration_s[self.devices]
        return tail.power_w[self.devices] * np.minimum(transfers * tail_s, turn_s + tail_s)

    @cached_property
    def _shape(self) -> RoundShape:
        return self._protocol.round_shape(self._run.system, self.cells)

    @property
    def _account(self) -> "Account":
        assert self._run.ledger.account
        return self._run.ledger.account

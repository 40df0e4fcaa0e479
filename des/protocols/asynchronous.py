"""Asynchronous aggregation: FedAsync (Xie, Koyejo and Gupta, 2019) and FedBuff (Nguyen et al., 2022)."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import numpy as np
import simpy

from ...core.arrays import Floats, Ints
from ...core.errors import Mistake, StuckError
from ...core.params import Params, setting
from ...core.plugins import is_own
from ...core.readers import Count, NotNegative, Number, Whole, Word
from ...core.registry import Registry
from ...core.schedule import Version
from ...games.base import Decision
from .base import PROTOCOLS, Protocol
from .dispatch import dispatch
from .features import Feature, Unsupported
from .hiring import hire_each_round

if TYPE_CHECKING:
    from ..kernel.simulation import Process
    from ..runtime.federation import Federation
    from ..work.turns import Turn

# The run gives up after this many failed turns in a row, and ten more for each device.
_MOST_FAILURES = 20_000
_NOBODY = np.empty(0, np.int64)


class Staleness(Params):
    """An update's staleness s is the number of aggregations since its download began."""

    kind: str = ""

    @abstractmethod
    def weight(self, staleness: int) -> float:
        """Return how much an update counts, from 0 to 1."""


STALENESS = Registry[Staleness](Staleness, default="polynomial")


@STALENESS.register
class Polynomial(Staleness):
    """(1 + s)^-exponent."""

    kind: str = "polynomial"
    exponent: NotNegative = setting(0.5, about="How fast the weight falls.")

    def weight(self, staleness: int) -> float:
        return float((1 + staleness) ** -self.exponent)


@STALENESS.register
class Hinge(Staleness):
    """1 up to a staleness of `after`, then 1 / (1 + slope (s - after))."""

    kind: str = "hinge"
    after: NotNegative = setting(4, about="The staleness that costs nothing.")
    slope: NotNegative = setting(10, about="How fast the weight then falls.")

    def weight(self, staleness: int) -> float:
        return 1 / (1 + self.slope * max(staleness - self.after, 0))


@STALENESS.register
class Constant(Staleness):
    """Stale updates count in full."""

    kind: str = "constant"

    def weight(self, staleness: int) -> float:
        return 1.0


@dataclass(slots=True)
class Update:
    device: int
    start: Version  # the model that it downloaded
    start_round: int


@PROTOCOLS.register
class Asynchronous(Protocol):
    """A device starts again as soon as its upload ends. A round is one aggregation, of a buffer of updates.

    An update with n of the buffer's N samples has the share a = mixing f(s) n / N, where f is the `staleness`. The
    model w becomes w + sum(a (trained - w)) in FedAsync, and w + sum(a (trained - downloaded)) in FedBuff.
    """

    title: ClassVar[str] = "async"
    splits_model: ClassVar[bool | None] = False
    unsupported: ClassVar[tuple[Unsupported, ...]] = (
        Unsupported(Feature.ALLOCATOR, "there are no rounds to allocate for; remove it"),
        Unsupported(Feature.COUNT_PER_CELL, "a free place goes to a device of any cell; remove `per`"),
        Unsupported(Feature.BROADCAST, "devices download at different times; use `unicast`"),
        Unsupported(Feature.OVER_THE_AIR, "devices upload at different times; use another `sharing`"),
        Unsupported(Feature.FADING_BY_ROUND, "a round is only one aggregation; give a coherence time"),
    )

    kind: str = "async"
    buffer: Count = setting(1, about="The updates in each aggregation.")
    variant: Annotated[Literal["fedasync", "fedbuff"], Word("fedasync", "fedbuff")] | None = setting(
        None,
        about="`fedasync` moves the model towards the devices' models, and `fedbuff` adds their changes to it. "
        "Default: `fedasync` with a buffer of 1.",
    )
    mixing: Annotated[float, Number("positive", most=100)] | None = setting(
        None, about="The server's step. Default: 0.6 for `fedasync`, 1 for `fedbuff`."
    )
    staleness: Annotated[Staleness, STALENESS] = setting("polynomial", about="How much less a stale update counts.")
    max_staleness: Annotated[int, Whole()] | None = setting(None, about="Staler updates are thrown away.")

    def play(self, federation: "Federation", decision: Decision | None) -> "Process[None]":
        federation.book.energy.expect_rounds_of(self.buffer)
        turn = federation.local_turn(federation.system.topology.index[self.server])
        server = _Server(self, federation, turn)
        if federation.game_hires:
            yield from hire_each_round(federation, turn, server)
            return
        dispatcher = dispatch(federation, turn, server, self.select)
        yield server.finished | dispatcher.all_gone
        if not server.is_finished:
            server.give_up()

    @property
    def compares_updates(self) -> bool:
        return False

    def conflicts(self) -> Iterable[Mistake]:
        if self.select and self.select.needs_rounds:
            yield Mistake(
                ("select",), "learns from whole rounds, and `async` chooses one device at a time; use another"
            )

    def most_turns(self, devices: int) -> int:
        return (self.rounds or 1) * self.buffer + devices


class _Server:
    """Buffers the updates that arrive, and ends a round whenever the buffer is full.

    `on_free` is called with each device whose turn is over.
    """

    on_free: Callable[[int], None]

    def __init__(self, protocol: Asynchronous, federation: "Federation", turn: "Turn") -> None:
        if not len(turn.holders):
            raise StuckError("The run cannot finish: no device has any `samples`, so no update ever comes.")
        self.finished = federation.sim.event()
        self.is_finished = False
        self._node = federation.system.topology.index[protocol.server]
        self._takes_time = federation.servers.takes_time(self._node)
        self._attention = simpy.Resource(federation.sim)
        self._protocol = protocol
        self._federation = federation
        self._run = federation.state
        self._engine = federation.sim.engine
        self._turn = turn
        self._turns = federation.single_turns(turn, self._end_turn)
        self._makes_models = federation.needs_models or is_own(protocol.staleness)
        self._samples = np.minimum(turn.batching.epoch_samples(turn.samples), federation.fleet.samples)  # of an update
        self._under_way: dict[int, Update] = {}
        self._is_fedbuff = protocol.variant == "fedbuff" if protocol.variant else protocol.buffer > 1
        self._mixing = protocol.mixing or (1.0 if self._is_fedbuff else 0.6)
        self._buffer: list[Update] = []
        self._buffered_work: list[tuple[Ints, Floats, Floats]] = []  # their devices, seconds and joules
        self._failures_in_a_row = 0
        self._rounds = federation.rounds(protocol.rounds)
        next(self._rounds)
        federation.cells.begin_without_rounds(turn.holders)

    def start_turn(self, device: int) -> None:
        """Let a device that is present download the model, train and upload."""
        self._under_way[device] = Update(device, self._run.model, self._run.round)
        self._turns.start(device)

    def buffered_devices(self) -> list[int]:
        return [update.device for update in self._buffer]

    def aggregate_early(self) -> "Process[None]":
        """End the round with the updates that there are, which may be none."""
        yield from self._federation.aggregating(self._node, len(self._buffer))
        self._aggregate()

    def give_up(self) -> None:
        """End a run in which no device is left. The updates in the buffer were wasted after all."""
        for device, seconds, joules in self._buffered_work:
            self._engine.write_off(device, seconds, joules)
        self._federation.participants.give_up(self._turn.holders)

    def _end_turn(self, device: int, arrived: bool) -> None:
        if arrived and self._takes_time:
            self._run.sim.follow(self._receive_in_turn(self._under_way.pop(device)), self.on_free)
        else:
            self._receive(self._under_way.pop(device), arrived)
            self.on_free(device)

    def _receive(self, update: Update, arrived: bool) -> None:
        if self.is_finished:
            return
        if not arrived:
            self._count_failure()
        elif self._is_too_stale(update):
            self._federation.discard(np.array([update.device]), updates=1)
        else:
            self._accept(update)

    def _receive_in_turn(self, update: Update) -> "Process[int]":
        """A device waits while the server aggregates: for earlier updates, and for its own if that fills the buffer."""
        federation = self._federation
        arrived_s = federation.sim.now
        with self._attention.request() as attention:
            yield attention
            fills_buffer = len(self._buffer) + 1 == self._protocol.buffer and not self._is_too_stale(update)
            if fills_buffer and not self.is_finished:
                yield from federation.aggregating(self._node, self._protocol.buffer)
            federation.servers.note_wait(self._node, update.device, update.start_round, arrived_s)
            self._receive(update, arrived=True)
        return update.device

    def _is_too_stale(self, update: Update) -> bool:
        most_staleness = self._protocol.max_staleness
        return most_staleness is not None and self._run.round - update.start_round > most_staleness

    def _accept(self, update: Update) -> None:
        fills_buffer = len(self._buffer) + 1 == self._protocol.buffer
        if not fills_buffer and self._protocol.stop_when_empty:
            devices = np.array([update.device])
            self._buffered_work.append((devices, *self._engine.held(devices)))
        # Its work is kept now, as the device may be in its next turn when the round ends.
        self._engine.close_book(update.device, wasted=False)
        self._buffer.append(update)
        self._failures_in_a_row = 0
        if fills_buffer:
            self._aggregate()

    def _aggregate(self) -> None:
        updates = self._buffer
        self._buffer = []
        self._buffered_work = []
        total_staleness = 0
        for update in updates:
            total_staleness += self._run.round - update.start_round
        columns = {"staleness": total_staleness / len(updates)} if updates else {}
        if self._makes_models:
            self._federation.end_round(self._blended(updates), used=_NOBODY, **columns)
        else:
            devices, samples = self._contents(updates)
            self._federation.end_round_without_model(devices, len(updates), samples, columns)
        if next(self._rounds, None) is None:
            self.is_finished = True
            self.finished.succeed()

    def _blended(self, updates: list[Update]) -> Version:
        """Return the next global model."""
        federation = self._federation
        models = [federation.train(update.start, self._turn, np.array([update.device])) for update in updates]
        weights = [1 if federation.models.equal_weights else model.updates[-1].samples.item() for model in models]
        total_weight = sum(weights)
        coefficients = {self._run.model: 1.0}
        for update, trained, weight in zip(updates, models, weights, strict=True):
            staleness = self._run.round - update.start_round
            share = self._mixing * self._protocol.staleness.weight(staleness) * weight / total_weight
            subtracted = update.start if self._is_fedbuff else self._run.model
            coefficients[trained] = share
            coefficients[subtracted] = coefficients.get(subtracted, 0.0) - share
        return federation.blend(list(coefficients), list(coefficients.values()))

    def _contents(self, updates: list[Update]) -> tuple[list[int], int]:
        """Return the devices and the distinct samples that `Models.contents` would find in that model."""
        if len(updates) == 1:
            device = updates[0].device
            return [device], self._samples.item(device)
        turns = Counter([update.device for update in updates])
        held = self._run.fleet.samples
        samples = sum(min(times * self._samples.item(device), held.item(device)) for device, times in turns.items())
        return list(turns), samples

    def _count_failure(self) -> None:
        self._failures_in_a_row += 1
        if self._failures_in_a_row >= _MOST_FAILURES + 10 * self._federation.system.fleet.count:
            raise StuckError(
                f"The run cannot finish: {self._failures_in_a_row:,} turns in a row have failed; "
                "see the devices' `failure_probability` and `availability`, and `radio.errors`."
            )

"""Which device works next in an asynchronous run.

The run has a fixed number of *places*, in each of which one device at a time takes a turn.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import TYPE_CHECKING, Protocol

from ...core.arrays import Ints
from ..selection import Selector
from .pools import pool_for
from .waiting import Waiting

if TYPE_CHECKING:
    from ..kernel.simulation import Process
    from ..runtime.federation import Federation
    from ..work.turns import Turn

_ALWAYS = (True, inf)


class Server(Protocol):
    is_finished: bool
    on_free: Callable[[int], None]

    def start_turn(self, device: int) -> None: ...

    def buffered_devices(self) -> list[int]: ...

    def aggregate_early(self) -> "Process[None]": ...


def dispatch(federation: "Federation", turn: "Turn", server: Server, selector: Selector | None) -> "Dispatcher":
    """Fill the places from now on."""
    if selector:
        return SelectedDevices(federation, turn, server, selector)
    return EveryDevice(federation, turn, server)


class Dispatcher:
    """`all_gone` fires when no device will ever fill any place again."""

    def __init__(self, federation: "Federation", server: Server, places: int) -> None:
        self.all_gone = federation.sim.event()
        self._sim = federation.sim
        self._server = server
        self._open_places = places

    def _close(self, places: int) -> None:
        self._open_places -= places
        if not self._open_places:
            self.all_gone.succeed()


class EveryDevice(Dispatcher):
    """Each device has a place of its own, and so starts again as soon as it can."""

    def __init__(self, federation: "Federation", turn: "Turn", server: Server) -> None:
        super().__init__(federation, server, len(turn.holders))
        self._presence = federation.state.presence
        server.on_free = self._offer
        self._sim.call_soon(partial(self._offer_all, turn.holders))

    def _offer_all(self, devices: Ints) -> None:
        are_present, next_changes_s = self._presence.status(devices)
        for device, *status in zip(devices.tolist(), are_present.tolist(), next_changes_s.tolist(), strict=True):
            self._offer(device, status)

    def _offer(self, device: int, status: Sequence[float] | None = None) -> None:
        if self._server.is_finished:
            return
        is_present, next_change_s = status or (_ALWAYS if self._presence.always else self._presence.status_of(device))
        if is_present:
            self._server.start_turn(device)
        elif next_change_s < inf:
            self._sim.call_at(next_change_s, partial(self._offer, device))
        else:
            self._close(1)


@dataclass
class _Vacancies:
    """Places that began to wait together. They share an alarm, or each device that came would wake them all."""

    count: int
    since_s: float
    until_s: float


class SelectedDevices(Dispatcher):
    """There are `count` places, and the selector fills each that falls free."""

    def __init__(self, federation: "Federation", turn: "Turn", server: Server, selector: Selector) -> None:
        places = min(selector.count, len(turn.holders))
        super().__init__(federation, server, places)
        self._pool = pool_for(federation, turn, selector)
        self._waiting = Waiting(federation.state, turn.holders, self._pool)
        self._latest: _Vacancies | None = None
        server.on_free = self._release
        self._sim.call_soon(partial(self._fill_all, places))

    def _fill_all(self, places: int) -> None:
        while places and self._fill_one():
            places -= 1
        if places:
            self._wait(places)

    def _release(self, device: int) -> None:
        if not self._server.is_finished:
            self._waiting.add(device)
            if not self._fill_one():
                self._wait(1)

    def _fill_one(self) -> bool:
        """Ask the selector, and return False if nobody is there to choose. If it wants nobody, the place is closed."""
        self._waiting.update()
        if not self._pool.count:
            return False
        device = self._pool.choose()
        if device is None:
            self._close(1)
        else:
            self._waiting.remove(device)
            self._server.start_turn(device)
        return True

    def _wait(self, places: int) -> None:
        until_s = self._waiting.next_change_s()
        if until_s == inf:
            self._close(places)
        elif self._latest and (self._latest.since_s, self._latest.until_s) == (self._sim.now, until_s):
            self._latest.count += places
        else:
            self._latest = _Vacancies(places, self._sim.now, until_s)
            self._sim.call_at(until_s, partial(self._wake, self._latest))

    def _wake(self, vacancies: _Vacancies) -> None:
        """Fill them one at a time, as the kernel may have something to do in between."""
        if self._latest is vacancies:
            self._latest = None
        if self._server.is_finished:
            return
        if not self._fill_one():
            self._wait(vacancies.count)
        elif vacancies.count > 1:
            vacancies.count -= 1
            self._sim.call_again(partial(self._wake, vacancies))

"""A federation that waits, as each round begins, for choices from outside the run."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Ints
from ..core.errors import FedtempoError, ScenarioError, quoted
from .allocation import Allocation, possible
from .combinations import declared
from .incentives.each_round import RoundMechanism, checked_deal
from .incentives.market import Market
from .incentives.round_games import Deal, FlatPrice
from .kernel.simulation import Process
from .protocols.features import Feature, Unsupported
from .protocols.split_training import RoundCuts, SplitTraining
from .runtime import slips
from .runtime.federation import Federation
from .stepped_cuts import MarketWithCuts, ViewWithCuts
from .view import View
from .work.turns import Turn

if TYPE_CHECKING:
    from simpy import Event

_NOTHING = Allocation()


class Choice(NamedTuple):
    """What is None is left to the scenario. Arrays have an entry for each of `devices`, or else of the view's."""

    devices: ArrayLike | None = None
    allocation: Allocation = _NOTHING
    price: ArrayLike | None = None
    deal: Deal | None = None
    cut: ArrayLike | None = None


class _Allotment(NamedTuple):
    """An allocation that has been checked, for devices in rising order, which were in these cells."""

    devices: Ints
    cells: Ints
    allocation: Allocation


class SteppedFederation(Federation):
    """While `view` is not None, the run stands still until `choose` is called."""

    is_stepped = True
    view: View | None = None
    _gate: "Event"
    _turn: Turn
    _chosen: Ints | None = None
    _allotment: _Allotment | None = None

    def _choose(self, turn: Turn, candidates: Ints) -> Process[tuple[Turn, Ints]]:
        run = self.state
        run.choices += 1  # so that the view has the random streams that a selector would get
        self._turn = turn
        view = self._view_of(turn, candidates)
        if isinstance(self.cut_chooser, SplitTraining):
            with_cuts = MarketWithCuts if isinstance(view, Market) else ViewWithCuts
            view = with_cuts(view, self.cut_chooser.asked, self._view_of)
        self.view = view
        self._gate = self.sim.event()
        yield self._gate
        run.choices -= 1
        return self._turn, self.participants.choose(self._turn, candidates, given=self._chosen)

    def _view_of(self, turn: Turn, devices: Ints) -> View:
        if isinstance(self._mechanism, RoundMechanism):
            return Market(self.state, turn, devices, self._mechanism.protocol, self._local_steps.resized)
        return View(self.state, turn, devices)

    def choose(self, choice: Choice) -> None:
        """Let the round go on. An impossible choice raises an error and changes nothing."""
        assert self.view is not None
        allocates = any(values is not None for values in choice.allocation)
        is_given = choice.devices is not None
        given = self._checked_devices(choice.devices) if is_given else self.view.devices
        order = given.argsort()
        cuts = None if choice.cut is None else self._checked_cuts(choice.cut, given)
        allotment = None
        dealer = None
        if allocates or choice.price is not None or choice.deal is not None:
            view = self._view_of(cuts.turn if cuts else self._turn, given[order])
            in_order = partial(self._in_order, order, are_known=is_given or not self._settings.select)
            try:
                allotment = self._allotment_of(choice.allocation, view, in_order) if allocates else None
                dealer = self._dealer(choice, view, in_order)
            except ScenarioError as error:
                raise _impossible(error.mistakes[0].message) from None

        if cuts and isinstance(self.cut_chooser, SplitTraining):
            self.cut_chooser.play_instead(cuts)
            self._turn = cuts.turn
        self._chosen = given if is_given else None
        self._allotment = allotment
        if allotment:
            self.cells.allocate_by(self._allocate)
        if isinstance(self._mechanism, RoundMechanism):
            self._mechanism.dealer = dealer
        self.view = None
        self.sim.trigger_first(self._gate)

    def _checked_devices(self, given: Any) -> Ints:
        assert self.view is not None
        self._check_allowed(Feature.SELECTION)
        try:
            devices = slips.indices(given, "`devices`").copy()
        except TypeError:
            raise _impossible(
                "`devices` must be numbers from `view.devices`; for a mask, give `view.devices[mask]`"
            ) from None
        is_offered = np.zeros(self.fleet.count, bool)
        is_offered[self.view.devices] = True
        in_range = not len(devices) or (devices.min() >= 0 and devices.max() < self.fleet.count)
        if not (in_range and is_offered[devices].all()):
            absent = np.setdiff1d(devices, self.view.devices)[0]
            raise _impossible(f"device {absent} cannot take part now; choose among `view.devices`")
        if np.bincount(devices).max(initial=0) > 1:
            raise _impossible(f"`devices` has {np.bincount(devices).argmax()} twice; give each once")
        return devices

    def _checked_cuts(self, given: ArrayLike, devices: Ints) -> RoundCuts:
        if not isinstance(self.cut_chooser, SplitTraining):
            raise _impossible("a `cut` needs split learning with `protocol.choose_cut`, such as `fastest`")
        cuts = np.asarray(given)
        if cuts.shape not in ((), devices.shape) or (cuts.size and cuts.dtype.kind not in "iu"):
            raise _impossible(f"`cut` must be one whole number, or one for each of the {len(devices):,} devices")
        if not cuts.ndim:
            cuts = np.full(len(devices), cuts)
        asked = self.cut_chooser.asked
        barred = asked.barred(devices, cuts)
        if len(barred):
            device = devices.item(barred[0])
            cut = cuts.item(barred[0])
            problem = f"device {device}, {quoted(self.fleet.name_of(device))}, cannot take the cut {cut}"
            raise _impossible(f"{problem}: {asked.why_barred(device, cut)}; keep to `view.allowed`")
        return self.cut_chooser.with_cuts(devices, asked.positions_of(cuts))

    @cached_property
    def _unsupported(self) -> list[tuple[Unsupported, str]]:
        return list(declared(type(self._mechanism)))

    def _check_allowed(self, feature: Feature) -> None:
        """A choice is refused where the scenario could not make it either."""
        if feature is Feature.ALLOCATOR and not self._settings.has_server:
            raise _impossible("there is no server to allocate; choose only `devices`")
        for unsupported, rival in self._unsupported:
            if unsupported.feature is feature and unsupported.beside is None:
                raise _impossible(f"{feature.value} does not work with {rival}: {unsupported.reason}")

    @staticmethod
    def _in_order(order: Ints, name: str, given: Any, are_known: bool) -> Any:
        """Return one value for each device, in rising order of the devices."""
        if not are_known:
            raise _impossible(f"`{name}` is for devices that `protocol.select` has yet to pick; give `devices` too")
        values = np.asarray(given)
        if values.shape not in ((), order.shape) or values.dtype.kind not in "iuf":
            raise _impossible(f"`{name}` must be one number, or one for each of the {len(order):,} devices")
        return values[order] if values.ndim else np.full(len(order), values)

    def _allotment_of(self, given: Allocation, view: View, in_order: Callable[[str, Any], Any]) -> _Allotment | None:
        self._check_allowed(Feature.ALLOCATOR)
        fields = [None if values is None else in_order(name, values) for name, values in given._asdict().items()]
        return _Allotment(view.devices, view.cells, possible(Allocation(*fields), view)) if len(view) else None

    def _allocate(self, view: View) -> Allocation:
        """The view may have fewer devices than were chosen, as in a later edge round."""
        if self._allotment is None:
            return self._settings.allocate.allocated(view) if self._settings.allocate else _NOTHING
        devices, cells, allocation = self._allotment
        places = devices[:-1].searchsorted(view.devices)
        if np.count_nonzero(devices[places] != view.devices):
            raise FedtempoError("The protocol puts devices to work that it has not chosen, so a step cannot allocate.")
        fields: list[Any] = [None if values is None else values[places] for values in allocation]
        allocation = Allocation(*fields)
        were_handed_over = np.count_nonzero(cells[places] != view.cells)  # their cells are divided equally again
        return allocation._replace(band_hz=None, block=None) if were_handed_over else allocation

    def _dealer(
        self, choice: Choice, view: View, in_order: Callable[[str, Any], Any]
    ) -> Callable[[Market], Deal] | None:
        if choice.price is None and choice.deal is None:
            return None
        game = self._mechanism.game if isinstance(self._mechanism, RoundMechanism) else None
        if choice.deal is None:
            if not isinstance(game, FlatPrice):
                raise _impossible("a `price` needs `game.kind: flat-price`")
            prices = in_order("price", choice.price)
            if np.count_nonzero((prices >= 0) & (prices < np.inf)) < len(prices):
                raise _impossible("a `price` must be finite, and not below zero")
            return game.model_copy(update={"price": prices}).deal
        if choice.price is not None:
            raise _impossible("a `deal` has its own pay; remove `price`")
        if not (isinstance(view, Market) and isinstance(choice.deal, Deal)):
            raise _impossible(
                "`deal` must be a `Deal`, and needs a game that hires in each round, such as `flat-price`"
            )
        deal = Deal(in_order("samples", choice.deal.samples), in_order("pay", choice.deal.pay), choice.deal.results)
        checked_deal(deal, view)
        return lambda market: deal


def _impossible(reason: str) -> FedtempoError:
    return FedtempoError(f"This step cannot be played: {reason}.")

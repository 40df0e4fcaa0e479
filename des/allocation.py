"""Allocators: the policies that give a round's participants their bands, radiated powers and clocks."""

from abc import abstractmethod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..core.arrays import Bools, Floats, Ints, distinct, time_for
from ..core.batching import MOST_IN_A_TURN
from ..core.errors import refusal
from ..core.params import Params
from ..core.registry import Registry
from .radio.sharing import uplink_sharing

if TYPE_CHECKING:  # a view needs the compiled kernel, and checking a scenario does not
    from .view import View


_BISECTIONS = 50  # down to a float's last digits
_ROUNDING = 1e-9  # by which an allocation may pass a limit
_KEY = ("protocol", "allocate")


class Allocation(NamedTuple):
    """One entry for each participant. What is left out is an equal share of the band, or the scenario's value.

    The scenario's radiated power and clock are also the most that a device can do. `steps` are the mini-batches of a
    turn. They are read as a round begins, and hold throughout it. `order` is that of the uploads under
    `sharing: turns`, lowest first. `block` is each one's resource block, from 0.
    """

    band_hz: Floats | None = None
    radio_power_w: Floats | None = None
    clock_hz: Floats | None = None
    steps: Ints | None = None
    order: Floats | Ints | None = None
    block: Ints | None = None


class Allocator(Params):
    kind: str = ""

    @abstractmethod
    def allocate(self, view: "View") -> Allocation:
        """Return what the view's devices get. They are all that share their cells."""

    def allocated(self, view: "View") -> Allocation:
        """Return what `allocate` does, once it is seen to be possible."""
        allocation = self.allocate(view)
        if not isinstance(allocation, Allocation):
            raise refusal(_KEY, f"must return an `Allocation`, not {type(allocation).__name__}")
        return possible(allocation, view)


def possible(allocation: Allocation, view: "View") -> Allocation:
    """Return the allocation as arrays, or refuse one that these devices and their cells cannot carry out."""
    band_hz, radiated_w, clock_hz, steps, order, block = allocation
    return Allocation(
        None if band_hz is None else _possible_bands_hz(band_hz, view),
        None if radiated_w is None else _possible_powers_w(radiated_w, view),
        None if clock_hz is None else _possible_clocks_hz(clock_hz, view),
        None if steps is None else _possible_steps(steps, view),
        None if order is None else _possible_order(order, view),
        None if block is None else _possible_blocks(block, view),
    )


def _possible_bands_hz(given: Floats, view: "View") -> Floats:
    """An entry for a device without a radio uplink only holds its place."""
    band_hz = _one_each("band_hz", given, view)
    if not view.fleet_has_radio:
        raise refusal(_KEY, "sets bands, but no device has `uplink: radio`")
    by_radio = view.has_radio_uplink
    has_radios = np.count_nonzero(by_radio)
    if has_radios and not uplink_sharing(view.radio).divides_band:
        raise refusal(_KEY, "sets bands, which needs `radio.sharing: frequency`")
    if has_radios and view.radio.blocks:
        raise refusal(_KEY, "sets bands, but resource blocks have one width; remove `radio.interference.blocks`")
    used_hz = np.bincount(view.cells, band_hz * by_radio)[view.cells]
    if np.count_nonzero(used_hz > view.cell_band_hz * (1 + _ROUNDING)):
        raise refusal(_KEY, f"gives out more band than a cell has, in round {view.round}")
    return band_hz


def _possible_powers_w(given: Floats, view: "View") -> Floats:
    radiated_w = _within_device("radio_power_w", given, view.radio_power_w, "radio_power", view)
    lowered = radiated_w < view.radio_power_w * (1 - _ROUNDING)
    if np.any(lowered & ~view.has_radio_uplink):
        raise refusal(_KEY, "sets the radiated power of a device whose rate is given; that needs `uplink: radio`")
    return radiated_w


def _possible_clocks_hz(given: Floats, view: "View") -> Floats:
    if not np.all(view.clock_hz > 0):
        raise refusal(_KEY, "sets clocks, which need every `speed` above zero and in Hz, or with `flop_per_cycle`")
    return _within_device("clock_hz", given, view.clock_hz, "speed", view)


def _possible_steps(given: Ints, view: "View") -> Ints:
    if not view.trains_by_steps.all():
        raise refusal(_KEY, "sets the steps of a device that trains by epochs; give it `steps`, as in `workload.steps`")
    steps = _one_each("steps", np.asarray(given, float), view)
    if np.any((steps < 1) | (steps > MOST_IN_A_TURN) | (steps != np.floor(steps))):
        raise refusal(
            _KEY, f"`steps` must be whole numbers from 1 to {MOST_IN_A_TURN:,}, and is not in round {view.round}"
        )
    return steps.astype(np.int64)


def _possible_order(given: Floats | Ints, view: "View") -> Floats:
    if not view.fleet_has_radio or view.radio.sharing != "turns":
        raise refusal(_KEY, "orders the uploads, which needs `uplink: radio` and `radio.sharing: turns`")
    return _one_each("order", np.asarray(given, float), view)


def _possible_blocks(given: Ints, view: "View") -> Ints:
    """An entry for a device without a radio uplink only holds its place."""
    if not view.fleet_has_radio or not view.radio.blocks:
        raise refusal(_KEY, "gives out resource blocks, which needs `uplink: radio` and `radio.interference.blocks`")
    count = np.size(view.radio.blocks.total_w)
    blocks = _one_each("block", np.asarray(given, float), view)
    if np.any((blocks >= count) | (blocks != np.floor(blocks))):
        raise refusal(_KEY, f"`block` must be whole numbers from 0 to {count - 1}, and is not in round {view.round}")
    in_use = (view.cells * count + blocks.astype(np.int64))[view.has_radio_uplink]
    if len(distinct(in_use)) < len(in_use):
        raise refusal(_KEY, f"gives one resource block to two devices of a cell, in round {view.round}")
    return blocks.astype(np.int64)


def _within_device(name: str, given: Floats, most: Floats, key: str, view: "View") -> Floats:
    """Refuse more than the `most` that the devices' `key` in the scenario allows."""
    values = _one_each(name, given, view)
    above = np.flatnonzero(values > most * (1 + _ROUNDING))
    if above.size:
        first = above[0]
        raise refusal(
            _KEY,
            f"`{name}` is {values[first]:.6g} for device {view.devices[first]} in round {view.round}, but its `{key}` "
            f"allows {most[first]:.6g}; stay within `view.{name}`, or raise the device's `{key}`",
        )
    return np.minimum(values, most)


def _one_each(name: str, given: Floats, view: "View") -> Floats:
    values = np.array(given, float) if np.ndim(given) else np.full(len(view), given, float)
    if values.shape != (len(view),) or np.count_nonzero((values >= 0) & (values < 1e40)) < len(view):
        raise refusal(_KEY, f"`{name}` must hold one finite number, not below zero, for each of {len(view)} devices")
    return values


ALLOCATORS = Registry[Allocator](Allocator)


@ALLOCATORS.register
class Equal(Allocator):
    """Every participant in a cell gets the same band."""

    kind: str = "equal"

    def allocate(self, view: "View") -> Allocation:
        return Allocation()


@ALLOCATORS.register
class FinishTogether(Allocator):
    """Bands with which a cell's uploads end at the same time, which is the earliest that all can, on the gains now.

    A device that is ready at r and has S bits to send needs the least band that carries S / (T - r) bit/s, to end at T.
    Each cell's T is the least at which those bands fit into its own, and is found by bisection. Leaves out later
    fading, contention on wired links, and TCP's slow start on the uplink.
    """

    kind: str = "finish-together"

    def allocate(self, view: "View") -> Allocation:
        senders = np.flatnonzero(view.radio_bits > 0)
        if not len(senders):
            return Allocation()
        band_hz = np.zeros(len(view))
        band_hz[senders] = _Uploads(view, senders).bands_to_finish_together_hz()
        return Allocation(band_hz)


class _Uploads:
    """The radio uploads of some `senders`, which are positions in a view. Their cells are numbered from 0."""

    def __init__(self, view: "View", senders: Ints) -> None:
        self._radio = view.radio
        self._noise = view.noise[senders]
        self._bits = view.radio_bits[senders]
        self._received_w = (view.radio_power_w * view.gains)[senders]
        ready_s = (view.compute_s + view.other_s(together=True))[senders]

        _, first_in_cell, self._cells = np.unique(view.cells[senders], return_index=True, return_inverse=True)
        self._cell_band_hz = view.cell_band_hz[senders][first_in_cell]
        self._equal_hz = (self._cell_band_hz / np.bincount(self._cells))[self._cells]
        equal_bps = self._radio.rate_bps(self._received_w, self._equal_hz, self._noise)
        self._equal_end_s = ready_s + time_for(self._bits, equal_bps)
        self._can_finish = np.isfinite(self._equal_end_s)  # the rest are left without a band
        self._ready_s = np.where(self._can_finish, ready_s, 0)

    def bands_to_finish_together_hz(self) -> Floats:
        """A cell in which no end is found keeps equal shares."""
        needed_hz = self._needed_hz(self._earliest_ends_s())
        return np.where(self._fits(needed_hz)[self._cells], needed_hz, self._equal_hz)

    def _earliest_ends_s(self) -> Floats:
        """Bisect each cell's end, between 0 and the last end that it would have on equal shares."""
        too_early_s = np.zeros(len(self._cell_band_hz))
        late_enough_s = np.zeros(len(self._cell_band_hz))
        able = self._can_finish
        np.maximum.at(late_enough_s, self._cells[able], self._equal_end_s[able] * (1 + _ROUNDING))
        for _ in range(_BISECTIONS):
            middle_s = (too_early_s + late_enough_s) / 2
            fits = self._fits(self._needed_hz(middle_s))
            too_early_s = np.where(fits, too_early_s, middle_s)
            late_enough_s = np.where(fits, middle_s, late_enough_s)
        return late_enough_s

    def _needed_hz(self, cell_ends_s: Floats) -> Floats:
        """Return the least band with which each upload is done by its cell's end."""
        sending_s = np.maximum(cell_ends_s[self._cells] - self._ready_s, 0)
        rate_bps = np.minimum(time_for(self._bits, sending_s), 1e100)  # kept finite, where no time is left
        return np.where(self._can_finish, self._radio.band_for_hz(rate_bps, self._received_w, self._noise), 0)

    def _fits(self, band_hz: Floats) -> Bools:
        """Return whether each cell has room for these bands."""
        return np.asarray(np.bincount(self._cells, band_hz) <= self._cell_band_hz)

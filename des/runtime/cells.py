"""Who holds a share of each cell during a run, and what the protocol's allocator gives them.

A cell is divided among the devices at work in it, whenever one starts a turn there or is handed over. A device that
ends its turn leaves its share unused until then, so the shares of a round are fixed among those who started it. How a
share becomes a rate is in `radio.sharing`.
"""

from collections.abc import Callable

import numpy as np

from ...core.arrays import Floats, Ints
from ..allocation import Allocation, Allocator, Equal
from ..kernel.cell_members import UpdateStages
from ..program import State
from ..state import RunState
from ..view import View

_NOBODY = np.empty(0, np.int64)


class Cells:
    """Turns that start or end in one instant are taken together, just before the clock moves on."""

    def __init__(self, run: RunState, allocator: Allocator | None, stages: UpdateStages) -> None:
        self._sim = run.sim
        self._engine = run.sim.engine
        self._places = run.places
        self._transport = run.transport
        self._air_interface = run.transport.air_interface
        self._members = run.cell_members
        self._stages: UpdateStages | None = stages  # None in a run without rounds
        self._fleet = run.fleet
        self._allocator: Callable[[View], Allocation] | None = None
        self._allocator_orders = False
        self._allocator_paces = False  # whether it has ever set a clock
        self._view_of: Callable[[Ints], View] | None = None  # for the turn of the round in progress
        self._follows_turns = bool(self._air_interface)
        self._needs_whole_cells = bool(self._air_interface and self._air_interface.needs_whole_cells)
        self._starting: list[Ints] = []
        self._leaving: list[Ints] = []
        self._round_holders: Ints | None = None  # for as long as the shares are those of the round's start

        fleet = run.fleet
        if fleet.radio_power_w.any():
            circuit_w = fleet.power_w(State.TRANSMIT, radiated_w=np.zeros(fleet.count))
            self._engine.set_amplifiers(fleet.everyone, fleet.power_w(State.TRANSMIT) - circuit_w)
        if allocator and type(allocator) is not Equal:  # equal shares are the default
            self.allocate_by(allocator.allocated)

    def allocate_by(self, allocator: Callable[[View], Allocation]) -> None:
        """Ask this for the shares, from the next round that begins."""
        if self._allocator is None:
            fleet = self._fleet
            circuit_w = fleet.power_w(State.TRANSMIT, radiated_w=np.zeros(fleet.count))
            self._draw_per_radiated_watt = fleet.power_w(State.TRANSMIT, radiated_w=np.ones(fleet.count)) - circuit_w
            self._steady_compute_w = fleet.power_w(State.COMPUTE, pace=0.0)
            self._dynamic_compute_w = fleet.power_w(State.COMPUTE) - self._steady_compute_w
        self._allocator = allocator
        self._follows_turns = True
        self._needs_whole_cells = True

    def begin_round(
        self,
        round_: int,
        participants: Ints,
        view_of: Callable[[Ints], View],
        allot_steps: Callable[[Ints, Ints | None], None],
    ) -> None:
        """Divide the cells among a round's participants. That holds unless other devices than these start work.

        The local steps that the allocator sets now hold for the whole round.
        """
        if not self._follows_turns:
            return
        self._view_of = view_of
        regrouped = self._revise_members(participants, self._members.everyone(), stages=None, whole_cells=True)
        holders = self._members.holders(self._places.nodes)
        self._round_holders = holders
        if self._air_interface:
            self._air_interface.begin_round(round_)
        steps = self._allocate(holders)
        allot_steps(holders, steps)
        if self._air_interface:
            self._air_interface.set_rates(holders, regrouped=len(regrouped) > 0)

    def begin_without_rounds(self, devices: Ints) -> None:
        """Prepare for a run without rounds, in which any of these devices gives up its share as its turn ends."""
        self._stages = None
        if not self._air_interface:
            return
        if self._air_interface.depends_on_members:
            self._air_interface.attach(devices)
        else:  # a rate that depends on nobody else is set once
            holders = self._revise_members(devices, _NOBODY, stages=None, whole_cells=False)
            self._air_interface.set_rates(holders, regrouped=True)
            self._follows_turns = False

    def start_turns(self, devices: Ints, uploads: bool, round_: int) -> None:
        if uploads and self._air_interface:
            self._air_interface.expect_uploads(devices, round_)
        if self._follows_turns:
            self._starting.append(devices)
            self._sim.before_time_passes = self._divide_again

    def end_turns(self, devices: Ints) -> None:
        if self._follows_turns and self._stages is None:
            self._leaving.append(devices)
            self._sim.before_time_passes = self._divide_again

    def hand_over(self, devices: Ints, nodes: Ints) -> None:
        """Follow devices to new places. The cells that one at work leaves and enters are divided equally again."""
        switching = devices[self._places.nodes[devices] != nodes]
        self._transport.hand_over(devices, nodes)
        if not self._air_interface:
            return
        self._air_interface.note_moved(devices)
        needs_share = self._engine.at_work(switching) if self._follows_turns else self._members.holds(switching)
        regrouped = self._revise_members(switching[needs_share], _NOBODY, self._stages, whole_cells=True)
        self._air_interface.allocated_hz[regrouped] = np.nan
        holders = self._members.holders(self._places.nodes)
        self._air_interface.set_rates(holders, regrouped=len(switching) > 0)

    def _divide_again(self) -> None:
        """Give shares to those that have started in this instant, and take them from those that have left."""
        starting = _take_all(self._starting)
        leaving = _take_all(self._leaving)
        starting = starting[self._engine.at_work(starting)]
        holders = self._round_holders
        if holders is not None and len(starting) == len(holders) and not np.count_nonzero(starting != holders):
            return
        changed = self._revise_members(starting, leaving, self._stages, self._needs_whole_cells)
        if len(changed):
            self._allocate(changed)
            if self._air_interface:
                self._air_interface.set_rates(changed, regrouped=True)

    def _revise_members(self, starting: Ints, leaving: Ints, stages: UpdateStages | None, whole_cells: bool) -> Ints:
        """Return the devices whose shares have changed."""
        self._round_holders = None
        return self._members.revise(self._places.nodes, starting, leaving, stages=stages, whole_cells=whole_cells)

    def _allocate(self, devices: Ints) -> Ints | None:
        """Ask the allocator about these devices, which are all that share their cells, and apply its answer.

        Return the local steps that it wants, in device order.
        """
        if not (self._allocator and self._view_of and len(devices)):
            return None
        view = self._view_of(np.sort(devices))
        allocation = self._allocator(view)
        band_hz, radiated_w, clock_hz, steps, *_ = allocation
        self._allocator_paces |= clock_hz is not None
        if self._allocator_paces:
            self._set_pace(view.devices, 1.0 if clock_hz is None else clock_hz / view.clock_hz)
        if radiated_w is None:
            radiated_w = view.radio_power_w
        self._engine.set_amplifiers(view.devices, self._draw_per_radiated_watt[view.devices] * radiated_w)
        if self._air_interface:
            self._air_interface.radiated_w[view.devices] = radiated_w
            self._air_interface.allocated_hz[view.devices] = np.nan if band_hz is None else band_hz
            self._air_interface.assign_blocks(view.devices, allocation.block)
            self._allocator_orders |= allocation.order is not None
            if self._allocator_orders:  # or else a selector may
                self._air_interface.turn_order[view.devices] = np.nan if allocation.order is None else allocation.order
        return steps

    def _set_pace(self, devices: Ints, pace: Floats | float) -> None:
        """Run the devices' clocks at this multiple of their own. Dynamic power follows its cube."""
        self._transport.set_pace(devices, pace)
        if self._air_interface:
            self._air_interface.note_pace(devices, pace)
        compute_w = self._steady_compute_w[devices] + self._dynamic_compute_w[devices] * pace**3
        self._engine.set_power(devices, State.COMPUTE, compute_w)


def _take_all(parts: list[Ints]) -> Ints:
    """Empty a list of arrays into one."""
    whole = parts[0] if len(parts) == 1 else np.concatenate([_NOBODY, *parts])
    parts.clear()
    return whole

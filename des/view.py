"""What selectors and allocators see of the devices: their data, links, energy, expected times and history."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..channels.interference import Noise
from ..channels.radio import Radio
from ..core.arrays import Bools, Floats, Ints, groups, time_for
from ..core.errors import refusal
from ..core.schedule import Trainer
from ..core.streams import Streams
from ..core.units import Kind
from .program import State
from .radio.sharing import TimeSharing, downlink_sharing, uplink_sharing

if TYPE_CHECKING:  # they need the compiled kernel, and checking a scenario does not
    from .devices.fleet import Draw
    from .state import RunState
    from .work.turns import Turn


class View:
    """Some devices as they are now. Every array has one entry for each of `devices`, and is worked out on use."""

    def __init__(self, run: "RunState", turn: "Turn", devices: Ints) -> None:
        self.devices = devices
        self.round = run.round
        self.time_s = float(run.sim.now)
        self.longest_round_s = run.deadline_s  # the protocol's deadline, or infinite
        self._run = run
        self._fleet = run.fleet
        self._turn = turn

    def __len__(self) -> int:
        return len(self.devices)

    def only(self, positions: Ints) -> "View":
        """Return the view of some of these devices."""
        return View(self._run, self._turn, self.devices[positions])

    def of(self, devices: Ints) -> "View":
        """Return the view of any devices, also of those that cannot take part now."""
        return View(self._run, self._turn, devices)

    @property
    def fleet_count(self) -> int:
        """The number of devices in the scenario."""
        return self._fleet.count

    @property
    def memory(self) -> dict[str, Any]:
        """What policies keep from round to round. It is empty when a run begins."""
        return self._run.policy_memory

    @property
    def draw_ranks(self) -> Ints:
        """Each device's place in an order that does not depend on the order of a table's rows."""
        return self._fleet.draw_ranks[self.devices]

    @property
    def streams(self) -> Streams:
        """A random stream for each device, new with each choice that the run makes."""
        return self._fleet.choice_streams(self.devices, self._run.choices)

    @property
    def samples(self) -> Ints:
        """What each trains on in a round."""
        return self._turn.samples[self.devices]

    @property
    def steps(self) -> Ints:
        """The mini-batches of a turn, by the scenario's `steps` or `epochs`. `compute_s` is their time."""
        return self._turn.batching.of(self.devices).in_all_epochs(self.samples)

    @property
    def distinct_samples(self) -> Ints:
        """`samples`, or those in a turn's steps if they are fewer."""
        return np.minimum(self.samples, self._turn.batching.of(self.devices).epoch_samples(self.samples))

    @property
    def trains_by_steps(self) -> Bools:
        return np.full(len(self), self._turn.batching.of(self.devices).steps) > 0

    @property
    def cells(self) -> Ints:
        """The index of the node that each is attached to."""
        return self._run.places.nodes[self.devices]

    @property
    def node_names(self) -> list[str]:
        """The name of each node, by the index that `cells` has."""
        return self._run.system.topology.names

    @property
    def fleet_has_radio(self) -> bool:
        """Whether any device of the scenario, in this view or not, has a radio uplink."""
        return self._fleet.any_has(lambda group: group.uplink == "radio")

    @property
    def has_radio_uplink(self) -> Bools:
        return self._fleet.uplink.radio[self.devices]

    @property
    def radio(self) -> Radio:
        """The scenario's `radio` section."""
        radio = self._run.system.settings.radio
        if radio is None:
            raise refusal(("radio",), "missing; the protocol's policy reads it, so add it with `uplink: radio`")
        return radio

    @cached_property
    def gains(self) -> Floats:
        """The uplink's power gain now, fading included; NaN without a radio uplink."""
        gains = np.full(len(self), np.nan)
        by_radio = self.has_radio_uplink
        if np.count_nonzero(by_radio):
            gains[by_radio] = self._run.places.own_gains(self.devices[by_radio], self._fading_block)
        return gains

    @property
    def relative_gains(self) -> Floats:
        """The uplink's gain now, over its own mean in time. It is 1 for a link that does not fade from time to time."""
        ratios = np.ones(len(self))
        by_radio = self.has_radio_uplink
        if by_radio.any() and self.radio.fading and self.radio.fading.coherence != "run":
            _, links = self._run.places.links(self.devices[by_radio], self.cells[by_radio])
            ratios[by_radio] = self.radio.faded(ratios[by_radio], links, np.array(self._fading_block))
        return ratios

    @property
    def noise_density_w_per_hz(self) -> Floats:
        """The density N0 of the uplink's noise and fixed interference; NaN without a radio uplink."""
        by_radio = self.has_radio_uplink
        if by_radio.any() and self.radio.noise.kind is not Kind.DENSITY:
            remedy = "give one, such as `-174 dBm/Hz`, or let the policy call `view.noise_w(band_hz)`"
            raise refusal(("radio", "noise"), f"is a total, but the protocol's policy reads a density; {remedy}")
        if by_radio.any() and np.any(self.noise.total_w):
            remedy = "give densities, such as `-170 dBm/Hz`, or let the policy call `view.noise_w(band_hz)`"
            raise refusal(("radio", "interference"), f"is a power, but the protocol's policy reads a density; {remedy}")
        return self.noise_w(1.0)

    @property
    def noise(self) -> Noise:
        """The uplink's noise with its fixed interference, that of resource blocks at their mean."""
        return self._run.places.expected_uplink_noise(self.cells)

    def noise_w(self, band_hz: Floats | float) -> Floats:
        """Return `noise` on these bands: a density times the band, and a total whole. NaN without a radio uplink."""
        by_radio = self.has_radio_uplink
        if not by_radio.any():
            return np.full(len(self), np.nan)
        return np.where(by_radio, self.noise.on(np.asarray(band_hz, float)), np.nan)

    @property
    def block_count(self) -> int:
        """The resource blocks in each cell."""
        return int(np.size(self._blocks.total_w))

    @property
    def block_band_hz(self) -> Floats:
        """The width of a resource block in each one's cell."""
        return self.cell_band_hz / self.block_count

    def block_noise_w(self) -> Floats:
        """Return the noise and interference, with a row for each device and a column for each resource block."""
        noise = self._run.places.noise[self.cells[:, None]] + self._blocks
        return np.asarray(noise.on(self.block_band_hz[:, None]))

    def block_sinr(self) -> Floats:
        """Return each device's SINR on each resource block, at its `radio_power_w` and its gain now."""
        return (self.radio_power_w * self.gains)[:, None] / self.block_noise_w()

    def block_bps(self) -> Floats:
        """Return each device's rate on each resource block, at that SINR."""
        return self.block_band_hz[:, None] * self.radio.efficiency(self.block_sinr(), 1.0, Noise(1.0, 0.0))

    @property
    def _blocks(self) -> Noise:
        blocks = self.radio.blocks
        if not blocks:
            remedy = "give `{blocks: [-95 dBm, -90 dBm]}`, with a level for each"
            raise refusal(("radio", "interference"), f"has no resource blocks, but the policy reads them; {remedy}")
        return blocks

    @property
    def cell_band_hz(self) -> Floats:
        """The whole uplink band of each one's cell."""
        return self._run.places.bands_hz[self.cells]

    @property
    def radio_power_w(self) -> Floats:
        """The radiated power that the scenario gives."""
        return self._fleet.radio_power_w[self.devices]

    @property
    def clock_hz(self) -> Floats:
        """The clock that the scenario gives; NaN for a speed in FLOP/s without `flop_per_cycle`."""
        return self._fleet.speed(Kind.CYCLES)[self.devices]

    @property
    def uplink_bps(self) -> Floats:
        """The uplink's rate with the cell to itself, or a trace's mean."""
        return self.shared_uplink_bps(1)

    def shared_uplink_bps(self, sharers: int) -> Floats:
        """Return `uplink_bps` where so many share its cell equally."""
        given_bps = self._fleet.uplink.mean_bps[self.devices]
        by_radio = self.has_radio_uplink
        if not by_radio.any():
            return given_bps
        radio_bps, _ = self._radio_uplink(sharers)
        return np.where(by_radio, radio_bps, given_bps)

    def _radio_uplink(self, sharers: Ints | int) -> tuple[Floats, Floats | float]:
        """Return each radio's rate among so many in its cell, and the share of the time for which it is on the air."""
        sharing = uplink_sharing(self.radio)
        share = sharing.share(sharers)
        link_bps = sharing.link_bps(self.radio_power_w * self.gains, self.cell_band_hz * share.band, self.noise)
        return link_bps * share.time, share.time

    @property
    def draw(self) -> "Draw":
        """The terms of each one's power: `idle_w`, `compute_w`, `dynamic_w`, `sending_w` and `per_radiated_watt`."""
        return self._fleet.draw(self.devices)

    @property
    def battery_j(self) -> Floats:
        """The energy left; infinite without a battery."""
        spent_j = self._run.sim.engine.read_energy(self.devices).spent_j
        return np.asarray(np.maximum(self._fleet.battery_j[self.devices] - spent_j, 0))

    @property
    def compute_s(self) -> Floats:
        """The time that a round's training takes at the scenario's clock."""
        return self._turn.estimate.compute_s[self.devices]

    @property
    def upload_bits(self) -> Floats:
        """The bits that each sends in a round, by wire or by radio: after compression, and with TCP's headers."""
        return self._turn.estimate.up_bits[self.devices]

    @property
    def radio_bits(self) -> Floats:
        """`upload_bits` for those with a radio uplink, and zero for the rest."""
        return self._turn.estimate.radio_up_bits[self.devices]

    def other_s(self, together: bool = False) -> Floats:
        """Return a round's time apart from computing and the radio uplink.

        Each has its cell's downlink to itself, or else these devices share it `together`.
        """
        return self.wired_s + self.radio_download_s(together)

    @property
    def wired_s(self) -> Floats:
        """The part of `other_s` that no radio's rate decides: wired transfers, relays, latencies and the server.

        A device that has no contact now adds the wait for its next.
        """
        seconds = self._turn.estimate.other_s[self.devices] + self._turn.first_round_s(self.devices)
        return seconds + self._run.contacts.wait_s(self.devices) if self._run.contacts else seconds

    @property
    def radio_latency_s(self) -> Floats:
        """The part of `wired_s` that is the latency of the radio uplink, with TCP's handshakes."""
        return self._turn.estimate.radio_up_latency_s[self.devices]

    @property
    def upload_latency_s(self) -> Floats:
        """For how long its radio uploads send nothing: `radio_latency_s`, and slow start at `uplink_bps`."""
        return self.radio_latency_s + self.slow_start_s(self.uplink_bps)

    def slow_start_s(self, uplink_bps: Floats) -> Floats:
        """Return what TCP's slow start adds to radio uploads at these rates."""
        return self._turn.slow_start_s(State.TRANSMIT, self.devices, uplink_bps)

    def radio_download_s(self, together: bool = False) -> Floats:
        """Return the rest of `other_s`."""
        seconds = np.zeros(len(self))
        down_bits = self._turn.estimate.radio_down_bits[self.devices]
        receivers = np.flatnonzero(down_bits)
        if receivers.size:
            view = self.only(receivers)
            rates_bps = view._radio_downlink_bps(len(self) if together else 1)
            if together and isinstance(downlink_sharing(self.radio, common=True), TimeSharing):
                alone_s = time_for(down_bits[receivers], view._radio_downlink_bps(1))
                seconds[receivers] += _on_shared_time_s(alone_s, view.cells)
            else:
                seconds[receivers] += time_for(down_bits[receivers], rates_bps)
            seconds[receivers] += self._turn.slow_start_s(State.RECEIVE, self.devices[receivers], rates_bps)
        return seconds

    def _radio_downlink_bps(self, most_sharers: int) -> Floats:
        topology = self._run.system.topology
        cells = self.cells
        sharing = downlink_sharing(self.radio, common=True)
        share = sharing.share(np.minimum(np.bincount(cells)[cells], most_sharers))
        band_hz = topology.downlink_bands_hz[cells] * share.band
        power_w = topology.radio_power_w[cells] * share.band
        gains = self._run.places.own_gains(self.devices, self._fading_block, downlink=True)
        link_bps = sharing.link_bps(power_w * gains, band_hz, self._run.places.noise[cells])
        return sharing.coupled_bps(link_bps, cells) * share.time if most_sharers > 1 else link_bps

    def shared_radio_bps(self, sharers: int) -> tuple[dict[State, Floats], Floats | float]:
        """Return the radios' rates each way, with at most so many in a cell, and each uplink's share of the time."""
        uplink_bps, air_time = self._shared_uplinks(sharers)
        return {State.TRANSMIT: uplink_bps, State.RECEIVE: self._shared_downlinks_bps(sharers)}, air_time

    def _shared_uplinks(self, sharers: int) -> tuple[Floats, Floats | float]:
        by_radio = self.has_radio_uplink
        if not np.count_nonzero(by_radio):
            return np.zeros(len(self)), 1.0
        cells = self.cells
        in_cell = np.bincount(cells, by_radio)[cells].astype(np.int64)
        return self._radio_uplink(np.minimum(in_cell, sharers))

    def _shared_downlinks_bps(self, sharers: int) -> Floats:
        rates_bps = np.zeros(len(self))
        receivers = self._fleet.downlink.radio[self.devices].nonzero()[0]
        if len(receivers):
            rates_bps[receivers] = self.only(receivers)._radio_downlink_bps(sharers)
        return rates_bps

    @property
    def _fading_block(self) -> int:
        return self.radio.block_at(self.round, self.time_s)

    @property
    def expected_s(self) -> Floats:
        """The time that a round would take with the network to itself."""
        uplink_bps = self.uplink_bps
        return self.compute_s + self.other_s() + time_for(self.radio_bits, uplink_bps) + self.slow_start_s(uplink_bps)

    @property
    def last_round(self) -> Ints:
        """When each was last chosen, counted in choices; 0 for never."""
        return self._run.ledger.last_chosen[self.devices]

    @property
    def rounds_joined(self) -> Ints:
        """How many rounds each has taken part in."""
        return self._run.ledger.rounds_joined[self.devices]

    @property
    def last_duration_s(self) -> Floats:
        """How long its latest update took. Infinite if that was stopped or failed, and NaN before the first."""
        return self._run.ledger.last_duration_s[self.devices]

    @property
    def last_loss(self) -> Floats:
        """The mean loss of its latest training; NaN before the first."""
        return self._trainer.last_losses(self.devices)

    def losses(self) -> Floats:
        """Return the global model's loss on each one's data. This takes no simulated time."""
        return self._trainer.losses(self._run.model, self.devices)

    def rms_losses(self) -> Floats:
        """Like `losses`, but return the root mean square of the samples' losses."""
        return self._trainer.rms_losses(self._run.model, self.devices)

    @property
    def _trainer(self) -> Trainer:
        if not self._run.trainer:
            raise refusal(("learning",), "the protocol's policy reads the loss; add `learning`, and let it train")
        return self._run.trainer


def _on_shared_time_s(alone_s: Floats, cells: Ints) -> Floats:
    """Return how long transfers take that start together, and have equal shares of their cell's time until they end.

    Each takes the sum, over all in its cell, of the lesser of that one's time alone and its own. One that has no rate
    takes no share.
    """
    seconds = alone_s.copy()
    able = np.flatnonzero(np.isfinite(alone_s))
    for _, positions in groups(cells[able]):
        members = able[positions]
        members = members[np.argsort(alone_s[members])]
        longer_ones = np.arange(len(members))[::-1]
        seconds[members] = np.cumsum(alone_s[members]) + longer_ones * alone_s[members]
    return seconds

"""All the devices of a run, as columns of arrays in file order."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...channels.mobility import Mover
from ...channels.placement import random_positions_m
from ...channels.traces import Rate, Speed
from ...core.arrays import Floats, Ints
from ...core.streams import Streams
from ...core.units import Kind, Measure
from ...core.values import Each
from ..network.settings import NEAREST
from ..network.topology import Topology
from ..program import State
from .access import Access
from .names import DeviceNames
from .settings import AmplifierPower, DeviceGroup, DynamicPower
from .speeds import convert_speed


class _PowerTerms(NamedTuple):
    """A state's draw in watts is `steady_w` + `factor` x what drives it: the clock's cube, or the radiated watts."""

    steady_w: Floats | float
    factor: Floats | float


class Draw(NamedTuple):
    """What some devices draw, in watts.

    Computing draws `compute_w` + `dynamic_w` x (its clock / its full clock)^3. Sending draws `sending_w`, and
    `per_radiated_watt` for each watt on the air.
    """

    idle_w: Floats
    compute_w: Floats
    dynamic_w: Floats
    sending_w: Floats
    per_radiated_watt: Floats


class Tail(NamedTuple):
    """What each device's radio draws after a transfer, and for how long."""

    power_w: Floats
    duration_s: Floats


class Fleet:
    """A device's index is its row in every column, and also its actor in the kernel.

    Each device has a random stream, and each value that it draws has a `purpose`, which names a stream derived from
    that. So adding a device or a setting changes no other draw.
    """

    def __init__(self, groups: Mapping[str, DeviceGroup], topology: Topology, seed: int, by_name: bool = True) -> None:
        self.groups = {name: group.with_logs_in_order() for name, group in groups.items()}
        self._topology = topology
        self._speeds: dict[Kind, Floats] = {}
        self._draws_by_name = by_name
        self._group_streams = [group.streams(name, seed, by_name) for name, group in groups.items()]
        self.streams = Streams.joined(self._group_streams)
        self.count = len(self.streams)
        self.everyone = np.arange(self.count)
        self._group_starts = np.cumsum([0, *(group.count for group in groups.values())])
        self.samples = self._column(DeviceGroup.held_samples).astype(np.int64)
        self.latency_s = self.drawn("latency", lambda group: group.latency_s)
        self.radio_power_w = self.drawn("radio_power", lambda group: group.radio_power_w)
        self.uplink = self._access("uplink", lambda group: group.uplink)
        self.downlink = self._access("downlink", lambda group: group.downlink)

    def members(self) -> Iterator[tuple[slice, DeviceGroup, Streams]]:
        """Yield each group, with its devices' rows and streams."""
        starts = self._group_starts[:-1].tolist()
        for start, group, streams in zip(starts, self.groups.values(), self._group_streams, strict=True):
            yield slice(start, start + group.count), group, streams

    def any_has(self, setting: Callable[[DeviceGroup], object]) -> bool:
        """Return whether a setting is given, or a condition holds, for any group."""
        return any(setting(group) for group in self.groups.values())

    def group_of(self, device: int) -> tuple[str, int]:
        """Return the device's group, and its index there."""
        group = int(np.searchsorted(self._group_starts, device, side="right")) - 1
        return list(self.groups)[group], int(device - self._group_starts[group])

    @cached_property
    def names(self) -> DeviceNames:
        return DeviceNames(self.groups, self._topology.names)

    def name_of(self, device: int) -> str:
        return self.names.of(*self.group_of(device))

    @cached_property
    def draw_order(self) -> Ints:
        """The order for draws that concern several devices: by name where a group has names, else as listed."""
        order = self.everyone.copy()
        for rows, group, _ in self.members():
            names = group.device_names if self._draws_by_name else None
            if names:
                alphabetical = sorted(range(group.count), key=names.__getitem__)
                order[rows] = rows.start + np.array(alphabetical)
        return order

    @cached_property
    def draw_ranks(self) -> Ints:
        """Each device's place in `draw_order`."""
        return np.argsort(self.draw_order, kind="stable")

    def choice_streams(self, devices: Ints, choices: Ints | int) -> Streams:
        """Return the devices' streams for the run's selections with these numbers."""
        return self.selection_streams[devices].at(choices)

    @cached_property
    def selection_streams(self) -> Streams:
        return self.streams.named("selection")

    def drawn(self, purpose: str, given: Callable[[DeviceGroup], Each[Any] | None], otherwise: float = 0.0) -> Floats:
        """Return one of the groups' settings for every device, and `otherwise` where a group leaves it out."""
        return self._column(lambda group, streams: _draw(given(group), streams, purpose, otherwise))

    @cached_property
    def reward_value_j(self) -> Floats:
        return self.drawn("reward_value", lambda group: group.reward_value_j)

    @cached_property
    def heights_m(self) -> Floats:
        return self.drawn("height", lambda group: group.height_m, otherwise=np.nan)

    @cached_property
    def battery_j(self) -> Floats:
        return self.drawn("battery", lambda group: group.battery_j, otherwise=np.inf)

    @cached_property
    def tail(self) -> Tail | None:
        """None if no device has one."""
        if not self.any_has(lambda group: group.power.tail_w):
            return None
        power_w = self.drawn("tail", lambda group: group.power.tail_w)
        return Tail(power_w, self.drawn("tail_time", lambda group: group.power.tail_time_s))

    def overhead_s(self, attribute: str) -> Floats:
        """Return one of each device's fixed costs, by its attribute in `DeviceOverhead`."""
        return self.drawn(f"overhead.{attribute}", lambda group: getattr(group.overhead, attribute, None))

    def speed(self, work: Kind) -> Floats:
        """Return each device's FLOP or cycles a second; NaN where that needs a missing `flop_per_cycle`."""
        if work not in self._speeds:
            self._speeds[work] = self._column(lambda group, streams: _speed(group, streams, work))
        return self._speeds[work].copy()

    def speed_traces(self, work: Kind) -> Access | None:
        """Return the traces of the speeds that follow one, in FLOP or cycles a second. None if there are none."""
        if not self.any_has(lambda group: group.has_speed_trace):
            return None
        speeds = Access.empty(self.count)
        for rows, group, streams in self.members():
            if group.has_speed_trace:
                speeds.add_group(rows, _as_rates(group.speed), streams.named("speed"), group.device_names)
        return speeds.scaled_to(self.speed(work))

    def power_w(self, state: State, pace: Floats | float = 1.0, radiated_w: Floats | None = None) -> Floats:
        """Return each device's draw in a state, at `pace` times its own clock and radiating `radiated_w`.

        Computing draws given watts, or k f^3 at a clock f. Sending draws given watts, or circuit + radiated /
        efficiency. By default, a device radiates its `radio_power`. The radio's tail is not included.
        """
        steady_w, factor = self._power_terms[state]
        if state in (State.COMPUTE, State.OVERHEAD):
            return np.asarray(steady_w + factor * pace**3)
        if radiated_w is None:
            radiated_w = self.radio_power_w
        return np.asarray(steady_w + factor * radiated_w)

    def busy_power_w(self, devices: Ints, air_time: Floats | float) -> Floats:
        """Return `power_w` with a row for each state but idling, if the radios send for this share of the time."""
        terms = self._power_terms[: State.IDLE].take(devices, axis=2)
        terms[State.TRANSMIT : State.RECEIVE + 1, 1] *= self.radio_power_w[devices] * air_time
        return terms[:, 0] + terms[:, 1]

    def draw(self, devices: Ints) -> Draw:
        terms = self._power_terms[:, :, devices]
        return Draw(terms[State.IDLE, 0], *terms[State.COMPUTE], *terms[State.TRANSMIT])

    @cached_property
    def _power_terms(self) -> Floats:
        """Indexed by state, then by the fields of `_PowerTerms`, then by device."""
        table = np.zeros((len(State), 2, self.count))
        for rows, group, streams in self.members():
            for state in State:
                terms = _power_terms(group, streams, state)
                table[state, 0, rows] = terms.steady_w
                table[state, 1, rows] = terms.factor
        return table

    def movers(self) -> list[tuple[slice, Mover]]:
        """Set each moving group off afresh."""
        ground = self._topology.network.ground
        return [
            (rows, group.mobility.start(self._placed_m[rows], ground, streams.named("mobility")))
            for rows, group, streams in self.members()
            if group.mobility
        ]

    @cached_property
    def _placed_m(self) -> Floats:
        """Where the scenario places each device. A log of positions may start it elsewhere."""
        placed_m = np.empty((self.count, 2))
        for rows, group, streams in self.members():
            if group.position_m:
                placed_m[rows] = group.position_m.draw(streams.named("position"))
            elif group.around_station:
                stations_m = self._topology.positions_m[self._home_stations(rows)]
                placed_m[rows] = stations_m + random_positions_m(streams, group.around_station)
            else:
                placed_m[rows] = random_positions_m(streams, self._topology.network.ground)
        return placed_m

    def _home_stations(self, rows: slice) -> Ints:
        """Return the nodes that a group's devices name. Those that name none are dealt to the base stations in turn."""
        nodes = self.named_nodes[rows].copy()
        is_dealt = nodes < 0
        if is_dealt.any():
            stations = self._topology.indices(self._topology.network.base_stations)
            turns = self.draw_ranks[rows][is_dealt] - rows.start
            nodes[is_dealt] = stations[turns % len(stations)]
        return nodes

    @cached_property
    def positions_m(self) -> Floats:
        """Each device's position at time 0; NaN where it has none and there is no area."""
        positions_m = self._placed_m.copy()
        for rows, mover in self.movers():
            positions_m[rows] = mover(0.0)
        return positions_m

    @cached_property
    def named_nodes(self) -> Ints:
        """The node that each device names; -1 for the nearest base station."""

        def attached(group: DeviceGroup, streams: Streams) -> Ints:
            listed = np.array([-1 if name == NEAREST else self._topology.index[name] for name in group.attach.items])
            return np.asarray(listed[group.attach.picks(streams.named("attach"))])

        return self._column(attached).astype(np.int64)

    @cached_property
    def nodes(self) -> Ints:
        """The node that each device starts at, unless a game assigns one."""
        nodes = self.named_nodes.copy()
        to_nearest = np.flatnonzero(nodes < 0)
        if to_nearest.size:
            nodes[to_nearest] = self._topology.nearest_stations(self.positions_m[to_nearest])
        return nodes

    def _column(self, values: Callable[[DeviceGroup, Streams], Any]) -> Floats:
        column = np.empty(self.count)
        for rows, group, streams in self.members():
            column[rows] = values(group, streams)
        return column

    def _access(self, purpose: str, given: Callable[[DeviceGroup], Each[Rate] | str]) -> Access:
        access = Access.empty(self.count)
        for rows, group, streams in self.members():
            access.add_group(rows, given(group), streams.named(purpose), group.device_names)
        return access


def _draw(values: Each[Any] | None, streams: Streams, purpose: str, otherwise: float = 0.0) -> Floats:
    if not values:
        return np.full(len(streams), otherwise)
    return values.draw(streams if values.form == "one" else streams.named(purpose))


def _speed(group: DeviceGroup, streams: Streams, work: Kind) -> Floats:
    flop_per_cycle = _draw(group.flop_per_cycle, streams, "flop_per_cycle", otherwise=np.nan)
    given = _mean_of_traces(group, streams) if group.has_speed_trace else _draw(group.speed, streams, "speed")
    return np.asarray(convert_speed(given, group.speed.kind, work, flop_per_cycle))


def _mean_of_traces(group: DeviceGroup, streams: Streams) -> Floats:
    speeds = Access.empty(group.count)
    speeds.add_group(slice(None), _as_rates(group.speed), streams.named("speed"), group.device_names)
    return speeds.mean_bps


def _as_rates(speeds: Each[Speed]) -> Each[Any]:
    """A speed follows a trace as a link's rate does, with operations in place of bits."""
    rates: tuple[Any, ...] = tuple(item.value if isinstance(item, Measure) else item for item in speeds.items)
    return replace(speeds, items=rates)


def _power_terms(group: DeviceGroup, streams: Streams, state: State) -> _PowerTerms:
    if state is State.OVERHEAD and group.power.overhead_w is None:
        state = State.COMPUTE
    given = group.power.in_state(state)
    if given is None:  # sending then draws just what it radiates
        return _PowerTerms(0.0, factor=1.0)
    if isinstance(given, DynamicPower):
        capacitance = _draw(given.capacitance, streams, "capacitance")
        clock_hz = _speed(group, streams, Kind.CYCLES)
        return _PowerTerms(0.0, factor=capacitance * clock_hz**3)
    if isinstance(given, AmplifierPower):
        circuit_w = _draw(given.circuit_w, streams, "circuit")
        efficiency = _draw(given.efficiency, streams, "efficiency")
        return _PowerTerms(circuit_w, factor=1 / efficiency)
    return _PowerTerms(_draw(given, streams, f"power.{state.name}"), factor=0.0)

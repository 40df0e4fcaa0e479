"""All the devices of a run, as columns of arrays in file order."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..channels.traces import Rate, Trace, means_bps, steady_or_trace
from ..core.arrays import Floats, Ints
from ..core.streams import Streams
from ..core.units import Kind
from ..core.values import Each
from .devices import AmplifierPower, DeviceGroup, DynamicPower
from .program import State
from .speeds import convert_speed
from .topology import NEAREST, Topology, place


@dataclass(frozen=True)
class Access:
    """One direction of the devices' own links. `trace` indexes `traces`, and is -1 where the rate is steady."""

    mean_bps: Floats
    trace: Ints
    traces: list[Trace]


def device_name(group: str, index: int) -> str:
    return f"{group}[{index}]"


class Fleet:
    def __init__(self, groups: Mapping[str, DeviceGroup], topology: Topology, seed: int) -> None:
        self.groups, self._topology = groups, topology
        self._members = [(group, group.streams(name, seed)) for name, group in groups.items()]
        self.streams = Streams.joined(streams for _, streams in self._members)
        self.count = len(self.streams)
        self.everyone = np.arange(self.count)
        self._starts = np.cumsum([0, *(group.count for group in groups.values())])
        self.samples = self._column(DeviceGroup.held_samples).astype(np.int64)
        self.has_radio = self._column(lambda group, _: group.has_radio).astype(bool)
        self.latency_s = self._drawn("latency", lambda group: group.latency_s)
        self.radio_power_w = self._drawn("radio_power", lambda group: group.radio_power_w)
        self.uplink = self._access("uplink", lambda group: None if isinstance(group.uplink, str) else group.uplink)
        self.downlink = self._access("downlink", lambda group: group.downlink)

    def group_of(self, device: int) -> tuple[str, int]:
        """Return the device's group, and its index there."""
        group = int(np.searchsorted(self._starts, device, side="right")) - 1
        return list(self.groups)[group], int(device - self._starts[group])

    @cached_property
    def reward_value_j(self) -> Floats:
        return self._drawn("reward_value", lambda group: group.reward_value_j)

    def speed(self, work: Kind) -> Floats:
        """Return each device's FLOP or cycles a second."""
        return self._column(lambda group, streams: _speed(group, streams, work))

    def power_w(self, state: State) -> Floats:
        return self._column(lambda group, streams: _power_w(group, streams, state))

    @cached_property
    def positions_m(self) -> Floats:
        """Each device's position; NaN where it has none and there is no area."""
        parts: list[Floats] = [np.empty((0, 2))]
        for group, streams in self._members:
            given = group.position_m
            area_m = self._topology.network.area_m
            parts.append(given.draw(streams.named("position")) if given else place(streams, area_m))
        return np.concatenate(parts)

    @cached_property
    def nodes(self) -> Ints:
        """The node that each device is attached to, unless a game moves it."""

        def attached(group: DeviceGroup, streams: Streams) -> Ints:
            listed = np.array([-1 if name == NEAREST else self._topology.index[name] for name in group.attach.items])
            return listed[group.attach.picks(streams.named("attach"))]  # type: ignore[no-any-return]

        nodes = self._column(attached).astype(np.int64)
        if (free := np.flatnonzero(nodes < 0)).size:
            x_m, y_m = self.positions_m[free].T
            least_m2 = np.full(len(free), np.inf)
            for station in self._topology.indices(self._topology.network.base_stations):
                station_x_m, station_y_m = self._topology.positions_m[station]
                square_m2 = (x_m - station_x_m) ** 2 + (y_m - station_y_m) ** 2
                nodes[free[square_m2 < least_m2]] = station
                least_m2 = np.minimum(least_m2, square_m2)
        return nodes

    def _column(self, values: Callable[[DeviceGroup, Streams], Any]) -> Floats:
        column = np.empty(self.count)
        for start, (group, streams) in zip(self._starts, self._members, strict=False):
            column[start : start + group.count] = values(group, streams)
        return column

    def _drawn(self, purpose: str, given: Callable[[DeviceGroup], Each[Any] | None]) -> Floats:
        return self._column(lambda group, streams: _draw(given(group), streams, purpose))

    def _access(self, purpose: str, given: Callable[[DeviceGroup], Each[Rate] | None]) -> Access:
        access = Access(np.zeros(self.count), np.full(self.count, -1), [])
        for start, (group, streams) in zip(self._starts, self._members, strict=False):
            rates, rows = given(group), slice(start, start + group.count)
            if rates and all(isinstance(rate, float) for rate in rates.items):
                access.mean_bps[rows] = _draw(rates, streams, purpose)
            elif rates:
                items, picks = [steady_or_trace(rate) for rate in rates.items], rates.picks(streams.named(purpose))
                varies = np.array([isinstance(item, Trace) for item in items])
                access.trace[rows] = np.where(varies, len(access.traces) + np.cumsum(varies) - 1, -1)[picks]
                access.traces.extend(item for item in items if isinstance(item, Trace))
                access.mean_bps[rows] = means_bps(items)[picks]
        return access


def _draw(values: Each[Any] | None, streams: Streams, purpose: str) -> Floats:
    return values.draw(streams.named(purpose)) if values else np.zeros(len(streams))


def _speed(group: DeviceGroup, streams: Streams, work: Kind) -> Floats:
    flop_per_cycle = _draw(group.flop_per_cycle, streams, "flop_per_cycle")
    speed: Floats = convert_speed(_draw(group.speed, streams, "speed"), group.speed.kind, work, flop_per_cycle)
    return speed


def _power_w(group: DeviceGroup, streams: Streams, state: State) -> Floats:
    power = group.power
    given = (power.compute_w, power.transmit_w, power.receive_w, power.idle_w)[state]
    if isinstance(given, DynamicPower):
        return _draw(given.capacitance, streams, "capacitance") * _speed(group, streams, Kind.CYCLES) ** 3
    if isinstance(given, Each):
        return _draw(given, streams, f"power.{state.name}")
    radiated_w = _draw(group.radio_power_w, streams, "radio_power")
    if isinstance(given, AmplifierPower):
        return _draw(given.circuit_w, streams, "circuit") + radiated_w / _draw(given.efficiency, streams, "efficiency")
    return radiated_w

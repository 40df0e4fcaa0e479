"""Where devices are over time: random waypoints, or logged positions. Positions are (x, y) in metres."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import Annotated, ClassVar

import numpy as np

from ..core.arrays import Floats, Ints, time_for
from ..core.errors import Mistake
from ..core.files.logs import Log, Logged, Outline
from ..core.files.position_logs import PositionLog, read_position_log
from ..core.inputs import InputFile
from ..core.params import Params, setting
from ..core.readers import Input, Quantity, Seconds, mistakes_in
from ..core.registry import Registry
from ..core.streams import Streams
from ..core.units import Kind
from ..core.values import Each, OneEach
from .placement import Ground

Mover = Callable[[float], Floats]  # from a time, which never goes back, to every device's position


class Mobility(Params):
    """One that `needs_start` moves from or around a position, which the scenario must then give, or an area for it."""

    needs_start: ClassVar[bool] = False
    kind: str = ""

    @abstractmethod
    def start(self, positions_m: Floats, ground: Ground, streams: Streams) -> Mover:
        """Set off from the group's own positions, which are NaN if it has none and there is no area."""

    def misfits(self, count: int, ground: Ground) -> Iterable[str]:
        """Yield the reasons why this cannot move a group of this size on this ground."""
        return ()


MOBILITIES = Registry[Mobility](Mobility)


@MOBILITIES.register
class RandomWaypoint(Mobility):
    """Each device heads straight for a random point in the area, pauses, and picks the next.

    Points are uniform in the area, and the speed is steady on each leg. Devices start where they were placed and not in
    the steady state, so over time they gather towards the middle. Leaves out streets and obstacles.
    """

    kind: str = "random-waypoint"
    velocity: Annotated[Each[float], OneEach.of(Quantity(Kind.VELOCITY, most=1e4))] = setting(
        about="Such as `50 km/h`. A distribution is drawn afresh for each leg."
    )
    pause_s: Seconds = setting("0 s", about="The wait at each point.")

    def misfits(self, count: int, ground: Ground) -> Iterable[str]:
        if not ground.area_m or max(ground.area_m) < 1:
            yield "moves within `network.area`; add one, at least 1 m wide"
        for mistake in self.velocity.length_mistakes(count, "devices"):
            yield f"`velocity` {mistake.message}"

    def start(self, positions_m: Floats, ground: Ground, streams: Streams) -> Mover:
        # Each device's present leg. It begins at the end of a pause that is over at time 0.
        source_m = positions_m.copy()
        target_m = positions_m.copy()
        departure_s = np.zeros(len(streams))
        arrival_s = np.full(len(streams), -self.pause_s)
        legs_begun = np.zeros(len(streams))

        def begin_next_leg(devices: Ints) -> None:
            draws = streams.at(legs_begun)
            source_m[devices] = target_m[devices]
            target_m[devices] = ground.spread(draws[devices, None].at([0, 1]).uniform())
            offset_m = target_m[devices] - source_m[devices]
            distance_m = np.hypot(offset_m[:, 0], offset_m[:, 1])
            velocity_m_per_s = self.velocity.draw(draws.named("velocity"))[devices]
            departure_s[devices] = arrival_s[devices] + self.pause_s
            arrival_s[devices] = departure_s[devices] + time_for(distance_m, velocity_m_per_s)
            legs_begun[devices] += 1

        def positions_at(time_s: float) -> Floats:
            while True:
                rested = np.flatnonzero(arrival_s + self.pause_s <= time_s)
                if not rested.size:
                    break
                begin_next_leg(rested)
            progress = np.minimum(time_for(time_s - departure_s, arrival_s - departure_s), 1)
            return _between(source_m, target_m, progress)

        return positions_at


@MOBILITIES.register
class Circling(Mobility):
    """Each goes anticlockwise round its own position, at a steady speed. It starts due east of that."""

    needs_start: ClassVar[bool] = True
    kind: str = "circle"
    radius_m: Annotated[float, Quantity(Kind.DISTANCE, "positive")] = setting(about="The circle's radius.")
    velocity: Annotated[float, Quantity(Kind.VELOCITY, most=1e4)] = setting(about="Such as `20 m/s`.")

    def start(self, positions_m: Floats, ground: Ground, streams: Streams) -> Mover:
        def positions_at(time_s: float) -> Floats:
            angle = self.velocity * time_s / self.radius_m
            return np.asarray(positions_m + self.radius_m * np.array([np.cos(angle), np.sin(angle)]))

        return positions_at


@MOBILITIES.register
class PositionTrace(Mobility, Logged):
    """Straight lines between logged positions. A device stands still before its first row and after its last."""

    kind: str = "trace"
    file: Annotated[InputFile, Input()] = setting(
        about="A table with `device`, `time` and a position, ns-2's movements, or SUMO's `--fcd-output`."
    )

    @property
    def _rows(self) -> PositionLog:
        return read_position_log(self.file, self.log_keys)

    def outline(self) -> Outline:
        return self._rows.outline

    def conflicts(self) -> Iterable[Mistake]:
        try:
            self.outline().zero_s(self.time_zero)
        except ValueError as error:
            yield from (mistake.under("file") for mistake in mistakes_in(error))

    def misfits(self, count: int, ground: Ground) -> Iterable[str]:
        if self._rows.points.in_degrees and not ground.origin:
            yield "is in degrees; add `network.origin: [LATITUDE, LONGITUDE]`, the place where x and y are 0"

    def start(self, positions_m: Floats, ground: Ground, streams: Streams) -> Mover:
        rows = self._rows
        log = Log(rows.devices, rows.times_s - rows.outline.zero_s(self.time_zero))
        logged_m = rows.points.metres(ground.origin)[log.order]
        devices = rows.outline.numbers(self._names, len(streams))

        def positions_at(time_s: float) -> Floats:
            first_row, next_row, end_row = log.around(devices, time_s)
            before = np.maximum(next_row - 1, first_row)
            after = np.minimum(next_row, end_row - 1)
            span_s = log.times_s[after] - log.times_s[before]
            progress = (time_s - log.times_s[before]) / np.where(span_s > 0, span_s, np.inf)
            return _between(logged_m[before], logged_m[after], progress)

        return positions_at


def _between(source_m: Floats, target_m: Floats, progress: Floats) -> Floats:
    """Return the points that are this far, from 0 to 1, along straight lines."""
    return np.asarray(source_m + (target_m - source_m) * progress[:, None])

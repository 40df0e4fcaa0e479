"""Contact windows: when a device can reach its node. They come from a table, at random, or from a circular orbit."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import GetJsonSchemaHandler

from ..core.arrays import Bools, Floats, Ints
from ..core.errors import Mistake, quoted
from ..core.files.geography import EARTH_RADIUS_M
from ..core.params import setting
from ..core.readers import Context, Count, JsonSchema, Number, Quantity, Reader, Whole, pair
from ..core.registry import Registry
from ..core.streams import Streams
from ..core.units import Kind
from ..core.values import Each, OneEach
from .availability import Availability, OnlineTrace, OnOff, Status

EARTH_GRAVITY_M3_PER_S2 = 3.986004418e14
EARTH_TURN_PER_S = 7.2921159e-5  # in radians, against the stars
_LOOKS_PER_ORBIT = 1024
_LOOKS_AT_A_TIME = 256
_MOST_ORBITS = 1000  # a satellite that has not come or gone in so many never does
_SATELLITES_AT_A_TIME = 2048
_BISECTIONS = 40
_ANGLE = r"\s*(\d+\.?\d*(?:e-?\d+)?|\.\d+)\s*(deg|degrees?|°)\s*"
_PLACE = pair(Number("any", most=360), "[53.08, 8.80]")

CONTACTS = Registry[Availability](Availability, default="trace")
CONTACTS.register(OnlineTrace)
CONTACTS.register(OnOff)


@dataclass(frozen=True)
class _Angle(Reader):
    """Reads degrees, from 0 to `most`."""

    most: float

    def read(self, raw: Any, context: Context) -> float:
        match = re.fullmatch(_ANGLE, str(raw), re.ASCII)
        if not match or float(match[1]) > self.most:
            raise ValueError(f"found {quoted(raw)}; this needs an angle from 0 to {self.most:g}, such as `10 deg`")
        return float(match[1])

    def write(self, value: float) -> str:
        return f"{value!r} deg"

    def schema(self, handler: GetJsonSchemaHandler) -> JsonSchema:
        return {"type": "string", "pattern": f"^{_ANGLE}$", "examples": ["10 deg"]}


@CONTACTS.register
class Orbit(Availability):
    """Satellites on circular orbits, each in contact while some ground station sees it above `min_elevation`.

    At an altitude h above an Earth of radius R, the period is 2 pi sqrt((R + h)^3 / GM). A satellite is seen above an
    elevation e while the angle between it and the station, at the Earth's centre, is below acos(R cos e / (R + h)) - e.

    The group is a Walker delta constellation, filled plane by plane. At time 0 its first satellite crosses the equator
    northwards, at `longitude`. The Earth is a sphere that turns. Leaves out the drift of the planes, and how distance
    changes rate and latency. A pass that is shorter than 1/1024 of an orbit may be missed.
    """

    kind: str = "orbit"
    altitude_m: Annotated[float, Quantity(Kind.DISTANCE, least=1e5, most=1e8)] = setting(about="Such as `550 km`.")
    inclination: Annotated[float, _Angle(180)] = setting(about="Against the equator, such as `53 deg`.")
    ground: Annotated[Each[tuple[float, float]], OneEach(_PLACE, None)] = setting(
        about="A ground station's latitude and longitude, such as `[53.08, 8.80]`, or a list of several."
    )
    min_elevation: Annotated[float, _Angle(89)] = setting("10 deg", about="Above the horizon.")
    planes: Count = setting(1, about="Orbital planes, evenly spread round the equator, with as many satellites each.")
    phasing: Annotated[int, Whole()] = setting(
        0, about="Each plane's satellites are ahead of the last's by this many times 360 deg / `count`."
    )
    longitude: Annotated[float, _Angle(360)] = setting("0 deg", about="East, where the first plane rises at time 0.")

    @property
    def period_s(self) -> float:
        return 2 * math.pi * math.sqrt((EARTH_RADIUS_M + self.altitude_m) ** 3 / EARTH_GRAVITY_M3_PER_S2)

    @property
    def reach(self) -> float:
        """The greatest angle at the Earth's centre between a station and a satellite that it sees, in radians."""
        elevation = math.radians(self.min_elevation)
        return math.acos(EARTH_RADIUS_M * math.cos(elevation) / (EARTH_RADIUS_M + self.altitude_m)) - elevation

    def conflicts(self) -> Iterable[Mistake]:
        latitudes = [abs(latitude) for latitude, _ in self.ground.items]
        seen_up_to = min(self.inclination, 180 - self.inclination) + math.degrees(self.reach)
        if self.ground.form == "choice":
            yield Mistake(("ground",), "all the stations serve every satellite; give them as a list")
        elif max(latitudes) > 90:
            yield Mistake(("ground",), "has a latitude beyond 90; give the latitude first, and then the longitude")
        elif min(latitudes) >= seen_up_to:
            yield Mistake(("ground",), f"never sees this orbit, which reaches a latitude of {seen_up_to:.1f}; move it")
        if self.phasing >= self.planes:
            yield Mistake(("phasing",), "must be below `planes`; lower it")

    def misfits(self, count: int) -> Iterable[str]:
        if count % self.planes:
            yield f"has {self.planes:,} `planes` for {count:,} satellites; make `count` a multiple of that"

    def start(self, streams: Streams) -> Status:
        return _Passes(self, len(streams)).status


class _Passes:
    """Follows each satellite from one rise or setting to the next, so the times do not depend on when it is asked."""

    def __init__(self, orbit: Orbit, count: int) -> None:
        self._orbit = orbit
        per_plane = count // orbit.planes
        plane, place = np.divmod(np.arange(count), per_plane)
        self._rising_longitude = math.radians(orbit.longitude) + 2 * np.pi * plane / orbit.planes
        self._start_angle = 2 * np.pi * (place / per_plane + orbit.phasing * plane / count)
        # Each one's present spell. It begins with one that ends at time 0, so its state is flipped at once.
        self._in_sight = ~self._is_seen(np.arange(count), np.zeros((count, 1)))[:, 0]
        self._until_s = np.zeros(count)

    def status(self, satellites: Ints, time_s: float) -> tuple[Bools, Floats]:
        due = satellites[self._until_s[satellites] <= time_s]
        while due.size:
            self._in_sight[due] = ~self._in_sight[due]
            for first in range(0, len(due), _SATELLITES_AT_A_TIME):
                self._find_changes(due[first : first + _SATELLITES_AT_A_TIME])
            due = due[self._until_s[due] <= time_s]
        return self._in_sight[satellites], self._until_s[satellites]

    def _find_changes(self, satellites: Ints) -> None:
        """Move each one's `_until_s` on to the end of the spell that begins then."""
        step_s = self._orbit.period_s / _LOOKS_PER_ORBIT
        from_s = self._until_s[satellites]
        after_s = np.full(len(satellites), np.inf)  # the first look at which it has changed
        pending = np.arange(len(satellites))
        for first_look in range(1, _MOST_ORBITS * _LOOKS_PER_ORBIT, _LOOKS_AT_A_TIME):
            times_s = from_s[pending, None] + step_s * np.arange(first_look, first_look + _LOOKS_AT_A_TIME)
            has_changed = self._has_changed(satellites[pending], times_s)
            found = has_changed.any(axis=1)
            after_s[pending[found]] = times_s[found, has_changed[found].argmax(axis=1)]
            pending = pending[~found]
            if not pending.size:
                break
        changing = np.flatnonzero(after_s < np.inf)
        for halving in range(1, _BISECTIONS):
            earlier_s = after_s[changing] - step_s / 2**halving
            has_changed = self._has_changed(satellites[changing], earlier_s[:, None])[:, 0]
            after_s[changing[has_changed]] = earlier_s[has_changed]
        self._until_s[satellites] = after_s

    def _has_changed(self, satellites: Ints, times_s: Floats) -> Bools:
        return np.asarray(self._is_seen(satellites, times_s) != self._in_sight[satellites, None])

    def _is_seen(self, satellites: Ints, times_s: Floats) -> Bools:
        """`times_s` has a row for each satellite."""
        orbit = self._orbit
        inclination = math.radians(orbit.inclination)
        angle = self._start_angle[satellites, None] + 2 * np.pi * times_s / orbit.period_s
        # The satellite's direction: to where its plane rises, across that within the equator's plane, and northwards.
        along = np.cos(angle)
        ahead = np.sin(angle)
        is_seen = np.zeros(times_s.shape, bool)
        for latitude, longitude in np.radians(orbit.ground.items):
            east = longitude + EARTH_TURN_PER_S * times_s - self._rising_longitude[satellites, None]
            level = along * np.cos(east) + ahead * math.cos(inclination) * np.sin(east)
            cosine = math.cos(latitude) * level + math.sin(latitude) * math.sin(inclination) * ahead
            is_seen |= cosine >= math.cos(orbit.reach)
        return is_seen

"""Path loss: the part of a radio channel that depends on where its ends stand."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Annotated, ClassVar, Literal

import numpy as np

from ..core.arrays import Floats
from ..core.errors import Mistake
from ..core.params import Params, setting
from ..core.readers import Number, Quantity, Word
from ..core.registry import Registry
from ..core.streams import Streams
from ..core.units import Kind

LIGHT_M_PER_S = 299_792_458.0
Metres = Annotated[float, Quantity(Kind.DISTANCE, least=1)]
Carrier = Annotated[float, Quantity(Kind.FREQUENCY, "positive")]


class PathLoss(Params):
    kind: str = ""

    @abstractmethod
    def at_distance_db(self, distance_m: Floats, links: Streams) -> Floats:
        """Return the loss over each ground distance. `links` has a random stream for each, should one be needed."""


PATH_LOSSES = Registry[PathLoss](PathLoss)


@PATH_LOSSES.register
class LogDistance(PathLoss):
    """L(d) = loss + 10 n log10(d / at), also nearer than `at`. Leaves out antenna heights and walls."""

    kind: str = "log-distance"
    loss_db: Annotated[float, Quantity(Kind.DECIBELS)] = setting(about="The loss at distance `at`.")
    at_m: Annotated[float, Quantity(Kind.DISTANCE, "positive")] = setting(about="The reference distance.")
    exponent: Annotated[float, Number(most=10)] = setting(about="n: 2 in free space, 3 to 4 in a city.")
    min_distance_m: Metres = setting("1 m", about="Nearer devices count as this far away.")

    def at_distance_db(self, distance_m: Floats, links: Streams) -> Floats:
        return self.loss_db + 10 * self.exponent * np.log10(np.maximum(distance_m, self.min_distance_m) / self.at_m)


@PATH_LOSSES.register
class FreeSpace(PathLoss):
    """Friis's L = 20 log10(4 pi d f / c), for isotropic antennas. Distance is at least 1 m, and loss at least 0 dB."""

    kind: str = "free-space"
    frequency_hz: Carrier = setting(about="The carrier, such as `2.4 GHz`.")

    def at_distance_db(self, distance_m: Floats, links: Streams) -> Floats:
        return 20 * np.log10(np.maximum(4 * np.pi * np.maximum(distance_m, 1) * self.frequency_hz / LIGHT_M_PER_S, 1))


class _Urban(PathLoss):
    """3GPP TR 38.901, Tables 7.4.1-1 and 7.4.2-1, outdoors. Ground distance is at least 10 m; the fit ends at 5 km."""

    # Line of sight: intercept, slope before the breakpoint, and the breakpoint's weight.
    CLEAR: ClassVar[tuple[float, float, float]]
    # No line of sight: intercept, and the weights of distance, frequency and the device's height.
    BLOCKED: ClassVar[tuple[float, float, float, float]]
    SIGHT_M: ClassVar[float]
    frequency_hz: Carrier = setting(about="The carrier, from 0.5 to 100 GHz.")
    sight: Annotated[Literal["random", "clear", "blocked"], Word("random", "clear", "blocked")] = setting(
        "random", about="Whether there is a line of sight. `random` follows the standard's probability."
    )
    device_height_m: Metres = setting("1.5 m", about="From 1.5 m to below 13 m.")
    station_height_m: Metres

    def conflicts(self) -> Iterable[Mistake]:
        if not 0.5e9 <= self.frequency_hz <= 100e9:
            yield Mistake(("frequency",), "is outside the model's range; give 0.5 to 100 GHz")
        if not 1.5 <= self.device_height_m < 13:
            yield Mistake(("device_height",), "is outside the model's range; give at least 1.5 m and less than 13 m")
        if self.station_height_m < 2:
            yield Mistake(("station_height",), "is outside the model's range; give at least 2 m")

    def at_distance_db(self, distance_m: Floats, links: Streams) -> Floats:
        ground_m, rise_m = np.maximum(distance_m, 10), self.station_height_m - self.device_height_m
        log_m, log_ghz = np.log10(np.hypot(ground_m, rise_m)), np.log10(self.frequency_hz / 1e9)
        breakpoint_m = 4 * (self.station_height_m - 1) * (self.device_height_m - 1) * self.frequency_hz / 3e8
        intercept, slope, weight = self.CLEAR
        beyond_db = 40 * log_m - weight * np.log10(breakpoint_m**2 + rise_m**2)
        clear_db = intercept + 20 * log_ghz + np.where(ground_m <= breakpoint_m, slope * log_m, beyond_db)
        intercept, slope, per_ghz, per_m = self.BLOCKED
        blocked_db = intercept + slope * log_m + per_ghz * log_ghz - per_m * (self.device_height_m - 1.5)
        near = np.minimum(18 / ground_m, 1)
        chance = {"clear": 1.0, "blocked": 0.0}.get(self.sight, near + np.exp(-ground_m / self.SIGHT_M) * (1 - near))
        in_sight = links.named("sight").uniform() < chance
        return np.asarray(np.where(in_sight, clear_db, np.maximum(clear_db, blocked_db)))


@PATH_LOSSES.register
class UrbanMacro(_Urban):
    """3GPP TR 38.901's urban macro cell, with the base station above the roofs."""

    CLEAR = 28.0, 22.0, 9.0
    BLOCKED = 13.54, 39.08, 20.0, 0.6
    SIGHT_M = 63.0
    kind: str = "urban-macro"
    station_height_m: Metres = setting("25 m", about="The antenna's height.")


@PATH_LOSSES.register
class UrbanMicro(_Urban):
    """3GPP TR 38.901's urban micro cell, in a street canyon."""

    CLEAR = 32.4, 21.0, 9.5
    BLOCKED = 22.4, 35.3, 21.3, 0.3
    SIGHT_M = 36.0
    kind: str = "urban-micro"
    station_height_m: Metres = setting("10 m", about="The antenna's height.")

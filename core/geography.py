"""Latitude and longitude, on a spherical Earth."""

from typing import NamedTuple

import numpy as np

from .arrays import Floats
from .readers import Number, Quantity
from .tables import Table
from .units import Kind

EARTH_RADIUS_M = 6_371_008.8
LATITUDE, LONGITUDE = Number("any", most=90), Number("any", most=360)
LATITUDE_NAMES, LONGITUDE_NAMES = ("latitude", "lat"), ("longitude", "lon", "lng", "long")
POSITION_NAMES = (*LATITUDE_NAMES, "x")
_METRES = Quantity(Kind.DISTANCE, "any")


class Points(NamedTuple):
    """Rows of (x, y) in metres, or of (latitude, longitude) in degrees."""

    pairs: Floats
    in_degrees: bool

    def metres(self, origin: tuple[float, float] | None) -> Floats:
        if not self.in_degrees:
            return self.pairs
        assert origin
        return project(self.pairs, origin)


def table_points(table: Table) -> Points | None:
    """Return a table's positions, if it has any. `x` and `y` without a unit are in metres."""
    if latitude := table.find(*LATITUDE_NAMES):
        longitude = table.column(*LONGITUDE_NAMES)
        return Points(np.column_stack([latitude.floats(LATITUDE), longitude.floats(LONGITUDE)]), True)
    if table.find("x"):
        columns = (table.column(name) for name in "xy")
        return Points(np.column_stack([each.floats(_METRES, each.unit or "m") for each in columns]), False)
    return None


def _towards(origins: Floats, points: Floats) -> tuple[Floats, Floats, Floats]:
    """Return each point as a unit vector: east, north and up, as seen from its origin."""
    (from_lat, from_lon), (lat, lon) = np.radians(origins).T, np.radians(points).T
    across = np.cos(lat) * np.cos(lon - from_lon)
    north = np.cos(from_lat) * np.sin(lat) - np.sin(from_lat) * across
    return np.cos(lat) * np.sin(lon - from_lon), north, np.sin(from_lat) * np.sin(lat) + np.cos(from_lat) * across


def great_circle_m(origins: Floats, points: Floats) -> Floats:
    """Return the distance over the ground between pairs of (latitude, longitude).

    >>> round(float(great_circle_m(np.array([0, 0]), np.array([90, 0]))) / 1000)
    10008
    """
    east, north, up = _towards(origins, points)
    return np.asarray(EARTH_RADIUS_M * np.arctan2(np.hypot(east, north), up))


def project(points: Floats, origin: tuple[float, float]) -> Floats:
    """Return metres east and north of the origin, true in distance and direction from there.

    Other distances are off by about (r / 15,600 km)^2 at r from the origin: one part in 100,000 at 50 km.
    """
    east, north, _ = _towards(np.array(origin), points)
    scale = great_circle_m(np.array(origin), points) / np.maximum(np.hypot(east, north), 1e-300)
    return np.column_stack([east * scale, north * scale])

"""Writes the positions that files give into the scenario, in metres. Positions in degrees also set its ground."""

from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import Floats
from ...core.files.geography import Points
from ...core.readers import Context
from ...des.network.settings import Network


class Placed(NamedTuple):
    """Points from one file, and what they belong to: the settings of a group of devices, or those of each node."""

    owners: dict[str, Any] | list[dict[str, Any]]
    points: Points
    draw: str | None = None  # the name of the draw, if devices choose among the points


def write_positions(network: dict[str, Any], placed: list[Placed], context: Context) -> None:
    """Give each owner its `position`. Degrees need an `origin` and suggest an `area`, so add those that are missing."""
    if not placed:
        return
    degrees = [points.pairs for _, points, _ in placed if points.in_degrees]
    has_origin = network.get("origin") is not None
    if degrees and not has_origin:
        network["origin"] = np.concatenate(degrees).min(axis=0).tolist()
    origin = Network.read({"origin": network.get("origin"), "nodes": {"any": {}}}, context).origin
    for owners, points, draw in placed:
        positions = [_in_metres(point) for point in points.metres(origin).round(6).tolist()]
        if isinstance(owners, list):
            for node, position in zip(owners, positions, strict=True):
                node.setdefault("position", position)
        else:
            owners["position"] = {"choice": positions, "draw": draw} if draw else positions
    if degrees and network.get("area") is None and network.get("area_corner") is None:
        _write_area(network, np.concatenate([points.metres(origin) for _, points, _ in placed]), has_origin)


def _write_area(network: dict[str, Any], points_m: Floats, has_origin: bool) -> None:
    """Set the area to the rectangle around the points, unless it would have no width or no height."""
    least_m = points_m.min(axis=0)
    most_m = points_m.max(axis=0)
    if has_origin:
        corner_m = np.floor(least_m)
        has_extent = (most_m > least_m).all()
    else:  # the default origin is the corner already, unless the points span much of the globe
        corner_m = np.minimum(np.ceil(least_m), 0)
        has_extent = (most_m > corner_m).all()
    if not has_extent:
        return
    network["area"] = _in_metres(np.ceil(most_m - corner_m).tolist())
    if corner_m.any():
        network["area_corner"] = _in_metres(corner_m.tolist())


def _in_metres(lengths_m: list[float]) -> list[str]:
    return [f"{length_m!r} m" for length_m in lengths_m]

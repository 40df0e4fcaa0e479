"""Turns a layout of stations, and a group's `density`, into plain keys. A Poisson process's numbers follow the seed."""

from contextlib import suppress
from typing import Any

from ...channels.placement import Ground
from ...core.errors import Mistake
from ...core.files.geography import Points
from ...core.nested import mapping_at
from ...core.readers import Context, Quantity, Whole
from ...core.streams import Streams
from ...core.units import Kind
from ...des.devices.settings import MOST_DEVICES
from ...des.network.settings import Network
from ...des.network.sites import Sites
from ...des.network.sources import Parts


def laid_out(sites: Sites, data: dict[str, Any], context: Context, mistakes: list[Mistake]) -> Parts:
    """Return the stations of `sites.layout`. A network without an area gets the one that they cover."""
    assert sites.layout
    network = data["network"]
    covered = sites.layout.covered()
    if covered and network.get("area") is None:
        network["area"] = covered.plain()
    ground = _ground(network, context)
    streams = seeded_streams(data, context).named("sites")
    try:
        positions_m = sites.layout.positions_m(ground, streams)
    except ValueError as error:
        mistakes.append(Mistake(("network", "sites", "layout"), str(error)))
        raise
    return sites.at(Points(positions_m, in_degrees=False))


def count_devices(data: dict[str, Any], context: Context) -> list[Mistake]:
    """Replace each group's `density` by a `count`."""
    mistakes = []
    for name, group in mapping_at(data, "devices").items():
        if isinstance(group, dict) and group.get("density") is not None:
            with suppress(ValueError):  # the checks report what cannot be read
                mistakes += _count_group(str(name), group, data, context)
    return mistakes


def _count_group(name: str, group: dict[str, Any], data: dict[str, Any], context: Context) -> list[Mistake]:
    key = ("devices", name, "density")
    density_per_m2 = Quantity(Kind.PER_AREA, "positive").read(group["density"], context)
    ground = _ground(data["network"], context)
    streams = seeded_streams(data, context).named("density", name)
    rivals = [rival for rival in ("count", "names", "position", "around_station") if group.get(rival) is not None]
    if rivals:
        return [Mistake(key, f"draws the devices' number and places, so it cannot go with `{rivals[0]}`; remove one")]
    try:
        group["count"] = ground.poisson_count(density_per_m2, streams, MOST_DEVICES)
    except ValueError as error:
        return [Mistake(key, str(error))]
    del group["density"]
    return []


def drawn_by_seed(given: dict[str, Any]) -> list[Any]:
    """Return the parts of a scenario, as it was given, whose plain keys may differ from seed to seed."""
    groups = [group for group in mapping_at(given, "devices").values() if isinstance(group, dict)]
    parts = [group.get("density") for group in groups]
    parts += [group["subset"] for group in groups if group.get("subset") == "random"]
    layout = mapping_at(given, "network", "sites", "layout")
    if layout.get("kind") != "hexagonal":
        parts.append(layout)
    return parts if any(parts) else []


def _ground(network: dict[str, Any], context: Context) -> Ground:
    keys = {key: network.get(key) for key in ("area", "area_corner")}
    return Network.read(keys | {"nodes": {"any": {}}}, context).ground


def seeded_streams(data: dict[str, Any], context: Context) -> Streams:
    try:
        return Streams.seeded(Whole(0, 2**63 - 1).read(data.get("seed") or 0, context))
    except ValueError:  # the checks report it
        return Streams.seeded(0)

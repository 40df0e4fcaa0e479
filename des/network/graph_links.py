"""From a graph's edges to a scenario's links: their lengths, and one link for each pair of nodes."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import Floats
from ...core.errors import ScenarioError, refusal
from ...core.files.geography import (
    Points,
    great_circle_m,
    look_like_degrees,
    may_be_degrees,
)
from ...core.files.graph_attributes import LinkAttributes, Spot

FIBRE_M_PER_S = 2e8
Ends = tuple[str, str]


class LinkValues(NamedTuple):
    rate_bps: float
    latency_s: float


def placed_nodes(spots: Mapping[str, Spot]) -> list[tuple[list[str], Points]]:
    """Return the nodes that are placed in metres and then those in degrees, each with their points."""
    placed = []
    for in_degrees in (False, True):
        names = [name for name, spot in spots.items() if spot.point.in_degrees == in_degrees]
        if names:
            pairs = np.array([spots[name].point.pairs for name in names])
            placed.append((names, Points(pairs, in_degrees)))
    return placed


def is_unit_in_doubt(spots: Mapping[str, Spot]) -> bool:
    """Return whether positions with no unit may be degrees. Refuse them if they most likely are."""
    pairs = np.array([spot.point.pairs for spot in spots.values() if spot.bare])
    if len(pairs) and look_like_degrees(pairs) and np.abs(pairs).max() > 1:  # a drawing's layout stays within 1
        raise _no_position_unit()
    return bool(len(pairs)) and may_be_degrees(pairs)


def _no_position_unit() -> ScenarioError:
    remedy = "add `deg` for longitude and latitude, or `m` or `km`; or list them in `ignore` if they are a drawing's"
    return refusal(("position_unit",), f"missing, and the nodes' positions may be degrees or metres; {remedy}")


def length_m(link: LinkAttributes, source: Spot | None, target: Spot | None, unsure_of_unit: bool) -> float | None:
    """Return a link's stated length, or else the distance between its ends."""
    if not (source and target and source.point.in_degrees == target.point.in_degrees):
        return link.length_m(ends_are_placed=False)
    if unsure_of_unit and source.bare:
        raise _no_position_unit()
    stated_m = link.length_m(ends_are_placed=not source.bare)
    if stated_m is not None:
        return stated_m
    if source.point.in_degrees:
        return float(great_circle_m(source.point.pairs, target.point.pairs))
    east_m, north_m = source.point.pairs - target.point.pairs
    return float(np.hypot(east_m, north_m))


def join_parallel(links: list[tuple[Ends, LinkValues]], directed: bool) -> dict[Ends, LinkValues]:
    """Links side by side add their rates, and have the longest of their latencies."""
    joined: dict[Ends, LinkValues] = {}
    for (source, target), link in links:
        listed_in_reverse = not directed and (target, source) in joined
        ends = (target, source) if listed_in_reverse else (source, target)
        before = joined.get(ends, LinkValues(0.0, 0.0))
        joined[ends] = LinkValues(before.rate_bps + link.rate_bps, max(before.latency_s, link.latency_s))
    return joined


def both_ways(links: dict[Ends, LinkValues]) -> list[dict[str, Any]]:
    """Return one of a scenario's links for each pair of nodes. A direction that is not listed is like the other."""
    plain = {}
    for (source, target), there in links.items():
        if (target, source) in plain:
            continue
        back = links.get((target, source), there)
        link = {
            "between": [source, target],
            "rate": _written_rate(there.rate_bps),
            "latency": _written_time(there.latency_s),
        }
        if not math.isclose(back.rate_bps, there.rate_bps):
            link["reverse_rate"] = _written_rate(back.rate_bps)
        if not math.isclose(back.latency_s, there.latency_s):
            link["reverse_latency"] = _written_time(back.latency_s)
        plain[source, target] = link
    return list(plain.values())


def _written_rate(rate_bps: float) -> str:
    return "unlimited" if rate_bps == math.inf else f"{rate_bps!r} bit/s"


def _written_time(time_s: float) -> str:
    return f"{time_s!r} s"


def links_of_matrix(names: list[str], latencies_s: Floats, rate_bps: float) -> list[dict[str, Any]]:
    """Return a link for each pair with a latency either way, NaN being none. A direction without is like the other."""
    filled_s = np.where(np.isnan(latencies_s), latencies_s.T, latencies_s)
    sources, targets = np.nonzero(np.triu(~np.isnan(filled_s), 1))
    rate = _written_rate(rate_bps)
    links = []
    pairs = (
        sources.tolist(),
        targets.tolist(),
        filled_s[sources, targets].tolist(),
        filled_s[targets, sources].tolist(),
    )
    for source, target, there_s, back_s in zip(*pairs, strict=True):
        link = {"between": [names[source], names[target]], "rate": rate, "latency": _written_time(there_s)}
        if back_s != there_s:
            link["reverse_latency"] = _written_time(back_s)
        links.append(link)
    return links

"""Turns a scenario's graph, table of sites and tables of devices into plain keys, before they are checked."""

import fnmatch
import re
from contextlib import suppress
from typing import Any

import networkx as nx
import numpy as np

from ..core.errors import Mistake, refusal
from ..core.geography import POSITION_NAMES, Points, table_points
from ..core.inputs import Input
from ..core.readers import Context, mistakes_in
from ..core.tables import read_table
from ..des.devices import DeviceGroup, Power
from ..des.network import Network
from ..des.network_files import GRAPH, Parts, Sites

_PER_DEVICE = [key for key in map(DeviceGroup.key, DeviceGroup.model_fields) if key not in DeviceGroup.WHOLE_GROUP]
_POWERS = {f"{key}_power": key for key in map(Power.key, Power.model_fields) if key != "tail_time"}


def expand(data: dict[str, Any], context: Context) -> list[Mistake]:
    """Change the data in place. What cannot be read stays, for the checks to report."""
    if isinstance(data.get("network"), nx.Graph):
        data["network"] = {"graph": data["network"]}
    network, groups, mistakes = data.get("network"), data.get("devices"), []
    if not isinstance(network, dict):
        return []
    placed: list[tuple[Any, Points]] = []
    for key, reader in (("sites", Sites), ("graph", GRAPH)):
        if network.get(key) is not None:
            with suppress(ValueError):
                parts: Parts = reader.read(network[key], context).parts
                _add_parts(network, parts)
                placed += [([network["nodes"][name] for name in names], points) for names, points in parts.placed]
                del network[key]
    for name, group in groups.items() if isinstance(groups, dict) else ():
        if isinstance(group, dict) and group.get("table") is not None:
            try:
                placed += [(group, points) for points in _add_columns(group, context)]
            except ValueError as error:
                mistakes += [mistake.under("devices", name, "table") for mistake in mistakes_in(error)]
    with suppress(ValueError):
        _place(network, placed, context)
    _expand_edges(data.get("protocol"), network.get("nodes"))
    return mistakes


def _add_parts(network: dict[str, Any], parts: Parts) -> None:
    """The scenario's own nodes and links add to those from a file, and keep their places in the list."""
    nodes, links = network.get("nodes") or {}, network.get("links") or []
    if not (
        isinstance(nodes, dict) and isinstance(links, list) and all(isinstance(n or {}, dict) for n in nodes.values())
    ):
        raise ValueError("reported by the checks")
    nodes = {str(name): node or {} for name, node in nodes.items()}
    network["nodes"] = nodes | {name: node | nodes.get(name, {}) for name, node in parts.nodes.items()}
    own = {frozenset(map(str, link["between"])): link for link in links if _has_ends(link)}
    for link in parts.links:
        if own_link := own.get(frozenset(link["between"])):
            own_link.update(link | own_link)
        else:
            links.append(link)
    network["links"] = links


def _has_ends(link: Any) -> bool:
    return isinstance(link, dict) and isinstance(link.get("between"), list)


def _add_columns(group: dict[str, Any], context: Context) -> list[Points]:
    """Let the table's columns stand in for the keys that the group leaves out. Return its positions, if it has any."""
    file = Input().read(group["table"], context)
    table = read_table(file, *POSITION_NAMES, *_PER_DEVICE, *_POWERS)
    if group.setdefault("count", len(table.rows)) != len(table.rows):
        raise refusal((), f"has {len(table.rows):,} rows, one for each device; remove `count`, or make it agree")
    for key in (*_PER_DEVICE, *_POWERS):
        if column := table.find(key):
            section = group.setdefault("power", {}) if key in _POWERS else group
            if isinstance(section, dict):
                value = "radio" if set(column.cells) == {"radio"} else {"csv": group["table"], "column": column.header}
                section.setdefault(_POWERS.get(key, key), value)
    points = table_points(table)
    del group["table"]
    return [points] if points else []


def _place(network: dict[str, Any], placed: list[tuple[Any, Points]], context: Context) -> None:
    """Give positions in metres to lists of nodes and to groups of devices."""
    degrees = [points.pairs for _, points in placed if points.in_degrees]
    if degrees and network.get("origin") is None:
        network["origin"] = np.concatenate(degrees).min(axis=0).tolist()
    origin = Network.read({"origin": network.get("origin"), "nodes": {"any": {}}}, context).origin
    for owners, points in placed:
        written = [[f"{x!r} m", f"{y!r} m"] for x, y in points.metres(origin).round(6).tolist()]
        if isinstance(owners, list):
            for node, position in zip(owners, written, strict=True):
                node.setdefault("position", position)
        else:
            owners.setdefault("position", written)
    if placed and network.get("area") is None:
        corner_m = np.concatenate([points.metres(origin) for _, points in placed]).max(axis=0)
        if degrees and corner_m.min() > 0:
            network["area"] = [f"{side!r} m" for side in np.ceil(corner_m).tolist()]


def _expand_edges(protocol: Any, nodes: Any) -> None:
    """Let `edges: [cell-*]` stand for every node that matches."""
    if isinstance(protocol, dict) and isinstance(protocol.get("edges"), list) and isinstance(nodes, dict):
        edges = []
        for edge in protocol["edges"]:
            is_pattern = isinstance(edge, str) and "*" in edge and edge not in nodes
            matching = list(filter(wildcard(edge).fullmatch, map(str, nodes))) if is_pattern else []
            edges += matching or [edge]
        protocol["edges"] = edges


def wildcard(pattern: str) -> re.Pattern[str]:
    """Only `*` is special. fnmatch's expressions do not backtrack, so many stars take no longer than a few."""
    return re.compile(fnmatch.translate(re.sub(r"[?\[]", r"[\g<0>]", pattern)))

"""Turns a scenario's graph, table of sites and tables of devices into plain keys, before they are checked."""

from contextlib import suppress
from typing import Any

from ...core.errors import Mistake
from ...core.files.rosters import EDGE_HEADERS
from ...core.nested import mapping_at
from ...core.readers import Context
from ...des.network.graph_source import GRAPH
from ...des.network.sites import Sites
from ...des.network.sources import Parts
from ..written.overrides import wildcard
from .device_tables import expand_group
from .drawing import count_devices, laid_out, seeded_streams
from .joins import column_uses, join
from .log_clocks import log_uses, share_time_zero
from .placing import Placed, write_positions


def expand(data: dict[str, Any], context: Context) -> list[Mistake]:
    """Change the data in place. What cannot be read stays, for the scenario's checks to report."""
    network = data.get("network")
    if not isinstance(network, dict):
        return []
    logs = log_uses({"network": network, "devices": data.get("devices")})
    mistakes = share_time_zero(logs, context)

    placed = _expand_network(data, context, mistakes)
    node_names = {str(name) for name in mapping_at(network, "nodes")}
    for name, group in mapping_at(data, "devices").items():
        if isinstance(group, dict):
            of_group, group_mistakes = expand_group(
                group, node_names, seeded_streams(data, context).named("subset", str(name)), context
            )
            placed += of_group
            mistakes += [mistake.under("devices", name) for mistake in group_mistakes]
    with suppress(ValueError):
        write_positions(network, placed, context)
    mistakes += count_devices(data, context)

    _expand_stations(mapping_at(data, "radio"), mapping_at(network, "nodes"))
    return mistakes + _expand_servers(data, network.get("nodes"), context)


def _expand_network(data: dict[str, Any], context: Context, mistakes: list[Mistake]) -> list[Placed]:
    """Replace `sites` and `graph` by their nodes and links. Return the positions that they give."""
    network = data["network"]
    placed = []
    for key, reader in (("sites", Sites), ("graph", GRAPH)):
        if network.get(key) is None:
            continue
        with suppress(ValueError):
            source = reader.read(network[key], context)
            has_layout = isinstance(source, Sites) and source.layout
            parts: Parts = laid_out(source, data, context, mistakes) if has_layout else source.parts
            _add_parts(network, parts)
            for names, points in parts.placed:
                placed.append(Placed([network["nodes"][name] for name in names], points))
            if parts.file:
                context.notes.used(parts.file, parts.columns.used, parts.columns.ignored)
            del network[key]
    return placed


def _add_parts(network: dict[str, Any], parts: Parts) -> None:
    """The scenario's own nodes and links add to those from a file, and keep their places in the list."""
    nodes = network.get("nodes") or {}
    links = network.get("links") or []
    are_nodes_sound = isinstance(nodes, dict) and all(isinstance(node or {}, dict) for node in nodes.values())
    if not (are_nodes_sound and isinstance(links, list)):
        raise ValueError("reported by the checks")
    nodes = {str(name): node or {} for name, node in nodes.items()}
    network["nodes"] = nodes | {name: _merged_node(node, nodes.get(name, {})) for name, node in parts.nodes.items()}
    own_links = {frozenset(map(str, link["between"])): link for link in links if _has_ends(link)}
    for link in parts.links:
        own_link = own_links.get(frozenset(link["between"]))
        if own_link:
            is_turned = list(map(str, own_link["between"])) != link["between"]
            own_link.update((_turned_round(link) if is_turned else link) | own_link)
        else:
            links.append(link)
    network["links"] = links


def _turned_round(link: dict[str, Any]) -> dict[str, Any]:
    """Return the same link, written from its other end."""
    turned = link | {"between": link["between"][::-1]}
    for key in ("rate", "latency"):
        if f"reverse_{key}" in link:
            turned |= {key: link[f"reverse_{key}"], f"reverse_{key}": link[key]}
    return turned


def _merged_node(from_file: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    node = from_file | own
    if "power" in from_file and isinstance(own.get("power"), dict):
        node["power"] = from_file["power"] | own["power"]
    return node


def _has_ends(link: Any) -> bool:
    return isinstance(link, dict) and isinstance(link.get("between"), list)


def _expand_servers(data: dict[str, Any], nodes: Any, context: Context) -> list[Mistake]:
    """Spell out the edges and the nodes of each tier, and put their columns of tables in their order."""
    protocol = data.get("protocol")
    uses = column_uses({"protocol": protocol, "game": data.get("game")}, context)
    of_edges = [use for use in uses if use.key[:2] != ("protocol", "tiers")]
    mistakes = join(of_edges, _expand_names(protocol, "edges", nodes), EDGE_HEADERS, context)
    tiers = protocol.get("tiers") if isinstance(protocol, dict) else None
    for index, tier in enumerate(tiers if isinstance(tiers, list) else ()):
        of_tier = [use for use in uses if use.key[:3] == ("protocol", "tiers", index)]
        mistakes += join(of_tier, _expand_names(tier, "nodes", nodes), EDGE_HEADERS, context)
    return mistakes


def _expand_names(section: Any, key: str, nodes: Any) -> list[str] | None:
    """Let `[cell-*]` stand for every node that matches. Return the names."""
    if not (isinstance(section, dict) and isinstance(section.get(key), list) and isinstance(nodes, dict)):
        return None
    section[key] = [name for pattern in section[key] for name in _matching(pattern, nodes)]
    return list(map(str, section[key]))


def _expand_stations(radio: dict[str, Any], nodes: dict[Any, Any]) -> None:
    """Spell out the stations' names. A name's own level comes before a pattern's, and a later pattern's first."""
    stations = {name: node for name, node in nodes.items() if isinstance(node, dict) and "bandwidth" in node} or nodes
    levels = mapping_at(radio, "interference", "stations")
    for pattern in reversed([name for name in levels if _matching(name, stations) != [name]]):
        level = levels.pop(pattern)
        named = set(map(str, levels))
        levels.update({name: level for name in _matching(pattern, stations) if name not in named})
    for sharers in radio["reuse"] if isinstance(radio.get("reuse"), list) else ():
        if isinstance(sharers, list):
            sharers[:] = [name for pattern in sharers for name in _matching(pattern, stations)]


def _matching(pattern: Any, nodes: dict[Any, Any]) -> list[Any]:
    """Return the names that a pattern matches. One that matches none stays, for the checks to report."""
    is_pattern = isinstance(pattern, str) and "*" in pattern and pattern not in nodes
    matching = list(filter(wildcard(pattern).fullmatch, map(str, nodes))) if is_pattern else []
    return matching or [pattern]

"""Nodes and links from graph files and tables of base stations. Each becomes plain scenario data."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any

import networkx as nx
import numpy as np
from pydantic import GetJsonSchemaHandler

from ..channels.traces import RATE, Rate
from ..core.errors import Mistake, ScenarioError, listing, printable, quoted
from ..core.geography import (
    LATITUDE,
    LATITUDE_NAMES,
    LONGITUDE,
    LONGITUDE_NAMES,
    POSITION_NAMES,
    Points,
    great_circle_m,
    table_points,
)
from ..core.inputs import Input, InputFile
from ..core.params import Params, Section, setting
from ..core.readers import NAME, Context, Hertz, JsonSchema, Name, Number, Quantity, Reader, Seconds, Watts, mistakes_in
from ..core.tables import name_and_unit, read_table
from ..core.units import Kind

FIBRE_M_PER_S = 2e8
_RATE, _TIME, _METRES = Quantity(Kind.RATE, unlimited=True), Quantity(Kind.TIME), Quantity(Kind.DISTANCE, "any")
_STATION_KEYS = {"bandwidth": Kind.FREQUENCY, "radio_power": Kind.POWER, "downlink_bandwidth": Kind.FREQUENCY}
_NODE_KEYS = ("speed", "cores", "flop_per_cycle", *_STATION_KEYS)


@dataclass
class Parts:
    """Plain `nodes` and `links`, and the positions of some of the nodes."""

    nodes: dict[str, dict[str, Any]] = field(default_factory=dict)
    links: list[dict[str, Any]] = field(default_factory=list)
    placed: list[tuple[list[str], Points]] = field(default_factory=list)


class _PartsSource(Params):
    @property
    def parts(self) -> Parts:
        raise NotImplementedError

    def conflicts(self) -> Iterable[Mistake]:
        try:
            _ = self.parts
        except ValueError as error:
            yield from mistakes_in(error)


class _GraphOrFile(Input):
    def read(self, raw: Any, context: Context) -> Any:
        return raw if isinstance(raw, nx.Graph) else super().read(raw, context)


class GraphSource(_PartsSource):
    """A topology. Links that join the same two nodes become one, with their rates added."""

    file: Annotated[Any, _GraphOrFile()] = setting(about="A `.graphml`, `.gml` or node-link `.json` file.")
    default_rate_bps: Annotated[float, _RATE] | None = setting(None, about="For links that have no speed.")
    default_latency_s: Seconds | None = setting(
        None, about="For links with no latency, and an end without coordinates."
    )
    rate_unit: Name | None = setting(None, about="The unit of speeds that are plain numbers.")
    latency_unit: Name | None = setting(None, about="The unit of latencies that are plain numbers.")

    @cached_property
    def parts(self) -> Parts:
        graph = self.file if isinstance(self.file, nx.Graph) else _parse_graph(self.file)
        labels = {node: str(data.get("label") or node).strip() for node, data in graph.nodes(data=True)}
        repeated = Counter(labels.values())
        names = {node: label if repeated[label] == 1 else f"{label}-{node}" for node, label in labels.items()}
        parts, spots = Parts(), {}
        for node, data in graph.nodes(data=True):
            parts.nodes[names[node]] = {key: data[key] for key in _NODE_KEYS if key in data}
            if spot := _node_spot(_Attributes(data, f"node {quoted(names[node])}")):
                spots[names[node]] = spot
        for in_degrees in (False, True):
            if found := {name: spot.pairs for name, spot in spots.items() if spot.in_degrees == in_degrees}:
                parts.placed.append((list(found), Points(np.array(list(found.values())), in_degrees)))
        edges = [(names[a], names[b], data) for a, b, data in graph.edges(data=True) if a != b]
        parts.links = _merged(self._links(edges, spots), graph.is_directed())
        return parts

    def _links(
        self, edges: list[tuple[str, str, Any]], spots: Mapping[str, Points]
    ) -> list[tuple[str, str, float, float]]:
        links, no_rate, no_place = [], [], dict[str, None]()
        for a, b, data in edges:
            given = _Attributes(data, f"link {quoted(a)} to {quoted(b)}")
            rate_bps = given.read(("linkspeedraw",), _RATE, "bit/s")
            if rate_bps is None:
                rate_bps = given.read(("rate", "capacity", "bandwidth", "speed"), _RATE, self.rate_unit, "rate_unit")
            latency_s = given.read(("latency", "delay"), _TIME, self.latency_unit, "latency_unit")
            if latency_s is None and a in spots and b in spots and spots[a].in_degrees == spots[b].in_degrees:
                ends = spots[a].pairs, spots[b].pairs
                distance_m = great_circle_m(*ends) if spots[a].in_degrees else np.hypot(*(ends[0] - ends[1]))
                latency_s = float(distance_m) / FIBRE_M_PER_S
            if rate_bps is None and (rate_bps := self.default_rate_bps) is None:
                no_rate.append(f"{a} - {b}")
            if latency_s is None and (latency_s := self.default_latency_s) is None:
                no_place |= dict.fromkeys([end for end in (a, b) if end not in spots] or (a, b))
            links.append((a, b, rate_bps or 0.0, latency_s or 0.0))
        lacks = {
            "default_rate": ("links have no speed", no_rate),
            "default_latency": ("nodes have no coordinates", no_place),
        }
        if no_rate or no_place:
            raise ScenarioError(
                Mistake((key,), f"missing, and {len(who)} {what}: {listing(who, 100)}; add a default")
                for key, (what, who) in lacks.items()
                if who
            )
        return links


class _Attributes:
    """A node's or a link's attributes, whose names may end in their unit."""

    def __init__(self, data: Mapping[Any, Any], owner: str) -> None:
        self._owner = owner
        named = ((name_and_unit(str(key)), value) for key, value in data.items() if value not in (None, ""))
        self.values = {name: (value, unit) for (name, unit), value in named}

    def read(self, names: Iterable[str], reader: Reader, unit: str | None = None, unit_key: str = "") -> float | None:
        name = next((name for name in names if name in self.values), None)
        if name is None:
            return None
        raw, own_unit = self.values[name]
        try:
            if re.fullmatch(r"[-+.\deE]+|inf", str(raw).strip()):
                if not (isinstance(reader, Number) or own_unit or unit):
                    raise ValueError(f"{quoted(raw)} has no unit; add `{unit_key}` to the scenario's `graph`")
                raw = float(raw) if isinstance(reader, Number) else f"{raw} {own_unit or unit}"
            return float(reader.read("unlimited" if str(raw).startswith("inf ") else raw, Context()))
        except ValueError as error:
            raise ValueError(f"{self._owner}, {quoted(name)}: {error}") from None


def _node_spot(given: _Attributes) -> Points | None:
    point = next((given.values[name][0] for name in ("position", "pos") if name in given.values), None)
    if isinstance(point, list | tuple) and len(point) == 2:
        given.values |= {"x": (point[0], ""), "y": (point[1], "")}
    degrees = given.read(LATITUDE_NAMES, LATITUDE), given.read(LONGITUDE_NAMES, LONGITUDE)
    if None not in degrees:
        return Points(np.array(degrees), True)
    metres = given.read("x", _METRES, "m"), given.read("y", _METRES, "m")
    return None if None in metres else Points(np.array(metres), False)


def _merged(links: list[tuple[str, str, float, float]], directed: bool) -> list[dict[str, Any]]:
    rates_bps: dict[tuple[str, str], float] = {}
    latencies_s: dict[frozenset[str], float] = {}
    for a, b, rate_bps, latency_s in links:
        ends = (b, a) if not directed and (b, a) in rates_bps else (a, b)
        rates_bps[ends] = rates_bps.get(ends, 0.0) + rate_bps
        latencies_s[frozenset(ends)] = max(latencies_s.get(frozenset(ends), 0.0), latency_s)
    merged = []
    for (a, b), rate_bps in rates_bps.items():
        if rates_bps.get((b, a), rate_bps) != rate_bps:
            raise ValueError(f"{quoted(a)} to {quoted(b)} has another speed each way; links are symmetric, so give one")
        if frozenset((a, b)) in latencies_s:
            latency = _TIME.write(latencies_s.pop(frozenset((a, b))))
            merged.append({"between": [a, b], "rate": _RATE.write(rate_bps), "latency": latency})
    return merged


def _parse_graph(file: InputFile) -> "nx.Graph[Any]":
    if file.suffix not in (".graphml", ".xml", ".gml", ".json"):
        raise ValueError(f"the format of {quoted(file.path.name)} is not known; end it in .graphml, .gml or .json")
    try:
        if file.suffix == ".gml":  # the Topology Zoo repeats links and labels without declaring a multigraph
            text = re.sub(r"^\s*multigraph\s+\d+", "", file.text, flags=re.MULTILINE)
            text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", text, count=1)
            return nx.parse_gml(text.encode("ascii", "xmlcharrefreplace").decode(), label="id")
        if file.suffix == ".json":
            data = json.loads(file.text)
            return nx.node_link_graph(data, edges="links" if "links" in data else "edges")
        return nx.parse_graphml(file.text)
    except Exception as error:  # the parsers raise whatever they trip over
        raise ValueError(printable(f"cannot read {file.path.name} ({error!r:.200}); export it again")) from None


class _GraphReader(Section):
    def read(self, raw: Any, context: Context) -> Any:
        return super().read(raw if isinstance(raw, dict) else {"file": raw}, context)

    def schema(self, handler: GetJsonSchemaHandler) -> JsonSchema:
        return {"anyOf": [{"type": "string"}, super().schema(handler)]}


GRAPH = _GraphReader(GraphSource)


class Backhaul(Params):
    to: Name = setting(about="The node that every station is linked to.")
    rate: Annotated[Rate, RATE] = setting(about="Each link's capacity.")
    latency_s: Seconds = setting("0 s", about="Each link's latency.")


class Sites(_PartsSource):
    """One base station a row. Columns `bandwidth`, `radio_power` and `downlink_bandwidth` stand in for missing keys."""

    table: Annotated[InputFile, Input()] = setting(about="A CSV file with `latitude` and `longitude`, or `x` and `y`.")
    names: Name | None = setting(None, about="The column of names. Default: `cell-1`, `cell-2` and so on.")
    bandwidth_hz: Hertz | None = setting(None, about="Each station's band.")
    radio_power_w: Watts | None = setting(None, about="Each station's radiated power.")
    downlink_bandwidth_hz: Hertz | None = setting(None, about="Each station's downlink band.")
    backhaul: Backhaul | None = setting(None, about="A link from each station. Default: those in `links`.")

    @cached_property
    def parts(self) -> Parts:
        table, given = read_table(self.table, *POSITION_NAMES), self.plain()
        numbered = (f"cell-{row + 1}" for row in range(len(table.rows)))
        names = list(table.column(self.names).values(NAME) if self.names else numbered)
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise ValueError(f"{table.file} names {listing(twice)} more than once; rename them, or drop `names`")
        points = table_points(table)
        assert points
        parts = Parts({name: {} for name in names}, placed=[(names, points)])
        for key, kind in _STATION_KEYS.items():
            reader, column = Quantity(kind), table.find(key)
            if key in given:
                for node in parts.nodes.values():
                    node[key] = given[key]
            elif column:
                for node, value in zip(parts.nodes.values(), column.values(reader), strict=True):
                    node[key] = reader.write(value)
        if link := given.get("backhaul"):
            parts.links = [
                {"between": [link["to"], name], "rate": link["rate"], "latency": link["latency"]} for name in names
            ]
        return parts

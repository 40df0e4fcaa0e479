"""The `graph` section: nodes and links from a graph file, an edge list or a matrix of latencies."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import GetJsonSchemaHandler

from ...core.arrays import Floats
from ...core.errors import Mistake, ScenarioError, listing, quoted, refusal, suggest
from ...core.files.edge_lists import Edge, table_with_header
from ...core.files.graph_attributes import LinkAttributes, NodeAttributes, Reading, Spot
from ...core.files.graphs import GraphFile, is_table, parse_graph
from ...core.files.latency_matrices import Matrix, read_matrix, times_s
from ...core.files.naming import ABOUT_COLUMNS, GivenColumns
from ...core.inputs import InputFile
from ...core.notes import Columns
from ...core.params import Section, setting
from ...core.readers import (
    NAME,
    Context,
    Input,
    JsonSchema,
    ListOf,
    Name,
    Quantity,
    Seconds,
    Word,
)
from ...core.units import Kind
from .graph_links import (
    FIBRE_M_PER_S,
    Ends,
    LinkValues,
    both_ways,
    is_unit_in_doubt,
    join_parallel,
    length_m,
    links_of_matrix,
    placed_nodes,
)
from .sources import Parts, PartsSource

MOST_LINKS = 1_000_000
_Rate = Annotated[float, Quantity(Kind.RATE, unlimited=True)]
_UNIT_KEYS = ("rate_unit", "latency_unit", "length_unit", "position_unit")
_NOT_FOR_A_MATRIX = ("default_latency_s", "rates_by_label", "rate_unit", "length_unit", "position_unit", "ignore")
_SERIAL = re.compile(r"n?\d+(?:\.0)?")  # an id that only counts the nodes


class GraphSource(PartsSource):
    """A topology. Links that join the same two nodes become one, with their rates added.

    A link with no latency takes its length, or the distance between its ends, over the 2e8 m/s of light in fibre.
    """

    file: Annotated[InputFile, Input()] = setting(
        about="A `.graphml`, `.gml`, `.gexf` or node-link `.json` file, an edge list, or a matrix of latencies."
    )
    columns: GivenColumns | None = setting(None, about=f"For an edge list. {ABOUT_COLUMNS}")
    default_rate_bps: _Rate | None = setting(None, about="For links that have no speed.")
    rates_by_label: dict[Name, _Rate] | None = setting(
        None, about="The speed of the links with each label, such as `{1-20Gbps: 10 Gbit/s}`."
    )
    default_latency_s: Seconds | None = setting(
        None, about="For links with no latency or length, and an end without coordinates."
    )
    latencies: Annotated[str, Word("one-way", "round-trip")] | None = setting(
        None, about="What the file's times are. Round trips are halved. Default: one way; a matrix must say."
    )
    zeros: Annotated[str, Word("unmeasured", "instant")] | None = setting(
        None, about="What a matrix means by a 0 between two nodes."
    )
    rate_unit: Name | None = setting(None, about="The unit of speeds that are plain numbers.")
    latency_unit: Name | None = setting(None, about="The unit of latencies that are plain numbers.")
    length_unit: Name | None = setting(None, about="The unit of links' lengths that are plain numbers.")
    position_unit: Name | None = setting(None, about="The unit of `x`, `y` and `pos`; `deg` makes x the longitude.")
    ignore: Annotated[tuple[str, ...], ListOf(NAME, "[pos, weight]")] | None = setting(
        None, about="Attributes to leave unread."
    )

    @cached_property
    def parts(self) -> Parts:
        if self.columns and not is_table(self.file):
            raise refusal(("columns",), "is for an edge list, and this file names its attributes; remove it")
        if is_table(self.file) and self.columns is None and table_with_header(self.file) is None:
            matrix = read_matrix(self.file, is_expected=bool(self.latencies or self.latency_unit))
            if matrix:
                return self._of_matrix(matrix)
        if self.zeros:
            raise refusal(("zeros",), "is for a matrix, and this file is none; remove it")
        return self._of_graph(parse_graph(self.file, self.columns))

    def _of_matrix(self, matrix: Matrix) -> Parts:
        _refuse_too_many(len(matrix.names) * (len(matrix.names) - 1) // 2, self.file)
        column, is_measured = matrix.measured()
        ways = self.latencies or matrix.stated_ways
        mistakes = [
            Mistake((self.key(name),), "has no effect on a matrix of latencies; remove it")
            for name in _NOT_FOR_A_MATRIX
            if getattr(self, name) is not None
        ]
        if ways is None:
            remedy = "add `one-way` or `round-trip`; or if it is an edge list, name its `columns`"
            mistakes.append(Mistake(("latencies",), f"missing, and {matrix.file} is a matrix of times; {remedy}"))
        if not (self.latency_unit or column.kind):
            mistakes.append(Mistake(("latency_unit",), "missing, and the matrix has no unit; add one, such as `ms`"))
        if self.default_rate_bps is None:
            mistakes.append(Mistake(("default_rate",), "missing, and a matrix gives no speeds; add a default"))
        if mistakes or self.default_rate_bps is None:
            raise ScenarioError(mistakes)
        latencies_s = self._without_doubtful_zeros(times_s(column, is_measured, self.latency_unit), matrix)
        if ways == "round-trip":
            latencies_s = latencies_s / 2
        links = links_of_matrix(matrix.names, latencies_s, self.default_rate_bps)
        meaning = "latency, as half of a round trip" if ways == "round-trip" else "latency, one way"
        return Parts(self.file, Columns({"each cell": meaning}), {name: {} for name in matrix.names}, links)

    def _without_doubtful_zeros(self, times_s: Floats, matrix: Matrix) -> Floats:
        zeros = np.argwhere(times_s == 0)
        if len(zeros) and self.zeros is None:
            ends = " to ".join(quoted(matrix.names[index]) for index in zeros[0])
            remedy = "add `unmeasured` if that is a gap in the data, or `instant`"
            raise refusal(("zeros",), f"missing, and the time from {ends} is 0; {remedy}")
        return np.where(times_s == 0, np.nan, times_s) if self.zeros == "unmeasured" else times_s

    def _of_graph(self, graph: GraphFile) -> Parts:
        _refuse_too_many(len(graph.edges) // 2 if graph.is_directed else len(graph.edges), self.file)
        reading = Reading({key: getattr(self, key) for key in _UNIT_KEYS}, self.ignore or (), used=dict(graph.used))
        names = _names(graph, reading)
        parts = Parts(self.file)
        spots: dict[str, Spot] = {}
        for node, data in graph.nodes.items():
            name = names[node]
            attributes = NodeAttributes(data, f"node {quoted(name)}", reading)
            spot = attributes.spot()
            if spot:
                spots[name] = spot
            parts.nodes[name] = attributes.settings()
        parts.placed = placed_nodes(spots)

        edges = [(names[source], names[target], data) for source, target, data in graph.edges if source != target]
        parts.links = both_ways(join_parallel(self._links(edges, spots, reading), graph.is_directed))
        parts.columns = reading.columns
        return parts

    def _refuse_idle_keys(self, reading: Reading, labels: Collection[str]) -> None:
        attributes = f"The attributes are {listing(reading.seen, 16) or 'none'}"
        remedy = "name its column in `columns`, or remove it" if is_table(self.file) else "remove it"
        for key, unit in reading.units.items():
            if unit and key not in reading.units_used:
                raise refusal((key,), f"is the unit of nothing that is read; {remedy}. {attributes}")
        if self.latencies and "latency" not in reading.used.values():
            raise refusal(("latencies",), f"has no effect, as no latency is read; {remedy}. {attributes}")
        for name in reading.ignore:
            if name not in reading.seen:
                raise refusal(("ignore",), f"the graph has no attribute {quoted(name)}; {suggest(name, reading.seen)}")
        for label in self.rates_by_label or ():
            if label not in labels:
                raise refusal(("rates_by_label", label), f"no link has this label; {suggest(label, labels)}")

    def _links(self, edges: list[Edge], spots: Mapping[str, Spot], reading: Reading) -> list[tuple[Ends, LinkValues]]:
        """Return each edge's rate and latency. Refuse the graph if some lack one, and there is no default."""
        links = []
        links_without_rate = []
        unplaced_nodes = []
        labels: dict[str, bool] = {}  # and whether their links have a speed
        unsure_of_unit = is_unit_in_doubt(spots)
        for source, target, data in edges:
            attributes = LinkAttributes(data, f"link {quoted(source)} to {quoted(target)}", reading)
            rate_bps = attributes.rate_bps(self.rates_by_label or {})
            if attributes.label:
                labels[attributes.label] = rate_bps is not None
            if rate_bps is None:
                rate_bps = self.default_rate_bps
            if rate_bps is None:
                links_without_rate.append(f"{source} - {target}")

            latency_s = attributes.latency_s(is_round_trip=self.latencies == "round-trip")
            if latency_s is None:
                fibre_m = length_m(attributes, spots.get(source), spots.get(target), unsure_of_unit)
                latency_s = self.default_latency_s if fibre_m is None else fibre_m / FIBRE_M_PER_S
            if latency_s is None:  # if both ends have coordinates, those are not of one sort
                unplaced_nodes += [end for end in (source, target) if end not in spots] or [source, target]
            links.append(((source, target), LinkValues(rate_bps or 0.0, latency_s or 0.0)))

        self._refuse_idle_keys(reading, labels)
        unread_labels = [label for label, has_speed in labels.items() if not has_speed]
        by_label = f", or `rates_by_label` for {listing(unread_labels, 16)}" if unread_labels else ""
        by_column = ", or name the file's `columns`" if is_table(self.file) and reading.columns.ignored else ""
        unplaced_nodes = list(dict.fromkeys(unplaced_nodes))
        mistakes = [
            *_missing_default("default_rate", links_without_rate, "links have no speed", by_label or by_column),
            *_missing_default("default_latency", unplaced_nodes, "nodes have no coordinates", by_column),
        ]
        if mistakes:
            raise ScenarioError(mistakes)
        return links


def _names(graph: GraphFile, reading: Reading) -> dict[Any, str]:
    """Return each node's `label`, else its `name` if its id is just a number, else its id. Repeats gain their ids."""
    labels = {}
    for node, data in graph.nodes.items():
        filled = {str(key).casefold(): key for key, value in data.items() if value and key not in reading.ignore}
        key = filled.get("label") or (filled.get("name") if _SERIAL.fullmatch(str(node)) else None)
        if key:
            reading.used[key] = "name"
        labels[node] = str(data[key] if key else node).strip()
    uses = Counter(labels.values())
    return {node: label if uses[label] == 1 else f"{label}-{node}" for node, label in labels.items()}


def _refuse_too_many(links: int, file: InputFile) -> None:
    if links > MOST_LINKS:
        raise ValueError(
            f"{file.path.name} has {links:,} links or more, and the limit is {MOST_LINKS:,}; keep fewer nodes"
        )


def _missing_default(key: str, names: list[str], fault: str, other_remedy: str) -> list[Mistake]:
    if not names:
        return []
    return [Mistake((key,), f"missing, and {len(names)} {fault}: {listing(names, 100)}; add a default{other_remedy}")]


class _GraphReader(Section):
    """Reads a graph's section, or just its file's name."""

    def read(self, raw: Any, context: Context) -> Any:
        return super().read(raw if isinstance(raw, dict) else {"file": raw}, context)

    def schema(self, handler: GetJsonSchemaHandler) -> JsonSchema:
        return {"anyOf": [{"type": "string"}, super().schema(handler)]}


GRAPH = _GraphReader(GraphSource)

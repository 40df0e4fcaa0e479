"""A graph's nodes and links, from an edge list or from a format that networkx parses. Those are in `_PARSERS`."""

import io
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import networkx as nx
import numpy as np

from ..errors import printable, quoted
from ..inputs import InputFile
from .edge_lists import Edge, read_edge_list
from .naming import ColumnNames

Graph: TypeAlias = "nx.Graph[Any]"

_FORMATS = "GraphML, GML, GEXF or node-link JSON, with its own ending, or an edge list or a matrix"
# The beginnings of formats that would otherwise pass for edge lists.
_NO_TABLE = re.compile(
    r"\s*(?:<|(?:strict\s+)?(?:di)?graph\b.*\s*[\[{]|\*vertices|creator\s+\"|topology:)", re.IGNORECASE
)
_LINK_WITH_A_DICT = re.compile(r"^\S+ \S+ \{.*\}$", re.MULTILINE)  # as networkx writes edge lists


class GraphFile(NamedTuple):
    """The attributes of each node by its id, and the links. `used` has the headers of an edge list's two ends."""

    nodes: dict[Any, dict[Any, Any]]
    edges: list[Edge]
    is_directed: bool
    used: dict[str, str]


class _SilentFault(Exception):
    """Something wrong in a file that networkx accepts. The argument says what, and the remedy."""


def _parse_gml(text: str) -> Graph:
    # The Topology Zoo repeats links and labels without declaring a multigraph.
    text = re.sub(r"^\s*multigraph\s+\d+", "", text, flags=re.MULTILINE)
    text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", text, count=1)
    return nx.parse_gml(text.encode("ascii", "xmlcharrefreplace").decode(), label="id")


def _parse_node_link(text: str) -> Graph:
    data = json.loads(text)
    links_key = "links" if "links" in data else "edges"
    graph: Graph = nx.node_link_graph(data, edges=links_key)
    links = data[links_key]
    if len(links) > graph.number_of_edges() and not graph.is_multigraph():
        for link in links:
            ends = link["source"], link["target"]
            if any(link.get(name, value) != value for name, value in graph.edges[ends].items()):
                pair = " to ".join(map(quoted, ends))
                raise _SilentFault(f"lists {pair} twice, with other values; keep one, or make it a multigraph")
    declared = len(data["nodes"])
    if 0 < declared < len(graph):  # networkx adds the ends that it does not know, after the others
        raise _SilentFault(f"has a link to {quoted(list(graph)[declared])}, which is no node's id; correct it")
    return graph


_PARSERS: dict[str, Callable[[str], Graph]] = {
    ".graphml": nx.parse_graphml,
    ".xml": nx.parse_graphml,
    ".gml": _parse_gml,
    ".gexf": lambda text: nx.read_gexf(io.BytesIO(text.encode())),
    ".json": _parse_node_link,
}


def _parser_of(file: InputFile) -> Callable[[str], Graph] | None:
    """Return None for a table, which JSON may be too, as a list of records."""
    if file.suffix in _PARSERS:
        return None if re.match(r"\s*\[", file.text) and file.suffix == ".json" else _PARSERS[file.suffix]
    if _NO_TABLE.match(file.text):
        raise ValueError(f"the format of {quoted(file.path.name)} is not known; give {_FORMATS}")
    if _LINK_WITH_A_DICT.search(file.text[:4096]):
        return lambda text: nx.parse_edgelist(text.splitlines(), create_using=nx.MultiDiGraph())
    return None


def is_table(file: InputFile) -> bool:
    """Return whether the file is an edge list or a matrix, or raise a ValueError if it is in no format that is read."""
    return _parser_of(file) is None


def parse_graph(file: InputFile, columns: ColumnNames | None = None) -> GraphFile:
    """Return the file's graph, or raise a ValueError. An edge list is directed: a pair listed both ways is one link."""
    parser = _parser_of(file)
    if parser is None:
        edges, used = read_edge_list(file, columns)
        return GraphFile({end: {} for edge in edges for end in edge[:2]}, edges, True, used)
    graph = _parsed(file, parser)
    # GraphML may state a default for each attribute, which networkx keeps apart.
    node_defaults = graph.graph.get("node_default", {})
    edge_defaults = graph.graph.get("edge_default", {})
    nodes = {node: node_defaults | data for node, data in graph.nodes(data=True)}
    edges = [(source, target, edge_defaults | data) for source, target, data in graph.edges(data=True)]
    return GraphFile(nodes, edges, graph.is_directed(), {})


def _parsed(file: InputFile, parser: Callable[[str], Graph]) -> Graph:
    name = file.path.name
    try:
        return parser(file.text)
    except _SilentFault as fault:
        raise ValueError(f"{name} {fault}") from None
    except Exception as error:  # the parsers raise whatever they trip over
        raise ValueError(printable(f"cannot read {name} ({error!r:.200}); export it again")) from None


def graph_as_file(graph: Graph) -> InputFile:
    """Return a graph as node-link JSON, which no later change to the graph reaches, and which can be saved."""

    def as_plain(value: Any) -> Any:
        return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)

    data = nx.node_link_data(nx.relabel_nodes(graph, str), edges="edges")
    return InputFile.of(Path("graph.json"), json.dumps(data, default=as_plain, skipkeys=True))

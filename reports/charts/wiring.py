"""How the nodes are wired, as a graph in which distance stands for hops."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import networkx as nx
import numpy as np
import pandas as pd

from ...core.arrays import Floats
from ...studies.analysis.hierarchy import levels
from ...studies.results.recorded import Recorded
from ..text.wording import count
from .captions import WHOLE, name_tip, noted, number_tip
from .figures import COLOURS, GREY, INK, MUTED
from .labels import label_layer, placed

MOST_LABELS = 30
_MOST_NODES = 500
_MOST_LINKS = 2000
_PIVOTS = 30
_SWEEPS = 40
_WIDTHS = np.geomspace(320, 1100, 12)  # pixels, from a paper's column to a wide page
SERVER = "server"
EDGE = "edge server"
_WITH_DEVICES = "node with devices"
_OTHER = "other node"
_TIER_COLOURS = [COLOURS[2], COLOURS[3], COLOURS[4]]


def roles(run: Recorded) -> dict[str, str]:
    """Return what each aggregating node is, from the top down."""
    found = {run.protocol[key]: SERVER for key in ("server", "fed_server") if run.protocol.get(key)}
    for tier, nodes in reversed(list(enumerate(levels(run)))):
        role = f"server of tier {tier}" if tier else EDGE
        found |= {node: role for node in nodes if node not in found}
    return found


def shape_of(role: str) -> str:
    return {SERVER: "square", EDGE: "triangle-up"}.get(role, "diamond" if role.startswith(SERVER) else "circle")


def lines(starts: pd.DataFrame, ends: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(np.hstack([starts[["x", "y"]], ends[["x", "y"]]]), columns=["x", "y", "x2", "y2"]).dropna()


def wiring(run: Recorded) -> Any:
    """Draw the nodes and their links. Of a large network, that is the busiest part around the server."""
    servers = roles(run)
    devices_at = run.devices["node"].value_counts()
    graph: nx.Graph[str] = nx.Graph()
    graph.add_nodes_from([*servers, *devices_at.index])
    links = run.links.sort_values("bits", ascending=False, kind="stable")
    graph.add_edges_from(zip(links["from"], links["to"], strict=True))
    names = _busiest(graph, links, list(servers))
    shown = graph.subgraph(names)

    nodes = pd.DataFrame(_laid_out(nx.to_scipy_sparse_array(shown, names)), names, ["x", "y"]).round(4)
    nodes["node"] = names
    nodes["devices"] = devices_at.reindex(names, fill_value=0)
    nodes["role"] = [
        servers.get(str(name), _WITH_DEVICES if held else _OTHER) for name, held in nodes["devices"].items()
    ]
    # Both directions are one line, and the busiest come first.
    drawn = links[links["from"].isin(names) & links["to"].isin(names)]
    ends = pd.DataFrame(np.sort(drawn[["from", "to"]].to_numpy(str))).drop_duplicates()

    notes = ["The wiring alone. A line is a link, and is not to scale."]
    if len(names) < len(graph):
        notes.append(f"It shows {len(names)} of {len(graph):,} nodes: the servers, and the busiest paths from them.")
    if len(ends) > _MOST_LINKS:
        notes.append(f"It shows the {_MOST_LINKS:,} busiest of their {len(ends):,} links.")
    ends = ends.head(_MOST_LINKS)
    return noted(_draw(nodes, lines(nodes.loc[ends[0]], nodes.loc[ends[1]]), len(servers)), *notes)


def _busiest(graph: "nx.Graph[str]", links: pd.DataFrame, servers: Sequence[str]) -> list[str]:
    """Return the servers, then other nodes. Those of a large network are taken with their path to the first."""
    if len(graph) <= _MOST_NODES:
        return list(graph)
    busiest = list(dict.fromkeys([*servers, *links[["from", "to"]].to_numpy().ravel(), *graph]))
    towards_first = dict(nx.bfs_predecessors(graph, busiest[0]))
    kept: dict[str, None] = {}
    for node in busiest:
        path = [node]
        while path[-1] not in kept and path[-1] in towards_first:
            path.append(towards_first[path[-1]])
        kept |= dict.fromkeys(reversed(path))
        if len(kept) >= _MOST_NODES:
            break
    within_limit = set(list(kept)[:_MOST_NODES])
    return [node for node in busiest if node in within_limit]


def _laid_out(adjacency: Any) -> Floats:
    """Return an x and a y from 0 to 1 for each node, so that distances are near the numbers of hops.

    It starts from Brandes and Pich's pivot MDS (2006), and lowers the stress by majorization (Gansner et al., 2004).
    """
    from scipy.sparse.csgraph import shortest_path  # slow to import

    hops = shortest_path(adjacency.toarray(), directed=False, unweighted=True)
    if len(hops) < 3:
        in_a_row = np.linspace(0, 1, len(hops) + 2)[1:-1]
        return np.column_stack([in_a_row, np.full(len(hops), 0.5)])
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() + 1
    squares = hops[:, :: max(len(hops) // _PIVOTS, 1)] ** 2
    centred = squares - squares.mean(axis=0) - squares.mean(axis=1, keepdims=True) + squares.mean()
    directions, strengths, _ = np.linalg.svd(centred, full_matrices=False)
    axes = directions[:, :2] * np.sqrt(strengths[:2])
    axes = axes * hops.max() / np.abs(axes).max() / 2 + np.random.default_rng(0).normal(0, 0.1, axes.shape)
    places = axes[:, 0] + 1j * axes[:, 1]  # the noise parts nodes that have the same neighbours

    weights = np.divide(1, hops**2, out=np.zeros_like(hops), where=hops > 0)
    for _ in range(_SWEEPS * (5 if len(hops) < 100 else 1)):
        apart = places[:, None] - places
        wanted = places + apart * (hops / np.maximum(np.abs(apart), 1e-9))
        places = (weights * wanted).sum(axis=1) / weights.sum(axis=1)
    corners = np.c_[places.real, places.imag]
    spans = np.ptp(corners, axis=0)
    middle = corners.min(axis=0) + spans / 2
    shares: Floats = 0.5 + (corners - middle) / np.maximum(spans, spans.max() / 3) * [0.8, 0.82]
    return shares


def _draw(nodes: pd.DataFrame, links: pd.DataFrame, server_count: int) -> Any:
    """`nodes` begins with the servers."""
    few = len(nodes) <= MOST_LABELS
    height = 100 if len(nodes) <= 2 else 300
    x = alt.X("x:Q", axis=None, scale=alt.Scale(domain=[0, 1], nice=False))
    y = alt.Y("y:Q", axis=None, scale=alt.Scale(domain=[0, 1], nice=False))
    kinds = list(dict.fromkeys(nodes["role"]))
    colours = {SERVER: INK, EDGE: COLOURS[1], _WITH_DEVICES: COLOURS[0], _OTHER: MUTED}
    palette = [colours.get(kind) or _TIER_COLOURS[rank % len(_TIER_COLOURS)] for rank, kind in enumerate(kinds)]
    sizes = [150 if few else 16 if shape_of(role) == "circle" else 70 for role in nodes["role"]]
    dots = alt.Chart(nodes.assign(size=sizes).iloc[::-1]).mark_point()  # the servers on top
    dots = dots.encode(
        x,
        y,
        alt.Color("role:N", title=None, scale=alt.Scale(domain=kinds, range=palette)),
        alt.Shape("role:N", title=None, scale=alt.Scale(domain=kinds, range=list(map(shape_of, kinds)))),
        alt.Size("size:Q", legend=None, scale=None),
        tooltip=[name_tip("node", "Node"), name_tip("role", "Role"), number_tip("devices", "Devices", WHOLE)],
    )
    named = nodes.head(len(nodes) if few else min(server_count, MOST_LABELS))
    names = [f"{node} ({count(held, 'device')})" if held else str(node) for node, held in named["devices"].items()]
    labels = placed(names, nodes[["x", "y"]].to_numpy(), [(width, height) for width in _WIDTHS], radius=8)
    wires = alt.Chart(links).mark_rule(color=GREY, strokeWidth=1.5 if few else 0.7).encode(x, y, x2="x2:Q", y2="y2:Q")
    return alt.layer(wires, dots, label_layer(labels, nodes, x, y, INK), height=height)

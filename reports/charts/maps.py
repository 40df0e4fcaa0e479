"""Where the devices and their nodes are."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from ...studies.results.recorded import Recorded
from ..text.wording import count
from .axes import evenly
from .captions import name_tip, noted, number_tip
from .figures import COLOURS, GREY, INK
from .labels import label_layer, placed
from .layouts import PAGE_ZOOM
from .wiring import EDGE, MOST_LABELS, lines, roles, shape_of, wiring

_MOST_DEVICES = 2000
_MOST_SPOKES = 200
_MOST_NODES = 300
_SIDE = 260  # pixels, which with the axes fill a column of a paper
_FARTHEST = 1.5  # of the map's span; a server beyond that would squeeze all else into a corner
_AXES = {"x_m": "x", "y_m": "y"}
_NO_NODE = "(left out)"
_SHAPES = {"square": "A square is the server.", "diamond": "A diamond is a server of a tier."}


def network_maps(run: Recorded) -> list[Any]:
    """Return the map, and the wiring if the devices have no positions or if there are tiers."""
    placed_devices = run.devices.reindex(columns=["device", "node", "x_m", "y_m"]).dropna(subset=["x_m", "y_m"])
    if placed_devices.empty:
        return [wiring(run)]
    return [_ground(run, placed_devices), *([wiring(run)] if run.protocol.get("tiers") else [])]


def _ground(run: Recorded, placed_devices: pd.DataFrame) -> Any:
    """Draw devices and their nodes at their positions."""
    devices = placed_devices.iloc[evenly(len(placed_devices), _MOST_DEVICES)].rename(columns=_AXES)
    devices = devices.fillna({"node": _NO_NODE}).round(2)
    every_node = _nodes(run, devices)
    nodes = every_node.head(_MOST_NODES)
    dots = pd.concat([nodes[["x", "y"]], devices[["x", "y"]]])
    corners = dots.agg(["min", "max"])
    side_m = max(1.2 * corners.diff().max().max(), 2.0)  # both axes span the same distance, with a margin
    low_m = corners.mean() - side_m / 2
    x = alt.X("x:Q", title="x (m)", scale=alt.Scale(domain=[low_m["x"], low_m["x"] + side_m], nice=False))
    y = alt.Y("y:Q", title="y (m)", scale=alt.Scale(domain=[low_m["y"], low_m["y"] + side_m], nice=False))
    colour = _colour_of_node(list(dict.fromkeys([*nodes["node"], *devices["node"]])))
    where = [number_tip("x", "x (m)", ",.1~f"), number_tip("y", "y (m)", ",.1~f")]
    few_devices = len(devices) <= _MOST_SPOKES
    few_nodes = len(nodes) <= MOST_LABELS

    layers = []
    if few_devices:
        spokes = lines(devices, nodes.set_index("node").reindex(devices["node"]))
        layers.append(alt.Chart(spokes).mark_rule(color=GREY).encode(x, y, x2="x2:Q", y2="y2:Q"))
    points = alt.Chart(devices).mark_point(size=40 if few_devices else 10)
    points = points.encode(x, y, colour, tooltip=[name_tip("device", "Device"), name_tip("node", "Node"), *where])
    stations = alt.Chart(nodes).mark_point(size=240 if few_nodes else 60, stroke=INK, strokeWidth=1)
    stations = stations.encode(
        x, y, colour, alt.Shape("shape:N", scale=None), tooltip=[name_tip("node", "Node"), *where]
    )
    # A node must not hide a device, nor a crowd of devices their node.
    layers += [stations, points] if few_devices else [points, stations]
    sizes = [(_SIDE, _SIDE), (PAGE_ZOOM * _SIDE, PAGE_ZOOM * _SIDE)]
    labels = placed(list(nodes["node"]) if few_nodes else [], ((dots - low_m) / side_m).to_numpy(), sizes, radius=9)
    layers.append(label_layer(labels, dots, x, y, INK))

    joined = "its coalition's edge" if "edge_of" in (run.decisions or {}) else "its node"
    notes = [f"Dots are devices, each in the colour of {joined} (a triangle), at the start."]
    notes += [words for shape, words in _SHAPES.items() if shape in set(nodes["shape"])]
    if len(devices) < len(run.devices):
        notes.append(f"It shows {len(devices):,} of {len(run.devices):,} devices.")
    if len(nodes) < len(every_node):
        notes.append(f"It shows {len(nodes):,} of {len(every_node):,} nodes.")
    if len(COLOURS) < len(nodes) <= MOST_LABELS and len(labels) < len(nodes):  # fewer have a legend
        notes.append(f"There is no room to name {count(len(nodes) - len(labels), 'node')}.")
    return noted(alt.layer(*layers, width=_SIDE, height=_SIDE), *notes)


def _nodes(run: Recorded, devices: pd.DataFrame) -> pd.DataFrame:
    """Return the nodes with a position that have devices or aggregate, or are base stations, with their `shape`."""
    nodes = run.nodes.rename(columns=_AXES).dropna(subset=["x", "y"])
    role = nodes["node"].map(roles(run)).fillna("")
    serves = nodes["node"].isin(run.devices["node"].unique()) | (role == EDGE) | nodes["base_station"]
    corners = pd.concat([nodes.loc[serves, ["x", "y"]], devices[["x", "y"]]]).agg(["min", "max"])
    reach_m = _FARTHEST * corners.diff().max().max()
    is_near = (nodes[["x", "y"]] - corners.mean()).abs().max(axis=1) <= reach_m
    is_upper = ~role.isin(["", EDGE])
    written = run.settings["network"]["nodes"]  # a node without a position there was put at random
    is_near &= nodes["node"].map(lambda name: "position" in written[name]).astype(bool)
    has_edges = bool(run.protocol.get("edges"))
    shapes = np.where(is_upper & (has_edges | ~serves), role.map(shape_of), shape_of(EDGE))
    shown: pd.DataFrame = nodes.assign(shape=shapes, is_upper=is_upper)[serves | (is_upper & is_near)]
    return shown.sort_values("is_upper", ascending=False, kind="stable")[["node", "x", "y", "shape"]]


def _colour_of_node(names: list[str]) -> alt.Color:
    palette = [GREY if name == _NO_NODE else COLOURS[index % len(COLOURS)] for index, name in enumerate(names)]
    legend = alt.Legend(title=None, symbolStrokeWidth=0, symbolSize=100) if len(names) <= len(COLOURS) else None
    return alt.Color("node:N", scale=alt.Scale(domain=names, range=palette), legend=legend)

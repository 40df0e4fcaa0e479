"""A chart's size and legend: on a page, and in a column of a paper. Each layout replaces keys of its Vega-Lite."""

from collections.abc import Iterator, Sequence
from typing import Any

from .labels import text_width

COLUMN_WIDTH = 336  # pixels: 3.5 in, in which the axes' labels have 8 pt
PAGE_ZOOM = 1.4  # of a chart that has a size of its own
_PRINTED_HEIGHT = 200
_NARROWEST_ON_A_PAGE = 380
_ENTRY_MARGIN = 38  # a legend's widest symbol, and the gaps around it


def on_two_lines(letters: int) -> str:
    """Return the expression that breaks a label at a space, if it is longer than this."""
    space = f"lastindexof(slice(datum.label, 0, {letters + 1}), ' ')"
    lines = f"[slice(datum.label, 0, {space}), slice(datum.label, {space} + 1)]"
    return f"length(datum.label) > {letters} && {space} > 0 ? {lines} : datum.label"


def on_a_page(spec: dict[str, Any], names: Sequence[str] = ()) -> dict[str, Any]:
    """Fill the page's width. `names` are those of the legend, if the chart does not list them."""
    names = names or _legend_names(spec)
    columns = _legend_columns(names, _NARROWEST_ON_A_PAGE)
    # At the side, a legend would take the width that the chart's labels were placed for.
    legend = {"orient": "top" if len(names) <= 5 * columns else "bottom", "columns": columns} if names else {}
    size: dict[str, Any] = {"width": "container"}
    if "width" in spec:
        size = {side: round(PAGE_ZOOM * spec[side]) for side in ("width", "height")}
    return size | {"config": _with_defaults(spec, legend=legend, axisYDiscrete={"labelExpr": on_two_lines(40)})}


def in_a_column(spec: dict[str, Any], names: Sequence[str] = ()) -> dict[str, Any]:
    """Fit all of the figure into `COLUMN_WIDTH`. Panels are left as they are, and so is a width that was chosen."""
    if not ("mark" in spec or "layer" in spec) or not isinstance(spec.get("width", 0), int | float):
        return {}
    names = names or _legend_names(spec)
    legend: dict[str, Any] = {}
    room = max(COLUMN_WIDTH, spec.get("width", 0)) - 20
    if names:
        # From the right, it can reach over the labels of the y axis.
        legend = {"orient": "top", "columns": _legend_columns(names, room), "layout": {"anchor": "end"}}
    layout = {
        "config": _with_defaults(spec, legend=legend, axisYDiscrete={"labelExpr": on_two_lines(28), "labelLimit": 180})
    }
    if "width" in spec:
        return layout
    size = {"width": COLUMN_WIDTH, "height": spec.get("height", _PRINTED_HEIGHT)}
    return layout | size | {"autosize": {"type": "fit-x", "contains": "padding"}}


def _with_defaults(spec: dict[str, Any], **parts: dict[str, Any]) -> dict[str, Any]:
    config: dict[str, Any] = spec["config"]
    return config | {name: defaults | config.get(name, {}) for name, defaults in parts.items()}


def _legend_columns(names: Sequence[str], room: float) -> int:
    """Return how many entries fit side by side."""
    widths = [text_width(name) + _ENTRY_MARGIN for name in names]
    for columns in range(min(len(names), 8), 1, -1):
        if sum(max(widths[column::columns]) for column in range(columns)) <= room:
            return columns
    return 1


def _legend_names(spec: dict[str, Any]) -> list[str]:
    return max(_domains(spec), key=len, default=[])


def _domains(spec: dict[str, Any]) -> Iterator[list[str]]:
    for channel in ("color", "shape"):
        encoded = spec.get("encoding", {}).get(channel, {})
        domain = (encoded.get("scale") or {}).get("domain")
        if encoded.get("type") == "nominal" and isinstance(domain, list) and encoded.get("legend", True) is not None:
            yield list(map(str, domain))
    for layer in spec.get("layer", ()):
        yield from _domains(layer)

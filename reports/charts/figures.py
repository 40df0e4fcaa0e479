"""The look of every figure, and figures as files."""

import json
import mmap
import re
import sys
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import altair as alt
import jinja2
import vl_convert

from ...core.errors import FedtempoError, listing, printable, quoted
from ...studies.storage.folder import writing_file
from .layouts import in_a_column

AnyChart = TypeVar("AnyChart", bound=alt.TopLevelMixin)

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart, then some of Tol's.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#882255", "#999933", "#555555"]
INK = "#1c2430"
MUTED = "#5b6675"
GREY = "#b8c0cc"
RULE = "#e4e8ee"
_TEXT = {"labelFontSize": 11, "titleFontSize": 12, "labelColor": INK, "titleColor": INK, "titleFontWeight": "normal"}
THEME: dict[str, Any] = {
    "font": "Helvetica, Arial, sans-serif",
    "background": "white",
    "aria": False,  # its descriptions would paste users' names into expressions
    "view": {"stroke": None, "continuousWidth": 420, "continuousHeight": 260},
    "axis": _TEXT | {"gridColor": RULE, "domainColor": MUTED, "tickColor": MUTED, "titlePadding": 8, "labelLimit": 260},
    "axisQuantitative": {"tickCount": 6, "labelSeparation": 6},
    "legend": _TEXT | {"labelLimit": 295, "titleLimit": 320, "symbolOpacity": 1},
    "header": _TEXT,
    "title": {"fontSize": 13, "anchor": "start", "color": INK, "subtitleColor": MUTED, "offset": 10},
    "range": {"category": COLOURS},
    "mark": {"color": COLOURS[0]},
    "line": {"strokeWidth": 2},
    "point": {"filled": True, "size": 45, "opacity": 1},
}
FORMATS = (".svg", ".pdf", ".png", ".html")
_POINTS_PER_PIXEL = 72 / 96
_PNG_PPI = 384
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# vl-convert draws in V8, which reserves this much address space on starting, and aborts the process if it cannot.
_V8_BYTES = 65 * 2**30
# With a snippet of our own, vl-convert bundles the scripts without starting V8.
_GLOBALS = "window.vegaEmbed = vegaEmbed; window.vega = vega; window.vegaLite = vegaLite;"


def themed(chart: AnyChart) -> AnyChart:
    """Return a finished chart in fedtempo's look. Altair's own theme, which is the user's, is left alone."""
    return chart.properties(config=THEME)


def specification(chart: alt.TopLevelMixin) -> dict[str, Any]:
    """Return the chart as Vega-Lite, with its data."""
    with alt.data_transformers.enable("default", max_rows=None):
        spec = chart.to_dict(validate=False)
    # Only `themed` sets a font. Without one, the configuration is Altair's default, and no choice of the user's.
    chosen = spec["config"] if "font" in spec.get("config", ()) else {}
    return spec | {"config": THEME | chosen}


def file_stem(*words: str) -> str:
    """Return a name that any system takes for a file.

    >>> file_stem("My town", "The devices' own models"), file_stem("../a", "b.c_s")
    ('my-town-the-devices-own-models', 'a-b-c_s')
    """
    return "-".join(re.findall(r"\w+", " ".join(word[:60] for word in words).lower()))


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(Path(__file__).parents[1] / "templates")
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates


@cache
def _scripts() -> str:
    return vl_convert.javascript_bundle(_GLOBALS)


def page(template: str, **values: Any) -> str:
    """Fill a template that extends `page.html`: one file with its scripts inside, which may make no request."""
    return _templates().get_template(template).render(vega=_scripts(), **values)


def _drawable(part: Any) -> Any:
    """Spell out the characters that SVG cannot hold. On meeting one, the renderer aborts the whole process."""
    if isinstance(part, str):
        return _NOT_XML.sub(lambda found: printable(found[0]), part)
    if isinstance(part, dict):
        return {key: _drawable(value) for key, value in part.items()}
    return [_drawable(value) for value in part] if isinstance(part, list) else part


@cache
def check_can_draw() -> None:
    """Raise an error if this process cannot draw SVG, PDF or PNG. HTML is drawn by the browser."""
    if sys.platform != "linux":  # the other systems enforce no such limit
        return
    try:
        mmap.mmap(-1, _V8_BYTES, flags=mmap.MAP_PRIVATE, prot=0).close()
    except OSError:
        raise FedtempoError(
            f"Drawing SVG, PDF or PNG reserves {_V8_BYTES >> 30} GiB of address space, though it uses little, and "
            "`ulimit -v` allows less. Raise that limit, or ask for html, whose menu saves the figure as SVG or PNG"
        ) from None
    vl_convert.get_local_tz()  # starts V8, which then holds its space however this process grows


def _rendered(spec: dict[str, Any], suffix: str) -> bytes:
    """Each format has the same size in inches."""
    check_can_draw()
    text = json.dumps(_drawable(spec))
    if suffix == ".png":
        return vl_convert.vegalite_to_png(text, scale=_POINTS_PER_PIXEL, ppi=_PNG_PPI, allowed_base_urls=[])
    svg = vl_convert.vegalite_to_svg(text, allowed_base_urls=[])
    if suffix == ".svg":
        return svg.encode()
    # The converter takes a pixel for a point. The first two lengths are those of the whole figure.
    in_points = re.sub(r' (width|height)="([\d.]+)"', _in_points, svg, count=2)
    return vl_convert.svg_to_pdf(in_points)


def _in_points(length: re.Match[str]) -> str:
    return f' {length[1]}="{float(length[2]) * _POINTS_PER_PIXEL}"'


def save_figure(chart: alt.TopLevelMixin, path: str | PathLike[str], *, overwrite: bool = False) -> Path:
    """Write a chart as SVG, PDF, PNG or HTML, as the file's name says. No browser or network is needed.

    Unless it has a width of its own, it is as wide as a column of a paper.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in FORMATS:
        raise FedtempoError(f"{quoted(path)} is no kind of figure; end its name in one of {listing(FORMATS)}")
    with writing_file(path, overwrite) as file:
        spec = specification(chart)
        if suffix == ".html":
            figure = {"spec": spec, "print": in_a_column(spec), "file": path.stem}
            file.write(page("page.html", title=printable(path.stem), charts={"figure": figure}).encode())
        else:
            file.write(_rendered(spec | in_a_column(spec), suffix))
    return path

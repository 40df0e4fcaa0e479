"""SUMO's floating car data (`--fcd-output`): the position of each vehicle and person at each time step."""

import re
from xml.parsers import expat

from ..errors import quoted
from ..inputs import InputFile
from .delimited import Cells
from .naming import Renaming
from .tables import Table

FCD_COLUMNS = Renaming(("time (s)", "device", "x", "y"), ("timestep_time", "vehicle_id", "vehicle_x", "vehicle_y"))
_MOVERS = ("vehicle", "person", "container")
_IN_DEGREES = re.compile(r"""fcd-output\.geo\s+value=["'](?:true|1|yes|on)""", re.IGNORECASE)


def is_fcd_table(file: InputFile) -> bool:
    """Return whether this is the same output as CSV."""
    return file.text.startswith("timestep_time")


def is_xml(file: InputFile) -> bool:
    return bool(re.match(r"\s*<[?!\w]", file.text))


def read_fcd(file: InputFile) -> Table:
    """Return a table of `device`, `time`, `x` and `y`, or raise a ValueError.

    SUMO repeats its options in a comment at the top. With `--fcd-output.geo`, x is the longitude and y the latitude.
    """
    name = file.path.name
    text = file.text.lstrip()
    root = re.search(r"<fcd-export\b", text)
    if not root:
        raise ValueError(f"{name} is XML, and not SUMO's `--fcd-output`; give that, ns-2's movements, or a table")
    parser = expat.ParserCreate()
    lines: list[int] = []
    rows: list[Cells] = []
    ids: dict[str, str] = {}  # of which kind each is
    time = ""

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal time
        if tag in _MOVERS:
            label = attributes["id"]
            if ids.setdefault(label, tag) != tag:  # a person may have a vehicle's ID
                label = f"{tag} {label}"
            lines.append(parser.CurrentLineNumber)
            rows.append((label, time, attributes["x"], attributes["y"]))
        elif tag == "timestep":
            time = _in_seconds(attributes["time"])

    parser.StartElementHandler = start
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        found = f"{name}, line {error.lineno}: this is not whole XML ({expat.ErrorString(error.code)})"
        raise ValueError(f"{found}; let SUMO finish writing it") from None
    except KeyError as error:
        place = f"{name}, line {parser.CurrentLineNumber}"
        raise ValueError(f"{place} has no {quoted(error.args[0])}; add it to `--fcd-output.attributes`") from None
    if not rows:
        raise ValueError(f"{name} has no vehicle or person; simulate some")
    options = text[: root.start()]
    place_headers = ("x (m)", "y (m)") if "onfiguration" in options else ("x", "y")
    if _IN_DEGREES.search(options):
        place_headers = ("x (deg)", "y (deg)")
    return Table(name, ",", ("device", "time (s)", *place_headers), lines, rows)


def _in_seconds(time: str) -> str:
    """With `--human-readable-time`, SUMO writes `[days:]hours:minutes:seconds`."""
    if not re.fullmatch(r"(?:\d+:){2,3}\d+(?:\.\d+)?", time):
        return time
    return str(
        sum(float(part) * unit_s for part, unit_s in zip(time.split(":")[::-1], (1, 60, 3600, 86_400), strict=False))
    )

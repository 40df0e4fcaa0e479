"""Movement files of ns-2, as its `setdest`, BonnMotion and SUMO's exporter write them, and as ns-3 plays them.

    $node_(0) set X_ 150.0                          where a node starts, with `Y_`
    $ns_ at 2.0 "$node_(0) setdest 300 90 12.5"     from wherever it is, it heads for (300, 90) at 12.5 m/s
    $ns_ at 9.0 "$node_(0) set X_ 20"               it jumps, and stands still

Heights (`Z_`) and the lines of `$god_` are left out.
"""

import math
import re
from collections import defaultdict
from operator import itemgetter

from ..errors import quoted
from ..inputs import InputFile

Waypoint = tuple[float, float, float]  # seconds, and x and y in metres
_NUMBER = r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d\d?)?)"
_NODE = r"\\?\$\w+\((\d{1,9})\)"
_COMMAND = re.compile(
    rf'\s*(?:\$ns_?\s+at\s+{_NUMBER}\s+"\s*)?{_NODE}\s+(?:set\s+([XYZ])_\s+{_NUMBER}|setdest\s+{_NUMBER}\s+{_NUMBER}\s+{_NUMBER})'
    r'\s*"?\s*;?\s*(?:#.*)?'
)
_MARK = re.compile(rf"{_NODE}\s+(?:set\s+[XYZ]_|setdest)\s")
_IGNORED = re.compile(r"\s*(?:#.*)?|.*\$god_\b.*|\s*set god_ .*")
# At a time: the axis that is set and its value, or no axis and the destination's x and y and the speed.
_Order = tuple[float, str | None, tuple[float, ...]]


def is_ns2(file: InputFile) -> bool:
    return bool(_MARK.search(file.text[: 2**16]))


def read_ns2(file: InputFile) -> dict[str, list[Waypoint]]:
    """Return each node's waypoints, between which it moves straight, in the order of the nodes' numbers."""
    starts: dict[int, dict[str, float]] = defaultdict(dict)
    orders: dict[int, list[_Order]] = defaultdict(list)
    for line, text in enumerate(file.text.splitlines(), 1):
        command = _COMMAND.fullmatch(text)
        if not command and _IGNORED.fullmatch(text):
            continue
        place = f"{file.path.name}, line {line}"
        if not command:
            raise ValueError(f"{place}: {quoted(text.strip())} is no `set X_` or `setdest` with numbers; remove it")
        time, node, axis, value, *leg = command.groups()
        time_s = float(time or 0)
        numbers = (float(value),) if axis else tuple(map(float, leg))
        if time_s < 0 or (not axis and numbers[2] < 0):
            raise ValueError(f"{place}: a time or a speed is negative; correct it")
        if axis and time_s == 0 and (time is None or axis not in starts[int(node)]):
            starts[int(node)][axis] = numbers[0]
        elif axis != "Z":
            orders[int(node)].append((time_s, axis, numbers))
    waypoints = {}
    for node in sorted({*starts, *orders}):
        if not {"X", "Y"} <= starts[node].keys():
            raise ValueError(f"{file.path.name} does not say where node {node} starts; add its `set X_` and `set Y_`")
        waypoints[str(node)] = _waypoints(starts[node]["X"], starts[node]["Y"], orders[node])
    return waypoints


def _waypoints(x: float, y: float, orders: list[_Order]) -> list[Waypoint]:
    """Each order cuts short the leg that the node is on."""
    waypoints = [(0.0, x, y)]
    for time_s, axis, numbers in sorted(orders, key=itemgetter(0)):
        arrival_s, x, y = waypoints[-1]
        if arrival_s > time_s:
            waypoints.pop()
            left_s, from_x, from_y = waypoints[-1]
            progress = (time_s - left_s) / (arrival_s - left_s)
            x = from_x + (x - from_x) * progress
            y = from_y + (y - from_y) * progress
        if waypoints[-1][0] < time_s:
            waypoints.append((time_s, x, y))
        if axis:
            waypoints.append((time_s, numbers[0], y) if axis == "X" else (time_s, x, numbers[0]))
        elif numbers[2] > 0:
            to_x, to_y, speed = numbers
            waypoints.append((time_s + math.hypot(to_x - x, to_y - y) / speed, to_x, to_y))
    return waypoints

"""Turns a group's `subset` into its `names`: some of the devices that its logs and tables all hold."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.errors import quoted, refusal
from ...core.files.rosters import column_of, likeliest_names
from ...core.files.tables import Table
from ...core.readers import Context
from ...core.streams import Streams
from .log_clocks import log_uses

_KEY = ("subset",)


def check_subset(group: dict[str, Any]) -> None:
    """Refuse what cannot go with the group's `subset`, before its files give it names."""
    if group.get("subset") == "named" and group.get("names") is None:
        raise refusal(_KEY, "takes the devices in `names`, and there are none; add them, or use `first` or `random`")


def take_subset(group: dict[str, Any], tables: list[Table], streams: Streams, context: Context) -> None:
    """Set the group's `names` and `count`. Only logs still need the `subset` then, as tables become plain values."""
    outlines = [use.outline(context) for use in log_uses(group)]
    logged = [outline.labels for outline in outlines if outline and len(outline.labels) > 1]
    if not (logged or tables):
        raise refusal(_KEY, "needs a log or table of several devices that can be read; add one, or remove this")
    names = [str(name) for name in group.get("names") or (logged[0] if logged else ())]
    pools = [*logged, *(_names_in(table, names) for table in tables)]
    if group["subset"] in ("first", "random"):
        in_all = set(names).intersection(*pools)
        names = _taken([name for name in names if name in in_all], group, streams)
        group["count"] = len(names)
    elif group["subset"] != "named":
        return  # the scenario's checks report it
    group["names"] = names
    group.setdefault("count", len(names))
    group["subset"] = "named" if logged else None


def _names_in(table: Table, names: Sequence[str]) -> Sequence[str]:
    column = (column_of(table, names, is_subset=True) if names else None) or likeliest_names(table, names)
    if column is None:
        remedy = "add a column `device`, or draw its rows with `choice`"
        raise refusal(_KEY, f"takes devices by their names, and {table.file} has none; {remedy}")
    return column.cells


def _taken(names: list[str], group: dict[str, Any], streams: Streams) -> list[str]:
    """Return `count` of the names, in their order. A larger random subset holds every smaller one."""
    count = len(names) if group.get("count") is None else group["count"]
    if type(count) not in (int, float) or not 1 <= count <= len(names) or count % 1:
        held = f"the group's files have {len(names):,} devices in common"
        raise refusal(_KEY, f"cannot take {quoted(count)}, as {held}; lower `count`, or make their names agree")
    if group["subset"] == "first":
        return names[: int(count)]
    luckiest = np.argsort(streams.each_named(names).uniform())[: int(count)]
    return [names[index] for index in np.sort(luckiest)]

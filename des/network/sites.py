"""Base stations from a table, or in a layout."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Annotated, Any

from ...channels.placement import LAYOUTS, Layout
from ...channels.traces import RATE, Rate
from ...core.errors import Mistake, listing
from ...core.files.columns import NODE_COLUMNS, NOT_SITE_COLUMNS, put
from ...core.files.geography import (
    POSITION_NAMES,
    Points,
    position_usage,
    table_points,
)
from ...core.files.naming import ABOUT_COLUMNS, GivenColumns
from ...core.files.rosters import read_roster, refuse_near_misses
from ...core.files.tables import Table
from ...core.inputs import InputFile
from ...core.params import Params, setting
from ...core.readers import (
    NAME,
    SPEED,
    Hertz,
    Input,
    Name,
    Number,
    Quantity,
    Reader,
    Seconds,
    Watts,
    Whole,
)
from ...core.units import Kind
from .sources import Parts, PartsSource

_SITE_READERS: dict[str, Reader] = {"speed": SPEED, "cores": Whole(1), "flop_per_cycle": Number("positive")}


def _numbered_cells(count: int) -> list[str]:
    return [f"cell-{index + 1}" for index in range(count)]


class Backhaul(Params):
    to: Name = setting(about="The node that every station is linked to.")
    rate: Annotated[Rate, RATE] = setting(about="Each link's capacity.")
    latency_s: Seconds = setting("0 s", about="Each link's latency.")


class Sites(PartsSource):
    """Base stations in a `layout`, or one for each row of a `table`.

    Columns named as a node's keys, such as `bandwidth`, stand in for missing keys.
    """

    table: Annotated[InputFile, Input()] | None = setting(
        None, about="A CSV file with `latitude` and `longitude`, or `x` and `y`."
    )
    columns: GivenColumns | None = setting(None, about=f"For the `table`. {ABOUT_COLUMNS}")
    layout: Annotated[Layout, LAYOUTS] | None = setting(
        None, about="In place of a `table`: a grid, or a random process."
    )
    names: Name | None = setting(None, about="The column of names. Default: `cell-1`, `cell-2` and so on.")
    bandwidth_hz: Hertz | None = setting(None, about="Each station's band.")
    radio_power_w: Watts | None = setting(None, about="Each station's radiated power.")
    downlink_bandwidth_hz: Hertz | None = setting(None, about="Each station's downlink band.")
    height_m: Annotated[float, Quantity(Kind.DISTANCE)] | None = setting(None, about="Each station's height.")
    backhaul: Backhaul | None = setting(None, about="A link from each station. Default: those in `links`.")

    def conflicts(self) -> Iterable[Mistake]:
        if bool(self.table) == bool(self.layout):
            yield Mistake(("table",), "the stations need either this or a `layout`; give just one")
        elif self.table:
            yield from super().conflicts()
        elif self.names or self.columns:
            yield Mistake(("names" if self.names else "columns",), "names a column, and there is no `table`; remove it")
        elif self.bandwidth_hz is None:
            yield Mistake(("bandwidth",), "missing; add each station's band")

    def at(self, points: Points) -> Parts:
        """Return a station at each of a layout's points."""
        names = _numbered_cells(len(points.pairs))
        given = self.plain()
        keys = {meaning.key: given[meaning.key] for meaning in NODE_COLUMNS if meaning.key in given}
        nodes = {name: dict(keys) for name in names}
        return Parts(None, nodes=nodes, links=self._backhaul_links(names), placed=[(names, points)])

    @cached_property
    def parts(self) -> Parts:
        assert self.table
        table = read_roster(self.table, *POSITION_NAMES, columns=self.columns)
        names = self._names(table)
        points = table_points(table)
        assert points
        parts = Parts(self.table, nodes={name: {} for name in names}, placed=[(names, points)])
        used = position_usage(table)
        if self.names:
            used = used | {table.column(self.names).header: "names"}
        parts.columns = table.usage(used | self._fill_nodes(parts.nodes, table, used))
        parts.links = self._backhaul_links(names)
        return parts

    def _backhaul_links(self, names: list[str]) -> list[dict[str, Any]]:
        if not self.backhaul:
            return []
        backhaul = self.backhaul.plain()
        return [
            {"between": [backhaul["to"], name], "rate": backhaul["rate"], "latency": backhaul["latency"]}
            for name in names
        ]

    def _names(self, table: Table) -> list[str]:
        if not self.names:
            return _numbered_cells(len(table.rows))
        names = list(table.column(self.names).values(NAME))
        repeated = [name for name, uses in Counter(names).items() if uses > 1]
        if repeated:
            raise ValueError(f"{table.file} names {listing(repeated)} more than once; rename them, or drop `names`")
        return names

    def _fill_nodes(self, nodes: dict[str, dict[str, Any]], table: Table, read: Iterable[str]) -> dict[str, str]:
        """Give the nodes their keys, from this section or else from a column. `read` are the headers already in use.

        Return the key that each further header was used for.
        """
        given = self.plain()
        columns = {}
        for meaning in NODE_COLUMNS:
            column = table.find(*meaning.headers)
            if column:
                columns[meaning] = column
        known_headers = {*read, *(column.header for column in columns.values())}
        settled_keys = {meaning.key for meaning in NODE_COLUMNS if meaning in columns or meaning.key in given}
        refuse_near_misses(table, known_headers, (*NODE_COLUMNS, *NOT_SITE_COLUMNS), settled_keys)

        used = {}
        for meaning in NODE_COLUMNS:
            if meaning.key in given:
                for node in nodes.values():
                    node[meaning.key] = given[meaning.key]
            elif meaning in columns:
                reader = _SITE_READERS.get(meaning.key) or Quantity(meaning.kinds[0])
                for node, value in zip(nodes.values(), columns[meaning].values(reader), strict=True):
                    put(node, meaning.key, reader.write(value))
                used[columns[meaning].header] = meaning.key
        return used

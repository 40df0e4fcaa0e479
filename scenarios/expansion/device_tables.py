"""Turns a group's table of devices into its keys, and finds the devices' names."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from ...core.errors import Mistake, ScenarioError, quoted, refusal
from ...core.files.columns import DEVICE_COLUMNS, NOT_DEVICE_COLUMNS, put
from ...core.files.geography import POSITION, POSITION_NAMES, position_usage, table_points
from ...core.files.headers import Meaning
from ...core.files.naming import COLUMN_NAMES
from ...core.files.rosters import (
    DEVICE_HEADERS,
    CsvColumn,
    column_of,
    joining_column,
    own_names,
    read_roster,
    refuse_near_misses,
    row_order,
)
from ...core.files.tables import Column, Table, read_table
from ...core.inputs import InputFile
from ...core.nested import part_at
from ...core.readers import NAME, Context, Input, mistakes_in
from ...core.streams import Streams
from ...des.devices.settings import is_drawn_from
from ..written.given import dotted
from .joins import ColumnUse, column_uses, join, note_usage
from .log_clocks import log_uses
from .placing import Placed
from .subsets import check_subset, take_subset

_KEY_HEADERS = (*POSITION_NAMES, *(header for meaning in DEVICE_COLUMNS for header in meaning.headers))
_POWER_MODEL_KEYS = {"capacitance", "circuit", "efficiency"}  # a mapping with others is a distribution or a column


def expand_group(
    group: dict[str, Any], nodes: Collection[str], streams: Streams, context: Context
) -> tuple[list[Placed], list[Mistake]]:
    """Change the group in place. Return its table's positions, if they are used, and its mistakes.

    `streams` are for drawing a subset of its files' devices.
    """
    uses = column_uses({key: value for key, value in group.items() if key != "names"}, context)
    by_device = [use for use in uses if not use.is_drawn_from]
    has_table = group.get("table") is not None
    is_drawn = is_drawn_from(group.get("table"))
    is_subset = group.get("subset") is not None
    placed = []
    try:
        file = Input().read(_written_file(group), context) if has_table else None
        table = _table_of_devices(file, group.get("columns"), context) if file else None
        roster = None if is_drawn else table
        check_subset(group)
        _name_devices(group, roster, by_device, context)
        if is_subset:
            take_subset(group, [*filter(None, [roster]), *(use.column.table for use in by_device)], streams, context)
        if file and table:
            placed = _add_columns(group, file, table, uses, nodes, is_subset, context)
        _share_draws(group, uses, file if is_drawn else None)
    except ValueError as error:
        if not isinstance(group.get("names"), list):
            group.pop("names", None)
        mistakes = mistakes_in(error)
        return [], [mistake.under("table") if has_table and not mistake.key else mistake for mistake in mistakes]
    return placed, join(uses, _listed_names(group), DEVICE_HEADERS, context, is_subset)


def _written_file(group: dict[str, Any]) -> Any:
    return group["table"]["choice"] if is_drawn_from(group["table"]) else group["table"]


def _share_draws(group: dict[str, Any], uses: list[ColumnUse], drawn_table: InputFile | None) -> None:
    """Give the choices from one file one `draw`, so that a device gets a whole row.

    Draws are numbered, so that the name under which a file is saved changes none.
    """
    files = [drawn_table] if drawn_table else []
    for use in sorted((use for use in uses if use.is_drawn_from), key=lambda use: dotted(use.key)):
        if use.column.csv not in files:
            files.append(use.column.csv)
        value = part_at(group, use.key[:-1])
        if value.get("draw") is None:
            value["draw"] = _draw_name(files.index(use.column.csv))


def _draw_name(number: int) -> str:
    return f"table-{number + 1}"


def _table_of_devices(file: InputFile, columns: Any, context: Context) -> Table:
    if columns is not None:
        try:
            names = COLUMN_NAMES.read(columns, context)
        except ValueError:
            raise ScenarioError([]) from None  # the scenario's checks report it
        return read_roster(file, columns=names)
    try:
        read_table(file, *_KEY_HEADERS)
    except ValueError:  # it may hold names alone; a title above the header may look like those, so they come second
        return _table_of_names(file)
    return read_roster(file, *_KEY_HEADERS)


def _table_of_names(file: InputFile) -> Table:
    try:
        return read_roster(file, *_KEY_HEADERS, *DEVICE_HEADERS)
    except ValueError as error:
        if " has no column " not in str(error):
            raise
        found = f"{file.path.name} has no column named after a key of devices, such as `uplink`, `speed` or `name`"
        remedy = "say which is which, as in `columns: {uplink: HEADER, downlink: HEADER}`"
        raise ValueError(f"{found}; {remedy}; {str(error).rpartition('; ')[2]}") from None


def _listed_names(group: dict[str, Any]) -> list[str] | None:
    """Return the group's `names`, if they are a list without repeats."""
    if not isinstance(group.get("names"), list):
        return None
    names = [str(name) for name in group["names"]]
    return names if len(set(names)) == len(names) else None


def _name_devices(group: dict[str, Any], table: Table | None, uses: list[ColumnUse], context: Context) -> None:
    """Turn `names` into a list. By default they are those of the first table that has any."""
    given = group.get("names")
    try:
        if isinstance(given, dict):
            column = CsvColumn.read(given, context)
            group["names"] = list(column.values(NAME))
            note_usage(column.csv, column.table, {column.table.column(column.column).header: "names"}, context)
        elif isinstance(given, str):
            if table is None:
                raise ValueError("names a column, but the group has no `table`; give a list, such as `[a, b]`")
            group["names"] = list(table.column(given).values(NAME))
    except ValueError as error:
        raise ScenarioError(mistake.under("names") for mistake in mistakes_in(error)) from None
    tables = [use.column.table for use in uses]
    if table:
        tables.insert(0, table)
    if given is None and tables:
        names = _found_names(group, tables, context)
        if names:
            group["names"] = list(names)
    if table is None and isinstance(given, list | dict) and group.get("count") is None and group["names"]:
        group["count"] = len(group["names"])


def _found_names(group: dict[str, Any], tables: list[Table], context: Context) -> tuple[str, ...] | None:
    """Of a table's columns of names, the one that the group's logs and other tables also use is taken."""
    outlines = [use.outline(context) for use in log_uses(group)]
    logged_names = [outline.labels for outline in outlines if outline and len(outline.labels) > 1]
    columns = [own_names(table) for table in tables]
    if logged_names and not any(columns) and group.get("subset") is None:
        columns = [joining_column(table, logged_names[0]) for table in tables]
    naming = [column for column in columns if column]
    if not naming:
        return None
    first, *others = naming
    for names in [*logged_names, *(other.cells for other in others)]:
        shared = column_of(first.table, names)
        if shared:
            return shared.values(NAME)
    return first.values(NAME)


def _add_columns(
    group: dict[str, Any],
    file: InputFile,
    table: Table,
    uses: list[ColumnUse],
    nodes: Collection[str],
    is_subset: bool,
    context: Context,
) -> list[Placed]:
    """Let the table's columns stand in for the keys that the group leaves out. Return its positions, if used."""
    draw = _draw_name(0) if is_drawn_from(group["table"]) else None
    names = None if draw else _listed_names(group)
    if not (draw or is_subset) and group.get("count") not in (None, len(table.rows)):
        remedy = "remove `count`, or make it agree; or write `table: {choice: FILE}` for each device to draw a row"
        raise refusal((), f"has {len(table.rows):,} rows, one for each device; {remedy}")
    joining = _joining(table, names, is_subset)
    order = row_order(joining, names) if joining and names else list(range(len(table.rows)))
    found = _columns_by_key(table)
    given = {meaning.key for meaning in _meanings(nodes) if _is_given(group, meaning.key)}
    positions = position_usage(table)
    points = None if "position" in given else table_points(table)

    used = {column.header: key for key, column in found.items() if key not in given}
    if joining:
        used[joining.header] = "names"
    if points:
        used |= positions

    referred = (table.column(use.column.column).header for use in uses if use.column.table is table)
    known = {*used, *positions, *referred, *(column.header for column in found.values())}
    # That the scenario has a section such as `mobility` does not settle a column such as `mobility.pause`.
    sections = {column.name.partition(".")[0] for column in table.columns if "." in column.name}
    refuse_near_misses(table, known, _meanings(nodes), {*(given - sections), *found, *positions.values()})

    for key, column in found.items():
        if key not in given:
            value = {"csv": _written_file(group), "column": column.header}
            if joining and joining.cells != names:
                value["rows"] = names
            if group.get("columns"):
                value["columns"] = group["columns"]
            if draw:
                value = {"choice": value, "draw": draw}
            put(group, key, "radio" if set(column.cells) == {"radio"} else value)
    note_usage(file, table, used, context)
    if draw and not used and not any(use.is_drawn_from and use.column.csv == file for use in uses):
        raise ValueError(f"{table.file} gives no key that the group leaves out; call a column like one, as `uplink`")
    if not draw:
        group["count"] = len(order)
    del group["table"]
    group.pop("columns", None)
    return [Placed(group, points._replace(pairs=points.pairs[order]), draw)] if points else []


def _columns_by_key(table: Table) -> dict[str, Column]:
    """Return the column for each dotted key that the table gives, or raise a ValueError if it gives one twice."""
    found = {}
    for meaning in DEVICE_COLUMNS:
        column = _column_for(meaning, table)
        if column:
            found[meaning.key] = column
    for key, column in found.items():
        outer_key = key.rpartition(".")[0]
        if outer_key in found:
            both = f"{quoted(column.header)} and {quoted(found[outer_key].header)}"
            raise ValueError(f"{table.file} gives one power in two ways, by {both}; remove one")
    return found


def _joining(table: Table, names: list[str] | None, is_subset: bool) -> Column | None:
    """Return the column that joins the table's rows to the devices' names."""
    if not names:
        return None
    # Names that come from the table itself may be numbers under any header.
    source = next((column for column in table.columns if column.cells == names), None)
    return column_of(table, names) or source or joining_column(table, names, is_subset=is_subset)


def _column_for(meaning: Meaning, table: Table) -> Column | None:
    columns = list(filter(None, map(table.find, meaning.headers)))
    if len(columns) > 1:
        both = f"{quoted(columns[0].header)} and {quoted(columns[1].header)}"
        raise ValueError(f"{table.file} gives `{meaning.key}` twice, by {both}; remove one")
    return columns[0] if columns else None


def _is_given(settings: Any, key: str) -> bool:
    """A key also counts as given where a value stands in place of its section, as `transmit: 1 W` does."""
    name, _, inner = key.partition(".")
    if not inner:
        return name in settings  # also as `null`, which keeps the column out
    value = settings.get(name)
    if value is None:
        return False
    is_section = isinstance(value, dict) and (name == "power" or value.keys() <= _POWER_MODEL_KEYS)
    return _is_given(value, inner) if is_section else True


def _meanings(nodes: Collection[str]) -> list[Meaning]:
    """Return all that a column may be meant for. One of nodes' names may be meant for `attach`."""
    meanings = [replace(meaning, texts=nodes) if meaning.key == "attach" else meaning for meaning in DEVICE_COLUMNS]
    return [*meanings, *NOT_DEVICE_COLUMNS, POSITION]

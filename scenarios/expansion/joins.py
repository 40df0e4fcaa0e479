"""Joins a scenario's tables by the names in them, so that their rows may be in any order."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ...core.errors import Key, Mistake
from ...core.files.rosters import CsvColumn, joining_column
from ...core.files.tables import Table
from ...core.inputs import InputFile
from ...core.readers import Context
from ..written.given import dotted


def mappings(data: Any, key: Key = ()) -> Iterator[tuple[Key, dict[str, Any]]]:
    """Yield every mapping in nested lists and mappings, with its key."""
    if isinstance(data, dict):
        yield key, data
        for name, inner in data.items():
            if isinstance(inner, dict | list):
                yield from mappings(inner, (*key, name))
    else:
        for index, inner in enumerate(data):
            if isinstance(inner, dict):  # lists of lists are long ones of positions, and hold no mappings
                yield from mappings(inner, (*key, index))


class ColumnUse(NamedTuple):
    """A `{csv, column}` value: where it stands, as it is written, and as it reads."""

    key: Key
    written: dict[str, Any]
    column: CsvColumn

    @property
    def is_drawn_from(self) -> bool:
        """Whether its rows are measurements to choose among, and so of no one device."""
        return self.key[-1:] == ("choice",)


def column_uses(data: dict[str, Any], context: Context) -> list[ColumnUse]:
    """Return the `{csv, column}` values that can be read. The scenario's checks report the others."""
    uses = []
    for key, written in mappings(data):
        if "csv" in written and key[-1:] != ("resample",):  # measurements to resample are of no one device
            with suppress(ValueError):
                column = CsvColumn.read(written, context)
                column.table.column(column.column)  # refuses a table that lacks it
                uses.append(ColumnUse(key, written, column))
    return uses


def join(
    uses: list[ColumnUse],
    names: Sequence[str] | None,
    headers: Sequence[str],
    context: Context,
    is_subset: bool = False,
) -> list[Mistake]:
    """Give each use the `rows` that put it in the order of the names. `headers` are those of columns of names."""
    mistakes = []
    for use in uses:
        key, written, column = use
        table = column.table
        used = {table.column(column.column).header: dotted(key[:-1] if use.is_drawn_from else key)}
        wanted = [] if use.is_drawn_from else list(column.rows or names or ())
        try:
            joining = joining_column(table, wanted, headers, is_subset) if wanted else None
        except ValueError as error:
            mistakes.append(Mistake(key, str(error)))
            joining = None
        if joining:
            used.setdefault(joining.header, "names")
            if joining.cells != wanted:
                written["rows"] = wanted
        note_usage(column.csv, table, used, context)
    return mistakes


def note_usage(file: InputFile, table: Table, used: dict[str, str], context: Context) -> None:
    """Note which of a table's columns were used, and for which keys."""
    context.notes.used(file, used, table.usage(used).ignored)

"""Text and tables for a terminal. Whatever they hold is shown as text."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ...core.errors import printable
from ..text.facts import of_files
from ..text.wording import Sheet

MOST_ROWS = 12


def line(text: str, style: str = "") -> RenderableType:
    """Return text that is neither markup nor a command to the terminal."""
    return Text(printable(text), style)


def heading(name: str, about: str = "") -> RenderableType:
    return Text.assemble((printable(name), "bold"), printable(about and f": {about}"))


def facts(pairs: Iterable[tuple[str, str]]) -> RenderableType:
    """Return names in one column, and their values in a second."""
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    for pair in pairs:
        grid.add_row(*map(line, pair))
    return Padding(grid, (0, 0, 0, 2), expand=False)


def table(sheet: Sheet) -> RenderableType:
    grid = Table(box=None, padding=(0, 0, 0, 2), header_style="bold")
    for header, numeric in zip(sheet.headers, sheet.numeric, strict=True):
        grid.add_column(line(header), justify="right" if numeric else "left", overflow="fold")
    for row in sheet.rows:
        grid.add_row(*map(line, row))
    left_out = sheet.total - len(sheet.rows)
    if left_out:
        return Group(grid, line(f"  and {left_out:,} more; --json and the results folder have all"))
    return grid


def files(read: Sequence[Mapping[str, Any]]) -> list[RenderableType]:
    """Say what was made of each file's columns, and which files the results hold a copy of."""
    shown = [line(f"  {path}: {made}") for path, made in of_files(read[:MOST_ROWS])]
    if len(read) > MOST_ROWS:
        shown.append(line(f"  and {len(read) - MOST_ROWS:,} more; provenance.json has all"))
    return [heading("Files"), *shown, ""] if shown else []

"""Tables with a link in each row: its two ends, and any attributes. SNAP's and Rocketfuel's files are such."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import islice
from typing import Any

from ..errors import quoted
from ..inputs import InputFile
from .cells import GAPS, with_decimal_point
from .columns import LINK_LATENCY, LINK_LENGTH, LINK_RATE, LINK_ROUND_TRIP
from .delimited import COMMENT, SPACES, Layout, rows_of, split_rows
from .headers import is_called
from .layouts import find_layout, has_header, layout_without_header
from .naming import ColumnNames, Renaming
from .records import is_json
from .tables import Column, Table, read_table

Edge = tuple[Any, Any, dict[Any, Any]]  # its source, its target and its attributes

_SOURCES = (
    *("source", "src", "from", "fromnodeid", "from_node", "from_id", "source_id", "source_node", "origin"),
    *("node1", "node_1", "node_a", "id1", "u"),
)
_TARGETS = (
    *("target", "dst", "dest", "destination", "to", "tonodeid", "to_node", "to_id", "target_id", "target_node"),
    *("node2", "node_2", "node_b", "id2", "v"),
)
_QUANTITIES = {name for meaning in (LINK_RATE, LINK_LATENCY, LINK_LENGTH, LINK_ROUND_TRIP) for name in meaning.headers}
_DECIMAL = re.compile(r"-?\d+[.,]\d+(?:[eE][-+]?\d+)?")
_LINES_TO_LOOK_AT = 50
_LONGEST_CODE = 2  # of names such as `a` and `A`, whose case is meant
_NAME_COLUMNS = "name its columns, as in `columns: [source, target, latency (ms)]`"


def read_edge_list(file: InputFile, columns: ColumnNames | None) -> tuple[list[Edge], dict[str, str]]:
    """Return the links, and the headers of their ends with their meanings. Unnamed columns are `column 3` and so on."""
    if columns is None:
        table = table_with_header(file) or _table_without_header(file, ())
    elif isinstance(columns, Renaming) or is_json(file):
        table = read_table(file, columns=columns, has_comments=True)
    else:
        table = _table_without_header(file, columns)
    source = table.column(*_SOURCES)
    target = table.column(*_TARGETS)
    for end in (source, target):
        if not all(end.cells):
            line = table.lines[end.cells.index("")]
            raise ValueError(f"{table.file}, line {line}: the link has no {end.header}; fill it in or delete the row")
    _refuse_twins(table.file, [*source.cells, *target.cells])
    others = [column for column in table.columns if column not in (source, target) and any(column.cells)]
    headers = [column.header or f"column {column.index + 1}" for column in others]
    if len(set(headers)) < len(headers):
        raise ValueError(f"{table.file} has two columns named {quoted(max(headers, key=headers.count))}; rename one")
    rows = zip(source.cells, target.cells, *map(_values, others), strict=True)
    edges = [(row[0], row[1], dict(zip(headers, row[2:], strict=True))) for row in rows]
    return edges, {source.header: "source", target.header: "target"}


def _refuse_twins(file_name: str, names: list[str]) -> None:
    """Nodes are not declared, so another spelling of a name would silently be another node."""
    first_spellings: dict[str, str] = {}
    for name in dict.fromkeys(names):
        plain = " ".join(unicodedata.normalize("NFKC", name).casefold().rstrip(".").split())
        first = first_spellings.setdefault(plain, name)
        if first != name and len(name) > _LONGEST_CODE:
            both = f"{quoted(first)} and {quoted(name)}"
            raise ValueError(f"{file_name} has both {both}; spell them alike if they are one node, or rename one")


def table_with_header(file: InputFile) -> Table | None:
    """Return the table if its header names both ends. Nodes may be called `u` and `v` too, and then recur."""
    if is_json(file):
        return read_table(file, *_SOURCES)
    try:
        headers = find_layout(file, _SOURCES).headers
    except ValueError:
        return None
    if any(map(_starts_with_digit, headers)) or not any(is_called(header, _TARGETS) for header in headers):
        return None
    table = read_table(file, *_SOURCES, has_comments=True)
    source = table.column(*_SOURCES)
    target = table.column(*_TARGETS)
    return table if {source.header, target.header}.isdisjoint([*source.cells, *target.cells]) else None


def _starts_with_digit(cell: str) -> bool:
    return cell.strip()[:1].isdigit()


def _table_without_header(file: InputFile, names: Sequence[str]) -> Table:
    """Without `names`, the first two columns are the ends."""
    name = file.path.name
    layout = _spaced_layout(file, names) or _with_first_link(file, layout_without_header(file, names))
    if len(layout.headers) < 2:
        raise ValueError(f"{name} is no graph; give GraphML, GML, node-link JSON, an edge list or a matrix")
    if names:
        return Table(name, layout.delimiter, layout.headers, *split_rows(file, layout))
    if layout.lines_above and has_header(file):
        raise ValueError(f"{name} is no square matrix, and its header has no `source` and `target`; {_NAME_COLUMNS}")
    table = Table(name, layout.delimiter, ("source", "target", *layout.headers[2:]), *split_rows(file, layout))
    for column in table.columns[:2]:
        decimal = next(filter(_DECIMAL.fullmatch, column.cells), None)
        if decimal:
            problem = f"{name} is no square matrix, and {quoted(decimal)} seems no node's name"
            raise ValueError(f"{problem}; check its rows, or for an edge list {_NAME_COLUMNS}")
    for column in table.columns[2:]:
        if column.kind:
            raise ValueError(f"{name} does not say what {quoted(column.example)} is; {_NAME_COLUMNS}")
    return table


def _spaced_layout(file: InputFile, names: Sequence[str]) -> Layout | None:
    """Return the layout of rows like Rocketfuel's `Paris,+France1 Lyon,+France2 2.5`, whose commas are in names."""
    texts = (text for text in file.text[: 2**16].splitlines() if text.strip() and not COMMENT.match(text))
    rows = [text.split() for text in islice(texts, _LINES_TO_LOOK_AT)]
    widths = {len(row) for row in rows}
    cells = [cell for row in rows for cell in row]
    if len(widths) != 1 or not 1 < len(rows[0]) >= len(names) or any(cell.endswith(",") for cell in cells):
        return None
    if not any(re.search(r",\+[^\d.]", cell) for cell in cells) and not _ends_in_numbers(rows):
        return None
    if any(mark in cell for cell in cells for mark in ";|") or not any("," in row[0] for row in rows):
        return None
    return Layout(SPACES, 0, (*names, *[""] * (len(rows[0]) - len(names))), has_comments=True)


def _ends_in_numbers(rows: list[list[str]]) -> bool:
    return len(rows[0]) > 2 and all(re.fullmatch(r"[\d.]+", row[-1]) for row in rows)


def _with_first_link(file: InputFile, layout: Layout) -> Layout:
    """A first link without numbers, above links with some, would pass for a header. But its nodes recur."""
    if not layout.lines_above or len(layout.headers) < 2:
        return layout
    _, rows = split_rows(file, layout)
    ends = [index for index, name in enumerate(layout.headers) if is_called(name, _SOURCES + _TARGETS)] or [0, 1]
    names = {row[index].strip() for row in rows for index in ends}
    above = [text if not COMMENT.match(text) else "\n" for text in file.text.splitlines(True)[: layout.lines_above]]
    for line, row in rows_of(file.path.name, above, layout.delimiter):
        linked = [cell.strip() for index, cell in enumerate(row) if index in ends and cell.strip()]
        rest = [cell.strip() for index, cell in enumerate(row) if index not in ends]
        # A matrix's header has more nodes.
        is_header = any(is_called(cell, {*_QUANTITIES, "weight", "cost"}) or cell in names for cell in rest)
        if len(linked) == 2 and len(row) <= len(layout.headers) and not (is_header or names.isdisjoint(linked)):
            return layout._replace(lines_above=line - 1)
    return layout


def _values(column: Column) -> list[str]:
    """Return the cells, those of a quantity with decimal points, and blank where they say that there is no value."""
    if column.name not in _QUANTITIES:
        return column.cells
    table = column.table
    plain = {}
    for cell in dict.fromkeys(column.cells):
        try:
            plain[cell] = "" if cell.casefold() in GAPS else with_decimal_point(cell, lambda: table.decimal_marks)
        except ValueError as error:
            line = table.lines[column.cells.index(cell)]
            raise ValueError(f"{table.file}, line {line}, {quoted(column.header)}: {error}") from None
    return [plain[cell] for cell in column.cells]

"""Splits text into rows of cells, at a separator or at spaces. Long files go through no loop in Python."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import compress
from typing import NamedTuple

from ..inputs import InputFile

Cells = tuple[str, ...]
SPACES = " "
# `#7` is a name. `#N/A`, `#DIV/0!` and `#####` are what a spreadsheet writes in place of a value.
COMMENT = re.compile(r"[ \t]*(?:#(?!\d+(?:[\s,;|]|$)|N/A|[A-Z/0]+[!?]|#{3,}[,;\t|])|%|//)")
# Between spaces, one cell is a text in quotes, a date with its clock time and zone, or a header with its unit.
_CLOCK = r"\d\d?:\d\d[\d:.,]*(?: ?[AaPp][Mm]\b)?(?: (?:[+-]\d\d:?00\b|[+-]\d\d:[34][05]\b|UTC\b|GMT\b))?\S*"
_SPACED_CELL = re.compile(rf'"[^"]*"|(?:\d+[-/.]\w+[-/.]\d+ +)?{_CLOCK}|[^\s(\[]+ ?[(\[][^()\[\]]*[)\]]|\S+')


class Layout(NamedTuple):
    """The rows begin below line `lines_above`."""

    delimiter: str
    lines_above: int
    headers: Cells
    has_comments: bool = False


def split_rows(file: InputFile, layout: Layout) -> tuple[list[int], list[Cells]]:
    """Return the line of each row that is not blank, and the rows, with a cell under each header."""
    name = file.path.name
    texts = file.text.splitlines(keepends=True)[layout.lines_above :]
    if layout.has_comments and any(mark in file.text for mark in ("#", "%", "//")):
        texts = ["\n" if COMMENT.match(text) else text for text in texts]
    lines, rows = _numbered_rows(name, texts, layout)
    is_filled = list(map(bool, map(str.strip, map("".join, rows))))
    lines = list(compress(lines, is_filled))
    rows = list(compress(rows, is_filled))
    if not rows:
        raise ValueError(f"{name} has no rows under its header; add some")
    swallowed_lines = rows[-1][-1].rstrip().count("\n")
    if swallowed_lines and not file.text.rstrip().endswith('"'):
        line = lines[-1] - swallowed_lines
        raise ValueError(f"{name}, line {line}: a quote is never closed, and swallows the rows below; remove it")
    if set(map(len, rows)) != {len(layout.headers)}:
        rows = [_fitted(row, layout, name, line) for line, row in zip(lines, rows, strict=True)]
    return lines, rows


def _numbered_rows(name: str, texts: list[str], layout: Layout) -> tuple[list[int], list[Cells]]:
    """Return every row's last line, and the rows. The garbage collector soon ignores tuples of text, unlike lists."""
    first_line = layout.lines_above + 1
    lines = list(range(first_line, first_line + len(texts)))
    if layout.delimiter == SPACES:
        text = "".join(texts)
        split = _split_at_spaces if any(mark in text for mark in '":([') else str.split
        return lines, list(map(tuple, map(split, texts)))
    try:
        rows = list(map(tuple, csv.reader(texts, delimiter=layout.delimiter, skipinitialspace=True)))
        if len(rows) == len(texts):
            return lines, rows
    except csv.Error:
        pass  # reading row by row finds the line
    numbered = list(rows_of(name, texts, layout.delimiter, layout.lines_above))
    return [line for line, _ in numbered], [row for _, row in numbered]


def _fitted(row: Cells, layout: Layout, name: str, line: int) -> Cells:
    """Return a row with as many cells as there are headers."""
    width = len(layout.headers)
    if len(row) > width and any(map(str.strip, row[width:])):
        remedy = f"quote any with a {layout.delimiter!r}"
        raise ValueError(f"{name}, line {line}: more cells than the header has; {remedy}")
    if len(row) < width and layout.delimiter == SPACES:
        raise ValueError(
            f"{name}, line {line}: a cell is missing, and spaces do not show which; write `-` in its place"
        )
    return row[:width] + ("",) * (width - len(row))


def rows_of(name: str, texts: Iterable[str], delimiter: str, lines_above: int = 0) -> Iterator[tuple[int, Cells]]:
    """Yield the rows that are not blank, each with its last line."""
    if delimiter == SPACES:
        numbered = enumerate(texts, lines_above + 1)
        yield from ((line, tuple(_split_at_spaces(text))) for line, text in numbered if text.strip())
        return
    reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if any(map(str.strip, row)):
                yield lines_above + reader.line_num, tuple(row)
    except csv.Error as error:
        raise ValueError(f"{name}, line {lines_above + reader.line_num}: {error}; check its quotes") from None


def _split_at_spaces(text: str) -> list[str]:
    cells: list[str] = _SPACED_CELL.findall(text)
    return [cell.strip('"') for cell in cells] if '"' in text else cells

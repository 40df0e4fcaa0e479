"""Square tables of the time from each node, in a row, to each other, in a column."""

import re
from dataclasses import dataclass
from itertools import chain, compress

import numpy as np

from ..arrays import Bools, Floats
from ..errors import listing
from ..inputs import InputFile
from ..readers import Quantity
from ..units import Kind
from .cells import GAPS
from .delimited import COMMENT, SPACES, Cells, rows_of
from .headers import fold, words_of
from .layouts import layout_without_header
from .tables import Column, Table

_UNMEASURED = GAPS | {"-1", "-1.0", "-1,0", "inf", "x", "\N{EM DASH}", "\N{EN DASH}"}
_TIME = re.compile(r"[-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?(?: ?[munµμ]?s)?")
_ZERO = re.compile(r"[0.,]+(?:[eE][-+]?\d+)?(?: ?\D?s)?")
_MOST_OTHER_LINES = 50  # titles and blank rows
_WIDEST_LIKE_AN_EDGE_LIST = 3


@dataclass(frozen=True)
class Matrix:
    """`cells` has a row and a column for each of the `names`, which count from 0 where the file has none.

    `corner` is the header of the rows' names, if they are given both above and to the left.
    """

    file: str
    delimiter: str
    corner: str
    names: list[str]
    lines: list[int]
    cells: list[Cells]

    @property
    def stated_ways(self) -> str | None:
        """`round-trip` or `one-way`, if the corner says so, or else the file's name."""
        for text in (self.corner, self.file):
            words = " ".join(words_of(text))
            is_round = re.search(r"\b(?:rtts?|pings?|round ?trips?)\b", words)
            is_one_way = re.search(r"\b(?:owds?|one ?way|half)\b", words)
            if bool(is_round) != bool(is_one_way):
                return "round-trip" if is_round else "one-way"
        return None

    def measured(self) -> tuple[Column, Bools]:
        """Return the measurements as one column, and where in the matrix they stand. The diagonal has none."""
        count = len(self.names)
        cells = list(chain.from_iterable(self.cells))
        is_measured = np.array([cell.casefold() not in _UNMEASURED for cell in cells])
        is_measured[:: count + 1] = False
        lines = np.repeat(self.lines, count)[is_measured].tolist()
        rows: list[Cells] = list(zip(compress(cells, is_measured.tolist()), strict=True))
        if not rows:
            raise ValueError(f"{self.file} has no time between two nodes; add some")
        table = Table(self.file, self.delimiter, (self.corner or "latency",), lines, rows)
        return table.columns[0], is_measured.reshape(count, count)


def times_s(column: Column, is_measured: Bools, unit: str | None) -> Floats:
    """Return the matrix. NaN stands for what is missing or negative, and a triangle of zeros opposite a filled one."""
    matrix_s = np.full(is_measured.shape, np.nan)
    matrix_s[is_measured] = column.floats(Quantity(Kind.TIME, "any"), unit)
    matrix_s[matrix_s < 0] = np.nan
    upper = np.triu(np.ones_like(is_measured), 1)
    for empty, filled in ((upper, upper.T), (upper.T, upper)):
        if not (matrix_s[empty] > 0).any() and (matrix_s[filled] > 0).any():
            matrix_s[empty] = np.nan
    return matrix_s


def read_matrix(file: InputFile, is_expected: bool) -> Matrix | None:
    """Return None for a file that is no matrix. A small one that could be an edge list must be expected, or show it."""
    layout = layout_without_header(file)
    texts = ["\n" if COMMENT.match(text) else text for text in file.text.splitlines(keepends=True)]
    last_width = max((len(row) for _, row in rows_of(file.path.name, texts[-3:], layout.delimiter)), default=0)
    if sum(map(bool, map(str.strip, texts))) > 2 * max(len(layout.headers), last_width) + _MOST_OTHER_LINES:
        return None
    numbered = [(line, tuple(map(str.strip, row))) for line, row in rows_of(file.path.name, texts, layout.delimiter)]
    for titles in range(min(len(numbered) - 1, _MOST_OTHER_LINES)):
        lines = [line for line, _ in numbered[titles:]]
        matrix = _as_matrix(file.path.name, layout.delimiter, lines, [row for _, row in numbered[titles:]])
        if matrix:
            is_wide = len(matrix.names) > _WIDEST_LIKE_AN_EDGE_LIST
            diagonal = [row[index] for index, row in enumerate(matrix.cells)]
            is_hollow = all(_is_gap(cell) or _ZERO.fullmatch(cell) for cell in diagonal)
            return matrix if is_expected or is_wide or is_hollow or matrix.corner else None
        if not _is_title(numbered[titles][1], layout.delimiter):
            break
    return None


def _is_title(row: Cells, delimiter: str) -> bool:
    """A title is one cell, or between spaces mostly words."""
    words = [cell for cell in row if not (_is_gap(cell) or _TIME.fullmatch(cell))]
    return 2 * len(words) > len(row) if delimiter == SPACES else len(words) == sum(map(bool, row)) == 1


def _as_matrix(name: str, delimiter: str, lines: list[int], rows: list[Cells]) -> Matrix | None:
    """Try the rows with names above and to the left, with neither, and with one of the two."""
    matrix = _named_on_both_sides(name, delimiter, lines, rows)
    if matrix:
        return matrix
    header, *body = rows
    left = [row[0] for row in rows]
    if (cells := _square(rows)) is not None:
        return Matrix(name, delimiter, "", [str(index) for index in range(len(rows))], lines, cells)
    if _are_names(_trimmed(header)) and len(_trimmed(header)) == len(body) and (cells := _square(body)):
        return Matrix(name, delimiter, "", list(_trimmed(header)), lines[1:], cells)
    if _are_names(left) and (cells := _square([row[1:] for row in rows])):
        return Matrix(name, delimiter, "", left, lines, cells)
    return None


def _named_on_both_sides(name: str, delimiter: str, lines: list[int], rows: list[Cells]) -> Matrix | None:
    """The columns may be in another order than the rows, and the header may lack its corner."""
    header = _trimmed(rows[0])
    left = [row[0] for row in rows[1:]]
    corner, *above = header if len(header) > len(left) else ("", *header)
    # A symmetric matrix without names has the same times above and to the left.
    are_ids = all(map(str.isdigit, left)) and (corner == "" or not (_is_gap(corner) or _TIME.fullmatch(corner)))
    cells = _filled_out([row[1:] for row in rows[1:]])
    if not cells or len(above) != len(left) or _TIME.fullmatch(corner):
        return None
    if all(map(_TIME.fullmatch, left)) and not (_are_names(left) or (are_ids and (corner or cells[0][0]))):
        return None
    column_of = {fold(node): index for index, node in enumerate(above)}
    lacking = [node for node in left if fold(node) not in column_of]
    if 2 * len(lacking) >= len(left):
        return None
    if lacking or len(set(map(fold, left))) < len(left):
        problem = f"has no column for {listing(lacking)}" if lacking else "names a node twice"
        raise ValueError(f"{name} {problem}; give each node one row and one column, under one name")
    order = [column_of[fold(node)] for node in left]
    in_order = cells if above == left else [tuple(row[index] for index in order) for row in cells]
    return Matrix(name, delimiter, corner or "latency", left, lines[1:], in_order)


def _square(rows: list[Cells]) -> list[Cells] | None:
    """Return the rows if they are a square of times. Only two are checked: reading gives a wrong cell's line."""
    cells = _filled_out(rows)
    return cells if cells and all(_is_gap(cell) or _TIME.fullmatch(cell) for cell in (*cells[0], *cells[-1])) else None


def _filled_out(rows: list[Cells]) -> list[Cells] | None:
    """Return a square, or a lower triangle made into one. None for any other shape."""
    count = len(rows)
    lengths = [len(row) for row in rows]
    is_triangle = lengths in (list(range(count)), list(range(1, count + 1)))
    if count < 2 or not (is_triangle or all(len(row) >= count and not any(row[count:]) for row in rows)):
        return None
    return [(*row[:count], *[""] * (count - len(row))) for row in rows]


def _are_names(cells: Cells | list[str]) -> bool:
    """Numbers are names only if they count the nodes."""
    is_counted = list(cells) in ([str(first + index) for index in range(len(cells))] for first in (0, 1))
    are_words = not any(map(_is_gap, cells)) and not all(map(_TIME.fullmatch, cells))
    return is_counted or (are_words and len(set(cells)) == len(cells))


def _is_gap(cell: str) -> bool:
    return cell.casefold() in _UNMEASURED


def _trimmed(row: Cells) -> Cells:
    """Return a row without the empty cells at its end."""
    length = max((index + 1 for index, cell in enumerate(row) if cell), default=0)
    return row[:length]

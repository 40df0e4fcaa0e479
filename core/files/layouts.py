"""Finds a table's separator, and its header: below any titles, in a comment, or nowhere."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import islice

from ..errors import listing, quoted, suggest
from ..inputs import InputFile
from .delimited import COMMENT, SPACES, Cells, Layout, rows_of
from .headers import TIME_HEADERS, fold, is_called, name_and_unit

_DELIMITERS = (";", "\t", ",", "|", SPACES)  # in the order of trial: a table with semicolons may hold decimal commas
_HEADER_WITHIN_ROWS = 50
_HEADER_WITHIN_LINES = 2000
_HEADER_WITHIN_CHARACTERS = 2**20
_COMMENT_MARK = re.compile(r"\s*(?:#+|%+|//)\s*(?:(?:columns?|fields|format)\s*:\s*)?", re.IGNORECASE)
_VALUE = re.compile(r"\s*[-+\N{MINUS SIGN}]?[.,]?\d[\d\s.,:/_+-]*(?:[eET][-+]?\d.*|\s[^\s\d]+|%)?\s*")  # or a date
_Rows = list[tuple[int, Cells]]


@lru_cache(maxsize=4)
def find_layout(file: InputFile, names: tuple[str, ...], is_log: bool = False) -> Layout:
    """Return the layout whose header is the first row to hold one of the names. One in a comment comes second."""
    if not file.text or file.text.isspace():
        raise ValueError(f"{file.path.name} is empty, and so has no column {quoted(names[0])}; fill it in")
    wanted = [fold(name) for name in names]
    tops = {}
    commented: Layout | None = None
    for delimiter in _DELIMITERS:
        tops[delimiter] = _top_rows(file, delimiter)
        layout = _layout_among(tops[delimiter], delimiter, wanted, is_log)
        is_split_comment = commented and layout and delimiter == SPACES and layout.lines_above == commented.lines_above
        if layout and not (layout.has_comments or is_split_comment):
            return layout
        commented = commented or layout
    if commented:
        return _with_the_rows_delimiter(file, commented)
    if not has_header(file):
        example = ", ".join([*names[:1], "..."])
        raise ValueError(f"{file.path.name} has no header; add one, or name its columns, as in `columns: [{example}]`")
    rows = tops[_delimiter_of_rows(file)]
    raise ValueError(no_such_column(file.path.name, names, max((row for _, row in rows[:5]), key=len, default=())))


def _layout_among(rows: _Rows, delimiter: str, wanted: list[str], is_log: bool = True) -> Layout | None:
    """Return the first header. One in a comment gives way to another that comes before any value."""
    layout = None
    first_words = re.compile("|".join(re.escape(name.partition("_")[0]) for name in wanted))
    for index, (line, row) in enumerate(rows):
        if not (layout or first_words.search("".join(row).casefold())):
            continue
        below = next((cells for _, cells in rows[index + 1 :] if not COMMENT.match(cells[0])), ())
        # Only in a log is `% time` more likely a comment than a share.
        is_own_mark = is_called(row[0], wanted) or not (is_log or row[0].lstrip().startswith("#"))
        headers = row if is_own_mark else _without_comment_mark(row, below)
        is_comment = headers != row
        if delimiter == SPACES and len(headers) == len(below) + 1:
            headers = _with_date_and_time_joined(headers)
        is_prose = delimiter == SPACES and (len(headers) != len(below) or not _has_value(below))
        # Above a log, a title such as `Date,2030-03-04` has one of the rarer names of its time.
        may_be_title = is_log and (len(headers) < 2 or _has_value(headers) or not _has_value(below))
        names = [name for name in wanted if name in (wanted[0], *TIME_HEADERS)] if may_be_title else wanted
        if any(is_called(cell, names) for cell in headers) and not (is_prose or _is_unsplit(headers)):
            layout = Layout(delimiter, line, headers, has_comments=is_comment)
        if layout and not is_comment and (layout.lines_above == line or _has_value(row)):
            break
    return layout


def _has_value(row: Cells) -> bool:
    return any(map(_VALUE.fullmatch, row))


def _without_comment_mark(row: Cells, below: Cells) -> Cells:
    """A `#` that has a cell of its own, and a cell below it, heads the rows' numbers."""
    mark = _COMMENT_MARK.match(row[0])
    if not mark:
        return row
    if row[0][mark.end() :]:
        return (row[0][mark.end() :], *row[1:])
    if len(row) > 1 and _COMMENT_MARK.fullmatch(row[0] + row[1]):
        return row[2:]
    return row if len(row) == len(below) and COMMENT.match(" ".join(below)) is None else row[1:]


def _with_date_and_time_joined(headers: Cells) -> Cells:
    """Between spaces, a date and the clock time after it are one cell."""
    return tuple(re.sub(r"(?i)(?<![^\0])(date)\0(time)(?![^\0])", r"\1 \2", "\0".join(headers)).split("\0"))


def _with_the_rows_delimiter(file: InputFile, layout: Layout) -> Layout:
    """A comment such as `# time, rate` may stand above rows with another separator."""
    delimiter = _delimiter_of_rows(file)
    return layout._replace(delimiter=delimiter) if _usual_width(file, delimiter) == len(layout.headers) > 1 else layout


def _is_unsplit(row: Cells) -> bool:
    """`time (s),rate (bit/s)`, split at semicolons, would pass for one header with a long unit."""
    return len(row) == 1 and bool(re.search(r"[;\t,|]|[)\]].*[(\[]", row[0]))


def layout_without_header(file: InputFile, names: Sequence[str] = ()) -> Layout:
    """Return the layout that gives these names to the first columns. Any header or title of the file is left out."""
    delimiter = _delimiter_of_rows(file, len(names))
    rows = _uncommented(file, delimiter)
    above = _rows_above_values(rows)
    width = max([len(row) for _, row in rows[above:]], default=0)
    if rows and len(names) > width:
        found = f"{file.path.name} has {width} column{'s' * (width > 1)}, and `columns` names {len(names)}"
        raise ValueError(f"{found}; name each once")
    if rows and not above and names and all(is_called(cell, [fold(name) for name in names]) for cell in rows[0][1]):
        above = 1
    own_headers = rows[above - 1][1] if above and len(rows[above - 1][1]) == width else ("",) * width
    headers = (*map(with_unit_of, names, own_headers), *[""] * (width - len(names)))
    return Layout(delimiter, rows[above - 1][0] if above else 0, headers, has_comments=True)


def with_unit_of(name: str, header: str) -> str:
    """Return the name that replaces a header, with the header's unit if it has none of its own."""
    unit = name_and_unit(header)[1]
    return f"{name} ({unit})" if name and unit and not name_and_unit(name)[1] else name


def has_header(file: InputFile) -> bool:
    """Return False if the first row that is as wide as most holds values already, as the rows below it do."""
    delimiter = _delimiter_of_rows(file)
    rows = _uncommented(file, delimiter)
    above = _rows_above_values(rows)
    has_values = any(_has_value(row) for _, row in rows)
    return not has_values or any(sum(map(bool, row)) > 1 or len(rows[above][1]) == 1 for _, row in rows[:above])


def is_two_bare_columns(file: InputFile) -> bool:
    """Return whether the file has two columns, and a header neither above them nor in a comment."""
    rows = [row for _, row in _uncommented(file, _delimiter_of_rows(file))]
    if has_header(file) or len(rows[-1]) < 2 or any("".join(row[2:]).strip() for row in rows[len(rows) // 2 :]):
        return False
    return not any(_layout_among(_top_rows(file, each), each, list(TIME_HEADERS)) for each in _DELIMITERS)


def _rows_above_values(rows: _Rows) -> int:
    """Return how many rows are titles and headers: they have no number or date in a column that mostly holds those."""
    places = [{index for index, cell in enumerate(row) if _VALUE.fullmatch(cell)} for _, row in rows]
    counts = Counter(index for row in places for index in row)
    of_values = {index for index, count in counts.items() if 2 * count >= max(counts.values())}
    return next((number for number, row in enumerate(places) if row & of_values), 0)


def _delimiter_of_rows(file: InputFile, least_width: int = 0) -> str:
    """Return the first separator that splits most rows, into `least_width` cells or more."""
    splitting = [delimiter for delimiter in _DELIMITERS if _usual_width(file, delimiter) >= max(least_width, 2)]
    if least_width == 1 and splitting == [SPACES]:
        return ","  # one column of values such as `8 Mbit/s`
    if "\t" in splitting and len(_widths(file, "\t")) > 1 and len(_widths(file, SPACES)) == 1:
        splitting.remove("\t")  # tabs and spaces are mixed, to align the columns
    # In `0,5 1,5` the commas are decimal.
    cells = [cell.strip() for _, row in _uncommented(file, ",") for cell in row]
    if SPACES in splitting and "," in splitting and any(re.fullmatch(r"\d+ +[-+]?\d+", cell) for cell in cells):
        splitting.remove(",")
    return splitting[0] if splitting else max(_DELIMITERS, key=lambda each: (_usual_width(file, each), each == ","))


def _usual_width(file: InputFile, delimiter: str) -> int:
    """Return the number of cells that most of the top rows have. In a tie, the lower rows decide."""
    widths = _widths(file, delimiter)
    return max(widths, key=widths.__getitem__, default=0)


def _widths(file: InputFile, delimiter: str) -> Counter[int]:
    return Counter(len(row) for _, row in reversed(_uncommented(file, delimiter)))


@lru_cache(maxsize=len(_DELIMITERS))
def _uncommented(file: InputFile, delimiter: str) -> _Rows:
    return _first_rows(file, ("\n" if COMMENT.match(text) else text for text in _top_lines(file)), delimiter)


def _top_rows(file: InputFile, delimiter: str) -> _Rows:
    return _first_rows(file, _top_lines(file), delimiter)


@lru_cache(maxsize=1)
def _top_lines(file: InputFile) -> list[str]:
    return file.text[:_HEADER_WITHIN_CHARACTERS].splitlines(keepends=True)[:_HEADER_WITHIN_LINES]


def _first_rows(file: InputFile, texts: Iterable[str], delimiter: str) -> _Rows:
    return list(islice(rows_of(file.path.name, texts, delimiter), _HEADER_WITHIN_ROWS))


def no_such_column(file_name: str, names: Sequence[str], headers: Cells) -> str:
    """Return the message for a table that has none of these names."""
    others = f" (or {listing(names[1:])})" if len(names) > 1 else ""
    return f"{file_name} has no column {quoted(names[0])}{others}; {suggest(names[0], filter(None, headers))}"

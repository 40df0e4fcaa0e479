"""Numbers as people and spreadsheets write them: with a decimal point or comma, and with thousands set off."""

import re
from collections.abc import Callable, Iterable

import numpy as np

from ..arrays import Floats
from ..errors import quoted

# A number with one point or comma.
_ONE_MARK = re.compile(r"[+-]?\d*[.,]\d+(?:[eE][+-]?\d+)?(?=[ %]|$)")
# A number such as `1,500`, whose mark may be decimal or set off thousands.
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
# Thousands that cannot be decimals: set off by spaces, by a repeated mark, or by one mark before the other.
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([ \xa0\u202f'.,])\d{3}(?:\1\d{3})*((?!\1)[.,]\d+)?(?= \D|$)")
# These two search many cells at once, each on a line of its own.
_ANY_AMBIGUOUS = re.compile(rf"\n{_AMBIGUOUS.pattern}\n")
_DECIMAL = r"\n[^\S\n]*(?!{ambiguous}[\s%])[+-]?\d*[{mark}]\d+(?:[eE][+-]?\d+)?[\s%]"
# What loggers write where they have no value.
GAPS = frozenset({"", "-", "--", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null"})


def decimal_marks_in(cells: Iterable[str]) -> set[str]:
    """Return the marks that these cells show to be decimal.

    >>> decimal_marks_in(["0,5"]), decimal_marks_in(["1,500"])
    ({','}, set())
    """
    text = _a_line_each(cells)
    patterns = {mark: _DECIMAL.format(ambiguous=_AMBIGUOUS.pattern, mark=mark) for mark in ".," if mark in text}
    return {mark for mark, pattern in patterns.items() if re.search(pattern, text)}


def plain_numbers(cells: list[str], decimal_marks: Callable[[], set[str]]) -> Floats:
    """Return cells that are all bare numbers with one kind of decimal mark, at once. Raise a ValueError for others."""
    text = _a_line_each(cells)
    mark = "," if "," in text else "."
    if _ANY_AMBIGUOUS.search(text) and (decimal_marks() != {mark} or (mark == "," and "." in text)):
        raise ValueError("a mark may set off thousands")
    if mark == ",":
        if text.count("\n") != len(cells) + 1 or ",\n" in text:
            raise ValueError("a cell is no number")
        cells = text[1:-1].replace(",", ".").split("\n")
    return np.array(cells, np.float64)


def _a_line_each(cells: Iterable[str]) -> str:
    return "\n" + "\n".join(cells) + "\n"


def with_decimal_point(cell: str, decimal_marks: Callable[[], set[str]]) -> str:
    """Return a cell with a decimal point and no thousands separators, or raise a ValueError if that takes a guess.

    `decimal_marks` gives those of the whole table, which is slow, so only an ambiguous number asks for them.

    >>> with_decimal_point("1.234,5 MB", set), with_decimal_point("0,5", set)
    ('1234.5 MB', '0.5')
    """
    cell = cell.replace("\N{MINUS SIGN}", "-")
    grouped = _THOUSANDS.match(cell)
    if grouped and not _AMBIGUOUS.fullmatch(grouped[0]):
        number = grouped[0].replace(grouped[1], "").replace(",", ".")
        return number + cell[grouped.end() :]
    if "," not in cell and "." not in cell:
        return cell
    mark = "," if "," in cell else "."
    if _AMBIGUOUS.fullmatch(cell.split()[0]) and decimal_marks() != {mark}:
        raise ValueError(
            f"{quoted(cell)} may hold a decimal mark or a thousands separator; "
            "save the file with commas between cells, decimal points and no thousands separators"
        )
    return cell.replace(",", ".", 1) if mark == "," and _ONE_MARK.match(cell) else cell

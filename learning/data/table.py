"""A table with a sample in each row, as CSV or Parquet. Columns of text become one input for each category."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np

from ...core.errors import Key, Mistake, listing, printable, quoted, refusal
from ...core.files.cells import with_decimal_point
from ...core.files.headers import fold, is_called
from ...core.files.layouts import no_such_column
from ...core.files.naming import ABOUT_COLUMNS, ColumnNames, GivenColumns
from ...core.files.rosters import is_total
from ...core.files.tables import Column, read_table
from ...core.inputs import InputFile
from ...core.notes import Columns
from ...core.params import setting
from ...core.readers import NAME, Context, FilePath, ListOf, Name
from .sets import DATA_SETS, KEY, Samples
from .sized import SizedByReading

MOST_CATEGORIES = 1000
_FEW_CATEGORIES = 20  # so many may each occur once; more that do are names or dates
_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "?")
# A number with a currency before it or a unit after it, such as `$1,200` or `3.5 kg`.
_AMOUNT = re.compile(r"[+-]?(?:[$€£¥]\s?[+-]?[0-9][0-9.,]*|[0-9][0-9.,]*(?:\s?[%$€£¥]|\s[^\s0-9]+))")
_UNNAMED = re.compile(r"Unnamed: [0-9.]+")  # what pandas calls an index that it wrote and read again
_WHOLE = re.compile(r"(-?[0-9]+)(?:[.,]0)?")
_PATH = (*KEY, "path")
Array = np.ndarray[Any, Any]


class _Headers(ListOf):
    """Reads one header, or a list of them."""

    def read(self, raw: Any, context: Context) -> tuple[str, ...]:
        return super().read(raw if isinstance(raw, list) else [raw], context)

    def schema(self, handler: Any) -> dict[str, Any]:
        return {"anyOf": [NAME.schema(handler), super().schema(handler)]}


Headers = Annotated[tuple[str, ...], _Headers(NAME, "[age, weight]")]


class _Roles(NamedTuple):
    """The headers of the columns that are read."""

    inputs: list[str]
    targets: list[str]
    owner: str | None


@dataclass(frozen=True)
class _Sheet:
    """A file's columns by their headers: arrays of numbers, or cells of text. `lines` has each row's number."""

    file: str
    columns: dict[str, Array | Column]
    lines: Sequence[int]
    row_word: str

    def header(self, name: str, key: Key) -> str:
        """Return the header that a name stands for, in any letter case and with or without its unit."""
        spellings = [fold(name), fold(name.lstrip("#"))]  # before the first header, `#` is read as a comment's mark
        found = [name] if name in self.columns else [each for each in self.columns if is_called(each, spellings)]
        if len(found) > 1:
            raise refusal(key, f"{self.file} has the columns {listing(found)}; name one in full")
        if not found:
            raise refusal(key, no_such_column(self.file, [name], tuple(self.columns)))
        return found[0]

    def names(self, header: str) -> Array:
        """Return a column as it is written, so that `007` is not `7`."""
        column = self.columns[header]
        values = np.array(column.cells) if isinstance(column, Column) else column
        self._refuse_any(values == "" if values.dtype.kind == "U" else np.isnan(values), header, "is missing")
        if values.dtype.kind == "U":
            self._check_texts(values, header)
        return values

    def owners(self, header: str) -> Array:
        """Return a column of owners. Among whole numbers `7.0` is `7`, as pandas writes both for one ID."""
        names = self.names(header)
        if names.dtype.kind != "U":
            return names
        distinct, positions = np.unique(names, return_inverse=True)
        wholes = [match[1] for match in map(_WHOLE.fullmatch, distinct.tolist()) if match]
        return np.array(wholes)[positions] if len(wholes) == len(distinct) else names

    def check_spelled_as(self, trained: Array, texts: Array, header: str) -> None:
        """Refuse a text of this test file that the training file has only in another spelling."""
        if "U" not in (trained.dtype.kind, texts.dtype.kind):
            return
        known = set(map(str, np.unique(trained).tolist()))
        spellings = {_spelling(text).lstrip("0"): text for text in sorted(known)}
        for row in np.sort(np.unique(texts, return_index=True)[1]).tolist():
            text = str(texts[row])
            other = spellings.get(_spelling(text).lstrip("0"))
            if other and text not in known:
                problem = f"{quoted(text)} is written as {quoted(other)} in the training file"
                raise self._refusal(row, header, f"{problem}; write them alike, or tell them apart by more than that")

    def _check_texts(self, texts: Array, header: str) -> None:
        """Refuse what would pass for one more owner, class or category."""
        distinct, first_rows, counts = np.unique(texts, return_index=True, return_counts=True)
        last = str(texts[-1])
        if is_total(last) and counts[distinct == last] == 1:
            raise self._refusal(len(texts) - 1, header, f"{quoted(last)} looks like a sum of the rows; delete the row")
        if len(distinct) > MOST_CATEGORIES:  # these were not typed by hand
            return
        spellings: dict[str, str] = {}
        for row in np.sort(first_rows).tolist():
            text = str(texts[row])
            earlier = spellings.setdefault(_spelling(text), text)
            if earlier != text:
                problem = f"{quoted(text)} is also written as {quoted(earlier)}"
                raise self._refusal(row, header, f"{problem}; write them alike, or tell them apart by more than that")

    def values(self, header: str) -> Array:
        """Return a column as numbers if most of its cells are, and otherwise as text."""
        column = self.columns[header]
        if not isinstance(column, Column):
            return self.names(header)
        numbers = self._numbers(column)
        is_number = np.isfinite(numbers)
        if is_number.all():
            return numbers
        texts = self.names(header)
        is_given = ~np.isin(np.char.lower(texts), _MISSING)
        if 2 * is_number.sum() > is_given.sum():
            self._refuse_any(~is_number, header, f"{quoted(str(texts[is_number.argmin()]))} is not a number")
        if all(map(_AMOUNT.fullmatch, texts[is_given])) and is_given.any():
            problem = f"{quoted(str(texts[is_given][0]))} would count as a category, and not as an amount"
            raise self._refusal(int(is_given.argmax()), header, f"{problem}; move the unit into the header")
        return texts

    def _numbers(self, column: Column) -> Array:
        """Return each cell's number, or NaN."""
        with suppress(ValueError):
            return column.plain_numbers

        @cache
        def number(cell: str) -> float:
            try:
                written = with_decimal_point(cell, lambda: column.table.decimal_marks)
            except ValueError as error:
                raise self._refusal(column.cells.index(cell), column.header, str(error)) from None
            try:
                return float(written)
            except ValueError:
                return np.nan

        return np.array(list(map(number, column.cells)))

    def _refuse_any(self, is_wrong: Array, header: str, problem: str) -> None:
        if is_wrong.any():
            remedy = "fill it in, delete the row, or `ignore` the column"
            raise self._refusal(int(is_wrong.argmax()), header, f"the value {problem}; {remedy}")

    def _refusal(self, row: int, header: str, message: str) -> Exception:
        return refusal(_PATH, f"{self.file}, {self.row_word} {self.lines[row]}, {quoted(header)}: {message}")


def _spelling(text: str) -> str:
    """Return what all spellings of a name share. `a` and `A` are letters of their own."""
    return unicodedata.normalize("NFKC", text).casefold().rstrip(".") if len(text) > 2 else text


def _read_sheet(path: Path, key: Key, targets: Sequence[str], columns: ColumnNames | None) -> _Sheet:
    """A column with no header, such as the index that pandas writes, is left out."""
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            if columns:
                raise ValueError(f"{path.name} is Parquet, which names its own columns; remove `columns`")
            return _read_parquet(path)
        table = read_table(InputFile.at(path, "tables such as CSV or JSON; and Parquet"), *targets, columns=columns)
    except (OSError, ValueError) as error:
        raise refusal(key, printable(str(error))) from None
    headers = [column.header for column in table.columns if column.header]
    repeated = [header for header in dict.fromkeys(headers) if headers.count(header) > 1]
    if repeated:
        raise refusal(key, f"{table.file} has two columns named {quoted(repeated[0])}; rename one")
    return _Sheet(table.file, {column.header: column for column in table.columns if column.header}, table.lines, "line")


def _read_parquet(path: Path) -> _Sheet:
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pq.read_table(path)
    columns: dict[str, Array | Column] = {}
    for header, column in zip(table.column_names, table.columns, strict=True):
        if header.startswith("__index_level_") or pa.types.is_nested(column.type):
            continue
        is_numeric = pa.types.is_floating(column.type) or pa.types.is_decimal(column.type)
        if is_numeric or pa.types.is_boolean(column.type):
            columns[header] = column.cast(pa.float64()).to_numpy()
        elif pa.types.is_integer(column.type):
            columns[header] = column.to_numpy()  # as floats with NaN, if some are missing
        else:
            columns[header] = column.cast(pa.string()).fill_null("").to_numpy().astype(str)
    return _Sheet(path.name, columns, range(1, table.num_rows + 1), "row")


@DATA_SETS.register
class Table(SizedByReading):
    """A CSV or Parquet file with a sample in each row. A column of text gives an input of 0 or 1 for each category."""

    name: str = "table"
    path: Annotated[Path, FilePath()] = setting(about="The file.")
    target: Headers = setting(about="The column to predict. Several are as many amounts, or the classes as one-hot.")
    owner: Name | None = setting(None, about="The column of who holds each row. Default: one called `owner`, if any.")
    inputs: Headers | None = setting(None, about="The columns to predict from. Default: all the others.")
    ignore: Headers | None = setting(None, about="Columns to leave out, such as an ID.")
    test: Annotated[Path, FilePath()] | None = setting(None, about="A file with the same columns, to test on.")
    columns: GivenColumns | None = setting(None, about=ABOUT_COLUMNS)

    def conflicts(self) -> Iterable[Mistake]:
        if self.inputs and self.ignore:
            yield Mistake(("ignore",), "has no effect beside `inputs`; remove one of them")

    def files(self) -> Iterable[Path]:
        return [self.path, self.test] if self.test else [self.path]

    def columns_read(self) -> dict[Path, Columns]:
        return self.derived("columns", lambda *_: self._usage())

    def _usage(self) -> dict[Path, Columns]:
        sheets = self._sheets()
        roles = self._roles(sheets[0])
        used = dict.fromkeys(roles.inputs, "input") | dict.fromkeys(roles.targets, "target")
        if roles.owner:
            used[roles.owner] = "owner"
        pairs = zip(self.files(), sheets, strict=True)
        return {path: Columns(used, [each for each in sheet.columns if each not in used]) for path, sheet in pairs}

    def _sheets(self) -> list[_Sheet]:
        keys = (_PATH, (*KEY, "test"))
        return [
            _read_sheet(path, key, self.target, self.columns) for path, key in zip(self.files(), keys, strict=False)
        ]

    def _roles(self, sheet: _Sheet) -> _Roles:
        def headers(key: str, names: Iterable[str]) -> list[str]:
            return [sheet.header(name, (*KEY, key)) for name in names]

        targets = headers("target", self.target)
        inputs = headers("inputs", self.inputs or ())
        taken = [*targets, *inputs, *headers("ignore", self.ignore or ())]
        owners = [each for each in sheet.columns if fold(each) == "owner" and each not in taken]
        if self.owner:
            owners = headers("owner", [self.owner])
        if set(targets) & set(inputs):
            raise refusal((*KEY, "inputs"), "include the target, so there would be nothing to learn; take it off")
        others = [each for each in sheet.columns if each not in (*taken, *owners)]
        inputs = inputs or [each for each in others if not _UNNAMED.fullmatch(each)]
        if not inputs:
            raise refusal(_PATH, f"{sheet.file} has no column to predict from; add one")
        return _Roles(inputs, targets, owners[0] if owners else None)

    def load(self) -> tuple[Samples, Samples]:
        sheets = self._sheets()
        roles = self._roles(sheets[0])
        inputs = np.column_stack([_encoded(_joined(sheets, header), header) for header in roles.inputs])
        labels = np.column_stack([_joined(sheets, header) for header in roles.targets])
        parts: list[Samples] = []
        first = 0
        for sheet in sheets:
            rows = slice(first, first + len(sheet.lines))
            has_owners = roles.owner and any(is_called(each, [fold(roles.owner)]) for each in sheet.columns)
            owners = sheet.owners(sheet.header(roles.owner, _PATH)) if roles.owner and has_owners else None
            if parts and roles.owner and owners is not None and parts[0].owners is not None:
                sheet.check_spelled_as(parts[0].owners, owners, roles.owner)
            parts.append(Samples(inputs[rows], labels[rows], owners))
            first = rows.stop
        return self._checked(parts)


def _joined(sheets: list[_Sheet], header: str) -> Array:
    """Return a column of the first file, followed by that of the test file if there is one."""
    parts = [sheet.values(sheet.header(header, (*KEY, "test"))) for sheet in sheets]
    if len({part.dtype.kind == "U" for part in parts}) > 1:
        raise refusal(
            (*KEY, "test"), f"{quoted(header)} has text in one file and numbers in the other; make them alike"
        )
    if len(parts) > 1:
        sheets[1].check_spelled_as(parts[0], parts[1], header)
    return np.concatenate(parts)


def _encoded(values: Array, header: str) -> Array:
    """Return a column of numbers as it is, and one of text as a column for each category, in the alphabet's order."""
    if values.dtype.kind != "U":
        return values.astype(float)
    categories, positions = np.unique(values, return_inverse=True)
    if len(categories) > min(MOST_CATEGORIES, max(_FEW_CATEGORIES, len(values) / 2)):
        found = f"{quoted(header)} has {len(categories):,} different texts, such as {quoted(str(values[0]))}"
        raise refusal(_PATH, f"{found}, which is too many for categories; write numbers there, or add it to `ignore`")
    return np.eye(len(categories), dtype=bool)[positions]

"""Reads documents, with any owners and labels: plain text files, and tables as CSV, JSON Lines or Parquet."""

import json
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...core.errors import Key, listing, printable, quoted, refusal
from ...core.files.layouts import no_such_column
from ...core.files.tables import read_table
from ...core.inputs import InputFile, read_text
from ...core.litter import is_litter
from ...core.notes import Columns
from .owners import in_natural_order
from .sets import KEY

_PLAIN = (".txt", ".text", ".md")


class Documents(NamedTuple):
    texts: list[str]
    owners: list[str] | None = None
    labels: list[str] | None = None


class Fields(NamedTuple):
    """The scenario's keys that say what to read, as they were written."""

    column: str | None
    owner: str | None
    target: str | None

    @property
    def wanted(self) -> dict[str, str]:
        """What each of a table's columns is read as, and its name."""
        names = {"text": self.column or "text", "owner": self.owner, "label": self.target}
        return {meaning: name for meaning, name in names.items() if name}


class _Rows(NamedTuple):
    """Some columns of a table. `places` says where each row is, for messages."""

    cells: dict[str, list[Any]]  # by meaning
    places: Sequence[int]
    usage: Columns


def files_in(path: Path, key: Key) -> list[Path]:
    """Return the file itself, or those at any depth in a folder that can hold text, but for hidden ones."""
    kinds = (*_PLAIN, *_TABLE_READERS)
    if path.is_file():
        if path.suffix.lower() not in kinds:
            leaf = ", or use the data `leaf` for LEAF's format" if path.suffix.lower() == ".json" else ""
            raise refusal(key, f"cannot tell what {quoted(path.name)} holds; end its name in {listing(kinds, 9)}{leaf}")
        return [path]
    if not path.is_dir():
        raise refusal(key, printable(f"there is no `{path}`; paths are relative to the scenario file"))
    found = [file for file in path.rglob("*") if file.suffix.lower() in kinds and file.is_file()]
    visible = [file for file in found if not any(map(_is_hidden, file.relative_to(path).parts))]
    if not visible:
        raise refusal(key, printable(f"found no text in `{path}`; its files must end in {listing(kinds, 9)}"))
    if len({file.suffix.lower() in _PLAIN for file in visible}) > 1:
        raise refusal(key, printable(f"`{path}` has both plain text and tables; name one file, or keep them apart"))
    return sorted(visible, key=lambda file: in_natural_order(str(file)))


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or is_litter(name)


def read_documents(files: Sequence[Path], fields: Fields, source: str) -> Documents:
    """Return the files' documents, without blank ones. `source` is the key that named the files."""
    is_plain = files[0].suffix.lower() in _PLAIN
    if is_plain:
        _check_plain(fields)
    if source == "path":
        _check_one_part(files)
    try:
        parts = [_plain_document(file, fields) if is_plain else _table_documents(file, fields) for file in files]
    except ValueError as error:
        raise refusal((*KEY, source), printable(str(error))) from None
    columns = {meaning: [cell for part in parts for cell in part[meaning]] for meaning in fields.wanted}
    if not columns["text"]:
        raise refusal((*KEY, source), "has only blank text; give some")
    return Documents(columns["text"], columns.get("owner"), columns.get("label"))


def usage_of(files: Sequence[Path], fields: Fields) -> dict[Path, Columns]:
    """Return what is made of each table's columns."""
    tables = [file for file in files if file.suffix.lower() in _TABLE_READERS]
    return {file: _TABLE_READERS[file.suffix.lower()](file, fields.wanted).usage for file in tables}


def _check_plain(fields: Fields) -> None:
    for key in ("column", "target"):
        if getattr(fields, key):
            raise refusal((*KEY, key), "has no effect, as plain text has no columns; remove it, or give a table")
    if fields.owner not in (None, "file", "folder"):
        raise refusal((*KEY, "owner"), "names a column, and plain text has none; write `file` or `folder`")


def _check_one_part(files: Sequence[Path]) -> None:
    """Training on a folder's `train` and `test` alike would overstate every later test on the second."""
    top = os.path.commonpath(files)
    words = {word for file in files for word in re.split(r"[^a-z]+", str(file.relative_to(top)).lower())}
    if "train" in words and words & {"test", "valid", "validation", "val"}:
        raise refusal(
            (*KEY, "path"), "has files to train on and to test on; name the first here, and the second as `test`"
        )


def _plain_document(file: Path, fields: Fields) -> dict[str, list[str]]:
    text = read_text(file).strip()
    if "\0" in text:
        raise ValueError(f"`{file.name}` is not UTF-8 text; save it as UTF-8")
    if not text:
        return {"text": [], "owner": []}
    return {"text": [text], "owner": [file.stem if fields.owner == "file" else file.parent.name]}


def _table_documents(file: Path, fields: Fields) -> dict[str, list[str]]:
    wanted = fields.wanted
    rows = _TABLE_READERS[file.suffix.lower()](file, wanted)
    kept: dict[str, list[str]] = {meaning: [] for meaning in wanted}
    unit = "row" if file.suffix.lower() == ".parquet" else "line"
    for row, text in enumerate(rows.cells["text"]):
        if text is None or (isinstance(text, str) and not text.strip()):
            continue
        for meaning, cells in rows.cells.items():
            cell = cells[row]
            if (
                not isinstance(cell, str if meaning == "text" else str | int | float)
                or cell in ("", None)
                or cell != cell
            ):
                place = f"{file.name}, {unit} {rows.places[row]}, {quoted(wanted[meaning])}"
                found = "is empty" if cell in ("", None) else f"has {quoted(cell)}"
                raise ValueError(f"{place} {found}; give the {meaning} there, or remove the row")
            kept[meaning].append(str(cell).strip())
    return kept


def _delimited_rows(file: Path, wanted: dict[str, str]) -> _Rows:
    table = read_table(InputFile.at(file), wanted["text"])
    columns = {meaning: table.column(name) for meaning, name in wanted.items()}
    usage = table.usage({column.header: meaning for meaning, column in columns.items()})
    return _Rows({meaning: column.cells for meaning, column in columns.items()}, table.lines, usage)


def _json_rows(file: Path, wanted: dict[str, str]) -> _Rows:
    records = {}
    for line, text in enumerate(read_text(file).split("\n"), 1):
        if text.strip():
            try:
                records[line] = json.loads(text)
            except (ValueError, RecursionError):
                records[line] = None
            if not isinstance(records[line], dict):
                raise ValueError(f"{file.name}, line {line} is not a JSON object; write one on each line")
    usage = _usage(file, list(dict.fromkeys(name for record in records.values() for name in record)), wanted)
    for line, record in records.items():
        if wanted["text"] not in record:
            raise ValueError(f"{file.name}, line {line} has no {quoted(wanted['text'])}; add it, or remove the line")
    cells = {meaning: [record.get(name) for record in records.values()] for meaning, name in wanted.items()}
    return _Rows(cells, list(records), usage)


def _parquet_rows(file: Path, wanted: dict[str, str]) -> _Rows:
    from pyarrow import ArrowException, parquet

    try:
        usage = _usage(file, parquet.read_schema(file).names, wanted)
        table = parquet.read_table(file, columns=list(usage.used))
    except (OSError, ArrowException) as error:
        raise ValueError(f"cannot read `{file.name}` as Parquet ({error}); write it again") from None
    return _Rows(
        {meaning: table[name].to_pylist() for meaning, name in wanted.items()}, range(1, len(table) + 1), usage
    )


def _usage(file: Path, names: list[str], wanted: dict[str, str]) -> Columns:
    for name in wanted.values():
        if name not in names:
            raise ValueError(no_such_column(file.name, [name], tuple(names)))
    used = {name: meaning for meaning, name in wanted.items()}
    return Columns(used, [name for name in names if name not in used])


_TABLE_READERS: dict[str, Callable[[Path, dict[str, str]], _Rows]] = {
    ".csv": _delimited_rows,
    ".tsv": _delimited_rows,
    ".jsonl": _json_rows,
    ".parquet": _parquet_rows,
}

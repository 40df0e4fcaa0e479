"""Tables written as JSON: a list of records, a record on each line, or a list for each column."""

import json
import re
from collections.abc import Sequence
from itertools import chain
from typing import Any

from ..inputs import InputFile
from .delimited import Cells

_JSON = re.compile(r'\s*(?:\{\s*["}]|\[\s*[{\[\]])')
_BLANK = re.compile(r"\s*")


def is_json(file: InputFile) -> bool:
    return file.suffix in (".json", ".jsonl", ".ndjson") or bool(_JSON.match(file.text))


def json_values(file: InputFile) -> list[Any]:
    """Return the JSON values that follow one another in a file, or raise a ValueError."""
    decoder = json.JSONDecoder()
    text = file.text.strip()
    values = []
    position = 0
    try:
        while position < len(text):
            value, position = decoder.raw_decode(text, position)
            values.append(value)
            position = _BLANK.match(text, position).end()  # type: ignore[union-attr]
    except json.JSONDecodeError as error:
        raise ValueError(f"{file.path.name}, line {error.lineno}: this is not valid JSON; {error.msg}") from None
    except RecursionError:
        raise ValueError(f"{file.path.name} is nested too deeply; give a list of records") from None
    return values


def json_rows(file: InputFile, names: Sequence[str] | None) -> tuple[Cells, list[int], list[Cells]]:
    """Return the headers, each row's number, and the rows. `names` replace the first headers."""
    columns = _columns(json_values(file))
    if not columns or not all(columns.values()):
        raise ValueError(f'{file.path.name} holds no table; give a list of records, such as `[{{"time_s": 0, ...}}]`')
    headers = tuple(columns)
    if names:
        if len(names) > len(headers):
            raise ValueError(f"{file.path.name} has {len(headers)} columns, and `columns` names {len(names)}")
        headers = (*names, *[""] * (len(headers) - len(names)))
    texts = [["" if value is None else str(value) for value in column] for column in columns.values()]
    rows = list(zip(*texts, strict=True))
    return headers, list(range(1, len(rows) + 1)), rows


def _columns(values: list[Any]) -> dict[str, list[Any]]:
    """Return each column's values by its header; nothing if this is no table."""
    whole = values[0] if len(values) == 1 else values
    if isinstance(whole, dict):
        lists = [value for value in whole.values() if isinstance(value, list)]
        if len(lists) == 1 and lists[0] and isinstance(lists[0][0], dict | list):  # such as {"log": [...]}
            return _columns(lists)
        if len(lists) == len(whole) and len(set(map(len, lists))) == 1:
            return whole
        if all(isinstance(value, dict) for value in whole.values()):  # as pandas writes by default
            index = dict.fromkeys(chain.from_iterable(whole.values()))
            return {header: list(map(column.get, index)) for header, column in whole.items()}
        whole = [whole]
    kinds = set(map(type, whole)) if isinstance(whole, list) else set()
    if kinds == {dict}:
        return {header: [row.get(header) for row in whole] for header in dict.fromkeys(chain.from_iterable(whole))}
    if kinds == {list} and len(set(map(len, whole))) == 1:
        return {f"column {number}": list(column) for number, column in enumerate(zip(*whole, strict=True), 1)}
    return {}

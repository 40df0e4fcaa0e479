"""Walks the sections inside a section, and tells which of their keys have their defaults."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from .errors import Key
from .params import Params
from .values import Each

_NO_SECTIONS = (float, int, str, type(None))


def sections(value: Any, key: Key = ()) -> Iterator[tuple[Key, Params]]:
    """Yield every section in a value, outer ones first, with its key in the value's plain data."""
    if isinstance(value, Each):
        if value.source:
            yield (*key, value.form), value.source
        elif value.form == "one":
            yield from sections(value.items[0], key)
        elif value.form == "list":
            yield from sections(value.items, key)
        else:
            yield from sections(value.items, (*key, value.form))
    elif isinstance(value, Params):
        yield key, value
        for attribute in type(value).model_fields:
            inner = getattr(value, attribute)
            if not isinstance(inner, _NO_SECTIONS):
                yield from sections(inner, (*key, value.key(attribute)))
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from sections(inner, (*key, str(name)))
    elif isinstance(value, tuple):
        for index, inner in enumerate(value):
            if not isinstance(inner, _NO_SECTIONS) and not isinstance(inner, tuple):
                yield from sections(inner, (*key, index))


def is_default(section: Params, attribute: str) -> bool:
    """Return whether a key has its default value, written out or not."""
    if attribute not in section.model_fields_set:
        return True
    if type(section).model_fields[attribute].is_required():
        return False
    return bool(getattr(section, attribute) == _default(type(section), attribute))


@cache
def _default(section: type[Params], attribute: str) -> Any:
    field = section.model_fields[attribute]
    written = field.get_default(call_default_factory=True)
    return None if written is None else TypeAdapter(field.rebuild_annotation()).validate_python(written)

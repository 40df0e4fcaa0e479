"""Keeps users' classes from carrying anything from one run to the next, so that the seed decides the run."""

import copy
import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import numpy as np

from .errors import Key
from .params import Params
from .plugins import is_own
from .streams import Streams
from .units import Measure

T = TypeVar("T")
_PLAIN = {type(None), bool, int, float, str, tuple, Measure}


def own_sections(value: Any, key: Key = ()) -> Iterator[tuple[Key, Params]]:
    """Yield each section of a user's class in a value, with its key."""
    is_section = not isinstance(value, dict)
    if is_section and is_own(value):
        yield key, value
    for name, inner in _inner_sections(value).items():
        inner_key = value.key(name) if is_section else name
        yield from own_sections(inner, (*key, inner_key))


def afresh(section: T, streams: Streams) -> T:
    """Return the section with every object of a user's class made anew, and given a generator of its own."""
    with shared_generators(streams.named("making")):
        renewed = _renewed(section)
    for key, own in own_sections(renewed):
        own.draw_from(streams.named(*map(str, key)))
    return renewed


def _renewed(value: T) -> T:
    """Return the value with users' objects made anew, and the sections around them copied. The rest is shared."""
    inner = _inner_sections(value)
    renewed = {name: _renewed(part) for name, part in inner.items()}
    fresh: Any
    if isinstance(value, Params) and is_own(value):
        fresh = value.read_again()
    elif any(renewed[name] is not inner[name] for name in inner):
        fresh = copy.copy(value)
    else:
        return value
    parts = fresh if isinstance(fresh, dict) else vars(fresh)
    parts.update(renewed)
    return fresh  # type: ignore[no-any-return]


def _inner_sections(value: Any) -> dict[Any, Any]:
    """Return the sections and mappings that stand directly in a section or mapping."""
    parts = value if isinstance(value, dict) else vars(value)
    names = value if isinstance(value, dict) else value.__pydantic_fields__
    # `isinstance` is slow on pydantic's classes, and most values are numbers.
    candidates = [name for name in names if type(parts[name]) not in _PLAIN]
    return {name: parts[name] for name in candidates if isinstance(parts[name], (dict, Params))}


class Generators:
    """The present state of the generators that Python, NumPy and torch keep for all callers."""

    def __init__(self) -> None:
        self._python = random.getstate()
        self._numpy = np.random.get_state()
        self._torch = sys.modules["torch"].get_rng_state() if "torch" in sys.modules else None

    def restore(self) -> None:
        random.setstate(self._python)
        np.random.set_state(self._numpy)
        if self._torch is not None:
            sys.modules["torch"].set_rng_state(self._torch)


@contextmanager
def shared_generators(streams: Streams | int) -> Iterator[None]:
    """Seed those generators, and put them back afterwards."""
    seed = streams if isinstance(streams, int) else int(streams.keys[0])
    with ExitStack() as undo:
        undo.callback(Generators().restore)
        random.seed(seed)
        np.random.seed(seed % 2**32)
        torch = sys.modules.get("torch")  # a timing run does not import it, but a user's file may have
        if torch:
            torch.default_generator.manual_seed(seed)
        yield

"""Short names for a sweep's points."""

from collections.abc import Iterator
from typing import Any

from ...studies.sweeps.points import CASE
from ...studies.sweeps.result import Sweep

_NO_NAMES = ("true", "false", "null")


def point_names(sweep: Sweep) -> list[str]:
    """Return a short name for each point: its case and its values, with their keys where those are needed."""
    return _names(sweep, sweep.keys)


def value_names(sweep: Sweep) -> list[str]:
    """Return each point's name without its case."""
    return _names(sweep, [key for key in sweep.keys if key != CASE])


def in_quotes(name: str) -> str:
    return f"\N{LEFT DOUBLE QUOTATION MARK}{name}\N{RIGHT DOUBLE QUOTATION MARK}"


def _names(sweep: Sweep, keys: list[str]) -> list[str]:
    known = {*sweep.keys, *_dotted_keys(sweep.settings)}
    words = {key: set(map(_word, sweep.summary[key])) - {None} for key in keys if key != CASE}
    columns = []
    for key in keys:
        short = short_key(key, known)
        taken = {None}.union(*(words[other] for other in words if other != key))
        columns.append(
            [
                f"{short}={value}" if key != CASE and _word(value) in taken else str(value)
                for value in sweep.summary[key]
            ]
        )
    return [", ".join(row) for row in zip(*columns, strict=True)] or [sweep.name]


def _word(value: Any) -> str | None:
    """Return what a value tells of its key: a name itself, a quantity that it is one, and a bare number nothing."""
    if not isinstance(value, str) or value in _NO_NAMES or value.replace(".", "").isdigit():
        return None
    return "a quantity" if value[:1].isdigit() else value


def short_key(key: str, known: set[str]) -> str:
    """Return the shortest ending of a dotted key that no other key has.

    >>> keys = {"protocol.rounds", "protocol.tiers.0.rounds", "workload.epochs"}
    >>> [short_key(key, keys) for key in sorted(keys)]
    ['protocol.rounds', 'tiers.0.rounds', 'epochs']
    """
    parts = key.split(".")
    for first in reversed(range(1, len(parts))):
        ending = ".".join(parts[first:])
        is_shared = any(other.endswith(f".{ending}") for other in known if other != key)
        if not (is_shared or parts[first].isdigit()):
            return ending
    return key


def _dotted_keys(part: Any, prefix: str = "") -> Iterator[str]:
    if isinstance(part, dict | list):
        for name, value in part.items() if isinstance(part, dict) else enumerate(part):
            yield f"{prefix}{name}"
            yield from _dotted_keys(value, f"{prefix}{name}.")

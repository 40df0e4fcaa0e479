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


def short_keys(sweep: Sweep) -> dict[str, str]:
    """Return for each varied key a shorter name, which means no other key of the scenario."""
    known = {*sweep.keys, *_dotted_keys(sweep.settings)}
    return {key: short_key(key, known) for key in sweep.keys}


def _names(sweep: Sweep, keys: list[str]) -> list[str]:
    shortened = short_keys(sweep)
    words = {key: set(map(_word, sweep.summary[key])) - {None} for key in keys if key != CASE}
    columns = []
    for key in keys:
        short = shortened[key]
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
    return "a quantity" if value[:1].isdigit() or value == "unlimited" else value


def short_key(key: str, known: set[str]) -> str:
    """Return the shortest ending of a dotted key that no other key has.

    >>> keys = {"protocol.rounds", "protocol.tiers.0.rounds", "workload.epochs"}
    >>> [short_key(key, keys) for key in sorted(keys)]
    ['protocol.rounds', 'tiers.0.rounds', 'epochs']
    """
    parts = key.split(".")
    # A key within a list keeps the list's name and its place there.
    last = max((index - 1 for index, part in enumerate(parts) if part.isdigit()), default=len(parts) - 1)
    for first in range(last, 0, -1):
        ending = ".".join(parts[first:])
        if not any(other.endswith(f".{ending}") for other in known if other != key):
            return ending
    return key


def _dotted_keys(part: Any, prefix: str = "") -> Iterator[str]:
    if isinstance(part, dict | list):
        for name, value in part.items() if isinstance(part, dict) else enumerate(part):
            yield f"{prefix}{name}"
            yield from _dotted_keys(value, f"{prefix}{name}.")

"""From a file, a bundled name or a dict to a checked scenario."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from ..core.errors import Key, Mistake, ScenarioError, quoted
from ..core.readers import Context
from ..core.tables import read_text
from . import document, library
from .overrides import apply
from .schema import Scenario
from .source import Source

ScenarioLike = Scenario | str | PathLike[str] | Mapping[str, Any]
Overrides = Mapping[str, Any] | Iterable[tuple[str, Any]]


def load(scenario: ScenarioLike, overrides: Overrides | None = None, *, allow_code: bool = False) -> Scenario:
    """Return the scenario with the overrides applied, or raise a ScenarioError with every mistake in it.

    An override maps a dotted key to a value. `*` in a key matches several names, and None removes the key.
    A scenario that names Python code is refused unless `allow_code` is set.

    >>> load("sfl-incentives", {"protocol.rounds": 20}).protocol.rounds
    20
    """
    if isinstance(scenario, Scenario) and not overrides:
        return scenario
    file, root, folder = "", None, Path()
    mistakes: list[Mistake] = []
    if isinstance(scenario, Scenario | Mapping):
        allow_code |= isinstance(scenario, Scenario) and scenario.source.allow_code
        data = document.from_python(scenario.plain() if isinstance(scenario, Scenario) else dict(scenario))
    else:
        path = library.find(scenario if isinstance(scenario, str) else Path(scenario))
        file, folder = str(scenario), path.parent
        data, root, mistakes = _read(path, file)
    overridden: list[Key] = []
    for key, value in overrides.items() if isinstance(overrides, Mapping) else overrides or ():
        try:
            overridden += apply(data, key, value)
        except ScenarioError as error:
            overridden += [mistake.key for mistake in error.mistakes]
            mistakes += error.mistakes
    source = Source(file, root, tuple(overridden), allow_code)
    try:
        loaded = Scenario.read(data, Context(folder, allow_code))
    except ScenarioError as error:
        raise source.placed([*mistakes, *error.mistakes]) from None
    if mistakes:
        raise source.placed(mistakes)
    loaded._source = source
    return loaded


def _read(path: Path, file: str) -> tuple[dict[str, Any], Any, list[Mistake]]:
    try:
        text = read_text(path)
    except ValueError as error:
        raise ScenarioError([Mistake((), str(error), file)]) from None
    data, root, mistakes = document.parse(text, file)
    if not isinstance(data, dict):
        message = f"found {quoted(data)} where a scenario's keys belong; `fedtempo new NAME` writes an example"
        raise ScenarioError([Mistake((), message, f"{file}:1")])
    return {"name": path.stem} | data, root, mistakes

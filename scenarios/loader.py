"""From a file, a bundled name or a dict to a checked scenario."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from ..core.errors import Key, Mistake, ScenarioError, quoted
from ..core.inputs import read_text
from ..core.readers import Context
from . import document, library
from .expansion import expand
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
        file, folder = str(scenario), Path() if path in library.bundled().values() else path.parent
        data, root, mistakes = _read(path, file)
    context, overridden = Context(folder, allow_code), list[Key]()
    first, last = _in_two_turns(list(overrides.items() if isinstance(overrides, Mapping) else overrides or ()), data)
    for changes in (first, last):
        for key, value in changes:
            try:
                overridden += apply(data, key, value)
            except ScenarioError as error:
                overridden += [mistake.key for mistake in error.mistakes]
                mistakes += error.mistakes
        if changes is first:
            mistakes += expand(data, context)
    source = Source(file, root, tuple(overridden), allow_code)
    try:
        loaded = Scenario.read(data, context)
    except ScenarioError as error:
        raise source.placed([*mistakes, *error.mistakes]) from None
    if mistakes:
        raise source.placed(mistakes)
    loaded._source = source
    return loaded


def _in_two_turns(changes: list[tuple[str, Any]], data: dict[str, Any]) -> tuple[list[tuple[str, Any]], ...]:
    """Hold back the changes to single nodes and links, where files must first be read to bring those in."""

    def names_a_file(key: str, value: Any) -> bool:
        if key == "network":
            return bool(value.keys() & {"graph", "sites"}) if isinstance(value, dict) else value is not None
        return key.startswith(("network.graph", "network.sites"))

    def waits(at: int, key: str) -> bool:
        replaced = any(key.startswith(f"{later}.") for later, _ in changes[at + 1 :])
        return key.startswith(("network.nodes.", "network.links.")) and not replaced

    from_files = any(names_a_file(*each) for each in [("network", data.get("network")), *changes])
    held = [from_files and waits(at, key) for at, (key, _) in enumerate(changes)]
    return tuple(
        [change for change, is_held in zip(changes, held, strict=True) if is_held == turn] for turn in (False, True)
    )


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

"""Changes to a scenario by dotted key, as in `--set devices.*.uplink="20 Mbit/s"`."""

from collections.abc import Iterable, Iterator
from typing import Any

from ..core.errors import Key, Mistake, ScenarioError, quoted, refusal, suggest
from . import document
from .expansion import wildcard


def parse_settings(settings: Iterable[str]) -> list[tuple[str, Any]]:
    """Read each `KEY=VALUE`, where the value is YAML."""
    pairs, mistakes = [], []
    for setting in settings:
        key, equals, text = setting.partition("=")
        try:
            if not (equals and key.strip()):
                raise ScenarioError(
                    [Mistake((), f"{quoted(setting)} is not KEY=VALUE, as in protocol.rounds=20", "--set")]
                )
            value, _, repeated = document.parse(text, f"--set {quoted(key)}")
            pairs.append((key.strip(), value))
            mistakes += repeated
        except ScenarioError as error:
            mistakes += error.mistakes
    if mistakes:
        raise ScenarioError(mistakes)
    return pairs


def apply(data: dict[str, Any], key: str, value: Any) -> list[Key]:
    """Set every place that the key matches, making sections as needed. Return the outermost keys that changed."""
    return list(_set(data, key.split("."), value, (), None))


def _set(section: Any, parts: list[str], value: Any, path: Key, made: Key | None) -> Iterator[Key]:
    for name, rest in _matches(section, parts, path):
        here = (*path, name)
        if not rest:
            if value is None and isinstance(section, dict):
                section.pop(name, None)  # back to the default
            else:
                section[name] = document.from_python(value)
            yield made or here
            continue
        child = section.get(name) if isinstance(section, dict) else section[name]
        if isinstance(child, str) and name in ("data", "model", "optimizer"):
            child = {"name": child}
        elif isinstance(child, str) and name in ("partition", "fading", "path_loss", "select", "allocate", "staleness"):
            child = {"kind": child}
        elif name == "graph" and child is not None and not isinstance(child, dict):
            child = {"file": child}
        section[name] = child if isinstance(child, dict | list) else {}
        yield from _set(section[name], rest, value, here, made or (None if section[name] is child else here))


def _matches(section: Any, parts: list[str], path: Key) -> list[tuple[Any, list[str]]]:
    """Return each entry of the section that the key's first part names, with the parts that are left."""
    names = {str(name): name for name in (section if isinstance(section, dict) else range(len(section)))}
    for taken in range(len(parts), 0, -1):  # a name may itself hold dots
        if (text := ".".join(parts[:taken])) in names:
            return [(names[text], parts[taken:])]
    part, rest = parts[0], parts[1:]
    if "*" in part:
        pattern = wildcard(part)
        if found := [(name, rest) for text, name in names.items() if pattern.fullmatch(text)]:
            return found
        raise refusal((*path, part), f"matches nothing; {suggest(part, names)}")
    if isinstance(section, list):
        raise refusal((*path, part), f"this is a list of {len(section)}; give a position from 0, or `*`")
    if rest and path in (("devices",), ("network", "nodes")):
        raise refusal((*path, part), f"there is no such name; {suggest(part, names)}")
    return [(part, rest)]

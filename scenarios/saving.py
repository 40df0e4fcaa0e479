"""Writes a scenario beside copies of the traces that it reads, so that it runs wherever the folder goes."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..core.inputs import InputFile
from ..core.params import Params
from ..core.values import Each
from . import document
from .schema import Scenario

_PREFIX = "input-"


def save_scenario(scenario: Scenario, folder: Path) -> None:
    names: dict[tuple[str, str], str] = {}  # of the copies, by each file's path and checksum
    for file in _inputs(scenario):
        if (str(file.path), file.checksum) not in names:
            stem = re.sub(rf"^{_PREFIX}[0-9a-f]{{16}}-|[^\w.-]", "", file.path.name)[-80:]
            names[str(file.path), file.checksum] = name = f"{_PREFIX}{file.checksum}-{stem}"
            (folder / name).write_text(file.text, "utf-8")

    def renamed(data: Any) -> Any:
        if isinstance(data, list):
            return [renamed(item) for item in data]
        if not isinstance(data, dict):
            return data
        if data.keys() == {"path", "checksum"}:
            return names.get((str(data["path"]), str(data["checksum"])), data)
        return {key: renamed(value) for key, value in data.items()}

    plain = scenario.plain()
    (folder / "scenario.yaml").write_text(document.dump(renamed(plain) if names else plain), "utf-8")


def saved_inputs(folder: Path) -> list[Path]:
    """Return the copies that `save_scenario` made in a folder."""
    return sorted(folder.glob(f"{_PREFIX}{'[0-9a-f]' * 16}-*"))


def _inputs(value: Any) -> Iterator[InputFile]:
    if isinstance(value, InputFile):
        yield value
    elif isinstance(value, Params | Each | dict | tuple):
        parts = dict(value) if isinstance(value, Params) else value.items if isinstance(value, Each) else value
        for part in parts.values() if isinstance(parts, dict) else parts:
            if not isinstance(part, float | int | str):
                yield from _inputs(part)

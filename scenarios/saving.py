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

INPUT_PREFIX = "input-"


def save_scenario(scenario: Scenario, folder: Path) -> None:
    names: dict[tuple[str, str], str] = {}
    for file in _inputs(scenario):
        stem = re.sub(r"^input-[0-9a-f]{16}-|[^\w.-]", "", file.path.name)[-80:]
        name = f"{INPUT_PREFIX}{file.checksum}-{stem}"
        if names.get((str(file.path), file.checksum)) != name:
            (folder / name).write_text(file.text, "utf-8")
        names[str(file.path), file.checksum] = name

    def renamed(data: Any) -> Any:
        if isinstance(data, dict):
            is_input = data.keys() == {"path", "checksum"} and all(isinstance(part, str) for part in data.values())
            return names[data["path"], data["checksum"]] if is_input else {k: renamed(v) for k, v in data.items()}
        return [renamed(item) for item in data] if isinstance(data, list) else data

    plain = scenario.plain()
    (folder / "scenario.yaml").write_text(document.dump(renamed(plain) if names else plain), "utf-8")


def _inputs(value: Any) -> Iterator[InputFile]:
    if isinstance(value, InputFile):
        yield value
    elif isinstance(value, Params | Each | dict | tuple):
        parts = dict(value) if isinstance(value, Params) else value.items if isinstance(value, Each) else value
        for part in parts.values() if isinstance(parts, dict) else parts:
            if not isinstance(part, float | int | str):
                yield from _inputs(part)

"""Writes a scenario as results keep it: resolved, with what was given at its end, and beside copies of its files.

The `given` section has the scenario as its user wrote it, and a checksum for each resolved part.
"""

import re
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ...core.inputs import COPY, InputFile, unpacked
from ...core.nested import leaves
from ...core.sections import sections
from ..schema.scenario import Scenario
from ..written import document
from ..written.given import Given
from .checksums import checksums_of

GIVEN = "given"
_ABOUT_GIVEN = (
    "# What the above was derived from. Edit above, not here: whatever is derived from an edited key follows it.\n"
)


def save_scenario(scenario: Scenario, folder: Path, remark: str = "") -> None:
    """Write `scenario.yaml` into a folder, below any remark, and a copy of each text file that the scenario reads."""
    names = copies(scenario)
    for file, name in names.items():
        (folder / name).write_text(file.text, "utf-8")
    resolved = _naming_copies(scenario.plain(), names)
    text = (f"# {remark}\n" if remark else "") + document.dump(resolved)
    given = scenario.source.given
    if given:
        text += _ABOUT_GIVEN + document.dump({GIVEN: _given_section(scenario, given, resolved, names)})
    (folder / "scenario.yaml").write_text(text, "utf-8")


def copies(scenario: Scenario) -> dict[InputFile, str]:
    """Return the files that saving copies, each with the name of its copy."""
    values = [value for _, section in sections(scenario) for _, value in section]
    given = scenario.source.given
    if given:
        values += leaves([given.data, given.later])
    names: dict[InputFile, str] = {}
    for value in values:
        if isinstance(value, InputFile):
            names.setdefault(value, _name_of_copy(value))
    return names


def saved_inputs(folder: Path) -> list[Path]:
    """Return the copies that `save_scenario` made in a folder."""
    return sorted(path for path in folder.glob("input-*") if COPY.fullmatch(path.name))


def _name_of_copy(file: InputFile) -> str:
    earlier_copy = COPY.fullmatch(file.path.name)
    name = earlier_copy["name"] if earlier_copy else unpacked(file.path).name
    plain_name = re.sub(r"[^\w.-]", "", name)[-80:]
    return f"input-{file.checksum}-{plain_name}"


def _given_section(
    scenario: Scenario, given: Given, resolved: dict[str, Any], names: Mapping[InputFile, str]
) -> dict[str, Any]:
    # These two are written as they were checked.
    checked = {name: resolved[name] for name in ("name", "sweep") if name in given.data and name in resolved}
    columns_read = scenario.source.notes.columns
    parts: dict[str, Any] = {
        "scenario": given.data | checked,
        "later": given.later,
        "spare": sorted(given.spare),
        "untrained": given.untrained,
        "columns": {names[file]: asdict(columns) for file, columns in columns_read.items() if file in names},
    }
    parts = _naming_copies(document.from_python(parts), names)
    parts["checksums"] = checksums_of(resolved, parts["scenario"])
    return {name: part for name, part in parts.items() if part}


def _naming_copies(data: dict[str, Any], names: Mapping[InputFile, str]) -> dict[str, Any]:
    """Return the data with each input file, be it an object or a path and a checksum, replaced by its copy's name."""
    by_content = {(file.checksum, file.suffix): name for file, name in names.items()}

    def renamed(value: Any) -> Any:
        if isinstance(value, InputFile):
            return names[value]
        if isinstance(value, list):
            return [renamed(item) for item in value]
        if not isinstance(value, dict):
            return value
        if value.keys() == {"path", "checksum"}:
            return by_content.get((value["checksum"], unpacked(Path(value["path"])).suffix.lower()), value)
        return {name: renamed(inner) for name, inner in value.items()}

    return renamed(data) if names else data

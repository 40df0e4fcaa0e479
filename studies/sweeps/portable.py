"""A scenario in the form that travels to workers, with a fingerprint of all that its results depend on."""

import hashlib
import json
import sys
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from ...core import plugins
from ...core.errors import FedtempoError, printable
from ...core.readers import Context
from ...scenarios.loader import load
from ...scenarios.schema import Scenario

_PACKAGE = Path(__file__).parents[2]
_SIMULATOR = ("channels", "core", "des", "games", "learning", "scenarios", "studies")
# Code with no file, as in a notebook, cannot be compared with what an earlier process ran.
_THIS_PROCESS = uuid.uuid4().hex


@dataclass(frozen=True)
class Portable:
    """`data` holds the tables and traces that the scenario read. `inputs` has a digest of each file that it did not.

    `objects` are the classes and functions that a program put into the scenario.
    """

    data: dict[str, Any]
    learning: bool
    allow_code: bool
    objects: tuple[Any, ...]
    inputs: dict[str, str]
    fingerprint: str

    @staticmethod
    def of(scenario: Scenario, learning: bool) -> "Portable":
        data, objects, files, unfiled = scenario.plain(), [], [], False
        for text in filter(plugins.is_reference, _texts(data)):
            place = text.rpartition(":")[0]
            with suppress(ValueError):
                objects.append(plugins.find(text, Context()).target)
                unfiled |= not hasattr(sys.modules.get(place), "__file__")
            file = place if place.endswith(".py") else getattr(sys.modules.get(place), "__file__", None)
            files += [file] if file and Path(file).is_file() else []
        files += [text for text in _texts(data.get("learning")) if Path(text).is_absolute() and Path(text).exists()]
        inputs = {file: _content(Path(file)) for file in files}
        whole = [data | {"seed": 0}, learning, inputs, simulator(), _THIS_PROCESS * unfiled]
        trains = learning and scenario.learning is not None
        return Portable(data, trains, scenario.source.allow_code, tuple(objects), inputs, digest(whole))

    def scenario(self) -> Scenario:
        """Return the scenario again, provided that this machine sees the files that the sweep began with."""
        for file, content in self.inputs.items():
            if Path(file).exists() and _content(Path(file)) != content:
                raise FedtempoError(f"`{printable(file)}` is not as it was when the sweep began")
        for target in self.objects:
            plugins.handed_over(target)
        return load(self.data, allow_code=self.allow_code)


def digest(data: Any) -> str:
    return hashlib.blake2b(json.dumps(data).encode(), digest_size=16).hexdigest()


@cache
def simulator() -> str:
    """Return a digest of fedtempo's own code, which can change while its version stays."""
    return digest([_content(file) for folder in _SIMULATOR for file in sorted((_PACKAGE / folder).rglob("*.py"))])


def _texts(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    for item in data.values() if isinstance(data, dict) else data if isinstance(data, list) else ():
        yield from _texts(item)


def _content(path: Path) -> str:
    if path.is_dir():
        return digest({str(f.relative_to(path)): _content(f) for f in sorted(path.rglob("*")) if f.is_file()})
    status = path.stat()
    return _file_digest(path, status.st_size, status.st_ctime_ns) if path.is_file() else ""


@lru_cache(maxsize=1 << 20)
def _file_digest(path: Path, size: int, changed_ns: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

"""Results folders. One is complete exactly when it holds `summary.json`, and none is overwritten unasked."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from ..core.errors import FedtempoError, listing, printable
from .tables import TABLES

_SCRATCH, _LAST = ".partial", "summary.json"
_OURS = {
    _LAST,
    "scenario.yaml",
    "provenance.json",
    "decisions.json",
    "events.parquet",
    "model.npz",
    *(f"{t}.csv" for t in TABLES),
}


def check_free(folder: Path, overwrite: bool) -> None:
    """Raise an error if results cannot go here. Cheap enough to call before a run."""
    name = printable(str(folder))
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise FedtempoError(f"`{printable(str(nearest))}` is a file; choose a folder for the results")
    held = {path.name for path in folder.iterdir()} if folder.is_dir() else set()
    if held and not overwrite:
        raise FedtempoError(f"`{name}` is not empty; choose another folder, or pass --overwrite to replace its results")
    # A user's own scenario.yaml or devices.csv is not a result, whatever its name.
    if held and not held & {"provenance.json", _SCRATCH}:
        raise FedtempoError(f"`{name}` holds {listing(sorted(held))}, which no run wrote; choose another folder")


def fresh_folder(name: str, parent: Path = Path("runs")) -> Path:
    """Create and return the next numbered folder for a scenario."""
    stem = re.sub(r"[^\w-]+", "-", name).strip("-")[:50] or "run"
    parent.mkdir(parents=True, exist_ok=True)
    taken = (re.fullmatch(re.escape(stem) + r"-(\d+)", path.name) for path in parent.iterdir())
    for number in count(1 + max((int(match[1]) for match in taken if match), default=0)):
        with suppress(FileExistsError):  # another run got there first
            (parent / f"{stem}-{number:03}").mkdir()
            break
    return parent / f"{stem}-{number:03}"


@contextmanager
def filling(folder: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch folder, whose files move into `folder` once all are written. Other files there are kept."""
    check_free(folder, overwrite)
    scratch, existed = folder / _SCRATCH, folder.exists()
    if overwrite:
        shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)  # fails if another run is writing here
    try:
        yield scratch
        for name in sorted(_OURS, key=lambda name: name != _LAST):
            (folder / name).unlink(missing_ok=True)
        for path in sorted(scratch.iterdir(), key=lambda path: path.name == _LAST):
            path.replace(folder / path.name)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        if not existed:
            with suppress(OSError):
                folder.rmdir()  # only if it is still empty

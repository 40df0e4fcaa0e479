"""Results folders. One is complete exactly when it holds its summary, and none is overwritten unasked."""

import os
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

from ..core.errors import FedtempoError, listing, printable
from ..scenarios.saving import INPUT_PREFIX
from .tables import TABLES

JOURNAL, REPORT, TRACE = "journal.jsonl", "report.html", "trace.json"
SWEEP_TABLES = ("runs", "rounds", "summary", "expectations")
_SCRATCH, _LAST = ".partial", ("summary.json", "summary.csv")
_OURS = {
    *_LAST,
    *("scenario.yaml", "provenance.json", "decisions.json", "expectations.json", "sweep.json"),
    *("events.parquet", "model.npz", JOURNAL, REPORT, TRACE),
    *(f"{table}.csv" for table in (*TABLES, *SWEEP_TABLES)),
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
    if held and not held & {"provenance.json", JOURNAL, _SCRATCH}:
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
def filling(folder: Path, overwrite: bool, keep: Collection[str] = ()) -> Iterator[Path]:
    """Yield a scratch folder, whose files move into `folder` once all are written. Other files there are kept."""
    check_free(folder, overwrite)
    scratch, existed = folder / _SCRATCH, folder.exists()
    if overwrite:
        shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)  # fails if another run is writing here
    try:
        yield scratch
        clear(folder, keep)
        for path in sorted(scratch.iterdir(), key=lambda path: path.name in _LAST):
            path.replace(folder / path.name)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        if not existed:
            with suppress(OSError):
                folder.rmdir()  # only if it is still empty


def clear(folder: Path, keep: Collection[str] = ()) -> None:
    """Remove the results from a folder, beginning with the file that says they are complete."""
    for name in sorted(_OURS.difference(keep), key=lambda name: name not in _LAST):
        (folder / name).unlink(missing_ok=True)
    for path in folder.glob(f"{INPUT_PREFIX}{'[0-9a-f]' * 16}-*"):
        path.unlink()


@contextmanager
def writing_file(path: Path, overwrite: bool) -> Iterator[BinaryIO]:
    """Yield a file that takes its name once it is whole. A link of that name is replaced, and never followed."""
    if path.is_dir():
        raise FedtempoError(f"`{printable(str(path))}` is a folder; name a file")
    if os.path.lexists(path) and not overwrite:
        raise FedtempoError(f"`{printable(str(path))}` exists already; choose another name, or pass --overwrite")
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{_SCRATCH}-{os.urandom(8).hex()}")
    try:
        with scratch.open("xb") as file:
            yield file
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)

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
from ..core.schedule import CHECKPOINT
from ..scenarios.saving import saved_inputs
from .tables import TABLES

JOURNAL, REPORT, TRACE = "journal.jsonl", "report.html", "trace.json"
SWEEP_TABLES = ("runs", "rounds", "summary", "expectations")
_SCRATCH, _LAST = ".partial", ("summary.json", "summary.csv")
_RUNS = Path("runs")
_CHECKPOINTS = (CHECKPOINT, f"{CHECKPOINT}.part")
_OURS = {
    *_CHECKPOINTS,
    *_LAST,
    *("scenario.yaml", "provenance.json", "decisions.json", "expectations.json", "sweep.json"),
    *("events.parquet", "model.npz", JOURNAL, REPORT, TRACE),
    *(f"{table}.csv" for table in (*TABLES, *SWEEP_TABLES)),
}


def check_free(folder: Path, overwrite: bool, trains: bool = False) -> None:
    """Raise an error if results cannot go here. A run that `trains` may take over a checkpoint that a kill left."""
    name = printable(str(folder))
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise FedtempoError(f"`{printable(str(nearest))}` is a file; choose a folder for the results")
    held = {path.name for path in folder.iterdir()} if folder.is_dir() else set()
    if trains and held & {*_CHECKPOINTS} and not _holds_links(folder):
        held -= {*_CHECKPOINTS, _SCRATCH}
    if held and not overwrite:
        raise FedtempoError(f"`{name}` is not empty; choose another folder, or pass --overwrite to replace its results")
    # A user's own scenario.yaml or devices.csv is not a result, whatever its name.
    if held - {*_CHECKPOINTS} and not held & {"provenance.json", JOURNAL, _SCRATCH}:
        raise FedtempoError(f"`{name}` holds {listing(sorted(held))}, which no run wrote; choose another folder")


def fresh_folder(name: str, parent: Path = _RUNS) -> Path:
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
def destination(out: Path | None, name: str) -> Iterator[Path]:
    """Yield `out`, or else a fresh folder, which goes again if nothing is left in it."""
    if out:
        yield out
        return
    had_parent = _RUNS.exists()
    folder = fresh_folder(name)
    try:
        yield folder
    finally:
        with suppress(OSError):
            folder.rmdir()
            if not had_parent:
                _RUNS.rmdir()


def claim(folder: Path, overwrite: bool, trains: bool) -> bool:
    """Check the folder before a run, and return whether that run may replace results there, which stay for now.

    With `overwrite`, training starts afresh. A checkpoint beside old results was left by such a run, and a training
    that resumes it finishes what was asked. The trainer refuses the checkpoint of any other run.
    """
    resumes = trains and (folder / CHECKPOINT).is_file() and not _holds_links(folder)
    check_free(folder, overwrite or resumes, trains)
    if overwrite:
        _drop_checkpoint(folder)
    return overwrite or resumes


def _holds_links(folder: Path) -> bool:
    """A trainer would follow a link, and write outside the folder."""
    return any((folder / name).is_symlink() for name in (*_CHECKPOINTS, _SCRATCH))


def _drop_checkpoint(folder: Path) -> None:
    for name in _CHECKPOINTS:
        (folder / name).unlink(missing_ok=True)


@contextmanager
def filling(folder: Path, overwrite: bool, keep: Collection[str] = (), trains: bool = False) -> Iterator[Path]:
    """Yield a scratch folder, whose files move into `folder` once all are written. Other files there are kept."""
    check_free(folder, overwrite, trains)
    scratch, existed = folder / _SCRATCH, folder.exists()
    if overwrite or (folder / CHECKPOINT).exists():
        shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)  # fails if another run is writing here
    try:
        yield scratch
        clear(folder, [*keep, *_CHECKPOINTS])
        for path in sorted(scratch.iterdir(), key=lambda path: path.name in _LAST):
            path.replace(folder / path.name)
        _drop_checkpoint(folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        if not existed:
            with suppress(OSError):
                folder.rmdir()  # only if it is still empty


def clear(folder: Path, keep: Collection[str] = ()) -> None:
    """Remove the results from a folder, beginning with the file that says they are complete."""
    for name in sorted(_OURS.difference(keep), key=lambda name: name not in _LAST):
        (folder / name).unlink(missing_ok=True)
    for path in saved_inputs(folder):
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

"""A sweep's finished runs, one line each as they come, from which a killed sweep resumes."""

import json
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

import numpy as np

from ...core.errors import FedtempoError, printable
from ..folder import JOURNAL, check_free, clear
from ..verdicts import Verdict
from .jobs import Key, Outcome


def recall(folder: Path, wanted: Collection[Key], overwrite: bool) -> dict[Key, Outcome]:
    """Return the runs that the folder holds already. It may hold no others, unless all is to be replaced."""
    path = folder / JOURNAL
    if path.is_symlink():
        raise FedtempoError(f"`{printable(str(path))}` is a link, which no sweep wrote; choose another folder")
    if overwrite or not path.is_file():
        check_free(folder, overwrite)
        return {}
    done = {}
    with path.open("rb") as file:
        for line in file:
            with suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):  # cut short, or damaged
                entry = json.loads(line)
                rounds = {name: np.array(values) for name, values in entry["rounds"].items()}
                verdicts = tuple(Verdict(**verdict) for verdict in entry["verdicts"])
                done[entry["point"], entry["seed"]] = Outcome(dict(entry["summary"]), rounds, verdicts)
    if others := sum(key not in wanted for key in done):
        raise FedtempoError(
            f"`{printable(str(folder))}` holds {others:,} runs that are not this sweep's: the scenario, an input file, "
            "the points or fedtempo itself changed. Choose another folder, or pass --overwrite to start afresh"
        )
    return done


@contextmanager
def writing(folder: Path, overwrite: bool) -> Iterator[Callable[[Key, Outcome], None]]:
    """Yield a function that notes a run. One that failed is left out, so that resuming tries it again."""
    folder.mkdir(parents=True, exist_ok=True)
    if overwrite:
        clear(folder)  # or the old tables would stand beside the new runs
    with (folder / JOURNAL).open("ab", buffering=0) as file:

        def note(key: Key, outcome: Outcome) -> None:
            rounds = {name: values.tolist() for name, values in outcome.rounds.items()}
            entry = {"point": key[0], "seed": key[1], "summary": outcome.summary, "rounds": rounds}
            if outcome.error is None:  # the line break comes first, to end a line that was cut short
                file.write(b"\n" + json.dumps(entry | {"verdicts": list(map(asdict, outcome.verdicts))}).encode())

        yield note

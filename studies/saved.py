"""Results read back from their folder. Nothing there is run, imported or unpickled."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from ..core.errors import FedtempoError, printable
from ..core.inputs import read_text
from ..scenarios import document
from ..scenarios.metrics import kind_of
from ..scenarios.saving import saved_inputs
from ..scenarios.schema import FORMAT
from .explanation import Explanation
from .folder import JOURNAL, SWEEP_TABLES
from .recorded import Recorded
from .sweeps.result import Sweep
from .verdicts import Verdict
from .writers import FORMULA

Results = Recorded | Sweep
ResultsLike = Results | str | PathLike[str]
_TEXTS = ("device", "group", "node", "from", "to", "case", "name", "error", "expectation", "first_breach")
_ROWS_PER_PART = 1 << 18
# What reading raises when a file was edited or cut short.
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError, pa.ArrowException)


class SavedRun(Recorded):
    """A run's folder. Each table is read when it is first asked for."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.summary = _stamped(folder / "summary.json")
        self.decisions = _json(folder / "decisions.json") if (folder / "decisions.json").exists() else None

    def table(self, name: str) -> pd.DataFrame:
        return _csv(self.folder / f"{name}.csv")

    def log(self, columns: list[str] | None = None) -> Iterator[pa.Table] | None:
        path = self.folder / "events.parquet"
        return _parts(path, columns) if path.is_file() else None

    @cached_property
    def settings(self) -> dict[str, Any]:
        return _yaml(self.folder / "scenario.yaml")

    @cached_property
    def verdicts(self) -> tuple[Verdict, ...]:
        path = self.folder / "expectations.json"
        with _blaming(path):
            return tuple(Verdict(**each) for each in _stamped(path)["expectations"]) if path.exists() else ()


def read(folder: str | PathLike[str]) -> SavedRun | Sweep:
    """Return the results in a run's or a sweep's folder."""
    folder, name = Path(folder), printable(str(folder))
    if (folder / "summary.json").is_file():
        return SavedRun(folder)
    if (folder / "summary.csv").is_file():
        with _blaming(folder):
            about = _stamped(folder / "sweep.json")
            types = about.get("key_types", {})
            tables = {table: _csv(folder / f"{table}.csv", about["keys"], types) for table in SWEEP_TABLES}
            provenance, settings = _json(folder / "provenance.json"), _yaml(folder / "scenario.yaml")
            inputs = tuple(path for path in saved_inputs(folder) if path.is_file() and not path.is_symlink())
            return Sweep(
                about["name"],
                about["keys"],
                about["baseline"],
                provenance,
                settings,
                **tables,
                scenario=None,
                inputs=inputs,
            )
    if (folder / JOURNAL).is_file():
        raise FedtempoError(f"The sweep in `{name}` has not finished; run its command again, with --out, to resume it")
    problem = "holds no finished results" if folder.is_dir() else "is not a folder"
    raise FedtempoError(f"`{name}` {problem}; name a folder that `fedtempo run` or `fedtempo sweep` wrote")


def explain(results: ResultsLike) -> Explanation:
    """Return where a run's time and energy went, and what held it up."""
    with opened_run(results) as run:
        return run.explanation


@contextmanager
def opened(results: ResultsLike) -> Iterator[Results]:
    """Yield the results. If they come from a folder, what does not add up in them is a FedtempoError."""
    if isinstance(results, Recorded | Sweep):
        yield results
    else:
        with _blaming(Path(results)):
            yield read(results)


@contextmanager
def opened_run(results: ResultsLike) -> Iterator[Recorded]:
    with opened(results) as run:
        if isinstance(run, Sweep):
            raise FedtempoError("This needs a single run, and a sweep keeps no steps; `fedtempo run` one of its points")
        yield run


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except FedtempoError:
        raise
    except _DAMAGE as error:
        found = printable(f"{type(error).__name__}: {error}"[:200])
        raise FedtempoError(f"`{printable(str(path))}` is not as fedtempo wrote it ({found}); run it again") from error


def _present(path: Path) -> Path:
    if not path.is_file():
        raise FedtempoError(f"`{printable(str(path))}` is missing, so the results are not whole; run them again")
    return path


def _json(path: Path) -> dict[str, Any]:
    with _blaming(path):
        return dict(json.loads(_present(path).read_bytes()))


def _stamped(path: Path) -> dict[str, Any]:
    data = _json(path)
    if data.get("format") != FORMAT:
        found = printable(f"`{path}` has format {str(data.get('format'))[:20]}")
        raise FedtempoError(f"{found}; this fedtempo reads format {FORMAT}, so upgrade it")
    return data


def _yaml(path: Path) -> dict[str, Any]:
    with _blaming(path):
        return dict(document.parse(read_text(_present(path)), printable(str(path)))[0])


def _csv(path: Path, keys: Collection[str] = (), key_types: dict[str, str] | None = None) -> pd.DataFrame:
    types = dict.fromkeys(_TEXTS, "string") | (key_types or {})
    options = csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True)
    with _blaming(path):
        table = csv.read_csv(_present(path), None, csv.ParseOptions(newlines_in_values=True), options)
        columns = {}
        for name, column in zip(table.column_names, table.columns, strict=True):
            if column.type == pa.string():
                column = pc.replace_substring_regex(column, f"^'{FORMULA}", r"\1")
            elif column.type == pa.null() or (kind_of(name) and name not in keys) or name in ("bits", "utilisation"):
                column = column.cast(pa.float64(), safe=False)  # `200` was 200.0
            columns[name] = column.to_pandas(
                types_mapper={pa.bool_(): pd.BooleanDtype()}.get if column.null_count else None
            )
        return pd.DataFrame(columns)


def _parts(path: Path, columns: list[str] | None) -> Iterator[pa.Table]:
    with _blaming(path), parquet.ParquetFile(path) as file:
        yield file.schema_arrow.empty_table()
        for batch in file.iter_batches(_ROWS_PER_PART, columns=columns):
            yield pa.Table.from_batches([batch])

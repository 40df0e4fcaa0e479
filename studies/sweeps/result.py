"""The results of a sweep."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Bools, Floats, Ints
from ...core.errors import FedtempoError
from ...scenarios.schema.scenario import FORMAT, Scenario
from ...scenarios.storing.saving import save_scenario
from ..analysis.run_tables import records
from ..results.recorded import OF_CLASSIFICATION
from ..statistics import Estimate, mean_of
from ..storage.folder import filling
from ..storage.json_text import as_json
from ..storage.names import SWEEP_TABLES
from ..storage.writers import write_csv
from .points import title

# CSV alone would not tell `1.0` from `1`, or `true` from text.
_KEY_TYPES = {"i": "int64", "u": "uint64", "f": "double"}


@dataclass(repr=False, eq=False)
class Sweep:
    """Each table begins with the columns in `keys`: `case` if there are cases, and each varied key.

    `runs` has a row for each run, `rounds` for each of their rounds, `summary` for each point, and `expectations` for
    each bound at each point. `baseline` is a row of `summary`, and `baselines` has the row that each point's `_diff`
    columns are taken from: that one or, where cases are compared at equal values, its case at the point's values.
    """

    name: str
    keys: list[str]
    baseline: int
    provenance: dict[str, Any]
    settings: dict[str, Any]  # the baseline's scenario
    runs: pd.DataFrame
    rounds: pd.DataFrame
    summary: pd.DataFrame
    expectations: pd.DataFrame
    scenario: Scenario | None  # not when read from a folder, as loading it could run code
    saved: dict[str, bytes]  # in its place, that folder's scenario and inputs, by name

    @property
    def failed(self) -> pd.DataFrame:
        """The runs that could not finish, each with its `error`."""
        return self.runs.loc[self.runs["error"].notna(), [*self.keys, "seed", "error"]]

    @property
    def met(self) -> bool:
        """Whether every run kept every bound."""
        return bool((self.expectations["met"] == self.expectations["runs"]).all())

    @property
    def baselines(self) -> Ints:
        """For each point, the row of `summary` that it is compared with."""
        if "baseline_row" in self.summary:
            return self.summary["baseline_row"].to_numpy(np.int64)
        return np.full(len(self.summary), self.baseline)  # in the results of 0.1.0

    @property
    def metrics(self) -> list[str]:
        """The names of the numbers that have a mean at each point."""
        columns = self.summary.columns[len(self.keys) :]
        return [name.removesuffix("_mean") for name in columns if name.endswith("_mean")]

    @property
    def test_metrics(self) -> dict[str, str]:
        """What the points' tests give, and whether `higher` or `lower` is better."""
        return dict(self.provenance.get("metrics") or OF_CLASSIFICATION)

    @property
    def leading_metric(self) -> str:
        """The first metric of the baseline's task, such as `accuracy`."""
        return next(iter(self.test_metrics))

    def titles(self, table: pd.DataFrame) -> list[str]:
        """Return the name of each row's point."""
        rows = zip(*(table[key] for key in self.keys), strict=True)
        return [title(dict(zip(self.keys, row, strict=True))) for row in rows] or [self.name] * len(table)

    def difference(self, metric: str, point: int, other: int) -> Estimate:
        """Return the mean of one point's metric less another's, seed by seed. Points are rows of `summary`."""
        values, finished = self._by_point_and_seed(metric)
        differences = values[point] - values[other]
        return mean_of(differences[finished[point] & finished[other]])

    def samples(self, metric: str) -> list[Floats]:
        """Return for each point the metric of its runs that finished."""
        return [row[kept] for row, kept in zip(*self._by_point_and_seed(metric), strict=True)]

    def _by_point_and_seed(self, metric: str) -> tuple[Floats, Bools]:
        """Return each run's metric, and whether it finished."""
        values = self.runs[metric].to_numpy(float, na_value=np.nan).reshape(len(self.summary), -1)
        return values, self.runs["error"].isna().to_numpy().reshape(values.shape)

    def raise_for_failures(self) -> None:
        """Raise a FedtempoError if any run could not finish."""
        failed = self.failed
        if len(failed):
            first = f"{self.titles(failed.head(1))[0]}, seed {failed['seed'].iloc[0]}: {failed['error'].iloc[0]}"
            raise FedtempoError(
                f"{len(failed):,} of {len(self.runs):,} runs failed; runs.csv has each error. At {first}"
            )

    def plain(self) -> dict[str, Any]:
        """Return the points and the expectations as JSON data."""
        return self._about() | {name: records(getattr(self, name)) for name in ("summary", "expectations", "failed")}

    def _about(self) -> dict[str, Any]:
        return {"format": FORMAT, "name": self.name, "keys": self.keys, "baseline": self.baseline}

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the results into a new or empty folder. With `overwrite`, earlier results are replaced."""
        with filling(Path(folder), overwrite) as scratch:
            self.write(scratch)
        return Path(folder)

    def write(self, scratch: Path) -> None:
        key_types = {key: _KEY_TYPES.get(self.summary[key].dtype.kind, "string") for key in self.keys}
        (scratch / "sweep.json").write_text(as_json(self._about() | {"key_types": key_types}), "utf-8")
        (scratch / "provenance.json").write_text(as_json(self.provenance), "utf-8")
        if self.scenario:
            save_scenario(self.scenario, scratch)
        for name, content in self.saved.items():
            (scratch / name).write_bytes(content)
        for name in SWEEP_TABLES:
            write_csv(dict(getattr(self, name).items()), scratch / f"{name}.csv")

    def __repr__(self) -> str:
        sizes = f"points={len(self.summary)}, runs={len(self.runs)}, failed={len(self.failed)}"
        return f"Sweep(name={self.name!r}, keys={self.keys}, {sizes})"

    def _repr_html_(self) -> str:
        return self.summary.to_html(max_rows=60, max_cols=20)

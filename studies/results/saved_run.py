"""The results of a run, read from its folder."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ..storage.names import PAYMENTS, PROVENANCE, RADIO
from . import row_counts
from .accounts import PAYMENT_COLUMNS
from .reading import SavedFiles, read_csv, read_json, read_log_parts, reporting_damage
from .recorded import OF_CLASSIFICATION, Recorded
from .uploads import as_frame
from .verdicts import Verdict


class SavedRun(Recorded):
    """A run's folder. Each table is read when it is first asked for."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._files = SavedFiles(folder)
        self.summary = self._files.json_of_this_format("summary.json")
        self.decisions = read_json(self._files.whole("decisions.json")) if self._files.has("decisions.json") else None

    def table(self, name: str) -> pd.DataFrame:
        if name == "payments" and not self._files.has(PAYMENTS):
            return pd.DataFrame(columns=list(PAYMENT_COLUMNS))
        if name == "radio":  # like the log, it may be deleted to save space
            is_there = (self.folder / RADIO).is_file() and self._files.has(RADIO)
            return as_frame(read_log_parts(self._files.whole(RADIO), None) if is_there else ())
        path = self._files.whole(f"{name}.csv")
        table = read_csv(path)
        with reporting_damage(path):
            if not (self._files.checksums or row_counts.run_table_is_whole(self, name, table)):
                raise self._files.cut_short(path.name)
        return table

    def log(self, columns: list[str] | None = None) -> Iterator[pa.Table] | None:
        """The log may be deleted to save space. The run then reads as one with `record: totals`."""
        if not (self.folder / "events.parquet").is_file() or not self._files.has("events.parquet"):
            return None
        return read_log_parts(self._files.whole("events.parquet"), columns)

    @cached_property
    def settings(self) -> dict[str, Any]:
        return self._files.settings()

    @cached_property
    def _provenance(self) -> dict[str, Any]:
        return read_json(self.folder / PROVENANCE) if (self.folder / PROVENANCE).is_file() else {}

    @cached_property
    def test_metrics(self) -> Mapping[str, str]:
        return dict(self._provenance.get("metrics") or OF_CLASSIFICATION)

    @cached_property
    def files(self) -> list[dict[str, Any]]:
        return list(self._provenance.get("files", ()))

    @cached_property
    def verdicts(self) -> tuple[Verdict, ...]:
        if not (self._files.has("expectations.json") or "expectations_met" in self.summary):
            return ()
        with reporting_damage(self.folder / "expectations.json"):
            return tuple(
                Verdict(**each) for each in self._files.json_of_this_format("expectations.json")["expectations"]
            )

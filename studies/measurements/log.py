"""A log of a training, measured or simulated, as its devices' turns and its rounds."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Floats
from ...core.errors import FedtempoError, listing, quoted
from ...core.files.measured_logs import PHASES, LogColumns, read_measured_log
from ...core.inputs import InputFile
from ...core.notes import Columns
from .from_steps import STEP_COLUMNS, from_start_to_start_s, round_lengths_s, turns_of
from .slips import refuse_running_totals, without_false_zeros

LogLike = str | PathLike[str] | pd.DataFrame
TIMES = tuple(f"{phase}_s" for phase in PHASES)
MEASURES = (*TIMES, "energy_j")
# A fit adds columns for what the fitted scenario explains of a phase, and for what the given one does.
MEASURED_FIRST = ("", "modelled_", "given_")
_ROUNDING = 0.01  # by which a round's rows may differ in its length, as a share of it


@dataclass(frozen=True)
class Log:
    """`turns` has a row for each turn: `round`, `device`, `samples` and the `MEASURES`, with NaN for a gap.

    `device` is a position in `devices`. `round_s` has the length of every round, by its number from 1.
    """

    name: str
    devices: tuple[str, ...]
    turns: pd.DataFrame
    round_s: "pd.Series[float]"
    columns: Columns = field(default_factory=Columns)
    notes: tuple[str, ...] = ()

    @property
    def rounds(self) -> list[int]:
        return self.round_s.index.tolist()

    def has(self, measure: str) -> bool:
        values = self.round_s if measure == "round_s" else self.turns[measure]
        return bool(values.notna().any())

    def only(self, rounds: Iterable[int]) -> "Log":
        rounds = list(rounds)
        turns = self.turns[self.turns["round"].isin(rounds)].reset_index(drop=True)
        return replace(self, turns=turns, round_s=self.round_s[self.round_s.index.isin(rounds)])


def first_known_s(turns: pd.DataFrame, phase: str, prefixes: tuple[str, ...] = MEASURED_FIRST) -> Floats:
    """Return each turn's time in a phase, from the first column with one of these prefixes that has it."""
    return turns[[prefix + phase for prefix in prefixes]].bfill(axis=1).iloc[:, 0].fillna(0).to_numpy()


def read_log(log: LogLike, mapping: Mapping[str, str] | None, nodes: Iterable[str]) -> Log:
    """Return a CSV, Parquet or JSON file or a DataFrame as a log. Actors that are `nodes` are no devices."""
    name = "the table" if isinstance(log, pd.DataFrame) else Path(log).name
    try:
        read = _columns_of(log, name, mapping or {})
        return _as_log(name, read, nodes)
    except ValueError as error:
        raise FedtempoError(str(error)) from None


def _columns_of(log: LogLike, name: str, mapping: Mapping[str, str]) -> LogColumns:
    if not isinstance(log, pd.DataFrame):
        path = Path(log)
        if not path.is_file():
            raise ValueError(f"there is no file {quoted(path)}; name a CSV, Parquet or JSON Lines file")
        if path.suffix.lower() != ".parquet":
            return read_measured_log(
                InputFile.at(path, "tables such as CSV, JSON and JSON Lines; and Parquet"), mapping
            )
        log = _frame_in(path)
    is_numeric = all(name in log and log[name].dtype.kind in "iuf" for name in ("round", "start_s", "end_s"))
    if not mapping and is_numeric and set(STEP_COLUMNS) <= set(log.columns):  # long, and already in SI units
        used = [name for name in (*STEP_COLUMNS, "finished") if name in log]
        columns = Columns(dict(zip(used, used, strict=True)), [name for name in log.columns if name not in used])
        values = {name: log[name].to_numpy() for name in used} | {"actor": log["actor"].astype(str).to_numpy()}
        return LogColumns(values, tuple(pd.unique(values["actor"])), columns)
    log = log.copy()
    for header in log.select_dtypes("timedelta"):
        log[header] = log[header].dt.total_seconds().map("{} s".format, na_action="ignore")
    return read_measured_log(InputFile.of(Path(name), log.to_csv(index=any(log.index.names))), mapping)


def _frame_in(path: Path) -> pd.DataFrame:
    try:
        return pd.read_parquet(path)
    except (ValueError, OSError) as error:
        raise ValueError(f"cannot read {quoted(path.name)}: {error}") from None


def _as_log(name: str, read: LogColumns, nodes: Iterable[str]) -> Log:
    rows = pd.DataFrame(read.values)
    notes: list[str] = []
    if "kind" in rows and {"start_s", "end_s"} <= set(rows.columns):
        steps = rows.assign(actor=rows["actor"] if "actor" in rows else rows.get("device", ""))
        if "finished" in steps:
            steps["finished"] = ~steps["finished"].astype(str).str.lower().isin(["false", "0", "no"])
        steps = steps[steps["kind"] != "traffic"].dropna(subset=["start_s", "end_s"])
        _refuse_backwards(name, "step", steps["end_s"] - steps["start_s"], steps["round"])
        turns = turns_of(steps, nodes)
        round_s = round_lengths_s(steps)
    else:
        rows = rows.rename(columns={"actor": "device"})
        round_s = _round_lengths_s(name, rows, notes)
        turns = _turns_of_rows(name, rows)
    turns = turns.reindex(columns=["round", "device", "samples", *MEASURES])
    working = set(turns["device"])
    devices = tuple(device for device in read.devices if device in working)
    turns["device"] = pd.Index(devices).get_indexer(pd.Index(turns["device"]))
    if round_s.isna().all() and turns[list(MEASURES)].isna().all(axis=None):
        wanted = listing([*MEASURES, "round_s"])
        has = listing([*read.columns.used, *read.columns.ignored], 16)
        remedy = "name them so, or map them, as in `--column compute_s=train_time`"
        raise ValueError(f"{name} has no measurement that fedtempo knows: {wanted}. It has {has}; {remedy}")
    turns = without_false_zeros(turns, TIMES, notes)
    refuse_running_totals(name, turns, turns[list(TIMES)].sum(axis=1), round_s)
    if round_s.index.min() == 0:
        turns["round"] += 1
        round_s.index += 1
        notes.append("The log counts rounds from 0, so its round 0 is round 1 here.")
    turns = turns.sort_values(["round", "device"], kind="stable", ignore_index=True)
    return Log(name, devices, turns, round_s, read.columns, tuple(notes))


def _turns_of_rows(name: str, rows: pd.DataFrame) -> pd.DataFrame:
    """A phase without a start began as the one before it ended, and one without an end lasted until the next."""
    turns = rows.copy()
    edges_before = ["round_start_s", *(f"{phase}_end_s" for phase in PHASES[:-1])]
    edges_after = [*(f"{phase}_start_s" for phase in PHASES[1:]), None]
    for phase, before, after in zip(PHASES, edges_before, edges_after, strict=True):
        start_s = _first_of(rows, f"{phase}_start_s", before)
        end_s = _first_of(rows, f"{phase}_end_s", after)
        if f"{phase}_s" not in rows and start_s is not None and end_s is not None:
            turns[f"{phase}_s"] = end_s - start_s
            _refuse_backwards(name, phase, turns[f"{phase}_s"], rows["round"])
    measured = turns.reindex(columns=list(MEASURES)).notna().any(axis=1)
    if "device" not in rows:
        if measured.any():
            raise ValueError(f"{name} does not say whose each row is; add a column `device`, or map one to it")
        return pd.DataFrame({"round": np.empty(0, np.int64)})
    named = turns["device"] != ""
    # Beside devices that were measured, one that never was is the server.
    is_device = turns["device"].isin(turns.loc[measured, "device"]) | (not measured.any())
    return turns[named & is_device]


def _first_of(rows: pd.DataFrame, *names: str | None) -> Any:
    return next((rows[name] for name in names if name in rows), None)


def _refuse_backwards(name: str, what: str, lengths_s: "pd.Series[float]", rounds: Any) -> None:
    backwards = np.asarray(rounds)[(lengths_s < 0).to_numpy()]
    if len(backwards):
        remedy = "check that the two times are from one clock, and that the log holds one run"
        raise ValueError(f"{name}: in round {backwards[0]}, a {what} ends before it starts; {remedy}")


def _round_lengths_s(name: str, rows: pd.DataFrame, notes: list[str]) -> "pd.Series[float]":
    by_round = rows.groupby("round")
    if "round_s" in rows:
        longest_s = by_round["round_s"].max()
        if (by_round["round_s"].min() < longest_s * (1 - _ROUNDING)).any():
            notes.append("The rows of a round differ in `round_s`, so the longest is taken.")
        return longest_s
    start = _first_of(rows, "round_start_s", "download_start_s")
    end = _first_of(rows, "round_end_s", "upload_end_s")
    unknown_s = pd.Series(np.nan, by_round.size().index)
    starts_s = unknown_s if start is None else start.groupby(rows["round"]).min()
    ends_s = unknown_s if end is None else end.groupby(rows["round"]).max()
    last_ends_s = ends_s.reindex(ends_s.index - 1).to_numpy()
    lengths_s = from_start_to_start_s(starts_s, ends_s).fillna(ends_s - last_ends_s)
    _refuse_backwards(name, "round", lengths_s, lengths_s.index)
    return lengths_s

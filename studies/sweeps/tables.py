"""A sweep's tables, from the records of its runs. Rows are in the order of the points, then of the seeds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Floats, Ints
from ..statistics import QUANTILES, UNKNOWN, Estimate, heavy_tails, mean_of, quantiles_of, share_of
from .jobs import RunRecord
from .points import CASE, Design

_NOT_METRICS = ("format", "seed")


def tables(design: Design, records: Sequence[RunRecord]) -> dict[str, pd.DataFrame]:
    """Return `runs`, `rounds`, `summary` and `expectations`, by name."""
    labels = pd.DataFrame([point.labels for point in design.points], index=range(len(design.points)))
    for key in labels:
        if labels[key].dtype == object:  # numbers among words
            labels[key] = labels[key].map(str)
    repeats = len(design.seeds)
    point_and_seed = labels.loc[labels.index.repeat(repeats)].reset_index(drop=True)
    point_and_seed["seed"] = list(design.seeds) * len(labels)
    names = dict.fromkeys(name for record in records for name in record.summary if name not in point_and_seed)
    scalars = {name: _column([record.summary.get(name) for record in records]) for name in names}
    errors = pd.Series([record.error for record in records], dtype="string")
    runs = pd.concat([point_and_seed, pd.DataFrame(scalars | {"error": errors})], axis=1)
    baselines = np.full(len(labels), design.baseline)
    if design.at_equal_values:
        per_case = len(labels) // labels[CASE].nunique()  # each case has the same values, in the same order
        baselines = design.baseline + np.arange(len(labels)) % per_case
    return {
        "runs": runs,
        "rounds": _rounds(point_and_seed, records),
        "summary": pd.concat([labels, _summary(runs[[*names, "error"]], repeats, baselines)], axis=1),
        "expectations": _expectations(labels, design, records),
    }


def _column(values: list[Any]) -> "pd.Series[Any]":
    """Flags and counts keep their type where some runs lack them."""
    kinds = {type(value) for value in values if value is not None}
    if None in values and kinds in ({bool}, {int}):
        return pd.Series(values, dtype="boolean" if kinds == {bool} else "Int64")
    return pd.Series(values, dtype=None if kinds else float)


def _rounds(point_and_seed: pd.DataFrame, records: Sequence[RunRecord]) -> pd.DataFrame:
    """A column that only some runs have is NaN in the others."""
    counts = [len(record.rounds.get("round", ())) for record in records]
    played = [(record.rounds, count) for record, count in zip(records, counts, strict=True) if count]
    names = dict.fromkeys(name for rounds, _ in played for name in rounds)
    columns = {}
    for name in names:
        of_each_run = [rounds[name] if name in rounds else np.full(count, np.nan) for rounds, count in played]
        columns[name] = np.concatenate(of_each_run)
    labels = point_and_seed.loc[point_and_seed.index.repeat(counts)].reset_index(drop=True)
    return pd.concat([labels, pd.DataFrame(columns)], axis=1)


def _summary(runs: pd.DataFrame, repeats: int, baselines: Ints) -> pd.DataFrame:
    """Means are over the runs that finished, and differences over the seeds that finished at both points."""
    finished = runs["error"].isna().to_numpy().reshape(-1, repeats)  # by point and seed, as `values` below
    columns: dict[str, Any] = {"runs": finished.sum(axis=1), "failed": (~finished).sum(axis=1)}
    columns["baseline_row"] = baselines
    metrics = runs.select_dtypes(["number", "bool"]).columns.drop(list(_NOT_METRICS), errors="ignore")
    for metric in metrics:
        values = runs[metric].to_numpy(float, na_value=np.nan).reshape(-1, repeats)
        samples = [row[kept] for row, kept in zip(values, finished, strict=True)]
        if metric == "expectations_met":  # a run that failed met nothing
            means = [_share(sample, repeats) for sample in samples]
        elif pd.api.types.is_bool_dtype(runs[metric]):
            means = [_share(sample, len(sample)) for sample in samples]
        else:
            means = [mean_of(sample) for sample in samples]
        paired = zip(values - values[baselines], finished & finished[baselines], strict=True)
        differences = [mean_of(row[kept]) for row, kept in paired]
        estimates = np.hstack([means, differences])
        parts = ("mean", "low", "high", "diff", "diff_low", "diff_high")
        columns |= {f"{metric}_{part}": column for part, column in zip(parts, estimates.T, strict=True)}
        if not pd.api.types.is_bool_dtype(runs[metric]):
            quantiles = zip(QUANTILES, quantiles_of(samples).T, strict=True)
            columns |= {f"{metric}_{part}": column for part, column in quantiles}
            columns[f"{metric}_heavy_tail"] = heavy_tails(samples)
    return pd.DataFrame(columns)


def _share(flags: Floats, count: int) -> Estimate:
    """As with a mean, a missing value leaves no estimate."""
    return share_of(int(flags.sum()), count) if count and not np.isnan(flags).any() else UNKNOWN


def _expectations(labels: pd.DataFrame, design: Design, records: Sequence[RunRecord]) -> pd.DataFrame:
    repeats = len(design.seeds)
    rows = []
    point_of_row = []
    for index, point in enumerate(design.points):
        runs = list(zip(design.seeds, records[index * repeats : (index + 1) * repeats], strict=True))
        for bound, expectation in enumerate(point.scenario.bounds_on_run):
            missed = [(seed, record) for seed, record in runs if record.breaks(bound)]
            first_breach = None
            if missed:
                seed, record = missed[0]
                first_breach = f"seed {seed}: {record.error or record.verdicts[bound].finding}"
            met = repeats - len(missed)
            rows.append((str(expectation), repeats, met, *share_of(met, repeats), first_breach))
            point_of_row.append(index)
    table = pd.DataFrame(rows, columns=["expectation", "runs", "met", "probability", "low", "high", "first_breach"])
    return pd.concat([labels.loc[point_of_row].reset_index(drop=True), table], axis=1)

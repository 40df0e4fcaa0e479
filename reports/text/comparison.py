"""What a sweep comes to, in sentences and short tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...core.arrays import Bools, Floats
from ...core.errors import FedtempoError, quoted, suggest
from ...studies.statistics import heavy_tails, quantiles_of
from ...studies.sweeps.points import CASE
from ...studies.sweeps.result import Sweep
from .point_names import in_quotes, point_names
from .ranking import change_text, difference, mean_text, ranking
from .rounding import alike
from .wording import Sheet, amount, count, heading_of, network_as, sheet, span, title

# The numbers that a sweep is usually about, in order. `accuracy` stands for its task's leading metric.
_LEADING = (
    "cost_to_target",
    "time_to_target_s",
    "target_reached",
    "duration_s",
    "accuracy",
    "total_utility",
    "owner_utility",
    "owner_cost",
    "energy_j",
    "late_updates",
)
_MOST_METRICS = 3
_HEAVY_MARK = "(!) "
_Column = tuple[str, list[str]]  # a header, and its cells


def about(sweep: Sweep) -> str:
    points = len(sweep.summary)
    models = sweep.runs["network_model"].dropna() if "network_model" in sweep.runs else ["flows"]
    return f"{count(points, 'point')}, {count(len(sweep.runs) // points, 'seed')} each, {network_as(models)}"


def leading_metrics(sweep: Sweep, asked: Sequence[str] = ()) -> list[str]:
    """Return the metrics that were asked for, or else the first few that differ between runs."""
    for name in asked:
        if name not in sweep.metrics:
            raise FedtempoError(f"This sweep has no metric {quoted(name)}; {suggest(name, sweep.metrics)}")
    if asked:
        return list(dict.fromkeys(asked))
    usual = [sweep.leading_metric if name == "accuracy" else name for name in _LEADING]
    known = [name for name in usual if name in sweep.metrics]
    varying = [name for name in known if not alike(over_runs(sweep, name))]
    return varying[:_MOST_METRICS] or [name for name in known if name in ("duration_s", "energy_j")]


def over_runs(sweep: Sweep, metric: str) -> Floats:
    """Return a metric of each run that finished, with NaN where it has none."""
    return sweep.runs.loc[sweep.runs["error"].isna(), metric].to_numpy(float, na_value=np.nan)


def answer(sweep: Sweep, metrics: Sequence[str]) -> list[str]:
    sentences = [ranking(sweep, metric, with_baseline=metric == metrics[0]) for metric in metrics[:2]]
    sentences += [warning for metric in metrics if (warning := tail_warning(sweep, metric))]
    failed = len(sweep.failed)
    if failed:
        others = "; means are over the others" if failed < len(sweep.runs) else ""
        sentences.append(f"{failed:,} of {count(len(sweep.runs), 'run')} failed{others}.")
    return [*sentences, *extrapolation(sweep)]


def _is_share_of_runs(sweep: Sweep, metric: str) -> bool:
    return pd.api.types.is_bool_dtype(sweep.runs[metric])


def _heavy(sweep: Sweep, metric: str) -> Bools:
    return heavy_tails(sweep.samples(metric)) & (not _is_share_of_runs(sweep, metric))


def tail_warning(sweep: Sweep, metric: str) -> str:
    """Say so if some point's mean hangs on a few runs."""
    points = np.flatnonzero(_heavy(sweep, metric))
    if not len(points):
        return ""
    values = sweep.samples(metric)[points[0]]
    median = np.median(values)
    furthest = values[np.abs(values - median).argmax()]
    where = f" at {in_quotes(point_names(sweep)[points[0]])}" if len(sweep.summary) > 1 else ""
    others = f", and so it is at {count(len(points) - 1, 'other point')}" if len(points) > 1 else ""
    evidence = f"one run has {amount(metric, furthest, 3)}, against a median of {amount(metric, median, 3)}"
    return f"The tail of the {title(metric)} is too heavy for a mean{where} ({evidence}){others}. Go by the medians."


def extrapolation(sweep: Sweep) -> list[str]:
    """Say so if some runs have another workload than the scenario was calibrated on."""
    notices = sweep.runs["extrapolating"].dropna() if "extrapolating" in sweep.runs else ()
    if not len(notices):
        return []
    return [f"In {len(notices):,} of {count(len(sweep.runs), 'run')}: {next(iter(notices))}"]


def _difference_text(sweep: Sweep, metric: str, point: int) -> str:
    baseline = sweep.baselines[point]
    if point == baseline:
        return "baseline"
    mean, _, high = difference(sweep, metric, point, baseline)
    return ("+" if mean > 0 else "") + change_text(metric, mean, high - mean)


def _mean_columns(sweep: Sweep, metric: str, most: int) -> list[_Column]:
    rows = sweep.summary.head(most).filter(like=metric).to_dict("records")
    marks = np.where(_heavy(sweep, metric), _HEAVY_MARK, "")
    columns = [(heading_of(metric), [mark + mean_text(metric, row) for row, mark in zip(rows, marks, strict=False)])]
    if len(sweep.summary) > 1:
        columns.append(("Difference", [_difference_text(sweep, metric, point) for point in range(len(rows))]))
    return columns


def _quantile_columns(sweep: Sweep, metric: str, most: int) -> list[_Column]:
    """Return the medians and the middle 80%; nothing if the seeds make no difference."""
    samples = sweep.samples(metric)[:most]
    quantiles = quantiles_of(samples)
    known = [sample for sample, row in zip(samples, quantiles, strict=True) if np.isfinite(row).all()]
    if _is_share_of_runs(sweep, metric) or all(map(alike, known)):
        return []
    medians = [amount(metric, median) for median in quantiles[:, 1]]
    ranges = [span(metric, low, high) for low, _, high in quantiles]
    return [(f"Median {title(metric)}", medians), ("10% to 90%", ranges)]


def _by_point(sweep: Sweep, numbers: list[_Column], most: int) -> Sheet:
    shown = sweep.summary.head(most)
    columns = [(key, [str(value) for value in shown[key]]) for key in sweep.keys]
    if len(sweep.failed):
        columns.append(("Failed", [f"{failed:,}" for failed in shown["failed"]]))
    headers, cells = zip(*columns, *numbers, strict=True)
    numeric = [column >= len(sweep.keys) for column in range(len(headers))]
    return Sheet(headers, list(zip(*cells, strict=True)), len(sweep.summary), numeric)


def points(sweep: Sweep, metrics: Sequence[str], most: int) -> Sheet:
    """Return each point's means, and its paired differences from its baseline."""
    return _by_point(sweep, [column for metric in metrics for column in _mean_columns(sweep, metric, most)], most)


def quantiles(sweep: Sweep, metrics: Sequence[str], most: int) -> Sheet | None:
    """Return each point's medians and quantiles; None if no metric differs between seeds."""
    numbers = [column for metric in metrics for column in _quantile_columns(sweep, metric, most)]
    return _by_point(sweep, numbers, most) if numbers else None


def of_metric(sweep: Sweep, metric: str, most: int) -> Sheet:
    """Return all that `points` and `quantiles` have of one metric."""
    return _by_point(sweep, _mean_columns(sweep, metric, most) + _quantile_columns(sweep, metric, most), most)


def baseline_name(sweep: Sweep) -> str:
    """Say what differences are taken from."""
    if len(set(sweep.baselines)) > 1:
        return f"{in_quotes(str(sweep.summary[CASE].iloc[sweep.baseline]))} at the same values"
    return in_quotes(point_names(sweep)[sweep.baseline])


def legend(sweep: Sweep, metrics: Sequence[str]) -> str:
    repeated = len(sweep.runs) > len(sweep.summary)
    parts = ["Means with 95% intervals."]
    if not repeated:
        parts = ["One seed a point, so there are no intervals; --repeats N gives them."]
    if len(sweep.summary) > 1:
        parts.append(f"Differences are from {baseline_name(sweep)}{', seed by seed' if repeated else ''}.")
    if any(_heavy(sweep, metric).any() for metric in metrics):
        parts.append(f"{_HEAVY_MARK}marks a tail that is too heavy for a mean.")
    return " ".join(parts)


def chances(sweep: Sweep, most: int) -> Sheet:
    """Return the probability of meeting each bound at each point."""
    table = sweep.expectations
    shown = table[[*sweep.keys, "expectation"]].assign(
        met=[f"{met:,} of {runs:,}" for met, runs in zip(table["met"], table["runs"], strict=True)],
        probability=[chance(*row) for row in table[["probability", "low", "high"]].to_numpy()],
    )
    return sheet(shown, most, sweep.keys)


def chance(share: float, low: float, high: float) -> str:
    return f"{share:.1%} ({low:.1%} to {high:.1%})"


def first_breach(sweep: Sweep) -> str:
    missed = sweep.expectations[sweep.expectations["first_breach"].notna()].head(1)
    place = f"{sweep.titles(missed)[0]}, " if sweep.keys else ""
    return f"{missed['expectation'].iloc[0]}. First at {place}{missed['first_breach'].iloc[0]}"

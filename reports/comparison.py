"""What a sweep comes to, in sentences and short tables."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.errors import FedtempoError, quoted, suggest
from ..studies.sweeps.points import CASE
from ..studies.sweeps.result import Sweep
from .wording import Sheet, amount, count, is_share, sheet, spread, title

# The numbers that a sweep is usually about, in order, and whether more is better.
_LEADING = {
    "time_to_target_s": False,
    "target_reached": True,
    "duration_s": False,
    "accuracy": True,
    "total_utility": True,
    "owner_utility": True,
    "energy_j": False,
    "late_updates": False,
}
_MOST_METRICS = 3


def about(sweep: Sweep) -> str:
    points = len(sweep.summary)
    return f"{count(points, 'point')}, {count(len(sweep.runs) // points, 'seed')} each"


def leading_metrics(sweep: Sweep, asked: Sequence[str] = ()) -> list[str]:
    """Return the metrics that were asked for, or else the first few that differ between runs."""
    for name in asked:
        if name not in sweep.metrics:
            raise FedtempoError(f"This sweep has no metric {quoted(name)}; {suggest(name, sweep.metrics)}")
    known = [name for name in _LEADING if name in sweep.metrics]
    values = {name: sweep.runs.loc[sweep.runs["error"].isna(), name].to_numpy(float, na_value=np.nan) for name in known}
    varying = [name for name in known if not np.allclose(values[name], values[name][0], 1e-9, 0, equal_nan=True)]
    return list(asked) or varying[:_MOST_METRICS] or [name for name in known if name in ("duration_s", "energy_j")]


def answer(sweep: Sweep, metrics: Sequence[str]) -> list[str]:
    sentences = [_best(sweep, metric, in_full=metric == metrics[0]) for metric in metrics[:2]]
    if failed := len(sweep.failed):
        sentences.append(f"{failed:,} of {count(len(sweep.runs), 'run')} failed; means are over the others.")
    return sentences


def point_names(sweep: Sweep) -> list[str]:
    """Return a short name for each point: its values, with the key's last part before a bare number."""

    def short(key: str, value: Any) -> str:
        bare = key == CASE or (isinstance(value, str) and value not in ("true", "false", "null"))
        return str(value) if bare else f"{key.rpartition('.')[2]}={value}"

    rows = zip(*(sweep.summary[key] for key in sweep.keys), strict=True)
    return [", ".join(map(short, sweep.keys, row)) for row in rows] or [sweep.name]


def _best(sweep: Sweep, metric: str, in_full: bool) -> str:
    means, name = sweep.summary[f"{metric}_mean"], title(metric)
    if means.isna().all():
        return f"No point has a mean {name}, as some runs at each have none."
    if len(means) == 1:
        return f"The {name} is {_estimate(metric, sweep.summary.iloc[0])}."
    if means.notna().all() and np.allclose(means, means.iloc[0], 1e-9, 0):
        return f"The {name} is {amount(metric, means.iloc[0])} at every point."
    more = _LEADING.get(metric, is_share(metric) or "utility" in metric)
    best, *others = means.dropna().sort_values(ascending=not more, kind="stable").index
    names = [f"\N{LEFT DOUBLE QUOTATION MARK}{each}\N{RIGHT DOUBLE QUOTATION MARK}" for each in point_names(sweep)]
    sentence = f"{names[best]} has the {'highest' if more else 'lowest'} {name}, {amount(metric, means[best])}"
    margins = []
    for other in dict.fromkeys([*others[:1], *[sweep.baseline] * (in_full and sweep.baseline in others)]):
        mean, low, high = sweep.difference(metric, best, other)
        margin = f"{_change(metric, abs(mean), high - mean)} {'more' if mean > 0 else 'less'} than {names[other]}"
        margin += " (which may be chance)" * (low <= 0 <= high)
        margins += [] if math.isnan(mean) else [margin if mean or high else f"the same as {names[other]}"]
    return f"{sentence}: {', and '.join(margins)}." if margins else f"{sentence}."


def _change(metric: str, value: float, half: float) -> str:
    return spread(metric, value, half, 3).replace("%", " points")


def _estimate(metric: str, row: Any) -> str:
    mean, low, high = (float(row[f"{metric}_{part}"]) for part in ("mean", "low", "high"))
    if high > low and abs(high + low - 2 * mean) > 1e-9 * (abs(high) + abs(low)):  # a share's interval is lopsided
        return f"{amount(metric, mean, 3)} ({amount(metric, low, 3)} to {amount(metric, high, 3)})"
    return spread(metric, mean, high - mean)


def _difference(metric: str, row: Any) -> str:
    mean, high = float(row[f"{metric}_diff"]), float(row[f"{metric}_diff_high"])
    return "+" * (mean > 0) + _change(metric, mean, high - mean)


def points(sweep: Sweep, metrics: Sequence[str], most: int) -> Sheet:
    """Return each point's means, and its paired differences from the baseline."""
    compared, failed = len(sweep.summary) > 1, bool(len(sweep.failed))
    headers = [*sweep.keys, *["Failed"] * failed]
    headers += [header for metric in metrics for header in [title(metric).capitalize(), *["Difference"] * compared]]
    rows = []
    for at, row in enumerate(sweep.summary.head(most).to_dict("records")):
        cells = [str(row[key]) for key in sweep.keys] + [f"{row['failed']:,}"] * failed
        for metric in metrics:
            cells += [
                _estimate(metric, row),
                *["baseline" if at == sweep.baseline else _difference(metric, row)] * compared,
            ]
        rows.append(cells)
    return Sheet(headers, rows, len(sweep.summary), [at >= len(sweep.keys) for at in range(len(headers))])


def legend(sweep: Sweep) -> str:
    if len(sweep.runs) == len(sweep.summary):
        return "One seed a point, so there are no intervals; --repeats N gives them."
    return "Means with 95% intervals." + " Differences are from the baseline, seed by seed." * (len(sweep.summary) > 1)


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
    place = f"{sweep.titles(missed)[0]}, " * bool(sweep.keys)
    return f"{missed['expectation'].iloc[0]}. First at {place}{missed['first_breach'].iloc[0]}"

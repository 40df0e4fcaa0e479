"""Which of a sweep's points is best, and by how much. Cases that are crossed with values compete at equal values."""

from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Bools, Floats, Ints
from ...core.schedule import SPREAD, of_devices
from ...studies.statistics import Estimate
from ...studies.sweeps.points import CASE
from ...studies.sweeps.result import Sweep
from .point_names import in_quotes, point_names, value_names
from .rounding import alike, negligible
from .wording import amount, count, spread, title

# More is better of every utility too, and a task says so of its own. Of all other metrics, less is better.
_MORE_IS_BETTER = ("target_reached", "expectations_met", "converged", "updates", "total_samples", "search_gain")
_DEVICE_ENERGIES = ("energy_j", "energy_to_target_j")
_COSTS_OF_ALL_ROUNDS = ("duration_s", "energy_j")
_MOST_NAMED = 3


def contests(sweep: Sweep) -> Ints:
    """Return the points that compete with each other, as rows: the cases at each set of values, or else all."""
    points = np.arange(len(sweep.summary))
    cases = sweep.summary[CASE].nunique() if CASE in sweep.keys else 1
    return points.reshape(cases, -1).T if cases > 1 else points[None]


def difference(sweep: Sweep, metric: str, point: int, other: int) -> Estimate:
    """Return one point's metric less another's, seed by seed. A mean or a width that is only rounding is zero."""
    mean, _, high = sweep.difference(metric, point, other)
    size = sweep.summary[f"{metric}_mean"].iloc[[point, other]].abs().max()
    half = 0.0 if negligible(high - mean, size) else high - mean
    mean = 0.0 if negligible(mean, size) else mean
    return Estimate(mean, mean - half, mean + half)


def left_out(sweep: Sweep, metric: str) -> dict[str, Bools]:
    """Return the points whose mean cannot be ranked, by the reason, in words that follow their names."""
    failed = sweep.runs["error"].notna().to_numpy().reshape(len(sweep.summary), -1)
    means = sweep.summary[f"{metric}_mean"].to_numpy(float)
    reasons = {
        # The runs that fail are often the worst. A seed that fails everywhere favours no point.
        "where runs failed": (failed & ~failed.all(axis=0)).any(axis=1),
        f"where runs have no {title(metric)}": np.isnan(means),
    }
    if metric in _DEVICE_ENERGIES and (means > 0).any():
        reasons["where devices draw no power"] = means == 0
    if metric in _COSTS_OF_ALL_ROUNDS and "ended_early" in sweep.metrics:
        early = sweep.summary["ended_early_mean"].to_numpy(float) > 0
        # Where all did, they still compare if they got equally far.
        is_even = early.all() & (sweep.summary["rounds_mean"].nunique() == 1)
        reasons["where runs ended early"] = early & ~is_even
    if metric in _COSTS_OF_ALL_ROUNDS and "updates" in sweep.metrics:
        no_updates = sweep.summary["updates_mean"].to_numpy(float) == 0
        reasons["where no update arrived"] = no_updates & ~no_updates.all()
    return reasons


def comparable(sweep: Sweep, metric: str) -> Bools:
    """Return which points can be ranked by a metric."""
    ranked: Bools = ~np.any(list(left_out(sweep, metric).values()), axis=0)
    return ranked


def _who_is_left_out(sweep: Sweep, metric: str) -> str:
    unsaid = np.ones(len(sweep.summary), bool)
    clauses = []
    for reason, applies in left_out(sweep, metric).items():
        named = np.flatnonzero(applies & unsaid)
        if len(named):
            who = in_quotes(point_names(sweep)[named[0]]) if len(named) == 1 else count(len(named), "point")
            clauses.append(f"{who}, {reason}")
        unsaid &= ~applies
    return ", and ".join(clauses)


def ranking(sweep: Sweep, metric: str, with_baseline: bool) -> str:
    """Say what a metric shows. It takes two points that can be ranked to name a winner."""
    means = sweep.summary[f"{metric}_mean"]
    name = title(metric)
    if means.isna().all():
        return f"No point has a mean {name}, as some runs at each have none."
    if len(means) == 1:
        return f"The {name} is {mean_text(metric, sweep.summary.iloc[0])}."
    ranked = comparable(sweep, metric)
    if ranked[contests(sweep)].sum(axis=1).max() < 2:
        return f"The {name} ranks nothing, as it cannot be compared at {_who_is_left_out(sweep, metric)}."
    if len(contests(sweep)) > 1:
        sentence = _best_case(sweep, metric, means.where(ranked).to_numpy(float), with_baseline)
    else:
        sentence = _best(sweep, metric, means[ranked], with_baseline)
    return sentence if ranked.all() else f"{sentence} That leaves out {_who_is_left_out(sweep, metric)}."


def _best(sweep: Sweep, metric: str, means: "pd.Series[float]", with_baseline: bool) -> str:
    """Name the best of these points, and its margin over the next best."""
    name = title(metric)
    if alike(means.to_numpy(float)):
        return f"The {name} is {amount(metric, means.iloc[0])} at every point."
    more_is_better = _more_is_better(sweep, metric)
    best, *others = means.sort_values(ascending=not more_is_better, kind="stable").index
    rivals = others[:1]
    if with_baseline and sweep.baseline in others[1:]:
        rivals.append(sweep.baseline)
    names = [in_quotes(each) for each in point_names(sweep)]
    extreme = "highest" if more_is_better else "lowest"
    sentence = f"{names[best]} has the {extreme} {name}, {amount(metric, means[best])}"
    gaps = {rival: difference(sweep, metric, best, rival) for rival in rivals}
    margins = [_margin(metric, gap, names[rival]) for rival, gap in gaps.items()]
    return f"{sentence}: {', and '.join(margins)}."


def _best_case(sweep: Sweep, metric: str, means: Floats, with_baseline: bool) -> str:
    """Name the best case at equal values. `means` is NaN at the points that cannot be ranked."""
    every = contests(sweep)
    points = every[np.isfinite(means[every]).sum(axis=1) > 1]  # by values and case
    more_is_better = _more_is_better(sweep, metric)
    costs = -means[points] if more_is_better else means[points]
    least = np.nanmin(costs, axis=1, keepdims=True)
    is_best = negligible(costs - least, least)
    name = title(metric)
    if (is_best | np.isnan(costs)).all():
        return f"At equal values, the {name} is the same in every case."
    cases = [in_quotes(str(case)) for case in sweep.summary[CASE].iloc[every[0]]]
    extreme = "highest" if more_is_better else "lowest"
    if not is_best.all(axis=0).any():
        return f"The best case depends on the values: the {name} is {extreme} {_winners(sweep, metric, points, costs)}."

    best = int(is_best.all(axis=0).argmax())
    behind = pd.DataFrame(costs - least).mean().drop(best).dropna().sort_values(kind="stable")
    rivals = list(behind.index[:1])
    baseline_case = sweep.baseline // len(every)
    if with_baseline and baseline_case in behind.index[1:]:
        rivals.append(baseline_case)
    margins = []
    for rival in rivals:
        pairs = points[np.isfinite(costs[:, rival])][:, [best, rival]]
        margins.append(_margins(sweep, metric, pairs, cases[rival]))
    where = "every value" if len(points) == len(every) else f"{len(points):,} of {len(every):,} values"
    return f"{cases[best]} has the {extreme} {name} at {where}: {', and '.join(margins)}."


def _margins(sweep: Sweep, metric: str, pairs: Ints, rival: str) -> str:
    """Give the least and the greatest margin of the first point in each pair over the second."""
    gaps = [difference(sweep, metric, best, other) for best, other in pairs]
    sizes = np.abs([gap.mean for gap in gaps])
    if alike(sizes):
        return _margin(metric, max(gaps, key=lambda gap: gap.high - gap.mean), rival)
    names = value_names(sweep)
    ends = []
    for index in (sizes.argmin(), sizes.argmax()):
        half = gaps[index].high - gaps[index].mean
        ends.append(f"{change_text(metric, sizes[index], half)} ({names[pairs[index, 0]]})")
    doubtful = sum(map(_may_be_chance, gaps))
    doubt = f" (which may be chance at {count(doubtful, 'value')})" if doubtful else ""
    return f"from {ends[0]} to {ends[1]} {'more' if gaps[sizes.argmax()].mean > 0 else 'less'} than {rival}{doubt}"


def _winners(sweep: Sweep, metric: str, points: Ints, costs: Floats) -> str:
    """Say at which values each case is best."""
    names = value_names(sweep)
    leaders = np.take_along_axis(points, np.argsort(costs, axis=1, kind="stable")[:, :2], axis=1)
    values_of: dict[str, list[str]] = {}
    doubtful = 0
    for best, second in leaders:
        gap = difference(sweep, metric, best, second)
        winner = in_quotes(str(sweep.summary[CASE].iloc[best])) if gap.mean else "several cases alike"
        values_of.setdefault(winner, []).append(names[best])
        doubtful += _may_be_chance(gap)
    clauses = [
        f"for {winner} at {' and '.join(values) if len(values) <= _MOST_NAMED else count(len(values), 'value')}"
        for winner, values in values_of.items()
    ]
    return ", and ".join(clauses) + (f" (which may be chance at {count(doubtful, 'value')})" if doubtful else "")


def _may_be_chance(gap: Estimate) -> bool:
    return gap.low <= 0 <= gap.high and gap.low < gap.high


def _more_is_better(sweep: Sweep, metric: str) -> bool:
    for name, better in sweep.test_metrics.items():
        if metric in (name, *(of_devices(name, statistic) for statistic in SPREAD if statistic != "std")):
            return better == "higher"
    return metric in _MORE_IS_BETTER or "utility" in metric


def _margin(metric: str, gap: Estimate, rival: str) -> str:
    if gap.mean == 0 and not gap.high > 0:  # with one seed there is no interval
        return f"the same as {rival}"
    doubt = " (which may be chance)" if _may_be_chance(gap) else ""
    size = change_text(metric, abs(gap.mean), gap.high - gap.mean)
    return f"{size} {'more' if gap.mean > 0 else 'less'} than {rival}{doubt}"


def change_text(metric: str, value: float, half: float) -> str:
    return spread(metric, value, half, 3).replace("%", " points")


def mean_text(metric: str, row: Any) -> str:
    mean = float(row[f"{metric}_mean"])
    low = float(row[f"{metric}_low"])
    high = float(row[f"{metric}_high"])
    if high > low and not negligible(high + low - 2 * mean, abs(high) + abs(low)):  # a share's interval is lopsided
        return f"{amount(metric, mean, 3)} ({amount(metric, low, 3)} to {amount(metric, high, 3)})"
    return spread(metric, mean, high - mean)

"""The part of a step log that a timeline has room for. The rounds and devices that a report blames are always in it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...core.arrays import Bools, Floats, Ints
from ...studies.results.recorded import Recorded
from .axes import evenly

MOST_BARS = 5000
_MOST_DEVICES = 24
_MOST_OTHERS = 6
_MOST_ROUNDS = 1000
_FIRST_ROUNDS = 3
JOINED = "many steps"


class Excerpt(NamedTuple):
    """`spans` has each round's `start_s` and `end_s`, and whether it is `kept`. What follows the last is round 0.

    A bar's `lane` is its row of the chart: its actor, or None for the critical path.
    """

    actors: list[str]
    spans: pd.DataFrame
    bars: pd.DataFrame


def excerpt(run: Recorded, rounds: Sequence[int], devices: Sequence[str]) -> Excerpt:
    """Return these rounds and devices, and as many others as fit."""
    steps = run.steps
    path = run.explanation.path
    assert steps is not None
    assert path is not None
    bounds_s = np.array([0.0, *run.rounds["end_s"], run.summary["duration_s"]])
    spans = pd.DataFrame({"round": [*run.rounds["round"], 0], "start_s": bounds_s[:-1], "end_s": bounds_s[1:]})
    is_wanted = spans["round"].isin(rounds).to_numpy() | (spans.index == 0)

    actors = _actors(run, steps, path, rounds, devices)
    steps = steps[steps["actor"].isin(actors) & (steps["end_s"] > steps["start_s"])]
    bars = pd.concat([path.assign(lane=None), steps.assign(lane=steps["actor"].astype(object))])
    bars = bars.astype(dict.fromkeys(["actor", "kind", "state"], object)).sort_values("start_s", kind="stable")
    first, last = _spans_touched(bars, bounds_s)
    kept = _kept(np.bincount(first, minlength=len(spans)), is_wanted)
    kept_before = np.append(0, kept.cumsum())
    bars = bars.assign(span=first)[kept_before[last + 1] > kept_before[first]]
    return Excerpt(actors, spans.assign(kept=kept), _within_limit(bars.reset_index(drop=True)))


def _actors(
    run: Recorded, steps: pd.DataFrame, path: pd.DataFrame, rounds: Sequence[int], devices: Sequence[str]
) -> list[str]:
    """Return edges and flows, then devices: the blamed, those on the critical path, and an even sample."""
    names = run.devices["device"]
    path = path.iloc[np.argsort(~path["round"].isin(rounds).to_numpy(), kind="stable")]
    critical = path.loc[path["device"] >= 0, "device"].unique()[: _MOST_DEVICES * 2 // 3]
    chosen = np.flatnonzero(names.isin(devices))
    of_devices = steps["device"] >= 0
    in_view = of_devices & (steps["round"].isin(rounds) | (steps["round"] <= _FIRST_ROUNDS))
    active = [np.flatnonzero(np.bincount(steps.loc[rows, "device"])) for rows in (in_view, of_devices)]
    for candidates in (critical, *active):
        new = candidates[~np.isin(candidates, chosen)]
        room = max(_MOST_DEVICES - len(chosen), 0)
        chosen = np.append(chosen, new[:room] if candidates is critical else new[evenly(len(new), room)])
    others = [
        *path.loc[path["device"] < 0, "actor"].dropna().unique(),
        *sorted(steps.loc[~of_devices, "actor"].unique()),
    ]
    return [*sorted(list(dict.fromkeys(others))[:_MOST_OTHERS]), *names.iloc[np.sort(chosen)]]


def _spans_touched(bars: pd.DataFrame, bounds_s: Floats) -> tuple[Ints, Ints]:
    """Return the first and the last span that each bar lasts in."""
    first = np.searchsorted(bounds_s[1:-1], bars["start_s"], "right")
    return first, np.maximum(np.searchsorted(bounds_s[1:-1], bars["end_s"], "left"), first)


def _kept(bar_counts: Ints, is_wanted: Bools) -> Bools:
    """Return the wanted spans, and the first of the others while their bars fit."""
    fits = np.where(is_wanted, 0, bar_counts).cumsum() <= MOST_BARS - bar_counts[is_wanted].sum()
    kept: Bools = is_wanted | (fits & (np.arange(len(fits)) < _MOST_ROUNDS))
    return kept


def _within_limit(bars: pd.DataFrame) -> pd.DataFrame:
    """If there are too many, keep the first and last bars of each lane in each round, and join those between."""
    if len(bars) <= MOST_BARS:
        return bars
    in_round = bars.groupby(["lane", "span"], dropna=False)
    limits = np.arange(1, MOST_BARS)
    sizes, repeats = np.unique(in_round.size(), return_counts=True)
    totals = (np.minimum(sizes, 2 * limits[:, None] + 1) * repeats).sum(axis=1)
    at_each_end = limits[totals <= MOST_BARS].max(initial=1)
    is_between = (in_round.cumcount() >= at_each_end) & (in_round.cumcount(ascending=False) >= at_each_end)
    is_between &= in_round["start_s"].transform("size") > 2 * at_each_end + 1
    between = bars[is_between].groupby(["lane", "span"], dropna=False)
    joined = between.agg(start_s=("start_s", "min"), end_s=("end_s", "max"), round=("round", "first"))
    joined = joined.assign(kind=between.size().map("{:,} steps".format), state=JOINED, finished=True).reset_index()
    fewer: pd.DataFrame = pd.concat([bars[~is_between], joined.assign(actor=joined["lane"])], ignore_index=True)
    return fewer

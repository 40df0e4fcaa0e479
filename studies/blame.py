"""Finds the round and the device behind a breach, from the step log."""

from bisect import bisect_left
from dataclasses import replace

import numpy as np
import pandas as pd

from ..core.arrays import Floats
from ..scenarios.expectations import Expectation
from .recorded import Recorded
from .steps import BUSY
from .verdicts import Verdict, widened

_TIMES = ("duration_s", "round_s", "end_s", "time_to_target_s")
_BITS = {"sent_bits": "transmit", "received_bits": "receive"}


def blamed(run: Recorded, expectation: Expectation, verdict: Verdict) -> Verdict:
    """Return a breach's verdict with the round and the device that its own table does not show."""
    metric, most = (
        expectation.metric.replace("energy_to_target", "energy"),
        widened(expectation, run.summary["duration_s"])[1],
    )
    if verdict.value is None or verdict.value <= most or run.rounds.empty:
        return verdict  # only what grows over the run has a moment at which it goes wrong
    if run.steps is None:
        return replace(verdict, found=f"{verdict.found} (`record: events` would say more of who and when)")
    if metric in _TIMES:
        return replace(verdict, device=_slowest(run, verdict.round))
    if metric not in run.devices or (used := _Usage(run, metric)).per_step is None:
        return verdict

    if expectation.scope == "device":
        suspects = (run.devices[metric] > most) & (run.devices["group"] == (expectation.group or run.devices["group"]))
        if used.after(used.rounds)[suspects].max() <= most:  # what the log does not show, such as a radio's tail
            return verdict
        at = _first(used, most, suspects.to_numpy())
        over = np.where(suspects, used.after(at + 1), -np.inf)
        return replace(verdict, round=at + 1, device=run.devices["device"].iloc[over.argmax()])
    if not verdict.round and used.after(used.rounds).sum() <= most:
        return verdict
    number = verdict.round or _first(used, most, None) + 1
    in_round = used.after(number) - used.after(number - 1)
    device = run.devices["device"].iloc[in_round.argmax()] if in_round.max() > 0 else None
    if device is None and metric == "late_updates":  # it was waited for, so no step was cut short
        device = _slowest(run, number)
    return replace(verdict, round=number, device=device)


def _slowest(run: Recorded, number: int | None) -> str | None:
    rounds = run.explanation.rounds
    assert rounds is not None
    names = rounds.loc[rounds["round"] == number, "closed_by" if "closed_by" in rounds else "device"].dropna()
    return next(iter(names), None)


def _first(used: "_Usage", most: float, suspects: np.ndarray | None) -> int:
    """Return the index of the first round after which one of the suspects, or else all together, used too much."""

    def passed(at: int) -> bool:
        so_far = used.after(at + 1)
        return bool((so_far.sum() if suspects is None else so_far[suspects].max()) > most)

    return bisect_left(range(used.rounds - 1), True, key=passed)


class _Usage:
    """A column of the devices' table, as it grew. It is a sum over steps, and a steady rate for the time between."""

    def __init__(self, run: Recorded, metric: str) -> None:
        assert run.steps is not None
        self._steps = steps = run.steps[run.steps["device"] >= 0]
        self._ends_s, self.rounds = np.append(0.0, run.rounds["end_s"]), len(run.rounds)
        self._per_s: Floats = np.zeros(len(run.devices))
        self._gradual = metric not in ("late_updates", "failed_updates", "rounds_joined")
        self.per_step: pd.Series[float] | pd.Series[bool] | None = None
        stem, _, unit = metric.rpartition("_")
        if metric in _BITS:
            self.per_step = steps["amount"] * (steps["state"] == _BITS[metric])
        elif metric in ("late_updates", "failed_updates"):
            # A deadline cuts a step short at an aggregation, and a failure does so at any other time.
            at_deadline = steps["end_s"].isin(run.aggregations["time_s"]) & (run.protocol.get("late") != "wait")
            counted = run.devices[metric].to_numpy()[steps["device"]] > 0
            self.per_step = ~steps["finished"] & counted & (at_deadline == (metric == "late_updates"))
        elif metric == "rounds_joined":
            self.per_step = ~steps.duplicated(["device", "round"])
        elif stem in (*BUSY, "idle", "energy"):
            rates = {
                state: (run.devices[f"{state}_{unit}"] / run.devices[f"{state}_s"])
                .replace(np.inf, 0)
                .fillna(0)
                .to_numpy()
                * (stem in (state, "energy"))
                for state in (*BUSY, "idle")
            }
            self._per_s = rates["idle"]
            extra = sum((rates[s] - rates["idle"])[steps["device"]] * (steps["state"] == s) for s in BUSY)
            self.per_step = extra * (steps["end_s"] - steps["start_s"])

    def after(self, number: int) -> Floats:
        """Return each device's total at the end of a round."""
        steps, now_s = self._steps, self._ends_s[number]
        done = (steps["end_s"] <= now_s) & (steps["round"] <= number)
        if self._gradual:
            done = ((now_s - steps["start_s"]) / (steps["end_s"] - steps["start_s"])).clip(0, 1).fillna(done * 1.0)
        totals: Floats = (
            np.bincount(steps["device"], done * 1.0 * self.per_step, len(self._per_s)) + self._per_s * now_s
        )
        return totals

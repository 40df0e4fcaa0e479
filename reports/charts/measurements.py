"""The charts that set measurements beside a simulation. None grows with the log."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from ...studies.measurements.comparison import Comparison
from ..text.measurements import NAMES
from .axes import evenly, fitted, unit_for
from .captions import WHOLE, name_tip, noted, number_tip
from .figures import COLOURS, INK, MUTED

_MOST_ROUNDS = 1000
_QUANTILES = 200
_MOST_DEVICES = 30
_SIDE = alt.Color(
    "side:N",
    scale=alt.Scale(domain=["measured", "simulated"], range=[INK, COLOURS[1]]),
    title=None,
)


def _timed_rounds(comparison: Comparison) -> pd.DataFrame:
    rounds = comparison.rounds
    return rounds[~rounds["outage"] & rounds["measured_s"].notna()]


def round_by_round(comparison: Comparison) -> Any:
    """Draw each round's length. An outage is a dashed line, as its length would flatten all the others."""
    rounds = _timed_rounds(comparison)
    cut = f"It shows {_MOST_ROUNDS:,} of {len(rounds):,} rounds, evenly spread." if len(rounds) > _MOST_ROUNDS else ""
    rounds = rounds.iloc[evenly(len(rounds), _MOST_ROUNDS)].rename(columns=lambda name: name.removesuffix("_s"))
    data = rounds.melt("round", ["measured", "simulated"], "side", "seconds").dropna()
    unit = unit_for("round_s", data["seconds"])
    data["value"] = data["seconds"] * unit.factor
    x = alt.X("round:Q", title="Round", scale=alt.Scale(zero=False, nice=False), axis=alt.Axis(tickMinStep=1))
    y = alt.Y("value:Q", title=unit.title, scale=fitted(data["value"]))
    lines = alt.Chart(data).mark_line(strokeWidth=1.3, point=len(rounds) <= 40).encode(x, y, _SIDE)
    lines = lines.encode(
        tooltip=[name_tip("side", "Side"), number_tip("round", "Round", WHOLE), number_tip("value", unit.title)]
    )
    outages = comparison.rounds.loc[comparison.rounds["outage"], ["round"]].head(_MOST_ROUNDS)
    rules = [alt.Chart(outages).mark_rule(color=MUTED, strokeDash=[3, 3]).encode(x)] if len(outages) else []
    dashed = "Dashed lines mark outages, which are set aside." if rules else ""
    return noted(alt.layer(lines, *rules, height=220), dashed, cut)


def distribution(comparison: Comparison, measure: str) -> Any:
    """Draw the share of rounds, or of turns, that took at most each time or energy."""
    if measure == "round_s":
        rounds = _timed_rounds(comparison)
        sides = {"measured": rounds["measured_s"], "simulated": rounds["simulated_s"]}
    else:
        sides = {"measured": comparison.measured[measure], "simulated": comparison.simulated[measure]}
    tables = []
    for side, values in sides.items():
        ordered = np.sort(values.dropna().to_numpy())
        ranks = evenly(len(ordered), _QUANTILES)
        shares = np.append(np.zeros(min(len(ranks), 1)), 100 * (ranks + 1) / max(len(ordered), 1))
        tables.append(pd.DataFrame({"side": side, "value": np.append(ordered[:1], ordered[ranks]), "share": shares}))
    data = pd.concat(tables)
    unit = unit_for(measure, data["value"], name=NAMES[measure])
    data["value"] *= unit.factor
    return (
        alt.Chart(data, height=190)
        .mark_line(interpolate="step-after")
        .encode(
            alt.X("value:Q", title=unit.title, scale=fitted(data["value"], padding=10)),
            alt.Y("share:Q", title=f"{'Rounds' if measure == 'round_s' else 'Turns'} at or below (%)"),
            _SIDE,
            order="share:Q",
        )
    )


def device_errors(comparison: Comparison) -> Any:
    """Draw each device's error of the mean in each measure."""
    table = comparison.devices.dropna(subset="mean_error")
    worst = table["mean_error"].abs().groupby(table["device"], sort=False).max()
    shown = worst.index if len(worst) <= _MOST_DEVICES else worst.nlargest(_MOST_DEVICES).index
    table = table[table["device"].isin(shown)]
    data = pd.DataFrame({"device": table["device"], "measure": table["measure"].map(NAMES)})
    data["error"] = (100 * table["mean_error"]).round(3)
    measures = [name for name in NAMES.values() if name in set(data["measure"])]
    colours = {"Download": COLOURS[2], "Compute": COLOURS[0], "Upload": COLOURS[1], "Energy": COLOURS[4]}
    reach = max(1.15 * data["error"].abs().max(), 1.0)
    x = alt.X("error:Q", title="Error of the mean (%)", scale=alt.Scale(domain=[-reach, reach]))
    legend = alt.Legend(title=None)
    points = (
        alt.Chart(data)
        .mark_point(size=70)
        .encode(
            x,
            alt.Y("device:N", title=None, sort=None, axis=alt.Axis(grid=True)),
            alt.Color(
                "measure:N", scale=alt.Scale(domain=measures, range=[colours[m] for m in measures]), legend=legend
            ),
            alt.Shape("measure:N", scale=alt.Scale(domain=measures), legend=legend),
            tooltip=[
                name_tip("device", "Device"),
                name_tip("measure", "Measure"),
                number_tip("error", "Error (%)", "+.1f"),
            ],
        )
    )
    zero = alt.Chart(pd.DataFrame({"error": [0]})).mark_rule(color=MUTED).encode(x)
    note = f"The {len(shown)} of {len(worst):,} devices with the largest errors." if len(shown) < len(worst) else ""
    return noted(alt.layer(zero, points, height=max(24 * len(shown), 72)), note)

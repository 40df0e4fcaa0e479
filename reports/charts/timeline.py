"""A run along its clock: some devices step by step, and all of them as shares."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import altair as alt
import numpy as np
import pandas as pd

from ...studies.analysis.critical_path import rounds_overlap
from ...studies.analysis.steps import BUSY, busy_states, seconds_between
from ...studies.results.recorded import Recorded
from ..text.wording import amount
from .captions import PRECISE, WHOLE, name_tip, noted, number_tip
from .excerpt import JOINED, Excerpt, excerpt
from .figures import COLOURS, GREY, INK, RULE
from .run_charts import STATE_COLOURS

_BARS_IN_VIEW = 60
_ROUNDS_IN_VIEW = 3
_BINS = 240
_ROUND_LANE = "Round"
_COLOURS = {state: STATE_COLOURS[state] for state in BUSY}
_COLOURS |= {"relay or server": COLOURS[3], "waiting": GREY, "cut short": INK, JOINED: COLOURS[8]}
# A span's label stands in the middle of the part that is in view, if it has room there.
_LEFT = "max(scale('x', datum.start), 0)"
_RIGHT = "min(scale('x', datum.end), width)"
_MIDDLE = f"({_LEFT} + {_RIGHT}) / 2"
_LABEL = f"{_RIGHT} - {_LEFT} > 6.5 * length(datum.label) + 4 ? datum.label : ''"


class Stop(NamedTuple):
    """A round that a reader can jump to, and the time to show for it."""

    round: int
    label: str
    from_s: float
    until_s: float


def _bars(found: Excerpt, path_label: str) -> pd.DataFrame:
    bars = found.bars
    state = bars["state"].replace("idle", "relay or server")
    state = state.where(~bars["kind"].isin(["queue", "contact"])).fillna("waiting")
    data = pd.DataFrame({"lane": bars["lane"].fillna(path_label), "who": bars["actor"], "step": bars["kind"]})
    data = data.fillna("-").assign(state=state.where(bars["finished"], "cut short"), round=bars["round"])
    return data.assign(start=bars["start_s"].round(9), end=bars["end_s"].round(9))


def _first_view_s(found: Excerpt, overlap: bool) -> float:
    """Return how much is shown before any zooming: a few rounds, or less if a lane would be crowded."""
    spans = found.spans
    crowded_s = found.bars.loc[found.bars.groupby("lane").cumcount() == _BARS_IN_VIEW, "start_s"]
    end_s = float(spans["end_s"].iloc[-1])
    joined_s = found.bars.loc[found.bars["state"] == JOINED, "start_s"]
    limits_s = [end_s, *crowded_s, *joined_s, *spans.loc[~spans["kept"], "start_s"]]
    if not overlap:
        limits_s.append(spans["end_s"].head(_ROUNDS_IN_VIEW).iloc[-1])
    return float(min(limits_s)) or end_s


def _draw_bars(data: pd.DataFrame, x: alt.X, y: alt.Y) -> Any:
    states = [name for name in _COLOURS if name in set(data["state"])]
    scale = alt.Scale(domain=states, range=[_COLOURS[name] for name in states])
    tooltip = [name_tip("who", "Who"), name_tip("step", "Step"), number_tip("round", "Round", WHOLE)]
    tooltip += [number_tip("start", "Start (s)", PRECISE), number_tip("length", "Length (s)")]
    chart = alt.Chart(data).transform_calculate(length="datum.end - datum.start").mark_bar(clip=True, cornerRadius=1)
    chart = chart.encode(x, y, alt.Color("state:N", scale=scale, title=None), x2="end:Q", tooltip=tooltip)
    # The wheel alone scrolls the page. A pinch on a touchpad arrives as the wheel with Ctrl.
    wheel = "wheel![event.ctrlKey || event.metaKey]"
    return chart.add_params(alt.selection_interval("zoom", bind="scales", encodings=["x"], zoom=wheel))


def _draw_rounds(spans: pd.DataFrame, x: alt.X, y: alt.Y, with_rules: bool) -> tuple[Any, list[Any]]:
    """Return the shading of the rounds that are left out, and the layers that number the others."""
    begins = spans["kept"] | spans["kept"].shift(fill_value=True)  # neighbours that are left out are one span
    data = spans.groupby(begins.cumsum()).agg({"start_s": "first", "end_s": "last", "round": "first", "kept": "first"})
    data = data.rename(columns={"start_s": "start", "end_s": "end"}).round(9)
    data = data.assign(label=data["round"].map(str).where(data["kept"], "left out"), lane=_ROUND_LANE)
    data = data[(data["round"] > 0) | ~data["kept"]]
    shading = alt.Chart(data[~data["kept"]]).mark_rect(clip=True, color=RULE, opacity=0.6).encode(x, x2="end:Q")
    base = alt.Chart(data)
    text = base.mark_text(x=alt.ExprRef(_MIDDLE), text=alt.ExprRef(_LABEL), color=INK)
    layers = [base.mark_bar(clip=True, color=RULE, stroke="white").encode(x, y, x2="end:Q"), text.encode(y)]
    if with_rules:
        crowded = alt.ExprRef("scale('x', datum.end) - scale('x', datum.start) < 16 ? 0 : 1")
        layers.append(base.mark_rule(clip=True, color=INK, strokeDash=[3, 3], opacity=crowded).encode(x))
    return shading, layers


def _stops(found: Excerpt, overlap: bool) -> list[Stop]:
    """Where rounds overlap, one may take no time, and is shown with its neighbours."""
    spans = found.spans[found.spans["round"] > 0]
    lengths_s = spans["end_s"] - spans["start_s"]
    margins_s = np.maximum(lengths_s, lengths_s.mean()) if overlap else 0.03 * lengths_s.replace(0, lengths_s.mean())
    spans = spans.assign(length_s=lengths_s, margin_s=margins_s)[spans["kept"]]
    return [
        Stop(number, f"{number:,} ({amount('round_s', length_s)})", max(start_s - margin_s, 0), end_s + margin_s)
        for number, start_s, end_s, _, length_s, margin_s in spans.itertuples(index=False)
    ]


def step_bars(run: Recorded, rounds: Sequence[int], devices: Sequence[str]) -> tuple[Any, list[Stop]]:
    """Return the zoomable timeline, which has at least these rounds and devices, and the rounds that it has."""
    found = excerpt(run, rounds, devices)
    overlap = rounds_overlap(run)
    path_label = "Ends the round" if overlap else "Critical path"
    lanes = [*([_ROUND_LANE] if len(run.rounds) else []), path_label, *found.actors]
    view = alt.Scale(domain=[0, _first_view_s(found, overlap)], nice=False)
    x = alt.X("start:Q", title="Time (s)", scale=view, axis=alt.Axis(grid=False, tickCount=8))
    y = alt.Y("lane:N", title=None, scale=alt.Scale(domain=lanes, paddingInner=0.25))
    layers = [_draw_bars(_bars(found, path_label), x, y)]
    if len(run.rounds):
        shading, numbers = _draw_rounds(found.spans, x, y, with_rules=not overlap)
        layers = [shading, *layers, *numbers]

    stops = _stops(found, overlap)
    notes = []
    drawn = int(run.devices["device"].isin(found.actors).sum())
    if drawn < len(run.devices):
        notes.append(f"It shows {drawn} of {len(run.devices):,} devices.")
    if len(stops) < len(run.rounds):
        notes.append(f"It has {len(stops):,} of {len(run.rounds):,} rounds: the longest, those at fault and the first.")
    if (found.bars["state"] == JOINED).any():
        notes.append("Where a round has too many steps, those in its middle are one bar.")
    return noted(alt.layer(*layers, height=max(17 * len(lanes), 60)), *notes), stops


def activity(run: Recorded) -> Any:
    """Draw how many devices were in each busy state, over the whole run."""
    assert run.steps is not None
    bounds_s = np.linspace(0, run.summary["duration_s"], _BINS + 1)
    steps = run.steps
    tables = []
    states = busy_states(run.devices)
    for rank, state in enumerate(states):
        in_state = steps.loc[(steps["state"] == state) & (steps["device"] >= 0), ["start_s", "end_s"]]
        device_seconds = seconds_between(in_state["start_s"].to_numpy(), in_state["end_s"].to_numpy(), bounds_s)
        busy = (device_seconds / bounds_s[1]).round(4)
        tables.append(
            pd.DataFrame({"time": bounds_s, "devices": np.append(busy, busy[-1]), "state": state, "rank": rank})
        )
    scale = alt.Scale(domain=states, range=[STATE_COLOURS[state] for state in states])
    return (
        alt.Chart(pd.concat(tables), height=130)
        .mark_area(interpolate="step-after")
        .encode(
            alt.X("time:Q", title="Time (s)", scale=alt.Scale(nice=False), axis=alt.Axis(tickCount=10)),
            alt.Y("devices:Q", title="Busy devices", axis=alt.Axis(tickCount=4)),
            alt.Color("state:N", scale=scale, title=None),
            order="rank:Q",
            tooltip=[number_tip("time", "Time (s)"), name_tip("state", "State"), number_tip("devices", "Devices")],
        )
    )

"""The charts of where a run's time and energy went. None grows with the number of devices."""

import math
from itertools import cycle
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from ...studies.analysis.causes import LATENCY, WAIT
from ...studies.results.recorded import Recorded
from ..text.wording import amount, count, heading_of
from .axes import evenly, fitted, unit_for
from .captions import WHOLE, name_tip, noted, number_tip
from .figures import COLOURS, GREY, INK
from .labels import text_width

STATE_COLOURS = {"compute": COLOURS[0], "transmit": COLOURS[1], "receive": COLOURS[2], "tail": COLOURS[4], "idle": GREY}
STATE_COLOURS["overhead"] = COLOURS[5]
_PART_COLOURS = STATE_COLOURS | {
    "devices' own uplinks": STATE_COLOURS["transmit"],
    "devices' own downlinks": STATE_COLOURS["receive"],
    WAIT: GREY,
    LATENCY: COLOURS[9],
    "all else": "#8a94a3",
}
MOST_BARS = 15
MOST_PARTS = 9
_MOST_ROUNDS = 120
_MOST_STEPS = 1000


def _height(bars: int) -> int:
    return max(24 * bars, 48)


def _parts(run: Recorded) -> tuple[dict[str, str], alt.Scale]:
    """Return the name under which each part of the time is drawn, and their colours."""
    names = run.explanation.time["part"].tolist()
    shown = {name: name if rank < MOST_PARTS else "all else" for rank, name in enumerate(names)}
    domain = list(dict.fromkeys(shown.values()))
    spare_colours = cycle(
        colour for colour in COLOURS[3:9] if "overhead" not in names or colour != STATE_COLOURS["overhead"]
    )
    palette = [_PART_COLOURS.get(name) or next(spare_colours) for name in domain]
    return shown, alt.Scale(domain=domain, range=palette)


def _labelled_bars(data: pd.DataFrame, name_title: str, value_title: str, colour: Any) -> Any:
    label_px = math.ceil(max(map(text_width, data["label"]))) + 4
    room = alt.Scale(rangeMax=alt.ExprRef(f"max(width - {label_px}, 20)"), nice=False)
    x = alt.X("value:Q", title=value_title, scale=room, axis=alt.Axis(tickCount=4))
    tooltip = [name_tip("name", name_title), number_tip("value", value_title)]
    base = alt.Chart(data).encode(x, alt.Y("name:N", sort=None, title=None))
    labels = base.mark_text(align="left", dx=4, color=INK).encode(text="label:N")
    return (base.mark_bar().encode(color=colour, tooltip=tooltip) + labels).properties(height=_height(len(data)))


def time_parts(run: Recorded) -> Any:
    """Draw the run's length, divided by cause."""
    shown, scale = _parts(run)
    time = run.explanation.time
    data = time.groupby(time["part"].map(shown).rename("name"), sort=False)[["time_s", "share"]].sum().reset_index()
    unit = unit_for("time_s", data["time_s"])
    labels = [f"{amount('time_s', time_s)}, {share:.1%}" for time_s, share in data[["time_s", "share"]].to_numpy()]
    data = data.assign(value=data["time_s"] * unit.factor, label=labels)
    chart = _labelled_bars(data, "Part", unit.title, alt.Color("name:N", scale=scale, legend=None))
    return chart.properties(height=max(30 * len(data), min(44 * len(data), 220), 48))  # a name may take two lines


def round_parts(run: Recorded) -> Any:
    """Draw each round's length, divided by cause."""
    shown, scale = _parts(run)
    rounds_per_bar = math.ceil(len(run.rounds) / _MOST_ROUNDS)
    data = _mean_parts(run, shown, rounds_per_bar)
    top_s = data.groupby("round")["seconds"].cumsum()
    unit = unit_for("round_s", top_s)
    data = data.assign(
        top=top_s * unit.factor,
        foot=(top_s - data["seconds"]) * unit.factor,
        value=data["seconds"] * unit.factor,
        left=data["round"] - 0.5 + 0.08 * rounds_per_bar,
        right=data["round"] - 0.5 + 0.92 * rounds_per_bar,
    )
    time_title = unit_for("time_s", top_s).title
    whole_numbers = alt.Axis(tickMinStep=1, grid=False, format="d")
    chart = alt.Chart(data).mark_rect()
    chart = chart.encode(
        alt.X("left:Q", title="Round", scale=alt.Scale(nice=False, zero=False), axis=whole_numbers),
        alt.Y("foot:Q", title=unit.title),
        alt.Color("part:N", scale=scale, title=None),
        x2="right:Q",
        y2="top:Q",
        tooltip=[number_tip("round", "Round", WHOLE), name_tip("part", "Part"), number_tip("value", time_title)],
    )
    averaged = f"A bar is the mean of {rounds_per_bar} rounds." if rounds_per_bar > 1 else ""
    return noted(chart.properties(height=220), averaged)


def _mean_parts(run: Recorded, shown: dict[str, str], rounds_per_bar: int) -> pd.DataFrame:
    """Return the mean `seconds` of each part in each bar, in the order of stacking. `round` is the bar's first."""
    pieces = run.explanation.pieces
    assert pieces is not None
    pieces = pieces[pieces["round"] > 0]  # not the time after the last aggregation
    first_of_bar = (pieces["round"] - 1) // rounds_per_bar * rounds_per_bar + 1
    data = pieces.groupby([first_of_bar, pieces["part"].map(shown)])["seconds"].sum().reset_index()
    data["seconds"] /= np.minimum(rounds_per_bar, len(run.rounds) + 1 - data["round"])  # the last bar may have fewer
    order = list(shown.values())
    return data.assign(rank=data["part"].map(order.index)).sort_values(["round", "rank"])


def link_load(run: Recorded) -> Any | None:
    """Draw the busiest directions of links; None if no link carried anything."""
    in_use = run.links[run.links["bits"] > 0]
    links = in_use.sort_values(["utilisation", "bits"], ascending=False).head(MOST_BARS)
    if links.empty:
        return None
    labels = [amount("bits", bits, 3) for bits in links["bits"]]
    data = pd.DataFrame({"name": links["from"] + " to " + links["to"], "label": labels})
    if links["utilisation"].any():
        data["value"] = 100 * links["utilisation"]
        title = "Utilisation over the run (%)"
    else:  # unlimited links
        unit = unit_for("carried_bits", links["bits"])
        data["value"] = links["bits"] * unit.factor
        title = unit.title
    cut = f"It shows the {len(links)} busiest of {len(in_use):,} directions in use." if len(links) < len(in_use) else ""
    return noted(_labelled_bars(data, "Link", title, alt.value(COLOURS[3])), "Labels give what each carried.", cut)


def energy_bars(table: pd.DataFrame, name: str, states: list[str]) -> Any:
    """Draw the energy by state of the rows that used the most."""
    cut = f"The {MOST_BARS} of {len(table):,} {name}s that used the most." if len(table) > MOST_BARS else ""
    table = table.nlargest(MOST_BARS, "energy_j")
    unit = unit_for("energy_j", table["energy_j"])
    data = pd.concat(
        pd.DataFrame({"name": table[name], "state": state, "rank": rank, "value": table[f"{state}_j"] * unit.factor})
        for rank, state in enumerate(states)
    )
    scale = alt.Scale(domain=states, range=[STATE_COLOURS[state] for state in states])
    chart = (
        alt.Chart(data, height=_height(len(table)))
        .mark_bar()
        .encode(
            alt.X("value:Q", title=unit.title),
            alt.Y("name:N", sort=table[name].tolist(), title=None),
            alt.Color("state:N", scale=scale, title=None),
            order="rank:Q",
            tooltip=[name_tip("name", heading_of(name)), name_tip("state", "State"), number_tip("value", unit.title)],
        )
    )
    return noted(chart, cut)


def device_spread(run: Recorded, column: str, name: str, from_zero: bool = True) -> Any:
    """Draw the share of devices that have no more than each value of a column, among those that have one."""
    values = np.sort(run.devices[column].to_numpy(float))
    values = values[np.isfinite(values)]
    ranks = evenly(len(values), 300)
    unit = unit_for(column, values, name=name)
    corners = np.append(values[0], values[ranks])
    devices_up_to = np.append(0, ranks + 1)
    data = pd.DataFrame({"x": corners * unit.factor, "y": devices_up_to * 100 / len(values)})
    x = alt.X("x:Q", title=unit.title, scale=alt.Scale(zero=True) if from_zero else fitted(values))
    y = alt.Y("y:Q", title="Devices at or below (%)")
    chart = alt.Chart(data, height=150).mark_line(interpolate="step-after").encode(x, y)
    missing = len(run.devices) - len(values)
    return noted(chart, f"It leaves out {count(missing, 'device')} with no value." if missing else "")


def convergence(run: Recorded) -> Any | None:
    """Draw how the game came to its decision."""
    history = pd.DataFrame((run.decisions or {}).get("history", []))
    if "proposal" in history:
        x = "proposal"
        y = "total_utility"
        about = "The devices' total utility, as switches between edges are accepted."
        last_proposal = max(run.summary.get("proposals", 0), history[x].max())
        history.loc[len(history), [x, y]] = [last_proposal, history[y].iloc[-1]]  # on through the refused ones
    elif "owner_utility" in history:
        x = "cut"
        y = "owner_utility"
        about = "The owner's utility at each cut, under the best reward for that cut."
    else:
        numbers = history.select_dtypes("number").columns
        if len(numbers) < 2:
            return None
        x = numbers[0]
        y = numbers[-1]
        about = "The steps by which the game came to its decision."
    data = pd.DataFrame({"x": history[x], "y": history[y]}).iloc[evenly(len(history), _MOST_STEPS)]
    line = alt.Chart(data).mark_line(interpolate="step-after" if x == "proposal" else "linear", point=len(data) <= 40)
    ticks = alt.Axis(values=data["x"].tolist(), format="d") if x == "cut" else alt.Axis(tickMinStep=1)
    across = alt.X("x:Q", title=heading_of(x), scale=alt.Scale(zero=False), axis=ticks)
    up = alt.Y("y:Q", title=heading_of(y), scale=fitted(data["y"]))
    cut = f"It shows {len(data):,} of {len(history):,} steps." if len(data) < len(history) else ""
    return noted(
        line.encode(across, up, tooltip=[number_tip("x", heading_of(x)), number_tip("y", heading_of(y))]), about, cut
    )

"""The charts of what the radio did, from a run's table of uploads. None grows with the number of those."""

import math
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from ...core.units import Kind, parse
from ...studies.results.recorded import Recorded
from ..text.rounding import alike
from .axes import evenly, fitted, unit_for
from .captions import WHOLE, name_tip, noted, number_tip
from .figures import COLOURS, GREY, INK

_MOST_DEVICES = 30
_MOST_ROUNDS = 60
_MOST_DOTS = 1500
_SINR = "SINR (dB)"
_FATES = {"arrived": COLOURS[0], "lost": COLOURS[1], "cut short": GREY}
_GIVEN = {"band_hz": "Band", "radio_power_w": "Radiated power", "clock_hz": "Clock"}


def heard(run: Recorded) -> pd.DataFrame:
    """Return the uploads that had any signal."""
    return run.radio[run.radio["sinr_db"] > -np.inf]


def sinr_spread(run: Recorded, uploads: pd.DataFrame) -> Any:
    """Draw the share of uploads that met no more than each SINR."""
    values = np.sort(uploads["sinr_db"].to_numpy())
    ranks = evenly(len(values), 300)
    data = pd.DataFrame({"x": np.append(values[0], values[ranks]), "y": np.append(0, ranks + 1) * 100 / len(values)})
    errors = run.settings["radio"].get("errors")
    thresholds_db = [parse(errors["threshold"], Kind.DECIBELS).value] if errors else []
    x = alt.X("x:Q", title=_SINR, scale=fitted([*data["x"], *thresholds_db]))
    chart: Any = alt.Chart(data, height=200).mark_line(interpolate="step-after")
    chart = chart.encode(x, alt.Y("y:Q", title="Uploads at or below (%)"))
    note = f"The median is {np.median(values):.1f} dB, and a tenth met {np.quantile(values, 0.1):.1f} dB or less."
    if errors:
        chart += alt.Chart(pd.DataFrame({"x": thresholds_db})).mark_rule(color=COLOURS[1], strokeDash=[5, 3]).encode(x)
        note += " The dashed line is the threshold of radio.errors."
    return noted(chart, note)


def sinr_by_round(run: Recorded, uploads: pd.DataFrame) -> Any:
    """Draw a tile for each device and round."""
    medians_db = uploads.groupby("device")["sinr_db"].median().sort_values(ascending=False)
    shown = medians_db.index[evenly(len(medians_db), _MOST_DEVICES)]
    uploads = uploads[uploads["device"].isin(shown)]
    rounds_per_tile = math.ceil(uploads["round"].max() / _MOST_ROUNDS)
    first_of_tile = (uploads["round"] - 1) // rounds_per_tile * rounds_per_tile + 1
    tiles = uploads.groupby(["device", first_of_tile]).agg({"sinr_db": "mean", "lost": "any"}).reset_index()
    tiles = tiles.assign(left=tiles["round"] - 0.5, right=tiles["round"] - 0.5 + rounds_per_tile).round(2)

    scale = alt.Scale(nice=False, zero=False)
    axis = alt.Axis(tickMinStep=1, grid=False, format="d")
    y = alt.Y("device:N", sort=list(shown), title=None)
    colour = alt.Color("sinr_db:Q", title=_SINR, scale=alt.Scale(scheme="viridis"))
    chart: Any = alt.Chart(tiles, height=max(15 * len(shown), 100)).mark_rect()
    tooltip = [name_tip("device", "Device"), number_tip("round", "Round", WHOLE), number_tip("sinr_db", _SINR, ".1f")]
    x = alt.X("left:Q", title="Round", scale=scale, axis=axis)
    chart = chart.encode(x, y, colour, x2="right:Q", tooltip=tooltip)

    note = "The strongest devices come first. A gap is a round without an upload."
    if len(shown) < len(medians_db):
        note += f" It shows {len(shown)} of {len(medians_db):,} devices, evenly spread."
    if rounds_per_tile > 1:
        note += f" A tile is the mean of {rounds_per_tile} rounds."
    elif tiles["lost"].any():
        dots = alt.Chart(tiles[tiles["lost"]]).mark_point(color="white", stroke=INK, strokeWidth=1, size=30)
        chart += dots.encode(alt.X("round:Q", title="Round", scale=scale, axis=axis), y)
        note += " A dot marks a lost update."
    return noted(chart, note)


def against_gain(uploads: pd.DataFrame) -> list[Any]:
    """Draw the SINR against the gain, and then each of the band, the power and the clock that varies."""
    cut = f"It shows {_MOST_DOTS:,} of {len(uploads):,}, evenly spread." if len(uploads) > _MOST_DOTS else ""
    uploads = uploads.iloc[evenly(len(uploads), _MOST_DOTS)]
    fates = np.select([uploads["lost"], uploads["finished"]], ["lost", "arrived"], "cut short")
    shown = [fate for fate in _FATES if fate in fates]
    scale = alt.Scale(domain=shown, range=[_FATES[fate] for fate in shown])
    x = alt.X("x:Q", title="Gain (dB)", scale=fitted(uploads["gain_db"]))

    def dots(values: "pd.Series[float]", title: str) -> Any:
        data = pd.DataFrame(
            {"x": uploads["gain_db"].round(3), "y": values, "fate": fates, "device": uploads["device"]}
        ).dropna()
        legend = alt.Legend(title=None) if shown != ["arrived"] else None
        chart = alt.Chart(data, height=160).mark_point(size=40 if len(data) < 200 else 12, opacity=0.7)
        y = alt.Y("y:Q", title=title, scale=fitted(values))
        tooltip = [name_tip("device", "Device"), number_tip("x", "Gain (dB)", ".1f"), number_tip("y", title)]
        chart = chart.encode(x, y, alt.Color("fate:N", scale=scale, legend=legend), tooltip=tooltip)
        return noted(chart, "A dot is an upload.", cut)

    charts = [dots(uploads["sinr_db"].round(3), _SINR)]
    for column, name in _GIVEN.items():
        known = uploads[column].dropna().to_numpy()
        if len(known) and not alike(known):
            unit = unit_for(column, known, name=name)
            charts.append(dots(uploads[column] * unit.factor, unit.title))
    return charts

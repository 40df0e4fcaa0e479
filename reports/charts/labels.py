"""Names beside dots, each where it covers no dot and no other name. One that has no such place is left out."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from ...core.arrays import Floats

_LONGEST = 170  # pixels; a longer name is cut short
_HALF_HEIGHT = 7
_DOT_RADIUS = 6
# Where a name may stand, the best first: its alignment, and its offset in radii of its own mark.
_PLACES: list[tuple[str, float, float]] = [("center", 0, -1), ("center", 0, 1), ("left", 1, 0), ("right", -1, 0)]
_PLACES += [("left", 0.6, -0.8), ("right", -0.6, -0.8), ("left", 0.6, 0.8), ("right", -0.6, 0.8)]
_PLACES += [("right", 0.8, -1), ("left", -0.8, -1), ("right", 0.8, 1), ("left", -0.8, 1)]  # at the edge of a chart
_TO_MIDDLE = {"center": 0, "left": 1, "right": -1}


def text_width(text: str) -> float:
    """Return about the most pixels that text takes in 11 px Helvetica."""

    def of_letter(letter: str) -> float:
        if letter in "mwMW@%" or not letter.isascii():
            return 11
        return 3.8 if letter in " fijlrt.,:-[]()/" else 8.2 if letter.isupper() else 6.4

    return sum(map(of_letter, text))


def placed(names: Sequence[str], shares: Floats, sizes: Sequence[tuple[float, float]], radius: float) -> pd.DataFrame:
    """Return `name`, `align`, `dx` and `dy` by row, for the names that find room. Earlier ones choose first.

    `shares` has every dot's x and y, from 0 to 1, and begins with those that have the `names` and the `radius`.
    A place must be free at each of the `sizes`, in pixels, that the chart may be drawn at.
    """
    frames = np.array(sizes, float)[:, None, :]
    dots = np.c_[shares[:, 0], 1 - shares[:, 1]] * frames  # by size, dot and axis; y runs down
    middles = dots
    halves = np.full((len(shares), 2), float(_DOT_RADIUS))
    halves[: len(names)] = radius
    rows = {}
    for row, name in enumerate(names):
        half = np.array([min(text_width(name), _LONGEST) / 2 + 1, _HALF_HEIGHT])
        for align, right, down in _PLACES:
            dx = right * (radius + 2)
            dy = down * (radius + _HALF_HEIGHT + 1)
            middle = dots[:, [row]] + [dx + _TO_MIDDLE[align] * half[0], dy]
            covers = (np.abs(middles - middle) < halves + half).all(axis=2).any(axis=0)
            covers[row] = False
            if not covers.any() and (middle >= half).all() and (middle + half <= frames).all():
                rows[row] = (name, align, dx, dy)
                middles = np.concatenate([middles, middle], axis=1)
                halves = np.vstack([halves, half])
                break
    return pd.DataFrame(list(rows.values()), list(rows), ["name", "align", "dx", "dy"])


def label_layer(labels: pd.DataFrame, dots: pd.DataFrame, x: alt.X, y: alt.Y, colour: str) -> Any:
    """Draw what `placed` returned. `dots` has `x`, `y` and perhaps `case`, in the order of its `shares`."""
    at = dots.filter(["x", "y", "case"]).iloc[labels.index]
    data = labels.join(at.set_axis(labels.index))
    place: dict[str, Any] = {key: alt.ExprRef(f"datum.{key}") for key in ("align", "dx", "dy")}
    text = alt.Chart(data).mark_text(baseline="middle", color=colour, limit=_LONGEST, **place)
    return text.encode(x, y, text="name:N")

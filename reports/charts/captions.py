"""What explains a chart: the note at its foot, and its tooltips."""

import textwrap
from typing import Any

import altair as alt

from ...core.errors import printable
from .figures import MUTED

_LETTERS_IN_A_LINE = 67  # which fill a column of a paper
WHOLE = ",d"
PRECISE = ",.7~r"  # for a clock's time, whose last digits tell steps apart


def noted(chart: Any, *sentences: str) -> Any:
    """Return the chart with a note that goes wherever it does: what its marks mean, and what it leaves out."""
    lines = textwrap.wrap(" ".join(filter(None, sentences)), _LETTERS_IN_A_LINE, break_on_hyphens=False)
    if not lines:
        return chart
    style: dict[str, Any] = {"fontSize": 10, "fontWeight": "normal", "color": MUTED, "offset": 6}
    return chart.properties(title=alt.Title(lines, orient="bottom", frame="bounds", **style))


def number_tip(field: str, title: str, form: str = ",.4~r") -> alt.Tooltip:
    return alt.Tooltip(f"{field}:Q", title=tip_title(title), format=form)


def name_tip(field: str, title: str) -> alt.Tooltip:
    return alt.Tooltip(f"{field}:N", title=tip_title(title))


def tip_title(title: str) -> str:
    """Vega-Lite pastes a tooltip's title into an expression, so a user's text must not be able to end the string."""
    return printable(title).replace("\\", "\N{SET MINUS}").replace('"', "\N{DOUBLE PRIME}")

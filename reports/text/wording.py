"""Numbers, names and tables as people read them, in a terminal or on a page."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from ...core.schedule import SPREAD, of_devices
from ...core.units import Kind, approximately, parse
from ...studies.results.recorded import kind_of

if TYPE_CHECKING:
    import pandas as pd

_SHARES = {"accuracy", "own_accuracy", "share", "utilisation", "probability", "battery_used"}
_SHARES |= {"converged", "cycled", "ended_early", "target_reached", "expectations_met"}  # flags, whose means are shares
_SHARES |= {of_devices("accuracy", statistic) for statistic in SPREAD}
_CAPITALS = {"rmse": "RMSE", "sinr": "SINR", "db": "(dB)", "mae": "MAE", "r2": "R\N{SUPERSCRIPT TWO}"}
_TITLES = {"end_s": "time", "round_s": "round length", "time_s": "time", "x_m": "x", "y_m": "y", "bits": "carried"}
_TITLES |= {"total_utility": "devices' total utility", "owner_cost": "owner's cost"}


class Sheet(NamedTuple):
    """A table of text. It shows the first of `total` rows, and `numeric` columns are set flush right."""

    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    total: int
    numeric: Sequence[bool]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def title(column: str) -> str:
    """Return a column's name in words, without its unit.

    >>> title("time_to_target_s"), title("idle_j"), title("late_updates")
    ('time to target', 'idle energy', 'late updates')
    """
    kind = kind_of(column)
    stem = column.rpartition("_")[0] if kind else column
    if kind is Kind.ENERGY and "energy" not in stem:
        stem += " energy"
    elif kind is Kind.TIME and stem in ("compute", "transmit", "receive", "overhead", "idle", "wasted"):
        stem += " time"
    return _TITLES.get(column, " ".join(_CAPITALS.get(word, word) for word in stem.split("_")))


def heading_of(column: str) -> str:
    words = title(column)
    return words[:1].upper() + words[1:]


def spread_over_devices(metric: str, summary: Mapping[str, Any]) -> str | None:
    """Say how a metric differs between the devices' own test samples; None if they have none."""
    if of_devices(metric, "median") not in summary:
        return None
    shown = {statistic: amount(metric, summary[of_devices(metric, statistic)], 3) for statistic in SPREAD}
    return "median {median}, {p10} to {p90} for the middle 80%, and {min} to {max} in all".format(**shown)


def is_share(column: str) -> bool:
    return column in _SHARES


def amount(column: str, value: Any, digits: int = 4) -> str:
    """Return a column's value with its unit.

    >>> amount("energy_j", 2263.49), amount("accuracy", 0.9444), amount("updates", 12000), amount("cut", None)
    ('2.263 kJ', '94.44%', '12,000', '-')
    """
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return "-"
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "yes" if value else "no"
    if is_share(column):
        return f"{value:.{max(digits - 2, 1)}%}"
    kind = Kind.SIZE if column == "bits" else kind_of(column)
    if kind is None:
        return _plain(value, digits)
    if kind is Kind.TIME and abs(value) >= 1:
        return f"{_plain(value, digits)} s"
    return _prefixed(value, kind, digits)


def spread(column: str, value: float, half: float, digits: int = 4) -> str:
    """Return a value and its interval's half-width, in one unit.

    >>> spread("energy_j", 14020.0, 271.0) == "14.02 \N{PLUS-MINUS SIGN} 0.27 kJ"
    True
    """
    if not half > 1e-12 * abs(value):  # none, or only rounding
        return amount(column, value, digits)
    unit = "%" if is_share(column) else ""
    scale = 0.01 if is_share(column) else 1.0
    kind = kind_of(column)
    if kind:
        unit = " " + amount(column, max(abs(value), half), digits).split()[1]
        scale = parse(f"1{unit}", kind).value
    return f"{_plain(value / scale, digits)} \N{PLUS-MINUS SIGN} {_plain(half / scale, 2)}{unit}"


def span(column: str, low: float, high: float) -> str:
    """Return a range, with its unit once if both ends have the same.

    >>> span("energy_j", 1200.0, 3400.0), span("energy_j", 120.0, 3400.0)
    ('1.2 to 3.4 kJ', '120 J to 3.4 kJ')
    """
    first = amount(column, low)
    last = amount(column, high)
    number, _, unit = first.partition(" ")
    return first if first == last else f"{number if unit == last.partition(' ')[2] else first} to {last}"


def _plain(value: float, digits: int) -> str:
    """Write so many significant digits, but a large number in full. Adding zero turns -0.0 into 0.0."""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value + 0:,.{digits}g}"


def _prefixed(value: float, kind: Kind, digits: int) -> str:
    return approximately(float(f"{value:.{digits}g}"), kind, max(digits, 3))  # 999.96 J is 1 kJ


def duration(time_s: float) -> str:
    """Return a time in seconds and, if it is long, in minutes or hours too.

    >>> duration(0.25), duration(1853.25), duration(1e7)
    ('250 ms', '1853.25 s (30.9 min)', '10,000,000 s (2,778 h)')
    """
    seconds = approximately(time_s, Kind.TIME) if time_s < 1e5 else f"{_plain(time_s, 6)} s"
    if time_s >= 7200:
        return f"{seconds} ({_plain(time_s / 3600, 3)} h)"
    return f"{seconds} ({time_s / 60:.3g} min)" if time_s >= 120 else seconds


def sheet(table: "pd.DataFrame", most: int, verbatim: Sequence[str] = ()) -> Sheet:
    """Return the first rows as text. `verbatim` columns keep their names and values, as a sweep's keys should."""
    shown = table.head(most).astype(object)

    def cells(name: str) -> list[str]:
        values = shown[name].where(shown[name].notna(), None)
        return [str(value) if name in verbatim else amount(name, value) for value in values]

    headers = [name if name in verbatim else heading_of(name) for name in table.columns]
    numeric = [name not in verbatim and table[name].dtype.kind in "iuf" for name in table.columns]
    columns = [cells(name) for name in table.columns]
    return Sheet(headers, list(zip(*columns, strict=True)), len(table), numeric)


def network_as(models: Iterable[str]) -> str:
    """Say which model of the network some runs assumed.

    >>> network_as(["packets", "flows", "packets"])
    'network as flows or packets'
    """
    return f"network as {' or '.join(sorted(set(models))) or 'flows'}"

"""What the report of a comparison with measurements shows."""

from collections.abc import Iterator
from typing import Any

from ...studies.measurements.comparison import Comparison
from ..charts import measurements as charts
from ..text import measurements as words
from .section import MOST_ROWS, Section, files

_HEADLINE = {"round_error": "Error of the mean round", "round_p90_error": "Of its 90th percentile"}
_HEADLINE["energy_error"] = "Of the energy"


def of_comparison(comparison: Comparison) -> dict[str, Any]:
    summary = comparison.summary
    return {
        "title": summary["name"],
        "about": words.about(comparison),
        "answer": list(words.answer(comparison)),
        "verdicts": [(verdict.met, str(verdict)) for verdict in comparison.verdicts],
        "headline": [(title, words.percent(summary[name])) for name, title in _HEADLINE.items() if name in summary],
        "sections": list(_sections(comparison)),
        "tables": {},
    }


def _sections(comparison: Comparison) -> Iterator[Section]:
    yield Section("Errors", " ".join([words.SIGN, *comparison.notes]), sheets=[words.errors(comparison)], wide=True)
    measures = comparison.errors["measure"].tolist()
    if "round_s" in measures:
        yield Section("Round by round", "", [charts.round_by_round(comparison)], wide=True)
    for measure in measures:
        note = "Of one device in one round." if measure == "energy_j" else ""
        yield Section(words.NAMES[measure], note, [charts.distribution(comparison, measure)])
    if len(comparison.devices) and comparison.devices["mean_error"].notna().any():
        yield Section("By device", "", [charts.device_errors(comparison)])
        sheet = words.device_errors(comparison, MOST_ROWS)
        yield Section("Each device's errors", "Of the mean / of the 90th percentile.", sheets=[sheet], wide=True)
    yield from files([{"path": comparison.summary["log"], "copy": None, **comparison.columns}])

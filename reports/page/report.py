"""The report of a run, a sweep or a comparison with measurements: one HTML file that works offline."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...core.errors import FedtempoError
from ...studies.results.recorded import Recorded
from ...studies.saved import ResultsLike, opened
from ...studies.storage.folder import writing_file
from ...studies.sweeps.result import Sweep
from ..charts.figures import file_stem, page, specification, themed
from ..charts.layouts import in_a_column, on_a_page
from ..text import comparison, findings
from . import sections
from .explorer import explorer

if TYPE_CHECKING:
    from ...studies.measurements.comparison import Comparison


@dataclass(frozen=True, repr=False)
class Report:
    """It shows itself in a notebook. `charts` has its Altair charts by heading, to restyle or to save alone."""

    html: str
    charts: dict[str, Any]

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> Path:
        with writing_file(Path(path), overwrite) as file:
            file.write(self.html.encode())
        return Path(path)

    def __repr__(self) -> str:
        return f"Report(charts={list(self.charts)})"

    def _repr_html_(self) -> str:
        frame = 'sandbox="allow-scripts allow-downloads" style="width: 100%; height: 800px; border: 0"'
        return f'<iframe {frame} srcdoc="{escape(self.html)}"></iframe>'


def report(results: "ResultsLike | Comparison", *, metrics: Sequence[str] = ()) -> Report:
    """Return the report of a run, a sweep, the folder of either, or a comparison. `metrics` lead a sweep's."""
    if not isinstance(results, Recorded | Sweep | str | PathLike):
        from .measurements import of_comparison  # its fitting is slow to import

        _refuse(metrics)
        return _filled(of_comparison(results))
    with opened(results) as source:
        if isinstance(source, Sweep):
            return _filled(_of_sweep(source, metrics))
        _refuse(metrics)
        return _filled(_of_run(source))


def _refuse(metrics: Sequence[str]) -> None:
    if metrics:
        raise FedtempoError("--metric chooses what a sweep's points are compared by, and this is a single run")


def _filled(values: dict[str, Any]) -> Report:
    figures = {}
    charts = {}
    for section_number, section in enumerate(values["sections"], 1):
        for chart_number, chart in enumerate(section.charts, 1):
            heading = section.title if chart_number == 1 else f"{section.title} {chart_number}"
            charts[heading] = themed(chart)
            spec = specification(chart)
            note = spec.pop("title", None)  # the page wraps it to its own width
            # The charts of one section are told apart by what they measure.
            what = _measure(spec) if chart_number > 1 else ""
            figures[f"figure-{section_number}-{chart_number}"] = {
                "spec": spec | on_a_page(spec),
                "print": {"width": spec.get("width"), "height": spec.get("height"), "title": note} | in_a_column(spec),
                "note": " ".join(note["text"]) if note else "",
                "file": file_stem(values["title"], section.title, what),
            }
    return Report(page("report.html", charts=figures, stem=file_stem(values["title"]), **values), charts)


def _measure(spec: dict[str, Any]) -> str:
    """Return the name of a chart's y axis or, of a distribution, its x axis."""
    encoding = spec.get("layer", [spec])[0]["encoding"]
    across, up = (str(encoding[axis].get("title") or "wiring") for axis in "xy")
    return (across if "at or below" in up else up).partition(" (")[0]


def _of_run(run: Recorded) -> dict[str, Any]:
    return {
        "title": run.summary["name"],
        "about": findings.about(run, len(run.traffic)),
        "answer": list(findings.answer(run)),
        "verdicts": [(verdict.met, str(verdict)) for verdict in run.verdicts],
        "headline": sections.headline(run),
        "sections": list(sections.of_run(run)),
        "tables": explorer(run, ("rounds", "devices")),
    }


def _of_sweep(sweep: Sweep, asked: Sequence[str]) -> dict[str, Any]:
    metrics = comparison.leading_metrics(sweep, asked)
    verdict = "every bound, in every run" if sweep.met else comparison.first_breach(sweep)
    return {
        "title": sweep.name,
        "about": f"sweep of {', '.join(sweep.keys) or 'seeds'}: {comparison.about(sweep)}",
        "answer": comparison.answer(sweep, metrics),
        "verdicts": [(sweep.met, verdict)] if len(sweep.expectations) else [],
        "headline": [],
        "sections": list(sections.of_sweep(sweep, metrics)),
        "tables": explorer(sweep, ("runs", "rounds")) if metrics else {},
    }

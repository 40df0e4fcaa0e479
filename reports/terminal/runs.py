"""A run's summary as it is shown in a terminal."""

from typing import TYPE_CHECKING

from rich.console import Group, RenderableType

from ..text.facts import of_run
from ..text.findings import about
from .games import decisions_summary
from .layout import facts, heading, line

if TYPE_CHECKING:
    from ...studies.measurements.comparison import Comparison
    from ...studies.results.result import Result


def run_summary(result: "Result") -> RenderableType:
    summary = result.summary
    scenario = result.scenario
    name = heading(summary["name"], about(result, len(scenario.traffic)))
    notice = ["", line(summary["extrapolating"], "yellow")] if "extrapolating" in summary else []
    game = ["", decisions_summary(result.decisions, scenario)] if result.decisions else []
    return Group(name, facts(of_run(result, result.columns)), *game, *notice)


def verdicts(result: "Result | Comparison") -> list[RenderableType]:
    lines = [line(f"Met: {each}") if each.met else line(f"Not met: {each}", "red") for each in result.verdicts]
    return [*lines, ""] if lines else []

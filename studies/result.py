"""The results of one run."""

import json
import math
import platform
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.schedule import Learned
from ..games.base import Decision
from ..scenarios import document
from ..scenarios.expectations import expectation_conflicts
from ..scenarios.schema import FORMAT, Scenario
from . import tables
from .folder import filling
from .verdicts import Verdict, judge

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd

    from ..des.timeline import Timeline

_LIBRARIES = ("numpy", "numba", "simpy", "networkx", "torch")


def _frame(name: str, about: str) -> "cached_property[pd.DataFrame]":
    def table(result: "Result") -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(result.columns(name))

    table.__doc__ = about
    return cached_property(table)


@dataclass(repr=False)
class Result:
    """`scenario` is resolved: it holds the counted costs, and runs again to the same tables."""

    scenario: Scenario
    summary: dict[str, Any]
    decisions: dict[str, Any] | None
    learned: Learned | None
    timeline: "Timeline"
    wall_s: float
    judged: tuple[Verdict, ...] = ()

    rounds = _frame("rounds", "One row a round.")
    devices = _frame("devices", "One row a device, in file order.")
    aggregations = _frame("aggregations", "One row an aggregation, at an edge or at the server.")
    links = _frame("links", "One row for each direction of each link.")
    servers = _frame("servers", "One row for each node with a speed or a power.")
    traffic = _frame("traffic", "One row for each background flow, in file order.")

    @staticmethod
    def of(
        scenario: Scenario,
        timeline: "Timeline",
        decision: Decision | None,
        learned: Learned | None,
        wall_s: float,
    ) -> "Result":
        summary = {"format": FORMAT, "name": scenario.name, "seed": scenario.seed} | tables.summary(timeline)
        result = Result(scenario, summary, None, learned, timeline, wall_s)
        if learned:
            summary |= {name: float(scores[-1]) for name, scores in learned.scores.items() if math.isfinite(scores[-1])}
            summary |= _target(learned, timeline)
        if decision:
            report = decision.report()
            summary |= {name: value for name, value in report.items() if not isinstance(value, list)}
            result.decisions = report | {"history": decision.history()}
        if scenario.expect:
            if mistakes := list(expectation_conflicts(scenario)):  # as when training was switched off
                raise scenario.source.placed(mistakes)
            result.judged = tuple(judge(each, summary, result.columns) for each in scenario.expect)
            summary["expectations_met"] = all(verdict.met for verdict in result.judged)
        return result

    @property
    def model(self) -> Any:
        """The trained torch module, or None."""
        return self.learned and self.learned.model

    def columns(self, table: str) -> tables.Columns:
        """Return a table as a dict of arrays."""
        return tables.TABLES[table](self.timeline) | (
            dict(self.learned.scores) if self.learned and table == "rounds" else {}
        )

    @cached_property
    def events(self) -> "pd.DataFrame | None":
        """One row a step; None with `record: totals`."""
        import pyarrow as pa

        from .events import event_parts

        return None if self.timeline.steps is None else pa.concat_tables(event_parts(self.timeline)).to_pandas()

    def graph(self) -> "nx.Graph[str]":
        """Return the whole network, devices included."""
        return self.timeline.system.graph(self.timeline.nodes)

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the results into a new or empty folder. With `overwrite`, an earlier run's results are replaced."""
        from .writers import write_csv, write_events

        learned = self.learned or Learned({})
        texts: dict[str, Callable[[], str]] = {
            "scenario.yaml": lambda: document.dump(self.scenario.plain()),
            "summary.json": lambda: as_json(self.summary),
            "provenance.json": lambda: as_json({"wall_s": self.wall_s, **learned.provenance, **versions()}),
        }
        if self.decisions:
            texts["decisions.json"] = lambda: as_json(self.decisions)
        with filling(Path(folder), overwrite) as scratch:
            for name, text in texts.items():
                (scratch / name).write_text(text(), "utf-8")
            for name, write in learned.files.items():
                write(scratch / name)
            for name in tables.TABLES:
                write_csv(self.columns(name), scratch / f"{name}.csv")
            if self.timeline.steps is not None:
                write_events(self.timeline, scratch / "events.parquet")
        return Path(folder)

    def __repr__(self) -> str:
        shown = (name for name in ("name", "seed", "duration_s", "energy_j", "accuracy") if name in self.summary)
        return f"Result({', '.join(f'{name}={self.summary[name]!r}' for name in shown)})"


def _target(learned: Learned, timeline: "Timeline") -> dict[str, Any]:
    """Return what reaching the target accuracy took; None for each cost if it was never reached."""
    if learned.target_accuracy is None:
        return {}
    rounds = timeline.ledger.rounds[: learned.target_round or 0]
    return {
        "target_reached": bool(rounds),
        "rounds_to_target": learned.target_round,
        "time_to_target_s": rounds[-1].end_s if rounds else None,
        "energy_to_target_j": math.fsum(row.energy_j for row in rounds) if rounds else None,
    }


def as_json(data: Any) -> str:
    return json.dumps(data, indent=2, allow_nan=False) + "\n"


def versions() -> dict[str, Any]:
    used = ["fedtempo", *(name for name in _LIBRARIES if name in sys.modules)]
    return {"python": platform.python_version(), "platform": platform.platform(), **{n: version(n) for n in used}}

"""The results of a run that was just played, and writing them to a folder."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...core.errors import listing, refusal
from ...core.schedule import Learned
from ...games.base import Decision
from ...scenarios.schema.expectation_checks import expectation_conflicts
from ...scenarios.schema.scenario import FORMAT, Scenario
from ...scenarios.storing.files_read import files_read
from ...scenarios.storing.saving import save_scenario
from ..storage.folder import filling
from ..storage.json_text import as_json
from ..storage.names import PAYMENTS, PROVENANCE, RADIO, RUN_TABLES
from . import accounts, tables
from .recorded import OF_CLASSIFICATION, STEPPED, Recorded
from .verdicts import Verdict, judge
from .versions import versions

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd
    import pyarrow as pa

    from ...des.runtime.results import Timeline

# A run without a step log is played again to name the device behind a breach, if that takes only seconds.
MOST_TRANSFERS_AGAIN = 200_000
_MOST_BATCHES_AGAIN = 50_000_000

_TABLES = tables.TABLES | {"payments": accounts.payments}

# Plays a result's scenario again with a step log. It returns None if that cannot be done.
Replay = Callable[["Result"], "Result | None"]


@dataclass(repr=False)
class Result(Recorded):
    """`scenario` is resolved: it holds the counted costs, and runs again to the same tables unless it was stepped.

    `judged` has what the tables say of each bound. `verdicts` adds who was at fault, which takes the step log.
    """

    scenario: Scenario
    summary: dict[str, Any]
    decisions: dict[str, Any] | None
    learned: Learned | None
    timeline: "Timeline"
    wall_s: float
    replay: Replay
    judged: tuple[Verdict, ...] = ()

    @staticmethod
    def of(
        scenario: Scenario,
        timeline: "Timeline",
        decision: Decision | None,
        learned: Learned | None,
        wall_s: float,
        replay: Replay,
    ) -> "Result":
        """Sum up a played timeline, with what was trained and decided, and hold it against the scenario's bounds."""
        summary = {"format": FORMAT, "name": scenario.name, "seed": scenario.seed}
        summary |= {"network_model": scenario.network.model} | tables.summary(timeline)
        if learned:
            _check_columns(learned, timeline)
            summary |= _final_scores(learned)
            summary |= learned.summary
            summary |= _cost_to_target(learned, timeline)
        decisions = None
        if decision:
            report = decision.report()
            summary |= _scalars_of_game(report, taken=summary)
            decisions = report | {"history": decision.history()}
        result = Result(scenario, summary, decisions, learned, timeline, wall_s, replay)
        if scenario.measured_on and (notice := scenario.measured_on.extrapolation(scenario)):
            summary["extrapolating"] = notice
        if scenario.bounds_on_run:
            mistakes = list(expectation_conflicts(scenario, scenario.expect or ()))  # as when training was switched off
            if mistakes:
                raise scenario.source.placed(mistakes)
            result.judged = tuple(judge(bound, summary, result.columns) for bound in scenario.bounds_on_run)
            summary["expectations_met"] = all(verdict.met for verdict in result.judged)
        return result

    @property
    def model(self) -> Any:
        """The trained torch module, or None."""
        return self.learned and self.learned.model

    def columns(self, table: str) -> tables.Columns:
        """Return a table as a dict of arrays."""
        of_training = {"rounds": self.learned.scores, "devices": self.learned.devices} if self.learned else {}
        return {**_TABLES[table](self.timeline), **of_training.get(table, {})}

    @property
    def test_metrics(self) -> Mapping[str, str]:
        return self.scenario.learning.task.scores if self.scenario.learning else OF_CLASSIFICATION

    def table(self, name: str) -> "pd.DataFrame":
        import pandas as pd

        if name == "radio":
            from .uploads import as_frame, has_uploads, upload_parts

            return as_frame(upload_parts(self.timeline) if has_uploads(self.timeline) else ())
        return pd.DataFrame(self.columns(name))

    def log(self, columns: list[str] | None = None) -> "Iterator[pa.Table] | None":
        from .events import event_parts, schema_of

        if self.timeline.steps is None:
            return None
        return (part.cast(schema_of(self.timeline)) for part in event_parts(self.timeline))

    @cached_property
    def settings(self) -> dict[str, Any]:
        return self.scenario.plain()

    @cached_property
    def files(self) -> list[dict[str, Any]]:
        return list(map(asdict, files_read(self.scenario)))

    @property
    def protocol(self) -> dict[str, Any]:
        return self.scenario.protocol.plain() if self.scenario.protocol else {}

    @cached_property
    def verdicts(self) -> tuple[Verdict, ...]:
        if all(verdict.met for verdict in self.judged):
            return self.judged
        from .blame import blamed  # pandas is slow to import

        logged = self._with_log()
        pairs = zip(self.scenario.bounds_on_run, self.judged, strict=True)
        return tuple(verdict if verdict.met else blamed(logged, bound, verdict) for bound, verdict in pairs)

    def _with_log(self) -> "Result":
        """Return the run with its step log. One that kept none is played again, if that is quick."""
        if self.timeline.steps is None and self._is_quick_to_replay():
            return self.replay(self) or self
        return self

    def _is_quick_to_replay(self) -> bool:
        """The log has a row for each transfer and each mini-batch."""
        samples = self.timeline.system.fleet.samples
        batches = 0.0
        if len(samples):
            turns = sum(self.summary[name] for name in ("updates", "late_updates", "failed_updates"))
            batches = turns * self.timeline.system.batching.in_all_epochs(samples).mean()
        return self.summary["transfers"] <= MOST_TRANSFERS_AGAIN and batches <= _MOST_BATCHES_AGAIN

    def graph(self) -> "nx.Graph[str]":
        """Return the whole network, devices included."""
        return self.timeline.system.graph(self.timeline.nodes)

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the results into a new or empty folder. With `overwrite`, an earlier run's results are replaced."""
        with filling(Path(folder), overwrite, trains=self.learned is not None) as scratch:
            self.write(scratch)
        return Path(folder)

    def write(self, scratch: Path) -> None:
        """Write every file into an empty folder, from which the caller moves them into place."""
        from ..storage.writers import write_csv, write_events  # Arrow is slow to import
        from .events import event_parts
        from .uploads import has_uploads, upload_parts

        save_scenario(self.scenario, scratch, STEPPED if self.summary.get("stepped") else "")
        for name, data in self._json_files().items():
            (scratch / name).write_text(as_json(data), "utf-8")
        if self.learned:
            for name, write_file in self.learned.files.items():
                write_file(scratch / name)
        for name in RUN_TABLES:
            write_csv(self.columns(name), scratch / f"{name}.csv")
        account = self.timeline.ledger.account
        if account and account.payees:
            write_csv(self.columns("payments"), scratch / PAYMENTS)
        if self.timeline.steps is not None:
            write_events(event_parts(self.timeline), scratch / "events.parquet")
        if has_uploads(self.timeline):
            write_events(upload_parts(self.timeline), scratch / RADIO)

    def _json_files(self) -> dict[str, Any]:
        contents: dict[str, Any] = {"summary.json": self.summary}
        if self.decisions:
            contents["decisions.json"] = self.decisions
        if self.verdicts:
            verdicts = [asdict(verdict) for verdict in self.verdicts]
            contents["expectations.json"] = {"format": FORMAT, "expectations": verdicts}
        of_training = {"metrics": self.test_metrics, **self.learned.provenance} if self.learned else {}
        contents[PROVENANCE] = {"wall_s": self.wall_s, **of_training, **versions(), "files": self.files}
        return contents


def _check_columns(learned: Learned, timeline: "Timeline") -> None:
    shared = sorted(learned.scores.keys() & timeline.ledger.notes.keys())
    if shared:
        raise refusal(
            ("learning", "task"), f"its metric {listing(shared)} is also a column of the protocol; rename one"
        )


def _final_scores(learned: Learned) -> dict[str, float]:
    """Return each score of the last round, if it was measured there."""
    finals = {name: float(scores[-1]) for name, scores in learned.scores.items() if len(scores)}
    return {name: score for name, score in finals.items() if math.isfinite(score)}


def _scalars_of_game(report: dict[str, Any], taken: Collection[str]) -> dict[str, Any]:
    """A name that is taken gets a prefix, so that a user's game cannot hide what was measured."""
    scalars = {name: value for name, value in report.items() if not isinstance(value, list | dict)}
    return {f"game_{name}" if name in taken else name: value for name, value in scalars.items()}


def _cost_to_target(learned: Learned, timeline: "Timeline") -> dict[str, Any]:
    """Return what reaching the target took; None for each cost if it was never reached."""
    if learned.target is None:
        return {}
    rounds = timeline.ledger.rounds[: learned.target_round or 0]
    costs = {
        "target_reached": bool(rounds),
        "rounds_to_target": learned.target_round,
        "time_to_target_s": rounds[-1].end_s if rounds else None,
        "energy_to_target_j": math.fsum(row.energy_j for row in rounds) if rounds else None,
    }
    account = timeline.ledger.account
    if account:
        costs["cost_to_target"] = math.fsum(account.by_round["owner_cost"][: len(rounds)]) if rounds else None
    return costs

"""The points of a sweep: each case at each combination of the varied values. All are checked before any runs."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...core.errors import FedtempoError, Mistake, ScenarioError, listing, refusal
from ...scenarios.loading.effects import check_effects_together
from ...scenarios.loading.loader import Overrides, ScenarioLike, load, pairs, unchecked
from ...scenarios.schema.expectation_checks import expectation_conflicts
from ...scenarios.schema.learning_checks import learning_conflicts
from ...scenarios.schema.scenario import Scenario
from ...scenarios.schema.variation import MOST_POINTS, MOST_RUNS, Variation, label
from ...scenarios.written import document
from ...scenarios.written.given import Changes

CASE = "case"
MOST_ROUNDS = 50_000_000
Labels = dict[str, str | float]


@dataclass(frozen=True)
class Point:
    """`labels` has the point's case and its value of each varied key."""

    labels: Labels
    scenario: Scenario


@dataclass(frozen=True)
class Design:
    """Every point runs under every seed. `baseline` is the index of the point that the others are compared with.

    With `at_equal_values` it stands for its case: each point is compared with that case at the point's own values.
    """

    points: list[Point]
    seeds: Sequence[int]
    baseline: int
    learning: bool
    at_equal_values: bool = False


def title(labels: Mapping[str, Any]) -> str:
    """Return a point's name, such as `two edges, protocol.rounds=5`."""
    return ", ".join(str(value) if key == CASE else f"{key}={value}" for key, value in labels.items())


def design(
    scenario: ScenarioLike,
    overrides: Overrides | None = None,
    *,
    learning: bool = True,
    allow_code: bool = False,
    **given: Any,
) -> Design:
    """Return the sweep, or raise every mistake of every point. What is `given` replaces that key of `sweep:`."""
    common = pairs(overrides)
    given = {key: value for key, value in given.items() if value is not None}
    variation = _variation(scenario, common, allow_code, given)
    vary = dict(variation.vary)
    listed_seeds = vary.pop("seed", None)
    if listed_seeds and variation.repeats > 1:
        raise refusal(("sweep", "repeats"), "the seeds are already listed; remove this, or do not vary `seed`")
    repeats = len(listed_seeds) if listed_seeds else variation.repeats
    point_count = max(len(variation.cases), 1) * math.prod(len(values) for values in vary.values())
    _check_size(point_count, repeats)

    points: list[Point] = []
    seeds: Sequence[int] = ()
    points_with: dict[Mistake, list[Labels]] = {}
    rounds = 0
    for labels, changes in _combinations(variation.cases, vary):
        try:
            loaded = load(scenario, [*common, *changes, ("sweep", None), ("record", "totals")], allow_code=allow_code)
            seeds = seeds or _seeds(listed_seeds, loaded.seed, repeats)
            _check_runs(loaded, seeds, learning)
            points.append(Point(labels, loaded))
            rounds += repeats * (loaded.protocol.rounds or 1) if loaded.protocol else 0
        except ScenarioError as error:
            for mistake in error.mistakes:
                points_with.setdefault(mistake, []).append(labels)
        if rounds > MOST_ROUNDS:
            raise refusal(("sweep",), f"passes the limit of {MOST_ROUNDS:,} rounds in all; use fewer rounds or runs")
    if points_with:
        raise ScenarioError(_naming_points(mistake, where, point_count) for mistake, where in points_with.items())
    checked = check_effects_together([point.scenario for point in points])
    points = [Point(point.labels, scenario) for point, scenario in zip(points, checked, strict=True)]
    baseline = _baseline(variation.baseline, points)
    at_equal_values = len(variation.cases) > 1 and _names_no_value(variation.baseline, points[baseline].labels)
    return Design(points, seeds, baseline, learning, at_equal_values)


def _check_size(points: int, repeats: int) -> None:
    if points > MOST_POINTS or points * repeats > MOST_RUNS:
        limits = f"the limits are {MOST_POINTS:,} points and {MOST_RUNS:,} runs"
        raise refusal(("sweep",), f"has {points:,} points and {points * repeats:,} runs; {limits}")


def _combinations(
    cases: Mapping[str, Mapping[str, Any]], vary: Mapping[str, Sequence[Any]]
) -> Iterator[tuple[Labels, list[tuple[str, Any]]]]:
    """Yield each point's labels, and its changes to the scenario."""
    labelled_cases = [({CASE: name}, changes) for name, changes in cases.items()] or [({}, {})]
    for case_label, case_changes in labelled_cases:
        for values in itertools.product(*vary.values()):
            varied = dict(zip(vary, values, strict=True))
            labels: Labels = {**case_label, **{key: label(value) for key, value in varied.items()}}
            yield labels, [*case_changes.items(), *varied.items()]


def _variation(scenario: ScenarioLike, common: Changes, allow_code: bool, given: dict[str, Any]) -> Variation:
    """Return the scenario's `sweep` section, with the keys that are `given` replaced."""
    gives_points = bool(given.keys() & {"vary", "cases"})
    try:
        kept = dict(load(scenario, common, allow_code=allow_code).sweep or ())
    except ScenarioError as error:
        # The varied keys may be just what the scenario lacks. If they are not, each point says so.
        if not gives_points or any(mistake.key[:1] == ("sweep",) for mistake in error.mistakes):
            raise
        kept = dict(unchecked(scenario, common).get("sweep") or ())
    if not (kept or given):
        raise FedtempoError("There is nothing to sweep; pass --vary KEY=A,B,C or --repeats N, or add a `sweep` section")
    vary = given.get("vary")
    if isinstance(vary, Mapping):
        given["vary"] = {key: list(values) if isinstance(values, Iterator) else values for key, values in vary.items()}
    if gives_points:
        kept.pop("baseline", None)  # it may name a point that is gone
    try:
        return Variation.read(document.from_python(kept | given))
    except ScenarioError as error:
        raise ScenarioError(mistake.under("sweep") for mistake in error.mistakes) from None


def _seeds(listed: Sequence[Any] | None, first: int, repeats: int) -> Sequence[int]:
    seeds = listed or range(first, first + repeats)
    if not all(type(seed) is int and 0 <= seed < 2**63 for seed in seeds):
        raise refusal(("seed",), f"every run's seed must be a whole number from 0 to {2**63 - 1:,}")
    return seeds


def _check_runs(scenario: Scenario, seeds: Iterable[int], learning: bool) -> None:
    """Raise what `load` cannot know: that nothing will be trained, or that another seed deals too many samples."""
    mistakes = []
    if not learning:
        untrained = scenario.model_copy(update={"learning": None})
        mistakes = list(expectation_conflicts(untrained, scenario.expect or ()))
    for seed in seeds:
        if mistakes or not scenario.learning:
            break
        conflicts = learning_conflicts(scenario.model_copy(update={"seed": seed}))
        mistakes = [replace(mistake, message=f"with seed {seed}, {mistake.message}") for mistake in conflicts]
    if mistakes:
        raise scenario.source.placed(mistakes)


def _naming_points(mistake: Mistake, where: list[Labels], points: int) -> Mistake:
    if len(where) == points:
        return mistake
    return replace(mistake, message=f"{mistake.message} (at {listing(map(title, where), most=1)})")


def _names_no_value(wanted: Any, found: Labels) -> bool:
    """Return whether the baseline is the default, or a case alone."""
    if isinstance(wanted, dict):
        return set(wanted) == {CASE}
    return wanted is None or str(label(wanted)) == found[CASE]


def _baseline(wanted: Any, points: list[Point]) -> int:
    def matches(labels: Labels) -> bool:
        texts = {key: str(value) for key, value in labels.items()}
        if isinstance(wanted, dict) and all(texts.get(key) == str(label(value)) for key, value in wanted.items()):
            return True
        return wanted is None or str(label(wanted)) in texts.values()

    for index, point in enumerate(points):
        if matches(point.labels):
            return index
    choices = listing(title(point.labels) for point in points)
    raise refusal(("sweep", "baseline"), f"is none of the points; choose from {choices}")

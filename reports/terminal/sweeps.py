"""What `fedtempo sweep` and `fedtempo seek` print."""

from collections.abc import Sequence

from rich.console import Group, RenderableType

from ...studies.sweeps.result import Sweep
from ...studies.sweeps.seek import Sought
from ..text import comparison
from ..text.wording import amount, count, heading_of
from .layout import facts, heading, line, table

_MOST_POINTS = 60
_SHOWN_AT_ANSWER = ("duration_s", "energy_j", "updates", "late_updates")


def sweep_summary(sweep: Sweep, asked: Sequence[str] = ()) -> RenderableType:
    metrics = comparison.leading_metrics(sweep, asked)
    parts = [heading(sweep.name, comparison.about(sweep)), *map(line, comparison.answer(sweep, metrics)), ""]
    parts += [table(comparison.points(sweep, metrics, _MOST_POINTS)), line(comparison.legend(sweep, metrics), "dim")]
    quantiles = comparison.quantiles(sweep, metrics, _MOST_POINTS)
    if quantiles:
        parts += ["", heading("Medians and quantiles", "over the seeds"), table(quantiles)]
    if len(sweep.expectations):
        parts += ["", heading("Expectations", "each probability with its 95% interval")]
        parts.append(table(comparison.chances(sweep, _MOST_POINTS)))
        if not sweep.met:
            parts.append(line(f"Not met: {comparison.first_breach(sweep)}", "red"))
    return Group(*parts)


def _nothing_found(sought: Sought) -> RenderableType:
    """Say what still failed at the value that came nearest to passing."""
    trials = sought.trials
    nearest = max(reversed(trials), key=lambda trial: (trial.probability.mean, -len(trial.runs.failed)))
    verdict = f"No {sought.key} from {trials[0].written} to {trials[-1].written} meets the expectations"
    missed = line(f"At {nearest.written}, not met: {comparison.first_breach(nearest.runs)}")
    return Group(heading(verdict, count(len(trials), "value") + " tried"), missed)


def search_summary(sought: Sought) -> RenderableType:
    answer = sought.answer
    trials = sought.trials
    if answer is None:
        return _nothing_found(sought)
    which = "greatest" if sought.greatest else "least"
    other = "least" if sought.greatest else "greatest"
    parts = [heading(f"The {which} {sought.key} that meets the expectations is {answer.written}")]
    if answer is (trials[-1] if sought.greatest else trials[0]):
        option = "leave out" if sought.greatest else "pass"
        parts.append(line(f"That is the end of the range. Widen it, or {option} --greatest to seek the {other} value."))
    summary = answer.summary
    repeats = len(answer.runs.runs)
    bounded = [each["metric"] for each in answer.runs.settings["expect"]]
    wanted = [*_SHOWN_AT_ANSWER, answer.runs.leading_metric, "time_to_target_s", *bounded]
    names = [name for name in dict.fromkeys(wanted) if name in summary]
    shown = [(heading_of(name), amount(name, summary[name], 6)) for name in names]
    if repeats > 1:
        failed = len(answer.runs.failed)
        seeds = f"the {repeats - failed:,} of {repeats:,} seeds that finished" if failed else f"{repeats:,} seeds"
        parts.append(line(f"Means over {seeds}, and the probability of meeting all bounds, with its 95% interval:"))
        shown.append(("Probability", comparison.chance(*answer.probability)))
    return Group(*parts, facts(shown), *map(line, comparison.extrapolation(answer.runs)))

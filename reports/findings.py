"""What a run comes to, in sentences and short tables."""

from ..studies.recorded import Recorded
from .rounding import negligible
from .wording import Sheet, amount, count, duration, sheet

NO_LOG = (
    "This run has no step log (`record: totals`), so its critical path and timeline cannot be told; "
    "run it with `record: events` for those."
)


def about(run: Recorded, flows: int) -> str:
    summary, protocol = run.summary, run.protocol
    sizes = [count(summary["devices"], "device"), count(summary["rounds"], "round")] if protocol else []
    sizes += [count(flows, "background flow")] * bool(flows)
    return ", ".join([protocol.get("kind", "traffic"), *sizes, f"seed {summary['seed']}"])


def answer(run: Recorded) -> list[str]:
    """Return what the run cost and achieved, then what held it up."""
    summary, found = run.summary, run.explanation.bottleneck
    cost = f"The run took {duration(summary['duration_s'])}"
    cost += f" and {amount('energy_j', summary['energy_j'])} on the devices" * bool(summary["energy_j"])
    if "accuracy" in summary:
        cost += f", and reached {amount('accuracy', summary['accuracy'], 3)} test accuracy"
    sentences = [cost + "."]
    if "target_reached" in summary:
        reached = f"The target accuracy took {amount('time_s', summary['time_to_target_s'])}."
        sentences.append(reached if summary["target_reached"] else "The target accuracy was never reached.")
    if found:
        most = f"; {found.device} has the most of that" if found.device else ""
        share = "all" if found.share > 1 - 1e-9 else f"{found.share:.1%}"
        sentences.append(f"The bottleneck is {found.name}, which sets {share} of that time{most}.")
        sentences += [f"To shorten the run, change {found.key}."] * bool(found.key)
    lost = {"came late": "late_updates", "failed": "failed_updates", "went unused": "unused_updates"}
    if told := [f"{count(summary[key], 'update')} {how}" for how, key in lost.items() if summary.get(key)]:
        sentences.append(f"{', '.join(told)}.")
    return sentences + ["It ended early, as no device was left."] * bool(summary.get("ended_early"))


def waste(run: Recorded) -> list[str]:
    """Return the costs that the division of energy does not show."""
    summary, sentences = run.summary, []
    if summary.get("wasted_j"):
        sentences.append(f"Of this, {amount('energy_j', summary['wasted_j'])} went into updates that were never used.")
    if summary["server_energy_j"]:
        sentences.append(f"The servers used another {amount('energy_j', summary['server_energy_j'])}.")
    return sentences


def slowest_rounds(run: Recorded, most: int) -> tuple[str, Sheet] | None:
    """Return a heading and every round's critical path, or those of the longest rounds if there are too many."""
    rounds = run.explanation.rounds
    if rounds is None or rounds.empty:
        return None
    heading = "What held up each round" if len(rounds) <= most else f"What held up the {most} longest rounds"
    rounds = rounds.loc[(-rounds["round_s"].astype("float32")).sort_values(kind="stable").index[:most]].sort_index()
    if "closed_by" in rounds:  # the run's path passes these rounds by
        return heading, sheet(rounds[["round", "round_s", "closed_by"]], most)
    unused = [name for name in ("waiting_s", "on_clock") if not rounds[name].any()]
    names = {"cause": "largest_cause", "cause_s": "its_time_s", "on_clock": "ended_by_clock"}
    return heading, sheet(rounds.drop(columns=unused).rename(columns=names), most)


def spent_states(run: Recorded) -> list[str]:
    """Return the states in which some group spent more energy than rounding error."""
    table = run.explanation.energy
    columns = table.columns.drop(["group", "energy_j"])
    return [name.removesuffix("_j") for name in columns if not negligible(table[name], table["energy_j"]).all()]


def energy(run: Recorded, most: int) -> Sheet:
    states = spent_states(run)
    shown = sheet(run.explanation.energy[["group", "energy_j", *(f"{state}_j" for state in states)]], most)
    return shown._replace(headers=["Group", "Total", *map(str.capitalize, states)])

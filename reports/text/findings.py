"""What a run comes to, in sentences and short tables."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ...studies.results.recorded import STEPPED, Recorded
from .rounding import levelled, negligible
from .wording import Sheet, amount, count, duration, is_share, network_as, sheet, title

if TYPE_CHECKING:
    import pandas as pd

_MOST_NAMED = 3
ALL_DEVICES = "all devices, each weighed by its rate of updates"
NO_LOG = (
    "This run has no step log (`record: totals`), so its critical path and timeline cannot be told; "
    "run it with `record: events` for those."
)


def about(run: Recorded, flows: int) -> str:
    summary = run.summary
    parts = [run.protocol.get("kind", "traffic")]
    if run.protocol:
        parts += [count(summary["devices"], "device"), count(summary["rounds"], "round")]
    if flows:
        parts.append(count(flows, "background flow"))
    return ", ".join([*parts, f"seed {summary['seed']}", network_as([run.network_model])])


def answer(run: Recorded) -> Iterator[str]:
    """Yield what the run cost and achieved, then what held it up."""
    summary = run.summary
    cost = f"The run took {duration(summary['duration_s'])}"
    if summary["energy_j"]:
        cost += f" and {amount('energy_j', summary['energy_j'])} on the devices"
    metric = run.leading_metric
    if metric in summary:
        score = amount(metric, summary[metric], 3)
        name = title(metric.removeprefix("test_"))
        cost += f", and reached {score} test {name}" if is_share(metric) else f", and reached a test {name} of {score}"
    yield cost + "."
    if summary.get("target_reached"):
        energy_j = summary.get("energy_to_target_j")
        energy = f" and {amount('energy_j', energy_j)}" if energy_j else ""
        yield f"The target took {amount('time_s', summary['time_to_target_s'])}{energy}."
    elif "target_reached" in summary:
        yield "The target was never reached."
    yield from _advice(run)
    fates = {
        "late_updates": "came late",
        "failed_updates": "failed",
        "lost_updates": "got lost on the air",
        "unused_updates": "went unused",
    }
    lost = [f"{count(summary[key], 'update')} {fate}" for key, fate in fates.items() if summary.get(key)]
    if lost:
        yield f"{', '.join(lost)}."
    yield from _never_trained(run)
    if summary.get("lost_packets"):
        yield f"The network lost {count(summary['lost_packets'], 'packet')}; TCP resent {summary['resent_packets']:,}."
    if summary.get("ended_early"):
        yield "It ended early, as no device was left."
    if summary.get("stepped"):
        yield STEPPED
    if "extrapolating" in summary:
        yield summary["extrapolating"]


def _never_trained(run: Recorded) -> Iterator[str]:
    if not run.summary["rounds"]:
        return
    devices = run.devices
    did_nothing = (devices["compute_s"] == 0) & (devices["sent_bits"] == 0)
    if did_nothing.all():  # their work may take no time
        did_nothing = devices["rounds_joined"] == 0
    names = devices.loc[did_nothing, "device"]
    if len(names) > _MOST_NAMED:
        yield f"{len(names):,} of {len(devices):,} devices never trained, such as {names.iloc[0]}."
    elif len(names):
        yield f"{count(len(names), 'device')} never trained: {', '.join(names)}."


def _advice(run: Recorded) -> Iterator[str]:
    """Yield the bottleneck, and the key to change."""
    bottleneck = run.explanation.bottleneck
    if not bottleneck:
        return
    most = f"; {bottleneck.device} has the most of that" if bottleneck.device else ""
    share = "all" if negligible(1 - bottleneck.share, 1) else f"{bottleneck.share:.1%}"
    yield f"The bottleneck is {bottleneck.name}, which sets {share} of that time{most}."
    if bottleneck.rival:
        key = bottleneck.key or "it"
        yield f"Changing {key} alone gains little, as {bottleneck.rival} then takes about as long."
    elif bottleneck.key:
        yield f"To shorten the run, change {bottleneck.key}."


def waste(run: Recorded) -> Iterator[str]:
    """Yield the costs that the division of energy does not show."""
    summary = run.summary
    if summary.get("wasted_j"):
        yield f"Of this, {amount('energy_j', summary['wasted_j'])} went into updates that were never used."
    if summary["server_energy_j"]:
        yield f"The servers used another {amount('energy_j', summary['server_energy_j'])}."


def _longest(rounds: "pd.DataFrame", most: int) -> "pd.DataFrame":
    longest_first = (-levelled(rounds["round_s"].to_numpy())).argsort(kind="stable")
    return rounds.iloc[longest_first[:most]].sort_index()


def blamed(run: Recorded, most: int) -> tuple[list[int], list[str]]:
    """Return the rounds and the devices that the answer, the verdicts and `slowest_rounds` name."""
    assert run.explanation.rounds is not None
    longest = _longest(run.explanation.rounds, most)
    rounds = [*longest["round"], *(verdict.round for verdict in run.verdicts)]
    devices = [*longest["closed_by" if "closed_by" in longest else "device"].dropna()]
    devices += [verdict.device for verdict in run.verdicts]
    bottleneck = run.explanation.bottleneck
    if bottleneck:
        devices += [bottleneck.device, bottleneck.rival]
    return list(filter(None, rounds)), list(filter(None, devices))


def slowest_rounds(run: Recorded, most: int) -> tuple[str, Sheet] | None:
    """Return a heading and every round's critical path, or those of the longest rounds if there are too many."""
    rounds = run.explanation.rounds
    if rounds is None or rounds.empty:
        return None
    heading = "What held up each round" if len(rounds) <= most else f"What held up the {most} longest rounds"
    rounds = _longest(rounds, most)
    if "closed_by" in rounds:  # such a round lasts from one arrival to another, which no one step explains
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

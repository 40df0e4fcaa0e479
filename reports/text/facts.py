"""A run's totals, and the files that it read, as named facts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ...core.errors import listing
from ...studies.results.recorded import Recorded
from .rounding import rounded_up
from .wording import amount, count, duration, spread_over_devices, title

_STATES = ("compute", "transmit", "receive", "overhead", "idle")
_MOST_COLUMNS = 12


def of_run(run: Recorded, columns: Callable[[str], Any]) -> list[tuple[str, str]]:
    """`columns` returns a table by its name. A run in a terminal gives arrays, which spares it importing pandas."""
    summary = run.summary
    links = columns("links")
    early = ", when no device was left" if summary.get("ended_early") else ""
    shown = [("Time", duration(summary["duration_s"]) + early)]
    if summary["rounds"]:
        lengths_s = columns("rounds")["round_s"]
        mean = amount("round_s", lengths_s.mean())
        longest = amount("round_s", lengths_s.max())
        shown.append(("Round", f"{mean} on average, {longest} at most"))
    if run.protocol:
        shown += [*_energy(summary), *_updates(summary)]
    if summary.get("left_out_devices"):
        devices = columns("devices")
        shown.append(("Left out", f"{listing(list(devices['device'][devices['left_out']]))}, for lack of memory"))
    shown.append(("Transfers", f"{summary['transfers']:,}"))
    if links["utilisation"].any():
        busiest = links["utilisation"].argmax()
        ends = f"{links['from'][busiest]} to {links['to'][busiest]}"
        shown.append(("Busiest link", f"{ends}, {links['utilisation'][busiest]:.1%} used"))
    if run.network_model == "packets":
        shown += _packets(summary, links)
    return [*shown, *_training(run), *_account(summary)]


def _packets(summary: Mapping[str, Any], links: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    yield "Packets", f"{summary['lost_packets']:,} lost, {summary['resent_packets']:,} resent"
    if links["queueing_s"].any():
        longest = links["queueing_s"].argmax()
        mean = amount("queueing_s", links["queueing_s"][longest])
        most = amount("queueing_s", links["most_queueing_s"][longest])
        yield "Longest queue", f"{links['from'][longest]} to {links['to'][longest]}, {mean} on average, {most} at most"


def _energy(summary: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    total_j = summary["energy_j"]
    states = [state for state in _STATES if f"{state}_j" in summary] + ["tail"] * bool(summary["tail_j"])
    parts = ", ".join(f"{state} {summary[f'{state}_j'] / total_j:.0%}" for state in states) if total_j else ""
    yield "Device energy", amount("energy_j", total_j) + (f" ({parts})" if parts else "")
    if summary["wasted_j"]:
        yield "Wasted", f"{amount('wasted_j', summary['wasted_j'])}, on work that no model used"
    if "battery_used" in summary:
        yield "Batteries", f"{summary['battery_used']:.1%} used on average, {summary['empty_batteries']:,} empty"
    if summary["server_energy_j"]:
        yield "Server energy", amount("energy_j", summary["server_energy_j"])


def _updates(summary: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    fates = [how for how in ("failed", "lost", "unused") if summary.get(f"{how}_updates")]
    lost = (f", {summary[f'{how}_updates']:,} {how}" for how in fates)
    yield "Updates", f"{summary['updates']:,} received, {summary['late_updates']:,} late{''.join(lost)}"
    if "staleness" in summary:
        yield "Staleness", f"{summary['staleness']:.3g} on average"
    if summary.get("handovers"):
        yield "Mobility", count(summary["handovers"], "handover")


def _training(run: Recorded) -> Iterator[tuple[str, str]]:
    summary = run.summary
    leading = run.leading_metric
    for metric in run.test_metrics:
        if metric in summary and (metric == leading or metric != "test_loss"):
            yield f"Test {title(metric.removeprefix('test_'))}", amount(metric, summary[metric])
    if "train_loss" in summary and "test_loss" not in summary:
        yield "Training loss", f"{amount('train_loss', summary['train_loss'])}; the data has no test samples"
    spread = spread_over_devices(leading, summary)
    if spread:
        yield "By device", f"{title(leading)}: {spread}"
    if "epsilon" in summary:
        delta = run.settings["learning"]["privacy"]["delta"]
        yield "Privacy", f"epsilon {rounded_up(summary['epsilon'])} at delta {delta:g}"
    if summary.get("unused_owners"):
        yield "Owners", f"{summary['unused_owners']:,} more in the data have no device, and were not trained on"
    if summary.get("target_reached"):
        after = duration(summary["time_to_target_s"])
        if summary.get("energy_to_target_j"):
            after += f" and {amount('energy_j', summary['energy_to_target_j'])}"
        yield "Target", f"reached in round {summary['rounds_to_target']:,}, after {after}"
    elif "target_reached" in summary:
        yield "Target", "never reached"


def _account(summary: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    if "owner_cost" not in summary:
        return
    remarks = {"cost_to_target": "until the target", "information_rent": "above the devices' costs"}
    parts = [f"{amount('', summary[name])} {words}" for name, words in remarks.items() if summary.get(name) is not None]
    yield "Owner paid", amount("", summary["owner_cost"]) + (f" ({', '.join(parts)})" if parts else "")
    parties = {"devices": "device", "edges": "edge", "owner": "owner"}
    utilities = {party: summary[f"realised_{name}_utility"] for party, name in parties.items()}
    shown = [f"{party} {amount('', value)}" for party, value in utilities.items() if value or party != "edges"]
    yield "Realised utility", ", ".join(shown)


def of_files(read: Sequence[Mapping[str, Any]]) -> Iterator[tuple[str, str]]:
    """Say what was made of each file's columns, and which files the results hold a copy of."""
    for file in read:
        parts = [f"{how} {_some(list(file[how]))}" for how in ("used", "ignored") if file[how]]
        if file["copy"]:
            parts.append("copied whole into the results")
        yield str(file["path"]), "; ".join(parts)


def _some(names: list[str]) -> str:
    listed = ", ".join(names[:_MOST_COLUMNS])
    return f"{listed} and {len(names) - _MOST_COLUMNS:,} more" if len(names) > _MOST_COLUMNS else listed

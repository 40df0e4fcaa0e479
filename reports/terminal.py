"""Results as they are shown in a terminal."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ..core.units import Kind, approximately

if TYPE_CHECKING:
    from ..studies.result import Result

_MOST_ROWS = 12
_STATES = ("compute", "transmit", "receive", "idle")


def _seconds(time_s: float) -> str:
    longer = f" ({time_s / 3600:.3g} h)" if time_s >= 7200 else f" ({time_s / 60:.3g} min)" if time_s >= 120 else ""
    return approximately(time_s, Kind.TIME) + longer


def _joules(energy_j: float) -> str:
    return approximately(energy_j, Kind.ENERGY, 4)


def _number(value: float) -> str:
    return f"{round(value, 9) + 0.0:,.6g}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _facts(facts: Iterable[tuple[str, str]]) -> RenderableType:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    for label, text in facts:
        grid.add_row(label, Text(text))
    return Padding(grid, (0, 0, 0, 2), expand=False)


def _table(headers: Sequence[str], rows: Sequence[Sequence[str]], total: int) -> RenderableType:
    table = Table(box=None, padding=(0, 0, 0, 2), header_style="bold")
    for index, header in enumerate(headers):
        table.add_column(header, justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    more = [Text(f"  and {total - len(rows):,} more; --json and the results folder have all")] * (total > len(rows))
    return Group("", table, *more)


def run_summary(result: "Result") -> RenderableType:
    summary, scenario = result.summary, result.scenario
    about = [_count(summary["devices"], "device"), _count(summary["rounds"], "round")] if scenario.protocol else []
    about += [_count(len(scenario.traffic), "background flow")] * bool(scenario.traffic)
    kind = scenario.protocol.kind if scenario.protocol else "traffic"
    title = Text.assemble((summary["name"], "bold"), f": {', '.join([kind, *about])}, seed {summary['seed']}")
    facts = [("Time", _seconds(summary["duration_s"]))]
    if scenario.protocol:
        lengths_s = result.columns("rounds")["round_s"]
        mean, longest = (approximately(value, Kind.TIME, 4) for value in (lengths_s.mean(), lengths_s.max()))
        facts.append(("Round", f"{mean} on average, {longest} at most"))
        total_j = summary["energy_j"]
        parts = ", ".join(f"{state} {summary[f'{state}_j'] / total_j:.0%}" for state in _STATES) if total_j else ""
        facts.append(("Device energy", _joules(total_j) + (f" ({parts})" if parts else "")))
        facts += [("Server energy", _joules(summary["server_energy_j"]))] * bool(summary["server_energy_j"])
        facts.append(("Updates", f"{summary['updates']:,} received, {summary['late_updates']:,} late"))
    facts.append(("Transfers", f"{summary['transfers']:,}"))
    links = result.columns("links")
    if links["utilisation"].any():
        k = links["utilisation"].argmax()
        facts.append(("Busiest link", f"{links['from'][k]} to {links['to'][k]}, {links['utilisation'][k]:.1%} used"))
    if "accuracy" in summary:
        facts.append(("Test accuracy", f"{summary['accuracy']:.2%}"))
    game = ["", decisions_summary(result.decisions, scenario)] if result.decisions else []
    return Group(title, _facts(facts), *game)


def decisions_summary(decisions: Mapping[str, Any], scenario: Any) -> RenderableType:
    if "edge_of" in decisions:
        return _coalitions(decisions, scenario.protocol.edges)
    names = (f"{name}[{index}]" for name, group in scenario.devices.items() for index in range(group.count))
    return _contract(decisions, names)


def _contract(decisions: Mapping[str, Any], names: Iterable[str]) -> RenderableType:
    facts = [
        (label, _number(decisions[label.lower().replace(" ", "_")])) for label in ("Reward", "Cut", "Owner utility")
    ]
    columns = (decisions[key][:_MOST_ROWS] for key in ("samples", "payment", "energy_j", "client_utility"))
    rows = [
        [name, f"{samples:,}", _number(payment), _joules(energy_j), _joules(utility_j)]
        for name, samples, payment, energy_j, utility_j in zip(names, *columns, strict=False)
    ]
    table = _table(("Client", "Samples", "Payment", "Planned energy", "Utility"), rows, len(decisions["samples"]))
    return Group(Text("The owner's offer", "bold"), _facts(facts), table)


def _coalitions(decisions: Mapping[str, Any], edges: Sequence[str]) -> RenderableType:
    settled = "settled" if decisions["converged"] else "did not settle"
    facts = [
        ("Game", f"{settled} after {_count(decisions['proposals'], 'proposal')}, {decisions['switches']:,} accepted"),
        ("Device utility", _number(decisions["total_utility"])),
        ("Cloud utility", _number(decisions["cloud_utility"])),
    ]
    facts += [("Left out", _count(decisions["unserved_devices"], "device"))] * bool(decisions["unserved_devices"])
    rows = []
    for edge, name in enumerate(edges[:_MOST_ROWS]):
        samples = [n for n, at in zip(decisions["samples"], decisions["edge_of"], strict=True) if at == edge]
        band = approximately(decisions["bandwidth_hz"][edge], Kind.FREQUENCY, 4)
        numbers = (_number(decisions[key][edge]) for key in ("edge_rounds", "price", "edge_utility"))
        rows.append([name, f"{len(samples):,}", band, f"{sum(samples):,}", *numbers])
    table = _table(("Edge", "Devices", "Band", "Samples a round", "Rounds", "Price", "Utility"), rows, len(edges))
    return Group(Text("The coalitions", "bold"), _facts(facts), table)

"""Results as they are shown in a terminal."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ..core.errors import printable
from ..core.units import Kind, approximately
from .findings import about
from .wording import Sheet, count, duration

if TYPE_CHECKING:
    from ..studies.result import Result

MOST_ROWS = 12
_STATES = ("compute", "transmit", "receive", "idle")


def _joules(energy_j: float) -> str:
    return approximately(energy_j, Kind.ENERGY, 4)


def _number(value: float) -> str:
    return f"{round(value, 9) + 0.0:,.6g}"


def line(text: str, style: str = "") -> RenderableType:
    """Return text that is neither markup nor a command to the terminal."""
    return Text(printable(text), style)


def heading(name: str, about: str = "") -> RenderableType:
    return Text.assemble((printable(name), "bold"), printable(about and f": {about}"))


def facts(pairs: Iterable[tuple[str, str]]) -> RenderableType:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    for pair in pairs:
        grid.add_row(*map(line, pair))
    return Padding(grid, (0, 0, 0, 2), expand=False)


def table(sheet: Sheet) -> RenderableType:
    grid = Table(box=None, padding=(0, 0, 0, 2), header_style="bold")
    for header, numeric in zip(sheet.headers, sheet.numeric, strict=True):
        grid.add_column(line(header), justify="right" if numeric else "left", overflow="fold")
    for row in sheet.rows:
        grid.add_row(*map(line, row))
    left_out = sheet.total - len(sheet.rows)
    return Group(grid, *[line(f"  and {left_out:,} more; --json and the results folder have all")] * bool(left_out))


def _table(headers: Sequence[str], rows: Sequence[Sequence[str]], total: int) -> RenderableType:
    return Group("", table(Sheet(headers, rows, total, [index > 0 for index in range(len(headers))])))


def verdicts(result: "Result") -> list[RenderableType]:
    lines = [line(f"Met: {each}") if each.met else line(f"Not met: {each}", "red") for each in result.verdicts]
    return [*lines, ""] if lines else []


def run_summary(result: "Result") -> RenderableType:
    summary, scenario = result.summary, result.scenario
    shown = [("Time", duration(summary["duration_s"]))]
    if scenario.protocol:
        lengths_s = result.columns("rounds")["round_s"]
        mean, longest = (approximately(value, Kind.TIME, 4) for value in (lengths_s.mean(), lengths_s.max()))
        shown.append(("Round", f"{mean} on average, {longest} at most"))
        total_j = summary["energy_j"]
        parts = ", ".join(f"{state} {summary[f'{state}_j'] / total_j:.0%}" for state in _STATES) if total_j else ""
        shown.append(("Device energy", _joules(total_j) + (f" ({parts})" if parts else "")))
        shown += [("Server energy", _joules(summary["server_energy_j"]))] * bool(summary["server_energy_j"])
        shown.append(("Updates", f"{summary['updates']:,} received, {summary['late_updates']:,} late"))
    shown.append(("Transfers", f"{summary['transfers']:,}"))
    links = result.columns("links")
    if links["utilisation"].any():
        k = links["utilisation"].argmax()
        shown.append(("Busiest link", f"{links['from'][k]} to {links['to'][k]}, {links['utilisation'][k]:.1%} used"))
    if "accuracy" in summary:
        shown.append(("Test accuracy", f"{summary['accuracy']:.2%}"))
    if "target_reached" in summary:
        reached = (
            summary["target_reached"]
            and f"in round {summary['rounds_to_target']:,}, after {duration(summary['time_to_target_s'])}"
        )
        shown.append(("Target accuracy", f"reached {reached}" if reached else "never reached"))
    game = ["", decisions_summary(result.decisions, scenario)] if result.decisions else []
    return Group(heading(summary["name"], about(result, len(scenario.traffic))), facts(shown), *game)


def decisions_summary(decisions: Mapping[str, Any], scenario: Any) -> RenderableType:
    if "edge_of" in decisions:
        return _coalitions(decisions, scenario.protocol.edges)
    names = (f"{name}[{index}]" for name, group in scenario.devices.items() for index in range(group.count))
    return _contract(decisions, names)


def _contract(decisions: Mapping[str, Any], names: Iterable[str]) -> RenderableType:
    shown = [
        (label, _number(decisions[label.lower().replace(" ", "_")])) for label in ("Reward", "Cut", "Owner utility")
    ]
    columns = (decisions[key][:MOST_ROWS] for key in ("samples", "payment", "energy_j", "client_utility"))
    rows = [
        [name, f"{samples:,}", _number(payment), _joules(energy_j), _joules(utility_j)]
        for name, samples, payment, energy_j, utility_j in zip(names, *columns, strict=False)
    ]
    table = _table(("Client", "Samples", "Payment", "Planned energy", "Utility"), rows, len(decisions["samples"]))
    return Group(Text("The owner's offer", "bold"), facts(shown), table)


def _coalitions(decisions: Mapping[str, Any], edges: Sequence[str]) -> RenderableType:
    settled = "settled" if decisions["converged"] else "did not settle"
    shown = [
        ("Game", f"{settled} after {count(decisions['proposals'], 'proposal')}, {decisions['switches']:,} accepted"),
        ("Device utility", _number(decisions["total_utility"])),
        ("Cloud utility", _number(decisions["cloud_utility"])),
    ]
    shown += [("Left out", count(decisions["unserved_devices"], "device"))] * bool(decisions["unserved_devices"])
    rows = []
    for edge, name in enumerate(edges[:MOST_ROWS]):
        samples = [n for n, at in zip(decisions["samples"], decisions["edge_of"], strict=True) if at == edge]
        band = approximately(decisions["bandwidth_hz"][edge], Kind.FREQUENCY, 4)
        numbers = (_number(decisions[key][edge]) for key in ("edge_rounds", "price", "edge_utility"))
        rows.append([name, f"{len(samples):,}", band, f"{sum(samples):,}", *numbers])
    table = _table(("Edge", "Devices", "Band", "Samples a round", "Rounds", "Price", "Utility"), rows, len(edges))
    return Group(Text("The coalitions", "bold"), facts(shown), table)

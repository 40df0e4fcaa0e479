"""A game's decisions, as facts and a table."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ...core.units import Kind, approximately
from .wording import Sheet, amount, count, heading_of

# A game is known by what it decided, as saved results cannot tell what a user's class derives from.
_OF_COALITIONS = {"edge_of", "edge_rounds", "bandwidth_hz", "price", "edge_utility", "proposals", "unserved_devices"}
_OF_A_CONTRACT = {"reward", "cut", "price_of_anarchy", "losing_clients", "payment", "client_utility"}


class Decided(NamedTuple):
    heading: str
    about: str
    facts: list[tuple[str, str]]
    sheet: Sheet


def decided(decisions: Mapping[str, Any], names: Iterable[str], edges: Sequence[str], most: int) -> Decided:
    """`names` are the devices'. The table has up to `most` rows."""
    if decisions.keys() >= _OF_COALITIONS:
        return _coalitions(decisions, edges, most)
    if decisions.keys() >= _OF_A_CONTRACT:
        return _contract(decisions, names, most)
    return _users_game(decisions, names, most)


def _number(value: float) -> str:
    return amount("", round(value, 9), 6)


def _table(headers: Sequence[str], rows: Sequence[Sequence[str]], total: int) -> Sheet:
    return Sheet(headers, rows, total, [index > 0 for index in range(len(headers))])


def _contract(decisions: Mapping[str, Any], names: Iterable[str], most: int) -> Decided:
    shown = [(heading_of(key), _number(decisions[key])) for key in ("reward", "cut", "owner_utility")]
    anarchy = decisions["price_of_anarchy"]
    losing = decisions["losing_clients"]
    shown.append(("Price of anarchy", "undefined" if anarchy is None else _number(anarchy)))
    if losing:
        shown.append(("At a loss", count(losing, "client")))
    if "clients_out" in decisions:
        shown.append(("Keeping out", count(decisions["clients_out"], "client")))
    of_private_costs = [key for key in ("expected_owner_utility", "cost_of_not_knowing") if key in decisions]
    shown += [(heading_of(key), _number(decisions[key])) for key in of_private_costs]
    shown += [(heading_of(key), amount(key, decisions[key])) for key in decisions if key.startswith("checked_")]
    columns = (decisions[key][:most] for key in ("samples", "payment", "energy_j", "client_utility"))
    rows = [
        [name, f"{samples:,}", _number(payment), amount("energy_j", energy_j), amount("utility_j", utility_j)]
        for name, samples, payment, energy_j, utility_j in zip(names, *columns, strict=False)
    ]
    clients = _table(("Client", "Samples", "Payment", "Planned energy", "Utility"), rows, len(decisions["samples"]))
    return Decided("The owner's offer", "", shown, clients)


def _coalitions(decisions: Mapping[str, Any], edges: Sequence[str], most: int) -> Decided:
    if decisions["converged"]:
        settled = "settled"
    elif decisions["cycled"]:
        settled = "went in circles"
    else:
        settled = "did not settle"
    shown = [
        ("Game", f"{settled} after {count(decisions['proposals'], 'proposal')}, {decisions['switches']:,} accepted"),
        ("Devices' utility", _number(decisions["total_utility"])),
        ("Edges' utility", _number(sum(decisions["edge_utility"]))),
        ("Cloud's utility", _number(decisions["cloud_utility"])),
    ]
    if "search_gain" in decisions:
        shown.append(("Devices' gain by search", _number(decisions["search_gain"])))
    if decisions["unserved_devices"]:
        shown.append(("Left out", count(decisions["unserved_devices"], "device")))
    rows = []
    samples_at = defaultdict(list)
    for given, its_edge in zip(decisions["samples"], decisions["edge_of"], strict=True):
        samples_at[its_edge].append(given)
    for edge, name in enumerate(edges[:most]):
        samples = samples_at[edge]
        band = approximately(decisions["bandwidth_hz"][edge], Kind.FREQUENCY, 4)
        numbers = (_number(decisions[key][edge]) for key in ("edge_rounds", "price", "edge_utility"))
        rows.append([name, f"{len(samples):,}", band, f"{sum(samples):,}", *numbers])
    headers = ("Edge", "Devices", "Band", "Samples a slot", "Rounds", "Price", "Utility")
    first = f"the first of {count(len(decisions['rounds']), 'plan')}" if "rounds" in decisions else ""
    return Decided("The coalitions", first, shown, _table(headers, rows, len(edges)))


def _users_game(decisions: Mapping[str, Any], names: Iterable[str], most: int) -> Decided:
    """A user's game: its single values, and its lists with a value for each device."""

    def cell(key: str, value: Any) -> str:
        return str(value) if isinstance(value, list | dict) else amount(key, value, 6)

    devices = len(decisions.get("samples", ()))
    shown = [(key, cell(key, value)) for key, value in decisions.items() if not isinstance(value, list)]
    lists = [key for key, value in decisions.items() if isinstance(value, list) and len(value) == devices > 0]
    numbered = zip(range(min(devices, most)), names, strict=False)
    rows = [[name, *(cell(key, decisions[key][device]) for key in lists)] for device, name in numbered]
    return Decided("The game's decisions", "", shown, _table(["Device", *lists], rows, devices))

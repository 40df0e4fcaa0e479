"""A played timeline's summary and tables. Each table is a dict of columns, so that none needs pandas."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from ...channels.traces import Trace
from ...des.devices.names import DeviceNames
from ...des.program import State
from . import accounts, packets

if TYPE_CHECKING:
    from ...des.runtime.results import Timeline
    from ...des.setup import Setup

Columns = dict[str, Any]


def _texts(texts: Any) -> Any:
    return np.array(texts, object)


def device_names(setup: "Setup") -> Iterable[str]:
    """Return the devices' names as the tables have them."""
    return DeviceNames(setup.devices, setup.network.nodes)


def _usage_by_state(timeline: "Timeline") -> Columns:
    usage = timeline.usage
    has_overheads = timeline.system.fleet.any_has(lambda group: group.overhead)
    states = [state for state in State if has_overheads or state is not State.OVERHEAD]
    return {
        **{f"{state.name.lower()}_s": usage.seconds[:, state] for state in states},
        "energy_j": usage.energy_j,
        **{f"{state.name.lower()}_j": usage.joules[:, state] for state in states},
        "tail_j": usage.tail_j,
        "wasted_s": usage.wasted_s,
        "wasted_j": usage.wasted_j,
    }


def _batteries(timeline: "Timeline") -> Columns:
    """Return the share of each battery that was used, and when it ran out; NaN where there is none, or it did not."""
    fleet = timeline.system.fleet
    usage = timeline.usage
    if not fleet.any_has(lambda group: group.battery_j):
        return {}
    used = np.where(np.isnan(usage.empty_at_s), usage.energy_j / np.maximum(fleet.battery_j, 1e-300), 1.0)
    return {"battery_used": np.where(np.isfinite(fleet.battery_j), used, np.nan), "empty_at_s": usage.empty_at_s}


def _loses_updates(timeline: "Timeline") -> bool:
    radio = timeline.system.settings.radio
    return bool(radio and radio.errors)


def summary(timeline: "Timeline") -> dict[str, Any]:
    states = _usage_by_state(timeline)
    ledger = timeline.ledger
    protocol = timeline.protocol
    counts = ["updates", "late_updates", "failed_updates", "lost_updates", "unused_updates"]
    if not _loses_updates(timeline):
        counts.remove("lost_updates")
    scalars = {
        "duration_s": timeline.duration_s,
        "rounds": len(ledger.rounds),
        "devices": timeline.system.fleet.count,
        **{name: float(values.sum()) for name, values in states.items() if name.endswith("_j") or name == "wasted_s"},
        "server_energy_j": float(servers(timeline)["energy_j"].sum()),
        "transfers": timeline.transfers,
        **packets.of_summary(timeline),
        **{name: sum(ledger.rounds.column(name)) for name in counts},
    }
    batteries = _batteries(timeline)
    if batteries:
        scalars["battery_used"] = float(np.nanmean(batteries["battery_used"]))
        scalars["empty_batteries"] = int(np.isfinite(batteries["empty_at_s"]).sum())
    if protocol and protocol.stop_when_empty:
        scalars["ended_early"] = ledger.ended_early
    if "left_out" in ledger.device_notes:
        scalars["left_out_devices"] = int(ledger.device_notes["left_out"].sum())
    if "staleness" in ledger.notes:
        scalars["staleness"] = float(np.mean(list(ledger.notes["staleness"].values())))
    if timeline.system.settings.has_movement:
        scalars["handovers"] = int(ledger.handovers.sum())
    return scalars | accounts.summary(timeline, taken=scalars)


def rounds(timeline: "Timeline") -> Columns:
    rows = timeline.ledger.rounds
    notes = timeline.ledger.notes
    columns = rows.arrays()
    if not _loses_updates(timeline):
        del columns["lost_updates"]
    noted = {name: np.array([notes[name].get(number, np.nan) for number in rows.column("round")]) for name in notes}
    return columns | accounts.of_rounds(timeline) | noted


def aggregations(timeline: "Timeline") -> Columns:
    columns = timeline.ledger.aggregations.arrays()
    return columns | {"node": _texts(timeline.system.topology.names)[columns["node"]]}


def devices(timeline: "Timeline") -> Columns:
    fleet = timeline.system.fleet
    amounts = timeline.usage.amounts
    return {
        "device": _texts(list(fleet.names)),
        "group": np.repeat(_texts(list(fleet.groups)), [group.count for group in fleet.groups.values()]),
        "node": _texts([*timeline.system.topology.names, None])[timeline.nodes],
        "x_m": fleet.positions_m[:, 0],
        "y_m": fleet.positions_m[:, 1],
        "held_samples": fleet.samples,
        **_usage_by_state(timeline),
        "sent_bits": amounts[:, State.TRANSMIT],
        "received_bits": amounts[:, State.RECEIVE],
        **({} if timeline.usage.listening_s is None else {"listening_s": timeline.usage.listening_s}),
        **packets.of_actors(timeline, fleet.everyone),
        "rounds_joined": timeline.ledger.rounds_joined,
        "late_updates": timeline.ledger.late_updates,
        "failed_updates": timeline.ledger.failed_updates,
        **({"lost_updates": timeline.ledger.lost_updates} if _loses_updates(timeline) else {}),
        "handovers": timeline.ledger.handovers,
        **_batteries(timeline),
        **accounts.of_devices(timeline),
        **timeline.ledger.device_notes,
    }


def nodes(timeline: "Timeline") -> Columns:
    topology = timeline.system.topology
    setup = timeline.system.settings
    stations = {*setup.network.base_stations, *setup.assigned_stations}
    x_m, y_m = topology.positions_m.T
    is_station = np.array([name in stations for name in topology.names])
    return {"node": _texts(topology.names), "x_m": x_m, "y_m": y_m, "base_station": is_station}


def links(timeline: "Timeline") -> Columns:
    topology = timeline.system.topology
    duration_s = timeline.duration_s
    bits = timeline.hop_bits
    ends = [topology.ends(hop) for hop in range(len(bits))]
    rates = topology.rates if duration_s else [0.0] * len(topology.rates)
    most_bits = [rate.bits_until(duration_s) if isinstance(rate, Trace) else rate * duration_s for rate in rates]
    capacity_bits = np.array(most_bits)
    return {
        "from": _texts([source for source, _ in ends]),
        "to": _texts([target for _, target in ends]),
        "bits": bits,
        "utilisation": np.divide(bits, capacity_bits, out=np.zeros_like(bits), where=capacity_bits > 0),
        **packets.of_links(timeline),
    }


def servers(timeline: "Timeline") -> Columns:
    """Return a row for each node that has a speed, a power or an overhead."""
    topology = timeline.system.topology
    listed = [index for index, node in enumerate(topology.nodes) if node.speed or node.power or node.overhead]
    powers = [topology.nodes[index].power for index in listed]
    compute_w = np.array([power.compute_w if power else 0.0 for power in powers])
    idle_w = np.array([power.idle_w if power else 0.0 for power in powers])
    busy_s = timeline.core_seconds[listed]
    names = _texts(topology.names)[listed]
    columns = {"node": names, "busy_core_s": busy_s, "energy_j": compute_w * busy_s + idle_w * timeline.duration_s}
    if any(node.overhead for node in topology.nodes):
        given_w = np.array([power.overhead_w if power else None for power in powers], float)
        columns["overhead_s"] = _server_overheads_s(timeline)[listed]
        columns["energy_j"] += np.where(np.isnan(given_w), compute_w, given_w) * columns["overhead_s"]
    return columns


def _server_overheads_s(timeline: "Timeline") -> Any:
    seconds = np.zeros(len(timeline.system.topology.nodes))
    for step in timeline.ledger.server_steps:
        if step.device is None:
            seconds[step.node] += max(min(step.end_s, timeline.duration_s) - step.start_s, 0.0)
    return seconds


def traffic(timeline: "Timeline") -> Columns:
    flows = timeline.system.settings.traffic
    return {
        "from": _texts([flow.source for flow in flows]),
        "to": _texts([flow.target for flow in flows]),
        "size_bits": np.array([flow.size_bits for flow in flows], np.float64),
        "start_s": np.array([flow.start_s for flow in flows], np.float64),
        "end_s": timeline.traffic_ends_s,
        **packets.of_traffic(timeline),
    }


# Those that `storage.names.RUN_TABLES` lists are saved.
TABLES = {table.__name__: table for table in (rounds, devices, aggregations, nodes, links, servers, traffic)}

"""A timeline's summary and tables. Each table is a dict of columns."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..channels.traces import Trace
from ..des.fleet import device_name
from ..des.ledger import Aggregation, Round
from ..des.program import State

if TYPE_CHECKING:
    from ..des.timeline import Timeline

Columns = dict[str, Any]


def _columns(rows: list[Any], row_type: Any) -> Columns:
    types = row_type.__annotations__.items()
    return {name: np.array([row[at] for row in rows], dtype) for at, (name, dtype) in enumerate(types)}


def _texts(texts: Any) -> Any:
    return np.array(texts, object)


def device_names(timeline: "Timeline") -> list[str]:
    groups = timeline.system.fleet.groups.items()
    return [device_name(name, index) for name, group in groups for index in range(group.count)]


def _states(timeline: "Timeline") -> Columns:
    """Return each device's seconds and joules by state. Whatever is not spent otherwise is idle."""
    accounts = timeline.accounts[: timeline.system.fleet.count]
    seconds, joules = accounts["seconds"].copy(), accounts["joules"].copy()
    seconds[:, State.IDLE] = np.maximum(timeline.duration_s - seconds[:, : State.IDLE].sum(axis=1), 0)
    joules[:, State.IDLE] = seconds[:, State.IDLE] * accounts["power_w"][:, State.IDLE]
    return {
        **{f"{state.name.lower()}_s": seconds[:, state] for state in State},
        "energy_j": joules.sum(axis=1),
        **{f"{state.name.lower()}_j": joules[:, state] for state in State},
    }


def summary(timeline: "Timeline") -> dict[str, Any]:
    states, ledger = _states(timeline), timeline.ledger
    return {
        "duration_s": timeline.duration_s,
        "rounds": len(ledger.rounds),
        "devices": timeline.system.fleet.count,
        **{name: float(values.sum()) for name, values in states.items() if name.endswith("_j")},
        "server_energy_j": float(servers(timeline)["energy_j"].sum()),
        "transfers": int(timeline.accounts["steps"][:, [State.TRANSMIT, State.RECEIVE]].sum()),
        "updates": sum(row.updates for row in ledger.rounds),
        "late_updates": sum(row.late_updates for row in ledger.rounds),
    }


def rounds(timeline: "Timeline") -> Columns:
    return _columns(timeline.ledger.rounds, Round)


def aggregations(timeline: "Timeline") -> Columns:
    columns = _columns(timeline.ledger.aggregations, Aggregation)
    return columns | {"node": _texts(timeline.system.topology.names)[columns["node"]]}


def devices(timeline: "Timeline") -> Columns:
    fleet, amounts = timeline.system.fleet, timeline.accounts["amount"][: timeline.system.fleet.count]
    return {
        "device": _texts(device_names(timeline)),
        "group": np.repeat(_texts(list(fleet.groups)), [group.count for group in fleet.groups.values()]),
        "node": _texts([*timeline.system.topology.names, None])[timeline.nodes],
        "held_samples": fleet.samples,
        **_states(timeline),
        "sent_bits": amounts[:, State.TRANSMIT],
        "received_bits": amounts[:, State.RECEIVE],
        "rounds_joined": timeline.ledger.rounds_joined,
        "late_updates": timeline.ledger.late_updates,
    }


def links(timeline: "Timeline") -> Columns:
    topology, duration_s, bits = timeline.system.topology, timeline.duration_s, timeline.hop_bits
    ends = [topology.ends(hop) for hop in range(len(bits))]
    rates = topology.rates if duration_s else [0.0] * len(topology.rates)
    room_bits = np.repeat([r.bits_until(duration_s) if isinstance(r, Trace) else r * duration_s for r in rates], 2)
    return {
        "from": _texts([source for source, _ in ends]),
        "to": _texts([target for _, target in ends]),
        "bits": bits,
        "utilisation": np.divide(bits, room_bits, out=np.zeros_like(bits), where=room_bits > 0),
    }


def servers(timeline: "Timeline") -> Columns:
    """Return a row for each node that has a speed or a power."""
    topology = timeline.system.topology
    listed = [index for index, node in enumerate(topology.nodes) if node.speed or node.power]
    powers = [topology.nodes[index].power for index in listed]
    compute_w, idle_w = np.array([(p.compute_w, p.idle_w) if p else (0.0, 0.0) for p in powers]).reshape(-1, 2).T
    busy_s = timeline.core_seconds[listed]
    names = _texts(topology.names)[listed]
    return {"node": names, "busy_core_s": busy_s, "energy_j": compute_w * busy_s + idle_w * timeline.duration_s}


def traffic(timeline: "Timeline") -> Columns:
    flows = timeline.system.setup.traffic
    return {
        "from": _texts([flow.source for flow in flows]),
        "to": _texts([flow.target for flow in flows]),
        "size_bits": np.array([flow.size_bits for flow in flows], np.float64),
        "start_s": np.array([flow.start_s for flow in flows], np.float64),
        "end_s": timeline.traffic_ends_s,
    }


TABLES = {table.__name__: table for table in (rounds, devices, aggregations, links, servers, traffic)}

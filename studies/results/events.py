"""The step log as a table: a row for each transfer, mini-batch and aggregation."""

from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from ...des.kernel.batches import mini_batches
from ...des.kernel.log import LOG_ROW, NO_BOTTLENECK, Rows
from ...des.program import State
from .packets import Blames
from .tables import aggregations

if TYPE_CHECKING:
    from ...des.runtime.results import Timeline

SCHEMA = pa.schema(
    {
        "actor": pa.string(),
        "kind": pa.string(),
        "round": pa.int32(),
        "start_s": pa.float64(),
        "end_s": pa.float64(),
        "samples": pa.int32(),
        "amount": pa.float64(),
        "finished": pa.bool_(),
        "state": pa.string(),
        "latency_s": pa.float64(),
        "shared_s": pa.float64(),
        "bottleneck": pa.string(),
    }
)
_OF_PACKETS = {"queued_s": pa.float64(), "loss_s": pa.float64(), "lost_at": pa.string(), "resent_packets": pa.int32()}


def schema_of(timeline: "Timeline") -> pa.Schema:
    return pa.unify_schemas([SCHEMA, pa.schema(_OF_PACKETS)]) if timeline.packets else SCHEMA


def event_parts(timeline: "Timeline") -> Iterator[pa.Table]:
    """Yield the log in parts of bounded size: the steps in the order they ended, then the servers' own.

    Columns with few different names are dictionaries, which are quick to make and write. `schema_of` spells them out.
    """
    assert timeline.steps is not None
    nodes = timeline.system.topology.names
    of_servers = (step.kind for step in timeline.ledger.server_steps)
    kinds = list(dict.fromkeys([*timeline.step_kinds, *of_servers, "aggregate"]))
    actors = pa.array([*timeline.system.fleet.names, *timeline.other_actors, *nodes], pa.string())
    labels = {"kind": kinds, "state": [state.name.lower() for state in State], "bottleneck": timeline.resource_names}
    blames = Blames(timeline) if timeline.packets else None
    if blames:
        labels |= {"bottleneck": blames.bottlenecks, "lost_at": blames.losers}
    names = {column: pa.array(texts, pa.string()) for column, texts in labels.items()}
    training_kind = kinds.index("compute") if "compute" in kinds else -1
    system = timeline.system
    work_per_sample = np.broadcast_to(system.work_per_sample, system.fleet.count)

    first_node = len(actors) - len(nodes)
    aggregated = _aggregation_rows(timeline, first_node, kinds.index("aggregate"))
    server_steps = [_server_rows(timeline, first_node, kinds)] if timeline.ledger.server_steps else []
    for logged in chain(timeline.steps, server_steps, [aggregated]):
        steps, of_packets = blames.complete(logged) if blames else (logged, {})
        # What the mini-batches of a step have in common is looked up once for the step.
        common = {column: pa.array(steps[column]) for column in ("round", "latency_s", "shared_s")}
        common |= {column: pa.array(values) for column, values in of_packets.items()}
        common["actor"] = actors.take(steps["actor"])
        for column, texts in names.items():
            numbers = of_packets[column] if column in of_packets else steps[column]
            common[column] = texts.take(pa.array(numbers, mask=numbers == NO_BOTTLENECK)).dictionary_encode()
        training = (steps["kind"] == training_kind) & (steps["actor"] < system.fleet.count)
        devices = steps["actor"][training]
        batching = system.batching.of(devices)
        held = system.fleet.samples[devices]
        for batches in mini_batches(steps, training, batching, work_per_sample[devices], held):
            columns = batches._asdict() | {column: values.take(batches.step) for column, values in common.items()}
            yield pa.table({column: columns[column] for column in schema_of(timeline).names})


def _server_rows(timeline: "Timeline", first_node: int, kinds: list[str]) -> Rows:
    steps = [step for step in timeline.ledger.server_steps if step.start_s < timeline.duration_s]
    is_wait = np.array([step.device is not None for step in steps], bool)
    ends_s = np.array([step.end_s for step in steps])
    rows = np.zeros(len(steps), LOG_ROW)
    rows["actor"] = [first_node + step.node if step.device is None else step.device for step in steps]
    rows["start_s"] = [step.start_s for step in steps]
    rows["end_s"] = np.minimum(ends_s, timeline.duration_s)
    rows["amount"] = rows["end_s"] - rows["start_s"]
    rows["round"] = [step.round for step in steps]
    rows["kind"] = [kinds.index(step.kind) for step in steps]
    rows["state"] = np.where(is_wait, State.IDLE, State.OVERHEAD)
    rows["finished"] = ends_s <= timeline.duration_s
    rows["bottleneck"] = NO_BOTTLENECK
    return rows


def _aggregation_rows(timeline: "Timeline", first_node: int, kind: int) -> Rows:
    aggregated = aggregations(timeline)
    rows = np.zeros(len(aggregated["round"]), LOG_ROW)
    rows["actor"] = [first_node + node for node in timeline.ledger.aggregations.column("node")]
    rows["start_s"] = aggregated["time_s"]
    rows["end_s"] = aggregated["time_s"]
    rows["round"] = aggregated["round"]
    rows["samples"] = aggregated["samples"]
    rows["kind"] = kind
    rows["state"] = State.COMPUTE
    rows["finished"] = True
    rows["bottleneck"] = NO_BOTTLENECK
    return rows

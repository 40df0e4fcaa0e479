"""The step log as a table."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from ..des.kernel.batches import mini_batches
from ..des.program import State
from .tables import aggregations, device_names

if TYPE_CHECKING:
    from ..des.timeline import Timeline

Rows = np.ndarray[Any, Any]


def event_parts(timeline: "Timeline") -> Iterator[pa.Table]:
    """Yield the log in parts of bounded size: the steps in the order they ended, then the aggregations."""
    assert timeline.steps is not None
    nodes = timeline.system.topology.names
    names = pa.array([*device_names(timeline), *timeline.other_actors, *nodes], pa.string())
    kinds = pa.array([*timeline.step_kinds, "aggregate"], pa.string())
    states = pa.array([state.name.lower() for state in State], pa.string())

    resources = pa.array(timeline.resource_names, pa.string())

    def table(rows: Rows) -> pa.Table:
        texts = {"actor": names.take(rows["actor"]), "kind": kinds.take(rows["kind"])}
        numbers = {name: rows[name] for name in ("round", "start_s", "end_s", "samples", "amount", "finished")}
        bottlenecks = resources.take(pa.array(rows["bottleneck"], mask=rows["bottleneck"] < 0))
        delays = {"latency_s": rows["latency_s"], "shared_s": rows["shared_s"], "bottleneck": bottlenecks}
        return pa.table(texts | numbers | {"state": states.take(rows["state"])} | delays)

    training = timeline.step_kinds.index("compute") if "compute" in timeline.step_kinds else -1
    workload = timeline.system.workload
    work = workload.work_per_sample.value if workload.work_per_sample else 0.0
    for chunk in timeline.steps:
        yield from map(table, mini_batches(chunk, chunk["kind"] == training, workload.batching, work))

    merges = aggregations(timeline)
    rows: Rows = np.zeros(len(merges["round"]), chunk.dtype)
    rows["actor"] = [len(names) - len(nodes) + row.node for row in timeline.ledger.aggregations]
    rows["start_s"] = rows["end_s"] = merges["time_s"]
    rows["round"], rows["samples"] = merges["round"], merges["samples"]
    rows["kind"], rows["state"], rows["finished"], rows["bottleneck"] = len(kinds) - 1, State.COMPUTE, True, -1
    yield table(rows)

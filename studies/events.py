"""The step log as a table."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from ..des.program import State
from ..des.workload import Workload
from .tables import aggregations, device_names

if TYPE_CHECKING:
    from ..des.timeline import Timeline

Rows = np.ndarray[Any, Any]
_ROWS_PER_PART = 1 << 20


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
    for chunk in timeline.steps:
        for rows in _mini_batches(chunk, chunk["kind"] == training, timeline.system.workload):
            yield table(rows)

    merges = aggregations(timeline)
    rows = np.zeros(len(merges["round"]), timeline.steps[0].dtype)
    rows["actor"] = [len(names) - len(nodes) + row.node for row in timeline.ledger.aggregations]
    rows["start_s"] = rows["end_s"] = merges["time_s"]
    rows["round"], rows["samples"] = merges["round"], merges["samples"]
    rows["kind"], rows["state"], rows["finished"], rows["bottleneck"] = len(kinds) - 1, State.COMPUTE, True, -1
    yield table(rows)


def _mini_batches(steps: Rows, training: Rows, workload: Workload) -> Iterator[Rows]:
    """Yield the steps with each device's local training cut into its mini-batches, which ran at one steady speed."""
    if not training.any():
        yield steps
        return
    assert workload.work_per_sample
    batching, samples = workload.batching, np.where(training, steps["samples"], 1).astype(np.int64)
    large, small = batching.cut(samples)
    per_epoch = large.times + small.times
    ends = np.cumsum(np.where(training, per_epoch * batching.epochs, 1))
    firsts = np.append(0, ends[:-1])
    for first in range(0, ends[-1], _ROWS_PER_PART):
        index = np.arange(first, min(first + _ROWS_PER_PART, ends[-1]))
        step = np.searchsorted(ends, index, side="right")
        rows, at = steps[step], np.flatnonzero(training[step])
        step = step[at]
        epoch, batch = np.divmod(index[at] - firsts[step], per_epoch[step])
        larger = np.minimum(batch, large.times[step])
        before = epoch * samples[step] + larger * large.size[step] + (batch - larger) * small.size[step]
        size = np.where(batch < large.times[step], large.size[step], small.size[step])
        started = _time_batches(rows, at, before, size, samples[step] * batching.epochs, workload.work_per_sample.value)
        yield rows if started.all() else np.delete(rows, at[~started])


def _time_batches(rows: Rows, at: Rows, before: Rows, size: Rows, total: Rows, work: float) -> Rows:
    """Narrow rows that each hold a whole training to one of its batches. Return which batches were started at all."""
    start_s, end_s, finished = rows["start_s"][at], rows["end_s"][at], rows["finished"][at]
    done = np.where(finished, total, rows["amount"][at] / (work or 1.0))
    after = np.minimum(before + size, done)
    per_sample_s = (end_s - start_s) / np.where(done > 0, done, 1)
    rows["start_s"][at] = start_s + before * per_sample_s
    rows["end_s"][at] = np.where(after == done, end_s, start_s + after * per_sample_s)
    rows["samples"][at], rows["amount"][at], rows["finished"][at] = (
        size,
        (after - before) * work,
        after == before + size,
    )
    return (before < done) | (before == 0)  # type: ignore[no-any-return]

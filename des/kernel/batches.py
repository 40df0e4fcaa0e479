"""Cuts the log's rows of local training into one for each mini-batch. They ran back to back, at one steady speed."""

from collections.abc import Iterator

import numpy as np

from ...core.arrays import Bools, Ints
from ...core.batching import Batching
from ...core.compiled import entry
from .pools import Array

_ROWS_PER_PART = 1 << 18


def mini_batches(steps: Array, training: Bools, batching: Batching, work_per_sample: float) -> Iterator[Array]:
    """Yield the steps in parts of bounded size, with those marked as `training` cut up."""
    if not training.any():
        yield steps
        return
    large, small = batching.cut(steps["samples"].astype(np.int64))
    plans = np.column_stack([training * (large.times + small.times), *large, small.size])
    room = min(int(plans[:, 0].sum()) * batching.epochs + len(steps), _ROWS_PER_PART)
    step = batch = 0
    while step < len(steps):
        rows = np.empty(room, steps.dtype)
        filled, step, batch = _cut(steps, plans, batching.epochs, work_per_sample, step, batch, rows)
        yield rows[:filled]


@entry
def _cut(
    steps: Array, plans: Ints, epochs: int, work: float, step: int, batch: int, rows: Array
) -> tuple[int, int, int]:
    """Fill `rows`, from a batch of a step on. Return how many were filled, and the step and batch to go on with."""
    filled = 0
    while step < len(steps) and filled < len(rows):
        rows[filled] = steps[step]
        whole, row, per_epoch, large_times = steps[step], rows[filled], plans[step, 0], plans[step, 1]
        filled, ends = filled + 1, True
        if per_epoch:
            epoch, within = divmod(batch, per_epoch)
            larger, size = min(within, large_times), plans[step, 2 if within < large_times else 3]
            before = epoch * whole.samples + larger * plans[step, 2] + (within - larger) * plans[step, 3]
            done = float(epochs * whole.samples) if whole.finished else whole.amount / work if work else 0.0
            after, per_sample_s = min(before + size, done), (whole.end_s - whole.start_s) / done if done else 0.0
            ends = after == done
            row.start_s = whole.start_s + before * per_sample_s
            row.end_s = whole.end_s if ends else whole.start_s + after * per_sample_s
            row.samples, row.amount, row.finished = size, (after - before) * work, after == before + size
        step, batch = (step + 1, 0) if ends else (step, batch + 1)
    return filled, step, batch

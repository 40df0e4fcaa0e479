"""Means and shares of independent runs with their 95% intervals, quantiles, and when a mean misleads."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv, stdtrit

from ..core.arrays import Bools, Floats, Ints

_TAIL = 0.025  # on either side of a 95% interval
QUANTILES = {"p10": 0.1, "median": 0.5, "p90": 0.9}
_FEWEST_FOR_A_TAIL = 5
_FAR_OUT = 6  # interquartile ranges from the median; of normal values, that is 8 standard deviations
_NOTABLE = 0.02  # of the mean


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float


UNKNOWN = Estimate(math.nan, math.nan, math.nan)


def half_width(deviation: Any, count: Any) -> Any:
    """Return half of Student's t interval, t(0.975, n - 1) s / sqrt(n), for n values with a sample deviation of s."""
    return stdtrit(count - 1, 1 - _TAIL) * deviation / np.sqrt(count)


def mean_of(values: Floats) -> Estimate:
    """Return the mean with Student's t interval. One value has no interval, and a missing one leaves no mean.

    >>> [round(x, 3) for x in mean_of(np.array([1.0, 2.0, 3.0]))]
    [2.0, -0.484, 4.484]
    """
    if not len(values):
        return UNKNOWN
    shifted = values - values[0]  # so that equal values give exactly that value, and no width
    mean = float(values[0] + shifted.mean())
    half = float(half_width(shifted.std(ddof=1), len(values))) if len(values) > 1 else math.nan
    return Estimate(mean, mean - half, mean + half)


def quantiles_of(samples: Sequence[Floats]) -> Floats:
    """Return a row of `QUANTILES` for each sample, interpolated linearly. A missing value leaves none.

    >>> quantiles_of([np.arange(11.0), np.array([])]).tolist()
    [[1.0, 5.0, 9.0], [nan, nan, nan]]
    """
    rows = np.full((len(samples), len(QUANTILES)), np.nan)
    for members, values in _stacked_by_length(samples):
        rows[members] = np.quantile(values, list(QUANTILES.values()), axis=1).T
    return rows


def heavy_tails(samples: Sequence[Floats]) -> Bools:
    """Return for each sample whether its mean hangs on rare values, so that other seeds may well give another.

    That is so if one value lies far outside the bulk, further from the median than the median is from zero, and by
    itself moves the mean notably. Counts that are mostly zero have no bulk to judge by.

    >>> heavy_tails([np.array([3.0, 4, 5, 4, 90]), np.array([3.0, 4, 5, 4, 7])]).tolist()
    [True, False]
    """
    heavy = np.zeros(len(samples), bool)
    for members, values in _stacked_by_length(samples):
        count = values.shape[1]
        if count >= _FEWEST_FOR_A_TAIL:
            lower, median, upper = np.quantile(values, [0.25, 0.5, 0.75], axis=1)
            furthest = np.abs(values - median[:, None]).max(axis=1)
            is_far = furthest > np.maximum(_FAR_OUT * (upper - lower), np.abs(median))
            moves_mean = furthest / count > _NOTABLE * np.abs(values.mean(axis=1))
            heavy[members] = is_far & moves_mean & (median != 0)
    return heavy


def _stacked_by_length(samples: Sequence[Floats]) -> Iterator[tuple[Ints, Floats]]:
    """Yield the positions of equally long samples, and those samples as rows. A call for each would be slow."""
    lengths = np.array([len(sample) if np.isfinite(sample).all() else 0 for sample in samples])
    for length in np.unique(lengths[lengths > 0]):
        members = np.flatnonzero(lengths == length)
        yield members, np.array([samples[member] for member in members.tolist()])


def share_of(hits: int, count: int) -> Estimate:
    """Return the share with Clopper and Pearson's interval, which covers at least 95% whatever the true share.

    >>> [round(x, 3) for x in share_of(10, 10)]
    [1.0, 0.692, 1.0]
    """
    low = float(betaincinv(hits, count - hits + 1, _TAIL)) if hits else 0.0
    high = float(betaincinv(hits + 1, count - hits, 1 - _TAIL)) if hits < count else 1.0
    return Estimate(hits / count, low, high)

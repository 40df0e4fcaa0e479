"""Names for the array types, and array helpers that NumPy lacks."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def groups(labels: Ints) -> Iterator[tuple[int, Ints]]:
    """Yield each label in rising order, with the positions that hold it.

    >>> [(label, at.tolist()) for label, at in groups(np.array([5, 2, 5]))]
    [(2, [1]), (5, [0, 2])]
    """
    if not len(labels):
        return
    order = np.argsort(labels, kind="stable")
    ordered = labels[order]
    starts = [0, *((ordered[1:] != ordered[:-1]).nonzero()[0] + 1).tolist()]
    for start, end in pairwise([*starts, len(order)]):
        yield int(ordered[start]), order[start:end]


class Index:
    """Finds the positions that hold some labels, in a time that does not grow with the others.

    >>> Index(np.array([5, 2, 5, 7])).positions_of([7, 5, 3]).tolist()
    [0, 2, 3]
    """

    def __init__(self, labels: Ints) -> None:
        self._order = np.argsort(labels, kind="stable")
        self._sorted = labels[self._order]

    def positions_of(self, labels: Iterable[int]) -> Ints:
        wanted = np.fromiter(set(labels), np.int64)
        runs = map(slice, self._sorted.searchsorted(wanted), self._sorted.searchsorted(wanted, "right"))
        return np.sort(np.concatenate([self._order[:0], *(self._order[run] for run in runs)]))


def distinct(values: Ints) -> Ints:
    """Return the different values in rising order, as `np.unique` does, whose hashing is slow for many."""
    ordered = np.sort(values, axis=None)
    is_first = np.ones(len(ordered), bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    return np.asarray(ordered[is_first])


def least_of_group(values: Floats, labels: Ints) -> Floats:
    """Return, for each row, the least values among the rows with its label.

    >>> least_of_group(np.array([3.0, 2.0, 1.0]), np.array([5, 2, 5])).tolist()
    [1.0, 2.0, 1.0]
    """
    names, group = np.unique(labels, return_inverse=True)
    least = np.full((len(names), *values.shape[1:]), np.inf)
    np.minimum.at(least, group, values)
    return least[group]


def time_for(amount: Floats | float, rate: Floats | float) -> Floats:
    """Return amount / rate, where nothing takes no time even at rate zero, and anything else takes for ever."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.equal(amount, 0), 0.0, np.divide(amount, rate))


def round_down(amounts: Floats) -> Ints:
    """Round down, but not from a whole number that rounding errors left just short.

    >>> round_down(np.array([2.7, 0.3 / 0.1])).tolist()
    [2, 3]
    """
    return np.asarray(np.floor(amounts * (1 + 1e-13)), np.int64)

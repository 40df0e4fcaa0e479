"""Finds the few of many random streams whose next draw is high, at compiled speed."""

import numpy as np

from ...core.arrays import Bools
from ...core.compiled import entry, inline
from ...core.streams import GOLDEN_GAMMA, Keys, Streams, mix

_mix = inline(mix)
_ALMOST_ALL_KEYS = 2.0**64 * (1 - 1e-12)  # a uniform draw is its key over 2^64, but for rounding


def may_reach(streams: Streams, counter: int, least: float) -> Bools:
    """Return flags that are set wherever `streams.at(counter).uniform() >= least`, and hardly anywhere else."""
    flags = np.empty(len(streams), bool)
    _flag(streams.keys, counter, np.uint64(least * _ALMOST_ALL_KEYS), flags)
    return flags


@entry
def _flag(keys: Keys, counter: int, least_key: np.uint64, flags: Bools) -> None:
    offset = np.uint64(counter + 1) * GOLDEN_GAMMA
    for index in range(len(keys)):
        flags[index] = _mix(keys[index] + offset) >= least_key

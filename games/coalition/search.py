"""Beyond the paper: local search over moves and swaps, each with the whole band divided and priced afresh."""

import numpy as np

from ...core.arrays import Floats, Ints
from ...core.compiled import entry, inline
from .bandwidth import divide
from .coalition import recount
from .prices import set_prices
from .records import UNSERVED, Record, Records
from .switching import COMBINATIONS_PER_TRIAL, LEAST_GAIN, move, total_value


@inline
def _reallocated(terms: Record, trial: Records, menus: Records, everyone: Ints, a: int, b: int) -> float:
    """Return the total after re-pricing. Edges a and b give up rounds until the floors fit."""
    while not divide(terms, trial, everyone, terms.total_mhz):
        lowered = False
        for at in (a, b):
            if at != UNSERVED and trial[at].rounds > 1 and not trial[at].fixed_rounds:
                trial[at].rounds, lowered = trial[at].rounds - 1, True
        if not lowered:
            return -np.inf
    return total_value(terms, trial) if set_prices(terms, trial, menus, everyone, COMBINATIONS_PER_TRIAL) else -np.inf


@inline
def unpaid(edges: Records) -> int:
    """Count the edges that no price can pay, as too few rounds leave them no quality to sell."""
    count = 0
    for at in range(len(edges)):
        count += edges[at]["members"] > 0 and not edges[at]["fixed_rounds"] and edges[at]["quality"] <= 0
    return count


@entry
def explore(
    all_terms: Records, edges: Records, menus: Records, devices: Records, efficiency: Floats, candidates: Ints
) -> bool:
    """Take each candidate that raises total utility, and return whether any did. None may leave more edges unpaid.

    A row is a device and a column. Columns below the number of edges move the device there; a move to its own edge only
    reallocates. Further columns swap it with another device.
    """
    terms, trial, everyone, improved = all_terms[0], edges.copy(), np.arange(len(edges)), False
    best = total_value(terms, edges)
    for row in range(len(candidates)):
        n, other = candidates[row, 0], candidates[row, 1] - len(edges)
        source, target = devices[n].edge, devices[other].edge if other >= 0 else candidates[row, 1]
        if other >= 0 and (other <= n or source == target or min(source, target) < 0 or efficiency[other, source] <= 0):
            continue
        if efficiency[n, target] <= 0:
            continue
        if source != target:
            move(terms, trial, devices, efficiency, n, target)
        if other >= 0:
            move(terms, trial, devices, efficiency, other, source)
        total = _reallocated(terms, trial, menus, everyone, source, target)
        if total > best + LEAST_GAIN and unpaid(trial) <= unpaid(edges):
            best, improved = total, True
            for at in range(len(edges)):
                recount(trial, at, devices, efficiency)
                edges[at] = trial[at]
        else:
            devices[n].edge = source
            if other >= 0:
                devices[other].edge = target
            for at in range(len(edges)):
                trial[at] = edges[at]
    return improved

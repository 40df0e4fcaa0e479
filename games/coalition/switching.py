"""Algorithm 1: devices propose to switch edges, and a rule accepts or refuses.

A trial holds the two edges' rounds, shares their bands and all unused band between them, and prices them again. Only
then is it judged, so that under the altruistic rule total utility rises with every switch. As printed, the two
edges share only their own bands, and the switch is judged before they are priced again.
"""

import numpy as np

from ...core.arrays import Floats, Ints
from ...core.compiled import entry, inline, inner
from .bandwidth import divide
from .coalition import count_in, data_units, floor_mhz, recount, revenue, utility, value
from .prices import cloud_benefit, set_prices
from .records import ALTRUISTIC, SELFISH, UNSERVED, Record, Records

# A weak preference would let a lone device bounce between equal edges for ever.
LEAST_GAIN = 1e-6
_COMBINATIONS_AT_START, COMBINATIONS_PER_TRIAL = 200_000, 100


@inline
def total_value(terms: Record, edges: Records) -> float:
    total = 0.0
    for at in range(len(edges)):
        total += value(terms, edges[at])
    return total


@inner
def move(terms: Record, edges: Records, devices: Records, efficiency: Floats, n: int, target: int) -> None:
    """Move device n to an edge, and update both edges' sums."""
    device, source = devices[n], devices[n].edge
    device.edge = target
    count_in(edges[target], device, efficiency[n, target], 1)
    if source != UNSERVED:  # a worst member cannot be taken out of a minimum or a maximum, so then count afresh
        slowest = terms.least_overhead_s < edges[source].worst_overhead_s <= device.overhead_s
        if slowest or efficiency[n, source] <= edges[source].worst_efficiency:
            recount(edges, source, devices, efficiency)
        else:
            count_in(edges[source], device, efficiency[n, source], -1)


@inline
def _accepted(
    terms: Record,
    edges: Records,
    trial: Records,
    menus: Records,
    devices: Records,
    efficiency: Floats,
    n: int,
    pair: Ints,
) -> bool:
    """Try moving device n to `pair[0]`, from `pair[1]` if it has an edge."""
    move(terms, trial, devices, efficiency, n, pair[0])
    budget_mhz = 0.0 if terms.printed_switches else terms.total_mhz
    for at in range(len(trial)):
        if terms.printed_switches and (at == pair[0] or at == pair[-1]):
            budget_mhz += trial[at].band_mhz
        elif not terms.printed_switches and at != pair[0] and at != pair[-1]:
            budget_mhz -= trial[at].band_mhz
    if not divide(terms, trial, pair, budget_mhz):
        return False
    if terms.printed_switches and not _preferred(terms, edges, trial, devices, efficiency, n, pair):
        return False
    if not set_prices(terms, trial, menus, pair, COMBINATIONS_PER_TRIAL):
        return False
    return bool(terms.printed_switches) or _preferred(terms, edges, trial, devices, efficiency, n, pair)


@inline
def _preferred(
    terms: Record, edges: Records, trial: Records, devices: Records, efficiency: Floats, n: int, pair: Ints
) -> bool:
    """Apply Definitions 4 to 6. A device without an edge has a utility of zero."""
    gain = 0.0
    if terms.rule == ALTRUISTIC:
        for at in pair:
            gain += value(terms, trial[at]) - value(terms, edges[at])
        return gain > LEAST_GAIN
    gain = utility(terms, trial[pair[0]], devices[n], efficiency[n, pair[0]])
    for at in pair[1:]:
        gain -= utility(terms, edges[at], devices[n], efficiency[n, at])
    if terms.rule == SELFISH or gain <= LEAST_GAIN:
        return gain > LEAST_GAIN
    for other in range(len(devices)):
        at = devices[other].edge
        if other != n and (at == pair[0] or at == pair[-1]):
            before = utility(terms, edges[at], devices[other], efficiency[other, at])
            if utility(terms, trial[at], devices[other], efficiency[other, at]) < before - 1e-9:
                return False
    return True


@entry
def propose(
    all_terms: Records,
    edges: Records,
    menus: Records,
    devices: Records,
    efficiency: Floats,
    proposals: Ints,
    totals: Floats,
) -> int:
    """Try each proposal, which is `device * edges + edge`, and return the number that were real ones.

    Where one is accepted, its entry of `totals` gets the total utility; it gets -inf where one is refused.
    """
    terms, trial, both, made = all_terms[0], edges.copy(), np.empty(2, np.int64), 0
    for j, proposal in enumerate(proposals):
        n, target = divmod(proposal, len(edges))
        source = devices[n].edge
        if source == target:
            continue
        made += 1
        both[0], both[1], totals[j] = target, source, -np.inf
        pair = both[: 1 if source == UNSERVED else 2]
        if efficiency[n, target] > 0 and _accepted(terms, edges, trial, menus, devices, efficiency, n, pair):
            for at in pair:
                recount(trial, at, devices, efficiency)  # afresh, so that rounding does not add up
                edges[at] = trial[at]
            totals[j] = total_value(terms, edges)
        else:
            devices[n].edge = source
            for at in pair:
                trial[at] = edges[at]
    return made


@entry
def floors_mhz(all_terms: Records, edges: Records, devices: Records, efficiency: Floats) -> float:
    """Count the members of every edge, and return the band that they need in all."""
    total_mhz = 0.0
    for at in range(len(edges)):
        recount(edges, at, devices, efficiency)
        total_mhz += floor_mhz(all_terms[0], edges[at])
    return total_mhz


@entry
def allocate(all_terms: Records, edges: Records, menus: Records) -> float:
    """Divide the whole band and price every edge. Return the total utility, or NaN if that is not feasible."""
    terms, everyone = all_terms[0], np.arange(len(edges))
    if not divide(terms, edges, everyone, terms.total_mhz):
        return np.nan
    return total_value(terms, edges) if set_prices(terms, edges, menus, everyone, _COMBINATIONS_AT_START) else np.nan


@entry
def account(all_terms: Records, edges: Records, devices: Records, efficiency: Floats, results: Floats) -> float:
    """Fill the rows of `results` with each device's data and utility, and each edge's utility. Return the cloud's."""
    terms, total_quality, paid = all_terms[0], 0.0, 0.0
    for n in range(len(devices)):
        at = devices[n].edge
        if at != UNSERVED:
            results[0, n] = data_units(terms, edges[at], devices[n], efficiency[n, at])
            results[1, n] = utility(terms, edges[at], devices[n], efficiency[n, at])
    for at in range(len(edges)):
        edge = edges[at]
        if edge.members:
            total_quality += edge.quality
            paid += edge.price * edge.quality
            results[2, at] = edge.price * edge.quality - revenue(terms, edge, edge.rounds)
    return cloud_benefit(terms, total_quality) - paid

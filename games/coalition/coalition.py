"""What one coalition yields: eqs. 1 to 12 and 23 of the hierarchical paper.

With m members, K rounds and a band B, the data of one cloud interval is Z^2 = T W - K (O + s m V / B), where W, O and V
sum the members' speeds, speeds times overheads, and speeds over spectral efficiencies.
"""

from math import inf, sqrt

from ...core.arrays import Floats
from ...core.compiled import inline, inner
from .model import MOST_EDGE_ROUNDS
from .records import Record, Records


@inline
def clear(edge: Record) -> None:
    edge.members, edge.worst_efficiency, edge.worst_overhead_s = 0, inf, 0.0
    edge.speed = edge.speed_over_efficiency = edge.speed_times_overhead = edge.efficiency = 0.0


@inline
def count_in(edge: Record, device: Record, efficiency: float, sign: int) -> None:
    """Add a member to the sums, or take one out that is neither the worst in efficiency nor in overhead."""
    edge.members += sign
    edge.speed += sign * device.speed
    edge.speed_over_efficiency += sign * device.speed / efficiency
    edge.speed_times_overhead += sign * device.speed * device.overhead_s
    edge.efficiency += sign * efficiency
    edge.worst_efficiency = min(edge.worst_efficiency, efficiency)
    edge.worst_overhead_s = max(edge.worst_overhead_s, device.overhead_s)


@inner
def recount(edges: Records, at: int, devices: Records, efficiency: Floats) -> None:
    clear(edges[at])
    for n in range(len(devices)):
        if devices[n].edge == at:
            count_in(edges[at], devices[n], efficiency[n, at], 1)


@inline
def round_cost(terms: Record, edge: Record) -> float:
    """Return the data that each further round costs."""
    upload: float = terms.model_mbit * edge.members * edge.speed_over_efficiency / edge.band_mhz
    return upload + edge.speed_times_overhead


@inline
def improvement(terms: Record, edge: Record, rounds: int) -> float:
    """Return Z."""
    return sqrt(max(terms.interval_s * edge.speed - rounds * round_cost(terms, edge), 0.0))


@inline
def congestion_cost(edge: Record) -> float:
    """Return what congestion costs each member (eq. 7)."""
    return edge.congestion * (edge.band_mhz * edge.efficiency / edge.members) ** 2


@inline
def revenue(terms: Record, edge: Record, rounds: int) -> float:
    """Return what the edge pays its members (eq. 6)."""
    return edge.unit_price * improvement(terms, edge, rounds) + edge.members * edge.fixed_reward


@inline
def value(terms: Record, edge: Record) -> float:
    """Return the members' summed utility (eq. 8)."""
    return revenue(terms, edge, edge.rounds) - edge.members * congestion_cost(edge) if edge.members else 0.0


@inline
def data_units(terms: Record, edge: Record, device: Record, efficiency: float) -> float:
    """Return the data that fills a member's slot (eq. 12)."""
    upload_s = terms.model_mbit * edge.members / (edge.band_mhz * efficiency)
    return (terms.interval_s / edge.rounds - device.overhead_s - upload_s) * device.speed


@inline
def utility(terms: Record, edge: Record, device: Record, efficiency: float) -> float:
    """Return a member's utility (eq. 11)."""
    share = edge.rounds * data_units(terms, edge, device, efficiency) / improvement(terms, edge, edge.rounds)
    return edge.unit_price * share + edge.fixed_reward - congestion_cost(edge)


@inline
def quality(terms: Record, edge: Record, rounds: int) -> float:
    """Return Q, which the cloud pays for (eq. 21)."""
    return terms.base_quality - terms.loss_weight * (1 / improvement(terms, edge, rounds) + 1 / rounds)


@inline
def floor_mhz(terms: Record, edge: Record) -> float:
    """Return the least band on which every member's upload fits its slot."""
    if not edge.members:
        return 0.0
    spare_s = terms.interval_s / edge.rounds - edge.worst_overhead_s
    return terms.model_mbit * edge.members / (spare_s * edge.worst_efficiency) if spare_s > 0 else inf


@inline
def most_rounds(terms: Record, edge: Record) -> int:
    """Return the most rounds in which every upload fits and some data is left."""
    slowest_s = edge.worst_overhead_s + terms.model_mbit * edge.members / (edge.band_mhz * edge.worst_efficiency)
    rounds = int(min(terms.interval_s / slowest_s + 1e-9, MOST_EDGE_ROUNDS))
    return rounds if improvement(terms, edge, rounds) ** 2 > 1e-9 * terms.interval_s * edge.speed else rounds - 1

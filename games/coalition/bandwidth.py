"""Dividing the band among coalitions (problem 18), by water-filling or by the paper's gradient projection.

A coalition's value is concave in its band. So at the optimum every edge above its floor has the same marginal value,
and that is zero unless the whole budget is used.
"""

from math import sqrt

from ...core.arrays import Ints
from ...core.compiled import inline, inner
from .coalition import floor_mhz
from .records import Record, Records

_ITERATIONS, _TOLERANCE = 200, 1e-13
_GRADIENT_ITERATIONS, _RELAXATION = 20_000, 0.5


@inline
def marginal_value(terms: Record, edge: Record, band_mhz: float) -> tuple[float, float]:
    """Return the first and second derivative of a coalition's value in its band."""
    uploads = edge.rounds * terms.model_mbit * edge.members * edge.speed_over_efficiency / band_mhz
    data = max(terms.interval_s * edge.speed - edge.rounds * edge.speed_times_overhead - uploads, 1e-100)
    gain = edge.unit_price * uploads / (2 * band_mhz * sqrt(data))
    crowding = 2 * edge.congestion * edge.efficiency**2 / edge.members
    return gain - crowding * band_mhz, -gain * (2 + uploads / (2 * data)) / band_mhz - crowding


@inline
def _demand(terms: Record, edge: Record, level: float, most_mhz: float) -> float:
    """Give the edge the band at which its marginal value is `level`. Return that band's derivative in the level."""
    low, high = floor_mhz(terms, edge), most_mhz
    if marginal_value(terms, edge, low)[0] <= level:
        edge.band_mhz = low
        return 0.0
    # A start on the floor may be on the pole where the data runs out, and Newton's steps would never leave it.
    band, curvature = edge.band_mhz if low * (1 + 1e-6) < edge.band_mhz <= high else high, -1.0
    for _ in range(_ITERATIONS):
        slope, curvature = marginal_value(terms, edge, band)
        low, high = (band, high) if slope > level else (low, band)
        step = (level - slope) / curvature
        if abs(step) <= _TOLERANCE * band or high - low <= _TOLERANCE * high:
            break
        band = band + step if low < band + step < high else (low + high) / 2
    edge.band_mhz = band
    return 1 / curvature


@inner
def divide(terms: Record, edges: Records, among: Ints, budget_mhz: float) -> bool:
    """Set the bands of some edges to their best within a budget. Return False if their floors do not fit."""
    floors_mhz = 0.0
    for at in among:
        floors_mhz += floor_mhz(terms, edges[at])
    spare_mhz = budget_mhz - floors_mhz
    if not spare_mhz > 0:
        return False
    for at in among:
        if not edges[at].members:
            edges[at].band_mhz = 0.0
    if terms.gradient:
        _project_gradients(terms, edges, among, spare_mhz)
    else:
        _water_fill(terms, edges, among, budget_mhz, spare_mhz)
    return True


@inline
def _project_gradients(terms: Record, edges: Records, among: Ints, spare_mhz: float) -> None:
    """Algorithm 2. Its unit step diverges, so the step starts at 0.01, and is halved whenever it overshoots."""
    for at in among:
        if edges[at].members:
            edges[at].band_mhz = floor_mhz(terms, edges[at]) + spare_mhz / (len(among) + 1)
    scale = 0.01
    for _ in range(_GRADIENT_ITERATIONS):
        for at in among:  # where the gradient leads, above the floor
            edge = edges[at]
            slope = marginal_value(terms, edge, edge.band_mhz)[0] if edge.members else 0.0
            edge.wanted_mhz = edge.band_mhz + scale * slope - floor_mhz(terms, edge)
        cut_mhz, longest_mhz, rise = _projection_cut(edges, among, spare_mhz), 0.0, 0.0
        for at in among:
            edge = edges[at]
            edge.step_mhz = _RELAXATION * (floor_mhz(terms, edge) + max(edge.wanted_mhz - cut_mhz, 0) - edge.band_mhz)
            if edge.members:
                rise += edge.step_mhz * (
                    marginal_value(terms, edge, edge.band_mhz + edge.step_mhz)[0] - cut_mhz / scale
                )
                longest_mhz = max(longest_mhz, abs(edge.step_mhz))
        if longest_mhz <= 1e-12 * spare_mhz:
            break
        scale *= 0.5 if rise < 0 else 1.1
        if rise >= 0:
            for at in among:
                edges[at].band_mhz += edges[at].step_mhz


@inline
def _projection_cut(edges: Records, among: Ints, spare_mhz: float) -> float:
    """Return what to take from every edge, down to its floor at most, so that together they fit the spare band."""
    cut_mhz = 0.0
    for _ in among:
        above_mhz, count = 0.0, 0
        for at in among:
            if edges[at].wanted_mhz > cut_mhz:
                above_mhz, count = above_mhz + edges[at].wanted_mhz, count + 1
        cut_mhz = max((above_mhz - spare_mhz) / max(count, 1), cut_mhz)
    return cut_mhz


@inline
def _water_fill(terms: Record, edges: Records, among: Ints, budget_mhz: float, spare_mhz: float) -> None:
    """Find the marginal value, the `level`, at which the edges' demands add up to the budget."""
    # No edge can have more than all that is spare, so the level is at least each one's marginal value there.
    level = 0.0
    for at in among:
        if edges[at].members:
            level = max(level, marginal_value(terms, edges[at], floor_mhz(terms, edges[at]) + spare_mhz)[0])
    excess_mhz = 0.0
    for _ in range(_ITERATIONS):  # demand is convex in the level, so Newton's method climbs to the root
        excess_mhz, slope = -budget_mhz, 0.0
        for at in among:
            if edges[at].members:
                slope += _demand(terms, edges[at], level, floor_mhz(terms, edges[at]) + spare_mhz)
                excess_mhz += edges[at].band_mhz
        if excess_mhz <= 10 * _TOLERANCE * budget_mhz or slope == 0:
            break
        level -= excess_mhz / slope
    if excess_mhz > 0:  # by rounding; the budget must hold exactly
        for at in among:
            floor = floor_mhz(terms, edges[at])
            edges[at].band_mhz = floor + (edges[at].band_mhz - floor) * spare_mhz / (spare_mhz + excess_mhz)

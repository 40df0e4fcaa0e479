"""The upper game: the cloud prices quality, and each edge answers with its number of rounds.

Quality is concave in the rounds, and more rounds leave less data for the edge to pay for. So at price zero an edge runs
the most rounds that fit, and a rising price buys one round fewer at a time, down to the peak of quality.
"""

from math import inf, sqrt

from ...core.arrays import Ints
from ...core.compiled import inline, inner
from .coalition import improvement, most_rounds, quality, revenue, round_cost
from .model import MOST_EDGE_ROUNDS
from .records import Record, Records


@inline
def _add_offer(edge: Record, menu: Records, rounds: int, price: float, worth: float) -> None:
    offer = menu[edge.menu_size]
    offer.rounds, offer.price, offer.quality = rounds, price, worth
    edge.menu_size += 1


@inner
def list_offers(terms: Record, edge: Record, menu: Records) -> bool:
    """List each number of rounds that some price buys, at its least price, cheapest first. False if none fits.

    With participation a price also covers what the edge pays out, unless quality is never positive.
    """
    most, edge.menu_size = most_rounds(terms, edge), 0
    if most < max(edge.fixed_rounds, 1):
        return False
    most = edge.fixed_rounds or most
    rounds, price, worth = most, 0.0, quality(terms, edge, most)
    while price < inf:
        next_price, next_worth = inf, -inf
        if rounds > 1 and not edge.fixed_rounds:
            next_worth = quality(terms, edge, rounds - 1)
        if next_worth > worth:
            more_data = improvement(terms, edge, rounds - 1) - improvement(terms, edge, rounds)
            next_price = edge.unit_price * more_data / (next_worth - worth)
        if terms.participation:
            price = max(price, revenue(terms, edge, rounds) / worth) if worth > 0 else inf
        if price < next_price:  # an indifferent edge takes the higher quality
            _add_offer(edge, menu, rounds, price, worth)
        rounds, price, worth = rounds - 1, next_price, next_worth
    if not edge.menu_size:
        _add_offer(edge, menu, most, 0.0, quality(terms, edge, most))
    return True


@inner
def list_printed_offers(terms: Record, edge: Record, menu: Records) -> bool:
    """List the prices of eq. 31 as it is printed, where they and quality are positive. Edges are assumed to obey."""
    most, edge.menu_size, cost = most_rounds(terms, edge), 0, round_cost(terms, edge)
    if most < max(edge.fixed_rounds, 1):
        return False
    most = edge.fixed_rounds or most
    for rounds in range(most, max(edge.fixed_rounds, 1) - 1, -1):
        z = improvement(terms, edge, rounds)
        slope = terms.loss_weight * (1 / z**2 - z / (rounds**2 * cost))
        if slope <= 0:
            break
        if quality(terms, edge, rounds) > 0:
            _add_offer(edge, menu, rounds, edge.unit_price / slope, quality(terms, edge, rounds))
    if not edge.menu_size:
        _add_offer(edge, menu, most, 0.0, quality(terms, edge, most))
    return True


@inline
def cloud_benefit(terms: Record, total_quality: float) -> float:
    """Return H of eq. 22, which is taken as zero where its root would be imaginary."""
    return terms.cloud_weight * sqrt(max(terms.cloud_scale * total_quality + terms.cloud_offset, 0.0))


@inline
def _take(edge: Record, offer: Record) -> None:
    edge.rounds, edge.price, edge.quality = offer.rounds, offer.price, offer.quality


@inline
def _best_offer(terms: Record, edge: Record, menu: Records, other_quality: float) -> int:
    """Return the place of the offer that gains the cloud most. Algorithm 3 sees only the present one's neighbours."""
    best, most, first, last = 0, -inf, 0, edge.menu_size
    if terms.printed_prices:
        first, last = max(edge.choice - 1, first), min(edge.choice + 2, last)
    for k in range(first, last):
        gain = cloud_benefit(terms, other_quality + menu[k].quality) - menu[k].price * menu[k].quality
        if gain > most:
            best, most = k, gain
    return best


@inline
def _ascend(terms: Record, edges: Records, menus: Records, among: Ints, total_quality: float) -> None:
    """Start from the lowest prices, and give one edge at a time its best offer, until none changes."""
    for at in among:
        if edges[at].members:
            _take(edges[at], menus[at, 0])
            total_quality += edges[at].quality
    for _ in range(MOST_EDGE_ROUNDS):  # each change gains, so this ends; the cap only guards against rounding
        changed = False
        for at in among:
            edge = edges[at]
            if edge.members:
                total_quality -= edge.quality
                choice = _best_offer(terms, edge, menus[at], total_quality)
                changed, edge.choice = changed or choice != edge.choice, choice
                _take(edge, menus[at, choice])
                total_quality += edge.quality
        if not changed:
            break


@inline
def _enumerate(terms: Record, edges: Records, menus: Records, among: Ints, other_quality: float) -> None:
    """Try every combination of the edges' offers, and take the cloud's best."""
    most, more = -inf, True
    while more:
        total_quality, paid = other_quality, 0.0
        for at in among:
            if edges[at].members:
                offer = menus[at, edges[at].choice]
                total_quality += offer.quality
                paid += offer.price * offer.quality
        if cloud_benefit(terms, total_quality) - paid > most:
            most = cloud_benefit(terms, total_quality) - paid
            for at in among:
                if edges[at].members:
                    _take(edges[at], menus[at, edges[at].choice])
        more = False
        for at in among:  # count up, as an odometer does
            edges[at].choice += 1
            if edges[at].choice < edges[at].menu_size:
                more = True
                break
            edges[at].choice = 0


@inner
def set_prices(terms: Record, edges: Records, menus: Records, among: Ints, most_combinations: int) -> bool:
    """Set the prices and rounds of some edges to the cloud's best. Return False if one has no round that fits.

    Few combinations are all tried. Among many, the result is the best that no single change improves. The
    printed prices always follow Algorithm 3, which only steps to a neighbouring offer.
    """
    combinations = 1.0
    for at in among:
        edge = edges[at]
        edge.price, edge.quality, edge.choice, edge.menu_size = 0.0, 0.0, 0, 0  # an empty edge keeps its rounds
        if edge.members:
            menu = menus[at]
            fits = list_printed_offers(terms, edge, menu) if terms.printed_prices else list_offers(terms, edge, menu)
            if not fits:
                return False
            combinations *= edge.menu_size
    other_quality = 0.0
    for at in range(len(edges)):
        other_quality += edges[at].quality
    if combinations <= most_combinations and not terms.printed_prices:
        _enumerate(terms, edges, menus, among, other_quality)
    else:
        _ascend(terms, edges, menus, among, other_quality)
    return True

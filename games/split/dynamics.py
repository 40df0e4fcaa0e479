"""Best responses: what each client would do on its own, given the others."""

from collections.abc import Iterator

import numpy as np

from ...core.arrays import Floats


def best_responses(cost: Floats, cap: Floats, reward: float, contributed: Floats) -> Floats:
    """Return eq. 22 for every client. Against nothing there is no best response, and the limit, zero, is returned."""
    others = np.maximum(contributed.sum() - contributed, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        wanted = np.where(cost > 0, np.sqrt(reward * others / cost) - others, np.inf)
    return np.clip(wanted, 0, cap)


def deviation_gains(cost: Floats, cap: Floats, reward: float, contributed: Floats) -> Floats:
    """Return the most that each client gains by changing its own contribution, in units of reward."""
    others = np.maximum(contributed.sum() - contributed, 0)

    def payoff(own: Floats, alone: float) -> Floats:
        share = np.divide(own, own + others, out=np.full(len(own), alone), where=own + others > 0)
        return np.asarray(reward * share - cost * own)

    best = best_responses(cost, cap, reward, contributed)
    return np.maximum(payoff(best, alone=1.0) - payoff(contributed, alone=0.0), 0)


def best_response_dynamics(
    cost: Floats, cap: Floats, reward: float, start: Floats | None = None, tolerance: float = 1e-10
) -> Iterator[Floats]:
    """Yield the contributions as all clients move part of the way to their best responses, until they rest.

    Full steps diverge from five equal clients on. The step is halved whenever the clients overshoot, and grows again
    while they do not. The start must not be all zeros, where no best response exists.
    """
    contributed, step, last = cap / 2 if start is None else start, 0.5, np.zeros(len(cap))
    while True:
        yield contributed
        move = best_responses(cost, cap, reward, contributed) - contributed
        if np.abs(move).max() <= tolerance * contributed.sum():
            return
        overshot = move @ last < 0 or (move.sum() * last.sum() < 0 and abs(move.sum()) > abs(last.sum()))
        step = step / 2 if overshot else min(step * 1.05, 0.5)
        contributed, last = contributed + step * move, move

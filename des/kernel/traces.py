"""Looking up a rate that changes with time."""

import numpy as np

from ...core.compiled import inner
from ..program import TIE
from .state import Kernel


@inner
def look_up(s: Kernel, t: int, now: float, offset_s: float) -> tuple[float, float]:
    """Return trace t's rate now, and when it next changes. A change simultaneous with `now` has happened."""
    trace, values, time = s.traces[t], s.values, (now + offset_s) * (1 + TIE)
    periods = np.floor(time / trace.period_s)
    if trace.window and periods != trace.period:
        s.clock[0].wanted_period = periods  # Python supplies the rates before the clock moves
    within = time - periods * trace.period_s
    low, high = 0, trace.count
    while high - low > 1:
        middle = (low + high) >> 1
        if values[trace.starts + middle] <= within:
            low = middle
        else:
            high = middle
    change = periods * trace.period_s + (values[trace.starts + high] if high < trace.count else trace.period_s)
    return values[trace.rates + low], max(change, time * (1 + TIE)) - offset_s

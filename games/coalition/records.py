"""The coalition game's state, as compiled code holds it. Units are the paper's: MHz, Mbit and seconds."""

from typing import Any

import numpy as np

Record = Any
Records = Any


def _record(floats: str, ints: str) -> np.dtype[np.void]:
    return np.dtype([(name, "f8") for name in floats.split()] + [(name, "i8") for name in ints.split()])


# Everything that is the same for all edges. The paper's symbols: T, s, B, lambda, G, beta, a / L and b.
TERMS = _record(
    floats="interval_s model_mbit total_mhz least_overhead_s "
    "loss_weight base_quality cloud_weight cloud_scale cloud_offset",
    ints="rule participation printed_prices printed_switches gradient",
)
DEVICE = _record(floats="speed overhead_s", ints="edge")
# An edge's offer (rho xi, x, alpha), its members as a few sums, and its decisions (B, K, chi) with the quality Q.
EDGE = _record(
    floats="unit_price fixed_reward congestion "
    "speed speed_over_efficiency speed_times_overhead efficiency worst_efficiency worst_overhead_s "
    "band_mhz price quality wanted_mhz step_mhz",
    ints="members rounds fixed_rounds menu_size choice",
)
# One number of rounds that the cloud can buy from an edge.
OFFER = _record(floats="price quality", ints="rounds")

ALTRUISTIC, SELFISH, PARETO = range(3)
UNSERVED = -1

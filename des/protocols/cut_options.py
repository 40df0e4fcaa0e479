"""The cuts of a run, and which of them each device may take."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ..runtime.memory import memory_bits, needed_bits
from ..system.system import System
from ..system.workload import SplitCosts


class CutOptions(NamedTuple):
    """Tables have a row for each device, and a column for each of `cuts`."""

    cuts: Ints  # from the shallowest; a lone 0 where the costs hold at any cut
    costs: Sequence[SplitCosts]
    given: Bools  # by the scenario
    allowed: Bools  # given, and within the device's memory
    least_bits: Floats  # the memory that each device needs at the best of the cuts that the scenario gives it


def cut_options(system: System, cuts: Sequence[int], costs: Sequence[SplitCosts], common: Sequence[int]) -> CutOptions:
    """`common` has the cuts for a device without one of its own."""
    fleet = system.fleet
    own_cuts = fleet.drawn("cut", lambda group: group.cut)[:, None]
    is_given = np.where(own_cuts > 0, own_cuts == np.array(cuts), [cut in common for cut in cuts])
    if not system.settings.has_memory:
        return CutOptions(np.array(cuts), costs, is_given, is_given, np.zeros(fleet.count))
    at_cuts = [needed_bits(system, each.client_memory_bits, each.client_memory_per_sample_bits) for each in costs]
    bits = np.where(is_given, np.column_stack(at_cuts), np.inf)
    fits = is_given & (bits <= memory_bits(system)[:, None])
    return CutOptions(np.array(cuts), costs, is_given, fits, bits.min(axis=1))

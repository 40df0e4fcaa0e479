"""What the protocols have done: rounds, aggregations, and each device's part in them."""

from typing import NamedTuple

import numpy as np


class Round(NamedTuple):
    round: int
    end_s: float
    round_s: float
    participants: int
    updates: int
    late_updates: int
    samples: int
    energy_j: float


class Aggregation(NamedTuple):
    round: int
    node: int
    time_s: float
    updates: int
    late_updates: int
    samples: int


class Ledger:
    def __init__(self, devices: int) -> None:
        self.rounds: list[Round] = []
        self.aggregations: list[Aggregation] = []
        self.rounds_joined = np.zeros(devices, np.int64)
        self.late_updates = np.zeros(devices, np.int64)

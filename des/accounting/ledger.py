"""What the protocol has done: its rounds, its aggregations, and each device's part in them."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .payments import Account

# `as_row(Round, values)` is `Round(*values)`, unchecked and in a third of the time. There may be a row for each update.
as_row = tuple.__new__


class Round(NamedTuple):
    """A row of `rounds.csv`."""

    round: int
    end_s: float
    round_s: float
    participants: int
    updates: int
    late_updates: int
    failed_updates: int
    lost_updates: int
    unused_updates: int
    samples: int
    energy_j: float


class Aggregation(NamedTuple):
    """A row of `aggregations.csv`."""

    round: int
    node: int
    time_s: float
    updates: int
    late_updates: int
    samples: int


class ServerStep(NamedTuple):
    """A fixed cost of an aggregation at a node or, with a `device`, that device's wait for the node."""

    round: int
    node: int
    kind: str
    start_s: float
    end_s: float
    device: int | None = None


class Ledger:
    """The arrays have an entry for each device."""

    def __init__(self, devices: int) -> None:
        self.rounds: list[Round] = []
        self.aggregations: list[Aggregation] = []
        self.server_steps: list[ServerStep] = []
        # The further columns that a protocol or a game gives the rounds: by name, then by round.
        self.notes: defaultdict[str, dict[int, float]] = defaultdict(dict)
        self.device_notes: dict[str, NDArray[Any]] = {}  # further columns for the devices
        self.account: Account | None = None  # with a game that pays
        self.ended_early = False
        self.rounds_joined = np.zeros(devices, np.int64)
        self.late_updates = np.zeros(devices, np.int64)
        self.failed_updates = np.zeros(devices, np.int64)
        self.lost_updates = np.zeros(devices, np.int64)
        self.handovers = np.zeros(devices, np.int64)
        self.last_chosen = np.zeros(devices, np.int64)
        self.last_duration_s = np.full(devices, np.nan)

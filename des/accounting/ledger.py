"""What the protocol has done: its rounds, its aggregations, and each device's part in them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, NamedTuple, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from .payments import Account

Row = TypeVar("Row", bound=NamedTuple)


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


class Rows(Generic[Row]):
    """A table that grows. There may be a row for each update, so it keeps their values in one list, and no objects."""

    def __init__(self, row_type: type[Row]) -> None:
        self._row_type = row_type
        self._width = len(row_type._fields)
        self._values: list[Any] = []
        self.append: Callable[[Iterable[Any]], None] = self._values.extend  # a row, or its values in order

    def __len__(self) -> int:
        return len(self._values) // self._width

    @overload
    def __getitem__(self, index: int) -> Row: ...

    @overload
    def __getitem__(self, index: slice) -> "Rows[Row]": ...

    def __getitem__(self, index: int | slice) -> "Row | Rows[Row]":
        if isinstance(index, slice):
            part = Rows(self._row_type)
            for number in range(len(self))[index]:
                part.append(self[number])
            return part
        start = range(0, len(self._values), self._width)[index]
        return self._row_type._make(self._values[start : start + self._width])

    def __iter__(self) -> Iterator[Row]:
        return (self[number] for number in range(len(self)))

    def column(self, name: str) -> list[Any]:
        return self._values[self._row_type._fields.index(name) :: self._width]

    def set_column(self, name: str, values: list[Any]) -> None:
        self._values[self._row_type._fields.index(name) :: self._width] = values

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Return the columns, each of the type that its field is annotated with."""
        return {name: np.array(self.column(name), dtype) for name, dtype in self._row_type.__annotations__.items()}


class Ledger:
    """The arrays have an entry for each device."""

    def __init__(self, devices: int) -> None:
        self.rounds = Rows(Round)
        self.aggregations = Rows(Aggregation)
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

"""What the coalition game is told, and what it decides."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from ...core.arrays import Floats, Ints

MOST_EDGE_ROUNDS = 10_000


@dataclass(frozen=True)
class Cells:
    """The devices as the game sees them.

    `efficiency` is in bit/s/Hz, for each device and edge. `overhead_s` is what a device loses of each slot to its
    download and to latency, which the paper takes to be zero.
    """

    efficiency: Floats
    units_per_s: Floats
    overhead_s: Floats
    held_samples: Ints
    model_bits: float
    interval_s: float


class Switch(NamedTuple):
    """An accepted proposal, and total utility after it. Where the partition was set anew, there is no device."""

    proposal: int
    device: int | None
    edge: int | None
    total_utility: float


@dataclass(frozen=True)
class Coalitions:
    """`edge_of` is -1 for a device that no edge can serve. An empty edge has no band, rounds, price or utility.

    `converged` means that no device would switch. `cycled` means that the switches came back to an earlier state.
    """

    edge_of: Ints
    data_units: Floats
    samples: Ints
    device_utility: Floats
    bandwidth_hz: Floats
    edge_rounds: Ints
    price: Floats
    edge_utility: Floats
    cloud_utility: float
    converged: bool
    cycled: bool
    proposals: int
    switches: int

    def report(self) -> dict[str, Any]:
        per_edge = ("bandwidth_hz", "edge_rounds", "price", "edge_utility")
        return {
            "total_utility": float(self.device_utility.sum()),
            "total_edge_utility": float(self.edge_utility.sum()),
            "cloud_utility": self.cloud_utility,
            "converged": self.converged,
            "cycled": self.cycled,
            "proposals": self.proposals,
            "switches": self.switches,
            "unserved_devices": int((self.edge_of < 0).sum()),
            **{name: getattr(self, name).tolist() for name in per_edge},
            "edge_of": [edge if edge >= 0 else None for edge in self.edge_of.tolist()],
            **{name: getattr(self, name).tolist() for name in ("data_units", "samples", "device_utility")},
        }

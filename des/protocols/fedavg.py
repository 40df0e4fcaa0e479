"""Federated averaging (McMahan et al., 2017)."""

from typing import TYPE_CHECKING

from ...core.arrays import Ints
from ...games.base import Decision
from ..program import Steps
from .base import PROTOCOLS, Protocol

if TYPE_CHECKING:
    from ..federation import Federation
    from ..simulation import Process


def local_round(federation: "Federation", servers: Ints | int, samples: Ints) -> Steps:
    """Return a device's steps in one round: download the model from its server, train, and upload."""
    bits = federation.system.workload.model_size_bits
    assert bits is not None
    return [
        *federation.transport.downlink(servers).steps("download", bits),
        federation.local_training(samples),
        *federation.transport.uplink(servers).steps("upload", federation.system.workload.upload_bits),
    ]


@PROTOCOLS.register
class FedAvg(Protocol):
    """Each round ends at its last upload, and the next starts at once. Aggregation takes no time."""

    kind: str = "fedavg"

    def play(self, federation: "Federation", decision: Decision | None) -> "Process[None]":
        server, samples = federation.system.topology.index[self.server], federation.fleet.samples
        program = federation.program(local_round(federation, server, samples))
        for _ in federation.rounds(self.rounds):
            devices = federation.begin_round(samples, self.select)
            cohort = yield from federation.run(program, devices)
            federation.end_round(federation.aggregate(server, federation.model, cohort, samples))

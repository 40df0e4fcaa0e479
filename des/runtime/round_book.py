"""Writes each round, and each aggregation, into the ledger."""

from collections.abc import Collection

import numpy as np

from ...core.arrays import Ints
from ...core.schedule import Version
from ..accounting.energy import RoundEnergy
from ..accounting.ledger import Round
from ..accounting.updates import Tally
from ..state import RunState
from .models import Contents

_TRAINERS_COLUMNS = ("accuracy", "test_loss", "train_loss")


class RoundBook:
    """What a protocol does not say of a round is worked out from the model that ends it."""

    def __init__(self, run: RunState, server: int | None) -> None:
        self.energy = RoundEnergy(run.sim.engine, run.fleet, run.system.settings.network.has_packets)
        self._run = run
        self._ledger = run.ledger
        self._server = server
        self._began_s = 0.0
        self._participants: int | None = None  # of the round in progress; None until some have joined
        self.joined: Ints | None = None  # those participants, each once
        self._samples: int | None = None  # of its latest aggregation; None before the first
        self._result: Version | None = None  # of that aggregation; None if the protocol noted it by hand
        self._taken_columns = {*Round._fields, *(_TRAINERS_COLUMNS if run.trainer else ())}
        self._taken_columns |= set(run.ledger.account.by_round) if run.ledger.account else set()
        self._nodes = range(len(run.system.topology.nodes))

    def join(self, devices: Ints) -> None:
        # An asynchronous run comes here for every update, and one number is a much quicker index than an array.
        self._ledger.rounds_joined[devices.item() if len(devices) == 1 else devices] += 1
        self._participants = (self._participants or 0) + len(devices)
        self.joined = devices if self.joined is None else np.union1d(self.joined, devices)

    def aggregation(self, node: int, updates: int, late: int, samples: int, result: Version | None) -> None:
        if node not in self._nodes:
            self._run.system.topology.checked(node, 1)
        row = (self._run.round, node, self._run.sim.now, updates, late, samples)
        self._ledger.aggregations.append(row)
        self._samples = samples
        self._result = result

    def close(self, model: Version, contents: Contents, tally: Tally, columns: dict[str, float]) -> None:
        """Write the round's row.

        A round that nobody began was made by the devices in its model. A model that is not the result of the last
        aggregation was made by one more, at the server if there is one.
        """
        if self._participants is None:
            self.join(contents.devices)
        if self._server is None:
            self._samples = contents.samples
        elif self._samples is None or (self._result and self._result is not model):
            self.aggregation(self._server, contents.updates, tally.late, contents.samples, model)
        self._write_row(self._participants or 0, self._samples or 0, tally, columns)
        self._participants = None
        self.joined = None
        self._samples = None
        self._result = None

    def close_buffer(
        self, devices: Collection[int], updates: int, samples: int, tally: Tally, columns: dict[str, float]
    ) -> None:
        """Like `close`, for a round that nobody began, and whose model the server made of these devices' updates."""
        assert self._server is not None
        for device in devices:
            self._ledger.rounds_joined[device] += 1
        row = (self._run.round, self._server, self._run.sim.now, updates, tally.late, samples)  # an `Aggregation`
        self._ledger.aggregations.append(row)
        self._write_row(len(devices), samples, tally, columns)

    def _write_row(self, participants: int, samples: int, tally: Tally, columns: dict[str, float]) -> None:
        number = self._run.round
        now_s = self._run.sim.now
        length_s = now_s - self._began_s
        row = (  # of a `Round`
            number,
            now_s,
            length_s,
            participants,
            tally.arrived,
            tally.late,
            tally.failed,
            tally.lost,
            tally.unused,
            samples,
            self.energy.read_j(length_s),
        )
        self._ledger.rounds.append(row)
        for name, value in columns.items():
            if name in self._taken_columns:
                raise ValueError(f"the rounds' table has its own `{name}`; give your column another name")
            self._ledger.notes[name][number] = value
        self._began_s = now_s

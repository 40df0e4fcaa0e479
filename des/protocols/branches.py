"""What the servers below the cloud do in one of its rounds: fetch the model, aggregate several times, and report."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, cast

import numpy as np

from ...core.arrays import Ints
from ...core.schedule import UpdateNote, Version
from ..program import Cohort, Deadline
from .edges import Server
from .pacing import EdgePace

if TYPE_CHECKING:
    from ..kernel.simulation import Process
    from ..runtime.federation import Federation
    from ..work.turns import Turn


class Training(Protocol):
    """How devices train with their servers: on whole models, or on split ones."""

    turn: "Turn"  # of the round in progress

    def prepare(self, servers: Ints) -> None:
        """Make the turn of the next round. The array of servers is a new one only if some have changed."""

    def begin_round(self, wait: bool) -> "Process[Ints]": ...

    def run(self, turn: "Turn", devices: Ints, deadline: Deadline | None, /) -> "Process[Cohort]": ...

    def aggregate(self, node: int, start: Version, turn: "Turn", cohort: Cohort, /) -> Version: ...


class WholeModels:
    """Devices download the model, train and upload, as in FedAvg."""

    turn: "Turn"

    def __init__(self, federation: "Federation") -> None:
        self._federation = federation
        self._servers: Ints | None = None
        self.run = federation.run
        self.aggregate = federation.aggregate

    def prepare(self, servers: Ints) -> None:
        samples = self._federation.samples
        is_known = servers is self._servers
        if not (is_known and (samples is self.turn.samples or np.array_equal(samples, self.turn.samples))):
            self._servers = servers
            self.turn = self._federation.local_turn(servers)

    def begin_round(self, wait: bool) -> "Process[Ints]":
        return self._federation.begin_round(self.turn, wait)


class Report(NamedTuple):
    """What a server brings to the one above: its model, or None if that did not arrive."""

    model: Version | None
    is_late: bool
    updates: int = 0  # the devices' updates in that model


class Branches:
    """The servers' processes in one cloud round. With `has_tiers`, an edge reports several times in it."""

    def __init__(self, federation: "Federation", training: Training, turn: "Turn", has_tiers: bool) -> None:
        self._federation = federation
        self._training = training
        self._turn = turn
        self._has_tiers = has_tiers

    def reports(
        self, node: int, servers: Sequence[Server], paces: Sequence[EdgePace], start: Version
    ) -> "Process[list[Report]]":
        """Let these servers work from a model, side by side, and spend a node's time to aggregate what they bring."""
        sim = self._federation.sim
        processes = [sim.process(self._serve(server, pace, start)) for server, pace in zip(servers, paces, strict=True)]
        yield sim.all_of(processes)
        reports = [cast(Report, process.value) for process in processes]
        yield from self._federation.aggregating(node, sum(report.model is not None for report in reports))
        return reports

    def merged(self, node: int, reports: Sequence[Report], start: Version) -> Version:
        arrived = [report.model for report in reports if report.model]
        return self._federation.merge(node, arrived, sum(report.is_late for report in reports), start)

    def _serve(self, server: Server, pace: EdgePace, start: Version) -> "Process[Report]":
        """One server in one round of the server above: it downloads the model, runs its own rounds, and uploads."""
        federation = self._federation
        download = yield from federation.send(server.backhaul.download, server.actor, pace.download_deadline())
        if not len(download.done):
            return Report(None, is_late=True)
        yield from pace.wait()

        reported_before = federation.unsettled_work(server.devices) if self._has_tiers else None
        own_rounds = self._tier_rounds if server.below else self._edge_rounds
        model, updates = yield from own_rounds(server, pace, start)

        upload = yield from federation.send(server.backhaul.upload, server.actor, pace.upload_deadline())
        if not len(upload.done):
            federation.discard(server.devices, updates, sparing=reported_before)
            return Report(None, is_late=True)
        return Report(model, bool(len(download.late) or len(upload.late)), updates)

    def _edge_rounds(self, edge: Server, pace: EdgePace, model: Version) -> "Process[tuple[Version, int]]":
        federation = self._federation
        takes_time = federation.servers.takes_time(edge.node)
        updates = 0
        for deadline in pace.edge_round_deadlines():
            if takes_time:
                deadline = pace.leaving(federation.servers.next_s(edge.node, len(edge.devices)), deadline)
            cohort = yield from self._training.run(self._turn, edge.devices, deadline)
            if takes_time:
                yield from federation.aggregating(edge.node, len(cohort.done))
            yield from pace.wait()
            model = self._training.aggregate(edge.node, model, self._turn, cohort)
            updates += len(cohort.done)
        return model, updates

    def _tier_rounds(self, server: Server, pace: EdgePace, model: Version) -> "Process[tuple[Version, int]]":
        updates = 0
        notes: list[UpdateNote] = []
        for deadline in pace.edge_round_deadlines():
            deadline = pace.leaving(self._federation.servers.next_s(server.node, len(server.below)), deadline)
            if not pace.leaves_time_below(deadline):
                yield from pace.wait()
                continue
            paces = [pace.below(lower.rounds, deadline) for lower in server.below]
            reports = yield from self.reports(server.node, server.below, paces, model)
            yield from pace.wait()
            model = self.merged(server.node, reports, model)
            updates += sum(report.updates for report in reports)
            # The model goes down without the note of its updates, so that each server below weighs by its own alone.
            notes += model.updates
            model.updates = ()
        model.updates = notes
        return model, updates

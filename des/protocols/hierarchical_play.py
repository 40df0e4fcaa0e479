"""The processes of hierarchical federated learning: one for the cloud, and one for each edge."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...core.arrays import Ints, groups
from ...core.schedule import Version
from ..program import TIE, Deadline, State, Step
from .fedavg import local_round
from .hierarchical_plan import Plan, slotted_window

if TYPE_CHECKING:
    from ..federation import Federation
    from ..simulation import Process
    from .hierarchical import Hierarchical

# An upload is late only when it ends more than this share of its slot after the slot's end.
GRACE = 1e-9


class Report(NamedTuple):
    """What an edge brings to the cloud. `samples` is zero if it did not arrive."""

    model: Version
    samples: int
    late: bool


class Slots:
    """The deadlines of one edge in one cloud interval. Waiting for a straggler puts all later ones back."""

    def __init__(self, opens_s: float, closes_s: float, ends_s: float, count: int, wait: bool) -> None:
        slot_s = (closes_s - opens_s) / count
        self._times_s = [*(opens_s + k * slot_s for k in range(count)), closes_s, ends_s]
        self._grace_s, self._wait, self._delay_s = GRACE * slot_s, wait, 0.0

    def deadline(self, k: int) -> Deadline:
        """Return the end of slot k. Slot 0 is the edge's download, and the one after the last is its upload."""
        return Deadline(self._times_s[k] + self._delay_s, self._grace_s, self._wait)

    def closed(self, k: int, now_s: float) -> None:
        if self._wait and now_s > (self._times_s[k] + self._delay_s) * (1 + TIE):
            self._delay_s = now_s - self._times_s[k]


class Cloud:
    def __init__(self, protocol: "Hierarchical", federation: "Federation", plan: Plan) -> None:
        self._protocol, self._federation, self._plan, self._sim = protocol, federation, plan, federation.sim
        system, transport = federation.system, federation.transport
        self._server, self._nodes = system.topology.index[protocol.server], system.topology.indices(protocol.edges)
        self._actors = federation.add_actors(protocol.edges)
        bits, cloud = system.workload.model_size_bits or 0.0, np.full_like(self._nodes, self._server)
        down, up = (
            transport.between(self._actors, cloud, self._nodes),
            transport.between(self._actors, self._nodes, cloud),
        )
        self._fetch = federation.program([Step("download", State.RECEIVE, down, bits)])
        self._report = federation.program([Step("upload", State.TRANSMIT, up, bits)])
        self._local_round = federation.program(local_round(federation, self._nodes[plan.edge_of], plan.samples))
        self._backhaul_s = slotted_window(protocol, system).backhaul_s if protocol.cloud_interval_s else 0.0
        self._trained = np.zeros_like(plan.samples)

    def play(self) -> "Process[None]":
        protocol, federation, plan, sim = self._protocol, self._federation, self._plan, self._sim
        staffed = {} if protocol.select else dict.fromkeys(np.unique(plan.edge_of[plan.edge_of >= 0]).tolist())
        origin_s, intervals = 0.0, 0
        for _ in federation.rounds(protocol.rounds):
            devices = federation.begin_round(plan.samples, protocol.select)
            members = dict.fromkeys(staffed, devices[:0]) | {e: devices[at] for e, at in groups(plan.edge_of[devices])}
            intervals += 1
            end_s = origin_s + intervals * protocol.cloud_interval_s if protocol.cloud_interval_s else None
            edges = [sim.process(self._edge(edge, members[edge], end_s)) for edge in members]
            reports: list[Report] = list((yield sim.all_of(edges)).values())
            if end_s is not None:
                yield sim.alarm(end_s)
                if sim.now > end_s:  # it waited for a straggler
                    origin_s, intervals = sim.now, 0
            updates = [(report.model, report.samples) for report in reports]
            federation.end_round(federation.aggregate_edges(self._server, updates, sum(r.late for r in reports)))

    def _edge(self, edge: int, devices: Ints, end_s: float | None) -> "Process[Report]":
        federation, sim, samples = self._federation, self._sim, self._plan.samples
        me, rounds, model = self._actors[edge : edge + 1], int(self._plan.edge_rounds[edge]), federation.model
        slots = None
        if end_s is not None:
            opens_s, closes_s = sim.now + self._backhaul_s, end_s - self._backhaul_s
            slots = Slots(opens_s, closes_s, end_s, rounds, wait=self._protocol.late == "wait")

        # Other traffic may hold up the model. That costs slots, but the edge gives up only when none is left.
        fetched = yield from federation.run(self._fetch, me, slots.deadline(rounds) if slots else None)
        if not len(fetched.done):
            return Report(model, 0, late=True)
        if slots:
            yield sim.alarm(slots.deadline(0).time_s)
            slots.closed(0, sim.now)

        self._trained[devices] = 0
        for k in range(1, rounds + 1):
            deadline = slots.deadline(k) if slots else None
            if deadline and deadline.time_s < sim.now:
                continue
            cohort = yield from federation.run(self._local_round, devices, deadline)
            if slots:
                yield sim.alarm(slots.deadline(k).time_s)
                slots.closed(k, sim.now)
            model = federation.aggregate(int(self._nodes[edge]), model, cohort, samples)
            self._trained[cohort.done] += samples[cohort.done]

        sent = yield from federation.run(self._report, me, slots.deadline(rounds + 1) if slots else None)
        distinct = int(np.minimum(self._trained[devices], federation.fleet.samples[devices]).sum())
        return Report(model, distinct if len(sent.done) else 0, late=bool(len(fetched.late) or len(sent.late)))

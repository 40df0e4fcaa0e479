"""The time that servers and edges take to aggregate."""

from collections import Counter

import numpy as np

from ...core.errors import quoted, refusal
from ..accounting.ledger import ServerStep
from ..kernel.simulation import Process
from ..overhead import FIRST_ROUND, ROUND, SERVER_WAIT, UPDATE
from ..state import RunState
from ..variation import Factors

_ONLY_MEMBER = np.zeros(1, np.int64)


class ServerOverheads:
    """These steps share nothing, so they are waits in SimPy that the ledger notes, and the kernel never sees them."""

    def __init__(self, run: RunState) -> None:
        self._run = run
        topology = run.system.topology
        self._overheads = {index: node.overhead for index, node in enumerate(topology.nodes) if node.overhead}
        self._factors = {}
        for node, overhead in self._overheads.items():
            if overhead.variation:
                stream = topology.streams[node : node + 1].named("variation")
                self._factors[node] = Factors(overhead.variation, stream, stream)
        self._aggregations: Counter[int] = Counter()  # that each node has begun
        self._free_at_s = dict.fromkeys(self._overheads, 0.0)

    def takes_time(self, node: int) -> bool:
        return node in self._overheads

    def next_s(self, node: int, updates: int) -> float:
        """Return how long the node's next aggregation will take."""
        return sum(self._steps_s(node, updates).values()) if node in self._overheads else 0.0

    def spend(self, node: int, updates: int) -> Process[None]:
        """Wait for the node's earlier aggregations, and then for this one."""
        if node not in self._overheads:
            return
        run = self._run
        time_s = max(run.sim.now, self._free_at_s[node])
        for kind, seconds in self._steps_s(node, updates).items():
            if seconds:
                run.ledger.server_steps.append(ServerStep(run.round, node, kind, time_s, time_s + seconds))
                time_s += seconds
        self._aggregations[node] += 1
        self._free_at_s[node] = time_s
        yield run.sim.alarm(time_s)

    def note_wait(self, node: int, device: int, round_: int, since_s: float) -> None:
        """Log that a device, whose turn began in this round, has waited for the node until now."""
        run = self._run
        if run.sim.engine.record and run.sim.now > since_s:
            run.ledger.server_steps.append(ServerStep(round_, node, SERVER_WAIT, since_s, run.sim.now, device))

    def check_spent(self) -> None:
        """Refuse the results of a protocol that aggregated at a node in no time, though that has an `overhead`."""
        for node in self._overheads:
            if not self._aggregations[node] and node in self._run.ledger.aggregations.column("node"):
                name = self._run.system.topology.names[node]
                problem = f"has no effect, as this protocol aggregates at {quoted(name)} in no time"
                remedy = "let it `yield from federation.aggregating(node, updates)` first"
                raise refusal(("network", "nodes", name, "overhead"), f"{problem}; {remedy}")

    def _steps_s(self, node: int, updates: int) -> dict[str, float]:
        overhead = self._overheads[node]
        earlier = self._aggregations[node]
        factor = self._factors[node].draw(_ONLY_MEMBER, earlier, _ONLY_MEMBER).item() if node in self._factors else 1.0
        return {
            FIRST_ROUND: 0.0 if earlier else overhead.first_round_s or 0.0,
            ROUND: (overhead.round_s or 0.0) * factor,
            UPDATE: (overhead.update_s or 0.0) * updates * factor,
        }

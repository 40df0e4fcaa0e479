"""The critical path: from the run's end back to its start, each step's beginning is traced to what it waited for."""

from bisect import bisect_left
from functools import cached_property

import networkx as nx
import numpy as np
import pandas as pd

from ..core.arrays import Floats, Ints, groups
from ..des.program import TIE
from .recorded import Recorded

WAITING = -1
_GAP = 1e-11  # a shorter wait than this share of the clock is rounding


def critical_path(run: Recorded) -> pd.DataFrame:
    """Return the path's stretches in order. They cover the run without a gap, and none spans two rounds.

    A stretch is a step or, with no actor, a wait. `closed_by` is the actor whose step ended last in that round.
    """
    walk = _Walk(run)
    rows, starts_s = walk.back_from(run.summary["duration_s"])
    ends_s = np.array(walk.round_ends_s)
    cuts_s = np.unique(np.concatenate([starts_s, ends_s, [0.0, run.summary["duration_s"]]]))
    path = walk.steps.reindex(rows[np.searchsorted(starts_s, cuts_s[:-1], "right") - 1]).reset_index(drop=True)
    share = np.diff(cuts_s) / (path["end_s"] - path["start_s"])
    at = np.searchsorted(ends_s, cuts_s[1:])
    path = path.assign(
        round=np.append(run.rounds["round"], 0)[at].astype(np.int64),
        start_s=cuts_s[:-1],
        end_s=cuts_s[1:],
        latency_s=(path["latency_s"] * share).fillna(0.0),
        shared_s=(path["shared_s"] * share).fillna(0.0),
        device=path["device"].fillna(-1).astype(np.int64),
        finished=path["finished"].ne(False),
    )
    if "staleness" in run.rounds:  # rounds overlap, so the path need not pass through the update that ended one
        closers = np.array([*(walk.ended_at(end_s, WAITING) for end_s in ends_s), WAITING])
        path["closed_by"] = walk.steps["actor"].reindex(closers[at]).array
    return path.drop(columns="amount")


class _Walk:
    def __init__(self, run: Recorded) -> None:
        assert run.steps is not None
        self._run, steps = run, run.steps
        # A queue's time is that of the steps ahead in it, and other traffic matters through the links that it takes.
        left_out = ["queue", *["traffic"] * bool(run.protocol)]
        lasting = steps["end_s"] - steps["start_s"] > 2 * TIE * steps["end_s"]
        self.steps = steps[lasting & ~steps["kind"].isin(left_out)].sort_values(
            "end_s", kind="stable", ignore_index=True
        )
        self.round_ends_s: list[float] = run.rounds["end_s"].tolist()
        self._start_s, self._end_s, self._finished = (
            self.steps[c].to_numpy() for c in ("start_s", "end_s", "finished")
        )
        self._actor, self._device = self.steps["actor"].cat.codes.to_numpy(), self.steps["device"].to_numpy()
        self._serving = (self.steps["kind"] == "server").to_numpy()
        self._reporting = self.steps["kind"].isin(["upload", "relay"]).to_numpy() | (self._device < 0)
        self._slotted = "cloud_interval" in run.protocol

    def back_from(self, now_s: float) -> tuple[Ints, Floats]:
        """Return the row of each step on the path, or WAITING, and when its stretch begins."""
        own_previous, rows, starts_s, row = self._own_previous(), [], [], WAITING
        while now_s > 0:
            following, row = row, WAITING if row == WAITING else own_previous.item(row)
            if row == WAITING:
                at = bisect_left(self.round_ends_s, now_s * (1 - _GAP))
                closes = at < len(self.round_ends_s) and self.round_ends_s[at] <= now_s * (1 + _GAP)
                opened_s = self.round_ends_s[at - 1] if at else 0.0
                row = self._awaited(now_s, WAITING if closes else following)
                ended_s = max(self._end_s.item(row) if row != WAITING else 0.0, opened_s)
                if ended_s < now_s * (1 - _GAP):
                    rows.append(WAITING)
                    starts_s.append(now_s := ended_s)
                if now_s == opened_s:
                    row = WAITING
                    continue
            rows.append(row)
            starts_s.append(now_s := self._start_s.item(row))
        return np.array(rows[::-1], np.int64), np.array(starts_s[::-1], np.float64)

    def ended_at(self, time_s: float, following: int) -> int:
        """Return the last step to end by then. Of several, take one that the following step can have waited for."""
        stop = int(self._end_s.searchsorted(time_s * (1 + TIE), "right"))
        first = int(self._end_s.searchsorted(self._end_s[stop - 1] * (1 - TIE))) if stop else 0
        if stop - first <= 1:
            return stop - 1
        tied = slice(first, stop)
        serving = following != WAITING and self._serving[following]
        rank = 4 * self._finished[tied] + (self._serving if serving else self._reporting)[tied]
        if following != WAITING:
            rank += 2 * (self._edges[tied] == self._edges[following])
        return first + int(rank.argmax())

    def _awaited(self, time_s: float, following: int) -> int:
        if following == WAITING or not self._slotted:
            return self.ended_at(time_s, following)
        rows, ends_s = self._by_edge[self._edges[following]]  # each edge keeps its own slots
        stop = ends_s.searchsorted(time_s * (1 + TIE), "right")
        return int(rows[stop - 1]) if stop else WAITING

    def _own_previous(self) -> Ints:
        order = np.argsort(self._actor, kind="stable")
        before, after = order[:-1], order[1:]
        joined = (self._actor[before] == self._actor[after]) & self._finished[before]
        joined &= np.abs(self._end_s[before] - self._start_s[after]) <= _GAP * self._start_s[after]
        previous = np.full(len(order), WAITING)
        previous[after[joined]] = before[joined]
        return previous

    @cached_property
    def _edges(self) -> Ints:
        """Each step's edge server: the one fewest hops from its actor."""
        edges, links = self._run.protocol.get("edges"), self._run.links
        if not edges:
            return np.zeros(len(self.steps), np.int64)
        graph: nx.Graph[str] = nx.Graph(zip(links["from"], links["to"], strict=True))
        graph.add_nodes_from(edges)
        cells = nx.voronoi_cells(graph, set(edges))
        edge_of = {node: index for index, edge in enumerate(edges) for node in cells[edge]}
        names = (self._run.devices["node"], pd.Series(self.steps["actor"].cat.categories))
        of_device, of_actor = (each.map(edge_of).fillna(len(edges)).to_numpy(np.int64) for each in names)
        return np.where(self._device < 0, of_actor[self._actor], of_device[self._device])

    @cached_property
    def _by_edge(self) -> dict[int, tuple[Ints, Floats]]:
        return {edge: (rows, self._end_s[rows]) for edge, rows in groups(self._edges)}

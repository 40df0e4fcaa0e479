"""Split learning in a run: the devices' cuts in each round, their turns, and what the trainer is told of them."""

from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...core.arrays import Ints, distinct, groups
from ...core.schedule import Split, Version
from ..program import Cohort, Deadline
from ..runtime.mechanism import Plan
from ..system.system import System
from .cut_options import CutOptions
from .cut_policies import CutPolicy
from .cut_turns import CutTurns
from .cut_view import CutView
from .split_steps import SplitTurns

if TYPE_CHECKING:
    from ..kernel.simulation import Process
    from ..runtime.federation import Federation
    from ..work.turns import Turn

_NOBODY = np.empty(0, np.int64)


class SplitRules(NamedTuple):
    """What the protocol's keys say."""

    variant: str
    options: Callable[[System, Plan], CutOptions]
    policy: CutPolicy | None
    selected: int | None  # the most devices in a round
    wait_for: int | None
    fed_server: int | None  # None where each main server averages both halves


class RoundCuts(NamedTuple):
    choices: Ints  # every device's position among the options
    turn: "Turn"


class SplitTraining:
    """`turn` is that of the round in progress. `asked` is what the policy for cuts saw of it, if there is one."""

    turn: "Turn"
    asked: CutView
    _of_policy: RoundCuts | None  # the latest cuts of each, whose turn serves again if they stay
    _of_step: RoundCuts | None

    def __init__(self, federation: "Federation", rules: SplitRules) -> None:
        self._federation = federation
        self._rules = rules
        self._main_servers: Ints | int | None = None
        self._cuts = np.zeros(federation.fleet.count, np.int64)  # of each device; 0 until it has one
        self._admitted: defaultdict[int, list[Ints]] = defaultdict(list)  # by main server, since it last aggregated
        if rules.policy or federation.fleet.any_has(lambda group: group.cut):
            federation.state.ledger.device_notes["cut"] = self._cuts
        if rules.policy:
            federation.cut_chooser = self

    def prepare(self, servers: Ints | int) -> None:
        """Make the `turn` of the round that is about to begin, with these main servers."""
        if self._federation.plan_is_new or servers is not self._main_servers:
            self._describe(servers)
        if self._rules.policy:
            self._ask(self._rules.policy)

    def begin_round(self, wait: bool = True) -> "Process[Ints]":
        """Return the participants. In a stepped run, `turn` may have other cuts by then."""
        devices = yield from self._federation.begin_round(self.turn, wait)
        if self._rules.policy:
            self._note_cuts(devices)
        return devices

    def with_cuts(self, devices: Ints, positions: Ints) -> RoundCuts:
        """Return the round with these devices at other cuts, which are given as positions among the options."""
        choices = self._choices.copy()
        choices[devices] = positions
        for known in (self._of_policy, self._of_step):
            if known and not np.count_nonzero(known.choices != choices):
                return known
        return RoundCuts(choices, self._turns.turn(choices))

    def play_instead(self, cuts: RoundCuts) -> None:
        """Let a step's cuts take the place of the policy's, in the round that is beginning."""
        self._of_step = cuts
        self._choices, self.turn = cuts

    def _describe(self, main_servers: Ints | int) -> None:
        federation = self._federation
        rules = self._rules
        options = rules.options(federation.system, federation.plan)
        fed_servers = main_servers if rules.fed_server is None else rules.fed_server
        turns = SplitTurns(federation, options.costs, main_servers, fed_servers, rules.variant == "sflv2")
        self._main_servers = main_servers
        self._options = options
        self._turns = CutTurns(federation.sim.engine, turns, options)
        self._choices = options.allowed.argmax(axis=1)  # each device's position among the options
        self._of_policy = self._of_step = None
        if not rules.policy:
            self.turn = self._turns.turn(self._choices)
            self._cuts[:] = options.cuts[self._choices] * (federation.samples > 0)

    def _ask(self, policy: CutPolicy) -> None:
        """Ask about the devices that are online. If none is, the round may wait for any."""
        run = self._federation.state
        holders = self._turns.at_each_cut[0].holders
        present = run.presence.present(holders)
        devices = present if len(present) else holders
        sharers = 1 if self._rules.variant == "sl" else self._rules.selected or len(devices)
        self.asked = CutView(run, devices, self._turns, self._choices, self._cuts, sharers)
        self._of_policy = self.with_cuts(devices, policy.chosen(self.asked))
        self._choices, self.turn = self._of_policy
        self._cuts[devices] = self._options.cuts[self._choices[devices]]

    def _note_cuts(self, participants: Ints) -> None:
        run = self._federation.state
        asked = self.asked.devices
        cuts = self._options.cuts[self._choices[asked]]
        self._cuts[asked] = cuts
        notes = run.ledger.notes
        notes["mean_cut"][run.round] = int(cuts.sum()) / len(cuts) if len(cuts) else np.nan
        counts = np.bincount(self._choices[participants], minlength=len(self._options.cuts))
        for cut, count in zip(self._options.cuts.tolist(), counts.tolist(), strict=True):
            notes[f"participants_at_cut_{cut}"][run.round] = count

    def run(self, turn: "Turn", devices: Ints, deadline: Deadline | None) -> "Process[Cohort]":
        if self._rules.variant == "sl":
            return self._run_one_after_another(turn, devices)
        return self._federation.run(turn, devices, deadline, self._rules.wait_for)

    def _run_one_after_another(self, turn: "Turn", devices: Ints) -> "Process[Cohort]":
        cohorts = []
        for position in range(len(devices)):
            cohort = yield from self._federation.run(turn, devices[position : position + 1])
            cohorts.append(cohort)
        return Cohort.joined(cohorts)

    def aggregate(self, node: int, start: Version, turn: "Turn", cohort: Cohort) -> Version:
        return self._federation.aggregate(node, start, turn, cohort, self._how_trained(node, turn, cohort))

    def _how_trained(self, node: int, turn: "Turn", cohort: Cohort) -> Split:
        """Tell the trainer where the model was cut, and what became of the server's half."""
        variant = self._rules.variant
        cuts = self._options.cuts[self._choices[cohort.done]]
        deepest = int(cuts.max(initial=self._options.cuts[0]))
        if variant != "sflv2":
            own_cuts = cuts if np.count_nonzero(cuts != deepest) else None
            return Split(deepest, "relay" if variant == "sl" else "copies", cuts=own_cuts)
        # The one half has learnt from every batch that reached it, also from those of devices that dropped out.
        server_order = self._take_admitted(node)
        dropped = distinct(server_order[~np.isin(server_order, cohort.done)])
        return Split(deepest, "shared", server_order, dropped, turn.samples[dropped])

    def _take_admitted(self, node: int) -> Ints:
        """Return the devices whose batches a main server has taken since it last aggregated, in order."""
        admitted = self._federation.sim.engine.take_admitted()
        if not isinstance(self._main_servers, np.ndarray):
            return admitted
        for server, positions in groups(self._main_servers[admitted]):
            self._admitted[server].append(admitted[positions])
        return np.concatenate([_NOBODY, *self._admitted.pop(node, [])])

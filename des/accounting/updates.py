"""Follows each device's update through the turns that it is played in, so that it is counted, and may fail, once.

An update begins with a device's first turn. It ends when the device is stopped, when the protocol uses or discards what
the device has computed, or when the device has trained and sent and then trains again.

Most protocols play an update as one turn. One that plays the download, the training and the upload as turns of their
own plays it in *phases*, and only then is there much to remember between turns.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ..devices.presence import Presence
from ..kernel.cell_members import UpdateStages
from ..kernel.engine import Engine
from ..program import Cohort, Outcome
from ..work.turns import Turn
from .ledger import Ledger

# Flags for what has happened in a device's update.
_OPEN = 1 << 0  # it has begun, and not ended
_DRAWN = 1 << 1  # whether and when it fails by chance has been drawn
_COMPUTED = 1 << 2  # a phase that computes is done
_TRAINED = 1 << 3  # a phase that trains is done
_SENT = 1 << 4  # an upload is done, or another transfer that followed computing
_COUNTED = 1 << 5  # it has been counted as arrived
_LATE = 1 << 6  # it has been counted as late
_OVERTAKEN = 1 << 7  # its device has been chosen again, in a later round
_CUT_OFF = 1 << 8  # its upload was stopped, and may yet be sent again
_DELIVERED = _OPEN | _DRAWN | _COMPUTED | _TRAINED | _SENT | _COUNTED
_DONE = int(Outcome.DONE)
_NOBODY = np.empty(0, np.int64)


@dataclass(slots=True)
class Tally:
    """The updates of the round in progress."""

    arrived: int = 0
    late: int = 0
    failed: int = 0
    lost: int = 0  # on the air
    unused: int = 0


class Updates:
    """`expected_s` gives the time that a turn would take some devices. If `timed`, a policy may read the durations."""

    def __init__(
        self,
        engine: Engine,
        presence: Presence,
        ledger: Ledger,
        expected_s: Callable[[Turn, Ints], Floats],
        timed: bool,
    ) -> None:
        self._engine = engine
        self._presence = presence
        self._ledger = ledger
        self._expected_s = expected_s
        self._timed = timed
        self._in_phases = False
        self._whole_turn: Turn | None = None
        count = len(ledger.rounds_joined)
        self.tally = Tally()
        self.stages = UpdateStages.of(count)
        self._flags = np.zeros(count, np.int16)
        self._begun_in_round = np.zeros(count, np.int64)
        self._worked_s = np.zeros(count)  # in the phases of this update, without the pauses between them
        self._fails_after_s = np.zeros(count)  # of work in this update
        self._held_before = np.zeros((2, count))  # the seconds and joules of earlier updates, whose use is still open

    def begin_round(self, round_: int, turn: Turn, participants: Ints) -> None:
        """A round's turn that is a whole update also says how long one takes when it is played in phases."""
        self._whole_turn = turn if turn.is_update and turn.receives else None
        if self._in_phases:
            from_earlier_round = self._has(participants, _COMPUTED) & (self._begun_in_round[participants] < round_)
            overtaken = participants[from_earlier_round & ~self._engine.at_work(participants)]
            self._flags[overtaken] |= _OVERTAKEN

    def begin(self, round_: int, turn: Turn, devices: Ints) -> tuple[Ints, Ints]:
        """Return the devices that start this turn, and those whose update fails because they are no longer there."""
        if not turn.is_update:
            self._in_phases = True  # for the rest of the run
        if self._in_phases:
            return self._begin_phase(round_, turn, devices)
        presence = self._presence
        present = presence.present(devices)
        if presence.can_fail:
            after_s = presence.draw_failures(present, partial(self._expected_s, turn))
            presence.schedule_failures(present, after_s, doomed=after_s < np.inf)
        return present, _NOBODY

    def end(self, turn: Turn, started: Ints, started_s: float, cohort: Cohort) -> None:
        """Count what became of the devices in a turn."""
        stopped = _stopped(cohort, started)
        late = cohort.late
        if self._in_phases:
            late = late[~self._has(late, _LATE)]
            self._flags[late] |= _LATE
            self._worked_s[started] += self._engine.ends_s(started) - started_s
            if turn.sends and not turn.computes:
                self._note_cut_off(np.setdiff1d(stopped, np.append(cohort.failed, cohort.lost)))
            self._finish_phase(turn, cohort.done)
            self._stop_phase(turn, stopped)
        else:
            self.tally.arrived += len(cohort.done)
            self._flags[cohort.done] = _DELIVERED
        if self._timed:
            self._note_durations(cohort.done, started_s, stopped)
            self._note_lost_durations(cohort.lost, started_s)
        if len(stopped) or len(late):
            self._flags[stopped[~self._has(stopped, _CUT_OFF)]] = 0
            self._ledger.late_updates[late] += 1
            self._ledger.failed_updates[cohort.failed] += 1
            self._ledger.lost_updates[cohort.lost] += 1
            self.tally.lost += len(cohort.lost)
            self.tally.late += len(late)
            self.tally.failed += len(cohort.failed)
            self.tally.unused += len(cohort.surplus)

    def end_one(self, device: int, started_s: float) -> bool:
        """Like `end`, for a whole update that could only arrive or fail, in a run without phases. Return which."""
        arrived = self._engine.outcome(device) == _DONE
        if arrived:
            self.tally.arrived += 1
        else:
            self.tally.failed += 1
            self._ledger.failed_updates[device] += 1
        if self._timed:
            self._ledger.last_duration_s[device] = self._engine.now_s - started_s if arrived else np.inf
        return arrived

    def close(self, devices: Ints) -> None:
        """End the updates that the protocol uses or discards. A mere download is the start of the next one."""
        if self._in_phases:
            devices = devices[self._has(devices, _COMPUTED | _SENT) & ~self._engine.at_work(devices)]
            self._waste(devices[self._has(devices, _CUT_OFF)])
            used = devices[~self._has(devices, _COUNTED | _CUT_OFF)]
            self.tally.arrived += len(used)
            self._ledger.last_duration_s[used] = self._worked_s[used]
        self._flags[devices] = 0

    def settle(self, devices: Ints, wasted: bool) -> None:
        """Decide whether all the devices' finished work was of use."""
        self.close(devices)
        self._engine.close_books(devices, wasted)
        if self._in_phases:
            self._held_before[:, devices] = 0.0

    def _has(self, devices: Ints, flags: int) -> Bools:
        """Return whether each device's update has any of these flags."""
        return np.asarray((self._flags[devices] & flags) != 0)

    def _begin_phase(self, round_: int, turn: Turn, devices: Ints) -> tuple[Ints, Ints]:
        goes_on = self._goes_on(turn, devices)
        is_present, _ = self._presence.status(devices)
        gone = devices[~is_present & goes_on & ~self._has(devices, _COUNTED | _CUT_OFF)]
        self._open(round_, devices[is_present & ~goes_on])
        self.stages.continued[devices] = goes_on
        present = devices[is_present]
        self._flags[present] &= ~_CUT_OFF
        if self._presence.can_fail:
            self._schedule_failures(turn, present)
        return present, gone

    def _goes_on(self, turn: Turn, devices: Ints) -> Bools:
        """Return whether this turn continues each device's update, and does not begin a new one."""
        goes_on = self._has(devices, _OPEN)
        if turn.trains:
            goes_on &= ~(self._has(devices, _TRAINED) & self._has(devices, _SENT))
        if turn.computes or not turn.sends:
            goes_on &= ~self._has(devices, _OVERTAKEN | _CUT_OFF)
        return goes_on

    def _open(self, round_: int, devices: Ints) -> None:
        """Begin new updates. The work on an earlier one that was never sent is wasted."""
        self._waste(devices[self._has(devices, _OPEN) & ~self._has(devices, _SENT)])
        self._flags[devices] = _OPEN
        self.stages.sent[devices] = False
        self._begun_in_round[devices] = round_
        self._worked_s[devices] = 0.0
        self._held_before[:, devices] = self._engine.held(devices)

    def _schedule_failures(self, turn: Turn, devices: Ints) -> None:
        """A failure strikes anywhere in the whole turn if that is known, or in the first that computes or sends."""
        whole_turn = None if turn.is_update else self._whole_turn
        undrawn = devices[~self._has(devices, _DRAWN)]
        self._fails_after_s[undrawn] = np.inf
        if whole_turn or turn.computes or turn.sends:
            drawn_s = self._presence.draw_failures(undrawn, partial(self._expected_s, whole_turn or turn))
            self._fails_after_s[undrawn] = drawn_s if whole_turn else self._worked_s[undrawn] + drawn_s
            self._flags[undrawn] |= _DRAWN
        after_s = np.maximum(self._fails_after_s[devices] - self._worked_s[devices], 0.0)
        after_s[self._has(devices, _COUNTED)] = np.inf
        is_last_chance = turn.sends or not whole_turn  # otherwise the failure may fall in a later phase
        self._presence.schedule_failures(devices, after_s, doomed=(after_s < np.inf) & is_last_chance)

    def _note_cut_off(self, stopped: Ints) -> None:
        """Keep the updates of devices that were stopped as they sent, which the protocol may let them send again."""
        unsent = self._has(stopped, _COMPUTED) & ~self._has(stopped, _SENT)
        self._flags[stopped[unsent]] |= _CUT_OFF

    def _finish_phase(self, turn: Turn, done: Ints) -> None:
        if turn.computes:
            self._flags[done] |= _COMPUTED
        if turn.trains:
            self._flags[done] |= _TRAINED
        if turn.sends:
            sent_update = done[self._has(done, _COMPUTED) | turn.uploads]
            self._flags[sent_update] |= _SENT
            self.stages.sent[done] = True
        if turn.uploads or turn.is_update:
            self.tally.arrived += int(np.count_nonzero(~self._has(done, _COUNTED)))
            self._flags[done] |= _COUNTED

    def _stop_phase(self, turn: Turn, stopped: Ints) -> None:
        counted = self._has(stopped, _COUNTED)
        if turn.sends:  # what had arrived was only a part
            self.tally.arrived = max(self.tally.arrived - int(np.count_nonzero(counted)), 0)
        self.stages.sent[stopped] = False
        is_incomplete = ~counted | turn.sends
        self._waste(stopped[is_incomplete & ~self._has(stopped, _CUT_OFF)])

    def _waste(self, devices: Ints) -> None:
        """Write off the finished phases of these devices' updates."""
        if len(devices):
            earlier_s, earlier_j = self._held_before[:, devices]
            self.waste_since(devices, earlier_s, earlier_j)

    def waste_since(self, devices: Ints, earlier_s: Floats, earlier_j: Floats) -> None:
        """Write off the finished work that the devices hold beyond these earlier amounts."""
        held_s, held_j = self._engine.held(devices)
        wasted_s = np.maximum(held_s - earlier_s, 0.0)
        wasted_j = np.maximum(held_j - earlier_j, 0.0)
        self._engine.write_off(devices, wasted_s, wasted_j, held=True)

    def _note_durations(self, done: Ints, started_s: float, stopped: Ints) -> None:
        """An update that was stopped never ended. Its time so far would make the worst straggler look fast."""
        durations_s = self._ledger.last_duration_s
        if self._in_phases:  # nor has one ended that the protocol has not let go on to its upload
            begun = done[self._has(done, _COMPUTED | _SENT)]
            durations_s[begun] = np.where(self._has(begun, _SENT), self._worked_s[begun], np.inf)
        else:
            durations_s[done] = self._engine.ends_s(done) - started_s
        if len(stopped):
            durations_s[stopped] = np.inf

    def _note_lost_durations(self, lost: Ints, started_s: float) -> None:
        """An update that was lost took its full time."""
        if len(lost):
            took_s = self._worked_s[lost] if self._in_phases else self._engine.ends_s(lost) - started_s
            self._ledger.last_duration_s[lost] = took_s


def _stopped(cohort: Cohort, started: Ints) -> Ints:
    """Return the devices whose turn came to nothing: dropped as late, failed, lost, or no longer wanted."""
    if cohort.done is started and not len(cohort.failed):
        return _NOBODY
    dropped = cohort.late
    if len(dropped):  # one that was waited for has ended in another way too
        ended = np.sort(np.concatenate([cohort.done, cohort.lost]))
        dropped = dropped[ended.searchsorted(dropped) == ended.searchsorted(dropped, "right")]
    return np.concatenate([dropped, cohort.failed, cohort.lost, cohort.surplus])

"""What devices spend on receiving from each other, which they can do while they compute or send.

A device *listens* for as long as any transfer to it is under way, and draws its receive power for that time, on top of
what it draws for its own steps. Its `receive` seconds are those in which it did nothing else, so that its states still
add up to the run's length.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ...core.compiled import entry
from ..devices.fleet import Fleet
from ..program import State
from .usage import Usage


class Heard(NamedTuple):
    """An entry for each transfer and each of its receivers."""

    receivers: Ints
    start_s: Floats
    end_s: Floats
    bits: Floats
    is_used: Bools


class Reception:
    def __init__(self, fleet: Fleet) -> None:
        self._count = fleet.count
        self._receive_w = fleet.power_w(State.RECEIVE)
        self._idle_w = fleet.power_w(State.IDLE)
        self._listening_s = np.zeros(fleet.count)
        self._only_listening_s = np.zeros(fleet.count)
        self._bits = np.zeros(fleet.count)
        self._wasted_s = np.zeros((2, fleet.count))  # of each of those two

    def book(self, heard: Heard, busy_until_s: Floats, gone_s: Floats) -> float:
        """Book a round, and return the joules that it adds. A device hears nothing once it is gone."""
        receivers = heard.receivers
        end_s = np.clip(gone_s[receivers], heard.start_s, heard.end_s)
        share = np.ones(len(end_s))
        np.divide(end_s - heard.start_s, heard.end_s - heard.start_s, out=share, where=end_s < heard.end_s)
        self._bits += np.bincount(receivers, heard.bits * share, self._count)

        seconds = self._seconds(receivers, heard.start_s, end_s, busy_until_s)
        if not heard.is_used.all():
            used = heard.is_used
            self._wasted_s += seconds - self._seconds(receivers[used], heard.start_s[used], end_s[used], busy_until_s)
        listening_s, only_listening_s = seconds
        self._listening_s += listening_s
        self._only_listening_s += only_listening_s
        return float(listening_s @ self._receive_w - only_listening_s @ self._idle_w)

    def _seconds(self, receivers: Ints, start_s: Floats, end_s: Floats, busy_until_s: Floats) -> Floats:
        """Return the time in which each device has any of these transfers, and the part of it after its own work."""
        seconds = np.zeros((2, self._count))
        _add_listening_s(seconds, np.argsort(start_s), receivers, start_s, end_s, busy_until_s, np.zeros(self._count))
        return seconds

    def added_to(self, usage: Usage) -> Usage:
        """Return the kernel's accounts with the receiving in them."""
        seconds = usage.seconds.copy()
        joules = usage.joules.copy()
        amounts = usage.amounts.copy()
        seconds[:, State.RECEIVE] += self._only_listening_s
        seconds[:, State.IDLE] = np.maximum(seconds[:, State.IDLE] - self._only_listening_s, 0.0)
        joules[:, State.RECEIVE] += self._listening_s * self._receive_w
        joules[:, State.IDLE] = seconds[:, State.IDLE] * self._idle_w
        amounts[:, State.RECEIVE] += self._bits
        wasted_listening_s, wasted_s = self._wasted_s
        return replace(
            usage,
            seconds=seconds,
            joules=joules,
            amounts=amounts,
            wasted_s=usage.wasted_s + wasted_s,
            wasted_j=usage.wasted_j + wasted_listening_s * self._receive_w,
            listening_s=self._listening_s,
        )


@entry
def _add_listening_s(
    seconds: Floats,
    by_start: Ints,
    receivers: Ints,
    start_s: Floats,
    end_s: Floats,
    busy_until_s: Floats,
    heard_until_s: Floats,
) -> None:
    """Go through the transfers as they start, and count the part of each that no earlier one to its receiver covers."""
    for index in by_start:
        device = receivers[index]
        from_s = max(start_s[index], heard_until_s[device])
        to_s = end_s[index]
        if to_s > from_s:
            seconds[0, device] += to_s - from_s
            seconds[1, device] += max(to_s - max(from_s, busy_until_s[device]), 0.0)
            heard_until_s[device] = to_s

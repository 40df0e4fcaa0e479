"""Rate traces in the format of the Mahimahi network emulator.

Each line is a time in milliseconds at which the link may deliver one packet of 1,500 bytes. The last time is the period
after which the trace repeats.
"""

import re

import numpy as np

from ..arrays import Floats, distinct
from ..errors import quoted
from ..inputs import InputFile

_PACKET_BITS = 1500 * 8
_MOST_DIGITS = 12
_START = re.compile(r"\s*(?:\Z|[-+]?\d+(?:\.\d+)?[ \t]*(?:\n|\Z))")


def is_mahimahi(file: InputFile) -> bool:
    """Return whether a file that is not called a table starts with a number alone on its line, or is empty."""
    return file.suffix not in (".csv", ".tsv", ".json") and bool(_START.match(file.text))


def read_mahimahi(file: InputFile) -> tuple[Floats, Floats, float]:
    """Return the times at which the rate may change, the rate from each on, and the period, in seconds and bit/s.

    A packet is spread over the millisecond that ends at its time.
    """
    times_ms = _delivery_times_ms(file)
    busy_from_ms, packets = np.unique(np.maximum(times_ms, 1) - 1, return_counts=True)
    busy_until_ms = busy_from_ms[:-1] + 1  # the last busy millisecond ends the period
    starts_ms = distinct(np.concatenate([[0], busy_from_ms, busy_until_ms]))
    rates_bps = np.zeros(len(starts_ms))
    rates_bps[np.searchsorted(starts_ms, busy_from_ms)] = packets * _PACKET_BITS * 1e3
    return starts_ms / 1e3, rates_bps, times_ms[-1] / 1e3


def _delivery_times_ms(file: InputFile) -> list[int]:
    times_ms = []
    last_ms = 0
    for line, text in enumerate(map(str.strip, file.text.splitlines()), 1):
        if not text:
            continue
        is_whole_number = text.isascii() and text.isdigit() and len(text) <= _MOST_DIGITS
        if not is_whole_number or int(text) < last_ms:
            raise ValueError(
                f"{file.path.name}, line {line}: found {quoted(text)}; a Mahimahi trace has one whole number of "
                "milliseconds a line, in rising order"
            )
        last_ms = int(text)
        times_ms.append(last_ms)
    if not last_ms:
        raise ValueError(f"{file.path.name} has no time above 0, so it cannot repeat; add a line")
    return times_ms

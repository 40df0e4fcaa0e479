"""The speed in a link's label, as maps of networks write it: `45 Mbps DS-3`, `OC-192/STM-64` or `2x10Gb/s`."""

import math
import re
from functools import lru_cache

_OC_1_BPS = 51.84e6  # SONET's OC-n carries n times this, and SDH's STM-n 3 n times
_LEVELS = {"OC": (1, 3, 12, 24, 48, 192, 768), "STM": (1, 4, 16, 64, 256)}
_PLESIOCHRONOUS_BPS = {"T1": 1.544e6, "DS1": 1.544e6, "T3": 44.736e6, "DS3": 44.736e6, "E1": 2.048e6, "E3": 34.368e6}
_PREFIXES = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
_ROUNDING = 0.04  # by which `1.5 Mbps` may differ from the T1 beside it
_SPEED = re.compile(
    r"(?<![\w.,])(?:(?P<times>\d{1,3}) ?[x*\N{MULTIPLICATION SIGN}] ?)?(?:"
    r"(?P<number>\d+(?:\.\d+)?) ?(?P<prefix>[kKMGT]?)(?:bps|bits?/s|b/s)"
    r"|(?P<optical>OC|STM)-?(?P<level>\d{1,3})c?"
    r"|(?P<line>(?:T|DS|E)-?[13])"
    r"|(?P<gigabits>\d{1,3})?[ -]?(?P<ethernet>GE|GbE|GigE)"
    r"|(?P<fast>FE)"
    r")(?: ?[x*\N{MULTIPLICATION SIGN}] ?(?P<times_after>\d{1,3}))?(?!\w)"
)
# What makes the rest of a label a range, a bound, a sum or an unknown multiple.
_DOUBT = re.compile(
    r"[\d<>≤≥~≈±*?\N{MULTIPLICATION SIGN}]|(?<![A-Z])\+|\+(?![A-Z])"
    r"|(?i:\b(?:less|more|below|above|under|over|up to|at least|at most|lower|higher|or|and|min|max|n ?x|x|multiple)\b)"
)


@lru_cache(maxsize=1024)
def speed_in_label(label: str, knows_carriers: bool = True) -> float | None:
    """Return the one speed that a label states, in bit/s. A carrier such as `STM-1` has its line rate.

    >>> speed_in_label("45 Mbps DS-3"), speed_in_label("OC48/STM16"), speed_in_label("2x10Gb/s")
    (45000000.0, 2488320000.0, 20000000000.0)
    >>> [speed_in_label(label) for label in ("1-20Gbps", "< 10 Gbps", "GigE/FE", "10 GB/s")]
    [None, None, None, None]
    """
    found = list(_SPEED.finditer(label))
    if not found or _DOUBT.search(_SPEED.sub(" ", label)):
        return None
    found.sort(key=lambda speed: not speed["number"])  # a stated number comes before a carrier's
    if not (knows_carriers or found[0]["number"]):
        return None
    # Several speeds must be one link's, named in different ways.
    ways = {speed["optical"] or speed["line"] or speed["ethernet"] or speed["fast"] for speed in found}
    first_bps, *others_bps = map(_bps, found)
    agree = all(math.isclose(first_bps, other_bps, rel_tol=_ROUNDING) for other_bps in others_bps)
    return first_bps if first_bps and agree and len(ways) == len(found) else None


def _bps(speed: re.Match[str]) -> float:
    """Return 0 for a carrier that does not exist."""
    if speed["number"]:
        one_bps = float(speed["number"]) * _PREFIXES[speed["prefix"]]
    elif speed["optical"]:
        level = int(speed["level"])
        multiple = 3 * level if speed["optical"] == "STM" else level
        one_bps = multiple * _OC_1_BPS if level in _LEVELS[speed["optical"]] else 0.0
    elif speed["line"]:
        one_bps = _PLESIOCHRONOUS_BPS[speed["line"].replace("-", "")]
    elif speed["ethernet"]:
        one_bps = int(speed["gigabits"] or 1) * 1e9
    else:
        one_bps = 100e6
    return one_bps * int(speed["times"] or 1) * int(speed["times_after"] or 1)

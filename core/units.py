"""Quantities as users write them, such as `8 Mbit/s`, to and from floats in SI units."""

import math
import re
import unicodedata
from enum import Enum
from functools import cache, lru_cache
from typing import NamedTuple

from .errors import closest, quoted

# Products and quotients of a few such numbers neither overflow nor vanish.
LARGEST = 1e40
SMALLEST = 1e-40


class Kind(Enum):
    """A kind of quantity: how messages name it, its unit inside fedtempo, and an example."""

    TIME = ("a time", "s", "10 ms")
    SIZE = ("a size", "bit", "40 Mbit")
    RATE = ("a rate", "bit/s", "20 Mbit/s")
    FREQUENCY = ("a frequency", "Hz", "5 MHz")
    POWER = ("a power", "W", "200 mW")
    DENSITY = ("a power density", "W/Hz", "-174 dBm/Hz")
    ENERGY = ("an energy", "J", "2800 J")
    DISTANCE = ("a distance", "m", "500 m")
    PER_AREA = ("a number for a unit of area", "/m^2", "4 /km^2")
    VELOCITY = ("a velocity", "m/s", "50 km/h")
    DECIBELS = ("a ratio in decibels", "dB", "8 dB")
    FLOP = ("a number of operations", "FLOP", "3 MFLOP")
    CYCLES = ("a number of cycles", "cycles", "20 Mcycles")
    FLOP_RATE = ("a computing speed", "FLOP/s", "2 GFLOP/s")

    def __init__(self, noun: str, unit: str, example: str) -> None:
        self.noun = noun
        self.unit = unit
        self.example = example


class Measure(NamedTuple):
    """A value in its kind's own unit."""

    value: float
    kind: Kind


class _Unit(NamedTuple):
    """x of this unit is x 10^exponent factor in the kind's own unit or, if logarithmic, 10^(x / 10 + exponent)."""

    kind: Kind
    exponent: int = 0
    factor: float = 1.0
    logarithmic: bool = False


_LARGE = {"": 0, "k": 3, "K": 3, "M": 6, "G": 9, "T": 12, "P": 15}
_SMALL = {"m": -3, "u": -6, "\N{GREEK SMALL LETTER MU}": -6, "n": -9, "p": -12}
_BINARY = {"Ki": 2.0**10, "Mi": 2.0**20, "Gi": 2.0**30, "Ti": 2.0**40}


def _prefixed(kind: Kind, names: str, prefixes: dict[str, int], factor: float = 1.0) -> dict[str, _Unit]:
    """Return the units that each of these names makes with each prefix."""
    units = {}
    for name in names.split():
        for prefix, exponent in prefixes.items():
            units[prefix + name] = _Unit(kind, exponent, factor)
    return units


def _data(kind: Kind, names: str, bits: float) -> dict[str, _Unit]:
    """Return the units of data with these names, with decimal and binary prefixes."""
    units = _prefixed(kind, names, _LARGE, bits)
    for name in names.split():
        for prefix, factor in _BINARY.items():
            units[prefix + name] = _Unit(kind, 0, bits * factor)
    return units


_UNITS = {
    **_prefixed(Kind.TIME, "s", {"": 0} | _SMALL),
    **_prefixed(Kind.TIME, "sec second seconds", {"": 0}),
    **_prefixed(Kind.TIME, "min minute minutes", {"": 0}, 60),
    **_prefixed(Kind.TIME, "h hour hours", {"": 0}, 3600),
    **_data(Kind.SIZE, "bit bits b", 1),
    **_data(Kind.SIZE, "B byte bytes", 8),
    **_data(Kind.RATE, "bit/s bits/s b/s bps", 1),
    **_data(Kind.RATE, "B/s byte/s bytes/s", 8),
    **_prefixed(Kind.FREQUENCY, "Hz cycle/s cycles/s", _LARGE),
    **_prefixed(Kind.POWER, "W", {"": 0, "k": 3} | _SMALL),
    "dBm": _Unit(Kind.POWER, -3, logarithmic=True),
    "dBW": _Unit(Kind.POWER, logarithmic=True),
    **_prefixed(Kind.DENSITY, "W/Hz", {"": 0} | _SMALL),
    "dBm/Hz": _Unit(Kind.DENSITY, -3, logarithmic=True),
    "dBW/Hz": _Unit(Kind.DENSITY, logarithmic=True),
    **_prefixed(Kind.ENERGY, "J", {"": 0, "k": 3, "M": 6} | _SMALL),
    **_prefixed(Kind.ENERGY, "Wh", {"": 0, "k": 3, "m": -3}, 3600),
    **_prefixed(Kind.DISTANCE, "m", {"": 0, "k": 3, "c": -2}),
    **_prefixed(Kind.PER_AREA, "m^2 m2", {"/": 0, "/k": -6}),
    "m/s": _Unit(Kind.VELOCITY),
    "km/h": _Unit(Kind.VELOCITY, 0, 1 / 3.6),
    "dB": _Unit(Kind.DECIBELS),
    **_prefixed(Kind.FLOP, "FLOP FLOPs flop", _LARGE),
    **_prefixed(Kind.CYCLES, "cycles cycle", _LARGE),
    **_prefixed(Kind.FLOP_RATE, "FLOP/s FLOPs/s FLOPS flop/s", _LARGE),
}
_QUANTITY = re.compile(
    r"(?P<digits>[+-]?(?:\d[\d_]*\.?\d*|\.\d+))(?:[eE](?P<exponent>[+-]?\d{1,4}))?\s*(?P<unit>.*)", re.ASCII | re.DOTALL
)


_ALL_KINDS = tuple(Kind)


def parse(written: object, *kinds: Kind) -> Measure:
    """Read a quantity of one of the given kinds, or raise a ValueError that gives the remedy.

    >>> parse("1.5 MB/s", Kind.RATE).value
    12000000.0
    >>> parse("5 MHz", Kind.RATE)
    Traceback (most recent call last):
    ValueError: `5 MHz` is a frequency; this needs a rate, such as `20 Mbit/s`
    """
    measure = _of_any_kind(written) if type(written) is str else None
    return measure if measure and measure.kind in kinds else _parsed(written, kinds)


@lru_cache(1024)  # the same few stand in every link, and in every point of a sweep
def _of_any_kind(text: str) -> Measure | None:
    try:
        return _parsed(text, _ALL_KINDS)
    except ValueError:
        return None


def _parsed(written: object, kinds: tuple[Kind, ...]) -> Measure:
    match = _QUANTITY.fullmatch(written) if isinstance(written, str) else None
    if match is None or match["unit"] not in _UNITS:
        match = _QUANTITY.fullmatch(_tidied(str(written)))
    unit = _UNITS.get(match["unit"]) if match else None
    if match is None or unit is None or unit.kind not in kinds:
        raise ValueError(_complaint(written, match["unit"] if match else None, kinds))
    digits = match["digits"].replace("_", "")
    exponent = int(match["exponent"] or 0)
    if unit.logarithmic:
        power_of_ten = float(f"{digits}e{exponent}") / 10 + unit.exponent
        value = 10 ** max(min(power_of_ten, 99), -99)  # clipped so as not to overflow; it is refused below
    else:
        value = float(f"{digits}e{exponent + unit.exponent}") * unit.factor  # rounded once, as if written in SI
    if abs(value) > LARGEST or (abs(value) < SMALLEST and float(digits)):
        raise ValueError(f"{quoted(written)} is out of range; stay within {SMALLEST} to {LARGEST} {unit.kind.unit}")
    return Measure(value + 0.0, unit.kind)  # adding zero turns -0.0 into 0.0


def _tidied(text: str) -> str:
    """Text pasted from a paper has its own minus, micro sign and spaces."""
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    return re.sub(r" ?/ ?", "/", " ".join(text.split()))


def kind_of(unit: str) -> Kind | None:
    """Return what a unit measures; None if it is no unit."""
    return _UNITS[unit].kind if unit in _UNITS else None


def _complaint(written: object, unit: str | None, kinds: tuple[Kind, ...]) -> str:
    needs = "this needs " + ", or ".join(f"{kind.noun}, such as `{kind.example}`" for kind in kinds)
    if unit is None:
        return f"{quoted(written)} is not a quantity; {needs}"
    if not unit:
        return f"{quoted(written)} has no unit; {needs}"
    if unit in _UNITS:
        return f"{quoted(written)} is {_UNITS[unit].kind.noun}; {needs}"
    if unit[0] == "," or unit[0].isdigit():
        return f"{quoted(written)} has a comma or space in its number; write decimals with a point, and no separators"
    if unit.endswith(("Bps", "BPS")):
        return f"{quoted(written)} could be bits or bytes; write `{unit[:-3]}bit/s` or `{unit[:-3]}B/s`"
    if unit.lower() in ("mah", "ah") and Kind.ENERGY in kinds:
        remedy = "multiply it by the battery's voltage, as 4000 mAh at 3.85 V is `15.4 Wh`"
        return f"{quoted(written)} is a charge, and this needs an energy; {remedy}"
    fitting = [name for name, known in _UNITS.items() if known.kind in kinds and _keeps_size(unit, name)]
    guess = closest(unit, reversed(fitting))
    remedy = f"did you mean `{guess}`?" if guess else needs
    return f"{quoted(written)} has an unknown unit; {remedy}"


def _keeps_size(written: str, unit: str) -> bool:
    """Return whether a hint from one to the other keeps the prefix, and bits apart from bytes."""
    if written[0].lower() != unit[0].lower():
        return False
    is_data = _UNITS[unit].kind in (Kind.SIZE, Kind.RATE)
    if is_data and (_is_bytes(written) != _is_bytes(unit) or _is_binary(written) != _is_binary(unit)):
        return False
    if is_data and written.lower() == unit.lower():
        return True  # nobody counts in thousandths of a bit, so `mbps` is `Mbps`
    case_is_size = unit[0] in "mMpP" and bool(_prefix(unit))
    return written[0] == unit[0] or not case_is_size


def _is_bytes(unit: str) -> bool:
    if re.search("b(it|ti)", unit, re.IGNORECASE):
        return False
    return "B" in unit or "y" in unit.lower()


def _is_binary(unit: str) -> bool:
    return unit[:3].lower() in ("kib", "mib", "gib", "tib")


def _prefix(unit: str) -> str:
    """Return the `k` of `km`, and nothing for `m` or `min`."""
    for prefix in (*_BINARY, *_LARGE, *_SMALL):
        if prefix and unit.startswith(prefix) and kind_of(unit.removeprefix(prefix)) is kind_of(unit):
            return prefix
    return ""


@cache
def pattern(*kinds: Kind, signed: bool = True) -> str:
    """Return a regular expression, for Python and JavaScript, that finds whatever `parse` reads as these kinds.

    It leaves out ranges, and passes any text that is not ASCII, which `parse` tidies first.

    >>> [bool(re.search(pattern(Kind.SIZE), text)) for text in ("3 Mbit", "3 Mbti", "3 MHz", "3")]
    [True, False, False, False]
    """
    units = [name for name, unit in _UNITS.items() if unit.kind in kinds and name.isascii()]
    prefixes_of: dict[str, list[str]] = {}
    for name in units:
        prefixes_of.setdefault(name.removeprefix(_prefix(name)), []).append(_prefix(name))
    stems_of: dict[str, list[str]] = {}  # by their prefixes, which keeps the expression short
    for stem, prefixes in prefixes_of.items():
        stems_of.setdefault("|".join(prefixes), []).append(stem.replace("^", r"\^").replace("/", r"\s*/\s*"))
    any_unit = "|".join(f"({prefixes})({'|'.join(stems)})" for prefixes, stems in stems_of.items())
    may_be_negative = signed or any(_UNITS[name].logarithmic for name in units)
    sign = "[+-]?" if may_be_negative else r"(?!-[0._]*[1-9])[+-]?"
    return rf"^\s*{sign}(\d[\d_]*\.?\d*|\.\d+)([eE][+-]?\d+)?\s*({any_unit})\s*$|[^\x00-\x7f]"


def spell(value: float, kind: Kind) -> str:
    """Write a quantity so that `parse` gives back the same float, with a prefix where that is exact.

    >>> spell(2e7, Kind.RATE), spell(0.01, Kind.TIME), spell(1 / 3, Kind.TIME)
    ('20 Mbit/s', '10 ms', '0.3333333333333333 s')
    """
    short = approximately(value, kind)
    return short if parse(short, kind).value == value else f"{value!r} {kind.unit}"


def approximately(value: float, kind: Kind, digits: int = 6) -> str:
    """Write a quantity for people, to a few significant digits."""
    exponent = 3 * math.floor(math.log10(abs(value)) / 3) if value else 0
    for prefix, power in (_LARGE | _SMALL).items():
        if power == exponent and prefix + kind.unit in _UNITS:
            return f"{value / 10.0**power:.{digits}g} {prefix}{kind.unit}"
    return f"{value:.{digits}g} {kind.unit}"

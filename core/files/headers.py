"""What a column's header or a graph's attribute names: a key, a unit, or nearly a key."""

import difflib
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache

from ..units import Kind, kind_of

PERCENT = "%"
DEGREES = "deg"
TIME_HEADERS = ("time", "timestamp", "t", "start")
_BRACKETED = re.compile(r"(.*?)\s*[(\[]\s*(.+?)\s*[)\]]")
# Headers such as `rate_mbps` and `TIME (S)` spell their unit in one letter case.
_SPELLINGS = (
    "s sec seconds ms us min h bps kbps Mbps Gbps bit/s kbit/s Mbit/s Gbit/s Hz kHz MHz GHz m km "
    "W mW uW dBm J kJ mJ Wh mWh kWh MFLOPS GFLOPS TFLOPS MFLOP/s GFLOP/s TFLOP/s"
)
_SUFFIXES = {
    **{unit.lower(): unit for unit in _SPELLINGS.split()},
    **dict.fromkeys(("%", "pct", "percent"), PERCENT),
    **dict.fromkeys(("deg", "degree", "degrees", "°"), DEGREES),
}
_NUMBER_AND_UNIT = re.compile(r"[(\[]?\s*[-+\N{MINUS SIGN}]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?\s*(.*)", re.DOTALL)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ABBREVIATIONS = {
    **dict.fromkeys(("ul", "upload"), "uplink"),
    **dict.fromkeys(("dl", "download"), "downlink"),
    "tx": "transmit",
    "rx": "receive",
    "bw": "bandwidth",
    "prob": "probability",
    "fail": "failure",
    "batt": "battery",
    "batteries": "battery",
    "pwr": "power",
    "pos": "position",
    "coord": "position",
    "location": "position",
}
# Words that are spelled almost like a key, and are no misspelling of it.
_LOOKALIKES = frozenset(
    {"account", "altitude", "attack", "country", "county", "date", "mobile", "ratio", "scores", "score", "seed"}
    | {"speedup", "relay", "radii", "rated", "composition", "computer", "receiver", "transmitter", "transit"}
)
# Words that make a header be about something else than the key in it, as in `battery_health`.
_OTHER_SUBJECTS = frozenset(
    {"id", "index", "type", "class", "model", "version", "year", "age", "level", "health", "voltage", "cycles"}
    | {"temp", "temperature", "std", "used", "loss", "error", "drop", "accuracy", "test"}
)
_ALIKE_RATIO = 0.8


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """Return a name in the form in which names are compared: lower case, with `_` between its words."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


@lru_cache(maxsize=4096)
def name_and_unit(header: str) -> tuple[str, str]:
    """Return what a header or attribute is called, and its unit if it has one.

    >>> name_and_unit("Up Rate (Mbit/s)"), name_and_unit("time_ms"), name_and_unit("Samples")
    (('up_rate', 'Mbit/s'), ('time', 'ms'), ('samples', ''))
    >>> name_and_unit("start_min"), name_and_unit("latency_min")
    (('start', 'min'), ('latency_min', ''))
    """
    name, unit = _name_as_written(header)
    bracketed = _BRACKETED.fullmatch(header.strip())
    if not (bracketed or (name and unit.lower() in _SUFFIXES)):
        return fold(header), ""
    # `min` is as often a minimum, unless a log's clock is counted in it.
    if unit.lower() == "min" and not (bracketed or fold(name) in (*TIME_HEADERS, "end")):
        return fold(header), ""
    # Where case seems to be meant, it stands: `MBps` is not `Mbps`, and `Battery (MJ)` is not in mJ.
    has_mixed_case = not (unit.islower() or unit.isupper() or unit.istitle())
    case_is_meant = has_mixed_case or (kind_of(unit) and not header.isupper())
    if case_is_meant and _SUFFIXES.get(unit.lower()) not in (PERCENT, DEGREES):
        return fold(name), unit
    return fold(name), _SUFFIXES.get(unit.lower(), unit)


def _name_as_written(header: str) -> tuple[str, str]:
    """Return a header's name, and what stands in its brackets or else its last word."""
    bracketed = _BRACKETED.fullmatch(header.strip())
    if bracketed:
        return bracketed[1], bracketed[2]
    name, _, last = re.sub(r"[\s-]+", "_", header.strip()).rpartition("_")
    return name, last


def is_called(header: str, names: Collection[str]) -> bool:
    """Return whether a header, with or without its unit, is one of these folded names."""
    return fold(header) in names or name_and_unit(header)[0] in names


def unit_in(value: str) -> str | None:
    """Return what follows the number that a value starts with; None if it starts with no number."""
    match = _NUMBER_AND_UNIT.fullmatch(value)
    return match[1] if match else None


def words_of(header: str) -> list[str]:
    """Return a header's words, with the usual abbreviations spelled out.

    >>> words_of("maxTxPower (dBm)")
    ['max', 'transmit', 'power']
    """
    name = _name_as_written(header)[0] if name_and_unit(header)[1] else header
    return [_ABBREVIATIONS.get(word, word) for word in map(str.lower, _WORD.findall(name))]


@dataclass(frozen=True, eq=False)
class Meaning:
    """A key of the scenario that a column or attribute can give, with the `headers` that name it."""

    key: str
    headers: tuple[str, ...]
    kinds: tuple[Kind, ...] = ()  # of its units; none for a plain number
    hints: tuple[str, ...] = ()  # headers that probably mean it, but may not
    texts: Collection[str] = ()  # its values that are not numbers
    instead: str = ""  # the remedy, where a column cannot give it after all

    def fits(self, unit: str) -> bool:
        """Return False if the unit shows that something else is meant."""
        if unit == PERCENT:
            return not self.kinds
        return kind_of(unit) in (None, *self.kinds)

    @property
    def remedy(self) -> str:
        return self.instead or f"call it `{self.headers[0]}` if it is that, or else something unlike it"


def resembled(header: str, value: str, meanings: Iterable[Meaning], given: Collection[str] = ()) -> Meaning | None:
    """Return what an unused column was probably meant to give, going by its header and one of its values.

    That is a key misspelled (`batery`), or one that is not `given` and is named among other words (`battery_size`).
    """
    own_unit = unit_in(value)
    unit = name_and_unit(header)[1] or own_unit or ""
    for meaning in meanings:
        if value in meaning.texts or (own_unit is not None and meaning.fits(unit)):
            misspelled, named = _likeness(header, meaning.headers, meaning.hints)
            if misspelled or (named and meaning.key not in given):
                return meaning
    return None


@lru_cache(maxsize=4096)
def _likeness(header: str, spellings: tuple[str, ...], hints: tuple[str, ...]) -> tuple[bool, bool]:
    """Return whether the header is a misspelling, and whether it names the key in another way."""
    words = words_of(header)
    if _OTHER_SUBJECTS.intersection(words):
        return False, False
    named = False
    for hint in map(words_of, hints):
        named |= sorted(_corrected(word, hint) for word in words) == sorted(hint)
    misspelled = False
    for wanted in map(words_of, spellings):
        corrected = [_corrected(word, wanted) for word in words]
        run_together = len(words) != len(wanted) and "".join(words) == "".join(wanted)
        misspelled |= run_together or (corrected != words and sorted(corrected) == sorted(wanted))
        # One letter, such as `x`, is part of too many headers.
        named |= set(wanted) <= set(corrected) and (len(wanted[0]) > 1 or len(words) == 1)
    return misspelled, named


def _corrected(word: str, vocabulary: list[str]) -> str:
    """Return the word of the vocabulary that this one is a misspelling of, or else the word itself."""
    if word in _LOOKALIKES or len(word) < 4:
        return word
    alike = difflib.get_close_matches(word, vocabulary, 1, _ALIKE_RATIO)
    with_letters_swapped = [known for known in vocabulary if known[0] == word[0] and sorted(known) == sorted(word)]
    return (alike or with_letters_swapped or [word])[0]

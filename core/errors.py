"""The errors that a user can cause, and so should see without a traceback."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

# A place in a scenario, such as ("network", "links", 0, "rate").
Key = tuple[str | int, ...]


class FedtempoError(Exception):
    """Bad input, or a run that cannot finish. The command line exits with status 2.

    Its message may quote anything that a user wrote, so control characters are spelled out when it is shown.
    """

    def __str__(self) -> str:
        return printable_lines(super().__str__())


@dataclass(frozen=True)
class Mistake:
    """One thing wrong in a scenario. The message includes the remedy; `place` is a file and line."""

    key: Key
    message: str
    place: str = ""

    def under(self, *parents: str | int) -> "Mistake":
        """Return the mistake as the sections around it name it."""
        return replace(self, key=(*parents, *self.key))

    def __str__(self) -> str:
        parts = (self.place, ".".join(map(str, self.key)), self.message)
        return printable(": ".join(part for part in parts if part))


class ScenarioError(FedtempoError, ValueError):
    """Every mistake found in a scenario."""

    def __init__(self, mistakes: Iterable[Mistake]) -> None:
        self.mistakes = tuple(dict.fromkeys(mistakes))
        super().__init__(self.mistakes)

    def __str__(self) -> str:
        return "\n".join(map(str, self.mistakes))


class StuckError(FedtempoError):
    """A run cannot finish. The message says who is stuck and why."""


def refusal(key: Key, message: str) -> ScenarioError:
    """Return the error for a single mistake."""
    return ScenarioError([Mistake(key, message)])


def closest(word: object, choices: Iterable[str]) -> str | None:
    """Return the choice that `word` is probably a misspelling of."""
    return _closest(str(word).lower()[:100], tuple(choices))


@lru_cache(256)  # readers also ask this of sound keys, to tell one form of a value from another
def _closest(word: str, choices: tuple[str, ...]) -> str | None:
    by_lower_case = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(word, by_lower_case, n=1, cutoff=0.7)
    return by_lower_case[matches[0]] if matches else None


def suggest(word: object, choices: Iterable[str]) -> str:
    """Return a remedy for an unknown word.

    >>> suggest("uplnk", ["uplink", "downlink"])
    'did you mean `uplink`?'
    >>> suggest("x", ["uplink", "downlink"])
    'choose from `uplink`, `downlink`'
    """
    choices = list(choices)
    match = closest(word, choices)
    if match:
        return f"did you mean `{match}`?"
    return f"choose from {listing(choices, most=16)}" if choices else "there are none to choose from"


def listing(names: Iterable[object], most: int = 5) -> str:
    """Return the first few names, quoted, and the number left out."""
    names = list(names)
    first = ", ".join(map(quoted, names[:most]))
    return f"{first} and {len(names) - most:,} more" if len(names) > most else first


def quoted(value: object) -> str:
    """Return a user's value as it should stand in a message: short, on one line, with no control characters."""
    if value is None:
        return "an empty value"
    if isinstance(value, dict):
        return "a mapping"
    if isinstance(value, list | tuple):
        return "a list"
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if len(text) > 60:
        text = text[:57] + "..."
    return f"`{printable(text)}`"


def printable(text: str) -> str:
    """Return the text with its control characters spelled out, so that it cannot steer a terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def printable_lines(text: str) -> str:
    """Like `printable`, for text whose line breaks are meant."""
    return "\n".join(map(printable, text.split("\n")))

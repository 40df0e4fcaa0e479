"""Readers: each turns one kind of scenario value into Python, and back again.

A reader annotates a pydantic field, as in `Annotated[float, Quantity(Kind.TIME)]`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import date
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import CoreSchema, core_schema

from .errors import Mistake, ScenarioError, closest, listing, quoted, suggest
from .inputs import InputFile
from .notes import Notes
from .units import LARGEST, SMALLEST, Kind, Measure, parse, pattern, spell

Sign = Literal["any", "positive", "not negative"]
JsonSchema = dict[str, Any]


@dataclass(frozen=True)
class Context:
    """What reading a scenario depends on.

    Its paths start at `folder`. With `salvage`, a wrong value becomes a placeholder, and reading goes on. `notes`
    gathers the files that are read.
    """

    folder: Path = Path()
    allow_code: bool = False
    salvage: bool = False
    notes: Notes = field(default_factory=Notes, compare=False)


class Reader(ABC):
    """`raw` is a value as YAML gives it, such as the text `10 ms`."""

    @abstractmethod
    def read(self, raw: Any, context: Context) -> Any:
        """Return the value, or raise a ValueError that gives the remedy."""

    def write(self, value: Any) -> Any:
        """Return plain data that `read` turns into the same value."""
        return value

    @abstractmethod
    def schema(self, handler: GetJsonSchemaHandler) -> JsonSchema:
        """Describe what `read` accepts."""

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.with_info_plain_validator_function(
            lambda raw, info: self.read(raw, info.context or Context()),
            serialization=core_schema.plain_serializer_function_ser_schema(lambda value: self.write(value)),
        )

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchema:
        return self.schema(handler)


def read_all(read: Callable[[Any, Context], Any], items: Iterable[Any], context: Context) -> tuple[Any, ...]:
    """Read every item of a list, and report every mistake under its index."""
    values = []
    mistakes = []
    for index, raw in enumerate(items):
        try:
            values.append(read(raw, context))
        except ValueError as error:
            mistakes += [mistake.under(index) for mistake in mistakes_in(error)]
    if mistakes:
        raise ScenarioError(mistakes)
    return tuple(values)


def mistakes_in(error: ValueError) -> tuple[Mistake, ...]:
    return error.mistakes if isinstance(error, ScenarioError) else (Mistake((), str(error)),)


def _check_sign(raw: object, value: float, sign: Sign) -> None:
    if sign == "positive" and value <= 0:
        raise ValueError(f"{quoted(raw)} must be above zero")
    if sign == "not negative" and value < 0:
        raise ValueError(f"{quoted(raw)} is negative; give zero or more")


def _is_meant_as_unlimited(raw: Any) -> bool:
    if raw == math.inf:
        return True
    return str(raw).isalpha() and closest(raw, ["unlimited", "infinite"]) is not None


def _is_number(raw: Any) -> bool:
    return isinstance(raw, Real) and not isinstance(raw, bool)


@dataclass(frozen=True)
class Quantity(Reader):
    """A number with a unit, read as a float in SI units. With `unlimited`, that word is read as infinity."""

    kind: Kind
    sign: Sign = "not negative"
    unlimited: bool = False
    least: float | None = None
    most: float = math.inf

    def read(self, raw: Any, context: Context) -> float:
        if self.unlimited and raw == "unlimited":
            return math.inf
        if self.unlimited and _is_meant_as_unlimited(raw):
            raise ValueError(f"{quoted(raw)} is not a quantity; did you mean `unlimited`?")
        value = parse(raw, self.kind).value
        _check_sign(raw, value, self.sign)
        if self.least is not None and value < self.least:
            raise ValueError(f"{quoted(raw)} is too small; the least is {self.write(self.least)}")
        if abs(value) > self.most:
            raise ValueError(f"{quoted(raw)} is too large; the most is {self.write(self.most)}")
        return value

    def write(self, value: float) -> str:
        return "unlimited" if value == math.inf else spell(value, self.kind)

    def schema(self, handler: GetJsonSchemaHandler) -> JsonSchema:
        examples = [self.kind.example, "unlimited"] if self.unlimited else [self.kind.example]
        accepted = pattern(self.kind, signed=self.sign == "any") + ("|^unlimited$" if self.unlimited else "")
        return {"type": "string", "pattern": accepted, "examples": examples}


@dataclass(frozen=True)
class EitherQuantity(Reader):
    """A quantity of one of several kinds, such as work in FLOP or in cycles, read as a `Measure`."""

    kinds: tuple[Kind, ...]
    sign: Sign = "not negative"

    def read(self, raw: Any, context: Context) -> Measure:
        measure = parse(raw, *self.kinds)
        _check_sign(raw, measure.value, self.sign)
        return measure

    def write(self, value: Measure) -> str:
        return spell(*value)

    def schema(self, handler: GetJsonSchemaHandler) -> JsonSchema:
        accepted = pattern(*self.kinds, signed=self.sign == "any")
        return {"type": "string", "pattern": accepted, "examples": [kind.example for kind in self.kinds]}


@dataclass(frozen=True)
class Number(Reader):
    """A plain finite number."""

    sign: Sign = "not negative"
    most: float = LARGEST

    def read(self, raw: Any, context: Context) -> float:
        if not _is_number(raw) or raw != raw:  # only NaN differs from itself
            raise ValueError(f"{quoted(raw)} is not a number; write one with no unit or quotes, such as `0.5`")
        _check_sign(raw, raw, self.sign)
        if abs(raw) > self.most or 0 < abs(raw) < SMALLEST:
            raise ValueError(f"{quoted(raw)} is out of range; stay within {SMALLEST} to {self.most:g}")
        return float(raw)

    def schema(self, handler: GetJsonSchemaHandler) -> JsonSchema:
        bound = "exclusiveMinimum" if self.sign == "positive" else "minimum"
        return {"type": "number", bound: -self.most if self.sign == "any" else 0, "maximum": self.most}


@dataclass(frozen=True)
class Whole(Reader):
    """A whole number within limits. `1e3` counts as one."""

    least: int = 0
    most: int = 10**9

    def read(self, raw: Any, context: Context) -> int:
        is_whole = type(raw) is int or (_is_number(raw) and float(raw).is_integer())
        if not is_whole:
            raise ValueError(f"{quoted(raw)} is not a whole number; write one with no unit or quotes, such as `10`")
        if not self.least <= raw <= self.most:
            raise ValueError(f"{quoted(raw)} is out of range; give a whole number from {self.least} to {self.most:,}")
        return int(raw)

    def schema(self, handler: GetJsonSchemaHandler) -> JsonSchema:
        return {"type": "integer", "minimum": self.least, "maximum": self.most}


class Text(Reader):
    """A name. YAML reads `7` as a number and `2030-01-01` as a date; as names they are text."""

    def read(self, raw: Any, context: Context) -> str:
        if isinstance(raw, bool) or not isinstance(raw, str | int | date):
            raise ValueError(f"{quoted(raw)} is not a name; write text, in quotes if need be")
        text = str(raw)
        if not (text.strip() and text.isprintable() and len(text) <= 200):
            raise ValueError(f"{quoted(raw)} is not a usable name; write 1 to 200 printable characters")
        return text

    def schema(self, handler: GetJsonSchemaHandler) -> JsonSchema:
        return {"type": ["string", "integer"]}


class Flag(Reader):
    def read(self, raw: Any, context: Context) -> bool:
        if not isinstance(raw, bool):
            raise ValueError(f"found {quoted(raw)}; write `true` or `false`")
        return raw

    def schema(self, handler: GetJsonSchemaHandler) -> JsonSchema:
        return {"type": "boolean"}


class FilePath(Reader):
    """A path, relative to the scenario file."""

    def read(self, raw: Any, context: Context) -> Path:
        if not isinstance(raw, str | Path) or not str(raw).isprintable():
            raise ValueError(f"{quoted(raw)} is not a path; write one relative to the scenario file")
        path = Path(raw)
        if path.parts[:1] == ("~",):
            path = path.expanduser()
        path = (context.folder / path).absolute()
        context.notes.places[str(raw)] = str(path)
        return path

    def write(self, value: Path) -> str:
        return str(value)

    def schema(self, handler: GetJsonSchemaHandler) -> JsonSchema:
        return {"type": "string"}


class Input(Reader):
    """Reads an `InputFile`. As plain data it carries its checksum, so that a changed file is a changed scenario."""

    def read(self, raw: Any, context: Context) -> InputFile:
        if isinstance(raw, InputFile):
            return raw
        has_checksum = isinstance(raw, dict) and raw.keys() == {"path", "checksum"}
        written = raw["path"] if has_checksum else raw
        file = InputFile.at(FilePath().read(written, context))
        if has_checksum and raw["checksum"] != file.checksum:
            raise ValueError(f"`{file.path}` has changed since the scenario was loaded; load the scenario again")
        context.notes.files[str(written)] = file
        return file

    def write(self, value: InputFile) -> dict[str, str]:
        return {"path": str(value.path), "checksum": value.checksum}

    def schema(self, handler: GetJsonSchemaHandler) -> JsonSchema:
        return {"anyOf": [{"type": "string"}, {"type": "object", "required": ["path", "checksum"]}]}


class Word(Reader):
    """One of a few fixed words, or else whatever another reader accepts."""

    def __init__(self, *words: str, otherwise: Reader | None = None) -> None:
        self.words = words
        self.otherwise = otherwise

    def read(self, raw: Any, context: Context) -> Any:
        if isinstance(raw, str) and raw in self.words:
            return raw
        if self.otherwise is None or (isinstance(raw, str) and closest(raw, self.words)):
            raise ValueError(f"{quoted(raw)} is not known here; {suggest(raw, self.words)}")
        try:
            return self.otherwise.read(raw, context)
        except ValueError as error:
            if isinstance(raw, str) and raw[:1].isalpha():
                raise ValueError(f"{error}; it may also be {listing(self.words)}") from None
            raise

    def write(self, value: Any) -> Any:
        return value if isinstance(value, str) or self.otherwise is None else self.otherwise.write(value)

    def schema(self, handler: GetJsonSchemaHandler) -> JsonSchema:
        words = {"enum": list(self.words)}
        return {"anyOf": [words, self.otherwise.schema(handler)]} if self.otherwise else words


@dataclass(frozen=True)
class ListOf(Reader):
    """A list of values, read as a tuple."""

    item: Reader
    example: str
    shortest: int = 1
    longest: float = math.inf

    def read(self, raw: Any, context: Context) -> tuple[Any, ...]:
        if not isinstance(raw, list) or not self.shortest <= len(raw) <= self.longest:
            found = f"a list of {len(raw)}" if isinstance(raw, list) else quoted(raw)
            raise ValueError(f"found {found}; this needs a list such as `{self.example}`")
        return read_all(self.item.read, raw, context)

    def write(self, value: tuple[Any, ...]) -> list[Any]:
        return [self.item.write(item) for item in value]

    def schema(self, handler: GetJsonSchemaHandler) -> JsonSchema:
        longest = {} if self.longest == math.inf else {"maxItems": self.longest}
        return {"type": "array", "items": self.item.schema(handler), "minItems": self.shortest} | longest


def pair(item: Reader, example: str) -> ListOf:
    return ListOf(item, example, shortest=2, longest=2)


NAME = Text()
POINT = pair(Quantity(Kind.DISTANCE, "any"), "[600 m, 500 m]")
SPEED = EitherQuantity((Kind.FLOP_RATE, Kind.FREQUENCY))
WORK = EitherQuantity((Kind.FLOP, Kind.CYCLES))

Name = Annotated[str, NAME]
Switch = Annotated[bool, Flag()]
Count = Annotated[int, Whole(least=1)]
Positive = Annotated[float, Number("positive")]
NotNegative = Annotated[float, Number()]
Seconds = Annotated[float, Quantity(Kind.TIME)]
Bits = Annotated[float, Quantity(Kind.SIZE)]
Hertz = Annotated[float, Quantity(Kind.FREQUENCY)]
Watts = Annotated[float, Quantity(Kind.POWER)]
Work = Annotated[Measure, WORK]

"""Values that differ from device to device: one value, a list, a distribution or a column of a table."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
from pydantic import GetJsonSchemaHandler

from .arrays import Floats
from .errors import Mistake, ScenarioError, closest, quoted, refusal, suggest
from .files.rosters import CsvColumn
from .params import Section
from .readers import NAME, Context, JsonSchema, ListOf, Number, Reader, Whole, mistakes_in, pair, read_all
from .streams import Streams
from .units import Kind, Measure

T = TypeVar("T")
_NAMED_PARAMETERS = {"lognormal": ("median", "sigma"), "normal": ("mean", "std")}
_DISTRIBUTIONS = ("uniform", "lognormal", "normal", "choice")
_SIGMA = Number(most=10)
_VARYING_RATE_KEYS = ("steps", "every", "trace")  # a mapping with these is one value, and no distribution


@dataclass(frozen=True)
class Each(Generic[T]):
    """A value for each member of a group.

    `form` is `one`, `list` or a distribution's name, and `items` are the values or the distribution's parameters:

    - `uniform`: the least and the most. Whole numbers include both.
    - `lognormal`: the median and sigma of median exp(sigma Z), where Z is standard normal.
    - `normal`: the mean and standard deviation, before negative draws are drawn again.
    - `choice`: the outcomes, all equally likely.

    With `whole`, draws are rounded. Members, and a member's different keys, are drawn independently, except
    that choices with the same `shared_draw` pick the same place. `source` is the column that a choice is from.
    """

    form: str
    items: tuple[T, ...]
    whole: bool = False
    shared_draw: str | None = None
    source: CsvColumn | None = None

    @property
    def kind(self) -> Kind:
        """The kind of quantity, where the key takes several."""
        kind: Kind = self.items[0].kind  # type: ignore[attr-defined]
        return kind

    @cached_property
    def _types(self) -> frozenset[type]:
        return frozenset(map(type, self.items))

    def holds(self, cls: type) -> bool:
        """Return whether any item is of this class, without going through a list of millions each time."""
        return any(issubclass(each, cls) for each in self._types)

    def length_mistakes(self, count: int, members: str) -> list[Mistake]:
        if self.form != "list" or len(self.items) == count:
            return []
        return [Mistake((), f"lists {len(self.items):,} values for {count:,} {members}; give one value, or one each")]

    def picks(self, streams: Streams) -> np.ndarray[Any, Any]:
        """Return the index of each member's item, for the forms that list their outcomes."""
        if self.form == "choice":
            if self.shared_draw:
                streams = streams.shared(self.shared_draw)
            return (streams.uniform() * len(self.items)).astype(np.int64)
        return np.arange(len(streams)) if self.form == "list" else np.zeros(len(streams), np.int64)

    def draw(self, streams: Streams) -> Floats:
        """Return one number for each stream, in SI units."""
        values: Any = self.items
        if self.holds(Measure):
            values = [item.value if isinstance(item, Measure) else item for item in values]
        numbers: Floats = np.array(values, np.float64)
        drawn: Floats
        match self.form:
            case "uniform":
                low, high = numbers
                width = high - low + 1 if self.whole else high - low
                drawn = low + width * streams.uniform()
                if self.whole:
                    drawn = np.floor(drawn)
            case "lognormal":
                median, sigma = numbers
                drawn = median * np.exp(sigma * streams.normal())
            case "normal":
                mean, std = numbers
                drawn = _positive_normal(mean, std, streams)
            case _:
                drawn = numbers[self.picks(streams)]
        return np.minimum(np.rint(drawn), Whole.most) if self.whole else drawn


def _positive_normal(mean: float, std: float, streams: Streams) -> Floats:
    """Negative draws are drawn again. The mean is not negative, so each attempt settles at least half."""
    drawn = np.empty(len(streams))
    pending = np.arange(len(streams))
    attempt = 0
    while pending.size:
        drawn[pending] = mean + std * streams[pending].at(attempt).normal()
        pending = pending[drawn[pending] < 0]
        attempt += 1
    return drawn


@dataclass(frozen=True)
class OneEach(Reader):
    """Reads an `Each`. `scalar` reads the bounds of distributions, and is None where values are not numbers."""

    item: Reader
    scalar: Reader | None

    @staticmethod
    def of(scalar: Reader) -> "OneEach":
        return OneEach(scalar, scalar)

    def read(self, raw: Any, context: Context) -> Each[Any]:
        each = (
            self._choice(raw, context)
            if isinstance(raw, dict) and "choice" in raw
            else Each(*self._form_and_items(raw, context))
        )
        if len({item.kind for item in each.items if isinstance(item, Measure)}) > 1:
            raise ValueError("mixes kinds of unit; use one kind throughout, or split the devices into two groups")
        return replace(each, whole=isinstance(self.scalar, Whole))

    def _choice(self, raw: dict[Any, Any], context: Context) -> Each[Any]:
        for key in raw.keys() - {"choice", "draw"}:
            raise refusal((key,), "does not go with `choice`, which takes only a `draw` beside it; remove it")
        try:
            shared_draw = None if raw.get("draw") is None else NAME.read(raw["draw"], context)
        except ValueError as error:
            raise refusal(("draw",), str(error)) from None
        try:
            if not isinstance(raw["choice"], dict):
                items = ListOf(self.item, "[A, B, C]").read(raw["choice"], context)
                return Each("choice", items, shared_draw=shared_draw)
            source = CsvColumn.read(raw["choice"], replace(context, salvage=False))
            return Each("choice", source.outcomes(self.scalar or self.item), shared_draw=shared_draw, source=source)
        except ValueError as error:
            raise ScenarioError(mistake.under("choice") for mistake in mistakes_in(error)) from None

    def _is_list_of_items(self, raw: Any) -> bool:
        """An item may itself be a list, as a position is. It then takes a list of lists."""
        if not (isinstance(raw, list) and raw):
            return False
        return isinstance(raw[0], list) or not isinstance(self.item, ListOf)

    def _form_and_items(self, raw: Any, context: Context) -> tuple[str, tuple[Any, ...]]:
        if self._is_list_of_items(raw):
            return "list", read_all(self.item.read, raw, context)
        if not isinstance(raw, dict) or any(closest(key, _VARYING_RATE_KEYS) for key in raw):
            return "one", (self.item.read(raw, context),)
        if "csv" in raw:
            column = CsvColumn.read(raw, replace(context, salvage=False))  # its values need all of its keys
            return "list", column.values(self.scalar or self.item)
        known = _DISTRIBUTIONS if self.scalar else ("choice",)
        if len(raw) != 1:
            raise ValueError("this needs a value, a list, or one distribution such as `{uniform: [LOW, HIGH]}`")
        form = next(iter(raw))
        if form not in known:
            raise refusal((form,), f"unknown distribution; {suggest(form, (*known, 'csv'))}")
        try:
            return form, self._parameters(form, raw[form], context)
        except ValueError as error:
            raise ScenarioError(mistake.under(form) for mistake in mistakes_in(error)) from None

    def _parameters(self, form: str, raw: Any, context: Context) -> tuple[Any, ...]:
        assert self.scalar
        if form == "uniform":
            low, high = pair(self.scalar, "[LOW, HIGH]").read(raw, context)
            if np.ravel(low)[0] > np.ravel(high)[0]:
                raise ValueError(f"{quoted(raw[0])} is above {quoted(raw[1])}; give the lower bound first")
            return low, high
        return self._named_parameters(form, raw, context)

    def _named_parameters(self, form: str, raw: Any, context: Context) -> tuple[Any, ...]:
        readers = self._parameter_readers(form)
        if not isinstance(raw, dict):
            raise ValueError(f"found {quoted(raw)}; this needs a mapping with {' and '.join(map(quoted, readers))}")
        mistakes = [Mistake((key,), f"unknown key; {suggest(key, readers)}") for key in raw if key not in readers]
        mistakes = mistakes or [Mistake((key,), "missing; add it") for key in readers if key not in raw]
        values = []
        for key in readers:
            if key not in raw:
                continue
            try:
                values.append(readers[key].read(raw[key], context))
            except ValueError as error:
                mistakes.append(Mistake((key,), str(error)))
        if mistakes:
            raise ScenarioError(mistakes)
        return tuple(values)

    def _parameter_readers(self, form: str) -> dict[str, Reader]:
        assert self.scalar
        centre, spread = _NAMED_PARAMETERS[form]
        return {centre: self.scalar, spread: _SIGMA if form == "lognormal" else self.scalar}

    def write(self, value: Each[Any]) -> Any:
        if value.form in _NAMED_PARAMETERS:
            parameters = zip(self._parameter_readers(value.form).items(), value.items, strict=True)
            return {value.form: {key: reader.write(item) for (key, reader), item in parameters}}
        draw = {"draw": value.shared_draw} if value.shared_draw else {}
        if value.source:
            return {"choice": value.source.plain(), **draw}
        items = [self.item.write(item) for item in value.items]
        if value.form == "one":
            return items[0]
        return items if value.form == "list" else {value.form: items, **draw}

    def schema(self, handler: GetJsonSchemaHandler) -> JsonSchema:
        def mapping(properties: JsonSchema) -> JsonSchema:
            return {
                "type": "object",
                "properties": properties,
                "required": [*properties],
                "maxProperties": len(properties),
            }

        many = ListOf(self.item, "").schema(handler)
        column = Section(CsvColumn).schema(handler)
        choice = mapping({"choice": {"anyOf": [many, column]}, "draw": NAME.schema(handler)}) | {"required": ["choice"]}
        forms = [self.item.schema(handler), many, choice, column]
        if self.scalar:
            forms.append(mapping({"uniform": pair(self.scalar, "").schema(handler)}))
            for form in _NAMED_PARAMETERS:
                parameters = {key: reader.schema(handler) for key, reader in self._parameter_readers(form).items()}
                forms.append(mapping({form: mapping(parameters)}))
        return {"anyOf": forms}

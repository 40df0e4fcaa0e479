"""`Params`, the base of every section of a scenario: a frozen set of keys that reports all of its mistakes at once.

A section that fails is *salvaged*: read again with the placeholder `BROKEN` for each wrong value. The checks between
keys then run until they touch a placeholder. So a bad unit does not hide a misspelled node, and is not reported twice.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NoReturn, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    ModelWrapValidatorHandler,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails

from .errors import FedtempoError, Mistake, ScenarioError, closest, listing, quoted, suggest
from .inputs import InputFile
from .nested import mapped
from .plugins import is_own
from .readers import Context, JsonSchema, Reader, mistakes_in
from .streams import Streams


class AlreadyReported(Exception):
    """A check touched a value that was already reported as wrong."""


class _Broken:
    """Stands in for a wrong value, so that checks of the other values can still run."""

    def _refuse(self, *_: object) -> NoReturn:
        raise AlreadyReported

    __bool__ = __eq__ = __hash__ = __iter__ = __len__ = __getitem__ = __contains__ = __index__ = _refuse
    __lt__ = __le__ = __gt__ = __ge__ = __float__ = __str__ = __format__ = __neg__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _refuse
    __mod__ = __rmod__ = __floordiv__ = __rfloordiv__ = __pow__ = __rpow__ = __abs__ = __int__ = _refuse

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(name) if name.startswith("__") else AlreadyReported


BROKEN: Any = _Broken()


def run_checks(*checks: Callable[[], Iterable[Mistake]]) -> Iterator[Mistake]:
    """Run each check as far as the values that it needs are sound."""
    for check in checks:
        try:
            yield from check()
        except AlreadyReported:
            continue


def setting(default: Any = ..., *, about: str, alias: str | None = None) -> Any:
    """Declare a key of a section. The default is written as in a scenario file; without one, the key is required."""
    # Most defaults are None, and reading those would be a tenth of the time of loading.
    return Field(default, description=about, alias=alias, validate_default=default is not None)


def _key_of(attribute: str) -> str:
    """Attributes carry their unit. Keys do not, as the value spells it out."""
    return re.sub(r"_(s|bits|bps|hz|w|j|m|db)$", "", attribute)


class Params(BaseModel):
    """A section of a scenario. Unknown keys are refused, and each field's description goes into the schema."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        alias_generator=_key_of,
        serialize_by_alias=True,
        validate_default=True,
        defer_build=True,
        protected_namespaces=(),
    )

    def conflicts(self) -> Iterable[Mistake]:
        """Yield what is wrong between this section's own keys."""
        return ()

    @property
    def rng(self) -> np.random.Generator:
        """For a user's class during a run: a generator that follows from the seed and from the section's key."""
        if "_generator" not in vars(self):
            raise FedtempoError(
                f"`{type(self).__name__}.rng` exists during a run only; draw in the method that it calls"
            )
        generator: np.random.Generator = vars(self)["_generator"]
        return generator

    def draw_from(self, streams: Streams) -> None:
        """Give the section its `rng` for a run."""
        vars(self)["_generator"] = streams.generator()

    @classmethod
    def read_own(cls, raw: dict[str, Any], context: Context) -> Self:
        """Like `read`, for a user's class, of which each run makes an object of its own."""
        section = cls.read(mapped(raw), context)
        files = {cls.key(name): value for name, value in section if isinstance(value, InputFile)}
        vars(section)["_read_from"] = raw | files, context.folder.absolute()
        return section

    def read_again(self) -> Self:
        """Return a new object, as it was before any run."""
        if "_read_from" not in vars(self):  # a program made this one itself
            return self.model_copy(deep=True)
        raw, folder = vars(self)["_read_from"]
        return self.read_own(raw, Context(folder, allow_code=True))  # it was allowed when it was first read

    @classmethod
    def built_in(cls) -> type[Self]:
        """Return this class or, for a user's, the one of fedtempo's that it extends."""
        ours = [base for base in cls.__mro__ if base.__module__.startswith("fedtempo.")]
        return next(base for base in ours if issubclass(base, Params))  # type: ignore[return-value]

    @property
    def built_in_kind(self) -> str:
        """The section's `kind` or, for a user's class, that of the class which it extends."""
        return str(self.built_in().model_fields["kind"].default)

    def inherited(self, check: str, *arguments: Any) -> Iterator[Mistake]:
        """Run a check, and also the one that a user's class has replaced with it."""
        methods = dict.fromkeys(getattr(cls, check) for cls in (self.built_in(), type(self)))
        return run_checks(*(partial(method, self, *arguments) for method in methods))

    def plain(self) -> dict[str, Any]:
        """Return the section as plain data, which reads back to an equal section."""
        return self.model_dump(mode="json", exclude_none=True)

    @classmethod
    def read(cls, raw: Any, context: Context | None = None) -> Self:
        """Return the section, or raise a ScenarioError."""
        try:
            return cls.model_validate(raw, context=context or Context())
        except ValidationError as error:
            raise ScenarioError(cls._explain_all(error.errors())) from None

    @classmethod
    @lru_cache(4096)
    def key(cls, attribute: str) -> str:
        """Return an attribute's name in a scenario file."""
        return cls.model_fields[attribute].alias or attribute

    @classmethod
    def _keys(cls) -> dict[str, bool]:
        """Return each key, and whether it is required."""
        return {cls.key(name): field.is_required() for name, field in cls.model_fields.items()}

    @classmethod
    def _guesses(cls, raw: dict[Any, Any]) -> set[str | None]:
        """Return the keys that unknown ones probably stand for, which are then not reported as missing too."""
        keys = cls._keys()
        absent = [key for key in keys if key not in raw]
        return {closest(key, absent) for key in raw if key not in keys}

    @field_validator("*", mode="wrap")
    @classmethod
    def _salvage_field(cls, raw: Any, handler: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        if not (info.context and info.context.salvage):
            return handler(raw)
        try:
            return BROKEN if raw is BROKEN else handler(raw)
        except (ValidationError, AlreadyReported):
            return BROKEN

    @model_validator(mode="wrap")
    @classmethod
    def _read_section(cls, raw: Any, handler: ModelWrapValidatorHandler[Self], info: ValidationInfo) -> Self:
        raw = {} if raw is None else raw  # a key with nothing after it
        if info.context and info.context.salvage:
            return handler(cls._with_placeholders(raw)) if isinstance(raw, dict) else BROKEN
        try:
            section = handler(raw)
        except ValidationError as error:
            raise ScenarioError(cls._all_mistakes(raw, error, info.context or Context())) from None
        conflicts = list(section.inherited("conflicts") if is_own(section) else section.conflicts())
        if conflicts:
            raise ScenarioError(conflicts)
        return section

    @classmethod
    def _all_mistakes(cls, raw: Any, error: ValidationError, context: Context) -> list[Mistake]:
        """Return the mistakes in single keys, and then the conflicts between the keys that are sound."""
        if not isinstance(raw, dict):
            return cls._explain_all(error.errors())
        meant = cls._guesses(raw)
        errors = [each for each in error.errors() if not (each["type"] == "missing" and each["loc"][0] in meant)]
        mistakes = cls._explain_all(errors)
        if cls.conflicts is not Params.conflicts:
            salvaged = cls.model_validate(raw, context=replace(context, salvage=True))
            mistakes += salvaged.inherited("conflicts")
        return mistakes

    @classmethod
    def _with_placeholders(cls, raw: dict[Any, Any]) -> dict[str, Any]:
        """Return the known keys alone, with a placeholder for each that is missing or misspelled."""
        meant = cls._guesses(raw)
        keys = [key for key, is_required in cls._keys().items() if is_required or key in raw or key in meant]
        return {key: raw.get(key, BROKEN) for key in keys}

    @classmethod
    def _explain_all(cls, errors: Iterable[ErrorDetails]) -> list[Mistake]:
        return [mistake for error in errors for mistake in cls._explain(error)]

    @classmethod
    def _explain(cls, error: ErrorDetails) -> list[Mistake]:
        """Put one of pydantic's errors into a scenario's terms."""
        key = tuple(part for part in error["loc"] if part != "[key]")
        found = error["input"]
        match error["type"]:
            case "value_error":
                return [mistake.under(*key) for mistake in mistakes_in(error["ctx"]["error"])]
            case "extra_forbidden" | "invalid_key":
                message = "unknown key; " + suggest(key[-1], cls._keys())
            case "missing":
                descriptions = {cls.key(name): field.description for name, field in cls.model_fields.items()}
                about = descriptions[str(key[-1])]
                message = f"missing; add it. {about}" if about else "missing; add it"
            case "model_type":
                message = f"found {quoted(found)}; this needs a mapping, with keys from {listing(cls._keys(), 8)}"
            case "dict_type":
                message = f"found {quoted(found)}; this needs a mapping from names to their settings"
            case "tuple_type":
                message = f"found {quoted(found)}; this needs a list, with `- ` before each entry"
            case _:
                message = f"found {quoted(found)}; {error['msg'].replace('Input', 'this')}"
        return [Mistake(key, message)]


def every_key(section: type[Params] = Params) -> set[str]:
    """Return the keys of all sections."""
    return set(section._keys()).union(*map(every_key, section.__subclasses__()))


class Section(Reader):
    """Reads a parameter set where a `Reader` is needed."""

    def __init__(self, section: type[Params]) -> None:
        self.section = section

    def read(self, raw: Any, context: Context) -> Any:
        return self.section.read(raw, context)

    def write(self, value: Params) -> dict[str, Any]:
        return value.plain()

    def schema(self, handler: GetJsonSchemaHandler) -> JsonSchema:
        self.section.model_rebuild()
        return handler.generate_json_schema.generate_inner(self.section.__pydantic_core_schema__)  # type: ignore[attr-defined,no-any-return]


class SectionOr(Section):
    """A parameter set where the value is a mapping, and otherwise a plain value."""

    def __init__(self, section: type[Params], plain: Reader) -> None:
        super().__init__(section)
        self.plain = plain

    def read(self, raw: Any, context: Context) -> Any:
        keys = self.section._keys()
        is_section = isinstance(raw, dict) and any(closest(key, keys) for key in raw)
        return super().read(raw, context) if is_section else self.plain.read(raw, context)

    def write(self, value: Any) -> Any:
        return value.plain() if isinstance(value, self.section) else self.plain.write(value)

    def schema(self, handler: GetJsonSchemaHandler) -> JsonSchema:
        return {"anyOf": [self.plain.schema(handler), super().schema(handler)]}

"""The whole scenario: a timeline's setup, what to train on it, and what to record."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import PrivateAttr

from ...core.errors import Mistake
from ...core.params import run_checks, setting
from ...core.readers import Context, Name, Whole, Word
from ..written.source import Source
from .expectation_checks import expectation_conflicts
from .expectations import Expectation
from .learning_checks import LearningSetup
from .measured_on import MeasuredOn
from .variation import Variation

FORMAT = 1
_ACCURACY_TARGET = {"maximum": 1, "properties": {"accuracy": {"maximum": 1}}}


class _Format(Whole):
    def read(self, raw: Any, context: Context) -> int:
        if type(raw) is int and raw > FORMAT:
            raise ValueError(f"this fedtempo reads format {FORMAT}; upgrade it to open format {raw}")
        return super().read(raw, context)


class Scenario(LearningSetup):
    """A fedtempo scenario."""

    format: Annotated[int, _Format(1, FORMAT)] = setting(FORMAT, about="The version of the file format.")
    name: Name = setting("scenario", about="Names the results. Default: the file's name.")
    record: Annotated[Literal["events", "totals"], Word("events", "totals")] = setting(
        "events", about="Whether to keep a log of every step."
    )
    expect: tuple[Expectation, ...] | None = setting(None, about="Bounds that a run should keep.")
    measured_on: MeasuredOn | None = setting(None, about="The workload on which the speeds were fitted.")
    sweep: Variation | None = setting(
        None, about="What `fedtempo sweep` varies. Other commands run the scenario as is."
    )
    _source: Source = PrivateAttr(default_factory=Source)

    @property
    def source(self) -> Source:
        """Where the scenario came from, to place mistakes that show only when it runs."""
        return self._source

    @property
    def bounds_on_run(self) -> tuple[Expectation, ...]:
        """The expectations that a run is held against. Those on errors need a log, and are for `compare`."""
        return tuple(bound for bound in self.expect or () if not bound.is_on_error)

    def deriving(self, **sections: Any) -> Self:
        """Return a copy with sections that follow from what was given, which stays as it is."""
        return super().model_copy(update=sections)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Return a copy in which the sections of `update` count as given."""
        copy = super().model_copy(update=update, deep=deep)
        if update and (given := self.source.given):
            sections = copy.model_dump(mode="json", exclude_none=True, include=set(update))
            copy._source = replace(self.source, given=given.restating(update, sections))
        return copy

    def plain(self) -> dict[str, Any]:
        data = super().plain()
        return {"format": data["format"], "name": data["name"]} | data

    def conflicts(self) -> Iterable[Mistake]:
        yield from super().conflicts()
        yield from run_checks(lambda: expectation_conflicts(self, self.expect or ()))


def json_schema() -> dict[str, Any]:
    """Return the scenario's JSON Schema, for editors."""
    schema = Scenario.model_json_schema()
    sections = schema["$defs"]
    for section in sections.values():
        if "required" not in section:
            section["type"] = ["object", "null"]  # a key with nothing after it
    # Loading fills in the samples of data's owners, a group's keys from its table, and a link's rate from a file.
    group = sections["DeviceGroup"]
    group["required"].remove("samples")
    group |= {"if": {"required": ["table"]}, "else": {"required": group.pop("required")}}
    sections["Link"]["required"].remove("rate")
    has_file = {"anyOf": [{"required": ["graph"]}, {"required": ["sites"]}]}
    sections["Network"] |= {"if": has_file, "else": {"properties": {"links": {"items": {"required": ["rate"]}}}}}
    # A task of the user's own may count its accuracy in another way.
    kind = {"const": "classification"}
    classifying = {"anyOf": [kind, {"type": "object", "properties": {"kind": kind}}]}
    classifies = {"properties": {"task": classifying}}
    sections["Learning"] |= {"if": classifies, "then": {"properties": {"target": _ACCURACY_TARGET}}}
    schema["properties"]["given"] = {"type": "object"}  # of a saved scenario
    only_compression = {"type": "object", "required": ["compression"], "maxProperties": 1}  # needs no model
    schema["properties"]["learning"]["anyOf"].append(only_compression)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema

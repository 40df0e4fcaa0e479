"""The whole scenario: a timeline's setup, what to train on it, and what to record."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal

from pydantic import PrivateAttr

from ..core.errors import Mistake, listing, quoted
from ..core.params import knowable, setting
from ..core.readers import Context, Name, Whole, Word
from ..des.setup import Setup
from ..learning.settings import Learning
from .source import Source

FORMAT = 1


class _Format(Whole):
    def read(self, raw: Any, context: Context) -> int:
        if type(raw) is int and raw > FORMAT:
            raise ValueError(f"this fedtempo reads format {FORMAT}; upgrade it to open format {raw}")
        return super().read(raw, context)


class Scenario(Setup):
    """A fedtempo scenario."""

    format: Annotated[int, _Format(1, FORMAT)] = setting(FORMAT, about="The version of the file format.")
    name: Name = setting("scenario", about="Names the results. Default: the file's name.")
    learning: Learning | None = setting(None, about="What to train. Without it, a run gives time and energy only.")
    record: Annotated[Literal["events", "totals"], Word("events", "totals")] = setting(
        "events", about="Whether to keep a log of every step."
    )
    _source: Source = PrivateAttr(default_factory=Source)

    @property
    def source(self) -> Source:
        """Where the scenario came from, to place mistakes that show only when it runs."""
        return self._source

    def plain(self) -> dict[str, Any]:
        data = super().plain()
        return {"format": data["format"], "name": data["name"]} | data

    def known_cuts(self) -> Sequence[int]:
        return range(1, self.learning.model.blocks) if self.learning else super().known_cuts()

    def conflicts(self) -> Iterable[Mistake]:
        yield from super().conflicts()
        yield from knowable(self._check_costs, self._check_cuts, self._check_samples)

    def _check_costs(self) -> Iterable[Mistake]:
        if self.protocol and self.learning is None:
            for key in self.protocol.costs_left_out(self):
                yield Mistake(("workload", *key), "missing; add it, or add `learning` to have it counted from a model")
        if self.learning and self.protocol is None and self.traffic and not self.devices:
            yield Mistake(("learning",), "there is nothing to train without `devices` and a `protocol`; remove it")

    def _check_cuts(self) -> Iterable[Mistake]:
        if not (self.learning and self.protocol and self.protocol.kind == "split"):
            return
        model, known = quoted(self.learning.model.name), self.known_cuts()
        if not known:
            yield Mistake(("learning", "model"), "has a single block, so it cannot be split; add a hidden layer")
        elif beyond := [cut for cut in self.protocol.cuts(self) if cut not in known]:
            key = ("game" if self.game else "protocol", "cut")
            yield Mistake(key, f"this {model} cannot be cut at {listing(beyond)}; choose from 1 to {known[-1]}")

    def _check_samples(self) -> Iterable[Mistake]:
        groups = self.devices.items()
        if self.learning and not any(group.samples.length_mistakes(group.count, "") for _, group in groups):
            data = self.learning.data
            held = sum(int(group.held_samples(group.streams(name, self.seed)).sum()) for name, group in groups)
            if held > data.train_size:
                sizes = (
                    f"the devices hold {held:,} samples, but {quoted(data.name)} has {data.train_size:,} to train on"
                )
                yield Mistake(("devices", next(iter(self.devices)), "samples"), f"{sizes}; lower `samples` or `count`")


def json_schema() -> dict[str, Any]:
    """Return the scenario's JSON Schema, for editors."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | Scenario.model_json_schema()

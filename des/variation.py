"""How much the time of some work differs from one round to the next."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import GetJsonSchemaHandler

from ..core.arrays import Floats, Ints
from ..core.errors import Mistake
from ..core.files.rosters import CsvColumn
from ..core.files.tables import read_table
from ..core.params import Params, Section, setting
from ..core.readers import Context, EitherQuantity, JsonSchema, ListOf, Number
from ..core.streams import Streams
from ..core.units import Kind, Measure
from ..core.values import Each, OneEach

_FORMS = ("lognormal", "uniform", "resample")
_MEASUREMENT = EitherQuantity((Kind.TIME, Kind.RATE, Kind.FLOP_RATE, Kind.FREQUENCY), "positive")


class _Measurements(ListOf):
    """Reads a list of measurements of one kind, or the cells of a column that are not blank."""

    def read(self, raw: Any, context: Context) -> tuple[Measure, ...]:
        if isinstance(raw, dict):
            measured = _column_values(CsvColumn.read(raw, replace(context, salvage=False)))
        else:
            measured = super().read(raw, context)
        if len({measure.kind for measure in measured}) > 1:
            raise ValueError("mixes kinds of unit; give all as times, or all as rates or speeds")
        return measured

    def schema(self, handler: GetJsonSchemaHandler) -> JsonSchema:
        return {"anyOf": [super().schema(handler), Section(CsvColumn).schema(handler)]}


def _column_values(source: CsvColumn) -> tuple[Measure, ...]:
    if source.rows:
        raise ValueError("all rows are resampled, whoever they are of; remove `rows`")
    table = read_table(source.csv, source.column, columns=source.columns)
    filled = [row for row, cell in enumerate(table.column(source.column).cells) if cell]
    if len(filled) < 2:
        raise ValueError(f"{table.file} has fewer than two measurements in `{source.column}`; add some")
    return table.rows_at(filled).column(source.column).values(_MEASUREMENT, source.unit)


class Variation(Params):
    """Multiplies a time by a factor that is drawn anew each round. Its mean is 1, so the mean time stays as given.

    The factor is exp(sigma Z - sigma^2 / 2) for a standard normal Z, or uniform within 1 +- a share, or a measured
    time over the mean of the measured times. Leaves out drift, and any memory of the round before.
    """

    lognormal: Annotated[Each[float], OneEach.of(Number(most=3))] | None = setting(
        None, about="Sigma, the standard deviation of the time's logarithm. 0.1 is about 10%."
    )
    uniform: Annotated[Each[float], OneEach.of(Number(most=1))] | None = setting(
        None, about="The largest share by which the time is longer or shorter."
    )
    resample: Annotated[tuple[Measure, ...], _Measurements(_MEASUREMENT, "[4.1 s, 3.8 s]", shortest=2)] | None = (
        setting(None, about="Measured times, rates or speeds: a list, or `{csv, column}`. Only their ratios count.")
    )
    together: Annotated[float, Number(most=1)] = setting(
        0, about="The share of rounds in which a whole group gets one draw, which is its devices' correlation."
    )

    def conflicts(self) -> Iterable[Mistake]:
        given = [form for form in _FORMS if getattr(self, form) is not None]
        if not given:
            yield Mistake((), "needs one of `lognormal`, `uniform` and `resample`, such as `{lognormal: 0.1}`")
        for form in given[1:]:
            yield Mistake((form,), f"replaces `{given[0]}`; keep one of them")

    def misfits(self, *kinds: Kind) -> Iterable[Mistake]:
        """Refuse measurements of something else than what varies: they are times, or of one of these kinds."""
        kinds = (Kind.TIME, *kinds)
        if self.resample and self.resample[0].kind not in kinds:
            needs = ", or ".join(f"{kind.noun}, such as `{kind.example}`" for kind in kinds)
            yield Mistake(("resample",), f"has {self.resample[0].kind.noun}; each measurement here is {needs}")


class DeviceVariation(Params):
    """How the times of a device's steps vary from round to round. `speed` and the rates then give their means."""

    speed: Variation | None = setting(None, about="Varies the time of its computing.")
    uplink: Variation | None = setting(None, about="Varies the time that its own uplink takes for a bit.")
    downlink: Variation | None = setting(None, about="Likewise, for its downlink.")

    def conflicts(self) -> Iterable[Mistake]:
        if self.speed:
            yield from (mistake.under("speed") for mistake in self.speed.misfits(Kind.FLOP_RATE, Kind.FREQUENCY))
        for key, variation in (("uplink", self.uplink), ("downlink", self.downlink)):
            if variation:
                yield from (mistake.under(key) for mistake in variation.misfits(Kind.RATE))


class Factors:
    """Draws a variation's factors for the members of a group, which have these `streams` and one `common` stream."""

    def __init__(self, variation: Variation, streams: Streams, common: Streams) -> None:
        self._variation = variation
        self._streams = streams
        self._common = common
        width = variation.lognormal or variation.uniform
        self._widths = width.draw(streams.named("width")) if width else np.empty(0)
        self._measured = _relative_times(variation.resample) if variation.resample else np.empty(0)

    def draw(self, members: Ints, round_: int, repeats: Ints) -> Floats:
        """Return the members' factors in a round, in which each has drawn `repeats` times before."""
        variation = self._variation
        streams = self._streams[members].at(round_).at(repeats)
        if variation.together:
            common = self._common.at(round_).at(repeats)
            is_together = common.named("together").uniform() < variation.together
            streams = Streams(np.where(is_together, common.keys, streams.keys))
        if variation.lognormal:
            sigma = self._widths[members]
            return np.asarray(np.exp(sigma * streams.normal() - sigma**2 / 2))
        if variation.uniform:
            return np.asarray(1 + self._widths[members] * (2 * streams.uniform() - 1))
        return self._measured[(streams.uniform() * len(self._measured)).astype(np.int64)]


def _relative_times(measured: tuple[Measure, ...]) -> Floats:
    """They are sorted, so that the order of a file's rows changes no draw."""
    values = np.array([measure.value for measure in measured])
    times = np.sort(values if measured[0].kind is Kind.TIME else 1 / values)
    return np.asarray(times / times.mean())

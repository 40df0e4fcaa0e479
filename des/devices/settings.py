"""What a scenario says about a group of devices."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import GetJsonSchemaHandler

from ...channels.mobility import MOBILITIES, Mobility
from ...channels.placement import SHAPES, Density, Shape
from ...channels.traces import DEVICE_RATE, DEVICE_SPEED, Rate, Speed, TraceFile, Varying
from ...core.arrays import Floats
from ...core.batching import MOST_IN_A_TURN
from ...core.errors import Key, Mistake, listing, quoted
from ...core.files.logs import Logged, Outline
from ...core.files.naming import ABOUT_COLUMNS, GivenColumns
from ...core.files.rosters import CsvColumn, mismatch
from ...core.inputs import InputFile
from ...core.params import Params, Section, SectionOr, run_checks, setting
from ...core.readers import NAME, POINT, SPEED, WORK, Context, Input, JsonSchema, ListOf, Number, Quantity, Whole, Word
from ...core.streams import Streams
from ...core.units import Kind, Measure
from ...core.values import Each, OneEach
from ..availability import AVAILABILITIES, Availability
from ..contacts import CONTACTS
from ..network.settings import NEAREST
from ..overhead import DeviceOverhead
from ..program import State
from ..variation import DeviceVariation, Variation

MOST_DEVICES = 10_000_000
_RATES = OneEach(DEVICE_RATE, Quantity(Kind.RATE))
_WATTS = OneEach.of(Quantity(Kind.POWER))
Numbers = Annotated[Each[float], OneEach.of(Number("positive"))]
Times = Annotated[Each[float], OneEach.of(Quantity(Kind.TIME))]
Watts = Annotated[Each[float], _WATTS]
_InATurn = Annotated[Each[int], OneEach.of(Whole(1, MOST_IN_A_TURN))]
_DEEPEST_CUT = 10_000
_Check = Callable[[], Iterable[Mistake]]


class DynamicPower(Params):
    """k f^3 watts at clock f, so k f^2 joules a cycle.

    f is in hertz. Leaves out the static power of a busy processor.
    """

    capacitance: Annotated[Each[float], OneEach.of(Number())] = setting(about="k, such as `1e-28`.")


class AmplifierPower(Params):
    """circuit + radio_power / efficiency.

    That is in watts. The efficiency is the same at every radiated power.
    """

    circuit_w: Watts = setting("0 W", about="Drawn whatever the radiated power.")
    efficiency: Annotated[Each[float], OneEach.of(Number("positive", most=1))] = setting(
        1, about="Radiated power over the amplifier's draw."
    )


class Power(Params):
    """What a device draws in each state. The states exclude each other, so idle power is not added to the rest."""

    compute_w: Annotated[Each[float] | DynamicPower, SectionOr(DynamicPower, _WATTS)] = setting(
        "0 W", about="Watts, or `{capacitance: K}` to follow the clock."
    )
    transmit_w: Annotated[Each[float] | AmplifierPower, SectionOr(AmplifierPower, _WATTS)] | None = setting(
        None, about="Watts, or `{circuit: P, efficiency: E}` to follow `radio_power`. Default: `radio_power`."
    )
    receive_w: Watts = setting("0 W", about="While a download is under way.")
    overhead_w: Watts | None = setting(None, about="During the fixed costs in `overhead`. Default: as for `compute`.")
    idle_w: Watts = setting("0 W", about="At all other times.")
    tail_w: Watts | None = setting(None, about="Drawn on top of the state's power, while the radio stays on.")
    tail_time_s: Times | None = setting(None, about="How long the radio stays on after a transfer.")

    def conflicts(self) -> Iterable[Mistake]:
        if (self.tail_w is None) != (self.tail_time_s is None):
            yield Mistake(("tail" if self.tail_w is None else "tail_time",), "missing; add it, as a tail needs both")

    def in_state(self, state: State) -> Each[float] | DynamicPower | AmplifierPower | None:
        by_state: dict[State, Each[float] | DynamicPower | AmplifierPower | None] = {
            State.COMPUTE: self.compute_w,
            State.TRANSMIT: self.transmit_w,
            State.RECEIVE: self.receive_w,
            State.OVERHEAD: self.overhead_w or self.compute_w,
            State.IDLE: self.idle_w,
        }
        return by_state[state]


class _GroupLog(NamedTuple):
    """A file that logs a group's positions, availability or rates."""

    key: Key
    outline: Outline
    device: int | None = None  # the device's index, if the log is an entry in a list with one for each


class _Names(ListOf):
    """Reads the devices' names. Where a scenario names a table's column, the loader has made a list of it."""

    def read(self, raw: Any, context: Context) -> tuple[str, ...]:
        names = super().read(raw, context)
        if len(set(names)) < len(names):
            repeated = (name for name, uses in Counter(names).items() if uses > 1)
            raise ValueError(f"has {listing(repeated)} more than once; give each device a name of its own")
        return names

    def schema(self, handler: GetJsonSchemaHandler) -> JsonSchema:
        return {"anyOf": [super().schema(handler), NAME.schema(handler), Section(CsvColumn).schema(handler)]}


class _TableFile(Input):
    """Reads a table's file, which stands alone or as `{choice: FILE}`."""

    def read(self, raw: Any, context: Context) -> InputFile:
        return super().read(raw["choice"] if is_drawn_from(raw) else raw, context)

    def schema(self, handler: GetJsonSchemaHandler) -> JsonSchema:
        file = super().schema(handler)
        return {"anyOf": [file, {"type": "object", "properties": {"choice": file}, "required": ["choice"]}]}


def is_drawn_from(table: Any) -> bool:
    """Return whether a group's `table`, as it is written, has rows to draw and not one for each device."""
    return isinstance(table, dict) and table.keys() == {"choice"}


class DeviceGroup(Params):
    """Devices described together. Any value but `count` may differ from one to the next."""

    table: Annotated[InputFile, _TableFile()] | None = setting(
        None,
        about="A table with one device a row, or `{choice: FILE}` for each device to draw a row. "
        "Its positions, and columns named as keys, fill what is left out.",
    )
    columns: GivenColumns | None = setting(None, about=f"For the `table`. {ABOUT_COLUMNS}")
    count: Annotated[int, Whole(1, MOST_DEVICES)] = setting(1, about="The number of devices.")
    names: Annotated[tuple[str, ...], _Names(NAME, "[kitchen, garage]")] | None = setting(
        None, about="The devices' names: a list, or a column of `table`. Default: those in the group's files."
    )
    subset: Annotated[str, Word("named", "first", "random")] | None = setting(
        None, about="Takes only some of the devices in the group's files: its `names`, or `count` of them."
    )
    attach: Annotated[Each[str], OneEach(NAME, None)] = setting(
        NEAREST, about="The node that each device is connected to, or `nearest` for the nearest base station."
    )
    uplink: Annotated[Each[Rate] | Literal["radio"], Word("radio", otherwise=_RATES)] = setting(
        about="A rate such as `8 Mbit/s`, `unlimited`, or `radio`."
    )
    downlink: Annotated[Each[Rate] | Literal["radio"], Word("radio", otherwise=_RATES)] = setting(
        about="A rate such as `20 Mbit/s`, `unlimited`, or `radio`."
    )
    latency_s: Times = setting("0 s", about="One way, between the device and its node.")
    speed: Annotated[Each[Speed], OneEach(DEVICE_SPEED, SPEED)] = setting(
        about="A speed such as `2 GFLOP/s`, or a clock such as `1.2 GHz`. It may follow steps or a trace."
    )
    flop_per_cycle: Numbers | None = setting(None, about="Converts between a clock and FLOP.")
    samples: Annotated[Each[int], OneEach.of(Whole())] = setting(about="The training samples that a device holds.")
    epochs: _InATurn | None = setting(None, about="A device's own, in place of the workload's `epochs` or `steps`.")
    steps: _InATurn | None = setting(None, about="A device's own, in place of the workload's `steps` or `epochs`.")
    work_per_sample: Annotated[Each[Measure], OneEach.of(WORK)] | None = setting(
        None, about="A device's own, in place of the workload's."
    )
    cut: Annotated[Each[int], OneEach.of(Whole(1, _DEEPEST_CUT))] | None = setting(
        None, about="In split learning: a device's own, in place of the protocol's."
    )
    memory_bits: Annotated[Each[float], OneEach.of(Quantity(Kind.SIZE, "positive"))] | None = setting(
        None, about="What a device has free for training, such as `2 GB`. Default: enough."
    )
    overhead: DeviceOverhead | None = setting(None, about="Fixed costs in time: of a round, the first, and a batch.")
    variation: DeviceVariation | None = setting(None, about="How speed and rates vary from round to round.")
    power: Power = setting({}, about="What a device draws in each state.")
    radio_power_w: Watts | None = setting(None, about="The radiated power, such as `23 dBm`.")
    position_m: Annotated[Each[tuple[float, float]], OneEach(POINT, None)] | None = setting(
        None, about="Default: random in the network's area."
    )
    height_m: Annotated[Each[float], OneEach.of(Quantity(Kind.DISTANCE))] | None = setting(
        None, about="Above the ground. Default: 0, or the path loss's `device_height`."
    )
    around_station: Annotated[Shape, SHAPES] | None = setting(
        None, about="Places devices at random around their station, as in `{radius: 200 m}`, the same number at each."
    )
    density: Density | None = setting(
        None, about="In place of `count`: a Poisson process over the area, such as `100 /km^2`."
    )
    reward_value_j: Annotated[Each[float], OneEach.of(Quantity(Kind.ENERGY, "positive"))] | None = setting(
        None, about="For the split game: the energy that one unit of reward is worth to a device."
    )

    battery_j: Annotated[Each[float], OneEach.of(Quantity(Kind.ENERGY))] | None = setting(
        None, about="The energy that a device starts with, such as `10 Wh`. When it is gone, so is the device."
    )
    failure_probability: Annotated[Each[float], OneEach.of(Number(most=1))] | None = setting(
        None, about="The chance that a device fails in the middle of its work, each time it takes part."
    )
    availability: Annotated[Availability, AVAILABILITIES] | None = setting(
        None, about="When devices are online. Default: always."
    )
    contacts: Annotated[Availability, CONTACTS] | None = setting(
        None, about="When devices can send and receive, such as `{file: windows.csv}`. Default: always."
    )
    mobility: Annotated[Mobility, MOBILITIES] | None = setting(
        None, about="How devices move. Default: they stand still."
    )

    @classmethod
    def _guesses(cls, raw: dict[Any, Any]) -> set[str | None]:
        """The loader removes a `table` that it has read. One that it could not read may hold the missing keys."""
        guesses = super()._guesses(raw)
        if raw.get("table"):
            return guesses | (cls._keys().keys() - raw.keys())
        return guesses

    @property
    def has_radio(self) -> bool:
        return "radio" in (self.uplink, self.downlink)

    @property
    def possible_cuts(self) -> Sequence[int]:
        """The cuts that its devices may have of their own, whatever the seed."""
        if self.cut and self.cut.form == "uniform":
            return range(self.cut.items[0], self.cut.items[1] + 1)
        return self.cut.items if self.cut else ()

    @property
    def has_speed_trace(self) -> bool:
        return self.speed.holds(Varying)

    @property
    def device_names(self) -> tuple[str, ...] | None:
        """The group's `names`, or else those in its logs. A log that only numbers them from 0 gives none."""
        if self.names:
            return self.names
        labels = self._labels_in_logs()
        is_numbered = labels and all(label == str(index) for index, label in enumerate(labels))
        return None if is_numbered else labels

    def _labels_in_logs(self) -> tuple[str, ...] | None:
        """Return what the devices are called in the first log that has as many as the group."""
        for log in self._logs():
            if len(log.outline.labels) == self.count:
                return log.outline.labels
        return None

    def _logs(self) -> Iterator[_GroupLog]:
        for key in ("mobility", "availability", "contacts"):
            section = getattr(self, key)
            outline = section.outline() if isinstance(section, Logged) else None
            if outline:
                yield _GroupLog((key,), outline)
        for key, rates in (("uplink", self.uplink), ("downlink", self.downlink), ("speed", self.speed)):
            if isinstance(rates, Each) and rates.holds(TraceFile):
                yield from _rate_logs(key, rates)

    def with_logs_in_order(self) -> Self:
        """Return the group with its logs of positions and availability in the order of its devices."""
        logs = {key: value.for_devices(self.device_names) for key, value in self if isinstance(value, Logged)}
        return self.model_copy(update=logs) if logs else self

    def streams(self, name: str, seed: int, by_name: bool = True) -> Streams:
        """Return a stream for each device, which other groups and the group's size leave alone.

        It follows the device's name if that has one, so that the order of a table's rows changes no draw.
        """
        streams = Streams.seeded(seed).named("device", name)
        names = self.device_names if by_name else None
        return (streams.each_named(names) if names else streams.at(np.arange(self.count))).of_entities()

    def held_samples(self, streams: Streams) -> Floats:
        return self.samples.draw(streams.named("samples"))

    def conflicts(self) -> Iterable[Mistake]:
        checks: list[_Check] = [
            self._check_clock,
            self._check_steps,
            self._check_cut,
            self._check_radio_power,
            self._check_variation,
            self._check_placement,
            self._check_names,
            self._check_draws,
            self._check_availability,
            self._check_logs,
        ]
        if not self.table:  # a table that could not be read leaves the count unknown
            checks += self._length_checks()
        return run_checks(*checks)

    def _check_placement(self) -> Iterable[Mistake]:
        if self.around_station and self.position_m:
            yield Mistake(("around_station",), "cannot place devices that have a `position`; remove one")

    def _check_names(self) -> Iterable[Mistake]:
        if self.columns and not self.table:
            yield Mistake(("columns",), "names the columns of a `table`, and there is none; remove it")
        if self.names and not self.table and len(self.names) != self.count:
            yield Mistake(("names",), f"lists {len(self.names):,} names for {self.count:,} devices; make `count` agree")

    def _check_draws(self) -> Iterable[Mistake]:
        """Choices that share a draw pick the same place only if they are equally long."""
        lengths: dict[str, int] = {}
        for key, value in _values(self, ()):
            if value.shared_draw and lengths.setdefault(value.shared_draw, len(value.items)) != len(value.items):
                others = f"another with this `draw` has {lengths[value.shared_draw]:,}"
                yield Mistake(key, f"has {len(value.items):,} values, and {others}; make them agree, or rename one")

    def _check_logs(self) -> Iterable[Mistake]:
        try:
            logs = list(self._logs())
        except ValueError:
            return  # a log that cannot be read reports that itself
        names = self.names or self._labels_in_logs()
        if self.table or (self.subset and not names):  # the loader has said why it found no devices
            return
        known = set(names or ())
        for key, outline, device in logs:
            file = outline.file.path.name
            labels = outline.labels
            if len(labels) > 1 and not names:
                remedy = "make `count` agree, or take some with `subset: first` or `subset: random`"
                yield Mistake(key, f"has {len(labels):,} devices, and the group has {self.count:,}; {remedy}")
            if not names or set(labels) == known or (self.subset and known.issubset(labels)):
                continue
            in_group = known.intersection(labels)
            if len(labels) > 1 or (device is None and in_group):
                hint = ", or add `subset: named`" if in_group == known else ""
                yield Mistake(key, f"{file} {mismatch(labels, names, bool(self.subset))}{hint}")
            elif device is not None and in_group - set(names[device : device + 1]):
                yield Mistake(key, f"{file} is of {quoted(labels[0])}, but is listed for another device; reorder them")

    def _check_availability(self) -> Iterable[Mistake]:
        for key, spells in (("availability", self.availability), ("contacts", self.contacts)):
            if spells and not list(spells.conflicts()):
                for reason in spells.misfits(self.count):
                    yield Mistake((key,), reason)

    def _check_steps(self) -> Iterable[Mistake]:
        if self.steps and self.epochs:
            yield Mistake(("steps",), "replaces `epochs`; keep one of them")

    def _check_cut(self) -> Iterable[Mistake]:
        if self.cut and self.cut.form in ("normal", "lognormal"):
            yield Mistake(("cut",), "could be drawn beyond the model's blocks; use `uniform` or `choice`")

    def _check_clock(self) -> Iterable[Mistake]:
        dynamic = isinstance(self.power.compute_w, DynamicPower)
        if self.has_speed_trace and len({speed.kind for speed in self.speed.items}) > 1:
            yield Mistake(("speed",), "mixes FLOP/s and Hz; use one kind, or split the devices into two groups")
        elif self.has_speed_trace and dynamic:
            yield Mistake(("power", "compute"), "cannot follow a `speed` that changes with time; give it in watts")
        elif dynamic and self.speed.kind is not Kind.FREQUENCY and self.flop_per_cycle is None:
            yield Mistake(("power", "compute"), "follows the clock; give `speed` in Hz, or add `flop_per_cycle`")

    def _check_variation(self) -> Iterable[Mistake]:
        if self.variation is None:
            return
        if self.variation.speed and self.has_speed_trace:
            yield Mistake(("variation", "speed"), "`speed` follows a trace, which is its variation; keep one of them")
        for key, rates in (("uplink", self.uplink), ("downlink", self.downlink)):
            if getattr(self.variation, key) is None:
                continue
            if isinstance(rates, str):
                yield Mistake(("variation", key), "a radio's rate follows its channel; use `radio.fading` to vary it")
            elif rates.holds(Varying):
                yield Mistake(("variation", key), f"`{key}` follows a trace, which is its variation; keep one of them")
            elif all(rate == np.inf for rate in rates.items):
                yield Mistake(("variation", key), f"has no effect on an unlimited `{key}`; give that a rate")

    def _check_radio_power(self) -> Iterable[Mistake]:
        if self.radio_power_w is None and (self.uplink == "radio" or isinstance(self.power.transmit_w, AmplifierPower)):
            yield Mistake(("radio_power",), "missing; add the radiated power, such as `23 dBm`")

    def _length_checks(self) -> Iterator[_Check]:
        """Yield checks that every list has an entry for each device."""
        for key, value in _values(self, ()):
            yield partial(self._check_length, key, value)
            yield partial(self._check_offsets, key, value)

    def _check_length(self, key: Key, values: Each[Any]) -> Iterable[Mistake]:
        for mistake in values.length_mistakes(self.count, "devices (`count`)"):
            yield mistake.under(*key)

    def _check_offsets(self, key: Key, values: Each[Any]) -> Iterable[Mistake]:
        if values.form == "one" and isinstance(values.items[0], Varying):
            yield from self._check_length((*key, "offset"), values.items[0].offset_s)
        elif any(isinstance(item, Varying) and item.offset_s.form == "list" for item in values.items):
            yield Mistake(key, "lists both rates and offsets; give each rate one offset")


_SECTIONS_WITH_LISTS = (Power, DynamicPower, AmplifierPower, DeviceOverhead, DeviceVariation, Variation)


def _values(section: Params, path: Key) -> Iterator[tuple[Key, Each[Any]]]:
    """Yield the values that may differ by device, in a group's section and in those within it."""
    for name in section.__pydantic_fields__:
        value = getattr(section, name)
        if isinstance(value, Each):
            yield (*path, section.key(name)), value
        elif value is not None and isinstance(value, _SECTIONS_WITH_LISTS):
            yield from _values(value, (*path, section.key(name)))


def _rate_logs(key: str, rates: Each[Any]) -> Iterator[_GroupLog]:
    for index, rate in enumerate(rates.items):
        outline = rate.outline() if isinstance(rate, TraceFile) else None
        if outline and rates.form == "list":
            yield _GroupLog((key, index), outline, device=index)
        elif outline:
            yield _GroupLog((key,), outline)

"""What a scenario says about a group of devices."""

from collections.abc import Iterable
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np

from ..channels.traces import RATE, Rate
from ..core.arrays import Floats
from ..core.errors import Key, Mistake
from ..core.params import Params, SectionOr, knowable, setting
from ..core.readers import NAME, POINT, SPEED, Number, Quantity, Whole, Word
from ..core.streams import Streams
from ..core.units import Kind, Measure
from ..core.values import Each, OneEach
from .topology import NEAREST

MOST_DEVICES = 10_000_000
_RATES = OneEach(RATE, Quantity(Kind.RATE))
_WATTS = OneEach.of(Quantity(Kind.POWER))
Numbers = Annotated[Each[float], OneEach.of(Number("positive"))]
Watts = Annotated[Each[float], _WATTS]


class DynamicPower(Params):
    """k f^3 watts at clock f, so k f^2 joules a cycle."""

    capacitance: Annotated[Each[float], OneEach.of(Number())] = setting(about="k, such as `1e-28`.")


class AmplifierPower(Params):
    """circuit + radio_power / efficiency."""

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
    idle_w: Watts = setting("0 W", about="At all other times.")


class DeviceGroup(Params):
    """Devices described together. Any value but `count` may differ from one to the next."""

    count: Annotated[int, Whole(1, MOST_DEVICES)] = setting(1, about="The number of devices.")
    attach: Annotated[Each[str], OneEach(NAME, None)] = setting(
        NEAREST, about="The node that each device is connected to, or `nearest` for the nearest base station."
    )
    uplink: Annotated[Each[Rate] | Literal["radio"], Word("radio", otherwise=_RATES)] = setting(
        about="A rate such as `8 Mbit/s`, `unlimited`, or `radio`."
    )
    downlink: Annotated[Each[Rate], _RATES] = setting(about="A rate such as `20 Mbit/s`, or `unlimited`.")
    latency_s: Annotated[Each[float], OneEach.of(Quantity(Kind.TIME))] = setting(
        "0 s", about="One way, between the device and its node."
    )
    speed: Annotated[Each[Measure], OneEach.of(SPEED)] = setting(
        about="A speed such as `2 GFLOP/s`, or a clock such as `1.2 GHz`."
    )
    flop_per_cycle: Numbers | None = setting(None, about="Converts between a clock and FLOP.")
    samples: Annotated[Each[int], OneEach.of(Whole())] = setting(about="The training samples that a device holds.")
    power: Power = setting({}, about="What a device draws in each state.")
    radio_power_w: Watts | None = setting(None, about="The radiated power, such as `23 dBm`.")
    position_m: Annotated[Each[tuple[float, float]], OneEach(POINT, None)] | None = setting(
        None, about="Default: random in the network's area."
    )
    reward_value_j: Annotated[Each[float], OneEach.of(Quantity(Kind.ENERGY, "positive"))] | None = setting(
        None, about="For the split game: the energy that one unit of reward is worth to a device."
    )

    @property
    def has_radio(self) -> bool:
        return self.uplink == "radio"

    def streams(self, name: str, seed: int) -> Streams:
        """Return a stream for each device, which other groups and the group's size leave alone."""
        return Streams.seeded(seed).named("device", name).at(np.arange(self.count))

    def held_samples(self, streams: Streams) -> Floats:
        return self.samples.draw(streams.named("samples"))

    def conflicts(self) -> Iterable[Mistake]:
        return knowable(self._missing_clock, self._missing_radio_power, *self._length_checks(self, ()))

    def _missing_clock(self) -> Iterable[Mistake]:
        dynamic = isinstance(self.power.compute_w, DynamicPower)
        if dynamic and self.speed.kind is not Kind.FREQUENCY and self.flop_per_cycle is None:
            yield Mistake(("power", "compute"), "follows the clock; give `speed` in Hz, or add `flop_per_cycle`")

    def _missing_radio_power(self) -> Iterable[Mistake]:
        if self.radio_power_w is None and (self.has_radio or isinstance(self.power.transmit_w, AmplifierPower)):
            yield Mistake(("radio_power",), "missing; add the radiated power, such as `23 dBm`")

    def _length_checks(self, section: Params, path: Key) -> Iterable[Any]:
        def check(values: Each[Any], key: Key) -> Iterable[Mistake]:
            return (mistake.under(*key) for mistake in values.length_mistakes(self.count, "devices (`count`)"))

        for name, value in section:
            key = (*path, section.key(name))
            if isinstance(value, Each):
                yield partial(check, value, key)
            elif isinstance(value, Params):
                yield from self._length_checks(value, key)

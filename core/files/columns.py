"""The keys that the columns of tables and the attributes of graphs can give, and the headers that name them."""

from typing import Any

from ..units import Kind
from .headers import Meaning

_SPEED = Meaning("speed", ("speed",), (Kind.FLOP_RATE, Kind.FREQUENCY), hints=("clock", "cpu", "cpu_freq", "compute"))
_FLOP_PER_CYCLE = Meaning("flop_per_cycle", ("flop_per_cycle",))
_RADIO_POWER = Meaning("radio_power", ("radio_power",), (Kind.POWER,), hints=("transmit_power", "radiated_power"))
_OVERHEADS = ("round", "first_round", "batch")


def _power(state: str) -> Meaning:
    return Meaning(f"power.{state}", (f"{state}_power", f"power.{state}", f"power_{state}"), (Kind.POWER,), (state,))


def _section(key: str, *texts: str) -> Meaning:
    """Return the meaning of a key that takes a whole section, which no column can give."""
    remedy = f"a column cannot give that, so write `{key}` in the scenario, or call the column something else"
    return Meaning(key, (key,), tuple(Kind), texts=texts, instead=remedy)


def _link(key: str) -> Meaning:
    return Meaning(key, (key,), (Kind.RATE,), texts=("radio", "unlimited"))


_ANY_POWER = Meaning("power", (), (Kind.POWER,), hints=("power",), instead="say which, as in `compute_power`")

DEVICE_COLUMNS = (
    Meaning("attach", ("attach",), hints=("attached_to", "node", "cell", "edge", "station", "base_station")),
    _link("uplink"),
    _link("downlink"),
    Meaning("latency", ("latency",), (Kind.TIME,), hints=("delay", "rtt", "ping")),
    _SPEED,
    _FLOP_PER_CYCLE,
    Meaning("samples", ("samples",)),
    Meaning("epochs", ("epochs", "local_epochs")),
    Meaning("steps", ("steps", "local_steps")),
    Meaning("work_per_sample", ("work_per_sample",), (Kind.FLOP, Kind.CYCLES), hints=("cycles_per_sample",)),
    *(Meaning(f"overhead.{part}", (f"overhead.{part}", f"{part}_overhead"), (Kind.TIME,)) for part in _OVERHEADS),
    Meaning("cut", ("cut", "cut_layer")),
    Meaning("memory", ("memory",), (Kind.SIZE,)),
    Meaning("height", ("height", "antenna_height"), (Kind.DISTANCE,)),
    *map(_power, ("compute", "transmit", "receive", "overhead", "idle", "tail")),
    Meaning("power.tail_time", ("tail_time", "power.tail_time"), (Kind.TIME,)),
    Meaning("power.compute.capacitance", ("power.compute.capacitance", "capacitance")),
    Meaning("power.transmit.circuit", ("power.transmit.circuit", "circuit_power"), (Kind.POWER,), ("circuit",)),
    Meaning("power.transmit.efficiency", ("power.transmit.efficiency",), hints=("efficiency",)),
    _RADIO_POWER,
    Meaning("reward_value", ("reward_value",), (Kind.ENERGY,), hints=("reward",)),
    Meaning("battery", ("battery",), (Kind.ENERGY,), hints=("initial_energy", "energy_budget")),
    Meaning(
        "failure_probability",
        ("failure_probability",),
        hints=("failure", "failure_rate", "failureprob", "p_fail", "dropout_probability"),
    ),
)
# These look as if they were read, so they are refused rather than ignored.
NOT_DEVICE_COLUMNS = (
    _ANY_POWER,
    _section("mobility", "random-waypoint"),
    _section("availability", "on-off"),
    *map(_section, ("contacts", "variation")),
)

NODE_COLUMNS = (
    Meaning("downlink_bandwidth", ("downlink_bandwidth",), (Kind.FREQUENCY,)),
    Meaning("bandwidth", ("bandwidth",), (Kind.FREQUENCY,)),
    _RADIO_POWER,
    _SPEED,
    Meaning("cores", ("cores",)),
    Meaning("height", ("antenna_height",), (Kind.DISTANCE,)),
    _FLOP_PER_CYCLE,
    *map(_power, ("compute", "idle")),
)
NOT_SITE_COLUMNS = (_ANY_POWER, _section("backhaul"))

LINK_RATE = Meaning(
    "rate",
    ("rate", "capacity", "bandwidth", "speed", "linkspeed", "link_speed"),
    (Kind.RATE,),
    hints=("throughput", "bitrate", "datarate", "cap", "mbps", "gbps"),
    texts=("unlimited",),
)
LINK_LATENCY = Meaning(
    "latency",
    ("latency", "delay"),
    (Kind.TIME,),
    hints=("rtt", "lat", "ping", "propagation", "avg_rtt", "mean_rtt", "min_rtt", "round_trip", "round_trip_time"),
    instead="call it `latency` if it is one way; for round trips, call it `rtt` and add `latencies: round-trip`",
)
LINK_ROUND_TRIP = Meaning("latency", ("rtt", "ping", "round_trip", "round_trip_time", "latency", "delay"), (Kind.TIME,))
LINK_LENGTH = Meaning("length", ("distance", "dist", "length"), (Kind.DISTANCE,))
LINK_OUTAGES = Meaning("outages", ("outages",), (Kind.TIME,), instead="write them in `network.links`")


def put(settings: dict[str, Any], key: str, value: Any) -> None:
    """Set a dotted key, making its sections as needed."""
    *sections, last = key.split(".")
    for section in sections:
        settings[section] = dict(settings.get(section) or {})
        settings = settings[section]
    settings[last] = value

"""Refuses the features that a scenario's protocol, game or network model has declared that it cannot work with."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from ..core.errors import Key, Mistake
from ..core.params import run_checks
from ..core.units import Kind
from ..games.base import DataGame
from .allocation import FinishTogether
from .policies.energy import EnergyAllocator
from .protocols.features import Feature, Unsupported
from .protocols.splitting import Splitting
from .radio.sharing import uplink_sharing


class Use(NamedTuple):
    """How a feature shows in a scenario. `key` is where a refusal points."""

    key: Key
    is_in: Callable[[Any], object]


def _protocol_has(attribute: str) -> Callable[[Any], object]:
    return lambda scenario: getattr(scenario.protocol, attribute, None)


def _has_allocator(scenario: Any) -> bool:
    allocator = getattr(scenario.protocol, "allocate", None)
    return bool(allocator and allocator.kind != "equal")


def _finishes_together(scenario: Any) -> bool:
    return isinstance(getattr(scenario.protocol, "allocate", None), FinishTogether)


def _saves_energy(scenario: Any) -> bool:
    return isinstance(getattr(scenario.protocol, "allocate", None), EnergyAllocator)


def _selects_per_cell(scenario: Any) -> bool:
    selector = getattr(scenario.protocol, "select", None)
    return bool(selector and selector.per == "cell")


def _has_own_cuts(scenario: Any) -> bool:
    return isinstance(scenario.protocol, Splitting) and scenario.protocol.has_own_cuts(scenario)


def _has_radio_downlink(scenario: Any) -> bool:
    return any(group.downlink == "radio" for group in scenario.devices.values())


def _broadcasts(scenario: Any) -> bool:
    return bool(scenario.radio and scenario.radio.downlink == "broadcast" and _has_radio_downlink(scenario))


def _shares_whole_band(scenario: Any) -> bool:
    return bool(scenario.radio and not uplink_sharing(scenario.radio).divides_band)


def _has_interference_density(scenario: Any) -> bool:
    return bool(scenario.radio and any(level.kind is Kind.DENSITY for level in scenario.radio.cell_levels))


def _fades_by_round(scenario: Any) -> bool:
    return bool(scenario.radio and scenario.radio.fading and scenario.radio.fading.coherence == "round")


def _has_varying_speed(scenario: Any) -> bool:
    groups = scenario.devices.values()
    return any(group.has_speed_trace or (group.variation and group.variation.speed) for group in groups)


USES = {
    Feature.RELAY: Use(("protocol", "variant"), _protocol_has("is_relay")),
    Feature.SFLV2: Use(("protocol", "variant"), lambda scenario: getattr(scenario.protocol, "variant", "") == "sflv2"),
    Feature.OWN_CUTS: Use(("protocol",), _has_own_cuts),
    Feature.CLOUD_INTERVAL: Use(("protocol", "cloud_interval"), _protocol_has("cloud_interval_s")),
    Feature.TIERS: Use(("protocol", "tiers"), _protocol_has("tiers")),
    Feature.DEADLINE: Use(("protocol", "deadline"), _protocol_has("deadline_s")),
    Feature.OVER_SELECTION: Use(("protocol", "wait_for"), _protocol_has("wait_for")),
    Feature.SELECTION: Use(("protocol", "select"), _protocol_has("select")),
    Feature.ALLOCATOR: Use(("protocol", "allocate"), _has_allocator),
    Feature.FINISH_TOGETHER: Use(("protocol", "allocate"), _finishes_together),
    Feature.ENERGY_ALLOCATOR: Use(("protocol", "allocate"), _saves_energy),
    Feature.COUNT_PER_CELL: Use(("protocol", "select", "per"), _selects_per_cell),
    Feature.CONTACTS: Use(("devices",), lambda scenario: any(group.contacts for group in scenario.devices.values())),
    Feature.ERGODIC: Use(("radio", "fading"), lambda scenario: scenario.radio and scenario.radio.is_ergodic),
    Feature.DATA_GAME: Use(("game", "kind"), lambda scenario: isinstance(scenario.game, DataGame)),
    Feature.TIME_SHARING: Use(("radio", "sharing"), _shares_whole_band),
    Feature.NOISE_DENSITY: Use(
        ("radio", "noise"), lambda scenario: scenario.radio and scenario.radio.noise.kind is Kind.DENSITY
    ),
    Feature.TURNS: Use(("radio", "sharing"), lambda scenario: scenario.radio and scenario.radio.sharing == "turns"),
    Feature.INTERFERENCE_DENSITY: Use(("radio", "interference"), _has_interference_density),
    Feature.OVER_THE_AIR: Use(("radio", "sharing"), lambda scenario: scenario.radio and scenario.radio.analog),
    Feature.OTHER_CELLS: Use(
        ("radio", "interference"), lambda scenario: scenario.radio and scenario.radio.interference == "cells"
    ),
    Feature.RESOURCE_BLOCKS: Use(("radio", "interference"), lambda scenario: scenario.radio and scenario.radio.blocks),
    Feature.LOST_UPDATES: Use(("radio", "errors"), lambda scenario: scenario.radio and scenario.radio.errors),
    Feature.FADING_BY_ROUND: Use(("radio", "fading", "coherence"), _fades_by_round),
    Feature.RADIO_DOWNLINK: Use(("devices",), _has_radio_downlink),
    Feature.BROADCAST: Use(("radio", "downlink"), _broadcasts),
    Feature.OVERHEAD: Use(("devices",), lambda scenario: any(group.overhead for group in scenario.devices.values())),
    Feature.SERVER_OVERHEAD: Use(
        ("network", "nodes"), lambda scenario: any(node.overhead for node in scenario.network.nodes.values())
    ),
    Feature.VARYING_SPEED: Use(("devices",), _has_varying_speed),
    Feature.TCP: Use(("network", "tcp"), lambda scenario: scenario.network.tcp),
    Feature.PACKETS: Use(("network", "model"), lambda scenario: scenario.network.has_packets),
    Feature.SENDING_FROZEN: Use(("workload", "send_frozen"), lambda scenario: scenario.workload.send_frozen),
    Feature.STEPS: Use(("workload", "steps"), lambda scenario: scenario.has_steps),
}


class PacketModel:
    """What `network.model: packets` refuses, as a protocol declares its own."""

    title = "packets"
    unsupported = (
        Unsupported(Feature.TIME_SHARING, "nothing schedules packets on shared air; use `radio.sharing: frequency`"),
        Unsupported(Feature.OTHER_CELLS, "it does not follow single packets; give a fixed level"),
        Unsupported(Feature.CONTACTS, "a connection does not pause; give the link a rate that falls to zero"),
        Unsupported(Feature.BROADCAST, "TCP has one receiver; use `unicast`"),
        Unsupported(
            Feature.LOST_UPDATES, "TCP sends again what is lost; remove `radio.errors`, and give a link `loss`"
        ),
    )


def declared(owner: type[Any]) -> Iterator[tuple[Unsupported, str]]:
    """Yield all that a protocol's or a mechanism's class and those above it refuse, each with what it clashes with."""
    for cls in reversed(owner.__mro__):
        for each in vars(cls).get("unsupported", ()):
            yield each, each.beside.value if each.beside else vars(cls).get("title", f"`{cls.__name__}`")


def _name_in(scenario: Any, feature: Feature) -> str:
    """Time sharing stands for every way to share a whole band, so name the one that the scenario has."""
    ways = (Feature.TURNS, Feature.OVER_THE_AIR) if feature is Feature.TIME_SHARING else ()
    return next((way for way in ways if USES[way].is_in(scenario)), feature).value


def refusals(scenario: Any, owner: type[Any]) -> Iterable[Mistake]:
    def check(unsupported: Unsupported, rival: str) -> Iterable[Mistake]:
        use = USES[unsupported.feature]
        applies = unsupported.beside is None or USES[unsupported.beside].is_in(scenario)
        if applies and use.is_in(scenario):
            if unsupported.beside:
                rival = _name_in(scenario, unsupported.beside)
            name = _name_in(scenario, unsupported.feature)
            yield Mistake(use.key, f"{name} does not work with {rival}: {unsupported.reason}")

    return run_checks(*(partial(check, unsupported, rival) for unsupported, rival in declared(owner)))

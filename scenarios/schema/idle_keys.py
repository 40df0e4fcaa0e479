"""Keys that a scenario gives and that cannot have any effect on its run, such as `late` without a deadline.

What describes the hardware is never idle, and nor is a whole set of costs for another protocol: both hold whichever
protocol runs, so that one file can serve a sweep over several.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ...channels.interference import FixedInterference
from ...channels.mobility import RandomWaypoint
from ...channels.radio import Radio
from ...core.errors import Key, Mistake, listing, quoted
from ...core.nested import mapping_at
from ...core.params import Params
from ...core.plugins import is_own
from ...core.sections import is_default
from ...core.streams import Streams
from ...des.allocation import FinishTogether
from ...des.devices.settings import DynamicPower
from ...des.incentives.round_games import RoundGame
from ...des.network.settings import NEAREST
from ...des.policies.blocks import HungarianBlocks
from ...des.policies.energy import EnergyAllocator
from ...des.protocols.base import Protocol
from ...des.protocols.hierarchical import Hierarchical
from ...des.protocols.splitting import Splitting
from ...des.system.workload import SplitCosts
from ...games.coalition.game import CoalitionGame
from ...games.split.game import SplitGame
from ..written.given import dotted
from .scenario import Scenario

Mistakes = Iterator[Mistake]


class _AtDefault(Mistake):
    """An idle key that is written with its default value, which does no harm."""


def idle_keys(scenario: Scenario) -> dict[str, Mistake]:
    """Return a mistake for each such key that the user wrote, and that is not spared."""
    given = scenario.source.given
    found = (mistake for mistake in _all_idle(scenario) if not isinstance(mistake, _AtDefault))
    written = {dotted(mistake.key): mistake for mistake in found if given is None or given.writes(mistake.key)}
    return {key: mistake for key, mistake in written.items() if given is None or key not in given.spare}


def in_effect(scenario: Scenario, keys: Iterable[Key]) -> set[str]:
    """Return those of the keys that are written here and are not idle."""
    given = scenario.source.given
    idle = [dotted(mistake.key) for mistake in _all_idle(scenario)]
    written = (dotted(key) for key in keys if given is None or given.writes(key))
    return {key for key in written if not any(f"{key}.".startswith(f"{outer}.") for outer in idle)}


def _all_idle(scenario: Scenario) -> Mistakes:
    yield from _of_local_work(scenario)
    yield from _of_weighting(scenario)
    for check in (
        _of_nodes,
        _of_packets,
        _of_reach,
        _of_devices,
        _of_radio,
        _of_workload,
        _of_protocol,
        _of_edges,
        _of_tiers,
        _of_game,
    ):
        yield from check(scenario)


def sparing(scenario: Scenario, keys: Iterable[str]) -> Scenario:
    """Return the scenario with these keys allowed to be idle."""
    given = scenario.source.given
    keys = frozenset(keys)
    if not (given and keys):
        return scenario
    spared = scenario.deriving()
    spared._source = replace(scenario.source, given=replace(given, spare=given.spare | keys))
    return spared


def _idle(section: Params, key: Key, attributes: str, reason: str) -> Mistakes:
    """Yield a mistake for each of these attributes that is set."""
    for attribute in attributes.split():
        if attribute in section.model_fields_set and getattr(section, attribute) is not None:
            mistake = _AtDefault if is_default(section, attribute) else Mistake
            yield mistake((*key, section.key(attribute)), f"has no effect {reason}")


def _is_built_in(section: Params | None) -> bool:
    """A user's own class may make use of any key."""
    return section is not None and not is_own(section)


def _of_nodes(scenario: Scenario) -> Mistakes:
    protocol = scenario.protocol
    assigned = scenario.assigned_stations
    main_servers = protocol.main_servers if isinstance(protocol, Splitting) and _is_built_in(protocol) else ()
    computes_instantly = main_servers and not any(scenario.network.nodes[name].speed for name in main_servers)
    for name, node in scenario.network.nodes.items():
        key = ("network", "nodes", name)
        if node.speed is None:
            reason = "without a `speed`, as the node then computes instantly; add one, or remove this"
            yield from _idle(node, key, "cores flop_per_cycle", reason)
            if node.power and not (node.overhead and node.power.overhead_w is None):
                yield from _idle(node.power, (*key, "power"), "compute_w", reason)
        elif computes_instantly:
            has = "has no `speed`; give it one" if len(main_servers) == 1 else "have no `speed`; give them one"
            reason = f"here: the server's half runs on {listing(main_servers)}, which {has}"
            yield from _idle(node, key, "speed", reason)
        if node.power and not node.overhead:
            yield from _idle(
                node.power, (*key, "power"), "overhead_w", "without an `overhead`; add one, or remove this"
            )
        if node.overhead and (protocol is None or _is_built_in(protocol)) and name not in _aggregating_nodes(protocol):
            yield from _idle(node, key, "overhead", "on a node that never aggregates; move it to the server or an edge")
        if node.bandwidth_hz is None and name not in assigned:
            reason = "on a node that is no base station; add its `bandwidth`, or remove this"
            yield from _idle(node, key, "radio_power_w downlink_bandwidth_hz mobility", reason)


def _aggregating_nodes(protocol: Protocol | None) -> tuple[str, ...]:
    if protocol is None or not protocol.has_server:
        return ()
    of_tiers = (name for tier in getattr(protocol, "tiers", None) or () for name in tier.nodes)
    return (getattr(protocol, "fed_server", None) or protocol.server, *getattr(protocol, "edges", ()), *of_tiers)


def _of_packets(scenario: Scenario) -> Mistakes:
    network = scenario.network
    if network.has_packets:
        if "tcp" in network.model_fields_set and network.tcp is None:
            yield Mistake(("network", "tcp"), "has no effect on packets, which always use TCP; remove it")
        return
    reason = "on flows, which neither queue nor get lost; set `network.model: packets`, or remove this"
    for index, link in enumerate(network.links):
        if link.queue is not None or link.loss is not None:
            yield from _idle(link, ("network", "links", index), "queue loss", reason)
    if network.tcp:
        reason = "on flows; set `network.model: packets`, or remove this"
        yield from _idle(network.tcp, ("network", "tcp"), "congestion buffer_bits", reason)


def _of_reach(scenario: Scenario) -> Mistakes:
    network = scenario.network
    protocol = scenario.protocol
    starts = [protocol.server] if protocol and protocol.server else []
    if protocol and not protocol.has_server:
        starts += dict.fromkeys(name for group in scenario.devices.values() for name in scenario.reached_nodes(group))
    starts += [flow.source for flow in scenario.traffic]
    reached = network.reached_from(starts)
    for name in (name for name in network.nodes if name not in reached):
        alike = [other for other in reached if other.casefold() == name.casefold()]
        remedy = f"did you mean {quoted(alike[0])}?" if alike else "add one to `network.links`, or remove the node"
        yield Mistake(
            ("network", "nodes", name), f"has no effect, as no link leads to it from {listing(starts)}; {remedy}"
        )


def _of_devices(scenario: Scenario) -> Mistakes:
    for name, group in scenario.devices.items():
        key = ("devices", name)
        if not group.overhead:
            yield from _idle(
                group.power, (*key, "power"), "overhead_w", "without an `overhead`; add one, or remove this"
            )
        if scenario.assigned_stations:
            yield from _idle(group, key, "attach", "when the game chooses each device's edge; remove it")
        distance_matters = group.has_radio or getattr(scenario.protocol, "range_m", None)
        if type(group.mobility) is RandomWaypoint and not distance_matters and NEAREST not in group.attach.items:
            reason = "on devices that have no radio and stay with their node; remove it, or use `attach: nearest`"
            yield from _idle(group, key, "mobility", reason)
    if not scenario.has_movement:
        yield from _idle(scenario.network, ("network",), "position_step_s", "without `mobility`; remove it")


def _of_radio(scenario: Scenario) -> Mistakes:
    groups = scenario.devices.values()
    if not any(group.has_radio for group in groups):
        yield from _idle(scenario, (), "radio", "unless devices have `uplink: radio` or `downlink: radio`")
    elif scenario.radio and not any(group.downlink == "radio" for group in groups):
        yield from _idle(scenario.radio, ("radio",), "downlink", "unless devices have `downlink: radio`")
    if scenario.radio and any(group.has_radio for group in groups):
        has_uplink = any(group.uplink == "radio" for group in groups)
        yield from _of_radio_uplink(scenario.radio, has_uplink, any(group.downlink == "radio" for group in groups))
        yield from _of_lone_station(scenario, scenario.radio)


def _of_lone_station(scenario: Scenario, radio: Radio) -> Mistakes:
    given = scenario.source.given
    is_by_chance = given and mapping_at(given.data, "network", "sites", "layout").get("kind") == "poisson"
    stations = {*scenario.network.base_stations, *scenario.assigned_stations}
    if radio.interference == "cells" and len(stations) == 1 and not is_by_chance:
        reason = "with one base station, as there is no other cell to hear; give a level such as `-95 dBm`"
        yield from _idle(radio, ("radio",), "interference", f"{reason}, or remove it")


def _of_radio_uplink(radio: Radio, is_used: bool, has_downlink: bool) -> Mistakes:
    key = ("radio",)
    if radio.interference != "cells":
        yield from _idle(radio, key, "reuse interference_tolerance", "without `interference: cells`; remove it")
    if not radio.analog:
        yield from _idle(radio, key, "over_the_air", "without `sharing: over-the-air`; remove it")
    elif not has_downlink:
        reason = "on an analog uplink, whose sub-channels have Rayleigh fading of their own and no rate; remove it"
        yield from _idle(radio, key, "fading max_efficiency min_snr_db", reason)
    if not is_used:
        reason = "unless devices have `uplink: radio`"
        yield from _idle(radio, key, "barrier errors", reason)
        if radio.analog:
            yield from _idle(radio, key, "sharing", reason)
        if isinstance(radio.interference, FixedInterference):
            yield from _idle(radio.interference, (*key, "interference"), "blocks", reason)
    elif radio.sharing != "turns":
        yield from _idle(radio, key, "barrier", "without `sharing: turns`; remove it")


def _of_workload(scenario: Scenario) -> Mistakes:
    workload = scenario.workload
    protocol = scenario.protocol
    key = ("workload",)
    if protocol is None:
        yield from _idle(scenario, (), "workload", "without `devices` and a `protocol`; remove it")
    elif not _is_built_in(protocol):
        return
    elif not isinstance(protocol, Splitting):
        cuts: Iterable[int | None] = workload.cuts or ([None] if workload.split else [])
        is_whole = any(not workload.split_at(cut).left_out() for cut in cuts)
        if not is_whole and not scenario.learning:
            reason = f"under {quoted(protocol.kind)}, which reads `model_size` and `work_per_sample`; remove it"
            yield from _idle(workload, key, "split cuts", reason)
    elif not _describes_both(scenario):
        reason = "in split learning, whose costs are under `workload.split`; move it there"
        if not protocol.sends_both_halves:
            yield from _idle(workload, key, "model_size_bits extra_download_size_bits extra_upload_size_bits", reason)
        yield from _idle(workload, key, "update_size_bits work_per_sample memory_bits memory_per_sample_bits", reason)
    compression = scenario.learning and scenario.learning.compression
    if compression and not any(name.endswith(("_size", "split", "cuts")) for name in workload.plain()):
        reason = "on sizes that are counted, which follow the model's own number type; remove it"
        yield from _idle(compression, ("learning", "compression"), "number_size_bits", reason)
    if not workload.send_frozen:
        yield from _idle(workload, key, "frozen_size_bits", "while devices hold them; add `send_frozen: true`")
    for cut, costs in (workload.cuts or {}).items():
        after = (workload.split or SplitCosts()).over(costs)
        hidden = " ".join(name for name, value in costs if value != getattr(after, name))
        yield from _idle(costs, (*key, "cuts", cut), hidden, "beside `workload.split`, which holds at every cut")


def _of_local_work(scenario: Scenario) -> Mistakes:
    groups = scenario.devices
    if not (groups and _is_built_in(scenario.protocol)):
        return
    reason = "when every group of devices has its own; remove it"
    if all(group.epochs or group.steps for group in groups.values()):
        yield from _idle(scenario.workload, ("workload",), "epochs steps", reason)
    if isinstance(scenario.protocol, Splitting):
        for name, group in groups.items():
            reason = "in split learning, whose costs are under `workload.split`; remove it, and vary `speed`"
            yield from _idle(group, ("devices", name), "work_per_sample", reason)
    elif not scenario.needs_common_work:
        yield from _idle(scenario.workload, ("workload",), "work_per_sample", reason)


def _of_weighting(scenario: Scenario) -> Mistakes:
    protocol = scenario.protocol
    takes_one_at_a_time = getattr(protocol, "is_relay", False) or getattr(protocol, "buffer", None) == 1
    if scenario.learning and _is_built_in(protocol) and takes_one_at_a_time:
        reason = "when the protocol takes updates one at a time; remove it"
        yield from _idle(scenario.learning, ("learning",), "weighting", reason)


def _describes_both(scenario: Scenario) -> bool:
    """Return whether the whole model's costs are there for another protocol, beside those of split learning."""
    workload = scenario.workload
    is_whole = workload.model_size_bits is not None and workload.work_per_sample is not None
    return is_whole or bool(scenario.learning and (workload.split or workload.cuts))


def _of_protocol(scenario: Scenario) -> Mistakes:
    protocol = scenario.protocol
    key = ("protocol",)
    if protocol is None or not _is_built_in(protocol):
        return
    if not protocol.has_server:
        yield from _idle(protocol, key, "server", f"under {quoted(protocol.kind)}, which has none; remove it")
    has_deadline = getattr(protocol, "deadline_s", None) or getattr(protocol, "cloud_interval_s", None)
    if hasattr(protocol, "late") and not has_deadline:
        yield from _idle(protocol, key, "late", "without a `deadline`; add one, or remove this")
    if (getattr(protocol, "wait_for", None) or 0) > scenario.device_count:
        yield from _idle(protocol, key, "wait_for", f"with only {scenario.device_count:,} devices; lower it")
    has_bands = any(group.uplink == "radio" for group in scenario.devices.values())
    if type(protocol.allocate) is FinishTogether and not has_bands:
        yield from _idle(protocol, key, "allocate", "unless devices have `uplink: radio`")
    if isinstance(protocol.allocate, EnergyAllocator) and _is_built_in(protocol.allocate):
        yield from _of_energy_allocator(scenario, protocol.allocate, has_bands)
    if type(protocol.allocate) is HungarianBlocks and scenario.radio:
        may_be_cut_off = has_deadline or protocol.longest_round_s or protocol.allocate.energy_budget_j
        if not (scenario.radio.errors or scenario.radio.least_sinr or may_be_cut_off):
            reason = "when every update arrives on any block; add `radio.errors` or a `deadline`, or remove this"
            yield from _idle(protocol.allocate, (*key, "allocate"), "weigh", reason)
    if not scenario.has_memory:
        yield from _idle(protocol, key, "out_of_memory", "unless devices have a `memory`; add one, or remove this")
    yield from _of_cuts(scenario, protocol)


def _of_cuts(scenario: Scenario, protocol: Protocol) -> Mistakes:
    groups = scenario.devices
    if not isinstance(protocol, Splitting):
        reason = f"under {quoted(protocol.kind)}, which does not split the model; remove it"
    elif not (scenario.learning or scenario.workload.cuts):
        reason = "when `workload.split` holds at every cut; remove it, or give the costs by cut in `workload.cuts`"
        yield from _idle(protocol, ("protocol",), "cut choose_cut", reason)
    else:
        if all(group.cut for group in groups.values()):
            reason = "when every group of devices has its own `cut`; remove it"
            yield from _idle(protocol, ("protocol",), "cut choose_cut", reason)
        return
    for name, group in groups.items():
        yield from _idle(group, ("devices", name), "cut", reason)


def _of_energy_allocator(scenario: Scenario, allocator: EnergyAllocator, has_radios: bool) -> Mistakes:
    key = ("protocol", "allocate")
    has_clocks = any(isinstance(group.power.compute_w, DynamicPower) for group in scenario.devices.values())
    without_clocks = "unless devices have `power.compute: {capacitance: k}`"
    if not has_radios and not has_clocks:
        yield Mistake(key, f"has no effect {without_clocks}, or `uplink: radio`")
        return
    if not has_radios:
        yield from _idle(allocator, key, "bands powers min_power_w", "unless devices have `uplink: radio`")
    elif scenario.radio and scenario.radio.sharing != "frequency":
        yield from _idle(allocator, key, "bands", "without `radio.sharing: frequency`; remove it")
    if not has_clocks:
        yield from _idle(allocator, key, "clocks min_clock_hz", without_clocks)
    if allocator.powers == "full":
        yield from _idle(allocator, key, "min_power_w", "with `powers: full`; remove it")
    if allocator.clocks == "full":
        yield from _idle(allocator, key, "min_clock_hz", "with `clocks: full`; remove it")


def _of_edges(scenario: Scenario) -> Mistakes:
    """An edge on the other edges' way to the cloud, to which no device can report, was meant as a higher tier."""
    from ...des.network.topology import Topology

    protocol = scenario.protocol
    if not (isinstance(protocol, Hierarchical) and len(protocol.edges) > 1) or scenario.assigned_stations:
        return
    attached = {name for group in scenario.devices.values() for name in scenario.reached_nodes(group)}
    if attached.issuperset(protocol.edges):
        return
    topology = Topology(scenario.network, Streams.seeded(0))
    edges = topology.indices(protocol.edges)
    staffed = edges[topology.fewest_hops(edges)[topology.indices(attached)]]
    paths = topology.paths(sorted(set(staffed.tolist())), topology.index[protocol.server])
    above = {topology.ends(hop)[1] for path in paths for hop in path.hops}
    tiers = [name for name in protocol.edges if name in above and topology.index[name] not in staffed]
    if tiers:
        yield Mistake(
            ("protocol", "edges"),
            f"{listing(tiers)} would never aggregate: devices report to their nearest edge, and no edge reports "
            "to another. List the servers above the edges under `protocol.tiers`",
        )


def _of_tiers(scenario: Scenario) -> Mistakes:
    from ...des.network.topology import Topology

    protocol = scenario.protocol
    if not (isinstance(protocol, Hierarchical) and protocol.tiers):
        return
    topology = Topology(scenario.network, Streams.seeded(0))
    below = protocol.edges
    for index, tier in enumerate(protocol.tiers):
        reported_to = set(topology.fewest_hops(topology.indices(tier.nodes))[topology.indices(below)].tolist())
        unused = [name for position, name in enumerate(tier.nodes) if position not in reported_to]
        if unused:
            reason = "each server below reports to the one the fewest hops away, and to the first listed in a tie"
            problem = f"{listing(unused)} would never aggregate, as {reason}"
            yield Mistake(("protocol", "tiers", index, "nodes"), f"{problem}; change the links, or this list")
        below = tier.nodes


def _of_game(scenario: Scenario) -> Mistakes:
    game = scenario.game
    key = ("game",)
    if isinstance(game, RoundGame) and _is_built_in(game) and not game.data_weight:
        yield from _idle(game, key, "required_samples", "without a `data_weight`; add one, or remove this")
    if isinstance(game, CoalitionGame) and _is_built_in(game):
        if game.rule != "search":
            yield from _idle(game, key, "restarts", "without `rule: search`; remove it")
        if game.prices == "paper" or (game.prices is None and game.form == "printed"):
            yield from _idle(game, key, "participation", "on the paper's prices; use `prices: exact`, or remove it")
        if scenario.radio and not scenario.radio.fading:
            yield from _idle(game, key, "plan_on", "without `radio.fading`; remove it")
    if isinstance(game, SplitGame) and _is_built_in(game):
        if game.at_benchmark_cut:
            yield from _idle(game, key, "cut", f"under {quoted(game.policy)}, which plays `benchmark_cut`; remove it")
        else:
            yield from _idle(game, key, "benchmark_cut", "unless `policy` is `benchmark-3` or `benchmark-4`; remove it")

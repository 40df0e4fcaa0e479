"""Says who is stuck, and why."""

from collections import defaultdict

from ..core.arrays import Ints
from ..core.errors import listing, quoted
from ..core.units import Kind, approximately
from .federation import Federation
from .fleet import device_name

_MOST_CAUSES = 10


def explain_stall(federation: Federation, actors: Ints, crawling: bool) -> str:
    sim = federation.sim
    stuck: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for actor in actors[:10_000].tolist():
        step = sim.step_of(actor)
        # Those in a queue only wait for someone else, and background traffic holds nobody up.
        if not step.turn and actor not in sim.background:
            stuck[step.kind, _cause(federation, actor, crawling)].append(_name(federation, actor))
    where = f" in round {federation.round}" if federation.round else ""
    lines = [f"The run cannot finish: at {approximately(sim.now, Kind.TIME)}{where}, nothing can go on."]
    for (kind, cause), names in list(stuck.items())[:_MOST_CAUSES]:
        lines.append(f"{listing(names)} {'is' if len(names) == 1 else 'are'} stuck in step `{kind}`: {cause}.")
    return "\n".join(lines)


def _name(federation: Federation, actor: int) -> str:
    fleet = federation.fleet
    return device_name(*fleet.group_of(actor)) if actor < fleet.count else federation.other_actors[actor - fleet.count]


def _cause(federation: Federation, actor: int, crawling: bool) -> str:
    topology, fleet, way = federation.system.topology, federation.fleet, federation.sim.step_of(actor).way
    lane = way.lanes.entries[actor - way.first_actor]
    slowest = min(
        federation.transport.hops_of(lane["route"]), key=lambda h: topology.mean_rates_bps[h // 2], default=-1
    )
    fault = "is too low to end in reasonable time, for how often rates change" if crawling else "is zero"
    if slowest >= 0 and topology.mean_rates_bps[slowest // 2] <= lane["cap"]:
        source, target = map(quoted, topology.ends(slowest))
        rate = "is zero" if topology.mean_rates_bps[slowest // 2] == 0 else fault
        return f"the rate of the link from {source} to {target} (`network.links.{slowest // 2}.rate`) {rate}"
    if not way.limiter:
        return "the server's `speed` " + fault
    group = fleet.group_of(actor)[0]
    if way.limiter == "uplink" and fleet.has_radio[actor]:
        cell = topology.names[federation.transport.nodes[actor]]
        keys = f"`devices.{group}.radio_power`, `network.nodes.{cell}.bandwidth` and the distance"
        return f"the radio's rate to {quoted(cell)} {fault if not crawling else 'is zero or nearly so'}; check {keys}"
    return f"`devices.{group}.{way.limiter}` {'is zero' if lane['cap'] == 0 else fault}"

"""Processes that change the network while a protocol runs: link failures, and movement with handover."""

from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import count

import numpy as np

from ...core.arrays import Ints
from ..kernel.simulation import Process
from ..state import RunState


def fail_links(run: RunState) -> Process[None]:
    """Take links down and bring them back, as their `outages` say."""
    begun_less_ended: defaultdict[float, Counter[int]] = defaultdict(Counter)  # at each time, by link
    for number, link in enumerate(run.system.topology.network.links):
        for outage in link.outages or ():
            begun_less_ended[outage.start_s][number] += 1
            if outage.end_s is not None:
                begun_less_ended[outage.end_s][number] -= 1
    ongoing: Counter[int] = Counter()  # a link's outages may overlap
    down = run.transport.router.down
    for time_s, changes in sorted(begun_less_ended.items()):
        if time_s > 0:
            yield run.sim.alarm(time_s)
        ongoing.update(changes)
        run.transport.switch_links([link for link in changes if (ongoing[link] > 0) != (link in down)])


def move_devices(run: RunState, hand_over: Callable[[Ints, Ints], None]) -> Process[None]:
    """Move the devices and the stations at every `position_step`.

    Those with `attach: nearest` are handed over to the nearest base station, unless a game has assigned theirs. A
    handover takes no time, and has no hysteresis.
    """
    fleet = run.fleet
    places = run.places
    topology = run.system.topology
    movers = fleet.movers()
    node_movers = topology.movers()
    # A station that moves changes everyone's distance to it.
    moving = fleet.everyone if node_movers else np.concatenate([fleet.everyone[rows] for rows, _ in movers])
    seeks_nearest = (fleet.named_nodes[moving] < 0) & (not run.system.settings.assigned_stations)
    for step in count(1):
        yield from run.sim.tick(step * topology.network.position_step_s, may_unblock=True)
        for rows, mover in movers:
            places.move(rows, mover(run.sim.now))
        for node, mover in node_movers:
            places.move_node(node, mover(run.sim.now)[0])
        nodes = places.nodes[moving]
        if seeks_nearest.any():
            seekers_m = places.positions_m[moving[seeks_nearest]]
            nodes[seeks_nearest] = topology.nearest_stations(seekers_m, places.moved_nodes_m)
        run.ledger.handovers[moving] += nodes != places.nodes[moving]
        hand_over(moving, nodes)

"""What is settled before a hierarchical run: the time that slots can fill, and what the coalition game sees."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...channels.radio import spectral_efficiency
from ...core.arrays import Ints, time_for
from ...core.errors import StuckError, quoted
from ...core.units import Kind, approximately
from ...games.coalition.model import Cells

if TYPE_CHECKING:
    from ..system import System
    from .hierarchical import Hierarchical


@dataclass(frozen=True)
class Plan:
    """Each device's edge (-1 for none) and samples in an edge round, and each edge's rounds."""

    edge_of: Ints
    edge_rounds: Ints
    samples: Ints


@dataclass(frozen=True)
class Window:
    """A cloud interval is `backhaul_s` for the model to reach the edges, the slots, and `backhaul_s` to return."""

    backhaul_s: float
    length_s: float


def slotted_window(protocol: "Hierarchical", system: "System") -> Window:
    """Reserve what the slowest edge needs when all edges send at once, each link split evenly among them.

    Max-min sharing gives every edge at least that rate, so without other traffic no edge is late.
    """
    topology, bits, interval_s = system.topology, system.workload.model_size_bits, protocol.cloud_interval_s
    assert interval_s
    assert bits is not None
    paths = topology.paths(topology.indices(protocol.edges).tolist(), topology.index[protocol.server])
    senders = Counter(hop for path in paths for hop in path.hops)
    hop_s = {hop: float(time_for(bits * count, topology.mean_rates_bps[hop // 2])) for hop, count in senders.items()}
    times_s = [path.latency_s + max((hop_s[hop] for hop in path.hops), default=0.0) for path in paths]
    slowest = int(np.argmax(times_s))
    if 2 * times_s[slowest] >= interval_s:
        hop = max(paths[slowest].hops, key=hop_s.__getitem__)
        source, target = map(quoted, topology.ends(hop))
        needs = "for ever" if times_s[slowest] == np.inf else approximately(2 * times_s[slowest], Kind.TIME)
        raise StuckError(
            f"The run cannot finish: edge {quoted(protocol.edges[slowest])} needs {needs} to fetch and return the "
            f"model, which leaves no time for slots. Lengthen `protocol.cloud_interval`, or speed up the link from "
            f"{source} to {target} (`network.links.{hop // 2}`)."
        )
    return Window(times_s[slowest], interval_s - 2 * times_s[slowest])


def cells_seen_by_game(protocol: "Hierarchical", system: "System", interval_s: float, samples_per_unit: int) -> Cells:
    fleet, workload = system.fleet, system.workload
    assert workload.work_per_sample
    assert workload.model_size_bits
    work, kind = workload.work_per_sample
    received_w = system.received_w(fleet.everyone[:, None], system.topology.indices(protocol.edges))
    return Cells(
        efficiency=spectral_efficiency(received_w / system.radio.noise.value),
        units_per_s=fleet.speed(kind) / (work * workload.epochs * samples_per_unit),
        overhead_s=time_for(workload.model_size_bits, fleet.downlink.mean_bps) + 2 * fleet.latency_s,
        held_samples=fleet.samples,
        model_bits=workload.upload_bits,
        interval_s=interval_s,
    )

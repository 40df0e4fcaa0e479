"""Refuses at once a run whose steps would take days to play, or fill a disk."""

from ...core.arrays import Floats, Ints
from ...core.errors import refusal
from ..network.settings import Network
from ..program import State
from ..work.turns import Turn
from .settings import RoundSettings

MOST_STEPS = 10**11
MOST_LOGGED_STEPS = 5 * 10**9
MOST_PACKETS = 10**11
_MOST_LOGGED_SAMPLES = 2**31 - 1


def check_packets(network: Network, bits: float) -> None:
    tcp = network.tcp_in_use
    packets = bits / tcp.segment_bits if tcp and network.has_packets else 0.0
    if packets > MOST_PACKETS:
        problem = f"the run would send about {packets:.0e} packets, and the limit is {MOST_PACKETS:.0e}"
        raise refusal(("network", "model"), f"{problem}; send less, or use flows")


def check_steps(turn: Turn, settings: RoundSettings, network: Network, logged: bool) -> None:
    """Judge the run by one of its turns, as if every participant took one like the average in each round."""
    if not len(turn.holders):
        return
    turns = settings.most_turns(len(turn.holders))
    steps = 0.0
    rows = 0.0
    bits = 0.0
    last_times = None
    for step, times in turn.unrolled():
        if times is not last_times:  # the steps of one loop have theirs in common
            last_times = times
            taken = turns * _mean(times, turn.holders)
        steps += taken
        if network.has_packets and step.state in (State.TRANSMIT, State.RECEIVE):
            bits += turns * _mean(times * step.work, turn.holders)
        if logged and step.kind == "compute":  # the log has a row for each mini-batch
            rows += turns * _mean(times * turn.batching.in_all_epochs(turn.samples), turn.holders)
        else:
            rows += taken
    check_packets(network, bits)
    if steps > MOST_STEPS:
        problem = f"the run would have about {steps:.0e} steps, and the limit is {MOST_STEPS:.0e}"
        raise refusal(("protocol", "rounds"), f"{problem}; use fewer rounds, devices or mini-batches")
    if logged and turn.batching.epoch_samples(turn.samples).max() > _MOST_LOGGED_SAMPLES:
        raise refusal(("record",), f"the log holds {_MOST_LOGGED_SAMPLES:,} samples a turn; set `record: totals`")
    if logged and rows > MOST_LOGGED_STEPS:
        problem = f"the log would have about {rows:.0e} rows, and the limit is {MOST_LOGGED_STEPS:.0e}"
        raise refusal(("record",), f"{problem}; set `record: totals`")


def _mean(values: Floats, devices: Ints) -> float:
    return float(values[devices].sum()) / len(devices)

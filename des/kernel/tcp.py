"""The time that a new TCP connection loses before it runs at its share."""

from ...core.compiled import inline, inner
from .state import Row


@inner
def startup_s(bits: float, round_trip_s: float, rate_bps: float, window_bits: float) -> float:
    """Return one round trip for the handshake, and the idle part of each round trip of slow start.

    The window doubles until it covers a round trip at `rate_bps`, or holds the rest of the transfer.

    >>> startup_s(1e9, 0.25, 16.0, 1.0), startup_s(2.0, 0.25, 16.0, 1.0)
    (0.5625, 0.4375)
    """
    lost_s = round_trip_s
    while round_trip_s > 0 and window_bits < min(rate_bps * round_trip_s, bits):
        lost_s += round_trip_s - window_bits / rate_bps
        bits, window_bits = bits - window_bits, 2 * window_bits
    return lost_s


@inline
def on_the_wire(clock: Row, lane: Row, work: float, connects: bool) -> tuple[float, float]:
    """Return the work and the latency of a step on a lane, with what TCP adds if the lane has it."""
    if not lane.tcp_bps > 0:
        return work, lane.delay_s
    bits, rate_bps = work * clock.tcp_overhead, min(lane.tcp_bps, lane.cap)
    lost_s = startup_s(bits, 2 * lane.delay_s, rate_bps, clock.tcp_window_bits) if connects else 0.0
    return bits, lane.delay_s + lost_s

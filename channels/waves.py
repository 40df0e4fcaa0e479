"""Clarke's sum of waves, compiled. Only fading with a Doppler shift loads this."""

import math

import numpy as np

from ..core.arrays import Floats
from ..core.compiled import entry, inline
from ..core.streams import GOLDEN_GAMMA, Keys, mix

WAVES = 64  # the correlation of the power is then within 1/64 of Clarke's
_LINKS_AT_ONCE = 64  # few enough that what the loops work on stays in the processor's caches
# Taylor's series of the cosine and the sine, from the highest power. Up to pi / 4, they are exact to the last digit.
_COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in range(8, -1, -1))
_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(8, -1, -1))
_mix = inline(mix)


@entry
def add_up_waves(angles: Keys, phases: Keys, first_blocks: Floats, turns_per_block: float, parts: Floats) -> None:
    """Fill `parts[link, block]` with the amplitude's real and imaginary part, in consecutive blocks from each first.

    `angles` and `phases` are the keys of each link's streams. A wave that comes head on makes `turns_per_block`.
    The innermost loops go over links, so the processor takes several at once, and yet none affects another.
    """
    blocks = parts.shape[1]
    real = np.empty(_LINKS_AT_ONCE)
    imaginary = np.empty(_LINKS_AT_ONCE)
    step_real = np.empty(_LINKS_AT_ONCE)
    step_imaginary = np.empty(_LINKS_AT_ONCE)
    real_sums = np.empty((blocks, _LINKS_AT_ONCE))
    imaginary_sums = np.empty((blocks, _LINKS_AT_ONCE))
    for first in range(0, len(angles), _LINKS_AT_ONCE):
        links = min(_LINKS_AT_ONCE, len(angles) - first)
        own_angles = angles[first:]
        own_phases = phases[first:]
        own_blocks = first_blocks[first:]
        real_sums[:] = 0.0
        imaginary_sums[:] = 0.0
        for wave in range(WAVES):
            for link in range(links):
                cosine, _ = _phasor((wave + _uniform(own_angles[link], wave)) / (2 * WAVES))
                turns = turns_per_block * cosine
                real[link], imaginary[link] = _phasor(_uniform(own_phases[link], wave) + turns * own_blocks[link])
                step_real[link], step_imaginary[link] = _phasor(turns)
            for block in range(blocks):  # each is the one before, rotated
                for link in range(links):
                    x = real[link]
                    y = imaginary[link]
                    real_sums[block, link] += x
                    imaginary_sums[block, link] += y
                    real[link] = x * step_real[link] - y * step_imaginary[link]
                    imaginary[link] = x * step_imaginary[link] + y * step_real[link]
        for link in range(links):
            for block in range(blocks):
                parts[first + link, block, 0] = real_sums[block, link] / math.sqrt(WAVES)
                parts[first + link, block, 1] = imaginary_sums[block, link] / math.sqrt(WAVES)


@inline
def _uniform(key: Keys, counter: int) -> float:
    """Return `Streams.at(counter).uniform()`, for one stream."""
    bits = _mix(key + np.uint64(counter + 1) * GOLDEN_GAMMA) >> np.uint64(12)
    return (float(np.int64(bits)) + 0.5) * 2.0**-52


@inline
def _phasor(turns: float) -> tuple[float, float]:
    """Return the cosine and the sine of an angle in full turns. The library's take one angle at a time."""
    quarter = (turns - np.rint(turns)) * (np.pi / 2)
    square = quarter * quarter
    x = y = 0.0
    for power in range(len(_COSINE)):
        x = x * square + _COSINE[power]
        y = y * square + _SINE[power]
    y *= quarter
    for _ in range(2):  # squaring doubles the angle
        x, y = x * x - y * y, 2 * x * y
    return x, y

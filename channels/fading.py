"""Small-scale fading: a random power gain of mean 1 that holds for a block of time."""

import math
from abc import abstractmethod
from collections.abc import Iterable
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Floats, Ints
from ..core.errors import Mistake
from ..core.files.rate_logs import SHORTEST_STEP_S
from ..core.params import Params, setting
from ..core.readers import Quantity, Word
from ..core.registry import Registry
from ..core.streams import Streams
from ..core.units import Kind

Amplitudes = NDArray[np.complexfloating[Any, Any]]
COHERENCE = Word("run", "round", "ergodic", otherwise=Quantity(Kind.TIME, least=SHORTEST_STEP_S))
_DRAWS_FOR_A_QUANTILE = 200_000


class Fading(Params):
    """Block fading: time is cut into numbered blocks, and a link has one linear power gain in each.

    The gain is flat: it is the same over the whole band.
    """

    kind: str = ""
    coherence: Annotated[float | Literal["run", "round", "ergodic"], COHERENCE] = setting(
        about="How long a draw holds: a time such as `100 ms`, `round` or `run`. `ergodic` gives the mean rate instead."
    )

    @abstractmethod
    def gains(self, links: Streams, blocks: Ints) -> Floats:
        """Return the power gain of each link in each block. The two broadcast against each other."""

    def quantile(self, probability: float) -> float:
        """Return the gain that a link falls below with this probability. This default estimates it from draws."""
        return float(np.quantile(self._draws(), probability))

    def levels(self, count: int) -> Floats:
        """Return so many equally likely gains that stand for all. This default takes the means of sorted draws."""
        return np.array([part.mean() for part in np.array_split(np.sort(self._draws()), count)])

    def _draws(self) -> Floats:
        return self.gains(Streams.seeded(0).at(np.arange(_DRAWS_FOR_A_QUANTILE)), np.array(0))


FADINGS = Registry[Fading](Fading, default="rayleigh")


class _Scattered(Fading):
    """Fading by many scattered paths, whose sum is a complex Gaussian amplitude."""

    doppler_hz: Annotated[float, Quantity(Kind.FREQUENCY, "positive")] | None = setting(
        None, about="Speed times carrier over c. Draws then follow Clarke's correlation, and `coherence` is their step."
    )

    def conflicts(self) -> Iterable[Mistake]:
        if self.doppler_hz and isinstance(self.coherence, str):
            yield Mistake(("coherence",), "with `doppler` this is the time step; give a time well below 1 / doppler")

    def scattered(self, links: Streams, blocks: Ints) -> Amplitudes:
        """Return complex amplitudes of mean power 1. Without a Doppler shift, each block's is independent."""
        if self.doppler_hz:
            return _sum_of_waves(links, blocks, self.doppler_hz, float(self.coherence))
        draws = links.at(blocks)
        magnitudes = np.sqrt(draws.exponential())
        phases_turns = draws.named("phase").uniform()
        return np.asarray(magnitudes * np.exp(2j * np.pi * phases_turns))


def _sum_of_waves(links: Streams, blocks: Ints, doppler_hz: float, block_s: float) -> Amplitudes:
    """Return h(t) = sum of exp(2 pi i (phase + doppler cos(angle) t)) / sqrt(N), over N waves (Clarke, 1968).

    The angles are evenly spread, so that the correlation over a time t is J0(2 pi doppler t). Every link has the same
    Doppler shift, however its device moves.
    """
    from .waves import add_up_waves  # it needs numba, and checking a scenario does not

    shape = np.broadcast_shapes(links.keys.shape, np.shape(blocks))
    is_table = np.ndim(blocks) == 1 and len(blocks) > 1 and links.keys.shape[-1:] == (1,)  # a row for each link
    in_a_row = len(blocks) if is_table and np.all(np.diff(blocks) == 1) else 1
    keys, first_blocks = np.broadcast_arrays(links.keys, blocks[:1] if in_a_row > 1 else blocks)
    streams = Streams(keys.ravel())
    parts = np.empty((len(streams), in_a_row, 2))
    angles = streams.named("angle").keys
    phases = streams.named("phase").keys
    add_up_waves(angles, phases, first_blocks.astype(float).ravel(), doppler_hz * block_s, parts)
    return parts.view(complex).reshape(shape)


@FADINGS.register
class Rayleigh(_Scattered):
    """No direct path: a power gain of Exp(1), independent between links.

    The gain is |h|^2 for a complex Gaussian h of mean power 1, so it is below x with probability 1 - exp(-x).
    """

    kind: str = "rayleigh"

    def gains(self, links: Streams, blocks: Ints) -> Floats:
        if self.doppler_hz:
            return np.abs(self.scattered(links, blocks)) ** 2
        return links.at(blocks).exponential()

    def quantile(self, probability: float) -> float:
        return -math.log1p(-probability)


@FADINGS.register
class Rician(_Scattered):
    """A steady direct path beside the scattered ones.

    The gain is |sqrt(K) + h|^2 / (K + 1), with h as for Rayleigh and K the linear `k_factor`. The direct path has no
    Doppler shift.
    """

    kind: str = "rician"
    k_factor_db: Annotated[float, Quantity(Kind.DECIBELS, "any", most=100)] = setting(
        about="The direct path's power over the scattered, such as `6 dB`."
    )

    def gains(self, links: Streams, blocks: Ints) -> Floats:
        k_factor = 10 ** (self.k_factor_db / 10)
        amplitudes = math.sqrt(k_factor) + self.scattered(links, blocks)
        return np.asarray(np.abs(amplitudes) ** 2 / (k_factor + 1))

    def quantile(self, probability: float) -> float:
        return float(self._quantiles(np.array(probability)))

    def levels(self, count: int) -> Floats:
        return self._quantiles((np.arange(count) + 0.5) / count)

    def _quantiles(self, probabilities: Floats) -> Floats:
        """2 (K + 1) times the gain is noncentral chi-squared, with 2 degrees of freedom and noncentrality 2 K."""
        from scipy.special import chndtrix

        k_factor = 10 ** (self.k_factor_db / 10)
        return np.asarray(chndtrix(probabilities, 2, 2 * k_factor) / (2 * (k_factor + 1)))

"""A scenario's `radio` section, and the way from a distance to bits per second.

    gain       = 10^(-(path loss + shadowing) / 10) x fading
    sinr       = power x gain / (noise + interference)
    efficiency = min(log2(1 + sinr), max_efficiency), or 0 where sinr is below min_snr
    rate       = band x efficiency

Gains and SINRs are linear. The rate is Shannon's (1948). It takes interference for noise, and has no coding overhead.
"""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, get_args

import numpy as np

from ..core.arrays import Floats, Ints, time_for
from ..core.errors import Mistake
from ..core.params import Params, SectionOr, run_checks, setting
from ..core.readers import EitherQuantity, Number, Positive, Quantity, Switch, Word
from ..core.streams import Streams
from ..core.units import Kind, Measure
from .ergodic import ergodic_efficiency
from .fading import FADINGS, Fading
from .interference import LEVEL, FixedInterference, Noise
from .lost_updates import ERRORS, Errors
from .over_the_air import OverTheAir
from .path_loss import PATH_LOSSES, Heights, PathLoss
from .reuse import Reuse, ReuseReader

BLOCK_NUMBERS = 2**62  # blocks of fading are numbered modulo this, to fit an integer of 64 bits
_ROUNDING = 1e-12  # so that a value which is at a boundary but for rounding counts as having reached it
_SharingWord = Literal["frequency", "time", "turns", "over-the-air"]
_INTERFERENCE = SectionOr(FixedInterference, Word("cells", otherwise=LEVEL))
_LN_2 = float(np.log(2))
_NARROWEST_HZ = 1e-20
_WIDEST_HZ = 1e30
_BISECTIONS = 58  # from those two down to a float's last digits


def spectral_efficiency(snr: Floats) -> Floats:
    """Return log2(1 + snr) in bit/s/Hz, after Shannon (1948). Ignores coding overhead and interference.

    >>> spectral_efficiency(np.array([3.0])).round(12).tolist()
    [2.0]
    """
    return np.log1p(snr) / _LN_2


def noise_on(noise: Noise, band_hz: Floats | float) -> Floats | float:
    """Return the watts to divide a signal by. An empty band carries nothing, and counts as 1 Hz to have some."""
    return noise.on(np.where(band_hz > 0, band_hz, 1.0))


class Radio(Params):
    """The channel between a device and a base station."""

    path_loss: Annotated[PathLoss, PATH_LOSSES] = setting(
        about="Such as `{kind: log-distance, loss: 128.1 dB, at: 1 km, exponent: 3.76}`."
    )
    shadowing_db: Annotated[float, Quantity(Kind.DECIBELS, most=100)] = setting(
        "0 dB", about="The standard deviation of log-normal shadowing, drawn once for each device and cell."
    )
    fading: Annotated[Fading, FADINGS] | None = setting(None, about="Small-scale fading. Default: none.")
    noise: Annotated[Measure, EitherQuantity((Kind.DENSITY, Kind.POWER), "positive")] = setting(
        about="A density such as `-174 dBm/Hz`, or a total such as `-100 dBm` that applies whole to any band."
    )
    # Each word has a class in `des.radio.sharing`.
    sharing: Annotated[_SharingWord, Word(*get_args(_SharingWord))] = setting(
        "frequency",
        about="Equal bands for the devices at work in a cell, equal air time for current senders, "
        "one sender at a time, or all at once, for the air to add up their updates.",
    )
    barrier: Switch = setting(False, about="With `turns`: nobody in a cell uploads before all there have computed.")
    over_the_air: OverTheAir | None = setting(
        None, about="For `sharing: over-the-air`, where its defaults do not suit."
    )
    interference: Annotated[Literal["cells"] | Measure | FixedInterference, _INTERFERENCE] | None = setting(
        None,
        about="`cells`: from whoever is on the air in other cells. Or a fixed power or density, such as `-95 dBm`, or "
        "such levels by station or resource block.",
    )
    reuse: Annotated[Reuse, ReuseReader()] = setting(
        1, about="With `interference: cells`: a number of carriers, or the stations on each, such as `[[a, c], [b]]`."
    )
    interference_tolerance: Annotated[float, Number(most=0.1)] = setting(
        0.001, about="With `interference: cells` in a large network: the share by which an SINR may lag. 0 is exact."
    )
    errors: Annotated[Errors, ERRORS] | None = setting(None, about="Loses updates by their SINR. Default: none.")
    downlink: Annotated[Literal["unicast", "broadcast"], Word("unicast", "broadcast")] = setting(
        "unicast", about="For `downlink: radio`: a copy of the model for each device, or one at the worst one's rate."
    )
    max_efficiency: Positive | None = setting(None, about="The most bit/s that a hertz carries, such as `4.8`.")
    min_snr_db: Annotated[float, Quantity(Kind.DECIBELS, "any", most=1000)] | None = setting(
        None, about="Below this SINR, nothing gets through."
    )

    def conflicts(self) -> Iterable[Mistake]:
        return run_checks(self._check_blocks)

    def _check_blocks(self) -> Iterable[Mistake]:
        if self.sharing != "frequency" and self.blocks:
            yield Mistake(("interference", "blocks"), "divide the band, which needs `sharing: frequency`")

    def mean_gains(self, distance_m: Floats, links: Streams, heights: Heights | None = None) -> Floats:
        """Return each link's power gain from path loss and shadowing."""
        if heights:
            loss_db = self.path_loss.between_db(distance_m, heights, links)
        else:
            loss_db = self.path_loss.at_distance_db(distance_m, links)
        if self.shadowing_db:
            loss_db = loss_db + self.shadowing_db * links.named("shadowing").normal()
        return 10 ** (-np.maximum(loss_db, -1000) / 10)

    def faded(self, mean_gains: Floats, links: Streams, blocks: Ints) -> Floats:
        """Return the power gains in these blocks of fading."""
        return self.faded_by(mean_gains, self.fading_streams(links), blocks)

    def fading_streams(self, links: Streams) -> Streams:
        return links.named("fading") if self.fading else links

    def faded_by(self, mean_gains: Floats, fading_streams: Streams, blocks: Ints) -> Floats:
        """Like `faded`, for a caller that keeps the links' `fading_streams`."""
        if not self.fading or self.is_ergodic:
            return mean_gains
        return mean_gains * self.fading.gains(fading_streams, blocks)

    @property
    def is_ergodic(self) -> bool:
        """Whether no gain is drawn, and each rate is the mean over the fading."""
        return bool(self.fading and self.fading.coherence == "ergodic")

    def block_at(self, round_: int, time_s: float) -> int:
        """Return the block of fading that holds at a time in a round."""
        coherence = self.fading.coherence if self.fading else "run"
        if isinstance(coherence, str):
            return max(round_ - 1, 0) if coherence == "round" else 0
        return int(time_s * (1 + _ROUNDING) / coherence) % BLOCK_NUMBERS

    @property
    def analog(self) -> OverTheAir | None:
        """The settings of over-the-air aggregation, if that is how the uplink is shared."""
        return (self.over_the_air or OverTheAir.read({})) if self.sharing == "over-the-air" else None

    @property
    def blocks(self) -> Noise | None:
        """The interference on each resource block, where the uplink band is cut into such."""
        levels = self.interference.blocks if isinstance(self.interference, FixedInterference) else None
        return Noise.of_each(levels) if levels else None

    @property
    def cell_levels(self) -> list[Measure]:
        """The levels of fixed interference that hold in whole cells."""
        if isinstance(self.interference, FixedInterference):
            return list((self.interference.stations or {}).values())
        return [self.interference] if isinstance(self.interference, Measure) else []

    def noise_at(self, nodes: Sequence[str]) -> Noise:
        """Return the noise in each node's cell, with the fixed interference that is not a resource block's."""
        level = self.interference
        if isinstance(level, FixedInterference) and level.stations:
            return Noise.of(self.noise) + Noise.of_each([level.stations.get(node) for node in nodes])
        return Noise.of(self.noise) + Noise.of(level if isinstance(level, Measure) else None)

    def noise_w(self, band_hz: Floats | float) -> Floats | float:
        """Return the noise on a band, without interference: a density times the band, or a total whole."""
        return Noise.of(self.noise).on(band_hz)

    # Each of the next three takes the links' `noise`, with their interference. By default there is none.

    def efficiency(self, received_w: Floats, band_hz: Floats | float, noise: Noise | None = None) -> Floats:
        """Return the bit/s/Hz on a band."""
        sinr = received_w / noise_on(noise or Noise.of(self.noise), band_hz)
        efficiency = self._capped_efficiency(sinr)
        if self.min_snr_db is None or self.is_ergodic:
            return efficiency
        return efficiency * (sinr >= self.least_sinr)

    def rate_bps(self, received_w: Floats, band_hz: Floats, noise: Noise | None = None) -> Floats:
        return band_hz * self.efficiency(received_w, band_hz, noise)

    def band_for_hz(self, rate_bps: Floats, received_w: Floats, noise: Noise | None = None) -> Floats:
        """Return the least band that carries each rate; infinite where none does."""
        noise = noise or Noise.of(self.noise)
        if not np.count_nonzero(noise.density_w_per_hz):  # the efficiency is then the same on any band
            return time_for(rate_bps, self.efficiency(received_w, 1.0, noise))
        if self.is_ergodic:
            return self._searched_band_hz(rate_bps, received_w, noise)
        if np.count_nonzero(noise.total_w):
            band_hz = self._searched_band_hz(rate_bps, received_w, noise)
        else:
            snr = _snr_at_least_band(rate_bps, received_w, noise.density_w_per_hz)
            band_hz = time_for(rate_bps, self._capped_efficiency(snr))
            if self.min_snr_db is None:
                return band_hz
        with np.errstate(invalid="ignore"):  # an infinite band, in a cell whose noise has no density
            keeps_min_snr = noise.on(band_hz) <= time_for(received_w, self._min_snr)
        return np.where(keeps_min_snr, band_hz, np.inf)

    def _searched_band_hz(self, rate_bps: Floats, received_w: Floats, noise: Noise) -> Floats:
        """A total beside a density has no closed form. The rate rises with the band, so bisect its logarithm."""

        def carried_bps(band_hz: Floats) -> Floats:
            return band_hz * self._capped_efficiency(received_w / noise.on(band_hz))

        too_narrow_hz = np.full(np.broadcast(rate_bps, received_w).shape, _NARROWEST_HZ)
        wide_enough_hz = np.full_like(too_narrow_hz, _WIDEST_HZ)
        for _ in range(_BISECTIONS):
            band_hz = np.sqrt(too_narrow_hz * wide_enough_hz)
            is_enough = carried_bps(band_hz) >= rate_bps
            if self.is_ergodic and self.min_snr_db is not None:  # outages make the rate fall again, past a peak
                is_enough |= carried_bps(band_hz * (1 + 1e-6)) <= carried_bps(band_hz)
            too_narrow_hz = np.where(is_enough, too_narrow_hz, band_hz)
            wide_enough_hz = np.where(is_enough, band_hz, wide_enough_hz)
        return np.where(carried_bps(wide_enough_hz) >= rate_bps, wide_enough_hz * (rate_bps > 0), np.inf)

    @property
    def least_sinr(self) -> float:
        """The lowest SINR at which anything gets through."""
        return self._min_snr * (1 - _ROUNDING)

    def _capped_efficiency(self, snr: Floats) -> Floats:
        if self.fading and self.is_ergodic:
            return ergodic_efficiency(self.fading, snr, self._min_snr, self.max_efficiency or np.inf)
        efficiency = spectral_efficiency(snr)
        return np.minimum(efficiency, self.max_efficiency) if self.max_efficiency else efficiency

    @property
    def _min_snr(self) -> float:
        return 0.0 if self.min_snr_db is None else 10 ** (self.min_snr_db / 10)


def _snr_at_least_band(rate_bps: Floats, received_w: Floats, noise_w_per_hz: Floats | float) -> Floats:
    """Return the SNR on the band B that solves rate = B log2(1 + P / (N0 B)), or 0 where no band does.

    With u = 1 + snr and a = rate N0 ln 2 / P, that is ln u = a (u - 1). It has a root above 1 only for a below 1, which
    is u = -W(-a exp(-a)) / a on the lower branch of Lambert's W.
    """
    from scipy.special import lambertw

    a = np.asarray(np.maximum(time_for(rate_bps * _LN_2 * noise_w_per_hz, received_w), 1e-300))
    snr = np.zeros(np.shape(a))
    has_root = a < 1 - 1e-6
    a = a[has_root]
    snr[has_root] = -lambertw(-a * np.exp(-a), -1).real / a - 1
    return snr

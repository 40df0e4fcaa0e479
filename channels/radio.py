"""From distance to bits per second."""

from typing import Annotated, Literal

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.errors import quoted
from ..core.params import Params, setting
from ..core.readers import Context, EitherQuantity, Quantity, Word
from ..core.streams import Streams
from ..core.units import Kind, Measure
from .fading import FADINGS, Fading
from .path_loss import PATH_LOSSES, PathLoss


def spectral_efficiency(snr: Floats) -> Floats:
    """Return log2(1 + snr) in bit/s/Hz, after Shannon (1948). Ignores coding overhead and interference.

    >>> spectral_efficiency(np.array([3.0])).round(12).tolist()
    [2.0]
    """
    return np.log1p(snr) / np.log(2)  # type: ignore[no-any-return]


class _Spread(Quantity):
    def read(self, raw: object, context: Context) -> float:
        if (value_db := super().read(raw, context)) > 100:
            raise ValueError(f"{quoted(raw)} is too wide; the most is 100 dB, and 4 to 10 dB is usual")
        return value_db


class Radio(Params):
    """The channel between a device and a base station."""

    path_loss: Annotated[PathLoss, PATH_LOSSES] = setting(
        about="Such as `{kind: log-distance, loss: 128.1 dB, at: 1 km, exponent: 3.76}`."
    )
    shadowing_db: Annotated[float, _Spread(Kind.DECIBELS)] = setting(
        "0 dB", about="The standard deviation of log-normal shadowing, drawn once for each device and cell."
    )
    fading: Annotated[Fading, FADINGS] | None = setting(None, about="Small-scale fading. Default: none.")
    noise: Annotated[Measure, EitherQuantity((Kind.DENSITY, Kind.POWER), "positive")] = setting(
        about="A density such as `-174 dBm/Hz`, or a total such as `-100 dBm` that applies whole to any band."
    )
    sharing: Annotated[Literal["frequency", "time"], Word("frequency", "time")] = setting(
        "frequency", about="Equal fixed bands for a round's participants, or equal air time for current senders."
    )

    def mean_gains(self, distance_m: Floats, links: Streams) -> Floats:
        """Return each link's power gain from path loss and shadowing."""
        loss_db = self.path_loss.at_distance_db(distance_m)
        if self.shadowing_db:
            loss_db = loss_db + self.shadowing_db * links.named("shadowing").normal()
        return 10 ** (-np.maximum(loss_db, -1000) / 10)

    def faded(self, mean_gains: Floats, links: Streams, blocks: Ints) -> Floats:
        return mean_gains * self.fading.gains(links.named("fading"), blocks) if self.fading else mean_gains

    def rate_bps(self, received_w: Floats, band_hz: Floats) -> Floats:
        """Return B log2(1 + P / N), where a noise density is multiplied by the band B."""
        noise_w = self.noise.value * (np.where(band_hz > 0, band_hz, 1.0) if self.noise.kind is Kind.DENSITY else 1.0)
        return band_hz * spectral_efficiency(received_w / noise_w)

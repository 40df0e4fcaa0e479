"""Path loss and shadowing: the part of a radio channel that depends on where its ends stand."""

from abc import abstractmethod
from typing import Annotated

import numpy as np

from ..core.arrays import Floats
from ..core.params import Params, setting
from ..core.readers import Number, Quantity
from ..core.registry import Registry
from ..core.units import Kind


class PathLoss(Params):
    kind: str = ""

    @abstractmethod
    def at_distance_db(self, distance_m: Floats) -> Floats:
        """Return the mean loss at each distance."""


PATH_LOSSES = Registry[PathLoss](PathLoss)


@PATH_LOSSES.register
class LogDistance(PathLoss):
    """L(d) = loss + 10 n log10(d / at), also nearer than `at`. Leaves out antenna heights and walls."""

    kind: str = "log-distance"
    loss_db: Annotated[float, Quantity(Kind.DECIBELS)] = setting(about="The loss at distance `at`.")
    at_m: Annotated[float, Quantity(Kind.DISTANCE, "positive")] = setting(about="The reference distance.")
    exponent: Annotated[float, Number(most=10)] = setting(about="n: 2 in free space, 3 to 4 in a city.")
    min_distance_m: Annotated[float, Quantity(Kind.DISTANCE, least=1)] = setting(
        "1 m", about="Nearer devices count as this far away."
    )

    def at_distance_db(self, distance_m: Floats) -> Floats:
        return self.loss_db + 10 * self.exponent * np.log10(np.maximum(distance_m, self.min_distance_m) / self.at_m)

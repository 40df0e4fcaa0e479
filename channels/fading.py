"""Small-scale fading: a random power gain of mean 1 that holds for a block of time."""

from abc import abstractmethod
from typing import Annotated, Literal

from ..core.arrays import Floats, Ints
from ..core.params import Params, setting
from ..core.readers import Quantity, Word
from ..core.registry import Registry
from ..core.streams import Streams
from ..core.units import Kind
from .traces import SHORTEST_STEP_S

COHERENCE = Word("run", "round", otherwise=Quantity(Kind.TIME, least=SHORTEST_STEP_S))


class Fading(Params):
    kind: str = ""
    coherence: Annotated[float | Literal["run", "round"], COHERENCE] = setting(
        about="How long a draw holds: a time such as `100 ms`, `round` or `run`."
    )

    @abstractmethod
    def gains(self, links: Streams, blocks: Ints) -> Floats:
        """Return the power gain of each link in each block. The two broadcast against each other."""


FADINGS = Registry[Fading](Fading, default="rayleigh")


@FADINGS.register
class Rayleigh(Fading):
    """A Rayleigh amplitude, so a power gain of Exp(1), independent between links and blocks."""

    kind: str = "rayleigh"

    def gains(self, links: Streams, blocks: Ints) -> Floats:
        return links.at(blocks).exponential()

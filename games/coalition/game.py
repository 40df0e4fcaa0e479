"""The coalition game's settings. The defaults are fitted to the paper's text, which leaves most of them out."""

from collections.abc import Iterable
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from ...core.arrays import Ints
from ...core.errors import Mistake
from ...core.readers import Count, NotNegative, Number, Positive, Quantity, Word
from ...core.streams import Streams
from ...core.units import Kind
from ...core.values import Each, OneEach
from ..base import GAMES, Game
from .model import Cells, Coalitions

Rule = Literal["altruistic", "selfish", "pareto", "bandwidth-only"]


@GAMES.register
class CoalitionGame(Game):
    """Devices form a coalition at each edge, the band is divided among them, and the cloud prices the edges' work."""

    protocol: ClassVar[str] = "hierarchical"
    PER_EDGE: ClassVar[tuple[str, ...]] = ("unit_price", "fixed_reward", "congestion")
    kind: str = "coalition"
    rule: Annotated[Rule, Word("altruistic", "selfish", "pareto", "bandwidth-only")] = Field(
        "altruistic", description="When a device may switch edges."
    )
    total_bandwidth_hz: Annotated[float, Quantity(Kind.FREQUENCY, "positive")] = Field(
        description="B: the band that the game divides among the edges, such as `5 MHz`."
    )
    samples_per_unit: Count = Field(32, description="The samples in the paper's unit of data.")
    start: Annotated[Literal["best-offer", "random"], Word("best-offer", "random")] = Field(
        "best-offer", description="Each device starts where price times spectral efficiency is highest, or anywhere."
    )
    form: Annotated[Literal["repaired"], Word("repaired")] = Field("repaired", description="The mechanism's form.")
    plan_on: Annotated[Literal["current"], Word("current")] = Field("current", description="The gains it plans on.")
    unit_price: Annotated[Each[float], OneEach.of(Number("positive"))] = Field(
        {"choice": [8, 9, 10, 11, 12, 13, 14, 15]}, description="rho, per edge: its pay for a unit of improvement."
    )
    fixed_reward: Annotated[Each[float], OneEach.of(Number())] = Field(
        1, description="x, per edge: its pay to each member."
    )
    congestion: Annotated[Each[float], OneEach.of(Number())] = Field(
        {"uniform": [0.05, 0.15]}, description="alpha, per edge: a member's cost per (Mbit/s)^2 of the edge's traffic."
    )
    improvement_scale: Positive = Field(1, description="xi: the improvement from one unit of data.")
    loss_weight: Positive = Field(3, description="lambda: the weight of the bound on accuracy loss.")
    base_quality: NotNegative = Field(3, description="G: the quality with no loss.")
    cloud_weight: NotNegative = Field(2, description="beta in the cloud's benefit, beta sqrt(a Q / L + b).")
    cloud_scale: NotNegative = Field(1e10, description="a in the cloud's benefit.")
    cloud_offset: NotNegative = Field(1, description="b in the cloud's benefit.")

    def length_mistakes(self, edges: int) -> Iterable[Mistake]:
        for name in self.PER_EDGE:
            yield from (mistake.under("game", name) for mistake in getattr(self, name).length_mistakes(edges, "edges"))

    def decide(self, cells: Cells, edges: Streams, devices: Streams, fixed_rounds: Ints) -> Coalitions:
        """`fixed_rounds` is zero for each edge whose rounds the game chooses."""
        from .market import Market  # numba is slow to import, and checking a scenario does not need it

        market = Market(self, cells, edges, fixed_rounds)
        market.start(devices)
        converged = self.rule == "bandwidth-only" or market.settle(edges[:1].named("proposals").generator())
        return market.outcome(converged)

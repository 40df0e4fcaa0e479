"""The coalition game's settings. The defaults are fitted to the paper's text, which leaves most of them out."""

from collections.abc import Iterable
from typing import Annotated, ClassVar, Literal

from ...core.arrays import Ints
from ...core.errors import Mistake
from ...core.params import setting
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
    rule: Annotated[Rule, Word("altruistic", "selfish", "pareto", "bandwidth-only")] = setting(
        "altruistic", about="When a device may switch edges."
    )
    total_bandwidth_hz: Annotated[float, Quantity(Kind.FREQUENCY, "positive")] = setting(
        about="B: the band that the game divides among the edges, such as `5 MHz`."
    )
    samples_per_unit: Count = setting(32, about="The samples in the paper's unit of data.")
    start: Annotated[Literal["best-offer", "random"], Word("best-offer", "random")] = setting(
        "best-offer", about="Each device starts where price times spectral efficiency is highest, or anywhere."
    )
    form: Annotated[Literal["repaired"], Word("repaired")] = setting("repaired", about="The mechanism's form.")
    plan_on: Annotated[Literal["current"], Word("current")] = setting("current", about="The gains it plans on.")
    unit_price: Annotated[Each[float], OneEach.of(Number("positive"))] = setting(
        {"choice": [8, 9, 10, 11, 12, 13, 14, 15]}, about="rho, per edge: its pay for a unit of improvement."
    )
    fixed_reward: Annotated[Each[float], OneEach.of(Number())] = setting(
        1, about="x, per edge: its pay to each member."
    )
    congestion: Annotated[Each[float], OneEach.of(Number())] = setting(
        {"uniform": [0.05, 0.15]}, about="alpha, per edge: a member's cost per (Mbit/s)^2 of the edge's traffic."
    )
    improvement_scale: Positive = setting(1, about="xi: the improvement from one unit of data.")
    loss_weight: Positive = setting(3, about="lambda: the weight of the bound on accuracy loss.")
    base_quality: NotNegative = setting(3, about="G: the quality with no loss.")
    cloud_weight: NotNegative = setting(2, about="beta in the cloud's benefit, beta sqrt(a Q / L + b).")
    cloud_scale: NotNegative = setting(1e10, about="a in the cloud's benefit.")
    cloud_offset: NotNegative = setting(1, about="b in the cloud's benefit.")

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

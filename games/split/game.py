"""The split game's settings, and its Stackelberg equilibrium."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from ...core.arrays import Floats, Ints, round_down
from ...core.batching import Batching
from ...core.errors import Mistake, refusal
from ...core.params import Params, SectionOr, setting
from ...core.readers import NotNegative, Number, Positive, Quantity, Whole, Word
from ...core.units import Kind
from ..base import GAMES, Game
from .costs import PAPER_CUTS, Clients, Load, energy_line
from .owner import Owner, best_reward

_CUT = Whole(1, 1000)


class _Range(Params):
    min: float
    max: float

    def conflicts(self) -> Iterable[Mistake]:
        if self.min > self.max:
            yield Mistake(("min",), f"is above `max` ({self.max:g}); lower it")


class Rewards(_Range):
    min: Positive = setting(60, about="The least reward.")
    max: Positive = setting(1000, about="The greatest reward.")


class Cuts(_Range):
    min: Annotated[int, _CUT] = setting(about="The shallowest cut.")
    max: Annotated[int, _CUT] = setting(about="The deepest cut.")


@dataclass(frozen=True)
class Contract:
    """The owner's offer at one cut, and the clients' answer. `energy_j` is eq. 10, also for clients that give none."""

    cut: int
    reward: float
    owner_utility: float
    contributed: Floats
    payment: Floats
    energy_j: Floats
    client_utility_j: Floats
    considered: tuple["Contract", ...] = ()

    @property
    def samples(self) -> Ints:
        return round_down(self.contributed)

    def report(self) -> dict[str, Any]:
        return self._offer() | {
            "contributed_samples": self.contributed.tolist(),
            "samples": self.samples.tolist(),
            "payment": self.payment.tolist(),
            "energy_j": self.energy_j.tolist(),
            "client_utility": self.client_utility_j.tolist(),
        }

    def history(self) -> list[dict[str, Any]]:
        return [contract._offer() for contract in self.considered]

    def _offer(self) -> dict[str, Any]:
        total = float(self.contributed.sum())
        return {"reward": self.reward, "cut": self.cut, "owner_utility": self.owner_utility, "total_samples": total}


@GAMES.register
class SplitGame(Game):
    """The model's owner offers a reward and a cut, and clients compete for the reward with their data."""

    protocol: ClassVar[str] = "split"
    kind: str = "split-stackelberg"
    reward: Annotated[Rewards | float, SectionOr(Rewards, Number("positive"))] = setting(
        {"min": 60, "max": 1000}, about="R: the range that the owner chooses from, or a number that fixes it."
    )
    cut: Annotated[Cuts | int, SectionOr(Cuts, _CUT)] | None = setting(
        None, about="L_c: a range, or a number that fixes it. Default: every cut; 3 to 12 with `costs: paper`."
    )
    data_weight: NotNegative = setting(400, about="tau_1: what data is worth to the owner.")
    offload_weight: NotNegative = setting(600, about="tau_2: what it is worth that clients do the work.")
    required_samples: Positive = setting(2000, about="d_req: the data at which returns start to diminish.")
    baseline_utility_j: Annotated[float, Quantity(Kind.ENERGY, "any")] = setting(
        "0 J", about="S: what a client gains from using the model. It moves no decision."
    )
    costs: Annotated[Literal["counted", "paper"], Word("counted", "paper")] = setting(
        "counted", about="`counted` from the model or `workload`, or the `paper`'s regressions."
    )

    def conflicts(self) -> Iterable[Mistake]:
        if self.costs == "paper" and max(self.cuts(()), default=1) not in PAPER_CUTS:
            yield Mistake(
                ("cut",), f"the paper's network has cuts {PAPER_CUTS[0]} to {PAPER_CUTS[-1]}; stay within them"
            )

    def cuts(self, known: Sequence[int]) -> Sequence[int]:
        if self.cut is None:
            return PAPER_CUTS[2:] if self.costs == "paper" else known
        return [self.cut] if isinstance(self.cut, int) else range(self.cut.min, self.cut.max + 1)

    def decide(self, clients: Clients, loads: Sequence[Load], rounds: int, batching: Batching) -> Contract:
        """Return the best contract; in a tie, the one with the shallowest cut."""
        contracts = tuple(self.contract(clients, load, rounds, batching) for load in loads)
        best = max(contracts, key=lambda contract: contract.owner_utility)
        return replace(best, considered=contracts)

    def contract(self, clients: Clients, load: Load, rounds: int, batching: Batching) -> Contract:
        line = energy_line(clients, load, rounds, batching)
        playing = line.able & (clients.samples > 0)
        if playing.sum() < 2:
            raise refusal(("devices",), "the game needs two or more clients with samples, a speed and working links")
        cost, cap = (line.per_sample_j / clients.reward_value_j)[playing], clients.samples[playing]
        owner = Owner(self.data_weight, self.required_samples)
        bounds = (self.reward.min, self.reward.max) if isinstance(self.reward, Rewards) else (self.reward, self.reward)
        point = best_reward(owner, cost, cap, *bounds)
        contributed = np.zeros(len(playing))
        contributed[playing] = point.contributions(cost, cap)
        payment = point.reward * contributed / point.total
        energy_j = line.per_sample_j * contributed + line.fixed_j
        utility_j = clients.reward_value_j * payment - energy_j + self.baseline_utility_j
        owner_utility = owner.gain(point.total, point.reward) + self.offload_weight * load.offloaded
        return Contract(load.cut, point.reward, owner_utility, contributed, payment, energy_j, utility_j)

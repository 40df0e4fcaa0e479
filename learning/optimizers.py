"""The devices' optimisers."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from ..core.params import Params, setting
from ..core.readers import NotNegative, Number, pair
from ..core.registry import Registry

if TYPE_CHECKING:
    import torch

_DECAY = Number(most=0.999999)


class Optimizer(Params):
    name: str = ""
    weight_decay: NotNegative = setting(0, about="Adds this multiple of the weights to their gradient.")

    @abstractmethod
    def build(self, parameters: "Sequence[torch.Tensor]") -> "torch.optim.Optimizer": ...


OPTIMIZERS = Registry[Optimizer](Optimizer, "name", default="sgd")


@OPTIMIZERS.register
class Sgd(Optimizer):
    name: str = "sgd"
    lr: NotNegative = setting(0.05, about="The learning rate.")
    momentum: Annotated[float, _DECAY] = setting(0, about="The share of the last step that carries over.")

    def build(self, parameters: "Sequence[torch.Tensor]") -> "torch.optim.Optimizer":
        import torch

        return torch.optim.SGD(parameters, self.lr, self.momentum, weight_decay=self.weight_decay, foreach=True)


@OPTIMIZERS.register
class Adam(Optimizer):
    name: str = "adam"
    lr: NotNegative = setting(0.001, about="The learning rate.")
    betas: Annotated[tuple[float, float], pair(_DECAY, "[0.9, 0.999]")] = setting(
        [0.9, 0.999], about="The decay of the gradient's mean and of its square."
    )

    def build(self, parameters: "Sequence[torch.Tensor]") -> "torch.optim.Optimizer":
        import torch

        return torch.optim.Adam(parameters, self.lr, self.betas, weight_decay=self.weight_decay, foreach=True)

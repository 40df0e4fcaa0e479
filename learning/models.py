"""The models. Each is a sequence of blocks, and cut k leaves the first k blocks to the device."""

import math
from abc import abstractmethod
from collections.abc import Iterable
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated

from ..core.errors import Mistake
from ..core.params import Params, setting
from ..core.readers import ListOf, Number, Whole
from ..core.registry import Registry
from .data import Shape

if TYPE_CHECKING:
    from torch import nn

MOST_PARAMETERS = 10**9


class Model(Params):
    name: str = ""

    @property
    @abstractmethod
    def blocks(self) -> int:
        """The number of blocks. The last always stays with the server."""

    @abstractmethod
    def build(self, shape: Shape, classes: int) -> "nn.Sequential":
        """Return the model, with one child for each block."""

    def misfits(self, shape: Shape) -> Iterable[Mistake]:
        """Yield the reasons why the model cannot take images of this shape."""
        return ()


MODELS = Registry[Model](Model, "name")


def _dense_blocks(widths: tuple[int, ...]) -> "list[nn.Module]":
    from torch import nn

    blocks: list[nn.Module] = []
    for index, (inputs, outputs) in enumerate(pairwise(widths)):
        flatten, relu = [nn.Flatten()] * (index == 0), [nn.ReLU()] * (index < len(widths) - 2)
        blocks.append(nn.Sequential(*flatten, nn.Linear(inputs, outputs), *relu))
    return blocks


@MODELS.register
class Mlp(Model):
    """Dense layers with ReLU. Each layer is a block."""

    name: str = "mlp"
    hidden: Annotated[tuple[int, ...], ListOf(Whole(1, 10**6), "[200, 200]", shortest=0, longest=200)] = setting(
        [200, 200], about="The widths of the hidden layers."
    )

    @property
    def blocks(self) -> int:
        return len(self.hidden) + 1

    def build(self, shape: Shape, classes: int) -> "nn.Sequential":
        from torch import nn

        return nn.Sequential(*_dense_blocks((math.prod(shape), *self.hidden, classes)))

    def misfits(self, shape: Shape) -> Iterable[Mistake]:
        if sum(a * b for a, b in pairwise((math.prod(shape), *self.hidden))) > MOST_PARAMETERS:
            yield Mistake(("hidden",), f"gives more than {MOST_PARAMETERS:,} parameters; narrow the layers")


@MODELS.register
class LeNet(Model):
    """LeNet-5 with ReLU and max pooling: convolutions of 6 and 16 channels, then dense layers of 120 and 84."""

    name: str = "lenet"

    @property
    def blocks(self) -> int:
        return 5

    def build(self, shape: Shape, classes: int) -> "nn.Sequential":
        from torch import nn

        # As LeNet-5 did, small images are padded towards 32 x 32. Tiny ones need padding in both layers.
        channels, height, width = shape
        first, second = 2 * (min(height, width) < 32), 2 * (min(height, width) < 12)
        height, width = (((side + 2 * first - 4) // 2 + 2 * second - 4) // 2 for side in (height, width))
        return nn.Sequential(
            nn.Sequential(nn.Conv2d(channels, 6, 5, padding=first), nn.ReLU(), nn.MaxPool2d(2)),
            nn.Sequential(nn.Conv2d(6, 16, 5, padding=second), nn.ReLU(), nn.MaxPool2d(2)),
            *_dense_blocks((16 * height * width, 120, 84, classes)),
        )


@MODELS.register
class Cnn12(Model):
    """The split paper's network: twelve blocks of convolution, BatchNorm and ReLU, then a dense head.

    Every third block ends in max pooling. The stages have 128, 256, 512 and 1,024 channels, which reproduces the
    paper's Table II. The paper does not give the head's width, which is 512 here.
    """

    name: str = "cnn12"
    width: Annotated[float, Number("positive", most=4)] = setting(1, about="Multiplies the width of every layer.")
    dropout: Annotated[float, Number(most=0.99)] = setting(0.5, about="The share of the head's units to drop.")

    @property
    def blocks(self) -> int:
        return 13

    def build(self, shape: Shape, classes: int) -> "nn.Sequential":
        from torch import nn

        *stages, hidden = (max(1, round(self.width * full)) for full in (128, 256, 512, 1024, 512))
        channels = [shape[0], *(stage for stage in stages for _ in range(3))]
        blocks = [
            nn.Sequential(nn.Conv2d(a, b, 3, padding=1), nn.BatchNorm2d(b), nn.ReLU()) for a, b in pairwise(channels)
        ]
        for block in blocks[2::3]:
            block.append(nn.MaxPool2d(2, ceil_mode=True))  # so that images under 16 pixels keep one
        features = stages[-1] * math.prod(math.ceil(side / 16) for side in shape[1:])
        head = nn.Linear(features, hidden), nn.ReLU(), nn.Dropout(self.dropout), nn.Linear(hidden, classes)
        return nn.Sequential(*blocks, nn.Sequential(nn.Flatten(), *head))

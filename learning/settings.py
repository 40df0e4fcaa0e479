"""The `learning` section of a scenario. Nothing here imports torch."""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import Field

from ..core.errors import Mistake
from ..core.params import Params, knowable
from ..core.readers import Whole, Word
from .data import DATA_SETS, DataSet
from .models import MODELS, Model
from .optimizers import OPTIMIZERS, Optimizer
from .partitions import PARTITIONS, Partition


class Learning(Params):
    """What is trained on the timeline's schedule."""

    data: Annotated[DataSet, DATA_SETS] = Field(description="The data set, such as `{name: digits}`.")
    partition: Annotated[Partition, PARTITIONS] = Field("iid", description="How the data is dealt to the devices.")
    model: Annotated[Model, MODELS] = Field(description="The model, such as `{name: mlp, hidden: [200, 200]}`.")
    optimizer: Annotated[Optimizer, OPTIMIZERS] = Field(
        "sgd", description="The devices' optimiser. Its state starts afresh with each download."
    )
    evaluate_every: Annotated[int, Whole()] = Field(1, description="Rounds between tests; 0 for only at the end.")
    run_on: Annotated[Literal["auto", "cpu", "cuda"], Word("auto", "cpu", "cuda")] = Field(
        "auto", description="Where to train. It never affects simulated time."
    )
    precision: Annotated[Literal["float32", "float64"], Word("float32", "float64")] = Field(
        "float32", description="The arithmetic of training. Sizes are counted at 32 bits a number either way."
    )

    def conflicts(self) -> Iterable[Mistake]:
        return knowable(lambda: (m.under("model") for m in self.model.misfits(self.data.shape)))

"""The `learning` section of a scenario. Nothing here imports torch."""

from collections.abc import Iterable
from typing import Annotated, Literal

from ..core.errors import Mistake
from ..core.params import Params, knowable, setting
from ..core.readers import Whole, Word
from .data import DATA_SETS, DataSet
from .models import MODELS, Model
from .optimizers import OPTIMIZERS, Optimizer
from .partitions import PARTITIONS, Partition


class Learning(Params):
    """What is trained on the timeline's schedule."""

    data: Annotated[DataSet, DATA_SETS] = setting(about="The data set, such as `{name: digits}`.")
    partition: Annotated[Partition, PARTITIONS] = setting("iid", about="How the data is dealt to the devices.")
    model: Annotated[Model, MODELS] = setting(about="The model, such as `{name: mlp, hidden: [200, 200]}`.")
    optimizer: Annotated[Optimizer, OPTIMIZERS] = setting(
        "sgd", about="The devices' optimiser. Its state starts afresh with each download."
    )
    evaluate_every: Annotated[int, Whole()] = setting(1, about="Rounds between tests; 0 for only at the end.")
    run_on: Annotated[Literal["auto", "cpu", "cuda"], Word("auto", "cpu", "cuda")] = setting(
        "auto", about="Where to train. It never affects simulated time."
    )
    precision: Annotated[Literal["float32", "float64"], Word("float32", "float64")] = setting(
        "float32", about="The arithmetic of training. Sizes are counted at 32 bits a number either way."
    )

    @property
    def cuts(self) -> range:
        """The places where the model can be cut."""
        return range(1, self.model.blocks)

    def conflicts(self) -> Iterable[Mistake]:
        return knowable(lambda: (m.under("model") for m in self.model.misfits(self.data.shape)))

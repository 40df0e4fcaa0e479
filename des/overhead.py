"""Fixed costs: time that a device or a server spends whatever the amount of data, as on starting a process."""

from collections.abc import Iterable
from typing import Annotated

from ..core.errors import Mistake
from ..core.params import Params, run_checks, setting
from ..core.readers import Quantity, Seconds
from ..core.units import Kind
from ..core.values import Each, OneEach
from .variation import Variation

# The kinds of step in the log.
FIRST_ROUND = "first-round-overhead"
ROUND = "round-overhead"
BATCH = "batch-overhead"
UPDATE = "update-overhead"
SERVER_WAIT = "server-wait"  # of a device, in an asynchronous run
# The key under `overhead` that sets each.
KEY_OF_STEP = {FIRST_ROUND: "first_round", ROUND: "round", BATCH: "batch", UPDATE: "update"}

_Times = Annotated[Each[float], OneEach.of(Quantity(Kind.TIME))]
_NOTHING_VARIES = "has no effect, as `first_round` does not vary; add `round`, or remove this"


class DeviceOverhead(Params):
    """Before it trains, a device spends round + batch x its mini-batches, and in its first turn `first_round` more.

    These times do not follow its speed or its clock.
    """

    round_s: _Times | None = setting(None, about="Spent in each turn, between the download and the training.")
    first_round_s: _Times | None = setting(None, about="Spent on top of that, in the device's first turn.")
    batch_s: _Times | None = setting(None, about="Spent on each mini-batch, whatever its size.")
    variation: Variation | None = setting(None, about="How `round` and `batch` vary from round to round.")

    def conflicts(self) -> Iterable[Mistake]:
        if self.variation and not (self.round_s or self.batch_s):
            yield Mistake(("variation",), _NOTHING_VARIES)
        if self.variation:
            yield from (mistake.under("variation") for mistake in self.variation.misfits())


class ServerOverhead(Params):
    """An aggregation of n updates takes round + update x n, and a node's first one `first_round` more.

    It begins when the last update is in. A node does one at a time, and that does not use its `cores`.
    """

    round_s: Seconds | None = setting(None, about="Spent on each aggregation.")
    first_round_s: Seconds | None = setting(None, about="Spent on top of that, on the node's first aggregation.")
    update_s: Seconds | None = setting(None, about="Spent on each update that is aggregated.")
    variation: Variation | None = setting(None, about="How `round` and `update` vary from round to round.")

    def conflicts(self) -> Iterable[Mistake]:
        return run_checks(self._check_variation)

    def _check_variation(self) -> Iterable[Mistake]:
        if not self.variation:
            return
        if self.round_s is None and self.update_s is None:
            yield Mistake(("variation",), _NOTHING_VARIES)
        yield from (mistake.under("variation") for mistake in self.variation.misfits())
        if self.variation.together:
            yield Mistake(("variation", "together"), "is for a group of devices; remove it")
        for form in ("lognormal", "uniform"):
            width = getattr(self.variation, form)
            if width and width.form == "list":
                yield Mistake(("variation", form), "is for one node; give one number")

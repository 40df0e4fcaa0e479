"""What every protocol has."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated

from ...core.arrays import Floats, Ints
from ...core.errors import Key, Mistake
from ...core.params import Params, knowable, setting
from ...core.readers import Name, Whole
from ...core.registry import Registry
from ...core.units import Kind
from ...games.base import Decision
from ..devices import DeviceGroup
from ..selection import SELECTORS, Selector

if TYPE_CHECKING:
    from ..federation import Federation
    from ..setup import Setup
    from ..simulation import Process
    from ..system import System


class Protocol(Params):
    """Only `play` must be written. The defaults suit a protocol that trains a whole model on each device."""

    kind: str = ""
    server: Name = setting(about="The node that holds the global model.")
    rounds: Annotated[int, Whole(1, 10**7)] = setting(about="The number of global rounds.")
    select: Annotated[Selector, SELECTORS] | None = setting(None, about="Who takes part. Default: everyone.")

    @abstractmethod
    def play(self, federation: "Federation", decision: Decision | None) -> "Process[None]":
        """The server's process. The run ends when it does."""

    def decide(self, system: "System") -> Decision | None:
        """Tell the scenario's game what it needs to know, and return its decision."""
        return None

    def attachment(self, system: "System", decision: Decision | None) -> tuple[Ints, Floats]:
        """Return each device's node (-1 for none), and each node's band."""
        return system.fleet.nodes, system.bands_hz()

    def assigned_stations(self, setup: "Setup") -> Sequence[str]:
        """Return the base stations among which a game divides the devices, if one does."""
        return ()

    def cuts(self, setup: "Setup") -> Sequence[int]:
        """Return the places where the model may be cut."""
        return ()

    def costs_left_out(self, setup: "Setup") -> list[Key]:
        """Return the keys of `workload` that this protocol needs, and that must be counted from the model."""
        needed = ("model_size_bits", "work_per_sample")
        return [(setup.workload.key(name),) for name in needed if getattr(setup.workload, name) is None]

    def device_work(self, setup: "Setup") -> Iterable[Kind]:
        """Return the units of the work that devices do."""
        return [setup.workload.work_per_sample.kind if setup.workload.work_per_sample else Kind.FLOP]

    def conflicts_in(self, setup: "Setup") -> Iterable[Mistake]:
        """Yield what is wrong between this protocol and the rest of the scenario."""

        def check_reach(key: Key, group: DeviceGroup) -> Iterable[Mistake]:
            for name in () if self.assigned_stations(setup) else setup.reached_nodes(group):
                yield from setup.network.unreachable((*key, "attach"), name, self.server)

        yield from knowable(lambda: setup.network.unknown(("protocol", "server"), self.server))
        yield from setup.each_group(check_reach)


PROTOCOLS = Registry[Protocol](Protocol)

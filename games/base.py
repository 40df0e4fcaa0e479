"""What every game has."""

from typing import Any, ClassVar, Protocol

from ..core.params import Params
from ..core.registry import Registry


class Decision(Protocol):
    def report(self) -> dict[str, Any]:
        """Return the decision as JSON data. Its scalars also go into a run's summary."""

    def history(self) -> list[dict[str, Any]]:
        """Return the steps by which the game came to its decision."""


class Game(Params):
    """`protocol` is the kind of protocol that knows what to tell this game, and how to play its decision."""

    protocol: ClassVar[str]
    kind: str = ""


GAMES = Registry[Game](Game)

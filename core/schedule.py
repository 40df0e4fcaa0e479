"""The schedule: what the timeline tells a trainer, with the times left out."""

from dataclasses import dataclass
from typing import Literal, Protocol

from .arrays import Ints


@dataclass(frozen=True, eq=False)
class Version:
    """One state of the model. Version 0 is the initial one. A trainer frees a version that nothing refers to."""

    number: int


@dataclass(frozen=True)
class Split:
    """Where the model is cut, and how the server's half is trained.

    `copies`: one copy for each device, averaged at the end (SFLv1).
    `shared`: one for all, fed one batch at a time by the devices in `server_order` (SFLv2).
    `relay`: the devices take turns, each starting from the last one's model (relay SL).
    """

    cut: int
    server: Literal["copies", "shared", "relay"]
    server_order: Ints | None = None


@dataclass(frozen=True)
class Train:
    """Each device trains from `start` on its next `samples`; `result` is their average, weighted by samples."""

    start: Version
    devices: Ints
    samples: Ints
    result: Version
    split: Split | None = None


@dataclass(frozen=True)
class Average:
    """`result` is the weighted average of `parts`."""

    parts: tuple[Version, ...]
    weights: tuple[int, ...]
    result: Version


@dataclass(frozen=True)
class Publish:
    """`model` is the global model at the end of a round."""

    round: int
    model: Version


Record = Train | Average | Publish


class Trainer(Protocol):
    def follow(self, record: Record) -> None:
        """Take the next record. The work may be put off until its outcome is needed."""

"""Counter-based random numbers: a draw depends only on its seed, purpose, entity and counter.

So adding a device leaves the others' draws alone, and rival policies meet the same fading.
The mixing function is SplitMix64's (Steele, Lea and Flood, 2014).
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .arrays import Floats

Keys = NDArray[np.uint64]
GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_SHIFTS = (np.uint64(30), np.uint64(27), np.uint64(31))
_FACTORS = (np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB))


def mix(z: Keys) -> Keys:
    z = z ^ (z >> _SHIFTS[0])  # a new array, which the rest may change in place
    z *= _FACTORS[0]
    z ^= z >> _SHIFTS[1]
    z *= _FACTORS[1]
    z ^= z >> _SHIFTS[2]
    return z


def _hash(*labels: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(labels).encode(), digest_size=8).digest(), "little")


@lru_cache(1024, typed=True)
def _key_of(*labels: str) -> np.uint64:
    return np.uint64(_hash(*labels))


@dataclass(frozen=True)
class Streams:
    """An array of independent streams, each of which gives one draw or branches into more streams.

    >>> phones = Streams.seeded(7).named("phones")
    >>> bool(phones.at(np.arange(3)).uniform()[2] == phones.at(np.arange(100)).uniform()[2])
    True
    """

    keys: Keys
    entities: Keys | None = None  # the keys before any branching by purpose, for draws that purposes share

    @staticmethod
    def seeded(seed: int) -> "Streams":
        return Streams(np.array([_hash(seed)], np.uint64))

    @staticmethod
    def joined(parts: Iterable["Streams"]) -> "Streams":
        return Streams(np.concatenate([np.empty(0, np.uint64), *(part.keys for part in parts)]))

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: object) -> "Streams":
        entities = None if self.entities is None else self.entities[index]  # type: ignore[call-overload]
        return Streams(self.keys[index], entities)  # type: ignore[call-overload]

    def named(self, *labels: str) -> "Streams":
        """Branch by purpose or name."""
        return Streams(mix(self.keys ^ _key_of(*labels)), self.entities)

    def of_entities(self) -> "Streams":
        """Mark each stream as an entity's own, to which `shared` goes back."""
        return Streams(self.keys, self.keys)

    def shared(self, name: str) -> "Streams":
        """Return the entities' streams of this name, which are the same whatever purpose has branched off since."""
        return Streams(self.keys if self.entities is None else self.entities).named("shared", name)

    def each_named(self, names: Iterable[str]) -> "Streams":
        """Branch once for each name."""
        return Streams(mix(self.keys ^ np.array([_hash(name) for name in names], np.uint64)))

    def paired(self, others: "Streams") -> "Streams":
        """Return a stream for each pair of entities, such as a device and a cell."""
        return Streams(mix(self.keys ^ others.keys))

    def at(self, counters: ArrayLike) -> "Streams":
        """Branch by index, round or time block. The counters broadcast against the streams."""
        counters = np.asarray(counters)
        if counters.shape in ((), (1,)):  # as in every round, and then plain arithmetic is quicker
            step = (int(counters.item()) + 1) * int(GOLDEN_GAMMA) % 2**64
            return Streams(mix(self.keys + np.array([step], np.uint64)))
        steps = counters.astype(np.uint64) + np.uint64(1)
        return Streams(mix(self.keys + steps * GOLDEN_GAMMA))

    def uniform(self) -> Floats:
        """Return one draw a stream, strictly between 0 and 1."""
        draws = (self.keys >> np.uint64(12)).view(np.int64) + 0.5
        draws *= 2.0**-52
        return draws

    def exponential(self) -> Floats:
        return -np.log(self.uniform())

    def normal(self) -> Floats:
        """Return one standard normal draw a stream, by the Box-Muller transform."""
        radius: Floats = np.sqrt(2 * self.at(0).exponential())
        angle: Floats = 2 * np.pi * self.at(1).uniform()
        return np.asarray(radius * np.cos(angle))

    def generator(self) -> np.random.Generator:
        """Return a sequential generator for a single stream, for shuffles and the like."""
        return np.random.default_rng(self.keys.item())

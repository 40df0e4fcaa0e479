"""Which samples each device trains on next."""

import numpy as np

from ..core.arrays import Ints
from ..core.batching import Batching
from ..core.streams import Streams


class Feeds:
    """Each device goes on through its data from where it stopped, and shuffles its share anew for each epoch."""

    def __init__(self, rows: Ints, held: Ints, batching: Batching, streams: Streams) -> None:
        self._rows, self._held, self._batching, self._streams = rows, held, batching, streams.named("shuffle")
        self._starts = np.cumsum(held) - held
        self._consumed = np.zeros_like(held)

    def held_by(self, device: int) -> Ints:
        return self._rows[self._starts[device] :][: self._held[device]]

    def take(self, device: int, samples: int) -> tuple[Ints, list[int]]:
        """Return the rows of the device's next turn, all epochs in a row, and the size of each mini-batch."""
        consumed, epochs = self._consumed[device], self._batching.epochs
        self._consumed[device] += samples
        share = self._rows[self._starts[device] + (consumed + np.arange(samples)) % self._held[device]]
        lots = self._streams[device : device + 1].at(consumed).at(np.arange(epochs * samples)).keys
        return share[np.argsort(lots.reshape(epochs, samples))].ravel(), self._batching.sizes(samples) * epochs

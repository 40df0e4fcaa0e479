"""Finds the lowest of many values that keep changing, without a look at each."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...core.arrays import Ints

BLOCK = 256


class Minima:
    """A value for each device, in blocks that each know their lowest. Equal values go in device order.

    Complex values are ordered by their real parts, and then by their imaginary ones.
    """

    def __init__(self, count: int, highest: float | complex) -> None:
        self._blocks = np.full((-(-count // BLOCK), BLOCK), highest)
        self._values = self._blocks.reshape(-1)
        self._lowest = self._blocks[:, 0].copy()

    def put(self, device: int, value: float | complex) -> None:
        if self._values.item(device) != value:
            self._values[device] = value
            block = self._blocks[device // BLOCK]
            self._lowest[device // BLOCK] = block[block.argmin()]  # several times quicker than `min`

    def put_all(self, devices: Ints, values: ArrayLike) -> None:
        self._values[devices] = values
        blocks = np.flatnonzero(np.bincount(devices // BLOCK))
        self._lowest[blocks] = self._blocks[blocks, self._blocks[blocks].argmin(axis=1)]

    def lowest(self) -> Any:
        return self._lowest.item(self._lowest.argmin())

    def first(self) -> int:
        """Return the device with the lowest value."""
        block = int(self._lowest.argmin())
        return block * BLOCK + int(self._blocks[block].argmin())

    def firsts(self, count: int) -> Ints:
        """Return the first of each of so many blocks, the lowest ones."""
        blocks = np.argsort(self._lowest)[:count]
        return np.asarray(blocks * BLOCK + self._blocks[blocks].argmin(axis=1))

    def up_to(self, most: float | complex) -> Ints:
        """Return the devices whose values are no higher, in order."""
        blocks = (self._lowest <= most).nonzero()[0]
        rows, within = np.divmod((self._blocks[blocks] <= most).ravel().nonzero()[0], BLOCK)
        devices: NDArray[np.int64] = blocks[rows] * BLOCK + within
        return devices

"""The step log, which moves to a temporary file when it grows large."""

import tempfile
import weakref
from collections.abc import Iterator
from typing import IO

import numpy as np

from .pools import Array, as_bytes
from .state import LOG_ROW

MOST_IN_MEMORY_BYTES = 256 * 2**20
_ROWS_PER_READ = 1 << 18


class StepLog:
    """Yields its rows in chunks, at least one, in the order in which the steps ended."""

    def __init__(self) -> None:
        self._chunks: list[Array] = []
        self._held_bytes = self._filed_rows = 0
        self._file: IO[bytes] | None = None

    def append(self, rows: Array) -> None:
        self._chunks.append(as_bytes(rows).copy().view(LOG_ROW))
        self._held_bytes += rows.nbytes
        if self._held_bytes > MOST_IN_MEMORY_BYTES:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._file.seek(0, 2)
            self._file.writelines(chunk.tobytes() for chunk in self._chunks)
            self._filed_rows += sum(map(len, self._chunks))
            self._chunks, self._held_bytes = [], 0

    def __iter__(self) -> Iterator[Array]:
        for first in range(0, self._filed_rows, _ROWS_PER_READ):
            assert self._file
            self._file.seek(first * LOG_ROW.itemsize)
            yield np.frombuffer(self._file.read(_ROWS_PER_READ * LOG_ROW.itemsize), LOG_ROW)
        yield from self._chunks or [np.empty(0, LOG_ROW)]

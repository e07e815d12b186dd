"""The order of an epoch, and its batches."""

import operator
import resource
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from calotype import _core
from calotype._arrays import Array
from calotype._background import Background
from calotype._options import as_texts

# How far ahead of the batches the disk is asked to read.
_READ_AHEAD_BYTES = 64 << 20
# Handing a smaller batch to a thread takes longer than making it.
_LEAST_THREADED_BYTES = 2 << 20


def epoch_rows(
    count: int, seeds: tuple[int, int] | None, rank: int, world_size: int, drop_last: bool
) -> Array:
    """One rank's rows. Without seeds they are in order."""
    if not 0 <= operator.index(rank) < operator.index(world_size):
        raise ValueError(f"rank must be from 0 to world_size - 1, not {rank} of {world_size}")
    rows: Array = np.arange(count)
    if seeds is not None:
        words = np.array([operator.index(each) % 2**64 for each in seeds], "<u8").view("<u4")
        # NumPy promises this generator's numbers for good, so ranks agree whatever their versions.
        rows = np.random.RandomState(words).permutation(count)
    each = count // world_size if drop_last else -(-count // world_size)
    return np.resize(rows, each * world_size)[rank::world_size].copy()


class Batches:
    """One epoch of Dataset.batches(). It has a length, and may be gone through again."""

    def __init__(
        self,
        reader: _core.Reader,
        labels: Array,
        rows: Array,
        batch_size: int,
        drop_last: bool,
        options: Mapping[str, Any],
        stored_rows: Callable[[Array], Array] = np.asarray,
    ) -> None:
        self._size = operator.index(batch_size)
        if self._size < 1:
            raise ValueError(f"batch_size must be at least 1, not {batch_size}")
        self._reader = reader
        self._stored_rows = stored_rows
        self._labels = labels
        self._maker = _core.BatchMaker(reader, as_texts(options))
        self.rows = rows[: len(rows) - len(rows) % self._size] if drop_last else rows
        """The dataset's row numbers, in the order in which they come."""
        stored = reader.parts()[0][3]
        self._row_bytes = int(np.prod(stored.shape[1:])) * stored.dtype.itemsize
        self._reads = self._asked = 0
        self._cursor: Iterator[tuple[Array, Array]] | None = None

    def __len__(self) -> int:
        return -(-len(self.rows) // self._size)

    def _read_ahead(self, start: int) -> None:
        usage = resource.getrusage(resource.RUSAGE_SELF)
        reads, self._reads = self._reads, usage.ru_inblock + usage.ru_majflt
        # Asking for cached rows costs a tenth of their copy, so it stops while the disk is quiet.
        if start == 0 or reads != self._reads:
            end = start + self._size + max(_READ_AHEAD_BYTES // self._row_bytes, self._size)
            rows = self.rows[max(start, self._asked) if start else 0 : end]
            self._reader.prefetch(self._stored_rows(rows))
            self._asked = end

    def _make(self, number: int) -> tuple[Array, Array]:
        start = number * self._size
        # A call for each small row would cost more than the disk's own read-ahead saves.
        if self._row_bytes >= 16 << 10:
            self._read_ahead(start)
        rows = self.rows[start : start + self._size]
        return np.asarray(self._maker.make(self._stored_rows(rows))), self._labels[rows]

    def __iter__(self) -> Iterator[tuple[Array, Array]]:
        if len(self) < 2 or self._size * self._row_bytes < _LEAST_THREADED_BYTES:
            return map(self._make, range(len(self)))
        return self._made_ahead()

    def __next__(self) -> tuple[Array, Array]:
        self._cursor = self._cursor or iter(self)
        return next(self._cursor)

    def _made_ahead(self) -> Iterator[tuple[Array, Array]]:
        coming = Background(partial(self._make, 0))
        for number in range(1, len(self)):
            batch = coming.result()
            coming = Background(partial(self._make, number))
            yield batch
        yield coming.result()

"""The order of an epoch, and its batches."""

import operator
import resource
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from calotype import _core
from calotype._arrays import Array
from calotype._options import as_texts
from calotype._training.agreement import Agreement, compare, compare_sources
from calotype._training.ranks import Peers, place_among_ranks

# How far ahead of the batches the disk is asked to read.
_READ_AHEAD_BYTES = 64 << 20
# Handing a smaller batch to a thread takes longer than making it.
_LEAST_THREADED_BYTES = 2 << 20


@dataclass
class Order:
    """One epoch of so many rows. Without seeds they are in order."""

    count: int
    identity: int
    seeds: tuple[int, int] | None
    """The user's seed, and the epoch."""
    is_epoch_chosen: bool
    given_place: tuple[int | None, int | None]
    agreement: Agreement

    def rows(self, rank: int, world_size: int, drop_last: bool) -> Array:
        if not 0 <= rank < world_size:
            raise ValueError(f"rank must be from 0 to world_size - 1, not {rank} of {world_size}")
        rows: Array = np.arange(self.count)
        if self.seeds is not None:
            words = np.array([each % 2**64 for each in self.seeds], "<u8").view("<u4")
            # NumPy promises this generator's numbers for good, so ranks agree across its versions.
            rows = np.random.RandomState(words).permutation(self.count)
        each = self.count // world_size if drop_last else -(-self.count // world_size)
        return np.resize(rows, each * world_size)[rank::world_size].copy()

    def compare_with(self, peers: Peers, batch_size: int) -> None:
        name = f"rows/{batch_size}/{self.seeds is None}"
        compare_sources(peers, name, self.identity, self.identity.__eq__)
        if self.seeds is not None:
            seed, epoch = self.seeds
            key = self.agreement.key_of_pass(peers, name, epoch if self.is_epoch_chosen else None)
            compare(peers, key, {"call": epoch, "seed": seed})


class Batches:
    """One epoch of Dataset.batches(). It has a length, and may be gone through again."""

    def __init__(
        self,
        reader: _core.Reader,
        labels: Array,
        order: Order,
        batch_size: int,
        drop_last: bool,
        options: Mapping[str, Any],
        stored_rows: Callable[[Array], Array] = np.asarray,
    ) -> None:
        self._size = operator.index(batch_size)
        if self._size < 1:
            raise ValueError(f"batch_size must be at least 1, not {batch_size}")
        self._stored_rows = stored_rows
        self._labels = labels
        self._maker = _core.BatchMaker(reader, as_texts(options))
        self._order = order
        self._drops_last = drop_last
        self._place: tuple[int, int] | None = None
        self._rows = self.rows
        stored = reader.parts()[0][3]
        self._row_bytes = int(np.prod(stored.shape[1:])) * stored.dtype.itemsize
        self._reads = self._asked = 0
        self._cursor: Iterator[tuple[Array, Array]] | None = None

    @property
    def rows(self) -> Array:
        """The dataset's row numbers, in the order in which they come."""
        # The process group may start after this object was made.
        if (place := place_among_ranks(*self._order.given_place)) != self._place:
            rows = self._order.rows(*place, self._drops_last)
            self._rows = rows[: len(rows) - len(rows) % self._size] if self._drops_last else rows
            self._place = place
        return self._rows

    def __len__(self) -> int:
        return -(-len(self.rows) // self._size)

    def _rows_of(self, number: int) -> Array:
        return self._rows[number * self._size : (number + 1) * self._size]

    def _rows_to_read_ahead(self, start: int) -> Array | None:
        # A call for each small row would cost more than the disk's own read-ahead saves.
        if self._row_bytes < 16 << 10:
            return None
        usage = resource.getrusage(resource.RUSAGE_SELF)
        reads, self._reads = self._reads, usage.ru_inblock + usage.ru_majflt
        # Asking for cached rows costs a tenth of their copy, so it stops while the disk is quiet.
        if start and reads == self._reads:
            return None
        first = max(start, self._asked) if start else 0
        self._asked = start + self._size + max(_READ_AHEAD_BYTES // self._row_bytes, self._size)
        return self._stored_rows(self._rows[first : self._asked])

    def _asked_for(self, number: int) -> tuple[Array, Array | None]:
        ahead = self._rows_to_read_ahead(number * self._size)
        return self._stored_rows(self._rows_of(number)), ahead

    def __iter__(self) -> Iterator[tuple[Array, Array]]:
        is_small = len(self) < 2 or self._size * self._row_bytes < _LEAST_THREADED_BYTES
        numbers = range(len(self))
        images = (self._maker.make(*self._asked_for(k)) for k in numbers)
        labels = (self._labels[self._rows_of(k)] for k in numbers)
        batches = zip(
            map(np.asarray, images if is_small else self._made_ahead()), labels, strict=True
        )
        peers = Peers(*place_among_ranks(*self._order.given_place))
        # One rank may look at a first batch on its own.
        if len(self) > 1:
            yield next(batches)
        try:
            if peers:
                self._order.compare_with(peers, self._size)
            yield from batches
        finally:
            peers.leave()

    def __next__(self) -> tuple[Array, Array]:
        self._cursor = self._cursor or iter(self)
        return next(self._cursor)

    def _made_ahead(self) -> Iterator[_core.Tensor]:
        queue = None
        for number in range(len(self)):
            if queue is None or not queue.is_usable():
                queue = _core.BatchQueue(self._maker)
                queue.add(*self._asked_for(number))
            if number + 1 < len(self):
                queue.add(*self._asked_for(number + 1))
            yield queue.take()

"""Makes the batches of a pipeline that has Python steps, in worker processes or in this one."""

import itertools
import time
import traceback
import warnings
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from calotype import _core
from calotype._training.collating import Stacks
from calotype._training.finishing import Finisher, Made, Unreadable, builtin_like
from calotype._training.slots import Slot, Slots, Writer, unpack
from calotype._training.workers import Work, Workers
from calotype.errors import CalotypeWarning

# Longer tasks spare the caller's thread, and shorter ones spread a batch over more workers.
_TASK_SAMPLES = (2, 8)

SampleId = tuple[int, int]
"""A position and a seed."""


class _Raised(NamedTuple):
    kind: type[Exception]
    text: str


_Outcome = Made | _Raised | None
"""None for a file that could not be read. The sample of a Made is None if it does not pickle."""


@dataclass
class _Batch:
    number: int
    ids: list[SampleId]
    slot: Slot | None = None
    outcomes: dict[int, _Outcome] = field(default_factory=dict)


def _attempt(setup: _core.LoaderSetup, finisher: Finisher, sample: SampleId) -> Made | None:
    try:
        return finisher.make(*sample) if setup.loads(sample[0]) else None
    except Unreadable:
        return None


def _as_worker(setup: _core.LoaderSetup, finisher: Finisher) -> Work:
    _core.set_threads(1)
    finisher.begin()
    # The parent warns of a file, once for all the workers.
    warnings.simplefilter("ignore", CalotypeWarning)
    writer = Writer()

    def outcome_of(sample: SampleId, slot: int, row: int, rows: int) -> _Outcome:
        try:
            made = _attempt(setup, finisher, sample)
        except Exception as error:
            return _Raised(builtin_like(error), f"{error}\n\n{traceback.format_exc()}")
        return made and made._replace(sample=writer.store(made.sample, slot, row, rows))

    def work(task: Any, slot: int) -> Any:
        number, rows, samples = task
        finisher.foresee(position for _, (position, _) in samples)
        return number, {row: outcome_of(each, slot, row, rows) for row, each in samples}

    return work


class PythonFeed:
    """In place of the library's Feed, which still decides about skips and stand-ins.

    `count` takes the seconds that the caller waited, and then those of each stage.
    """

    def __init__(
        self,
        setup: _core.LoaderSetup,
        finisher: Finisher,
        workers: int,
        slots: Slots,
        count: Callable[[Sequence[float]], None],
    ) -> None:
        self._setup, self._finisher, self._slots, self._count = setup, finisher, slots, count
        self._feed = _core.Feed(setup, max(workers, 1))
        self._processes = workers
        self._workers = Workers(workers, lambda: _as_worker(setup, finisher)) if workers else None
        self._batches: deque[_Batch] = deque()
        self._numbers = itertools.count()

    def is_usable(self) -> bool:
        return self._feed.is_usable()

    def __del__(self) -> None:
        self.close()

    def close(self) -> None:
        if self._workers:
            self._workers.close()
        while self._batches:
            if slot := self._batches.pop().slot:
                slot.is_being_filled = False
        self._slots.trim()

    def has_room(self) -> bool:
        return self._feed.has_room() and len(self._batches) <= 2 * max(self._processes, 1)

    def add(self, request: _core.BatchRequest) -> None:
        self._feed.expect(request)
        ids = list(zip(request.positions(), request.seeds(), strict=True))
        self._batches.append(batch := _Batch(next(self._numbers), ids))
        if self._workers:
            batch.slot = self._slots.take()
            size = min(max(len(ids) // self._processes, _TASK_SAMPLES[0]), _TASK_SAMPLES[1])
            for first in range(0, len(ids), size):
                samples = list(enumerate(ids[first : first + size], first))
                self._workers.add((batch.number, len(ids), samples), batch.slot.descriptor)
        else:
            self._finisher.foresee(position for position, _ in ids)

    def take(self) -> tuple[_core.Tensor, list[int], list[Any], Stacks, list[int]]:
        """The positions, the seeds, the samples, their stacks, and what was newly skipped."""
        if not self.is_usable():
            raise RuntimeError("a pass cannot go on after a fork; start a new one")
        start, batch = time.perf_counter(), self._batches[0]
        outcomes, stacks = self._from_workers(batch) if self._workers else self._from_here(batch)
        self._batches.popleft()
        doubted = [k for k, made in enumerate(outcomes) if made is None or made.has_remark]
        positions, seeds, _, _, skipped = self._feed.settle(doubted)
        samples = [made and made.sample for made in outcomes]
        if doubted or not all(samples) or len(seeds) != len(samples):
            known = dict(zip(batch.ids, samples, strict=True))
            ids = zip(positions.numpy().tolist(), seeds, strict=True)
            with self._finisher.in_this_process():
                samples = [known.get(each) or self._finisher.make_or_raise(*each) for each in ids]
        seconds = zip(*(made.seconds for made in outcomes if made), strict=True)
        self._count([time.perf_counter() - start, *map(sum, seconds)])
        return positions, seeds, samples, stacks, skipped

    def _from_here(self, batch: _Batch) -> tuple[list[Made | None], Stacks]:
        with self._finisher.in_this_process():
            return [_attempt(self._setup, self._finisher, each) for each in batch.ids], Stacks()

    def _from_workers(self, batch: _Batch) -> tuple[list[Made | None], Stacks]:
        assert self._workers
        assert batch.slot
        while len(batch.outcomes) < len(batch.ids):
            for number, answered in self._workers.results():
                self._batches[number - batch.number].outcomes.update(answered)
        outcomes: list[Made | None] = []
        for row, sample in enumerate(batch.ids):
            if isinstance(outcome := batch.outcomes[row], _Raised):
                raise self._error_of(outcome, sample)
            outcomes.append(outcome)
        stored = {row: made for row, made in enumerate(outcomes) if made and made.sample}
        samples, stacks = unpack(batch.slot, [made.sample for made in stored.values()])
        for (row, made), sample in zip(stored.items(), samples, strict=True):
            outcomes[row] = Made(sample, made.has_remark, made.seconds)
        return outcomes, stacks

    def _error_of(self, raised: _Raised, sample: SampleId) -> Exception:
        """The same seed raises it again here, with its own class, and frames to debug."""
        with self._finisher.in_this_process():
            self._finisher.make_or_raise(*sample)
        return raised.kind(
            f"{raised.text}\nThe step raised this only in a worker process. If it cannot run in "
            "a fork, as with CUDA, pass num_workers=0"
        )

"""The batches that threads or worker processes are making ahead of their use."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from calotype import _core
from calotype._training.making import Maker, Samples

if TYPE_CHECKING:
    from calotype._training.python_feed import PythonFeed


def _arrays(tensors: Any, dtype: Any = None) -> Any:
    if isinstance(tensors, list):
        return [np.asarray(each.numpy(), dtype) for each in tensors]
    return tensors.numpy()


class Queue:
    """Workers have the user's objects as they were at the fork, so a queue serves them one pass."""

    def __init__(self, maker: Maker, may_fork: bool = True) -> None:
        self._maker = maker
        self._may_fork = may_fork
        self._feed: _core.Feed | PythonFeed | None = None
        self.requests: deque[_core.BatchRequest] = deque()

    def __reduce__(self) -> tuple[Any, ...]:
        return Queue, (self._maker, self._may_fork)

    def clear(self) -> None:
        """Ends the threads or the workers."""
        feed, self._feed = self._feed, None
        self.requests.clear()
        if feed is not None and not isinstance(feed, _core.Feed):
            feed.close()

    def start_with(self, requests: Sequence[_core.BatchRequest]) -> None:
        """Puts these first. What is queued stays if it agrees with them."""
        is_foreseen = all(
            (a.positions(), a.seeds(), a.least) == (b.positions(), b.seeds(), b.least)
            for a, b in zip(self.requests, requests, strict=False)
        )
        if self._feed is None or not (is_foreseen and self._feed.is_usable()):
            self.clear()
            if self._maker.steps.tail:
                self._feed = self._maker.python_feed(self._may_fork)
            else:
                self._feed = _core.Feed(self._maker.setup, _core.threads_of_rank())
        for request in requests[len(self.requests) :]:
            self._add(request)
        if isinstance(self._feed, _core.Feed):
            self._feed.start()

    def _add(self, request: _core.BatchRequest) -> None:
        assert self._feed
        self._feed.add(request)
        self.requests.append(request)

    def top_up(self, coming: Iterator[_core.BatchRequest]) -> None:
        assert self._feed
        while self._feed.has_room() and (request := next(coming, None)):
            self._add(request)

    def wind_down(self) -> None:
        """The threads end once they have made what is queued."""
        if isinstance(self._feed, _core.Feed):
            self._feed.wind_down()
        elif not self._may_fork:
            self.clear()

    def take(self) -> Samples:
        """The first request's."""
        assert self._feed
        if isinstance(self._feed, _core.Feed):
            positions, seeds, images, masks, skipped = self._feed.take()
            masks = [] if self._maker.masks is None else _arrays(masks, np.int64)
            images, stacks = _arrays(images), None
        else:
            positions, seeds, pairs, stacks, skipped = self._feed.take()
            images, masks = ([pair[k] for pair in pairs] for k in range(2))
        self.requests.popleft()
        self._maker.count_time()
        return Samples(self._maker, positions.numpy(), seeds, images, masks, skipped, stacks)

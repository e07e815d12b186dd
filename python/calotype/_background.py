"""One call on a thread of its own."""

import os
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

Result = TypeVar("Result")


class Background(Generic[Result]):
    """Unlike a Future, it works after the main thread has ended, and in a child after a fork."""

    def __init__(self, work: Callable[[], Result]) -> None:
        self._work = work
        self._results: list[Result] = []
        self._failure: BaseException | None = None
        self._process = os.getpid()
        self._done = threading.Event()
        try:
            threading.Thread(target=self._run).start()
        except RuntimeError:
            self._run()

    def _run(self) -> None:
        try:
            self._results.append(self._work())
        except BaseException as failure:
            self._failure = failure
        self._done.set()

    def wait(self, seconds: float | None = None) -> bool:
        return self._done.wait(seconds)

    def result(self) -> Result:
        """To be taken once."""
        if os.getpid() != self._process:
            return self._work()
        self.wait()
        if self._failure is not None:
            raise self._failure
        return self._results.pop()

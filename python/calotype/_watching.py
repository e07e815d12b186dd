"""Runs long work on a thread, so that this one can draw its progress and take Ctrl-C."""

import sys
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from calotype import _core
from calotype.errors import warn

Result = TypeVar("Result")


class ProgressBar:
    """One line that redraws itself, in a terminal or a notebook."""

    def __init__(self, noun: str, shown: bool | None) -> None:
        in_notebook = type(sys.stdout).__module__.startswith(("ipykernel.", "marimo."))
        # A notebook shows standard error as an alarm.
        self._file = sys.stdout if in_notebook else sys.stderr
        in_terminal = getattr(self._file, "isatty", bool)()
        self._shown = self._file is not None and (
            in_notebook or in_terminal if shown is None else shown
        )
        self._noun = noun
        self._start = time.monotonic()
        self._first: int | None = None
        self._width = 0

    def draw(self, done: int, total: int) -> None:
        if not self._shown or total == 0:
            return
        # What an earlier run did says nothing of the speed.
        if self._first is None:
            self._first, self._start = done, time.monotonic()
        line = f"[{'#' * (30 * done // total):<30}] {done}/{total} {self._noun}"
        if self._first < done < total:
            seconds = (time.monotonic() - self._start) * (total - done) / (done - self._first)
            line += f", {seconds:.0f} s left"
        print(f"\r{line:<{self._width}}", end="", file=self._file, flush=True)
        self._width = len(line)

    def end_line(self) -> None:
        if self._width:
            print(file=self._file, flush=True)
        self._width = 0


def _started(work: Callable[[], object]) -> threading.Event:
    """The event is set when the work ends."""
    done = threading.Event()

    def run() -> None:
        work()
        done.set()

    try:
        threading.Thread(target=run).start()
    except RuntimeError:
        # No thread starts once the main one has ended.
        run()
    return done


def watched(work: Callable[[_core.Watch], Result], bar: ProgressBar) -> Result:
    """Whatever interrupts it, the work has stopped by the time this returns or raises."""
    watch = _core.Watch()
    results: list[Result] = []
    failures: list[BaseException] = []

    def keep_outcome() -> None:
        try:
            results.append(work(watch))
        except BaseException as failure:
            failures.append(failure)

    done = None
    try:
        done = _started(keep_outcome)
        is_done = False
        while not is_done:
            is_done = done.wait(0.1)
            bar.draw(*watch.progress())
            for message in watch.take_warnings():
                bar.end_line()
                warn(message)
        if failures:
            raise failures.pop()
        return results.pop()
    finally:
        watch.interrupt()
        bar.end_line()
        if done:
            done.wait()

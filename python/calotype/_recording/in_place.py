"""Swaps the libraries' steps where they are, so that a loader runs the user's own objects."""

from types import FunctionType
from typing import Any

from calotype._members import reachable
from calotype._recording.classes import (
    SwappedFunction,
    is_library_step,
    original_class,
    swapped_class,
)
from calotype._recording.report import report_on
from calotype._recording.values import is_librarys


class SwapsInPlace:
    def __init__(self, steps: list[Any]) -> None:
        self._changes: list[tuple[Any, str, Any, Any]] = []
        for step in filter(is_library_step, reachable(steps)):
            if isinstance(step, FunctionType | SwappedFunction):
                continue
            kind: type = type(step)
            if kind is original_class(kind):
                self._changes.append((step, "__class__", kind, swapped_class(kind, None)))
            for name, member in vars(step).items() if is_librarys(kind) else ():
                if (swapped := SwappedFunction.of(member)) is not member:
                    self._changes.append((step, name, member, swapped))
        # This makes the checks of exactness once, and not in each worker of each pass.
        self.make()
        try:
            report_on(steps)
        finally:
            self.undo()

    def make(self) -> None:
        for step, name, _, swapped in self._changes:
            object.__setattr__(step, name, swapped)

    def undo(self) -> None:
        for step, name, original, _ in self._changes:
            object.__setattr__(step, name, original)

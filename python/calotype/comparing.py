"""Times the schedules of the kernels, or of your own generator, side by side."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from calotype import _core
from calotype._arrays import dtype_name
from calotype._options import Path, path_text, settings_of, sides
from calotype._watching import ProgressBar, watched
from calotype.errors import warn


class Comparison:
    """What compare() measured. It prints as the command's tables, and iterates over its results."""

    def __init__(self, forms: Sequence[str]) -> None:
        self.json, self.text, self.csv, self.svg, self.html = forms
        parsed = json.loads(self.json)
        self.machine: dict[str, Any] = parsed["machine"]
        self.results: list[dict[str, Any]] = parsed["results"]

    def __repr__(self) -> str:
        return self.text

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)


def _texts(given: Any, spell: Callable[[Any], str] = str) -> list[str]:
    if isinstance(given, str):
        return given.split(",")
    items = [] if given is None else given if isinstance(given, list) else [given]
    return [item if isinstance(item, str) else spell(item) for item in items]


def _extent(size: Any) -> str:
    if isinstance(size, tuple) and len(size) > 2:
        return "x".join(map(str, size))
    return "{}x{}".format(*sides(size)) if isinstance(size, tuple) else str(size)


def _names(given: Any, spell: Callable[[Any], str] = str) -> list[str]:
    return _texts(list(given) if isinstance(given, tuple) else given, spell)


def _subjects(given: Any) -> list[str]:
    return list(map(os.fsdecode, given if isinstance(given, list | tuple) else [given]))


def compare(
    *kernels: Path,
    size: Any = None,
    sweep: str | tuple[Any, Any, Any] | None = None,
    source: Any = None,
    dtype: Any = None,
    filter: str | Sequence[str] | None = None,
    schedule: str | Sequence[str] | None = None,
    images: Path | None = None,
    cache: str = "hot",
    seconds: float | None = None,
    threads: int | Sequence[int] = 0,
    progress: bool | None = None,
    generator: str | None = None,
    params: Mapping[str, Any] | None = None,
    inputs: Mapping[str, Any] | None = None,
    autoschedulers: bool = False,
    search: float | None = None,
    tolerance: float | None = None,
    timeout: float | None = None,
    must_run: Any = None,
    allow_races: bool = False,
    against: Path | None = None,
) -> Comparison:
    """As `calotype compare`, for "gather", "square", "average" and "resize", by default all four.

    A size is a number of elements, a tuple (width, height) or (width, height, channels), or a list
    of these. A sweep is "2^10:2^26:x2" or (start, stop, step).

    The path of a Halide generator may stand in for the kernels. Its code is run:
    `compare("blur.cpp", params={"tile": [8, 16]})`.
    """
    if cache not in ("hot", "cold"):
        raise ValueError(f"cache must be 'hot' or 'cold', not {cache!r}")
    if size is not None and sweep is not None:
        raise ValueError("give a size or a sweep, not both")
    counts = list(threads) if isinstance(threads, Sequence) else [threads]
    given = {
        "subjects": [word for each in kernels for word in _subjects(each)],
        "threads": [count for count in counts if count != 0],
        "generator": generator or "",
        "params": settings_of(params),
        "inputs": settings_of(inputs),
        "autoschedulers": bool(autoschedulers),
        "search": _texts(search),
        "tolerance": _texts(tolerance),
        "timeout": _texts(timeout),
        "must_run": _texts(must_run, _extent),
        "allow_races": bool(allow_races),
        "against": _subjects(against or ""),
        "python": [sys.executable],
        "size": _texts(size, _extent),
        "sweep": _texts(sweep, lambda steps: ":".join(map(str, steps))),
        "source": _texts(source, _extent),
        "dtype": _names(dtype, dtype_name),
        "filter": _names(filter),
        "schedule": _names(schedule),
        "seconds": _texts(seconds),
    }
    folder = None if images is None else path_text(images)
    *forms, complaint = watched(
        lambda watch: _core.compare(given, folder, cache == "cold", watch),
        ProgressBar("cases", progress),
    )
    if complaint:
        warn(complaint)
    return Comparison(forms)

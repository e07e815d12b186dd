"""Times the kernels' schedules side by side."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from calotype import _core
from calotype._arrays import dtype_name
from calotype._options import Path, path_text, sides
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
    return "{}x{}".format(*sides(size)) if isinstance(size, tuple) else str(size)


def _names(given: Any, spell: Callable[[Any], str] = str) -> list[str]:
    return _texts(list(given) if isinstance(given, tuple) else given, spell)


def compare(
    *kernels: str,
    size: Any = None,
    sweep: str | tuple[Any, Any, Any] | None = None,
    source: Any = None,
    dtype: Any = None,
    filter: str | Sequence[str] | None = None,
    schedule: str | Sequence[str] | None = None,
    images: Path | None = None,
    cache: str = "hot",
    seconds: float | None = None,
    threads: int = 0,
    progress: bool | None = None,
) -> Comparison:
    """As `calotype compare`, for "gather", "square", "average" and "resize", by default all four.

    A size is a number of elements, a tuple (width, height), or a list of these. A sweep is
    "2^10:2^26:x2" or (start, stop, step).
    """
    if cache not in ("hot", "cold"):
        raise ValueError(f"cache must be 'hot' or 'cold', not {cache!r}")
    if size is not None and sweep is not None:
        raise ValueError("give a size or a sweep, not both")
    given = {
        "kernels": [name for each in kernels for name in _names(each)],
        "size": _texts(size, _extent),
        "sweep": _texts(sweep, lambda steps: ":".join(map(str, steps))),
        "source": _texts(source, _extent),
        "dtype": _names(dtype, dtype_name),
        "filter": _names(filter),
        "schedule": _names(schedule),
        "seconds": _texts(seconds),
    }
    folder = None if images is None else path_text(images)
    comparison = Comparison(
        watched(
            lambda watch: _core.compare(given, folder, cache == "cold", threads, watch),
            ProgressBar("cases", progress),
        )
    )
    if not all(result["verified"] for result in comparison):
        warn("a schedule's output differs from the reference's; the results mark it")
    return comparison

"""Keyword options, turned into the command's text so that both parse them alike."""

import operator
import os
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from calotype import _core
from calotype._arrays import dtype_name
from calotype.errors import warn

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]


def is_path(given: Any) -> bool:
    return isinstance(given, str | bytes | os.PathLike)


def path_text(path: Path) -> str:
    text = os.fsdecode(path)
    if "\0" in text:
        raise ValueError(f"the path {text!r} has a null byte")
    return text


def absolute(path: Path) -> str:
    # Not abspath, which would read "link/.." wrongly.
    text = path_text(path)
    return text if os.path.isabs(text) else os.path.join(os.getcwd(), text)


def sides(size: Any) -> tuple[int, int]:
    """Of (width, height), or of one side of a square."""
    pair = size if hasattr(size, "__len__") and not isinstance(size, str) else (size, size)
    if len(pair) != 2:
        raise ValueError(f"a size is (width, height), not {size!r}")
    width, height = operator.index(pair[0]), operator.index(pair[1])
    if not (0 < width < 2**31 and 0 < height < 2**31):
        raise ValueError(f"a size must be at least 1 and under 2^31 a side, not {size!r}")
    return width, height


def _name(value: Any) -> str:
    raise TypeError(f"expected a name, not {value!r}")


def _whole(value: Any) -> str:
    return str(operator.index(value))


def _reals(value: Any) -> str:
    return ",".join(repr(float(each)) for each in np.ravel(value))


# How each option is spelled when it is not given as text. None is for one that is on or off.
_SPELLINGS: dict[str, Callable[[Any], str] | None] = {
    "size": lambda size: "{}x{}".format(*sides(size)),
    "shard": lambda shard: "/".join(map(_whole, shard)),
    "dtype": dtype_name,
    **dict.fromkeys(("preset", "filter", "fit", "color", "luma", "layout"), _name),
    **dict.fromkeys(("schedule", "format", "decoder"), _name),
    **dict.fromkeys(("pad_value", "max_pixels", "threads", "quality"), _whole),
    **dict.fromkeys(("scale", "mean", "std", "crop_pct"), _reals),
    **dict.fromkeys(("no_exif", "fast_decode", "strict", "dry_run")),
}
PREP_OPTIONS = frozenset(_SPELLINGS)
LOAD_OPTIONS = PREP_OPTIONS - {"shard", "format", "quality", "strict", "dry_run"}


def as_flags(options: Mapping[str, Any], allowed: Collection[str] = PREP_OPTIONS) -> dict[str, str]:
    flags = {}
    for key, value in options.items():
        if key not in allowed:
            raise TypeError(f"unknown option {key!r}; the options are {', '.join(sorted(allowed))}")
        spell = _SPELLINGS[key]
        if value is None or (spell is None and not value):
            continue
        try:
            text = value if isinstance(value, str) else spell(value) if spell else ""
        except TypeError as error:
            raise TypeError(f"{key}: {error}") from None
        flags["--" + key.replace("_", "-")] = text.encode(errors="backslashreplace").decode()
    return flags


def parse(options: Mapping[str, Any], allowed: Collection[str], recipe: Any) -> _core.Options:
    """`recipe` is None, a dataset, or a dataset's path."""
    if recipe is not None:
        if options.get("preset") is not None:
            raise ValueError("give a preset or a recipe, not both")
        recipe = recipe._reader if hasattr(recipe, "_reader") else path_text(recipe)
    watch = _core.Watch()
    parsed = _core.parse_options(as_flags(options, allowed), recipe, watch)
    for message in watch.take_warnings():
        warn(message)
    return parsed

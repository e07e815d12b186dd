"""Keyword options, turned into text so that the library parses them as it does the command's."""

import codecs
import contextlib
import json
import operator
import os
import textwrap
from collections.abc import Callable, Collection, Mapping, Set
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
        raise ValueError(f"the path {text[:200]!r} has a null byte")
    # A folder that is really called "~" stays what it is.
    if text.startswith("~") and not os.path.lexists(text.split(os.sep)[0]):
        return os.path.expanduser(text)
    return text


def absolute(path: Path) -> str:
    # Not abspath, which would read "link/.." wrongly.
    text = path_text(path)
    return text if os.path.isabs(text) else os.path.join(os.getcwd(), text)


def sides(size: Any) -> tuple[int, int]:
    """Of (width, height), or of one side of a square."""
    # The usual form goes first, since a thumbnail's resize would feel the other checks.
    if type(size) is tuple and len(size) == 2:
        width, height = size
        if type(width) is type(height) is int and 0 < width < 2**31 and 0 < height < 2**31:
            return size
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


def _names(values: Any) -> str:
    if isinstance(values, Set | Mapping):
        raise TypeError("expected a list of names, in the order of their numbers")
    names = [str(each) for each in values]
    return json.dumps(names) if names else ""


# How each type of option becomes text. A flag is on or off, and has no text.
_SPELLINGS: dict[str, Callable[[Any], str]] = {
    "flag": lambda _: "",
    "name": _name,
    "whole": _whole,
    "reals": _reals,
    "size": lambda size: "{}x{}".format(*sides(size)),
    "shard": lambda shard: "/".join(map(_whole, shard)),
    "dtype": dtype_name,
    "path": path_text,
    "column": _whole,
    "names": _names,
}
_TABLE = _core.option_table()
_TYPES = {name: kind for name, kind, _, _ in _TABLE}
PREP_OPTIONS = frozenset(_TYPES)
LOAD_OPTIONS = frozenset(name for name, _, _, for_load in _TABLE if for_load)


def list_options_in_help(function: Callable[..., Any], names: Collection[str]) -> None:
    """Adds each option's values and default to the function's docstring."""
    entries = [
        textwrap.fill(text, 96, initial_indent=f"      {name:<13}", subsequent_indent=" " * 19)
        for name, _, text, _ in _TABLE
        if name in names
    ]
    heading = "    Options, with their defaults in brackets. A size may also be (width, height):"
    function.__doc__ = "\n".join([(function.__doc__ or "").rstrip(), "", heading, *entries])


def as_texts(options: Mapping[str, Any], allowed: Collection[str] = PREP_OPTIONS) -> dict[str, str]:
    texts = {}
    for key, value in options.items():
        if key not in allowed:
            raise TypeError(f"unknown option {key!r}; the options are {', '.join(sorted(allowed))}")
        if value is None or (_TYPES[key] == "flag" and not value):
            continue
        try:
            is_text = isinstance(value, str) and _TYPES[key] != "path"
            text = value if is_text else _SPELLINGS[_TYPES[key]](value)
        except TypeError as error:
            raise TypeError(f"{key}: {error}") from None
        if key == "encoding":
            # Python has names of its own, such as "latin-1" and "euc_kr".
            with contextlib.suppress(LookupError):
                text = codecs.lookup(text).name.replace("_", "-").removesuffix("-sig")
        texts[key] = text.encode(errors="backslashreplace").decode()
    return texts


def _plain(value: Any) -> Any:
    """For JSON, of what a config in memory may hold."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def parse(options: Mapping[str, Any], allowed: Collection[str], recipe: Any) -> _core.Options:
    """`recipe` is None, a dataset, the path of a dataset or a config, or a config's dict."""
    if recipe is not None:
        if options.get("preset") is not None:
            raise ValueError("give a preset or a recipe, not both")
        config = recipe.to_dict() if hasattr(recipe, "to_dict") else recipe
        if isinstance(config, Mapping):
            text = json.dumps(dict(config), default=_plain, allow_nan=False)
            return _core.parse_config(as_texts(options, allowed), text)
        recipe = recipe._reader if hasattr(recipe, "_reader") else path_text(recipe)
    watch = _core.Watch()
    parsed = _core.parse_options(as_texts(options, allowed), recipe, watch)
    for message in watch.take_warnings():
        warn(message)
    return parsed


def settings_of(given: Mapping[str, Any] | None) -> list[str]:
    """As --param and --input take them."""

    def spell(value: Any) -> str:
        if isinstance(value, list | tuple | range):
            return ",".join(map(spell, value))
        return str(value).lower() if isinstance(value, bool) else str(value)

    return [f"{name}={spell(value)}" for name, value in (given or {}).items()]

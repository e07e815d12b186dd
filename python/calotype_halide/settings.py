"""Parses the values of --param and --input."""

import re
from collections.abc import Sequence

from calotype_halide.errors import WrongUsage

Params = tuple[tuple[str, str], ...]


def parse_grid(settings: Sequence[str]) -> dict[str, list[str]]:
    """Each setting is "tile=8,16", or several in one: "tile=8,16,unroll=2".

    A backslash before a comma keeps the comma in the value.
    """
    grid: dict[str, list[str]] = {}
    for setting in settings:
        if "=" not in setting.split(",")[0]:
            raise WrongUsage(f"a parameter is given as NAME=VALUE, not as {setting!r}")
        for escaped in re.split(r"(?<!\\),", setting):
            item = escaped.replace("\\,", ",")
            if "=" in item:
                name, _, item = map(str.strip, item.partition("="))
                if not re.fullmatch(r"[A-Za-z][\w.]*", name):
                    raise WrongUsage(f"{name!r} cannot be the name of a GeneratorParam")
                if name.split(".")[0] in ("target", "autoscheduler"):
                    raise WrongUsage(f"Calotype sets the parameter {name} itself")
            if not item.strip() or "=" in item:
                raise WrongUsage(
                    f"Halide takes no value that is empty or holds =, as in {setting!r}"
                )
            values = grid.setdefault(name, [])
            if item.strip() not in values:
                values.append(item.strip())
    return grid


def parse_params(settings: Sequence[str]) -> Params:
    grid = parse_grid(settings)
    for name, values in grid.items():
        if len(values) > 1:
            raise WrongUsage(f"the parameter {name} has several values, which only compare takes")
    return tuple((name, values[0]) for name, values in grid.items())


def spell(params: Params) -> list[str]:
    return [f"{name}={value}" for name, value in params]

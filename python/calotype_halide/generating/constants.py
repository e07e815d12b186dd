"""What --param bakes in."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from calotype_halide.errors import WrongUsage, check_choice

# The resize's methods that each filter may go by; see runtime/portable/resize_tables.cpp.
PILLOW = ("box", "bilinear", "hamming", "bicubic", "lanczos")
FILTER_METHODS = {
    "linear": {"nearest", "linear", "halve"},
    "nearest": {"nearest"},
    "cubic": {"nearest", "wide"},
    "area": {"nearest", "linear", "halve", "area"},
    "lanczos4": {"nearest", "wide"},
    "pil-nearest": {"nearest"},
    **{f"pil-{name}": {"nearest", "pillow"} for name in PILLOW},
}
NAMES = ("length", "vector_bytes", "unroll", "filter", "source_size", "size")
Sides = tuple[int, int]


@dataclass
class Constants:
    """0 or nothing leaves one open."""

    length: int = 0
    vector_bytes: int = 0
    unroll: int = 0
    filter: str = ""
    source_size: Sides = (0, 0)
    size: Sides = (0, 0)

    @property
    def bakes_resize(self) -> bool:
        return self.size != (0, 0)

    def sides(self) -> dict[str, int]:
        names = ("source_width", "source_height", "width", "height")
        return dict(zip(names, (*self.source_size, *self.size), strict=True))

    def for_generator(self, kernel: str, on_gpu: bool) -> dict[str, object]:
        return {
            name: getattr(self, name)
            for name in (["length"] if on_gpu else ["length", "vector_bytes", "unroll"])
            if getattr(self, name) and applies(name, kernel)
        }


def applies(name: str, kernel: str) -> bool:
    if name == "length":
        return kernel != "resize"
    if name == "unroll":
        return kernel not in ("gather", "resize")
    return name == "vector_bytes" or kernel == "resize"


def parse_number(name: str, text: str, most: int) -> int:
    found = re.fullmatch(r"([0-9]{1,10})(?:\^([0-9]{1,2}))?", text)
    value: int = int(found[1]) ** int(found[2] or 1) if found else 0
    if not 1 <= value <= most:
        raise WrongUsage(f"{name} must be a number from 1 to {most}, not {text!r}")
    return value


def parse_sides(name: str, text: str) -> Sides:
    first, cross, second = text.lower().partition("x")
    width = parse_number(f"each side of {name}", first, 1 << 24)
    height = parse_number(f"each side of {name}", second, 1 << 24) if cross else width
    if width * height >= 1 << 31:
        raise WrongUsage(f"{name} {text} is a picture of over 2 GiB")
    return width, height


def parse_constants(settings: Sequence[str], kernels: Collection[str]) -> Constants:
    constants = Constants()
    for setting in settings:
        name, _, text = setting.partition("=")
        check_choice(name, NAMES, "parameter")
        if not any(applies(name, kernel) for kernel in kernels):
            raise WrongUsage(f"the parameter {name} is not for {' or '.join(kernels)}")
        if name == "filter":
            check_choice(text, FILTER_METHODS, "filter")
            constants.filter = text
        elif name == "vector_bytes":
            check_choice(text, ("16", "32", "64"), "vector_bytes")
            constants.vector_bytes = int(text)
        elif name.endswith("size"):
            setattr(constants, name, parse_sides(name, text))
        else:
            setattr(constants, name, parse_number(name, text, 16 if name == "unroll" else 1 << 30))
    if (constants.source_size == (0, 0)) == constants.bakes_resize:
        raise WrongUsage("the parameters source_size and size go together")
    if constants.bakes_resize and not constants.filter:
        constants.filter = "linear"
    return constants

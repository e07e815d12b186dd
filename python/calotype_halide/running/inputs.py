"""The values of a pipeline's inputs: from --input, from the metadata, or seeded noise."""

import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from calotype_halide.errors import Failure, WrongUsage, check_choice
from calotype_halide.running.arguments import (
    HANDLE,
    Argument,
    Array,
    Range,
    Region,
    Type,
    extents_of,
    spell_sides,
)
from calotype_halide.running.buffers import Buffer, Shape, buffer_of, filled

#: For each name: its "text", and for an image the .npy files "gray" and "rgb" that it decodes to.
Given = Mapping[str, Mapping[str, str]]
#: Stands for the name of the input that gets the pictures of --images.
FIRST_BUFFER = "*"
OPAQUE = 255
UNUSUAL_VALUES = (
    *("extreme values", "negative values", "large values"),
    *("a white picture", "a black picture", "a gray picture"),
)


def noise(name: str, kind: Type, extents: Sequence[int]) -> Array:
    """Floats from 0 to 1. Wide integers stay below 256: Halide takes overflow for impossible."""
    generator = np.random.default_rng(zlib.crc32(name.encode()))
    shape, stored = tuple(extents)[::-1], kind.stored_as
    if kind.is_float:
        return kind.encode(generator.random(shape, np.float64 if kind.bits == 64 else np.float32)).T
    if kind.bits in (8, 16):
        count = int(np.prod(shape))
        words = generator.bit_generator.random_raw(count * stored.itemsize // 8 + 1)
        return words.view(stored)[:count].reshape(shape).T
    return generator.integers(0, 2 if kind.bits == 1 else 256, shape, np.uint8).astype(stored).T


def unusual(name: str, kind: Type, extents: Sequence[int], values: str) -> Array:
    """`values` is one of UNUSUAL_VALUES."""
    generator = np.random.default_rng(zlib.crc32(name.encode()))
    if kind.is_float or kind.bits == 1:
        least, most = 0, 1
    else:
        least, most = np.iinfo(kind.stored_as).min, np.iinfo(kind.stored_as).max
    shape = tuple(extents)[::-1]
    if values == "extreme values":
        both = kind.encode(np.array([least, most], float if kind.is_float else kind.stored_as))
        return np.asarray(both[generator.integers(0, 2, shape)]).T
    # A wide integer's extremes overflow in nearly any algorithm, so the rest stay smaller.
    least, most = (max(least, -(2**15)), min(most, 2**15)) if kind.bits > 16 else (least, most)
    low, high = {
        "negative values": (-1 if kind.is_float else least, most),
        "large values": (0, 255) if kind.is_float else (most - most // 8, most),
        "a black picture": (0, 0),
        "a gray picture": (most / 2, most / 2),
        "a white picture": (most, most),
    }[values]
    numbers = np.asarray(generator.uniform(low, high, shape))
    return kind.encode(numbers if kind.is_float else np.asarray(numbers.round())).T


def pixel_values(kind: Type) -> Array:
    """What each of an image's 256 levels becomes."""
    levels = np.arange(256)
    if kind.is_float:
        return kind.encode(levels / 255)
    return kind.encode(levels - 128 if str(kind) == "i8" else levels)


def parse_scalar(argument: Argument, text: str) -> float:
    kind = argument.type
    value: float
    try:
        if kind.bits == 1:
            value = {"true": 1, "false": 0, "1": 1, "0": 0}[text.strip().lower()]
        else:
            value = float(text) if kind.is_float else int(text)
    except (KeyError, ValueError):
        raise WrongUsage(f"--input {argument.name} takes a {kind}, not {text!r}") from None
    least, most = -np.inf, np.inf
    if not kind.is_float and kind.bits > 1:
        least, most = np.iinfo(kind.stored_as).min, np.iinfo(kind.stored_as).max
    least = least if argument.least is None else argument.least
    most = most if argument.most is None else argument.most
    # The limits of a float32 are rounded, so the value must be too.
    rounded = kind.decode(kind.encode(np.array([value]))).item() if kind.is_float else value
    if rounded < least or rounded > most:
        raise WrongUsage(f"--input {argument.name} must be from {least} to {most}, not {text}")
    return value


def load_array(argument: Argument, path: str) -> Array:
    try:
        array = np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        raise Failure(f"{path}: cannot be read as a .npy file: {error}") from None
    if array.ndim != argument.dimensions or array.size == 0:
        raise Failure(
            f"{path}: has the shape {array.shape}, but {argument.name} has {argument.dimensions} "
            "dimensions"
        )
    kind = argument.type
    if array.dtype.kind in "biuf":
        with np.errstate(all="ignore"):
            stored = kind.encode(np.array(array))
        if kind.is_float or np.array_equal(stored, array):
            return stored.T
    raise Failure(f"{path}: holds {array.dtype} values that do not fit {argument.name}, of {kind}")


def load_image(argument: Argument, forms: Mapping[str, str]) -> Array:
    if argument.dimensions not in (2, 3):
        raise WrongUsage(
            f"{argument.name} has {argument.dimensions} dimensions; an image has 2 or 3"
        )
    pixels = np.load(forms["rgb"] if argument.dimensions == 3 else forms["gray"]).swapaxes(0, 1)
    values: Array = pixel_values(argument.type)[pixels]
    return values if argument.dimensions == 3 else values[..., 0]


def with_estimates(arguments: Sequence[Argument], text: str) -> list[Argument]:
    """Adds the estimates that building/plugin/estimates.h found, where there are none."""
    entries = {name: numbers for name, *numbers in map(str.split, filter(None, text.split(";")))}
    outputs = [each for each in arguments if each.is_output]

    def completed(each: Argument) -> Argument:
        numbers = entries.get(f"#{outputs.index(each)}" if each.is_output else each.name, [])
        if not each.is_buffer and numbers and not each.has_estimate:
            value = float(numbers[0])
            return replace(each, usual=value if each.type.is_float else int(value))
        if not each.is_buffer or len(numbers) != 2 * each.dimensions:
            return each
        found = map(Range, map(int, numbers[::2]), map(int, numbers[1::2]))
        pairs = zip(each.estimates, found, strict=True)
        return replace(each, estimates=tuple(own or other for own, other in pairs))

    return list(map(completed, arguments))


@dataclass
class Inputs:
    scalars: dict[str, float] = field(default_factory=dict)
    #: Of the buffers that were given, whether by a file or only by a size.
    extents: dict[str, tuple[int, ...]] = field(default_factory=dict)
    files: dict[str, Buffer] = field(default_factory=dict)
    images: set[str] = field(default_factory=set)

    def is_table(self, name: str) -> bool:
        """A .npy file may hold the only values that make sense, so no check varies them."""
        return name in self.files and name not in self.images

    def values(self, argument: Argument, region: Region, values: str = "") -> Array:
        name, kind = argument.name, argument.type
        if values and not self.is_table(name):
            return unusual(name, kind, extents_of(region), values)
        if name not in self.files:
            return noise(name, kind, extents_of(region))
        window = np.array(self.files[name].window(region))
        if name in self.images and argument.dimensions == 3:
            window[:, :, 3:] = pixel_values(kind)[OPAQUE]
        return window

    def buffer(self, argument: Argument, shape: Shape) -> Buffer:
        return filled(shape, argument.type, self.values(argument, shape.region))

    def overshoots(self, name: str, region: Region, is_first: bool) -> bool:
        """Whether a file's edges must be repeated. That suits a picture, but not a table."""
        own = self.files[name].shape.region if name in self.files else region
        joined = tuple(map(Range.joined, own, region))
        is_border = all(a.extent < 1.5 * b.extent for a, b in zip(joined, own, strict=True))
        if joined != own and name not in self.images and not (is_first and is_border):
            raise Failure(
                f"the pipeline reads {spell_sides(joined)} of {name}, x first, and its file has "
                f"{spell_sides(own)}; a .npy file has x last"
            )
        return joined != own


def read_inputs(arguments: Sequence[Argument], given: Given) -> Inputs:
    inputs = Inputs()
    if FIRST_BUFFER in given:
        first = next((a.name for a in arguments if a.is_buffer and not a.is_output), None)
        if first is None or first in given:
            raise WrongUsage("--images needs a first buffer input that --input does not set")
        given = {first if name == FIRST_BUFFER else name: forms for name, forms in given.items()}
    for name in given:
        check_choice(name, [each.name for each in arguments if not each.is_output], "input")
    missing = []
    for each in arguments:
        forms: Any = given.get(each.name)
        if not each.is_buffer:
            value = parse_scalar(each, forms["text"]) if forms else each.usual
            inputs.scalars[each.name] = value or 0
            if value is None and each.type.code != HANDLE:
                missing.append(f"--input {each.name}=VALUE")
        elif forms and re.fullmatch(r"[1-9]\d*([xX][1-9]\d*)*", forms["text"]):
            inputs.extents[each.name] = tuple(map(int, forms["text"].lower().split("x")))
            if len(inputs.extents[each.name]) != each.dimensions:
                raise WrongUsage(f"--input {each.name} needs {each.dimensions} sides")
        elif forms:
            values = load_image(each, forms) if "rgb" in forms else load_array(each, forms["text"])
            inputs.files[each.name], inputs.extents[each.name] = buffer_of(values), values.shape
            if "rgb" in forms:
                inputs.images.add(each.name)
    if missing:
        raise WrongUsage(f"a scalar has no estimate and no default; give {' '.join(missing)}")
    return inputs

"""Memory for a pipeline's buffers, in the layout that the pipeline asks for."""

import itertools
import math
import mmap
import operator
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calotype_halide.running.arguments import Array, Range, Region, Type, extents_of


@dataclass(frozen=True)
class Shape:
    region: Region
    #: In elements.
    strides: tuple[int, ...]

    def bytes_of(self, kind: Type) -> int:
        steps = zip(self.region, self.strides, strict=True)
        last = sum((each.extent - 1) * stride for each, stride in steps)
        return max(last + 1, 1) * kind.stored_as.itemsize


def planar(region: Region) -> Shape:
    strides = itertools.accumulate(extents_of(region), operator.mul, initial=1)
    return Shape(region, tuple(strides)[:-1])


def laid_out_like(region: Region, answer: Shape) -> Shape:
    """`answer` is from a bounds query. It has the strides that the pipeline fixes, and planar
    ones for the rest. Those may be too short, as for the rows of an interleaved image."""
    free = [a == b for a, b in zip(answer.strides, planar(answer.region).strides, strict=True)]
    strides, needed = list(answer.strides), 1

    def place(d: int) -> int:
        return max(answer.strides[d], answer.strides[0]) if free[d] else answer.strides[d]

    # Any stride will do for an extent of 1.
    for d in sorted((d for d, each in enumerate(region) if each.extent > 1), key=place):
        if strides[d] < needed:
            # A stride that must be aligned comes back rounded down.
            unit = 1 if free[d] or strides[d] % 8 else math.gcd(strides[d], 128)
            strides[d] = -(-needed // unit) * unit
        needed = strides[d] * region[d].extent
    return Shape(region, tuple(strides))


@dataclass(frozen=True)
class Buffer:
    shape: Shape
    #: Its first axis is x.
    values: Array

    def window(self, region: Region) -> Array:
        """The values in `region`. Beyond the buffer, its edges repeat."""
        values = self.values
        for axis, (own, wanted) in enumerate(zip(self.shape.region, region, strict=True)):
            if own != wanted:
                places = np.arange(wanted.min, wanted.end) - own.min
                values = values.take(places, axis, mode="clip")
        return values


def buffer_of(values: Array) -> Buffer:
    return Buffer(planar(tuple(Range(0, extent) for extent in values.shape)), values)


def allocate(shape: Shape, kind: Type, memory: memoryview | None = None) -> Buffer:
    """On pages of its own unless `memory` is given. NumPy's arrays would get huge pages, which
    flatter a pipeline beside one that a C program calls."""
    pages = memory or memoryview(mmap.mmap(-1, shape.bytes_of(kind), mmap.MAP_PRIVATE))
    strides = [stride * kind.stored_as.itemsize for stride in shape.strides]
    return Buffer(shape, np.ndarray(extents_of(shape.region), kind.stored_as, pages, 0, strides))


def filled(shape: Shape, kind: Type, values: Array) -> Buffer:
    buffer = allocate(shape, kind)
    buffer.values[...] = values
    return buffer


def offsets_of(sizes: Sequence[int]) -> list[int]:
    """Where each starts, on a page of its own, and then the end."""
    whole_pages = (-(-size // mmap.PAGESIZE) * mmap.PAGESIZE for size in sizes)
    return list(itertools.accumulate(whole_pages, initial=0))

"""Buffers that show a stray access: between pages that nothing may touch, in unusual layouts."""

import ctypes as c
import mmap
from collections.abc import Mapping

import numpy as np

from calotype_halide.running.arguments import Argument
from calotype_halide.running.buffers import Shape, allocate, offsets_of
from calotype_halide.running.pipeline import Pipeline
from calotype_halide.running.sizing import MOST_CHANNELS

LEAST_REACH = 1 << 20
FILLER = 0xA5
#: Each is tried if the constraints refuse those before it.
PADDINGS = (
    "padded rows",
    "rows padded by whole vectors",
    "padded input rows",
    "padded output rows",
)
#: Most pipelines refuse these. One that takes them often has a specialization for them.
SPARSE_LAYOUTS = ("interleaved channels", "a stride in x")

protect = c.CDLL(None).mprotect
protect.argtypes = (c.c_void_p, c.c_size_t, c.c_int)


class CGuarded(c.Structure):
    _fields_ = (
        *(("name", c.c_char_p), ("start", c.c_void_p), ("end", c.c_void_p)),
        ("reach", c.c_int64),
    )


def padded(shape: Shape, spare: int) -> Shape:
    """The channels of a pixel stay together."""
    strides, needed, has_rows = list(shape.strides), 1, False
    for d in sorted(range(len(strides)), key=strides.__getitem__):
        if has_rows:
            strides[d] = max(strides[d], needed) + spare
        needed = strides[d] * shape.region[d].extent
        has_rows |= shape.region[d].extent > MOST_CHANNELS
    return Shape(shape.region, tuple(strides))


def laid_out(shape: Shape, layout: str, argument: Argument, number: int) -> Shape:
    """`layout` is empty, or one of those above. Each `number` gets other padding."""
    extents = [each.extent for each in shape.region]
    if layout == "interleaved channels" and len(extents) == 3 and extents[2] <= MOST_CHANNELS:
        return Shape(shape.region, (extents[2], extents[2] * extents[0], 1))
    if layout == "a stride in x":
        return Shape(shape.region, tuple(2 * each for each in shape.strides))
    if layout in PADDINGS and ("input" if argument.is_output else "output") not in layout:
        return padded(shape, 128 * (number + 1) if "vectors" in layout else 2 * number + 3)
    return shape


class GuardedBuffer:
    """A guard page can touch only one end of a buffer, unless it fills whole pages."""

    def __init__(self, shape: Shape, argument: Argument, at_end: bool, alignment: int) -> None:
        size = shape.bytes_of(argument.type)
        room = offsets_of([size])[-1]
        reach = max(room, LEAST_REACH)
        memory = np.frombuffer(mmap.mmap(-1, room + 2 * reach, mmap.MAP_PRIVATE), np.uint8)
        for guard in (0, reach + room):
            if protect(memory.ctypes.data + guard, reach, 0) != 0:
                raise MemoryError
        start = reach + (room - size) // alignment * alignment * at_end
        self._bytes = memory[start : start + size]
        self.buffer = allocate(shape, argument.type, self._bytes.data)
        self._has_gaps = self.buffer.values.nbytes < size
        if self._has_gaps:
            self._bytes[:] = FILLER
        address = self._bytes.ctypes.data
        self.raw = CGuarded(argument.name.encode(), address, address + size, reach)

    def has_written_gaps(self) -> bool:
        """It overwrites the values."""
        if not self._has_gaps:
            return False
        values = self.buffer.values
        values.view(f"u{values.itemsize}")[...] = int.from_bytes(
            bytes([FILLER] * values.itemsize), "little"
        )
        return bool((self._bytes != FILLER).any())


def watch(pipeline: Pipeline, buffers: Mapping[str, GuardedBuffer]) -> object:
    """The result must be kept for as long as the buffers are in use."""
    table = (CGuarded * len(buffers))(*(each.raw for each in buffers.values()))
    pipeline.harness.calotype_guard(table, len(table))
    return table

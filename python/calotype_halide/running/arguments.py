"""A pipeline's arguments, as its metadata describes them; see HalideRuntime.h."""

import ctypes as c
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
INT, UINT, FLOAT, HANDLE, BFLOAT = range(5)


class Range(NamedTuple):
    min: int
    extent: int

    @property
    def end(self) -> int:
        return self.min + self.extent

    def joined(self, other: "Range") -> "Range":
        first = min(self.min, other.min)
        return Range(first, max(self.end, other.end) - first)


#: In Halide's order: x first.
Region = tuple[Range, ...]


def extents_of(region: Region) -> tuple[int, ...]:
    return tuple(each.extent for each in region)


def spell_sides(region: Region) -> str:
    return "x".join(map(str, extents_of(region))) or "one element"


@dataclass(frozen=True)
class Type:
    code: int
    bits: int

    def __str__(self) -> str:
        return "bool" if self.bits == 1 else ("i", "u", "f", "p", "bf")[self.code] + str(self.bits)

    @property
    def is_float(self) -> bool:
        return self.code in (FLOAT, BFLOAT)

    @property
    def stored_as(self) -> np.dtype[Any]:
        """NumPy has no bfloat16, so it holds the bits."""
        return np.dtype("?" if self.bits == 1 else f"{'iufuu'[self.code]}{self.bits // 8}")

    def encode(self, numbers: Array) -> Array:
        if self.code == BFLOAT:
            return np.asarray(numbers.astype(np.float32).view(np.uint32) >> 16, np.uint16)
        return numbers.astype(self.stored_as, copy=False)

    def decode(self, stored: Array) -> Array:
        if self.code == BFLOAT:
            return np.asarray(stored.astype(np.uint32) << 16).view(np.float32)
        return stored


@dataclass(frozen=True)
class Argument:
    name: str
    is_buffer: bool
    is_output: bool
    type: Type
    dimensions: int
    #: A scalar's estimate, or else its default.
    usual: float | None = None
    has_estimate: bool = False
    least: float | None = None
    most: float | None = None
    #: A buffer's, for each dimension that has one.
    estimates: tuple[Range | None, ...] = ()


class CType(c.Structure):
    _fields_ = (("code", c.c_uint8), ("bits", c.c_uint8), ("lanes", c.c_uint16))


class CArgument(c.Structure):
    _fields_ = (
        *(("name", c.c_char_p), ("kind", c.c_int32), ("dimensions", c.c_int32), ("type", CType)),
        *((name, c.c_void_p) for name in ("default", "least", "most", "estimate")),
        ("estimates", c.POINTER(c.POINTER(c.c_int64))),
    )


class CMetadata(c.Structure):
    _fields_ = (("version", c.c_int32), ("count", c.c_int32), ("arguments", c.POINTER(CArgument)))


def read_argument(raw: CArgument) -> Argument:
    kind = Type(raw.type.code, raw.type.bits)

    def scalar(address: int | None) -> Any:
        if not address:
            return None
        stored = np.frombuffer(c.string_at(address, kind.stored_as.itemsize), kind.stored_as)
        return kind.decode(stored).item()

    def estimate(dimension: int) -> Range | None:
        if not raw.estimates or not raw.estimates[2 * dimension + 1]:
            return None
        first, extent = raw.estimates[2 * dimension], raw.estimates[2 * dimension + 1]
        return Range(first[0] if first else 0, extent[0])

    return Argument(
        name=raw.name.decode(),
        is_buffer=raw.kind > 0,
        is_output=raw.kind == 2,
        type=kind,
        dimensions=raw.dimensions,
        usual=scalar(raw.estimate or raw.default),
        has_estimate=bool(raw.estimate),
        least=scalar(raw.least),
        most=scalar(raw.most),
        estimates=tuple(map(estimate, range(raw.dimensions))),
    )


def read_arguments(metadata: CMetadata) -> list[Argument]:
    return [read_argument(metadata.arguments[k]) for k in range(metadata.count)]

"""Loads a compiled pipeline into this process, and calls it."""

import contextlib
import ctypes as c
import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from calotype_halide.building.builds import FUNCTION
from calotype_halide.errors import Failure, Misaligned, Refused, Unmet
from calotype_halide.running.arguments import (
    Argument,
    CMetadata,
    CType,
    Range,
    Region,
    Type,
    read_arguments,
)
from calotype_halide.running.buffers import Buffer, Shape, laid_out_like, planar

Scalars = Mapping[str, float]
Regions = Mapping[str, Region]
STEPS = ("total", "upload", "kernel", "download")
HOST_DIRTY = 1
#: Halide's error codes for bounds, sizes, constraints, specialize_fail() and bound_storage().
REFUSALS = (-2, -4, -5, -6, -7, -8, -28, -31, -45)
ERRORS = {**dict.fromkeys(REFUSALS, Refused), -24: Misaligned, -27: Unmet}
MOST_ELEMENTS = 2**31 - 1


class CBuffer(c.Structure):
    _fields_ = (
        *(("device", c.c_uint64), ("interface", c.c_void_p), ("host", c.c_void_p)),
        *(("flags", c.c_uint64), ("type", CType), ("dimensions", c.c_int32)),
        *(("dim", c.POINTER(c.c_int32)), ("padding", c.c_void_p)),
    )


class CCall(c.Structure):
    _fields_ = (
        *((name, c.c_void_p) for name in ("entry", "arguments", "buffers")),
        *(("inputs", c.c_int), ("outputs", c.c_int)),
    )


def c_buffer(shape: Shape, kind: Type, host: int | None) -> CBuffer:
    steps = zip(shape.region, shape.strides, strict=True)
    numbers = [number for each, stride in steps for number in (*each, stride, 0)]
    if max(numbers, default=0) > MOST_ELEMENTS:
        raise Refused("a Halide buffer has fewer than 2^31 elements")
    dims = (c.c_int32 * len(numbers))(*numbers)
    flags = HOST_DIRTY if host else 0
    return CBuffer(0, None, host, flags, CType(kind.code, kind.bits, 1), len(shape.region), dims)


def shape_in(raw: CBuffer) -> Shape:
    dims = [raw.dim[4 * d : 4 * d + 3] for d in range(raw.dimensions)]
    return Shape(tuple(Range(*dim[:2]) for dim in dims), tuple(dim[2] for dim in dims))


def load(library: Path, mode: int = os.RTLD_LOCAL) -> c.CDLL:
    try:
        return c.CDLL(str(library), mode)
    except OSError as error:
        cause = str(error).removeprefix(f"{library}: ")
        advice = "; name its object file in LDFLAGS" if "undefined symbol" in cause else ""
        raise Failure(f"cannot be loaded: {cause}{advice}") from None


def arguments_in(library: c.CDLL) -> list[Argument]:
    metadata = library[f"{FUNCTION}_metadata"]
    metadata.restype = c.POINTER(CMetadata)
    return read_arguments(metadata().contents)


class Pipeline:
    def __init__(self, library: Path, runtime: Path, threads: int) -> None:
        if b"halide_cuda_run" in library.read_bytes():
            # Halide looks only for libcuda.so, which many machines lack.
            with contextlib.suppress(OSError):
                c.CDLL("libcuda.so.1", os.RTLD_GLOBAL)
        self.harness = load(runtime, os.RTLD_GLOBAL)
        self._library = load(library)
        self.harness.calotype_take_error.restype = self.harness.calotype_func.restype = c.c_char_p
        self.harness.calotype_start(threads)
        self.entry = self._library[f"{FUNCTION}_argv"]
        self.arguments = arguments_in(self._library)
        self.buffers = [each for each in self.arguments if each.is_buffer]

    def check(self, code: int) -> None:
        if code != 0:
            message = self.harness.calotype_take_error().decode(errors="replace").strip()
            raise ERRORS.get(code, Failure)(message or f"the pipeline returned the error {code}")

    def query(self, scalars: Scalars, regions: Regions) -> dict[str, Shape]:
        """Halide's bounds query: what each buffer must cover, for outputs with these regions."""
        asked = {a.name: c_buffer(planar(regions[a.name]), a.type, None) for a in self.buffers}
        call = Call(self, scalars, asked)
        self.check(self.entry(call.pointers))
        return {name: shape_in(raw) for name, raw in asked.items()}

    def shapes_for(self, scalars: Scalars, regions: Regions) -> dict[str, Shape]:
        """These regions with the strides that the pipeline wants, and inputs as large as needed."""
        answers = self.query(scalars, regions)
        shapes = {}
        for each in self.buffers:
            region, answer = regions[each.name], answers[each.name]
            if not each.is_output:
                region = tuple(map(Range.joined, region, answer.region))
            shapes[each.name] = laid_out_like(region, answer)
        return shapes

    def bind(self, scalars: Scalars, buffers: Mapping[str, Buffer]) -> "Call":
        raw = {
            a.name: c_buffer(buffers[a.name].shape, a.type, buffers[a.name].values.ctypes.data)
            for a in self.buffers
        }
        return Call(self, scalars, raw, buffers)

    def func_profile(self) -> list[tuple[str, int, int]]:
        """Each Func's name, nanoseconds and peak bytes so far."""
        funcs: list[tuple[str, int, int]] = []
        time, peak = c.c_uint64(), c.c_uint64()
        while name := self.harness.calotype_func(len(funcs), c.byref(time), c.byref(peak)):
            funcs.append((name.decode(), time.value, peak.value))
        return funcs


class Call:
    """A pipeline with all its arguments."""

    def __init__(
        self,
        pipeline: Pipeline,
        scalars: Scalars,
        raw: Mapping[str, CBuffer],
        buffers: Mapping[str, Buffer] | None = None,
    ) -> None:
        self._pipeline, self._raw, self.buffers = pipeline, raw, buffers or {}
        self._scalars = {
            a.name: a.type.encode(np.array([scalars[a.name]]))
            for a in pipeline.arguments
            if not a.is_buffer
        }
        addresses = [
            c.addressof(raw[a.name]) if a.is_buffer else self._scalars[a.name].ctypes.data
            for a in pipeline.arguments
        ]
        self.pointers = (c.c_void_p * len(addresses))(*addresses)
        self._list = (c.c_void_p * len(raw))(*map(c.addressof, raw.values()))
        outputs = sum(each.is_output for each in pipeline.buffers)
        entry = c.cast(pipeline.entry, c.c_void_p)
        lists = (c.addressof(self.pointers), c.addressof(self._list))
        self._call = c.pointer(CCall(entry, *lists, len(raw) - outputs, outputs))

    def time(self, step: str = "total", warm_ups: int = 0, count: int = 1) -> float:
        """The seconds that `count` calls take."""
        seconds = c.c_double()
        arguments = (self._call, STEPS.index(step), warm_ups, count, c.byref(seconds))
        self._pipeline.check(self._pipeline.harness.calotype_time(*arguments))
        return seconds.value

    def peak_bytes(self, most: int) -> int:
        """Makes one call, which fails if it wants more than `most` bytes."""
        peak, count = c.c_int64(), self._pipeline.harness.calotype_count_memory
        self._pipeline.check(count(self._call, c.c_int64(most), c.byref(peak)))
        return peak.value

    def free_on_device(self) -> None:
        for raw in self._raw.values():
            if raw.device:
                self._pipeline.harness.halide_device_free(None, c.byref(raw))

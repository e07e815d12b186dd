"""The requests of `calotype apply`; runtime/execute/own_generator/ makes them.

The command writes each image into memory that both processes share, and reads the output there.
"""

import contextlib
import mmap
import os
import signal
from collections.abc import Sequence
from typing import Any

from calotype_halide.building import builds
from calotype_halide.building.builds import BuildSpec
from calotype_halide.building.program import program_of
from calotype_halide.building.toolchain import job_count
from calotype_halide.errors import Failure, Refused, Unmet, WrongUsage
from calotype_halide.running.arguments import BFLOAT, Range, spell_sides
from calotype_halide.running.buffers import Shape, allocate, offsets_of
from calotype_halide.running.inputs import Given, pixel_values, read_inputs, with_estimates
from calotype_halide.running.pipeline import Call, Pipeline
from calotype_halide.running.sizing import Sizer
from calotype_halide.service import end_with_parent
from calotype_halide.settings import parse_params
from calotype_halide.targets import isa_target

SHARED_MEMORY = 4
BUILD_SECONDS = 600.0


class Job:
    def __init__(
        self,
        files: Sequence[str],
        generator: str,
        params: Sequence[str],
        inputs: Given,
        size: Sequence[int],
        isa: str,
        threads: int,
        memory: int,
    ) -> None:
        recipe = BuildSpec(isa_target(isa), parse_params(params))
        program = program_of(files, generator, job_count())
        built = builds.build(program, recipe, lambda: BUILD_SECONDS)
        self._name, self._size, self._most_bytes = program.name, size, memory
        self._pipeline = Pipeline(built.library, built.runtime(), threads)
        arguments = self._pipeline.arguments
        lacks_scalars = any(not a.is_buffer and not a.has_estimate for a in arguments)
        if program.mentions_estimates and lacks_scalars:
            with contextlib.suppress(Failure):
                found = builds.estimates_when_autoscheduled(program, recipe, BUILD_SECONDS)
                arguments = with_estimates(arguments, found)
        self._arguments, self._inputs = arguments, read_inputs(arguments, inputs)
        sources = [each for each in arguments if each.is_buffer and not each.is_output]
        self._outputs = [each for each in arguments if each.is_output]
        if not sources or sources[0].dimensions not in (2, 3):
            raise WrongUsage(f"{program.name} needs a first buffer input of 2 or 3 dimensions")
        self._image, *self._others = sources
        if self._image.name in inputs:
            raise WrongUsage(f"{self._image.name} gets the images, so it takes no --input")
        for each in self._others:
            if each.name not in self._inputs.files:
                raise WrongUsage(f"{each.name} has no data; give --input {each.name}=FILE")
        if self._outputs[0].type.code == BFLOAT:
            raise WrongUsage(f"{self._outputs[0].name} is bfloat16, which no file here can hold")
        self._memory = memoryview(b"")
        self._call: Call
        # A pipeline that hangs would keep Python from running the service's own handler.
        end_with_parent(signal.SIGKILL)

    def describe(self) -> dict[str, Any]:
        values = pixel_values(self._image.type)
        return {
            "generator": self._name,
            "is_gray": self._image.dimensions == 2,
            "levels": values.view(f"u{values.itemsize}").tolist(),
            "level_bytes": values.itemsize,
            "dtype": str(self._outputs[0].type),
        }

    def _shapes(self, width: int, height: int) -> tuple[dict[str, Shape], tuple[Range, ...]]:
        """The second is the part of the output to save. A schedule may need room beyond it."""
        first, scalars = self._outputs[0], self._inputs.scalars
        given = {**self._inputs.extents, self._image.name: (width, height, 3)}
        given[self._image.name] = given[self._image.name][: self._image.dimensions]
        size = self._size or ((width, height) if first.dimensions > 1 else ())
        plan = Sizer(self._pipeline, self._arguments, scalars, given).plan(size)
        if plan.is_guess:
            raise WrongUsage(f"nothing says how large {first.name} is; give --size")
        regions = {name: shape.region for name, shape in plan.choices[0].items()}
        # An estimate may start further in, to stay clear of the input's edges.
        saved = tuple(Range(0, each.extent) for each in regions[first.name])
        for each in self._outputs:
            regions[each.name] = tuple(Range(0, span.extent) for span in regions[each.name])
        regions[self._image.name] = tuple(Range(0, extent) for extent in given[self._image.name])
        answers = self._pipeline.query(scalars, regions)
        for each in self._outputs:
            needed = map(Range.joined, regions[each.name], answers[each.name].region)
            regions[each.name] = tuple(Range(0, span.extent) for span in needed)
        return self._pipeline.shapes_for(scalars, regions), saved

    def lay_out(self, width: int, height: int) -> dict[str, Any]:
        """Where the image and the output lie in the shared memory."""
        shapes, saved = self._shapes(width, height)
        shared = [self._image, *self._outputs]
        starts = offsets_of([shapes[each.name].bytes_of(each.type) for each in shared])
        if starts[-1] > self._most_bytes:
            raise Refused(f"an output of {spell_sides(saved)} does not fit in memory")
        if starts[-1] > len(self._memory):
            os.posix_fallocate(SHARED_MEMORY, 0, starts[-1])
            self._memory = memoryview(mmap.mmap(SHARED_MEMORY, starts[-1]))
        buffers = {
            each.name: allocate(shapes[each.name], each.type, self._memory[start:])
            for each, start in zip(shared, starts, strict=False)
        }
        for each in self._others:
            self._inputs.overshoots(each.name, shapes[each.name].region, is_first=False)
            buffers[each.name] = self._inputs.buffer(each, shapes[each.name])
        self._call = self._pipeline.bind(self._inputs.scalars, buffers)
        image, output = shapes[self._image.name], shapes[self._outputs[0].name]
        return {
            "bytes": len(self._memory),
            "image": {"start": 0, "ranges": image.region, "strides": image.strides},
            "output": {"start": starts[1], "ranges": saved, "strides": output.strides},
        }

    def run(self) -> None:
        try:
            self._call.time()
        except Unmet as error:
            raise Refused(str(error)) from None

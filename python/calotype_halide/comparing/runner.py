"""Runs one build on the problems of a comparison. A Runner lives in a Child."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from calotype_halide.comparing.differences import Difference, first_difference
from calotype_halide.errors import Failure
from calotype_halide.running.arguments import Argument, Array, Region, extents_of, spell_sides
from calotype_halide.running.buffers import Buffer, allocate, filled, offsets_of
from calotype_halide.running.inputs import noise
from calotype_halide.running.pipeline import Call, Pipeline, Regions, Scalars
from calotype_halide.running.sizing import Plan, Sizer

PROFILE_SECONDS = 0.3
Outputs = Mapping[str, Array]


@dataclass
class Problem:
    """The inputs at one size, and the outputs that are right."""

    arguments: Sequence[Argument]
    scalars: Scalars
    regions: Regions
    inputs: Mapping[str, Buffer]
    expected: Outputs = field(default_factory=dict)
    #: The reference's, when it is built with strict_float. Made on demand.
    strictly_expected: Outputs = field(default_factory=dict)
    #: What all candidates write to, so that none is luckier in where its output lies.
    output_memory: memoryview | None = None
    #: For messages, if the output's size does not tell it from the others.
    name: str = ""

    @property
    def outputs(self) -> list[Argument]:
        return [each for each in self.arguments if each.is_output]

    @property
    def region(self) -> Region:
        return self.regions[self.outputs[0].name]

    def __str__(self) -> str:
        return self.name or spell_sides(self.region)


def signature_of(arguments: Sequence[Argument]) -> list[tuple[object, ...]]:
    return [(each.name, each.is_buffer, each.type, each.dimensions) for each in arguments]


class Runner:
    def __init__(self, pipeline: Pipeline, problems: Sequence[Problem]) -> None:
        self._pipeline, self._problems = pipeline, problems
        self._calls: dict[int, Call] = {}
        self._call: Call

    def arguments(self) -> list[Argument]:
        return self._pipeline.arguments

    def plans(
        self,
        arguments: Sequence[Argument],
        scalars: Scalars,
        given: Mapping[str, Sequence[int]],
        size: Sequence[int] | Regions,
    ) -> list[Plan]:
        """For a size, its plan. For the regions that are timed, the plans of the odd sizes."""
        sizer = Sizer(self._pipeline, arguments, scalars, given)
        return sizer.odd_plans(size) if isinstance(size, Mapping) else [sizer.plan(size)]

    def _bind(self, problem: Problem) -> None:
        if signature_of(self._pipeline.arguments) != signature_of(problem.arguments):
            raise Failure("its arguments differ from the reference's in name, type or dimensions")
        shapes = self._pipeline.shapes_for(problem.scalars, problem.regions)
        buffers = {}
        for each in self._pipeline.buffers:
            shape, shared = shapes[each.name], problem.inputs.get(each.name)
            # Another schedule may want another layout, or read further.
            if shared and shared.shape != shape:
                shared = filled(shape, each.type, shared.window(shape.region))
            if shared:
                buffers[each.name] = shared
        starts = offsets_of([shapes[each.name].bytes_of(each.type) for each in problem.outputs])
        memory = problem.output_memory
        for each, start in zip(problem.outputs, starts, strict=False):
            room = memory[start:] if memory and starts[-1] <= len(memory) else None
            buffer = buffers[each.name] = allocate(shapes[each.name], each.type, room)
            # So that no element is right by being left alone.
            buffer.values[...] = noise("stale", each.type, extents_of(buffer.shape.region))
        self._call = self._pipeline.bind(problem.scalars, buffers)

    def run(self, number: int) -> tuple[float, int]:
        """Returns the seconds that the call took, and its peak memory."""
        self._bind(self._problems[number])
        self._calls[number] = self._call
        start = time.perf_counter()
        peak = self._call.peak_bytes()
        return time.perf_counter() - start, peak

    def outputs(self) -> Outputs:
        """Of the latest run."""
        buffers = self._call.buffers
        return {a.name: buffers[a.name].values for a in self._pipeline.buffers if a.is_output}

    def difference(self, number: int, tolerance: float | None, strict: bool) -> Difference | None:
        problem = self._problems[number]
        wanted = problem.strictly_expected if strict else problem.expected
        return first_difference(problem.outputs, problem.regions, self.outputs(), wanted, tolerance)

    def is_repeatable(self, number: int) -> bool:
        problem = self._problems[number]
        before = {name: values.copy("K") for name, values in self.outputs().items()}
        self.run(number)
        return not first_difference(problem.outputs, problem.regions, self.outputs(), before, 0)

    def select(self, number: int) -> None:
        """Makes an earlier run the latest."""
        self._call = self._calls[number]

    def time(self, step: str, warm_ups: int, count: int) -> float:
        """On the problem of the latest run."""
        return self._call.time(step, warm_ups, count)

    def profile(self, number: int) -> list[tuple[str, int, int]]:
        self._bind(self._problems[number])
        # One timed call cannot give the count: a call that was preempted would leave few samples.
        spent, count = 0.0, 1
        while spent < PROFILE_SECONDS:
            spent += self._call.time(count=count)
            count *= 2
        return self._pipeline.func_profile()

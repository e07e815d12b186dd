"""Runs one build on the problems of a comparison, in a process of its own."""

import contextlib
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from calotype_halide.building.builds import Build
from calotype_halide.errors import Failure, Misaligned, Refused, Strayed, Unmet
from calotype_halide.running.arguments import Argument, Array, Range, extents_of
from calotype_halide.running.buffers import (
    Buffer,
    Shape,
    allocate,
    filled,
    laid_out_like,
    offsets_of,
    planar,
)
from calotype_halide.running.child import Child
from calotype_halide.running.guards import GuardedBuffer, laid_out, watch
from calotype_halide.running.inputs import Inputs, noise
from calotype_halide.running.pipeline import Call, Pipeline, Regions, Scalars
from calotype_halide.running.sizing import Plan, Sizer, replaced

PROFILE_SECONDS = 0.3
MOST_ALIGNMENT = 4096
Outputs = Mapping[str, Array]


@dataclass(frozen=True)
class Problem:
    """All that decides the outputs of a call."""

    scalars: Scalars
    regions: Regions
    #: For messages: its size, such as "67x35".
    name: str
    #: Empty, or one of UNUSUAL_VALUES.
    values: str = ""


@dataclass(frozen=True)
class Solution:
    outputs: Outputs
    seconds: float
    peak_bytes: int
    #: The inputs that had to be larger than the problem's.
    enlarged: tuple[str, ...] = ()


@dataclass(frozen=True)
class Timed:
    """The memory that all candidates are timed on, so that none is luckier in where it lies."""

    problem: Problem
    inputs: Mapping[str, Buffer]
    output_memory: memoryview


@dataclass(frozen=True)
class Bench:
    """What every run of a case is given."""

    arguments: Sequence[Argument] = ()
    inputs: Inputs = field(default_factory=Inputs)
    threads: int = 1
    #: The bytes that a run may use.
    memory: int = 0

    @property
    def sources(self) -> list[Argument]:
        return [each for each in self.arguments if each.is_buffer and not each.is_output]

    @property
    def outputs(self) -> list[Argument]:
        return [each for each in self.arguments if each.is_output]


def signature_of(arguments: Sequence[Argument]) -> list[tuple[object, ...]]:
    return [(each.name, each.is_buffer, each.type, each.dimensions) for each in arguments]


def stale(output: Argument, shape: Shape) -> Array:
    """What an output starts as, so that no element is right by being left alone."""
    return noise("stale", output.type, extents_of(shape.region))


class Runner:
    def __init__(self, pipeline: Pipeline, bench: Bench, timed: Timed | None) -> None:
        if bench.arguments and signature_of(pipeline.arguments) != signature_of(bench.arguments):
            own, others = signature_of(pipeline.arguments), signature_of(bench.arguments)
            names = sorted({str(each[0]) for each in {*own} ^ {*others}}) or ["their order"]
            raise Failure(f"its arguments differ from the reference's: {', '.join(names)}")
        self._pipeline, self._bench, self._timed = pipeline, bench, timed
        self._timed_call: Call | None = None
        self._alignment = 1
        self._guards: object = None

    def arguments(self) -> list[Argument]:
        return self._pipeline.arguments

    def _sizer(self, scalars: Scalars) -> Sizer:
        return Sizer(self._pipeline, self._bench.arguments, scalars, self._bench.inputs.extents)

    def plan(self, size: Sequence[int]) -> Plan:
        return self._sizer(self._bench.inputs.scalars).plan(size)

    def fixed(self, problem: Problem) -> set[tuple[str, int]]:
        """The dimensions of outputs that have one extent, and those of the first input of which the
        pipeline reads the same whatever it is given."""
        fixed, regions = set(self._sizer(problem.scalars).fixed), problem.regions

        def reads_the_same(name: str, d: int, extent: int) -> bool:
            own = regions[name][d]
            asked = {**regions, name: replaced(regions[name], d, Range(own.min, extent))}
            try:
                return self._pipeline.query(problem.scalars, asked)[name].region[d] == own
            except (Refused, Unmet):
                return True

        for name in (each.name for each in self._bench.sources[:1]):
            for d, (_, extent) in enumerate(regions[name]):
                if all(reads_the_same(name, d, other) for other in (1, 2 * extent + 64)):
                    fixed.add((name, d))
        return fixed

    def choices(self, scalars: Scalars, regions: Regions) -> list[Regions]:
        choices = self._sizer(scalars).choices(regions)
        return [{name: shape.region for name, shape in each.items()} for each in choices]

    def _solution_of(self, call: Call, enlarged: Sequence[str] = ()) -> Solution:
        start = time.perf_counter()
        peak = call.peak_bytes(self._bench.memory)
        seconds = time.perf_counter() - start
        outputs = {a.name: call.buffers[a.name].values.copy("K") for a in self._bench.outputs}
        return Solution(outputs, seconds, peak, tuple(enlarged))

    def _solve_guarded(
        self, scalars: Scalars, shapes: Mapping[str, Shape], values: Outputs, at_end: bool
    ) -> Solution:
        guarded = {
            each.name: GuardedBuffer(shapes[each.name], each, at_end, self._alignment)
            for each in self._pipeline.buffers
        }
        for name, array in values.items():
            guarded[name].buffer.values[...] = array
        self._guards = watch(self._pipeline, guarded)
        call = self._pipeline.bind(scalars, {name: each.buffer for name, each in guarded.items()})
        try:
            solution = self._solution_of(call)
        except Misaligned:
            if self._alignment >= MOST_ALIGNMENT:
                raise
            self._alignment *= 2
            return self._solve_guarded(scalars, shapes, values, at_end)
        finally:
            call.free_on_device()
            self._guards = watch(self._pipeline, {})
        for each in self._bench.outputs:
            if guarded[each.name].has_written_gaps():
                raise Strayed(f"it writes between the rows of {each.name}")
        return solution

    def solve(
        self, problem: Problem, layout: str = "", guards_start: bool = True, enlarges: bool = False
    ) -> Solution:
        """On buffers of just the problem's regions, unless it `enlarges` the inputs as needed."""
        answers = self._pipeline.query(problem.scalars, problem.regions)
        shapes, fits = {}, True
        for number, each in enumerate(self._pipeline.buffers):
            region, answer = problem.regions[each.name], answers[each.name]
            needed = tuple(map(Range.joined, region, answer.region))
            region = needed if enlarges and not each.is_output else region
            shapes[each.name] = laid_out(laid_out_like(region, answer), layout, each, number)
            fits &= needed == region
        if not fits:
            # This gets Halide's own refusal, without the time to fill the buffers.
            self._solve_guarded(problem.scalars, shapes, {}, at_end=False)
        values = {each.name: stale(each, shapes[each.name]) for each in self._bench.outputs}
        for each in self._bench.sources:
            region = problem.regions[each.name]
            given = Buffer(planar(region), self._bench.inputs.values(each, region, problem.values))
            values[each.name] = given.window(shapes[each.name].region)
        if guards_start:
            self._solve_guarded(problem.scalars, shapes, values, at_end=False)
        return self._solve_guarded(problem.scalars, shapes, values, at_end=True)

    def solve_after_another(self, problem: Problem) -> Outputs:
        """The first call has the usual scalars, and leaves what it memoized."""
        shapes = self._pipeline.shapes_for(problem.scalars, problem.regions)
        buffers = {}
        for each in self._pipeline.buffers:
            shape = shapes[each.name]
            buffers[each.name] = (
                allocate(shape, each.type)
                if each.is_output
                else self._bench.inputs.buffer(each, shape)
            )
        with contextlib.suppress(Refused, Unmet):
            self._pipeline.bind(self._bench.inputs.scalars, buffers).time()
        for each in self._bench.outputs:
            buffers[each.name].values[...] = stale(each, shapes[each.name])
        self._pipeline.bind(problem.scalars, buffers).time()
        return {each.name: buffers[each.name].values for each in self._bench.outputs}

    def _timed_buffers(self, timed: Timed) -> dict[str, Buffer]:
        shapes = self._pipeline.shapes_for(timed.problem.scalars, timed.problem.regions)
        buffers = dict(timed.inputs)
        for each in self._bench.sources:
            shape, shared = shapes[each.name], buffers[each.name]
            # Another schedule may want another layout, or read further.
            if shared.shape != shape:
                buffers[each.name] = filled(shape, each.type, shared.window(shape.region))
        outputs, memory = self._bench.outputs, timed.output_memory
        starts = offsets_of([shapes[each.name].bytes_of(each.type) for each in outputs])
        for each, start in zip(outputs, starts, strict=False):
            room = memory[start:] if starts[-1] <= len(memory) else None
            buffer = buffers[each.name] = allocate(shapes[each.name], each.type, room)
            buffer.values[...] = stale(each, buffer.shape)
        return buffers

    def _bound(self) -> Call:
        assert self._timed
        if not self._timed_call:
            buffers = self._timed_buffers(self._timed)
            self._timed_call = self._pipeline.bind(self._timed.problem.scalars, buffers)
        return self._timed_call

    def solve_timed(self) -> Solution:
        assert self._timed
        self._timed_call = None
        call, regions = self._bound(), self._timed.problem.regions
        larger = [name for name, each in call.buffers.items() if each.shape.region != regions[name]]
        return self._solution_of(call, larger)

    def time(self, step: str, warm_ups: int, count: int) -> float:
        return self._bound().time(step, warm_ups, count)

    def profile(self) -> list[tuple[str, int, int]]:
        # One timed call cannot give the count: a call that was preempted would leave few samples.
        spent, count = 0.0, 1
        while spent < PROFILE_SECONDS:
            spent += self._bound().time(count=count)
            count *= 2
        return self._pipeline.func_profile()


class Host:
    """Calls the methods of a Runner in a Child, and starts another after a crash."""

    def __init__(self, built: Build, bench: Bench, timed: Timed | None = None) -> None:
        self.built, self._bench, self._timed = built, bench, timed
        self._child: Child | None = None

    def call(self, seconds: float, method: str, *arguments: object) -> Any:
        if not self._child or self._child.has_ended:
            loading = (self.built.library, self.built.runtime(), self._bench.threads)
            self._child = Child(lambda: Runner(Pipeline(*loading), self._bench, self._timed))
        return self._child.call(seconds, method, *arguments)

    def close(self) -> None:
        if self._child:
            self._child.close()

"""One size of a comparison: its inputs, the reference's outputs, and each candidate's verdict."""

import contextlib
import math
import mmap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from calotype_halide.comparing.candidates import Candidate
from calotype_halide.comparing.differences import Difference, first_difference
from calotype_halide.comparing.runner import Outputs, Problem
from calotype_halide.comparing.workshop import Workshop, with_feature
from calotype_halide.errors import Failure, Refused, Unmet, WrongUsage
from calotype_halide.running.arguments import Argument, Range, extents_of, spell_sides
from calotype_halide.running.buffers import Shape, offsets_of
from calotype_halide.running.child import Child
from calotype_halide.running.inputs import Inputs
from calotype_halide.running.sizing import Plan

FIRST_RUN_SECONDS = 30.0
#: A GPU's driver compiles the kernels in the first call.
GPU_SECONDS = 120.0
#: The reference's outputs, the shared ones, and the arrays of a comparison.
OUTPUT_COPIES = 5
#: Most tiles divide it.
TILE = 384


class Case:
    def __init__(
        self,
        workshop: Workshop,
        arguments: Sequence[Argument],
        inputs: Inputs,
        threads: int,
        tolerance: float | None,
        memory: int,
    ) -> None:
        self._workshop, self._arguments, self._inputs = workshop, arguments, inputs
        self._threads, self._tolerance, self._memory = threads, tolerance, memory
        self._children: dict[Candidate, Child] = {}
        self._verdicts: dict[Candidate, dict[str, Any]] = {}
        self._reference_seconds = 0.0
        #: The odd sizes, and last the size that is timed.
        self.problems: list[Problem] = []
        self.reference: Candidate | None = None
        self.is_guess = False

    def limit(self, candidate: Candidate) -> float:
        """For one call, with the work around it."""
        known = self._reference_seconds
        usual = min(max(10.0, 100 * known), 10 * known + 60) if known else FIRST_RUN_SECONDS
        return self._workshop.timeout or max(usual, GPU_SECONDS if candidate.gpu else 0)

    def _start(self, candidate: Candidate, problems: Sequence[Problem], feature: str = "") -> Child:
        recipe = with_feature(candidate.recipe, feature) if feature else candidate.recipe
        return self._workshop.start(recipe, problems, self._threads)

    def plans(self, candidate: Candidate, size: object) -> list[Plan]:
        with contextlib.closing(self._start(candidate, [])) as child:
            given = (self._arguments, self._inputs.scalars, self._inputs.extents)
            plans: list[Plan] = child.call(self.limit(candidate), "plans", *given, size)
        return plans

    def check_fits(self, shapes: Mapping[str, Shape]) -> None:
        needed = sum(
            shapes[each.name].bytes_of(each.type) * (OUTPUT_COPIES if each.is_output else 2)
            for each in self._arguments
            if each.is_buffer
        )
        if needed > self._memory:
            raise WrongUsage(
                f"this size needs {needed / 1e9:,.1f} GB of memory, and "
                f"{self._memory / 1e9:.1f} GB is free; give a smaller --size"
            )

    def _problem(self, shapes: Mapping[str, Shape]) -> Problem:
        self.check_fits(shapes)
        sources = [each for each in self._arguments if each.is_buffer and not each.is_output]
        inputs = {each.name: self._inputs.buffer(each, shapes[each.name]) for each in sources}
        regions = {name: shape.region for name, shape in shapes.items()}
        problem = Problem(self._arguments, self._inputs.scalars, regions, inputs)
        sizes = [shapes[each.name].bytes_of(each.type) for each in problem.outputs]
        problem.output_memory = memoryview(mmap.mmap(-1, offsets_of(sizes)[-1]))
        return problem

    def _outputs_of(self, candidate: Candidate, problem: Problem, feature: str = "") -> Outputs:
        with contextlib.closing(self._start(candidate, [problem], feature)) as child:
            seconds, _ = child.call(self.limit(candidate), "run", 0)
            self._reference_seconds = max(self._reference_seconds, seconds)
            outputs: Outputs = child.call(self.limit(candidate), "outputs")
        return outputs

    def _solve(self, candidate: Candidate, plan: Plan) -> Problem:
        for shapes in plan.choices:
            problem = self._problem(shapes)
            try:
                problem.expected = self._outputs_of(candidate, problem)
            except Refused:
                if shapes is plan.choices[-1]:
                    raise
            else:
                break
        return problem

    def _solve_odd(self, candidate: Candidate, plan: Plan, timed: Problem) -> Problem:
        """If the reference needs whole tiles, a corner of a larger output may stand in."""
        try:
            problem = self._solve(candidate, plan)
        except Refused:
            problem = self._problem(plan.choices[0])
            try:
                corners = [self._corner(candidate, problem, timed, n, TILE) for n in (1, 2)]
            except Refused:
                corners = [self._corner(candidate, problem, timed, n, 0) for n in (1, 2)]
            problem.expected, again = corners
            # Unless the values depend on the output's size.
            if first_difference(problem.outputs, problem.regions, again, problem.expected, 0):
                raise
        if problem.region == timed.region:
            name = next(iter(problem.inputs))
            problem.name = f"{name} {spell_sides(problem.regions[name])}"
        return problem

    def _corner(
        self, candidate: Candidate, small: Problem, timed: Problem, spare: int, tile: int
    ) -> Outputs:
        """Of an output that is whole tiles larger. Without a `tile`, the timed size is one."""

        def grown(odd: Range, usual: Range) -> Range:
            step = tile or usual.extent
            return odd if odd == usual else Range(odd.min, (odd.extent // step + spare) * step)

        regions = dict(small.regions)
        for each in small.outputs:
            regions[each.name] = tuple(map(grown, regions[each.name], timed.regions[each.name]))
        large = self._outputs_of(candidate, replace(small, regions=regions, output_memory=None))
        return {
            name: values[tuple(map(slice, extents_of(small.regions[name])))]
            for name, values in large.items()
        }

    def set_up(self, candidates: Sequence[Candidate], size: Sequence[int], odd: bool) -> None:
        """The first candidate that runs this size is the reference."""
        failures: dict[Candidate, Failure] = {}
        for candidate in candidates:
            where = ""
            try:
                (plan,) = self.plans(candidate, size)
                timed, self.problems = self._solve(candidate, plan), []
                for each in self.plans(candidate, timed.regions) if odd else []:
                    where = "at an odd size, "
                    with contextlib.suppress(Refused, Unmet):
                        self.problems.append(self._solve_odd(candidate, each, timed))
            except WrongUsage:
                raise
            except Failure as error:
                failures[candidate] = type(error)(f"{where}{error}")
                self.problems = []
                continue
            self.problems.append(timed)
            self.reference, self.is_guess = candidate, plan.is_guess
            break
        for candidate, failure in failures.items():
            # A requirement that no candidate meets is about the size.
            refused = isinstance(failure, Refused if self.reference else Refused | Unmet)
            self._verdicts[candidate] = {"refusal" if refused else "error": str(failure)}

    def describe(self) -> dict[str, Any]:
        problem = self.problems[-1]
        buffers = [each for each in self._arguments if each.is_buffer]
        extents = {each.name: extents_of(problem.regions[each.name]) for each in buffers}
        sizes = (math.prod(extents[a.name]) * a.type.stored_as.itemsize for a in buffers)
        return {
            "dtype": str(problem.outputs[0].type),
            "sides": str(problem),
            "elements": math.prod(extents_of(problem.region)),
            "bytes": sum(sizes),
            "shape": extents | {name: str(value) for name, value in problem.scalars.items()},
        }

    def _agrees_strictly(self, candidate: Candidate, number: int) -> bool:
        problem, reference = self.problems[number], self.reference
        assert reference is not None
        recipes = [with_feature(each.recipe, "strict_float") for each in (reference, candidate)]
        self._workshop.build_all(recipes)
        limit = 10 * self.limit(candidate)
        try:
            if not problem.strictly_expected:
                problem.strictly_expected = self._outputs_of(reference, problem, "strict_float")
            with contextlib.closing(self._start(candidate, [problem], "strict_float")) as child:
                child.call(limit, "run", 0)
                return child.call(limit, "difference", 0, self._tolerance, True) is None
        except Failure:
            return False

    def _judge(self, candidate: Candidate) -> dict[str, Any]:
        child = self._children[candidate] = self._start(candidate, self.problems)
        limit = self.limit(candidate)
        verdict: dict[str, Any] = {"checked": []}
        largest: Difference | None = None
        last = len(self.problems) - 1
        for number in (last, *range(last)):
            problem = self.problems[number]
            try:
                seconds, peak = child.call(limit, "run", number)
            except (Refused, Unmet):
                if number == last:
                    raise
                continue
            except Failure as error:
                raise Failure(str(error) if number == last else f"at {problem}, {error}") from None
            if number == last:
                verdict |= {"first_call_seconds": seconds, "peak_bytes": peak}
            if found := child.call(limit, "difference", number, self._tolerance, False):
                # A race could pass the second test by luck.
                if not (
                    child.call(limit, "is_repeatable", number)
                    and self._agrees_strictly(candidate, number)
                ):
                    return {"difference": f"at {problem}, {found.words}"}
                largest = found if not largest or found.size > largest.size else largest
            verdict["checked"].append(str(problem))
        child.call(limit, "select", last)
        if largest:
            verdict["difference"] = (
                f"differs by up to {largest.size:.3g}, but not with strict_float"
            )
        return verdict

    def verdict(self, candidate: Candidate) -> dict[str, Any]:
        """A right candidate's process stays, to be timed."""
        if candidate not in self._verdicts:
            try:
                self._workshop.built(candidate.recipe)
                if not self.reference:
                    is_refused = any("refusal" in each for each in self._verdicts.values())
                    kind_of_failure = Refused if is_refused else Failure
                    raise kind_of_failure("no hand schedule ran, so nothing says what is right")
                self._verdicts[candidate] = self._judge(candidate)
            except Failure as error:
                kind = "refusal" if isinstance(error, Refused) else "error"
                self._verdicts[candidate] = {kind: str(error)}
            if "checked" not in self._verdicts[candidate] and candidate in self._children:
                self._children.pop(candidate).close()
        return self._verdicts[candidate]

    def time(self, candidate: Candidate, step: str, warm_ups: int, count: int) -> float:
        try:
            child = self._children[candidate]
            seconds: float = child.call(self.limit(candidate), "time", step, warm_ups, count)
        except Failure as error:
            self._verdicts[candidate] = {"error": f"in a later call, {error}"}
            raise Failure(self._verdicts[candidate]["error"]) from None
        return seconds

    def profile(self, candidate: Candidate) -> list[tuple[str, int, int]]:
        with contextlib.closing(self._start(candidate, self.problems[-1:], "profile")) as child:
            funcs: list[tuple[str, int, int]] = child.call(5 * self.limit(candidate), "profile", 0)
        return funcs

    def forget(self, candidate: Candidate) -> None:
        """Ends its process. A later verdict() checks it afresh, unless it has failed."""
        if child := self._children.pop(candidate, None):
            child.close()
        if "checked" in self._verdicts.get(candidate, {}):
            del self._verdicts[candidate]

    def close(self) -> None:
        for candidate in list(self._children):
            self.forget(candidate)

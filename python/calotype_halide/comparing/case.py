"""One size of a comparison: its inputs, each candidate's verdict, and the processes to time."""

import contextlib
import math
import mmap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from calotype_halide.building.workshop import Workshop
from calotype_halide.checking.checker import Checker
from calotype_halide.comparing.candidates import Candidate
from calotype_halide.errors import Failure, Refused, Unmet, Wrong, WrongUsage
from calotype_halide.running.arguments import extents_of, spell_sides
from calotype_halide.running.buffers import Shape, offsets_of
from calotype_halide.running.runner import Bench, Host, Problem, Solution, Timed
from calotype_halide.running.sizing import Plan

Verdict = dict[str, Any]
FIRST_RUN_SECONDS = 30.0
#: A GPU's driver compiles the kernels in the first call.
GPU_SECONDS = 120.0
#: The reference's outputs, the shared ones, and the arrays of a comparison.
OUTPUT_COPIES = 6


@dataclass(frozen=True)
class Purpose:
    #: If not, a candidate that refuses the case's size is still checked at others.
    is_timed: bool
    allows_races: bool
    #: For a search, which checks its finalists in full afterwards.
    is_brief: bool = False


class Case:
    def __init__(
        self, workshop: Workshop, bench: Bench, checker: Checker, purpose: Purpose
    ) -> None:
        self._workshop, self.bench, self._checker, self._purpose = workshop, bench, checker, purpose
        self._hosts: dict[Candidate, Host] = {}
        self._verdicts: dict[Candidate, Verdict] = {}
        self._base_seconds = 0.0
        #: The first hand schedule that runs this size.
        self.base: Candidate | None = None
        self.timed: Timed | None = None
        self.is_guess = False

    def limit(self, candidate: Candidate) -> float:
        """For one call, with the work around it."""
        known = self._base_seconds
        usual = min(max(10.0, 100 * known), 10 * known + 60) if known else FIRST_RUN_SECONDS
        return self._workshop.timeout or max(usual, GPU_SECONDS if candidate.gpu else 0)

    def _ask_once(self, candidate: Candidate, timed: Timed | None, *request: Any) -> Any:
        host = Host(self._workshop.built(candidate.recipe), self.bench, timed)
        with contextlib.closing(host):
            return host.call(self.limit(candidate), *request)

    def plan(self, candidate: Candidate, size: Sequence[int]) -> Plan:
        """Refuses a size that does not fit in memory."""
        plan: Plan = self._ask_once(candidate, None, "plan", size)
        buffers = [*self.bench.sources * 3, *self.bench.outputs * OUTPUT_COPIES]
        needed = sum(plan.choices[0][each.name].bytes_of(each.type) for each in buffers)
        if needed > self.bench.memory:
            raise WrongUsage(
                f"this size needs {needed / 1e9:,.1f} GB of memory, and "
                f"{self.bench.memory / 1e9:.1f} GB is free; give a smaller --size"
            )
        return plan

    def _timed_for(self, shapes: Mapping[str, Shape]) -> Timed:
        bench, regions = self.bench, {name: shape.region for name, shape in shapes.items()}
        inputs = {each.name: bench.inputs.buffer(each, shapes[each.name]) for each in bench.sources}
        sizes = [shapes[each.name].bytes_of(each.type) for each in bench.outputs]
        name = spell_sides(regions[bench.outputs[0].name])
        memory = memoryview(mmap.mmap(-1, offsets_of(sizes)[-1]))
        return Timed(Problem(bench.inputs.scalars, regions, name), inputs, memory)

    def _first_that_runs(self, candidate: Candidate, plan: Plan) -> Timed:
        for shapes in plan.choices:
            timed = self._timed_for(shapes)
            try:
                self._base_seconds = self._ask_once(candidate, timed, "time", "total", 0, 1)
            except Refused:
                if shapes is plan.choices[-1]:
                    raise
            else:
                break
        return timed

    def set_up(self, candidates: Sequence[Candidate], size: Sequence[int]) -> None:
        """The first candidate that runs this size decides how large each buffer is."""
        failures: dict[Candidate, Failure] = {}
        for candidate in candidates:
            try:
                plan = self.plan(candidate, size)
                self.timed = self._first_that_runs(candidate, plan)
            except WrongUsage:
                raise
            except Failure as error:
                failures[candidate] = error
                continue
            self.base, self.is_guess = candidate, plan.is_guess
            break
        for candidate, failure in failures.items():
            # A requirement that no candidate meets is about the size.
            if not isinstance(failure, Refused if self.base else Refused | Unmet):
                self._verdicts[candidate] = {"error": str(failure)}
            elif not self.base:
                self._verdicts[candidate] = {"refusal": str(failure)}

    @property
    def is_refused(self) -> bool:
        return not self.base and any("refusal" in each for each in self._verdicts.values())

    def describe(self) -> dict[str, Any]:
        assert self.timed
        problem, first = self.timed.problem, self.bench.outputs[0]
        buffers = [*self.bench.sources, *self.bench.outputs]
        extents = {each.name: extents_of(problem.regions[each.name]) for each in buffers}
        sizes = (math.prod(extents[a.name]) * a.type.stored_as.itemsize for a in buffers)
        return {
            "dtype": str(first.type),
            "sides": problem.name,
            "elements": math.prod(extents[first.name]),
            "bytes": sum(sizes),
            "shape": extents | {name: str(value) for name, value in problem.scalars.items()},
        }

    def _judge(self, candidate: Candidate, timed: Timed) -> Verdict:
        built, limit = self._workshop.built(candidate.recipe), self.limit(candidate)
        host = self._hosts[candidate] = Host(built, self.bench, timed)
        verdict: Verdict = {}
        solution: Solution | None = None
        try:
            solution = host.call(limit, "solve_timed")
        except Refused as error:
            verdict = {"refusal": str(error)} if self._purpose.is_timed else {}
            if verdict and not self._checker.has_sizes_to_run:
                return verdict
        if solution:
            verdict = {"first_call_seconds": solution.seconds, "peak_bytes": solution.peak_bytes}
        # The user's own values get every check at once, so that a search shows each wrong one.
        is_brief = self._purpose.is_brief and candidate.rival is not None
        rival = candidate.rival.recipe if candidate.rival else None
        if candidate.rival and not self._checker.knows(candidate.rival.recipe):
            # Its findings say which sizes to ask for, even if it is not in the table.
            self.verdict(candidate.rival)
        race = "" if candidate.recipe.is_old else built.facts.race
        try:
            verdict |= self._checker.check(host, timed, solution, limit, rival, is_brief)
        except Failure as error:
            if candidate.recipe.is_old:
                # Only a difference in values changes the outputs; a fault that was mended does not.
                changed = str(error) if type(error) is Wrong else ""
                return verdict | {"checked": [], "changed": changed}
            if not isinstance(error, Wrong):
                raise
            return {"difference": str(error), "race": race}
        if is_brief and verdict["bar"]:
            return {"refusal": verdict["bar"], "bar": verdict["bar"]}
        if race and not self._purpose.allows_races:
            return {"race": race}
        return verdict | {"race": race}

    def verdict(self, candidate: Candidate) -> Verdict:
        """A right candidate's process stays, to be timed."""
        if candidate not in self._verdicts:
            try:
                self._workshop.built(candidate.recipe)
                if not self.timed:
                    kind_of_failure = Refused if self.is_refused else Failure
                    raise kind_of_failure("no hand schedule ran, so nothing says what is right")
                self._verdicts[candidate] = self._judge(candidate, self.timed)
            except Failure as error:
                kind = "refusal" if isinstance(error, Refused) else "error"
                self._verdicts[candidate] = {kind: str(error)}
            if not is_right(self._verdicts[candidate]) and candidate in self._hosts:
                self._hosts.pop(candidate).close()
        return self._verdicts[candidate]

    def time(self, candidate: Candidate, step: str, warm_ups: int, count: int) -> float:
        try:
            host = self._hosts[candidate]
            seconds: float = host.call(self.limit(candidate), "time", step, warm_ups, count)
        except Failure as error:
            self._verdicts[candidate] = {"error": f"in a later call, {error}"}
            raise Failure(self._verdicts[candidate]["error"]) from None
        return seconds

    def profile(self, candidate: Candidate) -> list[tuple[str, int, int]]:
        built = self._workshop.built(candidate.recipe.with_feature("profile"))
        with contextlib.closing(Host(built, self.bench, self.timed)) as host:
            funcs: list[tuple[str, int, int]] = host.call(5 * self.limit(candidate), "profile")
        return funcs

    def forget(self, candidate: Candidate) -> None:
        """Ends its process. A later verdict() checks it afresh, unless it has failed."""
        if host := self._hosts.pop(candidate, None):
            host.close()
        if is_right(self._verdicts.get(candidate, {})):
            del self._verdicts[candidate]

    def close(self) -> None:
        for candidate in list(self._hosts):
            self.forget(candidate)


def is_right(verdict: Verdict) -> bool:
    return "checked" in verdict and "refusal" not in verdict

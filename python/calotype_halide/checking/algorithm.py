"""What is right: the outputs of the generator's pipeline, built without its schedule."""

import hashlib
import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from calotype_halide.building.builds import BuildSpec
from calotype_halide.building.facts import Facts
from calotype_halide.building.workshop import Workshop
from calotype_halide.checking.probes import MOST_ELEMENTS, Probe, Probes
from calotype_halide.errors import Failure, Refused, Strayed, TimedOut, Unmet
from calotype_halide.running.arguments import Array, extents_of
from calotype_halide.running.pipeline import Regions
from calotype_halide.running.runner import Bench, Host, Outputs, Problem, Solution

#: A size is left out if the algorithm is expected to take longer.
AFFORDABLE_SECONDS = 6.0
RUN_SECONDS = 30.0
#: For a size that cannot be left out.
NEEDED_SECONDS = 120.0
SAMPLES = 32


class TooCostly(Failure):
    def __init__(self) -> None:
        super().__init__("it is too slow or too large without a schedule")


class Pointless(Failure):
    """The algorithm has enlarged an input, and that has undone what the probe was for."""


@dataclass
class Answer:
    problem: Problem
    #: Empty if it failed.
    outputs: Outputs = field(default_factory=dict)
    failure: Failure | None = None
    #: All the time that it took.
    seconds: float = 0.0
    #: The schedule that gave it, where that stands in for the algorithm.
    schedule: BuildSpec | None = None
    #: Those of other builds, once they are asked for.
    opinions: dict[BuildSpec, Outputs | Failure] = field(default_factory=dict)
    #: The digests of outputs that differ and were found right, each with the reason.
    excused: dict[str, str] = field(default_factory=dict)


def elements_in(regions: Regions) -> int:
    return sum(math.prod(extents_of(region)) for region in regions.values())


def digest_of(outputs: Iterable[Array]) -> str:
    digest = hashlib.sha256()
    for values in outputs:
        digest.update(np.ascontiguousarray(values.T).data)
    return digest.hexdigest()[:32]


def plain_forms(hand: BuildSpec, plainest_target: str) -> Iterator[BuildSpec]:
    """From the best reference to the worst. On one target, its outputs are the same everywhere."""
    for target in dict.fromkeys((plainest_target, hand.target)):
        for step in ("root", "serial"):
            yield replace(hand, target=target, steps=(step,))


class Algorithm:
    def __init__(self, workshop: Workshop, bench: Bench, recipe: BuildSpec, timed: Problem) -> None:
        """Fails unless `recipe` builds, and runs at one of the working sizes."""
        self.workshop, self.recipe, self._timed_elements = (
            workshop,
            recipe,
            elements_in(timed.regions),
        )
        # Computing every Func at the root can take far more memory than any schedule does.
        self.bench = replace(bench, memory=bench.memory // 2)
        self._hosts: dict[BuildSpec, Host] = {}
        self._answers: dict[Probe, Answer] = {}
        self._timed: Answer | None = None
        #: The elements, seconds and peak bytes of the largest problem so far.
        self._largest = (0, 0.0, 0)
        try:
            self.probes = Probes(
                bench, timed, self._host(recipe).call(self._limit(), "fixed", timed)
            )
            self.usual = self._first_answer()
        except Failure:
            self.close()
            raise

    def _first_answer(self) -> Answer:
        for probe in self.probes.working_sizes():
            answer = self.answer(probe, is_needed=True)
            if not answer.failure:
                self.working = probe
                return answer
            if isinstance(answer.failure, TimedOut):
                break
        assert answer.failure
        raise answer.failure

    @property
    def facts(self) -> Facts:
        return self.workshop.built(self.recipe).facts

    def _host(self, recipe: BuildSpec) -> Host:
        if recipe not in self._hosts:
            self._hosts[recipe] = Host(self.workshop.built(recipe), self.bench)
        return self._hosts[recipe]

    def _limit(self, is_needed: bool = False) -> float:
        return self.workshop.timeout or (NEEDED_SECONDS if is_needed else RUN_SECONDS)

    def _is_affordable(self, regions: Regions) -> bool:
        elements, seconds, peak = self._largest
        growth = elements_in(regions) / max(elements, 1)
        is_quick = seconds * growth <= AFFORDABLE_SECONDS and peak * growth <= self.bench.memory
        return is_quick or growth <= 1

    def _solve(self, problem: Problem, is_needed: bool, guards_start: bool = True) -> Outputs:
        elements = elements_in(problem.regions)
        is_huge = elements > 8 * max(self._timed_elements, MOST_ELEMENTS)
        if is_huge or not (is_needed or self._is_affordable(problem.regions)):
            raise TooCostly
        is_small = elements < self._timed_elements and not self._largest[0]
        limit = self._limit(is_needed and not is_small)
        solution: Solution = self._host(self.recipe).call(limit, "solve", problem, "", guards_start)
        self._largest = max(self._largest, (elements, solution.seconds, solution.peak_bytes))
        return solution.outputs

    def _find(self, probe: Probe, is_needed: bool) -> Answer:
        """Only a real call tells whether the constraints allow some regions."""
        guesses, host = self.probes.guesses(probe), self._host(self.recipe)
        answer = Answer(self.probes.problem(probe, guesses[0]))
        for guess in guesses:
            try:
                choices = host.call(self._limit(), "choices", answer.problem.scalars, guess)
            except Failure as error:
                answer.failure = answer.failure or error
                continue
            for regions in choices:
                problem = self.probes.problem(probe, regions)
                if (probe.placing or probe.alone) and regions == self.answer(
                    Probe(probe.extents)
                ).problem.regions:
                    return Answer(problem, failure=answer.failure or Pointless())
                try:
                    return Answer(problem, self._solve(problem, is_needed))
                except Refused as error:
                    answer.failure = answer.failure or error
                except Failure as error:
                    return Answer(problem, failure=error)
        return answer

    def answer(self, probe: Probe, is_needed: bool = False) -> Answer:
        """A layout changes no value."""
        probe = replace(probe, layout="")
        known = self._answers.get(probe)
        if not known or (is_needed and isinstance(known.failure, TooCostly)):
            start = time.monotonic()
            known = self._answers[probe] = self._find(probe, is_needed)
            known.seconds = time.monotonic() - start
        return known

    def answer_timed(self, problem: Problem) -> Answer:
        if self._timed and self._timed.problem == problem:
            return self._timed
        # A small size overstates the cost, since much of it is a stencil's border.
        for probe in self.probes.shapes(self.working):
            if not self._is_affordable(problem.regions):
                self.answer(probe)
        self._timed_elements = max(self._timed_elements, elements_in(problem.regions))
        try:
            self._timed = Answer(problem, self._solve(problem, False, guards_start=False))
        except Failure as error:
            self._timed = Answer(problem, failure=error)
        return self._timed

    def opinion(self, answer: Answer, recipe: BuildSpec) -> Outputs | Failure:
        """What another build makes of the same problem."""
        if recipe not in answer.opinions:
            limit = self._limit(is_needed=True)
            try:
                solution = self._host(recipe).call(limit, "solve", answer.problem, "", False)
                answer.opinions[recipe] = solution.outputs
            except Failure as error:
                answer.opinions[recipe] = error
        return answer.opinions[recipe]

    def leaves_undefined(self, answer: Answer) -> bool:
        """Whether the problem is beyond the values that the algorithm is for. If it leaves even the
        usual input undefined, that excuses nothing."""
        recipe = self.recipe.with_feature("strict_float-check_unsafe_promises").with_step(
            "watchful"
        )
        is_undefined = isinstance(self.opinion(answer, recipe), Unmet)
        return is_undefined and not isinstance(self.opinion(self.usual, recipe), Failure)

    def may_stray(self, probe: Probe) -> bool:
        """Whether unsafe_promise_clamped() may rest on values or sizes that no probe keeps to."""
        if probe.placing.endswith("minimums"):
            return False
        counts = [a for a in self.bench.arguments if not a.is_buffer and not a.type.is_float]
        return bool(probe.variation or counts or self.bench.sources[1:])

    def unchecked(self) -> Iterator[tuple[Probe, Answer]]:
        for probe, answer in self._answers.items():
            is_judged = isinstance(answer.failure, Strayed) and not self.may_stray(probe)
            if answer.failure and not is_judged and not isinstance(answer.failure, Pointless):
                yield probe, answer

    def fingerprint(self) -> dict[str, object]:
        """Tells a later run whether the algorithm has changed. Floats get samples and a mean, which
        another order of operations changes only a little."""
        extreme = self.answer(replace(self.working, values="extreme values"))
        prints: dict[str, object] = {}
        for answer in filter(None, (self.usual, self._timed, extreme)):
            for each in self.bench.outputs if answer.outputs else ():
                key = " with ".join(filter(None, (answer.problem.name, answer.problem.values)))
                key, values = f"{each.name} at {key}", answer.outputs[each.name]
                if not each.type.is_float:
                    prints[key] = digest_of([values])
                elif answer is not extreme:
                    numbers = np.nan_to_num(each.type.decode(values).ravel("F"), posinf=0, neginf=0)
                    places = np.linspace(0, numbers.size - 1, SAMPLES).astype(int)
                    summary = (numbers.mean(dtype=float), numbers.min(), numbers.max())
                    prints[key] = list(map(float, (*numbers[places], *summary)))
        return prints

    def close(self) -> None:
        for host in self._hosts.values():
            host.close()

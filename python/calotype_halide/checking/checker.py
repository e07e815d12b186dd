"""Chooses the reference for a generator's inputs, and keeps what is known of each schedule."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from calotype_halide.building.builds import BuildSpec
from calotype_halide.building.workshop import Workshop
from calotype_halide.checking.algorithm import Algorithm, Answer, TooCostly, plain_forms
from calotype_halide.checking.examination import Examination, Findings
from calotype_halide.errors import Failure, Refused, TimedOut, Unmet, Wrong, WrongUsage
from calotype_halide.running.runner import Bench, Host, Solution, Timed
from calotype_halide.settings import spell
from calotype_halide.targets import isa_target

MOST_REFERENCES = 16
MOST_NAMED = 4


@dataclass(frozen=True)
class Rules:
    tolerance: float | None
    must_run: Sequence[Sequence[int]]


def some_of(words: Sequence[str]) -> str:
    more = f" and {len(words) - MOST_NAMED} more" if words[MOST_NAMED:] else ""
    return ", ".join(words[:MOST_NAMED]) + more


class Checker:
    def __init__(self, workshop: Workshop, rules: Rules) -> None:
        self._workshop, self._rules = workshop, rules
        self._algorithm: Algorithm | None = None
        self._why_none = ""
        self._findings: dict[BuildSpec, Findings] = {}
        #: A right schedule's outputs at the timed size, if the algorithm has none there.
        self._stand_in: Answer | None = None
        self._too_costly: dict[str, str] = {}

    @property
    def has_sizes_to_run(self) -> bool:
        return bool(self._rules.must_run)

    def knows(self, recipe: BuildSpec) -> bool:
        return recipe in self._findings

    def _try_reference(self, bench: Bench, recipe: BuildSpec, timed: Timed) -> Failure | None:
        try:
            self._algorithm = Algorithm(self._workshop, bench, recipe, timed.problem)
        except WrongUsage:
            raise
        except Failure as error:
            self._why_none = self._why_none or str(error).partition("\n\n")[0]
            return error
        return None

    def choose_reference(
        self, bench: Bench, by_hand: Sequence[BuildSpec], running: BuildSpec, timed: Timed
    ) -> None:
        """The first combination whose algorithm runs. `running` took the timed size."""
        firsts = {each.params: each for each in reversed(by_hand)} | {running.params: running}
        for params in list(dict.fromkeys(each.params for each in by_hand))[:MOST_REFERENCES]:
            hand = firsts[params]
            if self._algorithm or isinstance(self._workshop.outcome(hand), TimedOut):
                continue
            for recipe in (*plain_forms(hand, isa_target("baseline")), *[hand] * (hand == running)):
                failure = self._try_reference(bench, recipe, timed)
                if not failure or (isinstance(failure, TimedOut) and hand != running):
                    break

    def _judge_timed(self, exam: Examination, answer: Answer, solution: Solution) -> None:
        name = answer.problem.name
        if answer.failure:
            self._too_costly[name] = str(answer.failure)
            if not self._stand_in or self._stand_in.problem != answer.problem:
                return
            answer = self._stand_in
        if found := exam.difference(answer, solution.outputs, None):
            raise Wrong(f"at {name}, {found.words}")

    def check(
        self,
        host: Host,
        timed: Timed,
        solution: Solution | None,
        limit: float,
        rival: BuildSpec | None,
        is_brief: bool,
    ) -> dict[str, object]:
        """`solution` is at the timed size, unless that was refused. An automatic schedule must take
        the sizes that its `rival` takes; a brief check tries only the likeliest of those."""
        algorithm, recipe, name = self._algorithm, host.built.recipe, timed.problem.name
        if not algorithm:
            with contextlib.suppress(Refused, Unmet):
                try:
                    host.call(limit, "solve", timed.problem)
                except Wrong as error:
                    raise Wrong(f"at {name}, {error}") from None
            raise Failure(f"cannot be checked, since no reference runs: {self._why_none}")
        exam = Examination(algorithm, host, timed, limit, self._rules.tolerance)
        with contextlib.closing(exam):
            is_checked = False
            if solution:
                answer = algorithm.answer_timed(timed.problem)
                self._judge_timed(exam, answer, solution)
                is_checked = not answer.failure
            bar, own = "", self._findings.get(rival) if rival else None
            if own:
                bar = exam.first_refused(own.corners if is_brief else own.checked.values())
            if not is_brief and recipe not in self._findings:
                exam.run([] if recipe.is_old else self._rules.must_run)
                self._findings[recipe] = exam.findings
        found = self._findings.get(recipe, exam.findings)
        needs = list(found.needs)
        is_vacant = not self._stand_in or self._stand_in.problem != timed.problem
        if solution and is_vacant and not (is_checked or is_brief or recipe.is_old):
            self._stand_in = Answer(timed.problem, solution.outputs, schedule=recipe)
        if solution and solution.enlarged:
            if not any(each.startswith("larger") for each in needs):
                needs.append(f"a larger {', '.join(solution.enlarged)} at {name}")
            bar = bar or (name if own else "")
        refused = [*found.refused, *([] if solution else [name])]
        is_checked = is_checked and name not in refused
        if refused and not needs:
            needs.append(f"other sizes than {some_of(refused)}")
        return {
            "checked": list(dict.fromkeys([*[name] * is_checked, *found.checked])),
            "refused": list(dict.fromkeys(refused)),
            "variations": found.variations,
            "left_out": found.left_out,
            "needs": "; ".join(needs),
            "difference": max(found.rounding, exam.findings.rounding)[1],
            "bar": bar and f"it refuses {bar}, which the hand schedule takes",
            "fingerprint": {} if is_brief else algorithm.fingerprint(),
        }

    def notes(self) -> Iterator[str]:
        """What the reference is, and what it could not judge."""
        algorithm = self._algorithm
        if not algorithm:
            return
        recipe = algorithm.recipe
        params = f" ({' '.join(spell(recipe.params))})" if recipe.params else ""
        opening = f"Outputs are checked against the algorithm{params}"
        if recipe.has_step("root"):
            yield f"{opening}, with each Func serial and at the root."
        elif recipe.steps:
            yield (
                f"{opening}, in serial loops. The Funcs that the generator inlines stay inlined, "
                "since it does not run with all of them at the root."
            )
        else:
            yield (
                f"The first schedule{params} is NOT checked, and is the reference for the others. "
                f"The algorithm does not run without it: {self._why_none}"
            )
        for (func,) in algorithm.facts.of("rfactor"):
            yield f"The rfactor of {func} could not be undone, so the reference has it too."
        for name, why in self._too_costly.items():
            yield f"At {name}, schedules are only compared with each other. The reference: {why}"
        causes: defaultdict[str, list[str]] = defaultdict(list)
        for probe, answer in algorithm.unchecked():
            if isinstance(answer.failure, TooCostly | TimedOut):
                cause = "is too slow or too large for"
            else:
                cause = "refuses" if isinstance(answer.failure, Refused | Unmet) else "fails on"
            causes[cause].append(probe.variation or answer.problem.name)
        for cause, names in causes.items():
            ordered = sorted(dict.fromkeys(names), key=lambda each: each[0].isdigit())
            yield f"Not checked: the algorithm itself {cause} {some_of(ordered)}."

    def close(self) -> None:
        if self._algorithm:
            self._algorithm.close()

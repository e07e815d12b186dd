"""The requests of `calotype compare FILE`; runtime/compare/generators/ makes them."""

import contextlib
import functools
import itertools
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from calotype_halide.building import builds, support
from calotype_halide.building.builds import Build
from calotype_halide.building.program import check_files, program_of
from calotype_halide.comparing.candidates import Candidate, Field
from calotype_halide.comparing.case import FIRST_RUN_SECONDS, Case
from calotype_halide.comparing.pasting import paste_for, schedule_body
from calotype_halide.comparing.workshop import FIRST_BUILD_SECONDS, Workshop, with_feature
from calotype_halide.errors import Failure, WrongUsage
from calotype_halide.running.arguments import HANDLE, Argument
from calotype_halide.running.inputs import Given, read_inputs, with_estimates
from calotype_halide.settings import parse_grid
from calotype_halide.targets import isa_target

Answer = dict[str, Any]


class Session:
    """A request names a candidate by its label."""

    def __init__(
        self,
        files: Sequence[str],
        generator: str,
        params: Sequence[str],
        inputs: Given,
        schedules: Sequence[str],
        autoschedulers: bool,
        searches: bool,
        tolerance: float | None,
        timeout: float,
        machine: Mapping[str, Any],
    ) -> None:
        self._tolerance, self._memory = tolerance, machine["memory"]
        self._field = Field(
            parse_grid(params), machine["isas"], machine["gpus"], machine["threads"]
        )
        self._kinds = self._field.kinds(schedules, autoschedulers)
        asked = self._field.asked_for(self._kinds, whole_grid=not searches)
        if machine["gpu"]:
            os.environ["HL_GPU_DEVICE"] = str(machine["gpu"])
        check_files(files)
        with ThreadPoolExecutor(1) as pool:
            runtime = pool.submit(support.runtime_for, isa_target("baseline"))
            if searches or any(each.recipe.autoscheduler for each in asked):
                pool.submit(support.autoscheduling_plugin)
            self._program = program_of(files, generator, machine["cores"])
            runtime.result()
        self._workshop = Workshop(self._program, machine["cores"], timeout)
        self._by_hand = self._build_by_hand(asked, was_named=bool(schedules))
        self._autoscheduled = [each for each in asked if each.recipe.autoscheduler]
        self._candidates = {each.label: each for each in self._by_hand}
        self._arguments = self._read_arguments()
        self._inputs = read_inputs(self._arguments, inputs if self._arguments else {})
        self._case = self._new_case(1)
        self._estimates = ""
        self._unexplored = self._field.to_explore(self._kinds)
        self._schedules_seen: set[str] = set()
        self._searches = searches
        #: What was wrong at one size cannot win at another, nor be the reference.
        self._failed: dict[str, Answer] = {}
        self._checked: set[str] = set()

    def _build_by_hand(self, asked: Sequence[Candidate], was_named: bool) -> list[Candidate]:
        """Leaves out the GPUs, or the CPU, if the generator has no schedule for them."""

        def is_pointless(candidate: Candidate) -> bool:
            outcome = self._workshop.outcome(candidate.recipe)
            if isinstance(outcome, Build):
                return bool(candidate.gpu) and not outcome.uses_gpu
            if not candidate.gpu:
                return "but no compatible target feature" in str(outcome) and has_gpus
            # A generator that fails on every target says nothing new on this one.
            return str(outcome) in failures and not was_named

        by_hand = [each for each in asked if not each.recipe.autoscheduler]
        has_gpus = any(each.gpu for each in by_hand)
        self._workshop.build_all([each.recipe for each in by_hand])
        failures = {str(self._workshop.outcome(each.recipe)) for each in by_hand if not each.gpu}
        kept = [each for each in by_hand if not is_pointless(each)]
        if was_named and has_gpus and not any(each.gpu for each in kept):
            raise Failure(f"{self._program.name} has no schedule for a GPU")
        self._kinds = list(dict.fromkeys((each.name, each.isa) for each in kept))
        return kept or by_hand

    def _read_arguments(self) -> list[Argument]:
        """Empty if no candidate loads."""
        for candidate in self._by_hand:
            try:
                with contextlib.closing(self._workshop.start(candidate.recipe, [], 1)) as child:
                    arguments: list[Argument] = child.call(FIRST_RUN_SECONDS, "arguments")
            except Failure:
                continue
            complete = all(all(a.estimates) if a.is_buffer else a.has_estimate for a in arguments)
            if self._program.mentions_estimates and not complete:
                with contextlib.suppress(Failure):
                    asking = (self._program, candidate.recipe, FIRST_BUILD_SECONDS)
                    return with_estimates(arguments, builds.estimates_when_autoscheduled(*asking))
            return arguments
        return []

    def _new_case(self, threads: int) -> Case:
        settings = (threads, self._tolerance, self._memory)
        return Case(self._workshop, self._arguments, self._inputs, *settings)

    def _estimates_at(self, size: Sequence[int]) -> str:
        """For building/autoscheduling.cpp. Refuses a size that does not fit in memory."""
        for candidate in self._by_hand:
            try:
                shapes = self._case.plans(candidate, size)[0].choices[0]
            except WrongUsage:
                raise
            except Failure:
                continue
            self._case.check_fits(shapes)
            outputs = [each for each in self._arguments if each.is_output]
            entries = []
            for each in self._arguments:
                name = f"#{outputs.index(each)}" if each.is_output else each.name
                if each.is_buffer:
                    numbers = [number for span in shapes[each.name].region for number in span]
                    entries.append(" ".join(map(str, [name, *numbers])))
                elif each.type.code != HANDLE:
                    entries.append(f"{name} {float(self._inputs.scalars[name])}")
            return ";".join(entries)
        return ""

    def _enter(self, candidate: Candidate) -> Candidate:
        if candidate.recipe.autoscheduler:
            recipe = replace(candidate.recipe, estimates=self._estimates)
            candidate = replace(candidate, recipe=recipe)
        self._candidates[candidate.label] = candidate
        return candidate

    @staticmethod
    def _describe(candidate: Candidate) -> Answer:
        answer = {key: getattr(candidate, key) for key in ("name", "isa", "label", "gpu")}
        return answer | {"params": dict(candidate.recipe.params)}

    def _find_reference(self, size: Sequence[int]) -> None:
        """A search starts with one combination, and takes more if that one does not run."""
        latest, spares = self._by_hand, itertools.islice(self._field.spares(self._kinds), 16)
        while self._arguments:
            with contextlib.closing(self._new_case(1)) as case:
                case.set_up(latest, size, odd=False)
            latest = [] if case.reference else list(map(self._enter, itertools.islice(spares, 1)))
            if not latest:
                return
            self._by_hand += latest

    def candidates(self, size: Sequence[int]) -> Answer:
        """The autoschedulers are told `size`."""
        if self._searches:
            self._find_reference(size)
        self._estimates = self._estimates_at(size)
        entered = list(map(self._enter, self._autoscheduled))
        self._workshop.build_all([each.recipe for each in entered])
        return {
            "generator": self._program.name,
            "sources": [(f.name, f.read_text(errors="replace")) for f in self._program.files],
            "candidates": list(map(self._describe, self._candidates.values())),
        }

    def start_case(self, size: Sequence[int], threads: int, odd: bool) -> Answer:
        self._case.close()
        case = self._case = self._new_case(threads)
        unchecked = self._candidates.keys() - self._checked - self._failed.keys()
        trusted = [each for each in self._by_hand if each.label not in self._failed]
        case.set_up(trusted, size, odd or bool(unchecked))
        if not case.reference:
            return {}
        notes, timed = [], case.problems[-1]
        if case.is_guess:
            notes.append(f"The generator has no estimates, so {timed} is a guess; --size sets it.")
        for number, name in enumerate(timed.inputs):
            if self._inputs.overshoots(name, timed.regions[name], number == 0):
                notes.append(f"The pipeline reads beyond {name}, whose edges were repeated.")
        return case.describe() | {"reference": case.reference.label, "notes": notes}

    def check(self, label: str) -> Answer:
        candidate = self._candidates[label]
        verdict = self._failed.get(label) or self._case.verdict(candidate)
        if "checked" in verdict:
            self._checked.add(label)
        elif "refusal" not in verdict:
            self._failed[label] = verdict
        built = self._workshop.outcome(candidate.recipe)
        if not isinstance(built, Build):
            return verdict
        return verdict | {"code_bytes": built.code_bytes, "compile_seconds": built.compile_seconds}

    def time(self, label: str, step: str, warm_ups: int, count: int) -> float:
        return self._case.time(self._candidates[label], step, warm_ups, count)

    def forget(self, label: str) -> None:
        self._case.forget(self._candidates[label])

    def explore(self, seconds: float, most_seconds: float) -> list[Answer]:
        """Starts builds for `seconds`, and lets them run until `most_seconds`."""
        start = time.monotonic()
        begun: list[Candidate] = []

        def tasks() -> Iterator[Callable[[], None]]:
            while time.monotonic() < start + seconds and len(begun) < 24:
                candidate = next(self._unexplored)
                if candidate.label not in self._candidates:
                    begun.append(self._enter(candidate))
                    yield self._workshop.task_for(begun[-1].recipe, start + most_seconds)

        def is_worth_timing(candidate: Candidate) -> bool:
            built = self._workshop.outcome(candidate.recipe)
            if not isinstance(built, Build):
                return time.monotonic() < start + most_seconds or "timed out" not in str(built)
            if not candidate.recipe.autoscheduler:
                return built.uses_gpu or not candidate.gpu
            known = len(self._schedules_seen)
            self._schedules_seen.add(schedule_body(built))
            return len(self._schedules_seen) > known

        self._workshop.in_parallel(tasks())
        return [self._describe(each) for each in begun if is_worth_timing(each)]

    def explain(self, labels: Sequence[str], profiled: Sequence[str]) -> list[Answer]:
        """For candidates that ran."""
        answers = {label: dict[str, Any](label=label) for label in labels}

        def describe(label: str) -> None:
            candidate = self._candidates[label]
            built = self._workshop.built(candidate.recipe)
            answers[label]["paste"] = paste_for(self._program, candidate, built)
            if candidate.recipe.autoscheduler:
                answers[label]["source"] = schedule_body(built)
            try:
                answers[label]["loop_nest"] = builds.loop_nest_of(self._program, built)
            except Failure as error:
                answers[label]["loop_nest"] = f"Halide could not print the loops: {error}"

        recipes = [with_feature(self._candidates[label].recipe, "profile") for label in profiled]
        tasks = [*map(self._workshop.task_for, recipes)]
        tasks += [functools.partial(describe, label) for label in labels]
        self._workshop.in_parallel(tasks, len(tasks))
        for label in profiled:
            try:
                answers[label]["funcs"] = self._case.profile(self._candidates[label])
            except Failure as error:
                answers[label]["profile_error"] = str(error)
        return list(answers.values())

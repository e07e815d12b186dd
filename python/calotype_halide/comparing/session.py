"""The requests of `calotype compare FILE`; runtime/compare/generators/ makes them."""

import contextlib
import functools
import itertools
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from calotype_halide.building import builds, cache, support
from calotype_halide.building.builds import Build
from calotype_halide.building.program import check_files, program_of
from calotype_halide.building.revisions import older_program
from calotype_halide.building.winners import stored_form
from calotype_halide.building.workshop import FIRST_BUILD_SECONDS, Workshop
from calotype_halide.checking.algorithm import plain_forms
from calotype_halide.checking.checker import Checker, Rules
from calotype_halide.comparing import explaining
from calotype_halide.comparing.candidates import AUTOSCHEDULERS, Candidate, Field, older
from calotype_halide.comparing.case import FIRST_RUN_SECONDS, Case, Purpose
from calotype_halide.comparing.pasting import paste_for, schedule_body
from calotype_halide.comparing.searching import Explorer
from calotype_halide.errors import Failure, TimedOut, WrongUsage, check_choice
from calotype_halide.generating.folder import earlier_files, staging_for
from calotype_halide.running.arguments import HANDLE, Argument
from calotype_halide.running.inputs import Given, read_inputs, with_estimates
from calotype_halide.running.runner import Bench, Host
from calotype_halide.settings import parse_grid
from calotype_halide.targets import isa_target

Answer = dict[str, Any]
LISTINGS_MANIFEST = ".calotype-listings.json"
MOST_IN_A_HEAT = 12


class Session:
    """A request names a candidate by its label, and a set of inputs by its number."""

    def __init__(
        self,
        files: Sequence[str],
        generator: str,
        params: Sequence[str],
        inputs: Sequence[Given],
        schedules: Sequence[str],
        autoschedulers: bool,
        search_seconds: float,
        rules: Mapping[str, Any],
        purpose: Mapping[str, bool],
        against: str,
        listings: Sequence[str],
        listings_folder: str,
        timeout: float,
        machine: Mapping[str, Any],
    ) -> None:
        for each in listings:
            check_choice(each, explaining.LISTINGS, "listing")
            earlier_files(Path(listings_folder), LISTINGS_MANIFEST)
        self._listings, self._listings_folder = listings, Path(listings_folder)
        self._threads = machine["threads"]
        self._purpose, self._search_seconds = Purpose(**purpose), search_seconds
        self._field = Field(
            parse_grid(params), machine["isas"], machine["gpus"], machine["threads"]
        )
        self._kinds = self._field.kinds(schedules, autoschedulers)
        asked = self._field.asked_for(self._kinds, whole_grid=not search_seconds)
        is_narrowed = schedules and not any(name in AUTOSCHEDULERS for name, _ in self._kinds)
        self._autos_to_search = [] if is_narrowed else self._field.autoschedulers_for(self._kinds)
        if machine["gpu"]:
            os.environ["HL_GPU_DEVICE"] = str(machine["gpu"])
        check_files(files)
        with ThreadPoolExecutor(1) as pool:
            plugin = pool.submit(support.plugin)
            self._program = program_of(files, generator, machine["cores"])
            support.runtime_for(isa_target("baseline"))
            plugin.result()
        self._workshop = Workshop(self._program, machine["cores"], timeout)
        if against:
            self._workshop.old_program = older_program(self._program, against, machine["cores"])
        self._by_hand = self._build_by_hand(asked, was_named=bool(schedules))
        self._autoscheduled = [each for each in asked if each.recipe.autoscheduler]
        self._candidates = {each.label: each for each in self._by_hand}
        #: For a label, that of the old version's candidate.
        self._olds = self._build_olds() if against else {}
        arguments = self._read_arguments()
        self._benches = [
            Bench(
                arguments, read_inputs(arguments, given if arguments else {}), 1, machine["memory"]
            )
            for given in inputs
        ]
        self._checkers = [Checker(self._workshop, Rules(**rules)) for _ in inputs]
        self._case = self._new_case(0, 1)
        self._estimates = ""
        self._usual_size: Sequence[int] = []
        asked_of = (params, inputs[0].keys(), schedules, autoschedulers, rules, purpose)
        self._search_key = cache.digest(self._program.key, self._program.name, asked_of)
        self._explorer: Explorer | None = None
        self._schedules_seen: set[str] = set()
        #: What was wrong in one case cannot win in another.
        self._failed: dict[str, Answer] = {}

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
        reference = next(plain_forms(by_hand[0].recipe, isa_target("baseline")))
        self._workshop.build_all([*(each.recipe for each in by_hand), reference])
        failures = {str(self._workshop.outcome(each.recipe)) for each in by_hand if not each.gpu}
        kept = [each for each in by_hand if not is_pointless(each)]
        if was_named and has_gpus and not any(each.gpu for each in kept):
            raise Failure(f"{self._program.name} has no schedule for a GPU")
        self._kinds = list(dict.fromkeys((each.name, each.isa) for each in kept))
        return kept or by_hand

    def _build_olds(self) -> dict[str, str]:
        has_params = self._by_hand[0].recipe.params
        known = self._workshop.old_program.parameters() if has_params else []
        olds = {each.label: older(each, known) for each in self._by_hand}
        self._workshop.build_all([each.recipe for each in olds.values()])
        self._candidates |= {each.label: each for each in olds.values()}
        return {label: each.label for label, each in olds.items()}

    def _read_arguments(self) -> list[Argument]:
        """Empty if no candidate loads."""
        for candidate in self._by_hand:
            try:
                with contextlib.closing(
                    Host(self._workshop.built(candidate.recipe), Bench())
                ) as host:
                    arguments: list[Argument] = host.call(FIRST_RUN_SECONDS, "arguments")
            except Failure:
                continue
            complete = all(all(a.estimates) if a.is_buffer else a.has_estimate for a in arguments)
            if self._program.mentions_estimates and not complete:
                with contextlib.suppress(Failure):
                    asking = (self._program, candidate.recipe, FIRST_BUILD_SECONDS)
                    return with_estimates(arguments, builds.estimates_when_autoscheduled(*asking))
            return arguments
        return []

    def _new_case(self, inputs: int, threads: int, is_brief: bool = False) -> Case:
        bench = replace(self._benches[inputs], threads=threads)
        purpose = replace(self._purpose, is_brief=is_brief)
        return Case(self._workshop, bench, self._checkers[inputs], purpose)

    def _estimates_at(self, size: Sequence[int]) -> str:
        """For building/plugin/estimates.h. Refuses a size that does not fit in memory."""
        bench = self._benches[0]
        for candidate in self._by_hand:
            try:
                shapes = self._case.plan(candidate, size).choices[0]
            except WrongUsage:
                raise
            except Failure:
                continue
            entries = []
            for each in bench.arguments:
                name = f"#{bench.outputs.index(each)}" if each.is_output else each.name
                if each.is_buffer:
                    numbers = [number for span in shapes[each.name].region for number in span]
                    entries.append(" ".join(map(str, [name, *numbers])))
                elif each.type.code != HANDLE:
                    entries.append(f"{name} {float(bench.inputs.scalars[name])}")
            return ";".join(entries)
        return ""

    def _enter(self, candidate: Candidate) -> Candidate:
        if candidate.recipe.autoscheduler:
            recipe = replace(candidate.recipe, estimates=self._estimates)
            candidate = replace(candidate, recipe=recipe)
        self._candidates[candidate.label] = candidate
        return candidate

    def _describe(self, candidate: Candidate) -> Answer:
        answer = {key: getattr(candidate, key) for key in ("name", "isa", "label", "gpu")}
        return answer | {
            "params": dict(candidate.recipe.params),
            "edits": list(map(str, candidate.recipe.edits)),
            "recipe": stored_form(candidate.recipe),
            "is_old": candidate.recipe.is_old,
            "old": self._olds.get(candidate.label, ""),
        }

    def _find_base(self, size: Sequence[int]) -> None:
        """A search starts with one combination, and takes more if that one does not run."""
        latest, spares = self._by_hand, itertools.islice(self._field.spares(self._kinds), 16)
        while self._benches[0].arguments:
            with contextlib.closing(self._new_case(0, 1)) as case:
                case.set_up(latest, size)
            latest = [] if case.base else list(map(self._enter, itertools.islice(spares, 1)))
            if not latest:
                return
            self._by_hand += latest

    def _size_near_estimates(self) -> Sequence[int]:
        """Empty, unless every schedule refuses its own estimates and one takes whole tiles."""
        outputs = self._benches[0].outputs
        extents = [each.extent for each in outputs[0].estimates if each] if outputs else []
        rounded = ([n // tile * tile or n for n in extents] for tile in (32, 64, 128, 256))
        for size in ([], *rounded) if extents and len(extents) == outputs[0].dimensions else ():
            with contextlib.closing(self._new_case(0, self._threads)) as case:
                case.set_up(self._by_hand, size)
                if case.base or not case.is_refused:
                    return size if case.base else []
        return []

    def candidates(self, size: Sequence[int]) -> Answer:
        """The autoschedulers are told `size`."""
        if not size:
            size = self._usual_size = self._size_near_estimates()
        if self._search_seconds:
            self._find_base(size)
        self._estimates = self._estimates_at(size)
        entered = list(map(self._enter, self._autoscheduled))
        self._workshop.build_all([each.recipe for each in entered])
        return {
            "generator": self._program.name,
            "sources": [(f.name, f.read_text(errors="replace")) for f in self._program.files],
            "candidates": list(map(self._describe, self._candidates.values())),
        }

    def start_case(self, size: Sequence[int], threads: int, inputs: int, searches: bool) -> Answer:
        self._case.close()
        for checker in self._checkers[:inputs]:
            checker.close()
        case = self._case = self._new_case(inputs, threads, is_brief=searches)
        trusted = [each for each in self._by_hand if each.label not in self._failed]
        case.set_up(trusted, size or self._usual_size)
        if not case.base or not case.timed:
            return {}
        recipes = [each.recipe for each in self._by_hand]
        self._checkers[inputs].choose_reference(case.bench, recipes, case.base.recipe, case.timed)
        notes, timed = [], case.timed.problem
        if self._usual_size and not size:
            notes.append(
                f"No schedule takes the size of the estimates, so the size is {timed.name}."
            )
        if case.is_guess:
            notes.append(
                f"The generator has no estimates, so {timed.name} is a guess; --size sets it."
            )
        for number, name in enumerate(case.timed.inputs):
            if case.bench.inputs.overshoots(name, timed.regions[name], number == 0):
                notes.append(f"The pipeline reads beyond {name}, whose edges were repeated.")
        if searches:
            key = cache.digest(
                "search", self._search_key, support.plugin(), threads, case.describe()
            )
            self._explorer = Explorer(
                self._field, self._workshop, self._kinds, self._autos_to_search, key
            )
        return case.describe() | {"base": case.base.label, "notes": notes}

    def check(self, label: str) -> Answer:
        candidate = self._candidates[label]
        verdict = self._failed.get(label) or self._case.verdict(candidate)
        has_failed = "checked" not in verdict and "refusal" not in verdict
        if has_failed:
            self._failed[label] = verdict
        if self._explorer and has_failed and not candidate.rival:
            self._explorer.forget(candidate)
        elif self._explorer and verdict.get("bar"):
            self._explorer.note(candidate, is_barred=True)
        built = self._workshop.outcome(candidate.recipe)
        if not isinstance(built, Build):
            return verdict
        return verdict | {"code_bytes": built.code_bytes, "compile_seconds": built.compile_seconds}

    def time(self, label: str, step: str, warm_ups: int, count: int) -> float:
        return self._case.time(self._candidates[label], step, warm_ups, count)

    def forget(self, label: str) -> None:
        self._case.forget(self._candidates[label])

    def explore(self, seconds: float, left: float, leaders: Sequence[str]) -> list[Answer] | None:
        """Starts builds for `seconds`, of the search's `left`. None if there is nothing to try."""
        explorer, start = self._explorer, time.monotonic()
        assert explorer
        fastest = [self._candidates[label] for label in leaders]
        proposals = explorer.proposals(fastest, max(1 - left / self._search_seconds, 0))
        # One slow build must not hold up the others for long, if they are what makes progress.
        has_edits = any(map(explorer.splits_of, fastest[:1]))
        end = start + min(left, max(seconds, self._search_seconds / 6, 5) if has_edits else left)
        begun: list[Candidate] = []

        def tasks() -> Iterator[Callable[[], None]]:
            while time.monotonic() < start + seconds and len(begun) < MOST_IN_A_HEAT:
                if not (candidate := next(proposals, None)):
                    return
                if candidate.label not in self._candidates:
                    begun.append(self._enter(candidate))
                    yield self._workshop.task_for(
                        begun[-1].recipe, end if candidate.rival else start + left
                    )

        def is_worth_timing(candidate: Candidate) -> bool:
            built = self._workshop.outcome(candidate.recipe)
            if isinstance(built, TimedOut) and time.monotonic() >= end:
                return False
            explorer.note(candidate, is_barred=False)
            if not isinstance(built, Build):
                return True
            if not candidate.recipe.autoscheduler:
                return built.uses_gpu or not candidate.gpu
            known = len(self._schedules_seen)
            self._schedules_seen.add(schedule_body(built))
            return len(self._schedules_seen) > known

        self._workshop.in_parallel(tasks())
        if not begun and time.monotonic() < start + seconds:
            return None
        return [self._describe(each) for each in begun if is_worth_timing(each)]

    def end_search(self, leaders: Sequence[str]) -> Answer:
        explorer, self._explorer = self._explorer, None
        assert explorer
        fastest = [self._candidates[label] for label in leaders]
        explorer.save(fastest)
        known = [each for each in self._candidates.values() if each.label in self._failed]
        untried = explorer.never_tried(fastest, [*self._by_hand, *self._autoscheduled, *known])
        return {"earlier": explorer.earlier_count, "untried": untried}

    def notes(self) -> list[str]:
        return [note for checker in self._checkers for note in checker.notes()]

    def explain(self, labels: Sequence[str], profiled: Sequence[str]) -> list[Answer]:
        """For candidates that ran."""
        answers = {label: dict[str, Any](label=label) for label in labels}

        def describe(label: str) -> None:
            candidate = self._candidates[label]
            built = self._workshop.built(candidate.recipe)
            answers[label] |= explaining.explanation_of(self._workshop, built)
            answers[label]["paste"] = paste_for(self._program, candidate, built)
            if candidate.recipe.autoscheduler:
                answers[label]["source"] = schedule_body(built)

        recipes = [self._candidates[label].recipe.with_feature("profile") for label in profiled]
        tasks = [*map(self._workshop.task_for, recipes)]
        tasks += [functools.partial(describe, label) for label in labels]
        self._workshop.in_parallel(tasks, len(tasks))
        for label in profiled:
            try:
                answers[label]["funcs"] = self._case.profile(self._candidates[label])
            except Failure as error:
                answers[label]["profile_error"] = str(error)
        return list(answers.values())

    def emit(self, labels: Sequence[str]) -> None:
        """For each of these that was built."""
        outcomes = {
            label: self._workshop.outcome(self._candidates[label].recipe) for label in labels
        }
        with staging_for(self._listings_folder, LISTINGS_MANIFEST) as folder:
            tasks = [
                functools.partial(
                    explaining.emit, self._workshop, built, self._listings, label, folder
                )
                for label, built in outcomes.items()
                if isinstance(built, Build)
            ]
            self._workshop.in_parallel(tasks, len(tasks))

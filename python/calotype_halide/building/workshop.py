"""Builds variants of a generator on all cores."""

import contextlib
import resource
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from calotype_halide.building import builds
from calotype_halide.building.builds import Build, BuildSpec
from calotype_halide.building.program import Program
from calotype_halide.errors import Failure, WrongUsage
from calotype_halide.service import report_progress

FIRST_BUILD_SECONDS = 120.0
AUTOSCHEDULER_SECONDS = 600.0
NEVER = float("inf")


class Workshop:
    def __init__(self, program: Program, jobs: int, timeout: float) -> None:
        """A `timeout` other than 0 replaces every limit."""
        self.program, self._jobs, self.timeout = program, jobs, timeout
        #: The version that --against names.
        self.old_program = program
        self._made: dict[BuildSpec, Build | Failure] = {}
        self._slowest = 0.0
        # Each child takes two descriptors.
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    def program_for(self, recipe: BuildSpec) -> Program:
        return self.old_program if recipe.is_old else self.program

    def limit(self, recipe: BuildSpec) -> float:
        if self.timeout or recipe.autoscheduler:
            return self.timeout or AUTOSCHEDULER_SECONDS
        # Without its schedule, a pipeline may take far more or far less time to build.
        if recipe.steps:
            return FIRST_BUILD_SECONDS + 20 * self._slowest
        return max(20.0, 20 * self._slowest) if self._slowest else FIRST_BUILD_SECONDS

    def _make(self, recipe: BuildSpec, end: float) -> None:
        program, left = self.program_for(recipe), end - time.monotonic()
        try:
            built = builds.build(program, recipe, lambda: min(self.limit(recipe), left))
            if built.uses_gpu:
                built.runtime()
            if not recipe.steps:
                self._slowest = max(self._slowest, built.compile_seconds)
            self._made[recipe] = built
        except WrongUsage:
            raise
        except Failure as error:
            self._made[recipe] = error

    def in_parallel(self, tasks: Iterable[Callable[[], object]], total: int = 0) -> None:
        """Takes a task only when a core is free. No thread outlives this, so forking stays safe."""
        running: set[Future[object]] = set()
        remaining, done = iter(tasks), 0
        with ThreadPoolExecutor(self._jobs) as pool:
            while True:
                while len(running) < self._jobs and (task := next(remaining, None)):
                    running.add(pool.submit(task))
                if not running:
                    return
                if total:
                    report_progress(done, total)
                finished, running = wait(running, return_when=FIRST_COMPLETED)
                done += len([each.result() for each in finished])

    def task_for(self, recipe: BuildSpec, end: float = NEVER) -> Callable[[], None]:
        return lambda: None if recipe in self._made else self._make(recipe, end)

    def build_all(self, recipes: Sequence[BuildSpec]) -> None:
        missing = [each for each in dict.fromkeys(recipes) if each not in self._made]
        self.in_parallel(map(self.task_for, missing), len(missing))

    def outcome(self, recipe: BuildSpec) -> Build | Failure:
        self.task_for(recipe)()
        return self._made[recipe]

    def built(self, recipe: BuildSpec) -> Build:
        outcome = self.outcome(recipe)
        if isinstance(outcome, Failure):
            raise outcome
        return outcome

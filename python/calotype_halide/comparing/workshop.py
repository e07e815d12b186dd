"""Builds candidates on all cores, and starts the processes that run them."""

import contextlib
import resource
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace

from calotype_halide.building import builds
from calotype_halide.building.builds import Build, BuildSpec
from calotype_halide.building.program import Program
from calotype_halide.comparing.runner import Problem, Runner
from calotype_halide.errors import Failure, WrongUsage
from calotype_halide.running.child import Child
from calotype_halide.running.pipeline import Pipeline
from calotype_halide.service import report_progress

FIRST_BUILD_SECONDS = 120.0
AUTOSCHEDULER_SECONDS = 600.0
NEVER = float("inf")


class Workshop:
    def __init__(self, program: Program, jobs: int, timeout: float) -> None:
        """A `timeout` other than 0 replaces every limit."""
        self.program, self._jobs, self.timeout = program, jobs, timeout
        self._made: dict[BuildSpec, Build | Failure] = {}
        self._slowest = 0.0
        # Each child takes two descriptors.
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    def _limit(self, recipe: BuildSpec) -> float:
        if self.timeout or recipe.autoscheduler:
            return self.timeout or AUTOSCHEDULER_SECONDS
        return max(20.0, 20 * self._slowest) if self._slowest else FIRST_BUILD_SECONDS

    def _make(self, recipe: BuildSpec, end: float) -> None:
        left = end - time.monotonic()
        try:
            built = builds.build(self.program, recipe, lambda: min(self._limit(recipe), left))
            if built.uses_gpu:
                built.runtime()
            if not recipe.autoscheduler:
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
        self.in_parallel(map(self.task_for, dict.fromkeys(recipes)), len(recipes))

    def outcome(self, recipe: BuildSpec) -> Build | Failure:
        self.task_for(recipe)()
        return self._made[recipe]

    def built(self, recipe: BuildSpec) -> Build:
        outcome = self.outcome(recipe)
        if isinstance(outcome, Failure):
            raise outcome
        return outcome

    def start(self, recipe: BuildSpec, problems: Sequence[Problem], threads: int) -> Child:
        built = self.built(recipe)
        runtime = built.runtime()
        return Child(lambda: Runner(Pipeline(built.library, runtime, threads), problems))


def with_feature(recipe: BuildSpec, feature: str) -> BuildSpec:
    return replace(recipe, target=f"{recipe.target}-{feature}")

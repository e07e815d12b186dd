"""Builds a generator as a library that runtime/execute/own_generator/loaded_pipeline.h loads, for
`ct.compile` and `apply`. With a warm cache it runs no compiler, and imports no NumPy."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from calotype_halide.building import builds
from calotype_halide.building.builds import Build, BuildSpec
from calotype_halide.building.program import program_of
from calotype_halide.building.toolchain import job_count
from calotype_halide.building.winners import check_edits, generator_for, read_winner, recipe_of
from calotype_halide.errors import Failure, WrongUsage, check_choice
from calotype_halide.settings import parse_params
from calotype_halide.targets import GPU_FEATURES, GPU_SCHEDULES, ISAS, isa_target

BUILD_SECONDS = 1800.0
LACKS_GPU = "but no compatible target feature"


class Job:
    def __init__(
        self,
        files: Sequence[str],
        generator: str,
        params: Sequence[str],
        winner: str | Mapping[str, Any],
        schedule: str,
        isa: str,
    ) -> None:
        """`winner` is empty, the name of a results file, or its winning row."""
        self._row = (read_winner(winner) if winner else {}) if isinstance(winner, str) else winner
        if self._row and (params or schedule):
            raise WrongUsage("a winner brings its own parameters and schedule")
        self._recipe = recipe_of(self._row) if self._row else BuildSpec("", parse_params(params))
        self._gpu, _, named_isa = schedule.partition(".")
        check_choice(self._gpu or "hand", ("hand", *GPU_SCHEDULES), "schedule")
        check_choice(named_isa or isa, list(ISAS)[list(ISAS).index(isa) :], "instruction set")
        self._isa, self._is_cpu_asked = named_isa or isa, self._gpu == "hand"
        self._gpu = self._gpu.replace("hand", "")
        if self._row:
            self._gpu = next((gpu for gpu in GPU_SCHEDULES if gpu in self._recipe.target), "")
            # The winner's own, unless this CPU lacks it.
            self._isa = max(isa, self._row["isa"], key=list(ISAS).index)
        self._program = program_of(files, generator_for(self._row, generator), job_count())
        check_edits(self._program, self._recipe)

    def _build(self, gpu: str) -> Build:
        target = "-".join(
            filter(None, [isa_target(self._isa), GPU_FEATURES.get(gpu), "user_context"])
        )
        recipe = replace(
            self._recipe, target=target, has_runtime=True, steps=self._recipe.steps or ()
        )
        return builds.build(self._program, recipe, lambda: BUILD_SECONDS)

    def needs_gpu(self) -> bool:
        """Whether the schedule is for a GPU, and nothing has said which kind."""

        def probe() -> bool:
            try:
                self._build("")
            except Failure as error:
                if LACKS_GPU not in str(error):
                    raise
                return True
            return False

        if self._gpu or self._is_cpu_asked:
            return False
        return bool(
            builds.remembered(self._program, replace(self._recipe, target=self._isa), probe)
        )

    def build(self, gpu: str) -> dict[str, Any]:
        gpu = self._gpu or gpu
        self._built = self._build(gpu)
        if gpu and not self._built.uses_gpu:
            raise WrongUsage(f"{self._program.name} has no schedule for a GPU")
        return {
            "name": self._program.name,
            "library": str(self._built.library),
            "gpu": gpu,
            "measures": [name for (name,) in self._built.facts.of("measures")],
            "winner": self._row,
        }

    def read_inputs(self, given: Mapping[str, Mapping[str, str]]) -> dict[str, object]:
        """For `apply`: each scalar's number, and the files of each further buffer."""
        from calotype_halide.running.applying import inputs_for

        return inputs_for(self._program, self._built, given)

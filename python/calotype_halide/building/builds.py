"""Compiles one variant of a generator to a shared library."""

import functools
import json
import os
import re
import struct
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from calotype_halide.building import cache, support, toolchain
from calotype_halide.building.facts import GUARD, Edit, Facts
from calotype_halide.building.program import Program, Variables
from calotype_halide.settings import Params, spell
from calotype_halide.targets import GPU_SCHEDULES

#: The generator's own name could be that of a function in the C library.
FUNCTION = "calotype_pipeline"
#: Makes Halide say which Funcs' storage it folds.
FOLDING_LOG = {"HL_DEBUG_CODEGEN": "0;3,StorageFolding.cpp"}


@dataclass(frozen=True)
class BuildSpec:
    target: str
    params: Params = ()
    #: Those of plugin/plugin.cpp. With None, the plugin takes no part, and there are no facts.
    steps: tuple[str, ...] | None = None
    edits: tuple[Edit, ...] = ()
    #: Such as "Adams2019"; empty for the generator's own schedule.
    autoscheduler: str = ""
    autoscheduler_params: Params = ()
    #: As plugin/estimates.h reads them.
    estimates: str = ""
    #: Whether it is of the version that --against names.
    is_old: bool = False
    #: If not, it finds Halide's runtime in the process.
    has_runtime: bool = False

    def with_feature(self, feature: str) -> "BuildSpec":
        return replace(self, target=f"{self.target}-{feature}")

    def with_step(self, step: str) -> "BuildSpec":
        return replace(self, steps=(*(self.steps or ()), step))

    def has_step(self, step: str) -> bool:
        return step in (self.steps or ())


@dataclass(frozen=True)
class Build:
    recipe: BuildSpec
    folder: Path
    compile_seconds: float
    code_bytes: int
    uses_gpu: bool

    @property
    def library(self) -> Path:
        return self.folder / "pipeline.so"

    @functools.cached_property
    def facts(self) -> Facts:
        return Facts(self.folder)

    def runtime(self) -> Path:
        parts = self.recipe.target.split("-")
        gpus = [part for part in parts if part in GPU_SCHEDULES]
        return support.runtime_for("-".join(parts[:3] + gpus))

    def schedule_source(self) -> str:
        source = (self.folder / f"{FUNCTION}.schedule.h").read_text(errors="replace")
        if self.recipe.has_step("guarded"):
            return re.sub(r"TailStrategy::\w+", f"TailStrategy::{GUARD}", source)
        return source


def code_bytes_in(elf: bytes) -> int:
    """The size of the executable sections of a 64-bit object file."""
    start, size, count = struct.unpack_from("<Q10xHH", elf, 0x28)
    sections = (struct.unpack_from("<8xQ16xQ", elf, start + k * size) for k in range(count))
    return sum(length for flags, length in sections if flags & 4)


def run_recipe(
    program: Program,
    recipe: BuildSpec,
    outputs: Sequence[str | Path],
    work: Path,
    limit: Callable[[], float],
    variables: Variables | None = None,
) -> str:
    """`outputs` are the generator's arguments, with the target. Returns what it printed."""
    arguments = [*outputs, *spell(recipe.params)]
    settings: dict[str, object] = {"folder": work, "steps": " ".join(recipe.steps or ())}
    if recipe.autoscheduler or recipe.has_step("estimates"):
        arguments += ["-p", support.plugin(), "autoscheduler=Calotype"]
    elif recipe.steps is not None:
        settings |= {"wraps": support.plugin(), "edits": "".join(e.line for e in recipe.edits)}
    if recipe.autoscheduler:
        library = toolchain.halide_library(f"libautoschedule_{recipe.autoscheduler.lower()}.so")
        extras = " ".join(word for pair in recipe.autoscheduler_params for word in pair)
        settings |= {"name": recipe.autoscheduler, "library": library, "extras": extras}
        settings["estimates"] = recipe.estimates
        # A guarded tail may leave an unrolled loop without a constant extent.
        variables = {**(variables or {}), "HL_PERMIT_FAILED_UNROLL": "1"}
    return program.run(
        arguments, limit, support.plugin_variables(**settings) | {**(variables or {})}
    )


def run_generator(
    program: Program,
    recipe: BuildSpec,
    emit: str,
    work: Path,
    limit: Callable[[], float],
    variables: Variables | None = None,
) -> str:
    """For the recipe's own target, and into `work`."""
    target = recipe.target if recipe.has_runtime else f"{recipe.target}-no_runtime"
    outputs: list[str | Path] = ["-f", FUNCTION, "-e", emit, "-o", work, f"target={target}"]
    return run_recipe(program, recipe, outputs, work, limit, variables)


def key_of(program: Program, recipe: BuildSpec, *more: object) -> str:
    plugin = recipe.steps is not None and support.plugin()
    return cache.digest(program.key, program.name, repr(recipe), plugin, more)


def build(program: Program, recipe: BuildSpec, limit: Callable[[], float]) -> Build:
    """LDFLAGS may name what the pipeline's extern stages need."""
    flags = toolchain.flags_in("LDFLAGS")

    def make(work: Path) -> None:
        emit = "object" + ",schedule" * bool(recipe.autoscheduler) + ",stmt" * recipe.has_runtime
        start = time.monotonic()
        run_generator(program, recipe, emit, work, limit)
        seconds = time.monotonic() - start
        code = work / f"{FUNCTION}.o"
        # Another library's runtime in the same process must not stand in for this one's.
        own = ["-Wl,-Bsymbolic", "-pthread", "-ldl"] if recipe.has_runtime else []
        toolchain.run_compiler("linking", "-shared", code, *flags, *own, "-o", work / "pipeline.so")
        elf = code.read_bytes()
        # A runtime has every GPU's functions, whether or not the pipeline calls them.
        calls = (work / f"{FUNCTION}.stmt").read_bytes() if recipe.has_runtime else elf
        uses_gpu = any(f"halide_{api}_run".encode() in calls for api in GPU_SCHEDULES)
        (work / "costs.json").write_text(json.dumps([seconds, code_bytes_in(elf), uses_gpu]))
        code.unlink()

    folders = [Path(flag[2:]) for flag in flags if flag.startswith("-L")]
    archives = [each / f"lib{flag[2:]}.a" for flag in flags if flag[:2] == "-l" for each in folders]
    linked = [cache.digest_of_file(file) for file in (*map(Path, flags), *archives)]
    key = key_of(program, recipe, flags, linked, flags and os.getcwd())
    folder = cache.cached(key, make)
    return Build(recipe, folder, *json.loads((folder / "costs.json").read_text()))


def remembered(program: Program, recipe: BuildSpec, find: Callable[[], Any]) -> Any:
    """What `find` says about this build, which the cache keeps as JSON."""
    key = key_of(program, recipe, find.__qualname__)
    folder = cache.cached(key, lambda work: (work / "found.json").write_text(json.dumps(find())))
    return json.loads((folder / "found.json").read_text())


def estimates_when_autoscheduled(program: Program, recipe: BuildSpec, seconds: float) -> str:
    """Many generators give estimates only if using_autoscheduler()."""
    asking = BuildSpec(recipe.target, recipe.params, ("estimates",))
    folder = cache.cached(
        key_of(program, asking),
        lambda work: run_generator(program, asking, "object", work, lambda: seconds),
    )
    return (folder / "estimates.txt").read_text()


def explanation_of(program: Program, built: Build, limit: Callable[[], float]) -> Path:
    """A folder with facts.txt, loops.txt and lowered.stmt. A hand schedule's has folding.txt."""

    def make(work: Path) -> None:
        recipe = built.recipe.with_step("explained")
        log = run_generator(program, recipe, "c_header", work, limit, FOLDING_LOG)
        (work / "folding.txt").write_text(log)

    if built.recipe.has_step("explained"):
        return built.folder
    return cache.cached(key_of(program, built.recipe, "explained"), make)

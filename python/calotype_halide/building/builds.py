"""Compiles one variant of a generator to a shared library."""

import json
import os
import struct
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from calotype_halide.building import cache, support, toolchain
from calotype_halide.building.program import Program
from calotype_halide.settings import Params, spell
from calotype_halide.targets import GPU_SCHEDULES

#: The generator's own name could be that of a function in the C library.
FUNCTION = "calotype_pipeline"
PRINT_LOOPS = """
import sys
sys.path = [folder for folder in sys.path if folder]
import halide
halide.deserialize_pipeline(sys.argv[1]).print_loop_nest()
"""
LOOP_NEST_SECONDS = 60.0


@dataclass(frozen=True)
class BuildSpec:
    target: str
    params: Params = ()
    #: Such as "Adams2019"; empty for the generator's own schedule.
    autoscheduler: str = ""
    autoscheduler_params: Params = ()
    #: As autoscheduling.cpp reads them.
    estimates: str = ""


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

    def runtime(self) -> Path:
        parts = self.recipe.target.split("-")
        gpus = [part for part in parts if part in GPU_SCHEDULES]
        return support.runtime_for("-".join(parts[:3] + gpus))

    def schedule_source(self) -> str:
        return (self.folder / f"{FUNCTION}.schedule.h").read_text(errors="replace")

    @property
    def was_adapted(self) -> bool:
        """Whether the autoscheduler saw other estimates than the generator's, or less schedule."""
        return (self.folder / "adapted").exists()


def code_bytes_in(elf: bytes) -> int:
    """The size of the executable sections of a 64-bit object file."""
    start, size, count = struct.unpack_from("<Q10xHH", elf, 0x28)
    sections = (struct.unpack_from("<8xQ16xQ", elf, start + k * size) for k in range(count))
    return sum(length for flags, length in sections if flags & 4)


def run_generator(
    program: Program, recipe: BuildSpec, emit: str, work: Path, limit: Callable[[], float]
) -> float:
    """Returns the seconds that it took."""
    arguments: list[str | Path] = ["-f", FUNCTION, "-e", emit, "-o", work, *spell(recipe.params)]
    arguments.append(f"target={recipe.target}-no_runtime")
    settings = {"folder": str(work), "estimates": recipe.estimates}
    if recipe.autoscheduler:
        arguments += ["-p", support.autoscheduling_plugin(), "autoscheduler=Calotype"]
    if recipe.autoscheduler not in ("", "none"):
        library = toolchain.halide_library(f"libautoschedule_{recipe.autoscheduler.lower()}.so")
        extras = " ".join(word for pair in recipe.autoscheduler_params for word in pair)
        settings |= {"name": recipe.autoscheduler, "library": str(library), "extras": extras}
    start = time.monotonic()
    program.run(arguments, limit, {f"CALOTYPE_AUTO_{k.upper()}": v for k, v in settings.items()})
    return time.monotonic() - start


def key_of(program: Program, recipe: BuildSpec, *more: object) -> str:
    plugin = recipe.autoscheduler and support.autoscheduling_plugin()
    return cache.digest(program.key, program.name, repr(recipe), plugin, more)


def build(program: Program, recipe: BuildSpec, limit: Callable[[], float]) -> Build:
    """LDFLAGS may name what the pipeline's extern stages need."""
    flags = toolchain.flags_in("LDFLAGS")

    def make(work: Path) -> None:
        emit = "object,schedule" if recipe.autoscheduler else "object"
        seconds = run_generator(program, recipe, emit, work, limit)
        code = work / f"{FUNCTION}.o"
        toolchain.run_compiler("linking", "-shared", code, *flags, "-o", work / "pipeline.so")
        elf = code.read_bytes()
        uses_gpu = any(f"halide_{api}_run".encode() in elf for api in GPU_SCHEDULES)
        (work / "facts.json").write_text(json.dumps([seconds, code_bytes_in(elf), uses_gpu]))
        code.unlink()

    folders = [Path(flag[2:]) for flag in flags if flag.startswith("-L")]
    archives = [each / f"lib{flag[2:]}.a" for flag in flags if flag[:2] == "-l" for each in folders]
    linked = [cache.digest_of_file(file) for file in (*map(Path, flags), *archives)]
    key = key_of(program, recipe, flags, linked, flags and os.getcwd())
    folder = cache.cached(key, make)
    return Build(recipe, folder, *json.loads((folder / "facts.json").read_text()))


def estimates_when_autoscheduled(program: Program, recipe: BuildSpec, seconds: float) -> str:
    """Many generators give estimates only if using_autoscheduler()."""
    asking = BuildSpec(recipe.target, recipe.params, "none")
    folder = cache.cached(
        key_of(program, asking),
        lambda work: run_generator(program, asking, "object", work, lambda: seconds),
    )
    return (folder / "estimates.txt").read_text()


def loop_nest_of(program: Program, built: Build) -> str:
    def make(work: Path) -> None:
        pipeline = built.folder / f"{FUNCTION}.hlpipe"
        if not built.recipe.autoscheduler:
            seconds = LOOP_NEST_SECONDS + 2 * built.compile_seconds
            run_generator(program, built.recipe, "hlpipe", work, lambda: seconds)
            pipeline = work / pipeline.name
        command = [sys.executable, "-c", PRINT_LOOPS, str(pipeline)]
        loops = toolchain.run("printing the loops", command, lambda: LOOP_NEST_SECONDS)
        (work / "loops.txt").write_text(loops)

    return (cache.cached(key_of(program, built.recipe, "loops"), make) / "loops.txt").read_text()

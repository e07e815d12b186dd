"""Writes a user's generator as a static library, with a header and a CMake file."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from calotype_halide.building import builds, cache
from calotype_halide.building.builds import BuildSpec
from calotype_halide.building.program import Program, program_of
from calotype_halide.building.toolchain import halide_folder, job_count
from calotype_halide.building.winners import check_edits, generator_for, read_winner, recipe_of
from calotype_halide.errors import WrongUsage
from calotype_halide.generating.folder import staging_for
from calotype_halide.settings import parse_params
from calotype_halide.targets import BARE, GPU_SCHEDULES, ISAS, Target, isa_target

GENERATOR_SECONDS = 1800.0
LISTINGS = {"loops": "conceptual_stmt", "assembly": "assembly", "ptx": "device_code"}
CMAKE_FILE = """\
# {name} for {target}. It needs no Halide.
#
#   find_package({name} REQUIRED PATHS <this folder> NO_CMAKE_FIND_ROOT_PATH)
#   target_link_libraries(<your program> PRIVATE {name}::{name})
if(NOT TARGET {name}::{name})
  add_library({name}::{name} STATIC IMPORTED GLOBAL)
  set_target_properties({name}::{name} PROPERTIES
    IMPORTED_LOCATION "${{CMAKE_CURRENT_LIST_DIR}}/{library}"
    INTERFACE_INCLUDE_DIRECTORIES "${{CMAKE_CURRENT_LIST_DIR}}"
    INTERFACE_LINK_LIBRARIES "{libraries}")
endif()
"""


def halide_targets(target: Target) -> list[str]:
    """With several, Halide's wrapper takes the first that the CPU can run."""
    capability = [target.capability or "cuda_capability_61"] * ("cuda" in target.gpus)
    features = [*sorted(target.features - {BARE}), *target.gpus, *capability]
    if target.chooses_at_run_time:
        return ["-".join([isa_target(isa, target.platform), *features]) for isa in ISAS]
    return ["-".join([target.platform, *features])]


def write_cmake_file(folder: Path, name: str, library: str, target: Target) -> None:
    libraries = ";".join(target.system_libraries)
    text = CMAKE_FILE.format(name=name, target=target, library=library, libraries=libraries)
    (folder / f"{name}Config.cmake").write_text(text)


def run_for(
    program: Program, recipe: BuildSpec, target: Target, emit: Sequence[str], folder: Path
) -> None:
    # Only the statement tells whether a GPU is used, since the runtime has every GPU's functions.
    outputs = ",".join(["static_library", "c_header", *emit, *["stmt"] * bool(target.gpus)])
    arguments = ["-e", outputs, "-o", str(folder), f"target={','.join(halide_targets(target))}"]
    with cache.work_folder() as work:
        builds.run_recipe(program, recipe, arguments, work, lambda: GENERATOR_SECONDS)
    statements = [each for each in folder.glob("*.stmt") if ".conceptual." not in each.name]
    launch = re.compile(rf"halide_({'|'.join(target.gpus)})_run\(".encode())
    if target.gpus and not any(launch.search(each.read_bytes()) for each in statements):
        raise WrongUsage(
            f"this schedule of {program.name} uses no GPU; choose one that does, or take "
            f"-{target.gpus[0]} off the target"
        )
    for each in statements:
        each.unlink()


def generate_own(
    files: Sequence[str],
    generator: str,
    settings: Sequence[str],
    winner: str,
    target: Target,
    listings: Sequence[str],
    output: str,
) -> None:
    if winner and settings:
        raise WrongUsage("--winner brings its own parameters, so it takes no --param")
    row = read_winner(winner) if winner else {}
    recipe = recipe_of(row) if row else BuildSpec("", parse_params(settings))
    if not target.gpus and (gpus := [each for each in GPU_SCHEDULES if each in recipe.target]):
        raise WrongUsage(f"the winner runs on a GPU, so the target must end in -{gpus[0]}")
    program = program_of(files, generator_for(row, generator), job_count())
    check_edits(program, recipe)
    with staging_for(Path(output), f".calotype-generated-{program.name}.json") as folder:
        run_for(program, recipe, target, [LISTINGS[name] for name in listings], folder)
        library = next(each.name for each in folder.iterdir() if each.suffix in (".a", ".lib"))
        write_cmake_file(folder, program.name, library, target)
        for name in ("HalideRuntime.h", "HalideBuffer.h"):
            shutil.copyfile(halide_folder() / "include" / name, folder / name)
        shutil.copyfile(halide_folder() / "share/doc/Halide/LICENSE.txt", folder / "LICENSE-Halide")
    print(f"Wrote {library}, its header and its CMake file for {target} to {output}.")
    if row:
        params = (f"{name}={value}" for name, value in recipe.params)
        print(f"It is the winner, {' '.join([row['schedule'], *params])}.")
    if target.chooses_at_run_time:
        print("At run time it takes the widest of AVX-512, AVX2 and SSE2 that the CPU has.")
    has_runtime = "no_runtime" not in target.features
    print("It holds Halide's runtime." if has_runtime else "Link it with a Halide runtime.")

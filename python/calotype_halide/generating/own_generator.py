"""Writes a user's generator as a static library and a header."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from calotype_halide.building.program import program_of
from calotype_halide.building.toolchain import halide_folder, job_count
from calotype_halide.generating.folder import staging_for
from calotype_halide.settings import parse_params, spell
from calotype_halide.targets import ISAS, Target, isa_target

GENERATOR_SECONDS = 1800.0
LISTINGS = {"loops": "conceptual_stmt", "assembly": "assembly", "ptx": "device_code"}


def halide_targets(target: Target) -> list[str]:
    """With several, Halide's wrapper takes the first that the CPU can run."""
    gpus = [*target.gpus, *([target.capability or "cuda_capability_61"] * ("cuda" in target.gpus))]
    if target.platform.startswith("x86") and not target.features:
        return ["-".join([isa_target(isa, target.platform), *gpus]) for isa in ISAS]
    return ["-".join([target.platform, *sorted(target.features), *gpus])]


def generate_own(
    files: Sequence[str],
    generator: str,
    settings: Sequence[str],
    target: Target,
    listings: Sequence[str],
    output: str,
) -> None:
    params = parse_params(settings)
    program = program_of(files, generator, job_count())
    targets = halide_targets(target)
    emit = ",".join(["static_library", "c_header", *(LISTINGS[name] for name in listings)])
    with staging_for(Path(output), f".calotype-generated-{program.name}.json") as folder:
        arguments = ["-e", emit, "-o", str(folder), f"target={','.join(targets)}", *spell(params)]
        program.run(arguments, lambda: GENERATOR_SECONDS)
        library = next(each.name for each in folder.iterdir() if each.suffix in (".a", ".lib"))
        for name in ("HalideRuntime.h", "HalideBuffer.h"):
            shutil.copyfile(halide_folder() / "include" / name, folder / name)
        shutil.copyfile(halide_folder() / "share/doc/Halide/LICENSE.txt", folder / "LICENSE-Halide")
    print(f"Wrote {library} and {program.name}.h for {target} to {output}.")
    if targets[1:]:
        print("At run time it takes the widest of AVX-512, AVX2 and SSE2 that the CPU has.")
    print("It holds Halide's runtime. On Linux, link it with -pthread -ldl.")

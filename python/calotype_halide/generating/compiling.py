"""Runs the generators."""

import re
import subprocess
import sys
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from calotype_halide.building.toolchain import job_count
from calotype_halide.errors import Failure
from calotype_halide.generating.kit import programs_folder
from calotype_halide.generating.variants import Variant
from calotype_halide.targets import Target

RUNTIME = "calotype_halide_runtime"
# From what Halide writes to where it belongs.
PLACES = {
    ".a": "lib/{}.a",
    ".lib": "lib/{}.lib",
    ".h": "include/pipelines/{}.h",
    ".s": "listings/{}.s",
    ".device_code": "listings/{}.ptx",
    ".loops": "listings/{}.loops.txt",
}


def run_tool(what: str, *command: str | Path) -> None:
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode != 0:
        cause = result.stderr.strip().removeprefix("Unhandled exception: Error: ")
        raise Failure(f"cannot generate {what}: {cause or f'status {result.returncode}'}")


def compile_variant(
    programs: Path, variant: Variant, target: Target, emit: Collection[str], work: Path
) -> None:
    outputs = ["static_library", "c_header"]
    outputs += ["assembly"] if "assembly" in emit else []
    outputs += ["device_code"] if "ptx" in emit and variant.schedule == "cuda" else []
    run_tool(
        variant.name,
        programs / "calotype_generators",
        *("-g", variant.generator, "-f", variant.name, "-e", ",".join(outputs), "-o", work),
        f"target={target.for_halide(variant.needs | {'no_runtime'})}",
        *variant.parameters,
    )


def compile_runtime(
    programs: Path, variants: Sequence[Variant], target: Target, work: Path
) -> None:
    gpus = frozenset(variant.schedule for variant in variants if variant.on_gpu)
    run_tool(
        "Halide's runtime",
        programs / "calotype_generators",
        *("-r", RUNTIME, "-e", "static_library", "-o", work),
        f"target={target.for_halide(gpus)}",
    )


def describe_loops(programs: Path, variants: Sequence[Variant], target: Target, work: Path) -> None:
    recipes, strings = work / "recipes", work / "strings"
    lines = (
        [each.name, each.generator, target.for_halide(each.needs), *each.parameters]
        for each in variants
    )
    recipes.write_text("".join(" ".join(line) + "\n" for line in lines))
    run_tool("the loop nests", programs / "calotype_loop_nests", recipes, strings)
    nests = re.findall(r'R"nest\((.*?)\)nest"', strings.read_text(), re.DOTALL)
    for variant, nest in zip(variants, nests, strict=True):
        (work / f"{variant.name}.loops").write_text(nest)
    recipes.unlink()
    strings.unlink()


def compile_all(
    variants: Sequence[Variant], target: Target, emit: Collection[str], folder: Path
) -> list[str]:
    """Returns the libraries in the order to link them in."""
    work = folder / "work"
    work.mkdir()
    programs = programs_folder()
    pool = ThreadPoolExecutor(job_count())
    try:
        tasks = [
            pool.submit(compile_variant, programs, each, target, emit, work) for each in variants
        ]
        if "no_runtime" not in target.features:
            tasks.append(pool.submit(compile_runtime, programs, variants, target, work))
        for done, task in enumerate(tasks):
            if sys.stderr.isatty():
                print(f"Generating {done + 1} of {len(tasks)}", end="\r", file=sys.stderr)
            task.result()
    finally:
        pool.shutdown(cancel_futures=True)
        if sys.stderr.isatty():
            print("\x1b[K", end="", file=sys.stderr, flush=True)
    if "loops" in emit:
        describe_loops(programs, variants, target, work)
    for file in list(work.iterdir()):
        place = folder / PLACES[file.suffix].format(file.stem)
        place.parent.mkdir(parents=True, exist_ok=True)
        file.rename(place)
    work.rmdir()
    libraries = sorted((folder / "lib").iterdir(), key=lambda file: (file.stem == RUNTIME, file))
    return [f"lib/{file.name}" for file in libraries]

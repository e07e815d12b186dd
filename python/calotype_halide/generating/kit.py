"""Finds the sources of Calotype's own kernels, and makes the programs that generate them."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from calotype_halide.building import cache, toolchain

PACKAGE = Path(__file__).resolve().parents[1]
IS_INSTALLED = (PACKAGE / "kit").is_dir()
#: An installed package has a copy of the part of the checkout that it needs.
ROOT = PACKAGE / "kit" if IS_INSTALLED else PACKAGE.parents[1]
RECIPES = ROOT / ("recipes.txt" if IS_INSTALLED else "build/generators/table/recipes.txt")


def compile_programs(work: Path) -> None:
    print("Compiling the kernels' generators; only the first run does this.", file=sys.stderr)
    # One file for each folder, because most of the time goes into reading Halide.h.
    folders = [*sorted(filter(Path.is_dir, ROOT.glob("generators/*"))), ROOT / "runtime/portable"]
    units = [sorted(folder.glob("*.cpp")) for folder in folders]
    units.append([ROOT / "generators/loop_nests.cpp"])

    def compile_unit(number: int) -> Path:
        source = work / f"{number}.cpp"
        names = (file.relative_to(ROOT) for file in units[number])
        source.write_text("".join(f'#include "{name}"\n' for name in names))
        toolchain.run_compiler(
            "compiling the kernels' generators",
            *("-ffp-contract=off", "-I", ROOT, "-I", ROOT / "runtime/include"),
            *("-c", source, "-o", source.with_suffix(".o")),
        )
        return source.with_suffix(".o")

    with ThreadPoolExecutor(toolchain.job_count()) as pool:
        *objects, loop_nests = pool.map(compile_unit, range(len(units)))
    mains = {
        "calotype_generators": toolchain.halide_library("libHalide_GenGen.a"),
        "calotype_loop_nests": loop_nests,
    }
    for name, main in mains.items():
        libraries = toolchain.linking_halide()
        toolchain.run_compiler(f"linking {name}", *objects, main, *libraries, "-o", work / name)
    for file in list(work.glob("*.*")):
        file.unlink()


def programs_folder() -> Path:
    """Holds calotype_generators and calotype_loop_nests."""
    if not IS_INSTALLED:
        return ROOT / "build/bin"
    sources = [cache.digest_of_file(file) for file in sorted(ROOT.rglob("*"))]
    key = cache.digest(sources, toolchain.halide_identity(), toolchain.compiler_identity())
    return cache.cached(key, compile_programs)

"""Writes the source that goes along with the libraries."""

import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from calotype_halide.building.toolchain import halide_folder
from calotype_halide.generating.constants import Constants
from calotype_halide.generating.kit import ROOT
from calotype_halide.generating.variants import Variant
from calotype_halide.targets import GPU_SCHEDULES, Target

STANDALONE = ROOT / "runtime/kernels/c_kit"
HALIDE_HEADERS = ("HalideRuntime.h", "HalideRuntimeCuda.h", "HalideRuntimeOpenCL.h")
# The same files that the library compiles.
PORTABLE = ROOT / "runtime/portable"


def copy(source: Path, place: Path) -> None:
    place.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, place)


def copy_with_headers(name: str, src: Path) -> None:
    """`name` is as an include spells it."""
    source = ROOT / "runtime/include" / name if name.startswith("calotype/") else ROOT / name
    copy(source, src / name)
    for header in re.findall(r'^#include "(.+/.+)"', source.read_text(), re.MULTILINE):
        if not (src / header).exists():
            copy_with_headers(header, src)


def fill_in(template: str, place: Path, values: Mapping[str, object]) -> None:
    text = (STANDALONE / template).read_text()
    place.write_text(re.sub(r"@(\w+)@", lambda found: str(values[found[1]]), text))


def write_sources(
    folder: Path,
    target: Target,
    variants: Sequence[Variant],
    constants: Constants,
    libraries: Sequence[str],
) -> None:
    include, src = folder / "include", folder / "src"
    for name in HALIDE_HEADERS:
        copy(halide_folder() / "include" / name, include / name)
    copy(halide_folder() / "share/doc/Halide/LICENSE.txt", folder / "LICENSE-Halide")
    copy(STANDALONE / "calotype_kernels.h", include / "calotype_kernels.h")
    copy(STANDALONE / "example.c", folder / "example.c")
    copy(ROOT / "LICENSE", folder / "LICENSE")
    shuffles = any(variant.shuffles for variant in variants)
    for file in (*STANDALONE.glob("*.cpp"), *PORTABLE.glob("**/*.cpp" if shuffles else "*.cpp")):
        copy_with_headers(file.relative_to(ROOT).as_posix(), src)
    (src / "variant_rows.inc").write_text(
        "".join(
            f'CALOTYPE_VARIANT("{each.kernel}", "{each.dtype}", "{each.method}", '
            f"{each.schedule}, baseline, {each.name}_argv)\n"
            for each in variants
        )
    )
    schedules = {variant.schedule for variant in variants}
    sources = sorted(file.relative_to(folder).as_posix() for file in src.rglob("*.cpp"))
    values = {
        "target": target,
        **{f"has_{name}": int(name in schedules) for name in GPU_SCHEDULES},
        "shuffles": int(shuffles),
        "vector_bits": target.vector_bits,
        "length": constants.length,
        "filter": constants.filter,
        **constants.sides(),
        "sources": "\n  ".join(sources),
        "libraries": "\n  ".join(libraries),
    }
    fill_in("calotype_config.h.in", include / "calotype_config.h", values)
    fill_in("CMakeLists.txt.in", folder / "CMakeLists.txt", values)

"""Checks the layout: includes and imports point one way, and folders stay small."""

import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# A folder may include itself and the folders before it.
LAYERS = (
    *("portable", "core", "gpu", "dispatch", "tensor", "ops", "io", "array_files", "codecs"),
    *("sources", "images", "options", "dataset/store", "dataset/prep", "dataset/inspect"),
    *("augment", "loader", "pipelines", "measure", "compare", "standalone"),
)
# The installed headers keep their released paths, which are not all named after their layer.
PUBLIC_LAYERS = {"files": "array_files", "dataset": "images", "calotype.h": "standalone"}
MOST_MODULES = 20
MOST_APP_LINES = 2200


def sources(*folders: str) -> list[Path]:
    found = (path for folder in folders for path in (ROOT / folder).rglob("*"))
    return sorted(path.relative_to(ROOT) for path in found if path.suffix in (".h", ".cpp"))


def layer_of(path: str) -> int | None:
    """None outside the library."""
    if path.endswith("calotype/loader/transforms.h"):
        return LAYERS.index("augment")
    if public := re.match(r"(?:runtime/include/)?calotype/([^/]+)", path):
        return LAYERS.index(PUBLIC_LAYERS.get(public[1], public[1]))
    return next((k for k, name in enumerate(LAYERS) if path.startswith(f"runtime/{name}/")), None)


def may_include(path: str, header: str) -> bool:
    if header.startswith("app/"):
        return path.startswith("app/")
    if path.startswith("generators/"):
        # Relative includes let `calotype compare` take a file with no flags.
        allowed = ("generators/", "../support/", "runtime/portable/")
        return header.startswith(allowed) or "/" not in header or is_plain(header)
    if path.startswith("runtime/include/"):
        return header.startswith("calotype/")
    own, other = layer_of(path), layer_of(header)
    if own is None:
        return not header.startswith("generators/")
    if path.startswith("runtime/portable/") and is_plain(header):
        return True
    return "/" not in header or (other is not None and other <= own)


def is_plain(header: str) -> bool:
    """Public headers whose constants and small types any code may share."""
    return header in (
        "calotype/core/image.h",
        "calotype/core/luma.h",
        "calotype/core/thread_pool.h",
        "calotype/ops/filter.h",
        "calotype/tensor/dtype.h",
    )


def wrong_includes() -> Iterator[str]:
    for path in sources("app", "bench", "generators", "python", "runtime", "tests"):
        for header in re.findall(r'^#include "(.+)"', (ROOT / path).read_text(), re.MULTILINE):
            if not may_include(str(path), header):
                yield f"{path} may not include {header}"


def wrong_sizes() -> Iterator[str]:
    modules = defaultdict(set)
    for path in sources("app", "generators", "python", "runtime"):
        modules[path.parent].add(path.stem)
    for path in ROOT.glob("python/calotype*/**/*.py"):
        modules[path.parent.relative_to(ROOT)].add(path.stem)
    for folder, names in modules.items():
        if len(names) > MOST_MODULES:
            yield f"{folder} has {len(names)} modules; the most is {MOST_MODULES}"
    lines = sum((ROOT / path).read_text().count("\n") for path in sources("app"))
    if lines > MOST_APP_LINES:
        yield f"app has {lines} lines; the most is {MOST_APP_LINES}"


def import_cycles() -> Iterator[str]:
    imports = {}
    package = ROOT / "python/calotype"
    for path in package.rglob("*.py"):
        found = re.findall(r"from calotype(?:\.([\w.]+))? import (.+)", path.read_text())
        module = ".".join(path.relative_to(package).with_suffix("").parts)
        imports[module] = {name for each, names in found for name in (each or names).split(", ")}
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as error:
        yield f"python/calotype has an import cycle: {', '.join(error.args[1])}"


if __name__ == "__main__":
    sys.exit("\n".join([*wrong_includes(), *wrong_sizes(), *import_cycles()]) or None)

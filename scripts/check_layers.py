"""Checks the layout: rooms include only the rooms that they name, and imports have no cycle."""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# The installed headers keep their released paths. The first start that fits names the room.
PUBLIC_ROOMS = {
    "core/": "base",
    "dispatch/": "compute",
    "gpu/": "compute",
    "tensor/": "compute",
    "ops/filter.h": "portable",
    "ops/": "kernels",
    "files/": "kernels",
    "sources/": "sources",
    "loader/images.h": "sources",
    "loader/transforms.h": "plan",
    "dataset/recipe.h": "plan",
    "dataset/prep.h": "plan",
    "dataset/blob.h": "execute",
    "dataset/load.h": "engine",
    "loader/loader.h": "engine",
}


def reachable_rooms() -> dict[str, set[str]]:
    """What each room may include. A room can only name earlier ones, so there is no cycle."""
    reached: dict[str, set[str]] = {}
    for call in re.findall(
        r"^add_room\((.+)\)", (ROOT / "runtime/CMakeLists.txt").read_text(), re.M
    ):
        room, *named = call.split()
        reached[room] = {room}.union(*(reached[other] for other in named))
    return reached


REACHABLE = reachable_rooms()


def sources(*folders: str) -> list[Path]:
    found = (path for folder in folders for path in (ROOT / folder).rglob("*"))
    return sorted(path.relative_to(ROOT) for path in found if path.suffix in (".h", ".cpp"))


def room_of(path: str) -> str | None:
    """None outside the library."""
    if path.startswith("runtime/"):
        return path.split("/")[1]
    rooms = (room for start, room in PUBLIC_ROOMS.items() if path.startswith(f"calotype/{start}"))
    return next(rooms, None)


def may_include(path: str, header: str) -> bool:
    if header.startswith("app/"):
        return path.startswith("app/")
    if path.startswith("generators/"):
        # Relative includes let `calotype compare` take a file with no flags.
        allowed = ("generators/", "../support/", "runtime/portable/")
        return header.startswith(allowed) or "/" not in header or is_plain(header)
    if path.startswith("runtime/include/"):
        return header.startswith("calotype/")
    own, other = room_of(path), room_of(header)
    if own is None:
        return not header.startswith("generators/")
    if path.startswith("runtime/portable/") and is_plain(header):
        return True
    return "/" not in header or other in REACHABLE[own]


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
    sys.exit("\n".join([*wrong_includes(), *import_cycles()]) or None)

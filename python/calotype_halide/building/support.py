"""What every generator's builds share: Halide's runtime, and the plugin."""

import functools
import threading
from collections import defaultdict
from pathlib import Path

from calotype_halide.building import cache, toolchain

SOURCES = Path(__file__).parent
#: So that two threads do not make the same file.
LOCKS: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


@functools.cache
def digest_of_source(source: str) -> str:
    files = (SOURCES / source, *sorted((SOURCES / source).parent.glob("*.h")))
    return cache.digest([cache.digest_of_file(file) for file in files])


def shared_library(source: str, target: str = "") -> Path:
    """With a target, the library holds Halide's runtime. Without, it links Halide itself."""

    def make(work: Path) -> None:
        libraries = toolchain.linking_halide()
        if target:
            gengen = toolchain.halide_folder() / "bin/gengen"
            command = [
                str(gengen),
                "-r",
                "runtime",
                "-e",
                "object",
                "-o",
                str(work),
                f"target={target}",
            ]
            toolchain.run("making Halide's runtime", command, lambda: toolchain.COMPILER_SECONDS)
            libraries = ["-O2", work / "runtime.o", "-pthread", "-ldl"]
        toolchain.run_compiler(
            f"compiling {source}",
            *("-shared", "-fPIC", SOURCES / source, *libraries, "-o", work / "library.so"),
        )

    identity = (toolchain.halide_identity(), toolchain.compiler_identity())
    key = cache.digest(digest_of_source(source), target, identity)
    with LOCKS[key]:
        return cache.cached(key, make) / "library.so"


def runtime_for(target: str) -> Path:
    return shared_library("harness.cpp", target)


def plugin() -> Path:
    return shared_library("plugin/plugin.cpp")


def plugin_variables(**settings: object) -> dict[str, str]:
    """plugin/plugin.cpp lists the settings."""
    return {f"CALOTYPE_PLUGIN_{name.upper()}": str(value) for name, value in settings.items()}

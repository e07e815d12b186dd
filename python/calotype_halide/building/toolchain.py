"""Finds Halide and the C++ compiler, and runs them under a time limit."""

import contextlib
import functools
import importlib.util
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from calotype_halide.errors import Failure, TimedOut

HALIDE_MAJOR = "21"
INSTALL = "run: pip install 'calotype[halide]'"
COMPILER_SECONDS = 600.0
MOST_MESSAGE_BYTES = 20_000


@functools.cache
def halide_folder() -> Path:
    spec = importlib.util.find_spec("halide")
    folder = Path(spec.origin).parent if spec and spec.origin else None
    if not folder or not (folder / "include/Halide.h").exists():
        raise Failure(f"a generator needs Halide {HALIDE_MAJOR}; {INSTALL}")
    if not any(folder.parent.glob(f"halide-{HALIDE_MAJOR}.*-info")):
        raise Failure(f"the Halide in {folder} is not version {HALIDE_MAJOR}; {INSTALL}")
    return folder


def halide_library(name: str) -> Path:
    return next(halide_folder().glob(f"lib*/{name}"))


def halide_identity() -> list[str]:
    folder = halide_folder()
    return [str(folder), *sorted(each.name for each in folder.parent.glob("halide-*-info"))]


def flags_in(variable: str, variables: Mapping[str, str] = os.environ) -> list[str]:
    try:
        return shlex.split(variables.get(variable, ""))
    except ValueError as error:
        raise Failure(f"the variable {variable} cannot be read: {error}") from None


@functools.cache
def compiler() -> tuple[str, ...]:
    choices = [flags_in("CXX")] if flags_in("CXX") else [["c++"], ["g++"], ["clang++"]]
    for name, *flags in choices:
        if found := shutil.which(name):
            return (found, *flags)
    raise Failure(f"a generator needs a C++ compiler; install g++, or set CXX (no {choices[0][0]})")


def compiler_identity() -> list[object]:
    return [compiler(), os.stat(compiler()[0]).st_mtime_ns]


def job_count() -> int:
    """How many compilers to run at once."""
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", "")
    return (int(jobs) if jobs.isdigit() else 0) or len(os.sched_getaffinity(0))


def ending_of(status: int) -> str:
    if status >= 0:
        return f"ended with status {status}"
    verb = {signal.SIGABRT: "aborted", signal.SIGKILL: "was killed"}.get(
        signal.Signals(-status), "crashed"
    )
    return f"{verb} ({signal.Signals(-status).name})"


def tidy_message(output: bytes) -> str:
    text = output[:MOST_MESSAGE_BYTES].decode(errors="replace").strip()
    return text.replace("Unhandled exception: ", "").removeprefix("Error: ").strip()


def run(
    what: str,
    command: Sequence[str | Path],
    limit: Callable[[], float],
    variables: Mapping[str, str] | None = None,
) -> str:
    """Returns what the command printed. `limit` is asked again and again, since it may change."""
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env={**os.environ, **(variables or {})},
        )
        start = time.monotonic()
        try:
            while process.returncode is None:
                if time.monotonic() - start > limit():
                    raise TimedOut(f"{what} timed out after {limit():.0f} s")
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(0.02)
        finally:
            process.kill()
            process.wait()
        log.seek(0)
        if process.returncode == 0:
            return log.read().decode(errors="replace")
        message = tidy_message(log.read(MOST_MESSAGE_BYTES))
    ending = ending_of(process.returncode) if process.returncode < 0 or not message else "failed"
    raise Failure(f"{what} {ending}" + (f":\n{message}" if message else ""))


def run_compiler(
    what: str, *arguments: str | Path, variables: Mapping[str, str] | None = None
) -> None:
    includes = ("-isystem", halide_folder() / "include")
    command = [*compiler(), "-std=gnu++20", *includes, *arguments]
    run(what, command, lambda: COMPILER_SECONDS, variables)


def linking_halide() -> list[str | Path]:
    library = halide_library("libHalide.so")
    rpath = ("-Xlinker", "-rpath", "-Xlinker", library.parent)
    return ["-L", library.parent, "-lHalide", *rpath, "-pthread", "-ldl"]

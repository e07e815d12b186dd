"""Checks that each C++ file and each public header compiles on its own.

The usual build joins files and gives them all the same precompiled headers, which hides a missing
include. Here a source file gets only precompiled headers that it includes anyway.
Usage: check_alone.py BUILD JOBS FILE...
"""

import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from compile_commands import flags_by_file

INCLUDE = Path(__file__).resolve().parents[1] / "runtime/include"
SMALL = ("array", "memory", "optional", "string", "vector")
# The sets that save most time come first.
SHARED_HEADERS = (
    ("Halide.h",),
    ("gmock/gmock.h",),
    ("nlohmann/json.hpp",),
    (*SMALL, "algorithm", "filesystem", "functional", "span"),
    (*SMALL, "filesystem", "span"),
    (*SMALL, "algorithm"),
    SMALL,
)


def parser_of(command: str) -> list[str]:
    """The compiler, with the flags that decide what it reads."""
    kept = re.findall(r"-isystem \S+|(?<= )-(?!DNDEBUG)[ID]\S+", command)
    return [shlex.split(command)[0], "-std=c++20", "-w", *shlex.split(" ".join(kept))]


def shared_headers_of(parser: list[str], file: Path) -> tuple[str, ...] | None:
    included = subprocess.run([*parser, "-M", file], capture_output=True, text=True).stdout
    patterns = {name: rf"(c\+\+/\d+|include)/{name}\s" for each in SHARED_HEADERS for name in each}
    found = {name for name, pattern in patterns.items() if re.search(pattern, included)}
    return next((headers for headers in SHARED_HEADERS if found.issuperset(headers)), None)


def precompile(parser: list[str], headers: tuple[str, ...], folder: str) -> Path:
    header = Path(folder, f"{SHARED_HEADERS.index(headers)}.h")
    header.write_text("".join(f"#include <{name}>\n" for name in headers))
    # GCC passes over a precompiled header whose macros differ from the file's.
    own = {"Halide.h": "-DHALIDE", "gmock/gmock.h": "-DGTEST"}.get(headers[0], "-D ")
    shared = [flag for flag in parser if not flag.startswith("-D") or flag.startswith(own)]
    subprocess.check_call([*shared, "-x", "c++-header", header])
    return header


def main() -> int:
    flags = flags_by_file(Path(sys.argv[1]))
    files = [Path(name).resolve() for name in sys.argv[3:]]
    parsers = [parser_of(flags[file]) for file in files]
    with ThreadPoolExecutor(int(sys.argv[2])) as pool, tempfile.TemporaryDirectory() as work:
        wanted = list(pool.map(shared_headers_of, parsers, files))
        compiled = {
            headers: pool.submit(precompile, parser, headers, work)
            for headers, parser in dict(zip(wanted, parsers, strict=True)).items()
            if headers
        }
        commands: list[list[str | Path]] = [
            [*parser, file, *(("-include", compiled[headers].result()) if headers else ())]
            for parser, file, headers in zip(parsers, files, wanted, strict=True)
        ]
        commands += [
            [*parsers[0][:3], f"-I{INCLUDE}", "-x", "c++", file] for file in INCLUDE.rglob("*.h")
        ]
        statuses = pool.map(lambda command: subprocess.call([*command, "-fsyntax-only"]), commands)
        failures = sum(map(bool, statuses))
    print(f"{len(commands) - failures} of {len(commands)} files compile on their own")
    return failures > 0


if __name__ == "__main__":
    raise SystemExit(main())

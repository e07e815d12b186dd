"""Checks that each C++ file and each public header compiles on its own.

The usual build joins files and precompiles headers, which hides a missing include.
Usage: check_alone.py BUILD JOBS FILE...
"""

import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from compile_commands import flags_by_file

INCLUDE = Path(__file__).resolve().parents[1] / "runtime/include"


def main() -> int:
    build, jobs = Path(sys.argv[1]), int(sys.argv[2])
    flags = flags_by_file(build)
    # Clang parses in two thirds of GCC's time, and both use the same standard library.
    check = ["clang++", "-fsyntax-only", "-w", "-x", "c++"]
    commands = [[*check, "-std=c++20", f"-I{INCLUDE}", str(file)] for file in INCLUDE.rglob("*.h")]
    for name in sys.argv[3:]:
        file = Path(name).resolve()
        commands.append([*check, *shlex.split(flags[file])[1:], str(file)])
    with ThreadPoolExecutor(jobs) as pool:
        failures = sum(map(bool, pool.map(subprocess.call, commands)))
    print(f"{len(commands) - failures} of {len(commands)} files compile on their own")
    return failures > 0


if __name__ == "__main__":
    raise SystemExit(main())

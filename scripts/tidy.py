"""Runs clang-tidy on C++ files, a folder at a time: parsing the headers is most of its work.

Usage: tidy.py BUILD JOBS CHECKS FILE..., where CHECKS is added to those of .clang-tidy.
"""

import json
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from compile_commands import flags_by_file

CONFIG = Path(__file__).resolve().parents[1] / ".clang-tidy"


def group_commands(build: Path, files: set[Path]) -> dict[tuple[Path, str], list[Path]]:
    """The files, by their folder and their compiler's flags."""
    groups = defaultdict(list)
    for file, flags in sorted(flags_by_file(build).items()):
        if file in files:
            files.remove(file)
            groups[file.parent, flags].append(file)
    # The build does not compile these; clang-tidy borrows the flags of a neighbour.
    groups.update({(file, ""): [file] for file in files})
    return groups


def main() -> int:
    build, jobs = Path(sys.argv[1]).resolve(), int(sys.argv[2])
    groups = group_commands(build, {Path(name).resolve() for name in sys.argv[4:]})
    checks = (f"--config-file={CONFIG}", f"--checks={sys.argv[3]}")
    work = build / "lint"
    work.mkdir(exist_ok=True)
    runs: list[list[str | Path]] = []
    commands = []
    for (_, flags), files in sorted(groups.items(), key=lambda group: -len(group[1])):
        unit = files[0]
        if len(files) > 1:
            # The analyzer follows the includes of a file with this name alone.
            unit = work / f"UnifiedSource{len(runs)}.cpp"
            line = '#include "{}"  // NOLINT(bugprone-suspicious-include)\n'
            unit.write_text("".join(map(line.format, files)))
        runs.append(["clang-tidy", "-p", work, "--quiet", *checks, unit])
        if flags:
            commands.append(
                {"directory": str(build), "file": str(unit), "command": f"{flags} -c '{unit}'"}
            )
    (work / "compile_commands.json").write_text(json.dumps(commands))
    with ThreadPoolExecutor(jobs) as pool:
        return any(list(pool.map(subprocess.call, runs)))


if __name__ == "__main__":
    raise SystemExit(main())

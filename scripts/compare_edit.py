"""Checks and times a kernel as it was last built, in turns with the generators as they are now.

It rebuilds only the variants that the comparison runs, and leaves the build as it is.
Other options go to `calotype compare`.
"""

import argparse
import json
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from filecmp import cmp
from pathlib import Path

BUILD = Path(__file__).resolve().parents[1] / "build"
#: A smaller change is noise, even if every round shows it.
LEAST_CHANGE = 0.03
Command = Sequence[str | Path]
#: Seconds, for each case and schedule.
Times = dict[str, float]


def run(command: Command) -> str:
    result = subprocess.run(command, cwd=BUILD, capture_output=True, text=True, errors="replace")
    if result.returncode != 0:
        sys.exit(result.stdout + result.stderr or f"{command[0]} ended with {result.returncode}")
    return result.stdout


def run_all(commands: Iterable[Command]) -> None:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(run, commands))


def steps_of(target: str, *options: str) -> list[list[str]]:
    """The compiler's commands with which the build made `target`."""
    lines = run(["ninja", "-t", "commands", *options, target]).splitlines()
    return [shlex.split(line.removeprefix(": && ").removesuffix(" && :")) for line in lines]


def compile_generators(kernel: str, work: Path) -> Path:
    """With the build's flags, which bring its precompiled Halide.h."""
    *_, compiling, linking = steps_of("bin/calotype_generators")
    own = ["generators/resize/*.cpp" if kernel == "resize" else "generators/arrays/*.cpp"]
    units = {
        "own": own,
        "shared": ["generators/support/*.cpp", "runtime/portable/resize_[gt]*.cpp"],
    }
    for name, patterns in units.items():
        files = sorted(file for pattern in patterns for file in BUILD.parent.glob(pattern))
        (work / f"{name}.cpp").write_text("".join(f'#include "{file}"\n' for file in files))
    flags = compiling[: compiling.index("-MD")]
    run_all([*flags, "-c", work / f"{name}.cpp", "-o", work / f"{name}.o"] for name in units)
    libraries = linking[linking.index("-o") + 2 :]
    run(
        [linking[0], *(work / f"{name}.o" for name in units), *libraries, "-o", work / "generators"]
    )
    return work / "generators"


def link_command(program: Path, *first: str | Path) -> Path:
    """What comes first takes the place of the same function in the build's libraries."""
    compiler, *rest = steps_of("bin/calotype", "-s")[0]
    rest[rest.index("-o") + 1] = str(program)
    run([compiler, *first, *rest])
    return program


def link_with_trace(names: Iterable[str], work: Path) -> Path:
    """A command in which each variant leaves a file of its name in `work` when it first runs."""
    source = "#include <stdio.h>\n"
    wraps = []
    for name in names:
        source += f"""
            extern "C" int __real_{name}_argv(void**);
            extern "C" int __wrap_{name}_argv(void** arguments) {{
              static const int noted = fclose(fopen(R"path({work / name}.ran)path", "w"));
              return __real_{name}_argv(arguments);
            }}"""
        wraps.append(f"-Wl,--wrap={name}_argv")
    (work / "trace.cpp").write_text(source)
    return link_command(work / "before", work / "trace.cpp", *wraps)


def recipes_of(kernel: str) -> dict[str, list[str]]:
    """For each variant's function: its generator, its target and its parameters."""
    rows = map(str.split, (BUILD / "generators/table/recipes.txt").read_text().splitlines())
    return {
        "calotype_" + re.sub(",+", "_", label): recipe
        for label, *recipe in rows
        if label.startswith(f"{kernel},")
    }


def generate(
    program: Path, recipes: Mapping[str, list[str]], kernel: str, params: Sequence[str]
) -> list[Path]:
    def command(name: str) -> Command:
        generator, target, *own = recipes[name]
        own += params if generator == kernel else []
        output: Command = ["-g", generator, "-f", name, "-e", "object", "-o", program.parent]
        return [program, *output, f"target={target}-no_runtime", *own]

    if params and all(recipe[0] != kernel for recipe in recipes.values()):
        sys.exit(f"--param is for the generator {kernel}, which this case does not run")
    run_all(map(command, recipes))
    return [program.with_name(f"{name}.o") for name in recipes]


def measure(command: Command) -> Times:
    """Ends the run if a schedule gives a wrong result."""
    done = subprocess.run([*command, "--quiet", "--json", "-"], capture_output=True, text=True)
    if done.returncode != 0:
        if done.stdout:
            # Again, for the table that says which schedule is wrong, and where.
            subprocess.run(command, stderr=subprocess.DEVNULL)
        side = "With the edit" if Path(command[0]).name == "after" else "As last built"
        sys.exit(f"{side}: {done.stderr.strip() or f'calotype ended with {done.returncode}'}")
    times = {}
    for each in json.loads(done.stdout)["results"]:
        case = " ".join(f"{name}={value}" for name, value in each["shape"].items())
        threads = f"{each['threads']} thread{'s' * (each['threads'] != 1)}"
        title = f"{each['kernel']} {each['dtype']}, {case}, {threads}"
        times[f"{title}\n{each['schedule']}.{each['isa']}"] = each["seconds"]
    return times


def readable(seconds: float) -> str:
    return f"{seconds * 1e3:.4g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.4g} µs"


def print_changes(before: Sequence[Times], after: Sequence[Times]) -> None:
    last_title = ""
    for key in before[0]:
        title, schedule = key.split("\n")
        if title != last_title:
            print(f"\n{title}\n{'schedule':<18}{'as built':>14}{'edited':>14}  change  (range)")
        last_title = title
        changes = [new[key] / old[key] - 1 for old, new in zip(before, after, strict=True)]
        is_clear = min(changes) > LEAST_CHANGE or max(changes) < -LEAST_CHANGE
        change = f"{statistics.median(changes):+.0%}" if is_clear else "same"
        medians = (statistics.median(each[key] for each in side) for side in (before, after))
        times = "".join(f"{readable(seconds):>14}" for seconds in medians)
        print(f"{schedule:<18}{times}{change:>8}  ({min(changes):+.0%} to {max(changes):+.0%})")
    print("\nA change is in time, and counts if every round shows it.")


def warn_of_other_edits() -> None:
    built = (BUILD / "bin/calotype").stat().st_mtime
    for file in sorted(BUILD.parent.glob("runtime/**/*.*")):
        if file.stat().st_mtime > built and "c_kit" not in file.parts:
            print(f"NOT measured: your edit of {file.relative_to(BUILD.parent)}; it needs a build.")


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/compare-edit", description=__doc__, allow_abbrev=False
    )
    parser.add_argument("kernel", choices=("gather", "square", "average", "resize"))
    parser.add_argument(
        "--param",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a GeneratorParam to set after the edit",
    )
    parser.add_argument("--schedule", default="simd,parallel", help="[simd,parallel]")
    parser.add_argument("--seconds", default="0.4", help="to sample for in each turn [0.4]")
    parser.add_argument(
        "--rounds", type=int, default=4, choices=range(2, 100), metavar="N", help="[4]"
    )
    arguments, others = parser.parse_known_args()
    if any("," in each for each in arguments.param):
        parser.error("--param takes one value; run again for each other one")
    case = ["compare", arguments.kernel, *others, "--schedule", arguments.schedule]
    compare = [*case, "--seconds", arguments.seconds]
    warn_of_other_edits()
    recipes = recipes_of(arguments.kernel)
    with tempfile.TemporaryDirectory(dir=BUILD) as name:
        work = Path(name)
        generators = compile_generators(arguments.kernel, work)
        measure([link_with_trace(recipes, work), *compare])
        ran = {file.stem: recipes[file.stem] for file in work.glob("*.ran")}
        if not ran:
            sys.exit(
                "This case runs only the C++ in runtime/portable/lanes, and no generated code."
            )
        objects = generate(generators, ran, arguments.kernel, arguments.param)
        if all(cmp(each, BUILD / "generators" / each.name, shallow=False) for each in objects):
            print(
                f"The edit changes none of the code that this case runs: {', '.join(sorted(ran))}"
            )
            return 0
        programs = [BUILD / "bin/calotype", link_command(work / "after", *objects)]
        # The standard sizes are whole vectors, so they would pass a wrong tail.
        if not any(each.startswith(("--size", "--sweep")) for each in others):
            odd = "509x507" if arguments.kernel == "resize" else "70001"
            measure([programs[1], *case, "--size", odd, "--seconds", "0.01"])
        times: dict[Path, list[Times]] = {program: [] for program in programs}
        for number in range(arguments.rounds):
            for program in programs[:: -1 if number % 2 else 1]:
                times[program].append(measure([program, *compare]))
    print_changes(*times.values())
    print("These cases gave the right results. scripts/test checks the other types, filters and")
    print("layouts, and work in place.")
    return 0


if __name__ == "__main__":
    raise SystemExit(main())

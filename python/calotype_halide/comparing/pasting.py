"""Words a winner as something to paste."""

import os
import re
import shlex
import textwrap

from calotype_halide.building.builds import Build
from calotype_halide.building.program import Program
from calotype_halide.comparing.candidates import Candidate
from calotype_halide.settings import spell
from calotype_halide.targets import BARE, ISAS, split_target


def cmake_word(text: str) -> str:
    if re.fullmatch(r"[\w.=+/:-]+", text):
        return text
    return '"' + re.sub(r'([\\"$;])', r"\\\1", text) + '"'


def schedule_body(built: Build) -> str:
    """The statements of the function that the autoscheduler wrote."""
    found = re.search(r"\) \{\n(.*)\n\}\n", built.schedule_source(), re.DOTALL)
    lines = textwrap.dedent(found[1] if found else "").splitlines()
    return "\n".join(line for line in lines if line.strip())


def command_for(program: Program, candidate: Candidate) -> str:
    recipe = candidate.recipe
    words = ["calotype", "generate", *(os.path.relpath(file) for file in program.files)]
    if candidate.rival:
        words += ["--winner", "results.json"]
    else:
        words += ["--generator", program.name]
        values = (f"{name}=" + value.replace(",", "\\,") for name, value in recipe.params)
        words += [word for each in values for word in ("--param", each)]
    platform = split_target(recipe.target)[0]
    cpu = ISAS[candidate.isa] or (BARE if platform.startswith("x86") else "")
    target = "-".join(filter(None, [platform, cpu, candidate.gpu]))
    return shlex.join([*words, "--target", target, "-o", "lib"])


def cmake_for(program: Program, built: Build) -> list[str]:
    """For a C++ generator, in a project that has Halide."""
    recipe, params, lines = built.recipe, spell(built.recipe.params), []
    library = [
        f"add_halide_library({program.name} FROM {program.name}.generator",
        f"TARGETS {recipe.target}",
    ]
    if recipe.autoscheduler:
        lines += [
            "// Or in C++, in place of the generator's schedule. The Funcs are found by number, so",
            "// this holds only while the algorithm stays as it is.",
            "{",
            "  Halide::Pipeline pipeline = get_pipeline();",
            textwrap.indent(schedule_body(built), "  "),
            "}",
            "",
        ]
    if params:
        library.append(" ".join(["PARAMS", *map(cmake_word, params)]))
    generator = f"{program.name}.generator"
    sources = " ".join(cmake_word(os.path.relpath(file)) for file in program.files)
    return [
        *lines,
        f"# {'Then with' if recipe.autoscheduler else 'With'} Halide's CMake package:",
        f"add_halide_generator({generator} SOURCES {sources} LINK_LIBRARIES Halide::Tools)",
        f"target_compile_features({generator} PRIVATE cxx_std_20)",
        "\n  ".join(library) + ")",
    ]


def paste_for(program: Program, candidate: Candidate, built: Build) -> str:
    lines = ["# After this comparison with --json results.json:"] if candidate.rival else []
    lines += [command_for(program, candidate), ""]
    if edits := candidate.recipe.edits:
        lines += ["# Or make these edits in the schedule:", *(f"#   {each}" for each in edits), ""]
    return "\n".join([*lines, *([] if program.is_python else cmake_for(program, built))]).strip()

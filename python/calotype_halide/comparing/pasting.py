"""Words a winner as something to paste."""

import re
import shlex
import textwrap

from calotype_halide.building.builds import Build
from calotype_halide.building.program import Program
from calotype_halide.comparing.candidates import Candidate
from calotype_halide.settings import spell


def cmake_word(text: str) -> str:
    if re.fullmatch(r"[\w.=+/:-]+", text):
        return text
    return '"' + re.sub(r'([\\"$;])', r"\\\1", text) + '"'


def schedule_body(built: Build) -> str:
    """The statements of the function that the autoscheduler wrote."""
    found = re.search(r"\) \{\n(.*)\n\}\n", built.schedule_source(), re.DOTALL)
    lines = textwrap.dedent(found[1] if found else "").splitlines()
    return "\n".join(line for line in lines if line.strip())


def paste_for(program: Program, candidate: Candidate, built: Build) -> str:
    recipe, params = candidate.recipe, spell(candidate.recipe.params)
    lines, library = [], [f"add_halide_library({program.name} FROM {program.name}.generator"]
    library.append(f"TARGETS {recipe.target}")
    if recipe.autoscheduler:
        lines += [
            "// In C++, in place of the generator's schedule. The Funcs are found by number, so",
            "// this holds only while the algorithm stays as it is.",
            "{",
            "  Halide::Pipeline pipeline = get_pipeline();",
            textwrap.indent(schedule_body(built), "  "),
            "}",
            "",
        ]
        if not (built.facts.of("adapted") or recipe.has_step("guarded") or program.is_python):
            lines.append("# Or leave the file as it is, and let the build find the same schedule:")
            library.append(f"AUTOSCHEDULER Halide::{recipe.autoscheduler}")
            params += [f"autoscheduler.{each}" for each in spell(recipe.autoscheduler_params)]
    if recipe.edits:
        lines += ["# Make these edits in the schedule:", *(f"#   {e}" for e in recipe.edits), ""]
    if params and not recipe.autoscheduler:
        lines += [" ".join(f"--param {shlex.quote(each)}" for each in params), ""]
    if params:
        library.append(" ".join(["PARAMS", *map(cmake_word, params)]))
    sources = " ".join(cmake_word(file.name) for file in program.files)
    lines.append(f"add_halide_generator({program.name}.generator SOURCES {sources})")
    return "\n".join([*lines, "\n  ".join(library) + ")"])

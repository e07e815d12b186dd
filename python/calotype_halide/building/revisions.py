"""Finds the older version of a generator that --against names: a file, or a git revision."""

import os
import shlex
import subprocess
from collections.abc import Mapping
from pathlib import Path

from calotype_halide.building import cache, toolchain
from calotype_halide.building.program import CPP_SUFFIXES, Program, program_of
from calotype_halide.errors import Failure, WrongUsage

SOURCE_SUFFIXES = (*CPP_SUFFIXES, ".h", ".hh", ".hpp", ".hxx", ".inc", ".inl", ".py")
SEARCH_PATHS = ("CPATH", "CPLUS_INCLUDE_PATH", "PYTHONPATH")


def git(folder: Path, *words: str, given: bytes = b"", **variables: str) -> str:
    run = subprocess.run(
        ["git", "-C", folder, *words], input=given, capture_output=True, env=os.environ | variables
    )
    if run.returncode != 0:
        raise Failure(toolchain.tidy_message(run.stderr).removeprefix("fatal: "))
    return os.fsdecode(run.stdout).removesuffix("\n")


def check_out(top: Path, commit: str, read: set[str]) -> Path:
    """Only the sources and the files in `read`, since a repository may hold gigabytes of data."""

    def make(work: Path) -> None:
        index = {"GIT_INDEX_FILE": str(work / "index")}
        git(top, "read-tree", commit, given=b"", **index)
        names = git(top, "ls-tree", "-r", "-z", "--name-only", commit).split("\0")
        wanted = [name for name in names if name.lower().endswith(SOURCE_SUFFIXES) or name in read]
        writing = ("checkout-index", "-z", "--stdin", "--ignore-skip-worktree-bits")
        git(top, *writing, f"--prefix={work}/tree/", given=os.fsencode("\0".join(wanted)), **index)

    return cache.cached(cache.digest("revision", commit, sorted(read)), make) / "tree"


def variables_for(top: Path, tree: Path) -> Mapping[str, str]:
    """Search paths that lead into the repository must find the old files first."""

    def moved(folders: list[str]) -> list[str]:
        places = [Path(each).resolve() for each in folders if each]
        return [str(tree / each.relative_to(top)) for each in places if each.is_relative_to(top)]

    flags = toolchain.flags_in("CXXFLAGS")
    folders = [flag.removeprefix("-I") for flag in flags if flag[:2] == "-I" or flag[:1] != "-"]
    variables = {"CXXFLAGS": shlex.join([*(f"-I{each}" for each in moved(folders)), *flags])}
    for name in filter(os.environ.get, SEARCH_PATHS):
        folders = os.environ[name].split(os.pathsep)
        variables[name] = os.pathsep.join([*moved(folders), *folders])
    return variables


def older_program(program: Program, against: str, jobs: int) -> Program:
    if Path(against).is_file():
        # It replaces the generator's own file, which comes first.
        return program_of([against, *map(str, program.files[1:])], program.name, jobs, True)
    files = [each.resolve() for each in program.files]
    try:
        top = Path(git(files[0].parent, "rev-parse", "--show-toplevel"))
        commit = git(top, "rev-parse", "--verify", "--end-of-options", f"{against}^{{commit}}")
    except Failure as error:
        raise WrongUsage(
            f"--against {against} is no file, and no revision of {files[0].name} (git: {error})"
        ) from None
    inside = {str(each.relative_to(top)) for each in program.read if each.is_relative_to(top)}
    tree = check_out(top, commit, inside)
    old_files = [tree / f.relative_to(top) if f.is_relative_to(top) else f for f in files]
    if not old_files[0].exists():
        raise Failure(f"{against} has no {files[0].relative_to(top)}")
    present = [str(each) for each in old_files if each.exists()]
    older = program_of(present, program.name, jobs, True, variables_for(top, tree))
    for file in older.read:
        then = tree / file.relative_to(top) if file.is_relative_to(top) else file
        if then.exists() and cache.digest_of_file(then) != cache.digest_of_file(file):
            raise Failure(f"the generator of {against} reads today's {file}, which has changed")
    return older

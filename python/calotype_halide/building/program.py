"""Makes a generator's source into a program that takes Halide's usual arguments."""

import json
import os
import re
import shutil
import sys
import sysconfig
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from calotype_halide.building import cache, support, toolchain
from calotype_halide.errors import Failure, WrongUsage, check_choice

CPP_SUFFIXES = (".cpp", ".cc", ".cxx", ".c++", ".c")
DRIVER = Path(__file__).with_name("python_generator.py")
MAIN = Path(__file__).with_name("generator_main.cpp")
LISTING_SECONDS = 60.0
NOTING = threading.Lock()
Variables = Mapping[str, str]


@dataclass(frozen=True)
class Program:
    files: tuple[Path, ...]
    #: The generator that was chosen.
    name: str
    #: Changes with the content of the files and of all that they include.
    key: str
    folder: Path
    #: The cache's key for the list of the files that were read, and their digests.
    request: str
    read: Mapping[Path, str | None]
    #: The environment that it is built and run in.
    variables: Variables

    @property
    def is_python(self) -> bool:
        return is_python(self.files)

    @property
    def mentions_estimates(self) -> bool:
        return any(b"estimate" in file.read_bytes() for file in self.read if file.exists())

    def run(
        self,
        arguments: Sequence[str | Path],
        limit: Callable[[], float],
        variables: Variables | None = None,
    ) -> str:
        """Returns what it printed."""
        try:
            with cache.work_folder() as work:
                command = command_of(self.files, self.folder, str(work / "imports.json"))
                command += ("-g", self.name, *arguments)
                variables = {**self.variables, **(variables or {})}
                printed = toolchain.run("the generator", command, limit, variables)
                if self.is_python:
                    self._check_sources(imports_in(work / "imports.json"))
        except Failure as error:
            if found := re.search(r"has no GeneratorParam(?:\(s\))? (?:named:? )?(.+)", str(error)):
                known = ", ".join(self.parameters()) or "none"
                unknown = found[1].strip("[] ")
                raise WrongUsage(
                    f"{self.name} has no parameter {unknown}; it has {known}"
                ) from None
            raise
        return printed

    def parameters(self) -> list[str]:
        """The names of its GeneratorParams, without Halide's own."""
        with cache.work_folder() as work:
            asking = {"wraps": support.plugin(), "steps": "parameters", "folder": work}
            variables = support.plugin_variables(**asking)
            self.run(["-o", work, "target=host"], lambda: LISTING_SECONDS, variables)
            names = (work / "parameters.txt").read_text().split()
        return [name for name in names if name not in ("target", "autoscheduler")]

    def _check_sources(self, imported: Sequence[Path]) -> None:
        """Python reads the files anew for each build, and generate() may import more of them."""
        for file, digest in self.read.items():
            if cache.digest_of_file(file) != digest:
                raise Failure(f"{file} was changed during the run; start it again")
        if any(file not in self.read for file in imported):
            note_reading(self.request, imported)


def is_python(files: Sequence[Path]) -> bool:
    return files[0].suffix.lower() == ".py"


def check_files(names: Sequence[str]) -> tuple[Path, ...]:
    files = tuple(map(Path, names))
    for file in files:
        if not file.is_file():
            raise Failure(f"{file}: {'is a folder' if file.is_dir() else 'no such file'}")
        if file.suffix.lower() not in CPP_SUFFIXES and not (is_python(files) and len(files) == 1):
            raise WrongUsage(f"{file}: a generator is one .py file, or one or more .cpp files")
    return tuple(file.absolute() for file in files)


def included_files(rule: str) -> list[str]:
    """From the rule for make that the compiler wrote."""
    words = re.findall(r"(?:\\[ #]|\S)+", rule.replace("\\\n", " ").partition(":")[2])
    return [os.path.realpath(re.sub(r"\\([ #])", r"\1", word).replace("$$", "$")) for word in words]


def compile_cpp(files: Sequence[Path], work: Path, jobs: int, variables: Variables) -> list[str]:
    flags = toolchain.flags_in("CXXFLAGS", variables)

    def compile_one(number: int) -> list[str]:
        file, rule = files[number], work / f"{number}.d"
        toolchain.run_compiler(
            f"compiling {file.name}",
            *("-I", files[0].parent, "-I", toolchain.halide_folder() / "share/tools"),
            *flags,
            *("-MD", "-MT", "object", "-MF", rule),
            *("-c", "-x", "c++", file, "-o", work / f"{number}.o"),
            variables=variables,
        )
        return included_files(os.fsdecode(rule.read_bytes()))

    with ThreadPoolExecutor(jobs) as pool:
        included = [name for names in pool.map(compile_one, range(len(files))) for name in names]
    objects = sorted(work.glob("*.o"))
    toolchain.run_compiler(
        f"linking {files[0].name}",
        *flags,
        *objects,
        MAIN,
        *toolchain.linking_halide(),
        *("-o", work / "generator"),
    )
    for each in (*objects, *work.glob("*.d")):
        each.unlink()
    # Halide's and the system's headers change only with the versions that the key holds.
    settled = ("/usr/include/", "/usr/lib/", os.path.realpath(toolchain.halide_folder()))
    return [name for name in included if not name.startswith(settled)]


def imports_in(listing: Path) -> list[Path]:
    library = sysconfig.get_path("stdlib")
    names = json.loads(listing.read_text()) if listing.exists() else []
    return [Path(name) for name in names if "-packages" in name or not name.startswith(library)]


def command_of(files: Sequence[Path], entry: Path, imports: str = "") -> tuple[str | Path, ...]:
    return (
        (sys.executable, DRIVER, files[0], imports) if is_python(files) else (entry / "generator",)
    )


def list_generators(files: Sequence[Path], work: Path, variables: Variables) -> list[str]:
    """Halide lists them when it is asked for one that is not there."""
    command = command_of(files, work, str(work / "imports.json"))
    asking = [*command, "-g", "calotype_asks_for_the_names", "-o", work, "target=host"]
    try:
        toolchain.run(f"running {files[0].name}", asking, lambda: LISTING_SECONDS, variables)
    except Failure as error:
        _, found, names = str(error).partition("Did you mean:")
        if not found and "No generators have been registered" not in str(error):
            raise
        if names.split():
            return re.findall(r"^ +(\S+)$", names, re.MULTILINE)
    how = "@hl.generator()" if is_python(files) else "HALIDE_REGISTER_GENERATOR, and has no main()"
    raise Failure(f"{files[0]} registers no generator; a generator's file uses {how}")


def make_program(files: Sequence[Path], work: Path, jobs: int, variables: Variables) -> list[Path]:
    """Returns the files that were read."""
    read = [] if is_python(files) else compile_cpp(files, work, jobs, variables)
    (work / "names.json").write_text(json.dumps(list_generators(files, work, variables)))
    return sorted({*files, *map(Path, read), *imports_in(work / "imports.json")})


def content_key(request: str, files: Sequence[Path], read: Sequence[Path]) -> str:
    # A new file beside the generator may hide one that was found elsewhere.
    hidden = [(files[0].parent / each.name).exists() for each in read]
    return cache.digest(request, read, [cache.digest_of_file(each) for each in read], hidden)


def noted_reading(request: str) -> list[Path]:
    entry = cache.find(request)
    return list(map(Path, json.loads((entry / "read.json").read_text()))) if entry else []


def note_reading(request: str, read: Sequence[Path]) -> None:
    with NOTING:
        listing = json.dumps(sorted({*map(str, (*read, *noted_reading(request)))}))
        shutil.rmtree(cache.cache_folder() / request, ignore_errors=True)
        cache.cached(request, lambda folder: (folder / "read.json").write_text(listing))


def find_or_make(
    files: Sequence[Path], jobs: int, variables: Variables
) -> tuple[Path, str, list[Path]]:
    """Only a build tells what the files include, so the earlier builds' list is kept."""
    names = ("PYTHONPATH",) if is_python(files) else ("CXXFLAGS", "CPATH", "CPLUS_INCLUDE_PATH")
    settings = [variables.get(name, "") for name in names]
    request = cache.digest(
        *(files, [cache.digest_of_file(file) for file in files], toolchain.halide_identity()),
        (sys.executable, cache.digest_of_file(DRIVER))
        if is_python(files)
        else (toolchain.compiler_identity(), cache.digest_of_file(MAIN)),
        # They may hold relative paths.
        *(settings, any(settings) and os.getcwd()),
    )

    def found() -> tuple[Path, str, list[Path]] | None:
        read = noted_reading(request)
        entry = cache.find(content_key(request, files, read)) if read else None
        return (entry, request, read) if entry else None

    if known := found():
        return known
    with cache.locked(cache.digest(request)), cache.work_folder() as work:
        if known := found():
            return known
        cache.prune()
        start = work.stat().st_ctime_ns
        note_reading(request, make_program(files, work, jobs, variables))
        read = noted_reading(request)
        key = content_key(request, files, read)
        if any(start < file.stat().st_ctime_ns <= time.time_ns() for file in read if file.exists()):
            # A file was saved meanwhile, so the build may be of other content. No run will find it.
            key = cache.digest(key, start)
        return cache.store(work, key), request, read


def program_of(
    names: Sequence[str],
    wanted: str,
    jobs: int,
    may_be_renamed: bool = False,
    variables: Variables | None = None,
) -> Program:
    files, variables = check_files(names), {**os.environ, **(variables or {})}
    entry, request, read = find_or_make(files, jobs, variables)
    generators = json.loads((entry / "names.json").read_text())
    if may_be_renamed and len(generators) == 1:
        wanted = ""
    elif wanted:
        check_choice(wanted, generators, "generator")
    elif len(generators) > 1:
        choices = ", ".join(generators)
        raise WrongUsage(f"{names[0]} has several generators; give --generator one of {choices}")
    digests = {file: cache.digest_of_file(file) for file in read}
    return Program(files, wanted or generators[0], entry.name, entry, request, digests, variables)

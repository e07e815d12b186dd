"""Gives a staged wheel private copies of the libraries that it needs, and their licences.

Each copy has a new file name, and each of its symbols a new name. So no other copy in the process,
such as OpenCV's or Pillow's libjpeg, can stand in for ours, nor ours for theirs.
"""

import argparse
import importlib.metadata
import json
import os
import shutil
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

#: Every manylinux system has these.
SYSTEM = ("libc", "libm", "libdl", "librt", "libpthread", "libgcc_s")
#: libavif links three AV1 encoders, and libarchive what xar, lzop and encrypted archives need.
#: Calotype never calls them.
LEFT_OUT = ("libaom", "librav1e", "libSvtAv1Enc", "libcrypto", "liblzo2", "libxml2")
#: Lerc needs a newer libstdc++ than old systems have, so the stand-in holds the parts that it uses.
STOOD_IN_FOR = (*LEFT_OUT, "libstdc++")
STAND_IN = "libstand_in.so"
LINKER_SYMBOLS = {"_init", "_fini", "_end", "_edata", "__bss_start"}


@dataclass(frozen=True)
class Symbol:
    name: str
    #: nm's letter, such as U for undefined.
    kind: str
    version: str


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def needed_by(binary: Path) -> list[str]:
    return output_of("patchelf", "--print-needed", binary).split()


def stem_of(soname: str) -> str:
    return soname.partition(".so")[0]


def private_name(soname: str) -> str:
    return "libcalotype_" + soname.removeprefix("lib")


def symbols_of(binary: Path, tools: str) -> list[Symbol]:
    symbols = []
    for line in output_of(f"{tools}-nm", "--dynamic", "--portability", binary).splitlines():
        spelling, kind, *_ = line.split()
        name, _, version = spelling.partition("@")
        symbols.append(Symbol(name, kind, version.lstrip("@")))
    return symbols


def names_defined_in(libraries: Iterable[Path], tools: str) -> set[str]:
    symbols = (symbol for library in libraries for symbol in symbols_of(library, tools))
    return {symbol.name for symbol in symbols if symbol.kind not in "UAwv"} - LINKER_SYMBOLS


def copy_needed(binaries: Sequence[Path], source: Path, folder: Path) -> dict[str, Path]:
    """Returns each copy by its original soname. A library that `source` lacks is an error."""
    copies: dict[str, Path] = {}
    waiting = list(binaries)
    while waiting:
        for soname in needed_by(waiting.pop()):
            is_copied = stem_of(soname) not in (*SYSTEM, *STOOD_IN_FOR)
            if is_copied and not soname.startswith("ld-linux") and soname not in copies:
                copies[soname] = shutil.copyfile(source / soname, folder / private_name(soname))
                waiting.append(copies[soname])
    return copies


def make_stand_in(libraries: Sequence[Path], tools: str, work: Path, output: Path) -> None:
    """Defines what the libraries would take from STOOD_IN_FOR. A left-out function aborts."""
    defined = names_defined_in(libraries, tools)
    names_by_version: defaultdict[str, set[str]] = defaultdict(set)
    for symbol in (symbol for library in libraries for symbol in symbols_of(library, tools)):
        is_the_system_s = symbol.version.startswith(("GLIBC_", "GCC_"))
        if symbol.kind == "U" and symbol.name not in defined and not is_the_system_s:
            names_by_version[symbol.version].add(symbol.name)
    code, script, options = "#include <cstdlib>\n", "", []
    for version, names in sorted(names_by_version.items()):
        if version.startswith(("GLIBCXX", "CXXABI")):
            options += [f"-Wl,--undefined={name}" for name in sorted(names)]
        else:
            code += "".join(f'extern "C" void {name}() {{ abort(); }}\n' for name in sorted(names))
        script += f"{version or 'UNUSED'} {{ global: {'; '.join(sorted(names))}; local: *; }};\n"
    (work / "stand_in.cpp").write_text(code)
    (work / "stand_in.map").write_text(script)
    options += [
        "-shared",
        "-fPIC",
        "-static-libstdc++",
        f"-Wl,--version-script={work}/stand_in.map",
    ]
    output_of(f"{tools}-g++", work / "stand_in.cpp", *options, "-Wl,--gc-sections", "-o", output)


def bundle(package: Path, source: Path, tools: str, work: Path) -> None:
    binaries = [*package.glob("calotype/_core*.so"), package / "calotype_command/calotype"]
    folder = package / "calotype.libs"
    folder.mkdir()
    copies = copy_needed(binaries, source, folder)
    stand_in = folder / private_name(STAND_IN)
    make_stand_in(list(copies.values()), tools, work, stand_in)
    libraries = [*copies.values(), stand_in]
    for library in libraries:
        # These versions are now the stand-in's, but auditwheel would take them for the system's.
        library.write_bytes(library.read_bytes().replace(b"\0GLIBCXX_3.", b"\0OWN_CXX_3."))
    renaming = work / "renaming"
    names = sorted(names_defined_in(libraries, tools))
    renaming.write_text("".join(f"{name} calotype_{name}\n" for name in names))
    for file in (*binaries, *libraries):
        output_of(f"{tools}-strip", "--strip-unneeded", file)
        output_of("patchelf", "--rename-dynamic-symbols", renaming, file)
        for soname in needed_by(file):
            if soname in copies or stem_of(soname) in STOOD_IN_FOR:
                output_of(
                    "patchelf", "--replace-needed", soname, copies.get(soname, stand_in).name, file
                )
        if file in libraries:
            output_of("patchelf", "--set-soname", file.name, file)
        output_of(
            "patchelf", "--set-rpath", f"$ORIGIN/{os.path.relpath(folder, file.parent)}", file
        )


def file_in(distribution: str, name: str) -> Path:
    files = importlib.metadata.files(distribution) or []
    return Path(str(next(file for file in files if file.match(name)).locate()))


def gather_licences(records: Iterable[Path], loose_files: Iterable[Path], folder: Path) -> None:
    """`records` are conda's, one for each package. A loose file's folder names its owner."""
    for record in records:
        package = json.loads(record.read_text())
        texts = Path(package["extracted_package_dir"], "info/licenses")
        shutil.copytree(texts, folder / f"{package['name']}-{package['version']}")
    texts_by_name = {file.parent.name: file.read_text() for file in loose_files}
    texts_by_name["Halide"] = file_in("halide", "doc/Halide/LICENSE.txt").read_text()
    texts_by_name["nanobind"] = file_in("nanobind", "licenses/LICENSE").read_text()
    # nanobind's hash map has its licence at the top of its header.
    texts_by_name["robin-map"] = file_in("nanobind", "robin_map.h").read_text().partition("*/")[0]
    for name, text in texts_by_name.items():
        (folder / name).mkdir()
        (folder / name / "LICENSE").write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stage", type=Path, help="holds package/, and gets licenses/")
    parser.add_argument("environments", type=Path, help="holds the compilers and the libraries")
    parser.add_argument("arch")
    arguments = parser.parse_args()
    compilers = arguments.environments / f"compilers-{arguments.arch}"
    libraries = arguments.environments / f"libraries-{arguments.arch}"
    tools = f"{compilers}/bin/{arguments.arch}-conda-linux-gnu"
    with tempfile.TemporaryDirectory() as work:
        bundle(arguments.stage / "package", libraries / "lib", tools, Path(work))
    records = [
        *libraries.glob("conda-meta/*.json"),
        *arguments.environments.glob("headers/conda-meta/*.json"),
    ]
    loose_files = [
        compilers / "share/licenses/gcc/RUNTIME.LIBRARY.EXCEPTION",
        *libraries.glob("debian/usr/share/doc/*/copyright"),
    ]
    gather_licences(records, loose_files, arguments.stage / "licenses")


if __name__ == "__main__":
    main()

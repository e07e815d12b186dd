"""Writes Calotype's kernels for a target, as a folder to build into a C or C++ program there."""

import argparse
import signal
import sys
from pathlib import Path

from compiling import ROOT, compile_all
from constants import parse_constants
from errors import Failure, WrongUsage, check_choice
from folder import staging_for
from sources import write_sources
from targets import parse_target
from variants import of_kernels, of_schedules, read_variants, with_constants

LISTINGS = ("loops", "assembly", "ptx")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/generate",
        description=__doc__,
        epilog="docs/reference/generate.md has the details.",
    )
    parser.add_argument(
        "--target",
        required=True,
        metavar="TRIPLE",
        help="such as aarch64-linux-gnu, x86-64-linux-avx2-cuda or host",
    )
    parser.add_argument("-o", "--output", required=True, metavar="DIR", help="the folder to write")

    def add_list(flag: str, value: str, words: str) -> None:
        parser.add_argument(
            flag,
            f"{flag}s",
            metavar=value,
            help=words,
            action="extend",
            default=[],
            type=lambda text: text.split(","),
        )

    add_list("--kernel", "A,B", "gather, square, average, resize [all]")
    add_list("--dtype", "A,B", "such as u8,f32 [all]")
    add_list("--schedule", "A,B", "scalar, simd, parallel, cuda, opencl [all that the target has]")
    add_list(
        "--param",
        "NAME=VALUE",
        "bake in length=N, vector_bytes=N, unroll=N, filter=NAME, or source_size=WxH and size=WxH",
    )
    parser.add_argument(
        "--emit",
        metavar="A,B",
        help=f"also write {', '.join(LISTINGS)}",
        action="extend",
        default=[],
        type=lambda text: text.split(","),
    )
    return parser.parse_args()


def generate(arguments: argparse.Namespace) -> None:
    target = parse_target(arguments.target)
    variants = read_variants(ROOT / "build/generators/table/recipes.txt")
    variants = of_kernels(variants, arguments.kernel, arguments.dtype)
    variants = of_schedules(variants, arguments.schedule, target)
    kernels = list(dict.fromkeys(variant.kernel for variant in variants))
    constants = parse_constants(arguments.param, kernels)
    if constants.vector_bytes and target.vector_bits:
        raise WrongUsage("on RISC-V the target sets the vectors' width, as in -vector_bits_256")
    variants = with_constants(variants, constants)
    for listing in arguments.emit:
        check_choice(listing, LISTINGS, "listing")
    if "ptx" in arguments.emit and not any(each.schedule == "cuda" for each in variants):
        raise WrongUsage("--emit ptx needs the schedule cuda, and a target that ends in -cuda")
    if not arguments.output:
        raise WrongUsage("the output's name is empty")

    with staging_for(Path(arguments.output)) as folder:
        libraries = compile_all(variants, target, arguments.emit, folder)
        write_sources(folder, target, variants, constants, libraries)
    count = f"{len(variants)} variant{'s' * (len(variants) != 1)}"
    print(f"Wrote {count} of {', '.join(kernels)} for {target} to {arguments.output}.")
    print("Its CMakeLists.txt builds example.c, or gives your project calotype::kernels.")


def main() -> int:
    # So that the staging folder is removed.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        generate(parse_arguments())
    except Failure as failure:
        print(f"scripts/generate: {failure}", file=sys.stderr)
        return failure.status
    except OSError as error:
        print(f"scripts/generate: {error.filename}: {error.strerror}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    raise SystemExit(main())

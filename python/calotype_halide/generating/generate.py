"""Builds your own generator as a static library for any target. Without a FILE, builds Calotype's
kernels with a C interface."""

import argparse
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from calotype_halide.building.toolchain import halide_folder
from calotype_halide.errors import Failure, WrongUsage, check_choice
from calotype_halide.generating.compiling import compile_all
from calotype_halide.generating.constants import parse_constants
from calotype_halide.generating.folder import staging_for
from calotype_halide.generating.kit import RECIPES
from calotype_halide.generating.own_generator import LISTINGS, generate_own
from calotype_halide.generating.sources import write_sources
from calotype_halide.generating.variants import (
    of_kernels,
    of_schedules,
    read_variants,
    with_constants,
)
from calotype_halide.targets import Target, parse_target


def parse_arguments(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="calotype generate",
        description=__doc__,
        epilog="Example: calotype generate blur.cpp --target aarch64-linux-gnu -o blur",
    )
    parser.add_argument("files", nargs="*", metavar="FILE", help="a generator, in C++ or Python")
    parser.add_argument(
        "--generator", default="", metavar="NAME", help="which one, if FILE has several"
    )
    parser.add_argument(
        "--winner", default="", metavar="FILE.json", help="build the winner in a comparison's JSON"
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
            metavar=value,
            help=words,
            action="extend",
            default=[],
            type=lambda text: [text] if flag == "--param" else text.split(","),
        )

    add_list("--kernel", "A,B", "gather, square, average, resize [all]")
    add_list("--dtype", "A,B", "element types, such as u8,f32 [all]")
    add_list("--schedule", "A,B", "scalar, simd, parallel, cuda, opencl [all that the target has]")
    add_list(
        "--param",
        "NAME=VALUE",
        "a GeneratorParam of FILE; without a FILE, a constant to bake in: length=N, "
        "vector_bytes=N, unroll=N, filter=NAME, or source_size=WxH with size=WxH",
    )
    parser.add_argument(
        "--emit",
        metavar="A,B",
        help=f"also write these listings: {', '.join(LISTINGS)}",
        action="extend",
        default=[],
        type=lambda text: text.split(","),
    )
    return parser.parse_intermixed_args(words)


def generate_kernels(arguments: argparse.Namespace, target: Target) -> None:
    variants = read_variants(RECIPES, target)
    variants = of_kernels(variants, arguments.kernel, arguments.dtype)
    variants = of_schedules(variants, arguments.schedule, target)
    kernels = list(dict.fromkeys(variant.kernel for variant in variants))
    constants = parse_constants(
        [each for text in arguments.param for each in text.split(",")], kernels
    )
    if constants.vector_bytes and target.vector_bits:
        raise WrongUsage("on RISC-V the target sets the vectors' width, as in -vector_bits_256")
    variants = with_constants(variants, constants)
    if "ptx" in arguments.emit and not any(each.schedule == "cuda" for each in variants):
        raise WrongUsage("--emit ptx needs the schedule cuda, and a target that ends in -cuda")

    with staging_for(Path(arguments.output)) as folder:
        libraries = compile_all(variants, target, arguments.emit, folder)
        write_sources(folder, target, variants, constants, libraries)
    count = f"{len(variants)} variant{'s' * (len(variants) != 1)}"
    print(f"Wrote {count} of {', '.join(kernels)} for {target} to {arguments.output}.")
    print("Its CMakeLists.txt builds example.c, or gives your project calotype::kernels.")


def generate(arguments: argparse.Namespace) -> None:
    halide_folder()
    target = parse_target(arguments.target)
    for listing in arguments.emit:
        check_choice(listing, LISTINGS, "listing")
    if not arguments.output:
        raise WrongUsage("the output's name is empty")
    if not arguments.files:
        if arguments.generator or arguments.winner:
            raise WrongUsage("--generator and --winner need a FILE")
        generate_kernels(arguments, target)
    elif arguments.kernel or arguments.dtype or arguments.schedule:
        raise WrongUsage("--kernel, --dtype and --schedule are not for a FILE; it takes --param")
    elif "ptx" in arguments.emit and "cuda" not in target.gpus:
        raise WrongUsage("--emit ptx needs a target that ends in -cuda")
    else:
        own = (arguments.files, arguments.generator, arguments.param, arguments.winner)
        generate_own(*own, target, arguments.emit, arguments.output)


def main(words: Sequence[str]) -> int:
    # So that the staging folder is removed.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        generate(parse_arguments(words))
    except Failure as failure:
        print(f"calotype: {failure}", file=sys.stderr)
        return failure.status
    except OSError as error:
        print(f"calotype: {error.filename}: {error.strerror}", file=sys.stderr)
        return 1
    return 0

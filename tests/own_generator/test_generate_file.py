import json
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import calotype, tree, write

PIPELINES = Path(__file__).with_name("pipelines.py")
PROGRAM = b"""
#include <stdio.h>
#include "blur.h"
int main(void) {
  static uint16_t in[22][52], out[20][50];
  for (int k = 0; k < 22 * 52; ++k) in[k / 52][k % 52] = k * k % 999;
  halide_dimension_t wide[] = {{-1, 52, 1}, {-1, 22, 52}}, narrow[] = {{0, 50, 1}, {0, 20, 50}};
  struct halide_type_t type = {halide_type_uint, 16, 1};
  halide_buffer_t source = {.host = (uint8_t*)in, .type = type, .dimensions = 2, .dim = wide};
  halide_buffer_t result = {.host = (uint8_t*)out, .type = type, .dimensions = 2, .dim = narrow};
  return blur(&source, &result) != 0 || fwrite(out, sizeof out, 1, stdout) != 1;
}
"""


def generate(name, target, *arguments, **options):
    return calotype(
        "generate",
        PIPELINES,
        "--generator",
        name,
        "--target",
        target,
        "-o",
        "out",
        *arguments,
        **options,
    )


def assert_blurs(compiler, *emulator):
    missing = [name for name in (compiler, *emulator[:1]) if not shutil.which(name)]
    if missing:
        pytest.skip(f"{missing[0]} is not installed")
    write("main.c", PROGRAM)
    subprocess.check_call([compiler, "-static", "-w", "-Iout", "main.c", "out/blur.a", "-pthread"])
    source = (np.arange(22 * 52) ** 2 % 999).reshape(22, 52)
    sums = np.lib.stride_tricks.sliding_window_view(source, (3, 3)).sum((2, 3))
    printed = subprocess.check_output([*emulator, "./a.out"], stderr=subprocess.DEVNULL)
    assert np.array_equal(np.frombuffer(printed, np.uint16), (sums // 9).ravel())


def test_one_x86_library_serves_old_and_new_cpus():
    generate("blur", "x86_64-linux-gnu", "--param", "rows=8", "--emit", "assembly")
    assert len(list(Path("out").glob("blur-*.s"))) == 3
    assert any("%zmm" in file.read_text() for file in Path("out").glob("*avx512*.s"))
    assert_blurs("cc")
    for cpu in ("Nehalem", "Haswell"):
        assert_blurs("cc", "qemu-x86_64", "-cpu", cpu)


@pytest.mark.targets
def test_an_aarch64_library_runs_under_qemu():
    generate("blur", "aarch64-linux-gnu", "--param", "rows=8")
    assert_blurs("aarch64-linux-gnu-gcc", "qemu-aarch64")


def test_a_cmake_project_needs_no_halide_and_the_printed_line_builds_the_winner():
    options = ("--generator", "blur", "--param", "rows=8", "--schedule", "hand.baseline")
    printed = calotype(
        "compare", PIPELINES, *options, "--size", "64x64", "--seconds", "0.01"
    ).stdout
    calotype(*shlex.split(printed.splitlines()[-1])[1:], "--emit", "assembly")
    assert [file.name for file in Path("lib").glob("*.s")] == ["blur.s"]
    write("main.c", PROGRAM)
    write(
        "CMakeLists.txt",
        b"cmake_minimum_required(VERSION 3.16)\nproject(mine C)\n"
        b"find_package(blur REQUIRED PATHS lib)\n"
        b"add_executable(mine main.c)\ntarget_link_libraries(mine blur::blur)\n",
    )
    for words in ("-B b -DCMAKE_C_FLAGS=-w", "--build b"):
        subprocess.run(["cmake", *words.split()], check=True, capture_output=True)
    assert len(subprocess.check_output("b/mine")) == 2 * 20 * 50


@pytest.mark.long
def test_an_automatic_winner_is_built_as_it_was_timed():
    write("mine.py", PIPELINES.read_bytes())
    options = ("mine.py", "--generator", "blur", "--param", "rows=8", "--size", "256x128")
    calotype(
        "compare", *options, "--schedule", "hand,adams2019", "--seconds", "0.01", "--json", "a.json"
    )
    report = json.loads(Path("a.json").read_text())
    hand, automatic = report["results"]

    def loops_with(row, status=0):
        write("b.json", json.dumps(report | {"results": [row | {"winner": True}]}).encode())
        options = ("--winner", "b.json", "--target", "host", "--emit", "loops", "-o", "lib")
        run = calotype("generate", "mine.py", *options, status=status)
        return run.stderr if status else Path("lib/blur.conceptual.stmt").read_text()

    assert "parallel" not in loops_with(hand).replace("halide_do_parallel", "")
    assert "parallel" in loops_with(automatic)
    split = ["result", "y.c", 8, "GuardWithIf", "y", "split factor", True]
    edited = hand | {"schedule": "edit-1", "recipe": {"splits": [[split, 37, False]]}}
    assert "37" in loops_with(edited)
    write("mine.py", PIPELINES.read_bytes().replace(b"y, y, c, g.rows,", b"y, y, c, 2 * g.rows,"))
    assert "edit does not fit" in loops_with(edited, status=1)
    write("b.json", b"[]")
    assert (
        "b.json: is not the JSON" in generate("blur", "host", "--winner", "b.json", status=1).stderr
    )


@pytest.mark.parametrize(
    "target", ["arm64-apple-ios-metal", "aarch64-linux-android-vulkan-vk_int16"]
)
def test_a_gpus_target_needs_a_schedule_that_uses_it(target):
    assert "uses no GPU" in generate("faulty", target, status=2).stderr
    assert not Path("out").exists()
    generate("blur", target)
    assert b"_kernel_result" in Path("out/blur.a").read_bytes()


def test_without_a_runtime_the_library_still_chooses_its_instruction_set():
    generate("blur", "x86_64-linux-gnu-no_runtime")
    symbols = subprocess.check_output(["nm", "out/blur.a"], text=True)
    assert "U halide_can_use_target_features" in symbols
    assert "W halide_malloc" not in symbols


@pytest.mark.long
def test_generators_share_a_folder_and_overwrite_only_their_own_files():
    write("out/mine.c", b"mine")
    generate("blur", "host")
    generate("faulty", "host")
    generate("blur", "host", "--param", "rows=8")
    assert {"mine.c", "blur.a", "blur.h", "faulty.a", "faulty.h"} <= set(tree("out"))
    write("out/tint.h", b"mine")
    before = tree()
    assert "in the way" in generate("tint", "host", status=1).stderr
    assert "such schedule" in generate("faulty", "host", "--param", "fault=build", status=1).stderr
    assert "only compare" in generate("blur", "host", "--param", "rows=4,8", status=2).stderr
    assert tree() == before


def test_without_a_file_it_writes_the_kernels():
    calotype(
        "generate",
        "--target",
        "host",
        "-o",
        "kit",
        "--kernel",
        "square",
        "--dtype",
        "u8",
        "--schedule",
        "scalar",
    )
    assert Path("kit/lib/calotype_square_u8_scalar.a").exists()

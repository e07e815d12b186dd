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

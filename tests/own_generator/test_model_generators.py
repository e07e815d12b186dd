"""The generators that people copy go through `compare` as they are."""

import ctypes
import json
import subprocess

import cv2
import numpy as np
import pytest
from helpers import ROOT, calotype, noise, write

RESIZE = ROOT / "examples/gray_resize.cpp"
CALLER = b"""
#include "gray_resize.h"
int resize(uint8_t* in, int w, int h, uint8_t* out, int width, int height) {
  halide_dimension_t from[] = {{0, w, 1}, {0, h, w}}, to[] = {{0, width, 1}, {0, height, width}};
  struct halide_type_t type = {halide_type_uint, 8, 1};
  halide_buffer_t source = {.host = in, .type = type, .dimensions = 2, .dim = from};
  halide_buffer_t result = {.host = out, .type = type, .dimensions = 2, .dim = to};
  return gray_resize(&source, &result);
}
"""


@pytest.mark.parametrize("file", ["generators/arrays/square.cpp", "generators/arrays/average.cpp"])
def test_a_kernels_generator_needs_no_flags(file):
    options = ["--param", "schedule=scalar,parallel", "--schedule", "hand", "--size", "70001x1"]
    printed = calotype("compare", ROOT / file, *options, "--seconds", "0.1", "--json", "-").stdout
    assert [each["verified"] for each in json.loads(printed)["results"]] == [True, True]


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "size", "inputs"),
    [
        ("box_blur", "4096", "radius=2 step=3"),
        ("look_up", "1920", ""),
        ("bicubic_warp", "4x64x9", "width=64 height=9 source=3539 matrix=turn.npy fill=4"),
    ],
)
def test_a_training_kernels_schedules_agree(name, size, inputs):
    np.save("turn.npy", [0.94, 0.31, -4.2, -0.33, 0.97, 8.1])
    options = ["--param", "schedule=scalar,simd", "--schedule", "hand", "--size", size]
    options += [f"--input={each}" for each in inputs.split()]
    file = ROOT / f"generators/augment/{name}.cpp"
    printed = calotype("compare", file, *options, "--seconds", "0.1", "--json", "-").stdout
    assert [each["verified"] for each in json.loads(printed)["results"]] == [True, True]


def test_the_example_resize_gives_opencvs_pixels():
    calotype("generate", RESIZE, "--target", "host", "-o", "lib")
    write("caller.c", CALLER)
    subprocess.check_call(
        ["cc", "-shared", "-fPIC", "-w", "-Ilib", "caller.c", "lib/gray_resize.a"]
    )
    resize = ctypes.CDLL("./a.out").resize
    random = np.random.default_rng(0)
    for sides in [(640, 480, 320, 240), (1, 1, 5, 3), *random.integers(1, 400, (150, 4)).tolist()]:
        image = np.ascontiguousarray(noise(*sides[:2], 3)[..., 0])
        out = np.empty(sides[:1:-1], np.uint8)
        addresses = [ctypes.c_void_p(each.ctypes.data) for each in (image, out)]
        assert resize(addresses[0], *image.shape[::-1], addresses[1], *sides[2:]) == 0
        np.testing.assert_array_equal(out, cv2.resize(image, sides[2:]), str(sides))


@pytest.mark.long
def test_the_example_resizes_four_schedules_agree():
    grid = ["--param", "schedule=scalar,simd,parallel,gpu", "--schedule", "hand,opencl"]
    printed = calotype("compare", RESIZE, *grid, "--seconds", "0.1", "--json", "-").stdout
    results = json.loads(printed)["results"]
    assert {each["params"]["schedule"] for each in results if each["verified"]} == {
        *("scalar", "simd", "parallel", "gpu")
    }


@pytest.mark.long
def test_an_edit_is_checked_and_timed_without_a_build():
    command = [ROOT / "scripts/compare-edit", "gather", "--rounds", "2", "--source", "99x99"]
    printed = subprocess.check_output(
        [*command, "--param", "loop=fused", "--param", "ahead=7"], text=True
    )
    assert "gave the right results" in printed
    assert "changes none of the code" in subprocess.check_output(command, text=True)
    # Tasks of one element are many times slower, which shows that the edited code ran.
    printed = subprocess.check_output([*command, "--param", "task_elements=1"], text=True)
    assert "+" in next(line for line in printed.splitlines() if "parallel" in line).split("(")[0]

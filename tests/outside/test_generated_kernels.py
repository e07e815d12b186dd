"""What scripts/generate makes, in a C program, against NumPy, OpenCV and Pillow."""

import json
import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from building import ROOT, Kernels, run
from PIL import Image

TYPES = [np.dtype(code) for code in ("u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f4", "f8")]
FEW_TYPES = ("--dtype", "u8,i64,f32")
OPENCV = ("linear", "nearest", "area", "lanczos4")
PILLOW = ("pil-nearest", "pil-box", "pil-bilinear", "pil-hamming", "pil-bicubic", "pil-lanczos")
ALL_FOUR = "gather: ok\nsquare: ok\naverage: ok\nresize: ok\n"


def bits(shape, dtype, seed=0):
    """Any bits, so floats include NaNs and subnormals."""
    count = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer(np.random.default_rng(seed).bytes(count), dtype).reshape(shape)


def assert_same(ours, theirs):
    """Bit for bit, except that the bits of a NaN are not promised."""
    numbers = ~np.isnan(theirs)
    np.testing.assert_array_equal(np.isnan(ours), ~numbers)
    assert ours[numbers].tobytes() == theirs[numbers].tobytes()


def check_arrays(kernels, dtype, count=70_001):
    a, b = bits(count, dtype, 1), bits(count, dtype, 2)
    with np.errstate(all="ignore"):
        assert_same(kernels.square(a), a * a)
        mean = (a + b) / 2 if dtype.kind == "f" else (a.astype(object) + b.astype(object)) // 2
    assert_same(kernels.average(a, b), mean.astype(dtype))
    matrix = bits((50, 19), dtype)
    i, j = (np.random.default_rng(side).integers(-side, side, count) for side in matrix.shape)
    assert kernels.gather(matrix, i, j).tobytes() == matrix[i, j].tobytes()
    assert kernels.gather(matrix, i).tobytes() == matrix[i].tobytes()


def check_resize(kernels, shape, size, name):
    image = bits(shape, np.uint8)
    gray = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image
    if name.startswith("pil-"):
        theirs = Image.fromarray(gray).resize(size, Image.Resampling[name[4:].upper()])
    else:
        theirs = cv2.resize(gray, size, interpolation=getattr(cv2, f"INTER_{name.upper()}"))
    np.testing.assert_array_equal(kernels.resize(image, size, name), theirs, f"{name}, {shape}")


def check_colour(kernels, shape, size, name):
    image = bits(shape, np.uint8)
    if name.startswith("pil-"):
        theirs = Image.fromarray(image).resize(size, Image.Resampling[name[4:].upper()])
    else:
        theirs = cv2.resize(image, size, interpolation=getattr(cv2, f"INTER_{name.upper()}"))
    np.testing.assert_array_equal(kernels.resize_channels(image, size, name), theirs, name)


def check_everything(kernels, schedules, types):
    for kernels.schedule in schedules:
        assert kernels.example() == ALL_FOUR
        for dtype in types:
            check_arrays(kernels, np.dtype(dtype))
        for name in OPENCV + PILLOW:
            check_resize(kernels, (301, 211, 3), (97, 130), name)
        check_resize(kernels, (33, 21), (150, 70), "area")
        check_resize(kernels, (80, 260), (130, 40), "linear")
        check_resize(kernels, (700, 3), (5, 9), "pil-bicubic")
        check_resize(kernels, (9, 9, 3), (9, 9), "lanczos4")
        for name in ("linear", "nearest"):
            check_colour(kernels, (301, 211, 3), (97, 130), name)
        check_colour(kernels, (41, 70, 2), (33, 50), "linear")
        check_colour(kernels, (700, 3, 3), (5, 9), "pil-bicubic")
        check_colour(kernels, (20, 90, 4), (45, 10), "area")


def shuffles(kernels, variant):
    return b"calotype_shuffle_rows" in (kernels.folder / f"lib/calotype_{variant}.a").read_bytes()


@pytest.mark.targets
@pytest.mark.parametrize("features", ["", "-avx2"])
def test_x86_shuffles_where_the_target_can(tmp_path, features):
    if features and "avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this CPU has no AVX2")
    kernels = Kernels(tmp_path, f"x86_64-linux-gnu{features}", *FEW_TYPES)
    assert shuffles(kernels, "resize_u8_linear_parallel") == bool(features)
    check_everything(kernels, ["scalar", "simd", "parallel"], ["u1"])


@pytest.mark.targets
def test_aarch64_with_all_the_defaults(tmp_path):
    triple = "aarch64-linux-gnu"
    kernels = Kernels(tmp_path, triple, "--emit", "assembly", triple=triple, cpu="cortex-a53")
    check_everything(kernels, ["scalar", "simd", "parallel"], TYPES)
    assert shuffles(kernels, "resize_u8_pillow_simd")
    for variant, instruction in {
        "square_f32": r"fmul\s+v\d+\.4s",
        "average_u8": r"uhadd\s+v\d+\.16b",
        "gather_u64_rows": r"ldr\s+q\d+",
        "resize_u8_linear": r"umull2\s+v\d+\.4s",
        "resize_u8_pillow": r"mla\s+v\d+\.4s",
        "resize_u8_area": r"fmul\s+v\d+\.4s",
    }.items():
        assembly = (kernels.folder / f"listings/calotype_{variant}_simd.s").read_text()
        blocks = [block.partition(":") for block in assembly.split("\n.LBB")]
        loops = [body for label, _, body in blocks if f".LBB{label}\n" in body + "\n"]
        assert any(re.search(instruction, body) for body in loops), variant


@pytest.mark.targets
def test_32_bit_arm(tmp_path):
    triple = "arm-linux-gnueabihf"
    kernels = Kernels(tmp_path, triple, *FEW_TYPES, "--schedule", "parallel", triple=triple)
    check_everything(kernels, ["auto"], ["u1", "i8", "f4"])


@pytest.mark.targets
def test_risc_v_which_refuses_another_vector_width(tmp_path):
    triple, cpu = "riscv64-linux-gnu", "rv64,v=true,vext_spec=v1.0,vlen=128"
    kernels = Kernels(tmp_path, triple, *FEW_TYPES, "--schedule=parallel", triple=triple, cpu=cpu)
    check_everything(kernels, ["auto"], ["u1", "i8", "f4"])
    for kernels.emulator[-1], words in [(cpu.replace("128", "256"), "256-bit"), ("rv64", "no")]:
        assert kernels.example(status=1).count(f"this CPU has {words} vectors") == 4


def test_opencl_and_a_gpu_that_is_missing(tmp_path, monkeypatch):
    devices = json.loads(run(ROOT / "build/bin/calotype", "list", "--json").stdout)["variants"]
    present = {variant["schedule"] for variant in devices if variant["available"]}
    gpus = [name for name in ("cuda", "opencl") if name in present]
    if not gpus:
        pytest.skip("no CUDA or OpenCL device")
    options = ("--dtype", "u8,f32", "--schedule", "cuda,opencl", "--emit", "ptx")
    kernels = Kernels(tmp_path, "host-cuda-opencl", *options)
    assert ".entry" in (kernels.folder / "listings/calotype_square_f32_cuda.ptx").read_text()
    for kernels.schedule in gpus:
        check_arrays(kernels, np.dtype("f4"))
        for name in ("linear", "area", "pil-bicubic"):
            check_resize(kernels, (301, 211, 3), (97, 130), name)
            check_colour(kernels, (31, 90, 3), (40, 50), name)
    if "cuda" not in gpus:
        kernels.schedule = "cuda"
        with pytest.raises(ValueError, match="CUDA API not found: cuInit"):
            kernels.square(bits(9, np.uint8))
        # A driver that goes only by the name libcuda.so.1, and has only this one function.
        source = "int cuInit(unsigned flags) { return 0; }"
        run("cc", "-shared", "-x", "c", "-", "-o", tmp_path / "libcuda.so.1", input=source)
        monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
        with pytest.raises(ValueError, match=r"CUDA API not found: cu(?!Init)"):
            kernels.square(bits(9, np.uint8))


@pytest.mark.long
def test_baked_constants_give_the_same_bytes_and_refuse_other_sizes(tmp_path):
    constants = (
        "length=1003,vector_bytes=16,unroll=3,filter=pil-bicubic,source_size=211x301,size=97"
    )
    options = ("--dtype", "u8", "--schedule", "simd", "--param", constants, "--emit", "loops")
    kernels = Kernels(tmp_path, "host", *options)
    check_arrays(kernels, np.dtype("u1"), 1003)
    assert shuffles(kernels, "resize_u8_baked_simd") == (
        "avx2" in Path("/proc/cpuinfo").read_text()
    )
    check_resize(kernels, (301, 211, 3), (97, 97), "pil-bicubic")
    check_colour(kernels, (301, 211, 3), (97, 97), "pil-bicubic")
    loops = (kernels.folder / "listings/calotype_square_u8_simd.loops.txt").read_text()
    assert re.search(r"unrolled xi:\s+vectorized \w+ in 0..15:", loops)

    image, indices = bits((301, 211), np.uint8), np.arange(1003)
    for call, words in [
        (lambda: kernels.square(bits(1004, np.uint8)), "length 1003 was baked in, not 1004"),
        (lambda: kernels.square(bits(1003, np.int32)), "square on i32 was not generated"),
        (lambda: kernels.square(bits(1003, np.float16)), "square on f16 was not generated"),
        (lambda: kernels.resize(image, (97, 98), "pil-bicubic"), "other sizes were baked in"),
        (lambda: kernels.resize(image, (97, 97), "area"), "pil-bicubic was baked in"),
        (lambda: kernels.resize(image, (97, 0), "area"), "a side must have"),
        (lambda: kernels.resize(image, (97, 97), "best"), "the filter must be"),
        (lambda: kernels.gather(image, indices), r"i\[301\] is 301, out of range"),
        (lambda: kernels.gather(image, indices * 0, -indices), r"j\[212\] is -212"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()
    kernels.schedule = "parallel"
    assert kernels.example(status=1).count("skipped") == 4
    with pytest.raises(ValueError, match="not generated for the schedule parallel"):
        kernels.square(bits(1003, np.uint8))

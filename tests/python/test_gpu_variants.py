"""Every GPU variant gives the CPU's result.

scripts/gpu-check takes this file to another machine, so it uses none of the helpers.
"""

import itertools
import os

import numpy as np
import pytest

import calotype as ct

OF_WIDTH = {
    "u8": ("u1", "i1", "?"),
    "u16": ("u2", "i2", "f2"),
    "u32": ("u4", "i4", "f4"),
    "u64": ("u8", "i8", "f8"),
}
PILLOW = ("pil-box", "pil-bilinear", "pil-hamming", "pil-bicubic", "pil-lanczos")
FILTERS = {
    "pillow": PILLOW,
    "wide": ("cubic", "lanczos4"),
    "real": ("pil-bicubic", "cubic", "linear", "area"),
    "nearest": ("nearest", "pil-nearest"),
    "linear": ("linear",),
    "area": ("area",),
}


def numpy_type(name):
    return np.dtype(f"{name[0]}{int(name[1:]) // 8}")


def bits(shape, dtype, seed=0):
    """Any bits, so floats include NaNs and subnormals."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    array = np.frombuffer(np.random.default_rng(seed).bytes(size), np.uint8)
    return (array & 1 if dtype == "?" else array.copy()).view(dtype).reshape(shape)


def pixels(shape, dtype):
    return np.random.default_rng(0).random(shape, "f4") if dtype == "f4" else bits(shape, dtype)


def layouts(dtype, device, seed=0):
    """Views of new planes: an aligned row, an unaligned one, a transposed plane, and a backward one
    with gaps. Each comes with its plane, which shows any write beside the view."""
    for view in (
        lambda plane: plane.flatten(),
        lambda plane: plane.flatten()[1:-2],
        lambda plane: plane.T,
        lambda plane: plane[:, ::3].flip(0),
    ):
        plane = ct.tensor(bits((48, 112), dtype, seed), device=device)
        yield view(plane), plane


def schedule_for(device):
    return None if device == "cpu" else device


# Each job yields its results on `device`.


def square(dtype, _, device):
    for x, plane in layouts(numpy_type(dtype), device):
        yield ct.square(x)
        ct.square(x, out=x)
        yield plane


def average(dtype, _, device):
    both = (layouts(numpy_type(dtype), device, seed) for seed in (1, 2))
    for (a, _), (b, plane) in zip(*both, strict=True):
        yield ct.average(a, b)
        ct.average(a, b, out=b)
        yield plane


def gather(dtype, method, device):
    source = bits((90, 37), numpy_type(dtype))
    for count in (5, 3001):
        i, j = (np.random.default_rng(side).integers(-side, side, count) for side in source.shape)
        if method != "checked":
            yield ct.gather(
                source, i, None if method == "rows" else j, schedule=schedule_for(device)
            )
            continue
        there = ct.tensor(source, device=device)
        yield ct.gather(there, ct.tensor(i, device=device), ct.tensor(j, device=device))
        yield ct.gather(there.T, ct.tensor(j, device=device))
        j[-2] = 37
        with pytest.raises(IndexError, match=f"index 37 at position {count - 2}"):
            ct.gather(there, ct.tensor(i, device=device), ct.tensor(j, device=device))


def resize(dtype, method, device):
    # A mild shrink, a growth, and a shrink whose rows do not fit in shared memory.
    shapes = [((2, 101, 83, 3), (50, 67)), ((1, 19, 23, 1), (70, 41)), ((1, 1700, 21, 1), (9, 17))]
    for name, (shape, size) in itertools.product(FILTERS[method], shapes):
        yield ct.resize(ct.tensor(pixels(shape, numpy_type(dtype)), device=device), size, name)


def alpha(dtype, _, device):
    for channels in (2, 4):
        image = ct.tensor(pixels((45, 61, channels), numpy_type(dtype)), device=device)
        yield ct.resize(image, (40, 30), "pil-bilinear", premultiply=True)


def pack(dtype, _, device):
    images = [pixels((45 + k, 61, 3), "u1") for k in range(3)]
    options = {"color": "rgb", "dtype": {"u8": "uint8", "u16": "float16", "u32": "float32"}[dtype]}
    for layout in ("chw", "hwc"):
        yield ct.load_batch(images, 40, layout=layout, schedule=schedule_for(device), **options)


def fill(dtype, _, device):
    for x, plane in layouts(numpy_type(dtype), device):
        x.fill_(99)
        yield plane


def copy(dtype, _, device):
    both = (layouts(numpy_type(dtype), device, seed) for seed in (1, 2))
    for (source, _), (target, plane) in zip(*both, strict=True):
        target.copy_(source)
        yield plane


def convert(dtype, method, device):
    for source, target in itertools.product(OF_WIDTH[method], OF_WIDTH[dtype]):
        yield ct.tensor(bits((31, 70), source), device=device).T.to(np.dtype(target))


def tabulate(dtype, _, device):
    for name in map(np.dtype, OF_WIDTH[dtype]):
        if name.kind in "iuf":
            yield ct.arange(3, 120, 2, dtype=name, device=device)
        if name.kind in "iu":
            yield ct.randint(0, 100, 2999, seed=1, dtype=name, device=device)
        if name.kind == "f":
            yield ct.rand(2999, seed=2, dtype=name, device=device)


def uses_shared_memory(variant):
    return variant.startswith("resize") and variant.split("-")[2] in ("pillow", "wide", "real")


# Those go first, since real hardware is most likely to differ from the emulators there.
VARIANTS = sorted(ct._core.gpu_launches("cuda"), key=uses_shared_memory, reverse=True)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("gpu", ["cuda", "opencl"])
def test_the_variant_runs_and_gives_the_cpus_result(gpu, variant):
    if not getattr(ct, f"{gpu}_available")():
        assert os.environ.get("CALOTYPE_REQUIRE") != gpu
        pytest.skip(f"no {gpu} device")
    kernel, dtype, method = variant.split("-")
    job = globals()[kernel]
    before = ct._core.gpu_launches(gpu)[variant]
    for results in zip(job(dtype, method, gpu), job(dtype, method, "cpu"), strict=True):
        ours, expected = (ct.as_tensor(each).cpu().numpy() for each in results)
        if dtype == "f32" and kernel in ("resize", "alpha"):
            # A GPU may differ in the last bits of these; see docs/reference/pixels.md.
            np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-6, strict=True)
        else:
            np.testing.assert_array_equal(ours, expected, strict=True)
            # That took any NaN for another, which is right, and -0.0 for 0.0.
            assert ours[ours == 0].tobytes() == expected[expected == 0].tobytes()
    assert ct._core.gpu_launches(gpu)[variant] > before

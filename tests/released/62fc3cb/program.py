"""Uses the Python package. Run it in a folder that holds a copy of images/."""

import json
import pickle
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import calotype as ct

COLOUR = "images/cat/colour.png"
Y, X, C = np.ogrid[:30, :40, :3]
RGB = ((X * X + 7 * Y + 85 * C + X * Y) % 256).astype(np.uint8)
GRAY = ((RGB @ np.array([9798, 19235, 3735]) + 2**14) >> 15).astype(np.uint8)
HALF = {"size": (20, 15), "filter": "nearest"}


def equal(actual, expected):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_array_equal(np.asarray(actual), expected)


@contextmanager
def raises(kind):
    try:
        yield
    except kind:
        return
    raise AssertionError(f"no {kind.__name__}")


def factories():
    for name in ("bool", "float16", "float32", "float64"):
        assert ct.ones(2, dtype=getattr(ct, name)).dtype == np.dtype(name)
    for name in (f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)):
        assert ct.empty(2, 3, dtype=getattr(ct, name), device="cpu").dtype == np.dtype(name)
    assert ct.tensor([1.5]).dtype == ct.float32
    equal(ct.tensor(data=[[1, 2]], dtype=ct.uint8, device="cpu"), [[1, 2]])
    equal(ct.zeros(2, 3), np.zeros((2, 3)))
    equal(ct.ones((2, 3)), np.ones((2, 3)))
    equal(ct.full(shape=(2,), value=7, dtype="int16"), [7, 7])
    equal(ct.arange(start=1, stop=8, step=3), [1, 4, 7])
    like = ct.arange(3)
    assert ct.empty_like(like).shape == (3,)
    equal(ct.zeros_like(like), [0, 0, 0])
    equal(ct.ones_like(like, dtype=ct.float64), [1, 1, 1])
    equal(ct.full_like(like=like, value=4), [4, 4, 4])

    uniform = ct.rand(500, seed=1)
    assert 0 <= uniform.numpy().min() < 0.1 < 0.9 < uniform.numpy().max() < 1
    equal(ct.rand_like(uniform, seed=1), uniform)
    equal(ct.randn_like(uniform, seed=2), ct.randn(500, seed=2))
    dice = ct.randint(low=1, high=4, shape=(500,), seed=3)
    assert set(dice.tolist()) == {1, 2, 3}
    equal(ct.randint_like(dice, low=1, high=4, seed=3), dice)

    array = np.arange(3)
    for share in (ct.from_numpy, ct.from_dlpack, ct.as_tensor):
        assert share(array).data_ptr() == array.ctypes.data
    assert ct.tensor(array).data_ptr() != array.ctypes.data


def tensors():
    a = np.arange(6, dtype=np.int32).reshape(2, 3)
    x = ct.tensor(a)
    assert isinstance(x, ct.Tensor)
    assert (x.shape, x.ndim, x.nbytes, x.device, x.stride()) == ((2, 3), 2, 24, "cpu", (3, 1))
    assert (x.numel(), len(x), x.is_writable(), x.T.is_contiguous()) == (6, 2, True, False)
    for turned in (x.T, x.t(), x.transpose(dim0=0, dim1=1), x.permute(1, 0), x.T.contiguous()):
        equal(turned, a.T)
    for copy in (x.clone(), x.cpu(), x.numpy(), x.tolist(), np.from_dlpack(x), x.to("cpu")):
        equal(copy, a)
    equal(pickle.loads(pickle.dumps(x)), a)
    equal(x.flip(dim=1), a[:, ::-1])
    equal(x.unsqueeze(dim=0), a[None])
    equal(x[None].squeeze(dim=0), a)
    equal(x[0].expand(2, 3), a[[0, 0]])
    equal(x.view(3, -1), a.reshape(3, 2))
    equal(x.T.reshape(6), a.T.ravel())
    equal(x.flatten(), a.ravel())
    equal(x[..., ::2], a[..., ::2])
    equal(x == 4, a == 4)
    equal(x != 4, a != 4)
    assert x.to(dtype=ct.float16, device="cpu").dtype == np.float16
    assert (x[1, 2].item(), int(x[1, 1]), float(x[0, 1]), bool(x[0, 0])) == (5, 4, 1.0, False)
    assert [row.tolist() for row in x] == a.tolist()
    assert 5 in x
    x[0] = 7
    x[1].fill_(value=8)
    x[:, 0].copy_(source=[1, 2])
    equal(x, [[1, 7, 7], [2, 8, 8]])


def kernels(schedule):
    a, b = RGB[..., 0], RGB[..., 1]
    out = np.zeros_like(a)
    assert isinstance(ct.square(a), np.ndarray)
    assert isinstance(ct.square(ct.arange(3)), ct.Tensor)
    ct.square(x=a, out=out, schedule=schedule)
    equal(out, a * a)
    ct.average(a=a, b=b, out=out, schedule=schedule)
    equal(out, (a.astype(int) + b) // 2)
    equal(ct.gather(a, [2, -1], schedule=schedule), a[[2, -1]])
    equal(ct.gather(a=a, i=[2, -1], j=[0, 5], out=None), a[[2, -1], [0, 5]])
    equal(ct.resize(image=RGB, out=None, schedule=schedule, **HALF), RGB[::2, ::2])
    equal(ct.resize(a, (20, 15), "area"), (a.reshape(15, 2, 20, 2).sum((1, 3)) + 2) // 4)
    blob = ct.blob(
        images=[RGB],
        scale=0.5,
        size=(40, 30),
        mean=(1, 2, 3),
        swap_rb=True,
        crop=False,
        schedule=schedule,
    )
    equal(blob[0], ((RGB[..., ::-1] - [1, 2, 3]) * 0.5).transpose(2, 0, 1))


def loading():
    equal(ct.load(path=COLOUR, **HALF), GRAY[::2, ::2])
    equal(ct.load(Path(COLOUR), (40, 30), color="bgr", decoder="library"), RGB[..., ::-1])
    equal(ct.load_batch(paths=[COLOUR] * 2, size=(40, 30), threads=1), [GRAY] * 2)
    floats = {"dtype": ct.float32, "layout": "chw", "scale": 0.5, "mean": (1, 2, 3), "std": 2}
    expected = (RGB * 0.5 - [1, 2, 3]) / 2
    equal(ct.load(COLOUR, (40, 30), color="rgb", **floats), expected.transpose(2, 0, 1))
    padded = np.pad(GRAY, ((5, 5), (0, 0)), constant_values=9)
    equal(ct.load(COLOUR, 40, fit="pad", pad_value=9, schedule="scalar"), padded)
    equal(ct.load(COLOUR, 30, fit="crop", crop_pct=1, luma="bt601"), GRAY[:, 5:35])
    equal(ct.load(COLOUR, (40, 30), filter="area", fast_decode=True), GRAY)
    turned = "images/dog/turned.jpg"
    equal(ct.load(turned, (36, 48)), np.rot90(ct.load(turned, (48, 36), no_exif=True), -1))
    for preset, side in (("torchvision", 224), ("blob", 224), ("yolo", 640)):
        assert ct.load(COLOUR, preset=preset).shape == (3, side, side)


def datasets():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        data = ct.prep(source="images", output="out.npy", progress=False, **HALF)
    assert ct.CalotypeWarning in [each.category for each in caught]
    assert [data.summary[key] for key in ("rows", "decoded", "reused", "skipped")] == [6, 6, 0, 1]
    assert (len(data.summary["skipped_files"]), data.summary["notes"]) == (1, [])
    assert (len(data), data.shape, data.dtype) == (6, (6, 15, 20), np.uint8)
    assert (data.classes, data.paths[0]) == (["cat", "dog"], COLOUR)
    assert (data.recipe["size"], Path(data.arrays[0]).name) == ([20, 15], "out.npy")
    rows = np.load("out.npy")
    equal(data.labels, [0, 0, 0, 1, 1, 1])
    equal(data.images, rows)
    equal(data[0][0], GRAY[::2, ::2])
    equal(data[[4, 1]][0], rows[[4, 1]])
    equal([label for _, label in data], data.labels)
    equal(ct.Dataset(path="out.npy", transform=np.flipud)[1][0], rows[1, ::-1])
    equal(pickle.loads(pickle.dumps(data)).images, rows)
    equal(ct.load(COLOUR, recipe=data), rows[0])

    batches = data.batches(
        batch_size=2,
        shuffle=True,
        seed=1,
        epoch=2,
        drop_last=True,
        scale=0.5,
        mean=1,
        std=2,
        dtype=ct.float32,
        layout="chw",
        rank=1,
        world_size=2,
        schedule="simd",
    )
    assert isinstance(batches, ct.Batches)
    assert len(batches) == 1
    ((images, labels),) = batches
    equal(images, (rows[batches.rows, None] * 0.5 - 1) / 2)
    equal(labels, data.labels[batches.rows])
    equal(next(data.batches(4))[0], rows[:4])

    like = {"recipe": "out.npy", "allow_skips": True, "quiet": True}
    assert ct.prep("images", "out.npy", **like).summary["up_to_date"]
    for k in range(2):
        part = ct.prep(["images"], f"part-{k}.npy", shard=(k, 2), **like)
    equal(ct.Dataset("part-*.npy")[:][0], rows)
    equal(ct.Dataset(["part-1.npy"], partial=True).images, rows[-len(part) :])
    Path("list.txt").write_text(COLOUR)
    equal(ct.prep(None, "listed.npy", list="list.txt", **HALF).images, rows[:1])
    assert ct.prep("images", "no.npy", dry_run=True)["rows"] == 7
    assert ct.prep("images", "small", format="jpeg", quality=60, **like)["rows"] == 6
    assert Path("small/cat/colour.jpg").read_bytes().startswith(b"\xff\xd8")


def comparing():
    quick = {"seconds": 0.01, "threads": 1, "progress": False, "schedule": ["scalar", "simd"]}
    comparison = ct.compare("square", size=64, dtype=ct.float32, cache="hot", **quick)
    assert isinstance(comparison, ct.Comparison)
    assert sorted(each["schedule"] for each in comparison if each["verified"]) == ["scalar", "simd"]
    assert json.loads(comparison.json)["results"] == comparison.results
    assert comparison.machine["threads"] == 1
    assert "<svg" in comparison.svg
    for form in (comparison.text, comparison.csv, comparison.html):
        assert "scalar" in form
    assert {each["size"] for each in ct.compare("average", sweep=(8, 16, 8), **quick)} == {8, 16}
    assert len(ct.compare("resize", size=(4, 4), source=(9, 9), filter="area", **quick)) == 2
    assert len(ct.compare(images="images/cat", size=(4, 4), filter="linear", **quick)) == 2


def settings_and_errors():
    assert ct.__version__[0].isdigit()
    ct.set_threads(3)
    assert ct.threads() == 3
    ct.set_threads(0)
    ct.set_gpu(0)
    ct.synchronize("cpu")
    ct.release_cached_memory()
    assert isinstance(ct.opencl_available(), bool)
    if ct.cuda_available():
        equal(ct.square(ct.arange(3).cuda()).cpu(), [0, 1, 4])
    else:
        with raises(RuntimeError):
            ct.arange(3).cuda()
    with raises(IndexError):
        ct.gather(GRAY, [30])
    with raises(TypeError):
        ct.load(COLOUR, no_such_option=1)
    with raises(ValueError):
        ct.average(GRAY, GRAY[1:])
    with raises(FileNotFoundError):
        ct.load("missing.png")
    for kind in (ct.BadDataError, ValueError, OSError):
        with raises(kind):
            ct.prep("images", "no.npy", size=4, strict=True)
    for kind in (ct.TooLargeError, ValueError, MemoryError):
        with raises(kind):
            ct.load(COLOUR, max_pixels=10)


factories()
tensors()
for each in (None, "auto", "scalar", "simd", "simd.baseline", "parallel"):
    kernels(each)
loading()
datasets()
comparing()
settings_and_errors()
print("passed")

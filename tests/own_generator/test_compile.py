"""ct.compile: a generator as a function, and as a transform."""

import inspect
import os
import pickle
import pydoc
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, encode, noise, runnable_schedules, write
from PIL import Image

import calotype as ct
from calotype import transforms as ours

PIPELINES = Path(__file__).with_name("pipelines.py")


def compiled(name, **params):
    return ct.compile(PIPELINES, params, generator=name)


def blurred(values):
    return np.lib.stride_tricks.sliding_window_view(values.astype(int), (3, 3)).sum((2, 3)) // 9


def shifted(pixels, by):
    return np.pad(pixels, ((0, 0), (by, 0), (0, 0)), "edge")[:, : pixels.shape[1]]


def in_another_process(code, **variables):
    script = f"import calotype as ct, numpy as np\nPIPELINES = {str(PIPELINES)!r}\n{code}"
    environment = os.environ | variables
    return subprocess.Popen([sys.executable, "-c", script], env=environment, stdout=subprocess.PIPE)


@pytest.mark.parametrize("layout", ["planar", "interleaved"])
def test_any_strides_give_the_same_values(layout):
    tint = compiled("tint", layout=layout)
    pixels = np.random.default_rng(0).random((9, 14, 3), np.float32)
    planes, gains = pixels.transpose(2, 0, 1), np.float32([1, 2, 4])
    for image in (planes, planes.copy(), planes[:, ::-1, ::2], planes[:, :1, :1], planes[:, :0]):
        expected = image * gains[:, None, None] + np.float32(0.5)
        assert np.array_equal(tint(image, gains, offset=0.5), expected)
        for out in (
            np.empty_like(image),
            np.empty(image.shape, np.float32),
            np.empty_like(image)[:, ::-1],
        ):
            assert tint(image, offset=np.float32(0.5), gains=gains, out=out) is out
            assert np.array_equal(out, expected)


def test_an_array_is_used_where_it_lies():
    # Three rows are read. A copy would touch them all.
    code = """
import mmap, resource
blur = ct.compile(PIPELINES, generator="blur")
huge = np.frombuffer(mmap.mmap(-1, 2**31), np.uint16).reshape(2**15, -1)[:, :-5]
assert blur(huge, size=(9, 1)).shape == (1, 9)
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt < 2**17)
"""
    assert in_another_process(code).communicate()[0] == b"True\n"


def test_an_output_may_be_its_input_and_a_stencil_reads_inside_it():
    source = noise(50, 20).astype(np.uint16)
    blur = compiled("blur", rows=8)
    assert np.array_equal(blur(source, size=(48, 18)), blurred(source))
    twin = source.copy()
    assert np.array_equal(blur(twin, out=twin[1:-1, 1:-1]), blurred(source))


def test_tuples_fixed_outputs_and_async_from_threads_and_after_a_fork():
    several, image = compiled("several"), noise(300, 70)

    def is_right(gain):
        scaled, halves, bins = several(image, gain)
        counts = np.bincount(image.ravel(), minlength=256)
        return all(
            map(np.array_equal, (scaled, halves, bins), (image * np.int32(gain), image / 2, counts))
        )

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_right, range(-12, 12)))
    with pytest.raises(ValueError, match="Requirement Failed"):
        several(image, 13)
    if (child := os.fork()) == 0:
        os._exit(0 if is_right(3) else 1)
    assert os.waitpid(child, 0)[1] == 0
    assert compiled("total")(image) == image.sum()


def test_each_mistake_names_its_argument():
    tint, invert = compiled("tint", layout="planar"), compiled("invert")
    image, gains = np.zeros((3, 4, 5), np.float32), np.ones(3, np.float32)
    frozen = np.zeros_like(image)
    frozen.flags.writeable = False
    for call, kind, words in [
        (lambda: tint(image.astype(float), gains, 0), TypeError, "image must be float32"),
        (lambda: tint(image[0], gains, 0), ValueError, "image must have 3 dimensions"),
        (lambda: tint(image, gains[:2], 0), ValueError, "gains is accessed at 2"),
        (lambda: tint(image, None, 0), TypeError, "gains"),
        (lambda: tint(image, gains), TypeError, "needs offset"),
        (lambda: tint(image, gains, "much"), TypeError, "offset"),
        (lambda: tint(image, gains, offst=0), TypeError, "it has image, gains, offset"),
        (lambda: tint(image, gains, 0, image=image), TypeError, "two values for image"),
        (lambda: tint(image, gains, 0, out=frozen), ValueError, "result"),
        (lambda: tint(image, gains, 0, out=image.copy(), size=(9, 9)), ValueError, "result"),
        (lambda: tint(image, gains, 0, size=(-1, 9)), ValueError, "result"),
        (lambda: invert(np.zeros((3, 4, 5), np.uint8)), ValueError, "image is accessed at 31"),
        (lambda: compiled("several")(noise(9, 9), 1.5), TypeError, "gain takes int8"),
        (lambda: compiled("several")(noise(9, 9), 128), ValueError, "gain"),
        (lambda: compiled("tint", tile=3), ValueError, "it has layout"),
    ]:
        with pytest.raises(kind, match=words):
            call()


def test_help_and_pickles():
    tint = compiled("tint", layout="interleaved")
    assert list(inspect.signature(tint).parameters) == ["image", "gains", "offset", "out", "size"]
    assert "image: float32[c, y, x]" in pydoc.render_doc(tint)
    stored = pickle.dumps(tint.step(gains=[1, 0, 1], offset=0))
    assert (b"pipelines.py" in stored, b"pipeline.so" in stored) == (True, False)
    pixels = noise(7, 5, 3)
    assert np.array_equal(pickle.loads(stored)(Image.fromarray(pixels)), pixels * [1, 0, 1])


def test_ranks_build_once_and_a_warm_cache_runs_nothing():
    counted = "open('runs.txt', 'a').write('.')\n        value = g.source[x, y] + 1"
    write(
        "mine.py",
        f"{PIPELINES.read_text()}# {os.getcwd()} {os.urandom(8).hex()}".replace(
            "value = g.source[x, y] + 1", counted
        ).encode(),
    )
    code = "print(ct.compile('mine.py', generator='faulty')(np.uint8([[6]]))[0, 0])"
    for count in (8, 1):
        ranks = [in_another_process(code) for _ in range(count)]
        assert [rank.communicate()[0] for rank in ranks] == [b"7\n"] * count
        assert Path("runs.txt").read_text() == "."


def test_a_gpus_schedule_runs_on_its_device():
    if "opencl.baseline" not in runnable_schedules():
        pytest.skip("no OpenCL device")
    # In a process of its own, since this one goes on to fork.
    code = """
import os
blur = ct.compile(PIPELINES, generator="blur", schedule="opencl")
source = np.arange(50 * 20, dtype=np.uint16).reshape(20, 50)[::-1]
assert np.array_equal(blur(source, size=(48, 18)), source[1:-1, 1:-1])
print("libOpenCL" in open("/proc/self/maps").read(), flush=True)
if os.fork() == 0:
    try:
        blur(source, size=(48, 18))
    except RuntimeError as error:
        print("spawn" in str(error), flush=True)
    os._exit(0)
os.wait()
"""
    assert in_another_process(code).communicate()[0] == b"True\nTrue\n"


@pytest.mark.parametrize("layout", ["planar", "interleaved"])
def test_a_step_runs_on_the_loaders_threads_between_other_steps(layout):
    images = [noise(40, 30, 3, seed=k) for k in range(24)]
    step = compiled("shift", layout=layout).step(by=(1, 3))
    flip = ours.RandomHorizontalFlip(1.0)
    steps = [flip, step, ours.CenterCrop((10, 40)), flip]
    loader = ct.Loader(
        ct.Images([encode(each) for each in images]), steps, batch_size=24, shuffle=False
    )
    assert "shift: native" in str(loader)
    threads = len(os.listdir("/proc/self/task"))
    drawn = [
        next(by for by in range(5) if np.array_equal(got, shifted(image[:, ::-1], by)[10:20, ::-1]))
        for image, got in zip(images, next(iter(loader))[0], strict=True)
    ]
    assert set(drawn) == {1, 2, 3}
    # The threads that read ahead end by themselves, and a pool's would stay.
    for _ in range(500):
        if len(os.listdir("/proc/self/task")) > threads + ct.threads():
            time.sleep(0.02)
    assert len(os.listdir("/proc/self/task")) <= threads + ct.threads()


def test_a_step_has_applys_rules_for_types_and_channels():
    pixels, gray = noise(37, 21, 3), noise(5, 3)
    picture = Image.fromarray(pixels)
    expected = blurred(np.pad(picture.convert("L"), 1, "edge"))
    blur = compiled("blur", rows=8).step()
    assert np.array_equal(blur(picture), expected)
    assert np.array_equal(blur(pixels.transpose(2, 0, 1)), expected[None])
    recorded = blur(ct.open(encode(pixels)))
    assert (recorded.is_recording, recorded.mode) == (True, "L")
    assert np.array_equal(recorded, expected)
    assert np.array_equal(
        compiled("invert").step()(Image.fromarray(gray)), np.dstack([255 - gray] * 3)
    )
    tint = compiled("tint", layout="planar")
    brighter = tint.step(gains=[1, 2, -1], offset=0)(picture)
    assert np.array_equal(brighter, (pixels * [1, 2, -1]).clip(0, 255))
    for inputs, words in [
        ({"offset": 0}, "needs gains"),
        ({"gains": [1], "offset": (2, 1)}, "low, high"),
    ]:
        with pytest.raises((TypeError, ValueError), match=words):
            tint.step(**inputs)


@pytest.mark.torch
def test_tensors_and_torchvisions_transforms():
    import torch
    from torchvision.transforms import v2

    shift, pixels = compiled("shift", layout="planar"), noise(60, 50, 3)
    planes = torch.from_numpy(pixels).permute(2, 0, 1)
    out = torch.zeros(3, 50, 60, dtype=torch.uint8)
    assert shift(planes, 0, out=out) is out
    assert torch.equal(out, planes)
    assert torch.equal(shift(planes, by=0), planes)

    steps = [
        v2.RandomResizedCrop(32),
        v2.RandomHorizontalFlip(),
        shift.step(by=(0, 4)),
        v2.PILToTensor(),
    ]
    plain = v2.Compose(steps)
    fast = ct.native(plain)
    assert "shift: native" in str(fast)
    for seed in range(20):
        torch.manual_seed(seed)
        expected = plain(Image.fromarray(pixels))
        torch.manual_seed(seed)
        assert torch.equal(fast(ct.open(encode(pixels))), expected)


@pytest.mark.long
def test_the_example_in_cpp_with_a_gpu_schedule_that_nothing_names():
    if "opencl.baseline" not in runnable_schedules():
        pytest.skip("no OpenCL device")
    code = f"""
import cv2
image = np.random.default_rng(0).integers(0, 256, (90, 130), np.uint8)
for schedule in ("parallel", "gpu"):
    resize = ct.compile({str(ROOT / "examples/gray_resize.cpp")!r}, dict(schedule=schedule))
    print(np.array_equal(resize(image, size=(50, 40)), cv2.resize(image, (50, 40))))
"""
    assert in_another_process(code).communicate()[0] == b"True\nTrue\n"


def test_a_picture_is_not_padded_where_that_would_change_the_result():
    step = compiled("ramp").step()
    assert step(np.full((1, 4, 32), 200, np.uint8))[0, 0, -1] == 200
    with pytest.raises(ValueError, match="computes with the width of image"):
        step(np.full((1, 4, 20), 200, np.uint8))
    with pytest.raises(ValueError, match="shrinks a picture"):
        compiled("ramp", step=2).step()(np.zeros((1, 4, 32), np.uint8))

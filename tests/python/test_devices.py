import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import encode, noise, python, write

import calotype as ct


def need(kind):
    if not getattr(ct, f"{kind}_available")():
        assert os.environ.get("CALOTYPE_REQUIRE") != kind
        pytest.skip(f"no {kind} device")
    return kind


@pytest.fixture(params=["cuda", "opencl"])
def gpu(request):
    return need(request.param)


def test_kernels_stay_on_the_device(gpu):
    x = ct.arange(12, dtype=ct.float32).view(3, 4).to(gpu)
    result = ct.gather(ct.average(ct.square(x), x), [0, 2], np.array([1, 3]))
    assert (result.device, result.tolist()) == (f"{gpu}:0", [1, 66])
    with pytest.raises(TypeError, match="cpu"):
        np.asarray(x)
    with pytest.raises(IndexError):
        ct.gather(x, [3], [0])


def test_images_are_the_cpus(gpu):
    image = noise(31, 17, 3)
    files = [write("a.png", encode(image))] * 2
    for call in (
        lambda given, **how: ct.resize(given, (9, 20), "pil-bilinear", **how),
        lambda given, **how: ct.resize(given[..., :2], (9, 20), premultiply=True, **how),
        lambda given, **how: ct.blob([given, given[3:]], 0.5, (8, 9), (1, 2, 3), True, True, **how),
    ):
        assert call(ct.tensor(image, device=gpu)).tolist() == call(image).tolist()
        assert call(image, schedule=gpu).tolist() == call(image).tolist()
    options = {"size": 8, "preset": "torchvision"}
    assert np.array_equal(
        ct.load_batch(files, schedule=gpu, **options), ct.load_batch(files, **options)
    )
    with pytest.raises(FileNotFoundError, match="gone"):
        ct.load_batch([*files, "gone"], schedule=gpu)


def test_cuda_memory_through_dlpack():
    tensor = ct.tensor([1, 2, 3], device=need("cuda"))
    streams = []

    class Foreign:
        def __dlpack__(self, stream, **options):
            streams.append(stream)
            return tensor[1:].__dlpack__(stream=stream, **options)

        def __dlpack_device__(self):
            return tensor.__dlpack_device__()

    assert ct.from_dlpack(Foreign()).data_ptr() == tensor.data_ptr() + 8
    ct.square(Foreign(), out=Foreign())
    assert (tensor.tolist(), streams) == ([1, 4, 9], [1, 1, 1])
    assert np.from_dlpack(tensor, device="cpu").tolist() == [1, 4, 9]


def test_a_loaders_batches_go_to_the_device(gpu):
    write("in/a/1.png", encode(noise(9, 9, 3)))
    steps = [ct.transforms.RandomCrop(5), ct.transforms.ToTensor()]
    ((expected, _),), ((batch, labels),) = (ct.Loader("in", steps, device=d) for d in (None, gpu))
    assert (batch.device, labels.device) == (f"{gpu}:0", f"{gpu}:0")
    assert np.array_equal(batch.cpu(), expected)


def test_a_loader_takes_the_current_gpu_or_a_number(gpu):
    write("in/a/1.png", encode(noise(9, 9, 3)))
    ct.set_gpu(99)
    try:
        with pytest.raises(RuntimeError, match=f"{gpu}:99"):
            list(ct.Loader("in", device=gpu))
        if gpu == "cuda":
            ((batch, _),) = ct.Loader("in", device=0)
            assert batch.device == "cuda:0"
    finally:
        ct.set_gpu(0)


@pytest.fixture
def modest_opencl(monkeypatch):
    need("opencl")
    if not shutil.which("cc") or not Path("/usr/include/CL/cl.h").exists():
        pytest.skip("the stand-in driver needs a C compiler and OpenCL's headers")
    real = re.search(r"/\S*libOpenCL\.so\S*", Path("/proc/self/maps").read_text())[0]
    # The stand-in needs the real loader under another name, since it takes the loader's own.
    compiler = ["cc", "-shared", "-fPIC"]
    subprocess.run([*compiler, "-x", "c", "/dev/null", "-o", "libreal.so"], check=True)
    source = Path(__file__).with_name("modest_opencl.c")
    needs_real = ["-L.", "-Wl,--no-as-needed", "-lreal"]
    subprocess.run([*compiler, source, "-o", "libOpenCL.so.1", *needs_real], check=True)
    Path("libreal.so").unlink()
    Path("libreal.so").symlink_to(real)
    monkeypatch.setenv("LD_LIBRARY_PATH", os.getcwd(), prepend=os.pathsep)


def test_an_opencl_device_without_doubles(modest_opencl):
    python("""
        import calotype as ct, numpy as np, pytest
        values = np.array([-2.5, 0.1, 300.7, 1e10])
        for first, second in [("f64", "f32"), ("f32", "u8"), ("i32", "f64"), ("f32", "f16")]:
            source = ct.tensor(values).to(first)
            assert source.to("opencl").to(second).tolist() == source.to(second).tolist()
        made = ct.rand(5, seed=1, device="opencl")
        assert (made.device, made.tolist()) == ("opencl:0", ct.rand(5, seed=1).tolist())
        picked = ct.gather(ct.arange(9, device="opencl"), np.array([4, -1], np.int32))
        assert picked.tolist() == [4, 8]
        with pytest.raises(Exception, match="has no float64"):
            ct.square(ct.tensor(values).to("opencl"))
        with pytest.raises(MemoryError, match="allows 1048576 bytes in one allocation"):
            ct.zeros(1 << 20, device="opencl")
    """)


def test_an_old_opencl_driver_is_refused_with_the_names_of_those_that_work(
    modest_opencl, monkeypatch
):
    monkeypatch.setenv("NO_SVM", "1")
    python("""
        import calotype as ct, pytest
        with pytest.raises(Exception, match="Rusticl from 25.2"):
            ct.zeros(1, device="opencl")
    """)

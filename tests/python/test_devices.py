import os

import numpy as np
import pytest
from helpers import encode, noise, write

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

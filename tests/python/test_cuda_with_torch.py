"""PyTorch's CUDA tensors, streams and memory.

scripts/gpu-check takes this file to another machine, so it uses none of the helpers.
"""

from pathlib import Path

import numpy as np
import pytest

import calotype as ct

pytestmark = pytest.mark.torch

IMAGE = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)


@pytest.fixture(scope="module")
def torch():
    import torch

    return torch


def need_cuda(torch):
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no CUDA device")


def test_cuda_tensors_on_a_side_stream(torch):
    need_cuda(torch)
    # The first launch loads the kernel, which would hide a wrong stream.
    ct.square(torch.ones(4, device="cuda"))
    with torch.cuda.stream(torch.cuda.Stream()):
        x, out = torch.zeros(2, 1 << 27, device="cuda")
        torch.cuda._sleep(10**8)
        x.fill_(3)
        # On another stream, the square would start too soon, or still be running at the clone.
        last = ct.square(x, out=out)[-2:].clone()
        assert last.tolist() == [9, 9]
        assert (ct.gather(out, [0, -1]) + 1).tolist() == [10, 10]


def test_square_is_captured_in_a_cuda_graph(torch):
    need_cuda(torch)
    x = torch.zeros(4096, device="cuda")
    y = ct.square(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        ct.square(x, out=y)
    x.fill_(3)
    graph.replay()
    assert y.unique().tolist() == [9]


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_results_are_pytorchs_own_memory(torch, device):
    """record_stream() protects no other memory. Only PyTorch's own storage is resizable."""
    if device == "cuda":
        need_cuda(torch)
    for call in (
        ct.square,
        lambda x: ct.square(x.swapaxes(0, 2)),
        lambda x: ct.average(x, x),
        lambda x: ct.gather(x, [1, -1], [0, 2]),
        lambda x: ct.resize(x, (3, 5)),
        lambda x: ct.blob([x, x], 0.5, (3, 5)),
    ):
        result = call(torch.tensor(IMAGE, device=device))
        assert result.untyped_storage().resizable()
        assert result.device.type == device
        np.testing.assert_array_equal(result.cpu().numpy(), call(IMAGE), strict=True)


@pytest.mark.parametrize("library", ["calotype", "torchvision"])
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_loaders_batches_reach_the_device(torch, device, library, tmp_path):
    if device == "cuda":
        need_cuda(torch)
    Path(tmp_path, "a").mkdir()
    Path(tmp_path, "a/1.ppm").write_bytes(b"P6 8 6 255 " + IMAGE.tobytes())
    transforms = pytest.importorskip(f"{library}.transforms")
    with torch.cuda.stream(torch.cuda.Stream() if device == "cuda" else None):
        (both,) = ct.Loader(tmp_path, transforms.ToTensor(), device=device)
        batch, labels = map(torch.from_dlpack, both)
        assert (batch.device.type, labels.device.type) == (device, device)
        pixels = batch[0].permute(1, 2, 0).cpu().numpy()
        np.testing.assert_array_equal(pixels, IMAGE / np.float32(255))

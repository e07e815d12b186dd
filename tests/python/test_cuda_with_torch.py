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
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        x = torch.full((1 << 24,), 3.0, device="cuda")
        y = ct.gather(ct.square(x), [0, -1]) + 1
        assert (y.is_cuda, y.tolist()) == (True, [10, 10])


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


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_loaders_batches_reach_the_device(torch, device, tmp_path):
    if device == "cuda":
        need_cuda(torch)
    Path(tmp_path, "a").mkdir()
    Path(tmp_path, "a/1.ppm").write_bytes(b"P6 8 6 255 " + IMAGE.tobytes())
    transforms = pytest.importorskip("torchvision.transforms")
    with torch.cuda.stream(torch.cuda.Stream() if device == "cuda" else None):
        ((batch, labels),) = ct.Loader(tmp_path, transforms.PILToTensor(), device=device)
        assert (batch.device.type, labels.device.type) == (device, device)
        np.testing.assert_array_equal(batch[0].permute(1, 2, 0).cpu().numpy(), IMAGE)

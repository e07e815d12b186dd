import subprocess
import sys

import numpy as np
import pytest
from helpers import ROOT, SHARED, encode, noise, python, write
from PIL import Image

import calotype as ct

pytestmark = pytest.mark.torch


@pytest.fixture(scope="module")
def torch():
    import torch

    return torch


def test_kernels_take_and_give_torch_tensors(torch):
    x = torch.arange(12.0).view(3, 4)
    assert torch.equal(ct.square(x.T[::2]), x.T[::2] ** 2)
    assert torch.equal(ct.gather(x, torch.tensor([2, 0]), [1, 3]), x[[2, 0], [1, 3]])
    assert ct.average(x[0], x[1].numpy(), out=x[2]).data_ptr() == x[2].data_ptr()
    assert x[2].tolist() == [2, 3, 4, 5]
    assert ct.square(torch.empty(0, 3)).shape == (0, 3)
    image = noise(30, 20, 3)
    planar = torch.from_numpy(image.transpose(2, 0, 1).copy())
    assert torch.equal(
        ct.resize(planar.permute(1, 2, 0), (9, 8)), torch.from_numpy(ct.resize(image, (9, 8)))
    )
    assert isinstance(ct.blob(torch.from_numpy(image)), torch.Tensor)


def test_memory_is_shared_both_ways(torch):
    theirs = torch.zeros(4, 3, dtype=torch.float16)
    ours = ct.from_dlpack(theirs)[1:, ::2]
    ours[0, 1] = 5
    torch.from_dlpack(ours)[1, 0] = 6
    assert (theirs[1, 2], theirs[2, 0]) == (5, 6)
    assert ours.to(torch.int8).dtype == np.int8
    with pytest.raises(BufferError, match="reversed"):
        torch.from_dlpack(ours.flip(0))


def test_autograd_is_never_misled(torch):
    weight, x = torch.ones(3, requires_grad=True), torch.full((3,), 2.0)
    with pytest.raises(ValueError, match="detach"):
        ct.square(weight)
    loss = (weight * x).sum()
    ct.square(x, out=x)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()
    with pytest.raises(TypeError, match="float16"):
        ct.square(x.bfloat16())


def test_cuda_tensors_on_a_side_stream(torch):
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no CUDA device")
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        x = torch.full((1 << 24,), 3.0, device="cuda")
        y = ct.gather(ct.square(x), [0, -1]) + 1
        assert (y.is_cuda, y.tolist()) == (True, [10, 10])


def test_data_loaders():
    for k in range(10):
        write(f"in/{k // 5}/{k}.png", encode(noise(8, 8, seed=k)))
    ct.prep("in", "a.npy", size=8)
    python("""
        import calotype as ct, numpy as np, torch, warnings
        from torch.utils.data import DataLoader, DistributedSampler
        if __name__ == "__main__":
            warnings.filterwarnings("error", ".*writable")
            data = ct.Dataset("a.npy", transform=np.negative)
            for rank, start in enumerate(["fork", "spawn"]):
                sampler = DistributedSampler(data, 2, rank, seed=3)
                rows = list(sampler)
                workers = {"num_workers": 2, "multiprocessing_context": start}
                loader = DataLoader(data, 2, sampler=sampler, **workers)
                images, labels = map(torch.cat, zip(*loader))
                assert np.array_equal(images, -np.load("a.npy")[rows])
                assert labels.tolist() == [row // 5 for row in rows]
    """)


def run_example(name, *arguments):
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def test_the_training_example_learns():
    result = run_example("train_small_network.py")
    assert result.returncode == 0, result.stderr
    assert float(result.stdout.split()[-2].rstrip("%")) > 90


def test_the_classifying_example_agrees_with_timm():
    gradient = Image.merge("RGB", [Image.radial_gradient("L").rotate(k) for k in (0, 30, 60)])
    photos = [write("a.jpg", encode(gradient.resize((501, 333)), "JPEG"))]
    photos += sorted(SHARED.glob("photos/jpeg-1024/*.jpg"))
    result = run_example("classify_photos.py", *photos)
    # The hub's client raises this only when it gets no answer. A wrong name raises another error.
    if "errors.LocalEntryNotFoundError" in result.stderr.rstrip().rpartition("\n")[2]:
        pytest.skip("the model hub cannot be reached")
    assert result.returncode == 0, result.stderr
    assert result.stdout.endswith(
        f"{len(photos)} of {len(photos)} as with timm's own input, which differs by 0\n"
    )


def test_the_progress_bar_in_a_notebook():
    from jupyter_client.manager import run_kernel

    write("in/a.png", encode(noise(8, 8)))
    messages = []
    with run_kernel() as client:
        code = "import calotype; data = calotype.prep('in', 'a.npy')"
        client.execute_interactive(code, output_hook=messages.append, timeout=60)
    assert "] 1/1 images" in "".join(each["content"].get("text", "") for each in messages)

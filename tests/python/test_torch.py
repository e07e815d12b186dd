import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, SHARED, TORCHRUN, encode, noise, python, write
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
    # An answer from the hub, such as a refusal of a wrong name, is a failure.
    if "LocalEntryNotFoundError" in result.stderr and "HfHubHTTPError" not in result.stderr:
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


TWO_RANKS = """
import hashlib, json, os, signal, sys
import torch
from torch import distributed
from torchvision import transforms as T
import calotype as ct

log, last_step = sys.argv[1], int(sys.argv[2])
distributed.init_process_group("gloo")
rank = distributed.get_rank()
steps = T.Compose([T.RandomResizedCrop(8), T.TrivialAugmentWide(), T.ToTensor()])
loader = ct.Loader("in", steps, 2, shuffle=True, with_indices=True)
if os.path.exists(f"{log}.json"):
    loader.load_state_dict(json.load(open(f"{log}.json")))
else:
    # A resumed run has the seed from its state alone.
    torch.manual_seed(rank)
# Rank 0 must not save a new position before rank 1 has looked for the old one.
distributed.barrier()
while loader.epoch < 3:
    for images, labels, indices in loader:
        with open(f"{log}.{rank}", "a") as file:
            print(hashlib.sha256(images.numpy()).hexdigest(), *indices.tolist(), file=file)
        if rank == 0:
            with open(f"{log}.json", "w") as file:
                json.dump(loader.state_dict(), file)
        distributed.barrier()
        last_step -= 1
        if last_step == 0:
            os.kill(os.getpid(), signal.SIGKILL)
distributed.destroy_process_group()
"""


def test_two_ranks_are_killed_and_resume_with_the_same_batches():
    for k in range(15):
        write(
            f"in/{k % 2}/{k}.jpg",
            encode(noise(40, 30, 3, seed=k), "JPEG")[: -500 * (k == 4) or None],
        )
    write("ranks.py", TWO_RANKS.encode())

    def torchrun(log, last_step):
        command = [*TORCHRUN, "--nproc-per-node=2", "ranks.py", log, last_step]
        return subprocess.run(command, capture_output=True, text=True, timeout=300)

    for log, last_step in [("whole", "0"), ("stopped", "6"), ("stopped", "0")]:
        result = torchrun(log, last_step)
        assert (result.returncode == 0) == (last_step == "0"), result.stderr
    whole, stopped = (
        [Path(f"{log}.{k}").read_text() for k in (0, 1)] for log in ("whole", "stopped")
    )
    assert stopped == whole
    assert [text.count("\n") for text in whole] == [12, 12]
    seen = {index for text in whole for line in text.splitlines()[:4] for index in line.split()[1:]}
    assert len(seen) == 14


@pytest.mark.long
def test_fine_tuning_reaches_the_accuracy_of_torchvisions_loader():
    subprocess.check_call([sys.executable, ROOT / "scripts/make_samples.py", "photos"])
    shares = []
    for loader in ([], ["--torchvision"]):
        result = run_example("train.py", "photos", "--size=96", "--epochs=12", *loader)
        assert result.returncode == 0, result.stderr
        shares.append(float(result.stdout.splitlines()[-1].split()[2].rstrip("%")))
    assert min(shares) >= 90


def test_a_cpu_tensor_is_not_asked_whether_it_is_pinned(torch, monkeypatch):
    def fail(*_):
        raise RuntimeError("Cannot re-initialize CUDA in forked subprocess")

    monkeypatch.setattr(torch.Tensor, "is_pinned", fail)
    image = torch.full((4, 4, 3), 3, dtype=torch.uint8)
    assert ct.square(image, out=torch.empty_like(image)).unique().tolist() == [9]
    assert ct.resize(image, 2).unique().tolist() == [3]
    assert ct.from_dlpack(image).data_ptr() == image.data_ptr()

"""Times the kernels on a GPU beside PyTorch. run.py has pytest call each time_ function."""

import os
import statistics
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import pytest
import torch

import calotype as ct

Call = Callable[[], object]
#: pytest's record_property.
Record = Callable[[str, object], None]

DEVICE = os.environ.get("CALOTYPE_REQUIRE", "cuda")
#: PyTorch has no OpenCL, so there it works on the CPU, and no target applies.
PEER = "cuda" if DEVICE == "cuda" else "cpu"
ROUNDS = 9 if DEVICE == "cuda" else 3
CALLS_A_ROUND = 20 if DEVICE == "cuda" else 1


def checked(kernel: Callable[..., Any], expected: Any, *inputs: Any, allowed: float = 0) -> Call:
    """The call to time, once it has given the expected elements."""
    out, *operands = (
        each if DEVICE == "cuda" else ct.from_dlpack(each).to(DEVICE)
        for each in (torch.zeros_like(expected), *inputs)
    )
    call = partial(kernel, *operands, out=out)
    call()
    result = torch.from_dlpack(out.cpu()).to(PEER)
    worst = (torch.maximum(result, expected) - torch.minimum(result, expected)).max().item()
    assert worst <= allowed, f"the result differs from PyTorch's by up to {worst}"
    return call


def wait() -> None:
    torch.cuda.synchronize() if DEVICE == "cuda" else ct.synchronize(DEVICE)


def measure(candidates: Mapping[str, Call]) -> dict[str, float]:
    """Median seconds a call, taken in turn, with the device's work waited for."""
    samples: dict[str, list[float]] = {name: [] for name in candidates}
    for _ in range(1 + ROUNDS):
        for name, call in candidates.items():
            wait()
            start = time.perf_counter()
            for _ in range(CALLS_A_ROUND):
                call()
            wait()
            samples[name].append((time.perf_counter() - start) / CALLS_A_ROUND)
    return {name: statistics.median(times[1:]) for name, times in samples.items()}


def row(work: str, seconds: Mapping[str, float], target: str = "", met: bool = False) -> list[str]:
    times = (f"{seconds[name] * 1e6:,.1f}" for name in ("ours", "torch"))
    verdict = f"{target}: {'met' if met else 'MISSED'}" if target and DEVICE == "cuda" else ""
    return [work, *times, f"{seconds['torch'] / seconds['ours']:.2f}x", verdict]


def row_beside_torch(work: str, ours: Call, peer: Call) -> list[str]:
    seconds = measure({"ours": ours, "torch": peer})
    return row(work, seconds, "1.2x PyTorch", seconds["torch"] >= 1.2 * seconds["ours"])


def row_beside_a_copy(work: str, kernel: Callable[..., Any], peer: Call, *inputs: Any) -> list[str]:
    expected: Any = peer()
    ours = checked(kernel, expected, *inputs)
    seconds = measure({"ours": ours, "torch": peer, "copy": partial(expected.copy_, inputs[0])})
    if expected.nbytes < 2**20:
        return row(work, seconds)
    rate = (len(inputs) + 1) * expected.nbytes / seconds["ours"]
    share = rate / (2 * expected.nbytes / seconds["copy"])
    assert share < 1.5 or DEVICE != "cuda", (
        "that is faster than memory, so only launches were timed"
    )
    work += f" ({rate / 1e9:.0f} GB/s, {share:.0%} of a copy's rate)"
    return row(work, seconds, "90% of a copy", share >= 0.9)


@pytest.mark.parametrize("power", [12, 26])
def time_square(record_property: Record, power: int) -> None:
    x = torch.randn(2**power, device=PEER)
    peer = partial(torch.square, x, out=torch.empty_like(x))
    record_property("row", row_beside_a_copy(f"Square, 2^{power} floats", ct.square, peer, x))


def time_average_of_floats(record_property: Record) -> None:
    a, b = (torch.randn(2**26, device=PEER) for _ in range(2))
    work = "Average, 2^26 floats"
    record_property("row", row_beside_a_copy(work, ct.average, lambda: (a + b).mul_(0.5), a, b))


def time_average_of_bytes(record_property: Record) -> None:
    a, b = (torch.randint(256, (2**28,), dtype=torch.uint8, device=PEER) for _ in range(2))
    work, peer = "Average, 2^28 bytes", lambda: (a & b) + ((a ^ b) >> 1)
    record_property("row", row_beside_a_copy(work, ct.average, peer, a, b))


def time_gather(record_property: Record) -> None:
    """Both sides make a new array. Calotype waits for its index check, and PyTorch does not."""
    a = torch.rand(7000, 7000, device=PEER)
    i, j = (torch.randint(7000, (1_500_000,), device=PEER) for _ in range(2))
    with_out: Any = checked(ct.gather, a[i, j], a, i, j)
    work = "Gather, 1.5 million pairs from 7000x7000 float32"
    record_property("row", row_beside_torch(work, partial(with_out, out=None), lambda: a[i, j]))


@pytest.mark.parametrize("name", ["pil-bilinear", "linear"])
@pytest.mark.parametrize(("channels", "dtype"), [(1, "uint8"), (3, "uint8"), (3, "float32")])
def time_resize(record_property: Record, name: str, channels: int, dtype: str) -> None:
    """Both sides have interleaved channels. PyTorch is spared converting from bytes and back."""
    images = torch.randint(256, (32, 768, 1024, channels), dtype=getattr(torch, dtype), device=PEER)
    peer = partial(
        torch.nn.functional.interpolate,
        images.float().permute(0, 3, 1, 2),
        (512, 512),
        mode="bilinear",
        antialias=name != "linear",
    )
    expected = peer().permute(0, 2, 3, 1).contiguous()
    if dtype == "uint8":
        expected = expected.round().to(images.dtype)
    # PyTorch rounds bytes once, where OpenCV and Pillow round twice. Its weights are float32.
    allowed = 1 if dtype == "uint8" else 0.01
    ours = checked(partial(ct.resize, size=512, filter=name), expected, images, allowed=allowed)
    work = f"Resize, 32 of 1024x768x{channels} {dtype} to 512x512, {name}"
    record_property("row", row_beside_torch(work, ours, peer))

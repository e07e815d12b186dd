"""Tests Calotype on this machine's GPU, then times its kernels beside PyTorch.

scripts/gpu-check copies this file, as run.py, into a folder with all that it needs but PyTorch.
"""

import argparse
import ctypes
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import torch

HERE = Path(__file__).resolve().parent
Call = Callable[[], object]


def run_tests(device: str) -> bool:
    """Every kernel test runs on each schedule that is there, and the device has to be."""
    environment = {**os.environ, "CALOTYPE_REQUIRE": device}
    environment["LD_LIBRARY_PATH"] = os.pathsep.join(
        filter(None, (str(HERE / "lib"), os.environ.get("LD_LIBRARY_PATH")))
    )
    listing = subprocess.run(
        [HERE / "calotype", "list"], env=environment, capture_output=True, text=True, check=False
    )
    print(listing.stdout.split("\n\n")[0] + listing.stderr, flush=True)
    chosen = f"On/EachGpu.*/{device}:Elementwise.*:Square.*:Average.*:Gather.*:Resize*"
    command = [str(HERE / "calotype_tests"), f"--gtest_filter={chosen}", "--gtest_brief=1"]
    passed = subprocess.run(command, env=environment, check=False).returncode == 0
    return run_python_tests(device, environment) and passed


def run_python_tests(device: str, environment: Mapping[str, str]) -> bool:
    """Those of the package on the device, of PyTorch's streams and memory, and of the loader."""
    checkout = HERE / "checkout"
    if not list(checkout.glob(f"build/python/calotype/_core.{sys.implementation.cache_tag}-*")):
        print("The folder was made for another version of Python; see docs/internals/gpu.md.")
        return False
    paths = {"PYTHONPATH": str(checkout / "tools"), "CALOTYPE_COMMAND": str(HERE / "calotype")}
    # Naming the mark lets its tests run.
    chosen = ["-m", "torch or not torch", "-k", f"{device} or pinned", "tests/python"]
    command = [sys.executable, "-m", "pytest", "-q", *chosen]
    result = subprocess.run(command, cwd=checkout, env={**environment, **paths}, check=False)
    return result.returncode == 0


class Bench:
    """On CUDA both sides use PyTorch's memory and the default stream."""

    def __init__(self, device: str, rounds: int) -> None:
        for needed in (HERE / "lib").glob("libfmt*"):
            ctypes.CDLL(str(needed))
        self.library = ctypes.CDLL(str(HERE / "libcalotype_bench.so"))
        self.library.calotype_bench_prepare.restype = ctypes.c_void_p
        self.device = device
        self.peer_device = "cuda" if device == "cuda" else "cpu"
        self.rounds = rounds
        self.prepared = ctypes.c_void_p()

    def ours(
        self, kernel: str, expected: torch.Tensor, *inputs: torch.Tensor, name: str = "linear"
    ) -> Call:
        """Prepares the next call to time, and stops unless it gives the expected elements."""
        self.library.calotype_bench_free(self.prepared)
        self.out = torch.zeros_like(expected)
        self.prepared = ctypes.c_void_p(self.library.calotype_bench_prepare(b"auto", name.encode()))
        for tensor in (self.out, *inputs):
            numbers = ctypes.c_int64 * tensor.dim()
            self.library.calotype_bench_add_operand(
                self.prepared,
                ctypes.c_void_p(tensor.data_ptr()),
                str(tensor.dtype).removeprefix("torch.").encode(),
                tensor.dim(),
                numbers(*tensor.shape),
                numbers(*tensor.stride()),
                self.peer_device.encode(),
            )
        self.library.calotype_bench_move(self.prepared, self.device.encode())
        call = partial(getattr(self.library, f"calotype_bench_{kernel}"), self.prepared)
        call()
        result = torch.empty(expected.shape, dtype=expected.dtype)
        self.library.calotype_bench_fetch(self.prepared, ctypes.c_void_p(result.data_ptr()))
        # PyTorch resizes in floats, and rounds once where OpenCV and Pillow round twice.
        allowed = 1 if kernel == "resize_batch" else 0
        worst = (result.double() - expected.cpu().double()).abs().max().item()
        if not worst <= allowed:
            raise SystemExit(f"{kernel}: the result differs from PyTorch's by up to {worst}")
        return call

    def wait(self) -> None:
        self.library.calotype_bench_wait(self.prepared)
        if self.peer_device == "cuda":
            torch.cuda.synchronize()

    def measure(self, candidates: Mapping[str, Call]) -> dict[str, float]:
        """Median seconds a call, taken in turn, with the device's work waited for."""
        calls = 20 if self.device == "cuda" else 1
        samples: dict[str, list[float]] = {name: [] for name in candidates}
        for _ in range(1 + self.rounds):
            for name, call in candidates.items():
                self.wait()
                start = time.perf_counter()
                for _ in range(calls):
                    call()
                self.wait()
                samples[name].append((time.perf_counter() - start) / calls)
        return {name: statistics.median(times[1:]) for name, times in samples.items()}


def report(work: str, seconds: Mapping[str, float], measured: str, met: bool | None) -> None:
    result = {True: "met", False: "MISSED", None: ""}[met]
    times = " | ".join(f"{seconds[name] * 1e6:.1f}" for name in ("ours", "torch"))
    print(f"| {work} | {times} | {measured} | {result} |", flush=True)


def time_elementwise(bench: Bench) -> None:
    small = torch.randn(2**12, device=bench.peer_device)
    x = torch.randn(2**26, device=bench.peer_device)
    y = torch.randn_like(x)
    a, b = (torch.randint(256, (2**28,), dtype=torch.uint8, device=x.device) for _ in range(2))
    cases: list[tuple[str, str, tuple[torch.Tensor, ...], Callable[[], torch.Tensor]]] = [
        ("Square, 2^12 floats", "square", (small,), lambda: torch.square(small)),
        ("Square, 2^26 floats", "square", (x,), lambda: torch.square(x)),
        ("Average, 2^26 floats", "average", (x, y), lambda: (x + y).mul_(0.5)),
        ("Average, 2^28 bytes", "average", (a, b), lambda: (a & b) + ((a ^ b) >> 1)),
    ]
    times = []
    for work, kernel, inputs, peer in cases:
        expected = peer()
        ours = bench.ours(kernel, expected, *inputs)
        seconds = bench.measure(
            {"ours": ours, "torch": peer, "copy": partial(expected.copy_, inputs[0])}
        )
        size = expected.numel() * expected.element_size()
        rate = (len(inputs) + 1) * size / seconds["ours"]
        share = rate / (2 * size / seconds["copy"])
        is_target = size > 2**20 and bench.device == "cuda"
        report(
            work,
            seconds,
            f"{rate / 1e9:.0f} GB/s, {share:.0%} of a copy",
            share >= 0.9 if is_target else None,
        )
        if is_target and share > 1.5:
            raise SystemExit("That is faster than memory, so only launches were timed")
        times.append(seconds["ours"])
    if times[1] < 4 * times[0]:
        raise SystemExit("The time does not grow with the size, so only launches were timed")


def time_gather(bench: Bench) -> None:
    a = torch.rand(7000, 7000, device=bench.peer_device)
    i, j = (torch.randint(7000, (1_500_000,), device=a.device) for _ in range(2))
    seconds = bench.measure(
        {"ours": bench.ours("gather", a[i, j], a, i, j), "torch": lambda: a[i, j]}
    )
    ratio = seconds["torch"] / seconds["ours"]
    met = ratio >= 1.2 if bench.device == "cuda" else None
    report("Gather, 7000x7000 float32, 1.5 million pairs", seconds, f"{ratio:.2f}x", met)


def time_resize(bench: Bench, count: int, channels: int, dtype: torch.dtype) -> None:
    """Both sides have interleaved channels."""
    shape = (count, 768, 1024, channels)
    images = torch.randint(256, shape, dtype=dtype, device=bench.peer_device)
    # The peer is spared converting from bytes and back.
    floats = images.float().permute(0, 3, 1, 2)
    for name, antialias in (("linear", False), ("pil-bilinear", True)):
        peer = partial(
            torch.nn.functional.interpolate,
            floats,
            (512, 512),
            mode="bilinear",
            antialias=antialias,
        )
        expected = peer().permute(0, 2, 3, 1).round().to(dtype).contiguous()
        ours = bench.ours("resize_batch", expected, images, name=name)
        seconds = bench.measure({"ours": ours, "torch": peer})
        ratio = seconds["torch"] / seconds["ours"]
        met = ratio >= 1.2 if bench.device == "cuda" else None
        work = f"Resize, {count} of 1024x768x{channels} {dtype} to 512x512, {name}"
        report(work.replace("torch.", ""), seconds, f"{ratio:.2f}x", met)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", choices=("cuda", "opencl"), default="cuda")
    parser.add_argument("--rounds", type=int, default=9, help="timings per median (default 9)")
    arguments = parser.parse_args()
    if not run_tests(arguments.device):
        print("The tests failed, so nothing was timed.", file=sys.stderr)
        return 1
    if arguments.device == "cuda" and not torch.cuda.is_available():
        print("The tests passed, but this PyTorch has no CUDA to time beside.", file=sys.stderr)
        return 1
    bench = Bench(arguments.device, max(arguments.rounds, 1))
    peer = (
        torch.cuda.get_device_name()
        if arguments.device == "cuda"
        else "the CPU, so no target applies"
    )
    print(f"\nCalotype on {arguments.device}:0; PyTorch {torch.__version__} on {peer}\n")
    print("| Work | Calotype, us | PyTorch, us | Measured | Target |\n" + "| --- " * 5 + "|")
    torch.manual_seed(0)
    time_elementwise(bench)
    time_gather(bench)
    time_resize(bench, 64, 1, torch.uint8)
    time_resize(bench, 32, 3, torch.uint8)
    time_resize(bench, 32, 3, torch.float32)
    return 0


if __name__ == "__main__":
    raise SystemExit(main())

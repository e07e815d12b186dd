"""Gather, square and average beside NumPy, Numba, OpenCV and plain copies."""

import ctypes
import time
import weakref
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import cv2
import numba
import numpy as np
from common import ROOT, cpu_variants, median_seconds, print_table, verdict
from numpy.typing import NDArray

Array = NDArray[Any]
Call = Callable[[], object]

LIBRARY = ctypes.CDLL(str(ROOT / "build/lib/libcalotype_bench.so"))
LIBRARY.calotype_bench_prepare.restype = ctypes.c_void_p
RANDOM = np.random.default_rng(0)


def address(array: Array) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


def ours(kernel: str, out: Array, *inputs: Array, schedule: str = "auto") -> Call:
    """A call of the library's `_out` form, which keeps the arrays alive."""
    prepared = ctypes.c_void_p(LIBRARY.calotype_bench_prepare(schedule.encode(), b"linear"))
    for array in (out, *inputs):
        numbers = ctypes.c_int64 * array.ndim
        strides = numbers(*(stride // array.itemsize for stride in array.strides))
        layout = (array.dtype.name.encode(), array.ndim, numbers(*array.shape), strides)
        LIBRARY.calotype_bench_add_operand(prepared, address(array), *layout, b"cpu")
    function = getattr(LIBRARY, f"calotype_bench_{kernel}")
    function.restype = None
    call = partial(function, prepared)
    weakref.finalize(call, lambda _: LIBRARY.calotype_bench_free(prepared), (out, inputs))
    return call


def check(call: Call, out: Array, expected: Array) -> Call:
    """Stops the benchmark unless the call fills `out` with the expected bytes."""
    out[...] = 0
    call()
    if out.tobytes() != expected.tobytes():
        raise SystemExit(f"The results differ for {out.dtype} {out.shape}")
    return call


def measure(candidates: Mapping[str, Call], rounds: int) -> dict[str, float]:
    """Gives the slowest about 50 ms a turn. A pause lets the last one's threads stop spinning."""
    slowest = max(median_seconds(candidates, 1).values())
    calls = max(3, min(int(0.05 / slowest), 20_000))
    return median_seconds(candidates, 3 * rounds, calls, before=partial(time.sleep, 0.03))


def readable(seconds: float) -> str:
    return f"{seconds * 1e3:.1f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.3g} us"


def gather_loop(a: Array, i: Array, j: Array, out: Array) -> None:
    for k in numba.prange(len(i)):
        out[k] = a[i[k], j[k]]


def gather_problem() -> tuple[Array, Array, Array]:
    i, j = (RANDOM.integers(0, 7000, 1_500_000) for _ in range(2))
    return RANDOM.random((7000, 7000)), i, j


def gather(rounds: int) -> list[list[str]]:
    a, i, j = gather_problem()
    expected = a[i, j]
    out = np.empty_like(expected)
    compiled = numba.njit(parallel=True)(gather_loop)
    seconds = measure(
        {
            "NumPy `A[I, J]`": lambda: a[i, j],
            "NumPy `A.take(I * n + J)`": lambda: a.take(i * a.shape[1] + j),
            "Numba, parallel": check(partial(compiled, a, i, j, out), out, expected),
            "Calotype, new array": lambda: ours("gather", np.empty_like(out), a, i, j)(),
            "Calotype": check(ours("gather", out, a, i, j), out, expected),
        },
        rounds,
    )
    print_table(
        "Gather: 7000x7000 float64, 1.5 million pairs",
        ["Candidate", "Time"],
        [[name, readable(value)] for name, value in seconds.items()],
    )
    over_numpy = seconds["NumPy `A[I, J]`"] / seconds["Calotype, new array"]
    over_numba = seconds["Numba, parallel"] / seconds["Calotype"]
    return [
        verdict("Gather: 3.5x NumPy", f"{over_numpy:.1f}x", over_numpy >= 3.5),
        verdict("Gather: 1.0x parallel Numba", f"{over_numba:.2f}x", over_numba >= 1),
    ]


def floats(count: int) -> tuple[Array, Array]:
    """An input and its squares."""
    x = RANDOM.standard_normal(count, np.float32)
    return x, np.square(x)


def byte_pairs(count: int) -> tuple[Array, Array, Array]:
    """Two inputs and their average."""
    a, b = (RANDOM.integers(0, 256, count, np.uint8) for _ in range(2))
    return a, b, ((a.astype(np.uint16) + b) // 2).astype(np.uint8)


def small_square(rounds: int) -> list[list[str]]:
    x, expected = floats(4096)
    out = np.empty_like(x)
    seconds = measure(
        {
            "peer": partial(np.square, x, out=out),
            "ours": check(ours("square", out, x), out, expected),
        },
        rounds,
    )
    ratio = seconds["peer"] / seconds["ours"]
    times = f"{ratio:.2f}x ({readable(seconds['ours'])} against {readable(seconds['peer'])})"
    return [verdict("Square, 4096 floats: 1.0x `np.square`", times, ratio >= 1)]


def bandwidth(rounds: int) -> list[list[str]]:
    rows, verdicts = [], []
    for label, kernel, (*inputs, expected) in (
        ("Square, 2^24 floats", "square", floats(2**24)),
        ("Average, 2^26 bytes", "average", byte_pairs(2**26)),
    ):
        out = np.empty_like(expected)
        words = ctypes.c_size_t(out.nbytes // 8)
        copy = partial(LIBRARY.calotype_bench_copy, address(out), address(inputs[0]), words)
        seconds = measure(
            {
                "ours": check(ours(kernel, out, *inputs), out, expected),
                "loop": check(partial(copy, False), out, inputs[0]),
                "memcpy": check(partial(copy, True), out, inputs[0]),
            },
            rounds,
        )
        streams = {"ours": len(inputs) + 1, "loop": 2, "memcpy": 2}
        rates = {name: streams[name] * out.nbytes / seconds[name] / 1e9 for name in seconds}
        rows.append([label, *(f"{rate:.1f}" for rate in rates.values())])
        share = rates["ours"] / rates["loop"]
        verdicts.append(verdict(f"{label}: 85% of a copy loop", f"{share:.0%}", share >= 0.85))
    print_table("GB/s read and written", ["Work", "Calotype", "Copy loop", "`memcpy`"], rows)
    return verdicts


def weighted_sum(rounds: int) -> list[list[str]]:
    a, b, expected = (array.reshape(2048, 2048) for array in byte_pairs(2**22))
    out = np.empty_like(a)
    # The offset turns OpenCV's rounding to nearest into rounding down.
    peer = partial(cv2.addWeighted, a, 0.5, b, 0.5, -0.25, out)
    seconds = measure(
        {
            "peer": check(peer, out, expected),
            "ours": check(ours("average", out, a, b), out, expected),
        },
        rounds,
    )
    ratio = seconds["peer"] / seconds["ours"]
    times = f"{ratio:.1f}x ({readable(seconds['ours'])} against {readable(seconds['peer'])})"
    return [verdict("Average, 2^22 bytes: 2x `cv2.addWeighted`", times, ratio >= 2)]


def schedules(rounds: int) -> None:
    a, i, j = gather_problem()
    names = dict.fromkeys(f"{v['schedule']}.{v['isa']}" for v in cpu_variants())
    rows = []
    for label, kernel, (*inputs, expected) in (
        ("Gather", "gather", (a, i, j, a[i, j])),
        ("Square, 4096", "square", floats(4096)),
        ("Square, 2^24", "square", floats(2**24)),
        ("Average, 2^22", "average", byte_pairs(2**22)),
    ):
        out = np.empty_like(expected)
        calls = {name: ours(kernel, out, *inputs, schedule=name) for name in names}
        seconds = measure(
            {name: check(call, out, expected) for name, call in calls.items()}, rounds
        )
        rows.append([label, *map(readable, seconds.values())])
    print_table("Each schedule", ["Work", *names], rows)


def other_layouts(rounds: int) -> None:
    matrix = RANDOM.random((4000, 4000), np.float32)
    some = RANDOM.integers(0, 4000, 1000)
    pairs = RANDOM.integers(0, 4000, (2, 1_000_000), np.int32)
    picks = RANDOM.integers(0, 250_000, 100_000)
    few = RANDOM.integers(0, 4000, (2, 100))
    table = RANDOM.integers(0, 256, 256, np.uint8)
    pixels = RANDOM.integers(0, 256, 2**22, np.uint8)
    cases: list[tuple[str, str, tuple[Array, ...]]] = [
        ("`A[I, J]`, int32 indices", "gather", (matrix, *pairs)),
        ("`A[I, J]`, 100 pairs", "gather", (matrix, *few)),
        ("`A[I[:, None], I]`", "gather", (matrix, some[:, None], some)),
        ("`A[I]`, rows of 4000", "gather", (matrix, some)),
        ("`A[I]`, rows of 64", "gather", (matrix.reshape(-1, 64), picks)),
        ("`A[I]`, rows of 3", "gather", (matrix.ravel()[:750_000].reshape(-1, 3), picks)),
        ("`A[I]`, Fortran order", "gather", (matrix.T, some)),
        ("`A[I]`, a table of 256 bytes", "gather", (table, pixels)),
        ("Square of `A.T` into C order", "square", (matrix.T,)),
        ("Square of `A[:, ::2]`", "square", (matrix[:, ::2],)),
    ]
    rows = []
    for label, kernel, (source, *rest) in cases:
        indices = tuple(rest)
        expected = source[indices] if indices else np.square(source)
        out = np.empty(expected.shape, expected.dtype)
        peers: dict[str, Call] = {"index": partial(source.__getitem__, indices)}
        if not indices:
            peers = {"square": partial(np.square, source, out=out)}
        elif len(indices) == 1:
            peers["take"] = partial(source.take, indices[0], 0, out, "wrap")
        seconds = measure(
            {**peers, "ours": check(ours(kernel, out, source, *rest), out, expected)}, rounds
        )
        best = min(seconds[name] for name in peers)
        rows.append(
            [label, readable(best), readable(seconds["ours"]), f"{best / seconds['ours']:.1f}x"]
        )
    print_table("Other shapes and layouts", ["Work", "NumPy", "Calotype", "Ratio"], rows)


def run(rounds: int) -> list[list[str]]:
    verdicts = gather(rounds) + small_square(rounds) + bandwidth(rounds) + weighted_sum(rounds)
    schedules(rounds)
    other_layouts(rounds)
    return verdicts

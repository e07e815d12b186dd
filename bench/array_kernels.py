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
from common import LIBRARY, Report, cpu_variants, median_seconds, print_table, verdict
from numpy.typing import NDArray

import calotype as ct

Array = NDArray[Any]
Call = Callable[[], object]

LIBRARY.calotype_bench_prepare.restype = ctypes.c_void_p
RANDOM = np.random.default_rng(0)


def address(array: Array) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


def ours(kernel: str, out: Array, *inputs: Array, schedule: str = "auto") -> Call:
    """A call of the library's `_out` form, which keeps the arrays alive."""
    prepared = ctypes.c_void_p(LIBRARY.calotype_bench_prepare(schedule.encode()))
    for array in (out, *inputs):
        numbers = ctypes.c_int64 * array.ndim
        strides = numbers(*(stride // array.itemsize for stride in array.strides))
        layout = (array.dtype.name.encode(), array.ndim, numbers(*array.shape), strides)
        LIBRARY.calotype_bench_add_operand(prepared, address(array), *layout)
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


def square_loop(x: Array, out: Array) -> None:
    for k in numba.prange(len(x)):
        out[k] = x[k] * x[k]


def average_loop(a: Array, b: Array, out: Array) -> None:
    for k in numba.prange(len(a)):
        out[k] = (a[k] + b[k]) >> 1


def gather_problem(
    rows: int, columns: int, pairs: int, dtype: Any = np.float64
) -> tuple[Array, Array, Array]:
    i, j = (RANDOM.integers(0, size, pairs) for size in (rows, columns))
    return RANDOM.random((rows, columns), dtype), i, j


def time_gather(a: Array, i: Array, j: Array, rounds: int) -> dict[str, float]:
    expected = a[i, j]
    out = np.empty_like(expected)
    if not np.array_equal(ct.gather(a, i, j), expected):
        raise SystemExit("The results differ for a new array")
    compiled = numba.njit(parallel=True)(gather_loop)
    return measure(
        {
            "NumPy `A[I, J]`": lambda: a[i, j],
            "NumPy `take`": lambda: a.take(i * a.shape[1] + j),
            "Numba": check(partial(compiled, a, i, j, out), out, expected),
            "Calotype, new array": partial(ct.gather, a, i, j),
            "Calotype": check(ours("gather", out, a, i, j), out, expected),
        },
        rounds,
    )


def gather(rounds: int, report: Report) -> None:
    problems = (
        (7000, 7000, 1_500_000, "float64"),
        (7000, 7000, 1_500_000, "float32"),
        (6991, 7013, 1_499_977, "float64"),
    )
    cases = {
        f"{rows}x{columns} {dtype}": time_gather(
            *gather_problem(rows, columns, pairs, dtype), rounds
        )
        for rows, columns, pairs, dtype in problems
    }
    first = cases["7000x7000 float64"]
    print_table(
        "Gather of 1.5 million pairs; Numba is parallel",
        ["Matrix", *first],
        [[case, *map(readable, seconds.values())] for case, seconds in cases.items()],
    )
    over_numba = {case: t["Numba"] / t["Calotype"] for case, t in cases.items()}
    over_numpy = {
        case: t["NumPy `A[I, J]`"] / t["Calotype, new array"] for case, t in cases.items()
    }
    report.at_least("Gather: 1.3x parallel Numba", 1.3, over_numba)
    report.at_least("Gather: 3.5x NumPy", 3.5, over_numpy)
    over_take = first["NumPy `take`"] / first["Calotype, new array"]
    report.headline(
        "Gather, 1.5 million pairs", {"Numba": over_numba["7000x7000 float64"], "NumPy": over_take}
    )


def floats(count: int) -> tuple[Array, Array]:
    """An input and its squares."""
    x = RANDOM.standard_normal(count, np.float32)
    return x, np.square(x)


def byte_pairs(count: int) -> tuple[Array, Array, Array]:
    """Two inputs and their average."""
    a, b = (RANDOM.integers(0, 256, count, np.uint8) for _ in range(2))
    return a, b, ((a.astype(np.uint16) + b) // 2).astype(np.uint8)


def small_arrays(rounds: int, report: Report) -> None:
    """Through the Python package, since the call itself is much of the time. Numba is serial."""
    x, squares = floats(4096)
    a, b, means = byte_pairs(4096)
    out, out_bytes = np.empty_like(x), np.empty_like(a)
    cases: dict[str, dict[str, Call]] = {
        "Square, 4096 floats": {
            "Calotype": check(partial(ct.square, x, out), out, squares),
            "Peer": partial(np.square, x, out=out),
            "Numba": check(partial(numba.njit(square_loop), x, out), out, squares),
        },
        "Average, 4096 bytes": {
            "Calotype": check(partial(ct.average, a, b, out_bytes), out_bytes, means),
            "Peer": partial(cv2.addWeighted, a, 0.5, b, 0.5, -0.25, out_bytes),
            "Numba": check(partial(numba.njit(average_loop), a, b, out_bytes), out_bytes, means),
        },
    }
    rows = []
    for case, calls in cases.items():
        seconds = measure(calls, rounds)
        rows.append([case, *map(readable, seconds.values())])
        for peer, least in (("Peer", 1), ("Numba", 0.97)):
            ratio = seconds[peer] / seconds["Calotype"]
            report.verdicts.append(
                verdict(f"{case}: level with {peer}", f"{ratio:.2f}x", ratio >= least)
            )
    print_table("Small arrays", ["Work", "Calotype", "Peer", "Numba"], rows)


def rates(
    kernel: str, inputs: list[Array], out: Array, expected: Array, peer: Call, rounds: int
) -> dict[str, float]:
    """GB/s read and written, by the kernel on each side and by copies of its first input."""
    loop = numba.njit(parallel=True)(square_loop if kernel == "square" else average_loop)
    kernels: dict[str, Call] = {
        "Calotype": ours(kernel, out, *inputs),
        "Peer": peer,
        "Numba": partial(loop, *(array.ravel() for array in (*inputs, out))),
    }
    words = out.nbytes // 8
    to, source = (np.frombuffer(array.data, np.uint64, words) for array in (out, inputs[0]))
    copy = partial(
        LIBRARY.calotype_bench_copy, address(to), address(source), ctypes.c_size_t(words)
    )
    seconds = measure(
        {
            **{name: check(call, out, expected) for name, call in kernels.items()},
            "Copy loop": check(partial(copy, False), to, source),
            "`memcpy`": check(partial(copy, True), to, source),
        },
        rounds,
    )
    return {
        name: (len(inputs) + 1 if name in kernels else 2) * out.nbytes / value / 1e9
        for name, value in seconds.items()
    }


def square_rates(count: int, rounds: int) -> dict[str, float]:
    x, expected = floats(count)
    out = np.empty_like(x)
    return rates("square", [x], out, expected, partial(np.square, x, out=out), rounds)


def average_rates(rows: int, columns: int, rounds: int) -> dict[str, float]:
    a, b, expected = (array.reshape(rows, columns) for array in byte_pairs(rows * columns))
    out = np.empty_like(a)
    # The offset turns OpenCV's rounding to nearest into rounding down.
    peer = partial(cv2.addWeighted, a, 0.5, b, 0.5, -0.25, out)
    return rates("average", [a, b], out, expected, peer, rounds)


def elementwise(rounds: int, report: Report) -> None:
    squares = {
        "2^24 floats": square_rates(2**24, rounds),
        "16,000,057 floats": square_rates(16_000_057, rounds),
    }
    averages = {
        "2^22 bytes": average_rates(2048, 2048, rounds),
        "2003x2011 bytes": average_rates(2003, 2011, rounds),
    }
    rows = []
    for kernel, peer, least, cases in (
        ("Square", "NumPy", 1.3, squares),
        ("Average", "OpenCV", 2, averages),
    ):
        for case, rate in cases.items():
            rows.append([f"{kernel}, {case}", *(f"{value:.1f}" for value in rate.values())])
        over = {
            name: {case: rate["Calotype"] / rate[name] for case, rate in cases.items()}
            for name in ("Peer", "Numba", "Copy loop")
        }
        report.at_least(f"{kernel}: {least}x {peer}", least, over["Peer"])
        report.at_least(f"{kernel}: level with Numba", 0.97, over["Numba"])
        report.at_least(f"{kernel}: 0.9x the rate of a copy loop", 0.9, over["Copy loop"])
        first = next(iter(cases))
        report.headline(
            f"{kernel}, {first}", {peer: over["Peer"][first], "Numba": over["Numba"][first]}
        )
    print_table(
        "GB/s read and written; the peer is `np.square` or `cv2.addWeighted`; Numba is parallel",
        ["Work", *squares["2^24 floats"]],
        rows,
    )


def schedules(rounds: int) -> None:
    a, i, j = gather_problem(7000, 7000, 1_500_000)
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


def run(cores: int, rounds: int, report: Report) -> None:
    cv2.setNumThreads(cores)
    gather(rounds, report)
    small_arrays(rounds, report)
    elementwise(rounds, report)
    schedules(rounds)
    other_layouts(rounds)

"""Seeded property tests against NumPy."""

import array
import sys
import threading

import numpy as np
import pytest

import calotype as ct

NUMBERS = ["u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f4", "f8"]
SCHEDULES = [None, "auto", "scalar", "simd", "parallel"]


def values(random, shape, dtype):
    if np.dtype(dtype).kind == "f":
        return np.asarray(random.normal(0, 100, shape), dtype)
    limits = np.iinfo(dtype)
    return np.asarray(random.integers(limits.min, limits.max, shape, dtype, endpoint=True))


def any_shape(random, least=0):
    return tuple(random.choice([least, 1, 2, 3, 7, 17, 40], random.integers(least, 4)).tolist())


def any_layout(random, given):
    """The same values, writable: strided, reversed, transposed, unaligned or byte-swapped."""
    order = random.permutation(given.ndim)
    steps = random.choice([1, 1, 2, -1, -3], given.ndim)
    room = [given.shape[axis] * abs(step) for axis, step in zip(order, steps, strict=True)]
    dtype = given.dtype.newbyteorder(random.choice(["=", "=", "=", ">"]))
    memory = np.zeros(int(np.prod(room)) * dtype.itemsize + 1, np.uint8)
    whole = (memory[1:] if random.random() < 0.2 else memory[:-1]).view(dtype).reshape(room)
    view = whole[(*(slice(None, None, step) for step in steps), ...)].transpose(np.argsort(order))
    view[...] = given
    return view


def check(random, kernel, operands, expected):
    operands = [any_layout(random, each) for each in operands]
    for each in operands:
        each.flags.writeable = random.random() < 0.7
    schedule = random.choice(SCHEDULES)
    result = kernel(*operands, schedule=schedule)
    assert type(result) is type(expected)
    np.testing.assert_array_equal(result, expected, strict=True)
    out = any_layout(random, np.zeros_like(expected))
    assert kernel(*operands, out=out, schedule=schedule) is out
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_square_and_average(dtype):
    random = np.random.default_rng(NUMBERS.index(dtype))
    for _ in range(60):
        shape = any_shape(random)
        a, b = values(random, shape, dtype), values(random, shape, dtype)
        check(random, ct.square, [a], np.square(a))
        exact = (a + b) / 2 if a.dtype.kind == "f" else (a.astype(object) + b.astype(object)) // 2
        check(random, ct.average, [a, b], np.array(exact, dtype)[()])


@pytest.mark.parametrize("dtype", [*NUMBERS, "f2", "?"])
def test_gather(dtype):
    random = np.random.default_rng(ord(dtype[-1]))
    for _ in range(60):
        a = values(random, (5, 9, *any_shape(random)[:2]), "i1").astype(dtype)
        shape = any_shape(random)[:2]
        i = np.asarray(random.integers(-5, 5, shape), random.choice(["i1", "i4", "i8"]))
        j = np.asarray(random.integers(0, 9, shape[-1:]), random.choice(["u1", "u8", "i8"]))
        check(random, ct.gather, [a, i, j], a[i, j])
        check(random, ct.gather, [a, i], a[i])


def test_lists_and_buffers():
    a = np.arange(12).reshape(3, 4)
    assert ct.gather(a, [-1, 0, -3], (-1, -4, 2)).tolist() == [11, 0, 2]
    assert ct.gather(a.tolist(), [[0], [np.int8(2)]], range(2)).tolist() == [[0, 1], [8, 9]]
    assert ct.gather(a, [], range(0)).shape == (0,)
    assert ct.gather(a, 1, 2) == 6
    assert ct.square([1.5, 2]).tolist() == [2.25, 4]
    out = bytearray(2)
    assert ct.average(b"\xff\xc8", array.array("B", [255, 100]), out=out) == b"\xff\x96"


def test_an_output_may_overlap_its_input_in_any_way():
    x = np.arange(100.0)
    ct.square(x, out=x)
    ct.average(x[::-1], x, out=x)
    ct.square(x[:-1], out=x[1:])
    ct.gather(x, np.arange(100)[::-1], out=x)
    y = np.arange(100.0) ** 2
    y = (y[::-1] + y) / 2
    assert x.tolist() == [y[0], *y[:-1] ** 2][::-1]


def test_out_on_a_view_changes_only_that_view(tmp_path):
    whole = np.memmap(tmp_path / "a", np.int32, "w+", shape=(3, 4))
    ct.square(np.int32([1, 2, 3]), out=whole[:, 1])
    assert whole.tolist() == [[0, 1, 0, 0], [0, 4, 0, 0], [0, 9, 0, 0]]


A = np.arange(12).reshape(3, 4)
READ_ONLY = np.broadcast_to(A, A.shape)


@pytest.mark.parametrize(
    ("call", "kind", "saying"),
    [
        (lambda: ct.gather(A, [3], [0]), IndexError, "3"),
        (lambda: ct.gather(A, [0], [-5]), IndexError, "-5"),
        (lambda: ct.gather(A, [2**32], [0]), IndexError, "4294967296"),
        (lambda: ct.gather(A, [2**70], [0]), IndexError, "64 bits"),
        (lambda: ct.gather(A, [0.0], [0]), IndexError, "integers"),
        (lambda: ct.gather(A, [True, False, True]), TypeError, "bool"),
        (lambda: ct.gather(A, [0, 1], [0, 1, 2]), ValueError, "shape"),
        (lambda: ct.square("text"), TypeError, "str"),
        (lambda: ct.square(None), TypeError, "NoneType"),
        (lambda: ct.square(np.ones(2, complex)), TypeError, "complex"),
        (lambda: ct.square(np.ones(2, "M8[s]")), TypeError, "datetime"),
        (lambda: ct.square(np.ma.masked_equal(A, 3)), TypeError, "mask"),
        (lambda: ct.square([[1], [1, 2]]), ValueError, "shape"),
        (lambda: ct.square(A, out=READ_ONLY), ValueError, "read-only"),
        (lambda: ct.square(A, out=A.tolist()), TypeError, "out must"),
        (lambda: ct.square(A, out=np.empty((3, 4))), TypeError, "float64"),
        (lambda: ct.square(A, out=np.empty(12, int)), ValueError, "shape"),
        (lambda: ct.square(A, schedule="fast"), ValueError, "parallel"),
        (lambda: ct.average(A, A.T), ValueError, "shape"),
        (lambda: ct.set_threads(-1), ValueError, "thread"),
        (lambda: ct.empty(2**50), MemoryError, "memory"),
    ],
)
def test_bad_input(call, kind, saying):
    with pytest.raises(kind, match=saying):
        call()


def test_no_reference_is_kept():
    x = np.ones(100_000)
    before = sys.getrefcount(x)
    ct.square(x, out=x)
    with pytest.raises(IndexError):
        ct.gather(x, [10**6])
    assert sys.getrefcount(x) == before


def test_other_threads_run_during_large_work():
    x = np.ones(1 << 22)
    go, seen = threading.Event(), []
    thread = threading.Thread(target=lambda: go.wait() and seen.append(True))
    thread.start()
    interval = sys.getswitchinterval()
    # Only a release of the GIL can now let the other thread in.
    sys.setswitchinterval(1000)
    try:
        go.set()
        for _ in range(200):
            if not seen:
                ct.square(x, out=x, schedule="simd")
        assert seen
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_compare():
    result = ct.compare("square", size=[100, (8, 8)], schedule=("scalar", "simd"), seconds=0.01)
    assert [(each["size"], each["schedule"]) for each in result] == [
        (size, schedule) for size in (100, 64) for schedule in ("scalar", "simd")
    ]
    assert all(each["verified"] and each["seconds"] > 0 for each in result)
    assert "scalar" in str(result)
    with pytest.raises(ValueError, match="gather"):
        ct.compare("cube")

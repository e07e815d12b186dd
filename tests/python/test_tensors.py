import copy
import ctypes
import gc
import pickle

import numpy as np
import pytest

import calotype as ct


def test_factories():
    assert ct.zeros(2, 3).tolist() == ct.zeros((2, 3)).tolist() == [[0] * 3] * 2
    assert ct.ones(2, dtype="u8").dtype == ct.ones(2, dtype=np.uint8).dtype == ct.uint8
    assert ct.full((2,), 2**64 - 1, dtype=ct.uint64).tolist() == [2**64 - 1] * 2
    assert ct.arange(5, 0, -2).tolist() == [5, 3, 1]
    assert [ct.tensor(x).dtype for x in ([1], [1.0], [True], np.ones(1))] == ["i8", "f4", "?", "f8"]
    assert ct.tensor([0.1], ct.float64).item() == 0.1
    assert (
        ct.rand(9, seed=1).tolist()
        == ct.rand_like(ct.empty(9), seed=1).tolist()
        != ct.rand(9).tolist()
    )
    assert set(ct.randint(3, (99,), seed=0).tolist()) == {0, 1, 2}
    assert set(ct.randint(-1, 1, 99, seed=0).tolist()) == {-1, 0}
    assert abs(ct.randn(10_000, seed=0).numpy().std() - 1) < 0.05
    assert ct.ones_like(np.zeros((2, 1), np.int8)).numpy().tobytes() == b"\1\1"
    assert repr(ct.tensor([1, 2])) == "tensor([1, 2], dtype=int64)"


def test_indexing_as_numpy():
    random = np.random.default_rng(0)
    ends = [None, 0, 1, -1, 3, -4, 9, -9, 2**70]

    def item():
        step = random.choice([None, 1, 2, -1, -2, 2**70, -(2**70)])
        choices = [None, ..., int(random.integers(-5, 5)), slice(*random.choice(ends, 2), step)]
        return choices[min(random.integers(6), 3)]

    for _ in range(1500):
        array = np.arange(60).reshape(3, 4, 5)
        tensor = ct.tensor(array)
        key = tuple(item() for _ in range(random.integers(5)))
        try:
            expected = array[key]
        except IndexError:
            with pytest.raises(IndexError):
                tensor[key]
            continue
        np.testing.assert_array_equal(tensor[key].numpy(), expected, str(key), strict=True)
        tensor[key] = array[key] = -expected if len(key) % 2 else 7
        assert tensor.tolist() == array.tolist()
    assert tensor[[0, 2], ct.tensor([1, 3])].tolist() == array[[0, 2], [1, 3]].tolist()


def test_views_and_conversions():
    x = ct.arange(6).view(2, -1)
    assert x.T.tolist() == x.permute(1, 0).tolist() == [[0, 3], [1, 4], [2, 5]]
    assert x.T.reshape(6).tolist() == [0, 3, 1, 4, 2, 5]
    assert x[:1].expand(2, 3).stride() == (0, 1)
    assert x.to(ct.float16, "cpu").numpy().dtype == np.float16
    assert x.to("cpu").data_ptr() == x.data_ptr()
    assert [row.tolist() for row in x] == x.tolist()
    assert (int(x[1, 1]), float(x[0, 1]), bool(x[0, 0])) == (4, 1.0, False)
    assert pickle.loads(pickle.dumps(x.T)).tolist() == copy.deepcopy(x.T).tolist() == x.T.tolist()
    assert isinstance(ct.square(x), ct.Tensor)
    assert ((x == x[0]).tolist(), (x[0] != 1).tolist()) == (
        [[True] * 3, [False] * 3],
        [True, False, True],
    )
    assert (4 in x, 6 in x, "abc"[x[0, 2]], len({x, x})) == (True, False, "c", 1)
    assert ct.full(1, np.array(2**53 + 1)).tolist() == [2**53 + 1]


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "u8", "i8", "f2", "f8"])
def test_memory_is_shared_both_ways_and_outlives_its_owner(dtype):
    array = np.zeros((300, 400), dtype)
    tensor = ct.from_numpy(array)[::2, 1:]
    views = [
        tensor.numpy(),
        np.asarray(tensor),
        np.from_dlpack(tensor),
        ct.from_dlpack(tensor).numpy(),
    ]
    tensor[0, 0] = 1
    views[0][1, 1] = 1
    assert array[0, 1] == array[2, 2] == 1
    del array, tensor
    gc.collect()
    np.full((300, 400), 1, dtype)
    assert [(view.dtype, view.sum()) for view in views] == [(dtype, 2)] * 4


def test_read_only_memory_stays_so():
    tensor = ct.from_numpy(np.frombuffer(b"abc", np.uint8))
    assert not tensor.numpy().flags.writeable
    assert not np.from_dlpack(tensor).flags.writeable
    assert not ct.from_dlpack(tensor).is_writable()
    with pytest.raises(ValueError, match="read-only"):
        tensor[0] = 1
    with pytest.raises(BufferError):
        tensor.__dlpack__()


def test_a_producer_from_before_dlpack_1():
    array = np.arange(4.0)

    class Old:
        def __dlpack__(self, stream=None):
            return array.__dlpack__()

        def __dlpack_device__(self):
            return 1, 0

    assert ct.square(Old()).tolist() == [0, 1, 4, 9]
    ct.square(Old(), out=Old())
    assert array.tolist() == [0, 1, 4, 9]


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        (lambda: ct.Tensor(), TypeError),
        (lambda: ct.zeros(-1), ValueError),
        (lambda: ct.zeros(1.5), TypeError),
        (lambda: ct.zeros(*[1] * 17), ValueError),
        (lambda: ct.zeros(2**40, 2**40), ValueError),
        (lambda: ct.zeros(1, device="tpu"), ValueError),
        (lambda: ct.full(1, 300, dtype=ct.uint8), ValueError),
        (lambda: ct.zeros(2).item(), ValueError),
        (lambda: ct.zeros(2).view(3), ValueError),
        (lambda: ct.zeros(2)[2**70], IndexError),
        (lambda: ct.zeros(2)[::0], ValueError),
        (lambda: list(ct.tensor(1)), TypeError),
        (lambda: len(ct.tensor(1)), TypeError),
        (lambda: ct.zeros(2).flip(0).__dlpack__(), BufferError),
    ],
)
def test_bad_input(call, kind):
    with pytest.raises(kind):
        call()


@pytest.mark.parametrize("is_copied", [False, True])
def test_a_dlpack_export_says_whether_it_is_a_copy(is_copied):
    capsule = ct.arange(3).__dlpack__(max_version=(1, 0), copy=is_copied)
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    flags = ctypes.c_uint64.from_address(pointer_of(capsule, b"dltensor_versioned") + 24)
    assert flags.value == (2 if is_copied else 0)

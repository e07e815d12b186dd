"""gather, square and average on .npy and raw files, beside NumPy."""

import io
import json
import os
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    COMMAND,
    SHARED,
    calotype,
    needs_shared,
    obey_permissions,
    peak_megabytes,
    runnable_schedules,
    tree,
    write,
)

INTEGERS = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8"]
NUMBERS = [*INTEGERS, "f4", "f8"]
RANDOM = np.random.default_rng(0)


def bits(shape, dtype):
    """Random bits, with the type's extremes at the front."""
    dtype = np.dtype(dtype)
    array = np.frombuffer(RANDOM.bytes(int(np.prod(shape)) * dtype.itemsize), dtype).copy()
    extremes = []
    if dtype.kind == "f":
        limits = np.finfo(dtype)
        extremes = [np.nan, np.inf, -np.inf, -0.0, limits.max, np.sqrt(limits.tiny) / 9]
    elif dtype.kind in "iu":
        extremes = [np.iinfo(dtype).min, np.iinfo(dtype).max]
    array[: len(extremes)] = extremes[: array.size]
    return array.reshape(shape)


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asanyarray(array), version)
    return file.getvalue()


def inputs(*arrays):
    return [
        write(f"{name}.npy", array if isinstance(array, bytes) else npy(array))
        for name, array in zip("abc", arrays, strict=False)
    ]


def run(command, *arrays, options=()):
    calotype(command, *inputs(*arrays), "-o", "out.npy", *options)
    return np.load("out.npy")


def refusal(command, *arrays):
    """The message of a run that fails and leaves every file as it was."""
    files = inputs(*arrays)
    write("out.npy", b"earlier")
    before = tree()
    message = calotype(command, *files, "-o", "out.npy", status=1).stderr
    assert tree() == before
    assert message.count("\n") == 1
    return message


def assert_same(actual, expected):
    expected = np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()


def assert_same_values(actual, expected):
    """A NaN stays a NaN, but its bits are not promised."""
    assert_same(
        *(
            np.where(np.isnan(x), x.dtype.type(np.nan), x) if x.dtype.kind == "f" else x
            for x in (actual, np.asarray(expected))
        )
    )


@np.errstate(all="ignore")
def squared(x):
    return np.square(x)


@np.errstate(all="ignore")
def averaged(a, b):
    if a.dtype.kind == "f":
        return (a + b) / 2
    return np.array((a.astype(object) + b.astype(object)) // 2, a.dtype.newbyteorder("="))


@pytest.mark.parametrize("dtype", NUMBERS)
def test_every_schedule_agrees_with_numpy(dtype):
    a, b = bits((37, 53), dtype), bits((37, 53), dtype)
    i, j = RANDOM.integers(-37, 37, 1001), RANDOM.integers(-53, 53, 1001)
    for schedule in runnable_schedules():
        options = ("--schedule", schedule)
        assert_same_values(run("square", a, options=options), squared(a))
        assert_same_values(run("average", a, b, options=options), averaged(a, b))
        assert_same(run("gather", a, i, j, options=options), a[i, j])
        assert_same(run("gather", a, i, options=options), a[i])


@pytest.mark.parametrize("shape", [(), (0,), (1,), (3, 0, 2), (7,), (3, 5, 2), (1100, 1003)])
@pytest.mark.parametrize(
    ("dtype", "order"), [("<f8", "C"), (">i4", "F"), (">f4", "C"), ("u2", "F")]
)
def test_shapes_and_orders(shape, dtype, order):
    a = np.array(bits(shape, dtype), order=order)
    assert_same_values(run("square", a), squared(a))
    for b in (np.array(bits(shape, dtype), order=order), bits(shape, dtype[-2:])):
        assert_same_values(run("average", a, b), averaged(a, b))
    if a.ndim and len(a):
        i = np.array(RANDOM.integers(0, len(a), (4, 300)), ">i2", order=order)
        assert_same(run("gather", a, i), a[i])


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_header_versions(version):
    assert_same(run("square", npy(np.arange(5), version)), np.arange(5) ** 2)


def with_header(text, data):
    return b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text.encode() + data


@pytest.mark.parametrize(
    "text",
    [
        '{"shape":(2,),"fortran_order":False,"descr":"<i8"}\n',
        "{u'descr': u'<i8', u'fortran_order': True, u'shape': (2L,), }  \n",
        "{ 'descr' : '=i8' , 'fortran_order' : False , 'shape' : ( 2 , ) }\n",
    ],
)
def test_headers_of_other_writers(text):
    assert_same(run("square", with_header(text, np.array([3, 4]).tobytes())), [9, 16])


@pytest.mark.parametrize("dtype", ["?", "f2", "c8", ">c16", "S3", "U5", "M8[ns]", "V6"])
def test_gather_moves_any_plain_type(dtype):
    a = np.asfortranarray(np.arange(12).reshape(3, 4).astype(dtype))
    i, j = np.array([[2], [-3]], "i1"), np.array([3, 0, 1], "u8")
    assert_same(run("gather", a, i, j), a[i, j])
    assert_same(run("gather", a, i), a[i])


def test_gather_in_many_pieces():
    a = bits((50, 60), "f8")
    i, j = RANDOM.integers(-50, 50, (1201, 1)), RANDOM.integers(0, 60, 1000, "u1")
    assert_same(run("gather", a, i, j), a[i, j])


def test_gather_of_rows_longer_than_a_piece():
    a = bits((3, 2, 700_001), "f8")
    assert_same(run("gather", a, [2, 0]), a[[2, 0]])


def test_gather_from_a_file_past_2_to_the_31():
    a = np.lib.format.open_memmap("huge.npy", "w+", "u1", (46341, 46341))
    a[-1, -1] = 7
    a.flush()
    calotype("gather", "huge.npy", *inputs([46340, 0, -1], [46340, 0, -1]), "-o", "out.npy")
    assert np.load("out.npy").tolist() == [7, 0, 7]


@pytest.mark.parametrize("bad", [3, -4, 2**32])
def test_an_index_out_of_range(bad):
    i = np.zeros(1_000_000, "i8")
    i[999_998] = bad
    expected = f"index {bad} at position 999998 of b.npy is out of range for axis 0 of size 3"
    assert expected in refusal("gather", np.zeros((3, 4)), i, [0])


@pytest.mark.parametrize(
    ("command", "arrays", "cause"),
    [
        (
            "average",
            (np.zeros(3), np.zeros((3, 1))),
            "a.npy has the shape (3,), but b.npy has (3, 1)",
        ),
        ("average", (np.zeros(3), np.zeros(3, "i2")), "a.npy is float64, but b.npy is int16"),
        ("average", (np.zeros(3), b"123"), "b.npy: holds neither"),
        (
            "average",
            ([True], [True]),
            "a.npy: average takes integers, float32 and float64, not bool",
        ),
        ("gather", ([1, 2], [0.0]), "must be integers, but b.npy is float64"),
        ("gather", ([1, 2], [0], [0]), "a.npy has the shape (2,), too few"),
        ("gather", ([[1]], [0, 0], [0, 0, 0]), "(2,) of b.npy and (3,) of c.npy"),
        ("gather", (np.zeros(2, "i2,f4"), [0]), "a.npy: a structured array"),
        ("square", (np.array([{}]),), "a.npy: an object array"),
        ("square", (np.zeros(2, "c8"),), "a.npy: the type 'complex64'"),
        ("square", (npy(np.zeros(4))[:-1],), "a.npy: truncated .npy: 31 of 32 bytes"),
        ("square", (npy(np.zeros(4))[:40],), "a.npy: damaged .npy header (cut off)"),
        ("square", (npy(np.zeros(4)).replace(b"False", b"false"),), "bad fortran_order"),
        ("square", (np.zeros((1,) * 17),), "a.npy: a tensor has at most 16"),
        ("square", (b"",), "a.npy: not a .npy file"),
        ("square", (b"PK\3\4 and so on",), ".npz"),
    ],
)
def test_refusals(command, arrays, cause):
    assert cause in refusal(command, *arrays)


def test_a_result_that_no_disk_holds_is_refused_at_once():
    i = np.zeros(2**25, "u1")
    assert "whole disk" in refusal("gather", np.zeros((1, 1)), i[:, None], i)


def test_in_place_changes_only_the_numbers():
    a = np.asfortranarray(bits((700, 1001), ">f8"))
    second = npy(np.arange(3))
    write("a.npy", npy(a, (2, 0)) + second).chmod(0o640)
    Path("link.npy").symlink_to("a.npy")
    calotype("square", "link.npy", "--in-place")
    assert Path("a.npy").read_bytes() == npy(squared(a).astype(">f8"), (2, 0)) + second
    assert Path("a.npy").stat().st_mode & 0o777 == 0o640
    assert Path("link.npy").is_symlink()


def test_a_failure_in_place_leaves_the_input():
    (path,) = inputs(bits(3_000_000, "f4"))
    before = tree()

    def limit_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5_000_000, 5_000_000))

    result = calotype("square", path, "--in-place", status=1, preexec_fn=limit_size)
    assert "cannot write a.npy" in result.stderr
    path.chmod(0o444)
    result = calotype("square", path, "--in-place", status=1, preexec_fn=obey_permissions)
    assert "Permission denied" in result.stderr
    assert tree() == before


def test_the_output_may_be_an_input():
    calotype("average", *inputs([2, 4], [4, 9]), "-o", "a.npy")
    assert np.load("a.npy").tolist() == [3, 6]


def test_an_input_that_shrinks_meanwhile_is_an_error():
    np.lib.format.open_memmap("a.npy", "w+", "u1", (2**32,)).flush()
    with subprocess.Popen(
        [COMMAND, "square", "a.npy", "-o", "out.npy"], stderr=subprocess.PIPE, text=True
    ) as process:
        while (
            process.poll() is None and "a.npy" not in Path(f"/proc/{process.pid}/maps").read_text()
        ):
            pass
        os.truncate("a.npy", 128)
        assert "cut short" in process.communicate(timeout=60)[1]
    assert process.returncode == 1
    assert os.listdir() == ["a.npy"]


def test_raw_bytes():
    write("a.raw", bytes([255, 200, 128, 0, 255]))
    write("b", bytes([255, 100, 128, 255, 254]))
    assert "5 raw bytes" in calotype("average", "a.raw", "b", "-o", "out").stdout
    assert list(Path("out").read_bytes()) == [255, 150, 128, 127, 254]
    write("empty", b"")
    assert "5 in b, 0 in empty" in calotype("average", "b", "empty", "-o", "out", status=1).stderr
    calotype("average", "empty", "empty", "-o", "out")
    assert Path("out").read_bytes() == b""
    assert (
        "npy in a.npy, raw in b"
        in calotype("average", *inputs([1]), "b", "-o", "out", status=1).stderr
    )


def test_encoded_files_are_raw_only_on_request():
    write("a.MP3", b"ID3\4")
    assert "--raw" in calotype("average", "a.MP3", "a.MP3", "-o", "out", status=1).stderr
    calotype("average", "a.MP3", "a.MP3", "-o", "out", "--raw")
    assert Path("out").read_bytes() == b"ID3\4"


def test_large_files_take_little_memory():
    os.truncate(write("a", b""), 200_000_000)
    write("b", b"1")
    least = peak_megabytes("average", "b", "b", "-o", "out")
    assert peak_megabytes("average", "a", "a", "-o", "out") < least + 50


def test_summaries():
    arguments = ("square", *inputs(np.zeros((2, 3), "f4")), "-o", "out.npy")
    assert calotype(*arguments).stdout.startswith("out.npy: float32 (2, 3); ")
    assert calotype(*arguments, "--quiet").stdout == ""
    report = json.loads(calotype(*arguments, "--json", "--schedule", "scalar").stdout)
    assert (report["shape"], report["schedule"]) == ([2, 3], "scalar.baseline")


@pytest.mark.parametrize(
    "arguments",
    [
        "square a.npy",
        "square a.npy -o -",
        "square a.npy --in-place -o b.npy",
        "square a.npy a.npy -o b.npy",
        "gather a.npy -o b.npy",
        "gather a.npy a.npy a.npy a.npy -o b.npy",
        "average a.npy a.npy",
        "average a.npy a.npy -o b.npy --schedule fast",
    ],
)
def test_wrong_usage(arguments):
    inputs([1])
    calotype(*arguments.split(), status=2)
    assert os.listdir() == ["a.npy"]


@needs_shared
@pytest.mark.filterwarnings("ignore:.*created on Python 2")
def test_published_files():
    files = sorted((SHARED / "formats/npy").iterdir())
    assert files
    for file in files:
        a = np.load(file)
        if a.dtype.names:
            assert "structured" in refusal("square", file.read_bytes())
            continue
        assert_same(run("square", file.read_bytes()), squared(a))
        assert_same(run("average", file.read_bytes(), a[::-1]), averaged(a, a[::-1]))
        assert_same(run("gather", file.read_bytes(), [-1, 0]), a[[-1, 0]])

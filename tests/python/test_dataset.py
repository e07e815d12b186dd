import itertools
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from helpers import calotype, encode, flat_png, noise, prep, write

import calotype as ct

RGB = {"size": (19, 5), "color": "rgb"}


@pytest.fixture(autouse=True)
def photos(in_an_empty_folder):
    for k in range(22):
        write(f"in/{'ab'[k // 11]}/{k:02}.png", encode(noise(19, 5, 3, seed=k)))
    write("in/loose.png", flat_png())


def whole(batches):
    images, labels = zip(*batches, strict=True)
    return np.concatenate(images), np.concatenate(labels)


def test_prep_gives_the_commands_dataset():
    expected, _ = prep("in", "--size", "19x5", "--color", "rgb")
    data = ct.prep(Path("in"), "a.npy", **RGB)
    assert Path("a.npy").read_bytes() == Path("out.npy").read_bytes()
    assert (len(data), data.shape, data.classes) == (23, (23, 5, 19, 3), ["a", "b"])
    assert data.labels.tolist() == [label for _, label in data] == [0] * 11 + [1] * 11 + [-1]
    assert (data.paths[11], data.recipe["color"], data.summary["decoded"]) == (
        "in/b/11.png",
        "rgb",
        23,
    )
    for key in (0, -1, np.int32(4), slice(3, None, -2), [5, -2, 5], [], data.labels == 1):
        np.testing.assert_array_equal(data[key][0], expected[key], strict=True)
    data[0][0].fill(0)
    np.testing.assert_array_equal(data.images, expected)
    assert not data.images.flags.writeable
    assert not data.labels.flags.writeable
    assert ct.prep("in", "a.npy", recipe=data).summary["up_to_date"]


def test_other_forms_of_prep(capsys):
    write("list.txt", b"in/b/11.png\nin/a/00.png\n")
    assert ct.prep(None, "a.npy", list="list.txt", size=4).paths == [
        "./in/b/11.png",
        "./in/a/00.png",
    ]
    assert ct.prep("in", "b.npy", dry_run=True)["rows"] == 23
    assert not os.path.exists("b.npy")
    assert capsys.readouterr() == ("", "")
    assert ct.prep(["in/a"], "out", format="jpeg", size=4, threads=1, progress=True)["threads"] == 1
    assert len(os.listdir("out")) == 12
    assert "] 11/11 images" in capsys.readouterr().err


def test_skipped_files():
    write("in/a/bad.png", b"")
    with pytest.warns(ct.CalotypeWarning, match="bad.png': empty file") as caught:
        assert len(ct.prep("in", "a.npy", size=4)) == 23
    assert caught[0].filename == __file__
    assert ct.prep("in", "a.npy", size=4, allow_skips=True).summary["skipped"] == 1
    with pytest.raises(ct.BadDataError, match=r"bad\.png"):
        ct.prep("in", "b.npy", strict=True)


def test_it_pickles_as_its_path():
    data = ct.prep("in", "a.npy")
    pickled = pickle.dumps(data)
    os.chdir("in")
    assert len(pickled) < 1000
    np.testing.assert_array_equal(pickle.loads(pickled)[5][0], data[5][0])
    ct.prep("b", "../a.npy", size=9)
    with pytest.raises(ct.BadDataError, match="anew"):
        pickle.loads(pickled)
    assert ct.load("loose.png", recipe=data).shape == (512, 512)
    assert data[22][0].max() == 0


def test_shards_open_as_one():
    expected = ct.prep("in", "whole.npy", **RGB)
    for part in range(30):
        ct.prep("in", f"part-{part}.npy", shard=(part, 30), **RGB)
    for data in (
        ct.Dataset("part-*"),
        pickle.loads(pickle.dumps(ct.Dataset(Path().glob("part*.npy")))),
    ):
        assert data.paths == expected.paths
        np.testing.assert_equal(
            *(whole(each.batches(4, shuffle=True, epoch=0, std=2)) for each in (data, expected))
        )
    with pytest.raises(ValueError, match="same shard"):
        ct.Dataset(["part-1.npy", "part-1.npy"])
    os.remove("part-7.npy")
    with pytest.raises(FileNotFoundError, match="shard 7/30"):
        ct.Dataset("part-*.npy")
    assert (
        len(ct.Dataset("part-*.npy", partial=True)) + 1 == 23 == len(ct.Dataset("part-1.npy")) + 22
    )
    write("in/a/new.png", flat_png())
    ct.prep("in", "part-7.npy", shard="7/30", **RGB)
    with pytest.raises(ValueError, match="same files"):
        ct.Dataset("part-*.npy")


@pytest.mark.parametrize("color", ["gray", "rgb"])
@pytest.mark.parametrize("stored", ["hwc", "chw"])
def test_batches_are_what_prep_would_store(color, stored):
    data = ct.prep("in", "a.npy", size=(19, 5), color=color, layout=stored)
    variants = calotype("list").stdout
    schedules = [
        "scalar",
        "parallel",
        *(f"simd.{isa}" for isa in ("baseline", "avx2") if isa in variants),
    ]
    for dtype, layout in itertools.product(["u8", "f16", "f32"], ["hwc", "chw"]):
        options = {"dtype": dtype, "layout": layout}
        if dtype != "u8":
            options |= {
                "scale": 1 / 255,
                "mean": (0.485, 0.456, 0.406)[: 3 if color == "rgb" else 1],
                "std": 0.229,
            }
        expected = ct.prep("in", "b.npy", recipe=data, **options).images
        for schedule in schedules:
            batches = data.batches(5, shuffle=True, schedule=schedule, **options)
            images, labels = whole(batches)
            np.testing.assert_array_equal(images, expected[batches.rows], strict=True)
            np.testing.assert_array_equal(labels, data.labels[batches.rows])


def test_floats_as_numpy_computes_them():
    data = ct.prep("in", "a.npy", **RGB)
    mean, std = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
    expected = (data.images.astype(np.float32) / 255 - mean) / std
    images, _ = next(data.batches(99, scale=1 / 255, mean=mean, std=std))
    np.testing.assert_array_equal(images, expected, strict=True)
    floats = ct.prep("in", "b.npy", dtype="f32", scale=1 / 255, mean=mean, std=std, **RGB)
    images, _ = whole(floats.batches(4, dtype="f16", layout="chw"))
    np.testing.assert_array_equal(images, expected.transpose(0, 3, 1, 2).astype("f2"), strict=True)
    with pytest.raises(ValueError, match="already"):
        floats.batches(4, mean=1)


def test_the_order_of_an_epoch():
    data = ct.prep("in", "a.npy", size=4)

    def order(epoch=0, **options):
        return data.batches(4, epoch=epoch, **options).rows.tolist()

    assert order() == sorted(order(shuffle=True)) == list(range(23))
    assert (
        order(shuffle=True, seed=1) == order(shuffle=True, seed=1) != order(shuffle=True, epoch=1)
    )
    ranks = [order(shuffle=True, rank=rank, world_size=3) for rank in range(3)]
    assert ([len(each) for each in ranks], len(set(itertools.chain(*ranks)))) == ([8] * 3, 23)
    assert order(rank=1, world_size=2, drop_last=True) == [1, 3, 5, 7, 9, 11, 13, 15]
    assert [len(labels) for _, labels in data.batches(10)] == [10, 10, 3]
    assert len(data.batches(10, drop_last=True)) == 2


def test_each_call_that_shuffles_takes_the_next_epoch():
    data = ct.prep("in", "a.npy", size=4)
    epochs = [ct.Dataset("a.npy").batches(4, shuffle=True, epoch=k).rows.tolist() for k in range(7)]
    calls = [{}, {}, {"shuffle": False}, {}, {"epoch": 5}, {}]
    orders = [data.batches(4, **{"shuffle": True} | call).rows.tolist() for call in calls]
    assert orders == [*epochs[:2], list(range(23)), epochs[2], *epochs[5:]]


def test_a_batch_that_is_kept_is_never_reused():
    data = ct.prep("in", "a.npy", size=600)
    batches = data.batches(3, shuffle=True)
    for _ in range(2):
        kept = [images[1:] for number, (images, _) in enumerate(batches) if number % 3 == 0]
        expected = [data.images[batches.rows[start + 1 : start + 3]] for start in (0, 9, 18)]
        np.testing.assert_equal(kept, expected)


def test_a_large_batch_of_odd_rows():
    data = ct.prep("in", "a.npy", size=(701, 699))
    batches = data.batches(20, shuffle=True)
    np.testing.assert_array_equal(whole(batches)[0], data.images[batches.rows])


def test_bad_input():
    data = ct.prep("in", "a.npy")
    np.save("plain.npy", np.zeros(3))
    ct.prep("in", "other.npy", size=4)
    for call, kind, saying in [
        (lambda: ct.prep("gone", "b.npy"), FileNotFoundError, "gone"),
        (lambda: ct.prep("in", "b.npy", sise=4), TypeError, "size"),
        (lambda: ct.Dataset("gone.npy"), FileNotFoundError, "gone.npy"),
        (lambda: ct.Dataset("plain.npy"), FileNotFoundError, "plain.index.json"),
        (lambda: ct.Dataset([]), ValueError, "at least one"),
        (lambda: ct.Dataset(["a.npy", "other.npy"]), ValueError, "recipes"),
        (lambda: data[23], IndexError, "23"),
        (lambda: data[[0, -24]], IndexError, "24"),
        (lambda: data[1.0], TypeError, "float"),
        (lambda: data.batches(0), ValueError, "batch_size"),
        (lambda: data.batches(1, rank=2, world_size=2), ValueError, "rank"),
        (lambda: data.batches(1, std=0), ValueError, "does not fit"),
        (lambda: data.batches(1, dtype="i32"), ValueError, "f16"),
    ]:
        with pytest.raises(kind, match=saying):
            call()
    os.truncate("a.npy", 5000)
    for call in (lambda: data[22], lambda: list(data.batches(8)), lambda: ct.Dataset("a.npy")):
        with pytest.raises(ct.BadDataError, match=r"a\.npy"):
            call()

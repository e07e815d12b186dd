"""A dataset opens quickly, only with its own index, and warns of likely mistakes."""

import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from archives import tar_bytes
from helpers import encode, noise, python, write

import calotype as ct

pytestmark = pytest.mark.filterwarnings("error")


def prepared(name, count, seed=0, **options):
    files = {
        f"{k % 3}/{k}.pgm": b"P5 2 2 255\n" + noise(2, 2, seed=seed + k).tobytes()
        for k in range(count)
    }
    return ct.prep(write("in.tar", tar_bytes(files)), name, size=2, **options)


@pytest.mark.parametrize("count", [5, 1200])
def test_an_array_that_is_not_its_indexs_is_noticed(count):
    rows = prepared("t.npy", count).images.copy()
    prepared("other.npy", count, seed=9000)
    for change in (
        lambda: shutil.copy2("other.npy", "t.npy"),
        lambda: np.save("t.npy", rows[::-1]),
    ):
        change()
        with pytest.raises(ct.BadDataError, match=r"t\.npy: is not the array"):
            ct.Dataset("t.npy")
    np.save("t.npy", rows)
    os.mkdir("elsewhere")
    for file in Path().glob("t.*"):
        shutil.copy(file, "elsewhere")
    assert len(ct.Dataset("elsewhere/t.npy")) == count


def test_the_cache_is_used_while_it_fits_and_rebuilt_otherwise():
    cache = Path("t.index.cache")
    prepared("t.npy", 1100)
    stale = cache.read_bytes()
    dataset = prepared("t.npy", 1200)
    expected, good = (dataset.targets, dataset.paths), cache.read_bytes()
    first = cache.stat().st_ino
    ct.Dataset("t.npy")
    assert cache.stat().st_ino == first
    flipped = good[:5000] + bytes([good[5000] ^ 1]) + good[5001:]
    for bad in (None, b"", stale, flipped, good[:-100], good[:8] + b"\2" + good[9:]):
        cache.unlink()
        if bad is not None:
            cache.write_bytes(bad)
        dataset = ct.Dataset("t.npy")
        assert (dataset.targets, dataset.paths) == expected
        assert cache.read_bytes() == good
    assert prepared("t.npy", 1200).summary["up_to_date"]
    prepared("t.npy", 3)
    assert not cache.exists()


def test_someone_elses_file_is_not_taken_for_the_cache():
    write("t.index.cache", b"my notes")
    assert len(prepared("t.npy", 1100)) == 1100
    assert Path("t.index.cache").read_bytes() == b"my notes"


def test_likely_mistakes_with_batches_are_refused():
    dataset = prepared("t.npy", 4)
    with pytest.raises(ValueError, match="scale=1/255"):
        dataset.batches(2, mean=0.485, std=0.229)
    for figures in ({"scale": 1 / 255, "mean": 0.485}, {"scale": 1, "mean": 0.485}, {"mean": 123}):
        batch, _ = next(dataset.batches(2, **figures))
        expected = dataset.images[:2].astype(float) * figures.get("scale", 1) - figures["mean"]
        np.testing.assert_allclose(batch, expected, atol=1e-5)
    with pytest.raises(ValueError, match="Loader"):
        ct.Dataset("t.npy", np.flip).batches(2)


def test_sixteen_bit_rows_come_in_batches_of_either_type():
    wide = noise(5, 4).astype(np.uint16) * 257
    dataset = ct.prep(write("a.png", encode(wide)), "a.npy", size=(5, 4), depth=16, color="rgb")
    np.testing.assert_array_equal(next(dataset.batches(1, layout="chw"))[0], [[wide] * 3])
    floats = next(dataset.batches(1, scale=1 / 65535, mean=(0, 0.5, 1), layout="chw"))[0]
    np.testing.assert_allclose(floats, [[wide / 65535 - mean for mean in (0, 0.5, 1)]], 0, 1e-7)


@pytest.mark.parametrize(
    "call",
    [
        'ct.compare("gather", seconds=3000, size=[1000 + k for k in range(999)])',
        'ct.load_batch(["a.png"] * 100_000, 1)',
        'ct.prep(["a.png"] * 100_000, "a.npy", size=1)',
    ],
    ids=["compare", "load", "prep"],
)
def test_ctrl_c_stops_work_that_would_take_minutes(call):
    write("a.png", encode(noise(2000, 2000)))
    python(
        f"""
        import os, signal, threading, warnings
        import calotype as ct
        warnings.simplefilter("ignore")
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        {call}
        """,
        status=-signal.SIGINT,
        timeout=60,
    )


def loader_of(dataset):
    loader = ct.Loader(dataset, None, 4, color="gray", on_error="skip")
    return lambda: np.concatenate([x[..., 0] for x, _ in loader])


READERS = {
    "index": lambda dataset: lambda: np.stack([image for image, _ in dataset]),
    "batches": lambda dataset: lambda: np.concatenate([x for x, _ in dataset.batches(4)]),
    "loader": loader_of,
}


def overwrite_and_keep_the_time():
    before = os.stat("t.npy")
    for suffix in ("npy", "index.json", "index.cache"):
        shutil.copyfile(f"other.{suffix}", f"t.{suffix}")
    os.utime("t.npy", ns=(before.st_atime_ns, before.st_mtime_ns))


def change_the_last_byte():
    with open("t.npy", "r+b") as file:
        file.seek(-1, os.SEEK_END)
        file.write(bytes([Path("t.npy").read_bytes()[-1] ^ 1]))


def cut_all_three_files():
    for file in Path().glob("t.*"):
        os.truncate(file, 0)


def rename_and_cut():
    os.rename("t.npy", "u.npy")
    os.truncate("u.npy", 0)


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize(
    "change",
    [
        lambda: os.truncate("t.npy", 200),
        lambda: np.save("t.npy", np.load("other.npy")),
        overwrite_and_keep_the_time,
        change_the_last_byte,
        cut_all_three_files,
        rename_and_cut,
    ],
)
def test_an_array_that_changes_while_it_is_open_raises(reader, change):
    read = READERS[reader](prepared("t.npy", 1100))
    prepared("other.npy", 1100, seed=9000)
    change()
    with pytest.raises(ct.BadDataError, match=r"t\.npy: has been (cut off|written to)"):
        read()


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("parts", [1, 20])
def test_an_open_array_may_be_touched_linked_and_prepared_anew(reader, parts):
    rows = np.concatenate([prepared("t.npy", 9).images] * parts)
    read = READERS[reader](ct.Dataset(["t.npy"] * parts))
    for change in (
        Path("t.npy").touch,
        lambda: os.chmod("t.npy", 0o600),
        lambda: os.link("t.npy", "link.npy"),
        lambda: prepared("t.npy", 9, seed=9000),
    ):
        change()
        np.testing.assert_array_equal(read(), rows)


def test_an_array_that_is_cut_in_the_middle_of_a_batch_ends_no_process():
    ct.prep([write(f"{k}.png", encode(noise(8, 8))) for k in range(8)], "whole.npy", size=1024)
    script = """
        import os, shutil, threading
        import calotype as ct
        for _ in range(5):
            for suffix in ("npy", "index.json"):
                shutil.copy2(f"whole.{suffix}", f"t.{suffix}")
            dataset = ct.Dataset("t.npy")
            threading.Timer(0.02, os.truncate, ("t.npy", 0)).start()
            try:
                while True:
                    dataset[list(range(8)) * 4]
            except ct.BadDataError as error:
                print(error)
        """
    assert python(script).stdout.count("has been cut off") == 5

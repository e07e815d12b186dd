"""Parquet files as sources."""

import errno
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from archives import photo
from helpers import encode, noise, python, write

import calotype as ct

pytestmark = pytest.mark.filterwarnings("error")
# One image comes twice, which a dictionary stores once.
PHOTOS = [photo(k) for k in (*range(11), 3)]
STRUCTS = [{"bytes": data, "path": f"{k}.jpg"} for k, data in enumerate(PHOTOS)]


def copies(folder=None):
    return sorted(Path(folder or os.environ["XDG_CACHE_HOME"]).rglob("images"))


def snappy(path, images=STRUCTS):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"image": images}), path, compression="snappy")
    return path


def naming(path, *names):
    return snappy(path, [*({"bytes": None, "path": name} for name in names), STRUCTS[1]])


def assert_starts_with(images, data):
    np.testing.assert_array_equal(images[0][0], ct.decode(data))


def assert_holds_the_photos(source, labels, classes, /, **options):
    images = ct.Images(source, **options)
    assert (images.targets, images.classes) == (labels, classes)
    for copy in (images, pickle.loads(pickle.dumps(images))):
        for k, data in enumerate(PHOTOS):
            np.testing.assert_array_equal(copy[k][0], ct.decode(data))
    dataset = ct.prep(source, "a.npy", size=8, **options)
    np.testing.assert_array_equal(dataset.images, ct.load_batch(PHOTOS, 8))
    assert dataset.targets == labels
    assert ct.prep(source, "a.npy", size=8, **options).summary["up_to_date"]


@pytest.mark.parametrize("dictionary", [False, True])
@pytest.mark.parametrize("compression", ["none", "snappy", "zstd"])
def test_any_encoding_gives_the_images(compression, dictionary):
    table = pa.table({"id": range(12), "image": STRUCTS, "label": [2, 0, None] * 4})
    pq.write_table(
        table,
        "a.parquet",
        9,
        compression=compression,
        use_dictionary=dictionary,
        data_page_size=2000,
    )
    assert_holds_the_photos("a.parquet", [2, 0, -1] * 4, ["0", "1", "2"])
    assert len(copies()) == (compression != "none")


def test_texts_are_numbered_over_all_the_files():
    for k, names in enumerate((["dog", "emu"], ["emu", "cat"])):
        pq.write_table(
            pa.table({"jpeg": PHOTOS[6 * k : 6 * k + 6], "class": names * 3}), f"t-{k}.parquet"
        )
    assert_holds_the_photos("t-*.parquet", [1, 2] * 3 + [2, 0] * 3, ["cat", "dog", "emu"])


@pytest.mark.parametrize("labels", [[10.0, 2.0, np.nan], ["10", "2", ""], ["10", "2", "nan"]])
def test_whole_numbers_of_another_type_name_themselves(labels):
    pq.write_table(pa.table({"image": PHOTOS[:3], "label": labels}), "a.parquet")
    assert ct.Images("a.parquet").targets == [10, 2, -1]


def test_a_doubt_about_the_columns_names_the_option():
    pq.write_table(pa.table({"left": PHOTOS[::-1], "right": PHOTOS, "fine": [1] * 12}), "a.parquet")
    with pytest.raises(ValueError, match="name_column"):
        ct.Images("a.parquet")
    assert_holds_the_photos("a.parquet", [1] * 12, ["0", "1"], name_column="right", label_column=3)


def test_a_row_without_bytes_names_a_file_or_is_skipped():
    write("data/beside.jpg", PHOTOS[0])
    rows = [{"bytes": None, "path": "beside.jpg"}, None, STRUCTS[1]]
    pq.write_table(pa.table({"image": rows}), "data/a.parquet", compression="none")
    with pytest.warns(ct.CalotypeWarning, match="a.parquet/1.*empty"):
        dataset = ct.prep("data/a.parquet", "a.npy", size=8)
    np.testing.assert_array_equal(dataset.images, ct.load_batch(PHOTOS[:2], 8))


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), "category"])
def test_nan_and_an_empty_text_are_no_label(kind):
    texts = ["dog", "nan", "", None, "cat", "dog"]
    labels = pa.array(texts).dictionary_encode() if kind == "category" else pa.array(texts, kind)
    pq.write_table(pa.table({"image": PHOTOS[:6], "label": labels}), "a.parquet", 4)
    images = ct.Images("a.parquet")
    assert (images.targets, images.classes) == ([1, -1, -1, -1, 0, 1], ["cat", "dog"])


@pytest.mark.parametrize(
    ("name", "values", "option"),
    [
        ("labels", [[0, 1]] * 12, "columns"),
        ("digit", [0] * 12, "label_column"),
        ("class_id", [0] * 12, "label_column"),
    ],
)
def test_labels_that_would_be_lost_are_refused(name, values, option):
    pq.write_table(pa.table({"id": range(12), "image": PHOTOS, name: values}), "a.parquet")
    with pytest.raises(ct.BadDataError, match=rf"a\.parquet: .*'{name}'.*{option}="):
        ct.Images("a.parquet")
    np.testing.assert_array_equal(ct.Images("a.parquet", **{option: name}).targets, values)
    assert_holds_the_photos("a.parquet", [-1] * 12, [], classes=[])


@pytest.mark.parametrize(
    "name", ["../private/s.png", "{}/private/s.png", "link.png", "links/s.png", "../data2/s.png"]
)
def test_a_path_that_leaves_the_folder_is_refused(name):
    write("private/s.png", PHOTOS[0])
    write("data2/s.png", PHOTOS[0])
    naming("data/a.parquet", name.format(os.getcwd()))
    Path("data/link.png").symlink_to("../private/s.png")
    Path("data/links").symlink_to("../private")
    with pytest.raises(ct.BadDataError, match=r"a\.parquet: .*outside the Parquet file's folder"):
        ct.Images("data/a.parquet")
    assert not copies()


@pytest.mark.parametrize("name", ["private/s.png", "gone.png", "a\0.png"])
def test_a_path_of_no_file_in_the_folder_is_refused(name):
    write("private/s.png", PHOTOS[0])
    with pytest.raises(ct.BadDataError, match=r"a\.parquet: .*is not there"):
        ct.Images(naming("data/a.parquet", name))


@pytest.mark.parametrize(
    "name", ["in/s.jpg", "in/../in/s.jpg", "{}/data/in/s.jpg", "data/in/s.jpg"]
)
def test_a_path_inside_the_folder_is_read(name):
    write("data/in/s.jpg", PHOTOS[0])
    naming("data/a.parquet", name.format(os.getcwd()))
    Path("link").symlink_to("data")
    for source in ("data/a.parquet", "link/a.parquet"):
        assert_starts_with(ct.Images(source), PHOTOS[0])
    assert len(copies()) == 1


def test_the_links_of_a_hugging_face_cache_are_followed():
    naming("blobs/1", "s.jpg")
    write("blobs/2", PHOTOS[0])
    Path("snapshots/main").mkdir(parents=True)
    Path("snapshots/main/a.parquet").symlink_to("../../blobs/1")
    Path("snapshots/main/s.jpg").symlink_to("../../blobs/2")
    assert_starts_with(ct.Images("snapshots/main/a.parquet"), PHOTOS[0])


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "none"},
        {"compression": "snappy"},
        {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"},
    ],
)
def test_repeats_take_neither_memory_nor_disk(options):
    photos = [encode(noise(370, 370, 3, seed=k), "JPEG", quality=90) for k in range(8)]
    chunks = [part for data in photos for part in [pa.array([data] * 20)] * 20]
    pq.write_table(pa.table({"image": pa.chunked_array(chunks)}), "a.parquet", **options)
    code = """
        import calotype as ct
        images = ct.Images("a.parquet")
        peak = open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
        print(len(images), images[3199][0].sum(), peak)
    """
    count, total, kilobytes = map(int, python(code).stdout.split())
    assert (count, total) == (3200, ct.decode(photos[7]).sum())
    assert kilobytes < 200_000
    assert sum(copy.stat().st_size for copy in copies()) <= sum(map(len, photos))


# Runs STEP whenever a copy's images have been written.
LISTING = """
    import os, signal, time, calotype as ct
    os.fsync = lambda _: STEP
    print(ct.Images("a.parquet")[0][0].sum())
"""


def test_processes_that_start_at_once_unpack_once():
    snappy("a.parquet")

    def start(_):
        code = LISTING.replace("STEP", "(print('unpacked'), time.sleep(1))")
        command = [sys.executable, "-c", textwrap.dedent(code)]
        return subprocess.check_output(command, text=True, timeout=120).split()

    with ThreadPoolExecutor() as pool:
        words = [word for output in pool.map(start, range(3)) for word in output]
    assert sorted(words + start(3)) == [str(ct.decode(PHOTOS[0]).sum())] * 4 + ["unpacked"]


def test_a_killed_process_leaves_nothing_in_the_way():
    snappy("a.parquet")
    python(LISTING.replace("STEP", "os.kill(os.getpid(), signal.SIGKILL)"), status=-signal.SIGKILL)
    (unfinished,) = copies()
    assert_starts_with(ct.Images("a.parquet"), PHOTOS[0])
    assert not unfinished.exists()


def test_shards_keep_no_descriptors():
    for k in range(60):
        snappy(f"{k}.parquet")
    before = len(os.listdir("/proc/self/fd"))
    images = ct.Images("*.parquet")
    assert len(os.listdir("/proc/self/fd")) <= before + 1
    assert_starts_with(images.subset([59 * 12]), PHOTOS[0])


def test_a_change_that_keeps_the_size_and_the_time_is_noticed():
    first, second = (encode(noise(8, 8, 3, seed=k), "BMP") for k in range(2))
    for path, change in (
        ("a.parquet", lambda data: snappy("a.parquet", [data])),
        ("s.bmp", lambda data: write("s.bmp", data)),
    ):
        source = naming("b.parquet", path) if path == "s.bmp" else path
        for data in (first, second):
            change(data)
            os.utime(path, (1, 1))
            assert_starts_with(ct.Images(source), data)


@pytest.mark.parametrize("name", ["images", "index.json"])
def test_a_cut_off_copy_is_made_again(name):
    ct.Images(snappy("a.parquet"))
    os.truncate(copies()[0].with_name(name), 10)
    assert_holds_the_photos("a.parquet", [-1] * 12, [])


def test_copies_go_with_their_files_or_after_a_month():
    ct.Images(snappy("idle.parquet"))
    (idle,) = copies()
    ct.Images([snappy("gone.parquet"), snappy("changed.parquet")])
    running = ct.Images(snappy("kept.parquet"))
    for path in (*idle.parent.iterdir(), idle.parent):
        os.utime(path, (time.time() - 31 * 24 * 3600,) * 2)
    os.remove("gone.parquet")
    os.chmod("kept.parquet", 0o400)
    ct.Images(snappy("changed.parquet", STRUCTS[:1]))
    assert len(copies()) == 2
    assert_starts_with(running, PHOTOS[0])


def test_a_machine_leaves_the_copies_of_another_machines_files(monkeypatch):
    running = ct.Images(snappy("a.parquet"))
    os.remove("a.parquet")
    monkeypatch.setattr(os, "uname", lambda: os.uname_result(["other"] * 5))
    ct.Images(snappy("b.parquet"))
    assert_starts_with(running, PHOTOS[0])


def test_a_cache_that_others_can_reach_is_not_used(monkeypatch):
    ct.Images(snappy("a.parquet"))
    (copy,) = copies()
    assert copy.parents[1].stat().st_mode & 0o777 == 0o700
    copy.parents[1].chmod(0o777)
    copy.write_bytes(bytes(copy.stat().st_size))
    monkeypatch.setattr(tempfile, "tempdir", os.path.abspath("temporary"))
    assert_starts_with(ct.Images("a.parquet"), PHOTOS[0])
    assert len(copies("temporary")) == 1
    copies("temporary")[0].parents[1].chmod(0o755)
    with pytest.raises(PermissionError, match=r"other users.*set XDG_CACHE_HOME"):
        ct.Images("a.parquet")


def test_a_cache_that_was_deleted_is_made_again():
    before = ct.Images(snappy("a.parquet"))
    shutil.rmtree(copies()[0].parents[1])
    assert_starts_with(pickle.loads(pickle.dumps(before)), PHOTOS[0])


def test_a_full_disk_names_the_setting(monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"a\.parquet: no room.*XDG_CACHE_HOME"):
        ct.Images(snappy("a.parquet"))
    assert not copies()


def test_a_cut_off_file_is_named():
    pq.write_table(pa.table({"image": STRUCTS}), "a.parquet")
    write("a.parquet", Path("a.parquet").read_bytes()[:-100])
    with pytest.raises(ct.BadDataError, match=r"a\.parquet: damaged or cut-off"):
        ct.Images("a.parquet")


@pytest.mark.torch
@pytest.mark.filterwarnings("default")
def test_a_file_that_datasets_wrote_is_read_in_place(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", "home")
    import datasets

    features = datasets.Features(
        img=datasets.Image(), kind=datasets.ClassLabel(names=["z", "a"]), id=datasets.Value("int64")
    )
    columns = {"img": STRUCTS, "kind": [0, 1, -1] * 4, "id": range(12)}
    datasets.Dataset.from_dict(columns, features).to_parquet("a.parquet")
    assert_holds_the_photos("a.parquet", [0, 1, -1] * 4, ["z", "a"])
    assert not copies()

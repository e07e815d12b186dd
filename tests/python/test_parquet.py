"""Parquet files as sources."""

import pickle
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from archives import photo
from helpers import write

import calotype as ct

pytestmark = pytest.mark.filterwarnings("error")
# One image comes twice, which a dictionary stores once.
PHOTOS = [photo(k) for k in (*range(11), 3)]
STRUCTS = [{"bytes": data, "path": f"{k}.jpg"} for k, data in enumerate(PHOTOS)]


def assert_holds_the_photos(source, labels, classes, **options):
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
def test_any_encoding_gives_the_images(compression, dictionary, monkeypatch):
    if compression == "none":
        monkeypatch.setattr(tempfile, "TemporaryFile", None)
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


def test_texts_are_numbered_over_all_the_files():
    for k, names in enumerate((["dog", "emu"], ["emu", "cat"])):
        pq.write_table(
            pa.table({"jpeg": PHOTOS[6 * k : 6 * k + 6], "class": names * 3}), f"t-{k}.parquet"
        )
    assert_holds_the_photos("t-*.parquet", [1, 2] * 3 + [2, 0] * 3, ["cat", "dog", "emu"])


@pytest.mark.parametrize("labels", [[10.0, 2.0, np.nan], ["10", "2", ""]])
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
    monkeypatch.setattr(tempfile, "TemporaryFile", None)
    assert_holds_the_photos("a.parquet", [0, 1, -1] * 4, ["z", "a"])

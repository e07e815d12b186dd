"""Images(targets=, columns=), and a loader's collate_fn."""

import collections
import io
import json
import os
import pickle
import random
import tarfile
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from archives import tar_bytes
from helpers import calotype, encode, noise, write

import calotype as ct
from calotype import transforms as T

pytestmark = pytest.mark.filterwarnings("error")
COUNT = 5
PICTURES = [encode(np.full((4, 4, 3), k, np.uint8)) for k in range(12)]
PATHS = [f"in/p{k}.png" for k in range(COUNT)]
CAPTIONS = ["A dog, asleep", 'The "best" cat', "42", "Zwei Kühe\nim Schnee", "犬"]


@pytest.fixture(autouse=True)
def pictures(in_an_empty_folder):
    for path, data in zip(PATHS, PICTURES, strict=False):
        write(path, data)


def targets_of(images):
    """One shuffled batch of a pickled copy, put back in order by what its pictures show."""
    twin = pickle.loads(pickle.dumps(images))
    ((pictures, _, order),) = ct.Loader(twin, shuffle=True, with_indices=True)
    ((_, shuffled),) = ct.Loader(twin, shuffle=True)
    ((in_order, targets),) = ct.Loader(twin)
    assert np.array_equal(pictures, in_order[order])
    if isinstance(targets, np.ndarray):
        np.testing.assert_array_equal(shuffled, targets[order], strict=True)
    elif isinstance(targets, list) and isinstance(targets[0], str):
        assert shuffled == [targets[k] for k in order]
    return in_order[:, 0, 0, 0].tolist(), targets


def assert_targets(images, expected, pictures=range(COUNT)):
    shown, targets = targets_of(images)
    assert shown == list(pictures)
    if isinstance(expected, np.ndarray):
        np.testing.assert_array_equal(targets, expected, strict=True)
    else:
        assert type(targets) is type(expected)
        np.testing.assert_equal(targets, expected)


Box = collections.namedtuple("Box", "left name")
HOT = np.eye(COUNT, 3, dtype=np.float32)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (CAPTIONS, CAPTIONS),
        (np.array(CAPTIONS), CAPTIONS),
        ([0.5, 1, 2, 3, -1], np.array([0.5, 1, 2, 3, -1])),
        (range(-1, 4), np.arange(-1, 4)),
        (HOT, HOT),
        (list(HOT), HOT),
        ([None] * COUNT, [None] * COUNT),
        ([(k, "a") for k in range(COUNT)], [np.arange(COUNT), ["a"] * COUNT]),
        ([Box(k, "a") for k in range(COUNT)], Box(np.arange(COUNT), ["a"] * COUNT)),
        ([{"hot": row, "text": "a"} for row in HOT], {"hot": HOT, "text": ["a"] * COUNT}),
    ],
)
def test_targets_of_any_kind_are_collated(given, expected):
    for source in (PATHS, PICTURES[:COUNT]):
        assert_targets(ct.Images(source, targets=given), expected)


def test_targets_follow_their_images_into_subsets_and_past_bad_files():
    images = ct.Images(PATHS[::-1], targets=CAPTIONS[::-1], labels=[0, 0, 1, 1, -1])
    assert (images[0][1], images[-1][1], images.targets) == ("犬", CAPTIONS[0], CAPTIONS[::-1])
    part = images.subset([4, 0, 2, 1]).subset([0, 1, 2])
    assert part.targets == [CAPTIONS[k] for k in (0, 4, 2)]
    assert_targets(part, part.targets, [0, 4, 2])
    os.remove(PATHS[3])
    with pytest.warns(ct.CalotypeWarning, match="skipped"):
        ((pictures, texts),) = ct.Loader(images, batch_size=5, drop_last=True)
    assert texts == [CAPTIONS[k] for k in pictures[:, 0, 0, 0]]
    assert len(texts) == 5


@pytest.mark.parametrize(
    ("make", "kind", "words"),
    [
        (lambda: ct.Images(PATHS, targets=[1]), ValueError, "1 targets for 5 images"),
        (lambda: ct.Images("in", targets=range(5)), ValueError, "list of images"),
        (lambda: ct.Images(PATHS, targets="abcde"), TypeError, "not a str"),
        (lambda: ct.Images(PATHS, targets=dict.fromkeys(PATHS)), TypeError, "not a dict"),
        (lambda: ct.Images(PATHS, labels=[0.5] * 5), TypeError, "targets="),
        (lambda: ct.Images(PICTURES, columns="txt"), TypeError, "targets alone"),
        (lambda: ct.Images("in", columns=[]), ValueError, "list of names"),
        (lambda: ct.Loader(ct.Images(PATHS, targets=HOT), masks="in"), ValueError, "only one"),
        (
            lambda: list(ct.Loader(ct.Images(PATHS, targets=[[1], [1], [1, 2], [], []]))),
            ValueError,
            "p0.png has the length 1, and in/p2.png has the length 2. Give a collate_fn",
        ),
    ],
)
def test_a_mistake_is_named(make, kind, words):
    with pytest.raises(kind, match=words):
        make()


@pytest.mark.parametrize("steps", [[T.ToImage()], [T.ToImage(), np.asarray]])
def test_a_collate_fn_gets_samples_of_any_size(steps):
    pictures = [noise(3 + k % 3, 5, 3, seed=k) for k in range(7)]
    boxes = [np.zeros((k, 4)) for k in range(7)]
    images = ct.Images([encode(each) for each in pictures], targets=boxes)
    batches = list(ct.Loader(images, steps, 3, collate_fn=lambda batch: batch, with_indices=True))
    assert [(type(batch), len(batch)) for batch in batches] == [(list, 3), (list, 3), (list, 1)]
    for k, (image, target, index) in enumerate(sample for batch in batches for sample in batch):
        assert np.array_equal(image.transpose(1, 2, 0), pictures[k])
        assert (len(target), index) == (k, k)


def test_a_collate_fn_draws_anew_for_each_batch_and_the_same_after_a_restart():
    def draws(loader):
        loader.collate_fn = lambda batch: (random.random(), np.random.rand())
        return [*loader, *loader]

    before = random.getstate()
    first = draws(ct.Loader("in", None, 2))
    assert (random.getstate(), len(set(first))) == (before, 6)
    assert first == draws(ct.Loader("in", None, 2)) != draws(ct.Loader("in", None, 2, seed=1))


def table(*lines, name="t.csv", **options):
    return ct.Images("in", labels=write(name, "\n".join(lines).encode()), **options)


def numbers(*cells, separator=","):
    lines = (separator.join((f"p{k}.png", cell)) for k, cell in enumerate(cells))
    return table(separator.join(("file", "value")), *lines, columns="value")


def test_captions_come_from_a_table():
    quoted = ['"' + caption.replace('"', '""') + '"' for caption in CAPTIONS]
    for separator in ",;\t":
        lines = [f"{quoted[k]}{separator}p{k}" for k in (3, 0, 4, 1, 2)]
        images = table("My captions", "", f"Text{separator}image", *lines, columns="text")
        assert_targets(images, CAPTIONS)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "-2", "+3", "0", "16777217"], np.array([1, -2, 3, 0, 16777217])),
        (["1", "2.5", "1e-1", ".5", "\u22121"], np.float32([1, 2.5, 0.1, 0.5, -1])),
        (["1", "2,5", "0,125", "1,250", "3"], np.float32([1, 2.5, 0.125, 1.25, 3])),
        (["True", "false", "TRUE", "0", "1"], np.array([1, 0, 1, 0, 1])),
        (["007", "120", "3", "4", "5"], ["007", "120", "3", "4", "5"]),
        (["a", "b", "c", "NA", "5"], ["a", "b", "c", "NA", "5"]),
        ([f"[{k}, 0.5]" for k in range(5)], np.float32([[k, 0.5] for k in range(5)])),
    ],
)
def test_a_columns_cells_are_numbers_or_texts(cells, expected):
    assert_targets(numbers(*cells, separator=";"), expected)


def test_several_columns_make_a_vector_or_a_dict():
    lines = ["id,cat,dog,age,kind", *(f"p{k},{k % 2},1,{k}.5,{'ab'[k // 3]}" for k in range(5))]
    expected = np.float32([[k + 0.5, k % 2, 1] for k in range(5)])
    assert_targets(table(*lines, columns=["age", "cat", 3]), expected)
    assert_targets(table(*lines, columns=["cat"]), expected[:, 1:2])
    mixed = table(*lines, columns=["kind", "age"], label_column="kind")
    assert_targets(mixed, {"kind": list("aaabb"), "age": expected[:, 0]})
    assert (mixed.classes, mixed.labels.tolist()) == (["a", "b"], [0, 0, 0, 1, 1])


def test_an_image_with_several_captions_is_several_samples_on_one_side_of_a_split():
    lines = [f"p{k}.png,{word} {k}" for word in ("one", "two", "three") for k in range(5)]
    images = table("image,caption", *lines, columns="caption")
    expected = [f"{word} {k}" for k in range(5) for word in ("one", "two", "three")]
    assert_targets(images, expected, np.repeat(range(5), 3))
    train, val = images.split(0.4)
    assert (len(train), len(val), set(train.paths) & set(val.paths)) == (9, 6, set())
    twice = table("image,age", *(f"p{k % 5}.png,{k % 5}" for k in range(8)), columns="age")
    assert_targets(twice, np.arange(5))


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (["p2.png,a"], "line 4 has 2 cells, but the table has 3 columns"),
        (["p2.png,a dog, asleep,3"], "line 4 has 4 cells.*quotes"),
        (["p2.png,a,"], "'age' on line 4 is missing"),
        (["p2.png,a,NaN"], "'age' on line 4 is 'NaN'"),
        (["p2.png,a,#DIV/0!"], "'age' on line 4 is '#DIV/0!'"),
        (["p2.png,a,1e99"], "'age' on line 4 .* no finite number"),
        (['p2.png,a,"1,5"'], "'age' on line 4 is 1,5, whose comma"),
        (['p2.png,"a,3', 'p3.png,b",4'], "line 4 opens a quote"),
        (["p0.png,a,7"], "lines 2 and 4 give one image different numbers"),
    ],
)
def test_a_missing_or_ragged_cell_names_its_line(lines, words):
    warnings.filterwarnings("ignore", ".*without a line")
    with pytest.raises(ValueError, match=f"t.csv: .*{words}"):
        table("file,text,age", "p0.png,a,1", "p1.png,b,2", *lines, columns="age")


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (["2,a dog, running,p1.png"], "line 3 has 4 cells"),
        (["2,p1.png"], "line 3 has 2 cells"),
        (['2,"a dog,p1.png', '3,a screen of 5",p2.png'], "line 3 opens a quote"),
    ],
)
def test_a_ragged_line_is_named_wherever_the_names_stand(lines, words):
    with pytest.raises(ct.BadDataError, match=words):
        table("id,text,file", "1,a cat,p0.png", *lines, "5,a cow,p4.png", columns="text")


def test_one_odd_cell_turns_no_numbers_into_texts():
    assert numbers("31", "05", "4.5", "1", "2").targets.tolist() == [31, 5, 4.5, 1, 2]
    with pytest.raises(ct.BadDataError, match="line 4 is 'NA'"):
        numbers("31", "05", "NA", "1", "2")
    with pytest.raises(ct.BadDataError, match="line 3 cannot be read"):
        numbers("[1, 2]", "[1, nan]", *["[3, 4]"] * 3, separator=";")


def test_an_empty_text_and_a_doubtful_comma_name_their_line():
    with pytest.raises(ct.BadDataError, match="'value' on line 4 is missing"):
        numbers("a", "b", "", "d", "e")
    with pytest.raises(ct.BadDataError, match="line 3 is 1,000, whose comma"):
        numbers("1", "1,000", "3", "4", "5", separator=";")


def test_a_quote_between_tabs_is_text_or_an_error():
    texts = ['"Dawn" at sea', 'a 12" pizza', "c", "d", "e"]
    assert numbers(*texts, separator="\t").targets == texts
    with pytest.raises(ct.BadDataError, match="line 2 opens a quote"):
        numbers('"not closed', "b", 'the end"', "d", "e", separator="\t")


def test_a_missing_column_names_the_heading():
    with pytest.raises(ValueError, match=r"no column 'caption'; its columns on line 2 .*\(text\)"):
        table("A title", "file,text", "p0.png,a", columns="caption")


def json_lines(records, **options):
    return table(*map(json.dumps, records), name="in/metadata.jsonl", **options)


def records():
    objects = [{"boxes": [[0, 0, 1, 1]] * k} for k in range(COUNT)]
    return [
        {"text": CAPTIONS[k], "hot": HOT[k].tolist(), "label": "ab"[k % 2], "objects": objects[k]}
        | {"file_name": f"p{k}.png", "score": k / 2, "unknown": float("nan")}
        for k in range(COUNT)
    ]


def test_json_lines_give_labels_and_columns():
    assert json_lines(records()[::-1]).targets == [0, 1, 0, 1, 0]
    calotype("prep", "in", "--labels", "in/metadata.jsonl", "-o", "a.npy", "--size", "2")
    assert ct.Dataset("a.npy").classes == ["a", "b"]
    assert_targets(json_lines(records()[::-1], columns="text"), CAPTIONS)
    assert_targets(json_lines(records(), columns="hot"), HOT)
    scores = np.arange(COUNT, dtype=np.float32)[:, None] / 2
    assert_targets(json_lines(records(), columns=["score", "hot"]), np.hstack([scores, HOT]))
    assert json_lines(records(), columns="objects").targets == [r["objects"] for r in records()]


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        ({"text": None}, {"columns": "text"}, "'text' on line 3 is missing"),
        ({"text": 4}, {"columns": "text"}, "'text' on line 3 is a number"),
        ({"hot": [1]}, {"columns": "hot"}, "'hot' on line 3 has 1 numbers"),
        ({"hot": [1, None, 0]}, {"columns": "hot"}, "'hot' on line 3 is missing"),
        ({}, {"columns": "unknown"}, "'unknown' on line 1 is missing"),
        ({}, {"columns": "caption"}, "'caption' on line 1 is missing"),
        ({"label": [1, 2]}, {}, "line 3 is not one number or text.*columns="),
    ],
)
def test_a_bad_json_line_is_named(change, options, words):
    changed = records()
    changed[2] |= change
    with pytest.raises(ValueError, match=f"metadata.jsonl: .*{words}"):
        json_lines(changed, **options)
    with pytest.raises(ct.BadDataError, match="line 2 is not one JSON object"):
        table(json.dumps(changed[0]), '{"file_name": "p1.png", "te', name="t.jsonl")
    with pytest.raises(ct.BadDataError, match="line 1 is not one JSON object"):
        table(json.dumps(records(), indent=1), name="t.json")


def test_parquet_columns_are_targets():
    columns = {"image": PICTURES[:COUNT], "text": CAPTIONS, "label": [0.5, 1, 2, 3, 4]}
    columns |= {"hot": HOT.tolist(), "tags": [[1] * k for k in range(COUNT)]}
    whole = pa.table(columns | {"age": [1, 2, 3, None, 5]})
    pq.write_table(whole[:2], "a-0.parquet")
    pq.write_table(whole[2:], "a-1.parquet", 2)
    assert_targets(ct.Images("a-*.parquet", columns="text"), CAPTIONS)
    assert_targets(ct.Images("a-*.parquet", columns="label"), np.float32(columns["label"]))
    assert_targets(ct.Images("a-*.parquet", columns="hot"), HOT)
    assert ct.Images("a-*.parquet", columns="tags").targets == columns["tags"]
    with pytest.raises(ct.BadDataError, match=r"a-1\.parquet: the 'age' in row 1 is missing"):
        ct.Images("a-*.parquet", columns="age")
    with pytest.raises(ValueError, match=r"a-0\.parquet: columns must be one of"):
        ct.Images("a-*.parquet", columns="caption")


def members(keys, with_classes=False):
    for k in keys:
        np.save(array := io.BytesIO(), np.full(2, k, np.float16))
        sample = {"txt": f"Number {k}\n".encode(), "png": PICTURES[k], "npy": array.getvalue()}
        sample |= {"json": b'{"id": %d}' % k, "age": b"%d" % k, "size": b"0.5"}
        sample |= {"cls": b"1"} if with_classes else {}
        yield from ((f"{k}.{suffix}", data) for suffix, data in sample.items())


@pytest.mark.parametrize("with_classes", [False, True])
def test_a_shards_members_are_targets(with_classes):
    warnings.filterwarnings("ignore", ".*further images")
    order = [9, 10, 2, 11, 0]
    write("s-0.tar", tar_bytes(dict(members(order[:3], with_classes))))
    further = {"0.seg.png": PICTURES[5]}
    write("s-1.tar", tar_bytes(dict(members(order[3:], with_classes)) | further))
    for columns, expected in [
        ("txt", [f"Number {k}" for k in order]),
        (".json", {"id": np.array(order)}),
        ("npy", np.float16([[k, k] for k in order])),
        ("age", np.array(order)),
        (["age", "size"], np.float32([[k, 0.5] for k in order])),
    ]:
        assert_targets(ct.Images("s-{0..1}.tar", columns=columns), expected, order)
    with pytest.raises(ct.BadDataError, match=r"s-0\.tar: 9\.caption: is missing"):
        ct.Images("s-{0..1}.tar", columns="caption")


def test_a_sidecar_that_occurs_again_replaces_the_first_unless_its_image_does_too():
    files = [("a.png", PICTURES[0]), ("a.txt", b"old"), ("b.png", PICTURES[1]), ("b.txt", b"one")]
    files += [("b.png", PICTURES[2]), ("b.txt", b"two"), ("a.txt", b"new")]
    with tarfile.open("s.tar", "w") as tar:
        for name, data in files:
            tar.add(write(name, data))
    assert_targets(ct.Images("s.tar", columns="txt"), ["new", "one", "two"], range(3))


def test_files_beside_the_images_are_targets_in_a_folder_and_in_its_zip():
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for k in (4, 1, 0, 3, 2):
            archive.write(write(f"set/photo.{k}.png", PICTURES[k]))
            archive.write(write(f"set/photo.{k}.txt", f"\ufeff{CAPTIONS[k]}\r\n".encode()))
    for source in ("set", "a.zip", "a.zip/set"):
        assert_targets(ct.Images(source, columns="txt"), CAPTIONS)
    Path("set/photo.3.txt").write_bytes(b"K\xfche")
    with pytest.raises(ct.BadDataError, match=r"photo\.3\.png: its \.txt cannot be read"):
        ct.Images("set", columns="txt")
    os.remove("set/photo.3.txt")
    with pytest.raises(ct.BadDataError, match=r"photo\.3\.txt: is missing"):
        ct.Images("set", columns="txt")

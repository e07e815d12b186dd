import json
from pathlib import Path

import numpy as np
import pytest
from helpers import calotype, encode, noise, tree, write
from PIL import Image

PIPELINES = Path(__file__).with_name("pipelines.py")


def apply(name, *arguments, **options):
    return calotype("apply", PIPELINES, "--generator", name, *arguments, **options)


def test_rows_keep_their_order_around_files_that_are_skipped():
    images = [noise(45, 20, 3, seed=k) for k in range(12)]
    for k, image in enumerate(images):
        write(f"in/{'ab'[k // 6]}/{k:02}.png", encode(image))
    write("in/a/02x.jpg", b"\xff\xd8\xff cut off")
    write("in/b/07x.png", encode(noise(45, 9, 3)))
    run = apply(
        "invert", "in", "-o", "out.npy", "--param", "least_height=10", "--threads", "3", status=3
    )
    assert np.array_equal(np.load("out.npy"), 255 - np.stack(images))
    assert "skipped in/a/02x.jpg" in run.stderr
    assert "skipped in/b/07x.png: invert refuses it" in run.stderr
    listed = json.loads(Path("out.applied.json").read_text())
    assert [(row["path"], row["label"]) for row in listed["rows"]] == [
        (f"{'ab'[k // 6]}/{k:02}.png", k // 6) for k in range(12)
    ]
    assert [row["path"] for row in listed["skipped"]] == ["a/02x.jpg", "b/07x.png"]


def test_a_gray_stencil_sees_repeated_edges_at_any_size():
    images = {"a": noise(37, 21), "b": noise(1, 1), "c": noise(130, 5)}
    for name, image in images.items():
        write(f"in/{name}.png", encode(image))
    apply("blur", "in", "-o", "out/", "--param", "rows=8")
    for name, image in images.items():
        padded = np.pad(image.astype(int), 1, "edge")
        sums = np.lib.stride_tricks.sliding_window_view(padded, (3, 3)).sum((2, 3))
        assert np.array_equal(Image.open(f"out/{name}.png"), sums // 9)
    assert "give --size" in apply("blur", "in", "-o", "out.npy", status=1).stderr
    assert not Path("out.npy").exists()
    apply("blur", "in", "-o", "out.npy", "--size", "4x1", "--param", "rows=8")
    array = np.load("out.npy")
    assert (array.shape, array.dtype) == ((3, 1, 4), np.uint16)
    assert np.array_equal(array[0], np.array(Image.open("out/a.png"))[:1, :4])


@pytest.mark.parametrize("layout", ["planar", "interleaved"])
def test_floats_run_from_0_to_1(layout):
    colour, gray = noise(2, 9, 3), noise(2, 9)
    write("in/a.png", encode(colour))
    write("in/b.png", encode(gray))
    np.save("gains.npy", [1, 2, 0.5])
    options = ("--param", f"layout={layout}", "--input", "offset=0", "--input", "gains=gains.npy")
    apply("tint", "in", "-o", "out.npy", *options)
    expected = np.stack([colour, np.dstack([gray] * 3)]) / 255 * [1, 2, 0.5]
    assert np.array_equal(np.load("out.npy"), expected.astype(np.float32))
    assert "clipped" in apply("tint", "in", "-o", "out", *options).stderr
    assert np.array_equal(
        np.array(Image.open("out/a.png"))[..., :2], (colour * [1, 2, 0]).clip(0, 255)[..., :2]
    )
    assert (
        "give --input gains=FILE" in apply("tint", "in", "-o", "x", *options[:4], status=2).stderr
    )


def test_pictures_are_fitted_as_by_prep_or_come_from_a_dataset():
    for k, sides in enumerate([(45, 20), (31, 60)]):
        write(f"in/{'ab'[k]}/{k}.png", encode(noise(*sides, 3)))
    fit = ("--size", "24x16", "--fit", "pad", "--pad-value", "9", "--filter", "pil-bicubic")
    calotype("prep", "in", "-o", "set.npy", "--color", "bgr", "--layout", "chw", *fit)
    expected = 255 - np.load("set.npy")[:, ::-1]
    apply("invert", "in", "-o", "fitted.npy", *fit, "--layout", "chw")
    apply("invert", "set.npy", "-o", "again.npy")
    assert np.array_equal(np.load("fitted.npy"), expected)
    assert np.array_equal(np.load("again.npy"), expected.transpose(0, 2, 3, 1))
    listed = json.loads(Path("again.applied.json").read_text())
    assert [(row["path"], row["label"]) for row in listed["rows"]] == [
        ("a/0.png", 0),
        ("b/1.png", 1),
    ]
    apply("invert", "set.npy", "-o", "out", "--format", "jpeg", "--quality", "50")
    assert (Image.open("out/b/1.jpg").format, Image.open("out/b/1.jpg").size) == ("JPEG", (24, 16))
    before = tree()
    assert (
        "is a source" in apply("invert", "set.npy", "-o", "set.npy", "--overwrite", status=1).stderr
    )
    assert "give --size" in apply("invert", "in", "-o", "x", "--fit", "crop", status=2).stderr
    assert tree() == before


def test_nothing_but_its_own_earlier_output_is_overwritten():
    write("in/a.png", encode(noise(40, 30, 3)))
    calotype("prep", "in", "-o", "set.npy")
    apply("invert", "in", "-o", "out")
    apply("blur", "in", "-o", "out")
    assert Image.open("out/a.png").mode == "L"
    write("out/a.png", b"edited")
    before = tree()
    for output in ("out", "set.npy"):
        assert "did not write it" in apply("invert", "in", "-o", output, status=1).stderr
    apply("invert", "in/a.png", "-o", "in", status=1)
    crash = apply("invert", "in", "-o", "new", "--param", "crashes=1", status=1)
    assert "in/a.png: the pipeline crashed" in crash.stderr
    assert tree() == before


def test_apply_replaces_only_what_it_made_of_these_images():
    for folder in ("in", "other"):
        write(f"{folder}/a/1.png", encode(noise(8, 6, 3)))
    np.save("mine.npy", np.arange(3))
    calotype("prep", "in", "-o", "prepared.npy", "--size", 2)
    apply("invert", "other", "-o", "other.npy")
    apply("invert", "in", "-o", "saved over.npy")
    np.save("saved over.npy", np.arange(3))
    for output in ("mine.npy", "prepared.npy", "other.npy", "saved over.npy"):
        before = tree()
        assert "--overwrite" in apply("invert", "in", "-o", output, status=1).stderr
        assert tree() == before
        apply("invert", "in", "-o", output, "--overwrite")
        assert np.array_equal(np.load(output)[0], 255 - noise(8, 6, 3))
    assert not Path("prepared.index.json").exists()


def test_apply_lays_pictures_over_white_and_follows_a_moved_one():
    write("in/a/1.png", encode(np.zeros((6, 8, 4), np.uint8)))
    write("in/b/2.png", encode(noise(8, 6, 3)))
    apply("invert", "in", "-o", "out")
    assert np.max(Image.open("out/a/1.png")) == 0
    Path("in/a/1.png").rename("in/b/1.png")
    for alpha in (["--alpha", "drop"], []):
        apply("invert", "in", "-o", "out", *alpha)
        assert sorted(tree("out")) == [".calotype-applied.json", "b", "b/1.png", "b/2.png"]
        assert np.min(Image.open("out/b/1.png")) == 255


def test_apply_heeds_a_table_of_labels():
    for name in "xy":
        write(f"in/{name}.png", encode(noise(8, 6, 3)))
    write("t.csv", b"y,dog\n")
    apply("invert", "in", "-o", "new/out.npy", "--labels", "t.csv", "--classes", "cat,dog")
    assert [
        row["label"] for row in json.loads(Path("new/out.applied.json").read_text())["rows"]
    ] == [1]

"""--list, --shard and --recipe."""

import os

import numpy as np
import pytest
from helpers import calotype, flat_png, prep, write

NAMES = ["dog/2 é.png", "cat/1.png", "loose.png"]


@pytest.fixture(autouse=True)
def photos(in_an_empty_folder):
    for value, name in enumerate(NAMES):
        write(f"in/{name}", flat_png(value))


def listed(data, path="in/list.txt", **options):
    array, index = prep("--list", write(path, data), "--size", 1, **options)
    for row in index["rows"]:
        assert os.path.exists(os.path.join(index["sources"][row["source"]], row["path"]))
    return array.ravel().tolist(), [row["label"] for row in index["rows"]], index


@pytest.mark.parametrize(
    ("line", "encoding"),
    [
        *[("{}\r\n", name) for name in ("utf-8", "utf-8-sig", "utf-16")],
        *[(line, "utf-8") for line in ("{}\n", "{}\r", "{}\0", "\n# a comment\n \t{} \n")],
        *[(line, "utf-8") for line in ('"{}"\n', "./{}\n", "../in/{}\n", "{here}/in/{}\n")],
    ],
)
def test_a_list_as_people_save_it(line, encoding):
    text = "".join(line.format(name, here=os.getcwd()) for name in NAMES)
    for spelling in (text, text.replace("/", "\\")):
        assert listed(spelling.encode(encoding))[:2] == ([0, 1, 2], [1, 0, None])


def test_a_name_is_first_taken_as_it_is():
    names = [" a.png ", '"b.png"', "c\\d.png", "#e.png", "caf\udce9.png"]
    for value, name in enumerate(names):
        write(f"in/{name}", flat_png(value))
    write("in/c/d.png", flat_png(99))
    assert listed(os.fsencode("\n".join([*names, names[0]])))[0] == [0, 1, 2, 3, 4, 0]


def test_files_outside_the_lists_folder_have_classes_too():
    text = "".join(f"../in/{name}\n" for name in NAMES)
    assert listed(text.encode(), "lists/a.txt")[:2] == ([0, 1, 2], [1, 0, None])
    array, _ = prep("--list", "-", "--size", 1, input="in/loose.png\nin/cat/1.png\n")
    assert array.ravel().tolist() == [2, 1]


def test_a_line_that_names_no_file_is_skipped_and_makes_no_class():
    _, labels, index = listed(b"bird/1.png\ncat/1.png\ndog\n", status=3)
    assert (labels, index["classes"]) == ([0], ["cat"])
    assert [(file["path"], file["reason"]) for file in index["skipped"]] == [
        ("bird/1.png", "cannot open: No such file or directory"),
        ("dog", "not a regular file"),
    ]


@pytest.mark.parametrize(
    ("data", "saying"),
    [
        (b"\n", "no images in list.txt"),
        (flat_png(), "list.txt: is not a list"),
        ("in/loose.png\n".encode("utf-16-le"), "list.txt: is not a list"),
    ],
)
def test_what_is_no_list(data, saying):
    result = calotype("prep", "--list", write("list.txt", data), "-o", "a.npy", status=1)
    assert saying in result.stderr


@pytest.mark.parametrize("parts", [2, 3, 9])
def test_the_shards_in_order_make_the_whole(parts):
    write("in/bird/bad.png", b"")
    whole, index = prep("in", "--size", 2, status=3)
    shards = [
        prep("in", "--size", 2, "--shard", f"{k}/{parts}", "--allow-skips") for k in range(parts)
    ]
    np.testing.assert_array_equal(np.concatenate([array for array, _ in shards]), whole)
    for key in ("rows", "skipped"):
        assert [item for _, part in shards for item in part[key]] == index[key]
    for k, (_, part) in enumerate(shards):
        assert (part["classes"], part["shard"]) == (index["classes"], [k, parts])


def test_a_validation_set_gets_the_training_sets_options_and_numbers():
    calotype("prep", "in", "-o", "train.npy", "--preset", "torchvision", "--size", "6x4")
    write("val/dog/1.png", flat_png(0))
    array, index = prep("val", "--recipe", "train.npy")
    np.testing.assert_array_equal(array, np.load("train.npy")[1:2], strict=True)
    assert (index["classes"], index["rows"][0]["label"]) == (["cat", "dog"], 1)

    write("val/bird/1.png", flat_png())
    arguments = ("val", "--size", 3, "--recipe", "train.index.json")
    assert "class bird is not in" in calotype("prep", *arguments, "-o", "a.npy").stderr
    array, index = prep(*arguments)
    assert (array.shape, [row["label"] for row in index["rows"]]) == ((2, 3, 3, 3), [2, 1])


def test_a_recipe_needs_a_dataset():
    np.save("plain.npy", [1])
    result = calotype("prep", "in", "--recipe", "plain.npy", "-o", "a.npy", status=1)
    assert "plain.npy is no prepared dataset" in result.stderr

"""--labels and --class-order."""

import json
import unicodedata
from pathlib import Path

import pytest
from archives import zip_bytes
from helpers import calotype, flat_png, prep, write

PAIRS = [("0007.png", "dog"), ("b c.png", "cat"), ("z.png", "cat"), ("é.png", "sea, bird")]
EXPECTED = dict(PAIRS)


@pytest.fixture(autouse=True)
def images(in_an_empty_folder):
    for k, (name, _) in enumerate(PAIRS):
        write(f"in/{name}", flat_png(k))


def table(separator=",", end="\n", heading=("file", "label"), pairs=PAIRS):
    def cell(text):
        return f'"{text}"' if separator in text else text

    rows = [heading, *pairs] if heading else pairs
    return "".join(separator.join(map(cell, row)) + end for row in rows)


def labels_by(text, *options, source="in"):
    write("t.csv", text.encode() if isinstance(text, str) else text)
    index = prep(source, "--size", 2, "--labels", "t.csv", *options)[1]
    return {
        row["path"]: None if row["label"] is None else index["classes"][row["label"]]
        for row in index["rows"]
    }


def complaint(text, *options, status=1):
    write("t.csv", text.encode())
    return calotype(
        "prep", "in", "-o", "a.npy", "--size", 2, "--labels", "t.csv", *options, status=status
    ).stderr


SAVED = {
    "plain": table(),
    "Windows": table(end="\r\n"),
    "Excel's UTF-8": table(end="\r\n").encode("utf-8-sig"),
    "Excel's Unicode text": table("\t", "\r\n").encode("utf-16"),
    "German Excel": table(";", "\r\n"),
    "a separator's hint": "sep=;\r\n" + table(";", "\r\n"),
    "an old Mac": table(end="\r"),
    "decomposed": unicodedata.normalize("NFD", table()),
    "spaces": table(" "),
    "bars": table("|"),
    "no heading": table(heading=None),
    "a loud heading": table(heading=(" FILE ", "Label")),
    "a title": "Pets of 2024\n\n" + table(),
    "a spreadsheet's title": "Pets of 2024,,\n,,\n" + table(end=",\n") + ",,\n,,\n",
    "empty rows": table(end="\n\n"),
    "no last line break": table().rstrip(),
    "all quoted": "".join(f'"{name}","{label}"\n' for name, label in PAIRS),
    "labels first": table(heading=("label", "file"), pairs=[pair[::-1] for pair in PAIRS]),
    "no extensions": table().replace(".png", ""),
    "zeros lost": table().replace("0007.png", "7"),
    "upper case": table().replace(".png", ".PNG"),
    "with the folder": table(pairs=[("in\\" + name, label) for name, label in PAIRS]),
    "pandas' index": table(
        heading=("", "file", "label"), pairs=[(str(k), *pair) for k, pair in enumerate(PAIRS)]
    ),
    "R's row names": table(" ", pairs=[(str(k), *pair) for k, pair in enumerate(PAIRS, 1)]),
    "pandas' floats": table().replace("0007.png", "7.0"),
    "more columns": table(
        heading=("Roi.X1", "ClassId", "Path"), pairs=[("27", b, a) for a, b in PAIRS]
    ),
    "another order": table(pairs=PAIRS[::-1]),
    "a repeated line": table(pairs=[*PAIRS, PAIRS[0]]),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_gives_the_same_labels_however_it_was_saved(way):
    assert list(labels_by(SAVED[way]).items()) == PAIRS


@pytest.mark.parametrize(
    ("cell", "label"),
    [
        ('"a ""b"" c"', 'a "b" c'),
        ('"""a"""', '"a"'),
        ('  "a, b"  ', "a, b"),
        ('7" disc', '7" disc'),
        ('"the "big" one"', 'the "big" one'),
        ('"a" "b"', 'a" "b'),
    ],
)
def test_quotes_in_a_cell(cell, label):
    text = f"file,label\nz,{cell}\n0007,dog\n"
    assert labels_by(text) == {"0007.png": "dog", "z.png": label}


def test_another_column_may_run_over_several_lines():
    text = 'file,label,note\nz,cat,"one,\r\n\r\né,two"\n0007,dog,\n'
    assert labels_by(text) == {"0007.png": "dog", "z.png": "cat"}


def test_a_clean_table_gets_no_warning():
    assert complaint(table(), status=0) == ""


def test_whole_numbers_are_the_labels_themselves():
    assert labels_by("0007,10\nz,2\né,-1\nb c,0") == {
        "0007.png": "10",
        "b c.png": "0",
        "z.png": "2",
        "é.png": None,
    }
    assert json.loads(Path("out.index.json").read_bytes())["classes"] == list(map(str, range(11)))
    assert "999,999" in complaint("0007,10\nz,123456789012", status=2)


def test_an_ambiguous_table_names_the_option():
    text = table(heading=("file", "kind", "age"), pairs=[(*pair, "old") for pair in PAIRS])
    assert "--label-column" in complaint(text, status=2)
    assert labels_by(text, "--label-column", "KIND") == EXPECTED
    assert labels_by(text, "--name-column", 1, "--label-column", 2) == EXPECTED
    assert "weight" in complaint(text, "--label-column", "weight", status=2)


def test_whatever_does_not_match_is_counted_with_examples():
    messages = complaint(
        table(pairs=[*PAIRS[:2], PAIRS[3], ("gone.png", "cat"), ("lost.png", "cat")]), status=0
    )
    assert "2 (gone.png, lost.png)" in messages
    assert "1 (z.png)" in messages
    assert "z.png" in complaint(table(pairs=[*PAIRS, ("z.png", "dog")]))


def test_a_comma_that_may_belong_to_the_label_is_not_dropped():
    assert "in quotes" in complaint("name,label\nz,crane\n0007,crane, bird\n", status=2)


def test_kaggles_imagenet_table_has_boxes_after_each_class():
    text = "ImageId,PredictionString\nz,n02 1 49 499 272 \n0007,n01 1 2 3 4 n01 5 6 7 8\n"
    assert labels_by(text) == {"0007.png": "n01", "z.png": "n02"}


def test_another_folders_table_is_refused():
    write("train/z.png", flat_png())
    assert "another folder" in complaint("train/z.png,cat\ntrain/0007.png,dog")
    assert "which is ignored" in complaint("old/z.png,cat\nold/0007.png,dog", status=0)


def test_a_name_that_two_files_could_have_is_not_guessed():
    write("in/x/same.png", flat_png())
    write("in/y/same.png", flat_png())
    message = complaint(table(pairs=[*PAIRS, ("same", "cat")]))
    assert "x/same.png" in message
    assert "y/same.png" in message


def test_changing_a_label_decodes_nothing():
    command = ["prep", "in", "-o", "a.npy", "--size", 2, "--labels", "t.csv", "--json"]
    write("t.csv", table().encode())
    calotype(*command)
    write("t.csv", table().replace("z.png,cat", "z.png,dog").encode())
    summary = json.loads(calotype(*command).stdout)
    assert (summary["decoded"], summary["up_to_date"]) == (0, False)
    assert [row["label"] for row in json.loads(Path("a.index.json").read_bytes())["rows"]] == [
        1,
        0,
        1,
        2,
    ]


def test_a_kaggle_zip_holds_its_own_table():
    files = {f"train/{name}": flat_png() for name in EXPECTED} | {"test/q.png": flat_png()}
    write("k.zip", zip_bytes(files | {"train.csv": table().encode()}))
    (described,) = json.loads(
        calotype("info", "k.zip/train", "--labels", "k.zip/train.csv", "--json").stdout
    )
    assert (described["classes"], described["class_counts"]) == (
        ["cat", "dog", "sea, bird"],
        [2, 1, 1],
    )

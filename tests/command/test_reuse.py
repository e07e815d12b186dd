"""A second run does only what is new, and gives what a first run would."""

import json
import os
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    as_numbered_in,
    calotype,
    chunk,
    encode,
    flat_png,
    noise,
    obey_permissions,
    tree,
    write,
)
from PIL import Image

RELEASED = Path(__file__).parents[1] / "released/62fc3cb/stored"


@pytest.fixture(autouse=True)
def photos(in_an_empty_folder):
    for k in range(12):
        write(f"in/{'abc'[k % 3]}/{k:02}.bmp", encode(noise(9, 7, 3, seed=k), "BMP"))


def update(*options, output="out/a.npy", status=0):
    """Checks the result against a first run's. Returns the counts and the messages."""
    arguments = ("prep", "in", "--size", 8, *options, "--json", "-o")
    result = calotype(*arguments, output, status=status)
    shutil.rmtree("fresh", ignore_errors=True)
    numbers = as_numbered_in("out/a.index.json") if output.endswith(".npy") else ()
    calotype(*arguments, output.replace("out", "fresh"), *numbers, status=status)
    if output.endswith(".npy"):
        assert tree("out") == tree("fresh")
    else:
        # An earlier release compressed the same pixels differently.
        pictures = [name for name, data in tree("fresh").items() if data and "index" not in name]
        assert pictures
        for name in pictures:
            np.testing.assert_array_equal(Image.open(f"out/{name}"), Image.open(f"fresh/{name}"))
    summary = json.loads(result.stdout)
    assert summary["decoded"] + summary["reused"] == summary["rows"]
    return (summary["decoded"], summary["up_to_date"]), result.stderr


def stamps():
    return [(path.stat().st_ino, path.stat().st_ctime_ns) for path in Path("out").iterdir()]


def test_an_unchanged_folder_is_up_to_date():
    write("in/a/bad.jpg", b"")
    _, complaint = update(status=3)
    before = stamps()
    assert update(status=3) == ((0, True), complaint)
    again = ("prep", "in", "-o", "out/a.npy", "--size", 8)
    assert "out/a.npy: up to date, 12 images" in calotype(*again, "--allow-skips").stdout
    assert "bad.jpg: empty file" in calotype(*again, "--strict", status=1).stderr
    assert stamps() == before
    os.chmod("out", 0o555)
    calotype(*again, status=3, preexec_fn=obey_permissions)


def test_an_output_inside_the_source_is_up_to_date():
    arguments = ("prep", "in", "-o", "in/a.npy", "--json")
    first, second = (json.loads(calotype(*arguments).stdout) for _ in range(2))
    assert (first["ignored"], second["ignored"], second["up_to_date"]) == (0, 0, True)


@pytest.mark.parametrize("output", ["out/a.npy", "out"])
def test_only_what_is_new_is_decoded(output):
    def counts(status=0):
        return update(output=output, status=status)[0]

    assert counts() == (12, False)
    assert counts() == (0, True)
    write("in/a/0.png", flat_png())
    assert counts() == (1, False)
    write("in/b/01.bmp", encode(noise(9, 7, 3, seed=99), "BMP"))
    assert counts() == (1, False)
    os.rename("in/a", "in/z")
    assert counts() == (0, False)
    os.rename("in/z/0.png", "in/z/00-.png")
    assert counts() == (0, False)
    os.remove("in/z/09.bmp")
    assert counts() == (0, False)
    os.utime("in/c/02.bmp")
    write("in/notes.txt", b"")
    assert counts() == (0, True)
    whole = Path("in/c/05.bmp").read_bytes()
    write("in/c/05.bmp", whole[:99])
    assert counts(3) == (0, False)
    write("in/c/05.bmp", whole)
    assert counts() == (1, False)


def test_files_with_one_size_and_time_are_told_apart():
    def as_from_an_archive():
        for path in Path("in").rglob("*.bmp"):
            os.utime(path, (1e9, 1e9))

    for old, new in (("a/03", "a/x"), ("b/01", "b/x")):
        os.rename(f"in/{old}.bmp", f"in/{new}.bmp")
    as_from_an_archive()
    time.sleep(2.1)  # Fresher files are hashed anyway.
    update()
    write("in/c/02.bmp", encode(noise(9, 7, 3, seed=99), "BMP"))
    os.utime("in/c/02.bmp", (1e9, 1e9))
    for old, new in ("at", "ba", "tb"):
        os.rename(f"in/{old}", f"in/{new}")
    assert update()[0] == (1, False)


@pytest.mark.parametrize(
    ("options", "saying"),
    [
        (["--size", 9], "size 8x8 is now 9x9"),
        (["--filter", "area"], "filter linear is now area"),
        (["--no-exif"], "exif true is now false"),
        (["--color", "rgb"], "(color gray is now rgb)"),
        (["--dtype", "f32", "--mean", 2], "mean [0.0] is now [2.0]"),
    ],
)
def test_a_changed_recipe_rebuilds_and_says_why(options, saying):
    update()
    counts, message = update(*options)
    assert counts == (12, False)
    assert saying in message
    assert update(*options) == ((0, True), "")


def test_the_pixel_limit_applies_to_earlier_rows_and_skips():
    write("in/small.png", flat_png())
    update()
    assert update("--max-pixels", 30, status=3)[0] == (0, False)
    assert update()[0] == (12, False)


def test_a_file_that_could_not_be_opened_is_tried_again():
    os.chmod("in/a/00.bmp", 0)
    arguments = ("prep", "in", "-o", "out/a.npy", "--size", 8)
    calotype(*arguments, status=3, preexec_fn=obey_permissions)
    assert "up to date" in calotype(*arguments, status=3, preexec_fn=obey_permissions).stdout
    os.chmod("in/a/00.bmp", 0o644)
    assert update()[0] == (1, False)


def test_a_damaged_index_is_rebuilt_with_a_message():
    update()
    path = Path("out/a.index.json")
    text = path.read_bytes()
    swapped = json.loads(text)
    swapped["rows"][:2] = swapped["rows"][1::-1]
    damaged = [b"", b"[]", text[:-30], json.dumps(swapped).encode()]
    for at in np.random.default_rng(1).choice([k for k, b in enumerate(text) if b > 47], 20):
        damaged.append(text[:at] + bytes([text[at] ^ 1]) + text[at + 1 :])
    for data in damaged:
        path.write_bytes(data)
        counts, message = update()
        assert counts == (12, False)
        assert "rebuilding out/a.npy" in message


def test_a_folder_with_a_damaged_index_is_rebuilt_and_loses_no_file():
    update(output="out")
    (index,) = Path("out").glob("*index*")
    index.write_bytes(b"{")
    counts, message = update(output="out")
    assert (counts, "rebuilding out" in message) == ((12, False), True)
    index.write_bytes(b"{")
    write("out/a/00.png", b"mine")
    assert "did not write it" in calotype("prep", "in", "-o", "out", "--size", 8, status=1).stderr
    assert Path("out/a/00.png").read_bytes() == b"mine"


def test_readers_say_that_an_index_was_edited():
    update()
    path = Path("out/a.index.json")
    path.write_text(path.read_text().replace('"b"', '"B"'))
    assert "was edited" in calotype("info", "out/a.npy").stderr
    assert "edited" in calotype("prep", "in", "-o", "b.npy", "--recipe", "out/a.npy").stderr


def test_an_index_with_other_spacing_is_as_good():
    update()
    path = Path("out/a.index.json")
    path.write_text(json.dumps(json.loads(path.read_text()), indent=4), newline="\r\n")
    assert "up to date" in calotype("prep", "in", "-o", "out/a.npy", "--size", 8).stdout


def test_a_changed_array_is_put_right():
    update()
    array = np.load("out/a.npy", "r+")
    array[5, 3, 3] ^= 1
    array.flush()
    counts, message = update()
    assert counts == (1, False)
    assert "1 row changed" in message
    for size in (300, 20):
        os.truncate("out/a.npy", size)
        assert update()[0] == (12, False)


def test_a_row_that_rotted_unseen_is_not_copied():
    update()
    status = os.stat("out/a.npy")
    data = Path("out/a.npy").read_bytes()
    write("out/a.npy", data[:-1] + bytes([data[-1] ^ 1]))
    os.utime("out/a.npy", ns=(status.st_atime_ns, status.st_mtime_ns))
    write("in/a/0.png", flat_png())
    assert update()[0] == (2, False)


def test_a_copied_dataset_is_up_to_date():
    update()
    for name in ("in", "out"):
        shutil.copytree(name, "copy", copy_function=shutil.copyfile)
        shutil.rmtree(name)
        os.rename("copy", name)
    assert update() == ((0, True), "")


def test_a_released_folder_with_a_damaged_index_is_known_by_its_pictures():
    shutil.rmtree("in")
    shutil.copytree(RELEASED / "images", "in")
    shutil.copytree(RELEASED / "pngs", "out")
    write("out/.calotype-index.json", b"junk")
    ours = (RELEASED / "pngs/cat/gray.png").read_bytes()
    with_text = ours[:33] + chunk(b"tEXt", b"Title\0mine") + ours[33:]
    for other in (with_text, ours + b"mine", encode(noise(8, 8))):
        write("out/cat/gray.png", other)
        assert "gray.png" in calotype("prep", "in", "--size", "8x6", "-o", "out", status=1).stderr
        assert tree("out")["cat/gray.png"] == other
    write("out/cat/gray.png", ours)
    result = calotype("prep", "in", "--size", "8x6", "-o", "out", "--json", status=3)
    assert json.loads(result.stdout)["decoded"] == 6


@pytest.mark.parametrize("output", ["out/a.npy", "out"])
def test_a_dry_run_gives_the_size_and_writes_nothing(output):
    before = tree()
    result = calotype("prep", "in", "-o", output, "--dry-run")
    assert "12 " in result.stdout
    assert "3.1 MB" in result.stdout
    assert tree() == before
    calotype("prep", "in", "-o", output)
    before = tree()
    summary = json.loads(calotype("prep", "in", "-o", output, "--dry-run", "--json").stdout)
    assert (summary["rows"], summary["bytes"] // 1000) == (12, 3145)
    assert tree() == before


def test_an_output_that_cannot_fit_is_refused_at_once():
    for k in range(shutil.disk_usage(".").free // 2_000_000_000 + 2):
        os.symlink("a/00.bmp", f"in/{k}.bmp")
    for extra in ([], ["--dry-run"]):
        result = calotype("prep", "in", "-o", "a.npy", "--size", 45000, *extra, status=1)
        assert "is free: No space left" in result.stderr
        assert os.listdir() == ["in"]

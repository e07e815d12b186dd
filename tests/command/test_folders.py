"""Which files become rows, and what the index says of them."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from helpers import calotype, encode, flat_png, noise, obey_permissions, prep, raw_png, write


def paths(items):
    return [item["path"] for item in items]


def reasons(index):
    return {file["path"]: file["reason"] for file in index["skipped"]}


def test_clutter_is_ignored_and_counted():
    for name in ("cat/1.png", "dog/1.png", ".ipynb_checkpoints/1.png", "__MACOSX/cat/._1.png"):
        write(f"in/{name}", flat_png())
    for name in (".DS_Store", "cat/._1.png", "notes/BMW.txt"):
        write(f"in/{name}", b"BMW is a maker of cars")
    array, index = prep("in")
    assert (array.shape, array.dtype) == ((2, 512, 512), np.uint8)
    assert index["classes"] == ["cat", "dog"]
    assert [row["label"] for row in index["rows"]] == [0, 1]
    assert (index["skipped"], index["ignored"]) == ([], 5)


def test_rows_follow_the_sources_and_then_the_bytes_of_the_path():
    names = ["z/B.png", "z/a-b/1.png", "z/a/1.png", "z/a/deep/0.png", "z/é.png", "y/a/0.png"]
    for value, name in enumerate([*names, "x/alone.png"]):
        write(name, flat_png(value))
    array, index = prep("z", "y/", "x/alone.png", "--size", "3x2", "--filter", "area")
    assert array.shape == (7, 2, 3)
    assert array[:, 0, 0].tolist() == list(range(7))
    assert index["classes"] == ["a", "a-b"]
    assert [row["label"] for row in index["rows"]] == [None, 1, 0, 0, None, 0, None]
    assert index["version"] == index["pixel_version"] == 1
    assert index["recipe"].items() >= {"size": [3, 2], "filter": "area", "exif": True}.items()
    for row in index["rows"]:
        status = Path(index["sources"][row["source"]], row["path"]).stat()
        assert (row["bytes"], row["mtime_ns"]) == (status.st_size, status.st_mtime_ns)
        assert (row["width"], row["height"]) == (6, 4)


def test_the_hash_covers_the_whole_file():
    for name, tail in (("a", b"1"), ("b", b"1"), ("c", b"2")):
        write(f"in/{name}.png", flat_png() + bytes(600_000) + tail)
    a, b, c = (row["hash"] for row in prep("in")[1]["rows"])
    assert a == b != c


def test_the_content_decides_the_format():
    for value, name in enumerate(["a.JPG", "b", "c.txt"]):
        write(f"in/{name}", flat_png(value))
    assert prep("in", "--size", 1)[0].ravel().tolist() == [0, 1, 2]


def test_any_name_comes_back_from_the_index():
    names = [b"caf\xe9.png", b'a"b\\udc80\n.png', "猫 🐱.png".encode(), b"\x1b[2J.png", b"-x.png"]
    for name in names:
        write(os.fsdecode(b"[a,b]/\xff/" + name), flat_png())
    write("[a,b]/\x1b[2Jbad.png", b"")
    _, index = prep("[a,b]", "--size", 2, status=3)
    assert [os.fsencode(path) for path in paths(index["rows"])] == [
        b"\xff/" + name for name in sorted(names)
    ]
    assert "\x1b" not in calotype("prep", "[a,b]", "-o", "out", status=3).stderr
    assert "\x1b" not in calotype("info", "[a,b]", status=3).stdout


def test_links_are_followed_but_not_in_circles():
    write("elsewhere/1.png", flat_png())
    write("in/a/1.png", flat_png())
    os.symlink("../elsewhere", "in/b")
    os.symlink("..", "in/a/loop")
    os.symlink("nowhere", "in/dead.jpg")
    os.mkfifo("in/pipe.jpg")
    os.mkfifo("in/pipe")
    _, index = prep("in", status=3)
    assert paths(index["rows"]) == ["a/1.png", "b/1.png"]
    assert reasons(index) == {
        "dead.jpg": "cannot open: No such file or directory",
        "pipe.jpg": "not a regular file",
    }


def test_one_bad_file_costs_only_its_row():
    write("in/a/0.png", flat_png(10))
    write("in/a/1.png", b"")
    write("in/b/2.png", flat_png(20))
    array, index = prep("in", status=3)
    assert array[:, 0, 0].tolist() == [10, 20]
    assert [row["label"] for row in index["rows"]] == [0, 1]
    assert reasons(index) == {"a/1.png": "empty file"}

    allowed = calotype("prep", "in", "-o", "out.npy", "--allow-skips", "--json")
    assert "in/a/1.png: empty file" in allowed.stderr
    counts = {"rows": 2, "decoded": 0, "reused": 2, "skipped": 1, "ignored": 0}
    assert json.loads(allowed.stdout).items() >= counts.items()


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_cut_off_jpeg_never_gets_a_gray_tail(options):
    data = encode(noise(64, 64, 3), "JPEG", **options)
    markers = [at for at in range(3, len(data) - 2) if data[at] == 0xFF and data[at + 1] != 0]
    cuts = {len(data) * 6 // 10, *markers, *range(3, len(data) - 2, 97)}
    for size in cuts:
        write(f"in/{size}.jpg", data[:size])
    write("in/whole.jpg", data)
    _, index = prep("in", "--size", 8, status=3)
    assert paths(index["rows"]) == ["whole.jpg"]
    assert set(reasons(index).values()) == {"truncated JPEG"}


def test_each_bad_file_is_named_with_its_cause():
    jpeg = encode(noise(200, 200, 3), "JPEG")
    png = encode(noise(50, 50))
    middle = len(jpeg) // 2
    causes = {
        "hole.jpg": (jpeg[:middle] + jpeg[middle + 3000 :], "damaged JPEG"),
        "zeroed.jpg": (jpeg[:middle] + bytes(4096) + jpeg[middle + 4096 :], "damaged JPEG"),
        "doubled.jpg": (jpeg[:middle] + jpeg[middle - 3000 :], "damaged JPEG"),
        "unfilled.jpg": (jpeg[:middle] + bytes(len(jpeg) - middle), "truncated JPEG"),
        "blanked.jpg": (jpeg[:middle] + bytes(300_000) + jpeg[-2:], "filler stands in"),
        "cut.png": (png[:1000], "truncated PNG"),
        "flipped.png": (png[:1000] + bytes([png[1000] ^ 1]) + png[1001:], "damaged PNG"),
        "page.jpg": (b"<html>404</html>", "not a JPEG or PNG"),
        "phone.jpg": (b"\0\0\0\x18ftypheic", "HEIF is not supported"),
        "huge.png": (raw_png(60000, 60000, 8, 0, [bytes(60000)]), "60000x60000"),
    }
    for name, (data, _) in causes.items():
        write(f"in/{name}", data)
    write("in/good.png", png)
    found = reasons(prep("in", status=3)[1])
    assert found.keys() == causes.keys()
    for name, (_, cause) in causes.items():
        assert cause in found[name]
    assert "max_pixels raises it" in found["huge.png"]
    assert "--max-pixels raises it" in calotype("prep", "in", "-o", "b.npy", status=3).stderr


def test_the_pixel_limit_is_inclusive():
    write("in/24.png", flat_png())
    write("in/25.jpg", encode(noise(5, 5), "JPEG"))
    assert paths(prep("in", "--max-pixels", 24, status=3)[1]["skipped"]) == ["25.jpg"]


def test_files_and_folders_without_permission_are_listed():
    for name in ("good.png", "secret.png", "locked/1.png"):
        write(f"in/{name}", flat_png())
    os.chmod("in/secret.png", 0)
    os.chmod("in/locked", 0)
    _, index = prep("in", status=3, preexec_fn=obey_permissions)
    os.chmod("in/locked", 0o700)
    assert index["classes"] == ["locked"]
    assert reasons(index) == {
        "locked/": "cannot read this folder: Permission denied",
        "secret.png": "cannot open: Permission denied",
    }

"""What is written, and what must never be."""

import json
import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import COMMAND, calotype, encode, flat_png, noise, obey_permissions, prep, tree, write
from PIL import Image

INDEX = ".calotype-index.json"
either_output = pytest.mark.parametrize("output", ["out/a.npy", "out"])


@pytest.fixture(autouse=True)
def photos(in_an_empty_folder):
    write("in/cat/1.jpg", encode(noise(90, 70, 3), "JPEG"))
    write("in/dog/deep/2.v1.PNG", encode(noise(50, 60, 3)))
    write("in/loose", encode(noise(64, 64)))


def files(folder):
    return sorted(name for name, data in tree(folder).items() if data is not None)


@pytest.mark.parametrize(("kind", "suffix", "tolerance"), [("png", "png", 0), ("jpeg", "jpg", 2)])
def test_a_folder_has_the_same_tree_and_pixels(kind, suffix, tolerance):
    array, _ = prep("in", "--size", "40x30")
    quality = ["--quality", 100] if kind == "jpeg" else []
    calotype("prep", "in", "-o", "new/out/", "--size", "40x30", "--format", kind, *quality)
    names = [f"cat/1.{suffix}", f"dog/deep/2.v1.{suffix}", f"loose.{suffix}"]
    assert files("new") == [f"out/{name}" for name in [INDEX, *names]]
    index = json.loads(Path("new/out", INDEX).read_text())
    assert [file["path"] for file in index["files"]] == names
    for name, row in zip(names, array, strict=True):
        image = Image.open(f"new/out/{name}")
        assert (image.format, image.mode) == (kind.upper(), "L")
        assert np.abs(np.asarray(image).astype(int) - row).max() <= tolerance


def test_a_second_run_replaces_and_removes_only_its_own_files():
    calotype("prep", "in", "-o", "first")
    shutil.copytree("first", "out", copy_function=shutil.copyfile)
    write("out/notes.txt", b"mine")
    shutil.rmtree("in/dog")
    assert calotype("prep", "./in/", "-o", "out/.", "--size", 8, "--quiet").stderr == ""
    assert sorted(tree("out")) == [INDEX, "cat", "cat/1.png", "loose.png", "notes.txt"]
    assert Image.open("out/loose.png").size == (8, 8)


def test_a_crash_while_files_were_moving_in_is_put_right():
    calotype("prep", "in", "-o", "out", "--size", 8)
    calotype("prep", "in", "-o", "new/.", "--size", 9)
    os.rename(f"new/{INDEX}", f"out/{INDEX}.pending")
    os.rename("new/loose.png", "out/loose.png")
    calotype("prep", "in", "-o", "out", "--size", 10)
    assert {Image.open(f"out/{name}").size for name in files("out") if name != INDEX} == {(10, 10)}


def test_an_output_inside_a_source_is_not_read():
    for _ in range(2):
        result = calotype("prep", "in", "-o", "in/small", "--json")
        assert (json.loads(result.stdout)["rows"], result.stderr) == (3, "")
    assert len(prep("in")[0]) == 3


def test_a_file_that_is_skipped_needs_no_name():
    write("in/cat/1.HEIC", b"\0\0\0\x18ftypheic")
    write("in/cat/1.png", b"")
    calotype("prep", "in", "-o", "out", status=3)
    assert "cat/1.png" in files("out")


def test_messages_stay_out_of_the_array_when_their_stream_is_closed():
    write("in/z.jpg", b"")
    expected, _ = prep("in", status=3)
    array, _ = prep("in", status=3, preexec_fn=lambda: os.closerange(0, 3))
    np.testing.assert_array_equal(array, expected)


def assert_refused(*arguments, saying, **options):
    before = tree()
    result = calotype("prep", *arguments, status=1, **options)
    for text in saying:
        assert text in result.stderr
    assert tree() == before


def test_sources_are_never_overwritten():
    os.symlink("in", "alias")
    write("picture.npy", flat_png())
    write("in/1.jpg", flat_png())
    write("in/1.png", flat_png())
    for arguments in (["in", "-o", "in"], ["in", "-o", "alias/"], ["in/1.png", "-o", "in"]):
        assert_refused(*arguments, saying=["is a source"])
    assert_refused("picture.npy", "-o", "picture.npy", saying=["is a source"])
    os.remove("in/1.png")
    assert_refused("in", "-o", "in/cat", saying=["in/cat/: is a source"])


def test_an_image_that_the_user_has_changed_is_kept():
    calotype("prep", "in", "-o", "out")
    write("out/loose.png", Path("out/loose.png").read_bytes()[::-1])
    assert_refused("in", "-o", "out", saying=["out/loose.png", "did not write"])


def test_a_failure_among_the_renames_is_undone():
    calotype("prep", "in", "-o", "out")
    write("in/cat/0.png", flat_png())
    os.chmod("out/dog/deep", 0o555)
    saying = ["out/dog/deep/2.v1.png: Permission denied"]
    assert_refused("in", "-o", "out", "--size", 8, saying=saying, preexec_fn=obey_permissions)


def test_a_link_to_another_dataset_is_refused():
    prep("in")
    os.symlink("out.npy", "link.npy")
    assert_refused("in", "-o", "link.npy", saying=["write to out.npy"])


def test_two_sources_for_one_name_are_both_named():
    write("in/cat/1.png", flat_png())
    assert_refused("in", "-o", "out", saying=["in/cat/1.jpg and in/cat/1.png"])
    os.remove("in/cat/1.png")
    write("other/cat/1.jpeg", flat_png())
    assert_refused("in", "other", "-o", "out", saying=["in/cat/1.jpg and other/cat/1.jpeg"])
    write("in/loose.png/1.png", flat_png())
    assert_refused("in", "-o", "out", saying=["in/loose and in/loose.png/1.png"])


def test_an_output_of_the_wrong_kind():
    os.mkdir("folder.npy")
    os.mkdir("a.index.json")
    assert_refused("in", "-o", "folder.npy", saying=["folder.npy", "not a regular file"])
    assert_refused("in", "-o", "a.npy", saying=["a.index.json", "not a regular file"])
    assert_refused("in", "-o", "in/loose", saying=["in/loose: is a file"])


def test_a_link_and_the_permissions_survive():
    write("disk/big.npy", b"old").chmod(0o640)
    os.symlink("disk/big.npy", "out.npy")
    prep("in", "--overwrite")
    assert np.load("disk/big.npy").shape == (3, 512, 512)
    assert Path("disk/big.npy").stat().st_mode & 0o777 == 0o640


@either_output
def test_a_failed_run_leaves_the_earlier_output(output):
    calotype("prep", "in", "-o", output, "--size", 8)
    os.mkdir("empty")
    write("broken/1.jpg", b"")
    assert_refused("missing", "-o", output, saying=["missing: No such file"])
    assert_refused("empty", "-o", output, saying=["no images in empty"])
    assert_refused(
        "broken", "-o", output, "--allow-skips", "--overwrite", saying=["no image could be read"]
    )
    assert_refused("in", "broken", "-o", output, "--strict", saying=["broken/1.jpg: empty file"])
    assert_refused("in", "-o", output, "--schedule", "scalar.avx2", saying=["cannot run"])

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    assert_refused("in", "-o", output, saying=["cannot write out/"], preexec_fn=limit_file_size)


@either_output
def test_a_full_disk(output):
    os.mkdir("out")
    on_small_disk = ["unshare", "-rm", "sh", "-ec"]
    mount = "mount -t tmpfs -o size=100k none out"
    if subprocess.run([*on_small_disk, mount], capture_output=True).returncode != 0:
        pytest.skip("this user cannot mount a small disk")
    script = f"""{mount}
        "$0" "$@" --size 8 --quiet && cp -r out earlier
        "$0" "$@" && exit 9
        diff -r out earlier"""
    result = calotype("prep", "in", "-o", output, prefix=[*on_small_disk, script])
    assert "No space left on device" in result.stderr


def start_long_run(output):
    """A run that has begun, as its complaint about the first file shows."""
    write("many/0.jpg", b"")
    large = write("large.jpg", encode(noise(2000, 2000), "JPEG"))
    for number in range(1, 3000):
        os.link(large, f"many/{number}.jpg")
    process = subprocess.Popen(
        [COMMAND, "prep", "many", "-o", output, "--size", "8", "--threads", "2", "--overwrite"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert any(b"0.jpg: empty file" in line for line in process.stderr)
    return process


@either_output
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_the_earlier_output(output, number):
    calotype("prep", "in", "-o", output)
    earlier = tree("out")
    with start_long_run(output) as process:
        process.send_signal(number)
        assert process.wait(60) == -number
    assert tree("out").items() >= earlier.items()
    calotype("prep", "in", "-o", output)  # Clears away the unfinished files.
    assert tree("out") == earlier


def test_two_runs_cannot_share_a_folder():
    with start_long_run("out") as process:
        result = calotype("prep", "in", "-o", "out", status=1)
        process.kill()
    assert "another run" in result.stderr

"""Options, reports, `info` and `list`."""

import contextlib
import json
import os
import platform
import pty
import re
import shutil
import subprocess

import numpy as np
import pytest
from helpers import (
    COMMAND,
    ROOT,
    calotype,
    encode,
    exif_block,
    instruction_sets,
    noise,
    prep,
    raw_png,
    with_segment,
    write,
)
from PIL import Image

PREP = ["prep", "in", "-o", "out.npy"]


@pytest.fixture(autouse=True)
def photos(in_an_empty_folder):
    jpeg = encode(noise(90, 70, 3), "JPEG", progressive=True)
    write("in/cat/1.jpg", with_segment(jpeg, 0xE1, b"Exif\0\0" + exif_block(6, "<")))
    write("in/dog/1.png", encode(noise(300, 200, 3)))
    write("in/dog/2.png", encode(noise(300, 200)))


def test_the_version_is_the_project_s_and_names_the_codecs():
    version = re.search('^version = "(.+)"', (ROOT / "pyproject.toml").read_text(), re.M)[1]
    first, *libraries = calotype("--version").stdout.splitlines()
    assert first == f"calotype {version}"
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text()
    names = [re.fullmatch(r"  (\S+) \d+(\.\d+)+", line)[1] for line in libraries]
    assert {"libjpeg-turbo", "libpng", "libwebp", "libavif", "libtiff"} <= set(names)


@pytest.mark.parametrize(
    ("arguments", "saying"),
    [
        ([], "Usage"),
        (["perp", "in"], "unknown command 'perp'"),
        (["prep", "in"], "--output"),
        (["prep", "-o", "out.npy"], "SOURCE"),
        (["prep", "in", "-o", ""], "output"),
        *[
            ([*PREP, "--size", size], "WIDTHxHEIGHT")
            for size in ("0", "5x", "5x5x5", "1.5", "9" * 12)
        ],
        ([*PREP, "--size", "99999x99999"], "2 GiB"),
        ([*PREP, "--filter", "bicubic"], "pil-bicubic"),
        ([*PREP, "--luma", "709"], "bt601"),
        ([*PREP, "--schedule", "simd.neon"], "avx2"),
        ([*PREP, "--threads", "0"], "--threads"),
        ([*PREP, "--max-pixels", "many"], "--max-pixels"),
        ([*PREP, "--strict", "--allow-skips"], "excludes"),
        ([*PREP, "--format", "png"], "folder"),
        (["prep", "in", "-o", "out", "--quality", "80"], "--format jpeg"),
        ([*PREP, "--color", "cmyk"], "bgr"),
        ([*PREP, "--preset", "keras"], "torchvision, blob, yolo"),
        ([*PREP, "--preset", "yolo", "--recipe", "a.npy"], "excludes"),
        ([*PREP, "--dtype", "f64"], "u8, f32 or f16"),
        ([*PREP, "--mean", "0.5"], "--dtype f32"),
        ([*PREP, "--dtype", "f32", "--mean", "1,2,3"], "--color rgb"),
        ([*PREP, "--dtype", "f32", "--mean", "0,5"], "three"),
        ([*PREP, "--dtype", "f32", "--std", "0"], "does not fit"),
        ([*PREP, "--dtype", "f16", "--scale", "300"], "does not fit the type f16"),
        *[([*PREP, "--scale", text], "such as 0.5") for text in ("nan", "1/0", "", "1/")],
        *[([*PREP, "--shard", text], "K/N") for text in ("2/2", "1", "0/0", "1/2/3")],
        ([*PREP, "--pad-value", "256"], "0 to 255"),
        ([*PREP, "--fast-decode"], "antialiased"),
        (["prep", "in", "-o", "out", "--preset", "yolo"], "write a .npy"),
        (["info", "in", "--sheet", "a.npy"], ".png"),
        ([*PREP, "--frobnicate"], "--frobnicate"),
    ],
)
def test_wrong_usage(arguments, saying):
    result = calotype(*arguments, status=2)
    assert saying in result.stderr
    assert (result.stdout, os.listdir()) == ("", ["in"])


@pytest.mark.parametrize("name", ["list", "prep", "[x]", "a=b", "++"])
def test_a_source_may_have_any_name(name):
    os.rename("in", name)
    assert len(prep(name, name)[0]) == 6


def test_the_summary():
    result = calotype(*PREP, "--threads", 2, "--schedule", "scalar")
    assert result.stderr == ""
    assert result.stdout.startswith("writing out.npy: uint8 (3, 512, 512), 786 kB\n")
    assert "3 images, 512x512" in result.stdout
    assert "images/s, schedule scalar.baseline on 2 threads" in result.stdout
    shares = re.search(
        r"reading (\d+)%, decoding (\d+)%, resizing (\d+)%, writing (\d+)%", result.stdout
    )
    assert sum(map(int, shares.groups())) == pytest.approx(100, abs=2)
    assert calotype(*PREP, "--quiet").stdout == ""


def test_the_summary_counts_what_other_loaders_get_wrong():
    write("in/deep.jpg", encode(np.zeros((2, 2), np.uint16)))
    write("in/ink.JPEG", encode(Image.new("CMYK", (8, 8)), "JPEG"))
    write("in/no extension", encode(noise(2, 2), "GIF"))
    for _ in range(2):
        assert "wrong: 1 rotated, 1 16-bit, 1 CMYK, 1 misnamed\n" in calotype(*PREP).stdout


def terminal_output(*arguments):
    reader, writer = pty.openpty()
    subprocess.run([COMMAND, *arguments], stdout=subprocess.DEVNULL, stderr=writer, check=True)
    os.close(writer)
    output = b""
    with contextlib.suppress(OSError):  # How a terminal says that nothing is left.
        while piece := os.read(reader, 4096):
            output += piece
    os.close(reader)
    return output


def test_a_terminal_gets_a_progress_bar():
    assert b"####] 3/3" in terminal_output(*PREP)
    assert terminal_output(*PREP, "--quiet") == b""


def test_every_listed_schedule_runs_or_says_why_not():
    listing = json.loads(calotype("list", "--json").stdout)
    assert listing["devices"][0]["threads"] >= 1
    assert len(calotype("list").stdout.splitlines()) == 1 + sum(map(len, listing.values())) + 1
    expected, _ = prep("in")
    reasons = {f"{v['schedule']}.{v['isa']}": v["reason"] for v in listing["variants"]}
    assert {"scalar.baseline", "simd.baseline", "parallel.baseline"} <= reasons.keys()
    reasons |= {
        name: reason or "for one size"
        for name, reason in reasons.items()
        if name.startswith(("adams", "mulla"))
    }
    for schedule, reason in reasons.items():
        write("out.index.json", b"")
        result = calotype(*PREP, "--schedule", schedule, "--json", status=1 if reason else 0)
        if reason:
            assert reason in result.stderr
        else:
            assert json.loads(result.stdout)["schedule"] == schedule
            np.testing.assert_array_equal(np.load("out.npy"), expected)


@pytest.mark.parametrize("isa", ["avx2", "avx512"])
def test_the_instruction_sets_of_this_cpu_are_found(isa):
    variants = json.loads(calotype("list", "--json").stdout)["variants"]
    found = {variant["isa"] for variant in variants if variant["available"]}
    assert found == set(instruction_sets())
    if isa not in found:
        pytest.skip(f"this CPU has no {isa}, so those schedules are not tested")


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"),
    reason="qemu-x86_64 is not installed; scripts/test --ci installs it",
)
@pytest.mark.parametrize(
    ("cpu", "isa"), [("qemu64", "baseline"), ("Nehalem", "baseline"), ("Haswell", "avx2")]
)
def test_an_old_cpu_gives_the_same_bytes(cpu, isa):
    emulator = ["qemu-x86_64", "-cpu", cpu]
    for name in ("nearest", "linear", "lanczos4", "area", "pil-bicubic"):
        options = ["--size", "67x50", "--filter", name]
        options += ["--color", "rgb", "--dtype", "f16"] if name == "linear" else []
        expected, _ = prep("in", *options)
        os.remove("out.npy")
        summary = json.loads(calotype(*PREP, *options, "--json", prefix=emulator).stdout)
        assert summary["schedule"] == f"simd.{isa}"
        np.testing.assert_array_equal(np.load("out.npy"), expected)
    refusal = calotype(*PREP, "--schedule", "simd.avx512", prefix=emulator, status=1)
    assert "this CPU has no AVX-512" in refusal.stderr


def info(*paths, status=0):
    return json.loads(calotype("info", *paths, "--json", status=status).stdout)


def test_info_on_a_folder():
    write("in/empty.jpg", b"")
    write("in/notes.txt", b"text")
    (folder,) = info("in", status=3)
    assert (folder["images"], folder["ignored"], folder["rotated"]) == (3, 1, 1)
    assert folder["formats"] == {"JPEG": 1, "PNG": 2}
    assert folder["sizes"] == [
        {"width": 300, "height": 200, "count": 2},
        {"width": 70, "height": 90, "count": 1},
    ]
    assert (folder["classes"], folder["class_counts"]) == (["cat", "dog"], [1, 2])
    assert folder["skipped"] == [{"path": "empty.jpg", "reason": "empty file"}]
    assert "JPEG (1), PNG (2)" in calotype("info", "in", status=3).stdout


def test_info_reads_only_headers():
    write("huge.png", raw_png(60000, 50000, 16, 6, [b""]))
    text = calotype("info", "huge.png", "in/cat/1.jpg").stdout
    assert "huge.png: PNG 60000x50000, 16-bit RGBA" in text
    assert "1.jpg: JPEG 70x90, 8-bit YCbCr, progressive, EXIF orientation 6" in text


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_info_on_arrays(version):
    for array in (np.zeros((2, 3), ">f4", order="F"), np.zeros(5, bool), np.array(1, np.int16)):
        with open("a.npy", "wb") as file:
            np.lib.format.write_array(file, array, version)
        (found,) = info("a.npy")
        assert (found["dtype"], found["shape"]) == (array.dtype.name, list(array.shape))
        assert found["order"] == ("C" if array.flags.c_contiguous else "F")


def test_info_on_a_dataset_and_past_a_missing_path():
    prep("in", "--size", "8x4")
    (dataset,) = info("missing", "out.npy", status=1)
    assert (dataset["kind"], dataset["shape"]) == ("dataset", [3, 4, 8])
    assert dataset["classes"] == ["cat", "dog"]
    assert "uint8 dataset (3, 4, 8)" in calotype("info", "out.npy").stdout
    assert "cat (1), dog (2)" in calotype("info", "out.npy").stdout


@pytest.mark.parametrize("dtype", ["u8", "f16", "f32"])
@pytest.mark.parametrize("layout", ["hwc", "chw"])
def test_info_gives_each_channels_mean_and_deviation(dtype, layout):
    write("in/white.png", encode(Image.new("RGB", (1, 1), (255, 255, 0))))
    array, _ = prep("in", "--size", 300, "--color", "bgr", "--dtype", dtype, "--layout", layout)
    values = np.moveaxis(array, 1 if layout == "chw" else 3, 0).reshape(3, -1).astype(float)
    (dataset,) = info("out.npy")
    assert dataset["mean"] == pytest.approx(values.mean(1), 1e-9)
    assert dataset["std"] == pytest.approx(values.std(1), 1e-9)
    assert dataset["class_counts"] == [1, 2]


def test_a_sheet_shows_the_pictures_whatever_the_recipe():
    sheets = []
    floats = ["--dtype", "f32", "--layout", "chw", "--mean", "1,2,3", "--std", 9, "--scale", 0.1]
    for options in (["--color", "rgb"], ["--color", "bgr", *floats]):
        array, _ = prep("in", "--size", 144, *options)
        calotype("info", "out.npy", "--sheet", "sheet.png")
        sheets.append((array, np.asarray(Image.open("sheet.png"))))
    (array, sheet), (_, other) = sheets
    np.testing.assert_array_equal(sheet, other)
    np.testing.assert_array_equal(sheet[8:152, 160:304], array[1])
    cat, dog, same_dog = (sheet[156:163, left : left + 144] for left in (8, 160, 312))
    assert (dog == same_dog).all()
    assert (cat != dog).any()
    assert "needs a .npy" in calotype("info", "in", "--sheet", "a.png", status=1).stderr

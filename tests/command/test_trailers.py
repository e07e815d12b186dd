"""A file whose pixels are all there is read, whatever follows them. One that ends early is not."""

import struct

import numpy as np
import pytest
from helpers import calotype, encode, noise, prep, raw_png, write

JPEG_KINDS = [
    {},
    {"progressive": True},
    {"restart_marker_rows": 1},
    {"progressive": True, "restart_marker_rows": 1},
]
TEXT = b"Image_UTC_Data 1545 Panorama_Shot_Info " * 30
VARIED = bytes(k * 37 % 255 for k in range(258))


@pytest.fixture(params=JPEG_KINDS, ids=["baseline", "progressive", "restarts", "both"])
def jpeg(request):
    return encode(noise(80, 64, 3), "JPEG", **request.param)


@pytest.fixture(params=["fast", "library"])
def options(request):
    return "--size", "80x64", "--color", "rgb", "--decoder", request.param


def test_whatever_follows_a_jpegs_pixels_changes_none(jpeg, options):
    body = jpeg[:-2]
    for k, data in enumerate(
        [
            jpeg,
            body + TEXT,
            body + b"x",
            body + TEXT + jpeg,
            body + b"\xff\x13junk",
            body + b"\xff\xc4\0\1",
        ]
    ):
        write(f"in/{k}.jpg", data)
    assert calotype("prep", "in", "-o", "a.npy", "--strict", *options).stderr == ""
    rows = np.load("a.npy")
    assert (rows == rows[0]).all()


def test_a_flat_picture_coded_as_zeros_may_be_followed_by_anything(options):
    data = encode(np.full((240, 320), 30, np.uint8), "JPEG", optimize=True)
    for k, ending in enumerate([bytes(16) + data[-2:], TEXT, b"\xff" * 3000 + data[-2:]]):
        write(f"in/{k}.jpg", data[:-2] + ending)
    assert (prep("in", "--strict", *options)[0] == 30).all()


def test_spare_bytes_get_a_warning_and_fail_a_strict_run(jpeg, options):
    write("in/clean.jpg", jpeg)
    write("in/webcam.jpg", jpeg[:-2] + VARIED + jpeg[-2:])
    assert "1 (in/webcam.jpg)" in calotype("prep", "in", "-o", "a.npy", *options).stderr
    np.testing.assert_array_equal(*np.load("a.npy"))
    for output in ("a.npy", "b.npy"):
        assert (
            "webcam.jpg: spare"
            in calotype("prep", "in", "-o", output, "--strict", *options, status=1).stderr
        )


def test_text_or_zeros_cannot_stand_in_for_missing_data(jpeg, options):
    write("in/whole.jpg", jpeg)
    for lost in (300, 1000):
        for k, filler in enumerate(
            [
                TEXT * 20,
                bytes(9000),
                TEXT * 20 + jpeg[-2:],
                b"\xaa" * 9000,
                "<p>错误 服务器</p>".encode() * 900,
            ]
        ):
            write(f"in/{lost}-{k}.jpg", jpeg[:-lost] + filler)
    assert [row["path"] for row in prep("in", *options, status=3)[1]["rows"]] == ["whole.jpg"]


def test_files_past_a_limit_are_refused_with_the_cause():
    data = encode(noise(16, 16), "JPEG", progressive=True)
    last_scan = data[data.rindex(b"\xff\xda") : -2]
    # All of the first coefficient, which a file may send again and again.
    repeated = last_scan[:7] + bytes(3) + bytes(40)
    write("in/scans.jpg", data[:-2] + repeated * 5000 + data[-2:])
    for name, start in (("zeros.jpg", b""), ("started.jpg", data[:20])):
        with write(f"in/{name}", start).open("r+b") as file:
            file.truncate(8 << 30)
    for name, start in (("a.gif", b"GIF89a\x10\0\x10\0\0\0\0"), ("a.pgm", b"P5\n#")):
        with write(f"in/{name}", start).open("r+b") as file:
            file.truncate(8 << 30)
    write("in/thin.png", raw_png(16_000_000, 1, 1, 0, [bytes(2_000_000)]))
    runs = b"\x7f\1\0\0" * 64 + b"\0\1"
    header = struct.pack("<IHHIIiiHHI20x", 0, 0, 0, 62, 40, 127, 1048640, 1, 8, 1)
    write("in/runs.bmp", b"BM" + header + bytes(8) + runs)
    write("in/good.jpg", data)
    index = prep("in", "--size", 8, "--filter", "pil-lanczos", status=3)[1]
    causes = {
        "scans.jpg": "1000 scans",
        "zeros.jpg": "not a JPEG",
        "started.jpg": "256 MiB",
        "thin.png": "1 GiB",
        "runs.bmp": "cut off",
        "a.gif": "damaged GIF",
        "a.pgm": "megabyte",
    }
    assert {
        file["path"]: causes[file["path"]] in file["reason"] for file in index["skipped"]
    } == dict.fromkeys(causes, True)

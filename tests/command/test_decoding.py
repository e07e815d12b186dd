"""Files as people save them give the pixels that OpenCV and Pillow give."""

import io
import json
import struct

import cv2
import numpy as np
import pytest
from helpers import (
    COMMAND,
    SHARED,
    calotype,
    chunk,
    encode,
    exif_block,
    load,
    needs_shared,
    noise,
    preloading,
    prep,
    raw_png,
    with_segment,
    write,
)
from PIL import Image, ImageOps

pytestmark = pytest.mark.filterwarnings("ignore:Palette images")

PRIMARIES = [bytes([255, 0, 0, 0, 255, 0, 0, 0, 255])]


def peer_gray(data, luma):
    image = Image.open(io.BytesIO(data))
    if luma == "pillow":
        if image.mode == "I;16":  # Pillow clips these to white; we keep the high byte.
            return (np.asarray(image) >> 8).astype(np.uint8)
        return np.asarray(ImageOps.exif_transpose(image).convert("L"))
    buffer = np.frombuffer(data, np.uint8)
    rgb_coded = image.format == "JPEG" and image.mode == "RGB" and is_rgb_coded(image)
    if luma == "bt601" and (image.format == "PNG" or rgb_coded):
        return cv2.cvtColor(cv2.imdecode(buffer, cv2.IMREAD_COLOR), cv2.COLOR_BGR2GRAY)
    return cv2.imdecode(buffer, cv2.IMREAD_GRAYSCALE)


def is_rgb_coded(jpeg):
    named_rgb = bytes(component[0] for component in jpeg.layer) == b"RGB"
    return "jfif" not in jpeg.info and (jpeg.info.get("adobe_transform") == 0 or named_rgb)


def assert_decodes_as_peer(data, luma, label=""):
    expected = peer_gray(data, luma)
    ours = load(data, "{1}x{0}".format(*expected.shape), "--luma", luma)
    np.testing.assert_array_equal(ours, expected, label)


@pytest.fixture(params=["bt601", "opencv", "pillow"])
def luma(request):
    return request.param


@needs_shared
@pytest.mark.parametrize("folder", ["pngsuite", "jpeg", "orientation"])
def test_every_valid_public_file(folder, luma):
    files = [
        file
        for file in (SHARED / "formats" / folder).iterdir()
        if file.suffix in (".png", ".jpg", ".jpeg", ".mpo")
        and not file.name.startswith(("x", "monkey12"))
    ]
    assert len(files) >= 8
    for file in files:
        assert_decodes_as_peer(file.read_bytes(), luma, file.name)


@needs_shared
def test_every_invalid_public_file_is_skipped():
    formats = SHARED / "formats"
    _, index = prep(formats / "pngsuite", formats / "jpeg", "--size", 4, status=3)
    reasons = {file["path"]: file["reason"] for file in index["skipped"]}
    assert reasons.pop("monkey12.jpg") == "12-bit JPEG is not supported"
    assert sorted(reasons) == sorted(file.name for file in formats.glob("pngsuite/x*.png"))
    assert len(reasons) == 14


@pytest.mark.parametrize(
    ("mode", "kind", "options"),
    [
        *[("RGB", "JPEG", {"subsampling": level}) for level in range(3)],
        ("RGB", "JPEG", {"progressive": True}),
        ("RGB", "JPEG", {"restart_marker_rows": 1}),
        ("RGB", "JPEG", {"keep_rgb": True}),
        ("L", "JPEG", {}),
        ("CMYK", "JPEG", {}),
        *[(mode, "PNG", {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")],
    ],
)
def test_files_that_pillow_saves(mode, kind, options, luma):
    image = Image.fromarray(noise(67, 45, 4))
    image = Image.frombytes(mode, image.size, image.tobytes()) if mode == "CMYK" else image
    assert_decodes_as_peer(encode(image.convert(mode), kind, **options), luma)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("orientation", range(9))
def test_orientation(orientation, order):
    stored = np.zeros((16, 32), np.uint8)
    stored[:8, :8] = 255
    top, bottom, left, right = slice(8), slice(-8, None), slice(8), slice(-8, None)
    corners = [(top, left), (top, right), (bottom, right), (bottom, left)]
    expected = np.zeros((32, 16) if orientation >= 5 else (16, 32), np.uint8)
    expected[corners[max(orientation - 1, 0) % 4]] = 255

    block = exif_block(orientation, order)
    rows = [row.tobytes() for row in stored]
    jpeg = with_segment(encode(stored, "JPEG", quality=100), 0xE1, b"Exif\0\0" + block)
    for data in (
        jpeg,
        with_segment(jpeg, 0xE1, b"http://ns.adobe.com/xap/1.0/\0<x/>"),
        raw_png(32, 16, 8, 0, rows, before=chunk(b"eXIf", block)),
        raw_png(32, 16, 8, 0, rows, after=chunk(b"eXIf", block)),
    ):
        np.testing.assert_array_equal(load(data, "{1}x{0}".format(*expected.shape)), expected)
        np.testing.assert_array_equal(load(data, "32x16", "--no-exif"), stored)


def test_the_picture_is_turned_before_it_is_resized():
    data = with_segment(encode(noise(90, 50), "JPEG"), 0xE1, b"Exif\0\0" + exif_block(6, ">"))
    expected = cv2.resize(peer_gray(data, "opencv"), (20, 20), interpolation=cv2.INTER_NEAREST)
    np.testing.assert_array_equal(load(data, 20, "--filter", "nearest"), expected)


def test_sixteen_bits_give_the_high_byte(luma):
    data = raw_png(4, 1, 16, 0, [struct.pack(">4H", 0, 257, 32896, 65535)])
    assert load(data, "4x1", "--luma", luma).tolist() == [[0, 1, 128, 255]]


@pytest.mark.parametrize("depth", [1, 2, 4, 8])
def test_a_transparent_palette_entry_keeps_its_colour(depth):
    palette = chunk(b"PLTE", PRIMARIES[0][:6]) + chunk(b"tRNS", b"\xff\0")
    row = (1 << 16 - 2 * depth).to_bytes(2, "big")[: (2 * depth + 7) // 8]
    assert load(raw_png(2, 1, depth, 3, [row], palette), "2x1").tolist() == [[76, 150]]


@pytest.mark.parametrize(
    ("gamma", "as_opencv"),
    [
        (b"", [76, 149, 29]),
        (chunk(b"gAMA", struct.pack(">I", 45455)), [147, 200, 95]),
        (chunk(b"sRGB", b"\0"), [147, 200, 95]),
    ],
    ids=["none", "gAMA", "sRGB"],
)
def test_gamma_counts_only_for_opencv(gamma, as_opencv):
    data = raw_png(3, 1, 8, 2, PRIMARIES, gamma)
    assert load(data, "3x1").tolist() == [[76, 150, 29]]
    assert load(data, "3x1", "--luma", "opencv").tolist() == [as_opencv]


def test_cyan_ink_is_the_gray_of_cyan(luma):
    data = encode(Image.new("CMYK", (8, 8), (255, 0, 0, 0)), "JPEG", quality=100)
    assert np.abs(load(data, 8, "--luma", luma) - (0.587 + 0.114) * 255).max() <= 2


@pytest.mark.parametrize("progressive", [False, True])
def test_harmless_damage_around_a_jpeg(progressive):
    data = encode(noise(40, 30, 3), "JPEG", progressive=progressive)
    expected = load(data, 16)
    tables = data.index(b"\xff\xdb")
    for changed in (
        data + noise(50, 50).tobytes(),
        data[:-2],
        data[:-2] + bytes(300_000),
        data[:-2] + bytes(3000) + data[-2:],
        data[:-2] + b"some camera's filler" + data[-2:],
        data[:tables] + bytes(range(200)) + data[tables:],
        with_segment(data, 0xE1, b"Exif\0\0MM\0*\xff\xff\xff\xff"),
    ):
        np.testing.assert_array_equal(load(changed, 16), expected)


def test_harmless_damage_around_a_png():
    bad_checksum = chunk(b"tEXt", b"a\0b")[:-1] + b"?"
    junk = bad_checksum + chunk(b"iCCP", b"junk") + chunk(b"eXIf", b"junk")
    data = raw_png(3, 1, 8, 2, PRIMARIES, junk, bad_checksum) + b"trailer"
    assert load(data, "3x1").tolist() == [[76, 150, 29]]


@pytest.mark.parametrize(
    "options",
    [
        "--size 20x9 --filter nearest",
        "--size 31x17 --color rgb",
        "--size 12x40 --fit crop --crop-pct 0.5 --color bgr --filter cubic",
        "--size 50x8 --fit crop --filter pil-lanczos --luma pillow",
        "--size 30 --fit pad --filter area --luma opencv",
        "--size 30 --fit crop --filter pil-bilinear --color rgb --fast-decode",
    ],
)
def test_the_fast_paths_change_no_row_whatever_they_leave_undecoded(options):
    for orientation in range(1, 9):
        picture = noise(333, 250, 3, seed=orientation)
        exif = b"Exif\0\0" + exif_block(orientation, "<")
        jpeg = encode(
            picture, "JPEG", subsampling=orientation % 3, progressive=orientation % 2 == 0
        )
        write(f"in/{orientation}.jpg", with_segment(jpeg, 0xE1, exif))
        write(f"in/{orientation}.png", encode(picture, exif=exif))
    expected = prep("in", *options.split(), "--decoder", "library")[0]
    # A cross build's command cannot load the preloaded library, and a wheel's never calls it.
    native = not COMMAND.name.endswith("_emulated") and COMMAND.parent.name != "calotype_command"
    environment = preloading("no_libraries.c") if native else None
    np.testing.assert_array_equal(prep("in", *options.split(), env=environment)[0], expected)
    for name in ("in/1.jpg", "in/1.png") if native else ():
        calotype("prep", name, "-o", "b.npy", "--decoder", "library", env=environment, status=77)


@pytest.mark.parametrize("color", ["gray", "rgb"])
def test_both_peers_read_a_written_png_of_many_chunks(color):
    picture = noise(701, 403, *([3] if color == "rgb" else []))
    picture[100:300] = 7
    write("in/a.png", encode(picture))
    calotype("prep", "in", "-o", "out", "--size", "701x403", "--color", color)
    np.testing.assert_array_equal(Image.open("out/a.png"), picture)
    stored = cv2.imread("out/a.png", cv2.IMREAD_UNCHANGED)
    np.testing.assert_array_equal(stored[..., ::-1] if color == "rgb" else stored, picture)


def test_the_summary_counts_the_files_on_each_path():
    picture = noise(40, 40, 3)
    for count, kind, options in [
        (1, "JPEG", {}),
        (2, "JPEG", {"progressive": True}),
        (3, "PNG", {}),
        (4, "BMP", {}),
    ]:
        for number in range(count):
            write(f"in/{count}-{number}.{kind}", encode(picture, kind, **options))

    def decoders(*options):
        return json.loads(calotype("prep", "in", "--json", *options).stdout)["decoders"]

    expected = {"baseline_jpeg": 1, "progressive_jpeg": 2, "png": 3, "library": 4}
    assert decoders("-o", "a.npy") == expected
    assert decoders("-o", "b.npy", "--size", 4, "--filter", "area", "--fast-decode") == expected
    assert decoders("-o", "c.npy", "--decoder", "library")["library"] == 10
    assert decoders("-o", "a.npy") == dict.fromkeys(expected, 0)

"""WebP, TIFF, BMP and GIF."""

import contextlib
import io
import json
import struct
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import SHARED, calotype, encode, exif_block, load, needs_shared, noise, prep, write
from PIL import Image, ImageOps

pytestmark = pytest.mark.filterwarnings("ignore:Palette images")

PICTURE = Image.fromarray(noise(37, 21, 4))


def assert_colours(data, expected, label=""):
    expected = np.asarray(expected)
    size = "{1}x{0}".format(*expected.shape)
    np.testing.assert_array_equal(load(data, size, "--color", "rgb"), expected, label)


def assert_as_pillow(data, label=""):
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    assert_colours(data, image.convert("RGB"), label)
    gray = load(data, "{}x{}".format(*image.size), "--luma", "pillow")
    np.testing.assert_array_equal(gray, image.convert("RGB").convert("L"), label)


def reason_for(data):
    write("in/bad", data).rename("in/bad.jpg")
    write("in/good.png", encode(PICTURE))
    return prep("in", "--size", 2, status=3)[1]["skipped"][0]["reason"]


@needs_shared
def test_the_public_files():
    folder = SHARED / "formats/other"
    _, index = prep(folder, "--size", 4, status=3)
    assert {file["path"].split(".")[1]: file["reason"] for file in index["skipped"]} == {
        "heif": "HEIF is not supported",
    }
    assert len(index["rows"]) == 14
    for row in index["rows"]:
        assert_as_pillow((folder / row["path"]).read_bytes(), row["path"])


@pytest.mark.parametrize(
    ("mode", "kind", "options"),
    [
        *[(mode, "BMP", {}) for mode in ("1", "L", "P", "RGB", "RGBA")],
        *[(mode, "GIF", {"interlace": mode == "L"}) for mode in ("L", "P", "RGBA")],
        *[(mode, "TIFF", {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")],
        *[
            ("RGB", "TIFF", {"compression": name, "strip_size": 1000})
            for name in ("tiff_lzw", "tiff_adobe_deflate", "packbits", "jpeg")
        ],
        ("1", "TIFF", {"compression": "group4"}),
        ("RGB", "TIFF", {"big_tiff": True}),
        *[(mode, "WEBP", {"lossless": exact}) for mode in ("RGB", "RGBA") for exact in (0, 1)],
        *[
            ("RGB", kind, {"save_all": True, "append_images": [PICTURE.rotate(180).convert("RGB")]})
            for kind in ("GIF", "TIFF", "WEBP")
        ],
    ],
)
def test_files_that_pillow_saves(mode, kind, options):
    assert_as_pillow(encode(PICTURE.convert(mode), kind, **options))


@pytest.mark.parametrize("kind", ["BMP", "GIF", "TIFF", "WEBP"])
def test_gray_as_opencv(kind):
    data = encode(PICTURE.convert("RGB"), kind, lossless=True)
    expected = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_GRAYSCALE)
    np.testing.assert_array_equal(load(data, "37x21", "--luma", "opencv"), expected)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(orientation):
    block = b"Exif\0\0" + exif_block(orientation, "<")
    upright = ImageOps.exif_transpose(
        Image.open(io.BytesIO(encode(PICTURE.convert("P"), exif=block)))
    )
    for mode, kind in (("RGB", "WEBP"), ("RGB", "TIFF"), ("P", "TIFF")):
        data = encode(PICTURE.convert("P").convert(mode), kind, exif=block, lossless=True)
        assert_colours(data, upright.convert("RGB"), f"{mode} {kind}")


def raw_tiff(samples, order="<", tile=None, planar=False, tags=()):
    """Uncompressed, from (height, width, channels) samples."""
    height, width, channels = samples.shape
    samples = samples.astype(samples.dtype.newbyteorder(order))
    down, across = (tile, tile) if tile else (4, width)
    if tile:
        samples = np.pad(samples, ((0, -height % tile), (0, -width % tile), (0, 0)))
    blocks = [
        plane[top : top + down, left : left + across].tobytes()
        for plane in (samples.transpose(2, 0, 1) if planar else [samples])
        for top in range(0, height, down)
        for left in range(0, width, across)
    ]
    sizes = [len(block) for block in blocks]
    offsets = np.cumsum([8, *sizes]).tolist()
    fields = {256: [width], 257: [height], 258: [8 * samples.itemsize], 277: [channels]}
    fields |= {262: [2 if channels > 2 else 1], 284: [1 + planar]}
    if tile:
        fields |= {322: [tile], 323: [tile], 324: offsets[:-1], 325: sizes}
    else:
        fields |= {278: [down], 273: offsets[:-1], 279: sizes}
    lists = directory = b""
    for tag, values in sorted((fields | dict(tags)).items()):
        value = values[0] if len(values) == 1 else offsets[-1] + len(lists)
        directory += struct.pack(f"{order}HHII", tag, 4, len(values), value)
        lists += struct.pack(f"{order}{len(values)}I", *values)
    head = (b"II" if order == "<" else b"MM") + struct.pack(
        f"{order}HI", 42, offsets[-1] + len(lists)
    )
    count = struct.pack(f"{order}H", len(directory) // 12)
    return head + b"".join(blocks) + lists + count + directory + bytes(4)


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("tile", [None, 16])
def test_tiff_layouts_give_the_high_byte_and_drop_alpha(tile, planar):
    high = noise(37, 21, 4)
    for channels, order in ((1, ">"), (2, "<"), (3, "<"), (4, ">")):
        expected = high[..., :3] if channels > 2 else high[..., [0, 0, 0]]
        for samples in (high, high.astype(np.uint16) << 8 | 0xF0):
            assert_colours(raw_tiff(samples[..., :channels], order, tile, planar), expected)


@pytest.mark.parametrize(("bands", "kind"), [(13, 1), (13, 2), (3, 1), (5, 2)])
def test_a_tiff_of_many_bands_is_refused(bands, kind):
    data = raw_tiff(noise(8, 8, bands), tags={262: [kind]})
    assert f"TIFF of {bands} bands" in reason_for(data)


@pytest.mark.parametrize("extra", [0, 2])
def test_one_extra_sample_is_ordinary(extra):
    assert_as_pillow(raw_tiff(noise(8, 8, 4), tags={338: [extra]}))


def test_rows_that_were_stored_with_dropped_bands_stay():
    rows, _ = prep(write("a.tif", raw_tiff(noise(8, 8, 3))), "--size", 8)
    index = Path("out.index.json")
    index.write_text(index.read_text().replace('"TIFF",', '"TIFF","remarks":["dropped_bands"],'))
    assert "dropped_bands" in index.read_text()
    assert json.loads(calotype("info", "out.npy", "--json").stdout)[0]["shape"] == list(rows.shape)


@pytest.mark.parametrize(
    "layout", [{}, {"tile": 16}, {"planar": True}, {"order": ">"}], ids=lambda each: str(*each)
)
def test_premultiplied_alpha_gives_pillows_pixels(layout):
    # Every pair of a colour and an alpha.
    level, alpha = np.indices((256, 256), np.uint8)
    samples = np.dstack([level, level // 2, 255 - level, alpha])
    straight = Image.open(io.BytesIO(raw_tiff(samples, tags={338: [1]})))
    over_white = Image.alpha_composite(Image.new("RGBA", straight.size, "white"), straight)
    for stored in (samples, samples.astype(np.uint16) << 8 | 0x70, samples[..., [0, 3]]):
        data = raw_tiff(stored, tags={338: [1]}, **layout)
        channels = [0, 1, 2] if stored.shape[2] == 4 else [0, 0, 0]
        for rule, expected in (("drop", straight), ("white", over_white)):
            found = load(data, 256, "--color", "rgb", "--alpha", rule)
            np.testing.assert_array_equal(found, np.asarray(expected)[..., channels])


def test_premultiplied_samples_keep_their_sixteen_bits():
    data = raw_tiff(np.uint16([[[1000, 13107], [7, 0], [999, 65535]]]), tags={338: [1]})
    assert load(data, "3x1", "--depth", 16).tolist() == [[5000, 0, 999]]
    assert load(data, "3x1", "--depth", 16, "--alpha", "white").tolist() == [[53428, 65535, 999]]


def test_a_tiff_where_zero_is_white():
    assert load(raw_tiff(np.uint8([[[0], [200]]]), tags={262: [0]}), "2x1").tolist() == [[255, 55]]


# A reduced picture, with the real one below it.
RAW_PREVIEW = {254: [1], 330: [8]}


def test_a_tiffs_only_page_is_read_although_it_is_marked_as_reduced():
    assert_colours(raw_tiff(noise(8, 8, 3), tags={254: [1]}), noise(8, 8, 3))


def test_a_raw_files_preview_is_not_taken_for_the_photo():
    assert "raw file" in reason_for(raw_tiff(noise(8, 8, 3), tags=RAW_PREVIEW))
    assert "floating-point" in reason_for(encode(np.zeros((2, 2), np.float32), "TIFF"))


def test_a_raw_file_beside_its_jpeg_takes_no_name_in_a_folder():
    write("in/a.NEF", raw_tiff(noise(8, 8, 3), tags=RAW_PREVIEW))
    write("in/a.JPG", encode(noise(8, 8, 3), "JPEG"))
    calotype("prep", "in", "-o", "out", "--allow-skips")
    assert [path.name for path in Path("out").glob("*.png")] == ["a.png"]


def raw_bmp(width, height, bits, pixels, coding=0, table=b""):
    head = struct.pack("<IiiHHI20x", 40, width, height, 1, bits, coding) + table
    return b"BM" + struct.pack("<I4xI", 0, 14 + len(head)) + head + pixels


def test_bmps_that_pillow_does_not_save():
    table = bytes([0, 0, 0, 0, 0, 0, 255, 0, 0, 255, 0, 0])
    black, red, green, blue = [0, 0, 0], [255, 0, 0], [0, 255, 0], [0, 0, 255]
    assert_colours(raw_bmp(1, -2, 24, b"\xff\0\0\0\0\xff\0"), [[blue], [green]])
    assert_colours(raw_bmp(2, 1, 16, struct.pack("<2H", 0x7C00, 0x1F)), [[red, blue]])
    assert_colours(raw_bmp(1, 1, 32, b"\xff\0\0\0", 3, bytes(12)), [[blue]])
    masks = struct.pack("<3I", 0xF800, 0x7E0, 0x1F)
    assert_colours(raw_bmp(2, 1, 16, struct.pack("<2H", 0x7E0, 0xF800), 3, masks), [[green, red]])
    assert_colours(raw_bmp(3, 1, 4, b"\x12\x00\0\0", 0, table), [[red, green, black]])
    runs = b"\x03\x12\0\0" + b"\0\x03\x21\x10\0\0" + b"\0\x02\x01\0\x01\x20\0\x01"
    expected = [[black, green, black], [green, red, red], [red, green, red]]
    assert_colours(raw_bmp(3, 3, 4, runs, 2, table), expected)
    os2 = struct.pack("<2sI4xIIHHHH", b"BM", 0, 32, 12, 2, 1, 1, 1) + b"\0\0\xff\xff\0\0\x40\0\0\0"
    assert_colours(os2, [[red, blue]])


def test_a_gifs_first_frame_may_be_smaller_than_the_picture():
    data = encode(PICTURE.convert("P"), "GIF")
    frame = data.index(b",\0\0\0\0")
    moved = data[: frame + 1] + struct.pack("<2H", 3, 2) + data[frame + 5 :]
    assert_as_pillow(moved[:6] + struct.pack("<2H", 45, 30) + moved[10:])
    assert_as_pillow(moved)


@pytest.mark.parametrize(
    ("kind", "name"), [("BMP", "BMP"), ("GIF", "GIF"), ("TIFF", "TIFF"), ("WEBP", "WebP")]
)
def test_a_cut_off_file_is_skipped(kind, name):
    data = encode(PICTURE.convert("RGB"), kind)
    for size in range(20, len(data) - 4, len(data) // 60):
        write(f"in/{size}", data[:size])
    write("in/whole", data + b"and a trailer")
    _, index = prep("in", "--size", 2, status=3)
    assert [row["path"] for row in index["rows"]] == ["whole"]
    assert {file["reason"] for file in index["skipped"]} == {f"truncated {name}"}


def test_harmless_damage():
    image = PICTURE.convert("P")
    gif = encode(image, "GIF")
    frame = gif.index(b",\0\0\0\0")
    webp = encode(image.convert("RGB"), "WEBP", lossless=True, xmp=b"<x>some metadata</x>")
    bmp = encode(image, "BMP")
    tiff = raw_tiff(np.asarray(image.convert("RGB")), tags={33333: [1], 282: [0]})
    for data in (
        *(gif[:-1], gif[:-2], gif[:frame] + b"\0" + gif[frame:]),
        *(webp[:-9], webp[:4] + bytes(4) + webp[8:]),
        *(bmp[:-3], bmp[:2] + bytes(4) + bmp[6:]),
        *(tiff[:-4], tiff[:-4] + b"junk"),
    ):
        assert_colours(data, image.convert("RGB"))


def pillow_reads(data):
    with contextlib.suppress(OSError, EOFError, ValueError, Image.DecompressionBombError):
        return bool(Image.open(io.BytesIO(data)).load())


def opencv_reads(data):
    with contextlib.suppress(cv2.error):
        return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR) is not None


@pytest.mark.parametrize(
    ("kind", "channels", "options"),
    [("GIF", 3, {}), ("WEBP", 3, {}), ("WEBP", 4, {}), ("WEBP", 4, {"lossless": True})],
)
def test_damage_that_both_peers_report_gives_no_row(kind, channels, options):
    data = encode(noise(24, 16, channels), kind, **options)
    write("in/whole", data)
    for at in range(4, len(data)):
        mutant = data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :]
        if not any(reads(mutant) for reads in (pillow_reads, opencv_reads)):
            write(f"in/{at}.{kind}", mutant)
    _, index = prep("in", "--size", 2, status=3)
    assert len(index["skipped"]) > 20
    assert [row["path"] for row in index["rows"]] == ["whole"]


def test_a_huge_claim_is_refused_before_decoding():
    gif = encode(PICTURE, "GIF")
    for data in (
        raw_bmp(60000, 60000, 24, b""),
        gif[:6] + struct.pack("<2H", 60000, 60000) + gif[10:],
        raw_tiff(noise(4, 4, 1), tags={256: [60000], 257: [60000], 278: [60000]}),
    ):
        assert "60000x60000 is over the limit" in reason_for(data)


def test_a_gif_that_ends_before_its_frames_codes_is_refused():
    header = b"GIF87a" + struct.pack("<2H3B", 2, 2, 0x80, 0, 0) + bytes(6)
    assert "GIF" in reason_for(header + b"," + struct.pack("<4HB", 0, 0, 2, 2, 0x20))

"""Masks' indices, 16-bit samples, transparency, AVIF and PNM."""

import json

import cv2
import numpy as np
import pytest
from helpers import calotype, encode, load, noise, prep, runnable_schedules, write
from PIL import Image

CV_FILTERS = {
    "nearest": cv2.INTER_NEAREST,
    "linear": cv2.INTER_LINEAR,
    "cubic": cv2.INTER_CUBIC,
    "area": cv2.INTER_AREA,
    "lanczos4": cv2.INTER_LANCZOS4,
}


def with_palette(indices):
    image = Image.fromarray(indices).convert("P")
    image.putpalette(noise(256, 3, seed=9).tobytes()[: 3 * (int(indices.max()) + 1)])
    return image


def wide_noise(width, height, *channels):
    return np.random.default_rng(1).integers(0, 2**16, (height, width, *channels), np.uint16)


def by_opencv(extension, pixels):
    return cv2.imencode(extension, pixels[..., ::-1] if pixels.ndim == 3 else pixels)[1].tobytes()


@pytest.mark.parametrize(
    ("kind", "bits"),
    [*(("PNG", bits) for bits in (1, 2, 4, 8)), ("BMP", 8), ("GIF", 8), ("TIFF", 8)],
)
def test_a_palettes_indices_are_kept(kind, bits):
    indices = noise(37, 23) >> (8 - bits)
    data = encode(with_palette(indices), kind, bits=bits, optimize=False)
    np.testing.assert_array_equal(load(data, "37x23", "--color", "index"), indices)
    smaller = Image.fromarray(indices).resize((16, 9), Image.NEAREST)
    np.testing.assert_array_equal(load(data, "16x9", "--color", "index"), smaller)


def test_gray_values_are_labels_as_they_are_stored():
    labels = noise(9, 7) % 3
    for data in (
        encode(labels),
        encode(np.dstack([labels] * 3)),
        encode(labels.astype(np.uint16)),
        encode(labels, "PPM"),
    ):
        np.testing.assert_array_equal(load(data, "9x7", "--color", "index"), labels)
    np.testing.assert_array_equal(load(encode(labels > 0), "9x7", "--color", "index"), labels > 0)
    wide = wide_noise(9, 7)
    np.testing.assert_array_equal(
        load(encode(wide), "9x7", "--color", "index", "--depth", 16), wide
    )


def test_what_would_change_a_label_is_refused():
    command = ["prep", "a.png", "-o", "a.npy", "--color", "index"]
    write("a.png", encode(noise(9, 7, 3)))
    assert "no palette" in calotype(*command, status=1).stderr
    write("a.png", encode(wide_noise(9, 7)))
    assert "--depth 16" in calotype(*command, status=1).stderr
    assert "mix the labels" in calotype(*command, "--filter", "linear", status=2).stderr


def test_masks_take_a_datasets_framing_but_not_its_floats():
    write("a.png", encode(with_palette(noise(60, 40) % 5)))
    calotype("prep", "a.png", "-o", "images.npy", "--preset", "torchvision", "--size", 14)
    masks, _ = prep("a.png", "--recipe", "images.npy", "--color", "index")
    expected = Image.open("a.png").resize((24, 16), Image.NEAREST).crop((5, 1, 19, 15))
    assert masks.dtype == np.uint8
    np.testing.assert_array_equal(masks[0, 0], expected)


@pytest.mark.parametrize("channels", [(), (3,)])
@pytest.mark.parametrize("extension", [".png", ".tif", ".pnm"])
def test_sixteen_bits_are_kept_unscaled(extension, channels):
    pixels = wide_noise(31, 17, *channels)
    kept = load(
        by_opencv(extension, pixels),
        "31x17",
        "--depth",
        16,
        "--color",
        "rgb" if channels else "gray",
    )
    assert kept.dtype == np.uint16
    np.testing.assert_array_equal(kept, pixels)


@pytest.mark.parametrize("size", [(20, 11), (90, 70)])
def test_sixteen_bits_are_resized_as_the_peers_do(size):
    gray, color = wide_noise(61, 43), wide_noise(61, 43, 3)
    options = ("{}x{}".format(*size), "--depth", 16, "--filter")
    for name, code in CV_FILTERS.items():
        ours = load(by_opencv(".png", color), *options, name, "--color", "rgb")
        # Both sum floats, in different orders.
        np.testing.assert_allclose(
            ours, cv2.resize(color, size, interpolation=code), 0, 1, err_msg=name
        )
    for name in ("nearest", "box", "bilinear", "hamming"):
        theirs = Image.fromarray(gray).resize(size, Image.Resampling[name.upper()])
        np.testing.assert_allclose(
            load(encode(gray), *options, f"pil-{name}"), theirs, 0, 1, err_msg=name
        )


def test_every_schedule_gives_the_same_sixteen_bits():
    data, options = (
        by_opencv(".png", wide_noise(150, 43, 3)),
        ("70x20", "--depth", 16, "--color", "bgr", "--filter", "cubic"),
    )
    expected = load(data, *options, "--schedule", "scalar")
    for schedule in runnable_schedules():
        if not schedule.startswith(("cuda", "opencl")):
            np.testing.assert_array_equal(load(data, *options, "--schedule", schedule), expected)


def test_sixteen_bits_are_padded_turned_and_normalised():
    pixels = wide_noise(8, 4, 3)
    options = (
        "--depth",
        16,
        "--color",
        "bgr",
        "--fit",
        "pad",
        "--pad-color",
        "1,2,3",
        "--layout",
        "chw",
    )
    expected = np.full((8, 8, 3), (1, 2, 3))
    expected[2:6] = pixels
    expected = expected[..., ::-1].transpose(2, 0, 1)
    data = by_opencv(".png", pixels)
    np.testing.assert_array_equal(load(data, 8, *options), expected)
    assert json.loads(calotype("info", "out.npy", "--json").stdout)[0]["mean"] == pytest.approx(
        expected.mean((1, 2))
    )
    floats = load(data, 8, *options, "--dtype", "f32", "--scale", "1/65535", "--mean", 0.5)
    np.testing.assert_array_equal(
        floats, (expected * (1 / 65535)).astype(np.float32) - np.float32(0.5)
    )
    exif = Image.Exif()
    exif[0x112] = 6
    turned = load(encode(pixels[..., 0].copy(), exif=exif), "4x8", "--depth", 16)
    np.testing.assert_array_equal(turned, np.rot90(pixels[..., 0], -1))


@pytest.mark.parametrize(
    ("mode", "kind"),
    [
        ("RGBA", "PNG"),
        ("LA", "PNG"),
        ("P", "PNG"),
        ("P", "GIF"),
        ("RGBA", "WEBP"),
        ("RGBA", "TIFF"),
        ("RGBA", "AVIF"),
    ],
)
def test_transparency_goes_over_white_as_in_pillow(mode, kind):
    pixels = Image.fromarray(noise(33, 20, 4))
    image = with_palette(noise(33, 20) % 9) if mode == "P" else pixels.convert(mode)
    write("a", data := encode(image, kind, **({"transparency": 3} if mode == "P" else {})))
    white = Image.new("RGBA", (33, 20), "white")
    expected = Image.alpha_composite(white, Image.open("a").convert("RGBA")).convert("RGB")
    np.testing.assert_array_equal(
        load(data, "33x20", "--color", "rgb", "--alpha", "white"), expected
    )


@pytest.mark.parametrize("subsampling", ["4:4:4", "4:2:2", "4:2:0", "4:0:0"])
@pytest.mark.parametrize("levels", ["full", "limited"])
@pytest.mark.parametrize("matrix", [1, 6, 9])
def test_an_avif_has_pillows_pixels(subsampling, levels, matrix):
    for width, height, channels in ((64, 48, 3), (33, 21, 3), (2, 1, 3), (17, 9, 4)):
        data = encode(noise(width, height, channels), "AVIF", subsampling=subsampling, range=levels)
        # The colour box: primaries, transfer, and then the matrix, in two bytes each.
        at = data.index(b"nclx") + 9
        write("a", data := data[:at] + bytes([matrix]) + data[at + 1 :])
        ours = load(data, f"{width}x{height}", "--color", "rgb")
        np.testing.assert_array_equal(ours, Image.open("a").convert("RGB"))


def test_a_cut_off_avif_is_skipped():
    data = encode(noise(64, 48, 3), "AVIF")
    write("in/cut.avif", data[:-200])
    write("in/whole.avif", data)
    assert [file["path"] for file in prep("in", "--size", 2, status=3)[1]["skipped"]] == [
        "cut.avif"
    ]


@pytest.mark.parametrize(
    "data",
    [
        *(
            encode(Image.fromarray(noise(11, 5, 3)).convert(mode), "PPM")
            for mode in ("1", "L", "RGB")
        ),
        b"P1\n# a comment\n3 2\n0 1 0\n110",
        b"P2 3 2 15 0 1 2\r\n13 14 15\r\n",
        b"P3\n1 2\n255\n1 2 3 # red\n 4 5 6\n",
        b"P5 3 1 100\n\0\x32\x64",
    ],
    ids=range(7),
)
def test_a_pnm_has_pillows_pixels(data):
    expected = Image.open(write("a", data)).convert("RGB")
    np.testing.assert_array_equal(
        load(data, "{}x{}".format(*expected.size), "--color", "rgb"), expected
    )
    assert "PNM" in calotype("prep", write("cut.pgm", data[:-4]), "-o", "a.npy", status=1).stderr


def test_a_mix_of_depths_gets_a_warning():
    write("in/a.png", encode(wide_noise(9, 7)))
    write("in/b.png", encode(noise(9, 7)))
    assert "1 (in/b.png)" in calotype("prep", "in", "-o", "a.npy", "--depth", 16).stderr

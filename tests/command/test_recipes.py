"""Colour, fit, floats and the presets, against the libraries whose results they promise."""

import cv2
import numpy as np
import pytest
from helpers import (
    SHARED,
    calotype,
    encode,
    exif_block,
    load,
    needs_shared,
    noise,
    pillow_resize,
    prep,
    runnable_schedules,
    with_segment,
    write,
)
from PIL import Image

MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
OPENCV = {
    name: getattr(cv2, f"INTER_{name.upper()}")
    for name in ("nearest", "linear", "area", "lanczos4")
}
PILLOW = {
    f"pil-{name}": Image.Resampling[name.upper()]
    for name in ("nearest", "box", "bilinear", "hamming", "bicubic", "lanczos")
}


def write_pictures(sizes):
    pictures = [noise(width, height, 3, seed=k) for k, (width, height) in enumerate(sizes)]
    for k, picture in enumerate(pictures):
        write(f"in/{k:03}.png", encode(picture, compress_level=0))
    return pictures


@pytest.fixture
def pictures():
    sizes = np.random.default_rng(7).integers(2, 400, (25, 2)).tolist()
    return write_pictures([*sizes, (140, 96), (280, 96), (141, 96), (70, 48), (3, 700), (1, 1)])


def resized(picture, size, name):
    if name in OPENCV:
        return cv2.resize(picture, size, interpolation=OPENCV[name])
    return np.asarray(pillow_resize(Image.fromarray(picture), size, PILLOW[name]))


def framed(picture, size, name, fit, pad_value=0):
    height, width = picture.shape[:2]
    if fit == "stretch":
        return resized(picture, size, name)
    by_height = (width * size[1] > height * size[0]) == (fit == "crop")
    to, of = (size[1], height) if by_height else (size[0], width)
    scaled = tuple(max((2 * side * to + of) // (2 * of), 1) for side in (width, height))
    whole = resized(picture, scaled, name)
    left, top = (abs(a - b) // 2 for a, b in zip(scaled, size, strict=True))
    if fit == "crop":
        return whole[top : top + size[1], left : left + size[0]]
    result = np.full((size[1], size[0], *picture.shape[2:]), pad_value, np.uint8)
    result[top : top + scaled[1], left : left + scaled[0]] = whole
    return result


@pytest.mark.parametrize("fit", ["stretch", "crop", "pad"])
@pytest.mark.parametrize("name", [*OPENCV, *PILLOW])
def test_each_fit_with_each_filter(pictures, name, fit):
    options = ("in", "--size", "70x48", "--filter", name, "--fit", fit, "--pad-value", 9)
    expected = [framed(picture, (70, 48), name, fit, 9) for picture in pictures]
    np.testing.assert_array_equal(prep(*options, "--color", "rgb")[0], expected)
    grays = [cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in pictures]
    expected = [framed(gray, (70, 48), name, fit, 9) for gray in grays]
    np.testing.assert_array_equal(prep(*options)[0], expected)


@pytest.mark.parametrize("dtype", ["u8", "f32", "f16"])
@pytest.mark.parametrize(
    ("color", "layout", "fit"),
    [("rgb", "hwc", "pad"), ("bgr", "chw", "crop"), ("gray", "chw", "pad"), ("bgr", "hwc", "crop")],
)
def test_every_schedule_gives_numpys_numbers(dtype, color, layout, fit):
    pictures = write_pictures([(90, 41), (30, 77), (134, 38), (2, 300)])
    write("in/gray.png", encode(pictures[0][..., 0]))
    pictures.append(pictures[0][..., [0, 0, 0]])
    if color == "gray":
        pictures = [cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)[..., None] for picture in pictures]
    order = slice(None, None, -1 if color == "bgr" else 1)
    planes = np.array(
        [
            [
                framed(plane.copy(), (67, 19), "pil-bicubic", fit)
                for plane in each.transpose(2, 0, 1)
            ]
            for each in pictures
        ]
    )[:, order]
    options = ["in", "--size", "67x19", "--filter", "pil-bicubic", "--fit", fit]
    options += ["--color", color, "--layout", layout, "--dtype", dtype]
    if dtype != "u8":
        mean, std = MEAN[: planes.shape[1]], STD[: planes.shape[1]]
        options += ["--scale", "1/255", "--mean", ",".join(map(str, mean))]
        options += ["--std", ",".join(map(str, std))]
        planes = (planes / np.float32(255) - mean[:, None, None]) / std[:, None, None]
        planes = planes.astype({"f32": np.float32, "f16": np.float16}[dtype])
    expected = planes if layout == "chw" else planes.transpose(0, 2, 3, 1)
    for schedule in runnable_schedules():
        array, _ = prep(*options, "--schedule", schedule)
        np.testing.assert_array_equal(array, expected, schedule, strict=True)


def test_one_large_picture_is_packed_on_all_threads():
    (picture,) = write_pictures([(300, 301)])
    array, _ = prep("in", "--size", "300x301", "--color", "rgb", "--dtype", "f32", "--threads", 3)
    np.testing.assert_array_equal(array[0], picture)


@pytest.mark.parametrize("fit", ["stretch", "crop", "pad"])
@pytest.mark.parametrize("size", [(224, 224), (70, 48)])
def test_the_preset_blob(pictures, size, fit):
    # OpenCV fails where a side would round to nothing.
    usable = [
        k for k, each in enumerate(pictures) if max(each.shape[:2]) < 40 * min(each.shape[:2])
    ]
    settings = cv2.dnn.Image2BlobParams()
    settings.size = size
    settings.scalefactor = [1 / 255] * 3
    settings.paddingmode = {
        "stretch": cv2.dnn.DNN_PMODE_NULL,
        "crop": cv2.dnn.DNN_PMODE_CROP_CENTER,
        "pad": cv2.dnn.DNN_PMODE_LETTERBOX,
    }[fit]
    expected = [
        cv2.dnn.blobFromImageWithParams(cv2.imread(f"in/{k:03}.png"), settings)[0] for k in usable
    ]
    options = ("--size", "{}x{}".format(*size), "--fit", fit, "--scale", "1/255")
    array, _ = prep("in", *options, "--preset", "blob")
    np.testing.assert_array_equal(array[usable], expected, strict=True)


def as_torchvision(picture):
    height, width = picture.shape[:2]
    size = tuple(256 * side // min(width, height) for side in (width, height))
    left, top = (round((side - 224) / 2) for side in size)
    cut = resized(picture, size, "pil-bilinear")[top : top + 224, left : left + 224]
    return ((cut / np.float32(255) - MEAN) / STD).transpose(2, 0, 1)


def test_the_preset_torchvision_by_its_formula(pictures):
    array, _ = prep("in", "--preset", "torchvision")
    np.testing.assert_array_equal(array, [as_torchvision(each) for each in pictures], strict=True)


@pytest.mark.torch
def test_the_preset_torchvision_against_the_library(pictures):
    from torchvision import transforms as steps

    transform = steps.Compose(
        [steps.Resize(256), steps.CenterCrop(224), steps.ToTensor(), steps.Normalize(MEAN, STD)]
    )
    expected = [transform(Image.fromarray(picture)).numpy() for picture in pictures]
    np.testing.assert_array_equal(prep("in", "--preset", "torchvision")[0], expected, strict=True)


def test_the_preset_yolo():
    pictures = write_pictures([(500, 375), (333, 500), (1280, 5), (1280, 7), (640, 640), (31, 17)])
    array, _ = prep("in", "--preset", "yolo")
    for row, picture in zip(array, pictures, strict=True):
        ratio = 640 / max(picture.shape[:2])
        height, width = (round(side * ratio) for side in picture.shape[:2])
        top, left = (640 - height) // 2, (640 - width) // 2
        expected = np.full((640, 640, 3), 114, np.uint8)
        expected[top : top + height, left : left + width] = cv2.resize(picture, (width, height))
        np.testing.assert_array_equal(row, expected.transpose(2, 0, 1) / np.float32(255))


def test_other_options_override_a_preset_wherever_they_stand():
    write_pictures([(300, 260)])
    usual, _ = prep("in", "--preset", "torchvision")
    reverse, _ = prep("in", "--color", "bgr", "--preset", "torchvision")
    np.testing.assert_array_equal(reverse, usual[:, ::-1])
    stored, _ = prep("in", "--dtype", "u8", "--preset", "torchvision", "--layout", "hwc")
    np.testing.assert_array_equal(
        (stored / np.float32(255) - MEAN) / STD, usual.transpose(0, 2, 3, 1)
    )
    _, index = prep("in", "--preset", "torchvision", "--mean", 0.5, "--color", "gray")
    assert index["recipe"]["mean"] == [0.5]
    assert index["recipe"]["std"] == pytest.approx([0.226])


@pytest.mark.parametrize("luma", ["opencv", "pillow"])
@pytest.mark.parametrize(
    ("mode", "kind"),
    [
        *[(mode, "JPEG") for mode in ("RGB", "L", "CMYK")],
        *[(m, "PNG") for m in ("P", "LA", "RGBA")],
    ],
)
def test_the_colours_of_each_kind_of_file(mode, kind, luma):
    image = Image.frombytes("CMYK" if mode == "CMYK" else "RGBA", (37, 21), noise(37, 21, 4))
    path = write("image", encode(image.convert(mode), kind))
    expected = (
        cv2.imread("image")[..., ::-1] if luma == "opencv" else Image.open(path).convert("RGB")
    )
    array, _ = prep(path, "--size", "37x21", "--color", "rgb", "--luma", luma, "--alpha", "drop")
    np.testing.assert_array_equal(array[0], expected)


@pytest.mark.parametrize(("kind", "suffix"), [("png", "png"), ("jpeg", "jpg")])
def test_a_folder_of_colour_pictures(kind, suffix):
    write("in/a.png", encode(Image.new("RGB", (9, 9), (200, 100, 0))))
    calotype("prep", "in", "-o", "out", "--size", 16, "--color", "rgb", "--format", kind)
    difference = np.asarray(Image.open(f"out/a.{suffix}")) - np.array([200, 100, 0])
    assert np.abs(difference).max() <= (2 if kind == "jpeg" else 0)


def test_a_picture_that_is_too_thin_to_crop_is_skipped():
    write_pictures([(1, 40_000), (5, 5)])
    assert prep("in", "--fit", "crop", status=3)[1]["skipped"][0]["reason"].endswith("thin to crop")


def assert_close_to_the_full_decode(source, name, *options):
    whole, fast = (
        prep(source, "--filter", name, *options, *extra)[0].astype(float)
        for extra in ([], ["--fast-decode"])
    )
    least_db, most = (44, 24) if name == "area" else (50, 10)
    for row in np.abs(whole - fast):
        assert row.max() <= most
        assert np.mean(row**2) <= 255**2 / 10 ** (least_db / 10)
    assert (whole != fast).any()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_fast_decoding_keeps_the_picture_in_place(orientation):
    # One pixel past a whole block, where a wrong extent or origin would shift it the most.
    waves = 128 + 55 * np.sin(np.arange(1201) / 24) + 55 * np.cos(np.arange(1105) / 24)[:, None]
    jpeg = encode(waves.astype(np.uint8), "JPEG", quality=98)
    write("a.jpg", with_segment(jpeg, 0xE1, b"Exif\0\0" + exif_block(orientation, "<")))
    assert_close_to_the_full_decode("a.jpg", "pil-bilinear", "--size", 64, "--fit", "crop")
    assert_close_to_the_full_decode("a.jpg", "area", "--size", 64)


@needs_shared
@pytest.mark.parametrize("name", ["area", "pil-bilinear", "pil-lanczos"])
def test_fast_decoding_of_camera_photos(name):
    assert_close_to_the_full_decode(SHARED / "photos/camera", name, "--size", 224)


@pytest.mark.parametrize(("share", "short_side"), [(0.95, 235), (1, 224), (0.5, 448)])
def test_crop_pct_as_timm(share, short_side):
    image = noise(400, 301, 3)
    scaled = Image.fromarray(image).resize((short_side * 400 // 301, short_side), Image.BILINEAR)
    left, top = (round((side - 224) / 2) for side in scaled.size)
    options = ["--preset", "torchvision", "--dtype", "u8", "--layout", "hwc", "--crop-pct", share]
    expected = np.asarray(scaled)[top : top + 224, left : left + 224]
    assert np.array_equal(load(encode(image), 224, *options), expected)

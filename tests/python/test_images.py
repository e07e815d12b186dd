import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import encode, flat_png, noise, obey_permissions, pillow_resize, prep, python, write
from PIL import Image

import calotype as ct


def any_image(random, channels):
    image = noise(*random.integers(1, 90, 2), *channels, seed=random.integers(99))
    views = [
        image,
        image[::-1],
        image[:, ::-1],
        image[..., ::-1],
        image.swapaxes(0, 1),
        image[::2, ::3],
    ]
    return views[random.integers(len(views))]


@pytest.mark.parametrize("name", ["linear", "nearest", "area", "lanczos4"])
def test_resize_as_opencv(name):
    random = np.random.default_rng(len(name))
    for channels in [(), (3,), (3,), (4,), (2,)] * 12:
        image, size = any_image(random, channels), tuple(random.integers(1, 70, 2).tolist())
        expected = cv2.resize(
            image.copy(), size, interpolation=getattr(cv2, f"INTER_{name.upper()}")
        )
        np.testing.assert_array_equal(ct.resize(image, size, name), expected, strict=True)
        out = np.zeros_like(expected)[::-1]
        ct.resize(image, size, filter=name, out=out, schedule=random.choice(["scalar", "parallel"]))
        np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("name", ["nearest", "box", "bilinear", "hamming", "bicubic", "lanczos"])
def test_resize_as_pillow(name):
    random = np.random.default_rng(len(name))
    for channels in [(), (3,)] * 10:
        image, size = (
            Image.fromarray(any_image(random, channels)),
            random.integers(1, 70, 2).tolist(),
        )
        expected = pillow_resize(image, size, Image.Resampling[name.upper()])
        np.testing.assert_array_equal(ct.resize(image, size, f"pil-{name}"), expected)


@pytest.mark.parametrize("channels", [1, 3])
def test_resize_of_a_batch(channels):
    batch = np.stack([noise(30, 20, channels, seed=k) for k in range(5)])
    assert ct.resize(batch, (7, 9)).tolist() == [ct.resize(each, (7, 9)).tolist() for each in batch]
    assert ct.resize(batch[:0], (7, 9)).shape == (0, 9, 7, channels)


@pytest.mark.parametrize("channels", [(), (3,), (4,)])
def test_blob_as_opencv(channels):
    random = np.random.default_rng(7)
    for _ in range(40):
        images = [any_image(random, channels) for _ in range(random.integers(1, 4))]
        size = tuple(random.integers(2, 50, 2).tolist()) if random.random() < 0.8 else None
        options = (
            random.random(),
            size,
            (random.random(4) * 255).tolist(),
            *(random.random(2) < 0.5).tolist(),
        )
        expected = cv2.dnn.blobFromImages([each.copy() for each in images], *options)
        np.testing.assert_array_equal(ct.blob(images, *options), expected, strict=True)


def test_blob_of_one_image_with_one_mean():
    image = noise(9, 8, 3)
    with pytest.warns(ct.CalotypeWarning, match="first channel"):
        np.testing.assert_array_equal(ct.blob(image, mean=9), cv2.dnn.blobFromImage(image, mean=9))
    np.testing.assert_array_equal(
        ct.blob(np.stack([image] * 2)), cv2.dnn.blobFromImages([image] * 2)
    )


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, ""),
        ({"preset": "torchvision"}, "--preset torchvision"),
        (
            {"size": (9, 5), "color": "bgr", "fit": "pad", "pad_value": 7},
            "--size 9x5 --color bgr --fit pad --pad-value 7",
        ),
        (
            {
                "mean": np.array([0.1, 0.2, 0.3]),
                "scale": 1 / 255,
                "dtype": np.float16,
                "preset": "yolo",
                "size": 8,
            },
            "--preset yolo --size 8 --dtype f16 --scale 1/255 --mean 0.1,0.2,0.3",
        ),
    ],
)
def test_load_gives_preps_rows(options, flags):
    files = [
        write(f"in/{k:02}.jpg", encode(noise(20 + k, 30, 3, seed=k), "JPEG")) for k in range(20)
    ]
    expected, _ = prep("in", *flags.split())
    np.testing.assert_array_equal(ct.load_batch(iter(files), **options), expected, strict=True)
    np.testing.assert_array_equal(
        ct.load(os.fsencode(files[3]), **options), expected[3], strict=True
    )
    np.testing.assert_array_equal(ct.load(files[4], recipe="out.npy"), expected[4])
    assert ct.load_batch([], **options).shape == (0, *expected.shape[1:])


@pytest.mark.parametrize("shape", [(3, 32, 32), (3, 50, 60), (2, 3, 9, 9), (2, 4, 9, 12)])
def test_channels_first_images_are_refused(shape):
    planes = np.zeros(shape, np.uint8)
    for call in (ct.blob, lambda image: ct.blob([image]), lambda image: ct.resize(image, 8)):
        with pytest.raises(ValueError, match=r"channels-first.*moveaxis"):
            call(planes)
    assert ct.resize(np.moveaxis(planes, -3, -1), 8).shape == (*shape[:-3], 8, 8, shape[-3])
    out = np.ones((*shape[:-3], 8, 8, shape[-1]), np.uint8)
    assert not ct.resize(planes, 8, out=out).any()


@pytest.mark.parametrize("count", [1, 2, 4, 9])
def test_a_blob_takes_a_batch_of_gray_images(count):
    assert ct.blob(np.zeros((count, 9, 9), np.uint8)).shape == (count, 1, 9, 9)


def test_the_first_bad_file_is_named():
    good, cut = write("good.png", flat_png()), write(os.fsdecode(b"cut\xff.png"), flat_png()[:45])
    with pytest.raises(ct.BadDataError, match=r"cut\\xff.png: truncated") as caught:
        ct.load_batch([good] * 30 + [cut, "gone"] + [good] * 30)
    assert isinstance(caught.value, ValueError)
    assert isinstance(caught.value, OSError)


def test_a_file_that_may_not_be_read():
    write("a.png", flat_png()).chmod(0)
    result = python(
        "import calotype; calotype.load('a.png')", status=1, preexec_fn=obey_permissions
    )
    assert "PermissionError: [Errno 13] a.png" in result.stderr


IMAGE = noise(4, 4)


@pytest.mark.parametrize(
    ("call", "kind", "saying"),
    [
        (lambda: ct.load("gone.png"), FileNotFoundError, "gone.png"),
        (lambda: ct.load(Path()), OSError, "not a regular file"),
        (lambda: ct.load("a\0.png"), ValueError, "null"),
        (lambda: ct.load(None), TypeError, "PathLike"),
        (lambda: ct.load("a.png", max_pixels=5), ValueError, "; max_pixels raises"),
        (lambda: ct.load("a.png", (0, 4)), ValueError, "size"),
        (lambda: ct.load("a.png", (4.5, 4)), TypeError, "size"),
        (lambda: ct.load("a.png", colour="rgb"), TypeError, "color"),
        (lambda: ct.load("a.png", filter="best"), ValueError, "lanczos4"),
        (lambda: ct.load("a.png", mean=0.5), ValueError, "need dtype f32"),
        (lambda: ct.load_batch("a.png"), TypeError, "list"),
        (lambda: ct.resize(IMAGE / 2, (2, 2)), TypeError, "uint8"),
        (lambda: ct.resize(IMAGE[:0], (2, 2)), ValueError, "pixels"),
        (lambda: ct.resize(IMAGE[0], (2, 2)), ValueError, "shape"),
        (lambda: ct.resize(IMAGE, (2**20, 2**20)), ValueError, "size"),
        (lambda: ct.resize(IMAGE, (2, 3), out=noise(3, 2)), ValueError, "shape"),
        (lambda: ct.resize(IMAGE, (2, 2), cv2.INTER_AREA), TypeError, "name"),
        (lambda: ct.resize(Image.new("P", (4, 4)), (2, 2)), TypeError, "palette"),
        (lambda: ct.blob([]), ValueError, "one image"),
        (lambda: ct.blob([IMAGE, noise(4, 4, 3)]), ValueError, "image 1"),
    ],
)
def test_bad_input(call, kind, saying):
    write("a.png", flat_png())
    with pytest.raises(kind, match=saying):
        call()

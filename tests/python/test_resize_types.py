"""ct.resize beside OpenCV and Pillow, for each type and number of channels."""

import cv2
import numpy as np
import pytest
from helpers import pillow_resize
from PIL import Image

import calotype as ct

OPENCV = ("nearest", "linear", "cubic", "area", "lanczos4")
PILLOW = ("nearest", "box", "bilinear", "hamming", "bicubic", "lanczos")
SCHEDULES = ("auto", "scalar", "simd.baseline", "parallel")


def cases(dtype, channels, seed):
    """Noise and a size: growing, shrinking, strongly shrinking and halving."""
    random = np.random.default_rng(seed)
    for step in (0.4, 1.3, 2, 3.7, 11):
        size = random.integers(32, 70), random.integers(4, 20)
        spare = 0 if step == 2 else random.integers(0, 5)
        shape = (
            int(size[1] * step) + 4 * (step < 1) + spare,
            int(size[0] * step) + spare,
            channels,
        )
        top = 1 if dtype == np.float32 else np.iinfo(dtype).max + 0.99
        yield (random.random(shape) * top).astype(dtype), tuple(map(int, size))


def largest_difference(image, size, name, expected, **options):
    results = [ct.resize(image, size, name, schedule=each, **options) for each in SCHEDULES]
    assert {each.dtype for each in results} == {image.dtype}
    expected = np.reshape(expected, results[0].shape).astype(np.float64)
    return max(np.abs(each - expected).max() for each in results)


@pytest.fixture
def plain_opencv():
    """Without Intel's IPP, which only some builds have, and which places its samples otherwise."""
    was_used = cv2.ipp.useIPP()
    cv2.ipp.setUseIPP(False)
    yield
    cv2.ipp.setUseIPP(was_used)


@pytest.mark.parametrize("name", OPENCV)
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_opencvs_filters(plain_opencv, dtype, name):
    for channels in range(1, 5):
        for image, size in cases(dtype, channels, channels):
            expected = cv2.resize(image, size, interpolation=getattr(cv2, f"INTER_{name.upper()}"))
            # OpenCV rounds the ties of a halving to even for two channels, and up for the rest.
            is_odd_halving = channels == 2 and image.shape[:2] == (2 * size[1], 2 * size[0])
            is_near = name == "cubic" or (is_odd_halving and name in ("linear", "area"))
            allowed = {np.uint8: int(is_near), np.uint16: 1, np.float32: 1e-5}[dtype]
            difference = largest_difference(image, size, name, expected)
            assert difference <= (0 if name == "nearest" else allowed), (image.shape, size)


@pytest.mark.parametrize("name", PILLOW)
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_pillows_filters(dtype, name):
    for channels in range(1, 5):
        for image, size in cases(dtype, channels, channels):
            if dtype == np.uint16:
                # Pillow garbles a 16-bit sample that overshoots, where Calotype clips it.
                image = image // 2 + 16384
            # Pillow's nearest breaks ties another way for 16 bits alone.
            stored = np.int32 if (dtype, name) == (np.uint16, "nearest") else dtype
            planes = [Image.fromarray(image[..., c].astype(stored)) for c in range(channels)]
            code = Image.Resampling[name.upper()]
            expected = np.dstack([pillow_resize(plane, size, code) for plane in planes])
            allowed = {np.uint8: 0, np.uint16: 2, np.float32: 1e-5}[dtype]
            difference = largest_difference(image, size, f"pil-{name}", expected)
            assert difference <= (0 if name == "nearest" else allowed), (image.shape, size)


@pytest.mark.parametrize("name", PILLOW)
@pytest.mark.parametrize("channels", [2, 4])
def test_premultiplying_gives_pillows_rgba_and_la(name, channels):
    every_pair = np.dstack(np.indices((256, 256), np.uint8))[..., [0] * (channels - 1) + [1]]
    special = [(every_pair.copy(), (256, 512)), (every_pair.copy(), (256, 256))]
    for image, size in [*cases(np.uint8, channels, 0), *special]:
        expected = Image.fromarray(image).resize(size, Image.Resampling[name.upper()])
        assert largest_difference(image, size, f"pil-{name}", expected, premultiply=True) == 0


@pytest.mark.parametrize("dtype", [bool, np.int16, np.int32, np.int64, np.float16, np.float64])
def test_a_mask_of_any_type_takes_the_nearest_filters(dtype):
    labels = np.random.default_rng(0).integers(0, 99, (45, 67), np.uint8)
    expected = cv2.resize(labels, (30, 50), interpolation=cv2.INTER_NEAREST).astype(dtype)
    result = ct.resize(labels.astype(dtype), (30, 50), "nearest")
    np.testing.assert_array_equal(result, expected, strict=True)
    with pytest.raises(TypeError, match="only the nearest filters"):
        ct.resize(labels.astype(dtype), (30, 50))

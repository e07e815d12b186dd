"""Each filter against the library that it is named after."""

import os

import cv2
import numpy as np
import PIL
import pytest
from helpers import SHARED, encode, needs_shared, noise, pillow_resize, prep, write
from PIL import Image

OPENCV = {
    "linear": cv2.INTER_LINEAR,
    "nearest": cv2.INTER_NEAREST,
    "cubic": cv2.INTER_CUBIC,
    "area": cv2.INTER_AREA,
    "lanczos4": cv2.INTER_LANCZOS4,
}
PILLOW = {
    f"pil-{name}": Image.Resampling[name.upper()]
    for name in ("nearest", "box", "bilinear", "hamming", "bicubic", "lanczos")
}
SOURCE_SIZES = [
    *[(1024, 768), (640, 480), (1024, 1024), (1536, 1024), (448, 448), (343, 343), (512, 512)],
    *[(1, 1), (1, 300), (300, 1), (3, 700), (2, 2), (4, 4), (4000, 9), (512, 100), (686, 98)],
]
OUTPUT_SIZES = [(512, 512), (224, 224), (7, 7), (1, 1), (301, 97), (2, 640), (640, 3)]


def test_the_peers_are_the_versions_that_parity_means():
    versions = [tuple(map(int, each.__version__.split(".")[:2])) for each in (cv2, PIL)]
    if "CALOTYPE_NEWEST_PEERS" in os.environ:
        assert [major for major, _ in versions] >= [5, 13]
    else:
        assert versions == [(4, 13), (12, 3)]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """A folder of noise, 0/255 noise and RGB noise, and the gray picture of each file."""
    folder = tmp_path_factory.mktemp("sources")
    random_sizes = np.random.default_rng(1).integers(1, 700, (14, 2)).tolist()
    grays = []
    for seed, size in enumerate(SOURCE_SIZES + random_sizes):
        extremes = noise(*size, seed=seed) // 128 * 255
        for image in (noise(*size, *[3] * (seed % 2), seed=seed), extremes):
            write(folder / f"{len(grays):03}.png", encode(image, compress_level=0))
            grays.append(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image)
    return folder, grays


def peer_resize(gray, size, name):
    if name in OPENCV:
        return cv2.resize(gray, size, interpolation=OPENCV[name])
    return np.asarray(pillow_resize(Image.fromarray(gray), size, PILLOW[name]))


def assert_cubic_parity(ours, gray, size):
    """OpenCV's cubic depends on whether Intel IPP is in use, so ours must be near both."""
    for use_ipp in (False, True):
        cv2.ipp.setUseIPP(use_ipp)
        difference = ours.astype(int) - peer_resize(gray, size, "cubic")
        assert np.abs(difference).max() <= 1
        if ours.size >= 4096 and gray.size >= 4096:
            assert np.count_nonzero(difference) / ours.size <= 0.08
            assert abs(difference.mean()) <= 0.05


def assert_parity(folder, grays, size, name, *options):
    rows, _ = prep(folder, "--size", f"{size[0]}x{size[1]}", "--filter", name, *options)
    for ours, gray in zip(rows, grays, strict=True):
        if name == "cubic":
            assert_cubic_parity(ours, gray, size)
        else:
            expected = peer_resize(gray, size, name)
            np.testing.assert_array_equal(ours, expected, f"{gray.shape[::-1]} to {size}")


@pytest.mark.parametrize("name", [*OPENCV, *PILLOW])
def test_noise_of_many_sizes(sources, name):
    for size in OUTPUT_SIZES:
        assert_parity(*sources, size, name)


@needs_shared
@pytest.mark.parametrize("name", [*OPENCV, *PILLOW])
def test_real_photos(name):
    folder = SHARED / "photos"
    files = sorted(folder.glob("*/*"), key=str)
    if name in OPENCV:
        grays = [cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) for file in files]
        assert_parity(folder, grays, (512, 512), name, "--luma", "opencv")
    else:
        grays = [np.asarray(Image.open(file).convert("L")) for file in files]
        assert_parity(folder, grays, (512, 512), name, "--luma", "pillow", "--no-exif")

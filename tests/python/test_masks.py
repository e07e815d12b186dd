"""Loader(masks=)."""

import numpy as np
import pytest
from archives import tar_bytes
from helpers import encode, noise, write
from PIL import Image

import calotype as ct
from calotype import transforms as T

pytestmark = pytest.mark.filterwarnings("error")


def labels_of(k):
    return noise(40 + k, 30, seed=k) % 21


@pytest.fixture(autouse=True)
def pairs(in_an_empty_folder):
    """Each image shows its own labels, so the two must go through any transform alike."""
    for k in range(6):
        write(f"images/{k}.bmp", encode(labels_of(k), "BMP"))
        mask = Image.fromarray(labels_of(k)).convert("P")
        mask.putpalette(noise(21, 3).tobytes())
        write(f"masks/{k}.png", encode(mask))


def samples(transform, source="images", masks="masks", **options):
    loader = ct.Loader(source, T.Compose(transform), 1, masks=masks, color="gray", **options)
    return [(x[0, ..., 0], y[0]) for x, y in loader]


NEAREST = {"interpolation": "nearest"}


@pytest.mark.parametrize(
    "transform",
    [
        [T.RandomResizedCrop(16, **NEAREST), T.RandomHorizontalFlip(), T.RandomVerticalFlip()],
        [T.RandomHorizontalFlip(), T.RandomCrop(24, padding=8)],
        [T.Resize(50, **NEAREST), T.RandomCrop(58, 5, padding_mode="reflect"), T.CenterCrop(61)],
    ],
)
def test_a_mask_moves_as_its_image_does(transform):
    for image, mask in samples(transform, shuffle=True):
        assert mask.dtype == np.int64
        np.testing.assert_array_equal(mask, image)


@pytest.mark.parametrize("factor", [1, 3001])
def test_a_mask_is_warped_as_its_image_is(factor):
    for k in range(6):
        write(f"scaled/{k}.png", encode(labels_of(k).astype(np.uint16) * factor))
    loader = ct.Loader("images", T.TrivialAugmentWide(), 1, masks="scaled", color="gray")
    warps = 0
    for epoch in range(10):
        for k, (image, mask) in enumerate(loader):
            is_warp = any(
                word in str(loader.draws(k, epoch)) for word in ("Shear", "Translate", "Rotate")
            )
            expected = image[0, ..., 0] if is_warp else labels_of(k)
            np.testing.assert_array_equal(mask[0], expected.astype(np.int64) * factor)
            warps += is_warp
    assert warps > 10


def test_a_mask_is_sampled_nearest_and_gets_no_colour_or_fill():
    transform = [T.ColorJitter(0.9), T.Resize((20, 20)), T.RandomCrop(24, 2, fill=99)]
    for k, (_, mask) in enumerate(samples(transform)):
        expected = Image.fromarray(labels_of(k)).resize((20, 20), Image.NEAREST)
        np.testing.assert_array_equal(mask, np.pad(expected, 2))


def test_labels_over_255_are_kept():
    for k in range(6):
        write(f"wide/{k}.png", encode(labels_of(k).astype(np.uint16) * 3001))
    for image, mask in samples(
        [T.RandomCrop(28, 2), T.RandomHorizontalFlip(), T.CenterCrop(20)], masks="wide"
    ):
        np.testing.assert_array_equal(mask, image.astype(np.int64) * 3001)


def test_pairs_go_by_name():
    write(
        "m.tar",
        tar_bytes(
            {f"m/{k}.png": encode(labels_of(k)) for k in (5, 3, 1)}
            | {"m/00.x.png": encode(labels_of(0))}
        ),
    )
    with pytest.warns(ct.CalotypeWarning, match=r"left out: 3 \(images/0.bmp"):
        found = samples([], masks="m.tar")
    assert len(found) == 3
    listed = samples(
        [],
        [f"images/{k}.bmp" for k in (2, 0)],
        ct.Images([f"masks/{k}.png" for k in range(6)], labels=[0] * 6),
    )
    for image, mask in found + listed:
        np.testing.assert_array_equal(mask, image)


def test_frames_of_the_same_name_take_only_their_own_videos_masks():
    for k, video in enumerate(["bear", "car"]):
        write(f"frames/{video}/0.png", encode(labels_of(k)))
        write(f"cases/{video}/image/0.png", encode(labels_of(k)))
        write(f"cases/{video}/mask/0.png", encode(labels_of(k)))
    write("truth/bear/0.png", encode(labels_of(0)))
    with pytest.warns(ct.CalotypeWarning, match="1 \\(frames/car"):
        found = samples([], "frames", "truth")
    with pytest.raises(ValueError, match="no image has a mask"):
        samples([], "frames/car", "truth")
    found += samples([], "cases/*/image/0.png", "cases/*/mask/0.png")
    assert len(found) == 3
    for image, mask in found:
        np.testing.assert_array_equal(mask, image)


@pytest.mark.torch
def test_torchvisions_dict_of_fills_gives_the_padding_its_own_label():
    from torchvision import tv_tensors
    from torchvision.transforms import v2

    crop = v2.RandomCrop((34, 44), 2, fill={tv_tensors.Mask: 255, "others": 7})
    image, mask = next(iter(ct.Loader(["images/0.bmp"], crop, masks="masks")))
    np.testing.assert_array_equal(image[0, ..., 0], np.pad(labels_of(0), 2, constant_values=7))
    np.testing.assert_array_equal(mask[0], np.pad(labels_of(0), 2, constant_values=255))


def test_doubtful_pairs_are_refused():
    write("other/0_mask.png", encode(labels_of(0)))
    with pytest.raises(ValueError, match="no image has a mask"):
        samples([], masks="other")
    write("images/0.png", encode(labels_of(0)))
    with pytest.raises(ValueError, match="mask of both"):
        samples([])


def test_a_bad_image_or_mask_skips_the_pair():
    write("images/1.bmp", b"")
    write("masks/2.png", b"")
    write("masks/3.png", encode(labels_of(4)))
    with pytest.warns(ct.CalotypeWarning) as caught:
        ((images, masks, positions),) = ct.Loader(
            "images", T.CenterCrop(8), masks="masks", with_indices=True
        )
    assert positions.tolist() == [0, 4, 5]
    np.testing.assert_array_equal(masks, images[..., 0])
    assert "masks/3.png: the mask is 44x30, but its upright image is 43x30" in str(
        caught[2].message
    )


def test_prepared_masks_work_and_python_steps_that_may_move_pixels_do_not():
    images = ct.prep("images", "i.npy", size=16, filter="pil-nearest")
    masks = ct.prep("masks", "m.npy", recipe=images, color="index")
    for image, mask in samples([T.RandomCrop(9)], images, masks):
        np.testing.assert_array_equal(mask, image)
    with pytest.raises(ValueError, match="masks cannot follow"):
        samples([lambda image: image.rotate(9)])

"""Loader(masks=)."""

import io
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from archives import tar_bytes
from helpers import encode, exif_block, noise, write
from PIL import Image, ImageOps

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
        [T.Letterbox((50, 31), "pil-nearest", 9, 9), T.Pad((1, 2, 3, 4))],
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
    write("other/0_1.png", encode(labels_of(0)))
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


def write_pairs(image, mask, keys):
    """Returns the two lists of paths."""
    lists = [[form.format(key) for key in keys] for form in (image, mask)]
    for paths in lists:
        for k, path in enumerate(paths):
            write(path, encode(labels_of(k)))
    return lists


def assert_paired(source, masks, count):
    found = samples([], source, masks)
    assert len(found) == count
    for image, mask in found:
        np.testing.assert_array_equal(mask, image)


@pytest.mark.parametrize(
    ("image", "mask", "keys"),
    [
        ("a/car{}.jpg", "b/car{}_mask.png", [0, 1, 10]),
        ("train/{}.jpg", "train_masks/{}_mask.gif", ["0cdf5b_01", "0cdf5b_02", "fff9b3_01"]),
        ("JPEGImages/{}.jpg", "SegmentationClass/{}.png", ["2007_000032", "2007_000033"]),
        ("pets/{}.jpg", "annotations/trimaps/{}.png", ["pug_1", "pug_10", "shiba_inu_1"]),
        ("a/{}_sat.jpg", "b/{}_mask.png", [1, 11]),
        ("a/{}_img.jpg", "b/{}.png", ["x"]),
        ("a/{}.jpg", "b/{}-seg.png", ["cat", "cat-big", "cat_big"]),
    ],
    ids=["car", "Carvana", "VOC", "Pets", "DeepGlobe", "image", "nested"],
)
def test_the_layouts_of_known_datasets_are_paired(image, mask, keys):
    write_pairs(image, mask, keys)
    write(Path(mask).with_name("._hidden.png"), b"junk")
    write(Path(image).with_name("pug_1.mat"), b"MATLAB")
    assert_paired(Path(image).parent, Path(mask).parent, len(keys))


def test_images_and_masks_may_share_a_folder():
    write_pairs("d/car{}.jpg", "d/car{}_mask.png", range(3))
    assert_paired("d/*.jpg", "d/*_mask.png", 3)
    for masks in ("d", "d/*_mask.png"):
        with pytest.warns(ct.CalotypeWarning, match=r"left out: 3 \(d/car0_mask"):
            assert_paired("d", masks, 3)


@pytest.mark.parametrize("cities", [["aachen"], ["aachen", "bonn"]])
def test_cityscapes_kinds_of_mask_are_refused_with_a_pattern_that_works(cities):
    keys = [f"{city}/{city}_00000{k}_000019" for city in cities for k in range(2)]
    write_pairs("left/train/{}_leftImg8bit.png", "gt[1]/train/{}_gtFine_labelIds.png", keys)
    assert_paired("left/train", "gt[1]/train", len(keys))
    for key in keys:
        write(f"gt[1]/train/{key}_gtFine_color.png", encode(noise(4, 4, 3)))
        write(f"gt[1]/train/{key}_gtFine_instanceIds.png", encode(noise(4, 4)))
    with pytest.raises(ValueError, match=r"several kinds: 3 .*_gtFine_labelIds\.png") as caught:
        samples([], "left/train", "gt[1]/train")
    assert_paired("left/train", re.search('masks="(.*)"', str(caught.value))[1], len(keys))
    write("gt.tar", tar_bytes({str(k): k.read_bytes() for k in Path("gt[1]").rglob("*.png")}))
    with pytest.raises(ValueError, match=r"subset\(\) .* end in _gtFine_labelIds"):
        samples([], "left/train", "gt.tar")


@pytest.mark.parametrize(
    ("images", "masks"),
    [
        (["cat"], ["cat_big_mask", "dog_mask"]),
        (["0_left", "1_left"], ["0_right_mask", "1_right_mask"]),
        (["car"], ["car_1"]),
        (["car1"], ["car10_mask"]),
        (["x", "y"], ["p", "q"]),
    ],
)
def test_another_pictures_mask_is_not_taken(images, masks):
    for name in [f"a/{each}" for each in images] + [f"b/{each}" for each in masks]:
        write(f"{name}.png", encode(labels_of(0)))
    for given in (("a", "b"), (["a"], ["b"]), ("a/*.png", "b/*.png")):
        with pytest.raises(ValueError, match="no image has a mask"):
            samples([], *given)


def test_two_lists_are_paired_by_position_unless_their_names_disagree():
    images, masks = write_pairs("a/photo{}.png", "b/truth{}.png", [2, 10, 1])
    assert_paired(images, masks, 3)
    assert_paired(np.array(images), tuple(map(Path, masks)), 3)
    loader = pickle.loads(pickle.dumps(ct.Loader(images, None, 1, masks=masks)))
    np.testing.assert_array_equal(next(iter(loader))[1][0], labels_of(0))
    with pytest.raises(ValueError, match=r"pair a/photo2\.png with b/truth1\.png"):
        samples([], images, masks[::-1])
    with pytest.raises(ValueError, match="differ in length"):
        samples([], images, masks[1:])
    others = [write(f"c/{name}.png", encode(labels_of(k))) for k, name in enumerate("zyx")]
    assert_paired(images, others, 3)
    images, masks = write_pairs("{}/scan.png", "{}/truth.png", ["ann", "bob"])
    assert_paired(images, masks, 2)
    with pytest.raises(ValueError, match="order of the images"):
        samples([], images, masks[::-1])


@pytest.mark.parametrize(
    ("kind", "options"),
    [("JPEG", {}), ("WEBP", {}), ("AVIF", {}), ("TIFF", {"compression": "jpeg"})],
)
def test_a_lossy_mask_is_refused(kind, options):
    two_classes = (labels_of(0) > 9) * np.uint8(255)
    mask = write("lossy/0.jpg", encode(two_classes, kind, **options))
    for call in (
        lambda: ct.load(mask, color="index"),
        lambda: ct.prep(mask, "m.npy", color="index", strict=True),
        lambda: samples([], ["images/0.bmp"], "lossy", on_error="raise"),
    ):
        with pytest.raises(ct.BadDataError, match=r"0\.jpg: is a lossy"):
            call()
    exact = encode(two_classes, "WEBP", lossless=True)
    np.testing.assert_array_equal(ct.decode(exact, "index"), two_classes)


@pytest.mark.parametrize("width", [30, 40])
@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("prepares", [False, True])
def test_a_mask_is_never_turned_otherwise_than_its_image(prepares, orientation, width):
    def both(masks, no_exif=False):
        if not prepares:
            return samples([], "turned", masks, no_exif=no_exif)[0]
        options = {"size": 120, "filter": "pil-nearest", "no_exif": no_exif, "color": "index"}
        return samples([], *(ct.prep(k, f"{k}.npy", **options) for k in ("turned", masks)))[0]

    stored = noise(width, 30)
    tagged = encode(stored, exif=b"Exif\0\0" + exif_block(orientation, "<"))
    write("turned/0.png", tagged)
    write("tagged/0.png", tagged)
    write("stored/0.png", encode(stored))
    write(
        "upright/0.png", encode(np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(tagged)))))
    )
    np.testing.assert_array_equal(*both("tagged"))
    sides_tell = orientation >= 5 and width != 30
    if sides_tell:
        np.testing.assert_array_equal(*both("upright"))
    for masks in ["stored"] if sides_tell else ["stored", "upright"]:
        with pytest.raises(ValueError, match=rf"{masks}/0.png: .*turned/0.png.*no_exif=True"):
            both(masks)
    np.testing.assert_array_equal(*both("stored", no_exif=True))


def test_a_mask_with_an_orientation_of_its_own_is_refused():
    for name, orientation in (("a/0.png", 2), ("b/0.png", 3)):
        write(name, encode(labels_of(0), exif=b"Exif\0\0" + exif_block(orientation, "<")))
    for source in ("a", ["images/0.bmp"]):
        with pytest.raises(ValueError, match="no_exif"):
            samples([], source, "b")


@pytest.mark.torch
def test_fills_are_torchvisions():
    import torch
    from torchvision import tv_tensors
    from torchvision.transforms import v2

    picture = Image.open("images/0.bmp").convert("RGB")
    labels = tv_tensors.Mask(labels_of(0))
    by_type = {tv_tensors.Image: 1, torch.Tensor: 2, Image.Image: 3, tv_tensors.Mask: 4}
    for fill in (255, 7.9, by_type, {tv_tensors.Image: (1, 2, 3), "others": 9}):
        for before in ([], [v2.ToImage()], [v2.PILToTensor()]):
            if before and fill == 7.9:
                continue
            steps = v2.Compose([*before, v2.RandomCrop((34, 44), 2, fill=fill), v2.ToImage()])
            image, mask = next(iter(ct.Loader(["images/0.bmp"], steps, masks="masks")))
            theirs = steps(picture, labels)
            assert torch.equal(image[0], theirs[0])
            assert torch.equal(mask[0], theirs[1].long())


@pytest.mark.torch
@pytest.mark.parametrize("fill", [0.5, 1, (0.1, 0.2, 0.3)])
def test_a_fill_of_floats_is_not_rounded(fill):
    import torch
    from torchvision import transforms as v1
    from torchvision.transforms import v2

    for library in (v2,) if isinstance(fill, tuple) else (v1, v2):
        steps = v1.Compose([v1.ToTensor(), library.RandomCrop((34, 44), 2, fill=fill)])
        loader = ct.Loader(["images/0.bmp"], steps)
        assert "RandomCrop: Python" in repr(loader)
        image = next(iter(loader))[0][0]
        assert torch.equal(image, steps(Image.open("images/0.bmp").convert("RGB")))


@pytest.mark.torch
@pytest.mark.parametrize("factor", [1, 3001])
def test_v2s_warps_fill_a_mask_as_they_fill_its_image(factor):
    from torchvision import tv_tensors
    from torchvision.transforms import v2

    write("scaled/0.png", encode(labels_of(0).astype(np.uint16) * factor))
    for fill, label in ((99, 99), ({tv_tensors.Mask: 255, "others": 99}, 255)):
        loader = ct.Loader(["images/0.bmp"], v2.RandAugment(1, fill=fill), masks="scaled", seed=0)
        filled = 0
        for epoch in range(40):
            image, mask = (np.asarray(each[0]) for each in next(iter(loader)))
            if re.search("Shear|Translate|Rotate", str(loader.draws(0, epoch))):
                gray = image[..., 0].astype(np.int64)
                np.testing.assert_array_equal(mask, np.where(gray == 99, label, gray * factor))
                filled += (gray == 99).any()
        assert filled > 0

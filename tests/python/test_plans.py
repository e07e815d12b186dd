"""A recipe, a list of transforms and a plan that is made by hand all go through one executor."""

import random

import numpy as np
import pytest
from helpers import encode, noise, pillow_resize, write
from PIL import Image, ImageEnhance, ImageOps

import calotype as ct
from calotype import _core
from calotype import transforms as T

SIZES = [(40, 23), (9, 31), (1, 50), (24, 16), (300, 7)]


def write_pictures(depth):
    for k, (width, height) in enumerate(SIZES):
        pixels = noise(width, height, 3, seed=k)
        write(f"in/a/{k}.png", encode(pixels if depth == 8 else pixels[..., 0] * np.uint16(251)))


def only_batch(source, steps, **options):
    loader = ct.Loader(source, steps, len(SIZES), **options)
    assert "Python" not in repr(loader)
    ((images, _),) = loader
    return images


@pytest.mark.parametrize("filter", ["linear", "area", "pil-bicubic"])
@pytest.mark.parametrize(
    ("depth", "color", "pad_value"),
    [(8, "rgb", 114), (8, "rgb", (1, 2, 3)), (16, "gray", 200), (16, "rgb", 0)],
)
def test_letterbox_gives_the_rows_of_prep(depth, color, pad_value, filter):
    write_pictures(depth)
    options = {"depth": depth, "color": color}
    padding = {"pad_color" if isinstance(pad_value, tuple) else "pad_value": pad_value}
    rows = ct.prep("in", "a.npy", size=(24, 16), fit="pad", filter=filter, **padding, **options)
    batch = only_batch("in", T.Letterbox((16, 24), filter, pad_value), **options)
    np.testing.assert_array_equal(batch, rows.images.reshape(batch.shape), strict=True)


def test_letterbox_called_on_an_image_centres_it():
    picture = noise(20, 10, 3)
    boxed = np.array(T.Letterbox(10, pad_value=7)(Image.fromarray(picture)))
    expected = np.pad(ct.resize(picture, (10, 5)), [(2, 3), (0, 0), (0, 0)], constant_values=7)
    np.testing.assert_array_equal(boxed, expected)


def test_letterbox_pads_with_any_level_that_the_samples_can_hold():
    write_pictures(16)
    assert only_batch("in", T.Letterbox(8, pad_value=40_000), depth=16)[0, 0, 0, 0] == 40_000
    write_pictures(8)
    with pytest.raises(ValueError, match=r"pad_value.*255"):
        ct.Loader("in", T.Letterbox(8, pad_value=256))
    with pytest.raises(ValueError, match="pad_value"):
        T.Letterbox(8, pad_value=-1)


@pytest.mark.parametrize(
    "options", [{"color": "gray"}, {"color": "rgb", "layout": "chw"}, {"color": "bgr"}]
)
def test_a_loader_takes_a_dataset_of_sixteen_bits(options):
    write_pictures(16)
    data = ct.prep("in", "a.npy", size=(12, 10), depth=16, **options)
    gray = ct.prep("in", "gray.npy", size=(12, 10), depth=16).images
    assert gray.max() > 255
    padded = np.pad(gray[:, :, ::-1], [(0, 0), (2, 2), (1, 1)])
    steps = [T.RandomHorizontalFlip(1), T.Pad((1, 2))]
    np.testing.assert_array_equal(only_batch(data, steps), np.stack([padded] * 3, 3), strict=True)
    floats = only_batch(data, [*steps, T.ToTensor()], color="gray")
    np.testing.assert_array_equal(floats[:, 0], padded / np.float32(65535), strict=True)


def test_a_loader_refuses_a_dataset_whose_samples_would_be_nearly_black():
    write_pictures(8)
    with pytest.raises(ValueError, match="8-bit"):
        ct.Loader(ct.prep("in", "a.npy", size=4, color="rgb"), depth=16)
    widened = ct.prep("in", "b.npy", size=4, color="rgb", depth=16)
    with pytest.raises(ct.BadDataError, match=r"0\.png.*8-bit"):
        list(ct.Loader(widened, T.ToTensor(), on_error="raise"))


def test_a_mask_of_bytes_is_padded_with_a_larger_label():
    write("in/0.png", encode(noise(8, 4, 3)))
    write("masks/0.png", encode(np.full((4, 8), 7, np.uint8)))
    ((_, masks),) = ct.Loader("in", T.Letterbox(8, mask_fill=300), masks="masks")
    assert masks[0, :, 0].tolist() == [300, 300, 7, 7, 7, 7, 300, 300]


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "BMP", "TIFF", "WEBP", "PPM", "GIF"])
def test_grayscale_has_pillows_weights_in_every_format(kind):
    path = write(f"in/0.{kind.lower()}", encode(noise(120, 100, 3), kind))
    expected = np.array(Image.open(path).convert("RGB").convert("L"))
    np.testing.assert_array_equal(only_batch("in", T.Grayscale())[0, ..., 0], expected)


@pytest.mark.parametrize(
    "wrong", [{"size": 8.5}, {"filter": T.InterpolationMode.BILINEAR}, {"pad_value": (1, 2)}]
)
def test_letterbox_names_a_wrong_argument(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        T.Letterbox(**{"size": 8} | wrong)


@pytest.mark.torch
def test_torchvisions_pad_leaves_the_released_draws_and_our_steps_keep_a_tensor():
    import torch
    from torchvision.transforms import v2

    paths = [write("0.png", encode(noise(16, 16, 3)))] * 8
    with pytest.warns(ct.CalotypeWarning):
        sometimes = ct.Loader(paths, [v2.RandomApply([v2.Pad(2)])], 1, seed=0)
    assert [x.shape[1] for x, _ in sometimes] == [16, 20, 20, 16, 16, 16, 20, 16]
    assert torch.is_tensor(T.Letterbox(8)(torch.zeros(3, 4, 5, dtype=torch.uint8)))


def add_any_step(plan, image, chance):
    """Adds a step to the plan, and returns what Pillow makes of it."""
    width, height = chance.randint(1, 60), chance.randint(1, 60)
    factor = chance.randint(0, 20) / 10
    match chance.randrange(7):
        case 0:
            left, top = chance.randint(-5, image.width - 1), chance.randint(-5, image.height - 1)
            plan.crop(left, top, width, height, (0, 0, 0))
            return image.crop((left, top, left + width, top + height))
        case 1:
            plan.resize(width, height, "pil-bicubic")
            return pillow_resize(image, (width, height), Image.BICUBIC)
        case 2:
            plan.mirror()
            return ImageOps.mirror(image)
        case 3:
            plan.turn_upside_down()
            return ImageOps.flip(image)
        case 4:
            matrix = [chance.uniform(-1, 1) for _ in range(6)]
            plan.warp(matrix, "bilinear", (9, 9, 9))
            fill = (9,) * len(image.mode)
            return image.transform(image.size, Image.AFFINE, matrix, Image.BILINEAR, fillcolor=fill)
        case 5:
            plan.make_gray(plan.channels())
            return image.convert("L").convert(image.mode)
    plan.change_color("contrast", factor)
    return ImageEnhance.Contrast(image).enhance(factor)


@pytest.mark.parametrize("channels", [1, 3])
def test_a_plan_made_step_by_step_gives_pillows_pixels(channels):
    chance = random.Random(channels)
    for seed in range(60):
        pixels = noise(37, 29, 3, seed=seed)[..., :channels].copy()
        plan, image = _core.Plan(*pixels.shape), Image.fromarray(pixels.squeeze())
        for _ in range(5):
            before, was = plan.copy(), image
            image = add_any_step(plan, image, chance)
            assert plan.size() == image.size
            np.testing.assert_array_equal(plan.run(pixels).numpy(), np.atleast_3d(image))
            np.testing.assert_array_equal(before.run(pixels).numpy(), np.atleast_3d(was))


def test_a_plan_refuses_a_picture_of_another_size():
    with pytest.raises(ValueError, match=r"\(4, 5, 3\)"):
        _core.Plan(5, 4, 3).run(noise(5, 4, 3))

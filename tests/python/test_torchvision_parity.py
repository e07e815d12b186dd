"""The loader's pixels and draws, against the real torchvision on PIL images."""

import math
import random
import warnings

import numpy as np
import pytest
from helpers import encode, exif_block, noise, write
from PIL import Image, ImageOps

import calotype as ct

pytestmark = [pytest.mark.torch, pytest.mark.filterwarnings("ignore:The transform `ToTensor")]

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@pytest.fixture(scope="module", autouse=True)
def with_torch():
    global torch, v1, v2
    import torch
    from torchvision import transforms as v1
    from torchvision.transforms import v2


def photo(width, height, seed):
    """Smooth, with grain, and short of the full range, so that every operation changes it."""
    smooth = Image.fromarray(noise(5, 4, 3, seed=seed)).resize((width, height), Image.BICUBIC)
    return Image.fromarray(np.asarray(smooth) // 4 * 3 + noise(width, height, 3, seed=seed) // 8)


@pytest.fixture
def images():
    exif = b"Exif\0\0" + exif_block(6, "<")
    files = {
        "444.jpg": encode(photo(150, 110, 0), "JPEG", subsampling=0),
        "420.jpg": encode(photo(101, 163, 1), "JPEG", subsampling=2),
        "turned.jpg": encode(photo(130, 90, 2), "JPEG", subsampling=1, exif=exif),
        "gray.jpg": encode(photo(90, 70, 3).convert("L"), "JPEG"),
        "cmyk.jpg": encode(photo(60, 80, 4).convert("CMYK"), "JPEG"),
        "palette.png": encode(photo(70, 50, 5).convert("P")),
        "alpha.png": encode(noise(45, 45, 4)),
        "flat.png": encode(np.full((33, 40, 3), 77, np.uint8)),
        "one.png": encode(noise(1, 1, 3)),
        "tiny.png": encode(noise(3, 2, 3)),
        "thin.png": encode(noise(2, 260, 3)),
    }
    for name, data in files.items():
        write(f"in/a/{name}", data)
    return ct.Images("in")


def real_magnitude(step, image, operation):
    """From torchvision's own table, with the sign that was drawn."""
    bins, name = step.num_magnitude_bins, operation["name"]
    if isinstance(step, v2.Transform):
        table = step._AUGMENTATION_SPACE[name][0](bins, image.height, image.width)
    else:
        size = [image.size[::-1]] if isinstance(step, v1.RandAugment) else []
        table = step._augmentation_space(bins, *size)[name][0]
    if table is None or table.ndim == 0:
        return 0.0
    return math.copysign(float(table[operation["bin"]]), operation["magnitude"])


def replay(step, draws, image, monkeypatch):
    """Calls the real transform, and makes it draw what the loader drew."""
    kind, is_v2 = type(step).__name__, isinstance(step, v2.Transform)
    box = [draws.get(key) for key in ("top", "left", "height", "width")]
    if draws.get("applied") is False:
        return image
    if kind == "RandomApply":
        for inner, drawn in zip(step.transforms, draws["transforms"], strict=True):
            image = replay(inner, drawn, image, monkeypatch)
        return image
    if kind in ("RandAugment", "TrivialAugmentWide"):
        assert len(draws["operations"]) == getattr(step, "num_ops", 1)
        apply = step._apply_image_or_video_transform if is_v2 else v1.autoaugment._apply_op
        for operation in draws["operations"]:
            magnitude = real_magnitude(step, image, operation)
            assert magnitude == operation["magnitude"]
            fill = step._fill if is_v2 else step.fill
            image = apply(image, operation["name"], magnitude, step.interpolation, fill)
        return image
    if kind == "RandomErasing":
        value = torch.tensor(step.value, dtype=torch.float32).reshape(-1, 1, 1)
        return v1.functional.erase(image, *box, value)
    with monkeypatch.context() as patch:
        if "applied" in draws:
            patch.setattr(step, "p", 1.0)
        elif kind == "ColorJitter":
            names = ("brightness", "contrast", "saturation", "hue")
            factors = {f"{name}_factor": draws[name] for name in names}
            if is_v2:
                patch.setattr(step, "make_params", lambda _: {"fn_idx": draws["order"], **factors})
            else:
                patch.setattr(step, "get_params", lambda *_: (draws["order"], *factors.values()))
        elif draws and is_v2:
            drawn = step.make_params([image]) | draws
            patch.setattr(step, "make_params", lambda _: drawn)
        elif draws:
            patch.setattr(step, "get_params", lambda *_: box)
        return step(image)


def random_picture_step(T, chance, depth=0):
    def size():
        return chance.choice(
            [chance.randint(1, 70), (chance.randint(1, 70), chance.randint(1, 70))]
        )

    modes = v1.InterpolationMode
    any_filter = chance.choice([modes.BILINEAR] * 3 + list(modes))
    fill = chance.choice([0, 200, (10, 130, 255)])
    warps = {"interpolation": chance.choice([modes.NEAREST, modes.BILINEAR]), "fill": fill}
    makers = [
        lambda: T.RandomResizedCrop(size(), interpolation=any_filter),
        lambda: T.RandomResizedCrop(size(), (0.5, 2), (0.3, 1.1), any_filter),
        lambda: T.Resize(size(), any_filter),
        lambda: T.CenterCrop(size()),
        lambda: T.RandomCrop(
            size(),
            chance.choice([None, 4, (3, 50), (1, 2, 3, 4)]),
            pad_if_needed=True,
            fill=fill,
            padding_mode=chance.choice(["constant", "edge", "reflect", "symmetric"]),
        ),
        T.RandomHorizontalFlip,
        T.RandomVerticalFlip,
        lambda: T.Grayscale(3),
        lambda: T.RandomGrayscale(0.4),
        lambda: T.ColorJitter(*(chance.choice([0, x]) for x in (0.8, 1.5, (0.2, 3), 0.5))),
        lambda: T.RandAugment(
            chance.randint(0, 4), chance.randint(0, 9), chance.choice([10, 31]), **warps
        ),
        lambda: T.TrivialAugmentWide(**warps),
    ]
    if depth == 0:
        margins = chance.choice([4, (3, 50), (1, 2, 3, 4)])
        mode = chance.choice(["constant", "edge", "reflect", "symmetric"])
        makers.append(lambda: T.Pad(margins, fill, mode))
    if depth < 2:
        inner = range(chance.randint(1, 2))
        makers.append(
            lambda: T.RandomApply([random_picture_step(T, chance, depth + 1) for _ in inner], 0.6)
        )
    return chance.choice(makers)()


def random_ending(T, chance):
    normalize = T.Normalize(MEAN, STD)
    erase = T.RandomErasing(0.7, value=chance.choice([0, 0.5, (0.1, 0.2, 0.3)]))
    endings = [
        [],
        [T.PILToTensor()],
        [T.ToTensor()],
        [T.ToTensor(), normalize, erase],
        [T.ToTensor(), T.RandomCrop(9, 5, True), erase, normalize],
        [T.ToTensor(), normalize, T.RandomHorizontalFlip(), T.Normalize([0.1], [3])],
    ]
    if T is v2:
        endings += [
            [T.ToImage(), T.ToDtype(dtype, scale), normalize, T.ToPureTensor()]
            for dtype, scale in [(torch.float32, True), (torch.float32, False), (torch.half, True)]
        ]
        endings.append([T.ToImage(), T.RandomErasing(value=99), T.ToDtype(torch.float32, True)])
    return chance.choice(endings)


def assert_as_torchvision(images, steps, monkeypatch, color="rgb", epochs=1, reference=None):
    with warnings.catch_warnings():
        warnings.simplefilter("error", ct.CalotypeWarning)
        loader = ct.Loader(images, v1.Compose(steps), 1, color=color, with_indices=True)
    for epoch in range(epochs):
        batches = list(loader)
        assert len(batches) == len(images)
        for ours, _, (index,) in batches:
            path = images.paths[index]
            theirs = ImageOps.exif_transpose(Image.open(path)).convert(
                "L" if color == "gray" else "RGB"
            )
            draws = loader.draws(index, epoch)
            for step, drawn in reference or zip(steps, draws, strict=True):
                theirs = replay(step, drawn, theirs, monkeypatch)
            theirs = theirs.numpy() if torch.is_tensor(theirs) else np.atleast_3d(theirs)
            where = f"{path}\n{steps}\n{draws}"
            np.testing.assert_array_equal(ours[0].numpy(), theirs, where, strict=True)


@pytest.mark.parametrize("version", ["v1", "v2"])
@pytest.mark.parametrize("seed", range(4))
def test_random_pipelines(images, version, seed, monkeypatch):
    T, chance = {"v1": v1, "v2": v2}[version], random.Random(f"{version} {seed}")
    for _ in range(40):
        steps = [random_picture_step(T, chance) for _ in range(chance.randint(1, 4))]
        assert_as_torchvision(images, steps + random_ending(T, chance), monkeypatch)


@pytest.mark.parametrize("version", ["v1", "v2"])
@pytest.mark.parametrize("color", ["rgb", "gray"])
def test_every_operation_at_many_magnitudes(images, version, color, monkeypatch):
    T = {"v1": v1, "v2": v2}[version]
    for mode in (v1.InterpolationMode.NEAREST, v1.InterpolationMode.BILINEAR):
        steps = [T.TrivialAugmentWide(interpolation=mode), T.ColorJitter(0.5, 0.5, 0.5, 0.2)]
        assert_as_torchvision(images, steps, monkeypatch, color, epochs=25)


def test_gray_with_one_channel_and_a_largest_size(images, monkeypatch):
    steps = [v2.Resize(30, max_size=41), v2.Grayscale(), v2.RandAugment(), v2.ToTensor()]
    not_thin = images.subset([k for k, path in enumerate(images.paths) if "thin" not in path])
    assert_as_torchvision(not_thin, [*steps, v2.Normalize([0.4], [0.3])], monkeypatch)
    assert_as_torchvision(not_thin, [v2.Resize(None, max_size=37)], monkeypatch)


def test_a_picture_too_long_for_pillows_fixed_point(monkeypatch):
    write("long/a.png", encode(noise(33_000, 5, 3)))
    assert_as_torchvision(ct.Images("long"), [v1.RandAugment(8, 1)], monkeypatch, epochs=3)


def test_v2_on_a_tensor_gives_the_pixels_of_a_pil_image_and_says_so(images):
    picture = [v2.Resize((40, 50)), v2.ColorJitter((1.3, 1.3))]
    ending = [v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]
    early = ct.Loader(images, v2.Compose([v2.ToImage(), *picture, *ending]))
    late = ct.Loader(images, v2.Compose([*picture, v2.ToImage(), *ending]))
    assert torch.equal(next(iter(early))[0], next(iter(late))[0])
    assert "Resize: native, with the pixels of a PIL image" in repr(early)
    assert "PIL" not in repr(late)


def test_it_replaces_image_folder_in_a_data_loader(images):
    from torchvision.datasets import ImageFolder

    write("in/b/a.png", encode(noise(50, 60, 3)))
    steps = v1.Compose([v1.Resize(36), v1.CenterCrop(32), v1.ToTensor(), v1.Normalize(MEAN, STD)])
    folder, ours = ImageFolder("in", steps), ct.Images("in", steps, no_exif=True)
    assert (ours.targets, ours.class_to_idx) == (folder.targets, folder.class_to_idx)
    expected = list(torch.utils.data.DataLoader(folder, 5))
    in_workers = torch.utils.data.DataLoader(ours, 5, num_workers=1)
    for loader in (ct.Loader("in", steps, 5, no_exif=True), in_workers):
        torch.testing.assert_close(list(map(list, loader)), expected, rtol=0, atol=0)


def largest_gap(ours, theirs):
    """Between the two cumulative distributions."""
    ours, theirs = np.sort(ours), np.sort(theirs)
    at = np.concatenate([ours, theirs])
    shares = [np.searchsorted(side, at, "right") / len(side) for side in (ours, theirs)]
    return abs(shares[0] - shares[1]).max()


def test_the_draws_have_torchvisions_distributions():
    write("one/a.png", encode(noise(50, 37, 3)))
    crop, jitter = v1.RandomResizedCrop(60), v1.ColorJitter(0.4, 0.3, 0.2, 0.1)
    steps = [crop, v1.RandomCrop((40, 50)), jitter, v1.ToTensor(), v1.RandomErasing(1)]
    loader, count = ct.Loader("one", steps), 3000
    ours = [loader.draws(0, epoch) for epoch in range(count)]
    torch.manual_seed(0)
    box, cropped = ("top", "left", "height", "width"), torch.zeros(3, 40, 50)
    for k, names, draw in [
        (0, box, lambda: crop.get_params(torch.zeros(3, 37, 50), crop.scale, crop.ratio)),
        (1, box, lambda: steps[1].get_params(torch.zeros(3, 60, 60), (40, 50))),
        (
            2,
            ("brightness", "contrast", "saturation", "hue"),
            lambda: jitter.get_params(
                jitter.brightness, jitter.contrast, jitter.saturation, jitter.hue
            )[1:],
        ),
        (4, box, lambda: steps[4].get_params(cropped, steps[4].scale, steps[4].ratio, [0.0])[:4]),
    ]:
        for name, theirs in zip(names, np.transpose([draw() for _ in range(count)]), strict=True):
            # Equal distributions pass this limit once in 100,000 times.
            assert largest_gap([each[k][name] for each in ours], theirs) < 0.064, (k, name)
    assert len({tuple(each[2]["order"]) for each in ours}) == 24


class Darker:
    def __call__(self, image):
        assert isinstance(image, Image.Image)
        return image.point(lambda value: value // 2)


def test_other_steps_run_in_python_on_what_they_expect(images):
    class OwnCrop(v1.CenterCrop):
        pass

    steps = [v1.Resize((40, 44)), Darker(), v1.Resize(30), OwnCrop(20), v1.ToTensor()]
    steps += [v1.Resize(12), v1.Normalize(MEAN, STD), v1.GaussianBlur(3, 1)]
    loader = ct.Loader(images, v1.Compose(steps), no_exif=True)
    assert "OwnCrop: Python, because it is a subclass" in repr(loader)
    native = [line.endswith("native") for line in repr(loader).splitlines()[1:]]
    assert native == [True, False, True, False, True, False, False, False]
    expected = [v1.Compose(steps)(Image.open(path).convert("RGB")) for path in images.paths]
    ((ours, labels),) = loader
    assert torch.equal(ours, torch.stack(expected))
    assert labels.dtype == torch.int64


def test_a_random_python_step_repeats_and_leaves_the_global_generator_alone(images):
    steps = v2.Compose([v2.Resize((20, 20)), v2.ToImage(), v2.RandomRotation(90)])
    first, second = (ct.Loader(images, steps, size) for size in (3, 64))
    state = torch.get_rng_state()
    epoch = torch.cat([batch for batch, _ in first])
    assert torch.equal(state, torch.get_rng_state())
    assert torch.equal(epoch, next(iter(second))[0])
    assert not torch.equal(epoch, torch.cat([batch for batch, _ in first]))


def test_the_pipelines_of_pretrained_models(images):
    import timm
    from torchvision.models import ResNet18_Weights

    photos = images.subset([0, 1, 3])
    weights = ResNet18_Weights.DEFAULT.transforms()
    sequence = torch.nn.Sequential(v2.Resize((9, 9)), v2.PILToTensor())
    for transform in (weights, sequence, timm.data.create_transform(32)):
        loader = ct.Loader(photos, transform)
        expected = [transform(Image.open(path).convert("RGB")) for path in photos.paths]
        assert torch.equal(next(iter(loader))[0], torch.stack(expected))
        assert ("Python" not in repr(loader)) == (transform in (weights, sequence))


def test_a_distributed_sampler_follows_the_epochs_and_is_not_split_again(images):
    def loader():
        sampler = torch.utils.data.DistributedSampler(images, 2, 1)
        options = {"sampler": sampler, "rank": 1, "world_size": 2, "with_indices": True}
        return ct.Loader(images, v1.Resize((4, 4)), 2, **options)

    first, resumed = loader(), loader()
    epoch = [indices.tolist() for _, _, indices in first]
    batches = iter(first)
    later = [next(batches)[2].tolist()]
    resumed.load_state_dict(first.state_dict())
    later += [indices.tolist() for _, _, indices in batches]
    assert (len(epoch), later != epoch) == (3, True)
    assert [indices.tolist() for _, _, indices in resumed] == later[1:]

"""ct.native's copies, against the real torchvision and timm under the same seeds."""

import collections
import functools
import io
import pickle
import random
import threading
import types

import numpy as np
import pytest
from helpers import ROOT, encode, noise, write
from PIL import Image, ImageEnhance

import calotype as ct
from calotype._recording.functions import swaps_in
from calotype._recording.picture import Picture

pytestmark = [pytest.mark.torch, pytest.mark.filterwarnings("ignore:The transform `ToTensor")]


@pytest.fixture(scope="module", autouse=True)
def with_torch():
    global torch, v1, v2, recipes
    import torch
    from torchvision import transforms as v1
    from torchvision.transforms import v2

    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "bench")
        import published_recipes as recipes

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def photo(width, height, seed, mode="RGB"):
    smooth = Image.fromarray(noise(5, 4, 3, seed=seed)).resize((width, height), Image.BICUBIC)
    grainy = np.asarray(smooth) // 4 * 3 + noise(width, height, 3, seed=seed) // 8
    return encode(Image.fromarray(grainy).convert(mode), "JPEG")


FILES = [photo(150, 110, 0), photo(101, 163, 1), photo(90, 70, 2, "L")]


def pillows(data):
    return Image.open(io.BytesIO(data)).convert("RGB")


def outcome(transform, image, seed):
    recipes.seed_all(seed)
    arrays = recipes.arrays_in(transform(image))
    return arrays, (random.random(), np.random.rand(), torch.rand(1).item())


def assert_alike(transform, seeds, fast=None, opened=ct.open, plain=pillows):
    fast = fast or ct.native(transform)
    for seed in seeds:
        data = FILES[seed % len(FILES)]
        theirs, their_draws = outcome(transform, plain(data), seed)
        ours, our_draws = outcome(fast, opened(data), seed)
        assert our_draws == their_draws
        for a, b in zip(ours, theirs, strict=True):
            assert type(a) == type(b)  # noqa: E721
            if torch.is_tensor(b):
                assert (a.dtype, a.squeeze().stride()) == (b.dtype, b.squeeze().stride())
            assert np.array_equal(a, b), f"{fast}\nseed {seed}"


NAMES = [
    *("torchvision's preset", "v2 segmentation", "v2 detection", "timm's default", "DeiT"),
    *("DeiT III", "MAE", "DINO", "MoCo v3", "open_clip", "diffusers", "DiT"),
]


@pytest.mark.parametrize("name", NAMES)
def test_a_published_recipe_is_the_same_and_never_hands_pillow_its_pixels(name, monkeypatch):
    assert list(recipes.RECIPES) == NAMES
    transform = recipes.RECIPES[name]()
    fast = pickle.loads(pickle.dumps(ct.native(transform)))
    assert_alike(transform, range(3), fast, opened=pillows)
    if name != "v2 detection":
        # Its permutation of the channels is torchvision's own.
        monkeypatch.setattr(Picture, "im", property(lambda _: pytest.fail("Pillow took over")))
    assert_alike(transform, range(15), fast)


@pytest.mark.long
@pytest.mark.parametrize("name", NAMES)
def test_a_published_recipe_over_hundreds_of_seeds(name):
    assert_alike(recipes.RECIPES[name](), range(15, 315))


def other_steps(T):
    modes = v1.InterpolationMode
    return [
        *(T.ColorJitter(0.9, 0.9, 0.9, 0.5), T.Grayscale(), T.RandomGrayscale(0.7)),
        *(T.RandomAutocontrast(), T.RandomEqualize(), T.RandomAdjustSharpness(1.8)),
        *(T.RandomInvert(), T.RandomPosterize(3), T.RandomSolarize(99), T.GaussianBlur(3)),
        *(T.Pad((1, 2), 9), T.Pad(3, padding_mode="reflect"), T.CenterCrop(120), T.FiveCrop(20)),
        T.RandomCrop(120, 3, pad_if_needed=True, fill=200),
        *(T.RandomRotation(40, modes.BICUBIC), T.RandomRotation(40, expand=True, fill=3)),
        *(T.RandomAffine(20, (0.1, 0.2), (0.5, 2), 9), T.RandomAffine(0, (0.2, 0.2), (0.5, 2))),
        *(T.RandomPerspective(), T.RandAugment(3, interpolation=modes.BICUBIC), T.AutoAugment()),
        T.Compose([T.ToTensor(), T.Normalize([0.4], [0.3]), T.RandomErasing(value="random")]),
        T.Compose([T.PILToTensor(), T.ConvertImageDtype(torch.half), T.Normalize([0.4], [0.3])]),
        T.Compose([T.PILToTensor(), T.ConvertImageDtype(torch.double), T.Resize(20)]),
        T.ToTensor(),
    ]


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_other_steps_on_every_kind_of_image(version):
    def gray(data):
        return pillows(data).convert("L")

    for step in other_steps({"v1": v1, "v2": v2}[version]):
        assert_alike(step, range(6))
        assert_alike(step, range(3), opened=gray, plain=gray)
    for step in (v1.ColorJitter(0.5, 0.5), v2.ColorJitter(0.5, 0.5), v2.ToDtype(torch.half, True)):
        as_tensor = lambda data: v1.PILToTensor()(pillows(data))  # noqa: E731
        assert_alike(step, range(2), opened=as_tensor, plain=as_tensor)


class Holder:
    def __init__(self, inner):
        self.config = types.SimpleNamespace(by_name={"a": (functools.partial(inner),)})
        self.lock, self.module, self.itself = threading.Lock(), np, self
        self.draws = [random.uniform, np.random.uniform]
        self.own = random.Random(1)
        self.run = self.first

    def first(self, image):
        return self.config.by_name["a"][0](image)

    def __call__(self, image):
        drawn = [draw(0, 1) for draw in (*self.draws, self.own.uniform)]
        return self.run(image), np.array(drawn)


def test_steps_are_found_wherever_they_are_held_and_the_original_stays():
    jitter = v1.ColorJitter(0.5, hue=0.2)
    transform = Holder(lambda image: jitter(image))
    fast = ct.native(transform)
    assert_alike(transform, range(3), fast)
    assert isinstance(fast, Holder)
    assert fast(ct.open(FILES[0]))[0].is_recording
    assert "ColorJitter: native" in repr(fast)
    assert type(transform(ct.open(FILES[0]))[0]) is Image.Image
    assert ct.native(ct.native(jitter))(ct.open(FILES[0])).is_recording
    assert ct.native(functools.partial(v1.functional.adjust_hue, hue_factor=0.1))(
        pillows(FILES[0])
    ).is_recording


class Scheduled:
    """It follows objects that the program goes on changing."""

    def __init__(self, generator, config, sentinel):
        self.generator, self.config, self.choice = generator, config, sentinel
        self.jitter, self.level, self.own = v1.ColorJitter(0.5), 0, random.Random(3)
        self.reads_level = lambda: self.level
        self.reads_default = lambda me=self: me.level
        self.draw, self.counts = self.own.random, torch.zeros(1).share_memory_()

    def __call__(self, image):
        drawn = torch.rand(1, generator=self.generator).item(), self.draw(), self.own.random()
        levels = self.reads_level(), self.reads_default(), self.config.size, self.counts.item()
        return self.jitter(image), np.array([*drawn, *levels])


class Slotted(Scheduled):
    __slots__ = ("jitter", "level", "own")


@pytest.mark.parametrize("kind", [Scheduled, Slotted])
def test_the_copy_follows_what_the_program_holds_and_owns_the_rest(kind):
    generator, sentinel = torch.Generator(), object()
    config = types.SimpleNamespace(size=1, other=v1.ColorJitter())
    transform = kind(generator, config, sentinel)
    fast = ct.native(transform)
    config.size, transform.counts[0] = 2, 7
    results = []
    for each in (fast, transform):
        generator.manual_seed(5)
        each.level = 4
        results.append(each(ct.open(FILES[0])))
        each.level = 0
    (image, ours), (_, theirs) = results
    assert image.is_recording
    assert ours.tolist() == theirs.tolist()
    assert fast.choice is sentinel


def test_a_step_with_a_finaliser_is_not_copied():
    class Closing:
        def __call__(self, _):
            return self.level

        def __del__(self):
            closed.append(self.level)

    closed, fast = [], ct.native(Closing())
    fast.level = 3
    assert (fast(None), closed) == (3, [])


def test_a_closure_sees_its_other_variables_change():
    jitter, side = v1.ColorJitter(0.5), 8
    fast = ct.native(lambda image: jitter(image.resize((side, side))))
    side = 9
    assert fast(ct.open(FILES[0])).is_recording
    assert fast(ct.open(FILES[0])).size == (9, 9)


def test_a_users_code_may_compare_and_register_steps():
    registry = []

    class Registered:
        def __init_subclass__(cls):
            registry.append(cls)

    class Chooser(Registered):
        def __init__(self):
            self.function, self.step = v1.functional.adjust_hue, v1.ColorJitter(0.5)
            self.weights = {self.step: 3}

        def __call__(self):
            is_known = type(self.step) in {v1.ColorJitter}
            return self.function is v1.functional.adjust_hue, is_known, self.weights[self.step]

    assert ct.native(Chooser())() == (True, True, 3)
    assert registry == [Chooser]
    by_name = ct.native(v1.functional.adjust_hue)(img=pillows(FILES[0]), hue_factor=0.1)
    assert by_name == v1.functional.adjust_hue(pillows(FILES[0]), 0.1)
    assert_alike(v1.Compose(torch.nn.ModuleList([v1.Resize(9), v1.Pad(1)])), [0])
    image = pillows(FILES[0])
    assert ct.native(v1.Resize(image.size[::-1]))(image) is image


def test_changing_the_copy_takes_effect():
    transform = v1.Compose([v1.ToTensor(), v1.Normalize([0.5], [0.5])])
    fast = ct.native(transform)
    assert_alike(transform, [0], fast)
    for each in (transform, fast):
        each.transforms[1].mean[0] = 0.1
        each.transforms.insert(0, v1.Resize(9))
    assert_alike(transform, [0], fast)


def test_printing_says_how_each_step_runs():
    steps = [v1.RandomResizedCrop(8), v1.RandomHorizontalFlip(), recipes.blurred]
    steps += [v1.RandomPerspective(), *recipes.to_floats(), v1.Resize(4)]
    assert repr(ct.native(v1.Compose(steps))).splitlines() == [
        "Compose",
        "  RandomResizedCrop: native",
        "  RandomHorizontalFlip: native",
        "  blurred: in Python, on a recording picture",
        "  RandomPerspective: in its library",
        "  ToTensor: native",
        "  Normalize: native",
        "  Resize: in its library, on a tensor",
    ]


def test_a_library_that_gives_other_pixels_keeps_its_step(monkeypatch):
    step = v1.ColorJitter((1.5, 1.5))
    assert repr(ct.native(step)) == "ColorJitter: native"
    usual = ImageEnhance.Brightness.enhance
    monkeypatch.setattr(ImageEnhance.Brightness, "enhance", lambda self, by: usual(self, by * 1.01))
    # The check is made once.
    monkeypatch.delitem(vars(swaps_in(v1.functional)["adjust_brightness"]), "is_exact")
    assert_alike(step, [0])
    assert "other pixels" in repr(ct.native(step))


def seeded_as_in(loader, position):
    seed = loader._maker.setup.sample(position, 0, {"seed": 1})[1]
    random.seed(seed), np.random.seed(seed % 2**32), torch.default_generator.manual_seed(seed)


def assert_same_samples(loader, expected_of):
    loader.collate_fn = list
    for position, sample in enumerate(sample for batch in loader for sample in batch):
        seeded_as_in(loader, position)
        expected = recipes.arrays_in(expected_of(position))
        for a, b in zip(recipes.arrays_in(sample), expected, strict=True):
            assert (type(a), getattr(a, "__dict__", 0)) == (type(b), getattr(b, "__dict__", 0))
            assert np.array_equal(a, b)


@pytest.mark.parametrize("name", NAMES)
def test_a_loaders_workers_give_a_recipes_own_samples(name, monkeypatch):
    transform = recipes.RECIPES[name]()
    if name != "v2 detection":
        ct.native(transform)(ct.open(FILES[0]))
    # Held like this, none of its steps takes the loader's own draws.
    loader = ct.Loader(ct.Images(FILES * 2), recipes.Views([transform]), 3, seed=1, num_workers=2)
    assert_same_samples(loader, lambda k: (transform(pillows(FILES[k % 3])), -1))
    if name != "v2 detection":
        monkeypatch.setattr(Picture, "im", property(lambda _: pytest.fail("Pillow took over")))
        in_workers, here = (
            recipes.arrays_in(list(ct.Loader(ct.Images(FILES), transform, num_workers=workers)))
            for workers in (2, 0)
        )
        assert all(map(torch.equal, in_workers, here))


def test_masks_follow_any_v2_transform():
    from torchvision import tv_tensors

    masks = [noise(*pillows(data).size) % 21 for data in FILES]
    paths = [write(f"images/{k}.jpg", data) for k, data in enumerate(FILES)]
    for k, mask in enumerate(masks):
        write(f"masks/{k}.png", encode(mask))
    steps = v2.Compose([v2.RandomRotation(30), v2.RandomPerspective(), v2.RandomResizedCrop(40)])
    steps.transforms += recipes.to_floats_v2()

    def expected_of(k):
        image, mask = steps(pillows(FILES[k]), tv_tensors.Mask(masks[k]))
        return image, mask.as_subclass(torch.Tensor).long()

    assert_same_samples(ct.Loader(paths, steps, seed=1, masks="masks"), expected_of)
    ((images, moved),) = ct.Loader(paths, steps, masks="masks")
    assert (images.shape, moved.shape, moved.dtype) == ((3, 3, 40, 40), (3, 40, 40), torch.int64)
    turn = v2.RandomRotation((45, 45), fill={tv_tensors.Mask: -100, "others": 0})
    assert next(iter(ct.Loader(paths, turn, 1, masks="masks")))[1].min() == -100
    with pytest.raises(ValueError, match="after ToPureTensor"):
        ct.Loader(paths, [turn, v2.ToImage(), v2.ToPureTensor(), turn], masks="masks")
    with pytest.raises(ValueError, match="masks cannot follow RandomRotation"):
        ct.Loader(paths, v1.RandomRotation(30), masks="masks")


def test_without_workers_a_loader_runs_the_users_own_objects_and_leaves_them_as_they_were():
    class Counting:
        calls, jitter = 0, None

        def __call__(self, image):
            self.calls += self.jitter(image).is_recording
            return 0

    step = Counting()
    step.jitter = v1.ColorJitter(hue=0.2)
    list(ct.Loader(ct.Images(FILES), step, num_workers=0))
    assert (step.calls, type(step.jitter) is v1.ColorJitter) == (3, True)


def test_no_box_stays_behind():
    flip, boxes = v2.RandomHorizontalFlip(1), recipes.boxes_for((150, 110))
    expected = flip(pillows(FILES[0]), boxes)[1]["boxes"]
    assert not torch.equal(expected, boxes["boxes"])
    targets = [{}] * 20 + [boxes]
    source = ct.Images(FILES[:1] * 21, flip, targets=targets)
    ((*_, last),) = ct.Loader(source, collate_fn=list)
    assert torch.equal(last[1]["boxes"], expected)
    assert torch.equal(source[20][1]["boxes"], expected)
    for hidden in (collections.UserList(targets), [types.SimpleNamespace(**boxes)] * 21):
        with pytest.raises(ValueError, match="boxes or masks"):
            list(ct.Loader(ct.Images(FILES[:1] * 21, flip, targets=hidden), collate_fn=list))


def test_boxes_move_with_their_image():
    steps = recipes.detection().steps
    targets = [recipes.boxes_for(pillows(data).size) for data in FILES]
    loader = ct.Loader(ct.Images(FILES, targets=targets), steps, seed=1)
    assert_same_samples(loader, lambda k: steps(pillows(FILES[k]), targets[k]))
    wrong = ct.Images(FILES, targets=targets[::-1])
    with pytest.raises(ValueError, match="boxes are for a picture of 90x70, but it is 150x110"):
        list(ct.Loader(wrong, v2.RandomHorizontalFlip(), collate_fn=list))

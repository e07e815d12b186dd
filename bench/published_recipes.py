"""The steps of twelve published training recipes. Each takes a PIL image. Tests use them too."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import timm.data
import torch
from PIL import Image, ImageFilter, ImageOps
from torchvision import transforms as v1
from torchvision import tv_tensors
from torchvision.transforms import v2

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
BICUBIC = v1.InterpolationMode.BICUBIC


@dataclass
class Sometimes:
    change: Callable[[Image.Image], Image.Image]
    p: float

    def __call__(self, image: Image.Image) -> Image.Image:
        return self.change(image) if random.random() < self.p else image


@dataclass
class Views:
    makers: list[Any]

    def __call__(self, image: Image.Image) -> list[Any]:
        return [make(image) for make in self.makers]


class Preset:
    def __init__(self, *steps: Any) -> None:
        self.steps = v2.Compose(steps)

    def __call__(self, image: Image.Image) -> Any:
        return self.steps(image)


def mask_for(size: tuple[int, int]) -> Any:
    return np.tile((np.arange(size[0]) // 16 % 21).astype(np.uint8), (size[1], 1))


def boxes_for(size: tuple[int, int]) -> dict[str, Any]:
    corners = torch.tensor([[1, 1, 6, 7], [4, 3, 9, 8]]) * torch.tensor(size * 2) / 10
    boxes = tv_tensors.BoundingBoxes(corners, format="XYXY", canvas_size=size[::-1])
    return {"boxes": boxes, "labels": torch.tensor([3, 7])}


class WithMask(Preset):
    def __call__(self, image: Image.Image) -> Any:
        return self.steps(image, tv_tensors.Mask(mask_for(image.size)))


class WithBoxes(Preset):
    def __call__(self, image: Image.Image) -> Any:
        return self.steps(image, boxes_for(image.size))


def blurred(image: Image.Image) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(random.uniform(0.1, 2)))


def to_floats() -> list[Any]:
    return [v1.ToTensor(), v1.Normalize(MEAN, STD)]


def to_floats_v2() -> list[Any]:
    return [v2.PILToTensor(), v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]


def view(side: int, scale: tuple[float, float], blur: float, solarize: float) -> Any:
    return v1.Compose(
        [
            v1.RandomResizedCrop(side, scale, interpolation=BICUBIC),
            v1.RandomHorizontalFlip(),
            v1.RandomApply([v1.ColorJitter(0.4, 0.4, 0.2, 0.1)], 0.8),
            v1.RandomGrayscale(0.2),
            Sometimes(blurred, blur),
            Sometimes(ImageOps.solarize, solarize),
            *to_floats(),
        ]
    )


def classification() -> Any:
    crop = [v2.RandomResizedCrop(176), v2.RandomHorizontalFlip()]
    augment = v2.TrivialAugmentWide(interpolation=v1.InterpolationMode.BILINEAR)
    return Preset(*crop, augment, *to_floats_v2(), v2.RandomErasing(0.1), v2.ToPureTensor())


def segmentation() -> Any:
    crop = v2.RandomCrop(480, pad_if_needed=True, fill={Image.Image: 0, tv_tensors.Mask: 255})
    return WithMask(v2.RandomResize(260, 1040), v2.RandomHorizontalFlip(), crop, *to_floats_v2())


def detection() -> Any:
    return WithBoxes(
        v2.RandomPhotometricDistort(),
        v2.RandomZoomOut(fill={Image.Image: (123, 117, 104), "others": 0}),
        v2.RandomIoUCrop(),
        v2.RandomHorizontalFlip(),
        v2.RandomShortestSize([480, 544, 608], max_size=1000),
        *to_floats_v2()[:2],
        v2.SanitizeBoundingBoxes(),
    )


def timm_default() -> Any:
    return timm.data.create_transform(
        224, is_training=True, interpolation="random", use_prefetcher=True
    )


def deit() -> Any:
    options = {"auto_augment": "rand-m9-mstd0.5-inc1", "re_prob": 0.25, "re_mode": "pixel"}
    return timm.data.create_transform(224, is_training=True, interpolation="bicubic", **options)


def deit_3() -> Any:
    crop = timm.data.RandomResizedCropAndInterpolation(224, interpolation="bicubic")
    one_of_three = v1.RandomChoice([v1.Grayscale(3), ImageOps.solarize, blurred])
    jitter = v1.ColorJitter(0.3, 0.3, 0.3)
    return v1.Compose([crop, v1.RandomHorizontalFlip(), one_of_three, jitter, *to_floats()])


def mae() -> Any:
    crop = v1.RandomResizedCrop(224, (0.2, 1), interpolation=BICUBIC)
    return v1.Compose([crop, v1.RandomHorizontalFlip(), *to_floats()])


def dino() -> Any:
    large = [view(224, (0.4, 1), 1, 0), view(224, (0.4, 1), 0.1, 0.2)]
    return Views(large + [view(96, (0.05, 0.4), 0.5, 0)] * 8)


def moco() -> Any:
    return Views([view(224, (0.08, 1), 1, 0), view(224, (0.08, 1), 0.1, 0.2)])


def to_rgb(image: Image.Image) -> Image.Image:
    return image.convert("RGB")


def open_clip() -> Any:
    crop = v1.RandomResizedCrop(224, (0.9, 1), interpolation=BICUBIC)
    return v1.Compose([crop, to_rgb, *to_floats()])


def diffusers() -> Any:
    resize = v1.Resize(512, v1.InterpolationMode.LANCZOS)
    steps = [resize, v1.RandomCrop(512), v1.RandomHorizontalFlip()]
    return v1.Compose([*steps, v1.ToTensor(), v1.Normalize([0.5], [0.5])])


def middle_square(image: Image.Image, side: int = 256) -> Image.Image:
    while min(image.size) >= 2 * side:
        image = image.resize((image.width // 2, image.height // 2), Image.Resampling.BOX)
    width, height = (round(each * side / min(image.size)) for each in image.size)
    pixels = np.array(image.resize((width, height), Image.Resampling.BICUBIC))
    top, left = (height - side) // 2, (width - side) // 2
    return Image.fromarray(pixels[top : top + side, left : left + side])


def dit() -> Any:
    normalize = v1.Normalize([0.5] * 3, [0.5] * 3, inplace=True)
    return v1.Compose(
        [v1.Lambda(middle_square), v1.RandomHorizontalFlip(), v1.ToTensor(), normalize]
    )


RECIPES: dict[str, Callable[[], Any]] = {
    "torchvision's preset": classification,
    "v2 segmentation": segmentation,
    "v2 detection": detection,
    "timm's default": timm_default,
    "DeiT": deit,
    "DeiT III": deit_3,
    "MAE": mae,
    "DINO": dino,
    "MoCo v3": moco,
    "open_clip": open_clip,
    "diffusers": diffusers,
    "DiT": dit,
}


def seed_all(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)


def arrays_in(sample: Any) -> list[Any]:
    if isinstance(sample, list | tuple | dict):
        members = sample.values() if isinstance(sample, dict) else sample
        return [array for each in members for array in arrays_in(each)]
    return [sample]

"""torchvision's training transforms, without torch.

Each class but Letterbox has the arguments, the defaults and the pixels of its namesake on a PIL
image. So a size is (height, width) here, unlike elsewhere in Calotype. A Loader runs the transforms
natively. They can also be called, on a PIL image, or on a (C, H, W) array where torchvision has a
tensor.
"""

import enum
import json
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from calotype import _core
from calotype._arrays import Array
from calotype._training.collating import as_torch, is_torch
from calotype._training.descriptions import NotNative, describe
from calotype._training.pictures import from_pil, is_pil, to_pil

__all__ = [
    "CenterCrop",
    "ColorJitter",
    "Compose",
    "Grayscale",
    "InterpolationMode",
    "Letterbox",
    "Normalize",
    "Pad",
    "RandAugment",
    "RandomApply",
    "RandomCrop",
    "RandomErasing",
    "RandomGrayscale",
    "RandomHorizontalFlip",
    "RandomResizedCrop",
    "RandomVerticalFlip",
    "Resize",
    "ToDtype",
    "ToImage",
    "ToTensor",
    "TrivialAugmentWide",
]

Size = int | Sequence[int]
Numbers = float | Sequence[float]


class InterpolationMode(enum.Enum):
    """Pillow's filters. A name such as "bicubic" or Pillow's own constant does as well."""

    NEAREST = "nearest"
    NEAREST_EXACT = "nearest-exact"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"
    BOX = "box"
    HAMMING = "hamming"
    LANCZOS = "lanczos"


Interpolation = InterpolationMode | str | int


class _Step:
    def __post_init__(self) -> None:
        # A subclass is checked when it runs.
        if type(self).__module__ == __name__:
            _core.obstacle_for_last([self._description()])

    def _description(self) -> dict[str, Any]:
        # As an object of our own class, since a subclass may reach this through super().
        own: Any = next(base for base in type(self).__mro__ if base.__module__ == __name__)
        plain = object.__new__(own)
        vars(plain).update(vars(self))
        try:
            return describe(plain)
        except NotNative as reason:
            raise ValueError(f"{own.__name__} cannot run: {reason}") from None

    def _run(self, pixels: Array, *before: dict[str, Any]) -> tuple[Array, dict[str, Any]]:
        steps = _core.TransformList([*before, self._description()], 0)
        plan, draws = steps.plan(pixels.shape, random.getrandbits(64))
        return plan.run(pixels).numpy(), json.loads(draws)[-1]

    def __call__(self, image: Any) -> Any:
        if is_pil(image) and image.mode in ("L", "RGB"):
            return to_pil(self._run(from_pil(image))[0])
        if is_pil(image) or np.ndim(image) != 3 or np.asarray(image).dtype != np.uint8:
            raise TypeError(f"{type(self).__name__} takes an L or RGB image, or (C, H, W) bytes")
        result = self._run(np.transpose(image, (1, 2, 0)), {"kind": "ToImage"})[0]
        # torchvision's later steps would pass over an array.
        return as_torch(result) if is_torch(image) else result


@dataclass(eq=False)
class Compose:
    """Applies the transforms in turn."""

    transforms: Sequence[Callable[[Any], Any]]

    def __call__(self, image: Any) -> Any:
        for step in self.transforms:
            image = step(image)
        return image


@dataclass(eq=False)
class RandomApply:
    """Applies all of the transforms with the chance `p`, and otherwise none."""

    transforms: Sequence[Callable[[Any], Any]]
    p: float = 0.5

    def __call__(self, image: Any) -> Any:
        return Compose(self.transforms)(image) if random.random() < self.p else image


@dataclass(eq=False)
class Resize(_Step):
    """To (height, width), or with one number to that length of the short side."""

    size: Size | None
    interpolation: Interpolation = InterpolationMode.BILINEAR
    max_size: int | None = None
    antialias: bool | None = True


@dataclass(eq=False)
class Letterbox(_Step):
    """Fits the whole image into (height, width) and pads the rest, as prep's fit="pad" does.

    `filter` and `pad_value` are prep's options. A mask is padded with `mask_fill`.
    """

    size: Size
    filter: str = "linear"
    pad_value: int | Sequence[int] = 0
    mask_fill: int = 0


@dataclass(eq=False)
class Pad(_Step):
    """Adds margins: one width, (sides, top and bottom), or (left, top, right, bottom)."""

    padding: Size
    fill: Numbers = 0
    padding_mode: str = "constant"


@dataclass(eq=False)
class CenterCrop(_Step):
    """Pads an image that is too small with black."""

    size: Size


@dataclass(eq=False)
class RandomResizedCrop(_Step):
    """Resizes a box with a random share of the area, and a random width over height."""

    size: Size
    scale: Sequence[float] = (0.08, 1.0)
    ratio: Sequence[float] = (3 / 4, 4 / 3)
    interpolation: Interpolation = InterpolationMode.BILINEAR
    antialias: bool | None = True


@dataclass(eq=False)
class RandomCrop(_Step):
    """Pads, then crops at random. The modes are constant, edge, reflect and symmetric."""

    size: Size
    padding: Size | None = None
    pad_if_needed: bool = False
    fill: Numbers = 0
    padding_mode: str = "constant"


@dataclass(eq=False)
class RandomHorizontalFlip(_Step):
    """Swaps left and right with the chance `p`."""

    p: float = 0.5

    def __call__(self, image: Any) -> Any:
        if is_pil(image):
            return super().__call__(image)
        return np.flip(image, -1).copy() if random.random() < self.p else image


@dataclass(eq=False)
class RandomVerticalFlip(_Step):
    """Swaps top and bottom with the chance `p`."""

    p: float = 0.5

    def __call__(self, image: Any) -> Any:
        if is_pil(image):
            return super().__call__(image)
        return np.flip(image, -2).copy() if random.random() < self.p else image


@dataclass(eq=False)
class Grayscale(_Step):
    """Gives one channel of gray, or three equal ones."""

    num_output_channels: int = 1


@dataclass(eq=False)
class RandomGrayscale(_Step):
    """Makes every channel gray with the chance `p`."""

    p: float = 0.1


@dataclass(eq=False)
class ColorJitter(_Step):
    """Changes four things in random order. Each is (low, high), or how far it may go either way."""

    brightness: Numbers | None = 0
    contrast: Numbers | None = 0
    saturation: Numbers | None = 0
    hue: Numbers | None = 0

    def __post_init__(self) -> None:
        for name, neutral in {"brightness": 1, "contrast": 1, "saturation": 1, "hue": 0}.items():
            given = getattr(self, name)
            given = 0 if given is None else given
            if np.ndim(given) == 0:
                given = (max(1 - given, 0) if neutral else -given, neutral + given)
            setattr(self, name, None if tuple(given) == (neutral, neutral) else tuple(given))
        super().__post_init__()


@dataclass(eq=False)
class RandAugment(_Step):
    """Applies `num_ops` of fourteen operations, each at the bin `magnitude`."""

    num_ops: int = 2
    magnitude: int = 9
    num_magnitude_bins: int = 31
    interpolation: Interpolation = InterpolationMode.NEAREST
    fill: Numbers | None = None


@dataclass(eq=False)
class TrivialAugmentWide(_Step):
    """Applies one of fourteen operations, at a random magnitude."""

    num_magnitude_bins: int = 31
    interpolation: Interpolation = InterpolationMode.NEAREST
    fill: Numbers | None = None


@dataclass(eq=False)
class ToImage:
    """From a PIL image to (C, H, W) bytes."""

    def __call__(self, image: Any) -> Array:
        return np.ascontiguousarray(from_pil(image).transpose(2, 0, 1))


@dataclass(eq=False)
class ToTensor:
    """From a PIL image to (C, H, W) float32, from 0 to 1."""

    def __call__(self, image: Any) -> Any:
        return ToDtype(np.float32)(ToImage()(image)) / np.float32(255 if _is_bytes(image) else 1)


def _is_bytes(image: Any) -> bool:
    return bool(np.asarray(image).dtype == np.uint8)


@dataclass(eq=False)
class ToDtype:
    """Converts an array. With `scale`, bytes become floats from 0 to 1, and floats become bytes."""

    dtype: Any
    scale: bool = False

    def __post_init__(self) -> None:
        self.dtype = np.dtype(self.dtype)

    def __call__(self, image: Any) -> Any:
        if is_pil(image):
            return image
        if self.scale and _is_bytes(image) and self.dtype.kind == "f":
            image = image * np.promote_types(self.dtype, np.float32).type(1 / 255)
        elif self.scale and image.dtype.kind == "f" and self.dtype == np.uint8:
            image = image * image.dtype.type(255.999)
        return image.astype(self.dtype)


@dataclass(eq=False)
class Normalize(_Step):
    """Gives (value - mean) / std, with one mean and std or one for each channel."""

    mean: Numbers
    std: Numbers
    inplace: bool = False

    def __call__(self, image: Any) -> Any:
        if is_pil(image) or image.dtype.kind != "f":
            raise TypeError("Normalize takes floats; put ToTensor before it")
        mean, std = (np.asarray(x, image.dtype).reshape(-1, 1, 1) for x in (self.mean, self.std))
        return (image - mean) / std


@dataclass(eq=False)
class RandomErasing(_Step):
    """With the chance `p`, fills a random box with `value`, or for "random" with normal noise."""

    p: float = 0.5
    scale: Sequence[float] = (0.02, 0.33)
    ratio: Sequence[float] = (0.3, 3.3)
    value: Numbers | str = 0
    inplace: bool = False

    def __call__(self, image: Any) -> Any:
        if is_pil(image):
            raise TypeError("RandomErasing takes an array; put ToTensor before it")
        blank = np.zeros((*image.shape[1:], len(image)), np.uint8)
        erased, box = self._run(blank, {"kind": "ToTensor"})
        if not box["applied"]:
            return image
        (top, left), result = (box["top"], box["left"]), image.copy()
        place = np.s_[:, top : top + box["height"], left : left + box["width"]]
        result[place] = erased[place]
        return result

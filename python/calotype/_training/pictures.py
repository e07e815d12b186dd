"""PIL images, for the transforms that run in Python. Nothing else needs Pillow."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from calotype._arrays import Array


def is_pil(value: Any) -> bool:
    module = sys.modules.get("PIL.Image")
    return module is not None and isinstance(value, module.Image)


def to_pil(pixels: Array) -> Any:
    """Of (H, W, C) bytes."""
    from PIL import Image

    if pixels.dtype != np.uint8:
        raise ValueError(
            "with depth=16, a transform cannot take a PIL image; a Loader runs crops, flips and "
            "resizes itself, and any other step after ToTensor or ToImage"
        )
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def from_pil(image: Any) -> Array:
    """As (H, W, C)."""
    return np.atleast_3d(np.array(image))


def pixels_of(image: Any) -> Array:
    """As from_pil, but not to be changed: a recording picture gives its own."""
    return image.pixels() if getattr(image, "is_recording", False) else from_pil(image)


@dataclass
class Pixels:
    """An L or RGB image that a transform returned, on its way into a batch."""

    array: Array

    @staticmethod
    def if_pil(value: Any) -> Any:
        return Pixels(pixels_of(value)) if is_pil(value) and value.mode in ("L", "RGB") else value

    @staticmethod
    def undone(value: Any) -> Any:
        return to_pil(value.array) if type(value) is Pixels else value

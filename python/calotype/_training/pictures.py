"""PIL images, for the transforms that run in Python. Nothing else needs Pillow."""

import sys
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

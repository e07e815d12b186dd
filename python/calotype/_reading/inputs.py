"""One image, as a path, as encoded bytes, or decoded."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from calotype._arrays import Array
from calotype._options import is_path, path_text
from calotype._training.pictures import is_pil

_LONGEST_PATH = 4095
_LONGEST_NAME = 255


def is_encoded(given: Any) -> bool:
    """Bytes are a path unless they cannot be one."""
    if isinstance(given, bytes):
        return (
            len(given) > _LONGEST_PATH
            or b"\0" in given
            or max(map(len, given.split(os.sep.encode()))) > _LONGEST_NAME
        )
    return isinstance(given, bytearray | memoryview) or (
        hasattr(given, "read") and not is_path(given)
    )


def _pixels_of(image: Any, keeps_indices: bool) -> Array:
    """Of a PIL image."""
    if keeps_indices and image.format == "JPEG":
        raise ValueError("a JPEG invents labels along a mask's edges; apply a threshold first")
    if image.mode in ("1", "P") and keeps_indices:
        return np.asarray(image).astype(np.uint8)
    if image.mode.startswith("I"):
        wide = np.asarray(image)
        return wide.astype(np.uint16) if wide.min() >= 0 and wide.max() < 2**16 else wide
    if "transparency" in image.info or image.mode in ("PA", "RGBa"):
        return np.asarray(image.convert("RGBA"))
    return np.asarray(
        image if image.mode in ("L", "LA", "RGB", "RGBA", "F") else image.convert("RGB")
    )


def image_input(given: Any, keeps_indices: bool = False) -> str | bytes | Array:
    """A path, encoded bytes, or pixels with their channels last."""
    if isinstance(given, Mapping) and {"bytes", "path"} <= given.keys():
        # An undecoded image of Hugging Face's datasets.
        return path_text(given["path"]) if given["bytes"] is None else bytes(given["bytes"])
    if is_encoded(given):
        data = given.read() if hasattr(given, "read") else given
        if isinstance(data, str):
            raise TypeError("an image file must be opened in binary mode, with 'rb'")
        return bytes(data)
    if is_pil(given):
        return _pixels_of(given, keeps_indices)
    if is_path(given) or not hasattr(given, "__array__"):
        return path_text(given)
    pixels = np.asarray(given)
    if pixels.ndim == 1 and pixels.dtype == np.uint8:
        return pixels.tobytes()
    return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)

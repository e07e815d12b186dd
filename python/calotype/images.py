"""Loads and resizes images in memory."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from calotype import _core
from calotype._arrays import Array
from calotype._options import (
    LOAD_OPTIONS,
    is_path,
    list_options_in_help,
    parse,
    sides,
)
from calotype._reading.inputs import image_input
from calotype.errors import warn

Size = int | Sequence[int]


def _inputs(images: Iterable[Any], options: Mapping[str, Any], recipe: Any) -> list[Any]:
    stored = getattr(recipe, "recipe", recipe)
    color = options.get("color") or (stored.get("color") if isinstance(stored, Mapping) else None)
    return [image_input(image, color == "index") for image in images]


def load(path: Any, size: Size | None = None, *, recipe: Any = None, **options: Any) -> Array:
    """Decodes and resizes one image, to the row that prep() would make of it.

    The image is a path, encoded bytes, an open file, a PIL image, or an array in RGB order. The
    size is (width, height), by default (512, 512) or the preset's. `recipe` starts from a dataset's
    options, or from a model's config.
    """
    parsed = parse({"size": size, **options}, LOAD_OPTIONS, recipe)
    row: Array = np.asarray(_core.load(_inputs([path], options, recipe), parsed))[0]
    return row


list_options_in_help(load, LOAD_OPTIONS)


def load_batch(
    paths: Iterable[Any], size: Size | None = None, *, recipe: Any = None, **options: Any
) -> Array:
    """As load(), on all the threads, into one array. It raises for the first unreadable image."""
    if is_path(paths) or isinstance(paths, bytearray | memoryview):
        raise TypeError("load_batch takes a list of paths; load takes one, and prep a folder")
    parsed = parse({"size": size, **options}, LOAD_OPTIONS, recipe)
    return np.asarray(_core.load(_inputs(paths, options, recipe), parsed))


_DECODE_OPTIONS = frozenset(
    (
        "color",
        "luma",
        "no_exif",
        "alpha",
        "depth",
        "dtype",
        "layout",
        "scale",
        "mean",
        "std",
        "max_pixels",
        "decoder",
    )
)


def decode(path_or_bytes: Any, color: str = "rgb", **options: Any) -> Array:
    """The upright picture at its own size: (H, W, 3), or (H, W) for gray and index.

    With color="bgr" it takes the place of cv2.imread. It drops transparency, unless alpha="white".
    """
    options["alpha"] = options.get("alpha") or "drop"
    parsed = parse({"color": color, **options}, _DECODE_OPTIONS, None)
    return np.asarray(_core.decode(image_input(path_or_bytes, color == "index"), parsed))


list_options_in_help(decode, _DECODE_OPTIONS - {"color"})


def _shape_of(image: Any) -> tuple[int, ...]:
    if getattr(image, "mode", None) in ("P", "PA"):
        raise TypeError("a palette image holds no colours to resize; call .convert() first")
    return tuple(getattr(image, "shape", ()))


def _check_channels_come_last(shape: tuple[int, ...], counts: Sequence[int], remedy: str) -> None:
    if len(shape) >= 3 and shape[-3] in counts and shape[-1] > 4:
        raise ValueError(
            f"the shape {shape} looks channels-first, but channels come last; use "
            f"moveaxis(image, -3, -1), or {remedy}"
        )


def _check_is_one_image(shape: tuple[int, ...]) -> None:
    if (
        len(shape) == 3
        and shape[2] > 4
        and (shape[2] == shape[1] != shape[0] or shape[0] < shape[2] // 4 > 16)
    ):
        raise ValueError(
            f"the shape {shape} may be a batch of gray images, or one image with {shape[2]} "
            "channels; pass image[..., None] for the batch, or image[None] for the one image"
        )


def resize(
    image: Any,
    size: Size,
    filter: str = "linear",
    out: Any = None,
    *,
    schedule: str | None = None,
    premultiply: bool = False,
) -> Any:
    """Resizes (H, W), (H, W, C) or (N, H, W, C) to (width, height), keeping the channels.

    The type is uint8, uint16 or float32, and with a nearest filter any type. Each channel is
    resized alone. premultiply=True weighs the colours by the alpha, as Pillow does for RGBA.

    The filters are OpenCV's linear, nearest, cubic, area and lanczos4, and Pillow's pil-nearest,
    pil-box, pil-bilinear, pil-hamming, pil-bicubic and pil-lanczos.
    """
    if type(image) is not np.ndarray or (image.ndim > 2 and image.shape[-1] > 4):
        shape = _shape_of(image)
        # The shape of `out` says which axes are meant.
        if out is None:
            _check_channels_come_last(shape, (1, 2, 3, 4), "give out= if they do")
            _check_is_one_image(shape)
    if not isinstance(filter, str):
        raise TypeError(f"filter must be a name, such as 'area' or 'pil-bicubic', not {filter!r}")
    return _core.resize(image, sides(size), filter, out, schedule, bool(premultiply))


def blob(
    images: Any,
    scale: float = 1.0,
    size: Size | None = None,
    mean: float | Sequence[float] = 0.0,
    swap_rb: bool = False,
    crop: bool = False,
    *,
    schedule: str | None = None,
) -> Any:
    """As cv2.dnn.blobFromImages: (pixel - mean) * scale, as float32 (N, C, height, width).

    It takes a list of uint8 images, a batch or one image. The mean is in the order of the output's
    channels. As in OpenCV, a bare number is subtracted from the first channel alone.
    """
    if isinstance(images, list | tuple):
        lead, items = images[0] if images else None, list(images)
    else:
        shape = _shape_of(images)
        # Other numbers of planes are gray images.
        counts = (3,) if len(shape) == 3 else (1, 2, 3, 4)
        _check_channels_come_last(shape, counts, "give a list of gray images")
        lead = images if hasattr(images, "shape") else np.asarray(images)
        is_batch = len(lead.shape) == 4 or (len(lead.shape) == 3 and lead.shape[2] > 4)
        items = list(lead) if is_batch else [lead]
    for item in items:
        _check_channels_come_last(_shape_of(item), (1, 2, 3, 4), "give a list of gray images")
    means = [float(each) for each in np.ravel(mean)]
    if len(means) > 4:
        raise ValueError(f"mean takes up to four numbers, not {len(means)}")
    keeps_size = size is None or not np.any(size)
    wanted = None if keeps_size else sides(size)
    padded = [*means, 0, 0, 0, 0][:4]
    made = _core.blob(
        lead, items, float(scale), wanted, padded, bool(swap_rb), bool(crop), schedule
    )
    if len(means) == 1 and means[0] != 0 and made.shape[1] > 1:
        warn("as in OpenCV, one mean is subtracted from the first channel alone; give one for each")
    return made

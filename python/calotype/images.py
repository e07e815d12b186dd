"""Loads and resizes images in memory."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from calotype import _core
from calotype._arrays import Array
from calotype._options import (
    LOAD_OPTIONS,
    Path,
    is_path,
    list_options_in_help,
    parse,
    path_text,
    sides,
)
from calotype._watching import ProgressBar, watched
from calotype.errors import warn

Size = int | Sequence[int]


def load(path: Path, size: Size | None = None, *, recipe: Any = None, **options: Any) -> Array:
    """Decodes and resizes one image, to the row that prep() would make of it.

    The size is (width, height), by default (512, 512) or the preset's. `recipe` starts from a
    dataset's options.
    """
    parsed = parse({"size": size, **options}, LOAD_OPTIONS, recipe)
    row: Array = np.asarray(_core.load([path_text(path)], parsed, None))[0]
    return row


list_options_in_help(load, LOAD_OPTIONS)


def load_batch(
    paths: Iterable[Path], size: Size | None = None, *, recipe: Any = None, **options: Any
) -> Array:
    """As load(), on all the threads, into one array. It raises for the first unreadable file."""
    if is_path(paths):
        raise TypeError("load_batch takes a list of paths; load takes one, and prep a folder")
    parsed = parse({"size": size, **options}, LOAD_OPTIONS, recipe)
    names = [path_text(path) for path in paths]
    # So few end too soon for Ctrl-C to matter.
    if len(names) <= 16:
        return np.asarray(_core.load(names, parsed, None))
    no_bar = ProgressBar("images", False)
    return np.asarray(watched(lambda watch: _core.load(names, parsed, watch), no_bar))


def _check_form(image: Any) -> None:
    if getattr(image, "mode", None) in ("P", "PA"):
        raise TypeError("a palette image holds no colours to resize; call .convert() first")
    shape = tuple(getattr(image, "shape", ()))
    if len(shape) >= 3 and shape[-3] in (1, 3) and shape[-1] > 4:
        warn(f"the shape {shape} looks channels-first, but channels are taken to come last")


def resize(
    image: Any, size: Size, filter: str = "linear", out: Any = None, *, schedule: str | None = None
) -> Any:
    """Resizes uint8 (H, W), (H, W, C) or (N, H, W, C) to (width, height), keeping the channels.

    The filters are OpenCV's linear, nearest, cubic, area and lanczos4, and Pillow's pil-nearest,
    pil-box, pil-bilinear, pil-hamming, pil-bicubic and pil-lanczos.
    """
    _check_form(image)
    if not isinstance(filter, str):
        raise TypeError(f"filter must be a name, such as 'area' or 'pil-bicubic', not {filter!r}")
    return _core.resize(image, sides(size), filter, out, schedule)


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
        _check_form(images)
        lead = images if hasattr(images, "shape") else np.asarray(images)
        is_batch = len(lead.shape) == 4 or (len(lead.shape) == 3 and lead.shape[2] > 4)
        items = list(lead) if is_batch else [lead]
    for item in items:
        _check_form(item)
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

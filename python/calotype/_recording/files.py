"""An image file as the source of pictures."""

import functools
import io
import os
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from PIL import Image, UnidentifiedImageError

from calotype import _core
from calotype._arrays import Array
from calotype._options import path_text
from calotype._reading.inputs import is_encoded
from calotype._recording.picture import CAN_RECORD, SWAPPED_METHODS, Info, Picture, Source, probes
from calotype.errors import BadDataError, printable

Result = TypeVar("Result")


class File:
    """Its first view decodes only what that needs. Further views share one whole decoding."""

    _last_had_views = False
    """A recipe takes as many views of each file, so then the first may as well decode all."""

    def __init__(
        self, data: bytes | _core.ReadFile, size: tuple[int, int], if_damaged: Callable[[], Array]
    ) -> None:
        self._data, self._size, self._if_damaged = data, size, if_damaged
        self._pixels: Array | None = None
        self.is_viewed = False

    def picture(self, info: Info | Callable[[], Info]) -> Picture:
        return Picture(self._feed, _core.Plan(*self._size[::-1], 3), info)

    def _feed(self, use: Callable[[Source], Result]) -> Result:
        wants_all = self.is_viewed or File._last_had_views
        File._last_had_views, self.is_viewed = self.is_viewed, True
        if self._pixels is None:
            try:
                if not wants_all:
                    return use(self._data)
                self._pixels = _core.Plan(*self._size[::-1], 3).run(self._data).numpy()
            except ValueError:
                self._pixels = self._if_damaged()
        return use(self._pixels)


def _by_pillow(data: bytes, name: str) -> Image.Image:
    try:
        return Image.open(io.BytesIO(data)).convert("RGB")
    except UnidentifiedImageError:
        raise BadDataError(f"{name}: not an image that Pillow knows") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise BadDataError(f"{name}: {error}") from None


def _has_late_info(png: bytes) -> bool:
    """Whether Pillow's `info` changes as it decodes or converts the file."""
    first, last = png.find(b"IDAT"), png.rfind(b"IDAT")
    after = last + 12 + int.from_bytes(png[last - 4 : last], "big")
    return png[after : after + 4] != b"IEND" or b"tRNS" in png[:first] or b"acTL" in png[:first]


@functools.cache
def _decodes_jpegs_alike() -> bool:
    """Not every Pillow is built on libjpeg-turbo."""
    probes()[0].save(file := io.BytesIO(), "JPEG")
    theirs = Image.open(file)
    ours = _core.Plan(theirs.height, theirs.width, 3).run(file.getvalue())
    return np.array_equal(ours.numpy(), np.asarray(theirs))


def check_pillow() -> None:
    """Makes the checks of first use now, so that forks need not repeat them."""
    for swap in SWAPPED_METHODS.values():
        _ = swap.is_exact


def _native_size(data: bytes) -> tuple[int, int] | None:
    """None for a file that is left to Pillow."""
    try:
        size = _core.size_of_plain_file(data) if CAN_RECORD else None
    except ValueError:
        return None
    if size is None or size[0] * size[1] > (Image.MAX_IMAGE_PIXELS or np.inf):
        return None
    is_alike = not _has_late_info(data) if data.startswith(b"\x89PNG") else _decodes_jpegs_alike()
    return size if is_alike else None


def _read(file: Any) -> tuple[bytes, str]:
    if not is_encoded(file) and (not isinstance(file, bytes) or os.path.exists(file)):
        with open(path := path_text(file), "rb", buffering=0) as stream:
            return stream.read(), printable(path)
    if not hasattr(file, "read"):
        return bytes(file), "the image's bytes"
    # As Pillow does.
    if getattr(file, "seekable", bool)():
        file.seek(0)
    if isinstance(data := file.read(), str):
        raise TypeError("an image file must be opened in binary mode, with 'rb'")
    name: Any = getattr(file, "name", None)
    has_name = isinstance(name, str | bytes)
    return bytes(data), printable(os.fsdecode(name)) if has_name else "the file"


def open_picture(file: Any) -> Image.Image:
    data, name = _read(file)
    size = _native_size(data)
    if size is None:
        return _by_pillow(data, name)
    # Pillow reads some damaged files, and more with LOAD_TRUNCATED_IMAGES.
    source = File(data, size, lambda: np.asarray(_by_pillow(data, name)))
    return source.picture(lambda: Image.open(io.BytesIO(data)).info)

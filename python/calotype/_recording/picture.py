"""A PIL image that records what is done to it."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from PIL import Image

from calotype import _core
from calotype._arrays import Array
from calotype._recording.methods import METHODS, Method, Unrecordable

Info = dict[Any, Any]
Source = Array | bytes | _core.ReadFile
Feed = Callable[[Callable[[Source], Any]], Any]
"""Calls its argument with the pixels or the file that a plan starts from."""

# Before Pillow 11, an image cannot tell when its pixels are asked for.
CAN_RECORD = isinstance(vars(Image.Image).get("im"), property)


def _record_of(pixels: Array) -> tuple[Feed, _core.Plan]:
    return lambda use: use(pixels), _core.Plan(*pixels.shape)


class PassesForBase(type):
    """Code compares exact classes: torchvision looks a `fill` or a `dtype` up by an image's."""

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is cls.__bases__[-1]

    def __hash__(cls) -> int:
        return hash(cls.__bases__[-1])


class Picture(Image.Image, metaclass=PassesForBase):
    """Once Pillow asks for its pixels, which it may then change, it is an ordinary image."""

    def __init__(self, feed: Feed, plan: _core.Plan, info: Info | Callable[[], Info]) -> None:
        super().__init__()
        # As one pair, since another thread may replace both.
        self._record, self._info = (feed, plan), info
        self._pixels: Array | None = None
        self._adopt_plan()

    @property
    def plan(self) -> _core.Plan:
        return self._record[1]

    def _adopt_plan(self) -> None:
        self._size, self._mode = self.plan.size(), "L" if self.plan.channels() == 1 else "RGB"

    @property
    def is_recording(self) -> bool:
        return self._im is None

    def after(self, record: Callable[..., None], *args: Any, **options: Any) -> "Picture":
        """A new picture, to whose plan `record` has added."""
        info = self._info if callable(self._info) else self._info.copy()
        feed, plan = self._record
        twin = Picture(feed, plan.copy(), info)
        record(twin, *args, **options)
        twin._adopt_plan()
        return twin

    def write(self, out: Array, table: Array | None, is_planar: bool) -> None:
        feed, plan = self._record
        feed(lambda source: plan.write(source, out, table, is_planar))

    def pixels(self) -> Array:
        """(H, W, C). The record goes on from them."""
        if self._pixels is None:
            feed, plan = self._record
            pixels = feed(plan.run).numpy()
            self._record, self._pixels = _record_of(pixels), pixels
        return self._pixels

    @property
    def info(self) -> Info:
        if callable(self._info):
            self._info = self._info()
        return self._info

    @info.setter
    def info(self, info: Info) -> None:
        self._info = info

    @property
    def im(self) -> Any:
        if self._im is None:
            self._im = Image.frombytes(self.mode, self.size, self.pixels().data).im
        return super().im

    @im.setter
    def im(self, core: Any) -> None:
        self._im = core

    def load(self) -> Any:
        _ = self.im
        return super().load()

    @property
    def __array_interface__(self) -> dict[str, Any]:
        if not self.is_recording:
            return super().__array_interface__
        pixels = self.pixels()
        shape = pixels.shape[: 2 if self.mode == "L" else 3]
        return {"version": 3, "shape": shape, "typestr": "|u1", "data": pixels.tobytes()}

    def _plain(self) -> Image.Image:
        return self._new(self.im)

    def __eq__(self, other: object) -> bool:
        return self._plain() == (other._plain() if isinstance(other, Picture) else other)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return Image.Image, (), self.__getstate__()


def recording(image: Any) -> Picture | None:
    """The image, or a picture of its present pixels. None if it is no L or RGB image."""
    if isinstance(image, Picture) and image.is_recording:
        return image if callable(image._info) or "transparency" not in image._info else None
    is_plain = CAN_RECORD and isinstance(image, Image.Image) and image.mode in ("L", "RGB")
    if not is_plain or 0 in image.size:
        return None
    pixels = np.atleast_3d(np.asarray(image))
    if "transparency" in image.info:
        return None
    return picture_of(pixels, image.info.copy())


def picture_of(pixels: Array, info: Info) -> Picture:
    """Of (H, W, C) bytes, which nothing may change afterwards."""
    picture = Picture(*_record_of(pixels), info)
    picture._pixels = pixels
    return picture


@functools.cache
def probes() -> tuple[Image.Image, ...]:
    """Smooth with grain, and short of the full range, so that every operation changes them."""
    y, x, c = np.indices((47, 61, 3))
    levels = 20 + (x * (c + 1) + y * (3 - c)) % 150 + (x * x * 7 + y * y * 13 + x * y * c) % 61
    image = Image.fromarray(levels.astype(np.uint8))
    return image, image.convert("L")


class Swap:
    """One of a library's functions on images, and a way to record it."""

    def __init__(self, original: Callable[..., Any], method: Method) -> None:
        self.original, self._method = original, method

    @functools.cached_property
    def is_exact(self) -> bool:
        """Whether this version of the library gives our pixels."""
        return all(self._agrees(image, case) for image in probes() for case in self._method.cases)

    def _agrees(self, image: Image.Image, case: Sequence[Any]) -> bool:
        if (picture := recording(image)) is None:
            return False
        try:
            theirs = self.original(image, *case)
        except (TypeError, ValueError, OverflowError):
            return False
        return np.array_equal(np.asarray(picture.after(self._method.record, *case)), theirs)

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        image = args[0] if args else None
        if isinstance(image, Image.Image) and self.is_exact and (picture := recording(image)):
            try:
                return picture.after(self._method.record, *args[1:], **options)
            except (Unrecordable, TypeError, ValueError):
                # The library has its own result, or its own error.
                pass
        return self.original(*args, **options)


SWAPPED_METHODS = {name: Swap(getattr(Image.Image, name), how) for name, how in METHODS.items()}


def _as_method(swap: Swap) -> Callable[..., Any]:
    @functools.wraps(swap.original)
    def method(self: Picture, *args: Any, **options: Any) -> Any:
        return (swap if self.is_recording else swap.original)(self, *args, **options)

    return method


for _name, _swap in SWAPPED_METHODS.items():
    setattr(Picture, _name, _as_method(_swap))
Picture.__copy__ = Picture.copy

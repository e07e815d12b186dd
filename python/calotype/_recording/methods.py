"""How to record the methods of a PIL image. Each takes Pillow's arguments, and adds to a plan."""

import functools
from collections.abc import Callable, Sequence
from operator import index
from typing import Any, NamedTuple

from PIL import Image, ImageFilter

_FILTERS = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")
_SAMPLINGS = {0: "nearest", 2: "bilinear", 3: "bicubic"}
_FARTHEST = 2**24


class Unrecordable(Exception):
    """The arguments ask for something that a plan cannot do exactly."""


class Method(NamedTuple):
    record: Callable[..., None]
    cases: Sequence[Sequence[Any]]
    """Arguments with which to check that the installed library agrees."""


def require(holds: object) -> None:
    if not holds:
        raise Unrecordable


def levels_of(color: Any, mode: str) -> Sequence[int]:
    """Pillow has many ways to name a colour."""
    levels: Any = Image.new(mode, (1, 1), color or 0).getpixel((0, 0))
    return (levels,) * 3 if mode == "L" else levels


def cut(picture: Any, box: Sequence[int], fill: Sequence[int] = (0, 0, 0)) -> None:
    left, top, right, bottom = box
    require(max(map(abs, box)) < _FARTHEST and left < right and top < bottom)
    picture.plan.crop(left, top, right - left, bottom - top, fill)


def _crop(picture: Any, box: Sequence[float] | None = None) -> None:
    if box is not None:
        cut(picture, [int(round(side)) for side in box])  # noqa: RUF046


@functools.cache
def _may_resize_down_first() -> bool:
    """As Pillow 13 does. Each pass rounds, so their order shows."""
    image = Image.frombytes("L", (16, 16), bytes(k * k * 7 % 251 for k in range(256)))
    return image.resize((15, 5)) != image.resize((15, 16)).resize((15, 5))


def _resize(
    picture: Any,
    size: Sequence[int],
    resample: Any = None,
    box: Any = None,
    reducing_gap: Any = None,
) -> None:
    width, height = map(index, size)
    code = 3 if resample is None else index(resample)
    # Pillow turns its two passes round for a very tall picture.
    is_tall = picture.height > 100 * picture.width
    require(box is None and reducing_gap is None and 0 <= code < len(_FILTERS) and not is_tall)
    shrinks_down = picture.height - height > max(2 * (picture.width - width), 0)
    if code and shrinks_down and _may_resize_down_first():
        picture.plan.resize(picture.width, height, f"pil-{_FILTERS[code]}")
    picture.plan.resize(width, height, f"pil-{_FILTERS[code]}")


def _transpose(picture: Any, method: int) -> None:
    require(index(method) in (0, 1, 3))
    if method != Image.Transpose.FLIP_TOP_BOTTOM:
        picture.plan.mirror()
    if method != Image.Transpose.FLIP_LEFT_RIGHT:
        picture.plan.turn_upside_down()


def _transform(
    picture: Any,
    size: Sequence[int],
    method: Any,
    data: Any = None,
    resample: int = 0,
    fill: int = 1,
    fillcolor: Any = None,
) -> None:
    require(size == picture.size and method == Image.Transform.AFFINE and resample in _SAMPLINGS)
    matrix = a, b, across, d, e, down = [float(each) for each in data[:6]]
    require(sum(map(abs, matrix)) * (sum(size) + 1) < 2**31)
    levels = levels_of(fillcolor, picture.mode)
    if (a, b, d, e) == (1, 0, 0, 1) and across.is_integer() and down.is_integer():
        left, top = int(across), int(down)
        cut(picture, (left, top, left + size[0], top + size[1]), levels)
        return
    # Pillow only scales then, and rounds in another way.
    require(resample != 0 or b != 0 or d != 0)
    picture.plan.warp(matrix, _SAMPLINGS[resample], levels)


def _filter(picture: Any, filter: Any) -> None:
    require(type(filter) is ImageFilter.GaussianBlur and isinstance(filter.radius, int | float))
    picture.plan.blur(filter.radius)


def _point(picture: Any, lut: Any, mode: str | None = None) -> None:
    require(mode is None and (callable(lut) or isinstance(lut, list | tuple | bytes)))
    require(not isinstance(lut, Image.ImagePointHandler))
    if callable(lut):
        table = bytes(min(max(round(lut(level)), 0), 255) for level in range(256))
    else:
        table = bytes(lut)
        require(len(table) >= 256 and table == table[:256] * len(picture.mode))
    picture.plan.look_up(table[:256])


def _convert(picture: Any, mode: str | None = None) -> None:
    require(mode in (None, "L", "RGB"))
    if mode not in (None, picture.mode):
        picture.plan.make_gray(len(mode or ""))


# On both sides of where Pillow 13 turns its passes round.
_SIZES = ((51, 26), (51, 27), (70, 40), (70, 50), (23, 70))
_TURN = (0.94, 0.31, -4.2, -0.33, 0.97, 8.1)

METHODS = {
    "copy": Method(lambda _picture: None, []),
    "crop": Method(_crop, [[(-2, 3.5, 40.5, 50)]]),
    "resize": Method(_resize, [(size, k) for k in range(6) for size in _SIZES]),
    "transpose": Method(_transpose, [(0,), (1,), (3,)]),
    "transform": Method(_transform, [((61, 47), 0, _TURN, k, 1, 200) for k in _SAMPLINGS]),
    "filter": Method(_filter, [[ImageFilter.GaussianBlur(radius)] for radius in (0.3, 1.9)]),
    "point": Method(_point, [[lambda level: level * 1.3]]),
    "convert": Method(_convert, [["L"], ["RGB"]]),
}

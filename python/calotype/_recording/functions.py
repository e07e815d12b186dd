"""How to record the libraries' functions that do not go through an image's methods."""

import functools
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any

from calotype._recording.methods import Method, cut, levels_of, require
from calotype._recording.picture import SWAPPED_METHODS, Swap, recording
from calotype._recording.values import converted


def _change(name: str, least: float, most: float, cases: tuple[float, float]) -> Method:
    def record(picture: Any, *args: float, **options: float) -> None:
        (amount,) = (*args, *options.values())
        require(isinstance(amount, int | float) and least <= amount <= most)
        picture.plan.change_color(name, amount)
        # Pillow takes it from the image that it blends with.
        if name in ("brightness", "contrast") or (name == "hue" and picture.mode != "L"):
            picture.info = {}

    return Method(record, [[amount] for amount in cases])


def _by_histogram(name: str) -> Method:
    return Method(lambda picture: picture.plan.change_color(name, 0), [()])


def _make_gray(picture: Any, num_output_channels: int = 1) -> None:
    require(num_output_channels in (1, 3))
    picture.plan.make_gray(num_output_channels)
    if num_output_channels == 3:
        picture.info = {}


def _pad(picture: Any, padding: Any, fill: Any = 0, padding_mode: str = "constant") -> None:
    sides = [padding] if isinstance(padding, int) else list(padding)
    require(padding_mode == "constant" and len(sides) in (1, 2, 4) and min(sides) >= 0)
    left, top, right, bottom = sides * (4 // len(sides))
    given = fill if isinstance(fill, list | tuple) else [fill or 0]
    require(all(isinstance(level, int | float) for level in given))
    require(len(given) in (1, len(picture.mode)))
    color = tuple(map(int, given)) * (len(picture.mode) // len(given))
    box = (-left, -top, picture.width + right, picture.height + bottom)
    cut(picture, box, levels_of(color, picture.mode))
    picture.info = {}


_ENHANCERS = {
    name: _change(change, 0, 100, (0.37, 1.71))
    for name, change in [
        ("Brightness", "brightness"),
        ("Contrast", "contrast"),
        ("Color", "saturation"),
        ("Sharpness", "sharpness"),
    ]
}
_BY_HISTOGRAM = {name: _by_histogram(name) for name in ("autocontrast", "equalize")}
_TORCHVISIONS = _BY_HISTOGRAM | {
    "adjust_brightness": _ENHANCERS["Brightness"],
    "adjust_contrast": _ENHANCERS["Contrast"],
    "adjust_saturation": _ENHANCERS["Color"],
    "adjust_sharpness": _ENHANCERS["Sharpness"],
    "adjust_hue": _change("hue", -0.5, 0.5, (-0.13, 0.31)),
    "rgb_to_grayscale": Method(_make_gray, [[1], [3]]),
    "pad": Method(_pad, [([1, 2, 3, 4], 99), (2,)]),
}
# These call a method of the image, so an ordinary one need only begin to record.
_THROUGH_METHODS = {
    **dict.fromkeys(("resize", "resized_crop"), "resize"),
    **dict.fromkeys(("rotate", "affine"), "transform"),
    **dict.fromkeys(("solarize", "posterize", "invert"), "point"),
}


class Through:
    def __init__(self, original: Callable[..., Any], method: Swap) -> None:
        self.original, self._method = original, method

    @property
    def is_exact(self) -> bool:
        return self._method.is_exact

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        if not (args and self.is_exact and (picture := recording(args[0]))):
            return self.original(*args, **options)
        result = self.original(picture, *args[1:], **options)
        return args[0] if result is picture else result


class ToTensor:
    # Its values are the library's own.
    is_exact = True

    def __init__(self, original: Callable[..., Any]) -> None:
        self.original = original

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        tensor = converted(args[0], [self.original]) if len(args) == 1 and not options else None
        return self.original(*args, **options) if tensor is None else tensor


class Enhancer:
    def __init__(self, original: Any, method: Method) -> None:
        self._swap = Swap(lambda image, factor: original(image).enhance(factor), method)

    @property
    def is_exact(self) -> bool:
        return self._swap.is_exact

    def __call__(self, image: Any) -> Any:
        return SimpleNamespace(enhance=functools.partial(self._swap, image))


@functools.cache
def swaps_in(module: ModuleType) -> dict[str, Any]:
    """What takes the place of a module's functions. Each has `is_exact`."""
    own = vars(module)
    if module.__name__ == "PIL.ImageOps":
        return {name: Swap(own[name], how) for name, how in _BY_HISTOGRAM.items()}
    if module.__name__ == "PIL.ImageEnhance":
        return {name: Enhancer(own[name], how) for name, how in _ENHANCERS.items()}
    if module.__name__ not in (f"torchvision.transforms.{v}functional" for v in ("", "v2.")):
        return {}
    swaps: dict[str, Any] = {"to_tensor": ToTensor(own["to_tensor"])} if "to_tensor" in own else {}
    for name in own.keys() & _TORCHVISIONS:
        swaps[name] = Swap(own[name], _TORCHVISIONS[name])
    for name in own.keys() & _THROUGH_METHODS:
        swaps[name] = Through(own[name], SWAPPED_METHODS[_THROUGH_METHODS[name]])
    return swaps

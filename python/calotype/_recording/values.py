"""From a picture to a normalised tensor in one write.

Such steps map each byte of a channel to one value. So running the library's own steps on the 256
bytes gives a table that is exact, whatever its version rounds where.
"""

import functools
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from calotype._arrays import Array
from calotype._recording.picture import recording

_FIRST = {"ToTensor", "PILToTensor", "ToImage", "MaybeToTensor", "MaybePILToTensor"}
_FURTHER = {"ToDtype", "ConvertImageDtype", "Normalize", "ToPureTensor"}
_MOST_TABLES = 256


class _Conversion(NamedTuple):
    table: Array | None
    """None for bytes as they are."""
    is_planar: bool
    dtype: Any
    kind: type


_conversions: dict[Any, _Conversion | None] = {}


def is_librarys(thing: Any) -> bool:
    """Of a class or a function."""
    return str(thing.__module__).startswith(("torchvision.transforms.", "timm.data."))


@functools.cache
def _librarys_name(kind: type) -> str:
    return kind.__name__ if is_librarys(kind) else ""


def count_at(steps: Sequence[Any], first: int) -> int:
    """How many steps from this one on make a tensor and change its values."""
    for k in range(first, len(steps)):
        kind: type = type(steps[k])
        step, names = steps[k], _FIRST if k == first else _FURTHER
        if _librarys_name(kind) not in names:
            return k - first
        if getattr(step, "_forward_hooks", None) or getattr(step, "_forward_pre_hooks", None):
            return k - first
    return len(steps) - first


def _settings_of(step: Any) -> Any:
    if not is_librarys(type(step)):
        return step
    own = vars(step)
    numbers = [np.asarray(own[name]) for name in ("mean", "std") if name in own]
    return (
        type(step),
        str(own.get("dtype")),
        own.get("scale"),
        *((n.shape, n.tobytes()) for n in numbers),
    )


def _learn(mode: str, steps: Sequence[Any]) -> _Conversion | None:
    torch, rising = sys.modules["torch"], np.arange(256, dtype=np.uint8)
    # In two orders, to notice a step that looks at more than the one byte.
    result: Any = Image.fromarray(np.stack([rising, rising[::-1]])).convert(mode)
    try:
        for step in steps:
            result = step(result)
        values = result.numpy()
    except (AttributeError, RuntimeError, TypeError, ValueError):
        return None
    if values.shape != (len(mode), 2, 256) or not np.array_equal(values[:, 0], values[:, 1, ::-1]):
        return None
    is_unchanged = result.dtype == torch.uint8 and (values[:, 0] == rising).all()
    # The layout stays too, since randn_like and the like go by it.
    is_dense = result.is_contiguous() or result.permute(1, 2, 0).is_contiguous()
    if not is_dense or not (is_unchanged or result.dtype in (torch.float32, torch.float16)):
        return None
    table = None if is_unchanged else values[:, 0].copy()
    return _Conversion(table, result.is_contiguous(), result.dtype, type(result))


def converted(image: Any, steps: Sequence[Any]) -> Any:
    """What the steps make of the image, or None if they must do it themselves."""
    if (picture := recording(image)) is None:
        return None
    torch = sys.modules["torch"]
    try:
        key = (picture.mode, torch.get_default_dtype(), *map(_settings_of, steps))
    except (RuntimeError, TypeError):
        return None
    if key not in _conversions and len(_conversions) < _MOST_TABLES:
        _conversions[key] = _learn(picture.mode, steps)
    if (conversion := _conversions.get(key)) is None:
        return None
    table, is_planar, dtype, kind = conversion
    sides, channels = picture.size[::-1], len(picture.mode)
    shape = (channels, *sides) if is_planar else (*sides, channels)
    tensor = torch.empty(shape, dtype=dtype, device="cpu")
    picture.write(tensor.numpy(), table, is_planar)
    tensor = tensor if is_planar else tensor.permute(2, 0, 1)
    return tensor if kind is torch.Tensor else kind(tensor)


def run_in_turn(steps: Sequence[Any], inputs: Sequence[Any]) -> Any:
    """As a Compose does."""
    is_one, k = len(inputs) == 1, 0
    while k < len(steps):
        count = count_at(steps, k)
        tensor = converted(inputs[0], steps[k : k + count]) if count else None
        if tensor is None:
            outputs = steps[k](*inputs)
        elif is_one:
            outputs = tensor
        else:
            # The masks and the boxes go through the same steps, beside a single pixel.
            others = (Image.new(inputs[0].mode, (1, 1)), *inputs[1:])
            for step in steps[k : k + count]:
                others = step(*others)
            outputs = (tensor, *others[1:])
        inputs = (outputs,) if is_one else outputs
        k += 1 if tensor is None else count
    return inputs[0] if is_one else inputs

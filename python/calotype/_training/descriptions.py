"""Describes a transform to the library, from the attributes that torchvision's classes have."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

Description = dict[str, Any]

_PILLOW_CODES = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")
_PADDING_MODES = ("constant", "edge", "reflect", "symmetric")
_DTYPES = {"float32": "f32", "float16": "f16", "uint8": "u8"}


class NotNative(Exception):
    """Says why a transform must run in Python."""


def library_of(step: Any) -> str:
    """Whose own class the step has: "v1" or "v2" for torchvision, "calotype", or "" if none."""
    module = type(step).__module__
    if module.startswith("torchvision.transforms."):
        return "v2" if module.startswith("torchvision.transforms.v2") else "v1"
    return "calotype" if module in ("calotype.transforms", "calotype.compiling") else ""


def is_own_pipeline(step: Any) -> bool:
    return library_of(step) == "calotype" and type(step).__name__ == "Step"


def steps_of(transform: Any) -> list[Any]:
    """Opens lists, Compose, Sequential, and the transforms() of torchvision's weights."""
    kind, nn = type(transform).__name__, sys.modules.get("torch.nn")
    if library_of(transform) and kind == "Compose":
        transform = list(transform.transforms)
    elif nn and type(transform) is nn.Sequential:
        transform = list(transform)
    elif library_of(transform) and kind == "ImageClassification":
        v1 = sys.modules["torchvision.transforms"]
        transform = [
            v1.Resize(transform.resize_size, transform.interpolation),
            v1.CenterCrop(transform.crop_size),
            v1.ToTensor(),
            v1.Normalize(transform.mean, transform.std),
        ]
    if isinstance(transform, list | tuple):
        return [step for each in transform for step in steps_of(each)]
    if transform is not None and not callable(transform):
        raise TypeError(f"a transform must be callable, but {transform!r} is not")
    return [] if transform is None else [transform]


def _sides(size: Any) -> list[int]:
    return [int(side) for side in np.ravel(size)]


def _size(size: Any) -> tuple[int, int]:
    """From torchvision's one side or (height, width), to (width, height)."""
    sides = _sides(size)
    if len(sides) not in (1, 2):
        raise ValueError(f"a size is one number or (height, width), not {size!r}")
    return sides[-1], sides[0]


def _floats(values: Any) -> list[float]:
    return [float(value) for value in np.asarray(values).ravel()]


def _interpolation(step: Any) -> str:
    given = getattr(step.interpolation, "value", step.interpolation)
    name = _PILLOW_CODES[given] if isinstance(given, int) else given.removesuffix("-exact")
    if name not in _PILLOW_CODES:
        raise ValueError(f"interpolation is one of {', '.join(_PILLOW_CODES)}, not {given!r}")
    return name


def _filter(step: Any, tensor: str) -> str:
    name = _interpolation(step)
    if tensor and library_of(step) != "calotype" and (name == "nearest" or not step.antialias):
        raise NotNative("it resizes a tensor without antialiasing")
    return f"pil-{name}"


def _fills(step: Any, tensor: str) -> dict[str, Any]:
    """v2 fills a mask as it fills the image, unless it has a dict by type."""
    is_v2 = library_of(step) == "v2"
    for_image = for_mask = step.fill
    if isinstance(step.fill, dict):
        if not is_v2:
            raise NotNative("its fill is a dict")
        types = sys.modules["torchvision.tv_tensors"]
        pil, plain = sys.modules["PIL.Image"].Image, sys.modules["torch"].Tensor
        image = {"": pil, "Image": types.Image, "Tensor": plain}[tensor]
        for_image, for_mask = (
            step.fill.get(kind, step.fill.get("others")) for kind in (image, types.Mask)
        )
    # A colour is no label.
    has_label = is_v2 and np.size(for_mask) == 1
    return {
        "fill": _fill(for_image, bool(tensor)),
        "mask_fill": _fill(for_mask, False)[0] if has_label else 0,
    }


def _fill(given: Any, keeps_fractions: bool) -> list[int]:
    values = _floats(0 if given is None else given)
    fill = [int(value) for value in values]
    is_lost = keeps_fractions and fill != values
    if is_lost or len(fill) not in (1, 3) or not all(0 <= value <= 255 for value in fill):
        raise NotNative("its fill is not one or three bytes")
    return fill * (3 // len(fill))


def _version(step: Any) -> int:
    return int(library_of(step) == "v2")


def _resize(step: Any, tensor: str) -> Description:
    sides = [] if step.size is None else _sides(step.size)
    return {
        "short_side": sides[0] if len(sides) == 1 else 0,
        "max_size": step.max_size or 0,
        "size": _size(sides) if len(sides) > 1 else (0, 0),
        "filter": _filter(step, tensor),
    }


def _resized_crop(step: Any, tensor: str) -> Description:
    ranges = {"scale": _floats(step.scale), "ratio": _floats(step.ratio)}
    return {"size": _size(step.size), **ranges, "filter": _filter(step, tensor)}


def _margins(step: Any, tensor: str) -> Description:
    padding = _sides(0 if step.padding is None else step.padding)
    if len(padding) not in (1, 2, 4) or step.padding_mode not in _PADDING_MODES:
        raise ValueError(
            f"padding is 1, 2 or 4 numbers, and padding_mode one of {', '.join(_PADDING_MODES)}"
        )
    if min(padding) < 0:
        raise NotNative("its padding is negative")
    mode = _PADDING_MODES.index(step.padding_mode)
    return {"padding": padding * (4 // len(padding)), "padding_mode": mode} | _fills(step, tensor)


def _pad(step: Any, tensor: str) -> Description:
    # The steps after it would draw other numbers than they have in every release.
    if tensor and library_of(step) != "calotype":
        raise NotNative("it comes after ToTensor or ToImage")
    return _margins(step, tensor)


def _random_crop(step: Any, tensor: str) -> Description:
    members = _margins(step, tensor)
    if library_of(step) == "v2":
        left, right, top, bottom = members["padding"]
        members["padding"] = [left, top, right, bottom]
    needed = bool(step.pad_if_needed)
    return members | {"size": _size(step.size), "pad_if_needed": needed, "version": _version(step)}


def _letterbox(step: Any, _tensor: str) -> Description:
    for name, counts in {"size": (1, 2), "pad_value": (1, 3), "mask_fill": (1,)}.items():
        given = np.asarray(getattr(step, name))
        if given.dtype.kind not in "iu" or given.size not in counts:
            wanted = " or ".join(map(str, counts))
            raise ValueError(f"Letterbox's {name} must be {wanted} whole number(s), not {given}")
    if not isinstance(step.filter, str):
        raise ValueError(f'Letterbox takes a filter such as "pil-bilinear", not {step.filter!r}')
    color = _sides(step.pad_value)
    fills = {"pad_value": color * (3 // len(color)), "mask_fill": int(step.mask_fill)}
    return fills | {"size": _size(step.size), "filter": step.filter}


def _jitter(step: Any, _tensor: str) -> Description:
    ranges = {name: getattr(step, name) for name in ("brightness", "contrast", "saturation", "hue")}
    return {name: None if given is None else _floats(given) for name, given in ranges.items()}


def _trivial_augment(step: Any, tensor: str) -> Description:
    name = _interpolation(step)
    if name not in ("nearest", "bilinear"):
        raise NotNative(f"its interpolation is {name}")
    options = {"bins": step.num_magnitude_bins, "bilinear": name == "bilinear"}
    return options | _fills(step, tensor) | {"version": _version(step)}


def _rand_augment(step: Any, tensor: str) -> Description:
    counts = {"operations": step.num_ops, "magnitude": step.magnitude}
    return _trivial_augment(step, tensor) | counts


def _to_tensor(step: Any, _tensor: str) -> Description:
    torch = sys.modules.get("torch")
    if library_of(step) != "calotype" and torch and torch.get_default_dtype() != torch.float32:
        raise NotNative("torch's default type is not float32")
    return {}


def _to_dtype(step: Any, _tensor: str) -> Description:
    name = str(step.dtype).removeprefix("torch.")
    if name not in _DTYPES:
        raise NotNative("it converts to another type than float32 or float16")
    return {"dtype": _DTYPES[name], "scale": bool(step.scale)}


def _normalize(step: Any, _tensor: str) -> Description:
    given = np.asarray(step.mean), np.asarray(step.std)
    if any(values.ndim > 1 or values.size not in (1, 3) for values in given):
        raise NotNative("its mean and std are not one or three numbers")
    return {"mean": _floats(step.mean), "std": _floats(step.std)}


def _erasing(step: Any, _tensor: str) -> Description:
    is_noise = step.value is None or isinstance(step.value, str)
    ranges = {"scale": _floats(step.scale), "ratio": _floats(step.ratio)}
    return {"p": float(step.p), **ranges, "value": [] if is_noise else _floats(step.value)}


def _toss(step: Any, _tensor: str) -> Description:
    return {"p": float(step.p)}


def _random_apply(step: Any, tensor: str) -> Description:
    inner = []
    for each in steps_of(list(step.transforms)):
        try:
            # As in _pad(), for the RandomApply's own draw.
            if name_of(each) == "Pad" and library_of(each) != "calotype":
                raise NotNative("only Calotype's Pad is native there")
            inner.append(describe(each, tensor))
        except NotNative as reason:
            raise NotNative(f"it holds {name_of(each)}, and {reason}") from None
    return {"p": float(step.p), "transforms": inner}


_MEMBERS: dict[str, Callable[[Any, str], Description]] = {
    "Resize": _resize,
    "CenterCrop": lambda step, _: {"size": _size(step.size)},
    "RandomResizedCrop": _resized_crop,
    "Letterbox": _letterbox,
    "Pad": _pad,
    "RandomCrop": _random_crop,
    "RandomHorizontalFlip": _toss,
    "RandomVerticalFlip": _toss,
    "Grayscale": lambda step, _: {"channels": step.num_output_channels},
    "RandomGrayscale": _toss,
    "ColorJitter": _jitter,
    "RandAugment": _rand_augment,
    "TrivialAugmentWide": _trivial_augment,
    "RandomApply": _random_apply,
    "ToTensor": _to_tensor,
    "ToImage": lambda *_: {},
    "PILToTensor": lambda *_: {"kind": "ToImage"},
    "ToPureTensor": lambda *_: {"kind": "RandomApply", "p": 0.0, "transforms": []},
    "ToDtype": _to_dtype,
    "Normalize": _normalize,
    "RandomErasing": _erasing,
    "Step": lambda step, _: step.description(),
}


def name_of(step: Any) -> str:
    return str(getattr(step, "__name__", type(step).__name__))


def describe(step: Any, tensor: str = "") -> Description:
    """Raises NotNative for a step that the library lacks. `tensor` is the class of what the step
    gets: "Tensor", v2's "Image", or "" for a PIL image."""
    kind = type(step).__name__
    if library_of(step) and kind in _MEMBERS:
        return {"kind": kind} | _MEMBERS[kind](step, tensor)
    is_subclass = any(base.__name__ in _MEMBERS for base in type(step).__mro__[1:])
    raise NotNative("it is a subclass" if is_subclass else "Calotype has no such transform")

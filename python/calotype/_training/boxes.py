"""Targets that hold places in their picture: torchvision's boxes, masks and key points."""

import sys
from typing import Any

from calotype._members import reachable
from calotype._reading.targets import Targets

# The first images may show nothing, and have no boxes.
_PROBED_TARGETS = 16


def _is_place(value: Any) -> bool:
    return type(value).__module__.startswith("torchvision.tv_tensors")


def holds_places(target: Any) -> bool:
    """Where torchvision's v2 looks for them."""
    if isinstance(target, list | tuple | dict):
        return any(map(holds_places, target.values() if isinstance(target, dict) else target))
    return _is_place(target)


def is_v2(transform: Any) -> bool:
    v2 = sys.modules.get("torchvision.transforms.v2")
    return v2 is not None and isinstance(transform, v2.Transform)


def has_places(targets: Targets | None, count: int) -> bool:
    """A sequence that makes its items is only probed, and check_none_stays() guards the rest."""
    if targets is None or "torchvision.tv_tensors" not in sys.modules:
        return False
    probed = [targets[k] for k in range(min(count, _PROBED_TARGETS))]
    if any(map(holds_places, targets.all if targets.is_list else probed)):
        return True
    return any(map(_is_place, reachable(probed)))


def check_all_move(target: Any) -> None:
    if not holds_places(target) and any(map(_is_place, reachable(target))):
        raise ValueError(
            f"torchvision would not move the boxes or masks in a {type(target).__name__}; give "
            "each target as a dict, a list or a tuple"
        )


def check_none_stays(targets: Any) -> None:
    """Of a batch whose images have moved without them."""
    if "torchvision.tv_tensors" in sys.modules and holds_places(targets):
        raise ValueError(
            "the transform moves pixels, but the targets' boxes or masks would stay, since the "
            "first targets had none; give the targets as a list"
        )


def check_canvas(size: tuple[int, int], boxes: Any) -> None:
    """Some of torchvision's steps would flip them about the wrong line."""
    height, width = getattr(boxes, "canvas_size", size[::-1])
    if (width, height) != size:
        raise ValueError(
            f"its boxes are for a picture of {width}x{height}, but it is {size[0]}x{size[1]}. If "
            "they fit the pixels as stored, pass no_exif=True"
        )

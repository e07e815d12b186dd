"""Runs anyone's transform natively, with the results that it has anyway."""

from typing import Any, TypeVar

Transform = TypeVar("Transform")


def open(file: Any) -> Any:
    """Takes the place of Image.open(file).convert("RGB"), for a path, bytes or a binary file.

    The result is a PIL image that records crops, resizes, flips and the like. It decodes only when
    its pixels are needed, and then runs the record natively.
    """
    from calotype._recording.files import open_picture

    return open_picture(file)


def native(transform: Transform) -> Transform:
    """A copy of the transform, in which torchvision's and timm's steps run natively.

    Under the same seeds it returns what the original does, bit for bit. Print it to see which steps
    are native. It gains most on the images of open().
    """
    from calotype._recording.copying import native_copy

    copy: Transform = native_copy(transform)
    return copy

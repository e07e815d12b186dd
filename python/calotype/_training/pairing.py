"""Pairs images with masks: by their names, or else by their places in two lists."""

import os
import re
from collections.abc import Callable, Hashable

import numpy as np

from calotype import _core
from calotype._arrays import Array
from calotype.dataset import Dataset
from calotype.errors import printable
from calotype.sources import Images


class Listed(Images):
    """The files of a list that the user gave, in its order."""


def _is_list_of_images(images: Images | Dataset) -> bool:
    # Only a list that holds archives has an origin.
    return isinstance(images, Listed) and images._origin is None


def _stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


# What the path of a mask may have in common with its image's.
_CLUES: tuple[Callable[[str], Hashable], ...] = (
    lambda path: tuple(map(int, re.findall(r"\d+", _stem(path)))),
    lambda path: re.split(r"[-_. ]", _stem(path))[0],
    lambda path: os.path.basename(os.path.dirname(path)),
)


def _check_parallel(images: list[str], masks: list[str]) -> None:
    """Lists that were sorted apart, or lack different files, would give wrong pairs."""
    for clue in _CLUES:
        of_images, of_masks = list(map(clue, images)), list(map(clue, masks))
        shared = set(of_images) & set(of_masks) - {()}
        for image, mask, a, b in zip(images, masks, of_images, of_masks, strict=True):
            if a != b and (a in shared or b in shared):
                raise ValueError(
                    f"the lists pair {printable(image)} with {printable(mask)}, but other names in "
                    "them fit better; give masks= in the order of the images"
                ) from None


def pairs_of(source: Images | Dataset, masks: Images | Dataset) -> tuple[Array, Array]:
    """The positions of the images that have a mask, and those of their masks."""
    try:
        positions, pairs = _core.paired_with_masks(source._images, masks._images)
    except ValueError as error:
        if not (_is_list_of_images(source) and _is_list_of_images(masks)):
            if str(error).startswith("no image has"):
                raise ValueError(f"{error}. Two lists of paths are paired by position") from None
            raise
        if len(source) != len(masks):
            raise ValueError(
                f"{error}. The lists differ in length: {len(source)} and {len(masks)}"
            ) from None
        _check_parallel(source.paths, masks.paths)
        return np.arange(len(source)), np.arange(len(masks))
    return positions.numpy(), pairs.numpy()

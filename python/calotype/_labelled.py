"""What Images and Dataset share: labels as ImageFolder has them, subsets and splits."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

from calotype import _core
from calotype._arrays import Array

Self = TypeVar("Self", bound="Labelled")


def as_seed(seed: int) -> int:
    return operator.index(seed) % 2**64


def as_positions(given: Iterable[Any]) -> Array:
    """Of whole numbers in any form: a list, a range, an array, a tensor or a sampler."""
    if not hasattr(given, "__array__"):
        return np.fromiter(map(operator.index, given), np.int64)
    positions = np.asarray(given)
    if positions.ndim != 1 or (positions.size and positions.dtype.kind not in "iu"):
        raise TypeError(
            f"positions are a flat list of whole numbers, not {positions.dtype} {positions.shape}"
        )
    return positions.astype(np.int64)


class Labelled(ABC):
    @property
    @abstractmethod
    def classes(self) -> list[str]: ...

    @property
    @abstractmethod
    def labels(self) -> Array: ...

    @property
    @abstractmethod
    def _named(self) -> _core.Images:
        """The names and labels, whatever the pixels are."""

    @abstractmethod
    def _at(self: Self, positions: Array) -> Self: ...

    @property
    def targets(self) -> list[int]:
        """The labels as a list, as in ImageFolder."""
        if "_targets" not in vars(self):
            self._targets: list[int] = self.labels.tolist()
        return self._targets

    @property
    def class_to_idx(self) -> dict[str, int]:
        """Each class's label, as in ImageFolder."""
        return {name: label for label, name in enumerate(self.classes)}

    def subset(self: Self, indices: Iterable[int]) -> Self:
        """The images at these positions, in this order, with all the classes. It copies none.

        An array of booleans picks the positions where it is true.
        """
        given: Any = indices if hasattr(indices, "__array__") else list(indices)
        if np.asarray(given).dtype != bool:
            given = as_positions(given)
        part = self._at(np.arange(len(self.labels))[np.asarray(given)])
        vars(part).pop("_targets", None)
        return part

    def split(self: Self, fraction: float, seed: int = 0) -> tuple[Self, Self]:
        """The rest, and then `fraction` of each class: `train, val = images.split(0.1)`."""
        rest, part = _core.split_positions(self._named, fraction, as_seed(seed))
        return self.subset(rest.numpy()), self.subset(part.numpy())

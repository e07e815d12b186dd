"""What comes in the labels' place: one target of any kind for each image."""

import functools
import operator
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np

from calotype._arrays import Array
from calotype._training.collating import is_torch


def column_names(columns: Any, has_table: bool) -> list[str]:
    if columns is None:
        return []
    given = [columns] if isinstance(columns, str | int) else list(columns)
    names = [each if isinstance(each, str) else str(operator.index(each)) for each in given]
    if not names or not all(names):
        raise ValueError(f"columns is a name or a list of names, not {columns!r}")
    return names if has_table else [name.removeprefix(".") for name in names]


class Targets:
    """`values` is an array, a tensor, or any sequence, which is read only where a batch needs it.

    `rows` are a subset's positions in it. `files` has one number for all the targets of one image,
    if any image has several.
    """

    def __init__(self, values: Any, rows: Array | None = None, files: Array | None = None) -> None:
        self._values = values
        self._rows = rows
        self.files = files
        self.is_list = isinstance(values, list | tuple)

    @staticmethod
    def given(values: Any, images: int) -> "Targets":
        if isinstance(values, str | bytes | Mapping | Set) or not (
            isinstance(values, Iterable) or hasattr(values, "__getitem__")
        ):
            raise TypeError(
                f"targets are a sequence in the images' order, not a {type(values).__name__}"
            )
        # pandas would index by its own labels.
        if hasattr(values, "iloc"):
            values = values.to_numpy()
        elif hasattr(values, "to_pylist"):
            values = values.to_pylist()
        elif not hasattr(values, "__getitem__"):
            values = list(values)
        if len(values) != images:
            raise ValueError(
                f"there are {len(values)} targets for {images} images. Each goes with one path or "
                "encoded image; columns= takes targets from an archive or a Parquet file"
            )
        return Targets(values)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "all"}

    def __getitem__(self, position: int) -> Any:
        value = self._values[position if self._rows is None else int(self._rows[position])]
        # A collate_fn may change its samples.
        return value.copy() if isinstance(value, np.ndarray) else value

    def at(self, positions: Array) -> "Targets":
        rows = positions if self._rows is None else self._rows[positions]
        return Targets(self._values, rows, None if self.files is None else self.files[positions])

    def of_batch(self, positions: Array) -> Any:
        """An array or a tensor of numbers, or else a list."""
        values, rows = self._values, positions if self._rows is None else self._rows[positions]
        if isinstance(values, np.ndarray):
            return values[rows] if values.dtype.kind in "biufc" else values[rows].tolist()
        if not isinstance(values, list | tuple) and is_torch(values):
            return values[rows]
        return [values[row] for row in rows.tolist()]

    @functools.cached_property
    def all(self) -> Any:
        if self._rows is None and isinstance(self._values, list | np.ndarray):
            return self._values
        return self.of_batch(np.arange(len(self._values if self._rows is None else self._rows)))

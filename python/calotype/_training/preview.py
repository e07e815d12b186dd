"""A sheet of transformed samples."""

import pathlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from calotype import _core
from calotype._arrays import Array
from calotype._options import Path, path_text
from calotype._training.pictures import from_pil, is_pil
from calotype.errors import printable


@dataclass(repr=False)
class Preview:
    """A notebook shows it. `png` has the bytes of a PNG file."""

    png: bytes
    _sources: Sequence[_core.Images] = ()

    def save(self, path: Path) -> None:
        """Writes the PNG file, but never over one of the loader's images."""
        file = pathlib.Path(path_text(path))
        if file.exists() and any(_core.has_file(images, file) for images in self._sources):
            raise FileExistsError(f"{printable(str(file))}: is a source, and would be overwritten")
        file.write_bytes(self.png)

    def __reduce__(self) -> tuple[Any, ...]:
        return Preview, (self.png,)

    def _repr_png_(self) -> bytes:
        return self.png

    def __repr__(self) -> str:
        return "<calotype preview: save('preview.png') writes it>"


def viewable(sample: Any, is_planar: bool, steps: Sequence[Any]) -> Array:
    """Undoes ToTensor and Normalize. The result is (H, W, C) bytes."""
    if isinstance(sample, list | tuple | dict):
        first = next(iter(sample.values() if isinstance(sample, dict) else sample))
        return viewable(first, is_planar, steps)
    if is_pil(sample):
        return from_pil(sample.convert("RGB"))
    values = np.atleast_3d(sample if isinstance(sample, np.ndarray) else sample.float().numpy())
    values = values.reshape(-1, *values.shape[-3:])[0]
    is_bytes = str(sample.dtype).endswith("uint8")
    if is_planar or values.shape[2] not in (1, 3):
        values = values[:3].transpose(1, 2, 0)
    for step in reversed(steps):
        if type(step).__name__ == "Normalize":
            values = values * np.asarray(step.std).ravel() + np.asarray(step.mean).ravel()
    is_unscaled = any(type(step).__name__ == "ToDtype" and not step.scale for step in steps)
    if str(sample.dtype).endswith("uint16"):
        values, is_bytes = values * (255 / max(float(values.max()), 1)), True
    scale = 1 if is_bytes or (is_unscaled and values.max() > 5) else 255
    return np.ascontiguousarray(np.rint(values * scale).clip(0, 255), np.uint8)

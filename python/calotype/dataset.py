"""Reads a prepared dataset, by rows or in batches."""

import glob
import json
import operator
import os
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from calotype import _core
from calotype._arrays import Array
from calotype._labelled import Labelled
from calotype._options import Path, absolute, is_path, path_text
from calotype._training.agreement import Agreement
from calotype.batches import Batches, Order
from calotype.errors import BadDataError, warn


def _arrays_at(where: str | list[str]) -> list[str]:
    if isinstance(where, list):
        return where
    if os.path.exists(where):
        return [where]
    return sorted(name for name in glob.glob(where) if name.endswith(".npy")) or [where]


class Dataset(Labelled):
    """A prepared array, mapped. It works in PyTorch's DataLoader, and pickles as its path.

    `path` may also be a list of arrays, or a pattern such as "train-*.npy". Shards go in their own
    order, and several must be a whole set unless `partial` is true. `transform` is applied to each
    image that `[k]` gives.
    """

    summary: dict[str, Any] | None = None
    """What prep() did, if that made this object."""
    _rows: Array | None = None
    """For a subset, its rows in the arrays."""
    _next_epoch = 0

    def __init__(
        self,
        path: Path | Iterable[Path],
        transform: Callable[[Array], Any] | None = None,
        *,
        partial: bool = False,
    ) -> None:
        given: Any = path
        self.transform = transform
        self._where = absolute(given) if is_path(given) else [absolute(each) for each in given]
        if isinstance(self._where, str) and not os.path.exists(self._where):
            self._where = os.path.join(glob.escape(os.getcwd()), path_text(given))
        self._partial = partial
        self._open()

    def _open(self) -> None:
        arrays = _arrays_at(self._where)
        self._reader = _core.open_reader(arrays, self._partial or arrays == [self._where])
        self._maker = _core.BatchMaker(self._reader, {})
        self._labels = self._reader.labels().numpy()
        self._paths: list[str] = []
        self._heads = []
        for array, head, is_untouched, _ in self._reader.parts():
            self._heads.append(json.loads(head))
            if not is_untouched:
                warn(f"{array}: its index is damaged or was edited")
        self._identity = zlib.crc32(
            self._labels.data,
            zlib.crc32(repr([head["array"] for head in self._heads]).encode()),
        )
        self._keep(self._rows)

    def _keep(self, positions: Array | None) -> None:
        self._labels = self._labels if positions is None else self._labels[positions]
        self._labels.flags.writeable = False
        self._agreement = Agreement()

    def _stored(self, positions: Array) -> Array:
        return positions if self._rows is None else self._rows[positions]

    def _at(self, positions: Array) -> "Dataset":
        part = object.__new__(type(self))
        vars(part).update(
            vars(self), _rows=self._stored(positions), _paths=[], summary=None, _next_epoch=0
        )
        part._keep(positions)
        return part

    def _core_images(self, reads_pixels: bool) -> _core.Images:
        whole = _core.prepared_images(self._reader, reads_pixels)
        return whole if self._rows is None else whole.subset(self._rows)

    @property
    def _images(self) -> _core.Images:
        return self._core_images(True)

    @property
    def _named(self) -> _core.Images:
        return self._core_images(False)

    @property
    def _whole(self) -> _core.Images:
        return _core.prepared_images(self._reader, False)

    def __getstate__(self) -> dict[str, Any]:
        left_out = (
            "_reader",
            "_maker",
            "_heads",
            "_labels",
            "_paths",
            "_targets",
            "summary",
            "_agreement",
        )
        return {key: value for key, value in vars(self).items() if key not in left_out}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._open()
        if self._identity != state["_identity"]:
            raise BadDataError(
                f"{self.arrays[0]} was prepared anew after it was opened; open it again"
            )

    @property
    def arrays(self) -> list[str]:
        """The paths of the .npy files, in the order of the rows."""
        return [os.fspath(part[0]) for part in self._reader.parts()]

    @property
    def classes(self) -> list[str]:
        """The names that the labels number."""
        return list(self._heads[0]["classes"])

    @property
    def recipe(self) -> dict[str, Any]:
        """The options that decided the pixels."""
        return dict(json.loads(self._reader.recipe()))

    @property
    def shape(self) -> tuple[int, ...]:
        """That of all the images as one array."""
        return (len(self), *self._reader.parts()[0][3].shape[1:])

    @property
    def dtype(self) -> np.dtype[Any]:
        """The images' type."""
        return self._reader.parts()[0][3].dtype

    @property
    def images(self) -> Array:
        """The mapped array, read-only. Several shards have none, and nor has a subset."""
        if self._rows is not None:
            raise ValueError("a subset is not one array; use [...] or batches()")
        parts = self._reader.parts()
        if len(parts) > 1:
            raise ValueError("shards are not one array; use [...] or batches()")
        return parts[0][3].numpy()

    @property
    def labels(self) -> Array:
        """Each row's class number, or -1. Read-only."""
        return self._labels

    @property
    def paths(self) -> list[str]:
        """Each row's file, as prep was given it."""
        if not self._paths:
            paths = [
                os.path.join(head["sources"][source], path)
                for part, head in enumerate(self._heads)
                for source, path in self._reader.files(part)
            ]
            self._paths = paths if self._rows is None else [paths[row] for row in self._rows]
        return self._paths

    def __len__(self) -> int:
        return len(self._labels)

    def __repr__(self) -> str:
        return f"<calotype.Dataset: {self.dtype} {self.shape}, {len(self.classes)} classes>"

    def __getitem__(self, key: Any) -> tuple[Any, Any]:
        """A copy of one image, and its label. A slice or a list of rows gives two arrays."""
        if isinstance(key, slice):
            key = np.arange(*key.indices(len(self)))
        if isinstance(key, tuple):
            raise IndexError("a dataset takes one index; several rows go in a list")
        if isinstance(key, int) or np.ndim(key) == 0:
            row = operator.index(key)
            if not -len(self) <= row < len(self):
                raise IndexError(f"index {row} is out of range for a dataset of {len(self)} rows")
            image = np.asarray(self._maker.make(self._stored(np.array([row]))))[0]
            return self.transform(image) if self.transform else image, int(self.labels[row])
        rows = np.arange(len(self))[key if isinstance(key, list) else np.asarray(key)]
        if rows.ndim != 1:
            raise IndexError(f"rows go in a flat list, not one of shape {rows.shape}")
        images = np.asarray(self._maker.make(self._stored(rows)))
        if self.transform:
            return [self.transform(each) for each in images], self.labels[rows]
        return images, self.labels[rows]

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return (self[row] for row in range(len(self)))

    def batches(
        self,
        batch_size: int,
        *,
        shuffle: bool = False,
        seed: int = 0,
        epoch: int | None = None,
        drop_last: bool = False,
        scale: float | None = None,
        mean: float | Sequence[float] | None = None,
        std: float | Sequence[float] | None = None,
        dtype: Any = None,
        layout: str | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        schedule: str | None = None,
    ) -> Batches:
        """One epoch as NumPy arrays of images and labels, each made while the last is in use.

        Floats are (pixel * scale - mean) / std, as float32 unless `dtype` is float16. `layout` is
        "hwc" or "chw". The order depends on `seed` and `epoch` alone. Without `epoch`, each call
        that shuffles takes the next. `rank` and `world_size` follow torch.distributed unless given.
        Every rank gets as many rows, as with DistributedSampler: the first ones are repeated to
        fill up, or with `drop_last` the rest is left out, as is a short last batch.
        """
        if (
            dtype is None
            and self.dtype.kind == "u"
            and any(x is not None for x in (scale, mean, std))
        ):
            dtype = "f32"
        if self.transform is not None:
            raise ValueError(
                "batches() would pass over the dataset's transform; use ct.Loader(dataset, "
                "transform), or open the dataset without one"
            )
        options = {"scale": scale, "mean": mean, "std": std, "dtype": dtype, "layout": layout}
        options["schedule"] = schedule
        number = self._next_epoch if epoch is None else operator.index(epoch)
        seeds = (operator.index(seed), number) if shuffle else None
        identity = zlib.crc32(b"" if self._rows is None else self._rows.tobytes(), self._identity)
        place = (rank, world_size)
        order = Order(len(self), identity, seeds, epoch is not None, place, self._agreement)
        batches = Batches(
            self._reader, self.labels, order, batch_size, drop_last, options, self._stored
        )
        self._next_epoch = number + 1 if shuffle else self._next_epoch
        return batches

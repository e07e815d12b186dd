"""Labelled image files, for a Loader or a DataLoader."""

import copy
import operator
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from calotype import _core
from calotype._arrays import Array
from calotype._labelled import Labelled
from calotype._options import Path, absolute, is_path, path_text
from calotype._training.pictures import to_pil
from calotype.errors import warn

_MOST_CLASSES = 10_000_000


def _numbered(labels: Sequence[Any]) -> tuple[Array, list[str]]:
    """Whole numbers are the labels themselves. Texts are numbered in sorted order."""
    given = np.asarray(labels)
    # A column of pandas holds objects, whatever they are.
    given = np.asarray(given.tolist()) if given.dtype == object else given
    if given.ndim == 1 and given.dtype.kind == "U":
        classes, numbers = np.unique(given, return_inverse=True)
        return numbers, classes.tolist()
    if given.ndim != 1 or (given.size and given.dtype.kind not in "iub"):
        raise TypeError(f"labels are whole numbers or texts, not {given.dtype} {given.shape}")
    count = int(given.max(initial=0)) + 1
    if count > _MOST_CLASSES:
        raise ValueError(f"a label must be under {_MOST_CLASSES:,}; give such codes as texts")
    return given.astype(np.int64), [str(label) for label in range(count)]


def _warn_of_empty_classes(sources: list[str], classes: list[str]) -> None:
    for source in filter(os.path.isdir, sources if classes else []):
        folders = {entry.name for entry in os.scandir(source) if entry.is_dir()}
        for name in sorted(folders - {*classes, "__MACOSX", "@eaDir", "lost+found"}):
            if not name.startswith("."):
                warn(
                    f"{os.path.join(source, name)} holds no images, so it is no class, and the "
                    "classes after it get lower numbers"
                )


class Images(Labelled):
    """A list of image files with their labels. It decodes nothing until it is indexed.

    `source` is a folder with a subfolder for each class, an image, or a list of folders and images.
    With `labels`, it is a list of images, and each has a whole number or a text as its label.

    `images[k]` is an upright array of bytes, and its label. With a `transform`, it is the
    transform's result for a PIL image, as in ImageFolder.
    """

    def __init__(
        self,
        source: Path | Iterable[Path],
        transform: Callable[[Any], Any] | None = None,
        *,
        labels: Sequence[int] | Sequence[str] | None = None,
        color: str = "rgb",
        no_exif: bool = False,
    ) -> None:
        given: Any = source
        if hasattr(given, "indices") or hasattr(given, "class_to_idx"):
            raise TypeError(
                f"a source is a folder or a list of paths, not a {type(given).__name__}; use "
                "ct.Images(root), and its split() or subset()"
            )
        paths = [path_text(each) for each in ([given] if is_path(given) else given)]
        self.transform = transform
        self._options = {"color": str(color), "apply_exif": not no_exif}
        self._folder = absolute("")
        if labels is None:
            self._adopt(_core.scan_images(paths))
            _warn_of_empty_classes(paths, self.classes)
        else:
            self._adopt(_core.list_images(paths, *_numbered(labels)))

    def _adopt(self, images: _core.Images) -> None:
        self._images = images
        self._labels = images.labels().numpy()
        self._labels.flags.writeable = False
        self._paths: list[str] = []
        self._decoder = _core.make_loader(images, [], **self._options)

    def _at(self, positions: Array) -> "Images":
        part = copy.copy(self)
        part._adopt(self._images.subset(positions))
        return part

    def __copy__(self) -> "Images":
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        left_out = ("_images", "_labels", "_paths", "_decoder", "_targets")
        state = {key: value for key, value in vars(self).items() if key not in left_out}
        paths = [os.path.join(self._folder, path) for path in self.paths]
        return state | {"version": 1, "files": (paths, self._labels, self.classes)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        files, _ = state.pop("files"), state.pop("version")
        vars(self).update(state)
        self._adopt(_core.list_images(*files))

    @property
    def classes(self) -> list[str]:
        """The names that the labels number."""
        return self._images.classes()

    @property
    def labels(self) -> Array:
        """Each image's class number, or -1. Read-only."""
        return self._labels

    @property
    def paths(self) -> list[str]:
        """Each image's file."""
        self._paths = self._paths or [self._images.path(k) for k in range(len(self))]
        return self._paths

    def __len__(self) -> int:
        return len(self._images)

    def __repr__(self) -> str:
        return f"<calotype.Images: {len(self)} images, {len(self.classes)} classes>"

    def __getitem__(self, index: int) -> tuple[Any, int]:
        pixels = self._decoder.sample(operator.index(index), 0)[0].numpy()
        label = int(self._labels[index])
        if self.transform is not None:
            return self.transform(to_pil(pixels)), label
        return pixels[..., 0] if pixels.shape[2] == 1 else pixels, label

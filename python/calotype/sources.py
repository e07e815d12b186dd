"""Labelled images, for a Loader or a DataLoader."""

import copy
import operator
import os
import pathlib
import warnings
import zlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from calotype import _core
from calotype._arrays import Array
from calotype._labelled import Labelled, as_seed
from calotype._options import PREP_OPTIONS, Path, absolute, is_path, parse
from calotype._reading.inputs import image_input, is_encoded
from calotype._reading.source_paths import index_parquet_files, source_paths
from calotype._reading.targets import Targets, column_names
from calotype._training.boxes import holds_places, is_v2
from calotype._training.pictures import to_pil
from calotype.errors import BadDataError, CalotypeWarning

_MOST_CLASSES = 10_000_000


def _numbered(labels: Any, count: int, options: dict[str, Any]) -> tuple[Array, list[str]]:
    """The library numbers them, as it does a table's."""
    given = np.full(count, np.nan) if labels is None else np.asarray(labels)
    # A column of pandas holds objects, whatever they are.
    if given.dtype == object:
        given = np.asarray([np.nan if _is_missing(each) else each for each in given.tolist()])
    names = None
    if given.ndim == 1 and given.dtype.kind == "U":
        texts, given = np.unique(given, return_inverse=True)
        names = texts.tolist()
    has_label = ~np.isnan(given) if given.dtype.kind == "f" else np.full(given.shape, True)
    # Floats are whole numbers only where a gap has made pandas or NumPy use them.
    if given.dtype.kind == "f" and not has_label.all() and not np.any(given[has_label] % 1):
        given = np.where(has_label, given, 0).astype(np.int64)
    if given.ndim != 1 or (given.size and given.dtype.kind not in "iub"):
        raise TypeError(
            f"labels are whole numbers or texts, not {given.dtype} {given.shape}; targets= "
            "takes anything"
        )
    if not -1 <= given.min(initial=0) <= given.max(initial=0) < _MOST_CLASSES:
        raise ValueError(
            f"a label must be from -1 to {_MOST_CLASSES - 1:,}; give such codes as texts"
        )
    codes = np.where(has_label, given.astype(np.int64), -2)
    numbers, classes = _core.number_labels(codes, names, parse(options, PREP_OPTIONS, None))
    return numbers.numpy(), classes


def _is_missing(label: Any) -> bool:
    return label is None or type(label).__name__ == "NAType"


def identity_of(images: _core.Images) -> int:
    """Of the labels, and some of the names."""
    names = [
        os.path.basename(images.path(k)) for k in range(0, len(images), len(images) // 256 + 1)
    ]
    return zlib.crc32(images.labels().numpy().data, zlib.crc32(ascii(names).encode()))


def _scan(paths: list[str], options: dict[str, Any]) -> tuple[_core.Images, list[Any]]:
    """`options` are prep's, and also `columns` and `leaves_out_strays`. It also returns what
    the library has read for the columns."""
    options = dict(options)
    names, leaves_out_strays = options.pop("columns", []), options.pop("leaves_out_strays", False)
    parsed = parse(options, PREP_OPTIONS, None)
    index_parquet_files(paths, options, parsed, finds_labels=not names)
    images, *found = _core.scan_images(paths, parsed, names, not leaves_out_strays)
    return images, found


def _leads_through_a_file(path: str) -> bool:
    return any(parent.is_file() for parent in pathlib.Path(path).parents)


def _are_files_of_their_own(images: _core.Images, paths: list[str]) -> bool:
    """As opposed to the members of an archive."""
    single = [path for path in paths if not os.path.isdir(path)]
    return not single or all(os.path.lexists(images.path(k)) for k in range(len(images)))


class Images(Labelled):
    """A list of images with their labels. It decodes nothing until it is indexed.

    `source` is a folder with a subfolder for each class, a tar, a zip, a Parquet file, an image, a
    pattern such as "train-{000..127}.tar", or a list of these. `labels` is the path of a table of
    names and labels. `name_column`, `label_column`, `class_order`, `classes`, `encoding` and
    `depth` are as for prep(). As in Pillow, transparency is dropped, unless `alpha` is "white".

    `source` may also be a list of images, as paths or encoded bytes, and `labels` a whole number or
    a text for each. `targets` then takes anything for each, which comes in the label's place.

    `columns` takes the targets from the table of `labels`, from Parquet's columns, or from the
    files beside the images that have this suffix, such as "txt" in a shard. It is a name, or a list
    of names. Several columns of numbers make one float32 vector, and others a dict.

    `images[k]` is an upright array of bytes, and its label or target. With a `transform`, it is the
    transform's result for a PIL image, as in ImageFolder.
    """

    _origin: tuple[Any, ...] | None = None
    """What a pickle holds in place of the paths, for images that are not files of their own."""
    _positions: Array | None = None
    """For a subset, its positions in the origin."""
    _own_targets: Targets | None = None
    _leaves_out_strays = True
    _has_checked_depth = False

    def __init__(
        self,
        source: Path | Iterable[Any],
        transform: Callable[[Any], Any] | None = None,
        *,
        labels: Path | Sequence[int] | Sequence[str] | None = None,
        targets: Sequence[Any] | None = None,
        columns: str | int | Sequence[str | int] | None = None,
        name_column: str | int | None = None,
        label_column: str | int | None = None,
        classes: Sequence[str] | None = None,
        class_order: str | None = None,
        encoding: str | None = None,
        color: str = "rgb",
        no_exif: bool = False,
        alpha: str | None = None,
        depth: int | None = None,
    ) -> None:
        given: Any = source
        if hasattr(given, "indices") or hasattr(given, "class_to_idx"):
            raise TypeError(
                f"a source is a folder or a list of paths, not a {type(given).__name__}; use "
                "ct.Images(root), and its split() or subset()"
            )
        items = [
            image_input(each)
            for each in ([given] if is_path(given) or is_encoded(given) else given)
        ]
        self.transform = transform
        self._options = {"color": str(color), "apply_exif": not no_exif}
        self._options |= {"alpha": alpha, "depth": depth}
        numbering: dict[str, Any] = {"classes": classes, "class_order": class_order}
        self._folder = absolute("")
        paths = [each for each in items if isinstance(each, str)]
        listed: Any = None if is_path(labels) else labels
        if columns is not None and (not paths or targets is not None or listed is not None):
            raise TypeError(
                "columns come from a table, Parquet files or shards; for a list of images, give "
                "targets alone"
            )
        if targets is not None:
            if is_path(labels) or (paths and os.path.isdir(paths[0])):
                raise ValueError(
                    "targets go with a list of images, whose order is yours. Images(folder).paths "
                    "is such a list, and columns= takes targets from a table"
                )
            self._own_targets = Targets.given(targets, len(items))
        if len(paths) < len(items):
            self._hold(items, labels, numbering)
        elif listed is None and targets is None:
            options = numbering | {"labels": labels, "encoding": encoding}
            options |= {"name_column": name_column, "label_column": label_column}
            self._list(source_paths(paths), options, columns)
        else:
            if paths and _leads_through_a_file(paths[0]):
                raise ValueError(
                    f"{paths[0]} lies in an archive; name the archive, and pick its images with "
                    "subset() or split()"
                )
            self._adopt(_core.list_images(paths, *_numbered(listed, len(paths), numbering)))
        self._whole = self._images
        # These may be 16-bit masks, so the depth waits until a picture is asked for.
        if self._leaves_out_strays:
            _core.check_defaults(self._images, self._options | {"depth": 8})

    @classmethod
    def _with_strays(cls, source: Any, **options: Any) -> "Images":
        """For masks and their images, whose folders are no classes."""
        images = cls.__new__(cls)
        images._leaves_out_strays = False
        cls.__init__(images, source, **options)
        return images

    def _hold(self, items: list[Any], labels: Any, numbering: dict[str, Any]) -> None:
        if not all(isinstance(each, bytes) for each in items) or is_path(labels):
            raise TypeError(
                "the images must be all paths, or all encoded bytes with a list of labels"
            )
        numbered = _numbered(labels, len(items), numbering)
        self._origin = ("encoded", tuple(items), *numbered)
        self._adopt(_core.encoded_images(tuple(items), *numbered))

    def _list(self, paths: list[str], options: dict[str, Any], columns: Any) -> None:
        names = column_names(columns, has_table=options["labels"] is not None)
        options |= {"columns": names, "leaves_out_strays": self._leaves_out_strays}
        images, found = _scan(paths, options)
        self._adopt(images)
        if not _are_files_of_their_own(self._images, paths):
            table = options["labels"] and absolute(options["labels"])
            self._origin = (
                "scanned",
                list(map(absolute, paths)),
                options | {"labels": table},
                identity_of(self._images),
            )
        if names:
            from calotype._reading.columns import Found, targets_of

            is_list = not isinstance(columns, str | int)
            self._own_targets, kept = targets_of(
                names, is_list, Found(*found), images, paths, options["labels"]
            )
            if kept is not None:
                vars(self).update(vars(self._at(kept)))

    def _adopt(self, images: _core.Images) -> None:
        self._images = images
        self._labels = images.labels().numpy()
        self._labels.flags.writeable = False
        self._paths: list[str] = []
        self._decoder = _core.LoaderSetup(images, [], self._options, False)

    def _at(self, positions: Array) -> "Images":
        part = copy.copy(self)
        part._adopt(self._images.subset(positions))
        part._positions = positions if self._positions is None else self._positions[positions]
        if self._own_targets is not None:
            part._own_targets = self._own_targets.at(positions)
        return part

    def __copy__(self) -> "Images":
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        left_out = ("_images", "_labels", "_paths", "_decoder", "_targets", "_whole")
        state = {key: value for key, value in vars(self).items() if key not in left_out}
        if self._origin is not None:
            return state
        paths = [os.path.join(self._folder, path) for path in self.paths]
        return state | {"files": (paths, self._labels, self.classes), "_positions": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        files = state.pop("files", None)
        vars(self).update(state)
        whole = (
            _core.list_images(*files) if self._origin is None else self._listed_again(*self._origin)
        )
        self._whole = whole
        self._adopt(whole if self._positions is None else whole.subset(self._positions))

    @staticmethod
    def _listed_again(kind: str, *origin: Any) -> _core.Images:
        if kind == "encoded":
            return _core.encoded_images(*origin)
        paths, options, identity = origin
        # They were given when the images were first listed.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", CalotypeWarning)
            images = _scan(paths, options)[0]
        if identity_of(images) != identity:
            raise BadDataError(
                f"the images or labels of {paths[0]} have changed since they were listed"
            )
        return images

    @property
    def _named(self) -> _core.Images:
        return self._images

    @property
    def classes(self) -> list[str]:
        """The names that the labels number."""
        return self._images.classes()

    @property
    def labels(self) -> Array:
        """Each image's class number, or -1. Read-only."""
        return self._labels

    @property
    def targets(self) -> Any:
        """Each image's target. Unless `targets` or `columns` gave them, the labels as a list."""
        return super().targets if self._own_targets is None else self._own_targets.all

    def split(self, fraction: float, seed: int = 0) -> tuple["Images", "Images"]:
        """The rest, and then `fraction` of each class: `train, val = images.split(0.1)`."""
        files = None if self._own_targets is None else self._own_targets.files
        if files is None:
            return super().split(fraction, seed)
        # An image with several captions goes to one side with them all.
        _, firsts, file_of = np.unique(files, return_index=True, return_inverse=True)
        part = _core.split_positions(self._images.subset(firsts), fraction, as_seed(seed))[1]
        is_in_part = np.isin(file_of, part.numpy())
        return self.subset(~is_in_part), self.subset(is_in_part)

    @property
    def paths(self) -> list[str]:
        """Each image's file. A member's path leads through its archive."""
        self._paths = self._paths or [self._images.path(k) for k in range(len(self))]
        return self._paths

    def __len__(self) -> int:
        return len(self._images)

    def __repr__(self) -> str:
        return f"<calotype.Images: {len(self)} images, {len(self.classes)} classes>"

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        if not self._has_checked_depth:
            _core.check_defaults(self._whole, self._options | {"alpha": "drop"})
            self._has_checked_depth = True
        pixels = self._decoder.sample(operator.index(index), 0, {})[0].numpy()
        own = self._own_targets
        label = int(self._labels[index]) if own is None else own[operator.index(index)]
        transform: Any = self.transform
        if is_v2(transform) and holds_places(label):
            image, label = transform(to_pil(pixels), label)
            return image, label
        if transform is not None:
            return transform(to_pil(pixels)), label
        return pixels[..., 0] if pixels.shape[2] == 1 else pixels, label

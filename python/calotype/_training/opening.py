"""Opens a loader's source and masks, and refuses what the loader would otherwise pass over."""

import math
import numbers
import os
from typing import Any

import numpy as np

from calotype._options import is_path, path_text
from calotype._training import frameworks
from calotype._training.pairing import Listed, pairs_of
from calotype.dataset import Dataset
from calotype.errors import printable, warn
from calotype.sources import Images


def _lists_files(source: Any) -> bool:
    """The files of a folder or a pattern are in no order of the user's."""
    is_list = isinstance(source, list | tuple) or hasattr(source, "tolist")
    return is_list and all(is_path(each) and os.path.isfile(each) for each in source)


def open_source(source: Any, keeps_strays: bool, listing: dict[str, Any]) -> Images | Dataset:
    """`listing` has arguments of Images."""
    if is_path(source) and not os.path.isdir(source) and path_text(source).endswith(".npy"):
        source = Dataset(source)
    if not isinstance(source, Images | Dataset):
        if keeps_strays:
            return (Listed if _lists_files(source) else Images)._with_strays(source, **listing)
        return Images(source, **listing)
    if given := [
        name
        for name, value in listing.items()
        if value is not None and name not in ("alpha", "encoding")
    ]:
        raise TypeError(f"this source is listed already; give {given[0]}= to Images or to prep")
    source = source._source if isinstance(source, frameworks.Source) else source
    plain = Images if isinstance(source, Images) else Dataset
    for name in ("__getitem__", "__len__"):
        if getattr(type(source), name) is not getattr(plain, name):
            raise TypeError(
                f"a Loader reads the images itself, and would pass over {type(source).__name__}."
                f"{name}; use a transform, Images(paths, targets=...) or a collate_fn instead"
            )
    return source  # type: ignore[no-any-return]


def transform_for(source: Images | Dataset, transform: Any) -> Any:
    if isinstance(transform, int):
        raise TypeError(f"a loader's second argument is the transform; pass batch_size={transform}")
    if source.transform is None or source.transform is transform:
        return transform
    # A Dataset's own transform takes its stored rows, and not PIL images.
    if transform is None and isinstance(source, Images):
        return source.transform
    raise ValueError(
        "the source has a transform of its own, which the loader would pass over; give the "
        "transform to the loader alone"
    )


def without_unlabelled(source: Images | Dataset, may_shift_positions: bool) -> Images | Dataset:
    """The library leaves out the images without a class in any case."""
    has_class = source.labels >= 0
    if has_class.all() or not has_class.any() or getattr(source, "_own_targets", None) is not None:
        return source
    example = printable(source._images.path(int(has_class.argmin())))
    warn(f"images without a class are left out: {(~has_class).sum()}, such as {example}")
    return source.subset(has_class) if may_shift_positions else source


def paired_with_masks(
    source: Images | Dataset, given_masks: Any, keeps_positions: bool, encoding: str | None
) -> tuple[Images | Dataset, Images | Dataset]:
    """The images that have a mask, and their masks."""
    masks = open_source(given_masks, True, {"encoding": encoding})
    if isinstance(masks, Dataset) and masks.recipe["color"] != "index":
        raise ValueError(f"{masks.arrays[0]} holds no masks; prepare it with color='index'")
    if getattr(source, "_own_targets", None) is not None:
        raise ValueError("the masks would take the place of the source's targets; give only one")
    positions, pairs = pairs_of(source, masks)
    if len(positions) < len(source) and keeps_positions:
        raise ValueError(
            "some images have no mask, and leaving them out would change the positions of a "
            "sampler or of with_indices; give a subset() of the images that have one"
        )
    return source if len(positions) == len(source) else source.subset(positions), masks.subset(
        pairs
    )


def cache_bytes(cache: Any) -> int | None:
    """None for the usual share of the memory."""
    if cache is None or isinstance(cache, bool | np.bool_):
        return None if cache else 0
    # A small number would be meant as gigabytes, or as a share.
    if not isinstance(cache, numbers.Real) or not (cache == 0 or 1024 <= float(cache) < math.inf):
        raise ValueError(f"cache is True, False or a number of bytes, such as 8e9, not {cache!r}")
    return min(int(float(cache)), 2**62)

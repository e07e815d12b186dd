"""Sources: folders, archives, images, patterns and Parquet files."""

import glob
import os
from collections.abc import Mapping
from typing import Any

from calotype import _core
from calotype._options import is_path, path_text


def _matches(path: str) -> list[str]:
    if os.path.lexists(path):
        return [path]
    names = _core.expand_braces(path)
    return [
        match
        for name in names
        for match in (not os.path.lexists(name) and sorted(glob.glob(name))) or [name]
    ]


def source_paths(source: Any) -> list[str]:
    """With patterns such as train-{000..127}.tar and train-*.parquet spelled out."""
    given = [] if source is None else [source] if is_path(source) else source
    return [match for path in given for match in _matches(path_text(path))]


def is_parquet(path: str) -> bool:
    return path.lower().endswith((".parquet", ".pq")) and os.path.isfile(path)


def index_parquet_files(
    paths: list[str], options: Mapping[str, Any], parsed: _core.Options, finds_labels: bool = True
) -> None:
    """Tells `parsed` where the images of each Parquet file are."""
    files = list(dict.fromkeys(filter(is_parquet, paths)))
    if not files:
        return
    from calotype._reading import parquet

    # With a table of labels, the options name the table's columns.
    classes = options.get("classes")
    has_table = options.get("labels") is not None
    images, labels = (
        None if has_table else options.get(key) for key in ("name_column", "label_column")
    )
    finds_labels = finds_labels and not has_table and (classes is None or len(classes) > 0)
    for path in files:
        parquet.index_parquet(path, parsed, images, labels, finds_labels)
    train = [str(path) for path in _core.train_beside(files[0])] if finds_labels else []
    if train and parquet.has_text_labels(files[0], labels):
        for path in set(filter(is_parquet, train)) - set(map(os.path.abspath, files)):
            parquet.index_labels_alone(path, parsed, labels)

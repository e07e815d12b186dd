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
    for path in dict.fromkeys(filter(is_parquet, paths)):
        from calotype._reading.parquet import index_parquet

        # With a table of labels, the options name the table's columns.
        has_table = options.get("labels") is not None
        columns = {} if has_table else options
        index_parquet(
            path, parsed, columns.get("name_column"), columns.get("label_column"), finds_labels
        )

"""Finds the images in a Parquet file, so that the library's threads can read them by themselves.

Hugging Face's datasets stores each image as one plain range of the file, which is then read in
place. Other images are read from an unpacked copy.
"""

import contextlib
import os
from typing import Any

import numpy as np

from calotype import _core
from calotype._arrays import Array
from calotype.errors import BadDataError

try:
    import pyarrow as pa
    import pyarrow.parquet as pq
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("Parquet needs pyarrow: pip install 'calotype[parquet]'") from error

from calotype._reading.parquet_columns import (
    column_named,
    features_of,
    image_column,
    is_text,
    label_column,
)
from calotype._reading.parquet_copies import unpacked
from calotype._reading.parquet_images import ImageColumn, in_place


def _texts(source: Any, file: Any, name: str) -> list[str | None]:
    """Repeats share one text."""
    coded = pq.ParquetFile(source, metadata=file.metadata, read_dictionary=[name])
    texts: list[str | None] = []
    for chunk in coded.read([name], use_threads=False).column(0).chunks:
        words = chunk.dictionary.to_pylist()
        texts += (None if k is None else words[k] for k in chunk.indices.to_pylist())
    return texts


def _labels(path: str, source: Any, file: Any, name: str | None) -> tuple[Array, list[str], bool]:
    """The numbers, the classes, and whether the classes are still to be sorted."""
    if name is None:
        return np.full(file.metadata.num_rows, -1, np.int64), [], False
    kind = file.schema_arrow.field(name).type
    if is_text(kind):
        texts = _texts(source, file, name)
        numbers = {text: k for k, text in enumerate(dict.fromkeys(texts))}
        labels = np.array([numbers[text] for text in texts], np.int64)
        return labels, [text or "" for text in numbers], True
    # to_numpy() would import pandas, which takes longer than most listings, and 60 MB.
    values = file.read([name], use_threads=False).column(0).to_pylist()
    reals = np.nan_to_num(np.array(values, np.float64), nan=-1)
    if np.any(reals % 1):
        raise BadDataError(f"{path}: the labels in the column {name!r} are not whole numbers")
    classes = features_of(file.schema_arrow).get(name, {}).get("names") or []
    return reals.clip(-2, 2**62).astype(np.int64), list(map(str, classes)), False


def index_parquet(
    path: str, parsed: _core.Options, images: Any, labels: Any, finds_labels: bool
) -> None:
    """`images` and `labels` are the columns that the user chose, or None."""
    try:
        with pa.OSFile(os.fsencode(path)) as source:
            status = os.fstat(source.fileno())
            file = pq.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False)
            column = ImageColumn(file, image_column(path, file.schema_arrow, images))
            if finds_labels or labels is not None:
                labels = label_column(path, file.schema_arrow, labels)
            numbers, classes, sorts = _labels(path, source, file, labels)
            data, places, owner = path, in_place(source.fileno(), column), None
            if places is None:
                data, places, owner = unpacked(path, status, column)
    except (pa.ArrowException, OSError) as error:
        if isinstance(error, BadDataError | MemoryError) or getattr(error, "errno", None):
            raise
        raise BadDataError(f"{path}: damaged or cut-off Parquet file ({error})") from None
    names = "\0".join([*places.names, ""]).encode()
    offsets, sizes = np.array(places.offsets, np.int64), np.array(places.sizes, np.int64)
    # The extension takes no None for an owner.
    parsed.add_indexed_file(path, data, names, offsets, sizes, numbers, classes, sorts, [owner])


def has_text_labels(path: str, labels: Any) -> bool:
    """Such labels come without their numbers."""
    schema = pq.read_schema(pa.OSFile(os.fsencode(path)))
    name = label_column(path, schema, labels)
    return name is not None and is_text(schema.field(name).type)


def index_labels_alone(path: str, parsed: _core.Options, labels: Any) -> None:
    """For the training set beside a split, of which only the classes count."""
    with (
        contextlib.suppress(pa.ArrowException, OSError, ValueError),
        pa.OSFile(os.fsencode(path)) as source,
    ):
        file = pq.ParquetFile(source)
        numbers, classes, sorts = _labels(
            path, source, file, label_column(path, file.schema_arrow, labels)
        )
        nowhere = np.zeros_like(numbers)
        parsed.add_indexed_file(
            path, path, bytes(len(numbers)), nowhere, nowhere, numbers, classes, sorts, []
        )


def read_column(path: str, given: str) -> list[Any]:
    """One value for each row."""
    file = pq.ParquetFile(pa.OSFile(os.fsencode(path)))
    name = column_named(path, file.schema_arrow, given, "columns", file.schema_arrow.names)
    return list(file.read([name]).column(0).to_pylist())

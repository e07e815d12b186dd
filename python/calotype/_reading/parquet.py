"""Finds the images in a Parquet file, so that the library's threads can read them by themselves.

Hugging Face's datasets stores each image as one plain range of the file, which is then read in
place. Compressed images are unpacked, a few at a time, into a temporary file that has no name.
"""

import mmap
import os
import tempfile
import weakref
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from calotype import _core
from calotype._arrays import Array
from calotype.errors import BadDataError, warn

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

_BATCH_BYTES = 4 << 20
_SEARCHED_START = 64


class _Column:
    """The images of one file."""

    def __init__(self, file: Any, name: str) -> None:
        self._file = file
        self._name = name
        kind = file.schema_arrow.field(name).type
        self._is_struct = bool(pa.types.is_struct(kind))
        self._has_paths = self._is_struct and any(
            each.name == "path" and is_text(each.type) for each in kind
        )
        leaf = f"{name}.bytes" if self._is_struct else name
        number = [file.schema.column(k).path for k in range(len(file.schema))].index(leaf)
        self.chunks = [
            file.metadata.row_group(k).column(number) for k in range(file.num_row_groups)
        ]

    def images(self, group: int) -> Iterator[tuple[bytes | None, str | None]]:
        """The bytes and the path of each row of a group."""
        chunk = self.chunks[group]
        rows = min(
            max(_BATCH_BYTES * chunk.num_values // max(chunk.total_uncompressed_size, 1), 1), 4096
        )
        for batch in self._file.iter_batches(rows, [group], [self._name], use_threads=False):
            for value in batch.column(0).to_pylist():
                if self._is_struct and value is not None:
                    yield value["bytes"], value["path"] if self._has_paths else None
                else:
                    yield value, None


class _Owner:
    """The library keeps it for as long as it may read the images."""


class _Places:
    def __init__(self) -> None:
        self.names = bytearray()
        self.offsets: list[int] = []
        self.sizes: list[int] = []

    def add(self, name: str | None, offset: int, size: int) -> None:
        self.names += (name or "").replace("\0", "").encode() + b"\0"
        self.offsets.append(offset)
        self.sizes.append(size)


def _find(whole: mmap.mmap, data: bytes, start: int, end: int) -> int:
    """Where a plain value lies, after its length; -1 if nowhere."""
    opening = len(data).to_bytes(4, "little") + data[:_SEARCHED_START]
    while (start := whole.find(opening, start, end)) >= 0:
        start += 4
        if whole[start : start + len(data)] == data:
            break
    return start


def _in_place(source: IO[bytes], column: _Column) -> _Places | None:
    """None unless every image is a range of the file."""
    if any(chunk.compression != "UNCOMPRESSED" for chunk in column.chunks):
        return None
    places = _Places()
    with mmap.mmap(source.fileno(), 0, access=mmap.ACCESS_READ) as whole:
        for group, chunk in enumerate(column.chunks):
            cursor = held_from = chunk.dictionary_page_offset or chunk.data_page_offset
            end = cursor + chunk.total_compressed_size
            # A dictionary stores a repeated image once.
            seen: dict[int, int] = {}
            for data, name in column.images(group):
                if not data:
                    if name and data is None:
                        return None
                    places.add(name, 0, 0)
                    continue
                at = _find(
                    whole,
                    data,
                    seen.get(hash(data), cursor) if chunk.has_dictionary_page else cursor,
                    end,
                )
                if at < 0:
                    return None
                if chunk.has_dictionary_page:
                    seen[hash(data)] = at - 4
                places.add(name, at, len(data))
                cursor = max(cursor, at + len(data))
                if cursor - held_from > _BATCH_BYTES:
                    whole.madvise(mmap.MADV_DONTNEED)
                    held_from = cursor
    return places


def _unpacked(path: str, column: _Column, copy: IO[bytes]) -> _Places:
    places = _Places()
    missing = []
    for group in range(len(column.chunks)):
        for stored, name in column.images(group):
            data = stored or b""
            # A row without bytes names a file.
            if stored is None and name:
                beside = (name, os.path.join(os.path.dirname(path), name))
                if found := next(filter(os.path.isfile, beside), None):
                    with open(found, "rb") as file:
                        data = file.read()
                else:
                    missing.append(name)
            places.add(name, copy.tell(), len(data))
            copy.write(data)
    copy.flush()
    if missing:
        warn(
            f"{path}: {len(missing)} rows hold only the path of a file that is not there, such as "
            f"{missing[0]!r}"
        )
    return places


def _labels(path: str, file: Any, name: str | None) -> tuple[Array, list[str], bool]:
    """The numbers, the classes, and whether the classes are still to be sorted."""
    if name is None:
        return np.full(file.metadata.num_rows, -1, np.int64), [], False
    values = file.read([name]).column(0)
    if is_text(values.type):
        coded = values.cast(pa.large_string()).combine_chunks().dictionary_encode()
        texts = coded.dictionary.to_pylist()
        # As in a table of labels, whole numbers name themselves, and an empty text is no label.
        classes = [text for text in texts if text not in ("", "-1")]
        are_numbers = all(text.isascii() and text.isdigit() for text in classes)
        numbers = {text: int(text[:18]) if are_numbers else k for k, text in enumerate(classes)}
        labels = np.array([*(numbers.get(text, -1) for text in texts), -1], np.int64)
        return (
            labels[coded.indices.cast(pa.int64()).fill_null(-1).to_numpy()],
            [] if are_numbers else classes,
            not are_numbers,
        )
    if pa.types.is_floating(values.type):
        reals = np.nan_to_num(values.to_numpy(), nan=-1)
        if np.any(reals % 1):
            raise BadDataError(f"{path}: the labels in the column {name!r} are not whole numbers")
        return reals.clip(-2, 2**62).astype(np.int64), [], False
    classes = features_of(file.schema_arrow).get(name, {}).get("names") or []
    return values.cast(pa.int64()).fill_null(-1).to_numpy(), list(map(str, classes)), False


def index_parquet(
    path: str, parsed: _core.Options, images: Any, labels: Any, finds_labels: bool
) -> None:
    """`images` and `labels` are the columns that the user chose, or None."""
    with open(path, "rb") as source:
        try:
            file = pq.ParquetFile(
                pa.OSFile(os.fsencode(path)), buffer_size=1 << 20, pre_buffer=False
            )
            column = _Column(file, image_column(path, file.schema_arrow, images))
            if finds_labels or labels is not None:
                labels = label_column(path, file.schema_arrow, labels)
            numbers, classes, sorts = _labels(path, file, labels)
            places = _in_place(source, column)
            data, owner = path, _Owner()
            if places is None:
                copy = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(owner, copy.close)
                places = _unpacked(path, column, copy)
                data = f"/proc/self/fd/{copy.fileno()}"
        except (pa.ArrowException, OSError) as error:
            if isinstance(error, BadDataError | MemoryError) or getattr(error, "errno", None):
                raise
            raise BadDataError(f"{path}: damaged or cut-off Parquet file ({error})") from None
    offsets, sizes = np.array(places.offsets, np.int64), np.array(places.sizes, np.int64)
    parsed.add_indexed_file(
        path, data, bytes(places.names), offsets, sizes, numbers, classes, sorts, owner
    )


def read_column(path: str, given: str) -> list[Any]:
    """One value for each row."""
    file = pq.ParquetFile(pa.OSFile(os.fsencode(path)))
    name = column_named(path, file.schema_arrow, given, "columns", file.schema_arrow.names)
    return list(file.read([name]).column(0).to_pylist())

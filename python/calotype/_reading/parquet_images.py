"""Reads a Parquet file's column of images, a few megabytes at a time, and finds them in place."""

import itertools
import mmap
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from calotype._reading.parquet_columns import is_text

_USUAL_BATCH_BYTES = 4 << 20
_LARGEST_BATCH_BYTES = 24 << 20
_LONGEST_NAME = 4096
_SEARCHED_START = 64


def _rows_at_once(chunk: Any) -> int:
    """A chunk's size counts a repeated value once, but a batch holds every repeat."""
    if "DELTA_BYTE_ARRAY" in chunk.encodings:
        return 1
    rows = _USUAL_BATCH_BYTES * chunk.num_values // max(chunk.total_uncompressed_size, 1)
    if any("DICTIONARY" in encoding for encoding in chunk.encodings):
        # No value is longer than the dictionary, which is what the other pages leave of the chunk.
        start = chunk.dictionary_page_offset or chunk.data_page_offset
        stored = chunk.data_page_offset - start or chunk.total_compressed_size
        longest = stored + max(chunk.total_uncompressed_size - chunk.total_compressed_size, 0)
        rows = min(rows, _LARGEST_BATCH_BYTES // max(longest, 1))
    return int(min(max(rows, 1), 4096))


class ImageColumn:
    def __init__(self, file: Any, name: str) -> None:
        self._file = file
        self.name = name
        kind = file.schema_arrow.field(name).type
        self._is_struct = bool(pa.types.is_struct(kind))
        self._has_paths = self._is_struct and any(
            each.name == "path" and is_text(each.type) for each in kind
        )
        self._leaves = [f"{name}.bytes" if self._is_struct else name]
        self._leaves += [f"{name}.path"] if self._has_paths else []
        leaves = [file.schema.column(k).path for k in range(len(file.schema))]
        self._numbers = [leaves.index(leaf) for leaf in self._leaves]
        self.chunks = [
            file.metadata.row_group(k).column(self._numbers[0]) for k in range(file.num_row_groups)
        ]

    def images(self, group: int) -> Iterator[tuple[bytes | None, str | None]]:
        """The bytes and the path of each row of a group."""
        chunks = map(self._file.metadata.row_group(group).column, self._numbers)
        rows = min(map(_rows_at_once, chunks))
        for batch in self._file.iter_batches(rows, [group], self._leaves, use_threads=False):
            column = batch.column(0)
            if self._has_paths:
                fields = dict(
                    zip((each.name for each in column.type), column.flatten(), strict=True)
                )
                yield from zip(fields["bytes"].to_pylist(), fields["path"].to_pylist(), strict=True)
            else:
                column = column.flatten()[0] if self._is_struct else column
                yield from zip(column.to_pylist(), itertools.repeat(None))


@dataclass
class Places:
    """Each row's name, and the range of a file that holds its image."""

    names: list[str] = field(default_factory=list)
    offsets: list[int] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)

    def add(self, name: str | None, offset: int, size: int) -> None:
        self.names.append((name or "")[-_LONGEST_NAME:].replace("\0", ""))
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


def in_place(descriptor: int, column: ImageColumn) -> Places | None:
    """None unless every image is a range of the file."""
    if any(chunk.compression != "UNCOMPRESSED" for chunk in column.chunks):
        return None
    places, held_from = Places(), 0
    with mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ) as whole:
        for group, chunk in enumerate(column.chunks):
            cursor = chunk.dictionary_page_offset or chunk.data_page_offset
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
                if cursor - held_from > _USUAL_BATCH_BYTES:
                    whole.madvise(mmap.MADV_DONTNEED)
                    held_from = cursor
    return places

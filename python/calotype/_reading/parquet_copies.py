"""Unpacks the images that cannot be read in place: compressed ones, and files that rows name."""

import errno
import hashlib
import json
import os
import shutil
from pathlib import Path
from typing import IO, Any

from calotype._reading.copy_cache import open_cache, stamp_of
from calotype._reading.parquet_images import ImageColumn, Places
from calotype.errors import BadDataError

_IMAGES, _INDEX = "images", "index.json"


class _Neighbours:
    """The files that the rows of one Parquet file may name."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._folder = os.path.realpath(os.path.dirname(path))
        # In Hugging Face's cache, the Parquet file and its neighbours all link into one folder.
        folders = (self._folder, os.path.dirname(os.path.realpath(path)))
        self._allowed = tuple(os.path.join(folder, "") for folder in folders)

    def find(self, name: str) -> str:
        problem = "is not there; put the file there"
        if "\0" not in name:
            beside = os.path.realpath(os.path.join(self._folder, name))
            # datasets takes a relative path from the working folder.
            for file in (beside, os.path.realpath(name)):
                if file.startswith(self._allowed) and os.path.isfile(file):
                    return file
            if not beside.startswith(self._allowed):
                problem = "leads outside the Parquet file's folder; move that file to a folder "
                problem += "that holds its images"
        raise BadDataError(
            f"{self._path}: a row holds only the path {name[:200]!r}, which {problem}, or store "
            "the images' bytes in the rows"
        )


def _write_images(column: ImageColumn, neighbours: _Neighbours, copy: IO[bytes]) -> dict[str, Any]:
    """Returns the index. A repeated image is written once."""
    places = Places()
    files: dict[str, list[int]] = {}
    written: dict[bytes | str, tuple[int, int]] = {}
    for group in range(len(column.chunks)):
        for data, name in column.images(group):
            start = copy.tell()
            key: bytes | str
            if data is None and name:
                key = neighbours.find(name)
                files.setdefault(name, stamp_of(os.stat(key)))
                if key not in written:
                    with open(key, "rb") as file:
                        shutil.copyfileobj(file, copy)
            elif (key := hashlib.sha256(data or b"").digest()) not in written:
                copy.write(data or b"")
            places.add(name, *written.setdefault(key, (start, copy.tell() - start)))
    return {"places": vars(places), "files": files, "size": copy.tell()}


def unpacked(path: str, status: os.stat_result, column: ImageColumn) -> tuple[str, Places, Any]:
    """The copy's path, the places in it, and an owner that keeps the path valid."""
    neighbours = _Neighbours(path)

    def make(entry: Path) -> None:
        with open(entry / _IMAGES, "wb") as copy:
            index = _write_images(column, neighbours, copy)
            copy.flush()
            os.fsync(copy.fileno())
        (entry / _INDEX).write_text(json.dumps(index))

    def read(entry: Path) -> tuple[str, Places] | None:
        try:
            index = json.loads((entry / _INDEX).read_bytes())
            is_whole = (entry / _IMAGES).stat().st_size == index["size"]
        except (FileNotFoundError, ValueError):
            return None
        is_current = all(
            stamp_of(os.stat(neighbours.find(name))) == stamp
            for name, stamp in index["files"].items()
        )
        return (
            (str(entry / _IMAGES), Places(**index["places"])) if is_whole and is_current else None
        )

    cache = open_cache("parquet-1")
    try:
        return *cache.entry(path, status, column.name, make, read), cache
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise OSError(
            error.errno,
            f"{path}: no room for its unpacked images in {cache.shown}; set XDG_CACHE_HOME to a "
            "folder on a larger disk",
        ) from None

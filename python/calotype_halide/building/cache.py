"""Keeps each build in a folder that is named after everything that decides it."""

import contextlib
import fcntl
import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from calotype_halide.errors import Failure

VERSION = 1
SIZES = "sizes.json"
KEPT_SECONDS = 30 * 24 * 3600
MOST_BYTES = 2_000_000_000
#: A younger entry may be in use.
SAFE_SECONDS = 24 * 3600


def cache_folder() -> Path:
    base = Path(os.environ.get("XDG_CACHE_HOME", ""))
    folder = (base if base.is_absolute() else Path.home() / ".cache") / f"calotype/builds-{VERSION}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Failure(
            f"cannot keep builds in {folder}: {error.strerror}; set XDG_CACHE_HOME"
        ) from None
    return folder


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:32]


def digest_of_file(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None


def sizes_in(folder: Path) -> dict[str, int]:
    return {file.name: file.stat().st_size for file in folder.iterdir() if file.name != SIZES}


def find(key: str) -> Path | None:
    """An entry that has lost a file, or part of one, is removed."""
    entry = cache_folder() / key
    if not entry.exists():
        return None
    with contextlib.suppress(OSError, ValueError):
        if json.loads((entry / SIZES).read_text()) == sizes_in(entry):
            os.utime(entry)
            return entry
    shutil.rmtree(entry, ignore_errors=True)
    return None


@contextlib.contextmanager
def work_folder() -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix="unfinished-", dir=cache_folder()))
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def locked(key: str) -> Iterator[None]:
    """So that processes which want the same build at once make it once."""
    path = cache_folder() / f"unfinished-{key}.lock"
    with path.open("w") as file:
        # Where files cannot be locked, each makes its own.
        with contextlib.suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def store(work: Path, key: str) -> Path:
    entry = cache_folder() / key
    (work / SIZES).write_text(json.dumps(sizes_in(work)))
    try:
        work.rename(entry)
    except OSError:
        # Another run may have been quicker.
        if not entry.is_dir():
            raise
    return entry


def cached(key: str, make: Callable[[Path], object]) -> Path:
    """The entry's folder, which `make` fills if it is not there yet."""
    if entry := find(key):
        return entry
    with locked(key), work_folder() as work:
        if entry := find(key):
            return entry
        make(work)
        return store(work, key)


def prune() -> None:
    """Removes what was not used for a month, and the least recently used beyond the size limit."""
    entries = []
    for entry in cache_folder().iterdir():
        with contextlib.suppress(OSError):
            age = time.time() - entry.stat().st_mtime
            entries.append((age, sum(sizes_in(entry).values()), entry))
    total = 0
    for age, size, entry in sorted(entries):
        total += size
        is_waste = total > MOST_BYTES or entry.name.startswith("unfinished-")
        if age > (SAFE_SECONDS if is_waste else KEPT_SECONDS):
            shutil.rmtree(entry, ignore_errors=True)

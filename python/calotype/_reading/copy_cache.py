"""Keeps what was made of a file, for all the processes of one user, while that file is unchanged.

An entry is a folder that appears whole, by a rename. Only making and removing entries takes the
lock.
"""

import contextlib
import errno
import fcntl
import hashlib
import json
import os
import shutil
import tempfile
import time
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from calotype.errors import BadDataError

_DAY = 24 * 3600
_KEPT_SECONDS = 30 * _DAY
_ORIGIN = "origin.json"
_UNFINISHED = "unfinished-"

T = TypeVar("T")


def stamp_of(status: os.stat_result) -> list[int]:
    """Without the device, whose number differs among the machines that share a disk."""
    return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _is_waste(entry: Path) -> bool:
    times = [entry.stat().st_mtime]
    times += [file.stat().st_atime for file in entry.iterdir() if file.name != _ORIGIN]
    idle = time.time() - max(times)
    is_unfinished = entry.name.startswith(_UNFINISHED)
    try:
        host, source, stamp = json.loads((entry / _ORIGIN).read_bytes())
    except (FileNotFoundError, ValueError):
        return idle > _DAY
    # Another machine that shares the cache has its own files, and maybe its own locks.
    if host != os.uname().nodename:
        return idle > (_DAY if is_unfinished else _KEPT_SECONDS)
    if is_unfinished or not os.path.exists(source):
        return True
    now = stamp_of(os.stat(source))
    # A chmod changes only the last number, and must not take the copy from a running job.
    return bool(now[:-1] != stamp[:-1]) or idle > (_KEPT_SECONDS if now == stamp else _DAY)


class Cache:
    """Its paths lead through one descriptor, so nobody can swap the folder after its check."""

    def __init__(self, folder: str) -> None:
        os.makedirs(folder, 0o700, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        weakref.finalize(self, os.close, descriptor).atexit = False
        self.status = os.fstat(descriptor)
        if self.status.st_uid != os.geteuid() or self.status.st_mode & 0o077:
            raise PermissionError(errno.EACCES, "other users have access to it")
        self.shown = folder
        self._folder = Path(f"/proc/self/fd/{descriptor}")
        self._entries_until_pruning = 0
        # Fails where the folder cannot be written, or its file system has no locks.
        with open(self._folder / "lock", "a+b") as lock, contextlib.suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            fcntl.flock(lock, fcntl.LOCK_UN)

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        with open(self._folder / "lock", "a+b") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                yield
            finally:
                # Closing is not enough if another thread has forked meanwhile.
                fcntl.flock(lock, fcntl.LOCK_UN)

    def _prune(self) -> None:
        self._entries_until_pruning -= 1
        if self._entries_until_pruning > 0:
            return
        entries = [entry for entry in self._folder.iterdir() if entry.is_dir()]
        for entry in entries:
            with contextlib.suppress(OSError):
                if _is_waste(entry):
                    shutil.rmtree(entry)
        # Pruning for each of thousands of shards would take quadratic time.
        self._entries_until_pruning = len(entries) // 8

    def entry(
        self,
        path: str,
        status: os.stat_result,
        part: str,
        make: Callable[[Path], None],
        read: Callable[[Path], T | None],
    ) -> T:
        """What `read` finds in the entry for a part of a file. If nothing, `make` fills it anew."""
        folder, name = os.path.split(path)
        origin = [os.path.join(os.path.realpath(folder), name), stamp_of(status)]
        entry = self._folder / hashlib.sha256(json.dumps([origin, part]).encode()).hexdigest()[:32]
        with contextlib.suppress(FileNotFoundError):
            os.utime(entry)
        if found := read(entry):
            return found
        with self._locked():
            if found := read(entry):
                return found
            if entry.exists():
                shutil.rmtree(entry, ignore_errors=True)
            self._prune()
            work = Path(tempfile.mkdtemp(prefix=_UNFINISHED, dir=self._folder))
            try:
                (work / _ORIGIN).write_text(json.dumps([os.uname().nodename, *origin]))
                make(work)
                work.rename(entry)
            except OSError as error:
                # Where locks do not reach other machines, one of those may have been quicker.
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                    raise
            finally:
                shutil.rmtree(work, ignore_errors=True)
            if found := read(entry):
                return found
        raise BadDataError(f"{path}: its images changed while they were being unpacked")


_in_use: "weakref.WeakValueDictionary[tuple[int, int], Cache]" = weakref.WeakValueDictionary()


def _folders(name: str) -> Iterator[str]:
    for base in (os.environ.get("XDG_CACHE_HOME", ""), os.path.expanduser("~/.cache")):
        if os.path.isabs(base):
            yield os.path.join(base, "calotype", name)
            break
    # A container's home is often read-only.
    yield os.path.join(tempfile.gettempdir(), f"calotype-{os.geteuid()}-{name}")


def open_cache(name: str) -> Cache:
    failures = []
    for folder in _folders(name):
        try:
            cache = Cache(folder)
        except OSError as error:
            failures.append(f"{folder} ({error.strerror})")
        else:
            return _in_use.setdefault((cache.status.st_dev, cache.status.st_ino), cache)
    raise PermissionError(
        errno.EACCES, f"cannot keep unpacked images in {' or '.join(failures)}; set XDG_CACHE_HOME"
    )

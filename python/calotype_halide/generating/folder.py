"""Puts the files in the output folder only once they are all made, and overwrites only its own."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from calotype_halide.building.cache import digest_of_file
from calotype_halide.errors import Failure

MANIFEST = ".calotype-generated.json"
MANIFEST_VERSION = 1
STAGING = ".calotype-staging-"


def earlier_files(folder: Path, manifest_name: str) -> set[str]:
    """Those that an earlier run wrote there. Fails if replacing them would lose anything."""
    manifest = folder / manifest_name
    if not manifest.exists():
        # The kernels take a whole folder. A generator's few files may stand beside others.
        others = folder.iterdir() if manifest_name == MANIFEST and folder.exists() else ()
        if any(not each.name.startswith(STAGING) for each in others):
            raise Failure(f"{folder} holds other files; name a new or an empty folder")
        return set()
    try:
        content = json.loads(manifest.read_bytes())
        if content["version"] != MANIFEST_VERSION:
            raise Failure(f"{manifest} has version {content['version']}; name another folder")
        hashes = dict(content["files"])
        present = {name for name in hashes if (folder / name).exists()}
        if any(folder.resolve() not in (folder / name).resolve().parents for name in present):
            raise ValueError
    except (ValueError, KeyError, TypeError):
        raise Failure(f"{manifest} is damaged; name another folder") from None
    for name in sorted(present):
        if digest_of_file(folder / name) != hashes[name]:
            raise Failure(f"{folder / name} was edited; move it away, or name another folder")
    return present


def move_into(folder: Path, staged: Path, manifest_name: str) -> None:
    files = sorted(each for each in staged.rglob("*") if each.is_file())
    hashes = {file.relative_to(staged).as_posix(): digest_of_file(file) for file in files}
    manifest = {"version": MANIFEST_VERSION, "files": hashes}
    (staged / manifest_name).write_text(json.dumps(manifest, indent=1) + "\n")
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        staged.rename(folder)
        return
    earlier = earlier_files(folder, manifest_name)
    for name in sorted(hashes.keys() - earlier):
        if (folder / name).exists() and digest_of_file(folder / name) != hashes[name]:
            raise Failure(f"{folder / name} is in the way; move it, or name another folder")
    # CMakeLists.txt goes first and comes last, so that a folder cut off in between cannot be built.
    for name in sorted(earlier, key=lambda name: name != "CMakeLists.txt"):
        (folder / name).unlink()
        if "/" in name:
            with suppress(OSError):
                (folder / name).parent.rmdir()
    for name in [manifest_name, *sorted(hashes, key=lambda name: name == "CMakeLists.txt")]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (staged / name).replace(folder / name)


@contextmanager
def staging_for(folder: Path, manifest_name: str = MANIFEST) -> Iterator[Path]:
    """Gives a folder to fill, whose files go to `folder` if all goes well."""
    earlier_files(folder, manifest_name)
    whole = folder.resolve()
    nearest = next(each for each in (whole, *whole.parents) if each.exists())
    try:
        temporary = tempfile.TemporaryDirectory(dir=nearest, prefix=STAGING)
    except OSError as error:
        raise Failure(f"cannot write in {nearest}: {error.strerror}") from None
    with temporary as name:
        staged = Path(name) / "new"
        staged.mkdir()
        yield staged
        move_into(whole, staged, manifest_name)

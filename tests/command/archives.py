"""Makes the archives that the tests read."""

import io
import tarfile
import zipfile
from pathlib import Path

from helpers import encode, noise, write


def photo(seed, kind="JPEG"):
    return encode(noise(20 + seed % 7, 16, 3, seed=seed), kind)


def class_files(count=9):
    """In no sorted order, as archives have them."""
    names = [f"{('dog', 'cat', 'émeu')[k % 3]}/{k * 7 % count:03}" for k in range(count)]
    return {
        f"{name}.{'png' if k % 2 else 'jpg'}": photo(k, "PNG" if k % 2 else "JPEG")
        for k, name in enumerate(names)
    }


def unpack(folder, files):
    for name, data in files.items():
        write(Path(folder, name), data)
    return folder


def tar_bytes(files, compression="", form=tarfile.PAX_FORMAT):
    whole = io.BytesIO()
    with tarfile.open(fileobj=whole, mode=f"w:{compression}", format=form) as tar:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return whole.getvalue()


def zip_bytes(files, method=zipfile.ZIP_DEFLATED, zip64=False):
    whole = io.BytesIO()
    with zipfile.ZipFile(whole, "w", method) as archive:
        for name, data in files.items():
            with archive.open(name, "w", force_zip64=zip64) as member:
                member.write(data)
    return whole.getvalue()


def shard_files(first, count, classes=3):
    files = {}
    for k in range(first, first + count):
        # The keys fall, so that sorting would show.
        key = f"{9999 - k:06}"
        files |= {
            f"{key}.cls": b"%d\n" % (k % classes),
            f"{key}.jpg": photo(k),
            f"{key}.json": b"{}",
        }
    return files

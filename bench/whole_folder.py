"""`calotype prep` beside OpenCV and Pillow, from files to a written .npy, and its peak memory."""

import itertools
import os
import shutil
import subprocess
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from common import (
    COMMAND,
    OPENCV_FILTERS,
    PILLOW_FILTERS,
    Pixels,
    check_agreement,
    median_seconds,
    print_table,
    verdict,
)
from PIL import Image, ImageOps

SIDE = 512


def make_folder(photos: Sequence[Path], folder: Path, count: int) -> list[Path]:
    """Copies of the photos, over and over."""
    folder.mkdir()
    return [
        Path(shutil.copyfile(photo, folder / f"{number:05}{photo.suffix}"))
        for number, photo in zip(range(count), itertools.cycle(photos))
    ]


def load_with_opencv(filter_name: str, file: Path) -> Pixels:
    gray = cv2.imread(str(file), cv2.IMREAD_GRAYSCALE)
    if gray is None:
        raise SystemExit(f"OpenCV cannot read {file}")
    return cv2.resize(gray, (SIDE, SIDE), interpolation=OPENCV_FILTERS[filter_name])


def load_with_pillow(filter_name: str, file: Path, horizontal_first: bool = False) -> Pixels:
    with Image.open(file) as image:
        image.draft("L", None)  # Decodes only a JPEG's luma, as we do.
        ImageOps.exif_transpose(image, in_place=True)
        gray = image if image.mode == "L" else image.convert("L")
        if horizontal_first:
            gray = gray.resize((SIDE, gray.height), PILLOW_FILTERS[filter_name])
        return np.asarray(gray.resize((SIDE, SIDE), PILLOW_FILTERS[filter_name]))


def peer_job(
    load: Callable[[Path], Pixels], files: Sequence[Path], output: Path, workers: int, cores: int
) -> None:
    """Each worker writes its own rows, which is faster than filling an array and saving it."""
    cv2.setNumThreads(cores if workers == 1 else 1)
    with output.open("wb", buffering=0) as array:
        shape = (len(files), SIDE, SIDE)
        header = {"descr": "|u1", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(array, header)
        start = array.tell()

        def write_row(row: int) -> None:
            os.pwrite(array.fileno(), load(files[row]).data, start + row * SIDE * SIDE)

        if workers == 1:
            for row in range(len(files)):
                write_row(row)
        else:
            with ThreadPoolExecutor(workers) as pool:
                list(pool.map(write_row, range(len(files))))


def measure(files: Sequence[Path], work: Path, name: str, cores: int, rounds: int) -> list[float]:
    """The seconds of the peer's loop, the peer's pool, and Calotype."""
    ours, theirs = work / "ours.npy", work / "theirs.npy"
    opencv = name in OPENCV_FILTERS
    load = partial(load_with_opencv if opencv else load_with_pillow, name)
    luma = "opencv" if opencv else "bt601"
    command = [str(COMMAND), "prep", str(files[0].parent), "-o", str(ours), "--quiet"]
    candidates: dict[str, Callable[[], object]] = {
        "loop": partial(peer_job, load, files, theirs, 1, cores),
        "pool": partial(peer_job, load, files, theirs, cores, cores),
        "ours": partial(subprocess.check_call, [*command, "--filter", name, "--luma", luma]),
    }

    def clear() -> None:
        ours.unlink(missing_ok=True)
        theirs.unlink(missing_ok=True)
        os.sync()

    # Pillow 13 runs the vertical pass first on some portraits, which 12.3 does not.
    checked = load if opencv else partial(load_with_pillow, name, horizontal_first=True)
    peer_job(checked, files, theirs, cores, cores)
    candidates["ours"]()
    # From anything but a JPEG's luma plane, Pillow's gray is rounded differently.
    all_jpeg = all(file.suffix.lower() != ".png" for file in files)
    allowed = 0 if opencv or all_jpeg else 2
    check_agreement(np.load(ours, "r"), np.load(theirs, "r"), name, allowed)
    seconds = median_seconds(candidates, rounds, before=clear)
    clear()
    return list(seconds.values())


def run_speed(photos: Sequence[Path], work: Path, cores: int, rounds: int) -> list[list[str]]:
    files = make_folder(photos, work / "speed", 1000)
    rows, ratios = [], {}
    for name in (*OPENCV_FILTERS, "pil-bilinear", "pil-lanczos"):
        loop, pool, ours = measure(files, work, name, cores, rounds)
        ratios[name] = pool / ours
        times = (f"{seconds:.2f}" for seconds in (loop, pool, ours))
        rows.append([name, *times, f"{loop / ours:.2f}x", f"{pool / ours:.2f}x"])
    print_table(
        f"1000 files to one 512x512 gray array, in seconds, on {cores} cores",
        ["Filter", "Peer, loop", "Peer, thread pool", "Calotype", "Loop / ours", "Pool / ours"],
        rows,
    )
    slowest = min(OPENCV_FILTERS, key=ratios.__getitem__)
    measured = f"{ratios[slowest]:.2f}x or more ({slowest})"
    return [verdict("Folder: 1.0x OpenCV's pool, each filter", measured, ratios[slowest] >= 1)]


def run_memory(photos: Sequence[Path], work: Path) -> list[list[str]]:
    files = make_folder(photos, work / "memory", 1000)
    output = work / "memory.npy"

    def peak_megabytes() -> float:
        # Through `time`: a child of this process would inherit its peak.
        command = ["time", "-f", "%M", str(COMMAND), "prep", str(work / "memory"), "--quiet"]
        result = subprocess.run([*command, "-o", str(output)], check=True, stderr=subprocess.PIPE)
        output.unlink()
        return int(result.stderr) * 1024 / 1e6

    few = peak_megabytes()
    for copy, file in itertools.product(range(9), files):
        os.link(file, file.with_name(f"{copy}-{file.name}"))
    many = peak_megabytes()
    measured = f"{few:.0f} MB for 1,000 files, {many:.0f} MB for 10,000"
    target = "Peak memory: under 150 MB, and within 10 MB for both"
    return [verdict(target, measured, max(few, many) < 150 and abs(many - few) < 10)]

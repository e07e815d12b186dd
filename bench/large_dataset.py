"""70,000 files: the first run, a run with nothing to do, and a run after 700 have changed."""

import itertools
import json
import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from common import COMMAND, print_table, verdict

FILES = 70_000
SIDE = 256


def write_photos(photos: Sequence[Path], folder: Path, count: int) -> list[Path]:
    """In ten classes. A trailer makes each copy's bytes its own."""
    files = []
    contents = itertools.cycle([(photo.suffix, photo.read_bytes()) for photo in photos[:1000]])
    for number, (suffix, data) in zip(range(count), contents, strict=False):
        files.append(folder / str(number % 10) / f"{number:05}{suffix}")
        files[-1].parent.mkdir(parents=True, exist_ok=True)
        files[-1].write_bytes(data + str(number).encode())
    return files


def timed_prep(folder: Path) -> Any:
    """The summary, with the whole process's seconds and peak memory."""
    command = ["time", "-f", "%M", str(COMMAND), "prep", str(folder), "-o", f"{folder}.npy"]
    os.sync()
    start = time.perf_counter()
    result = subprocess.run(
        [*command, "--size", str(SIDE), "--json"], check=True, capture_output=True
    )
    seconds = time.perf_counter() - start
    megabytes = int(result.stderr) * 1024 / 1e6
    return json.loads(result.stdout) | {"seconds": seconds, "megabytes": megabytes}


def timed_copy(array: Path) -> float:
    """Until it is on the disk, as prep's is."""
    copy = array.with_suffix(".copy")
    start = time.perf_counter()
    subprocess.check_call(["cp", "--reflink=never", array, copy])
    subprocess.check_call(["sync", copy])
    seconds = time.perf_counter() - start
    copy.unlink()
    return seconds


def median_of(runs: Sequence[Any]) -> Any:
    return sorted(runs, key=lambda run: run["seconds"])[len(runs) // 2]


def run(photos: Sequence[Path], work: Path, rounds: int) -> list[list[str]]:
    needed = FILES * (statistics.mean(photo.stat().st_size for photo in photos) + 2.2 * SIDE**2)
    if shutil.disk_usage(work).free < needed:
        return [["70,000 files", f"needs {needed / 1e9:.0f} GB of free disk", "skipped"]]
    few, many = work / "few", work / "many"
    write_photos(photos, few, 1000)
    files = write_photos(photos, many, FILES)

    def fresh_few() -> Any:
        few.with_suffix(".npy").unlink(missing_ok=True)
        return timed_prep(few)

    before = [fresh_few() for _ in range(rounds)]
    first = timed_prep(many)
    small = median_of(before + [fresh_few() for _ in range(rounds)])
    same = median_of([timed_prep(many) for _ in range(rounds)])
    updates, copies = [], []
    for turn in range(rounds):
        for file in files[turn % 100 :: 100]:
            file.write_bytes(file.read_bytes() + b" changed")
        updates.append(timed_prep(many))
        copies.append(timed_copy(many.with_suffix(".npy")))
    changed, copy = median_of(updates), statistics.median(copies)
    for path in work.glob("many.*"):
        path.unlink()
    shutil.rmtree(many)

    runs = {"1,000 files": small, "70,000 files": first, "Unchanged": same, "700 changed": changed}
    print_table(
        f"A growing dataset, as {SIDE}x{SIDE} gray",
        ["Run", "Decoded", "Seconds", "Peak memory"],
        [
            [name, str(each["decoded"]), f"{each['seconds']:.2f}", f"{each['megabytes']:.0f} MB"]
            for name, each in runs.items()
        ],
    )
    share = (FILES / first["seconds"]) / (1000 / small["seconds"])
    peak = max(each["megabytes"] for each in runs.values())
    allowed = copy + first["seconds"] / 10
    return [
        verdict("70,000 files: 90% of the rate of 1,000", f"{share:.0%}", share >= 0.9),
        verdict("Under 250 MB of memory", f"{peak:.0f} MB", peak < 250),
        verdict(
            "An output past 4 GiB", f"{first['bytes'] / 2**30:.2f} GiB", first["bytes"] > 2**32
        ),
        verdict(
            "Unchanged: under 2 s",
            f"{same['seconds']:.2f} s",
            same["up_to_date"] and same["seconds"] < 2,
        ),
        verdict(
            "700 changed: 700 decodes, and a copy's time plus a tenth of the first run",
            f"{changed['decoded']}, in {changed['seconds']:.1f} s of {allowed:.1f} "
            f"(the copy: {copy:.1f})",
            changed["decoded"] == 700 and changed["seconds"] <= allowed,
        ),
    ]

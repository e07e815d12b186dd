"""Measures Calotype beside its peers, and prints Markdown tables."""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import array_kernels
import baked
import cv2
import from_python
import large_dataset
import model_input
import numba
import numpy
import PIL
import resize_alone
import schedules
import whole_folder
from common import ROOT, calotype_json, print_table, verdict

PARTS = (
    "arrays",
    "resize",
    "folder",
    "memory",
    "recipes",
    "dataset",
    "python",
    "schedules",
    "baked",
    "build",
)


def find_photos(folder: Path | None) -> list[Path]:
    if folder is None:
        folder = ROOT.parent / "shared/data/photos/jpeg-1024"
        if not folder.is_dir():
            raise SystemExit("Name a folder of photos: scripts/bench FOLDER")
    photos = sorted(
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in (".jpg", ".jpeg", ".png") and not file.name.startswith(".")
    )
    if not photos:
        raise SystemExit(f"No JPEG or PNG files in {folder}")
    return photos


def time_first_run(work: Path) -> list[list[str]]:
    """Times scripts/run in a fresh clone on two cores, with Debian's packages already there."""
    subprocess.check_call(["git", "clone", "--quiet", str(ROOT), str(work / "clone")])
    two_cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    seconds = []
    for _ in range(2):
        start = time.perf_counter()
        command = ["taskset", "-c", two_cores, str(work / "clone/scripts/run"), "list"]
        subprocess.run(command, check=True, capture_output=True)
        seconds.append(time.perf_counter() - start)
    first, second = seconds
    return [
        verdict("First `scripts/run`: under 5 minutes", f"{first:.0f} s", first < 300),
        verdict("`scripts/run` with nothing changed: under 3 s", f"{second:.1f} s", second < 3),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="JPEG or PNG photos to measure on")
    parser.add_argument("--only", choices=PARTS, action="append", help="run only this part")
    parser.add_argument("--rounds", type=int, default=5, help="timings per median (default 5)")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    parts = arguments.only or PARTS
    needs_photos = {"resize", "folder", "memory", "recipes", "dataset", "python"} & {*parts}
    photos = find_photos(arguments.folder) if needs_photos else []

    cpu = calotype_json("list")["devices"][0]
    print(f"{cpu['name']}, {cpu['threads']} cores", end="; ")
    print(f"NumPy {numpy.__version__}, Numba {numba.__version__}", end=", ")
    print(f"OpenCV {cv2.__version__}, Pillow {PIL.__version__}; {len(photos)} distinct photos")
    verdicts = []
    # Under build/, because /tmp is often memory and would flatter the writing.
    with tempfile.TemporaryDirectory(dir=ROOT / "build", prefix="bench-") as name:
        work = Path(name)
        if "arrays" in parts:
            verdicts += array_kernels.run(arguments.rounds)
        if "resize" in parts:
            verdicts += resize_alone.run(photos[0], arguments.rounds)
        if "folder" in parts:
            verdicts += whole_folder.run_speed(photos, work, cpu["threads"], arguments.rounds)
        if "memory" in parts:
            verdicts += whole_folder.run_memory(photos, work)
        if "recipes" in parts:
            verdicts += model_input.run(photos, work, cpu["threads"], arguments.rounds)
        if "dataset" in parts:
            verdicts += large_dataset.run(photos, work, arguments.rounds)
        if "python" in parts:
            verdicts += from_python.run(photos, work, cpu["threads"], arguments.rounds)
        if "schedules" in parts:
            verdicts += schedules.run(work, arguments.rounds)
        if "baked" in parts:
            baked.run(work, arguments.rounds)
        if "build" in parts:
            verdicts += time_first_run(work)
    if verdicts:
        print_table("Targets", ["Target", "Measured", "Result"], verdicts)
    return 0


if __name__ == "__main__":
    raise SystemExit(main())

"""Measures Calotype beside its peers, and prints Markdown tables."""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import array_kernels
import baked
import cached
import chart
import containers
import frameworks
import from_python
import from_wheel
import large_dataset
import millions
import model_input
import native
import own_pipeline
import peak_memory
import peers
import resize_alone
import schedules
import training
import whole_folder
from common import ROOT, Report, calotype_json, print_table, verdict
from photo_sets import SHARED, find_photos

PARTS = (
    "folder",
    "resize",
    "arrays",
    "memory",
    "recipes",
    "dataset",
    "python",
    "training",
    "native",
    "cache",
    "pipeline",
    "frameworks",
    "containers",
    "millions",
    "schedules",
    "baked",
    "wheel",
    "build",
)
# Beside NumPy, OpenCV and Pillow, which all the parts use.
OTHER_PEERS = {
    "arrays": ["Numba"],
    "resize": ["Pillow-SIMD", "fast_image_resize", "pic-scale"],
    "folder": ["Pillow-SIMD", "fast_image_resize", "kornia-rs", "libvips", "torchvision"],
    "recipes": ["torchvision"],
    "python": ["torchvision"],
    "training": ["torchvision", "DALI", "SPDL", "TurboLoader"],
    "native": ["torchvision", "timm"],
    "cache": ["torchvision", "timm"],
    "frameworks": ["torchvision", "Lightning", "Accelerate"],
    "containers": ["torchvision", "webdataset", "datasets"],
}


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


def print_header(machine: str, parts: Sequence[str], photos: int) -> None:
    wanted = ["NumPy", "OpenCV", "Pillow"]
    wanted += dict.fromkeys(name for part in parts for name in OTHER_PEERS.get(part, []))
    versions = [f"{name} {peers.probe(name).version}" for name in wanted if peers.present(name)]
    print(f"{machine}; {', '.join(versions)}; {photos} distinct photos", flush=True)
    for name in wanted:
        if not peers.present(name):
            print(f"\n{name} is skipped: {peers.probe(name).failure}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="JPEG or PNG photos to measure on")
    parser.add_argument("--only", choices=PARTS, action="append", help="run only this part")
    parser.add_argument("--rounds", type=int, default=5, help="timings per median (default 5)")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="draw the headline ratios")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    parts = arguments.only or PARTS
    if arguments.chart and not {"arrays", "resize", "folder", "training"} & {*parts}:
        parser.error("--chart needs one of the parts arrays, resize, folder and training")
    if arguments.chart and not arguments.chart.parent.is_dir():
        parser.error(f"--chart: there is no folder {arguments.chart.parent}")
    needs_photos = {*parts} - {"arrays", "millions", "schedules", "baked", "build"}
    photos = find_photos(arguments.folder or SHARED / "jpeg-1024") if needs_photos else []

    cpu = calotype_json("list")["devices"][0]
    machine = f"{cpu['name']}, {cpu['threads']} cores"
    print_header(machine, parts, len(photos))
    report = Report()
    # Under build/, because /tmp is often memory and would flatter the writing.
    with tempfile.TemporaryDirectory(dir=ROOT / "build", prefix="bench-") as name:
        work = Path(name)
        if "folder" in parts:
            pngs = [] if arguments.folder else find_photos(SHARED / "png-1024")
            whole_folder.run(photos, pngs, work, cpu["threads"], arguments.rounds, report)
        if "resize" in parts:
            resize_alone.run(photos[0], work, arguments.rounds, report)
        if "arrays" in parts:
            array_kernels.run(cpu["threads"], arguments.rounds, report)
        if "memory" in parts:
            report.verdicts += peak_memory.run(photos, work)
        if "recipes" in parts:
            model_input.run(photos, work, cpu["threads"], arguments.rounds, report)
        if "dataset" in parts:
            report.verdicts += large_dataset.run(photos, work, arguments.rounds)
        if "python" in parts:
            report.verdicts += from_python.run(photos, work, cpu["threads"], arguments.rounds)
        if "training" in parts:
            training.run(photos, work, cpu["threads"], arguments.rounds, report)
        if "native" in parts:
            native.run(photos, work, cpu["threads"], arguments.rounds, report)
        if "cache" in parts:
            cached.run(photos, work, cpu["threads"], arguments.rounds, report)
        if "pipeline" in parts:
            own_pipeline.run(photos, work, arguments.rounds, report)
        if "frameworks" in parts:
            frameworks.run(photos, work, cpu["threads"], arguments.rounds, report)
        if "containers" in parts:
            containers.run(photos, work, cpu["threads"], arguments.rounds, report)
        if "millions" in parts:
            report.verdicts += millions.run(work)
        if "schedules" in parts:
            report.verdicts += schedules.run(work, arguments.rounds)
        if "baked" in parts:
            baked.run(work, arguments.rounds)
        if "wheel" in parts:
            report.verdicts += from_wheel.run(photos, work, arguments.rounds)
        if "build" in parts:
            report.verdicts += time_first_run(work)
    if report.verdicts:
        print_table("Targets", ["Target", "Measured", "Result"], report.verdicts)
    if arguments.chart:
        arguments.chart.write_text(chart.draw(report.headlines, machine), encoding="utf-8")
    return 0


if __name__ == "__main__":
    raise SystemExit(main())

"""ct.Loader beside other loaders, on files like ImageNet's."""

import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tarfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import peers
import training_loaders as loaders
from common import Report, check_agreement, print_table, verdict
from photo_sets import make_folder, small_jpegs
from PIL import Image

import calotype as ct

FILES = 1536
MANY_FILES = 100_000

# Prints the seconds to the first batch, and the resident megabytes: before, and then at their peak
# after each epoch.
LONG_RUN = """
import itertools, json, sys, time
import calotype as ct
from calotype import transforms as T

def megabytes(name):
    return next(int(line.split()[1]) for line in open("/proc/self/status") if name in line) / 1000

start, sizes, first = time.perf_counter(), [megabytes("VmRSS")], 0
steps = [T.RandomResizedCrop(224), T.RandomHorizontalFlip(), T.ToTensor(), T.Normalize(0.5, 0.2)]
loader = ct.Loader(sys.argv[1], steps, 64, shuffle=True)
for epoch in range(int(sys.argv[2])):
    for step, (images, labels) in enumerate(itertools.islice(loader, 100)):
        first = first or time.perf_counter() - start
        if step == 5 and epoch < 2:
            time.sleep(1)  # The loader gets as far ahead as it may.
    sizes.append(megabytes("VmHWM"))
print(json.dumps([first, sizes]))
"""


def imagenet_like(photos: Sequence[Path], folder: Path) -> list[Path]:
    folder.mkdir()
    # At this quality the usual photos come close to ImageNet's 110 kB.
    sources = small_jpegs(photos, folder.with_name(f"{folder.name}-sources"), quality=97)
    return make_folder(sources, folder / "class", FILES)


def check_pixels(folder: Path) -> None:
    """Against torchvision for the same draws. The other peers have pixels of their own."""
    from torchvision.transforms import functional as F

    steps = loaders.transform("")
    loader = ct.Loader(folder, steps, 32)
    for index, ours in enumerate(next(iter(loader))[0]):
        box, flip, *_ = loader.draws(index, 0)
        image = F.resized_crop(Image.open(loader.dataset.paths[index]), **box, size=[224, 224])
        theirs = steps.transforms[3](F.to_tensor(F.hflip(image) if flip["applied"] else image))
        # Pillow 13 takes its passes in another order for some portraits, which moves one level.
        allowed = 1.01 / 255 / 0.224 if box["height"] > box["width"] else 0
        check_agreement(ours.numpy(), theirs.numpy(), "the loader", allowed)


def race(ways: dict[str, tuple[Any, ...]], cores: int, rounds: int) -> dict[str, list[float]]:
    """Each way's median rates, in its first epoch and its second. Each has a process to itself."""
    results: dict[str, list[tuple[float, float, float]]] = {name: [] for name in ways}
    with ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        workers = {
            make: stack.enter_context(ProcessPoolExecutor(1, spawn))
            for make in {way[0] for way in ways.values()}
        }
        for worker in workers.values():
            worker.submit(loaders.transform, "").result()
        for _ in range(rounds):
            for name, way in ways.items():
                timing = workers[way[0]].submit(loaders.time_two_epochs, *way, cores)
                results[name].append(timing.result())
    medians = {name: np.median(each, axis=0).tolist() for name, each in results.items()}
    usual = statistics.median(mean for _, _, mean in medians.values())
    for name, (_, _, mean) in medians.items():
        if abs(mean - usual) > 0.5:
            raise SystemExit(f"{name}: the mean value is {mean:.2f}, and the others' {usual:.2f}")
    return medians


def long_run(folder: Path, epochs: int) -> Any:
    return json.loads(
        subprocess.check_output([sys.executable, "-c", LONG_RUN, folder, str(epochs)])
    )


def at_scale(files: Sequence[Path], work: Path) -> list[list[str]]:
    for number in range(MANY_FILES):
        link = work / f"many/n{number % 100:08}/n{number % 100:08}_{number}.JPEG"
        link.parent.mkdir(parents=True, exist_ok=True)
        os.link(files[number % len(files)], link)
    first, (before, peak) = long_run(work / "many", 1)
    _, (_, *peaks) = long_run(files[0].parents[1], 20)
    # Three batches are made ahead, and the loop holds two while it takes the next.
    batches = 5 * loaders.BATCH * 3 * loaders.SIDE**2 * 4 / 1e6
    allowed = batches + 50 + 150 * MANY_FILES / 1e6
    growth = peaks[-1] - peaks[1]
    return [
        verdict("The first batch of 100,000 files: within 2 s", f"{first:.2f} s", first < 2),
        verdict(
            f"The loader's memory: five batches, 50 MB and 150 bytes a file, {allowed:.0f} MB",
            f"{peak - before:.0f} MB",
            peak - before <= allowed,
        ),
        verdict("Its peak from epoch 2 to 20: flat", f"{growth:+.1f} MB", growth < 5),
    ]


def run(photos: Sequence[Path], work: Path, cores: int, rounds: int, report: Report) -> None:
    if not peers.present("torchvision"):
        return
    folder, archive, array = work / "training", work / "training.tar", work / "training.npy"
    files = imagenet_like(photos, folder)
    with tarfile.open(archive, "w", format=tarfile.USTAR_FORMAT) as tar:
        for file in files:
            tar.add(file, file.name)
    ct.prep(folder, array, size=256, color="rgb", fit="crop", filter="pil-bilinear", quiet=True)
    check_pixels(folder)

    ways: dict[str, tuple[Any, ...]] = {"Calotype": (loaders.calotype, folder, "")}
    others = [("torchvision", folder), ("DALI", folder), ("SPDL", folder), ("TurboLoader", archive)]
    for name, source in others:
        if peers.present(name):
            ways[name] = (getattr(loaders, name.lower()), source, "")
    # For each peer's row, the row of ours that does the same work, and the ratio to reach.
    goals = {"torchvision": ("Calotype", 5.0), "DALI": ("Calotype", 2.5), "SPDL": ("Calotype", 1.0)}
    for extra in ("ColorJitter", "TrivialAugmentWide"):
        ways[f"Calotype, {extra}"] = (loaders.calotype, folder, extra)
        ways[f"torchvision, {extra}"] = (loaders.torchvision, folder, extra)
        goals[f"torchvision, {extra}"] = (f"Calotype, {extra}", 4)
    ways["Calotype, prepared"] = (loaders.calotype, array, "")
    rates = race(ways, cores, rounds)

    kilobytes = statistics.mean(file.stat().st_size for file in files) / 1000
    print_table(
        f"Training: images a second, from {FILES} JPEGs of {kilobytes:.0f} kB",
        ["Loader", "First epoch", "Second epoch"],
        [[name, f"{first:.0f}", f"{second:.0f}"] for name, (first, second, _) in rates.items()],
    )
    for peer, (ours, least) in [*goals.items(), ("torchvision", ("Calotype, prepared", 10))]:
        ratios = {peer: rates[ours][1] / rates[peer][1]} if peer in rates else {}
        report.at_least(f"Training, {ours}: {least}x {peer}", least, ratios)
    present = [name for name, _ in others if name in rates]
    report.headline(
        "Training from JPEGs", {name: rates["Calotype"][1] / rates[name][1] for name in present}
    )
    report.verdicts += at_scale(files, work)

"""ct.Loader with its cache, and on slow storage."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import peers
import training_loaders as loaders
from common import ROOT, Report, check_agreement, print_table, verdict
from photo_sets import make_folder, pictures, save
from training import imagenet_like

import calotype as ct

# Prints the images a second of a loader's epoch and of prep, the peak megabytes, and the cache's.
ALONE = """
import json, sys, tempfile, time
import calotype as ct
from calotype import transforms as T

folder, side, cache = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
steps = [T.RandomResizedCrop(side), T.RandomHorizontalFlip(), T.ToTensor(), T.Normalize(0.5, 0.2)]
loader = ct.Loader(folder, steps, 64, shuffle=True, cache=cache)
start = time.perf_counter()
count = sum(len(images) for images, _ in loader)
loading = count / (time.perf_counter() - start)
peak = next(int(line.split()[1]) for line in open("/proc/self/status") if "VmHWM" in line) * 1024
held = loader.stats()["cache_bytes"]
del loader
with tempfile.TemporaryDirectory(dir=folder + "/..") as out:
    start = time.perf_counter()
    ct.prep(folder, out + "/a.npy", size=side, color="rgb", quiet=True)
    print(json.dumps([loading, count / (time.perf_counter() - start), peak / 1e6, held / 1e6]))
"""


def recipes() -> dict[str, tuple[Any, float]]:
    """Each with the least speed-up of its later epochs."""
    from torchvision import transforms as T

    finish = [T.ToTensor(), T.Normalize(loaders.MEAN, loaders.STD)]
    found = {
        "Crop and flip": (loaders.transform(""), 15.0),
        "Resize and CenterCrop": (T.Compose([T.Resize(256), T.CenterCrop(224), *finish]), 30.0),
    }
    if peers.present("timm"):
        from published_recipes import deit

        found["DeiT"] = (deit(), 6.0)
    return found


def rate_of(loader: Any) -> float:
    if isinstance(loader, ct.Loader):
        # Another than the next, whose first batches would be made before the clock starts.
        loader.set_epoch(loader.epoch + 1)
    start = time.perf_counter()
    return sum(len(batch[0]) for batch in loader) / (time.perf_counter() - start)


def race(folder: Path, transform: Any, cores: int, rounds: int) -> list[float]:
    """torchvision's later epochs; ours, first without a cache and with one, and later with one."""
    from torch.utils.data import DataLoader
    from torchvision.datasets import ImageFolder

    workers = {"num_workers": cores, "persistent_workers": True, "multiprocessing_context": "fork"}
    theirs = DataLoader(ImageFolder(folder, transform), loaders.BATCH, shuffle=True, **workers)
    rate_of(theirs)
    rates = []
    for _ in range(rounds):
        plain, cached = (
            ct.Loader(folder, transform, loaders.BATCH, shuffle=True, seed=0, cache=each)
            for each in (False, True)
        )
        rates.append([rate_of(each) for each in (theirs, plain, cached, cached)])
        plain.set_epoch(cached.epoch)
        kept, decoded = (next(iter(each))[0].numpy() for each in (cached, plain))
        check_agreement(kept, decoded, "the cache")
        if cached.stats()["cached"] < len(cached.dataset):
            raise SystemExit("a quarter of the memory does not hold the pictures")
    return [statistics.median(column) for column in zip(*rates, strict=True)]


def alone(folder: Path, side: int, cache: int = 0, **variables: str) -> list[float]:
    command = [sys.executable, "-c", ALONE, str(folder), str(side), str(cache)]
    return list(json.loads(subprocess.check_output(command, env=os.environ | variables)))


def on_slow_storage(photos: Sequence[Path], folder: Path, rounds: int, report: Report) -> None:
    work = folder.parent
    source, library = ROOT / "tests/command/slow_storage.c", str(work / "slow_storage.so")
    subprocess.check_call(["cc", "-shared", "-fPIC", "-O2", source, "-o", library])
    small = save((each.resize((32, 32)) for each in pictures(photos)), work / "icons", ".jpg")
    (tiny := work / "tiny").mkdir()
    make_folder(small, tiny / "class", 8192)
    rows = []
    for name, files, side in (("32x32 pixels", tiny, 32), ("Like ImageNet's", folder, 224)):
        turns = [
            [alone(files, side)[:2], alone(files, side, LD_PRELOAD=library, SLOW=".jpg")[:2]]
            for _ in range(rounds)
        ]
        warm, slow = np.median(turns, axis=0)
        rows.append([name, *(f"{rate:.0f}" for rate in (warm[0], slow[0], warm[1], slow[1]))])
        if files is tiny:
            target = "Tiny images on slow storage: 1,500 a second"
            report.verdicts.append(verdict(target, f"{slow[0]:.0f}", slow[0] >= 1500))
        else:
            report.at_least("Photos on slow storage: 0.85x", 0.85, {"": slow[0] / warm[0]})
    header = ["Files", "Loader, warm", "Loader, slow", "prep, warm", "prep, slow"]
    print_table("With 5 ms added to each open and read: images a second", header, rows)


def run(photos: Sequence[Path], work: Path, cores: int, rounds: int, report: Report) -> None:
    imagenet_like(photos, folder := work / "cached")
    on_slow_storage(photos, folder, rounds, report)
    without, (*_, peak, held) = alone(folder, 224)[2], alone(folder, 224, 400_000_000)
    target, measured = "Memory beyond the cache: as without one", peak - held
    report.verdicts.append(
        verdict(target, f"{measured:.0f} MB, and {without:.0f} MB", measured < 1.1 * without)
    )
    if not peers.present("torchvision"):
        return
    rows = []
    for name, (transform, least) in recipes().items():
        theirs, plain, first, later = race(folder, transform, cores, rounds)
        ours = [f"{rate:.0f} ({rate / theirs:.1f}x)" for rate in (plain, first, later)]
        rows.append([name, f"{theirs:.0f}", *ours])
        report.at_least(f"Cached, {name}: {least}x", least, {"": later / theirs})
        report.at_least(f"Filling the cache, {name}: 0.85x", 0.85, {"": first / plain})
        report.headline(f"{name}, from the cache", {"torchvision": later / theirs})
    header = ["Recipe", "torchvision", "No cache", "Filling the cache", "From the cache"]
    print_table("The cache: images a second", header, rows)

"""prep and ct.Loader on archives, shards and Parquet, on files like ImageNet's."""

import io
import os
import subprocess
import tarfile
import zipfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import peers
import training
import training_loaders as loaders
from common import COMMAND, Report, check_agreement, median_seconds, print_table
from photo_sets import make_folder, small_jpegs

import calotype as ct

SHARDS = 8


def time_prep(files: Sequence[Path], work: Path, rounds: int, report: Report) -> None:
    sources = {
        "A folder": files[0].parents[1],
        "A tar": work / "a.tar",
        "A compressed tar": work / "a.tgz",
    }
    # In another order than the rows', as archives are.
    members = {f"class/{file.name}": file for file in reversed(files)}
    with (
        tarfile.open(work / "a.tar", "w") as plain,
        tarfile.open(work / "a.tgz", "w:gz", compresslevel=1) as packed,
    ):
        for name, file in members.items():
            plain.add(file, name)
            packed.add(file, name)
    for title, method in (
        ("A stored zip", zipfile.ZIP_STORED),
        ("A deflated zip", zipfile.ZIP_DEFLATED),
    ):
        sources[title] = work / f"{method}.zip"
        with zipfile.ZipFile(sources[title], "w", method) as archive:
            for name, file in members.items():
                archive.write(file, name)
    output = work / "containers.npy"

    def prep(source: Path) -> None:
        output.unlink(missing_ok=True)
        subprocess.check_call(
            [COMMAND, "prep", source, "-o", output, "--size=224", "--color=rgb", "--quiet"]
        )

    prep(sources["A folder"])
    expected = np.load(output)
    for title, source in sources.items():
        prep(source)
        check_agreement(np.load(output), expected, title)
    runs = {title: partial(prep, source) for title, source in sources.items()}
    seconds = median_seconds(runs, 3 * rounds, before=os.sync)
    ratios = {title: seconds["A folder"] / each for title, each in seconds.items()}
    print_table(
        f"prep of {len(files)} JPEGs to 224x224 RGB",
        ["Source", "Images a second", "Share of the folder's rate"],
        [
            [title, f"{len(files) / each:.0f}", f"{ratios[title]:.2f}x"]
            for title, each in seconds.items()
        ],
    )
    report.at_least(
        "prep from a tar or a stored zip: 0.95x the folder",
        0.95,
        {title: ratios[title] for title in ("A tar", "A stored zip")},
    )


def write_shards(files: Sequence[Path], work: Path) -> Path:
    count = len(files) // SHARDS
    for shard in range(SHARDS):
        with tarfile.open(work / f"shard-{shard}.tar", "w", format=tarfile.USTAR_FORMAT) as tar:
            for file in files[shard * count : (shard + 1) * count]:
                label = tarfile.TarInfo(f"{file.stem}.cls")
                label.size = 1
                tar.addfile(label, io.BytesIO(b"0"))
                tar.add(file, file.name)
    return work / f"shard-{{0..{SHARDS - 1}}}.tar"


def write_parquet(files: Sequence[Path], work: Path) -> Path:
    import datasets

    datasets.disable_progress_bars()
    features = datasets.Features(image=datasets.Image(), label=datasets.ClassLabel(names=["class"]))
    images = [{"bytes": file.read_bytes(), "path": file.name} for file in files]
    datasets.Dataset.from_dict({"image": images, "label": [0] * len(files)}, features).to_parquet(
        work / "a.parquet"
    )
    return work / "a.parquet"


def time_loaders(
    files: Sequence[Path], work: Path, cores: int, rounds: int, report: Report
) -> None:
    os.environ |= {
        "HF_HUB_OFFLINE": "1",
        "HF_DATASETS_DISABLE_PROGRESS_BARS": "1",
        "HF_HOME": str(work / "home"),
    }
    ways: dict[str, tuple[Any, ...]] = {}
    kinds = {"shards": ("webdataset", write_shards), "Parquet": ("datasets", write_parquet)}
    for kind, (peer, write) in kinds.items():
        if peers.present(peer):
            source = write(files, work)
            check_agreement(ct.Images(source)[-1][0], ct.decode(files[-1]), kind)
            ways[f"Calotype, {kind}"] = (loaders.calotype, source, "")
            ways[peer] = (getattr(loaders, peer), source, "")
    rates = training.race(ways, cores, rounds) if ways else {}
    print_table(
        "Training from shards and Parquet: images a second",
        ["Loader", "First epoch", "Second epoch"],
        [[name, f"{first:.0f}", f"{second:.0f}"] for name, (first, second, _) in rates.items()],
    )
    for kind, (peer, _) in kinds.items():
        ratios = {peer: rates[f"Calotype, {kind}"][1] / rates[peer][1]} if peer in rates else {}
        report.at_least(f"Loader on {kind}: 3.3x {peer}", 3.3, ratios)


def run(photos: Sequence[Path], work: Path, cores: int, rounds: int, report: Report) -> None:
    work /= "containers"
    (work / "in").mkdir(parents=True)
    sources = small_jpegs(photos, work / "sources", quality=97)
    # A trailer makes each file's bytes its own, which Parquet would otherwise store once.
    files = make_folder(sources, work / "in/class", training.FILES)
    for file in files:
        file.write_bytes(file.read_bytes() + file.name.encode())
    time_prep(files, work, rounds, report)
    if peers.present("torchvision"):
        time_loaders(files, work, cores, rounds, report)

"""The Python package beside NumPy, OpenCV and PyTorch's DataLoader."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import peers
from common import Pixels, check_agreement, median_seconds, print_table, verdict
from model_input import MEAN, STD
from photo_sets import make_folder

import calotype as ct

# The work, the peer's seconds, ours, and the least ratio that is asked for.
Row = tuple[str, float, float, float | None]
BATCH = 64


def race(
    ours: Callable[[], Any], theirs: Sequence[Callable[[], Any]], rounds: int, calls: int = 1
) -> tuple[float, float]:
    """The fastest peer's time, and ours."""
    named = {str(number): peer for number, peer in enumerate(theirs)}
    seconds = median_seconds({"ours": ours, **named}, rounds, calls)
    return min(seconds[name] for name in named), seconds["ours"]


def drain(items: Iterable[Any]) -> None:
    deque(items, maxlen=0)


def kernels(rounds: int) -> Iterator[Row]:
    generator = np.random.default_rng(0)
    x = generator.random(4096, np.float32)
    y = np.empty_like(x)
    check_agreement(ct.square(x), np.square(x), "square")
    times = race(lambda: ct.square(x, out=y), [lambda: np.square(x, out=y)], 5 * rounds, 10_000)
    yield "`square(x, out=y)`, 4096 floats; NumPy", *times, 1

    a = generator.random((7000, 7000))
    i, j = generator.integers(0, 7000, (2, 1_500_000)).tolist()
    check_agreement(ct.gather(a, i, j), a[i, j], "gather")
    times = race(lambda: ct.gather(a, i, j), [lambda: a[i, j]], 3 * rounds)
    yield "Gather by lists of 1.5 million; NumPy", *times, 3


def read_gray(file: Path) -> Pixels:
    image = cv2.imread(str(file), cv2.IMREAD_GRAYSCALE)
    if image is None:
        raise SystemExit(f"OpenCV cannot read {file}")
    return image


def images(photos: Sequence[Path], cores: int, rounds: int) -> Iterator[Row]:
    cv2.setNumThreads(cores)

    def theirs(file: Path) -> Pixels:
        return cv2.resize(read_gray(file), (512, 512))

    photos = photos[:50]
    for photo in photos:
        check_agreement(ct.load(photo, luma="opencv"), theirs(photo), "load")
    times = race(
        lambda: drain(ct.load(photo, luma="opencv") for photo in photos),
        [lambda: drain(map(theirs, photos))],
        5 * rounds,
    )
    yield "`load` in a loop; `imread` + `resize`", times[0] / len(photos), times[1] / len(photos), 1

    rgb = ct.load(photos[0], (1024, 768), color="rgb")
    check_agreement(ct.resize(rgb, (224, 224)), cv2.resize(rgb, (224, 224)), "resize")
    times = race(
        lambda: ct.resize(rgb, (224, 224)), [lambda: cv2.resize(rgb, (224, 224))], 5 * rounds, 100
    )
    yield "`resize`, RGB 1024x768 to 224x224; OpenCV", *times, None

    batch = [rgb.copy() for _ in range(16)]
    options: Any = (1 / 255, (224, 224), (124, 116, 104), True)
    check_agreement(ct.blob(batch, *options), cv2.dnn.blobFromImages(batch, *options), "blob")
    times = race(
        lambda: ct.blob(batch, *options),
        [lambda: cv2.dnn.blobFromImages(batch, *options)],
        5 * rounds,
        5,
    )
    yield "`blob` of 16 such; `blobFromImages`", *times, None


def evict(files: Iterable[Path]) -> None:
    """From this machine's page cache. A virtual disk's host may still hold them."""
    os.sync()
    for file in files:
        with file.open("rb") as opened:
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def epochs(folder: Path, cores: int, rounds: int) -> Iterator[Row]:
    array, pngs = folder.with_name("gray.npy"), folder.with_name("pngs")
    ct.prep(folder, array)
    ct.prep(folder, pngs)
    files = sorted(pngs.glob("*.png"))
    cv2.setNumThreads(1)

    def our_epoch(data: ct.Dataset) -> ct.Batches:
        return data.batches(BATCH, shuffle=True, epoch=0)

    data = ct.Dataset(array)
    rows = our_epoch(data).rows
    with ThreadPoolExecutor(cores) as pool:

        def their_epoch() -> Iterator[Pixels]:
            pictures = pool.map(read_gray, [files[row] for row in rows])
            for start in range(0, len(rows), BATCH):
                yield np.stack([next(pictures) for _ in rows[start : start + BATCH]])

        for (ours, _), theirs in zip(our_epoch(data), their_epoch(), strict=True):
            check_agreement(ours, theirs, "an epoch")
        times = race(partial(drain, our_epoch(data)), [lambda: drain(their_epoch())], rounds)
        yield f"An epoch of {len(rows)} gray 512x512; PNGs on a thread pool", *times, 50
        # Pages that are mapped cannot be evicted.
        del data
        cold = median_seconds(
            {
                "ours": lambda: drain(our_epoch(ct.Dataset(array))),
                "theirs": lambda: drain(their_epoch()),
            },
            rounds,
            before=lambda: evict([array, *files]),
        )
        yield "The same with a cold cache", cold["theirs"], cold["ours"], None


class MappedRows:
    """What one writes for a DataLoader. An index is one row, or the rows of a batch."""

    def __init__(self, array: Path) -> None:
        self.rows = np.load(array, mmap_mode="r")
        self.mean = np.array(MEAN, np.float32)[:, None, None]
        self.std = np.array(STD, np.float32)[:, None, None]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Any:
        values = np.moveaxis(self.rows[index], -1, -3).astype(np.float32, order="C")
        values /= 255
        values -= self.mean
        values /= self.std
        return values


def floats(folder: Path, rounds: int) -> Iterator[Row]:
    from torch.utils.data import DataLoader

    array = folder.with_name("rgb.npy")
    data: ct.Dataset = ct.prep(folder, array, size=224, color="rgb")

    def our_epoch() -> ct.Batches:
        return data.batches(
            BATCH, shuffle=True, epoch=0, scale=1 / 255, mean=MEAN, std=STD, layout="chw"
        )

    rows = our_epoch().rows.tolist()
    groups = [rows[start : start + BATCH] for start in range(0, len(rows), BATCH)]
    workers: dict[str, Any] = {"num_workers": 2, "persistent_workers": True}
    by_row = DataLoader(MappedRows(array), batch_sampler=groups, **workers)
    by_batch = DataLoader(MappedRows(array), None, sampler=groups, **workers)
    for loader in (by_row, by_batch):
        for (ours, _), theirs in zip(our_epoch(), loader, strict=True):
            if not np.array_equal(ours, theirs):
                raise SystemExit("float batches: the results differ")
    times = race(
        lambda: drain(our_epoch()), [lambda: drain(by_row), lambda: drain(by_batch)], rounds
    )
    yield f"An epoch of {len(rows)} RGB 224x224 as floats; a two-worker `DataLoader`", *times, 3


def readable(seconds: float) -> str:
    return f"{seconds * 1e6:.3g} µs" if seconds < 1e-3 else f"{seconds * 1e3:.4g} ms"


def run(photos: Sequence[Path], work: Path, cores: int, rounds: int) -> list[list[str]]:
    folder = make_folder(photos, work / "epoch", 2048)[0].parent
    rows = [
        *kernels(rounds),
        *images(photos, cores, rounds),
        *epochs(folder, cores, rounds),
        *(floats(folder, rounds) if peers.present("torchvision") else ()),
    ]
    print_table(
        f"From Python, on {cores} cores; NumPy uses one",
        ["Work; peer", "Its time", "Calotype", "Peer / ours"],
        [[name, readable(a), readable(b), f"{a / b:.2f}x"] for name, a, b, _ in rows],
    )
    return [
        verdict(f"{name}: {least}x", f"{a / b:.2f}x", a / b >= least)
        for name, a, b, least in rows
        if least
    ]

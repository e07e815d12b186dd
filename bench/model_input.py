"""Float tensors beside OpenCV and torchvision, and --fast-decode beside Pillow's draft."""

import itertools
import multiprocessing
import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from common import COMMAND, Pixels, median_seconds, print_table, verdict
from PIL import Image
from whole_folder import make_folder

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
Load = Callable[[Path], Pixels]


def load_blob(file: Path) -> Pixels:
    image = cv2.imread(str(file))
    if image is None:
        raise SystemExit(f"OpenCV cannot read {file}")
    return cv2.dnn.blobFromImage(image, 1 / 255, (224, 224), [255 * m for m in MEAN], swapRB=True)


@cache
def torchvision_steps() -> tuple[Any, Any]:
    """The usual ones on Pillow's pictures, and the faster ones on tensors."""
    import torch
    from torchvision import io, transforms
    from torchvision.transforms import v2

    torch.set_num_threads(1)
    usual = [lambda file: Image.open(file).convert("RGB"), transforms.Resize(256)]
    usual += [transforms.CenterCrop(224), transforms.ToTensor(), transforms.Normalize(MEAN, STD)]
    faster = [partial(io.decode_image, mode="RGB"), v2.Resize(256), v2.CenterCrop(224)]
    faster += [v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]
    return transforms.Compose(usual), transforms.Compose(faster)


def load_with_torchvision(version: int, file: Path) -> Pixels:
    return np.ascontiguousarray(torchvision_steps()[version](str(file)).numpy())


def load_draft(mode: str, side: int, margin: int, file: Path) -> Pixels:
    with Image.open(file) as image:
        drafted = image.draft(mode, (margin * side, margin * side))
        box = drafted[1] if drafted else None
        return np.asarray(image.resize((side, side), Image.Resampling.BILINEAR, box))


def write_rows(load: Load, output: Path, rows: Sequence[tuple[int, Path]]) -> None:
    with output.open("r+b", buffering=0) as array:
        for row, file in rows:
            pixels = load(file)
            os.pwrite(array.fileno(), pixels.data, row * pixels.nbytes)


def race(
    files: Sequence[Path],
    options: Sequence[str],
    peers: Mapping[str, tuple[Load, float]],
    cores: int,
    rounds: int,
) -> list[tuple[str, float, float]]:
    """Each peer, the better of its times on threads and on processes, and ours.

    A peer comes with how far its numbers may be from ours.
    """
    folder = files[0].parent
    ours, theirs = folder.with_name("ours.npy"), folder.with_name("theirs.raw")
    command = [str(COMMAND), "prep", str(folder), "-o", str(ours), "--quiet", *options]
    rows = list(enumerate(files))
    pieces = [rows[k : k + 4] for k in range(0, len(rows), 4)]

    def clear() -> None:
        ours.unlink(missing_ok=True)
        theirs.write_bytes(b"")
        os.sync()

    def peer_job(pool: Any, load: Load) -> None:
        list(pool.map(partial(write_rows, load, theirs), pieces))

    candidates: dict[str, Callable[[], object]] = {"ours": partial(subprocess.check_call, command)}
    clear()
    candidates["ours"]()
    expected = np.load(ours, "r")
    cv2.setNumThreads(1)
    spawn = multiprocessing.get_context("spawn")
    with (
        ThreadPoolExecutor(cores) as threads,
        ProcessPoolExecutor(cores, spawn, cv2.setNumThreads, (1,)) as processes,
    ):
        for name, (load, allowed) in peers.items():
            for kind, pool in (("threads", threads), ("processes", processes)):
                candidates[name + kind] = partial(peer_job, pool, load)
                # This also starts the workers, which the timing leaves out.
                peer_job(pool, load)
                result = np.fromfile(theirs, expected.dtype).reshape(expected.shape)
                worst = np.max(np.maximum(result, expected) - np.minimum(result, expected))
                if worst > allowed:
                    raise SystemExit(f"{name}: the results differ by up to {worst}")
        seconds = median_seconds(candidates, rounds, before=clear)
    clear()
    return [
        (name, min(seconds[name + "threads"], seconds[name + "processes"]), seconds["ours"])
        for name in peers
    ]


def make_large_photos(photos: Sequence[Path], folder: Path) -> list[Path]:
    """4032x3024, tiled from the photos so that they have real detail throughout."""
    folder.mkdir()
    tiles = itertools.cycle(photos)
    for number in range(4):
        large = Image.new("RGB", (4032, 3024))
        for top, left in itertools.product(range(0, 3024, 504), range(0, 4032, 672)):
            large.paste(Image.open(next(tiles)), (left, top))
        large.save(folder / f"{number}.jpg", quality=90)
    return sorted(folder.iterdir())


def run(photos: Sequence[Path], work: Path, cores: int, rounds: int) -> list[list[str]]:
    files = make_folder(photos, work / "floats", 1000)
    blob = ["--preset", "blob", "--color", "rgb", "--scale", "1/255"]
    blob += ["--mean", ",".join(map(str, MEAN))]
    results = race(files, blob, {"`imread` + `blobFromImage`": (load_blob, 1e-6)}, cores, rounds)
    one_level = 1.01 / 255 / min(STD)
    torchvision: dict[str, tuple[Load, float]] = {
        "torchvision on Pillow's pictures": (partial(load_with_torchvision, 0), 0),
        "torchvision's v2 on tensors": (partial(load_with_torchvision, 1), 2 * one_level),
    }
    results += race(files, ["--preset", "torchvision", "--no-exif"], torchvision, cores, rounds)

    large = make_folder(make_large_photos(photos, work / "tiled"), work / "large", 100)
    for mode, color, side in (("RGB", "rgb", 224), ("L", "gray", 512)):
        drafts: dict[str, tuple[Load, float]] = {
            f"`draft`, {side} {color}": (partial(load_draft, mode, side, 2), 1),
            f"`draft` all the way, {side} {color}": (partial(load_draft, mode, side, 1), 64),
        }
        options = ["--size", str(side), "--color", color, "--filter", "pil-bilinear"]
        results += race(large, [*options, "--fast-decode"], drafts, cores, rounds)

    print_table(
        f"Seconds for 1000 files to floats, or 100 of 12 megapixels to bytes, on {cores} cores",
        ["Peer", "Its time", "Calotype", "Peer / ours"],
        [[name, f"{a:.2f}", f"{b:.2f}", f"{a / b:.2f}x"] for name, a, b in results],
    )
    ratios = [theirs / ours for _, theirs, ours in results]
    targets = (
        ("Floats: 1.3x OpenCV", ratios[0], 1.3),
        ("Floats: 2x torchvision's usual transforms", ratios[1], 2),
        ("Floats: 2x torchvision's v2 on tensors", ratios[2], 2),
        ("`--fast-decode`: 1.2x Pillow's `draft`", min(ratios[3], ratios[5]), 1.2),
    )
    return [verdict(target, f"{ratio:.2f}x", ratio >= least) for target, ratio, least in targets]

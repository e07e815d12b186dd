"""Float tensors beside OpenCV and torchvision, and --fast-decode beside Pillow's draft."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import peers
import photo_sets
from common import Pixels, Report, print_table
from folder_race import Pools, Race, Way
from PIL import Image

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
FILES, LARGE_FILES = 260, 32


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


def run(photos: Sequence[Path], work: Path, cores: int, rounds: int, report: Report) -> None:
    large = photo_sets.large_jpegs(photos, work / "tiled")
    rows: list[list[str]] = []

    def race(
        sources: Sequence[Path], count: int, options: list[str], ways: Sequence[Way]
    ) -> dict[str, float]:
        """Each peer's time over ours."""
        seconds = Race(pools, sources, count, work / "race").run({"ours": options}, ways, rounds)
        ours = seconds.pop("ours")
        for name, theirs in seconds.items():
            rows.append([name, f"{theirs:.2f}", f"{ours:.2f}", f"{theirs / ours:.2f}x"])
        return {name: theirs / ours for name, theirs in seconds.items()}

    with Pools(cores, ["OpenCV", "Pillow", "torchvision"]) as pools:
        options = ["--preset", "blob", "--color", "rgb", "--scale", "1/255"]
        options += ["--mean", ",".join(map(str, MEAN))]
        blob = Way("`imread` + `blobFromImage`", load_blob, 1e-6)
        report.at_least("Floats: 1.3x OpenCV", 1.3, race(photos, FILES, options, [blob]))

        one_level = 1.01 / 255 / min(STD)
        ways = [
            Way("torchvision's usual transforms", partial(load_with_torchvision, 0)),
            Way("torchvision's v2 on tensors", partial(load_with_torchvision, 1), 2 * one_level),
        ]
        if peers.present("torchvision"):
            ratios = race(photos, FILES, ["--preset", "torchvision", "--no-exif"], ways)
            for name, ratio in ratios.items():
                report.at_least(f"Floats: 2x {name}", 2, {name: ratio})

        over_draft = {}
        for mode, color, side in (("RGB", "rgb", 224), ("L", "gray", 512)):
            ways = [
                Way(f"`draft`, {side} {color}", partial(load_draft, mode, side, 2), 1),
                Way(f"`draft` all the way, {side} {color}", partial(load_draft, mode, side, 1), 64),
            ]
            options = ["--size", str(side), "--color", color, "--filter", "pil-bilinear"]
            ratios = race(large, LARGE_FILES, [*options, "--fast-decode"], ways)
            over_draft[color] = ratios[ways[0].peer]
        report.at_least("`--fast-decode`: 1.3x Pillow's `draft`", 1.3, over_draft)

    print_table(
        f"Seconds for {FILES} files to floats, or {LARGE_FILES} of 12 megapixels to bytes, "
        f"on {cores} cores",
        ["Peer", "Its time", "Calotype", "Peer / ours"],
        rows,
    )

"""What ct.compile adds to a pipeline, and what the pipeline adds to a loader."""

from collections import deque
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from common import ROOT, Report, median_seconds, verdict
from training import imagenet_like

import calotype as ct
from calotype import transforms as T


def run(photos: Sequence[Path], work: Path, rounds: int, report: Report) -> None:
    build = partial(ct.compile, ROOT / "examples/blur.cpp", {"rows": 32})
    blur = build()
    warm = median_seconds({"": build}, rounds)[""]
    # On one pixel, the pipeline itself is part of what is measured.
    call = (
        1e6 * median_seconds({"": partial(blur, np.zeros((1, 1, 1), np.uint8))}, rounds, 9999)[""]
    )
    report.verdicts += [
        verdict("`ct.compile` with a warm cache: under 0.3 s", f"{warm:.2f} s", warm < 0.3),
        verdict("A call's overhead: under 10 µs", f"{call:.1f} µs", call < 10),
    ]
    imagenet_like(photos, folder := work / "pipeline")
    finish = [T.RandomHorizontalFlip(), T.ToTensor(), T.Normalize(0.5, 0.25)]
    loaders = {
        name: ct.Loader(folder, [T.RandomResizedCrop(224), *steps, *finish], shuffle=True)
        for name, steps in (("without", []), ("with", [blur.step()]))
    }

    def epoch(loader: ct.Loader) -> None:
        # Another than the next, whose first batches would be made during the other's turn.
        loader.set_epoch(loader.epoch + 1)
        deque(loader, 0)

    seconds = median_seconds({k: partial(epoch, v) for k, v in loaders.items()}, 2 * rounds + 1)
    ratio = seconds["without"] / seconds["with"]
    report.at_least("A loader with the blur: 0.85x its rate without", 0.85, {"": ratio})

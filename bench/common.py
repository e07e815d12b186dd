"""What the benchmarks share: the filters, interleaved timing, and the tables."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

ROOT = Path(__file__).resolve().parents[1]
COMMAND = ROOT / "build/bin/calotype"

Pixels = NDArray[Any]
Size = tuple[int, int]

OPENCV_FILTERS = {
    name: getattr(cv2, f"INTER_{name.upper()}")
    for name in ("nearest", "linear", "cubic", "area", "lanczos4")
}
PILLOW_FILTERS = {
    f"pil-{name}": Image.Resampling[name.upper()]
    for name in ("nearest", "box", "bilinear", "hamming", "bicubic", "lanczos")
}


def calotype_json(*arguments: str | Path) -> Any:
    return json.loads(subprocess.check_output([COMMAND, *arguments, "--json"]))


def cpu_variants() -> list[Any]:
    """Our own that run here. gpu_check.py and schedules.py measure the others."""
    return [
        variant
        for variant in calotype_json("list")["variants"]
        if variant["available"] and variant["schedule"] in ("scalar", "simd", "parallel")
    ]


def median_seconds(
    candidates: Mapping[str, Callable[[], object]],
    rounds: int,
    calls: int = 1,
    before: Callable[[], object] = lambda: None,
) -> dict[str, float]:
    """Times the candidates in turn, in rotating order, so that drift hits them all alike."""
    names = list(candidates)
    samples: dict[str, list[float]] = {name: [] for name in names}
    for _ in range(rounds):
        for name in names:
            before()
            start = time.perf_counter()
            for _ in range(calls):
                candidates[name]()
            samples[name].append((time.perf_counter() - start) / calls)
        names = names[1:] + names[:1]
    return {name: statistics.median(times) for name, times in samples.items()}


def check_agreement(ours: Pixels, theirs: Pixels, filter_name: str, allowed: int = 0) -> None:
    """Stops the benchmark unless both sides made the same pixels."""
    allowed = max(allowed, 1 if filter_name == "cubic" else 0)
    if ours.shape != theirs.shape:
        raise SystemExit(f"{filter_name}: shape {ours.shape}, but the peer's is {theirs.shape}")
    worst = np.max(np.maximum(ours, theirs) - np.minimum(ours, theirs))
    if worst > allowed:
        raise SystemExit(f"{filter_name}: the results differ by up to {worst}")


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(row) + " |", flush=True)


def verdict(target: str, measured: str, met: bool) -> list[str]:
    """A row of the closing table."""
    return [target, measured, "met" if met else "MISSED"]

"""What the benchmarks share: the filters, interleaved timing, and the tables."""

import ctypes
import json
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

ROOT = Path(__file__).resolve().parents[1]
COMMAND = ROOT / "build/bin/calotype"
LIBRARY = ctypes.CDLL(str(ROOT / "build/lib/libcalotype_bench.so"))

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
    """Our own that run here. gpu_check/ and schedules.py measure the others."""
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


def check_agreement(
    ours: Pixels, theirs: Pixels, name: str, allowed: float = 0, outliers: float = 0
) -> None:
    """Stops the benchmark if more than the share `outliers` differs by more than `allowed`."""
    if ours.shape != theirs.shape:
        raise SystemExit(f"{name}: shape {ours.shape}, but the peer's is {theirs.shape}")
    difference = np.maximum(ours, theirs) - np.minimum(ours, theirs)
    share = 1 - np.mean(difference <= allowed)
    if share > outliers:
        raise SystemExit(
            f"{name}: {share:.2%} of the results differ by more than {allowed}, "
            f"and some by {difference.max()}"
        )


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(row) + " |", flush=True)


def verdict(target: str, measured: str, met: bool) -> list[str]:
    """A row of the closing table."""
    return [target, measured, "met" if met else "MISSED"]


class Headline(NamedTuple):
    """The fastest peer's time over ours."""

    work: str
    peer: str
    ratio: float


@dataclass
class Report:
    """What the parts leave for the closing table and the chart."""

    verdicts: list[list[str]] = field(default_factory=list)
    headlines: list[Headline] = field(default_factory=list)

    def at_least(self, target: str, least: float, ratios: Mapping[str, float]) -> None:
        """Judges by the worst of the named cases."""
        if not ratios:
            self.verdicts.append([target, "-", "skipped"])
            return
        worst = min(ratios, key=ratios.__getitem__)
        measured = f"{ratios[worst]:.2f}x" + (f" or more ({worst})" if len(ratios) > 1 else "")
        self.verdicts.append(verdict(target, measured, ratios[worst] >= least))

    def headline(self, work: str, ratios: Mapping[str, float]) -> None:
        """`ratios` has each peer's time over ours."""
        fastest = min(ratios, key=ratios.__getitem__)
        self.headlines.append(Headline(work, fastest, ratios[fastest]))

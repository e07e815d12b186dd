"""The resize kernel beside cv2.resize and Image.resize, with no decoding."""

import ctypes
import statistics
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from common import (
    OPENCV_FILTERS,
    PILLOW_FILTERS,
    ROOT,
    Pixels,
    Size,
    check_agreement,
    cpu_variants,
    median_seconds,
    print_table,
    verdict,
)
from PIL import Image

Call = Callable[[], Pixels]

LIBRARY = ctypes.CDLL(str(ROOT / "build/lib/libcalotype_bench.so"))


def our_call(source: Pixels, size: Size, filter_name: str, schedule: str) -> Call:
    output = np.empty(size[::-1], np.uint8)
    channels = 3 if source.ndim == 3 else 1
    arguments = (
        *(source.ctypes.data_as(ctypes.c_void_p), *source.shape[1::-1], channels),
        *(output.ctypes.data_as(ctypes.c_void_p), *size, filter_name.encode(), schedule.encode()),
    )

    def call() -> Pixels:
        if LIBRARY.calotype_bench_resize(*arguments) != 0:
            raise SystemExit(1)
        return output

    return call


def peer_call(source: Pixels, size: Size, filter_name: str) -> Callable[[], object]:
    if filter_name in PILLOW_FILTERS:
        return partial(Image.fromarray(source).resize, size, PILLOW_FILTERS[filter_name])
    output = np.empty(size[::-1], np.uint8)
    method = OPENCV_FILTERS[filter_name]
    if source.ndim == 2:
        return partial(cv2.resize, source, size, output, interpolation=method)
    gray = np.empty(source.shape[:2], np.uint8)
    return lambda: cv2.resize(
        cv2.cvtColor(source, cv2.COLOR_RGB2GRAY, gray), size, output, interpolation=method
    )


def measure(
    sources: Sequence[Pixels], size: Size, filter_name: str, schedules: Sequence[str], rounds: int
) -> dict[str, float]:
    """Seconds an image, for "peer" and each schedule."""
    calls: dict[str, Sequence[Callable[[], object]]] = {
        "peer": [peer_call(source, size, filter_name) for source in sources]
    }
    for schedule in schedules:
        calls[schedule] = [our_call(source, size, filter_name, schedule) for source in sources]
        for ours, theirs in zip(calls[schedule], calls["peer"], strict=True):
            check_agreement(np.asarray(ours()), np.asarray(theirs()), filter_name)
    candidates = {name: partial(call_each, each) for name, each in calls.items()}
    seconds = median_seconds(candidates, rounds, calls=max(1, 10 // len(sources)))
    return {name: value / len(sources) for name, value in seconds.items()}


def call_each(calls: Sequence[Callable[[], object]]) -> None:
    for call in calls:
        call()


def standard_size(photo: Pixels, rounds: int) -> list[list[str]]:
    variants = cpu_variants()
    isas = dict.fromkeys(variant["isa"] for variant in variants if variant["available"])
    schedules = ["scalar", *(f"simd.{isa}" for isa in isas), "parallel"]
    widest = schedules[-2]
    source = cv2.resize(cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY), (1024, 768))
    rows, ratios = [], {}
    for name in (*OPENCV_FILTERS, *PILLOW_FILTERS):
        seconds = measure([source], (512, 512), name, schedules, rounds)
        ratios[name] = seconds["peer"] / seconds[widest]
        rows.append([name, *(f"{t * 1e6:.0f}" for t in seconds.values()), f"{ratios[name]:.1f}x"])
    print_table(
        "Resize alone, gray 1024x768 to 512x512, in microseconds (one thread but for `parallel`)",
        ["Filter", "Peer", *schedules, f"Peer / {widest}"],
        rows,
    )
    opencv = statistics.geometric_mean(ratios[name] for name in OPENCV_FILTERS)
    pillow = statistics.geometric_mean(ratios[name] for name in PILLOW_FILTERS)
    slowest = min(PILLOW_FILTERS, key=ratios.__getitem__)
    return [
        verdict("Resize: 1.3x OpenCV, geometric mean", f"{opencv:.1f}x", opencv >= 1.3),
        verdict("Resize: 3x Pillow, geometric mean", f"{pillow:.1f}x", pillow >= 3),
        verdict(
            "Resize: 3x Pillow, each filter",
            f"{ratios[slowest]:.1f}x or more ({slowest})",
            ratios[slowest] >= 3,
        ),
    ]


def other_sizes(photo: Pixels, rounds: int) -> None:
    gray = cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)
    cases: list[tuple[str, Pixels, list[Size], Size]] = [
        ("1023x681 to 299x299", gray, [(1023, 681)], (299, 299)),
        ("1024x1024 to 512x512", gray, [(1024, 1024)], (512, 512)),
        ("4032x3024 to 224x224", gray, [(4032, 3024)], (224, 224)),
        ("320x240 to 1280x960", gray, [(320, 240)], (1280, 960)),
        ("64x64 to 28x28", gray, [(64, 64)], (28, 28)),
        (
            "A new size each call, to 512x512",
            gray,
            [(1024, 700 + k) for k in range(20)],
            (512, 512),
        ),
        ("RGB 1024x768 to gray 512x512", photo, [(1024, 768)], (512, 512)),
    ]
    rows = []
    for label, picture, source_sizes, size in cases:
        sources = [cv2.resize(picture, source_size) for source_size in source_sizes]
        times = [measure(sources, size, name, ["simd"], rounds) for name in OPENCV_FILTERS]
        rows.append([label, *(f"{t['peer'] / t['simd']:.1f}x" for t in times)])
    print_table("Other sizes: OpenCV's time over ours, one thread", ["Case", *OPENCV_FILTERS], rows)


def run(photo_file: Path, rounds: int) -> list[list[str]]:
    cv2.setNumThreads(1)
    photo = np.asarray(Image.open(photo_file).convert("RGB"))
    verdicts = standard_size(photo, 3 * rounds)
    other_sizes(photo, 3 * rounds)
    return verdicts

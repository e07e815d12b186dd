"""The resize kernel beside its peers on one thread, with no decoding."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import peers
import resize_calls
from common import (
    OPENCV_FILTERS,
    PILLOW_FILTERS,
    Pixels,
    Report,
    Size,
    check_agreement,
    cpu_variants,
    median_seconds,
    print_table,
    verdict,
)
from PIL import Image
from resize_calls import FIR_FILTERS, Job, Resize

PEERS = {
    "OpenCV": resize_calls.opencv,
    "Pillow": resize_calls.pillow,
    "Pillow-SIMD": resize_calls.pillow,
    "fast_image_resize": resize_calls.fast_image_resize,
}
PILLOW_PEERS = ("Pillow", "Pillow-SIMD", "fast_image_resize")


class Case(NamedTuple):
    name: str
    sources: list[Pixels]
    size: Size
    gray: bool


def make_case(picture: Pixels, source: Size, size: Size) -> Case:
    gray = picture.ndim == 2
    name = "{} {}x{} to {}x{}".format("gray" if gray else "RGB", *source, *size)
    return Case(name, [cv2.resize(picture, source)], size, gray)


def tolerance(peer: str, filter_name: str) -> tuple[int, float]:
    """The levels by which a peer may differ from us, and the share of pixels that may by more."""
    if peer in ("OpenCV", "Pillow"):
        return int(filter_name == "cubic"), 0
    # These have shorter weights, and may clip between the passes or break ties another way.
    return 2, 0.01


def call_each(resizes: Sequence[Resize]) -> None:
    for resize in resizes:
        resize.call()


def measure(
    case: Case, filter_name: str, peer: str, rounds: int, schedules: Sequence[str] = ("simd",)
) -> dict[str, float]:
    """Seconds an image, for the peer and each schedule."""
    jobs = [Job(source, case.size, filter_name, case.gray) for source in case.sources]
    resizes = {peer: [PEERS[peer](job) for job in jobs]}
    expected = [resize.pixels(resize.call()) for resize in resizes[peer]]
    label = f"{peer}, {filter_name}, {case.name}"
    for schedule in schedules:
        resizes[schedule] = [resize_calls.calotype(schedule, job) for job in jobs]
        for ours, theirs in zip(resizes[schedule], expected, strict=True):
            check_agreement(ours.pixels(ours.call()), theirs, label, *tolerance(peer, filter_name))
    candidates: dict[str, Callable[[], object]] = {
        name: partial(call_each, each) for name, each in resizes.items()
    }
    # About 20 ms a turn for the slowest, and several calls, so that the caches are each one's own.
    slowest = max(median_seconds(candidates, 1).values())
    calls = max(4 // len(jobs), 1, int(0.02 / slowest))
    seconds = median_seconds(candidates, rounds, calls)
    return {name: value / len(jobs) for name, value in seconds.items()}


def mean_verdict(target: str, least: float, ratios: Mapping[str, float]) -> list[str]:
    mean = statistics.geometric_mean(ratios.values())
    return verdict(f"{target}, geometric mean", f"{mean:.2f}x", mean >= least)


def opencv_filters(gray: Pixels, rgb: Pixels, rounds: int, report: Report) -> None:
    sizes = [
        ((1024, 768), (512, 512)),
        ((1023, 681), (299, 299)),
        ((1024, 1024), (512, 512)),
        ((4032, 3024), (224, 224)),
        ((320, 240), (1280, 960)),
        ((64, 64), (28, 28)),
    ]
    cases = [make_case(picture, *pair) for picture in (gray, rgb) for pair in sizes]
    changing = [cv2.resize(gray, (1024, 700 + k)) for k in range(20)]
    cases += [
        make_case(rgb, (1024, 768), (224, 224)),
        Case("gray, a new size each call, to 512x512", changing, (512, 512), True),
        Case("RGB 1024x768 to gray 512x512", [cv2.resize(rgb, (1024, 768))], (512, 512), True),
    ]
    rows = []
    by_output: dict[str, dict[str, float]] = {"gray": {}, "RGB": {}}
    for case in cases:
        row = [case.name]
        for name in OPENCV_FILTERS:
            seconds = measure(case, name, "OpenCV", rounds)
            ratio = seconds["OpenCV"] / seconds["simd"]
            by_output["gray" if case.gray else "RGB"][f"{name}, {case.name}"] = ratio
            row.append(f"{ratio:.2f}x")
        rows.append(row)
    print_table("Resize on one thread: OpenCV's time over ours", ["Case", *OPENCV_FILTERS], rows)
    ratios = by_output["gray"] | by_output["RGB"]
    report.at_least("Resize: none slower than OpenCV", 1, ratios)
    report.verdicts.append(mean_verdict("Resize: 2x OpenCV", 2, ratios))
    for output, some in by_output.items():
        mean = statistics.geometric_mean(some.values())
        report.headline(f"Resize, OpenCV's filters, {output} (mean)", {"OpenCV": mean})


def pillow_filters(gray: Pixels, rgb: Pixels, rounds: int, report: Report) -> None:
    sizes = [((1024, 768), (512, 512)), ((1023, 681), (299, 299))]
    cases = [make_case(picture, *pair) for picture in (gray, rgb) for pair in sizes]
    # By peer, and then by filter and case.
    ratios: dict[str, dict[str, float]] = {peer: {} for peer in PILLOW_PEERS}
    for peer in filter(peers.present, PILLOW_PEERS):
        # Both sides run in the worker, which is the only place that has Pillow-SIMD.
        with peers.start_workers(1, [peer]) as worker:
            for name in FIR_FILTERS if peer == "fast_image_resize" else PILLOW_FILTERS:
                for case in cases:
                    seconds = worker.submit(measure, case, name, peer, rounds).result()
                    ratios[peer][f"{name}, {case.name}"] = seconds[peer] / seconds["simd"]

    def cell(key: str) -> str:
        return " / ".join(f"{each[key]:.2f}" if key in each else "-" for each in ratios.values())

    print_table(
        f"Resize on one thread: the time of {' / '.join(PILLOW_PEERS)} over ours",
        ["Filter", *(case.name for case in cases)],
        [[name, *(cell(f"{name}, {case.name}") for case in cases)] for name in PILLOW_FILTERS],
    )
    report.verdicts.append(mean_verdict("Resize: 5x Pillow", 5, ratios["Pillow"]))
    report.at_least("Resize: 5x Pillow, each filter", 5, ratios["Pillow"])
    for peer in PILLOW_PEERS[1:]:
        report.at_least(f"Resize: none slower than {peer}", 1, ratios[peer])
    for output, is_gray in (("gray", True), ("RGB", False)):
        # Only the filters that all have, so that the peers' means can be compared.
        keys = [f"{name}, {c.name}" for name in FIR_FILTERS for c in cases if c.gray == is_gray]
        means = {
            peer: statistics.geometric_mean(each[key] for key in keys)
            for peer, each in ratios.items()
            if each
        }
        report.headline(f"Resize, Pillow's filters, {output} (mean)", means)


def each_schedule(gray: Pixels, rounds: int) -> None:
    isas = dict.fromkeys(variant["isa"] for variant in cpu_variants())
    schedules = ["scalar", *(f"simd.{isa}" for isa in isas), "parallel"]
    case = make_case(gray, (1024, 768), (512, 512))
    rows = []
    for name in (*OPENCV_FILTERS, *PILLOW_FILTERS):
        peer = "OpenCV" if name in OPENCV_FILTERS else "Pillow"
        seconds = measure(case, name, peer, rounds, schedules)
        rows.append([name, *(f"{value * 1e6:.0f}" for value in seconds.values())])
    print_table(
        f"Each schedule, {case.name}, in microseconds (one thread but for `parallel`)",
        ["Filter", "OpenCV or Pillow", *schedules],
        rows,
    )


def run(photo: Path, rounds: int, report: Report) -> None:
    cv2.setNumThreads(1)
    rgb = np.asarray(Image.open(photo).convert("RGB"))
    gray = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    opencv_filters(gray, rgb, 3 * rounds, report)
    pillow_filters(gray, rgb, 3 * rounds, report)
    each_schedule(gray, 3 * rounds)

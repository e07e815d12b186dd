"""The resize kernel beside its peers on one thread, with no decoding."""

import ctypes
import math
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import baked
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
from resize_calls import FIR_FILTERS, PIC_SCALE_FILTERS, Job, Resize

PEERS = {
    "OpenCV": resize_calls.opencv,
    "Pillow": resize_calls.pillow,
    "Pillow-SIMD": resize_calls.pillow,
    "fast_image_resize": resize_calls.fast_image_resize,
    "pic-scale": resize_calls.pic_scale,
}
# Those of Pillow's filters that each has.
PILLOW_PEERS = {
    "Pillow": list(PILLOW_FILTERS),
    "Pillow-SIMD": list(PILLOW_FILTERS),
    "fast_image_resize": list(FIR_FILTERS),
    "pic-scale": list(PIC_SCALE_FILTERS),
}
TYPES = ("uint8", "uint16", "float32")
#: A peer's time over ours, by the case's name.
Ratios = dict[str, float]


class Case(NamedTuple):
    source: Size
    size: Size
    channels: int = 1
    dtype: str = "uint8"

    def __str__(self) -> str:
        return "{}x{}x{} {} to {}x{}".format(*self.source, self.channels, self.dtype, *self.size)

    def least_step(self) -> float:
        return min(self.source[0] / self.size[0], self.source[1] / self.size[1])

    def picture_from(self, photo: Pixels) -> Pixels:
        colors = cv2.resize(photo, self.source)[..., [1, 0, 2, 1][: self.channels]]
        picture = np.ascontiguousarray(colors[..., 0] if self.channels == 1 else colors)
        scale = {"uint8": 1, "uint16": 257, "float32": 1 / 255}[self.dtype]
        return np.asarray(picture * np.array(scale, self.dtype))


def spread_of_sizes(seed: int, count: int) -> list[tuple[Size, Size]]:
    """The larger side of each pair is from its own part of the range from thumbnails to 12
    megapixels. Of every five, three shrink by up to 16, one grows by up to 4, and one halves."""
    random = np.random.default_rng(seed)
    pairs = []
    for part, kind in enumerate(random.permutation(count) % 5):
        area = 64**2 * (12e6 / 64**2) ** ((part + random.random()) / count)
        aspect = random.uniform(0.7, 1.8)
        large = round(math.sqrt(area * aspect) / 2) * 2, round(math.sqrt(area / aspect) / 2) * 2
        factor = 2 if kind == 4 else 1.05 * (4 if kind == 3 else 16) ** random.random()
        stretch = 1 if kind == 4 else random.uniform(0.85, 1)
        small = max(round(large[0] / factor), 16), max(round(large[1] / factor * stretch), 16)
        pairs.append((small, large) if kind == 3 else (large, small))
    return pairs


def tolerance(peer: str, job: Job) -> tuple[float, float]:
    """By how much a peer may differ from us, and the share of samples that may by more."""
    is_portrait = job.source.shape[0] > job.source.shape[1]
    if peer == "Pillow" and not is_portrait:
        return 0, 0
    if peer != "OpenCV":
        # Pillow 13 takes the passes in another order for some portraits.
        # The others have shorter weights, may clip between the passes, and break ties another way.
        is_rough = peer == "pic-scale" or job.filter in ("pil-nearest", "pil-box")
        return 2, 0.25 if is_rough else 0.02
    if job.source.dtype != np.uint8:
        # Intel's IPP places its samples more exactly than the rest of OpenCV, which we follow.
        return 5e-4 * (65535 if job.source.dtype == np.uint16 else 1), 0
    return int(job.filter == "cubic" or job.channels == 2), 0


def call_each(resizes: Sequence[Resize]) -> None:
    for resize in resizes:
        resize.call()


def timed(candidates: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Several calls a turn, so that the caches are each one's own. Threads need more, to wake."""
    slowest = max(median_seconds(candidates, 1).values())
    turn = 0.1 if "parallel" in candidates else 0.003
    return median_seconds(candidates, rounds, max(int(turn / slowest), 1))


def measure(
    job: Job, peer: str, rounds: int, schedules: Sequence[str] = ("simd",)
) -> dict[str, float]:
    """Seconds for the peer and each schedule."""
    resizes = {peer: PEERS[peer](job)}
    expected = resizes[peer].pixels(resizes[peer].call())
    label = f"{peer}, {job.filter}, {job.source.shape} {job.source.dtype} to {job.size}"
    for schedule in schedules:
        ours = resizes[schedule] = resize_calls.calotype(schedule, job)
        check_agreement(ours.pixels(ours.call()), expected, label, *tolerance(peer, job))
    return timed({name: resize.call for name, resize in resizes.items()}, rounds)


def ratios_to(
    peer: str, filters: Iterable[str], cases: Iterable[Case], photo: Pixels, rounds: int
) -> dict[str, Ratios]:
    """By filter."""
    ratios: dict[str, Ratios] = {name: {} for name in filters}
    for case in cases:
        picture = case.picture_from(photo)
        for name, of_filter in ratios.items():
            # Short of a halving, pic-scale's triangle has other taps than Pillow's.
            if (peer, name) == ("pic-scale", "pil-bilinear") and case.least_step() < 2:
                continue
            seconds = measure(Job(picture, case.size, name), peer, rounds)
            of_filter[f"{name}, {case}"] = seconds[peer] / seconds["simd"]
    return ratios


def mean_and_worst(ratios: Ratios | None) -> str:
    if not ratios:
        return "-"
    return f"{statistics.geometric_mean(ratios.values()):.2f} ({min(ratios.values()):.2f})"


def joined(parts: Iterable[Ratios]) -> Ratios:
    return {case: ratio for part in parts for case, ratio in part.items()}


def print_losses(peer: str, ratios: Ratios, least: float) -> None:
    losses = sorted((ratio, case) for case, ratio in ratios.items() if ratio < least)
    print(f"\n{len(losses)} of {len(ratios)} cases are under {least}x {peer}.")
    for ratio, case in losses[:12]:
        print(f"- {ratio:.2f}x: {case}")


def opencv_filters(photo: Pixels, rounds: int, report: Report) -> None:
    ratios = {}
    thumbnails = set()
    for seed, (dtype, channels) in enumerate((t, c) for t in TYPES for c in range(1, 5)):
        cases = [Case(*sizes, channels, dtype) for sizes in spread_of_sizes(seed, 10)]
        ratios[dtype, channels] = ratios_to("OpenCV", OPENCV_FILTERS, cases, photo, rounds)
        thumbnails |= {str(case) for case in cases if min(case.size) < 64}
    print_table(
        "Resize on one thread: OpenCV's time over ours, as the geometric mean (and the worst case)",
        ["Type", "Channels", *OPENCV_FILTERS],
        [[*map(str, kind), *map(mean_and_worst, row.values())] for kind, row in ratios.items()],
    )
    every = joined(part for row in ratios.values() for part in row.values())
    print_losses("OpenCV", every, 0.95)
    larger = {case: ratio for case, ratio in every.items() if case.split(", ")[1] not in thumbnails}
    print("\nWith outputs of 64 pixels a side or more:", end="")
    print_losses("OpenCV", larger, 0.95)
    report.at_least("Resize to 64 pixels a side or more: none under 0.95x OpenCV", 0.95, larger)
    for dtype in TYPES:
        counted = {
            case: ratio for case, ratio in every.items() if dtype in case and "lanczos4" not in case
        }
        mean = statistics.geometric_mean(counted.values())
        print(f"\n{dtype} without lanczos4: {mean_and_worst(counted)}")
        report.headline(f"Resize, OpenCV's filters, {dtype} (mean)", {"OpenCV": mean})
        if dtype == "uint8":
            target = "Resize of bytes, without lanczos4: 2.7x OpenCV on the geometric mean"
            report.verdicts.append(verdict(target, f"{mean:.2f}x", mean >= 2.7))


def pillow_filters(photo: Pixels, rounds: int, report: Report) -> None:
    # By peer, channels and filter.
    ratios: dict[str, dict[int, dict[str, Ratios]]] = {}
    for peer in filter(peers.present, PILLOW_PEERS):
        filters = PILLOW_PEERS[peer]
        ratios[peer] = {}
        # Both sides run in the worker, which is the only place that has Pillow-SIMD.
        with peers.start_workers(1, [peer]) as worker:
            for channels in (1, 3, 4):
                cases = [Case(*sizes, channels) for sizes in spread_of_sizes(100 + channels, 10)]
                work = worker.submit(ratios_to, peer, filters, cases, photo, rounds)
                ratios[peer][channels] = work.result()
    print_table(
        "Bytes on one thread: the peer's time over ours, as the mean (and the worst case)",
        ["Peer", "Channels", *PILLOW_FILTERS],
        [
            [peer, str(channels), *(mean_and_worst(row.get(name)) for name in PILLOW_FILTERS)]
            for peer, rows in ratios.items()
            for channels, row in rows.items()
        ],
    )
    means = {}
    for peer, rows in ratios.items():
        every = joined(part for row in rows.values() for part in row.values())
        print_losses(peer, every, 1)
        report.at_least(f"Resize: none slower than {peer}", 1, every)
        # Only the filters that all have, so that the peers' means can be compared.
        shared = joined(row[name] for row in rows.values() for name in PIC_SCALE_FILTERS)
        means[peer] = statistics.geometric_mean(shared.values())
        print(f"\n{peer}, on the filters that all have: {mean_and_worst(shared)}")
    report.headline("Resize, Pillow's filters (mean)", means)


def new_shapes(photo: Pixels, rounds: int, report: Report) -> None:
    """Twenty crops, which is more shapes than Calotype keeps weights for, beside one crop."""
    ratios: dict[str, Ratios] = {name: {} for name in (*OPENCV_FILTERS, *PILLOW_FILTERS)}
    for source, size in spread_of_sizes(200, 10)[:8]:
        width, height = source[0] | 1, source[1]
        case = Case((width + 10, height + 10), size, 3)
        picture = case.picture_from(photo)
        for name, of_filter in ratios.items():
            crops = [picture[: height + 1 + k % 5 * 2, : width + k // 5 * 2] for k in range(20)]
            out = Job(picture, size, name).new_output()
            changing = [resize_calls.calotype("simd", Job(crop, size, name), out) for crop in crops]
            seconds = timed(
                {
                    "new": partial(call_each, changing),
                    "repeated": partial(call_each, [changing[12]] * 20),
                },
                rounds,
            )
            of_filter[f"{name}, {case}"] = seconds["repeated"] / seconds["new"]
    print_table(
        "Our rate with a new RGB shape on every call over that with one shape: mean (and worst)",
        list(ratios),
        [list(map(mean_and_worst, ratios.values()))],
    )
    report.at_least("Resize: a new shape at 0.9x a repeated one", 0.9, joined(ratios.values()))


def c_kit(photo: Pixels, library: Path, rounds: int, report: Report) -> None:
    """ctypes takes a microsecond longer over a call than Calotype's own module does."""
    kit = ctypes.CDLL(str(library))
    rows = []
    every: Ratios = {}
    for channels in (1, 3):
        sizes = [pair for pair in spread_of_sizes(300 + channels, 10) if min(pair[1]) >= 64]
        ratios: dict[str, Ratios] = {name: {} for name in (*OPENCV_FILTERS, *PILLOW_FILTERS)}
        for case in (Case(*pair, channels) for pair in sizes):
            picture = case.picture_from(photo)
            for name, of_filter in ratios.items():
                job = Job(picture, case.size, name)
                # One output for both, since its place in the caches counts.
                out = job.new_output()
                ours, theirs = (
                    resize_calls.calotype("simd", job, out),
                    resize_calls.c_kit(kit, job, out),
                )
                expected = ours.pixels(ours.call()).copy()
                out[...] = 0
                check_agreement(
                    theirs.pixels(theirs.call()), expected, f"The C kit, {name}, {case}"
                )
                seconds = timed({"library": ours.call, "kit": theirs.call}, rounds)
                of_filter[f"{name}, {case}"] = seconds["library"] / seconds["kit"]
        rows.append([str(channels), *map(mean_and_worst, ratios.values())])
        every |= joined(ratios.values())
    print_table(
        "The library's time over the C kit's, on bytes: mean (and worst)",
        ["Channels", *ratios],
        rows,
    )
    mean = statistics.geometric_mean(every.values())
    target = "The C kit's resize: 0.95x the library's on the geometric mean"
    report.verdicts.append(verdict(target, mean_and_worst(every), mean >= 0.95))


def each_schedule(photo: Pixels, rounds: int) -> None:
    isas = dict.fromkeys(variant["isa"] for variant in cpu_variants())
    schedules = ["scalar", *(f"simd.{isa}" for isa in isas), "parallel"]
    case = Case((1024, 768), (512, 512))
    rows = []
    for name in (*OPENCV_FILTERS, *PILLOW_FILTERS):
        peer = "OpenCV" if name in OPENCV_FILTERS else "Pillow"
        seconds = measure(Job(case.picture_from(photo), case.size, name), peer, rounds, schedules)
        rows.append([name, *(f"{value * 1e6:.0f}" for value in seconds.values())])
    print_table(
        f"Each schedule, {case}, in microseconds (one thread but for `parallel`)",
        ["Filter", "OpenCV or Pillow", *schedules],
        rows,
    )


def run(path: Path, work: Path, rounds: int, report: Report) -> None:
    cv2.setNumThreads(1)
    photo = np.asarray(Image.open(path).convert("RGB"))
    opencv_filters(photo, rounds, report)
    pillow_filters(photo, rounds, report)
    new_shapes(photo, rounds, report)
    c_kit(
        photo, baked.build_timer(work / "kit", "resize").with_name("libkit.so"), 3 * rounds, report
    )
    each_schedule(photo, 3 * rounds)

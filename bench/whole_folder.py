"""`calotype prep` beside every peer, from a folder of files to bytes on the disk."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import loaders
import peers
import photo_sets
from common import Report, print_table, verdict
from folder_race import Pools, Race

OURS = "Calotype"
LIBRARIES = "`--decoder library`"


class Work(NamedTuple):
    name: str
    photos: Sequence[Path]
    # Enough that our run takes half a second on two slow cores.
    files: int
    over_opencv: float
    ahead_of_all: bool = False
    side: int = 512
    gray: bool = True
    to_pngs: bool = False


def measure(work: Work, pools: Pools, folder: Path, rounds: int) -> tuple[dict[str, float], str]:
    """Everyone's seconds, and for PNGs a remark on their sizes."""
    options = ["--size", str(work.side), "--color", "gray" if work.gray else "rgb", "--no-exif"]
    ways = loaders.ways(work.side, work.gray, from_png=work.photos[0].suffix == ".png")
    ways = [way for way in ways if peers.present(way.peer)]
    if work.to_pngs:
        ways = [way for way in ways if way.peer == "OpenCV"]
    race = Race(pools, work.photos, work.files, folder, work.to_pngs)
    seconds = race.run({OURS: options, LIBRARIES: [*options, "--decoder", "library"]}, ways, rounds)
    return seconds, ", ".join(
        f"{name} {size / 1e3:.0f} kB" for name, size in race.bytes_a_file.items()
    )


def judge(work: Work, seconds: dict[str, float], report: Report) -> None:
    ratios = {name: value / seconds[OURS] for name, value in seconds.items() if name != OURS}
    over_libraries = ratios.pop(LIBRARIES)
    report.headline(work.name, ratios)
    over_opencv = ratios.pop("OpenCV")
    target, measured = f"{work.name}: {work.over_opencv}x OpenCV", f"{over_opencv:.2f}x"
    met = over_opencv >= work.over_opencv
    if work.ahead_of_all:
        fastest = min(ratios, key=ratios.__getitem__)
        target += ", and ahead of the rest"
        measured += f", and {ratios[fastest]:.2f}x {fastest}"
        met = met and ratios[fastest] > 1
    report.verdicts.append(verdict(target, measured, met))
    report.at_least(f"The same: 1.15x {LIBRARIES}", 1.15, {work.name: over_libraries})


def cell(seconds: dict[str, float], name: str) -> str:
    if name not in seconds:
        return "-"
    ratio = "" if name == OURS else f" ({seconds[name] / seconds[OURS]:.2f}x)"
    return f"{seconds[name]:.2f}{ratio}"


def run(
    photos: Sequence[Path],
    pngs: Sequence[Path],
    folder: Path,
    cores: int,
    rounds: int,
    report: Report,
) -> None:
    """Without `pngs`, they are made from the photos."""
    jpegs = photo_sets.jpegs(photos, folder / "jpegs")
    small = photo_sets.small_jpegs(photos, folder / "small")
    large = photo_sets.large_jpegs(photos, folder / "large")
    progressive = photo_sets.progressive_jpegs(photos, folder / "progressive")
    pngs = pngs or photo_sets.pngs(photos, folder / "made-pngs")
    works = [
        Work("JPEGs to 512x512 gray", jpegs, 520, 2.1, ahead_of_all=True),
        Work("Small 4:4:4 JPEGs to gray", small, 640, 2.0, ahead_of_all=True),
        Work("12-megapixel JPEGs to gray", large, 32, 1.4, ahead_of_all=True),
        Work("Progressive JPEGs to gray", progressive, 260, 1.5, ahead_of_all=True),
        Work("JPEGs to 224x224 RGB", jpegs, 340, 1.3, side=224, gray=False),
        Work("PNGs to gray", pngs, 130, 3.7),
        Work("JPEGs to gray PNGs", jpegs, 240, 1.0, to_pngs=True),
    ]
    with Pools(cores, (way.peer for way in loaders.ways(512, True, False))) as pools:
        results = [measure(work, pools, folder / "race", rounds) for work in works]
    for work, (seconds, _) in zip(works, results, strict=True):
        judge(work, seconds, report)
    print_table(
        f"Folders with `linear` on {cores} cores: seconds, and that time over Calotype's",
        ["", *(f"{work.name}, {work.files} files" for work in works)],
        [[name, *(cell(seconds, name) for seconds, _ in results)] for name in results[0][0]],
    )
    print(f"\nGray is 512x512. The average PNG written: {results[-1][1]}.")
    print("Pillow decodes for fast_image_resize, and OpenCV resizes gray for kornia-rs.")

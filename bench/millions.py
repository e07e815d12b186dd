"""The cost of 100,000 and 1,000,000 images. They are tiny, so only their number counts."""

import shutil
import subprocess
import sys
import tarfile
import time
import zipfile
from pathlib import Path
from typing import NamedTuple

from common import COMMAND, print_table, verdict

COUNTS = (100_000, 1_000_000)


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def cost_of(*command: str | Path) -> Cost:
    start = time.perf_counter()
    result = subprocess.run(["time", "-f", "%M", *command], check=True, capture_output=True)
    return Cost(time.perf_counter() - start, int(result.stderr) * 1024 / 1e6)


def write_sources(work: Path, count: int) -> None:
    with (
        open(work / "a.tar", "wb") as tar,
        zipfile.ZipFile(work / "a.zip", "w") as archive,
        open(work / "a.csv", "w") as table,
    ):
        table.write("image,label\n")
        for number in range(count):
            stem = f"n{number % 1000:08}_{number}"
            member = tarfile.TarInfo(f"n{number % 1000:08}/{stem}.pgm")
            data = b"P5 2 2 255\n" + number.to_bytes(4, "little")
            member.size = len(data)
            tar.write(member.tobuf(tarfile.USTAR_FORMAT) + data.ljust(512, b"\0"))
            archive.writestr(member.name, data)
            table.write(f"{stem},class {number % 997}\n")
        tar.write(bytes(1024))


def costs_at(work: Path, count: int) -> dict[str, Cost]:
    work.mkdir()
    write_sources(work, count)

    def prep(source: str, output: str, *options: str | Path) -> Cost:
        return cost_of(COMMAND, "prep", work / source, "-o", work / output, "--size=2", *options)

    def python(call: str, name: str) -> Cost:
        return cost_of(
            sys.executable, "-c", f"import sys, calotype as ct; {call}(sys.argv[1])", work / name
        )

    costs = {
        "`prep` of a tar": prep("a.tar", "a.npy"),
        "The same again": prep("a.tar", "a.npy"),
        "`prep` of a zip": prep("a.zip", "b.npy"),
        "`prep` with `--labels`": prep("a.tar", "c.npy", "--labels", work / "a.csv"),
        "`ct.Images` of the tar": python("ct.Images", "a.tar"),
        "`ct.Dataset`": python("ct.Dataset", "a.npy"),
    }
    shutil.rmtree(work)
    return costs


def run(work: Path) -> list[list[str]]:
    few, many = (costs_at(work / str(count), count) for count in COUNTS)
    print_table(
        "Many images: a whole process's time and peak memory",
        ["Work", *(f"{count:,}" for count in COUNTS)],
        [
            [
                name,
                *(
                    f"{each[name].seconds:.2f} s, {each[name].megabytes:.0f} MB"
                    for each in (few, many)
                ),
            ]
            for name in many
        ],
    )
    growth = max(many[name].seconds / few[name].seconds for name in many)
    peak = max(cost.megabytes for cost in many.values())
    first, again, opening = many["`prep` of a tar"], many["The same again"], many["`ct.Dataset`"]
    return [
        verdict(
            "A million members or labels: ten times the time of 100,000",
            f"{growth:.1f} times at most",
            growth <= 10,
        ),
        verdict("A million members or labels: under 300 MB", f"{peak:.0f} MB", peak < 300),
        verdict(
            "An unchanged rerun: no more memory than the first run",
            f"{again.megabytes:.0f} MB and {first.megabytes:.0f} MB",
            again.megabytes <= first.megabytes,
        ),
        verdict(
            "Opening a million rows: under 1 s and 100 MB",
            f"{opening.seconds:.2f} s, {opening.megabytes:.0f} MB",
            opening.seconds < 1 and opening.megabytes < 100,
        ),
    ]

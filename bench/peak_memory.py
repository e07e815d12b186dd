"""The peak memory of `calotype prep`, which should not grow with the number of files."""

import itertools
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from common import COMMAND, verdict
from photo_sets import make_folder


def run(photos: Sequence[Path], work: Path) -> list[list[str]]:
    files = make_folder(photos, work / "memory", 1000)
    output = work / "memory.npy"

    def peak_megabytes() -> float:
        # Through `time`: a child of this process would inherit its peak.
        command = ["time", "-f", "%M", str(COMMAND), "prep", str(work / "memory"), "--quiet"]
        result = subprocess.run([*command, "-o", str(output)], check=True, stderr=subprocess.PIPE)
        output.unlink()
        return int(result.stderr) * 1024 / 1e6

    few = peak_megabytes()
    for copy, file in itertools.product(range(9), files):
        os.link(file, file.with_name(f"{copy}-{file.name}"))
    many = peak_megabytes()
    measured = f"{few:.0f} MB for 1,000 files, {many:.0f} MB for 10,000"
    target = "Peak memory: under 150 MB, and within 10 MB for both"
    return [verdict(target, measured, max(few, many) < 150 and abs(many - few) < 10)]

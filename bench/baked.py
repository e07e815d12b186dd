"""Variants with constants baked in by scripts/generate, beside the general ones."""

import statistics
import subprocess
from pathlib import Path

from common import ROOT, print_table

# The kernel, the timer's arguments, and what is baked in.
CASES = (
    ("square", "square 4096", "length=4096"),
    ("square", "square 4096", "length=4096,unroll=8"),
    ("square", "square 4096", "vector_bytes=16"),
    ("average", "average 1000", "length=1000"),
    ("resize", "linear 1024 768 512 512", "filter=linear,source_size=1024x768,size=512"),
    ("resize", "pil-bicubic 640 480 224 224", "filter=pil-bicubic,source_size=640x480,size=224"),
    ("resize", "area 640 480 224 224", "filter=area,source_size=640x480,size=224"),
)


def build_timer(folder: Path, kernel: str, *options: str) -> Path:
    generated = folder / "kernels"
    generate = [ROOT / "scripts/generate", "--target=host", "-o", generated, f"--kernel={kernel}"]
    dtype = "--dtype=f32" if kernel == "square" else "--dtype=u8"
    configure = ["cmake", "-S", ROOT / "bench/baked_timer", "-B", folder, "-GNinja"]
    for command in (
        [*generate, dtype, "--schedule=simd", *options],
        [*configure, "-DCMAKE_BUILD_TYPE=Release", f"-DGENERATED={generated}"],
        ["cmake", "--build", folder],
    ):
        subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    return folder / "timer"


def run(work: Path, rounds: int) -> None:
    general = {kernel: build_timer(work / kernel, kernel) for kernel in {case[0] for case in CASES}}
    rows = []
    for number, (kernel, call, constants) in enumerate(CASES):
        timers = (
            general[kernel],
            build_timer(work / f"baked{number}", kernel, "--param", constants),
        )
        outputs = [
            subprocess.check_output([timer, *call.split()]).split()
            for _ in range(3 * rounds)
            for timer in timers
        ]
        if len({digest for _, digest in outputs}) > 1:
            raise SystemExit(f"{constants}: the results differ")
        plain, baked = (statistics.median(float(s) for s, _ in outputs[k::2]) for k in (0, 1))
        times = (f"{seconds * 1e6:.3g} µs" for seconds in (plain, baked))
        rows.append([call, f"`{constants}`", *times, f"{plain / baked:.2f}x"])
    print_table("Baked, on one thread", ["Call", "`--param`", "General", "Baked", "Speed-up"], rows)

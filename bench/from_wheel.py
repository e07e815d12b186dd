"""The wheel beside the checkout's build, each in processes of its own."""

import os
import statistics
import subprocess
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from common import ROOT, check_agreement, median_seconds, print_table, verdict
from photo_sets import MOST_MADE, make_folder, pictures, save

#: The options for Pillow's writer, and how many files take about half a second.
FORMATS: dict[str, tuple[dict[str, object], int]] = {
    "JPEG": ({"quality": 90}, 780),
    "PNG": ({}, 104),
    "WEBP": ({}, 104),
    "AVIF": ({"speed": 9}, 104),
    "TIFF": ({"compression": "tiff_lzw"}, 78),
}
#: Each has a set-up, and the work whose time it prints.
SCRIPTS = {
    "A `Loader` epoch": (
        "import calotype as ct; T = ct.transforms; "
        "loader = ct.Loader('JPEG', T.Compose([T.RandomResizedCrop(224), T.ToTensor()]))",
        "for batch in loader: pass",
    ),
    "1000 resizes to 224x224": (
        "import calotype as ct, glob; image = ct.decode(min(glob.glob('JPEG/*')))",
        "for _ in range(1000): ct.resize(image, (224, 224), 'pil-bilinear')",
    ),
    "100,000 squares of 4096 floats": (
        "import calotype as ct; x = np.ones(4096, np.float32)",
        "for _ in range(100_000): ct.square(x, out=x)",
    ),
    "`import calotype`, after NumPy": ("", "import calotype"),
}


def write_photos(photos: Sequence[Path], work: Path) -> None:
    for kind, (options, count) in FORMATS.items():
        sources = save(
            pictures(photos[:MOST_MADE]), work / f"{kind}-sources", f".{kind}", **options
        )
        make_folder(sources, work / kind, count)


def prepare(command: Path, kind: str, output: Path) -> None:
    output.unlink(missing_ok=True)
    options = ["--size", "224", "--color", "rgb", "--quiet"]
    subprocess.check_call([command, "prep", output.parent / kind, "-o", output, *options])


def seconds_of(script: tuple[str, str], packages: Path, work: Path) -> float:
    setup, timed = script
    code = f"import time, numpy as np\n{setup}\nstart = time.perf_counter()\n{timed}\n"
    code += "print(time.perf_counter() - start)"
    variables = os.environ | {"PYTHONPATH": str(packages), "PYTHONDONTWRITEBYTECODE": ""}
    return float(subprocess.check_output([sys.executable, "-c", code], cwd=work, env=variables))


def run(photos: Sequence[Path], work: Path, rounds: int) -> list[list[str]]:
    work /= "wheel"
    wheel = subprocess.check_output([ROOT / "scripts/wheel", work], text=True).strip()
    subprocess.check_call([sys.executable, "-m", "venv", "--without-pip", work / "env"])
    pip = [sys.executable, "-m", "pip", "--quiet", "--python", str(work / "env/bin/python")]
    subprocess.check_call([*pip, "install", "--no-deps", wheel])
    write_photos(photos, work)
    commands = {"checkout": ROOT / "build/bin/calotype", "wheel": work / "env/bin/calotype"}
    packages = {"checkout": ROOT / "build/python", "wheel": next(work.glob("env/lib/*/site-*"))}
    times = {}
    for kind, (_, count) in FORMATS.items():
        runs = {
            name: partial(prepare, each, kind, work / f"{name}.npy")
            for name, each in commands.items()
        }
        for each_run in runs.values():
            each_run()
        check_agreement(np.load(work / "wheel.npy"), np.load(work / "checkout.npy"), kind)
        times[f"`calotype prep`, {count} {kind} files"] = median_seconds(runs, 3 * rounds)
    for title, script in SCRIPTS.items():
        turns = [
            {name: seconds_of(script, folder, work) for name, folder in packages.items()}
            for _ in range(3 * rounds)
        ]
        times[title] = {name: statistics.median(turn[name] for turn in turns) for name in packages}
    rows = [
        [
            title,
            *(f"{each[name] * 1000:.0f} ms" for name in commands),
            f"{each['checkout'] / each['wheel']:.2f}x",
        ]
        for title, each in times.items()
    ]
    print_table("The wheel", ["Work", "Checkout", "Wheel", "Ratio"], rows)
    mean = statistics.geometric_mean(each["checkout"] / each["wheel"] for each in times.values())
    importing = times["`import calotype`, after NumPy"]["wheel"]
    return [
        verdict("The wheel is no slower than the checkout's build", f"{mean:.2f}x", mean >= 1),
        verdict("`import calotype`: under 50 ms", f"{importing * 1000:.0f} ms", importing < 0.05),
    ]

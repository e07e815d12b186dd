"""Which peers are installed, and worker processes that are ready to run them."""

import importlib
import multiprocessing
import os
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing.synchronize import Barrier
from typing import NamedTuple

from common import ROOT

ENVIRONMENT = ROOT / "build/peers"
# Pillow-SIMD replaces PIL, so only its own workers have this folder on their path.
SIMD_FOLDER = ENVIRONMENT / "pillow-simd"

# The module of each, and an expression for its version, in which `m` is that module.
PEERS = {
    "NumPy": ("numpy", "m.__version__"),
    "OpenCV": ("cv2", "m.__version__"),
    "Pillow": ("PIL.Image", "m.__version__"),
    "Numba": ("numba", "m.__version__"),
    "Pillow-SIMD": ("PIL.Image", "version('pillow-simd')"),
    "fast_image_resize": ("cykooz_resizer", "f\"(cykooz.resizer {version('cykooz.resizer')})\""),
    "pic-scale": ("pic_scale", "version('pic-scale')"),
    "kornia-rs": ("kornia_rs", "m.__version__"),
    "libvips": ("pyvips", "'.'.join(str(m.version(part)) for part in range(3))"),
    "DALI": ("nvidia.dali", "m.__version__"),
    "SPDL": ("spdl.io", "version('spdl')"),
    "TurboLoader": ("turboloader", "version('turboloader')"),
    "webdataset": ("webdataset", "version('webdataset')"),
    "timm": ("timm", "m.__version__"),
    "Lightning": ("lightning", "m.__version__"),
    "Accelerate": ("accelerate", "m.__version__"),
    "datasets": ("datasets", "m.__version__"),
    "torchvision": (
        "torchvision.transforms.v2",
        "f\"{version('torchvision')} (PyTorch {version('torch')})\"",
    ),
}


class Probe(NamedTuple):
    version: str = ""
    failure: str = ""


@cache
def probe(name: str) -> Probe:
    """In another process, so that this one stays free of the peers' threads."""
    module, version = PEERS[name]
    path = [str(SIMD_FOLDER)] if name == "Pillow-SIMD" else []
    code = f"import sys; sys.path[:0] = {path!r}; from importlib.metadata import version; "
    code += f"import {module} as m; print({version})"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    if result.returncode == 0:
        return Probe(version=result.stdout.strip())
    # scripts/bench leaves pip's output there.
    log = ENVIRONMENT / f"failed-{name.lower()}.txt"
    lines = (log.read_text() if log.exists() else result.stderr).splitlines()
    errors = [line.strip() for line in lines if "error" in line.lower()]
    return Probe(failure=errors[-1] if errors else f"importing it ended with {result.returncode}")


def present(name: str) -> bool:
    return bool(probe(name).version)


def prepare_worker(modules: list[str], all_ready: Barrier) -> None:
    """The workers fill the cores, so each library keeps to one thread."""
    os.environ.update(OMP_NUM_THREADS="1", RAYON_NUM_THREADS="1", VIPS_CONCURRENCY="1")
    importlib.import_module("cv2").setNumThreads(1)
    for module in modules:
        importlib.import_module(module)
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(1)
    if "pyvips" in sys.modules:
        # Or it would answer a second round from memory.
        sys.modules["pyvips"].cache_set_max(0)
    all_ready.wait()


def start_workers(count: int, names: Iterable[str]) -> ProcessPoolExecutor:
    """Returns when each has imported these peers. With Pillow-SIMD among them, that is its PIL."""
    names = set(names)
    spawn = multiprocessing.get_context("spawn")
    modules = sorted(PEERS[name][0] for name in names)
    pool = ProcessPoolExecutor(count, spawn, prepare_worker, (modules, spawn.Barrier(count)))
    # A worker starts at a task that finds none idle, and takes the path of that moment.
    usual_path = sys.path.copy()
    if "Pillow-SIMD" in names:
        sys.path.insert(0, str(SIMD_FOLDER))
    try:
        places = [pool.submit(place_of_pillow) for _ in range(count)]
    finally:
        sys.path[:] = usual_path
    for place in places:
        if place.result().startswith(str(SIMD_FOLDER)) != ("Pillow-SIMD" in names):
            raise SystemExit(f"A worker has the wrong Pillow: {place.result()}")
    return pool


def place_of_pillow() -> str:
    return str(importlib.import_module("PIL").__file__)

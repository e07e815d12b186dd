"""Runs the command, and makes the files that the tests give it."""

import contextlib
import ctypes
import functools
import io
import json
import os
import shutil
import struct
import subprocess
import sys
import textwrap
import zlib
from pathlib import Path

import numpy as np
import PIL
import pytest
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
COMMAND = Path(os.environ.get("CALOTYPE_COMMAND", ROOT / "build/bin/calotype")).resolve()
SHARED = ROOT.parent / "shared/data"

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]

needs_shared = pytest.mark.skipif(
    not SHARED.is_dir() and "CALOTYPE_REQUIRE_SHARED" not in os.environ,
    reason="../shared/data is not there",
)
ISA_FLAGS = {
    "avx2": {"avx2", "fma", "bmi1", "bmi2"},
    "avx512": {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"},
}


def python(code, *, status=0, interpreter=sys.executable, timeout=120, **options):
    """Runs a script of its own, for what could crash or hang an interpreter."""
    script = write("script.py", textwrap.dedent(code).encode())
    result = subprocess.run(
        [interpreter, script], capture_output=True, text=True, timeout=timeout, **options
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


def calotype(*arguments, status=0, prefix=(), **options):
    result = subprocess.run(
        [*prefix, COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=120,
        **options,
    )
    assert result.returncode == status, result.stderr
    assert "Sanitizer" not in result.stderr
    assert "runtime error" not in result.stderr
    return result


def instruction_sets():
    """From the kernel's list, so that a fault in Calotype's own detection fails the tests."""
    if COMMAND.name.endswith("_emulated"):
        return ["baseline"]
    flags = set(Path("/proc/cpuinfo").read_text().split())
    return ["baseline", *(isa for isa, needed in ISA_FLAGS.items() if needed <= flags)]


@functools.cache
def runnable_schedules():
    missing = json.loads(calotype("list", "--json").stdout)["missing"]
    assert os.environ.get("CALOTYPE_REQUIRE") not in missing
    names = [f"{kind}.{isa}" for kind in ("simd", "parallel") for isa in instruction_sets()]
    names += [f"{kind}.baseline" for kind in ("scalar", "cuda", "opencl") if kind not in missing]
    return ["auto", *sorted(names)]


def preloading(source):
    """An environment that puts the functions of a C file here in place of the libraries' own."""
    if not shutil.which("cc"):
        pytest.skip(f"{source} needs a C compiler")
    library = Path(os.environ["XDG_CACHE_HOME"], source).with_suffix(".so")
    if not library.exists():
        command = ["cc", "-shared", "-fPIC", "-w", Path(__file__).with_name(source)]
        subprocess.check_call([*command, "-o", library, "-ldl"])
    sanitizer = os.getenv("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    return os.environ | {"LD_PRELOAD": str(library), "ASAN_OPTIONS": sanitizer}


def peak_megabytes(*arguments):
    if COMMAND.name.endswith("_emulated"):
        pytest.skip("qemu does not give pages back")
    # A child of this process would start out as large as this process.
    prefix = ["/usr/bin/time", "--format=%M"]
    return int(calotype(*arguments, prefix=prefix).stderr) / 1000


def prep(*arguments, **options):
    """Prepares out.npy in the working folder, reusing nothing; returns the array and its index."""
    if not Path("out.npy").is_symlink():
        Path("out.npy").unlink(missing_ok=True)
    calotype("prep", *arguments, "-o", "out.npy", **options)
    return np.load("out.npy"), json.loads(Path("out.index.json").read_bytes())


def as_numbered_in(index):
    """The option that gives a first run the class numbers that a dataset has come to have."""
    classes = json.loads(Path(index).read_bytes())["classes"]
    return ("--classes", ",".join(classes)) if classes else ()


def load(data, size, *arguments):
    """The pixels that the command makes of one file's bytes, by the rules of other libraries."""
    plain = ("--color", "gray", "--alpha", "drop") if "--preset" not in arguments else ()
    return prep(write("image", data), "--size", size, *plain, *arguments)[0][0]


def pillow_resize(image, size, resampling):
    """As Pillow 12.3 does it. Pillow 13 has the same two passes, but may swap their order."""
    width, height = image.size
    was_vertical_first = height > 100 * width and size[1] < height
    is_vertical_first = height - size[1] > max(0, 2 * (width - size[0]))
    if int(PIL.__version__.split(".")[0]) >= 13 and is_vertical_first != was_vertical_first:
        between = (width, size[1]) if was_vertical_first else (size[0], height)
        image = image.resize(between, resampling)
    return image.resize(size, resampling)


def write(path, data):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def tree(folder="."):
    """Every file below a folder with its bytes, and every folder."""
    return {
        str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None
        for path in Path(folder).rglob("*")
    }


def noise(width, height, *channels, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, *channels), np.uint8)


def encode(image, kind="PNG", **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, kind, **options)
    return file.getvalue()


def flat_png(value=0):
    return encode(np.full((4, 6), value, np.uint8))


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def raw_png(width, height, depth, color, rows, before=b"", after=b""):
    """A PNG from packed rows, with extra chunks before and after its pixels."""
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, color, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row for row in rows)))
    return b"\x89PNG\r\n\x1a\n" + header + before + pixels + after + chunk(b"IEND", b"")


def exif_block(orientation, order):
    fields = struct.pack(f"{order}HIHHHIHHI", 42, 8, 1, 0x112, 3, 1, orientation, 0, 0)
    return (b"II" if order == "<" else b"MM") + fields


def with_segment(jpeg, marker, data):
    return jpeg[:2] + struct.pack(">BBH", 0xFF, marker, len(data) + 2) + data + jpeg[2:]


def obey_permissions():
    """Takes from root the two capabilities that let it read anything."""
    drop_capability = 24
    for capability in (1, 2):
        ctypes.CDLL(None).prctl(drop_capability, capability, 0, 0, 0)


@contextlib.contextmanager
def ray_cluster(monkeypatch):
    """A real one, on loopback. Its GPU is only a number that Ray hands out."""
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    # Despite its name, this keeps any node on loopback.
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    # Without this file, Ray asks the clouds' metadata services where it is, even with reports off.
    config = write("home/ray_bootstrap_config.yaml", b"provider: {type: local}\n")
    monkeypatch.setenv("HOME", str(config.parent.resolve()))
    import ray

    ray.init(
        "local", num_cpus=2, num_gpus=1, include_dashboard=False, object_store_memory=200_000_000
    )
    try:
        assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
        yield ray
    finally:
        ray.shutdown()

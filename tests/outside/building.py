"""Generates kernels, builds projects outside the checkout, and calls the result."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
CMAKE = ROOT / ".venv/bin/cmake"


def run(*command, status=0, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed; scripts/test --ci installs it")


def generate(target, folder, *arguments, **options):
    return run(ROOT / "scripts/generate", "--target", target, "-o", folder, *arguments, **options)


def build(project, work, *settings):
    """Builds a copy of one of the projects here. Returns the folder with its programs."""
    source = shutil.copytree(Path(__file__).parent / project, work / project)
    ninja = f"-DCMAKE_MAKE_PROGRAM={CMAKE.with_name('ninja')}"
    run(CMAKE, "-S", source, "-B", work / "out", "-G", "Ninja", ninja, *settings)
    run(CMAKE, "--build", work / "out", "-j", "2")
    return work / "out"


def dtype_name(array):
    return f"{array.dtype.kind}{8 * array.itemsize}"


class Kernels:
    """Generated kernels in a C program. `triple` names a cross compiler."""

    def __init__(self, work, target, *arguments, triple=None, cpu=None):
        self.folder, self.emulator, self.schedule = work / "generated", [], "auto"
        settings = [f"-DGENERATED={self.folder}"]
        if triple:
            self.emulator = [f"qemu-{triple.split('-')[0]}", "-L", f"/usr/{triple}"]
            self.emulator += ["-cpu", cpu] if cpu else []
            need(f"{triple}-g++", self.emulator[0])
            settings += [f"-DCMAKE_C_COMPILER={triple}-gcc", f"-DCMAKE_CXX_COMPILER={triple}-g++"]
            # Without optimising, the compiler would never be tempted to fuse.
            settings += ["-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_CXX_FLAGS=-O2"]
        generate(target, self.folder, *arguments)
        self.programs = build("kernels", work, *settings)

    def example(self, status=0):
        return run(*self.emulator, self.programs / "example", self.schedule, status=status).stdout

    def call(self, shape, dtype, arguments, *inputs):
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        command = [*self.emulator, self.programs / "driver", self.schedule, size, *arguments]
        data = b"".join(each.tobytes() for each in inputs)
        result = subprocess.run(list(map(str, command)), input=data, capture_output=True)
        if result.returncode == 1:
            raise ValueError(result.stderr.decode())
        assert result.returncode == 0, result.stderr
        return np.frombuffer(result.stdout, dtype).reshape(shape)

    def square(self, x):
        return self.call(x.shape, x.dtype, ["square", dtype_name(x), x.size], x)

    def average(self, a, b):
        return self.call(a.shape, a.dtype, ["average", dtype_name(a), a.size], a, b)

    def gather(self, matrix, *indices):
        pairs, count = len(indices) - 1, len(indices[0])
        arguments = ["gather", dtype_name(matrix), count, *matrix.shape, pairs]
        shape = (count,) if pairs else (count, matrix.shape[1])
        return self.call(shape, matrix.dtype, arguments, *indices, matrix)

    def resize(self, image, size, name):
        channels = 3 if image.ndim == 3 else 1
        arguments = ["resize", name, channels, image.shape[1], image.shape[0], *size]
        return self.call(size[::-1], np.uint8, arguments, image)

    def resize_channels(self, image, size, name):
        height, width, channels = image.shape
        arguments = ["resize_channels", name, channels, width, height, *size]
        return self.call((*size[::-1], channels), np.uint8, arguments, image)

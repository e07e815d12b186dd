import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
from helpers import ROOT, encode, noise, python, slow, write

import calotype as ct

SYSTEM = ("libc.", "libm.", "libgcc_s.", "libstdc++.", "libz.", "libpthread.", "libdl.", "libmvec.")


@slow
def test_the_wheel_works_alone_in_a_clean_environment(monkeypatch):
    monkeypatch.delenv("PYTHONPATH")
    wheel = subprocess.check_output([ROOT / "scripts/wheel", "dist"], text=True).strip()
    assert f"calotype-{ct.__version__}-" in wheel
    assert {"calotype/_core.pyi", "calotype/py.typed"} <= set(zipfile.ZipFile(wheel).namelist())
    subprocess.check_call([sys.executable, "-m", "venv", "--without-pip", "clean"])
    pip = [sys.executable, "-m", "pip", "--python", "clean/bin/python"]
    subprocess.check_call([*pip, "install", "--quiet", "--no-compile", wheel])
    installed = subprocess.check_output([*pip, "freeze"], text=True).splitlines()
    assert [line[:5] for line in installed] == ["calot", "numpy"]

    for kind in ("JPEG", "PNG", "WEBP", "TIFF", "GIF"):
        write(f"in/{kind}/a", encode(noise(40, 30, 3), kind))
    alone = {"env": {"PATH": os.path.abspath("clean/bin")}}
    python("import calotype; calotype.prep('in', 'a.npy')", interpreter="python", **alone)
    subprocess.check_call(["calotype", "prep", "in", "-o", "b.npy", "--quiet"], **alone)
    subprocess.check_call(["python", "-m", "calotype", "info", "b.npy"], **alone)
    expected = ct.prep("in", "c.npy").images
    assert len(expected) == 5
    assert np.array_equal(np.load("a.npy"), expected)
    assert np.array_equal(np.load("b.npy"), expected)

    site = next(Path("clean").glob("lib/*/site-packages"))
    for binary in (*site.glob("calotype/_core*.so"), *site.glob("calotype*scripts/calotype")):
        for line in subprocess.check_output(["ldd", binary], text=True).splitlines():
            assert "=>" not in line or "calotype.libs" in line or line.strip().startswith(SYSTEM)


@slow
def test_pip_finds_all_that_a_build_from_source_needs(monkeypatch):
    monkeypatch.delenv("PYTHONPATH")
    # It configures in pip's own environment. The compiling would be the usual build's over again.
    settings = [
        "build.targets=edit_cache",
        "install.components=none",
        "build-dir=" + os.path.abspath("out"),
    ]
    options = [f"--config-settings={setting}" for setting in settings]
    subprocess.check_call([sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT, *options])
    cache = Path("out/CMakeCache.txt").read_text().splitlines()
    found = [line for line in cache if line.startswith(("Halide_DIR:", "nanobind_DIR:"))]
    assert ["pip-build-env" in line for line in found] == [True, True]

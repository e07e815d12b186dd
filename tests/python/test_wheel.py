import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, encode, noise, python, write

import calotype as ct

pytestmark = pytest.mark.packages

SYSTEM = ("libc.", "libm.", "libgcc_s.", "libstdc++.", "libz.", "libpthread.", "libdl.", "libmvec.")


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

    shutil.copy(ROOT / "examples/blur.cpp", ".")
    alone["env"] = {"PATH": f"{alone['env']['PATH']}:/usr/bin", "XDG_CACHE_HOME": os.getcwd()}
    comparing = ["calotype", "compare", "blur.cpp", "--param", "rows=0,8", "--schedule", "hand"]
    refused = subprocess.run(comparing, capture_output=True, text=True, **alone)
    assert "pip install 'calotype[halide]'" in refused.stderr
    subprocess.check_call([*pip, "install", "--quiet", "--no-compile", f"{wheel}[halide]"])
    assert "PARAMS rows=8" in subprocess.check_output(comparing, text=True, **alone)
    subprocess.check_call(["calotype", "apply", "blur.cpp", "in", "-o", "blurred"], **alone)
    generating = ["calotype", "generate", "blur.cpp", "--target", "aarch64-linux-gnu", "-o", "lib"]
    subprocess.check_call(generating, **alone)
    code = "import calotype; assert len(calotype.compare('blur.cpp', schedule='hand')) == 1"
    python(code, interpreter="python", **alone)

    site = next(Path("clean").glob("lib/*/site-packages"))
    for binary in (*site.glob("calotype/_core*.so"), *site.glob("calotype*scripts/calotype")):
        for line in subprocess.check_output(["ldd", binary], text=True).splitlines():
            assert "=>" not in line or "calotype.libs" in line or line.strip().startswith(SYSTEM)


def test_pip_installs_a_working_command_from_a_git_url(monkeypatch):
    monkeypatch.delenv("PYTHONPATH")
    monkeypatch.setenv("PATH", os.environ["PATH"].replace(f"{ROOT}/.venv/bin:", ""))
    subprocess.check_call([sys.executable, "-m", "venv", "--without-pip", "clean"])
    pip = [sys.executable, "-m", "pip", "--python", "clean/bin/python"]
    subprocess.check_call([*pip, "install", "--quiet", f"git+{ROOT.as_uri()}"])

    write("in/a.jpg", encode(noise(40, 30, 3), "JPEG"))
    alone = {"env": {"PATH": os.path.abspath("clean/bin")}}
    subprocess.check_call(["calotype", "prep", "in", "-o", "a.npy", "--quiet"], **alone)
    python("import calotype; calotype.prep('in', 'b.npy')", interpreter="python", **alone)
    expected = ct.prep("in", "c.npy").images
    assert np.array_equal(np.load("a.npy"), expected)
    assert np.array_equal(np.load("b.npy"), expected)

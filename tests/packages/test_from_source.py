"""pip builds Calotype from the source archive and from a git URL."""

import os
import re
import tarfile
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, encode, noise, python, write
from installing import built, empty_environment, pip, run

import calotype as ct

pytestmark = pytest.mark.packages


@pytest.fixture(autouse=True)
def without_the_checkout_s_tools(monkeypatch):
    monkeypatch.delenv("PYTHONPATH")
    monkeypatch.setenv("PATH", os.environ["PATH"].replace(f"{ROOT}/.venv/bin:", ""))


def test_the_source_archive_installs():
    clean = empty_environment()
    pip(clean, "install", built("--sdist"))
    write("in/a.jpg", encode(noise(40, 30, 3), "JPEG"))
    alone = {"env": {"PATH": str(clean / "bin")}}
    run("calotype", "prep", "in", "-o", "a.npy", **alone)
    python("import calotype; calotype.prep('in', 'b.npy')", interpreter="python", **alone)
    expected = ct.prep("in", "c.npy").images
    assert np.array_equal(np.load("a.npy"), expected)
    assert np.array_equal(np.load("b.npy"), expected)
    assert list(clean.glob("lib/*/site-packages/calotype_halide/kit/recipes.txt"))


def test_the_source_archive_holds_what_a_clone_does():
    """So the build above is also that of a git URL."""
    with tarfile.open(built("--sdist")) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    assert names - {"PKG-INFO"} == set(run("git", "-C", ROOT, "ls-files").stdout.splitlines())


def test_a_git_url_without_a_library_stops_with_the_line_that_installs_it():
    clean = empty_environment()
    hiding = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", "/usr/include/avif"]
    hiding += ["--tmpfs", "/usr/include/webp"]
    installing = [ROOT / ".venv/bin/pip", "--python", Path(clean, "bin/python"), "install"]
    refusal = run(*hiding, *installing, f"git+{ROOT.as_uri()}", status=1).stderr
    assert "sudo apt-get install libwebp-dev libavif-dev\n" in refusal
    assert "sudo dnf install libwebp-devel libavif-devel\n" in refusal
    assert "Building CXX" not in refusal


def test_an_old_libavif_stops_the_build_before_it_compiles():
    write("old/avif/avif.h", b"#define AVIF_VERSION_MAJOR 0\n#define AVIF_VERSION_MINOR 9\n")
    old = f"-DAVIF_INCLUDE_DIR={Path('old').absolute()}"
    refusal = run(ROOT / ".venv/bin/cmake", "-S", ROOT, "-B", "out", old, status=1).stderr
    assert re.search(r"needs libavif 0.11 or newer, and .* has 0.9\.", " ".join(refusal.split()))

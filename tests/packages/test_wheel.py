"""The wheels that scripts/wheel makes."""

import ctypes.util
import itertools
import os
import re
import shutil
import subprocess
import sys
import zipfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, calotype, encode, noise, python, write
from installing import (
    NEWEST_PYTHON,
    OLDEST_PYTHON,
    bare_system,
    built,
    conda_environment,
    empty_environment,
    glibc_2_28,
    pip,
    run,
)

import calotype as ct

pytestmark = pytest.mark.packages


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    """The wheel for this Python."""
    folder = tmp_path_factory.mktemp("unpacked")
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder, built())
    return folder


def write_each_format():
    for kind in ("JPEG", "PNG", "WEBP", "TIFF", "GIF", "AVIF"):
        write(f"in/from {kind}/a", encode(noise(40, 30, 3), kind))


def test_what_the_wheel_holds():
    assert re.fullmatch(rf"calotype-{ct.__version__}-.*-manylinux_2_28_x86_64.whl", built().name)
    assert built().stat().st_size < 30_000_000
    names = zipfile.ZipFile(built()).namelist()
    assert {"calotype/_core.pyi", "calotype/py.typed", "calotype_command/calotype"} <= set(names)
    bundled = re.findall(r"libs/libcalotype_([a-zA-Z]+)", " ".join(names))
    licences = " ".join(re.findall(r"dist-info/licenses/(\S+)", " ".join(names))).lower()
    owners = {"bz": "bzip2", "isal": "isa-l", "sharpyuv": "webp", "stand": "gcc", "z": "zlib"}
    assert {"jpeg", "png", "z", "dav"} <= set(bundled)
    assert not {"aom", "crypto", "sndfile", "xml"} & set(bundled)
    for name in (*bundled, "halide", "nanobind", "fmt", "cli11", "nlohmann"):
        assert owners.get(name, name).lower() in licences


def test_the_description_has_no_link_that_an_index_cannot_follow():
    wheel = zipfile.ZipFile(built())
    description = wheel.read(f"calotype-{ct.__version__}.dist-info/METADATA").decode()
    assert "Getting started (`docs/start.md`)" in description
    assert {link[:8] for link in re.findall(r"\]\((.*?)\)", description)} == {"https://"}


def test_the_command_names_the_pinned_libraries(unpacked):
    pins = (ROOT / "scripts/wheels/libraries-x86_64.txt").read_text()
    first, *libraries = run(unpacked / "calotype_command/calotype", "--version").stdout.splitlines()
    assert (first, len(libraries)) == (f"calotype {ct.__version__}", 8)
    for name, version in map(str.split, libraries):
        assert re.search(rf"^{name}.*={version}$", pins, re.M | re.I), name


def test_the_command_decodes_as_the_checkout_s_does(unpacked):
    files = "archives decoding label_tables other_formats outputs samples trailers wav"
    tests = [f"tests/command/test_{name}.py" for name in files.split()]
    variables = os.environ | {"CALOTYPE_COMMAND": str(unpacked / "calotype_command/calotype")}
    run(sys.executable, "-m", "pytest", "-q", "-n2", *tests, cwd=ROOT, env=variables)


def test_only_glibc_and_libgcc_come_from_the_system(unpacked):
    for binary in (*unpacked.glob("calotype/_core*.so"), unpacked / "calotype_command/calotype"):
        names = re.findall(r"lib(\S+?)\.so\S* =>", run("ldd", binary).stdout)
        system_s = {name for name in names if not name.startswith("calotype_")}
        assert {"c"} <= system_s <= {"c", "m", "dl", "rt", "pthread", "gcc_s"}


def test_no_bundled_symbol_has_a_name_that_another_library_could_have(unpacked):
    for library in unpacked.glob("calotype.libs/*"):
        symbols = re.findall(r" [^A] (\w+)", run("nm", "-D", "--defined-only", library).stdout)
        shared = {name for name in symbols if not name.startswith("calotype_")}
        assert shared <= {"_init", "_fini", "_end", "_edata", "__bss_start"}
        assert len(shared) < len(symbols)


@pytest.mark.parametrize(
    "order", list(itertools.permutations(["calotype", "cv2", "torchvision"])), ids=",".join
)
def test_other_copies_of_the_codecs_do_not_clash(unpacked, order):
    write_each_format()
    np.save("expected.npy", ct.load_batch(sorted(Path("in").glob("*/a")), size=32, color="rgb"))
    # torchvision imports Pillow. The system's copies, made global, would be the first to bind.
    system_s = [ctypes.util.find_library(name) for name in ("z", "jpeg", "png16", "webp", "tiff")]
    code = f"""
        import ctypes, pathlib
        for name in {system_s}:
            ctypes.CDLL(name, ctypes.RTLD_GLOBAL)
        import {", ".join(order)}, numpy as np, PIL.Image
        assert calotype.__file__.startswith({str(unpacked)!r})
        files = sorted(pathlib.Path("in").glob("*/a"))
        batch = calotype.load_batch(files, size=32, color="rgb")
        assert np.array_equal(batch, np.load("expected.npy"))
        for file in ("in/from JPEG/a", "in/from PNG/a", "in/from WEBP/a"):
            ours = calotype.decode(file)
            assert np.array_equal(ours, PIL.Image.open(file))
            assert np.array_equal(ours, cv2.imread(file)[..., ::-1])
            assert np.array_equal(ours, torchvision.io.decode_image(file).permute(1, 2, 0))
    """
    python(code, env=os.environ | {"PYTHONPATH": str(unpacked)})


def ship_the_winner(alone):
    """The guide's page, with its CMake project built for this machine and for AArch64."""
    page = (ROOT / "docs/guide/ship.md").read_text()
    code = defaultdict(str)
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page, re.M | re.S):
        code[language] += block
    shutil.copytree("in", "photos/class")
    search, *building = code["sh"].splitlines()
    run(*search.split(), **alone)
    assert python(code["python"], interpreter="python", **alone).stdout == code["text"]
    for line in building:
        run(*line.split(), **alone)
    Path("CMakeLists.txt").write_text(code["cmake"])
    Path("main.cpp").write_text(code["cpp"])
    arm = ["-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++"]
    c, y, x = np.indices((3, 480, 640))
    edged = np.pad((x * y + c) % 256, ((0, 0), (1, 1), (1, 1)), "edge")
    sums = np.lib.stride_tricks.sliding_window_view(edged, (3, 3), (1, 2)).sum((3, 4))
    for lib, flags, emulator in (("lib", [], []), ("lib-arm", arm, ["qemu-aarch64"])):
        flags = [*flags, f"-DLIB={Path(lib).resolve()}", "-DCMAKE_EXE_LINKER_FLAGS=-static"]
        run("cmake", "-B", f"{lib}-out", *flags)
        run("cmake", "--build", f"{lib}-out")
        printed = subprocess.check_output([*emulator, f"{lib}-out/mine"])
        assert printed == ((sums + 4) // 9).astype(np.uint8).tobytes()


def test_generators_work_with_the_halide_extra(monkeypatch):
    monkeypatch.delenv("PYTHONPATH")
    clean = empty_environment()
    pip(clean, "install", "--no-compile", built())
    assert [line[:5] for line in pip(clean, "freeze").stdout.splitlines()] == ["calot", "numpy"]
    alone = {"env": {"PATH": f"{clean}/bin:/usr/bin", "XDG_CACHE_HOME": os.getcwd()}}
    assert "pillow" in run("python", "-m", "calotype.examples", status=1, **alone).stderr
    write_each_format()
    comparing = ["calotype", "compare", "blur.cpp", "--param", "rows=0,8", "--schedule", "hand"]
    assert "pip install 'calotype[halide]'" in run(*comparing, status=1, **alone).stderr

    pip(clean, "install", "--no-compile", f"{built()}[halide]")
    assert "PARAMS rows=8" in run(*comparing, **alone).stdout
    run("python", "-m", "calotype", "apply", "blur.cpp", "in", "-o", "blurred", **alone)
    code = "import calotype; assert len(calotype.compare('blur.cpp', schedule='hand')) == 1"
    python(code, interpreter="python", **alone)

    ship_the_winner(alone)

    kernels = [
        "generate",
        "--target",
        "host",
        "--dtype",
        "u8",
        "--schedule",
        "simd",
        "--emit",
        "loops",
    ]
    assert "Compiling" in run("calotype", *kernels, "-o", "kit", **alone).stderr
    assert "Compiling" not in run("calotype", *kernels, "-o", "kit", **alone).stderr
    calotype(*kernels, "-o", "checkout_s")
    assert sorted(file.relative_to("kit") for file in Path("kit").rglob("*")) == sorted(
        file.relative_to("checkout_s") for file in Path("checkout_s").rglob("*")
    )
    run("cmake", "-S", "kit", "-B", "kit/out", "-G", "Ninja")
    run("cmake", "--build", "kit/out")
    run(*Path("kit/out").glob("*example"))


@pytest.mark.parametrize("version", [OLDEST_PYTHON, NEWEST_PYTHON])
def test_the_python_tests_and_the_tutorial_pass_on_a_bare_old_system(version, monkeypatch):
    monkeypatch.delenv("PYTHONPATH")
    wheel = built("--python", version)
    assert ("cp312-abi3" if version == NEWEST_PYTHON else "cp310-cp310") in wheel.name
    environment = conda_environment(
        Path("env"), f"python={version}", "pip", "libstdcxx", "bash", "coreutils"
    )
    tools = ["--only-binary=:all:", "-r", ROOT / "scripts/requirements/test.txt"]
    run(environment / "bin/python", "-m", "pip", "install", wheel, *tools)
    bare = bare_system(environment)
    assert (
        run(*bare, "python", "-c", "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))").stdout
        == "glibc 2.28\n"
    )
    assert not [
        file
        for name in ("*jpeg*", "*png*", "*-gcc", "cc")
        for file in environment.glob(f"*/{name}")
    ]
    tutorial = "tests/docs/test_examples.py::test_the_examples_run_and_print_what_is_shown"
    pages = [f"{tutorial}[docs/{page}.md]" for page in ("start", "guide/train", "guide/datasets")]
    print(run(*bare, "python", "-m", "pytest", "-q", "-n2", "tests/python", *pages).stdout)


def test_the_aarch64_wheel_prepares_and_loads_under_qemu():
    wheel = built("--arch", "aarch64", "--python", NEWEST_PYTHON)
    environment = conda_environment(Path("env"), "--platform", "linux-aarch64", "python=3.13")
    packages = Path("packages").absolute()
    platform = [
        "--platform",
        "manylinux_2_28_aarch64",
        "--python-version",
        "3.13",
        "--only-binary=:all:",
    ]
    run(sys.executable, "-m", "pip", "install", *platform, "--target", packages, wheel)
    write_each_format()
    code = """
        import platform, sys, numpy as np, calotype as ct
        from calotype import transforms as T
        ct.prep("in", f"{platform.machine()}.npy", size=32, color="rgb")
        augment = T.Compose([T.RandomResizedCrop(24), T.ColorJitter(0.4, 0.4, 0.4), T.ToTensor()])
        images, _ = next(iter(ct.Loader("in", augment, shuffle=True)))
        np.save(f"{platform.machine()}-batch.npy", images)
    """
    python(code)
    qemu = ["qemu-aarch64", "-L", glibc_2_28("aarch64"), "-E", f"LD_LIBRARY_PATH={environment}/lib"]
    run(*qemu, "-E", f"PYTHONPATH={packages}", environment / "bin/python", "script.py")
    options = ["-o", "command.npy", "--size", "32", "--color", "rgb"]
    run(*qemu, packages / "calotype_command/calotype", "prep", "in", *options)
    assert np.load("x86_64.npy").shape == (6, 32, 32, 3)
    for ours, expected in (
        ("aarch64", "x86_64"),
        ("command", "x86_64"),
        ("aarch64-batch", "x86_64-batch"),
    ):
        np.testing.assert_array_equal(np.load(f"{ours}.npy"), np.load(f"{expected}.npy"), ours)


def test_the_gpu_check_travels_to_another_python(tmp_path):
    archive = Path(run(ROOT / "scripts/gpu-check", tmp_path / "check.tar.gz").stdout.strip())
    assert archive.stat().st_size < 40 << 20
    run("tar", "xf", archive)
    environment = conda_environment(Path("other"), f"python={NEWEST_PYTHON}", "pip")
    run(environment / "bin/python", "-m", "pip", "install", "numpy")
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = [environment / "bin/python", "gpu-check/run.py", "--device", "opencl"]
    # That Python has no PyTorch, which fails the timings and nothing before them.
    run(*command, status=1, env=variables)
    report = Path("gpu-report.md").read_text()
    assert f"against the CPU\n\n{len(ct._core.gpu_launches('opencl'))} passed.\n" in report
    assert "No module named 'torch'" in report

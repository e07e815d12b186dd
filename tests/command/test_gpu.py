"""The command on a GPU, and the device code. Other files run their cases on every schedule too."""

import json
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, calotype, encode, noise, prep, tree, write
from PIL import Image

PTXAS = shutil.which("ptxas") or shutil.which("/usr/local/cuda/bin/ptxas")
NO_DEVICES = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "OCL_ICD_VENDORS": "/nonexistent"}


def listing(**options):
    return json.loads(calotype("list", "--json", **options).stdout)


@pytest.fixture(params=["cuda", "opencl"])
def gpu(request):
    if reason := listing()["missing"].get(request.param):
        assert os.environ.get("CALOTYPE_REQUIRE") != request.param, reason
        pytest.skip(reason)
    return request.param


def mixed_folder():
    """More than two batches, with every kind of entry."""
    random = np.random.default_rng(0)
    for k in range(80):
        image = noise(*random.integers(1, 150, 2), *[3] * (k % 2), seed=k)
        data = encode(image, "JPEG" if k % 3 else "PNG")
        write(f"in/{k % 4}/{k}.img", data[:-40] if k % 17 == 5 else data)


@pytest.mark.parametrize("name", ["linear", "area", "cubic", "pil-nearest", "pil-lanczos"])
def test_prep_stores_what_the_cpu_does(gpu, name):
    mixed_folder()
    options = ("in", "--size", "50x37", "--filter", name, "--luma", "opencv")
    expected, index = prep(*options, status=3)
    assert index["skipped"]
    for threads in (1, 3):
        actual, same_index = prep(*options, "--schedule", gpu, "--threads", threads, status=3)
        np.testing.assert_array_equal(actual, expected)
        assert same_index == index


def test_prep_reuses_earlier_rows_and_mends_damaged_ones(gpu):
    mixed_folder()
    options = ("in", "--size", 20, "--color", "rgb")
    prep(*options, status=3)
    np.load("out.npy", "r+")[40] ^= 1
    write("in/1/new.png", encode(noise(9, 9, 3)))
    result = calotype("prep", *options, "-o", "out.npy", "--schedule", gpu, "--json", status=3)
    assert json.loads(result.stdout)["decoded"] == 2
    np.testing.assert_array_equal(np.load("out.npy"), prep(*options, status=3)[0])


def test_prep_to_a_folder_and_strictly(gpu):
    mixed_folder()
    calotype("prep", "in", "-o", "cpu", "--size", 20, status=3)
    result = calotype(
        "prep", "in", "-o", "gpu", "--size", 20, "--schedule", gpu, "--json", status=3
    )
    assert json.loads(result.stdout)["schedule"] == gpu
    # ISA-L may compress the same pixels in two ways.
    pictures = [
        {path.relative_to(name): Image.open(path).tobytes() for path in Path(name).rglob("*.png")}
        for name in ("cpu", "gpu")
    ]
    assert pictures[0] == pictures[1] != {}
    calotype("prep", "in", "-o", "out.npy", "--schedule", gpu, "--strict", status=1)
    assert not Path("out.npy").exists()


def test_list_names_the_device(gpu):
    device = next(each for each in listing()["devices"] if each["device"] == f"{gpu}:0")
    assert device["memory_bytes"] > 0
    assert f"{gpu}:0: {device['name']}, " in calotype("list").stdout


def test_a_device_number_that_is_not_there(gpu):
    np.save("a.npy", [1])
    result = calotype("square", "a.npy", "--in-place", "--schedule", gpu, "--gpu", 99, status=1)
    assert f"{gpu}:99: the last" in result.stderr


def test_a_bad_index_reads_as_on_the_cpu(gpu):
    np.save("a.npy", [1, 2])
    arguments = ("gather", "a.npy", "a.npy", "-o", "out.npy")
    assert (
        calotype(*arguments, "--schedule", gpu, status=1).stderr
        == calotype(*arguments, status=1).stderr
    )


@pytest.mark.parametrize("kind", ["cuda", "opencl"])
def test_without_a_device_each_command_says_why_and_does_nothing(kind):
    reason = listing(env=NO_DEVICES)["missing"][kind]
    assert f"{kind}: {reason}\n" in calotype("list", env=NO_DEVICES).stdout
    np.save("a.npy", np.zeros(0, int))
    write("a.png", encode(noise(4, 4)))
    before = tree()
    for command in ("square a.npy", "gather a.npy a.npy", "average a.npy a.npy", "prep a.png"):
        arguments = (*command.split(), "-o", "out.npy", "--schedule", kind)
        message = calotype(*arguments, status=1, env=NO_DEVICES).stderr
        assert re.fullmatch(
            f"calotype: cannot run \\w+ on {kind}:0: {re.escape(reason)}\n", message
        )
    assert tree() == before


def ptx_of_each_variant():
    result = {}
    for variant in listing()["variants"]:
        if variant["schedule"] == "cuda":
            name = "_".join(filter(None, (variant[key] for key in ("kernel", "dtype", "method"))))
            path = ROOT / f"build/generators/calotype_{name}_cuda_baseline.device_code"
            result[name] = path.read_text().rstrip("\0")
    assert {name.split("_")[0] for name in result} >= {"gather", "square", "average", "resize"}
    return result


@pytest.mark.skipif(not PTXAS, reason="ptxas, of the CUDA toolkit, is not installed")
@pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])
def test_the_ptx_assembles_without_spills(architecture):
    def assemble(name, code):
        source = write(f"{name}.ptx", code.encode())
        command = [PTXAS, "-v", "-arch", architecture, source, "-o", f"{name}.cubin"]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        spills = re.findall(r"(\d+) bytes spill", report)
        assert set(spills) == {"0"}, name

    codes = ptx_of_each_variant()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(assemble, codes, codes.values()))


def test_the_ptx_keeps_the_cpus_arithmetic_and_loads_wide():
    for name, code in ptx_of_each_variant().items():
        assert "trap" not in code, name
        # randn, in tabulate, is promised only to rounding, and alpha mends its estimate.
        if not name.startswith(("tabulate", "alpha_u")):
            assert not re.search(r"\.ftz|\bfma\.|\bmad\.\S*f(32|64)", code), name
        if name.startswith(("square", "average", "copy")):
            assert re.search(r"ld\.global\S*\.(v4\.b32|v2\.b64)", code), name
            assert re.search(r"st\.global\S*\.(v4\.b32|v2\.b64)", code), name
        if name.endswith(("wide", "pillow")):
            assert "ld.shared" in code, name

"""The GPU check carries on after a failure. tests/packages rehearses the whole archive."""

import shutil
import subprocess
import sys
from pathlib import Path

from helpers import ROOT

VARIANTS = """
import os, pytest

@pytest.mark.parametrize("how", ["fine", "wrong", "crash", "last"])
@pytest.mark.parametrize("gpu", ["cpu", "opencl"])
def test_it(gpu, how):
    assert (gpu, how != "wrong") == ("opencl", True), "other pixels"
    if how == "crash":
        os.abort()
"""
TIMINGS = """
import atexit, os
atexit.register(os.abort)

def time_it(record_property):
    record_property("row", ["Square", "1", "2", "2.00x", ""])
"""
LISTING = """#!/bin/sh
echo '{"devices": [{"device": "opencl:0", "name": "A stand-in"}], "missing": {"cuda": "no driver"}}'
"""


def check(device):
    folder = shutil.copytree(ROOT / "bench/gpu_check", Path("check"), dirs_exist_ok=True)
    command = folder / "site/calotype_command/calotype"
    command.parent.mkdir(parents=True, exist_ok=True)
    command.write_text(LISTING)
    command.chmod(0o755)
    (folder / "version").write_text("1")
    (folder / "test_gpu_variants.py").write_text(VARIANTS)
    (folder / "timings.py").write_text(TIMINGS)
    (folder / "test_cuda_with_torch.py").write_text("import no_such_package")
    # The check asks for Python 3.12 on behalf of the wheel, which is not here.
    script = "import sys, run; run.LEAST_PYTHON = (3, 10); sys.exit(run.main())"
    arguments = ["--device", device, "--report", Path("report.md").absolute()]
    assert subprocess.call([sys.executable, "-c", script, *arguments], cwd=folder) == 1
    return Path("report.md").read_text()


def test_a_wrong_result_and_a_crash_are_reported_and_the_rest_still_runs():
    report = check("opencl")
    assert "2 passed, 1 failed, 1 crashed or hung." in report
    for words in ("other pixels", "Aborted", "| Square | 1 | 2 |", "no_such_package", "4 did not"):
        assert words in report


def test_a_missing_device_fails_at_once():
    assert "with nothing run. The check needs a cuda device: no driver" in check("cuda")

"""Builds the wheels, and installs them where the checkout cannot help."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

from helpers import ROOT, SHARED

WORK = ROOT / "build/wheel"
OLDEST_PYTHON, NEWEST_PYTHON = "3.10", "3.15"


def run(*command, status=0, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == status, result.stdout[-9000:] + result.stderr[-9000:]
    return result


@functools.cache
def built(*options):
    """The one file that scripts/wheel makes with these options."""
    (path,) = run(ROOT / "scripts/wheel", *options, WORK / "tested").stdout.splitlines()
    return Path(path)


def conda_environment(folder, *packages):
    script = f'source "{ROOT}/scripts/setup.sh"; need_conda_packages "$@"'
    run("bash", "-ec", script, "bash", folder.absolute(), *packages)
    return folder.absolute()


def pip(environment, *arguments, **options):
    return run(
        sys.executable, "-m", "pip", "--python", environment / "bin/python", *arguments, **options
    )


def empty_environment():
    run(sys.executable, "-m", "venv", "--without-pip", "clean")
    return Path("clean").absolute()


def glibc_2_28(arch):
    return WORK / f"compilers-{arch}/{arch}-conda-linux-gnu/sysroot"


def bare_system(environment):
    """A command's prefix, which shows it only glibc 2.28, `environment` and the project's tests."""
    libraries = Path("lib64").absolute()
    libraries.mkdir()
    # NumPy's wheel takes the last two from the system.
    others = [environment / f"lib/lib{name}" for name in ("gcc_s.so.1", "stdc++.so.6", "z.so.1")]
    for file in (*glibc_2_28("x86_64").glob("lib64/*.so*"), *others):
        if file.is_file():
            shutil.copy(file, libraries)
    prefix = ["bwrap", "--ro-bind", libraries, "/lib64", "--proc", "/proc", "--dev", "/dev"]
    prefix += ["--tmpfs", "/tmp", "--ro-bind", "/sys", "/sys", "--bind", environment, environment]
    prefix += ["--ro-bind", glibc_2_28("x86_64") / "usr/lib64/gconv", "/usr/lib64/gconv"]
    prefix += ["--symlink", environment / "bin", "/bin", "--symlink", "/bin", "/usr/bin"]
    visible = (
        "tests",
        "docs",
        "examples",
        "README.md",
        "CHANGELOG.md",
        "pyproject.toml",
        "scripts",
    )
    for path in (*(ROOT / name for name in (*visible, "python/calotype/_core.pyi")), SHARED):
        prefix += ["--ro-bind-try", path, path]
    variables = {"PATH": "/bin", "HOME": "/tmp", "CALOTYPE_COMMAND": environment / "bin/calotype"}
    prefix.append("--clearenv")
    for name, value in variables.items():
        prefix += ["--setenv", name, value]
    return [*map(os.fspath, prefix), "--chdir", ROOT]

"""Reading ahead of decoding, on storage that a preloaded library slows down."""

import os
import signal
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import pytest
from helpers import COMMAND, calotype, encode, noise, preloading, python, write
from loading import digest, loader_of

FILES = 200
LOADING = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parent)!r})
import calotype as ct
from loading import digest, loader_of
ct.set_threads(2)
"""


@pytest.fixture(autouse=True)
def _photos():
    for k in range(FILES):
        write(f"far/{k:03}.jpg", encode(noise(24, 20, 3, seed=k), "JPEG"))


def slowed(**variables):
    return preloading("slow_storage.c") | {"STORAGE_LOG": "log"} | variables


def waits(kind):
    """For each, how many were waiting."""
    lines = Path("log").read_text().splitlines() if Path("log").exists() else []
    return [int(line.split()[1]) for line in lines if line.startswith(kind)]


@pytest.mark.parametrize("arguments", ["", ", [lambda x: x, ct.transforms.ToTensor()], 16"])
def test_a_loader_keeps_many_reads_in_flight(arguments):
    code = f"{LOADING}print(digest(loader_of('far'{arguments}, shuffle=True, seed=1)))"
    assert python(code, env=slowed(SLOW=".jpg")).stdout == python(code).stdout
    assert max(waits("read")) > 4


def test_prep_does_too_and_reads_each_file_once():
    write("far/100.jpg", b"no picture")
    options = ("--size", "8", "--color", "rgb", "--threads", "2", "--allow-skips")
    calotype("prep", "far", "-o", "near.npy", *options)
    run = calotype("prep", "far", "-o", "far.npy", *options, env=slowed(SLOW=".jpg"))
    assert "100.jpg" in run.stderr
    assert Path("far.npy").read_bytes() == Path("near.npy").read_bytes()
    assert max(waits("read")) > 8
    # A few files are looked at first.
    assert FILES <= len(waits("open")) < FILES + 50


def test_an_archive_stays_open():
    with tarfile.open("far.tar", "w") as tar:
        tar.add("far")
    printed = python(f"{LOADING}print(digest(loader_of('far.tar')))", env=slowed(SLOW="far.tar"))
    assert printed.stdout.strip() == str(digest(loader_of("far.tar")))
    assert len(waits("open")) < 10


@pytest.mark.parametrize(
    ("program", "slow"), [("prep", ".jpg"), ("loader", ".jpg"), ("loader", "nothing")]
)
def test_ctrl_c_does_not_wait_for_a_stalled_read(program, slow):
    command = {
        "prep": [COMMAND, "prep", "far", "-o", "far.npy", "--size", "8", "--color", "rgb"],
        "loader": [sys.executable, "-c", f"{LOADING}digest(loader_of('far'))"],
    }[program]
    variables = slowed(SLOW=slow, STALLED="151.jpg")
    with subprocess.Popen(command, env=variables, stderr=subprocess.DEVNULL) as process:
        try:
            while not waits("stall") and process.poll() is None:
                time.sleep(0.02)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) in (130, -signal.SIGINT)
        finally:
            process.kill()


def test_large_files_after_small_ones_take_bounded_memory_and_no_descriptors():
    for k in range(100):
        path = f"far/large{k}.jpg"
        write(path, encode(noise(24, 20, 3), "JPEG"))
        os.truncate(path, (15 if k < 64 else 17) << 20)
    code = f"""{LOADING}
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
assert sum(len(batch[0]) for batch in loader_of("far", size=64, on_error="raise")) == {FILES + 100}
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    slow, fast = (
        int(python(code, env=preloading("slow_storage.c") | {"SLOW": each}).stdout)
        for each in (".jpg", "nothing")
    )
    assert slow < fast + 400_000

"""The interpreter never crashes or hangs."""

import ast
import itertools
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, encode, noise, python, write

import calotype as ct

WORK = """
import os, threading, time
import numpy as np, calotype as ct
ct.set_threads(2)
image = np.random.default_rng(0).integers(0, 256, (600, 700, 3), np.uint8)
def work():
    data = ct.Dataset("a.npy")
    results = [ct.resize(image, (300, 200)), ct.square(image), ct.load("in/0.jpg"), data[1][0]]
    return [each.tobytes() for each in [*results, *(x for x, _ in data.batches(4))]]
"""


@pytest.fixture
def dataset():
    for k in range(9):
        write(f"in/{k}.jpg", encode(noise(64, 48, 3, seed=k), "JPEG"))
    ct.prep("in", "a.npy")


def test_importing_starts_no_thread_and_loads_no_driver():
    python("""
        import os, sys, numpy
        threads, modules = os.listdir("/proc/self/task"), set(sys.modules)
        import calotype
        assert os.listdir("/proc/self/task") == threads
        heavy = {"torch", "torchvision", "ray", "PIL", "cv2", "pyarrow", "halide", "concurrent"}
        assert not heavy & (set(sys.modules) - modules)
        loaded = open("/proc/self/maps").read()
        assert not any(name in loaded for name in ("libcuda", "OpenCL", "Halide"))
    """)


def test_writing_the_examples_replaces_no_file():
    write("blur.cpp", b"mine")
    write("photos/a.jpg", b"mine")
    printed = subprocess.check_output([sys.executable, "-m", "calotype.examples"], text=True)
    assert "Wrote train.py" in printed
    assert Path("blur.cpp").read_bytes() == b"mine"
    assert os.listdir("photos") == ["a.jpg"]


def test_forks_while_other_threads_work(dataset):
    python(
        WORK
        + """
expected, wrong = work(), []
def again():
    while True:
        wrong.extend([1] * (work() != expected))
for _ in range(3):
    threading.Thread(target=again, daemon=True).start()
for _ in range(50):
    half_done = iter(ct.Dataset("a.npy").batches(4))
    next(half_done)
    if os.fork() == 0:
        os._exit(work() != expected or next(half_done)[0].tobytes() != expected[5])
    assert os.wait()[1] == 0
assert not wrong
"""
    )


def test_a_thread_works_on_after_the_main_one_has_ended(dataset):
    result = python("""
        import threading, calotype as ct
        def train():
            threading.main_thread().join()
            print(len(list(ct.prep("in", "b.npy", size=1000).batches(3))))
        threading.Thread(target=train).start()
    """)
    assert (result.stdout, result.stderr) == ("3\n", "")


def test_ending_while_daemon_threads_work(dataset):
    for calls in (
        'ct.resize(image, (300, 200)), ct.load("in/0.jpg")',
        "ct.square(image[0])",
        "ct.square([1.0]), ct.ones(2)[1].numpy()",
        "work()",
    ):
        result = python(
            WORK
            + f"""
def again():
    while True:
        {calls}
for _ in range(4):
    threading.Thread(target=again, daemon=True).start()
time.sleep(0.05)
"""
        )
        assert result.stderr == ""


def test_ctrl_c_stops_prep_and_the_next_call_resumes():
    photo = write("photo", encode(noise(900, 900, 3), "JPEG"))
    os.mkdir("in")
    for k in range(400):
        os.link(photo, f"in/{k}.jpg")
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-c", "import calotype; calotype.prep('in', 'a.npy', size=8, threads=1)"],
        stderr=terminal,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(terminal)
        shown = b""
        while b"s left" not in shown:
            shown += os.read(screen, 1000)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT
    os.close(screen)
    assert not Path("a.npy").exists()
    assert ct.prep("in", "a.npy", size=8).summary["reused"] > 0


def test_it_lives_beside_opencv_and_pillow_in_any_order(dataset):
    for order in itertools.permutations(["calotype", "cv2", "PIL.Image"]):
        python(f"""
            import {", ".join(order)}, numpy
            ours = calotype.load("in/0.jpg", (64, 48), color="rgb")
            assert (ours == cv2.imread("in/0.jpg")[..., ::-1]).all()
            assert (ours == numpy.asarray(PIL.Image.open("in/0.jpg"))).all()
        """)


def test_the_stubs_and_docstrings_cover_the_package():
    stubs = ast.parse((ROOT / "python/calotype/_core.pyi").read_text())

    def public(names):
        return {name for name in names if not name.startswith("_")}

    def declared(node):
        # An enum's members are assignments.
        names = [each.targets[0].id for each in node.body if isinstance(each, ast.Assign)]
        return public(names + [getattr(each, "name", "_") for each in node.body])

    assert declared(stubs) == public(vars(ct._core))
    for node in stubs.body:
        if isinstance(node, ast.ClassDef):
            assert declared(node) == public(vars(getattr(ct._core, node.name)))
    assert all(getattr(ct, name).__doc__ for name in ct.__all__)

"""However a run is stopped, the same command finishes it."""

import itertools
import json
import os
import random
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    COMMAND,
    as_numbered_in,
    calotype,
    encode,
    flat_png,
    noise,
    preloading,
    tree,
    write,
)

PREP = ["prep", "in", "--size", "8", "--allow-skips", "--json", "-o"]
WORK = Path("out/a.npy.partial")


@pytest.fixture
def stop_at():
    def run(step, *options, full=False):
        environment = preloading("failing_writes.c") | {"FAIL_AT": str(step)}
        environment |= {"FAIL_AS_FULL": "1"} if full else {}
        arguments = [COMMAND, *PREP, "out/a.npy", "--threads", "1", *options]
        return subprocess.run(arguments, env=environment, capture_output=True, timeout=60)

    return run


def write_photos(count):
    for k in range(count):
        write(f"in/{k % 2}/{k:02}.png", b"" if k == 2 else flat_png(k))


def first_run(*options):
    shutil.rmtree("fresh", ignore_errors=True)
    calotype(*PREP, "fresh/a.npy", *options)
    return tree("fresh")


def finish(expected):
    result = calotype(*PREP, "out/a.npy")
    assert tree("out") == expected
    return json.loads(result.stdout), result.stderr


def rows_journalled():
    return sum(path.read_bytes().count(b'"row_hash"') for path in WORK.glob("*.journal"))


@pytest.mark.parametrize("full", [False, True], ids=["killed", "full"])
@pytest.mark.parametrize("earlier", ["none", "fewer", "renamed", "other size"])
def test_a_stop_at_each_step_of_writing(stop_at, earlier, full):
    write_photos(5)
    os.mkdir("before")
    if earlier != "none":
        calotype(*PREP, "before/a.npy", "--size", 9 if earlier == "other size" else 8)
    if earlier == "renamed":
        os.rename("in/1", "in/2")
    else:
        write("in/0/01.png", flat_png(99))
    shutil.copytree("before", "whole")
    calotype(*PREP, "whole/a.npy")
    before, expected = tree("before"), tree("whole")
    assert expected["a.npy"] == first_run()["a.npy"]
    for step in itertools.count(1):
        shutil.rmtree("out", ignore_errors=True)
        shutil.copytree("before", "out")
        result = stop_at(step, full=full)
        if result.returncode == 0:
            break
        assert result.returncode == (1 if full else -signal.SIGKILL), result.stderr
        saved = rows_journalled()
        if full:
            assert b"No space left" in result.stderr
            assert tree("out").items() >= before.items()
        elif os.path.exists("out/a.npy"):
            shutil.copytree("out", "looked at")
            calotype("info", "looked at/a.npy")
            pair = {name: tree("looked at")[name] for name in expected}
            assert pair in (before, expected)
            shutil.rmtree("looked at")
        summary, messages = finish(expected)
        assert summary["reused"] >= saved
        assert "damaged" not in messages
    assert step > (4 if earlier == "renamed" else 15)


def test_stops_and_changes_in_turn_lose_no_row(stop_at):
    write_photos(30)
    assert stop_at(30).returncode < 0
    write("in/0/0.png", flat_png(99))
    assert stop_at(12).returncode < 0
    assert len(list(WORK.glob("*.rows"))) == 2
    saved = (WORK / "1.journal").read_bytes().count(b'"row_hash"')
    assert finish(first_run())[0]["reused"] == saved + 1 > 10


def test_another_recipe_is_not_resumed(stop_at):
    write_photos(30)
    stop_at(30, "--filter", "area")
    summary, messages = finish(first_run())
    assert summary["reused"] == 0
    assert "filter area is now linear" in messages


def test_a_journal_is_not_continued_under_another_pixel_limit(stop_at):
    write_photos(30)
    stop_at(20)
    write("in/1/99.png", encode(noise(40, 40)))
    stop_at(40, "--max-pixels", "100")
    heads = {path.name: path.read_bytes().split(b"\n")[0] for path in WORK.glob("*.journal")}
    assert {name: json.loads(head[17:])["max_pixels"] for name, head in heads.items()} == {
        "2.journal": 100
    }
    finish(first_run())


@pytest.mark.parametrize("name", ["1.journal", "1.rows"])
def test_damaged_work_never_gives_wrong_rows(stop_at, name):
    write_photos(30)
    expected = first_run()
    generator = random.Random(5)
    for trial in range(12):
        shutil.rmtree("out", ignore_errors=True)
        stop_at(40)
        data = (WORK / name).read_bytes()
        at = generator.randrange(130, len(data) - 130)
        flipped = data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :]
        write(WORK / name, flipped if trial % 2 else data[:at].rstrip(b"\n"))
        assert "damaged" in finish(expected)[1]


@pytest.fixture
def slow_photos():
    jpeg = encode(noise(700, 700), "JPEG")
    for k in range(150):
        write(f"in/{k % 3}/{k}.jpg", b"" if k % 40 == 7 else jpeg + bytes([k]))
        write(f"in/{k % 3}/{k}.png", flat_png(k))


def start(threads=3, **options):
    return subprocess.Popen(
        [COMMAND, *PREP, "out/a.npy", "--threads", str(threads)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **options,
    )


def start_and_pause(threads=3, at=20):
    """A run that stopped itself after its first rows. A signal from here could come too late."""
    process = start(threads, env=preloading("failing_writes.c") | {"PAUSE_AT": str(at)})
    assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
    return process


@pytest.mark.parametrize("seed", range(3))
def test_signals_at_random_moments(slow_photos, seed):
    expected = first_run()
    generator = random.Random(seed)
    for number in generator.sample([signal.SIGKILL] * 4 + [signal.SIGINT] * 2, 6):
        with start_and_pause(at=generator.randint(15, 40)) as process:
            process.send_signal(number)
            process.send_signal(signal.SIGCONT)
            assert process.wait(60) == -number
    summary, _ = finish(expected)
    assert summary["reused"] > 0


def test_a_second_run_waits_for_the_first(slow_photos):
    expected = first_run()
    with start_and_pause() as first, start() as second:
        waiting = second.stderr.readline()
        first.send_signal(signal.SIGCONT)
        assert b"waiting for another run" in waiting
        assert json.loads(second.communicate(timeout=60)[0])["up_to_date"]
    assert (first.returncode, second.returncode, tree("out")) == (0, 0, expected)


def test_a_run_whose_work_was_deleted_publishes_nothing(slow_photos):
    with start_and_pause() as process:
        shutil.rmtree(WORK)
        write(WORK / "1.rows", b"another run's")
        process.send_signal(signal.SIGCONT)
        assert b"was removed while" in process.communicate(timeout=60)[1]
    assert not os.path.exists("out/a.npy")


def test_files_that_vanish_midway_are_skipped(slow_photos):
    # Other threads could have read every file by then.
    with start_and_pause(threads=1) as process:
        shutil.rmtree("in/2")
        process.send_signal(signal.SIGCONT)
        output, messages = process.communicate(timeout=60)
    assert b"in/2/98.png: cannot open: No such file" in messages
    assert json.loads(output)["rows"] == len(np.load("out/a.npy")) < 200
    assert finish(first_run(*as_numbered_in("out/a.index.json")))[0]["decoded"] == 0

"""Labels never change in silence, work is not lost, and other people's files are kept."""

import fcntl
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import unicodedata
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

PREP = ["prep", "in", "--size", "8", "--json", "-o"]
WORK = Path("out/a.npy.partial")


def failing(**variables):
    return preloading("failing_system.c") | variables


def write_photos(count, folder="in"):
    for k in range(count):
        write(f"{folder}/{'cd'[k % 2]}/{k:04}.bmp", encode(noise(9, 7, seed=k), "BMP"))


def kill_at(step, *arguments):
    environment = preloading("failing_writes.c") | {"FAIL_AT": str(step)}
    command = [COMMAND, *PREP, "out/a.npy", "--threads", "1", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, timeout=60).returncode


def assert_as_a_fresh_run(*options):
    shutil.rmtree("fresh", ignore_errors=True)
    calotype(*PREP, "fresh/a.npy", *as_numbered_in("out/a.index.json"), *options)
    assert tree("out") == tree("fresh")


def test_info_checks_every_row():
    write_photos(9)
    calotype(*PREP, "a.npy")
    rows = np.load("a.npy", "r+")
    rows[4, 0, 0] ^= 1
    rows.flush()
    # As after damage to the disk, nothing shows that the array was written.
    shutil.copystat("a.index.json", "a.npy")
    assert "1 of 9 rows changed" in calotype("info", "a.npy", status=1).stderr
    assert json.loads(calotype(*PREP, "a.npy").stdout)["decoded"] == 1


def test_rows_without_a_label_get_a_warning_where_labels_were_likely_meant():
    write_photos(4)
    calotype(*PREP, "a.npy")
    assert calotype("prep", "in/c", "-o", "b.npy").stderr == ""
    for arguments in (["in/c", "in/d"], ["in/c", "--recipe", "a.npy"]):
        assert "no image has a label" in calotype("prep", *arguments, "-o", "c.npy").stderr


def test_unicodes_two_forms_name_one_file():
    composed, decomposed = (unicodedata.normalize(form, "in/café") for form in ("NFC", "NFD"))
    write(f"{decomposed}/a.png", flat_png())
    write("list.txt", f"{composed}/a.png".encode())
    calotype("prep", "--list", "list.txt", "-o", "a.npy")
    assert len(np.load("a.npy")) == 1


def test_hard_links_are_two_files_and_names_cannot_turn_the_terminal():
    os.link(write("a.png", flat_png()), "b.png")
    assert calotype("prep", "a.png", "b.png", "-o", "a.npy").stderr == ""
    message = calotype("info", write("\u202egnp.png", b""), status=1).stderr
    assert "gnp.png" in message
    assert "\u202e" not in message


@pytest.mark.parametrize("theirs", [b'{"mine": [1, 2]}', b"[1]", b"notes"])
def test_someone_elses_json_is_not_taken_for_an_index(theirs):
    write_photos(2)
    write("theirs.index.json", theirs)
    assert "did not write it" in calotype(*PREP, "theirs.npy", status=1).stderr
    assert Path("theirs.index.json").read_bytes() == theirs


def test_an_update_keeps_the_modes():
    write_photos(1001)
    calotype(*PREP, "a.npy")
    os.chmod("a.index.json", 0o600)
    write("in/c/new.png", flat_png())
    calotype(*PREP, "a.npy")
    assert [os.stat(f"a.index.{kind}").st_mode & 0o777 for kind in ("json", "cache")] == [0o600] * 2


def test_a_summary_that_cannot_be_written_is_a_failure():
    write_photos(2)
    with open("/dev/full", "w") as full:
        assert (
            subprocess.run(
                [COMMAND, *PREP, "a.npy"], stdout=full, stderr=subprocess.PIPE
            ).returncode
            == 1
        )


def test_few_descriptors_cost_no_row():
    write_photos(300)
    limit = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (12, 12))  # noqa: E731
    assert (
        json.loads(calotype(*PREP, "a.npy", "--threads", 32, preexec_fn=limit).stdout)["rows"]
        == 300
    )


@pytest.mark.parametrize("unreadable", ["/in/d/", "a.index.json", "a.npy"])
def test_an_io_error_fails_the_run_and_keeps_the_dataset(unreadable):
    write_photos(6)
    calotype(*PREP, "out/a.npy")
    before = tree("out")
    write("in/d/new.png", flat_png())
    result = calotype(*PREP, "out/a.npy", env=failing(UNREADABLE=unreadable), status=1)
    assert "Input/output error" in result.stderr
    assert tree("out").items() >= before.items()


def test_a_failed_last_rename_says_that_the_array_is_new():
    write_photos(3)
    calotype(*PREP, "out/a.npy")
    write_photos(4)
    result = calotype(*PREP, "out/a.npy", env=failing(UNRENAMABLE=".pending"), status=1)
    assert "has been replaced" in result.stderr
    calotype("info", "out/a.npy")
    assert json.loads(calotype(*PREP, "out/a.npy").stdout)["up_to_date"]
    assert_as_a_fresh_run()


@pytest.mark.parametrize("locks", ["local", "smb"])
def test_a_held_lock_is_waited_for_until_ctrl_c(locks):
    write_photos(3)
    with write(WORK / "lock", b"").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        command = [COMMAND, *PREP, "out/a.npy"]
        with subprocess.Popen(command, env=failing(LOCKS=locks), stderr=subprocess.PIPE) as run:
            assert b"waiting for another run" in run.stderr.readline()
            run.send_signal(signal.SIGINT)
            assert run.wait(30) == -signal.SIGINT
    assert os.listdir(WORK) == ["lock"]


def test_a_lock_on_the_outputs_folder_is_not_ours():
    write_photos(3)
    os.mkdir("out")
    calotype(*PREP, "out/a.npy", prefix=["flock", "out"])


def test_without_locks_an_attempt_is_copied_and_never_continued():
    write_photos(30)
    kill_at(30)
    # The attempt may be a living run's, which still has it open.
    os.link(WORK / "1.rows", "theirs")
    before = Path("theirs").read_bytes()
    assert json.loads(calotype(*PREP, "out/a.npy", env=failing(LOCKS="none")).stdout)["reused"] > 5
    assert Path("theirs").read_bytes() == before
    assert_as_a_fresh_run()


def test_an_attempt_goes_once_its_rows_are_copied():
    write_photos(60)
    for turn in range(5):
        write(f"in/c/!{9 - turn}.png", flat_png(turn))
        assert kill_at(40 + 15 * turn) == -signal.SIGKILL
        assert len(list(WORK.glob("*.rows"))) == 1
    assert json.loads(calotype(*PREP, "out/a.npy").stdout)["reused"] > 30
    assert_as_a_fresh_run()


def test_where_files_can_share_blocks_only_changed_rows_are_written():
    write_photos(40)
    calotype(*PREP, "out/a.npy")
    write("in/c/0010.bmp", flat_png())
    calotype(*PREP, "out/a.npy", env=failing(CLONES="writes.txt"))
    assert sorted(map(int, Path("writes.txt").read_text().split())) == [64, 128]
    assert_as_a_fresh_run()
    os.remove("in/d/0021.bmp")
    calotype(*PREP, "out/a.npy", env=failing(CLONES="writes.txt"))
    assert_as_a_fresh_run()


@pytest.mark.parametrize("seed", range(4))
def test_any_sequence_of_changes_and_kills_ends_as_a_fresh_run(seed):
    chance = random.Random(seed)
    write_photos(12)

    def new_name():
        return Path(f"in/{chance.choice('abcd')}/{chance.randrange(30)}.bmp")

    def content():
        # One size, so that only a file's content tells its versions apart.
        return (
            b"" if chance.random() < 0.1 else encode(noise(9, 7, seed=chance.randrange(40)), "BMP")
        )

    for _ in range(40):
        file = chance.choice(sorted(Path("in").rglob("*.bmp")))
        step = chance.choice(["add", "add", "edit", "rename", "delete", "kill", "kill", "rerun"])
        if step in ("add", "edit"):
            write(new_name() if step == "add" else file, content())
        elif step == "rename":
            os.renames(file, new_name())
        elif step == "delete":
            file.unlink()
        elif step == "kill":
            kill_at(chance.randrange(1, 60))
        else:
            calotype(*PREP, "out/a.npy", "--allow-skips")
            assert_as_a_fresh_run("--allow-skips")
    calotype(*PREP, "out/a.npy", "--allow-skips")
    assert_as_a_fresh_run("--allow-skips")


def test_libjpeg_reads_the_environment_once_and_lends_no_file_anothers_tables():
    """getenv() can crash while another thread of a Python program sets a variable."""
    whole = encode(noise(90, 70, 3), "JPEG")
    start, end = whole.index(b"\xff\xdb"), whole.index(b"\xff\xc0")
    for k in range(20):
        write(f"many/{k:02}.jpg", whole[:start] + whole[end:] if k % 5 == 4 else whole)
    for decoder in ("fast", "library"):
        options = ["-o", f"{decoder}.npy", "--threads", "1", "--decoder", decoder]
        run = calotype("prep", "many", *options, status=3, env=preloading("telling_getenv.c"))
        assert run.stderr.count("JPEGMEM") == 1
        assert len(np.load(f"{decoder}.npy")) == 16

"""On a real Ray cluster, on loopback."""

import contextlib
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import encode, noise, ray_cluster, write

import calotype as ct

pytestmark = pytest.mark.ray


def kill_a_worker_midway(journal):
    """Only a worker of this test's cluster can have that file open."""
    deadline = time.monotonic() + 120
    while not (journal.exists() and journal.stat().st_size > 2000):
        assert time.monotonic() < deadline
        time.sleep(0.002)
    for link in Path("/proc").glob("[0-9]*/fd/*"):
        with contextlib.suppress(OSError):
            if link.readlink() == journal:
                os.kill(int(link.parts[2]), signal.SIGKILL)
                return
    pytest.fail("the shard was done before its worker could be killed")


def test_a_cluster_gives_one_machines_result(monkeypatch):
    jpegs = [encode(noise(900, 700, 3, seed=k), "JPEG", quality=30) for k in range(7)]
    files = [write(f"in/{k % 5}/{k}.jpg", jpegs[k % 7] * (k != 9)) for k in range(600)]
    options = {"size": (16, 12), "color": "rgb"}
    expected = ct.prep("in", "one.npy", allow_skips=True, **options)
    journal = Path("many-00001-of-00003.npy.partial/1.journal").resolve()

    with ray_cluster(monkeypatch) as ray, ThreadPoolExecutor(1) as killer:
        import calotype.ray

        killed = killer.submit(kill_a_worker_midway, journal)
        with pytest.warns(ct.CalotypeWarning, match=r"9\.jpg"):
            data = calotype.ray.prep("in", "many.npy", shards=3, **options)
        killed.result()
        assert data.summary["reused"] > 0
        assert (data.classes, len(data)) == (expected.classes, 599)
        np.testing.assert_equal(ct.Dataset("many-*.npy")[:], expected[:])
        again = calotype.ray.prep("in", "many.npy", shards=3, allow_skips=True, **options)
        assert again.summary["up_to_date"]
        with pytest.raises(FileNotFoundError, match="gone"):
            calotype.ray.prep("gone", "other.npy")

        asked, remote = [], ray.remote
        with monkeypatch.context() as patch:
            patch.setattr(ray, "remote", lambda **needs: asked.append(needs) or remote(**needs))
            few = calotype.ray.prep("in/0", "few.npy", shards=2, gpus_per_shard=0.5, **options)
        assert (len(few), asked[0]["num_gpus"]) == (120, 0.5)

        paths = ray.data.from_items(
            [{"path": str(file.resolve())} for file in files[:8]], override_num_blocks=2
        )
        rows = paths.map_batches(calotype.ray.Loader(**options)).take_all()
        assert len(rows) == 8
        for row in rows:
            np.testing.assert_array_equal(row["image"], ct.load(row["path"], **options))

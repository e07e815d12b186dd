"""A loader's Python steps, in worker processes."""

import functools
import gc
import itertools
import os
import random
import signal
import subprocess
import sys
import time
import weakref
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, encode, exif_block, noise, write
from PIL import Image

import calotype as ct
from calotype import transforms as T

pytestmark = pytest.mark.filterwarnings("error::calotype.CalotypeWarning")

MODULES_OWN = np.random.default_rng()


def big(image):
    """Large enough to stay in its slot."""
    return np.asarray(image.resize((128, 128)))


def children():
    return {
        int(child)
        for task in Path("/proc/self/task").iterdir()
        for child in (task / "children").read_text().split()
    }


def slots():
    links = (Path("/proc/self/fd") / name for name in os.listdir("/proc/self/fd"))
    return {each.stat().st_ino for each in links if "calotype-batch" in os.path.realpath(each)}


def plain(batch):
    if isinstance(batch, dict | list | tuple):
        return [plain(each) for each in (batch.values() if isinstance(batch, dict) else batch)]
    array = np.asarray(batch)
    return type(batch).__name__, array.dtype, array.shape, array.tobytes()


class Views:
    def __init__(self):
        self.own, self.twin, self.old = random.Random(1), random.Random(1), np.random.RandomState()

    def __call__(self, image):
        draws = [each.random() for each in (self.own, self.twin, self.old, MODULES_OWN, random)]
        left = random.randrange(20)
        views = image.crop((left, 0, left + 30, 30)), big(image.rotate(np.random.rand()))
        return {"views": views, "draws": np.array(draws), "left": left, "text": str(left)}


@pytest.mark.parametrize("collate_fn", [None, list])
def test_the_batches_do_not_depend_on_the_number_of_workers(images, collate_fn):
    os.truncate(images.paths[2], 900)
    steps, options = Views(), {"shuffle": True, "drop_last": True, "collate_fn": collate_fn}
    state, runs = steps.own.getstate(), []
    for workers in (0, 1, 3):
        loader = ct.Loader(images, steps, 5, num_workers=workers, **options)
        with pytest.warns(ct.CalotypeWarning, match=Path(images.paths[2]).name) as caught:
            runs.append([plain(list(loader)) for _ in range(2)])
        assert len(caught) == 1
    assert runs[0] == runs[1] == runs[2]
    assert runs[0][0] != runs[0][1]
    assert steps.own.getstate() == state


def test_a_steps_own_generators_draw_anew_for_each_sample_and_stay_in_step(images):
    loader = ct.Loader(images, Views(), 4, num_workers=2)
    draws = np.concatenate([batch["draws"] for _ in range(2) for batch, _ in loader])
    assert (draws[:, 0] == draws[:, 1]).all()
    assert len(set(draws[:, 1:].ravel())) == 46 * 4


class Lazy:
    @functools.cached_property
    def own(self):
        return np.random.default_rng(42)

    def __call__(self, _):
        return self.own.random()


class ThroughProperty:
    own = property(lambda _: MODULES_OWN)
    __call__ = Lazy.__call__


def cached():
    own = functools.cache(lambda: random.Random(42))
    return lambda _: own().random()


def running():
    draws = (own.random() for own in [random.Random(42)] for _ in itertools.count())
    return lambda _: next(draws)


@pytest.mark.parametrize("make", [Lazy, ThroughProperty, cached, running])
def test_a_generator_is_seeded_wherever_and_whenever_it_is_made(images, make):
    loaders = [ct.Loader(images, make(), 8, num_workers=workers) for workers in (0, 3)]
    here, in_workers = ([x for _ in range(2) for xs, _ in each for x in xs] for each in loaders)
    assert here == in_workers
    assert len(set(here)) == 46


def test_looking_into_a_step_runs_none_of_its_code(images):
    class Touchy:
        __slots__ = ("unset",)

        def __getattr__(self, name):
            raise RuntimeError(name)

    class Holder:
        def __init__(self):
            self.touchy, self.dead = Touchy(), weakref.proxy(Lazy())

        def __call__(self, image):
            return image.height

    for step in (Holder(), ct.native(Holder())):
        assert next(iter(ct.Loader(images, step, 2)))[0].tolist() == [50, 50]
    assert repr(step).startswith("Holder")


def test_the_steps_run_in_workers_on_pictures_that_are_not_decoded_yet(images):
    def where(image):
        time.sleep(0.01)
        return os.getpid(), image.is_recording and image._pixels is None

    for workers, count in [(0, 1), (2, 2), (None, min(ct.threads(), 2))]:
        (((ids, are_lazy), _),) = ct.Loader(images, where, num_workers=workers)
        assert (min(len(set(ids)), 2), os.getpid() in ids) == (count, workers == 0)
        assert are_lazy.all()


@pytest.mark.parametrize("options", [{}, {"no_exif": True}, {"alpha": "white"}, {"color": "gray"}])
def test_the_pictures_follow_the_loaders_options(options):
    exif = b"Exif\0\0" + exif_block(6, "<")
    files = [encode(noise(30, 20, 3), "JPEG", exif=exif), encode(noise(30, 20, 4))]
    files += [encode(noise(30, 20), "JPEG"), encode(noise(30, 20, 3), "JPEG")]
    natively, in_python = (
        plain(list(ct.Loader(ct.Images(files), steps, 1, **options)))
        for steps in (T.CenterCrop(99), [lambda image: image.copy(), T.CenterCrop(99)])
    )
    assert natively == in_python


@pytest.mark.parametrize("workers", [0, 2])
def test_a_damaged_file_is_skipped_even_if_a_step_hides_it(images, workers):
    def hides(image):
        try:
            return np.asarray(image.crop((0, 0, 2, 2)))
        except OSError:
            return np.zeros((2, 2, 3), np.uint8)

    os.truncate(images.paths[1], os.path.getsize(images.paths[1]) - 300)
    for step in (hides, lambda image: image.width):
        with pytest.warns(ct.CalotypeWarning, match=r"03\.jpg"):
            ((_, labels),) = ct.Loader(images, step, num_workers=workers)
        assert len(labels) == 22
        with pytest.raises(ct.BadDataError, match=r"03\.jpg"):
            list(ct.Loader(images, step, num_workers=workers, on_error="raise"))


def test_kept_batches_stay_whole_and_freed_slots_are_used_again(images):
    gc.collect()
    before, expected = slots(), np.stack([big(Image.open(path)) for path in images.paths])
    loader = ct.Loader(images, big, 2, num_workers=2)
    # More than are ever lent.
    kept = [batch[-1] for _ in range(5) for batch, _ in loader]
    np.testing.assert_array_equal(kept, 5 * [*expected[1::2], expected[-1]])
    assert len(slots() - before) <= 32 + 8
    del kept
    used = set()
    for _ in range(3):
        for k, (batch, _) in enumerate(loader):
            np.testing.assert_array_equal(batch, expected[2 * k : 2 * k + 2])
            assert batch.flags.owndata is False
            batch[...] = 0
            used |= slots() - before
    assert len(used) < 16
    del loader, batch
    gc.collect()
    assert slots() == before


def test_a_forked_child_keeps_its_batch(images):
    batches = iter(ct.Loader(images, big, 2, num_workers=1))
    batch = next(batches)[0]
    expected, (reading, writing) = batch.copy(), os.pipe()
    if (child := os.fork()) == 0:
        os.read(reading, 1)
        os._exit(int(not np.array_equal(batch, expected)))
    del batch
    for _ in batches:
        pass
    os.write(writing, b"!")
    assert os.waitpid(child, 0)[1] == 0


def test_samples_that_differ_in_size_or_do_not_pickle_arrive(images):
    for step in (np.asarray, lambda image: (np.asarray(image), lambda: image.width)):
        for k, (sample, _) in enumerate(*ct.Loader(images, step, collate_fn=list, num_workers=2)):
            pixels = sample if step is np.asarray else sample[0]
            np.testing.assert_array_equal(pixels, Image.open(images.paths[k]))


def test_a_change_between_passes_reaches_the_workers(images):
    side = 2
    loader = ct.Loader(images, lambda image: image.resize((side, side)), 8, num_workers=2)
    for side in (2, 3):
        assert {batch.shape[1] for batch, _ in loader} == {side}


@pytest.mark.parametrize("workers", [0, 2])
def test_a_steps_error_keeps_its_class_and_names_the_file(images, workers):
    class Own(Exception):
        def __init__(self, first, second):
            super().__init__(f"{first} and {second}")

    errors = [(lambda: Own(1, 2), Own), (StopIteration, RuntimeError)]
    errors += [(lambda: FileNotFoundError(2, "gone"), FileNotFoundError)]
    before = children()
    for make, kind in errors:

        def fails(image, make=make):
            if image.width == 66:
                raise make()
            return 0

        batches = iter(ct.Loader(images, fails, 2, num_workers=workers))
        next(batches)
        with pytest.raises(kind, match=r"a/06\.jpg"):
            next(batches)
    assert children() == before


def test_an_error_that_only_a_worker_meets_is_raised_too(images):
    parent = os.getpid()
    with pytest.raises(ZeroDivisionError, match=r"(?s)a/00\.jpg.*lambda.*num_workers=0"):
        list(ct.Loader(images, lambda _: 1 / (os.getpid() == parent), num_workers=1))


@pytest.mark.parametrize(
    ("end", "words"),
    [(lambda: os.kill(os.getpid(), signal.SIGKILL), "signal 9"), (lambda: os._exit(0), "exited")],
)
def test_a_killed_worker_raises_and_the_next_pass_works(images, end, words):
    widths, before = {69}, children()
    loader = ct.Loader(images, lambda image: image.width in widths and end(), 2, num_workers=2)
    with pytest.raises(RuntimeError, match=words):
        list(loader)
    assert children() == before
    widths.clear()
    assert len(list(loader)) == 12


def test_workers_end_with_their_pass(images):
    before, loader = children(), ct.Loader(images, big, 2, num_workers=2)
    for _ in loader:
        assert len(children() - before) == 2
        break
    assert children() == before
    # As Lightning does, without asking for the end.
    batches = iter(loader)
    list(itertools.islice(batches, len(loader)))
    assert children() == before


def test_more_tasks_than_the_queue_holds(images):
    loader = ct.Loader(
        images, lambda _: "x" * 9000, batch_sampler=[[0] * 1200] * 3, num_workers=1, color="gray"
    )
    assert [len(texts) for texts, _ in loader] == [1200] * 3


ORPHANS = """
import os, time
import calotype as ct

def stalls(image):
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(600)

list(ct.Loader("in", stalls, num_workers=2))
"""


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_no_worker_outlives_its_parent(images, number):
    environment = os.environ | {"PYTHONPATH": str(ROOT / "build/python")}
    command = [sys.executable, write("orphans.py", ORPHANS.encode())]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as parent:
        assert len({parent.stdout.readline() for _ in range(2)}) == 2
        parent.send_signal(number)
        # The pipe ends only once the workers have gone too.
        assert parent.communicate(timeout=60)[0] == b""

"""The loader's epochs, ranks and samplers. It needs no torch."""

import copy
import itertools
import os
import pickle
import random
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import encode, noise, python, write
from loading import AUGMENT, by_index, digest, loader_of, positions
from PIL import ImageOps

import calotype as ct
from calotype import transforms as T


def flat(batches):
    return list(itertools.chain(*positions(batches)))


def test_each_pass_is_a_new_epoch_however_the_last_one_ended(images, augment):
    reference = loader_of(images, augment, shuffle=True)
    epochs = [digest(reference) for _ in range(6)]
    loader = loader_of(images, augment, shuffle=True)
    for batch in loader:
        assert (digest([batch]), loader.epoch) == (epochs[0][:1], 0)
        break
    assert loader.epoch == 1
    assert digest(itertools.islice(loader, len(loader))) == epochs[1]
    first, second = zip(*zip(loader, loader, strict=True), strict=True)
    assert [digest(first), digest(second)] == epochs[2:4]
    # A pass begins at its first next().
    unused, begun_later = iter(loader), iter(loader)
    loader.sampler.set_epoch(5)
    assert digest(begun_later) == epochs[5]
    loader.set_epoch(0)
    assert digest(unused) == epochs[0]


def test_a_look_at_a_batch_leaves_the_loops_position(images):
    loader, resumed = (loader_of(images, shuffle=True) for _ in range(2))
    next(batches := iter(loader))
    looks = [positions([next(iter(loader))]) for _ in range(2)]
    assert (looks[0] != looks[1], loader.epoch) == (True, 0)
    resumed.load_state_dict(loader.state_dict())
    assert digest([*resumed, *resumed]) == digest([*batches, *loader])
    assert loader.epoch == 4


def test_the_epoch_that_is_under_way_may_be_set_again(images):
    loader = loader_of(images, shuffle=True)
    held = iter(loader)
    first = digest([next(held)])
    loader.set_epoch(0)
    assert digest(loader)[:1] == first
    # Lightning reads a batch of a loader without a length before it sets the epoch.
    held = iter(loader)
    next(held)
    loader.set_epoch(1)
    next(held)
    assert [loader.state_dict()[name] for name in ("epoch", "batches")] == [1, 2]


def test_ranks_get_equally_many_batches_and_lose_no_image(images):
    chance = random.Random(0)
    for _ in range(150):
        count, ranks, size = chance.randint(1, 23), chance.randint(1, 5), chance.randint(1, 5)
        options = {"pad": chance.choice([None, None, True]), "drop_last": chance.random() < 0.2}
        source = images.subset(range(count))
        loaders = [
            loader_of(source, T.Resize((2, 2)), size, rank=rank, world_size=ranks, **options)
            for rank in range(ranks)
        ]
        shares = [positions(loader) for loader in loaders]
        assert {len(each) for each in [*loaders, *shares]} == {len(shares[0])}
        assert all(0 < len(batch) <= size for share in shares for batch in share)
        fewest, most = count // ranks, -(-count // ranks)
        is_padded = options["pad"] or options["drop_last"] or fewest < -(-most // size)
        order = np.resize(range(count), most * ranks if is_padded else count)
        for rank, (loader, share) in enumerate(zip(loaders, shares, strict=True)):
            own = order[rank::ranks].tolist()
            kept = own[: most - most % size] if options["drop_last"] else own
            assert list(itertools.chain(*share)) == kept
            assert options["drop_last"] or (list(loader.sampler), len(loader.sampler)) == (
                own,
                len(own),
            )


def test_21_unshuffled_images_on_4_ranks_are_21_samples(images):
    def count(size, **options):
        source = images.subset(range(21))
        shares = (loader_of(source, size=size, rank=k, world_size=4, **options) for k in range(4))
        return sum(len(flat(share)) for share in shares)

    assert [count(size) for size in (64, 5, 1)] == [21, 21, 24]
    assert [count(4, pad=True), count(4, shuffle=True), count(4, sampler=range(21))] == [24] * 3
    assert [count(5, pad=False, shuffle=True), count(5, pad=False, sampler=range(21))] == [21] * 2
    with pytest.raises(ValueError, match="equally many batches"):
        count(1, pad=False)


class Counting:
    def __init__(self):
        self.given = 0

    def __iter__(self):
        for self.given in itertools.count():
            yield self.given % 23


def test_a_sampler_is_read_only_a_few_batches_ahead(images):
    ct.set_threads(1)
    loader = loader_of(images, sampler=Counting(), rank=1, world_size=2)
    first = flat(itertools.islice(loader, 10))
    ct.set_threads(0)
    assert first == [k % 23 for k in range(1, 80, 2)]
    assert 80 <= loader.sampler.given <= 80 + 5 * 8
    with pytest.raises(TypeError, match="len"):
        len(loader)


def test_an_iterator_goes_on_where_the_last_pass_stopped_until_it_is_used_up(images):
    endless = loader_of(images, sampler=itertools.cycle(range(23)))
    passes = [flat(itertools.islice(endless, 3)) for _ in range(3)]
    assert list(itertools.chain(*passes)) == [k % 23 for k in range(36)]
    once = loader_of(images, sampler=(k for k in range(9)))
    assert flat(once) == list(range(9))
    with pytest.raises(ValueError, match="used up"):
        list(once)


class Shuffler:
    epoch = 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __len__(self):
        return 23

    def __iter__(self):
        return iter(random.Random(self.epoch).sample(range(23), 23))


def test_an_epoch_set_on_the_users_own_sampler_is_the_loaders_too(images):
    reference = loader_of(images, sampler=Shuffler())
    epochs = [digest(reference) for _ in range(4)]
    assert epochs[0][0][2] != epochs[1][0][2]
    loader = loader_of(images, sampler=(sampler := Shuffler()))
    sampler.set_epoch(2)
    assert [digest(loader), digest(loader)] == epochs[2:]
    # The usual loop, after a look at a batch.
    loader = loader_of(images, sampler=(sampler := Shuffler()))
    next(iter(loader))
    for epoch in range(2):
        sampler.set_epoch(epoch)
        assert digest(loader) == epochs[epoch]
    assert digest(pickle.loads(pickle.dumps(loader))) == epochs[2]
    listed = loader_of(images, sampler=[3, 1])
    listed.sampler.set_epoch(4)
    assert (listed.epoch, listed.sampler, list(listed.sampler)) == (4, [3, 1], [3, 1])


@pytest.mark.parametrize("share", [range(1, 23, 2), list(range(21, 0, -2))])
def test_a_sampler_that_is_this_ranks_share_is_not_shared_out_in_silence(images, share):
    with pytest.raises(ValueError, match="share already"):
        list(loader_of(images, sampler=share, rank=1, world_size=2))


def test_a_batch_samplers_batches_are_shared_out_whole(images, augment):
    batches = [[3, 1, 2], [7], [3, 3], [9, 8, 22, 0], [5, 6]]

    def loader(**options):
        return ct.Loader(images, augment, batch_sampler=batches, with_indices=True, **options)

    whole = loader()
    assert (len(whole), whole.batch_size, positions(whole)) == (5, None, batches)
    listed = loader_of(images, augment, 12, sampler=list(itertools.chain(*batches)))
    assert np.array_equal(np.concatenate([x for x, _, _ in loader()]), next(iter(listed))[0])
    assert positions(loader(rank=1, world_size=2)) == [batches[1], batches[3], batches[0]]
    next(unfinished := iter(whole))
    resumed = loader()
    resumed.load_state_dict(whole.state_dict())
    assert digest(resumed) == digest(unfinished)


def test_a_state_is_refused_for_a_sampler_that_gives_other_positions(images):
    loader = loader_of(images, sampler=list(range(23)))
    next(iter(loader))
    other = loader_of(images, sampler=list(range(23))[::-1])
    other.load_state_dict(loader.state_dict())
    with pytest.raises(ValueError, match="other positions"):
        list(other)
    with pytest.raises(ValueError, match="sampler"):
        loader_of(images).load_state_dict(loader.state_dict())


def test_a_state_is_refused_for_other_images_but_not_for_moved_or_mended_ones(images):
    loader = loader_of(images, shuffle=True, seed=4)
    next(batches := iter(loader))
    state, rest = loader.state_dict(), positions(batches)
    shutil.copytree("in", "moved")
    write("moved/a/00.jpg", encode(noise(9, 9, 3), "JPEG"))
    moved = loader_of("moved", shuffle=True)
    moved.load_state_dict(state)
    assert positions(moved) == rest
    for k, path in enumerate(images.paths):
        write(path.replace("in/", "same names/"), encode(noise(20, 20, 3, seed=k), "JPEG"))
    for source in ("same names", images.subset(range(23)[::-1])):
        with pytest.raises(ValueError, match="other images"):
            loader_of(source, shuffle=True).load_state_dict(state)


@pytest.mark.parametrize("steps", [AUGMENT, [T.Resize((9, 9)), ImageOps.invert, T.ToTensor()]])
@pytest.mark.parametrize("twin_of", [lambda x: pickle.loads(pickle.dumps(x)), copy.deepcopy])
def test_a_loader_pickles_with_its_epoch(images, steps, twin_of):
    shutil.make_archive("in", "zip", "in")
    for source in (images.split(0.2)[0], "in.zip", ct.prep("in", "a.npy", size=20, color="rgb")):
        loader = loader_of(source, steps, shuffle=True)
        list(loader)
        twin = twin_of(loader)
        assert (twin.epoch, twin.dataset.targets) == (1, loader.dataset.targets)
        assert digest(twin) == digest(loader)


def test_a_pickled_loader_keeps_each_image_with_its_own_mask():
    for k, video in enumerate(["bear", "car"]):
        for folder in ("frames", "truth/all"):
            write(f"{folder}/{video}/0.png", encode(noise(6, 6, seed=k)))
    loader = ct.Loader("frames", masks="truth/all", color="gray")
    ((frames, masks),) = pickle.loads(pickle.dumps(loader))
    assert np.array_equal(frames[..., 0], masks)


def test_ranks_on_one_machine_share_its_cpus(images):
    code = """
        import os, sys, time
        import calotype as ct
        from calotype import transforms as T

        def threads():
            loader = ct.Loader("in", T.Resize((4, 4)), 1)
            before = set(os.listdir("/proc/self/task"))
            next(batches := iter(loader))
            new = lambda: len(set(os.listdir("/proc/self/task")) - before)
            # The threads that read ahead end by themselves.
            for _ in range(500):
                time.sleep(0.02 * (new() > loader.stats()["threads"]))
            assert new() == loader.stats()["threads"]
            return loader.stats()["threads"]

        cpus = ct.threads()
        assert threads() == cpus
        os.environ.update(WORLD_SIZE="2", MASTER_ADDR="127.0.0.1")
        assert threads() == max(cpus // 2, 1)
        os.environ.update(LOCAL_WORLD_SIZE="8")
        assert (threads(), ct.threads()) == (max(cpus // 8, 1), cpus)
        ct.set_threads(3)
        assert threads() == 3
        assert "torch" not in sys.modules
    """
    python(code)


def test_a_sources_own_code_is_used_or_refused(images):
    class Weighted(ct.Images):
        def __getitem__(self, index):
            return *super().__getitem__(index), 1.0

    with pytest.raises(TypeError, match=r"Weighted\.__getitem__"):
        ct.Loader(Weighted("in"), AUGMENT)
    for transform in (None, AUGMENT):
        assert digest(loader_of(ct.Images("in", AUGMENT), transform)) == digest(loader_of(images))
    ct.prep("in", "a.npy", size=4)
    for source, transform in [
        (ct.Images("in", AUGMENT), T.ToTensor()),
        (ct.Dataset("a.npy", np.flip), None),
    ]:
        with pytest.raises(ValueError, match="transform of its own"):
            ct.Loader(source, transform)


def test_the_loaders_dataset_is_its_source(images):
    dataset = loader_of(images).dataset
    assert isinstance(dataset, ct.Images)
    assert (dataset.paths, len(dataset), dataset[22][1]) == (images.paths, 23, 2)
    assert type(dataset.subset([1])) is ct.Images
    with pytest.raises(ValueError, match="new loader"):
        dataset.transform = AUGMENT
    assert digest(loader_of(dataset)) == digest(loader_of(images))


@pytest.mark.filterwarnings("ignore:images outside every class")
def test_a_stray_file_shifts_no_position(images):
    write("in/a.png", encode(noise(9, 9, 3)))
    listed = ct.Images("in")
    assert listed.paths == images.paths
    wanted = np.flatnonzero(listed.labels == 1)
    assert [y.tolist() for _, y, _ in loader_of("in", size=9, sampler=wanted)] == [[1] * 8]
    data = ct.prep("in", "a.npy", size=4)
    assert data.targets == [-1, *images.targets] == next(data.batches(24))[1].tolist()


def test_a_loader_over_classes_gives_no_image_without_one(images):
    labels = [None if k % 4 == 1 else 0 for k in range(23)]
    encoded = [Path(path).read_bytes() for path in images.paths]
    pq.write_table(pa.table({"image": encoded, "label": labels}), "a.parquet")
    labelled = [k for k in range(23) if k % 4 != 1]
    for source, options in [
        (ct.Images("a.parquet"), {"shuffle": True}),
        (ct.prep("a.parquet", "a.npy", size=4, color="rgb"), {}),
        ("a.parquet", {"sampler": range(23)}),
    ]:
        with pytest.warns(ct.CalotypeWarning, match="without a class are left out: 6"):
            loader = loader_of(source, **options)
        batches = list(loader)
        assert (sorted(flat(batches)), len(batches)) == (labelled, len(loader))
        assert all((y == 0).all() for _, y, _ in batches)
    unlabelled = ct.Images(images.paths, labels=[-1] * 23)
    assert len(flat(loader_of(unlabelled))) == 23


def break_files(paths):
    for path in paths:
        write(path, b"version https://git-lfs.github.com/spec/v1\n")


@pytest.mark.filterwarnings("ignore:skipped")
def test_drop_last_gives_full_batches_of_the_samplers_own_images(images, augment):
    expected = by_index(loader_of(images, augment))
    break_files(images.paths[k] for k in (0, 4, 5, 6, 7, 13))
    for sampler in (None, range(16), [0, 4, 5, 6, 7, 13, 0, 4, 8, 0, 4, 5]):
        batches = list(loader_of(images, augment, drop_last=True, sampler=sampler))
        given = list(sampler or range(23))
        assert [len(x) for x, _, _ in batches] == [4] * (len(given) // 4)
        assert set(flat(batches)) <= set(given) - {0, 4, 5, 6, 7, 13}
        assert all(np.array_equal(y, images.labels[k]) for _, y, k in batches)
        made = {(int(k), x.tobytes()) for xs, _, ks in batches for x, k in zip(xs, ks, strict=True)}
        # Each readable image has its own draws, and a stand-in has others.
        assert {(k, expected[k]) for k in given[:20] if k in flat(batches)} <= made
        assert len(made) >= len(flat(batches)) - 1


@pytest.fixture
def many():
    data = encode(noise(8, 8, 3))
    for k in range(300):
        write(f"many/{k % 3}/{k:03}.png", data)
    return ct.Images("many")


@pytest.mark.filterwarnings("ignore:skipped")
def test_skips_raise_once_they_pass_ten_files_and_a_twentieth(many):
    break_files(many.paths[:15])
    loader = loader_of(many, None)
    assert [len(flat(loader)) for _ in range(3)] == [285] * 3
    assert len(flat(loader_of(many.subset(range(5, 40)), None))) == 25
    break_files(many.paths[15:16])
    for source in (many, many.subset(range(5, 40))):
        with pytest.raises(ct.BadDataError, match=r"1[16] of \d+ images.*many/0/.*on_error"):
            list(loader_of(source, None))
    assert len(flat(loader_of(many, None, on_error="skip"))) == 284
    assert flat(loader_of(many.subset(range(16)), None, on_error="skip", drop_last=True)) == []


@pytest.mark.filterwarnings("ignore:skipped")
def test_a_class_that_cannot_be_read_raises_on_any_rank(many):
    break_files(f"many/lost/{k}.jpg" for k in range(4))
    assert len(flat(loader_of("many", None))) == 300
    break_files(["many/lost/4.jpg"])
    for rank in range(2):
        with pytest.raises(ct.BadDataError, match="5 images of the class 'lost'"):
            list(loader_of("many", None, rank=rank, world_size=2))


@pytest.mark.filterwarnings("ignore:skipped")
@pytest.mark.parametrize("on_error", [None, "skip"])
def test_a_source_that_has_gone_raises_however_few_images_are_left(many, on_error):
    ct.set_threads(1)
    batches = iter(loader_of(many, None, 1, on_error=on_error))
    seen = flat(itertools.islice(batches, 292))
    ct.set_threads(0)
    os.rename("many", "away")
    if on_error:
        assert 292 <= len(seen + flat(batches)) < 300
    else:
        with pytest.raises(FileNotFoundError, match="many: has gone"):
            list(batches)


def test_control_codes_in_a_name_never_reach_the_terminal():
    write("in/a/\x1b[2J.png", encode(noise(4, 4, 3)))
    write("in/a/b.png", encode(noise(5, 5, 3)))
    with pytest.raises(ValueError, match=r"in/a/\\x1b\[2J"):
        list(ct.Loader("in"))
    partly = ct.Images(ct.Images("in").paths, labels=[-1, 0])
    with pytest.warns(ct.CalotypeWarning, match=r"in/a/\\x1b\[2J"):
        ct.Loader(partly)

"""The loader's order, ranks, state, errors and threads. It needs no torch."""

import gc
import hashlib
import io
import itertools
import json
import os
import pickle
import time

import numpy as np
import pytest
from helpers import chunk, encode, exif_block, noise, python, write
from loading import AUGMENT, by_index, digest, loader_of
from PIL import Image

import calotype as ct
from calotype import transforms as T


def test_batches_have_each_image_once_with_its_label(images, augment):
    loader = loader_of(images, augment, shuffle=True)
    batches = list(loader)
    assert [x.shape for x, _, _ in batches] == [(4, 3, 16, 16)] * 5 + [(3, 3, 16, 16)]
    assert (len(loader), loader.classes, batches[0][0].dtype) == (6, ["a", "b", "c"], np.float32)
    order = np.concatenate([k for _, _, k in batches])
    assert sorted(order) == list(range(23)) != list(order)
    assert np.array_equal(np.concatenate([y for _, y, _ in batches]), images.labels[order])
    assert list(order) != list(np.concatenate([k for _, _, k in loader]))
    assert len(list(loader_of(images, augment, drop_last=True))) == 5


def test_a_sample_depends_only_on_the_seed_the_epoch_and_its_position(images):
    expected = by_index(loader_of(images))
    for threads, size in [(1, 1), (5, 7), (2, 100)]:
        ct.set_threads(threads)
        assert by_index(loader_of(images, size=size, shuffle=True)) == expected
    ct.set_threads(0)
    for rank in range(4):
        part = by_index(loader_of(images, shuffle=True, rank=rank, world_size=4))
        assert part.items() < expected.items()
    later = loader_of(images)
    later.set_epoch(1)
    for other in (loader_of(images, seed=1), later):
        assert not by_index(other).items() & expected.items()


def test_the_order_and_the_draws_are_the_same_in_every_release(images):
    steps = [T.RandomResizedCrop(9), T.RandomCrop(5), T.RandomVerticalFlip(), T.ColorJitter(0.5)]
    steps += [T.RandomApply([T.RandAugment()], 1), T.TrivialAugmentWide()]
    loader = loader_of(images, [*steps, T.ToTensor(), T.RandomErasing(1)], 8, shuffle=True, seed=7)
    assert next(iter(loader))[2].tolist() == [16, 11, 19, 2, 22, 5, 12, 1]
    assert loader.draws(3, 2)[0] == {"top": 10, "left": 8, "height": 40, "width": 49}
    draws = json.dumps([loader.draws(k, epoch) for k in range(23) for epoch in (0, 2**40)])
    assert hashlib.sha256(draws.encode()).hexdigest()[:16] == "942df8013ddd607e"
    assert images.split(0.2, seed=7)[1].paths == [
        "in/a/09.jpg",
        "in/a/18.jpg",
        "in/b/01.jpg",
        "in/b/13.jpg",
        "in/c/05.jpg",
    ]


def test_the_draws_say_what_was_done(images):
    loader = loader_of(images, AUGMENT.transforms[:2], 23)
    for epoch in range(2):
        ((batch, _, _),) = loader
        for k, path in enumerate(images.paths):
            box, flip = loader.draws(k, epoch)
            corners = (
                box["left"],
                box["top"],
                box["left"] + box["width"],
                box["top"] + box["height"],
            )
            expected = np.array(Image.open(path).crop(corners).resize((16, 16), Image.BILINEAR))
            assert np.array_equal(batch[k], expected[:, :: -1 if flip["applied"] else 1])


def test_ranks_are_padded_as_by_the_distributed_sampler(images):
    for count, ranks in [(23, 4), (2, 5)]:
        source = images.subset(range(count))
        order = next(iter(loader_of(source, size=23, shuffle=True)))[2]
        padded = np.resize(order, -(-count // ranks) * ranks)
        for rank in range(ranks):
            loader = loader_of(source, shuffle=True, rank=rank, world_size=ranks)
            batches = list(loader)
            assert len(batches) == len(loader)
            assert np.array_equal(np.concatenate([k for _, _, k in batches]), padded[rank::ranks])


@pytest.mark.parametrize("done", range(7))
def test_a_state_resumes_without_reading_what_came_before(images, augment, done):
    options = {"shuffle": True, "seed": 3}
    whole = loader_of(images, augment, **options)
    epochs = [digest(whole) for _ in range(3)]
    loader = loader_of(images, augment, **options)
    list(loader)
    assert digest(itertools.islice(loader, done)) == epochs[1][:done]
    resumed = loader_of(images, augment, on_error="raise", **options)
    resumed.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    resumed.set_epoch(1)
    assert resumed.state_dict() == loader.state_dict()
    earlier = [images.paths[k] for _, _, ks in epochs[1][:done] for k in ks]
    for path in earlier:
        os.rename(path, path + ".away")
    assert digest(resumed) == epochs[1][done:]
    for path in earlier:
        os.rename(path + ".away", path)
    # What was prefetched of the next epoch found the files missing.
    again = loader_of(images, augment, **options)
    again.load_state_dict(resumed.state_dict())
    assert digest(again) == epochs[2]


def test_a_state_of_another_loader_is_refused(images):
    state = loader_of(images).state_dict()
    for other, words in [
        (loader_of(images, size=5), "batch_size=4"),
        (loader_of(images, seed=1), "seed=0"),
        (loader_of(images.subset([1])), "images=23"),
    ]:
        with pytest.raises(ValueError, match=words):
            other.load_state_dict(state)


def test_a_sampler_is_read_for_each_epoch_and_a_repeat_gets_new_draws(images):
    positions = [5, 2, 5, 5]
    loader = loader_of(images, sampler=positions)
    ((x, _, k),) = loader
    assert k.tolist() == positions
    assert x[0].tobytes() == by_index(loader_of(images))[5]
    assert len({image.tobytes() for image in x}) == 4
    positions += [9]
    assert (len(loader), [k.tolist() for _, _, k in loader]) == (2, [[5, 2, 5, 5], [9]])
    ((part, _, _),) = loader_of(images, sampler=positions[:4], rank=1, world_size=2)
    assert np.array_equal(part, x[1::2])
    with pytest.raises(IndexError, match="index 23 is out of range for 23 images"):
        list(loader_of(images, sampler=[23]))


def test_a_batch_that_is_held_is_never_overwritten(images):
    loader = loader_of(images, size=2)
    held = [(x[1:], x[1:].copy()) for _ in range(3) for x, _, _ in loader]
    assert all(np.array_equal(view, copy) for view, copy in held)


def cut_off(path, ending=b""):
    data = encode(noise(200, 400, 3), "JPEG")
    write(path, data[:-2000] + ending)


@pytest.mark.parametrize("ending", [b"", b"\xff\xd9"])
def test_a_damaged_file_is_named_once_and_left_out_wherever_the_crop_falls(images, augment, ending):
    expected = by_index(loader_of(images))
    cut_off(images.paths[5], ending)
    loader = loader_of(images, augment)
    with pytest.warns(ct.CalotypeWarning, match=f"skipped {images.paths[5]}: .* JPEG") as caught:
        epochs = [list(loader) for _ in range(8)]
    assert len(caught) == 1
    assert all([len(x) for x, _, _ in epoch] == [4, 3, 4, 4, 4, 3] for epoch in epochs)
    assert by_index(epochs[0]).keys() == expected.keys() - {5}
    assert augment is not AUGMENT or by_index(epochs[0]).items() < expected.items()
    assert loader.stats()["skipped"] == 8
    with pytest.raises(ct.BadDataError, match=images.paths[5]):
        list(loader_of(images, augment, on_error="raise"))


@pytest.mark.filterwarnings("ignore:skipped")
def test_ranks_stay_in_step_when_a_whole_batch_is_skipped(images, augment):
    for k in (0, 2, 22):
        os.remove(images.paths[k])
    for rank in range(2):
        loader = loader_of(images, augment, 2, rank=rank, world_size=2)
        sizes = [len(x) for x, _, _ in loader]
        assert (len(sizes), min(sizes) > 0) == (len(loader), True)
    assert len(list(loader_of(images, augment, 1))) == 20
    with pytest.raises(ct.BadDataError, match="no image could be read"):
        list(loader_of(images.subset([0, 2]), augment))


@pytest.mark.parametrize("steps", [[T.ToTensor()], [np.asarray]])
def test_different_sizes_name_the_missing_resize(images, steps):
    with pytest.raises(ValueError, match=r"in/a/00.jpg has the shape.*in/a/03.jpg.*Resize"):
        list(ct.Loader(images, steps))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: ct.Loader("in", None, 0), "batch_size must be at least 1"),
        (lambda: ct.Loader("in", None, rank=2, world_size=2), "rank must be"),
        (lambda: ct.Loader("in", None, shuffle=True, sampler=[0]), "not both"),
        (lambda: ct.Loader("in", None, on_error="ignore"), "'skip' or 'raise'"),
        (lambda: ct.Loader("in", None, shuffle=True, batch_sampler=[[0]]), "takes the place"),
        (lambda: ct.Loader("in", None, 8, batch_sampler=[[0]]), "takes the place"),
        (lambda: list(ct.Loader("in", None, batch_sampler=[[]])), "empty batch"),
        (lambda: ct.Loader("in", None).set_epoch(-1), "no epoch -1"),
        (lambda: setattr(ct.Loader("in", None), "sampler", [0]), "cannot be changed"),
        (lambda: ct.Loader("in", None, color="bgr"), "rgb or gray"),
        (lambda: list(ct.Loader("in", T.RandomCrop(55))), "00.jpg: 60x50 is smaller"),
        (
            lambda: list(
                ct.Loader("in", [T.Grayscale(), T.ToTensor(), T.Normalize([0] * 3, [1] * 3)])
            ),
            "gray, but Normalize",
        ),
        (lambda: T.ColorJitter(hue=0.6), "hue must be"),
        (lambda: T.Resize(0), "size must be"),
        (lambda: T.RandomResizedCrop(9, scale=(1, 0.5)), "scale must be"),
        (lambda: T.Normalize([0], [0]), "must not be 0"),
        (lambda: ct.Images("in").split(10), "between 0 and 1"),
        (
            lambda: ct.Loader(ct.prep("in", "f.npy", size=4, dtype="f32"), None),
            "f.npy: holds floats",
        ),
    ],
)
def test_a_mistake_is_named(images, make, words):
    with pytest.raises(ValueError, match=words):
        make()


def thread_ids():
    """Not a count, since an earlier test's threads may still be ending."""
    return set(os.listdir("/proc/self/task"))


def threads_fall_back_to(before):
    deadline = time.monotonic() + 30
    while thread_ids() - before and time.monotonic() < deadline:
        time.sleep(0.001)
    return not thread_ids() - before


def test_no_thread_is_left(images):
    loader = loader_of(images)
    gc.collect()
    before = thread_ids()

    def fail_midway():
        for _ in loader:
            assert thread_ids() - before
            raise KeyError

    for _ in loader:
        break
    assert threads_fall_back_to(before)
    with pytest.raises(KeyError):
        fail_midway()
    assert threads_fall_back_to(before)
    list(loader)
    assert threads_fall_back_to(before)


def test_the_next_epoch_is_prefetched(images):
    loader = loader_of(images, on_error="raise")
    before = thread_ids()
    list(loader)
    assert threads_fall_back_to(before)
    os.rename("in", "away")
    assert len(next(iter(loader))[0]) == 4


def test_ctrl_c_a_fork_and_the_end_of_the_program(images):
    python("""
        import os, signal, time
        import calotype as ct
        from calotype import transforms as T

        before = len(os.listdir("/proc/self/task"))
        endless = ct.Loader("in", T.Resize((8, 8)), 10**6, sampler=[0] * 10**6)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        try:
            list(endless)
        except KeyboardInterrupt:
            pass
        assert endless.stats()["samples"] == 0
        # A joined thread leaves the list a moment later. One that stays makes the run time out.
        while len(os.listdir("/proc/self/task")) > before:
            time.sleep(0.01)

        loader = ct.Loader("in", T.Resize((8, 8)), 4)
        list(loader)
        unfinished = iter(ct.Loader("in", T.Resize((8, 8)), 4))
        next(unfinished)
        if os.fork() == 0:
            raise SystemExit(len(list(loader)) != 6)
        assert os.wait()[1] == 0
    """)


def test_photos_are_turned_upright_unless_told_not_to():
    picture = noise(30, 20, 3)
    png = encode(picture)
    write("in/late.png", png[:-12] + chunk(b"eXIf", exif_block(6, "<")) + png[-12:])
    for options, whole in [({}, np.rot90(picture, -1)), ({"no_exif": True}, picture)]:
        loader = ct.Loader("in", T.RandomCrop(15), **options)
        for epoch in range(5):
            (box,) = loader.draws(0, epoch)
            ((x, _),) = loader
            assert np.array_equal(x[0], whole[box["top"] :, box["left"] :][:15, :15])


@pytest.mark.parametrize(
    "options", [{"color": "rgb"}, {"color": "bgr", "layout": "chw"}, {"color": "gray"}]
)
def test_a_prepared_dataset_gives_what_its_rows_as_files_would(images, options):
    data = ct.prep("in", "a.npy", size=(40, 30), **options).subset(range(22, 2, -1))
    for k, (row, _) in enumerate(data):
        row = row.transpose(1, 2, 0)[..., ::-1] if "layout" in options else row
        write(f"rows/{k:02}.png", encode(np.ascontiguousarray(row)))
    files = ct.Images(sorted(f"rows/{name}" for name in os.listdir("rows")), labels=data.labels)
    assert digest(loader_of(data)) == digest(loader_of(files))


@pytest.mark.parametrize("prepared", [False, True])
def test_a_split_takes_the_same_share_of_each_class(prepared):
    for name, count in {"a": 40, "b": 10, "c": 1, "d": 19}.items():
        for k in range(count):
            write(f"in/{name}/{k}.png", encode(noise(4, 4, 3, seed=k)))
    whole = ct.prep("in", "a.npy", size=4, color="rgb") if prepared else ct.Images("in")
    assert len(whole.targets) == 70
    train, val = whole.split(0.2)
    assert (np.bincount(val.targets).tolist(), len(train)) == ([8, 2, 0, 4], 56)
    assert sorted(train.paths + val.paths) == sorted(whole.paths)
    assert val.class_to_idx == {"a": 0, "b": 1, "c": 2, "d": 3}
    assert whole.split(0.2)[1].paths == val.paths != whole.split(0.2, seed=1)[1].paths
    part = pickle.loads(pickle.dumps(val.subset([-1, 0])))
    for k, path in enumerate([val.paths[-1], val.paths[0]]):
        assert np.array_equal(part[k][0], Image.open(path))
    assert part.targets == [3, 0]
    assert whole.subset(whole.labels == 1).targets == [1] * 10
    if prepared:
        ((x, y),) = part.batches(2)
        assert (np.array_equal(x, part[:][0]), y.tolist()) == (True, [3, 0])


def test_the_transforms_can_be_called_as_the_loader_runs_them(images):
    steps = [T.Resize(30, "bicubic"), T.CenterCrop((20, 40)), T.RandomHorizontalFlip(1)]
    steps += [T.RandomApply([T.ColorJitter((1.2, 1.2))], 1)]
    for ending in ([T.ToTensor()], [T.ToImage(), T.Resize(9), T.ToDtype("float32", scale=True)]):
        transform = T.Compose([*steps, *ending, T.Normalize((0.1, 0.2, 0.3), (0.5, 0.6, 0.7))])
        expected = next(iter(ct.Loader(images, transform)))[0][0]
        assert np.array_equal(ct.Images("in", transform)[0][0], expected)


def test_random_erasing_with_noise(images):
    steps = [T.Resize((90, 90)), T.ToTensor()]
    erase = T.RandomErasing(1, (0.3, 0.4), value="random")
    plain, loader = (ct.Loader(images, each) for each in (steps, [*steps, erase]))
    ((before, _),), ((after, _),) = plain, loader
    box = loader.draws(0, 0)[2]
    changed = before[0] != after[0]
    assert changed[:, box["top"] :, box["left"] :][:, : box["height"], : box["width"]].all()
    assert changed.sum() == 3 * box["height"] * box["width"]
    for values in (after[before != after], erase(before[0]).ravel()):
        assert (values < -2).any()
    values = after[before != after]
    assert (abs(values.mean()) < 0.01, abs(values.std() - 1) < 0.01) == (True, True)


def test_a_preview_shows_the_samples_without_their_normalising(augment):
    write("in/red/a.png", encode(np.full((20, 30, 3), (200, 30, 60), np.uint8)))
    loader = ct.Loader("in", augment)
    sheet = loader.preview("sheet.png")
    assert np.array_equal(Image.open("sheet.png"), Image.open(io.BytesIO(sheet._repr_png_())))
    pixels = np.array(Image.open("sheet.png"))
    assert (pixels[8:152, 8:152] == (200, 30, 60)).all()
    assert (pixels[152:] == 0).any()
    assert loader.state_dict()["epoch"] == 0


def test_stats_name_what_training_waited_for(images):
    def dawdle(image):
        time.sleep(0.02)
        return image

    loader = ct.Loader(images, [T.Resize((8, 8)), dawdle], 4)
    assert loader.stats()["waiting_on"] is None
    list(loader)
    stats = loader.stats()
    assert (stats["waiting_on"], stats["batches"], stats["samples"]) == ("python", 6, 23)
    assert stats["python_seconds"] >= 0.46
    assert 0.46 / stats["threads"] / 2 <= stats["waited_seconds"] <= stats["elapsed_seconds"]
    assert min(stats[f"{stage}_seconds"] for stage in ("reading", "decoding", "transforming")) > 0


def test_every_colour_keeps_pillows_hue():
    colours = np.arange(2**24, dtype="<u4").view(np.uint8).reshape(4096, 4096, 4)[..., :3]
    picture = Image.fromarray(np.ascontiguousarray(colours))
    hue, *rest = picture.convert("HSV").split()
    for turn, shift in [(0.002, 0), (-0.31, -79)]:
        turned = Image.merge("HSV", (hue.point(lambda h, by=shift: (h + by) % 256), *rest))
        assert np.array_equal(T.ColorJitter(hue=(turn, turn))(picture), turned.convert("RGB"))


def test_the_position_survives_an_unused_iterator_and_set_epoch_in_mid_pass(images):
    loader = loader_of(images)
    loader.load_state_dict(loader.state_dict() | {"batches": 4})
    iter(loader)
    assert len(list(loader)) == 2
    batches = iter(loader)
    next(batches)
    loader.set_epoch(7)
    assert (len(list(batches)), loader.epoch) == (5, 7)


def test_files_outside_the_classes_are_named(images):
    write("in/stray.png", encode(noise(9, 9, 3)))
    write("in/aa/notes.txt", b"")
    with pytest.warns(ct.CalotypeWarning) as caught:
        ((_, labels),) = ct.Loader("in", AUGMENT)
    (stray,) = (str(each.message) for each in caught)
    assert "left out: 1 (in/stray" in stray
    assert labels.tolist() == images.targets


def test_labels_keep_their_numbers_and_texts_are_sorted(images):
    for labels, expected in [([2, 10, 1], [2, 10, 1]), (["b", "a", "b"], [1, 0, 1])]:
        assert ct.Images(images.paths[:3], labels=np.array(labels, object)).targets == expected
    with pytest.raises(TypeError, match="whole numbers or texts"):
        ct.Images(images.paths[:3], labels=[2, 0.5, 1])

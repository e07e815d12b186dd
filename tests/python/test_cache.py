"""A loader's cache changes no batch."""

import os
import pickle
import tarfile
from pathlib import Path

import numpy as np
import pytest
from helpers import encode, exif_block, noise, python, write
from loading import AUGMENT, digest, loader_of

import calotype as ct
from calotype import transforms as T

FILES = 12
FINISH = [T.ToTensor(), T.Normalize([0.5], [0.25])]


def in_python(image):
    return image.crop((2, 3, 20, 21)).rotate(20)


RECIPES = {
    "training": AUGMENT,
    "validation": [T.Resize(40), T.CenterCrop(33), *FINISH],
    "resize first": [T.Resize(50, T.InterpolationMode.BICUBIC), T.RandomCrop(30), *FINISH],
    "padding": [T.Pad(9, (1, 2, 3)), T.Resize((30, 40)), T.RandomVerticalFlip(), T.Grayscale()],
    "gray": [T.Grayscale(3), T.Letterbox(36, pad_value=7), T.ColorJitter(0.4, 0.4, 0.4, 0.1)],
    "python": [in_python, T.ToTensor()],
    "python after a resize": [T.Resize(30), T.RandomHorizontalFlip(), in_python, T.ToTensor()],
}


@pytest.fixture
def photos():
    for k in range(FILES):
        pixels = noise(60 + 7 * k, 130 - 5 * k, *([] if k % 4 == 3 else [3]), seed=k)
        turned = {"exif": b"Exif\0\0" + exif_block(6, "<")} if k == 4 else {}
        write(f"photos/{k % 2}/{k}.img.jpg", encode(pixels, "JPEG" if k % 3 else "PNG", **turned))
    return "photos"


def epochs_of(loader):
    return [digest(loader) for _ in range(3)]


@pytest.mark.parametrize("color", ["rgb", "gray"])
@pytest.mark.parametrize(
    ("recipe", "workers"), [*((name, None) for name in RECIPES), ("python", 0)]
)
def test_the_batches_are_the_same_with_the_cache_off_full_and_partly_full(
    photos, recipe, workers, color
):
    steps = RECIPES[recipe]
    if (recipe, color) == ("padding", "gray"):
        steps = [T.Pad(9, 5), *steps[1:]]
    options = {"shuffle": True, "seed": 3, "num_workers": workers, "color": color}
    plain, full = (loader_of(photos, steps, cache=each, **options) for each in (False, True))
    expected = epochs_of(plain)
    assert (plain.stats()["cached"], plain.stats()["cache_bytes"]) == (0, 0)
    assert epochs_of(full) == expected
    assert full.stats()["cached"] == FILES
    assert full.draws(5, 1) == plain.draws(5, 1)

    budget = full.stats()["cache_bytes"] // 2
    partly = loader_of(photos, steps, cache=budget, **options)
    assert epochs_of(partly) == expected
    assert 0 < partly.stats()["cached"] < FILES
    assert partly.stats()["cache_bytes"] <= budget


@pytest.mark.parametrize("recipe", ["validation", "python"])
def test_a_later_epoch_decodes_only_the_files_that_have_changed(photos, recipe):
    loader = loader_of(photos, RECIPES[recipe], cache=True, on_error="skip")
    digest(loader)
    decoding = loader.stats()["decoding_seconds"]
    digest(loader)
    assert 0 < decoding == loader.stats()["decoding_seconds"]

    write("photos/0/2.img.jpg", encode(noise(50, 60, 3, seed=99), "JPEG"))
    Path("photos/1/5.img.jpg").write_bytes(b"gone")
    fresh = loader_of(photos, RECIPES[recipe], on_error="skip")
    for each in (loader, fresh):
        # Another epoch than the one that is being made ahead.
        each.set_epoch(9)
    with pytest.warns(ct.CalotypeWarning, match="5.img.jpg"):
        assert digest(loader) == digest(fresh)
    assert loader.stats()["cached"] == FILES - 1


def test_a_validation_set_is_kept_as_its_final_bytes(photos):
    loader = loader_of(photos, RECIPES["validation"], cache=True)
    digest(loader)
    assert loader.stats()["cache_bytes"] < FILES * (33 * 33 * 3 + 256)
    twin = pickle.loads(pickle.dumps(loader))
    assert twin.stats()["cached"] == 0
    assert digest(twin) == digest(loader)


@pytest.mark.parametrize("depth", [8, 16])
def test_masks_follow_their_cached_images(depth):
    for k in range(6):
        pixels = noise(40 + k, 50, seed=k).astype(f"u{depth // 8}") * (2**depth // 255)
        write(f"images/{k}.png", encode(pixels))
        write(f"masks/{k}.png", encode(noise(40 + k, 50, seed=k + 9).astype("u2") * (1 + k % 2)))
    steps = [T.Resize(30), T.Pad(4), T.RandomCrop(32), T.RandomHorizontalFlip()]
    plain, cached = (
        loader_of("images", steps, masks="masks", depth=depth, cache=each) for each in (False, True)
    )
    assert epochs_of(cached) == epochs_of(plain)
    assert cached.stats()["cached"] == 6


def test_an_archive_that_changes_is_not_served_from_the_cache(photos):
    with tarfile.open("photos.tar", "w") as tar:
        tar.add(photos)
    loader = loader_of("photos.tar", cache=True)
    assert epochs_of(loader) == epochs_of(loader_of(photos))
    os.truncate("photos.tar", 2048)
    loader.set_epoch(9)
    with pytest.raises(OSError, match="has changed"):
        digest(loader)


def test_a_prepared_dataset_is_cached_only_after_a_resize(photos):
    ct.prep(photos, "set.npy", size=48, color="rgb", quiet=True)
    for recipe, kept in (("training", 0), ("validation", FILES)):
        plain, cached = (loader_of("set.npy", RECIPES[recipe], cache=c) for c in (False, True))
        assert epochs_of(cached) == epochs_of(plain)
        assert cached.stats()["cached"] == kept


def test_a_file_that_a_worker_cached_still_gets_its_warning():
    jpeg = encode(noise(30, 30, 3), "JPEG")
    write("odd/a.jpg", jpeg[:-2] + (noise(600, 1) // 2).tobytes() + jpeg[-2:])
    with pytest.warns(ct.CalotypeWarning, match=r"a\.jpg"):
        digest(loader_of("odd", RECIPES["python"], cache=True))


@pytest.mark.parametrize("cache", [-1, 8, 0.5, "8GB", np.nan])
def test_a_size_that_cannot_be_meant_in_bytes_is_refused(photos, cache):
    with pytest.raises(ValueError, match="number of bytes"):
        ct.Loader(photos, cache=cache)


def test_a_budget_beyond_the_memory_takes_only_what_is_filled(photos):
    python("""
        import calotype as ct, resource
        loader = ct.Loader("photos", batch_size=1, cache=1e18)
        assert len(list(loader)) == loader.stats()["cached"] == 12
        assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < 1_000_000
    """)

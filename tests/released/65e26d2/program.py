"""Uses what is new in the Python package. Run it in a folder that holds a copy of images/."""

import hashlib
import json
import pickle
import shutil
import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image, ImageOps

import calotype as ct
from calotype import transforms as T

warnings.simplefilter("ignore", ct.CalotypeWarning)
COLOUR = "images/cat/colour.png"
RGB = np.array(Image.open(COLOUR))
AUGMENT = T.Compose(
    [T.RandomResizedCrop(8), T.RandomHorizontalFlip(), T.ToTensor(), T.Normalize([0.5], [0.25])]
)


def equal(actual, expected):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_array_equal(np.asarray(actual), expected)


def fails(kind, call):
    try:
        call()
    except kind:
        return True
    return False


def digest(*passes):
    parts = (part.tobytes() for batches in passes for batch in batches for part in batch)
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16]


def positions(loader):
    return [indices.tolist() for _, _, indices in loader]


def write_photos():
    for k in range(21):
        Path(f"photos/{'abc'[k % 3]}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.roll(RGB, k, 1)[k // 2 :]).save(f"photos/{'abc'[k % 3]}/{k:02}.png")


def images():
    every = ct.Images(source="photos", transform=None, color="rgb", no_exif=False)
    assert (len(every), every.classes, every.paths[0]) == (21, ["a", "b", "c"], "photos/a/00.png")
    assert every.targets == every.labels.tolist() == [0] * 7 + [1] * 7 + [2] * 7
    assert every.class_to_idx == {"a": 0, "b": 1, "c": 2}
    equal(every[0][0], RGB)
    assert ct.Images("photos", lambda image: image.size)[0] == ((40, 30), 0)
    assert every.subset([20, 0]).targets == [2, 0]
    assert every.subset(every.labels == 1).targets == [1] * 7
    train, val = every.split(fraction=2 / 7, seed=1)
    assert sorted(train.paths + val.paths) == every.paths
    assert val.targets == [0, 0, 1, 1, 2, 2]
    assert pickle.loads(pickle.dumps(val)).targets == val.targets

    encoded = [Path(path).read_bytes() for path in every.paths[:2]]
    assert ct.Images(every.paths[:2], labels=["y", "x"]).targets == [1, 0]
    equal(ct.Images(encoded, labels=[3, 1])[0][0], RGB)
    Path("labels.csv").write_text("id,size,kind\n03,1,odd\n00,2,even\n")
    listed = ct.Images("photos/a", labels="labels.csv", name_column="id", label_column=3)
    assert (listed.classes, listed.targets) == (["even", "odd"], [0, 1])

    shutil.make_archive("pets", "zip", ".", "photos")
    assert pickle.loads(pickle.dumps(ct.Images("pets.zip"))).targets == every.targets
    table = pa.table({"image": [{"bytes": data} for data in encoded], "label": [1, 0]})
    pq.write_table(table, "train-0.parquet", compression="none")
    equal(next(iter(ct.Loader("train-*.parquet", AUGMENT)))[1], [1, 0])


def a_seed_keeps_its_batches():
    def loader(transform=AUGMENT, **options):
        return ct.Loader("photos", transform, 4, seed=7, with_indices=True, **options)

    shuffled = loader(shuffle=True)
    every_step = [
        *(T.Resize(24, T.InterpolationMode.BICUBIC), T.CenterCrop(22), T.RandomCrop(20, 2)),
        *(T.RandomVerticalFlip(), T.RandomGrayscale(), T.ColorJitter(0.4, 0.4, 0.4, 0.1)),
        *(T.RandomApply([T.RandAugment()]), T.TrivialAugmentWide(), T.ToImage()),
        *(T.ToDtype("float32", scale=True), T.RandomErasing()),
    ]
    made = {
        "two epochs": digest(shuffled, shuffled),
        "ranks": digest(*(loader(shuffle=True, rank=k, world_size=4) for k in range(4))),
        "full batches": digest(loader(shuffle=True, drop_last=True, rank=1, world_size=2)),
        "a sampler": digest(loader(sampler=[5, 2, 5, 5, 9], rank=1, world_size=2)),
        "every step": digest(loader(every_step)),
        "a Python step": digest(loader([T.RandomResizedCrop(8), ImageOps.invert, T.ToTensor()])),
        "gray": digest(loader([T.Grayscale(), T.Resize((5, 6))], color="gray", no_exif=True)),
    }
    assert made == {
        "two epochs": "e6571232897b64a4",
        "ranks": "717e5561ec8a8875",
        "full batches": "2becf26b845d45b9",
        "a sampler": "938a38e89fcf01d2",
        "every step": "1ece73864a147a5c",
        "a Python step": "5ba61bcdf267a81d",
        "gray": "db29c41f5e413cfb",
    }, made
    box = {"top": 2, "left": 8, "height": 22, "width": 27}
    assert shuffled.draws(3, epoch=2)[:2] == [box, {"applied": False}]


def members():
    loader = ct.Loader(source="photos", transform=AUGMENT, batch_size=8, shuffle=True, device=None)
    assert (len(loader), loader.batch_size, loader.rank, loader.world_size) == (3, 8, 0, 1)
    assert loader.classes == loader.dataset.classes == ["a", "b", "c"]
    assert (len(loader.dataset), loader.dataset.paths[0]) == (21, "photos/a/00.png")
    equal(loader.dataset[0][0], RGB)
    assert [batch.shape for batch, _ in loader] == [(8, 3, 8, 8), (8, 3, 8, 8), (5, 3, 8, 8)]
    assert loader.epoch == 1
    loader.set_epoch(5)
    assert loader.epoch == 5
    stats = loader.stats()
    assert (stats["batches"], stats["samples"], stats["skipped"]) == (3, 21, 0)
    assert stats["waiting_on"] in (None, "reading", "decoding", "transforming", "python")
    stages = ("elapsed", "waited", "reading", "decoding", "transforming", "python")
    assert {"waited_share", "threads", *(f"{stage}_seconds" for stage in stages)} <= stats.keys()
    assert loader.preview("preview.png", count=4).png == Path("preview.png").read_bytes()
    assert "RandomResizedCrop: native" in str(loader)


def resuming():
    def loader():
        return ct.Loader("photos", AUGMENT, 8, shuffle=True)

    first = loader()
    list(first)
    states, batches = [], []
    for batch in first:
        batches.append(batch)
        states.append(json.dumps(first.state_dict()))
    following = digest(first)
    for done, state in enumerate(states, 1):
        resumed = loader()
        resumed.load_state_dict(json.loads(state))
        assert (resumed.epoch, digest(resumed), resumed.epoch) == (1, digest(batches[done:]), 2)
        assert digest(resumed) == following
    assert fails(
        ValueError, lambda: ct.Loader("photos", AUGMENT).load_state_dict(json.loads(state))
    )


def samplers():
    class OwnShare:
        num_replicas, epoch = 2, 0

        def set_epoch(self, epoch):
            self.epoch = epoch

        def __iter__(self):
            return iter([self.epoch, 10, 20])

    options = {"with_indices": True, "rank": 1, "world_size": 2}
    loader = ct.Loader("photos", AUGMENT, sampler=OwnShare(), **options)
    assert [positions(loader) for _ in range(2)] == [[[0, 10, 20]], [[1, 10, 20]]]
    loader.set_epoch(4)
    assert (loader.sampler.epoch, positions(loader)) == (4, [[4, 10, 20]])
    assert positions(ct.Loader("photos", AUGMENT, sampler=[0, 1, 2], **options)) == [[1, 0]]


def bad_files():
    for options in ({}, {"on_error": "skip"}):
        loader = ct.Loader("images", AUGMENT, 2, with_indices=True, **options)
        assert positions(loader) == [[0, 1], [2], [4, 5], [6]]
    assert fails(ct.BadDataError, lambda: list(ct.Loader("images", AUGMENT, on_error="raise")))


def masks_and_prepared_datasets():
    Path("masks").mkdir()
    labels = RGB[..., 0] % 21
    Image.fromarray(labels).save("masks/colour.png")
    ((batch, masks),) = ct.Loader([COLOUR], T.CenterCrop(10), masks="masks")
    equal(batch[0], RGB[10:20, 15:25])
    equal(masks[0], labels[10:20, 15:25])
    assert masks.dtype == np.int64

    data = ct.prep("photos", "train.npy", size=12, color="rgb", fit="crop", filter="pil-bilinear")
    ((batch, targets),) = ct.Loader(data, None)
    equal(batch, data.images)
    equal(targets, data.targets)
    assert [len(part) for part in data.split(1 / 7)] == [18, 3]
    equal(data.subset([4, 2])[:][0], data.images[[4, 2]])


def pictures():
    encoded = Path(COLOUR).read_bytes()
    equal(ct.decode(encoded), RGB)
    equal(ct.decode(COLOUR, "bgr"), RGB[..., ::-1])
    equal(ct.load_batch([encoded], (40, 30), color="rgb"), [RGB])
    Image.fromarray(np.full((4, 6), 3000, np.uint16)).save("scan.png")
    equal(ct.load("scan.png", 2, depth=16, filter="area"), [[3000] * 2] * 2)
    equal(ct.resize(RGB.astype(np.float32), (20, 15), "nearest"), RGB[::2, ::2])
    config = {"input_size": [3, 8, 8], "interpolation": "bicubic", "crop_pct": 0.875}
    config |= {"mean": [0.5] * 3, "std": [0.25] * 3}
    row = ct.load(COLOUR, recipe=config)
    assert (row.dtype, row.shape) == (np.float32, (3, 8, 8))


write_photos()
images()
a_seed_keeps_its_batches()
members()
resuming()
samplers()
bad_files()
masks_and_prepared_datasets()
pictures()
print("passed")

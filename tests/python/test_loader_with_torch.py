"""The loader with torch's seed, samplers and collation, and in a process group."""

import itertools
import json
import pickle
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import TORCHRUN, encode, noise, write
from loading import by_index, positions

import calotype as ct

pytestmark = pytest.mark.torch


@pytest.fixture(scope="module", autouse=True)
def with_torch():
    global torch, data, v2
    import torch
    from torch.utils import data
    from torchvision.transforms import v2


def steps():
    return v2.Compose([v2.RandomResizedCrop(8), v2.ToImage(), v2.ToDtype(torch.float32, True)])


def loader_of(source, transform=None, **options):
    return ct.Loader(source, transform or steps(), 4, with_indices=True, **options)


def contents(batches):
    return [(images.numpy().tobytes(), indices.tolist()) for images, _, indices in batches]


class Preset:
    def __init__(self):
        self.transforms = steps()

    def __call__(self, image):
        return self.transforms(image)


def test_the_default_seed_is_torchs_when_a_pass_begins(images):
    import timm

    for transform in (steps(), Preset(), timm.data.create_transform(8, is_training=True)):
        loader, made = loader_of(images, transform, shuffle=True), []
        for seed in (1, 2):
            torch.manual_seed(seed)
            loader.set_epoch(0)
            made.append(contents(loader))
            assert made[-1] == contents(loader_of(images, transform, shuffle=True, seed=seed))
        assert made[0] != made[1]
    for options in ({"transform": ct.transforms.Resize((8, 8))}, {"rank": 1, "world_size": 2}):
        orders = (loader_of(images, shuffle=True, seed=seed, **options) for seed in (None, 0))
        assert positions(next(orders)) == positions(next(orders))


def test_a_loaded_state_brings_its_seed(images):
    torch.manual_seed(1)
    loader = loader_of(images, shuffle=True)
    next(batches := iter(loader))
    state, expected = loader.state_dict(), contents([*batches, *loader])
    resumed = loader_of(images, shuffle=True)
    resumed.load_state_dict(state)
    torch.manual_seed(2)
    assert contents([*resumed, *resumed]) == expected


@pytest.mark.parametrize("seed", [None, 3])
@pytest.mark.parametrize("done", [0, 2])
@pytest.mark.parametrize("kind", ["random", "weighted", "subset", "own generator", "batches"])
def test_torchs_random_samplers_resume_exactly(images, kind, seed, done):
    def loader():
        if kind == "batches":
            batches = data.BatchSampler(data.RandomSampler(images), 4, False)
            return ct.Loader(images, steps(), batch_sampler=batches, with_indices=True, seed=seed)
        sampler = {
            "random": data.RandomSampler(images),
            "weighted": data.WeightedRandomSampler(range(1, 24), 23),
            "subset": data.SubsetRandomSampler(range(20)),
            "own generator": data.RandomSampler(images, generator=torch.Generator().manual_seed(0)),
        }[kind]
        return loader_of(images, sampler=sampler, seed=seed)

    torch.manual_seed(1)
    first = loader()
    earlier = positions(first)
    batches = iter(first)
    begun = positions(itertools.islice(batches, done))
    state, users = json.loads(json.dumps(first.state_dict())), torch.get_rng_state()
    expected = contents(batches)
    assert begun + [indices for _, indices in expected] != earlier
    torch.manual_seed(2)
    # With a given seed, an epoch that has not begun draws from torch's generator as it stands.
    if (seed, done) == (3, 0):
        torch.set_rng_state(users)
    resumed = loader()
    resumed.load_state_dict(state)
    assert contents(resumed) == expected


def test_with_a_given_seed_a_sampler_draws_as_it_would_alone(images):
    sampler = data.RandomSampler(images)
    torch.manual_seed(0)
    expected = [*sampler, *sampler]
    torch.manual_seed(0)
    loader = loader_of(images, sampler=sampler, seed=0)
    assert list(itertools.chain(*positions([*loader, *loader]))) == expected


def test_samplers_that_know_their_rank_are_not_shared_out_again(images):
    from transformers.trainer_pt_utils import ShardSampler

    for rank in range(2):
        sampler = ShardSampler(images, 4, num_processes=2, process_index=rank)
        loader = loader_of(images, sampler=sampler, rank=rank, world_size=2)
        assert list(itertools.chain(*positions(loader))) == list(sampler)
        sampler = data.DistributedSampler(images, 2, rank)
        loader = loader_of(images, ct.transforms.RandomCrop(9), sampler=sampler, seed=0)
        whole = by_index(loader_of(images, ct.transforms.RandomCrop(9)))
        assert by_index(loader).items() < whole.items()


def test_the_copies_of_repeated_augmentation_get_different_draws(images):
    from timm.data.distributed_sampler import RepeatAugSampler

    copies = []
    for rank in range(4):
        sampler = RepeatAugSampler(images, 4, rank)
        loader = loader_of(images, sampler=sampler, rank=rank, world_size=4, seed=0)
        for batch, _, indices in loader:
            copies += zip(indices.tolist(), (x.numpy().tobytes() for x in batch), strict=True)
    assert len(set(copies)) == len(copies) == 3 * len({k for k, _ in copies})


def test_timms_mixup_gets_full_batches_though_a_file_is_bad(images):
    from timm.data import Mixup

    write(images.paths[5], b"")
    with pytest.warns(ct.CalotypeWarning, match="skipped"):
        mixed = [
            Mixup(num_classes=3)(*batch) for batch in ct.Loader(images, steps(), 4, drop_last=True)
        ]
    assert [soft.shape for _, soft in mixed] == [(4, 3)] * 5


def test_targets_are_collated_as_torch_collates_them(images):
    plain = v2.Compose([v2.Resize((4, 4)), v2.PILToTensor()])
    rows = np.arange(46).reshape(23, 2)
    for targets in (
        rows,
        rows.tolist(),
        torch.tensor(rows).float(),
        list(torch.tensor(rows)),
        (rows[:, 0] / 2).tolist(),
        [{"a": k > 3, "b": (k, np.float32(k))} for k in range(23)],
    ):
        source = ct.Images(images.paths, plain, targets=targets)
        ours = list(map(list, ct.Loader(source, batch_size=5)))
        torch.testing.assert_close(ours, list(data.DataLoader(source, 5)), rtol=0, atol=0)


@pytest.mark.parametrize("ending", [[], ["PILToTensor"], ["ToImage"], ["ToImage", "ToPureTensor"]])
def test_a_collate_fn_gets_what_it_would_get_in_a_data_loader(images, ending):
    transform = v2.Compose([v2.Resize(20), *(getattr(v2, name)() for name in ending)])
    source = ct.Images("in", transform)
    loaders = (
        make(source, batch_size=23, collate_fn=list) for make in (ct.Loader, data.DataLoader)
    )
    for ours, theirs in zip(*(next(iter(each)) for each in loaders), strict=True):
        assert (type(ours), *map(type, ours)) == (type(theirs), *map(type, theirs))
        np.testing.assert_equal([np.asarray(ours[0]), ours[1]], [np.asarray(theirs[0]), theirs[1]])


def test_boxes_that_would_not_move_with_their_image_are_refused(images):
    from torchvision import tv_tensors

    boxes = tv_tensors.BoundingBoxes([[0, 0, 9, 9]], format="XYXY", canvas_size=(50, 60))
    source = ct.Images(images.paths, targets=[{"boxes": boxes}] * 23)
    with pytest.raises(ValueError, match="boxes or masks would stay"):
        ct.Loader(source, [steps(), lambda image: image])
    ((_, target), *_), *_ = ct.Loader(source, v2.ToImage(), collate_fn=list)
    assert target["boxes"] is boxes


def test_mixup_as_a_collate_fn_mixes_the_loaders_batches(images):
    mixup = v2.MixUp(num_classes=3)
    options = {"shuffle": True, "seed": 1, "device": "cpu"}
    mixed = ct.Loader(
        images, steps(), 8, collate_fn=lambda b: mixup(*data.default_collate(b)), **options
    )
    shares = set()
    for (x, soft), (plain, labels) in zip(
        mixed, ct.Loader(images, steps(), 8, **options), strict=True
    ):
        k = int((labels != labels.roll(1)).nonzero()[0])
        shares.add(share := float(soft[k, labels[k]]))
        torch.testing.assert_close(x, share * plain + (1 - share) * plain.roll(1, 0))
    assert len(shares) == 3


def test_it_is_a_data_loader_that_can_be_rebuilt_from_its_parts(images):
    class Own(ct.Loader):
        pass

    assert isinstance(Own(images, steps()), data.DataLoader)
    loader, reference = (loader_of(images, shuffle=True, seed=1) for _ in range(2))
    assert isinstance(pickle.loads(pickle.dumps(loader)), data.DataLoader)
    assert isinstance(loader, ct.Loader)
    for collate_fn in (loader.collate_fn, None):
        rebuilt = data.DataLoader(
            loader.dataset, batch_sampler=loader.batch_sampler, collate_fn=collate_fn
        )
        assert contents(rebuilt) == contents(reference)
    for workers in (0, 1):
        rebuilt = data.DataLoader(loader.dataset, 23, num_workers=workers)
        (first,), (second,) = contents(rebuilt), contents(rebuilt)
        assert first[1] == second[1] == list(range(23))
        assert first[0] != second[0]


RANKS = """
import itertools, json, os, time
import numpy as np, torch
from torch import distributed
from torch.utils import data
from torchvision import transforms as T
import calotype as ct
from calotype._training import ranks

rank = int(os.environ["RANK"])
torch.manual_seed(100 + rank)
counts = itertools.count(1)

def loader(source="in", **options):
    # The store tells loaders apart by their steps' names too.
    steps = [T.Resize((4, 4)), *[T.RandomHorizontalFlip()] * next(counts)]
    return ct.Loader(source, steps, 4, with_indices=True, **options)

def seen(batches):
    return [k for batch in batches for k in batch[-1].tolist()]

def twice(batches):
    return [seen(batches), seen(batches)]

def after_a_look(batches, count, sets_epoch=False):
    if rank == 0:
        list(itertools.islice(batches, count))
    if sets_epoch:
        return [batches.set_epoch(epoch) or seen(batches) for epoch in range(2)]
    return twice(batches)

def alone(who, **options):
    train, val = loader(shuffle=True), loader(**options)
    epochs = []
    for _ in range(2):
        epochs.append(seen(train))
        if rank == who:
            seen(val)
        distributed.barrier()
    return epochs

def late():
    time.sleep(0.5 if rank == 0 else 0)
    return twice(loader(shuffle=True))

def rank_1_alone_and_shuffled():
    ranks._SECONDS_OF_PATIENCE = 0.1
    return alone(1, shuffle=True)

def after_a_loader_of_rank_0():
    def same():
        return ct.Loader("in", T.CenterCrop(4), 4, shuffle=True, with_indices=True)

    if rank == 0:
        seen(same())
    distributed.barrier()
    torch.manual_seed(7 + rank)
    return twice(same())

def rows(**options):
    return [dataset.batches(4, shuffle=True, **options) for _ in range(2)]

def gone_through(epochs):
    return [list(each) and each.rows.tolist() for each in epochs]

def in_another_epoch(batches):
    batches.set_epoch(rank)
    return twice(batches)

class WithReplacement(list):
    def __init__(self):
        super().__init__(np.random.default_rng(rank).integers(0, 23, 23))

dataset = ct.Dataset("a.npy")
early, early_rows = loader(shuffle=True), rows()
distributed.init_process_group("gloo")
scenarios = {
    "made before the group": lambda: twice(early),
    "rank 0 is late": late,
    "the seed of rank 0": lambda: twice(loader(shuffle=True, seed=100)),
    "unshuffled": lambda: twice(loader()),
    "random sampler": lambda: twice(loader(sampler=data.RandomSampler(range(23)))),
    "rows made before the group": lambda: gone_through(early_rows),
    "a look, then set_epoch": lambda: after_a_look(loader(shuffle=True), 2, True),
    "rank 0 validates alone": lambda: alone(0),
    "rank 1 validates alone": lambda: alone(1),
    "rank 0 validates alone, shuffled": lambda: alone(0, shuffle=True),
    "after a loader of rank 0": after_a_loader_of_rank_0,
    "with replacement": lambda: twice(loader(sampler=WithReplacement())),
    "different seeds": lambda: twice(loader(shuffle=True, seed=42 + rank)),
    "rows with different seeds": lambda: gone_through(rows(seed=rank)),
    "different epochs": lambda: in_another_epoch(loader(shuffle=True)),
    "a look at one batch": lambda: after_a_look(loader(shuffle=True), 1),
    "a look at two batches": lambda: after_a_look(loader(shuffle=True), 2),
    "sampler seeded by rank": lambda: twice(
        loader(sampler=data.RandomSampler(range(23), generator=torch.Generator().manual_seed(rank)))
    ),
    "sampler of a share": lambda: twice(loader(sampler=range(rank, 23, 2))),
    "sampler of a block": lambda: twice(loader(sampler=np.array_split(range(23), 2)[rank])),
    "source of a share": lambda: twice(loader(ct.Images("in").subset(range(rank, 23, 2)))),
    "a share twice": lambda: twice(loader(sampler=[*range(rank, 23, 2)] * 2)),
    "oversampled by rank": lambda: twice(
        loader(sampler=np.random.default_rng(rank).permutation([*range(23), 0, 1]))
    ),
    "bytes of a share": lambda: twice(
        loader(ct.Images([open(path, "rb").read() for path in dataset.paths[rank:22:2]]))
    ),
    "a larger source": lambda: twice(loader(ct.Images("in").subset(range(9 + 9 * rank)))),
    "rows of a share": lambda: list(dataset.subset(range(rank, 23, 2)).batches(5)) and None,
    "bad files on both ranks": lambda: seen(loader("bad")),
    "rank 1 validates alone, shuffled": rank_1_alone_and_shuffled,
}
results = {}
for name, scenario in scenarios.items():
    try:
        results[name] = scenario()
    except ValueError as refusal:
        results[name] = str(refusal)
    distributed.barrier()
json.dump(results, open(f"results.{rank}", "w"))
distributed.destroy_process_group()
"""


def test_two_ranks_see_each_image_or_refuse_and_never_hang(images):
    ct.prep("in", "a.npy", size=4)
    for k in range(40):
        write(f"bad/a/{k:02}.png", encode(noise(4, 4, 3))[: 50 if k < 12 else None])
    write("ranks.py", RANKS.encode())
    command = [*TORCHRUN, "--nproc-per-node=2", "ranks.py"]
    run = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr
    assert run.stderr.count("rank 0 has not begun this pass") == 1
    assert "has used a loader alone" in run.stderr
    first, second = (json.loads(Path(f"results.{rank}").read_text()) for rank in range(2))
    refusals = {
        "different seeds": "different seeds",
        "rows with different seeds": "different seeds",
        "different epochs": "different epochs",
        "a look at one batch": "different epochs",
        "a look at two batches": "different numbers of batches",
        "sampler seeded by rank": "different positions",
        "sampler of a share": "different positions",
        "sampler of a block": "different positions",
        "source of a share": "different images",
        "a share twice": "different positions",
        "oversampled by rank": "different positions",
        "bytes of a share": "different images",
        "a larger source": "different images",
        "rows of a share": "different images",
        "bad files on both ranks": "11 of 40 images",
    }
    for name, results in ((name, (first[name], second[name])) for name in first):
        said = [each for each in results if isinstance(each, str)]
        if name in refusals:
            assert any(refusals[name] in each for each in said), (name, results)
            continue
        assert not said, name
        epochs = [a + b for a, b in zip(*results, strict=True)]
        assert {len(each) for each in epochs} == {23 if name == "unshuffled" else 24}, name
        assert name == "with replacement" or all(len(set(each)) == 23 for each in epochs), name
        assert (epochs[0] == epochs[1]) == (name in ("unshuffled", "with replacement")), name
    for name in ("made before the group", "rank 0 is late"):
        assert (first[name], second[name]) == (
            first["the seed of rank 0"],
            second["the seed of rank 0"],
        )

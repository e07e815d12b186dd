"""The loader inside the real Lightning and Accelerate, beside a DataLoader on the same images."""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, TORCHRUN, encode, noise, write

pytestmark = pytest.mark.frameworks
ALL = list(range(21))
KINDS = ("calotype", "torch")


class Logs:
    """What each rank saw: for a scenario and an epoch, its batches of (position, checksum)."""

    def __init__(self, folder, ranks, command, steps="native"):
        for k in ALL:
            data = encode(noise(40, 30, 3, seed=k))
            write(folder / f"in/{k // 7}/{k:02}.png", data)
            write(folder / f"bad/{k // 7}/{k:02}.png", data[: 50 if k == 5 else None])
        variables = {"PYTHONPATH": str(ROOT / "build/python"), "OMP_NUM_THREADS": "1"}
        variables |= {"MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo", "STEPS": steps}
        result = subprocess.run(
            command, cwd=folder, env=os.environ | variables, capture_output=True, timeout=900
        )
        assert result.returncode == 0, result.stderr.decode()[-6000:]
        self.ranks = [json.loads((folder / f"log.{k}.json").read_text()) for k in range(ranks)]

    def batches(self, scenario, epoch):
        return [rank[scenario].get(str(epoch), []) for rank in self.ranks]

    def positions(self, scenario, epoch):
        return [[k for batch in rank for k, _ in batch] for rank in self.batches(scenario, epoch)]

    def sizes(self, scenario, epoch):
        return [list(map(len, rank)) for rank in self.batches(scenario, epoch)]

    def together(self, scenario, epoch):
        return sorted(itertools.chain(*self.positions(scenario, epoch)))

    def samples(self, scenario, epoch):
        return {tuple(each) for rank in self.batches(scenario, epoch) for b in rank for each in b}


RUNS = {"alone": (1, "native"), "two ranks": (2, "native"), "with workers": (2, "python")}


def program(name):
    return Path(__file__).with_name(name)


@pytest.fixture(scope="module", params=RUNS)
def lightning(request, tmp_path_factory):
    ranks, steps = RUNS[request.param]
    strategy = "ddp" if ranks > 1 else "auto"
    command = [sys.executable, program("in_lightning.py"), str(ranks), strategy]
    return Logs(tmp_path_factory.mktemp("lightning"), ranks, command, steps)


@pytest.fixture(scope="module", params=RUNS)
def accelerate(request, tmp_path_factory):
    ranks, steps = RUNS[request.param]
    launcher = [*TORCHRUN, "--nproc-per-node=2"] if ranks > 1 else [sys.executable]
    command = [*launcher, program("in_accelerate.py")]
    return Logs(tmp_path_factory.mktemp("accelerate"), ranks, command, steps)


def assert_shuffled_as_in_torch(logs, scenario, is_whole=True):
    """Each rank has the DataLoader's batch sizes, the ranks share the images, and epochs differ."""
    for epoch in range(3):
        ours, theirs = (logs.together(f"{kind}/{scenario}", epoch) for kind in KINDS)
        assert logs.sizes(f"calotype/{scenario}", epoch) == logs.sizes(f"torch/{scenario}", epoch)
        assert len(set(ours)) == len(set(theirs))
        assert not is_whole or set(ours) == set(ALL)
    for a, b in itertools.combinations(range(3), 2):
        assert logs.positions(f"calotype/{scenario}", a) != logs.positions(
            f"calotype/{scenario}", b
        )
        same = logs.samples(f"calotype/{scenario}", a) & logs.samples(f"calotype/{scenario}", b)
        assert len(same) <= 1


def assert_same_positions_as_in_torch(logs, scenario, epochs=range(3)):
    for epoch in epochs:
        ours, theirs = (logs.positions(f"{kind}/{scenario}", epoch) for kind in KINDS)
        assert ours == theirs
        assert all(ours)


@pytest.mark.parametrize("scenario", ["fit", "reload", "random sampler", "limit"])
def test_lightning_trains_on_a_new_shared_epoch_each_time(lightning, scenario):
    assert_shuffled_as_in_torch(lightning, scenario, is_whole=scenario != "limit")


def test_lightning_pickles_a_loader_for_spawned_ranks(tmp_path):
    logs = Logs(tmp_path, 2, [sys.executable, program("in_lightning.py"), "2", "ddp_spawn"])
    orders = [logs.positions("calotype/fit", epoch) for epoch in range(3)]
    assert all(sorted({*a, *b}) == ALL and len(a) == len(b) == 11 for a, b in orders)
    assert orders[0] != orders[1] != orders[2]
    assert logs.together("calotype/fit/val", 2) == ALL


@pytest.mark.parametrize("scenario", ["fit", "reload"])
def test_lightning_validates_each_image_once(lightning, scenario):
    for epoch in range(3):
        ours, theirs = (lightning.positions(f"{kind}/{scenario}/val", epoch) for kind in KINDS)
        assert lightning.together(f"calotype/{scenario}/val", epoch) == ALL
        # Its DistributedSampler pads the DataLoader's last rank.
        assert ours == [each[: len(own)] for each, own in zip(theirs, ours, strict=True)]


def test_lightning_leaves_a_distributed_sampler_alone(lightning):
    assert_same_positions_as_in_torch(lightning, "distributed sampler")


@pytest.mark.parametrize("scenario", ["predict", "predict by hook"])
def test_lightning_predicts_each_image_once_and_knows_its_index(lightning, scenario):
    assert_same_positions_as_in_torch(lightning, scenario, [0])
    assert lightning.together(f"calotype/{scenario}", 0) == ALL
    ours, theirs = (lightning.batches(f"{kind}/{scenario}/indices", 0) for kind in KINDS)
    assert ours == theirs


def test_lightning_overfits_on_the_first_batches(lightning):
    assert_same_positions_as_in_torch(lightning, "overfit")


def test_a_short_loader_that_lightning_cycles_never_repeats_its_draws(lightning):
    samples = [lightning.samples("cycle/short", epoch) for epoch in range(3)]
    count = sum(len(lightning.together("cycle/short", epoch)) for epoch in range(3))
    assert count > 100
    # Two crops of so small a picture are now and then the same.
    assert len(set.union(*samples)) >= count - 5


@pytest.mark.parametrize("scenario", ["fit again", "predict again"])
def test_lightning_gets_new_draws_each_time_that_it_starts_over(lightning, scenario):
    runs = [lightning.samples(f"{scenario}/{run}", 0) for run in range(3)]
    assert [len(run) for run in runs] == [21] * 3
    assert all(len(a & b) <= 1 for a, b in itertools.combinations(runs, 2))


def test_lightning_pairs_no_prediction_with_another_image(lightning):
    assert "bad/0/05.png has no prediction" in lightning.ranks[0]["bad prediction"]["0"]


def test_a_trainer_on_one_device_sees_every_image_though_there_is_a_group(lightning):
    assert [k for batch in lightning.ranks[0]["one device/val"]["0"] for k, _ in batch] == ALL


def test_lightning_resumes_with_another_batch_size_after_an_epochs_last_batch(lightning):
    assert set(lightning.together("larger batches", 2)) == set(ALL)
    assert max(lightning.sizes("larger batches", 2)[0]) == 8


def test_lightning_still_validates_when_a_whole_batch_is_bad(lightning):
    for epoch in range(3):
        assert set(lightning.together("bad file", epoch)) == set(ALL) - {5}
        assert lightning.together("bad file/val", epoch) == ALL


@pytest.mark.parametrize(
    "scenario",
    ["resume", "resume with val", "resume with limit", "resume by steps", "resume weighted"],
)
def test_lightning_resumes_as_an_uninterrupted_run_goes_on(lightning, scenario):
    for rank in lightning.ranks:
        whole = list(itertools.chain(*rank[scenario].values()))
        steps = len(rank[scenario]["0"])
        done = {"end-1": 2 * steps} | {f"step-1-{k}": k for k in range(steps + 1, 2 * steps + 1)}
        for name, count in done.items():
            rest = list(itertools.chain(*rank[f"{scenario}/from {name}"].values()))
            if (scenario, name) == ("resume by steps", "end-1"):
                # Lightning then ends the next epoch after one batch, whatever the loader.
                assert len(rank["torch by steps/from end-1"]["1"]) == 1
                assert rest[0] == whole[count]
            else:
                assert rest == whole[count:] != [], name


@pytest.mark.parametrize("scenario", ["train", "random sampler", "break", "drop last"])
def test_accelerate_trains_on_a_new_shared_epoch_each_time(accelerate, scenario):
    assert_shuffled_as_in_torch(accelerate, scenario, scenario in ("train", "random sampler"))


@pytest.mark.parametrize(
    "scenario", ["val", "skip", "buckets", "split_batches", "dispatch_batches"]
)
def test_accelerate_deals_out_the_batches_of_a_data_loader(accelerate, scenario):
    assert_same_positions_as_in_torch(accelerate, scenario, [0])


def test_accelerate_syncs_gathers_and_moves_as_for_a_data_loader(accelerate):
    for rank in accelerate.ranks:
        for scenario in ("synced", "gathered", "device"):
            assert rank[f"calotype/{scenario}"] == rank[f"torch/{scenario}"]
        assert rank["calotype/synced"]["0"][-1] is True
        assert rank["calotype/gathered"]["0"] == ALL
        assert rank["calotype/device"]["0"] == ["meta"] * 3


def test_a_prepared_loader_has_the_plain_loaders_pixels(accelerate):
    for epoch in range(3):
        assert accelerate.samples("seeded", epoch) == accelerate.samples("seeded/plain", epoch)
    plain = accelerate.batches("seeded/plain", 0)
    assert accelerate.batches("seeded/plain skip", 0) == [rank[1:] for rank in plain]


@pytest.mark.parametrize("way", ["set_epoch", "registered", "stateful"])
def test_accelerate_resumes_as_an_uninterrupted_run_goes_on(accelerate, way):
    for rank in accelerate.ranks:
        whole = rank[way]
        assert rank[f"{way}/from end"] == {"1": whole["1"], "2": whole["2"]}
        assert rank[f"{way}/from step"] == {"1": whole["1"][1:], "2": whole["2"]}


def test_a_bad_file_leaves_accelerates_ranks_with_batches_of_one_size(accelerate):
    expected = [4, 3, 4, 4, 4, 1] if len(accelerate.ranks) == 1 else [8, 8, 8]
    assert accelerate.batches("bad file", 0)[0] == expected


@pytest.mark.parametrize("scenario", ["ahead", "ahead in parts"])
def test_a_prepared_loader_works_ahead(accelerate, scenario):
    for were_queued in accelerate.batches(scenario, 0):
        assert len(were_queued) > 10
        # Two batches show which of them this rank takes, and the last may be padded.
        assert all(were_queued[2:-1])


def test_accelerate_may_not_share_out_a_ranks_share(accelerate):
    assert "share out again" in accelerate.ranks[0]["shared twice"]["0"]

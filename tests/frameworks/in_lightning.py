"""Trains in Lightning, on so many processes: in_lightning.py DEVICES STRATEGY."""

import logging
import sys

import lightning as L
import torch
from lightning.pytorch.callbacks import BasePredictionWriter, ModelCheckpoint
from scenarios import AUGMENT, LOG, MAKERS, calotype, note, save_log
from torch.utils.data import DistributedSampler, RandomSampler, WeightedRandomSampler

import calotype as ct

logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
DEVICES, STRATEGY = int(sys.argv[1]), sys.argv[2]


class Model(L.LightningModule):
    def __init__(self, scenario, syncs=True):
        super().__init__()
        self.scenario = scenario
        self.syncs = syncs
        self.layer = torch.nn.Linear(3, 3)

    def training_step(self, batch, _):
        if isinstance(batch, dict):
            note(f"{self.scenario}/short", self.current_epoch, batch["short"])
            batch = batch["long"]
        note(self.scenario, self.current_epoch, batch)
        return torch.nn.functional.cross_entropy(self.layer(batch[0].mean((2, 3))), batch[1])

    def validation_step(self, batch, _):
        if not self.trainer.sanity_checking:
            note(f"{self.scenario}/val", self.current_epoch, batch)
            self.log(
                "mean", batch[2].float().mean(), sync_dist=self.syncs, batch_size=len(batch[2])
            )

    def predict_step(self, batch, _):
        note(self.scenario, 0, batch)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)

    def on_fit_end(self):
        save_log(self.global_rank)


class Data(L.LightningDataModule):
    def __init__(self, make):
        super().__init__()
        self.make = make

    def train_dataloader(self):
        return self.make(shuffle=True)

    def val_dataloader(self):
        return self.make()

    def predict_dataloader(self):
        return self.make(batch_size=1)


class Writer(BasePredictionWriter):
    def write_on_epoch_end(self, trainer, model, predictions, batch_indices):
        LOG[f"{model.scenario}/indices"][0] = batch_indices[0]


def trainer(*callbacks, **options):
    usual = {"max_epochs": 3, "logger": False, "enable_progress_bar": False}
    return L.Trainer(
        accelerator="cpu",
        devices=DEVICES,
        strategy=STRATEGY,
        enable_model_summary=False,
        enable_checkpointing=any(isinstance(each, ModelCheckpoint) for each in callbacks),
        callbacks=list(callbacks),
        **usual | options,
    )


def resume_from_everywhere(scenario, make_train, make_val=lambda: None, **options):
    """Saves after every batch and every epoch, and goes on from each checkpoint of epoch 1."""
    keep_all = {"dirpath": scenario, "save_top_k": -1, "auto_insert_metric_name": False}
    by_step = ModelCheckpoint(filename="step-{epoch}-{step}", every_n_train_steps=1, **keep_all)
    by_epoch = ModelCheckpoint(filename="end-{epoch}", **keep_all)
    L.seed_everything(5, verbose=False)
    first = trainer(by_step, by_epoch, **options)
    first.fit(Model(scenario), make_train(), make_val())
    steps = first.num_training_batches
    for name in ["end-1", *(f"step-1-{step + 1}" for step in range(steps, 2 * steps))]:
        L.seed_everything(5, verbose=False)
        trainer(**options).fit(
            Model(f"{scenario}/from {name}"),
            make_train(),
            make_val(),
            ckpt_path=f"{scenario}/{name}.ckpt",
        )


def main():
    # These are made before the process group, and the ranks' seeds differ.
    early = {kind: (make(shuffle=True), make()) for kind, make in MAKERS.items()}
    for kind, (train, val) in early.items():
        trainer().fit(Model(f"{kind}/fit"), train, val)
        if STRATEGY == "ddp_spawn":
            return
    rank = torch.distributed.get_rank() if DEVICES > 1 else 0
    for kind, make in MAKERS.items():
        trainer(limit_train_batches=2).fit(Model(f"{kind}/limit"), make(shuffle=True))
        trainer(reload_dataloaders_every_n_epochs=1).fit(Model(f"{kind}/reload"), Data(make))
        sampler = DistributedSampler(range(21), DEVICES, rank)
        trainer().fit(Model(f"{kind}/distributed sampler"), make(sampler=sampler))
        trainer().fit(Model(f"{kind}/random sampler"), make(sampler=RandomSampler(range(21))))
        trainer(overfit_batches=2).fit(Model(f"{kind}/overfit"), make(shuffle=True))
        trainer(Writer("epoch")).predict(Model(f"{kind}/predict"), make())
        trainer(Writer("epoch")).predict(Model(f"{kind}/predict by hook"), Data(make))
    both = {"long": calotype(batch_size=2, shuffle=True), "short": calotype(sampler=range(8))}
    trainer().fit(Model("cycle"), both)
    trainer().fit(Model("bad file"), calotype("bad", 1, shuffle=True), calotype())

    again = calotype(shuffle=True)
    for run in range(3):
        trainer(max_epochs=1).fit(Model(f"fit again/{run}"), again)
        trainer().predict(Model(f"predict again/{run}"), early["calotype"][1])
    try:
        trainer().predict(Model("bad prediction"), ct.Loader("bad", AUGMENT, rank=0, world_size=1))
    except ct.BadDataError as refusal:
        LOG["bad prediction"][0] = str(refusal)
    if rank == 0:
        alone = L.Trainer(accelerator="cpu", devices=1, logger=False, enable_progress_bar=False)
        alone.validate(Model("one device", syncs=False), calotype(), verbose=False)

    def shuffled():
        return calotype(shuffle=True)

    def weighted(**options):
        return calotype(sampler=WeightedRandomSampler(range(1, 22), 21), **options)

    resume_from_everywhere("resume", shuffled)
    resume_from_everywhere("resume with val", shuffled, calotype)
    resume_from_everywhere("resume with limit", shuffled, limit_train_batches=2)
    by_steps = {"max_epochs": -1, "max_steps": 16 // DEVICES}
    resume_from_everywhere("resume by steps", shuffled, **by_steps)
    resume_from_everywhere("torch by steps", lambda: MAKERS["torch"](shuffle=True), **by_steps)
    resume_from_everywhere("resume weighted", weighted)
    last_step = f"resume/step-1-{12 // DEVICES}.ckpt"
    trainer().fit(
        Model("larger batches"), calotype(batch_size=8, shuffle=True), ckpt_path=last_step
    )
    save_log(rank)


if __name__ == "__main__":
    main()

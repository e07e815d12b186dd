"""Trains in Accelerate, alone or under torchrun."""

import torch
from accelerate import Accelerator, DataLoaderConfiguration, skip_first_batches
from scenarios import LOG, MAKERS, calotype, note, save_log
from torch.utils.data import DistributedSampler, RandomSampler

from calotype._training.queues import Queue


def accelerator_with(**options):
    return Accelerator(
        cpu=True,
        gradient_accumulation_steps=4,
        dataloader_config=DataLoaderConfiguration(**options),
    )


def run(scenario, loader, epochs=range(3), batches=None):
    for epoch in epochs:
        for count, batch in enumerate(loader, 1):
            note(scenario, epoch, batch)
            if count == batches:
                break


def as_a_data_loader(kind, make):
    accelerator = accelerator_with()
    model = torch.nn.Linear(3, 3)
    model, train, val = accelerator.prepare(model, make(shuffle=True), make())
    for epoch in range(3):
        for batch in train:
            with accelerator.accumulate(model):
                accelerator.backward(model(batch[0].mean((2, 3))).sum())
                LOG[f"{kind}/synced"][epoch].append(accelerator.sync_gradients)
            note(f"{kind}/train", epoch, batch)
        for batch in val:
            note(f"{kind}/val", epoch, batch)
            LOG[f"{kind}/gathered"][epoch] += accelerator.gather_for_metrics(batch[2]).tolist()
    run(f"{kind}/break", accelerator.prepare(make(shuffle=True)), batches=2)
    run(f"{kind}/drop last", accelerator.prepare(make(shuffle=True, drop_last=True)))
    run(f"{kind}/random sampler", accelerator.prepare(make(sampler=RandomSampler(range(21)))))
    run(f"{kind}/skip", skip_first_batches(val, 1), [0])
    buckets = [[0, 1, 2], [3], [4, 5], [6, 7, 8, 9]]
    run(f"{kind}/buckets", accelerator.prepare(make(batch_size=1, batch_sampler=buckets)), [0])
    for option in ("split_batches", "dispatch_batches"):
        run(f"{kind}/{option}", accelerator_with(**{option: True}).prepare(make()), [0])
    on_meta = accelerator_with().prepare(make())
    on_meta.device = torch.device("meta")
    LOG[f"{kind}/device"][0] = [each.device.type for each in next(iter(on_meta))]


def through_checkpoints():
    def start(seed, **options):
        torch.manual_seed(seed + rank)
        accelerator, loader = accelerator_with(**options), calotype(shuffle=True)
        return accelerator, loader, accelerator.prepare(loader)

    def train(scenario, accelerator, prepared):
        for epoch in range(3):
            for step, batch in enumerate(prepared, 1):
                note(scenario, epoch, batch)
                if (epoch, step) == (1, 1):
                    accelerator.save_state(f"{scenario}/step")
            if epoch == 0:
                accelerator.save_state(f"{scenario}/end")
        accelerator.wait_for_everyone()

    rank = accelerator_with().process_index
    for way in ("set_epoch", "registered", "stateful"):
        for place in (None, "end", "step"):
            options = {"use_stateful_dataloader": way == "stateful"}
            # A later process has another seed until it loads the checkpoint.
            accelerator, loader, prepared = start(3 if place is None else 50, **options)
            if way == "registered":
                accelerator.register_for_checkpointing(loader)
            if place is None:
                train(way, accelerator, prepared)
                continue
            accelerator.load_state(f"{way}/{place}")
            if way == "set_epoch":
                prepared.set_epoch(1)
            skips = place == "step" and way != "stateful"
            scenario = f"{way}/from {place}"
            run(scenario, accelerator.skip_first_batches(prepared, 1) if skips else prepared, [1])
            run(scenario, prepared, [2])


def count_batches_made_ahead(scenario, loader):
    start_with = Queue.start_with

    def counting(queue, requests):
        is_queued = queue.requests and queue.requests[0].seeds() == requests[0].seeds()
        LOG[scenario][0].append(bool(is_queued))
        start_with(queue, requests)

    Queue.start_with = counting
    list(loader)
    Queue.start_with = start_with


def main():
    accelerator = accelerator_with()
    torch.manual_seed(accelerator.process_index)
    for kind, make in MAKERS.items():
        as_a_data_loader(kind, make)
    through_checkpoints()
    run("seeded", accelerator.prepare(calotype(shuffle=True, seed=9)))
    run("seeded/plain", calotype(shuffle=True, seed=9))
    run("seeded/plain skip", skip_first_batches(calotype(shuffle=True, seed=9), 1), [0])
    for batch in accelerator.prepare(calotype("bad")):
        LOG["bad file"][0].append(len(accelerator.gather(batch[2])))
    count_batches_made_ahead("ahead", accelerator.prepare(calotype(batch_size=1)))
    in_parts = accelerator_with(split_batches=True)
    count_batches_made_ahead("ahead in parts", in_parts.prepare(calotype(batch_size=2)))
    try:
        accelerator.prepare(calotype(sampler=DistributedSampler(range(21), 2, 0)))
    except ValueError as refusal:
        LOG["shared twice"][0] = str(refusal)
    save_log(accelerator.process_index)
    accelerator.wait_for_everyone()
    accelerator.end_training()


if __name__ == "__main__":
    main()

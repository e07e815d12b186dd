"""ct.Loader inside Lightning and Accelerate, and with other targets, beside a plain loop."""

import gc
import logging
import multiprocessing
import statistics
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import peers
import training_loaders as loaders
from common import Report, print_table
from training import FILES, imagenet_like

import calotype as ct

# The first epoch only warms up.
EPOCHS = 4


class Clock:
    """Times from the first epoch's last batch to the last epoch's."""

    def __init__(self) -> None:
        self.images = 0
        self.times: list[float] = []
        self.last_batch: Any = None

    def count(self, batch: Any) -> None:
        self.images += len(batch[0])
        if self.images % FILES == 0:
            self.times.append(time.perf_counter())
            self.last_batch = batch[0]

    def rate(self) -> float:
        return (EPOCHS - 1) * FILES / (self.times[EPOCHS - 1] - self.times[0])


def in_a_loop(loader: Any, clock: Clock) -> None:
    for _ in range(EPOCHS):
        for batch in loader:
            clock.count(batch)


def in_accelerate(loader: Any, clock: Clock) -> None:
    from accelerate import Accelerator

    in_a_loop(Accelerator(cpu=True).prepare(loader), clock)


def in_lightning(loader: Any, clock: Clock) -> None:
    import lightning

    class Idle(lightning.LightningModule):  # type: ignore[misc]
        def training_step(self, batch: Any) -> None:
            clock.count(batch)

        def configure_optimizers(self) -> None:
            self.automatic_optimization = False

    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="lightning")
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar"], False)
    lightning.Trainer(accelerator="cpu", max_epochs=EPOCHS, **quiet).fit(Idle(), loader)


def ours(folder: Path, targets: Any = None) -> Any:
    images = ct.Images(folder)
    source = images if targets is None else ct.Images(images.paths, targets=targets)
    return ct.Loader(source, loaders.transform(""), loaders.BATCH, shuffle=True, seed=0)


def race(folder: Path, cores: int, rounds: int) -> dict[str, float]:
    captions = [f"A photo of something, number {k}, with a few more words" for k in range(FILES)]
    floats = np.random.default_rng(0).random((FILES, 40), np.float32)
    ways: dict[str, tuple[Callable[[Any, Clock], None], Callable[[], Any]]] = {
        "A plain loop": (in_a_loop, lambda: ours(folder)),
        "Captions": (in_a_loop, lambda: ours(folder, captions)),
        "40 floats": (in_a_loop, lambda: ours(folder, floats)),
        "Lightning": (in_lightning, lambda: ours(folder)),
        "Accelerate": (in_accelerate, lambda: ours(folder)),
        "torchvision in Accelerate": (
            in_accelerate,
            lambda: loaders.data_loader(folder, "", cores),
        ),
    }
    rates: dict[str, list[float]] = {name: [] for name in ways}
    expected = None
    for turn in range(rounds):
        # In rotating order, and with the last way's workers gone.
        for name in np.roll(list(ways), -turn).tolist():
            gc.collect()
            loop, make = ways[name]
            loop(make(), clock := Clock())
            rates[name].append(clock.rate())
            expected = clock.last_batch if expected is None else expected
            if "torchvision" not in name and not clock.last_batch.equal(expected):
                raise SystemExit(f"{name}: the last batch differs from the plain loop's")
    return {name: statistics.median(each) for name, each in rates.items()}


def run(photos: Sequence[Path], work: Path, cores: int, rounds: int, report: Report) -> None:
    if not all(map(peers.present, ("torchvision", "Lightning", "Accelerate"))):
        return
    imagenet_like(photos, work / "frameworks")
    # In another process, so that this one stays free of the frameworks' threads.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
        rates = worker.submit(race, work / "frameworks", cores, rounds).result()
    plain = rates["A plain loop"]
    print_table(
        "Training in frameworks, and with other targets",
        ["Way", "Images a second", "Share of the plain loop's rate"],
        [[name, f"{rate:.0f}", f"{rate / plain:.2f}x"] for name, rate in rates.items()],
    )
    report.at_least("Lightning: 0.9x a plain loop", 0.9, {"": rates["Lightning"] / plain})
    ratio = rates["Accelerate"] / rates["torchvision in Accelerate"]
    report.at_least("Accelerate: 2.5x torchvision", 2.5, {"": ratio})
    targets = {name: rates[name] / plain for name in ("Captions", "40 floats")}
    report.at_least("Other targets: 0.95x class labels", 0.95, targets)

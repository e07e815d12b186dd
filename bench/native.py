"""Published recipes in torch's DataLoader, as they are and with ct.native, and in ct.Loader."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import peers
from common import Report, check_agreement, print_table, verdict
from PIL import Image
from training import imagenet_like

import calotype as ct

IMAGES = 1536
FEWER_IMAGES = {"v2 segmentation": 384, "v2 detection": 256, "DINO": 384}
FEWER_IMAGES |= {"MoCo v3": 768, "diffusers": 768}
# With ct.native, and in ct.Loader.
LEAST_RATIOS = {
    "timm's default": (2.5, 3.5),
    "DeiT": (2.5, 3.5),
    "MoCo v3": (2.8, 4),
    "DINO": (2.8, 4),
    "torchvision's preset": (2.1, 3),
    "DiT": (1.4, 2),
    "v2 segmentation": (1.4, 2),
    "v2 detection": (1.4, 2),
}
MOST_CALLERS_MS = 0.1
CHARTED = ("torchvision's preset", "timm's default", "DeiT", "DINO", "v2 detection")


def by_pillow(path: Path) -> Image.Image:
    return Image.open(path).convert("RGB")


@dataclass
class Photos:
    """A user's own Dataset."""

    paths: list[Path]
    opened: Callable[[Path], Any]
    transform: Any
    masks: list[Path] | None = None
    targets: list[Any] | None = None

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, k: int) -> Any:
        from torchvision import tv_tensors

        image = self.opened(self.paths[k])
        if self.masks:
            image, mask = self.transform(image, tv_tensors.Mask(Image.open(self.masks[k])))
            return image, mask[0].long()
        if self.targets:
            return self.transform(image, self.targets[k])
        return self.transform(image), 0


def check_samples(name: str, plain: Photos, fast: Photos) -> None:
    """The loader gets the transform whole and seeded, since its own steps draw other numbers."""
    from published_recipes import RECIPES, arrays_in, seed_all

    def seeded(make: Callable[[Any], Any], given: Any) -> list[Any]:
        seed_all(given if isinstance(given, int) else given.width)
        return arrays_in(make(given))

    whole, paths = RECIPES[name](), plain.paths[:20]
    (batch,) = ct.Loader(paths, lambda image: seeded(whole, image), collate_fn=list, no_exif=True)
    for k, (sample, _) in enumerate(batch):
        ours = seeded(fast.__getitem__, k) + sample
        theirs = seeded(plain.__getitem__, k) + seeded(whole, by_pillow(paths[k]))
        for a, b in zip(ours, theirs, strict=True):
            check_agreement(np.asarray(a), np.asarray(b), name)


def loaders_of(name: str, paths: list[Path], work: Path, cores: int) -> list[Any]:
    from published_recipes import RECIPES, boxes_for, mask_for
    from torch.utils.data import DataLoader

    transform, masks, targets = RECIPES[name](), None, None
    batches: dict[str, Any] = {"batch_size": 32}
    if name == "v2 segmentation":
        transform, masks = transform.steps, [work / f"{path.stem}.png" for path in paths]
        for path, mask in zip(paths, masks, strict=True):
            Image.fromarray(mask_for(Image.open(path).size)).save(mask)
    if name == "v2 detection":
        transform, targets = transform.steps, [boxes_for(Image.open(path).size) for path in paths]
        # Its samples differ in size, and its batches are small.
        batches = {"batch_size": 4, "collate_fn": list}
    plain = Photos(paths, by_pillow, transform, masks, targets)
    fast = Photos(paths, ct.open, ct.native(transform), masks, targets)
    check_samples(name, plain, fast)
    workers = {"num_workers": cores, "persistent_workers": True, "multiprocessing_context": "fork"}
    source = ct.Images(paths, targets=targets)
    ours = ct.Loader(source, transform, masks=masks, num_workers=cores, no_exif=True, **batches)
    return [*(DataLoader(data, **batches, **workers) for data in (plain, fast)), ours]


def epoch_of(loader: Any) -> tuple[float, float]:
    """Its seconds, and the median CPU time of the caller's thread for a batch."""
    start = time.perf_counter()
    times = [time.thread_time() for _ in loader]
    return time.perf_counter() - start, float(np.median(np.diff(times)))


def row_of(
    name: str, paths: list[Path], work: Path, cores: int, rounds: int, report: Report
) -> Any:
    loaders = loaders_of(name, paths, work, cores)
    # The first round starts the DataLoaders' workers.
    epochs = np.array([[epoch_of(loader) for loader in loaders] for _ in range(1 + rounds)])[1:]
    theirs, *ours = len(paths) / np.median(epochs[..., 0], axis=0)
    callers_ms = 1000 * statistics.median(epochs[:, 2, 1]) / loaders[2].batch_size
    ways = zip(("ct.native", "ct.Loader"), ours, LEAST_RATIOS.get(name, ()), strict=False)
    for way, rate, least in ways:
        report.at_least(f"{way}, {name}: {least}x", least, {"torchvision": rate / theirs})
    target = f"ct.Loader, {name}: the caller's thread takes under {MOST_CALLERS_MS} ms an image"
    report.verdicts.append(verdict(target, f"{callers_ms:.3f} ms", callers_ms < MOST_CALLERS_MS))
    if name in CHARTED:
        report.headline(f"{name}, in ct.Loader", {"torchvision": ours[1] / theirs})
    ratios = [f"{rate:.0f} ({rate / theirs:.1f}x)" for rate in ours]
    return [name, f"{theirs:.0f}", *ratios, f"{callers_ms:.2f}"]


def run(photos: Sequence[Path], work: Path, cores: int, rounds: int, report: Report) -> None:
    if not (peers.present("torchvision") and peers.present("timm")):
        return
    from published_recipes import RECIPES

    paths = imagenet_like(photos, folder := work / "native")
    rows = [
        row_of(name, paths[: FEWER_IMAGES.get(name, IMAGES)], folder, cores, rounds, report)
        for name in RECIPES
    ]
    header = ["Recipe", "As it is", "With ct.native", "In ct.Loader", "The caller's ms an image"]
    print_table("Published recipes: images a second", header, rows)

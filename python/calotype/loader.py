"""Batches for training, from image files or a prepared dataset."""

import json
import operator
import os
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from calotype import _core
from calotype._labelled import as_positions, as_seed
from calotype._options import Path, is_path, path_text
from calotype._training.collating import deliver, is_torch, stack
from calotype._training.preview import Preview, viewable
from calotype._training.steps import Steps, own_random_numbers
from calotype.dataset import Dataset
from calotype.errors import warn
from calotype.sources import Images

_STATE_VERSION = 1
_STAGES = ("reading", "decoding", "transforming", "python")


def _place_among_ranks(rank: int | None, world_size: int | None) -> tuple[int, int]:
    group = sys.modules.get("torch.distributed")
    own = (0, 1)
    if group and group.is_available() and group.is_initialized():
        own = (group.get_rank(), group.get_world_size())
    return (
        own[0] if rank is None else operator.index(rank),
        own[1] if world_size is None else operator.index(world_size),
    )


def _opened(source: Any) -> Images | Dataset:
    if is_path(source) and not os.path.isdir(source) and path_text(source).endswith(".npy"):
        return Dataset(source)
    return source if isinstance(source, Images | Dataset) else Images(source)


def _labelled(source: Any) -> Images | Dataset:
    """As in ImageFolder, the files beside a source's class folders are left out."""
    opened = _opened(source)
    leaves_out = is_path(source) and isinstance(opened, Images)
    if opened.classes and (strays := np.flatnonzero(opened.labels < 0)).size:
        fate = "are left out" if leaves_out else "have the label -1"
        example = opened._images.path(int(strays[0]))
        warn(f"images outside every class {fate}: {len(strays)}, such as {example}")
        return opened.subset(np.flatnonzero(opened.labels >= 0)) if leaves_out else opened
    return opened


def _paired(source: Any, masks: _core.Images, keeps_positions: bool) -> Images | Dataset:
    """The images that have a mask."""
    opened = _opened(source)
    positions = _core.positions_with_masks(opened._images, masks).numpy()
    if len(positions) == len(opened):
        return opened
    if keeps_positions:
        raise ValueError(
            "some images have no mask, and leaving them out would change the positions of a "
            "sampler "
            "or of with_indices; give a subset() of the images that have one"
        )
    return opened.subset(positions)


def _masks_in(source: Any) -> _core.Images:
    opened = _opened(source)
    if isinstance(opened, Dataset) and opened.recipe["color"] != "index":
        raise ValueError(f"{opened.arrays[0]} holds no masks; prepare it with color='index'")
    return opened._images


class Loader:
    """Takes the place of `DataLoader(ImageFolder(root, transform), ...)`, with the same pixels.

    `source` is a folder, an archive, a Parquet file, an Images, or a Dataset of bytes. `transform`
    is torchvision's, v1 or v2, or from calotype.transforms. Batches are `(images, labels)`: torch
    tensors for torchvision's transforms, and NumPy arrays for ours. Each finished pass moves on to
    the next epoch.

    `masks` is a second source. Each image is paired with the mask of its name, and the masks take
    the labels' place, as int64 (N, H, W), with their images' crops, flips and warps.

    Unlike ImageFolder, it turns photos upright, unless `no_exif` is true. An unreadable file
    is named once and left out, unless `on_error` is "raise". `rank` and `world_size` are those of
    torch.distributed unless given. `sampler` gives positions in the source, and is read anew for
    each epoch. `with_indices` adds the positions to each batch.
    """

    def __init__(
        self,
        source: Images | Dataset | Path | Iterable[Path],
        transform: Any,
        batch_size: int = 64,
        *,
        shuffle: bool = False,
        sampler: Iterable[int] | None = None,
        seed: int = 0,
        drop_last: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
        color: str = "rgb",
        no_exif: bool = False,
        masks: Images | Dataset | Path | Iterable[Path] | None = None,
        with_indices: bool = False,
        on_error: str = "skip",
        seek_index: Path | bool | None = None,
        device: Any = None,
    ) -> None:
        if on_error not in ("skip", "raise"):
            raise ValueError(f"on_error is 'skip' or 'raise', not {on_error!r}")
        if color not in ("rgb", "gray"):
            raise ValueError(f"color is rgb or gray, not {color!r}")
        if shuffle and sampler is not None:
            raise ValueError("give shuffle or a sampler, not both")
        self._masks = None if masks is None else _masks_in(masks)
        keeps_positions = sampler is not None or with_indices
        self.dataset = (
            _labelled(source)
            if self._masks is None
            else _paired(source, self._masks, keeps_positions)
        )
        """The source, as an Images or a Dataset."""
        if self.dataset.transform not in (None, transform):
            warn("the source has a transform of its own, which the loader does not apply")
        self.sampler = sampler
        self._samplers_epoch = getattr(sampler, "epoch", None)
        self.rank, self.world_size = _place_among_ranks(rank, world_size)
        self._steps = Steps(transform)
        if masks is not None:
            self._steps.check_tail_moves_no_pixel()
        self._with_indices = with_indices
        self._device = device
        self._python_seconds = 0.0
        self._images = self.dataset._images
        reading = getattr(self.dataset, "_options", {})
        # What decides which samples a batch holds, and so must be the same after a restart.
        self._plan: dict[str, Any] = {
            "seed": as_seed(seed),
            "shuffle": bool(shuffle),
            "batch_size": operator.index(batch_size),
            "drop_last": bool(drop_last),
            "world_size": self.world_size,
        }
        self._loader = _core.make_loader(
            self._images,
            self._steps.head.descriptions,
            **self._plan,
            rank=self.rank,
            positions_are_dealt=hasattr(sampler, "num_replicas"),
            color=reading.get("color", color) if color == "rgb" else color,
            apply_exif=reading.get("apply_exif", True) and not no_exif,
            masks=self._masks,
            strict=on_error == "raise",
            one_by_one=bool(self._steps.tail),
        )
        self._plan["images"] = len(self._images)
        if self._steps.tail:
            warn(self._steps.warning())

    @property
    def batch_size(self) -> int:
        """The size of a full batch."""
        return int(self._plan["batch_size"])

    @property
    def classes(self) -> list[str]:
        """The names that the labels number."""
        return self.dataset.classes

    @property
    def epoch(self) -> int:
        """The epoch that is under way, or comes next."""
        return self._loader.position()[0]

    def __len__(self) -> int:
        sampler: Any = self.sampler
        return self._loader.size(None if sampler is None else len(sampler))

    def __repr__(self) -> str:
        title = f"<calotype.Loader: {len(self._images)} images in batches of {self.batch_size}"
        return "\n  ".join([title, *self._steps.lines()]) + ">"

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        # A sampler follows our epochs, unless its owner sets them.
        if getattr(self.sampler, "epoch", object()) == self._samplers_epoch:
            self._tell_sampler(self._loader.coming_epoch())
        batches = self._loader.start(None if self.sampler is None else as_positions(self.sampler))
        return self._finished(batches) if self._steps.tail else self._native(batches)

    def _arrivals(self, batches: _core.Pass) -> Iterator[tuple[Any, ...]]:
        while True:
            # Python takes Ctrl-C between the waits.
            while not batches.wait(0.05):
                pass
            if (batch := batches.next()) is None:
                return
            images, labels, positions, seeds, is_complete, masks = batch
            targets = labels if self._masks is None else masks
            yield images.numpy(), targets.numpy(), positions.numpy(), seeds, is_complete

    def _native(self, batches: _core.Pass) -> Iterator[tuple[Any, ...]]:
        try:
            for images, labels, positions, _, _ in self._arrivals(batches):
                yield self._delivered(images, labels, positions)
        finally:
            batches.close()

    def _finished(self, batches: _core.Pass) -> Iterator[tuple[Any, ...]]:
        """Takes the samples one by one, and runs the Python steps on each."""
        try:
            arrivals = self._arrivals(batches)
            while samples := self._finish_one_batch(arrivals):
                values, labels, positions = zip(*samples, strict=True)
                images = stack(values, [self._images.path(each) for each in positions])
                yield self._delivered(images, np.array(labels), np.array(positions))
        finally:
            batches.close()

    def _finish_one_batch(self, arrivals: Iterator[tuple[Any, ...]]) -> list[tuple[Any, Any, int]]:
        samples = []
        with own_random_numbers():
            for images, labels, positions, seeds, is_complete in arrivals:
                start = time.perf_counter()
                if seeds:
                    value = self._steps.finish(images[0], seeds[0])
                    samples.append((value, labels[0], int(positions[0])))
                self._python_seconds += time.perf_counter() - start
                if is_complete:
                    break
        return samples

    def _delivered(self, images: Any, labels: Any, positions: Any) -> tuple[Any, ...]:
        as_torch = self._steps.uses_torch or is_torch(images)
        batch = deliver([images, labels], as_torch, self._device)
        return (*batch, deliver(positions, as_torch, None)) if self._with_indices else tuple(batch)

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass this epoch. A position that was loaded for this epoch stays."""
        self._loader.set_epoch(operator.index(epoch))
        self._tell_sampler(epoch)

    def _tell_sampler(self, epoch: int) -> None:
        if set_epoch := getattr(self.sampler, "set_epoch", None):
            set_epoch(epoch)
            self._samplers_epoch = getattr(self.sampler, "epoch", None)

    def state_dict(self) -> dict[str, Any]:
        """The position, as a small dict that JSON can hold. It is the same on every rank."""
        epoch, batches = self._loader.position()
        return {"version": _STATE_VERSION, "epoch": epoch, "batches": batches, **self._plan}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next pass give the batches that were still to come."""
        if state.get("version") != _STATE_VERSION:
            raise ValueError("this is not a Loader's state_dict(), or it is of a later release")
        for name, value in self._plan.items():
            if state[name] != value:
                raise ValueError(
                    f"the state is for {name}={state[name]}, but the loader has {value}"
                )
        if self.sampler is None and state["batches"] > len(self):
            raise ValueError(f"the state is at batch {state['batches']} of only {len(self)}")
        self._loader.seek(state["epoch"], state["batches"])
        self.set_epoch(state["epoch"])

    def _sample(self, index: int, epoch: int) -> tuple[Any, list[dict[str, Any]]]:
        image, seed, text, _ = self._loader.sample(operator.index(index), operator.index(epoch))
        draws = json.loads(text)
        if not self._steps.tail:
            return image.numpy(), draws
        with own_random_numbers():
            return self._steps.finish(image.numpy(), seed, draws), draws

    def draws(self, index: int, epoch: int) -> list[dict[str, Any]]:
        """What each transform draws for this position of the source. A Python step has {}."""
        return self._sample(index, epoch)[1]

    def preview(self, path: Path | None = None, count: int = 32) -> Preview:
        """A sheet of transformed samples from all over the source. `path` saves it as a PNG."""
        if not 1 <= count <= 1024:
            raise ValueError(f"count must be from 1 to 1024, not {count}")
        is_planar = any(part.makes_tensor for part in self._steps.parts)
        classes, size = self.classes, len(self._images)
        pictures, captions = [], []
        for index in (k * size // min(count, size) for k in range(min(count, size))):
            try:
                sample = self._sample(index, self.epoch)[0]
            except OSError as error:
                warn(f"skipped {error}")
                continue
            label = self.dataset.labels[index]
            lines = [f"{label}: {classes[label]}" if label >= 0 else "no class"]
            lines.append(f"#{index} {os.path.basename(self._images.path(index))}")
            pictures.append(viewable(sample, is_planar, self._steps.all))
            captions.append([line.encode(errors="replace").decode() for line in lines])
        if not pictures:
            raise ValueError("there is no image to show")
        sheet = Preview(_core.draw_sheet(pictures, captions))
        if path is not None:
            sheet.save(path)
        return sheet

    def stats(self) -> dict[str, Any]:
        """Whether training has waited for the loader so far, and on what.

        `waiting_on` is "reading", "decoding", "transforming" or "python". It is None if the waits
        took under 5% of the time. The seconds of the first three stages are summed over threads.
        """
        stats = self._loader.stats() | {"python_seconds": self._python_seconds}
        on_threads = max(_STAGES[:3], key=lambda stage: stats[f"{stage}_seconds"])
        cause = "python" if self._python_seconds > stats["waited_seconds"] else on_threads
        stats["waited_seconds"] += self._python_seconds
        share = stats["waited_seconds"] / stats["elapsed_seconds"] if stats["batches"] else 0.0
        return stats | {
            "waited_share": min(share, 1),
            "waiting_on": cause if share > 0.05 else None,
        }

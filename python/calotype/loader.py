"""Batches for training, from image files or a prepared dataset."""

import contextlib
import itertools
import operator
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from typing import Any

from calotype import _core
from calotype._labelled import as_seed
from calotype._options import Path, is_path
from calotype._training import callers, frameworks, opening
from calotype._training.boxes import has_places
from calotype._training.collating import to_device
from calotype._training.epochs import Epochs, Share
from calotype._training.making import Maker, Samples
from calotype._training.passes import Pass
from calotype._training.preview import Preview, viewable
from calotype._training.queues import Queue
from calotype._training.sampling import Sampling
from calotype._training.steps import Steps
from calotype.dataset import Dataset
from calotype.errors import BadDataError, warn
from calotype.sources import Images

_FIXED = ("dataset", "sampler", "batch_sampler", "batch_size", "drop_last")


class Loader:
    """Takes the place of `DataLoader(ImageFolder(root, transform), ...)`, with the same pixels.

    `source` is a folder, an archive, a Parquet file, an Images, or a Dataset of bytes. `transform`
    is torchvision's, timm's, your own, or from calotype.transforms. Batches are `(images,
    targets)`: torch tensors for torchvision's transforms, and NumPy arrays for ours. Each pass is a
    new epoch. Once torch is imported, a Loader is a DataLoader, which Lightning and Accelerate take
    as it is.

    Steps that the loader does not know run in `num_workers` forked processes: by default one for
    each of this rank's CPUs, and with 0 in this process. The batches do not depend on it.

    `cache` keeps decoded pictures in memory for later epochs: so many bytes, or with True this
    rank's share of a quarter of the available memory. The batches do not depend on it either.

    `masks` is a second source. Each image is paired with the mask of its name, and the masks take
    the labels' place, as int64 (N, H, W), with their images' crops, flips and warps.

    Unlike ImageFolder, it turns photos upright, unless `no_exif` is true. An unreadable file is
    named once and left out, until there are many. `seed` follows torch's, and `rank` and
    `world_size` follow torch.distributed, unless given. `sampler`, `batch_sampler` and `collate_fn`
    are as in torch. `with_indices` adds the positions to each batch.

    `alpha`, `depth`, `classes`, `class_order`, `encoding`, `labels`, `columns`, `name_column` and
    `label_column` are as for Images.
    """

    # What frameworks copy from a DataLoader. Its workers would only get in the way of ours.
    num_workers = timeout = 0
    pin_memory = persistent_workers = False
    prefetch_factor = worker_init_fn = multiprocessing_context = generator = None

    def __init__(
        self,
        source: Images | Dataset | Path | Iterable[Path],
        transform: Any = None,
        batch_size: int = 64,
        *,
        shuffle: bool = False,
        sampler: Iterable[int] | None = None,
        batch_sampler: Iterable[Iterable[int]] | None = None,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        num_workers: int | None = None,
        cache: bool | int = False,
        seed: int | None = None,
        drop_last: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
        pad: bool | None = None,
        color: str | None = None,
        no_exif: bool = False,
        alpha: str | None = None,
        depth: int | None = None,
        masks: Images | Dataset | Path | Iterable[Path] | None = None,
        with_indices: bool = False,
        on_error: str | None = None,
        device: Any = None,
        classes: Sequence[str] | None = None,
        class_order: str | None = None,
        encoding: str | None = None,
        labels: Path | Sequence[int] | Sequence[str] | None = None,
        columns: str | int | Sequence[str | int] | None = None,
        name_column: str | int | None = None,
        label_column: str | int | None = None,
    ) -> None:
        if on_error not in (None, "skip", "raise"):
            raise ValueError(f"on_error is None, 'skip' or 'raise', not {on_error!r}")
        if color not in (None, "rgb", "gray"):
            raise ValueError(f"color is rgb or gray, not {color!r}")
        if num_workers is not None and (num_workers := operator.index(num_workers)) < 0:
            raise ValueError(f"num_workers must be 0 or more, not {num_workers}")
        if shuffle and sampler is not None:
            raise ValueError("give shuffle or a sampler, not both")
        sampling = None if sampler is None else Sampling(sampler, False)
        if batch_sampler is not None:
            if shuffle or sampling or drop_last or batch_size not in (1, 64):
                raise ValueError(
                    "a batch_sampler takes the place of batch_size, shuffle, sampler and drop_last"
                )
            sampling = Sampling(batch_sampler, True)
            batch_size, drop_last = 1, getattr(batch_sampler, "drop_last", False)

        listing: dict[str, Any] = {"classes": classes, "class_order": class_order, "alpha": alpha}
        listing |= {"encoding": encoding, "labels": labels, "columns": columns}
        listing |= {"name_column": name_column, "label_column": label_column}
        opened = opening.open_source(source, masks is not None, listing)
        steps = Steps(opening.transform_for(opened, transform))
        if has_places(getattr(opened, "_own_targets", None), len(opened)):
            steps.take_boxes_along()
        if masks is None:
            opened = opening.without_unlabelled(opened, is_path(source) and sampling is None)
        else:
            opened, masks = opening.paired_with_masks(
                opened, masks, sampling is not None or with_indices, encoding
            )
            steps.take_masks_along()
        reading = getattr(opened, "_options", {})
        options = {
            "batch_size": operator.index(batch_size),
            "color": color or reading.get("color", "rgb"),
            "color_is_chosen": color is not None,
            "alpha": alpha or reading.get("alpha"),
            "depth": depth or reading.get("depth"),
            "apply_exif": reading.get("apply_exif", True) and not no_exif,
            "cache_bytes": opening.cache_bytes(cache),
            "strict": on_error == "raise",
            "skips_any_number": on_error == "skip",
        }
        self._maker = Maker(opened, masks, steps, options, bool(with_indices), num_workers)
        _core.check_defaults(opened._whole, options)
        order: dict[str, Any] = {
            "batch_size": options["batch_size"],
            "shuffle": bool(shuffle),
            "drop_last": bool(drop_last),
            "pad": None if pad is None else bool(pad),
        }
        self._epochs = Epochs(
            self._maker,
            sampling,
            order,
            None if seed is None else as_seed(seed),
            (rank, world_size),
        )
        self._goes_on_without_images = on_error == "skip"
        self._device = device
        self._head_start = Queue(self._maker)

        self.dataset: Any = frameworks.Source(self._epochs)
        """The source, with the members of an Images or a Dataset."""
        self.sampler = frameworks.Sampler(self._epochs, Share.OWN)
        """This rank's positions. It has set_epoch(), and the members of a given sampler."""
        self.batch_size = order["batch_size"] if batch_sampler is None else None
        self.drop_last = order["drop_last"]
        self.collate_fn: Callable[[Any], Any] = frameworks.Collate(collate_fn)
        # Fabric copies a loader's variables.
        vars(self)["batch_sampler"] = frameworks.BatchSampler(
            frameworks.Sampler(self._epochs, Share.ALL),
            getattr(batch_sampler, "batch_size", self.batch_size),
            self.drop_last,
        )
        frameworks.join_torch(self, "DataLoader")

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _FIXED and name in vars(self):
            raise ValueError(f"a loader's {name} cannot be changed; make a new loader")
        if name == "collate_fn" and not isinstance(value, frameworks.Collate):
            value = frameworks.Collate(value)
        object.__setattr__(self, name, value)

    @property
    def batch_sampler(self) -> frameworks.BatchSampler:
        """The batches of all the ranks, as lists of positions."""
        every: frameworks.BatchSampler = vars(self)["batch_sampler"]
        # Without prepare(), nothing else would share them out.
        if callers.is_accelerates("skip_first_batches"):
            return frameworks.BatchSampler(self.sampler, every.batch_size, self.drop_last)
        place = self._epochs.sampling and self._epochs.sampling.place
        if place and place[1] > 1 and callers.is_accelerates("prepare_data_loader"):
            raise ValueError(
                "the sampler gives one rank's share, which Accelerate would share out again; give "
                "shuffle=True or a sampler of all the images, or do not prepare this loader"
            )
        return every

    @property
    def classes(self) -> list[str]:
        """The names that the labels number."""
        return self._maker.source.classes

    @property
    def epoch(self) -> int:
        """The epoch that is under way, or comes next."""
        return self._epochs.progress.epoch

    @property
    def rank(self) -> int:
        """As given, or as in torch.distributed now."""
        return self._epochs.place[0]

    @property
    def world_size(self) -> int:
        """As given, or as in torch.distributed now."""
        return self._epochs.place[1]

    def __len__(self) -> int:
        return self._epochs.batches(Share.OWN)

    def __repr__(self) -> str:
        size = f"of {self.batch_size}" if self.batch_size else "from a batch_sampler"
        title = f"<calotype.Loader: {self._maker.loaded} images in batches {size}"
        return "\n  ".join([title, *self._maker.steps.lines()]) + ">"

    def __iter__(self) -> Iterator[Any]:
        # A generator begins at its first next(). Lightning sets the epoch after its iter().
        begun = Pass(self._epochs, Share.OWN, callers.lightnings_stage() == "training")
        with contextlib.closing(begun), contextlib.closing(self._samples_of(begun)) as arrivals:
            # What a resumed pass leaves out may have been readable.
            has_any = None if begun.start.batches == 0 else True
            for samples in arrivals:
                has_any = has_any or bool(samples)
                if samples:
                    yield self._delivered(samples)
            if has_any is False and not self._goes_on_without_images:
                raise BadDataError("no image could be read")
            begun.finish()

    def _samples_of(self, begun: Pass) -> Generator[Samples, None, None]:
        self._maker.count_time(since_last=False)
        queue, self._head_start = self._head_start, Queue(self._maker)
        try:
            requests = begun.requests()
            if not (first := list(itertools.islice(requests, len(queue.requests) or 1))):
                return
            queue.start_with(first)
            # The user may yet change what a Python step does in the next epoch.
            following = () if self._maker.steps.tail else begun.following()
            coming = itertools.chain(requests, following)
            queue.top_up(coming)
            while queue.requests:
                request = queue.requests[0]
                samples = queue.take()
                begun.hand_out(request)
                begun.count_skips(samples.newly_skipped)
                queue.top_up(coming)
                # Lightning never asks for the end, so the next epoch's batches are set aside now.
                if request.is_last and queue.requests:
                    queue.wind_down()
                    self._head_start, queue = queue, Queue(self._maker)
                elif not queue.requests:
                    queue.clear()
                yield samples
        finally:
            queue.clear()

    def _delivered(self, samples: Samples) -> Any:
        collate: Any = self.collate_fn
        batch = collate(samples)
        if self._device is None:
            return batch
        if collate.own:
            return to_device(batch, self._device)
        return (*to_device(batch[:2], self._device), *batch[2:])

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass this epoch. A position that was loaded for this epoch stays."""
        self._epochs.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """The position, as a small dict that JSON can hold. Any rank's serves every rank."""
        return self._epochs.state()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next pass give the batches that were still to come."""
        self._epochs.load(state)

    def _sample(self, index: int, epoch: int) -> tuple[Any, list[dict[str, Any]]]:
        options = self._epochs.dealing(Share.OWN)
        return self._maker.sample(operator.index(index), operator.index(epoch), options)

    def draws(self, index: int, epoch: int) -> list[dict[str, Any]]:
        """What each transform draws for this position of the source. A Python step has {}."""
        return self._sample(index, epoch)[1]

    def preview(self, path: Path | None = None, count: int = 32) -> Preview:
        """A sheet of transformed samples from all over the source. `path` saves it as a PNG."""
        if not 1 <= count <= 1024:
            raise ValueError(f"count must be from 1 to 1024, not {count}")
        maker = self._maker
        is_planar = any(part.makes_tensor for part in maker.steps.parts)
        classes, size = self.classes, len(maker.images)
        pictures, captions = [], []
        for index in (k * size // min(count, size) for k in range(min(count, size))):
            try:
                sample = self._sample(index, self.epoch)[0]
            except OSError as error:
                warn(f"skipped {error}")
                continue
            label = maker.source.labels[index]
            lines = [f"{label}: {classes[label]}" if label >= 0 else "no class"]
            if maker.targets is not None:
                lines = [" ".join(str(maker.targets[index]).split())[:200]]
            lines.append(f"#{index} {os.path.basename(maker.images.path(index))}")
            pictures.append(viewable(sample, is_planar, maker.steps.all))
            captions.append([line.encode(errors="replace").decode() for line in lines])
        if not pictures:
            raise ValueError("there is no image to show")
        sources = [each._whole for each in (maker.source, maker.masks) if each is not None]
        sheet = Preview(_core.draw_sheet(pictures, captions), sources)
        if path is not None:
            sheet.save(path)
        return sheet

    def stats(self) -> dict[str, Any]:
        """Whether training has waited for the loader so far, and on what.

        `waiting_on` is "reading", "decoding", "transforming" or "python". It is None if the waits
        took under 5% of the time. The seconds of each stage are summed over threads or workers.
        """
        return self._maker.stats()

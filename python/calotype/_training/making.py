"""What a loader makes its samples from, and one batch of them."""

import contextlib
import functools
import json
import time
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from calotype import _core
from calotype._arrays import Array
from calotype._training.boxes import check_none_stays
from calotype._training.collating import Stacks, as_torch, each_leaf, is_torch, stack
from calotype._training.finishing import Finisher
from calotype._training.pictures import Pixels
from calotype._training.steps import Steps
from calotype.dataset import Dataset
from calotype.errors import printable
from calotype.sources import Images, identity_of

if TYPE_CHECKING:
    from calotype._training.python_feed import PythonFeed
    from calotype._training.slots import Slots

_STAGES = ("reading", "decoding", "transforming", "python")
_PROBED_PICTURES = 3


class Maker:
    """`masks` are in the order of the source's images."""

    def __init__(
        self,
        source: Images | Dataset,
        masks: Images | Dataset | None,
        steps: Steps,
        options: dict[str, Any],
        with_indices: bool,
        workers: int | None,
    ) -> None:
        self.source = source
        self.masks = masks
        self.steps = steps
        self.with_indices = with_indices
        self._options = options
        self._workers = workers
        self._slots: Slots | None = None
        self.targets: Any = getattr(source, "_own_targets", None)
        self.images = source._images
        self.setup = _core.LoaderSetup(
            self.images,
            steps.head.descriptions,
            options | {"masks": None if masks is None else masks._images},
            masks is None and self.targets is None,
        )
        self.loaded = self.setup.loaded()
        """How many images a pass without a sampler has."""
        self._collating_seconds = self._elapsed_seconds = 0.0
        self._with_python_steps = dict.fromkeys(("waited", *_STAGES), 0.0)
        self._counted_until = time.perf_counter()

    def __reduce__(self) -> tuple[Any, ...]:
        given = self.steps, self._options, self.with_indices, self._workers
        return Maker, (self.source, self.masks, *given)

    @functools.cached_property
    def identity(self) -> int:
        return identity_of(self.images)

    @functools.cached_property
    def _probes(self) -> list[int | None]:
        """Checksums of a few pictures, since two datasets may use the same names."""
        plain = _core.LoaderSetup(self.images, [], {"apply_exif": False}, False)
        count, sums = len(self.images), list[int | None]()
        for k in range(_PROBED_PICTURES if count else 0):
            try:
                picture = plain.sample(k * count // _PROBED_PICTURES, 0, {})[0]
                sums.append(zlib.crc32(picture.numpy().data))
            except (OSError, ValueError):
                sums.append(None)
        return sums

    def fingerprint(self) -> dict[str, Any]:
        return {"names": self.identity, "pictures": list(self._probes)}

    def has_fingerprint(self, saved: dict[str, Any]) -> bool:
        """A few files may have been mended or lost since."""
        pairs = zip(saved["pictures"], self._probes, strict=False)
        are_same = [then == now for then, now in pairs if None not in (then, now)]
        return saved["names"] == self.identity and (any(are_same) or not are_same)

    def checked(self, targets: Any) -> Any:
        if self.steps.moves_pixels and not self.targets.is_list:
            check_none_stays(targets)
        return targets

    def names(self, positions: Array) -> list[str]:
        return [printable(self.images.path(each)) for each in positions.tolist()]

    def sample(self, index: int, epoch: int, options: dict[str, Any]) -> tuple[Any, list[Any]]:
        """The transformed image, and the draws."""
        image, seed, text = self.setup.sample(index, epoch, options)
        draws = json.loads(text)
        if not self.steps.tail:
            return image.numpy(), draws
        with (finisher := self._finisher()).in_this_process():
            return each_leaf(finisher.make_or_raise(index, seed, draws)[0], Pixels.undone), draws

    def _finisher(self) -> Finisher:
        return Finisher(self.setup, self.images, self.steps, self.targets)

    def python_feed(self, may_fork: bool) -> "PythonFeed":
        # Most programs need no processes, and their modules take long to import.
        from calotype._training.python_feed import PythonFeed
        from calotype._training.slots import Slots

        self._slots = self._slots or Slots()
        workers = _core.threads_of_rank() if self._workers is None else self._workers
        return PythonFeed(
            self.setup, self._finisher(), workers * may_fork, self._slots, self._count
        )

    def _count(self, seconds: Sequence[float]) -> None:
        for name, more in zip(self._with_python_steps, seconds, strict=False):
            self._with_python_steps[name] += more

    def count_time(self, since_last: bool = True) -> None:
        """The time between two passes is left out."""
        now = time.perf_counter()
        self._elapsed_seconds += now - self._counted_until if since_last else 0
        self._counted_until = now

    @contextlib.contextmanager
    def collating(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._collating_seconds += time.perf_counter() - start
        self.count_time()

    def stats(self) -> dict[str, Any]:
        stats = self.setup.stats() | {"python_seconds": 0, "elapsed_seconds": self._elapsed_seconds}
        for name, seconds in self._with_python_steps.items():
            stats[f"{name}_seconds"] += seconds
        slowest = max(_STAGES, key=lambda stage: stats[f"{stage}_seconds"])
        cause = "python" if self._collating_seconds > stats["waited_seconds"] else slowest
        stats["waited_seconds"] += self._collating_seconds
        stats["python_seconds"] += self._collating_seconds
        share = stats["waited_seconds"] / stats["elapsed_seconds"] if stats["batches"] else 0.0
        return stats | {
            "waited_share": min(share, 1),
            "waiting_on": cause if share > 0.05 else None,
        }


@dataclass
class Samples(Sequence[tuple[Any, ...]]):
    """One batch before it is collated. Images and masks are one array each, or lists."""

    maker: Maker
    positions: Array
    seeds: list[int]
    images: Any
    masks: Any
    """Or the targets, if the transform has moved them."""
    newly_skipped: list[int]
    stacks: Stacks | None = None

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, k: Any) -> Any:
        """As a dataset with the same transform would give it."""
        if isinstance(k, slice):
            return list(self)[k]
        maker, position, image = self.maker, int(self.positions[k]), self.images[k]
        if maker.steps.tail:
            image = each_leaf(image, Pixels.undone)
        elif maker.steps.uses_torch:
            image = maker.steps.as_its_library_gives(image, maker.steps.head)
        if maker.masks is not None:
            target = as_torch(self.masks[k]) if self._are_torchs() else self.masks[k]
        elif maker.steps.moves_targets:
            target = each_leaf(self.masks[k], Pixels.undone)
        elif maker.targets is not None:
            target = maker.checked(maker.targets[position])
        else:
            target = int(maker.source.labels[position])
        return (image, target, position) if maker.with_indices else (image, target)

    def _are_torchs(self) -> bool:
        return self.maker.steps.uses_torch or is_torch(self.images[0])

    def collated(self) -> tuple[Any, ...]:
        maker = self.maker
        if maker.masks is not None or maker.steps.moves_targets:
            targets = self.masks
        elif maker.targets is not None:
            targets = maker.checked(maker.targets.of_batch(self.positions))
        else:
            targets = maker.source.labels[self.positions]
        batch = [self.images, targets, self.positions][: 3 if maker.with_indices else 2]
        are_torchs = self._are_torchs()
        for k, part in enumerate(batch):
            if isinstance(part, list):
                names = functools.partial(maker.names, self.positions)
                part = stack(part, names, "targets" if k else "images", self.stacks)
            batch[k] = as_torch(part) if are_torchs else part
        return tuple(batch)

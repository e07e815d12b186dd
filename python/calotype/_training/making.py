"""Makes the samples that requests ask for: pictures from the library, and the rest in Python."""

import contextlib
import functools
import json
import time
import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from calotype import _core
from calotype._arrays import Array
from calotype._training.collating import as_torch, is_torch, stack
from calotype._training.steps import Steps, own_random_numbers
from calotype.dataset import Dataset
from calotype.errors import printable
from calotype.sources import Images, identity_of

_STAGES = ("reading", "decoding", "transforming")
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
    ) -> None:
        self.source = source
        self.masks = masks
        self.steps = steps
        self.with_indices = with_indices
        self._options = options
        self.targets = getattr(source, "_own_targets", None)
        self.images = source._images
        self.setup = _core.LoaderSetup(
            self.images,
            steps.head.descriptions,
            options | {"masks": None if masks is None else masks._images},
            masks is None and self.targets is None,
        )
        self.loaded = self.setup.loaded()
        """How many images a pass without a sampler has."""
        self._python_seconds = self._elapsed_seconds = 0.0
        self._counted_until = time.perf_counter()

    def __reduce__(self) -> tuple[Any, ...]:
        return Maker, (self.source, self.masks, self.steps, self._options, self.with_indices)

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

    def names(self, positions: Array) -> list[str]:
        return [printable(self.images.path(each)) for each in positions.tolist()]

    def sample(self, index: int, epoch: int, options: dict[str, Any]) -> tuple[Any, list[Any]]:
        """The transformed image, and the draws."""
        image, seed, text = self.setup.sample(index, epoch, options)
        draws = json.loads(text)
        if not self.steps.tail:
            return image.numpy(), draws
        with own_random_numbers():
            return self.steps.finish(image.numpy(), seed, draws), draws

    def count_time(self, since_last: bool = True) -> None:
        """The time between two passes is left out."""
        now = time.perf_counter()
        self._elapsed_seconds += now - self._counted_until if since_last else 0
        self._counted_until = now

    @contextlib.contextmanager
    def in_python(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._python_seconds += time.perf_counter() - start
        self.count_time()

    def stats(self) -> dict[str, Any]:
        stats = self.setup.stats()
        stats |= {"python_seconds": self._python_seconds, "elapsed_seconds": self._elapsed_seconds}
        on_threads = max(_STAGES, key=lambda stage: stats[f"{stage}_seconds"])
        cause = "python" if self._python_seconds > stats["waited_seconds"] else on_threads
        stats["waited_seconds"] += self._python_seconds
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
    newly_skipped: list[int]

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, k: Any) -> Any:
        """As a dataset with the same transform would give it."""
        if isinstance(k, slice):
            return list(self)[k]
        maker, position, image = self.maker, int(self.positions[k]), self.images[k]
        if not maker.steps.tail and maker.steps.uses_torch:
            image = maker.steps.as_its_library_gives(image, maker.steps.head)
        if maker.masks is not None:
            target = as_torch(self.masks[k]) if self._are_torchs() else self.masks[k]
        elif maker.targets is not None:
            target = maker.targets[position]
        else:
            target = int(maker.source.labels[position])
        return (image, target, position) if maker.with_indices else (image, target)

    def _are_torchs(self) -> bool:
        return self.maker.steps.uses_torch or is_torch(self.images[0])

    def collated(self) -> tuple[Any, ...]:
        maker = self.maker
        if maker.masks is not None:
            targets = self.masks
        elif maker.targets is not None:
            targets = maker.targets.of_batch(self.positions)
        else:
            targets = maker.source.labels[self.positions]
        batch = [self.images, targets, self.positions][: 3 if maker.with_indices else 2]
        are_torchs = self._are_torchs()
        for k, part in enumerate(batch):
            if isinstance(part, list):
                names = functools.partial(maker.names, self.positions)
                part = stack(part, names, "targets" if k else "images")
            batch[k] = as_torch(part) if are_torchs else part
        return tuple(batch)


def _arrays(tensors: Any, dtype: Any = None) -> Any:
    if isinstance(tensors, list):
        return [np.asarray(each.numpy(), dtype) for each in tensors]
    return tensors.numpy()


class Queue:
    """The batches that threads are making ahead of their use."""

    def __init__(self, maker: Maker) -> None:
        self._maker = maker
        self._feed: _core.Feed | None = None
        self.requests: deque[_core.BatchRequest] = deque()

    def __reduce__(self) -> tuple[Any, ...]:
        return Queue, (self._maker,)

    def clear(self) -> None:
        """Ends the threads."""
        self._feed = None
        self.requests.clear()

    def start_with(self, requests: Sequence[_core.BatchRequest]) -> None:
        """Puts these first. What is queued stays if it agrees with them."""
        is_foreseen = all(
            (a.positions(), a.seeds(), a.least) == (b.positions(), b.seeds(), b.least)
            for a, b in zip(self.requests, requests, strict=False)
        )
        if self._feed is None or not (is_foreseen and self._feed.is_usable()):
            self.clear()
            self._feed = _core.Feed(self._maker.setup, bool(self._maker.steps.tail))
        for request in requests[len(self.requests) :]:
            self._add(request)
        self._feed.start()

    def _add(self, request: _core.BatchRequest) -> None:
        assert self._feed
        self._feed.add(request)
        self.requests.append(request)

    def top_up(self, coming: Iterator[_core.BatchRequest]) -> None:
        assert self._feed
        while self._feed.has_room() and (request := next(coming, None)):
            self._add(request)

    def wind_down(self) -> None:
        """The threads end once they have made what is queued."""
        assert self._feed
        self._feed.wind_down()

    def _next_part(self) -> tuple[Samples, bool]:
        assert self._feed
        positions, seeds, images, masks, is_complete, skipped = self._feed.take()
        masks = [] if self._maker.masks is None else _arrays(masks, np.int64)
        part = Samples(self._maker, positions.numpy(), seeds, _arrays(images), masks, skipped)
        return part, is_complete

    def take(self) -> Samples:
        """The first request's."""
        samples = self._take_one_by_one() if self._maker.steps.tail else self._next_part()[0]
        self.requests.popleft()
        self._maker.count_time()
        return samples

    def _take_one_by_one(self) -> Samples:
        """Runs the Python steps on each picture as it arrives, so that few are ever held."""
        whole = Samples(self._maker, np.empty(0, np.int64), [], [], [], [])
        positions, is_complete = [], False
        with own_random_numbers():
            while not is_complete:
                part, is_complete = self._next_part()
                with self._maker.in_python():
                    whole.images += map(self._maker.steps.finish, part.images, part.seeds)
                whole.masks += list(part.masks)
                whole.seeds += part.seeds
                whole.newly_skipped += part.newly_skipped
                positions.append(part.positions)
        whole.positions = np.concatenate(positions)
        return whole

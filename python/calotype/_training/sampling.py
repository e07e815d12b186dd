"""Reads a user's sampler or batch sampler, no further than the batches need."""

import base64
import contextlib
import itertools
import sys
import zlib
from collections.abc import Iterator, Sequence, Sized
from typing import Any

import numpy as np

from calotype import _core
from calotype._arrays import Array
from calotype._labelled import as_positions

# What samplers that know their rank call the number of ranks, and their own.
_PLACES = (
    ("num_replicas", "rank"),
    ("num_processes", "process_index"),
    ("world_size", "rank"),
    ("_world_size", "_rank"),
)
_LISTED_READ_AT_ONCE = 1 << 14
_MOST_SEARCHED_FOR_REPEATS = 1 << 20


class _Told(int):
    """An epoch that the loader has set. If its owner sets the same number, that shows."""

    def __reduce__(self) -> tuple[Any, ...]:
        return int, (int(self),)


def _epoch_of(sampler: Any) -> Any:
    return getattr(sampler, "epoch", getattr(sampler, "_epoch", None))


def _place_of(sampler: Any) -> tuple[int, int] | None:
    """The rank and the number of ranks, if the sampler gives one rank's share."""
    for count, own in _PLACES:
        if hasattr(sampler, count) and (hasattr(sampler, own) or count == "num_replicas"):
            return getattr(sampler, own, None) or 0, getattr(sampler, count) or 1
    return None


def _is_listed(sampler: Any) -> bool:
    return isinstance(sampler, Sequence) or hasattr(sampler, "__array__")


class Sampling:
    """What a loader knows of its sampler from one pass to the next."""

    def __init__(self, given: Any, is_batched: bool) -> None:
        self.given = given
        self.dealt = _core.Dealt.given_batches if is_batched else _core.Dealt.given_positions
        inner = getattr(given, "sampler", None)
        self._parts = [given] if inner is None else [given, inner]
        self.place = next(filter(None, map(_place_of, self._parts)), None)
        self.is_own_share = self.place is not None
        deciding = inner if type(given).__name__ == "BatchSampler" else given
        iterates_as = getattr(getattr(type(deciding), "__iter__", None), "__qualname__", "")
        # Others may deal one image to several ranks, as repeated augmentation does.
        deals_once = iterates_as == "DistributedSampler.__iter__"
        self.draws_branch = self.place[0] if self.place and not deals_once else 0
        self.draws_with_replacement = getattr(deciding, "replacement", False) is True
        self.is_fixed = (
            _is_listed(deciding)
            or iterates_as == "SequentialSampler.__iter__"
            or getattr(deciding, "shuffle", None) is False
        )
        self._told: list[Any] = [0] * len(self._parts)
        self._has_given_any = False
        # A class with an __iter__ of its own may well start again.
        is_one_shot = isinstance(given, Iterator) and not hasattr(type(given).__iter__, "__code__")
        self._unused: Iterator[Any] | None = given if is_one_shot else None

    def epoch_set_by_owner(self) -> int | None:
        for part, told in zip(self._parts, self._told, strict=True):
            epoch = _epoch_of(part) if hasattr(part, "set_epoch") else None
            is_new = epoch != told or (isinstance(told, _Told) and not isinstance(epoch, _Told))
            if isinstance(epoch, int | np.integer) and is_new and epoch >= 0:
                return int(epoch)
        return None

    def tell(self, epoch: int, is_users_choice: bool) -> None:
        """A sampler that does not show its epoch may have had it from its owner."""
        for part in self._parts:
            if hasattr(part, "set_epoch") and (is_users_choice or _epoch_of(part) is not None):
                part.set_epoch(_Told(epoch))
        self._told = [_epoch_of(part) for part in self._parts]

    def generator(self) -> Any:
        """The sampler's own torch.Generator, or None."""
        torch = sys.modules.get("torch")
        own = (getattr(part, "generator", None) for part in self._parts)
        return next((each for each in own if torch and isinstance(each, torch.Generator)), None)

    def refuse_a_ranks_share(self, images: int, rank: int, world_size: int) -> None:
        """For ranks that cannot compare their positions."""
        is_flat = _is_listed(self.given) and self.dealt == _core.Dealt.given_positions
        if is_flat and not self.is_own_share and 1 < world_size <= images // 2:
            share = np.arange(rank, images, world_size)
            if len(self.given) == len(share) and (np.sort(as_positions(self.given)) == share).all():
                raise ValueError(
                    "the sampler is this rank's share already, and would be shared out again; "
                    "pass rank=0, world_size=1 to take it as it is"
                )

    def start(self) -> Iterator[Any]:
        if self._unused is None:
            fresh: Iterator[Any] = iter(self.given)
            return fresh
        self._unused, reading = itertools.tee(self._unused)
        return reading

    def use_up(self, count: int) -> None:
        """What was only read ahead from an iterator is left for the next pass."""
        self._has_given_any = True
        if self._unused is not None:
            next(itertools.islice(self._unused, count, count), None)

    def refuse_if_used_up(self) -> None:
        """Call it when a pass finds the sampler empty."""
        if self._has_given_any and not isinstance(self.given, Sized):
            raise ValueError(
                "the sampler is an iterator, which an earlier pass has used up; give a list, or an "
                "object whose __iter__ starts again"
            )


def packed(generator_state: Any) -> str:
    return base64.b64encode(zlib.compress(generator_state.numpy().tobytes())).decode()


def unpacked(text: str) -> Any:
    data = np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8)
    return sys.modules["torch"].from_numpy(data.copy())


class Reading:
    """One pass over a sampler.

    A sampler that draws from torch's global generator gets a private one in its place: with the
    state `saved` if there is one, or else with `seed` if there is one.
    """

    def __init__(self, sampling: Sampling, saved: str | None, seed: int | None) -> None:
        self._sampling = sampling
        self._items: Iterator[Any] | None = None
        self._first_read: list[Array] | None = []
        self._private: Any = None
        self._global_before: Any = None
        self.generator_state = saved
        """What the sampler's torch generator began with, if that is needed to read it again."""
        torch = sys.modules.get("torch")
        if not torch or _is_listed(sampling.given) or sampling.is_own_share:
            return
        if (own := sampling.generator()) is not None:
            if saved:
                own.set_state(unpacked(saved))
            self.generator_state = packed(own.get_state())
        elif saved:
            self._private = unpacked(saved)
        elif seed is not None:
            self._private = torch.Generator().manual_seed(seed).get_state()
        else:
            self._global_before = torch.get_rng_state()

    @contextlib.contextmanager
    def _with_its_generator(self) -> Iterator[None]:
        torch = sys.modules.get("torch")
        if not torch or self._private is None:
            yield
            before, self._global_before = self._global_before, None
            if torch and before is not None and not torch.equal(before, torch.get_rng_state()):
                self.generator_state = packed(before)
            return
        users = torch.get_rng_state()
        torch.set_rng_state(self._private)
        try:
            yield
        finally:
            self._private = torch.get_rng_state()
            torch.set_rng_state(users)

    def read(self, dealer: _core.Dealer, count: int) -> None:
        """Hands the dealer so many more positions or batches, or the end."""
        given = self._sampling.given
        is_batched = self._sampling.dealt == _core.Dealt.given_batches
        if hasattr(given, "__array__") and not is_batched:
            lists, has_ended = [as_positions(given)], True
        else:
            # Reading on in a list costs nothing, and saves calls.
            count += _LISTED_READ_AT_ONCE if _is_listed(given) and not is_batched else 0
            with self._with_its_generator():
                if self._items is None:
                    self._items = self._sampling.start()
                items = list(itertools.islice(self._items, count))
            lists = list(map(as_positions, items if is_batched else [items]))
            has_ended = len(items) < count
        for positions in lists:
            dealer.add(positions)
        if has_ended:
            dealer.end()
            self._items = None
        if self._first_read is not None:
            self._first_read += lists

    def forget_the_start(self) -> None:
        self._first_read = None

    def draws_with_replacement(self, dealer: _core.Dealer, images: int) -> bool:
        """As far as its positions show. It reads on to see."""
        given = self._sampling.given
        if self._first_read is None or not isinstance(given, Sized):
            return False
        if self._items is not None:
            is_batched = self._sampling.dealt == _core.Dealt.given_batches
            per_item = len(self._first_read[0]) if is_batched else 1
            self.read(dealer, _MOST_SEARCHED_FOR_REPEATS // per_item + 1)
        times = np.unique(np.concatenate(self._first_read), return_counts=True)[1]
        # So few draws would miss some image, unless the list was made to have each.
        promises_each = len(times) == images and times.sum() <= 3 * images
        return bool(times.min() < times.max()) and not promises_each

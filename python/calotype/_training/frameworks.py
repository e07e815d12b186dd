"""A Loader's parts in the form that torch, Lightning and Accelerate know from a DataLoader.

Accelerate always builds a new DataLoader from `dataset`, `batch_sampler` and `collate_fn`, and
Lightning does so to predict. docs/internals/loader.md says how the batches stay the loader's own.
"""

import contextlib
import functools
import itertools
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from calotype import _core
from calotype._labelled import as_positions
from calotype._training import callers
from calotype._training.collating import as_torch, stack
from calotype._training.epochs import Epochs, Share
from calotype._training.generators import Generators
from calotype._training.making import Samples
from calotype._training.passes import Pass
from calotype._training.queues import Queue
from calotype._training.ranks import place_in_group
from calotype.errors import BadDataError, printable


def _set_epoch(epochs: Epochs, epoch: int) -> None:
    # The count of Accelerate and Fabric knows of no checkpoint, and Accelerate's of no break.
    if not callers.is_a_wrappers_iter():
        epochs.set_epoch(epoch, callers.lightnings_stage())


@functools.cache
def _joined(own: type, torchs: str) -> type:
    """The class, as a subclass of one in torch.utils.data."""
    base = getattr(sys.modules["torch.utils.data"], torchs)
    members = {"__module__": own.__module__, "__reduce__": _reduce_joined, "_apart": (own, torchs)}
    extra = (_Rebuilt,) if torchs == "DataLoader" else ()
    return type(own.__name__, (*extra, own, base), members)


def _new_joined(own: type, torchs: str) -> Any:
    __import__("torch.utils.data")
    return object.__new__(_joined(own, torchs))


def _reduce_joined(joined: Any) -> tuple[Any, ...]:
    return _new_joined, joined._apart, vars(joined)


def join_torch(instance: Any, torchs: str) -> None:
    """Makes it one of torch's, if torch is in use. Importing torch would take seconds."""
    if "torch.utils.data" in sys.modules and not hasattr(type(instance), "_apart"):
        own: type = type(instance)
        object.__setattr__(instance, "__class__", _joined(own, torchs))


class _Rebuilt:
    """Lightning calls a DataLoader's class again, with its dataset and other samplers."""

    def __new__(cls, *arguments: Any, **named: Any) -> Any:
        if "dataset" in named:
            return sys.modules["torch.utils.data"].DataLoader(**named)
        return super().__new__(cls)

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)


class Sampler:
    """A loader's positions. Its other members are those of the user's sampler.

    For Lightning it is a DistributedSampler, so that the positions are not shared out again.
    """

    _epochs: Epochs
    _share: Share

    def __init__(self, epochs: Epochs, share: Share) -> None:
        vars(self).update(_epochs=epochs, _share=share)
        if share is Share.OWN:
            join_torch(self, "DistributedSampler")

    @property
    def _given(self) -> Any:
        sampling = self._epochs.sampling
        return sampling.given if sampling else None

    def __getattr__(self, name: str) -> Any:
        # Accelerate would take a generator for its own.
        is_hidden = name.startswith("_") or (name == "generator" and self._share is Share.ALL)
        if not is_hidden and hasattr(self._given, name):
            return getattr(self._given, name)
        if name == "epoch":
            return self._epochs.progress.epoch
        if name in ("rank", "num_replicas") and self._share is Share.OWN:
            return self._epochs.place[name == "num_replicas"]
        raise AttributeError(f"the loader's sampler has no {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._given, name, value)

    def __eq__(self, other: object) -> bool:
        given = self._given
        return other is self or other is given or (isinstance(given, Sequence) and given == other)

    __hash__ = object.__hash__

    def set_epoch(self, epoch: int) -> None:
        _set_epoch(self._epochs, epoch)

    def __len__(self) -> int:
        if self._epochs.dealt == _core.Dealt.given_batches:
            raise TypeError("the number of positions in a batch_sampler is not known")
        return self._epochs.samples(self._share)

    def __iter__(self) -> Iterator[int]:
        """Those of the coming epoch. As with a DistributedSampler, looking moves nothing on."""
        for request in Pass(self._epochs, self._share, only_lists=True).requests():
            yield from request.positions()


class _Route:
    """One pass through a batch sampler, in which its dataset may look ahead."""

    def __init__(self, begun: Pass, queue: Queue, keeps_full: bool, predicts: bool) -> None:
        self.begun = begun
        self.queue = queue
        """It goes with the route, and ends its workers."""
        self.predicts = predicts
        self.keeps_full = keeps_full
        self._requests = begun.requests()
        self._ahead: deque[_core.BatchRequest] = deque()
        self._fetched: int | None = None

    def __iter__(self) -> Iterator[_core.BatchRequest]:
        while request := self._ahead.popleft() if self._ahead else next(self._requests, None):
            yield request

    def peek(self, number: int) -> _core.BatchRequest | None:
        while not self._ahead or self._ahead[-1].number < number:
            if (request := next(self._requests, None)) is None:
                return None
            self._ahead.append(request)
        return self._ahead[at] if (at := number - self._ahead[0].number) >= 0 else None

    def step_to(self, number: int) -> int:
        """How far this rank's batch is from its last one, or 0."""
        before, self._fetched = self._fetched, number
        return 0 if before is None else max(number - before, 0)


class _Ticket(int):
    """A position that knows its batch, however a framework slices and joins the batches."""

    route: _Route
    request: _core.BatchRequest
    slot: int
    seed: int

    def __reduce__(self) -> tuple[Any, ...]:
        return int, (int(self),)


class BatchSampler:
    """A loader's batches of positions. Lightning makes one for a sampler of its choice."""

    def __init__(self, sampler: Any, batch_size: int | None, drop_last: bool) -> None:
        self.sampler = sampler
        self.batch_size = batch_size
        self.drop_last = drop_last
        # Lightning brings the loader's own sampler back only to predict.
        self._share = getattr(sampler, "_share", None)
        if self._share is Share.OWN and not callers.is_accelerates("skip_first_batches"):
            self._share = Share.OWN_ONCE

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "sampler":
            raise AttributeError(name)
        return getattr(self.sampler, name)

    def _plain(self) -> Any:
        torchs = sys.modules["torch.utils.data"].BatchSampler
        return torchs(self.sampler, self.batch_size, self.drop_last)

    def __len__(self) -> int:
        if self._share is None:
            return len(self._plain())
        return int(self.sampler._epochs.batches(self._share))

    def __iter__(self) -> Iterator[list[int]]:
        if self._share is None:
            yield from self._plain()
            return
        # Accelerate gathers the ranks' batches, which must then be of one size.
        are_gathered = self._share is Share.ALL and (place_in_group() or (0, 1))[1] > 1
        with contextlib.closing(Pass(self.sampler._epochs, self._share)) as begun:
            queue = Queue(self.sampler._epochs.maker)
            route = _Route(
                begun, queue, self.drop_last or are_gathered, self._share is Share.OWN_ONCE
            )
            for request in route:
                begun.hand_out(request)
                tickets = list(map(_Ticket, request.positions()))
                for slot, (ticket, seed) in enumerate(zip(tickets, request.seeds(), strict=True)):
                    ticket.route, ticket.request = route, request
                    ticket.slot, ticket.seed = slot, seed
                yield list(tickets)
            begun.finish()


class Source:
    """A loader's source with its members, which also makes whole batches of samples."""

    def __init__(self, epochs: Epochs) -> None:
        self._epochs = epochs
        self._source = epochs.maker.source
        self._queue = Queue(epochs.maker, may_fork=False)
        """For positions that belong to no pass."""

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._source)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return Source, (self._epochs,)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._source, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_"):
            raise ValueError(f"a loader's dataset cannot get another {name}; make a new loader")
        object.__setattr__(self, name, value)

    def __len__(self) -> int:
        return len(self._source)

    def __getitem__(self, key: Any) -> Any:
        return self._source[key]

    def __repr__(self) -> str:
        return repr(self._source)

    @property
    def total_dataset_length(self) -> int:
        """By which Accelerate knows its padding from real samples."""
        is_batched = self._epochs.dealt == _core.Dealt.given_batches
        return len(self) if is_batched else self._epochs.units()

    def set_epoch(self, epoch: int) -> None:
        _set_epoch(self._epochs, epoch)

    def state_dict(self) -> dict[str, Any]:
        return self._epochs.state()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._epochs.load(state)

    def _request(
        self, positions: list[int], seeds: list[int], full: bool, like: _core.BatchRequest | None
    ) -> _core.BatchRequest:
        """A DataLoader cannot leave a batch out, so none may be empty."""
        return _core.BatchRequest(positions, seeds, len(self), len(positions) if full else 1, like)

    def _foreseen(self, first: _Ticket, count: int, step: int) -> Iterator[_core.BatchRequest]:
        """This rank takes every n-th batch, or the same part of each."""
        route, part = first.route, slice(None)
        if count < len(first.request.positions()):
            part = slice(first.slot, first.slot + count)
        for number in itertools.count(route.queue.requests[-1].number + step, step):
            if not (whole := route.peek(number)) or not (positions := whole.positions()[part]):
                return
            yield self._request(positions, whole.seeds()[part], route.keeps_full, whole)

    def _refuse_a_gap(self, position: int) -> None:
        maker = self._epochs.maker
        if not maker.with_indices:
            raise BadDataError(
                f"{printable(maker.images.path(position))} has no prediction, so the later ones "
                "would be taken for other images'; leave it out, or pass with_indices=True"
            )

    def __getitems__(self, positions: Sequence[int]) -> Samples:
        tickets = [each for each in positions if isinstance(each, _Ticket)]
        first = tickets[0] if tickets and len(tickets) == len(positions) else None
        numbers = as_positions(positions).tolist()
        if first is None:
            # As torchvision's transforms do, they draw from torch's generator.
            seeds = sys.modules["torch"].randint(2**62, (len(numbers),)).tolist()
            request, step = (
                self._request(numbers, seeds, self._epochs.options["drop_last"], None),
                0,
            )
        else:
            seeds = [each.seed for each in tickets]
            request = self._request(numbers, seeds, first.route.keeps_full, first.request)
            step = first.route.step_to(request.number)
        self._epochs.maker.count_time(since_last=step > 0)
        queue = self._queue if first is None else first.route.queue
        try:
            queue.start_with([request])
            if first is not None and step:
                queue.top_up(self._foreseen(first, len(tickets), step))
            samples = queue.take()
            # Nothing tells a dataset that its loop has been left.
            queue.wind_down()
        except BaseException:
            queue.clear()
            raise
        if first is not None:
            first.route.begun.count_skips(samples.newly_skipped)
            if first.route.predicts and samples.positions.tolist() != numbers:
                self._refuse_a_gap(set(numbers).difference(samples.positions.tolist()).pop())
        if not samples:
            raise BadDataError("no image could be read")
        return samples


class Collate:
    """A loader's collate_fn. The user's own draws from generators that the batch has seeded."""

    def __init__(self, own: Callable[[list[Any]], Any] | None) -> None:
        self.own = own

    def __call__(self, samples: Sequence[Any]) -> Any:
        if type(samples) is not Samples:
            if self.own:
                return self.own(list(samples))
            names = [f"sample {k}" for k in range(len(samples))]
            return tuple(as_torch(stack(samples, names.copy, "images")))
        if self.own is None:
            return samples.collated()
        with samples.maker.collating(), (generators := Generators()).borrowed():
            generators.seed((sum(samples.seeds) + 1) % 2**64)
            return self.own(list(samples))

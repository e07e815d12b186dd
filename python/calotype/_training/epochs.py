"""What a loader keeps from one pass to the next: its seed, its progress and its state."""

import enum
import operator
import sys
import zlib
from collections.abc import Mapping
from typing import Any

from calotype import _core
from calotype._training import callers
from calotype._training.agreement import Agreement
from calotype._training.making import Maker
from calotype._training.progress import Position, Progress
from calotype._training.ranks import Peers, place_among_ranks, place_in_group
from calotype._training.sampling import Sampling, packed

_STATE_VERSION = 1
_GO_ON = "call set_epoch() instead, or in Lightning resume from an epoch's end"


class Share(enum.Enum):
    """What a pass takes of the epoch."""

    OWN = enum.auto()
    OWN_ONCE = enum.auto()
    """This rank's images for a prediction: none is repeated or dropped."""
    ALL = enum.auto()
    """Every rank's batches, for a framework that shares them out."""


class Epochs:
    """`seed` and `place` are the user's arguments, in which None follows torch."""

    def __init__(
        self,
        maker: Maker,
        sampling: Sampling | None,
        options: dict[str, Any],
        seed: int | None,
        place: tuple[int | None, int | None],
    ) -> None:
        self.maker = maker
        self.sampling = sampling
        self.options = options
        """batch_size, shuffle, drop_last and pad."""
        self._given_seed = seed
        self._given_place = place
        # This refuses a rank that cannot be. A group may yet give the world size.
        if place[0] is None or place[1] is not None:
            _core.batches_of_rank(
                0, self.dealt, dict(zip(("rank", "world_size"), self.place, strict=True))
            )
        self._follows_torch = seed is None and maker.steps.follows_torchs_seed
        self._seeds_sampler = self._follows_torch
        self._seed = seed or 0
        self._is_seed_loaded = False
        self._torch_seed: int | None = None
        """What torch's was when the last pass began."""
        self._torch_seed_when_agreed: int | None = None
        self.progress = Progress()
        self.agreement = Agreement()
        self.earlier_batches = 0
        """Of the last pass that the ranks compared, or -1 if it was whole."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"agreement": Agreement(), "earlier_batches": 0}

    @property
    def place(self) -> tuple[int, int]:
        return place_among_ranks(*self._given_place)

    @property
    def is_shuffled(self) -> bool:
        """Whether the order may change with the seed or the epoch."""
        return self.options["shuffle"] or not (self.sampling is None or self.sampling.is_fixed)

    @property
    def seed(self) -> int:
        """Of the epoch that is under way, or as far as this rank knows, of the next."""
        return self._seed if self.progress.is_under_way else self._own_seed()

    def _own_seed(self) -> int:
        if not self._follows_torch:
            return self._seed
        now: int = sys.modules["torch"].initial_seed()
        if now == self._torch_seed or (self._torch_seed is None and self._is_seed_loaded):
            return self._seed
        return 0 if self.place[1] > 1 and place_in_group() is None else now

    def dealing(self, share: Share) -> dict[str, Any]:
        """The options of the library's dealer."""
        rank, world_size = (0, 1) if share is Share.ALL else self.place
        options = self.options | {"rank": rank, "world_size": world_size, "seed": self.seed}
        if self.sampling:
            options["positions_are_dealt"] = self.sampling.is_own_share
            options["draws_branch"] = self.sampling.draws_branch
        return options | (
            {"drop_last": False, "evens_out": False} if share is Share.OWN_ONCE else {}
        )

    @property
    def dealt(self) -> _core.Dealt:
        return self.sampling.dealt if self.sampling else _core.Dealt.whole_source

    def units(self) -> int:
        """An epoch's images, or the length of its sampler."""
        return len(self.sampling.given) if self.sampling else self.maker.loaded

    def samples(self, share: Share) -> int:
        options = self.dealing(share) | {"drop_last": False}
        return _core.samples_of_rank(self.units(), self.dealt, options)

    def batches(self, share: Share) -> int:
        return _core.batches_of_rank(self.units(), self.dealt, self.dealing(share))

    def set_epoch(self, epoch: int, lightnings_stage: str = "") -> None:
        if (epoch := operator.index(epoch)) < 0:
            raise ValueError(f"there is no epoch {epoch}")
        if not lightnings_stage:
            self.progress.choose(epoch)
        else:
            if self._own_seed() != self._seed:
                self.progress.forget_laps()
            self.progress.choose_for_lightning(epoch, lightnings_stage == "training")
        if self.sampling:
            self.sampling.tell(self.progress.position.epoch, True)

    def next_start(self, in_lightnings_training: bool) -> Position:
        owners = self.sampling.epoch_set_by_owner() if self.sampling else None
        if owners is not None:
            self.set_epoch(owners)
        start = self.progress.next_start(in_lightnings_training)
        self._check("world_size", start.world_size, self.place[1])
        return start

    def settle_seed(self, peers: Peers, share: Share, epoch: int) -> int:
        """For a pass that begins now."""
        self._seed = self._own_seed()
        if self._follows_torch:
            self._torch_seed = sys.modules["torch"].initial_seed()
            if peers and self.is_shuffled:
                # Once the ranks have agreed, any of them knows rank 0's seed until torch's changes.
                waits = self._torch_seed != self._torch_seed_when_agreed
                name = f"seed/{self.name(share)}/{epoch}"
                self._seed = peers.seed_of_rank_0(name, self._seed, waits)
                self._torch_seed_when_agreed = self._torch_seed
        return self._seed

    def samplers_seed(self, epoch: int) -> int | None:
        """With a given seed, a sampler draws from torch's global generator as it stands."""
        return zlib.crc32(f"{self._seed} {epoch}".encode()) if self._seeds_sampler else None

    def name(self, share: Share) -> str:
        """What this loader's twins on other ranks have in common with it."""
        steps = [line.partition(":")[0] for line in self.maker.steps.lines()]
        return str(zlib.crc32(repr((self.options, self.dealt.name, share.name, steps)).encode()))

    @property
    def can_check_sampler(self) -> bool:
        """Only if every rank has the same, since any rank's state must serve them all."""
        is_alone_in_group = self.place[1] == 1 < (place_in_group() or (0, 1))[1]
        return self.sampling is not None and not (self.sampling.is_own_share or is_alone_in_group)

    def _plan(self) -> dict[str, Any]:
        """What decides which samples a batch holds, and so must be the same after a restart."""
        plan = {name: self.options[name] for name in ("shuffle", "batch_size", "drop_last")}
        return plan | {"images": len(self.maker.images)}

    def state(self) -> dict[str, Any]:
        position = self.progress.position
        state = {"version": _STATE_VERSION, "epoch": position.epoch, "batches": position.batches}
        # The rest of an epoch needs its seed, even if torch has another by now.
        state["seed"] = self.seed if position.seed is None else position.seed
        state["world_size"] = position.world_size or self.place[1]
        extras: dict[str, Any] = {"source": self.maker.fingerprint(), "pad": self.options["pad"]}
        extras |= {"at_end": position.is_at_end, "laps": self.progress.laps}
        extras["unused_epoch"] = max(self.progress.unused_epoch, position.epoch + 1)
        if self.sampling:
            sampler = position.sampler
            if not sampler and (generator := self.sampling.generator()) is not None:
                sampler = {"generator": packed(generator.get_state())}
            extras["sampler"] = {"seeded": self._seeds_sampler}
            extras["sampler"] |= sampler if self.can_check_sampler else {}
        return state | self._plan() | extras

    @staticmethod
    def _check(name: str, saved: Any, own: Any) -> None:
        if saved is not None and own is not None and saved != own:
            raise ValueError(f"the state is for {name}={saved}, but the loader has {own}; {_GO_ON}")

    def _check_state(self, state: Mapping[str, Any]) -> None:
        for name, own in (self._plan() | {"seed": self._given_seed}).items():
            self._check(name, state[name], own)
        self._check("pad", state.get("pad"), self.options["pad"])
        # Without a group yet, the first pass checks the world size.
        if self._given_place[1] is not None or place_in_group():
            self._check("world_size", state["world_size"], self.place[1])
        epoch, batches = operator.index(state["epoch"]), operator.index(state["batches"])
        if "source" in state:
            if not self.maker.has_fingerprint(state["source"]):
                raise ValueError(f"the state is for other images or labels; {_GO_ON}")
            if batches > 0 and ("sampler" in state) != (self.sampling is not None):
                raise ValueError("the state or the loader has a sampler, but the other has none")
        as_saved = self.options | {"world_size": state["world_size"]}
        most = None if self.sampling else _core.batches_of_rank(self.units(), self.dealt, as_saved)
        if epoch < 0 or batches < 0 or (most is not None and batches > most):
            raise ValueError(f"there is no batch {batches} of epoch {epoch}")

    def load(self, state: Mapping[str, Any]) -> None:
        if state.get("version") != _STATE_VERSION:
            raise ValueError("this is not a Loader's state_dict(), or it is of a later release")
        try:
            self._check_state(state)
        except ValueError:
            # Nothing is left of that epoch, and Lightning will set the next.
            if state.get("at_end") and callers.lightnings_stage():
                return
            raise
        epoch, sampler = state["epoch"], dict(state.get("sampler", {}))
        self._seeds_sampler = bool(sampler.pop("seeded", False))
        self._seed, self._is_seed_loaded, self._torch_seed = state["seed"], True, None
        at_end, ranks = state.get("at_end", False), state["world_size"]
        position = Position(epoch, state["batches"], at_end, ranks, self._seed, sampler)
        self.progress.load(position, state.get("unused_epoch", epoch), state.get("laps", 0))
        self.set_epoch(epoch)

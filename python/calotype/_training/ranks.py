"""This process's place among the ranks, and what the ranks tell each other.

They talk through the process group's store and never by a collective, so that a rank may always go
on alone.
"""

import contextlib
import operator
import os
import sys
import time
from typing import Any

from calotype._training.callers import lightnings_place
from calotype.errors import warn

_SECONDS_OF_PATIENCE = 10
ALONE = "A loader that one rank uses alone takes rank=0, world_size=1"


def place_in_group() -> tuple[int, int] | None:
    """The rank and the world size, if there is a process group."""
    group = sys.modules.get("torch.distributed")
    if group and group.is_available() and group.is_initialized():
        return group.get_rank(), group.get_world_size()
    return None


def place_among_ranks(rank: int | None, world_size: int | None) -> tuple[int, int]:
    """As given, or else as in the process group, or in the Lightning Trainer that is calling."""
    own_rank, own_size = place_in_group() or (0, 1)
    if own_size > 1 and world_size is None:
        own_rank, own_size = lightnings_place() or (own_rank, own_size)
    size = own_size if world_size is None else operator.index(world_size)
    if rank is None:
        return (0 if size == 1 else own_rank), size
    return operator.index(rank), size


def _collectives_so_far() -> int:
    """A clock that all the ranks share."""
    # A pass that is still open is closed while Python unloads its modules.
    with contextlib.suppress(AttributeError, KeyError, RuntimeError):
        return int(sys.modules["torch.distributed"].group.WORLD._get_sequence_number_for_group())
    return 0


# For each pass that no other rank has joined yet: its peers, its key, and when it began.
_unjoined: list[tuple["Peers", str, float]] = []


def _warn_of_lone_passes(collectives: int) -> None:
    for each in list(_unjoined):
        peers, key, began = each
        if peers._ask("add", f"{key}/members", 0) != 1:
            _unjoined.remove(each)
        elif collectives > peers._began_at and time.monotonic() - began > _SECONDS_OF_PATIENCE:
            _unjoined.remove(each)
            warn(
                f"this rank has used a loader alone, and got only its share of the images. {ALONE}"
            )


class Peers:
    """The other ranks that share a loader's images. Without any, it agrees to everything."""

    def __init__(self, rank: int, world_size: int) -> None:
        self._rank = rank
        place = place_in_group()
        self._member = f"{place}/{rank}"
        # torchrun's store may outlive a failed attempt.
        self._prefix = f"calotype/{os.getenv('TORCHELASTIC_RESTART_COUNT', '0')}/{world_size}"
        self._process = os.getpid()
        self._keys: list[str] = []
        self._are_there = place is not None and place[1] > 1 and world_size > 1
        self._began_at = _collectives_so_far() if self else 0
        if self:
            _warn_of_lone_passes(self._began_at)

    def __bool__(self) -> bool:
        return self._are_there

    def _ask(self, method: str, *arguments: Any) -> Any:
        """None once the store has gone, as it does when rank 0 ends first."""
        if not self or os.getpid() != self._process or not place_in_group():
            return None
        group = sys.modules["torch.distributed"]
        try:
            # A store that was kept would outlive its group, and confuse the next one.
            store = group.PrefixStore(self._prefix, group.distributed_c10d._get_default_store())
            return getattr(store, method)(*arguments)
        except RuntimeError:
            self._are_there = False
            return None

    def fresh_key(self, name: str) -> str:
        """Every rank gets the same key the n-th time that it asks for this name.

        A key that another rank left before the last collective was that rank's alone, and is
        passed over.
        """
        while True:
            key = f"{name}/{self._ask('add', f'{name}/asked/{self._member}', 1)}"
            left = self._ask("check", [f"{key}/left"]) and self._ask("get", f"{key}/left")
            if not left or int(left) >= self._began_at:
                self._keys.append(key)
                return key

    def leave(self) -> None:
        """Call it when the pass is over."""
        for key in self._keys:
            self._ask("set", f"{key}/left", str(_collectives_so_far()))
        self._keys = []

    def expect_others_at(self, key: str) -> None:
        if self._ask("add", f"{key}/members", 1) == 1:
            _unjoined.append((self, key, time.monotonic()))

    def first_said(self, key: str, own: str) -> str:
        """What the first rank to get here has said."""
        said = self._ask("compare_set", key, "", own)
        return own if said is None else str(said.decode())

    def seed_of_rank_0(self, name: str, own: int, waits: bool) -> int:
        """If rank 0 does not come in time, it later takes the seed of the rank that waited."""
        key = self.fresh_key(name)
        deadline = time.monotonic() + _SECONDS_OF_PATIENCE
        while waits and self._rank != 0 and self._ask("check", [key]) is False:
            if time.monotonic() > deadline:
                warn(
                    f"rank 0 has not begun this pass after {_SECONDS_OF_PATIENCE} s, so all ranks "
                    f"take another rank's seed for it. {ALONE}"
                )
                break
            time.sleep(0.005)
        return int(self.first_said(key, str(own)))

    def count_with(self, name: str, item: int) -> int:
        """How many different items all the ranks have brought to this count."""
        is_new = self._ask("add", f"{name}/{item}", 1) == 1
        return int(self._ask("add", f"{name}/count", int(is_new)) or 0)

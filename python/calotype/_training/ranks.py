"""This process's place among the ranks, and what the ranks tell each other.

They talk through the process group's store and never by a collective, so that a rank may always go
on alone.
"""

import operator
import os
import sys
import time
from typing import Any

from calotype.errors import warn

_SECONDS_FOR_RANK_0 = 10
ALONE = "A loader that one rank uses alone takes rank=0, world_size=1"


def place_in_group() -> tuple[int, int] | None:
    """The rank and the world size, if there is a process group."""
    group = sys.modules.get("torch.distributed")
    if group and group.is_available() and group.is_initialized():
        return group.get_rank(), group.get_world_size()
    return None


def place_among_ranks(rank: int | None, world_size: int | None) -> tuple[int, int]:
    """As given, or else as in the process group."""
    own_rank, own_size = place_in_group() or (0, 1)
    size = own_size if world_size is None else operator.index(world_size)
    if rank is None:
        return (0 if size == 1 else own_rank), size
    return operator.index(rank), size


class Peers:
    """The other ranks that share a loader's images. Without any, it agrees to everything."""

    def __init__(self, rank: int, world_size: int) -> None:
        self._rank = rank
        self._store: Any = None
        place = place_in_group()
        self._member = f"{place}/{rank}"
        if place and place[1] > 1 and world_size > 1:
            group = sys.modules["torch.distributed"]
            # torchrun's store may outlive a failed attempt.
            prefix = f"calotype/{os.getenv('TORCHELASTIC_RESTART_COUNT', '0')}/{world_size}"
            self._store = group.PrefixStore(prefix, group.distributed_c10d._get_default_store())

    def __bool__(self) -> bool:
        return self._store is not None

    def _ask(self, method: str, *arguments: Any) -> Any:
        """None once the store has gone, as it does when rank 0 ends first."""
        try:
            return None if self._store is None else getattr(self._store, method)(*arguments)
        except RuntimeError:
            self._store = None
            return None

    def fresh_key(self, name: str) -> str:
        """Every rank gets the same key the n-th time that it asks for this name."""
        return f"{name}/{self._ask('add', f'{name}/asked/{self._member}', 1)}"

    def first_said(self, key: str, own: str) -> str:
        """What the first rank to get here has said."""
        said = self._ask("compare_set", key, "", own)
        return own if said is None else str(said.decode())

    def seed_of_rank_0(self, name: str, own: int, waits: bool) -> int:
        """If rank 0 does not come in time, it later takes the seed of the rank that waited."""
        key = self.fresh_key(name)
        deadline = time.monotonic() + _SECONDS_FOR_RANK_0
        while waits and self._rank != 0 and self._ask("check", [key]) is False:
            if time.monotonic() > deadline:
                warn(
                    f"rank 0 has not begun this pass after {_SECONDS_FOR_RANK_0} s, so all ranks "
                    f"take another rank's seed for it. {ALONE}"
                )
                break
            time.sleep(0.005)
        return int(self.first_said(key, str(own)))

    def count_with(self, name: str, item: int) -> int:
        """How many different items all the ranks have brought to this count."""
        is_new = self._ask("add", f"{name}/{item}", 1) == 1
        return int(self._ask("add", f"{name}/count", int(is_new)) or 0)

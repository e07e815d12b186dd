"""Makes sure that ranks which share out an epoch are going through the same one."""

import json
from collections.abc import Callable
from typing import Any

from calotype._training.ranks import ALONE, Peers

_ADVICE = {
    "source": "have different images, so sharing them out would lose some. Give every rank the "
    "whole source, or pass rank=0, world_size=1 to take each rank's as it is",
    "epoch": "are in different epochs, so images would be lost. Call loader.set_epoch(epoch) on "
    f"every rank before each pass. {ALONE}",
    "call": "have called batches() different numbers of times, so images would be lost. Pass the "
    "same epoch on every rank",
    "earlier_batches": "took different numbers of batches from the last pass, so they may be in "
    f"different epochs. Call loader.set_epoch(epoch) on every rank before each pass. {ALONE}",
    "seed": "have different seeds, so images would be lost. Give all the same seed, or none. "
    f"{ALONE}",
    "positions": "get different positions from their samplers, so sharing them out would lose "
    "images. Give every rank the same sampler, or pass rank=0, world_size=1 if it is each rank's "
    "share already",
}


class Agreement:
    """One loader's comparisons with its twins on the other ranks.

    No rank waits for another: the first to arrive leaves its facts in the store, and the later ones
    compare. A pass counts from its second batch, so one rank may look at a batch on its own.
    """

    def __init__(self) -> None:
        self._keys: dict[str, str] = {}
        self._passes = 0

    def key_of_pass(self, peers: Peers, name: str, chosen_epoch: int | None) -> str:
        """Passes are matched by their count, or by their epoch where set_epoch() chose it."""
        if name not in self._keys:
            self._keys[name] = peers.fresh_key(f"loader/{name}")
        self._passes += 1
        if chosen_epoch is None or self._passes == 1:
            return f"{self._keys[name]}/pass/{self._passes}"
        return peers.fresh_key(f"{self._keys[name]}/epoch/{chosen_epoch}")


def compare_sources(
    peers: Peers, name: str, own: Any, is_same: Callable[[Any], bool], expects_all: bool = True
) -> None:
    """`own` is a fingerprint that JSON can hold, and `is_same` judges another rank's."""
    key = peers.fresh_key(f"source/{name}")
    if not is_same(json.loads(peers.first_said(key, json.dumps(own)))):
        raise ValueError(f"the ranks {_ADVICE['source']}")
    if expects_all:
        peers.expect_others_at(key)


def compare(
    peers: Peers,
    key: str,
    facts: dict[str, int | None],
    may_differ_in_positions: Callable[[], bool] = bool,
) -> None:
    """Raises if another rank has other facts for this key. None agrees with anything."""
    theirs = json.loads(peers.first_said(key, json.dumps(facts)))
    for name, own in facts.items():
        differs = None not in (own, theirs.get(name)) and own != theirs[name]
        if differs and not (name == "positions" and may_differ_in_positions()):
            raise ValueError(f"the ranks {_ADVICE[name]}")

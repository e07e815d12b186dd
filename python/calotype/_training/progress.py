"""Where a loader stands, and where its next pass will start."""

from dataclasses import dataclass, field
from typing import Any

# Lightning sets an epoch's number again for a second fit or prediction, and starts a short loader
# again within an epoch. Each such pass is so many epochs on, where Lightning never gets.
_LAP = 1 << 16


@dataclass
class Position:
    epoch: int = 0
    batches: int = 0
    is_at_end: bool = False
    world_size: int | None = None
    seed: int | None = None
    """These two are known once the epoch has begun."""
    sampler: dict[str, Any] = field(default_factory=dict)
    """What it takes to read the sampler again, and to know that it gave the same."""


class Progress:
    """Several passes may be open at once. The position follows the last one to give a batch."""

    def __init__(self) -> None:
        self.position = Position()
        self.unused_epoch = 0
        """The first after all that have begun since one was chosen."""
        self.laps = 0
        """How often Lightning has gone back to an epoch."""
        self.is_chosen = False
        self._starts_at_position = True
        self._open: dict[object, Position] = {}
        self._leader: object = None
        self._lightnings_choice: int | None = None
        self._lightnings_last: int | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_open": {}, "_leader": None}

    @property
    def is_under_way(self) -> bool:
        return self._leader is not None

    @property
    def epoch(self) -> int:
        """The one that is under way, or comes next."""
        is_here = self._starts_at_position or self.is_under_way
        return self.position.epoch if is_here else self.unused_epoch

    def choose(self, epoch: int) -> None:
        """A position that was loaded for this epoch stays."""
        if not self._starts_at_position or epoch != self.position.epoch:
            self.position, self.unused_epoch = Position(epoch), epoch
        self._starts_at_position = self.is_chosen = True
        self._lightnings_choice = None

    def choose_for_lightning(self, epoch: int, is_training: bool) -> None:
        is_loaded = self._starts_at_position and self.position.batches > 0
        if is_loaded and self.position.epoch % _LAP == epoch:
            self.choose(self.position.epoch)
        else:
            # Training that goes back to a later epoch is resuming, and wants that epoch again.
            last = self._lightnings_last
            if last is not None and epoch <= (0 if is_training else last):
                self.laps, self._lightnings_last = (self.laps + 1) % _LAP, None
            self.choose(epoch + self.laps * _LAP)
        self._lightnings_choice = epoch

    def forget_laps(self) -> None:
        self.laps, self._lightnings_last = 0, None

    def load(self, position: Position, unused_epoch: int, laps: int) -> None:
        vars(self).update(vars(Progress()))
        self.position, self.unused_epoch, self.laps = position, unused_epoch, laps

    def next_start(self, in_lightnings_training: bool) -> Position:
        if not self._starts_at_position:
            return Position(self.unused_epoch)
        if in_lightnings_training and not self.is_chosen and self.position.epoch > 0:
            return Position(self.position.epoch - 1 + _LAP)
        return self.position

    def open(self, opened: object, start: Position) -> None:
        if self._lightnings_choice is not None:
            self._lightnings_last, self._lightnings_choice = self._lightnings_choice, None
        self._open[opened] = start
        self.is_chosen = False
        self.move(opened, start)

    def move(self, moved: object, position: Position) -> bool:
        """A pass moves nothing once a state has been loaded, or another epoch has been chosen."""
        if moved not in self._open or (self.is_chosen and self.position.epoch != position.epoch):
            return False
        self._leader, self._open[moved], self.position = moved, position, position
        self.unused_epoch = max(self.unused_epoch, position.epoch + 1)
        self._starts_at_position = self.is_chosen = False
        return True

    def finish(self, finished: object) -> None:
        if finished in self._open and self.move(finished, self._open[finished]):
            self.position, self._starts_at_position = Position(self.unused_epoch), True

    def close(self, closed: object, was_a_look: bool) -> None:
        """After a look at one batch from within a loop, the position is that loop's again."""
        self._open.pop(closed, None)
        if closed is self._leader:
            self._leader = None
            if was_a_look and self._open and not self._starts_at_position:
                self.move(*next(reversed(self._open.items())))

"""One rank's way through one epoch."""

from collections.abc import Iterator
from typing import Any

from calotype import _core
from calotype._training.agreement import compare, compare_sources
from calotype._training.epochs import Epochs, Share
from calotype._training.progress import Position
from calotype._training.ranks import Peers, place_in_group
from calotype._training.sampling import Reading


class Pass:
    """It begins when it is made. One that only lists the positions moves nothing on."""

    def __init__(
        self, epochs: Epochs, share: Share, in_lightning: bool = False, only_lists: bool = False
    ) -> None:
        self.start = epochs.next_start(in_lightning)
        self.epoch = self.start.epoch
        self._epochs = epochs
        self._share = share
        # Lightning counts on len(loader) batches, and would otherwise never validate.
        self._least = int(in_lightning)
        place = (place_in_group() or (0, 1)) if share is Share.ALL else epochs.place
        self._peers = Peers(*place)
        seed = epochs.settle_seed(self._peers, share, self.epoch)
        self._options = epochs.dealing(share) | {"seed": seed}
        self._options["drop_last"] &= not only_lists
        self._reading = None
        if sampling := epochs.sampling:
            if not self._peers:
                sampling.refuse_a_ranks_share(len(epochs.maker.images), *place)
            sampling.tell(self.epoch, False)
            saved = self.start.sampler.get("generator")
            self._reading = Reading(sampling, saved, epochs.samplers_seed(self.epoch))
        self._dealer = self._new_dealer(self.epoch)
        self._is_epoch_chosen = epochs.progress.is_chosen
        self._handed_out = 0
        self._key = ""
        """Under which the ranks compare this pass."""
        self._may_differ = False
        if not only_lists:
            epochs.progress.open(self, self.start)

    def _new_dealer(self, epoch: int) -> _core.Dealer:
        return _core.Dealer(self._epochs.maker.setup, self._epochs.dealt, epoch, self._options)

    def _dealt(self, dealer: _core.Dealer) -> Iterator[_core.BatchRequest]:
        while True:
            if self._reading and (wanted := dealer.wanted()):
                self._reading.read(dealer, wanted)
            if (request := dealer.next()) is None:
                return
            request.least = max(request.least, self._least)
            yield request

    def requests(self) -> Iterator[_core.BatchRequest]:
        """From where the pass starts."""
        requests = self._dealt(self._dealer)
        rounds = self.start.batches
        last = None
        for _ in range(rounds * (self.start.world_size or 1 if self._share is Share.ALL else 1)):
            if (request := next(requests, None)) is None:
                break
            last = request
            self._use_up()
        digest = self.start.sampler.get("digest")
        if digest is not None and (last is None or last.digest != digest):
            raise ValueError(
                "the sampler gives other positions than before the state was saved, so the epoch "
                "cannot go on; let it draw from torch's generator, or from a seed and set_epoch()"
            )
        for last in requests:
            yield last
        if last is None and self._epochs.sampling:
            self._epochs.sampling.refuse_if_used_up()

    def following(self) -> Iterator[_core.BatchRequest]:
        """The next epoch's requests, if they can be foreseen."""
        if not self._reading:
            yield from self._dealt(self._new_dealer(self.epoch + 1))

    def _use_up(self) -> None:
        if sampling := self._epochs.sampling:
            ranks = 1 if sampling.is_own_share else self._options["world_size"]
            sampling.use_up(ranks * self._options["batch_size"])

    def hand_out(self, request: _core.BatchRequest) -> None:
        """Call it for each request, in order, before its batch reaches the user."""
        self._handed_out += 1
        self._use_up()
        if self._peers:
            self._compare_with_peers(request)
        if self._reading and self._handed_out == 2:
            self._reading.forget_the_start()
        seed = self._options["seed"]
        sampler: dict[str, Any] = {}
        if self._reading and self._reading.generator_state:
            sampler["generator"] = self._reading.generator_state
        # A framework that shares the batches out reads ahead, and keeps its own count.
        if self._share is Share.ALL:
            self._epochs.progress.move(self, Position(self.epoch, 0, False, None, seed, sampler))
            return
        if self._reading:
            sampler["digest"] = request.digest
        ranks = self._options["world_size"]
        position = Position(self.epoch, request.number + 1, request.is_last, ranks, seed, sampler)
        self._epochs.progress.move(self, position)

    def _compare_with_peers(self, request: _core.BatchRequest) -> None:
        epochs, peers, sampling = self._epochs, self._peers, self._epochs.sampling
        is_first = not self._key and (self._handed_out == 2 or request.is_last)
        is_own_share = sampling is not None and sampling.is_own_share
        facts: dict[str, int | None] = {}
        if is_first:
            name, source = epochs.name(self._share), epochs.maker.identity
            if not is_own_share:
                is_same = epochs.maker.has_fingerprint
                expects_all = self._share is not Share.ALL
                compare_sources(peers, name, epochs.maker.fingerprint(), is_same, expects_all)
            chosen = self.epoch if self._is_epoch_chosen else None
            self._key = epochs.agreement.key_of_pass(peers, f"{name}/{source}", chosen)
            if epochs.is_shuffled:
                facts["epoch"] = self.epoch
                facts["earlier_batches"] = None if self._is_epoch_chosen else epochs.earlier_batches
                facts["seed"] = self._options["seed"] if sampling is None else None
        if self._key:
            epochs.earlier_batches = -1 if request.is_last else self._handed_out
        if sampling and not is_own_share and (is_first or request.is_last):
            self._may_differ |= sampling.draws_with_replacement
            facts["positions"] = None if self._may_differ else request.digest
        if facts:
            compare(peers, f"{self._key}/{is_first}", facts, self._draws_with_replacement)

    def _draws_with_replacement(self) -> bool:
        """Such lists may differ between the ranks, since none promises each image once."""
        reading, images = self._reading, len(self._epochs.maker.images)
        self._may_differ = bool(reading and reading.draws_with_replacement(self._dealer, images))
        return self._may_differ

    def count_skips(self, positions: list[int]) -> None:
        """Each rank meets only its share of the bad files."""
        maker = self._epochs.maker
        for position in positions if self._peers else ():
            files = self._peers.count_with(f"skipped/{maker.identity}", position)
            maker.setup.check_skips(files, position)

    def finish(self) -> None:
        self._epochs.progress.finish(self)

    def close(self) -> None:
        self._epochs.progress.close(self, was_a_look=self._handed_out < 2)
        self._peers.leave()

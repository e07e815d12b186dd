"""Says which candidate a search builds next: the user's parameters, edits, or autoschedules."""

import itertools
import json
import random
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace

from calotype_halide.building import cache
from calotype_halide.building.builds import Build
from calotype_halide.building.facts import Edit, Split
from calotype_halide.building.workshop import Workshop
from calotype_halide.checking.checker import some_of
from calotype_halide.comparing.candidates import HAND, Candidate, Field, Kind, edited

#: The splits to change together, and what their factors are multiplied by.
Move = tuple[tuple[Split, ...], float]
VECTOR = "vector width"
#: A wider vector, or more unrolling, takes long to compile and spills registers.
MOST = {VECTOR: 256, "unrolling": 32, "split factor": 1 << 16}


def moves_for(splits: Sequence[Split]) -> list[Move]:
    """The likeliest first. Splits of one role and factor usually share a literal in the source."""
    alike: defaultdict[tuple[str, int], list[Split]] = defaultdict(list)
    for split in splits:
        alike[split.role, split.factor].append(split)
    vectors = tuple(each for each in splits if each.role == VECTOR)
    groups = [vectors, *map(tuple, sorted(alike.values(), key=len, reverse=True))]
    singles = [(each,) for each in splits]
    rounds = ((groups, (2, 0.5)), (groups, (4, 0.25)), (singles, (2, 0.5)), (groups, (1.5, 0.75)))
    moves = [(some, scale) for sets, scales in rounds for some in sets for scale in scales if some]
    return list(dict.fromkeys(moves))


def after_move(edits: Sequence[Edit], move: Move) -> list[Edit]:
    changed = {each.split: each for each in edits}
    for split in move[0]:
        earlier = changed.pop(split, Edit(split, split.factor, False))
        factor = max(round(earlier.factor * move[1]), 1)
        factor = factor if factor <= MOST[split.role] else earlier.factor
        # Otherwise the output would have to be larger, or a multiple of something else.
        guards = split.limits_sizes and split.is_of_output and split.factor % factor != 0
        if factor != split.factor:
            changed[split] = Edit(split, factor, guards or earlier.guards)
    return list(changed.values())


class Explorer:
    """It climbs from the fastest so far. What it learns is kept in the cache, under `key`."""

    def __init__(
        self,
        field: Field,
        workshop: Workshop,
        kinds: Sequence[Kind],
        autos: Sequence[Kind],
        key: str,
    ) -> None:
        self._field, self._workshop, self._kinds, self._key = field, workshop, kinds, key
        entry = cache.find(key)
        state = json.loads((entry / "search.json").read_text()) if entry else {}
        self._waiting = [self._restored(*each) for each in state.get("leaders", [])]
        #: The labels that a search has timed or ruled out, and the splits that it has varied.
        self._tried: set[str] = set(state.get("tried", []))
        self._varied: set[str] = set(state.get("varied", []))
        self.earlier_count = len(self._tried)
        self._proposed = {each.label for each in self._waiting}
        self._is_resuming = bool(self._waiting)
        self._grid = field.rest_of_grid(kinds)
        self._autos = autos
        self._autoschedules = field.autoschedules(autos)
        self._uses: Counter[Move] = Counter()
        self._has_tried_auto = any(not each.startswith((HAND, "edit")) for each in self._tried)

    def _restored(
        self, name: str, isa: str, params: list[list[str]], edits: list[list[object]]
    ) -> Candidate:
        if name not in dict(self._kinds):
            return self._field.autoscheduled(name, isa)
        hand = self._field.with_params(name, isa, tuple((key, value) for key, value in params))
        return edited(hand, [Edit(Split(*split), *rest) for split, *rest in edits])  # type: ignore

    def _new(self, candidates: Iterator[Candidate]) -> Iterator[Candidate]:
        for each in candidates:
            if each.label not in self._tried and each.label not in self._proposed:
                self._proposed.add(each.label)
                yield each

    def splits_of(self, candidate: Candidate) -> list[Split]:
        if candidate.recipe.autoscheduler:
            return []
        built = self._workshop.outcome(candidate.unedited.recipe)
        return built.facts.splits if isinstance(built, Build) else []

    def _neighbours(self, leaders: Sequence[Candidate]) -> Iterator[Candidate]:
        editable = [each for each in leaders if self.splits_of(each)]
        for best in editable[:1]:
            own = {each.split: each for each in best.recipe.edits}
            for other in editable[1:]:
                if other.unedited == best.unedited:
                    theirs = {each.split: each for each in other.recipe.edits}
                    yield edited(best.unedited, (theirs | own).values())
        for leader in editable:
            # A move that lost from one place seldom wins from the next, so fresh ones go first.
            for move in sorted(moves_for(self.splits_of(leader)), key=self._uses.__getitem__):
                self._uses[move] += 1
                yield edited(leader.unedited, after_move(leader.recipe.edits, move))
        for leader in editable[:1]:
            moves, chance = moves_for(self.splits_of(leader)), random.Random(len(self._proposed))
            for _ in range(1000):
                edits = after_move(leader.recipe.edits, chance.choice(moves))
                yield edited(leader.unedited, after_move(edits, chance.choice(moves)))

    def proposals(self, leaders: Sequence[Candidate], share_spent: float) -> Iterator[Candidate]:
        """For one heat. It is empty once there is nothing left to try."""
        self._proposed.update(each.label for each in leaders)
        grid = self._new(self._grid)
        had_waiting, self._is_resuming = self._is_resuming, False
        while self._waiting:
            yield self._waiting.pop(0)
        first = next(grid, None) if share_spent < 0.5 else None
        if first or had_waiting:
            # What comes next depends on which of these leads.
            yield from itertools.chain(filter(None, [first]), grid)
            return
        edits, autos = self._new(self._neighbours(leaders)), self._new(self._autoschedules)
        # An autoscheduler takes as long as many edits, and seldom beats a tuned schedule.
        autos_lead = any(each.recipe.autoscheduler for each in leaders[:2])
        if share_spent > 0.3 and not self._has_tried_auto:
            self._has_tried_auto = True
            yield from itertools.islice(autos, 1)
        turns = [edits, edits, grid, *[autos] * autos_lead]
        while batch := [each for turn in turns for each in itertools.islice(turn, 1)]:
            for number, candidate in enumerate(batch):
                self._waiting = batch[number + 1 :]
                yield candidate
        yield from autos

    def note(self, candidate: Candidate, is_barred: bool) -> None:
        """It was built, or failed to build."""
        self._tried.add(candidate.label)
        self._has_tried_auto |= bool(candidate.recipe.autoscheduler)
        edits = candidate.recipe.edits
        self._varied.update(f"{each.split.stage} {each.split.inner}" for each in edits)
        if is_barred:
            guarded = [replace(each, guards=each.split.limits_sizes) for each in edits]
            self._waiting += self._new(iter([edited(candidate.unedited, guarded)] if edits else []))

    def forget(self, candidate: Candidate) -> None:
        """A later search is to try it again, and so to show that it is wrong."""
        self._tried.discard(candidate.label)

    def never_tried(self, leaders: Sequence[Candidate], known: Sequence[Candidate]) -> list[str]:
        untried = self._field.untried(self._kinds, self._tried | {each.label for each in known})
        splits = next(filter(None, map(self.splits_of, leaders)), [])
        stages = [s.stage for s in splits if f"{s.stage} {s.inner}" not in self._varied]
        if stages:
            untried.append(f"other factors in {some_of(list(dict.fromkeys(stages)))}")
        labels = [*self._tried, *(each.label for each in known)]
        untried += [name for name, _ in self._autos if not any(name in each for each in labels)]
        return untried

    def save(self, leaders: Sequence[Candidate]) -> None:
        def stored(each: Candidate) -> list[object]:
            named = each if each.recipe.autoscheduler else each.unedited
            return [named.name, each.isa, each.recipe.params, list(map(astuple, each.recipe.edits))]

        state = {
            "leaders": [stored(each) for each in leaders if each.label in self._tried],
            "tried": sorted(self._tried),
            "varied": sorted(self._varied),
        }
        shutil.rmtree(cache.cache_folder() / self._key, ignore_errors=True)
        cache.cached(self._key, lambda work: (work / "search.json").write_text(json.dumps(state)))

"""Which variants of a generator take part."""

import itertools
import math
import random
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from calotype_halide.building import cache
from calotype_halide.building.builds import BuildSpec
from calotype_halide.building.facts import Edit
from calotype_halide.errors import Failure, WrongUsage, check_choice
from calotype_halide.settings import Params, spell
from calotype_halide.targets import GPU_FEATURES, GPU_SCHEDULES, isa_target

HAND = "hand"
AUTOSCHEDULERS = {name.lower(): name for name in ("Mullapudi2016", "Li2018", "Adams2019")}
MOST_CANDIDATES = 256
#: A name and an instruction set.
Kind = tuple[str, str]


@dataclass(frozen=True)
class Candidate:
    name: str
    isa: str
    #: Tells it from the others: "hand.avx2 tile=8".
    label: str
    recipe: BuildSpec
    #: For an automatic schedule: the hand schedule whose sizes it must take.
    rival: "Candidate | None" = None

    @property
    def unedited(self) -> "Candidate":
        return self.rival if self.rival and self.recipe.edits else self

    @property
    def gpu(self) -> str:
        return self.unedited.name if self.unedited.name in GPU_SCHEDULES else ""


def edited(hand: Candidate, edits: Iterable[Edit]) -> Candidate:
    """The same edits have the same name in every run."""
    if not (ordered := tuple(sorted(edits))):
        return hand
    name = f"edit-{cache.digest([each.line for each in ordered])[:6]}"
    label = hand.label.replace(HAND, name, 1) if hand.name == HAND else f"{name}.{hand.label}"
    return Candidate(name, hand.isa, label, replace(hand.recipe, edits=ordered), hand)


def older(hand: Candidate, known: Collection[str]) -> Candidate:
    """The same of the old version, which has only the parameters `known`."""
    params = tuple(each for each in hand.recipe.params if each[0] in known or "." in each[0])
    dropped = spell(tuple(each for each in hand.recipe.params if each not in params))
    label = " ".join(["old", *(word for word in hand.label.split(" ") if word not in dropped)])
    return replace(hand, label=label, recipe=replace(hand.recipe, params=params, is_old=True))


class Field:
    """The candidates that the options ask for, and the others that a search may try."""

    def __init__(
        self,
        grid: Mapping[str, Sequence[str]],
        isas: Sequence[str],
        gpus: Mapping[str, str],
        threads: int,
    ) -> None:
        """`gpus` has, for each kind of GPU, why it cannot be used, or nothing."""
        self._grid, self._isas, self._gpus, self._threads = grid, isas, gpus, threads
        self._combinations = math.prod(map(len, grid.values()))

    def _params(self, number: int) -> Params:
        """The combinations in order. The first has each parameter's first value."""
        params = []
        for name, values in reversed(list(self._grid.items())):
            number, place = divmod(number, len(values))
            params.append((name, values[place]))
        return tuple(reversed(params))

    def with_params(self, name: str, isa: str, params: Params) -> Candidate:
        varied = spell(tuple(each for each in params if self._grid[each[0]][1:]))
        label = " ".join([f"{name}.{isa}" if name == HAND else name, *varied])
        target = "-".join(filter(None, [isa_target(isa), GPU_FEATURES.get(name)]))
        return Candidate(name, isa, label, BuildSpec(target, params, steps=()))

    def hand(self, name: str, isa: str, combination: int = 0) -> Candidate:
        return self.with_params(name, isa, self._params(combination))

    def autoscheduled(self, name: str, isa: str) -> Candidate:
        """A name such as "adams2019-7" has a seed. Then every tail is guarded, so that the schedule
        takes any size; the seed 0 changes nothing else."""
        kind, _, seed = name.partition("-")
        extras = {"parallelism": self._threads}
        if int(seed or 0):
            chance = random.Random(int(seed))
            extras = {
                # Its cost model was trained on many cores, and is often better when told of more.
                "parallelism": self._threads * chance.choice((1, 2, 4, 8)),
                "beam_size": chance.choice((1, 1, 1, 4)),
                "random_dropout": chance.choice((1, 10, 50)),
                "random_dropout_seed": int(seed),
            }
        rival = self.hand(HAND, isa)
        recipe = replace(
            rival.recipe,
            # Explaining it later would mean finding it again.
            steps=("explained", "guarded") if seed else ("explained",),
            autoscheduler=AUTOSCHEDULERS[kind],
            autoscheduler_params=tuple((key, str(value)) for key, value in extras.items()),
        )
        return Candidate(name, isa, f"{name}.{isa}", recipe, rival)

    def autoschedulers_for(self, kinds: Sequence[Kind]) -> list[Kind]:
        """Those that are named, or else all, on the widest instruction set that is named."""
        isa = max((isa for _, isa in kinds), key=self._isas.index)
        named = [each for each in kinds if each[0] in AUTOSCHEDULERS]
        return named or [(name, isa) for name in AUTOSCHEDULERS]

    def kinds(self, schedules: Sequence[str], autoschedulers: bool) -> list[Kind]:
        widest = self._isas[-1]
        kinds = []
        for text in schedules:
            name, dot, isa = text.partition(".")
            check_choice(name, (HAND, *GPU_SCHEDULES, *AUTOSCHEDULERS), "schedule")
            check_choice(isa if dot else widest, ("baseline", "avx2", "avx512"), "instruction set")
            if dot and isa not in self._isas:
                raise Failure(f"cannot run {text}: this CPU has only {', '.join(self._isas)}")
            if self._gpus.get(name):
                raise Failure(f"cannot run {name}: {self._gpus[name]}")
            kinds.append((name, isa or widest))
        if not schedules:
            kinds = [(HAND, isa) for isa in self._isas]
            kinds += [(name, widest) for name, problem in self._gpus.items() if not problem]
        if autoschedulers:
            kinds += self.autoschedulers_for(kinds)
        # Something must say which sizes a schedule has to take.
        if all(name in AUTOSCHEDULERS for name, _ in kinds):
            kinds.append((HAND, kinds[0][1]))
        return sorted(dict.fromkeys(kinds), key=lambda kind: kind[0] in AUTOSCHEDULERS)

    def asked_for(self, kinds: Sequence[Kind], whole_grid: bool) -> list[Candidate]:
        by_hand = [kind for kind in kinds if kind[0] not in AUTOSCHEDULERS]
        combinations = self._combinations if whole_grid else 1
        if combinations * len(by_hand) > MOST_CANDIDATES:
            raise WrongUsage(
                f"these parameters make {combinations * len(by_hand):,} candidates, and the most "
                f"is {MOST_CANDIDATES}; give --search SECONDS, or --schedule hand"
            )
        return [
            *(self.hand(*kind, number) for number in range(combinations) for kind in by_hand),
            *(self.autoscheduled(*kind) for kind in kinds if kind not in by_hand),
        ]

    def rest_of_grid(self, kinds: Sequence[Kind]) -> Iterator[Candidate]:
        """First each value beside the first values of the others, and then the rest at random."""
        alone, place = [], 1
        for values in reversed(list(self._grid.values())):
            alone.append([place * k for k in range(1, len(values))])
            place *= len(values)
        numbers = [n for turn in itertools.zip_longest(*alone) for n in turn if n]
        count = min(self._combinations - 1, 100_000)
        numbers += random.Random(0).sample(range(1, min(self._combinations, 2**62)), count)
        for kind in self._worth_searching(kinds):
            yield from (self.hand(*kind, number) for number in numbers)

    def _worth_searching(self, kinds: Sequence[Kind]) -> list[Kind]:
        on_cpu = sorted((k for k in kinds if k[0] == HAND), key=lambda k: self._isas.index(k[1]))
        return [*on_cpu[-1:], *(each for each in kinds if each[0] in GPU_SCHEDULES)]

    def untried(self, kinds: Sequence[Kind], labels: Collection[str]) -> list[str]:
        """The values that no label has, or else the number of combinations."""
        words = {word for label in labels for word in label.split(" ")}
        varied = [(name, v) for name, values in self._grid.items() if values[1:] for v in values]
        if values := [each for each in spell(tuple(varied)) if not set(each.split(" ")) <= words]:
            return values
        start = self.hand(*self._worth_searching(kinds)[0]).label.split(" ")[0]
        left = self._combinations - sum(each.split(" ")[0] == start for each in labels)
        return [f"{left:,} of {self._combinations:,} combinations of the parameters"] * (left > 0)

    def autoschedules(self, kinds: Sequence[Kind]) -> Iterator[Candidate]:
        """Without end, if Adams2019 is among them."""
        isa = dict(kinds).get("adams2019")
        if isa:
            yield self.autoscheduled("adams2019-0", isa)
        yield from (self.autoscheduled(*each) for each in kinds if each[0] != "adams2019")
        for seed in itertools.count(1) if isa else ():
            yield self.autoscheduled(f"adams2019-{seed}", isa or "")

    def spares(self, kinds: Sequence[Kind]) -> Iterator[Candidate]:
        """The combinations after the first, in order."""
        return (self.hand(*kinds[0], number) for number in range(1, self._combinations))

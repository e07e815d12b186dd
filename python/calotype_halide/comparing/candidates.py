"""Which variants of a generator take part."""

import itertools
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from calotype_halide.building.builds import BuildSpec
from calotype_halide.errors import Failure, WrongUsage, check_choice
from calotype_halide.settings import Params, spell
from calotype_halide.targets import GPU_SCHEDULES, isa_target

HAND = "hand"
AUTOSCHEDULERS = {name.lower(): name for name in ("Mullapudi2016", "Li2018", "Adams2019")}
GPU_FEATURES = {"cuda": "cuda-cuda_capability_61", "opencl": "opencl"}
MOST_CANDIDATES = 256


@dataclass(frozen=True)
class Candidate:
    name: str
    isa: str
    #: Tells it from the others: "hand.avx2 tile=8".
    label: str
    recipe: BuildSpec

    @property
    def gpu(self) -> str:
        return self.name if self.name in GPU_SCHEDULES else ""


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

    def hand(self, name: str, isa: str, combination: int = 0) -> Candidate:
        params = self._params(combination)
        varied = spell(tuple(each for each in params if self._grid[each[0]][1:]))
        label = " ".join([f"{name}.{isa}" if name == HAND else name, *varied])
        target = "-".join(filter(None, [isa_target(isa), GPU_FEATURES.get(name)]))
        return Candidate(name, isa, label, BuildSpec(target, params))

    def autoscheduled(self, name: str, isa: str, **settings: int) -> Candidate:
        extras = {"parallelism": self._threads, **settings}
        recipe = BuildSpec(isa_target(isa), self._params(0), AUTOSCHEDULERS[name.split("-")[0]])
        params = tuple((key, str(value)) for key, value in extras.items())
        return Candidate(name, isa, f"{name}.{isa}", replace(recipe, autoscheduler_params=params))

    def kinds(self, schedules: Sequence[str], autoschedulers: bool) -> list[tuple[str, str]]:
        """Each is a name and an instruction set."""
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
            kinds += [(name, widest) for name in AUTOSCHEDULERS]
        # Something must be the reference.
        if all(name in AUTOSCHEDULERS for name, _ in kinds):
            kinds.append((HAND, widest))
        return sorted(dict.fromkeys(kinds), key=lambda kind: kind[0] in AUTOSCHEDULERS)

    def asked_for(self, kinds: Sequence[tuple[str, str]], whole_grid: bool) -> list[Candidate]:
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

    def _rest_of_grid(self, kinds: Sequence[tuple[str, str]]) -> Iterator[Candidate]:
        count = min(self._combinations - 1, 100_000)
        numbers = random.Random(0).sample(range(1, min(self._combinations, 2**62)), count)
        for kind in kinds:
            yield from (self.hand(*kind, number) for number in numbers)

    def _autoschedules(self, isa: str) -> Iterator[Candidate]:
        yield from (self.autoscheduled(name, isa) for name in reversed(AUTOSCHEDULERS))
        for seed in itertools.count(1):
            chance = random.Random(seed)
            yield self.autoscheduled(
                f"adams2019-{seed}",
                isa,
                # Its cost model was trained on many cores, and is often better when told of more.
                parallelism=self._threads * chance.choice((1, 2, 4, 8)),
                beam_size=chance.choice((1, 1, 1, 4)),
                random_dropout=chance.choice((1, 10, 50)),
                random_dropout_seed=seed,
            )

    def spares(self, kinds: Sequence[tuple[str, str]]) -> Iterator[Candidate]:
        """The combinations after the first, in order."""
        return (self.hand(*kinds[0], number) for number in range(1, self._combinations))

    def to_explore(self, kinds: Sequence[tuple[str, str]]) -> Iterator[Candidate]:
        """Without end. A hand schedule builds quickly, so the grid gets three turns in four."""
        on_cpu = sorted((each for each in kinds if each[0] == HAND), key=self._narrowness)
        on_gpu = [each for each in kinds if each[0] in GPU_SCHEDULES]
        grid = self._rest_of_grid([*on_cpu[:1], *on_gpu, *on_cpu[1:]])
        for candidate in self._autoschedules(on_cpu[0][1] if on_cpu else self._isas[-1]):
            yield from itertools.islice(grid, 3)
            yield candidate

    def _narrowness(self, kind: tuple[str, str]) -> int:
        return -self._isas.index(kind[1])

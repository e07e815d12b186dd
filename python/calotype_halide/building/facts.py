"""What the plugin read from a pipeline: facts.txt, whose lines have a kind and fields between tabs.

| Kind | Says | Fields |
| --- | --- | --- |
| floats, accumulates | A Func has floats, or updates floats | |
| atomic, memoizes | A Func has that directive | |
| case | A specialize() asks about these two | A scalar or an extent, a number |
| measures | The algorithm computes with it | A minimum or an extent of a buffer |
| rfactor | The Func was factored | Func |
| race | Halide could not prove a loop safe | Stage, loop, its kind, the directive |
| split | A split with a constant factor | As Split |
| slides | It is stored further out than it is computed | Func |
| lanes | A vector is moved one lane at a time | Func, "load" or "store", buffer, why |
| scalar | A vectorized Func has no vectors | Func |
"""

from dataclasses import dataclass
from pathlib import Path

GUARD = "GuardWithIf"


@dataclass(frozen=True, order=True)
class Split:
    stage: str
    #: The loop that it makes, which tells it from the stage's other splits.
    inner: str
    factor: int
    tail: str
    #: The Var that is split.
    var: str
    #: "vector width", "unrolling" or "split factor".
    role: str
    is_of_output: bool

    @property
    def limits_sizes(self) -> bool:
        return self.tail not in (GUARD, "Predicate")


@dataclass(frozen=True, order=True)
class Edit:
    split: Split
    factor: int
    guards: bool

    def __str__(self) -> str:
        old = self.split
        words = f"{old.stage}: the {old.role} of {old.var}, from {old.factor} to {self.factor}"
        return f"{words}, with TailStrategy::{GUARD}" if self.guards else words

    @property
    def line(self) -> str:
        old = self.split
        return f"{old.stage}\t{old.inner}\t{old.factor}\t{self.factor}\t{int(self.guards)}\n"


class Facts:
    def __init__(self, folder: Path) -> None:
        lines = (folder / "facts.txt").read_text(errors="replace").splitlines()
        self._lines = [line.split("\t") for line in dict.fromkeys(lines)]

    def of(self, kind: str) -> list[list[str]]:
        return [fields for each, *fields in self._lines if each == kind]

    @property
    def splits(self) -> list[Split]:
        return [
            Split(stage, inner, int(factor), tail.split("::")[-1], var, role, bool(output))
            for stage, inner, factor, tail, var, role, output in self.of("split")
        ]

    @property
    def race(self) -> str:
        """The first, in words. Empty if there is none."""
        for stage, loop, how, directive in self.of("race"):
            return f"{stage} is {how} over {loop} under {directive}"
        return ""

    @property
    def reorders_sums(self) -> bool:
        return bool(self.of("rfactor") or self.of("atomic"))

"""The sizes, places, layouts, values and scalars that a schedule is tried on."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from calotype_halide.errors import WrongUsage
from calotype_halide.running.arguments import (
    HANDLE,
    Argument,
    Range,
    Region,
    extents_of,
    spell_sides,
)
from calotype_halide.running.guards import SPARSE_LAYOUTS
from calotype_halide.running.inputs import UNUSUAL_VALUES
from calotype_halide.running.pipeline import Regions, Scalars
from calotype_halide.running.runner import Bench, Problem
from calotype_halide.running.sizing import (
    MOST_CHANNELS,
    follow,
    is_near,
    nearly_square,
    replaced,
)

#: Tried in turn, until a schedule takes one. By the number of long sides.
WORKING_SIZES = {
    1: ((131,), (1024,), (4099,), (196608,)),
    2: ((67, 35, 7), (128, 64, 8), (259, 131), (384, 384), (768, 768)),
}
SHAPES = {
    1: ((1,), (5,), (65537,)),
    2: ((1, 1, 1), (5, 3, 2), (35, 67, 5), (3, 301, 2), (301, 3, 2), (224, 224, 3), (1021, 509, 2)),
}
#: The lanes of the widest vector of bytes.
MOST_LANES = 64
#: No probe has more elements than this, unless the timed size does.
MOST_ELEMENTS = 4_000_000
#: Beyond the extents of 4K.
LONG = 4200
MOST_SPECIAL = 1 << 16
#: A name and a number from the condition of a specialize().
Cases = Sequence[tuple[str, float]]
#: By how much each buffer's minimums move.
SHIFTS = {"positive minimums": 5, "negative minimums": -9}
PLACINGS = (*SHIFTS, "an inner part of the output", "a larger input", "a smaller input")


@dataclass(frozen=True)
class Probe:
    #: Of the buffer that the others follow.
    extents: tuple[int, ...]
    placing: str = ""
    layout: str = ""
    values: str = ""
    scalar: tuple[str, float] | None = None
    #: An input's name, one of its dimensions, and its extent there.
    alone: tuple[str, int, int] | None = None

    @property
    def variation(self) -> str:
        """Empty if only the size is unusual."""
        if self.scalar:
            name, value = self.scalar
            return f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}"
        if self.alone:
            return "{}.dim({}) of {}".format(*self.alone)
        return self.placing or self.layout or self.values

    def with_extent(self, d: int, extent: int) -> "Probe":
        return Probe((*self.extents[:d], extent, *self.extents[d + 1 :]))


def other_values(scalar: Argument, usual: float, cases: Sequence[float]) -> list[float]:
    """The ends and the middle of its declared range, and values near the usual one and `cases`."""
    kind, least, most = scalar.type, scalar.least, scalar.most
    if kind.bits == 1:
        return [int(not usual)]
    if kind.is_float:
        values = [usual * 0.6, usual * 1.7, 0.0, -usual] if usual else [0.3, -0.3]
        values += [each + step for each in cases for step in (0, 0.01, -0.01)]
        low, high = -math.inf, math.inf
    else:
        values = [usual + 1, usual - 1, 2 * usual + 3, 0, -2]
        values += [int(each) + step for each in cases for step in (0, 1, -1)]
        low, high = np.iinfo(kind.stored_as).min, np.iinfo(kind.stored_as).max
    if least is not None and most is not None:
        values.append((least + most) / 2 if kind.is_float else (least + most) // 2)
    values += [each for each in (least, most) if each is not None]
    low, high = low if least is None else least, high if most is None else most
    return [each for each in dict.fromkeys(values) if low <= each <= high and each != usual]


def placed(span: Range, placing: str, side: int, is_output: bool) -> Range:
    first, extent = span
    if placing in SHIFTS:
        return Range(first + SHIFTS[placing] * (side + 1), extent)
    if placing == "an inner part of the output":
        return Range(first + 8, extent) if is_output else Range(first, extent + 19)
    if placing == "a larger input" and not is_output:
        return Range(first - 3, extent + 14)
    if placing == "a smaller input" and not is_output:
        return Range(first, extent // 3 + 1)
    return span


class Probes:
    """They are made from the problem that is timed, by changing the size of one buffer. That is the
    first output, unless it sums up the first input, as a histogram does."""

    def __init__(self, bench: Bench, timed: Problem, fixed: Collection[tuple[str, int]]) -> None:
        self._bench, self._timed, self._fixed = bench, timed, fixed
        self._leader = max([bench.outputs[0], *bench.sources[:1]], key=self._long_side_count)
        self.as_timed = Probe(extents_of(timed.regions[self._leader.name]))
        #: The dimensions that can change, and those of them that are not channels.
        self.free = self._free_sides(self._leader)
        self.axes = self._long_sides(self._leader) or self.free[:2]

    def _free_sides(self, buffer: Argument) -> list[int]:
        return [d for d in range(buffer.dimensions) if (buffer.name, d) not in self._fixed]

    def _long_sides(self, buffer: Argument) -> list[int]:
        region = self._timed.regions[buffer.name]
        return [d for d in self._free_sides(buffer) if region[d].extent > MOST_CHANNELS]

    def _long_side_count(self, buffer: Argument) -> int:
        return len(self._long_sides(buffer))

    def _sized(self, table: Mapping[int, Sequence[Sequence[int]]]) -> list[Probe]:
        probes = []
        for sides in table.get(min(len(self.axes), 2), ()):
            probe = self.as_timed
            for d, extent in zip(self.axes, [*sides, *list(sides[2:]) * 16], strict=False):
                probe = probe.with_extent(d, extent)
            if math.prod(probe.extents) <= max(math.prod(self.as_timed.extents), MOST_ELEMENTS):
                probes.append(probe)
        return probes

    def working_sizes(self) -> list[Probe]:
        sizes = self._sized(WORKING_SIZES)
        others = sorted({*sizes[1:], self.as_timed}, key=lambda each: math.prod(each.extents))
        return list(dict.fromkeys([*sizes[:1], *others]))

    def shapes(self, working: Probe) -> list[Probe]:
        """From small to large. The last is tall, in whatever tiles `working` is made of."""
        if not self.axes[1:]:
            return self._sized(SHAPES)
        width, height = (working.extents[d] for d in self.axes[:2])
        tall = working.with_extent(self.axes[1], height * (width // height + 2))
        return [*self._sized(SHAPES), tall]

    def tails(self, working: Probe) -> Iterator[Probe]:
        """Each short extent, and then each tail after whole vectors."""
        for d, most in zip(self.axes, (MOST_LANES, 9), strict=False):
            base = working.extents[d]
            for extent in (*range(1, min(base, 2 * most)), *range(base + 1, base + most + 1)):
                yield working.with_extent(d, extent)

    def long_and_special(self, working: Probe, cases: Cases) -> Iterator[Probe]:
        """Around each extent that a specialize() asks about, and beyond most splits and bounds."""
        for name, number in cases:
            found = re.fullmatch(r".*\.extent\.(\d+)", name)
            if found and int(found[1]) in self.free and 1 < number < MOST_SPECIAL:
                yield from (working.with_extent(int(found[1]), int(number) + n) for n in (0, 1, -1))
        for d in self.axes[:2]:
            yield working.with_extent(d, working.extents[d] * (LONG // working.extents[d] + 1))

    def _inputs_alone(self, working: Probe) -> Iterator[Probe]:
        """Extents that follow no side, such as a filter's length."""
        for each in self._bench.sources:
            for d, (_, extent) in enumerate(self._timed.regions[each.name]):
                is_bound = self._bench.inputs.is_table(each.name) or (each.name, d) in self._fixed
                if not is_bound and self._side_followed(each, d) is None:
                    others = {extent + 1, extent + 3, extent - 1, 1} - {extent, 0}
                    yield from (replace(working, alone=(each.name, d, n)) for n in sorted(others))

    def variations(self, working: Probe, cases: Cases) -> list[Probe]:
        """All but the paddings."""
        bench = self._bench
        has_noise = not all(bench.inputs.is_table(each.name) for each in bench.sources)
        probes = [replace(working, values=each) for each in UNUSUAL_VALUES if has_noise]
        for each in bench.arguments:
            if not each.is_buffer and each.type.code != HANDLE:
                special = [number for name, number in cases if name == each.name]
                values = other_values(each, self._timed.scalars[each.name], special)
                probes += [replace(working, scalar=(each.name, value)) for value in values]
        probes += self._inputs_alone(working)
        usual = self.guesses(working)[0]
        moved = [replace(working, placing=each) for each in PLACINGS]
        probes += [each for each in moved if self.guesses(each)[0] != usual]
        has_channels = any(
            len(region) == 3 and 1 < region[2].extent <= MOST_CHANNELS for region in usual.values()
        )
        return probes + [
            replace(working, layout=each) for each in SPARSE_LAYOUTS[not has_channels :]
        ]

    @property
    def has_rows(self) -> bool:
        sides = map(extents_of, self._timed.regions.values())
        return any(max(each[:-1], default=0) > MOST_CHANNELS for each in sides)

    def named(self, size: Sequence[int]) -> Probe:
        """`size` is as for --size."""
        if len(size) > self._leader.dimensions:
            raise WrongUsage(f"--must-run has more sides than {self._leader.name}")
        if len(size) == 1 and self.axes[1:]:
            rest = math.prod(
                n for d, n in enumerate(self.as_timed.extents) if d not in self.axes[:2]
            )
            width, height = nearly_square(max(round(size[0] / rest), 1))
            return self.as_timed.with_extent(self.axes[0], width).with_extent(self.axes[1], height)
        return Probe((*size, *self.as_timed.extents[len(size) :]))

    def _side_followed(self, buffer: Argument, d: int) -> int | None:
        """The leader's dimension that this one goes with."""
        extent, old = self._timed.regions[buffer.name][d].extent, self.as_timed.extents
        if buffer is self._leader:
            return d
        # An input that is fixed for one size of the output still follows the output.
        if (buffer.name, d) in self._fixed and (buffer.is_output or not self._leader.is_output):
            return None
        if d < len(old) and is_near(extent, old[d]):
            return d
        transposed = [side for side in self.axes if extent > 16 and is_near(extent, old[side])]
        if transposed:
            return transposed[0]
        # A picture of another scale follows, but a histogram or a table of weights does not.
        extents = extents_of(self._timed.regions[buffer.name])
        is_picture = all(side < len(extents) and extents[side] > 16 for side in self.axes[:2])
        is_first = buffer in self._bench.sources[:1]
        return d if d in self.axes and extent > 16 and (is_picture or is_first) else None

    def _region(self, buffer: Argument, probe: Probe) -> Region:
        region = self._timed.regions[buffer.name]
        for d, own in enumerate(region):
            if (side := self._side_followed(buffer, d)) is not None:
                old, new = self.as_timed.extents[side], probe.extents[side]
                span = Range(own.min, follow(own.extent, old, new))
                placing = probe.placing if side in self.axes else ""
                region = replaced(region, d, placed(span, placing, side, buffer.is_output))
            elif probe.alone and probe.alone[:2] == (buffer.name, d):
                region = replaced(region, d, Range(own.min, probe.alone[2]))
        return region

    def guesses(self, probe: Probe) -> list[Regions]:
        """The algorithm may enlarge the inputs. The second guess leaves the other outputs alone."""
        buffers = [*self._bench.sources, *self._bench.outputs]
        moved = {each.name: self._region(each, probe) for each in buffers}
        kept = {
            a.name: self._timed.regions[a.name]
            for a in self._bench.outputs
            if a is not self._leader
        }
        return [moved] if moved | kept == moved else [moved, moved | kept]

    def scalars(self, probe: Probe) -> Scalars:
        return {**self._timed.scalars, **dict([probe.scalar] if probe.scalar else [])}

    def problem(self, probe: Probe, regions: Regions) -> Problem:
        name = spell_sides(regions[self._leader.name])
        name = name if self._leader.is_output else f"{self._leader.name} {name}"
        is_timed = regions == self._timed.regions
        return Problem(
            self.scalars(probe), regions, self._timed.name if is_timed else name, probe.values
        )

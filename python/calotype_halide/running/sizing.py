"""Works out the region of each buffer, from sizes that were given, estimates and bounds queries."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from calotype_halide.errors import Refused, WrongUsage
from calotype_halide.running.arguments import Argument, Range, Region, extents_of
from calotype_halide.running.buffers import Shape, laid_out_like
from calotype_halide.running.pipeline import Pipeline, Regions, Scalars

#: For an output of one, two or three dimensions of which nothing is known.
USUAL_EXTENTS = {1: (1 << 20,), 2: (1920, 1080), 3: (1920, 1080, 3)}
#: A dimension of up to this extent is taken for channels.
MOST_CHANNELS = 4


def is_near(extent: int, other: int) -> bool:
    return abs(extent - other) <= other // 4


def follow(extent: int, old: int, new: int) -> int:
    """What becomes of a buffer's extent when the output's goes from `old` to `new`."""
    if is_near(extent, old):
        return max(extent + new - old, 1)
    return extent if extent <= 16 else -(-extent * new // old)


def nearly_square(elements: int) -> tuple[int, int]:
    side = math.isqrt(elements)
    heights = range(side, max(side // 2, side - (1 << 16)), -1)
    height = next((each for each in heights if elements % each == 0), side)
    return round(elements / height), height


@dataclass(frozen=True)
class Plan:
    #: To be tried in turn, since only a real call tells whether the constraints allow one.
    choices: tuple[dict[str, Shape], ...]
    #: Whether nothing said how large the output is.
    is_guess: bool


class Sizer:
    def __init__(
        self,
        pipeline: Pipeline,
        arguments: Sequence[Argument],
        scalars: Scalars,
        given: Mapping[str, Sequence[int]],
    ) -> None:
        """`arguments` may have more estimates than the pipeline's own. `given` has the extents
        of the inputs that the user named."""
        self._pipeline, self._scalars = pipeline, scalars
        self._inputs = [each for each in arguments if each.is_buffer and not each.is_output]
        self._outputs = [each for each in arguments if each.is_output]
        self._given = {name: tuple(Range(0, n) for n in sides) for name, sides in given.items()}

    def _query(self, regions: Regions) -> dict[str, Region]:
        answers = self._pipeline.query(self._scalars, regions)
        return {name: shape.region for name, shape in answers.items()}

    def _with_inputs_alike(self, outputs: Regions, usual: Region = ()) -> dict[str, Region]:
        """`usual` is for dimensions that the first output lacks, or has fixed."""
        name = self._outputs[0].name
        guesses = [*usual, *[Range(0, 3)] * 16]
        for d, own in enumerate(outputs[name]):
            if not usual or (name, d) not in self.fixed or own.extent <= MOST_CHANNELS:
                guesses[d] = own
        return {**outputs, **{a.name: tuple(guesses[: a.dimensions]) for a in self._inputs}}

    @functools.cached_property
    def fixed(self) -> dict[tuple[str, int], Range]:
        """The dimensions of outputs that can have only one extent."""
        ones = {each.name: (Range(0, 1),) * each.dimensions for each in self._outputs}
        try:
            least = self._query(self._with_inputs_alike(ones))
        except Refused:
            return {}

        def grows(name: str, d: int, together: bool, ties_inputs: bool) -> bool:
            """An extent may be tied to another output's, as in a tuple, or to an input's."""
            span = Range(least[name][d].min, 2 * least[name][d].extent + 64)
            moved = [each for each in ones if each == name or (together and ones[each][d:])]
            wider = {each: least[each] for each in ones}
            wider = self._with_inputs_alike(wider | {k: replaced(least[k], d, span) for k in moved})
            for each in self._inputs if ties_inputs else ():
                wider[each.name] = (span,) * each.dimensions
            try:
                return self._query(wider)[name][d] != least[name][d]
            except Refused:
                return False

        ways = list(itertools.product((False, True), repeat=2))
        return {
            (name, d): own
            for name in ones
            for d, own in enumerate(least[name])
            if not any(grows(name, d, *way) for way in ways)
        }

    def _known_range(self, output: Argument, d: int) -> Range | None:
        estimate = output.estimates[d]
        if fixed := self.fixed.get((output.name, d)):
            return fixed
        source = self._inputs[0] if self._inputs else None
        if not source or source.name not in self._given or d >= source.dimensions:
            return estimate
        extent, expected = self._given[source.name][d].extent, source.estimates[d]
        if estimate and expected:
            return Range(estimate.min, follow(estimate.extent, expected.extent, extent))
        # One dimension from several is a summary, such as a histogram.
        is_summary = output.dimensions == 1 < source.dimensions
        return estimate or (None if is_summary else Range(0, extent))

    def _first_output(self, size: Sequence[int]) -> tuple[Region, bool]:
        output = self._outputs[0]
        if len(size) > output.dimensions:
            raise WrongUsage(f"--size has too many sides: {output.name} has {output.dimensions}")
        known = [self._known_range(output, d) for d in range(output.dimensions)]
        if len(size) > 1 or output.dimensions == 1:
            for d, extent in enumerate(size):
                known[d] = Range((known[d] or Range(0, 0)).min, extent)
        free = [d for d, each in enumerate(known) if each is None]
        if len(free) > len(USUAL_EXTENTS):
            raise WrongUsage(f"{output.name} has no estimates; give --size with all its sides")
        wide = sum(each.extent > MOST_CHANNELS for each in known if each)
        usual = iter(USUAL_EXTENTS.get(wide + len(free), ())[wide:])
        region = tuple(each or Range(0, next(usual, 3)) for each in known)
        if len(size) == 1 and output.dimensions > 1:
            region = self._with_elements(region, size[0])
        return region, not size and any(region[d].extent > MOST_CHANNELS for d in free)

    def _sides_to_vary(self, region: Region) -> list[int]:
        name = self._outputs[0].name
        free = [d for d in range(len(region)) if (name, d) not in self.fixed]
        return [d for d in free if region[d].extent > MOST_CHANNELS] or free[:2]

    def _with_elements(self, region: Region, elements: int) -> Region:
        sides = self._sides_to_vary(region)[:2]
        rest = math.prod(each.extent for d, each in enumerate(region) if d not in sides)
        count = max(round(elements / rest), 1)
        for d, extent in zip(sides, nearly_square(count) if sides[1:] else [count], strict=False):
            region = replaced(region, d, Range(region[d].min, extent))
        return region

    def _estimated(self, each: Argument, first: Region) -> list[Range | None]:
        """Its estimates, moved as far as the first output has moved from its own."""
        ranges = list(each.estimates)
        for d, (own, old) in enumerate(zip(ranges, self._outputs[0].estimates, strict=False)):
            if own and old:
                ranges[d] = Range(own.min, follow(own.extent, old.extent, first[d].extent))
        return ranges

    def _natural_range(self, regions: Regions, source: Argument, d: int) -> Range:
        """What the pipeline reads of a dimension if the input is as large as it could want."""
        guess = regions[source.name][d]
        plenty = 16 * max(extents_of(regions[self._outputs[0].name]), default=1) + (1 << 18)
        others = (each if k == d else Range(0, 1) for k, each in enumerate(regions[source.name]))
        try:
            probe = replaced(tuple(others), d, Range(0, plenty))
            read = self._query({**regions, source.name: probe})[source.name][d]
        except Refused:
            return guess
        if read.end > plenty // 2:
            if source is self._inputs[0] or self._is_like_first_input(source):
                return guess
            sides = "x".join("WHCN"[: source.dimensions])
            raise WrongUsage(
                f"nothing says how large {source.name} is; give --input {source.name}=FILE.npy, or "
                f"--input {source.name}={sides} for random data"
            )
        # A stencil's border is no reason to enlarge an input that has a boundary condition.
        return guess if guess.extent <= read.extent <= 1.25 * guess.extent + 64 else read

    def _is_like_first_input(self, source: Argument) -> bool:
        """Such as the second of layer_0 and layer_1."""
        return source.name.rstrip("0123456789") == self._inputs[0].name.rstrip("0123456789")

    def choices(self, regions: Regions) -> tuple[dict[str, Shape], ...]:
        """With inputs that are at least as large as given, and then with just what is read."""
        roomy = self._pipeline.shapes_for(self._scalars, regions)
        answers = self._pipeline.query(self._scalars, regions)
        tight = {
            each.name: laid_out_like(answers[each.name].region, answers[each.name])
            for each in self._inputs
        }
        return (roomy, roomy | tight) if roomy | tight != roomy else (roomy,)

    def plan(self, size: Sequence[int]) -> Plan:
        """`size` is empty, a number of elements, or the first extents of the first output."""
        first, is_guess = self._first_output(size)
        alike = (*first, *[Range(0, 3)] * 16)
        outputs = {self._outputs[0].name: first}
        for each in self._outputs[1:]:
            outputs[each.name] = tuple(
                self.fixed.get((each.name, d)) or estimate or alike[d]
                for d, estimate in enumerate(self._estimated(each, first))
            )
        usual = USUAL_EXTENTS.get(self._inputs[0].dimensions if self._inputs else 0, ())
        regions = self._with_inputs_alike(outputs, tuple(Range(0, extent) for extent in usual))
        estimated = {each.name: self._estimated(each, first) for each in self._inputs}
        for name, ranges in estimated.items():
            guesses = zip(ranges, regions[name], strict=True)
            regions[name] = self._given.get(name, tuple(own or guess for own, guess in guesses))
        for each in self._inputs:
            for d, estimate in enumerate(estimated[each.name]):
                if not estimate and each.name not in self._given:
                    natural = self._natural_range(regions, each, d)
                    regions[each.name] = replaced(regions[each.name], d, natural)
        return Plan(self.choices(regions), is_guess)


def replaced(region: Region, d: int, new: Range) -> Region:
    return (*region[:d], new, *region[d + 1 :])

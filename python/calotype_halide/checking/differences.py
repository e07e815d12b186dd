"""Compares a candidate's outputs with the reference's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from calotype_halide.running.arguments import Argument, Array, Region
from calotype_halide.running.runner import Outputs

FLOAT_TOLERANCE = 1e-4
#: Where an output nearly cancels, its rounding is still that of the usual values.
USUAL_SHARE = 0.01
#: The errors of two orders of one sum differ by chance.
LUCK = 4


@dataclass(frozen=True)
class Difference:
    #: Names the first element that is beyond the tolerance.
    words: str
    #: The largest difference.
    size: float


def distances(got: Array, wanted: Array) -> Array:
    if got.dtype.kind != "f":
        # Unsigned, the larger less the smaller is exact for every type.
        larger, smaller = np.maximum(got, wanted), np.minimum(got, wanted)
        unsigned = f"u{got.dtype.itemsize}"
        return np.asarray(larger.view(unsigned) - smaller.view(unsigned))
    with np.errstate(all="ignore"):
        apart = np.abs(np.subtract(got, wanted, dtype=np.promote_types(got.dtype, np.float32)))
    if not np.isfinite(apart.max()):
        same = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
        apart = np.where(same, 0, np.where(np.isnan(apart), np.inf, apart))
    return np.asarray(apart)


def largest_value(values: Array) -> float:
    largest = max(abs(float(values.max())), abs(float(values.min())))
    if np.isfinite(largest):
        return largest
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))


@dataclass(frozen=True)
class Yardstick:
    outputs: Sequence[Argument]
    #: As a share of the largest value; None for the default.
    tolerance: float | None
    #: The right outputs for ordinary noise.
    usual: Outputs

    def _allowance(self, output: Argument, wanted: Array) -> float:
        if self.tolerance is None and not output.type.is_float:
            return 0
        usual = largest_value(output.type.decode(self.usual[output.name]))
        if self.tolerance is None:
            return FLOAT_TOLERANCE * max(largest_value(wanted), USUAL_SHARE * usual)
        return self.tolerance * max(largest_value(wanted), usual)

    def difference(
        self, regions: Mapping[str, Region], got: Outputs, wanted: Outputs
    ) -> Difference | None:
        """The first that is beyond the tolerance."""
        for output in self.outputs:
            if np.array_equal(got[output.name], wanted[output.name]):
                continue
            own, right = numbers_of(output, got), numbers_of(output, wanted)
            apart = distances(own, right)
            beyond = apart > self._allowance(output, right)
            if count := np.count_nonzero(beyond):
                first = np.unravel_index(beyond.argmax(), beyond.shape)
                steps = zip(regions[output.name], first[::-1], strict=False)
                place = ", ".join(str(each.min + k) for each, k in steps)
                return Difference(
                    f"{output.name}({place}) is {own[first]!s}, not {right[first]!s}; "
                    f"{count:,} of {beyond.size:,} differ",
                    float(apart.max()),
                )
        return None

    def is_as_precise(self, got: Outputs, plain: Outputs, precise: Outputs, levels: int) -> bool:
        """Whether `got` is about as close to `precise` as `plain` is. An integer may be off by
        `levels`, since rounding decides on which side of a step it falls."""
        for output in self.outputs:
            right = numbers_of(output, precise)
            own, others = (distances(numbers_of(output, each), right) for each in (got, plain))
            allowed = max(self._allowance(output, right), 0 if output.type.is_float else levels)
            if own.max() > allowed and not (
                output.type.is_float
                and norm(own) <= LUCK * norm(others) < np.inf
                and own.max() <= LUCK * others.max()
            ):
                return False
        return True


def numbers_of(output: Argument, outputs: Outputs) -> Array:
    """With x last, the first element is the first in reading order."""
    return np.atleast_1d(output.type.decode(outputs[output.name]).T)


def norm(values: Array) -> float:
    return float(np.linalg.norm(values.astype(np.float64).ravel()))

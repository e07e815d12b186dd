"""Compares a candidate's outputs with the reference's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from calotype_halide.running.arguments import Argument, Array, Region

FLOAT_TOLERANCE = 1e-4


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


def difference_in(
    output: Argument, region: Region, got: Array, wanted: Array, tolerance: float | None
) -> Difference | None:
    if np.array_equal(got, wanted):
        return None
    # With x last, the first element is the first in reading order.
    got, wanted = (np.atleast_1d(output.type.decode(each).T) for each in (got, wanted))
    if tolerance is None:
        tolerance = FLOAT_TOLERANCE if output.type.is_float else 0
    apart = distances(got, wanted)
    beyond = apart > tolerance * largest_value(wanted)
    count = np.count_nonzero(beyond)
    if count == 0:
        return None
    first = np.unravel_index(beyond.argmax(), beyond.shape)
    place = ", ".join(str(each.min + k) for each, k in zip(region, first[::-1], strict=False))
    return Difference(
        f"{output.name}({place}) is {got[first]!s}, not {wanted[first]!s}; "
        f"{count:,} of {beyond.size:,} differ",
        float(apart.max()),
    )


def first_difference(
    outputs: Sequence[Argument],
    regions: Mapping[str, Region],
    got: Mapping[str, Array],
    wanted: Mapping[str, Array],
    tolerance: float | None,
) -> Difference | None:
    found = (
        difference_in(each, regions[each.name], got[each.name], wanted[each.name], tolerance)
        for each in outputs
    )
    return next(filter(None, found), None)

"""Says which steps of a transform are native."""

from collections.abc import Iterator
from types import FunctionType
from typing import Any

from calotype._members import is_proxy, members_of, names_in
from calotype._recording.classes import (
    SwappedFunction,
    composes,
    helpers_of,
    holds_step,
    is_library_step,
    library_methods,
    original_class,
    swaps_named_by,
)
from calotype._recording.picture import CAN_RECORD, SWAPPED_METHODS
from calotype._recording.values import count_at
from calotype._training.descriptions import is_own_pipeline

# The libraries' functions that only call a method which a picture records.
_RECORDED = {
    "crop",
    "center_crop",
    "five_crop",
    "ten_crop",
    "hflip",
    "vflip",
    "horizontal_flip",
    "vertical_flip",
}
_ON_TENSORS = "in its library, on a tensor"


def _how(step: Any) -> str:
    if is_own_pipeline(step):
        return "native"
    if not is_library_step(step):
        return "in Python, on a recording picture"
    swaps: list[Any] = []
    functions: list[Any]
    if isinstance(step, FunctionType | SwappedFunction):
        functions = [getattr(step, "original", step)]
        swaps += filter(None, [getattr(step, "swap", None)])
    else:
        functions = list(library_methods(original_class(type(step))).values())
    functions += [helper for each in functions for helper in helpers_of(each).values()]
    if not isinstance(step, FunctionType):
        swaps += [swap for each in functions for _, swap in swaps_named_by(each)]
    names = {name for each in functions for name in (each.__name__, *names_in(each.__code__))}
    if not all(swap.is_exact for swap in swaps) or not CAN_RECORD:
        return "in its library, whose version gives other pixels"
    is_recorded = names & _RECORDED and SWAPPED_METHODS["crop"].is_exact
    return "native" if swaps or is_recorded else "in its library"


def _steps_in(value: Any, seen: set[int]) -> Iterator[Any]:
    for member in () if isinstance(value, SwappedFunction) else members_of(value):
        if id(member) in seen or is_proxy(member):
            continue
        is_listed = isinstance(value, list | tuple) and callable(member)
        is_step = is_library_step(member) or is_own_pipeline(member)
        if is_step or is_listed or (callable(member) and holds_step(member)):
            yield member
        elif holds_step(member):
            yield from _steps_in(member, seen | {id(member)})


def _lines(step: Any, seen: set[int], how: str = "") -> Iterator[str]:
    name, seen = getattr(step, "__name__", type(step).__name__), seen | {id(step)}
    if hasattr(step, "aug_fn"):
        # One of timm's operations. Those that it does not swap call a picture's methods.
        swapped = isinstance(step.aug_fn, SwappedFunction)
        yield f"{step.name}: {how or (_how(step.aug_fn) if swapped else 'native')}"
        return
    is_compose = bool(composes(original_class(type(step))))
    inner = list(step.transforms if is_compose else _steps_in(step, seen))
    yield name if inner else f"{name}: {how or _how(step)}"
    fused_until = 0
    for k, each in enumerate(inner):
        if is_compose and not how and (count := count_at(inner, k)):
            fused_until, how = k + count, _ON_TENSORS
        own = "native" if k < fused_until else how if is_library_step(each) else how and "in Python"
        yield from (f"  {line}" for line in _lines(each, seen, own))


def report_on(transform: Any) -> str:
    return "\n".join(_lines(transform, set()))

"""Splits a pipeline into native and Python parts, and runs all but the first part."""

import contextlib
import functools
import json
import random
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from calotype import _core
from calotype._arrays import Array
from calotype._training.descriptions import (
    Description,
    NotNative,
    describe,
    library_of,
    name_of,
    steps_of,
)
from calotype._training.pictures import from_pil, is_pil, to_pil

_TRAITS = _core.transform_traits()


def _kinds_that(trait: _core.Trait) -> set[str]:
    return {kind for kind, traits in _TRAITS.items() if traits & trait}


_MAKE_TENSORS = {
    *_kinds_that(_core.Trait.makes_tensor),
    *("PILToTensor", "to_tensor", "to_image", "pil_to_tensor"),
}
# On a tensor, torchvision's own results differ a little from its results on a PIL image.
_DIFFER_ON_TENSORS = _kinds_that(_core.Trait.computes_pixels)
_MOVE_NO_PIXEL = {
    *_MAKE_TENSORS,
    *(_TRAITS.keys() - _kinds_that(_core.Trait.moves_pixels)),
    *(
        "ConvertImageDtype",
        "ToPureTensor",
        "GaussianBlur",
        "GaussianNoise",
        "RandomAdjustSharpness",
    ),
    *("RandomAutocontrast", "RandomEqualize", "RandomInvert", "RandomPosterize", "RandomSolarize"),
    *("RandomPhotometricDistort", "RandomChannelPermutation", "JPEG", "RGB"),
}
_FOLLOWS = "it follows a Python step on a tensor"


@dataclass
class Part:
    """Steps in a row that run natively, or one that runs in Python."""

    first: int
    steps: list[Any]
    descriptions: list[Description]
    reason: str = ""
    """Why it runs in Python."""

    @property
    def makes_tensor(self) -> bool:
        return any(map(_makes_tensor, self.steps))


def _makes_tensor(step: Any) -> bool:
    return any(name_of(each) in _MAKE_TENSORS for each in (step, *type(step).__mro__))


def _tensor_class(steps: list[Any]) -> str:
    v2_names = [name_of(step) for step in steps if library_of(step) == "v2"]
    return "Image" if "ToImage" in v2_names and "ToPureTensor" not in v2_names else "Tensor"


def _is_torchvisions(step: Any) -> bool:
    inner = getattr(step, "transforms", step if isinstance(step, list | tuple) else ())
    bases = (base.__module__ for base in type(step).__mro__)
    return any(name.startswith("torch") for name in bases) or (
        isinstance(inner, list | tuple) and any(map(_is_torchvisions, inner))
    )


def _holds_torchs(value: Any, depth: int = 5) -> bool:
    """Whether it is torch's or timm's, or has such a transform anywhere within."""
    if any(base.__module__.startswith(("torch", "timm")) for base in type(value).__mro__):
        return True
    members = value if isinstance(value, list | tuple | dict) else getattr(value, "__dict__", ())
    inner = members.values() if isinstance(members, dict) else members
    return depth > 0 and any(
        (callable(each) or isinstance(each, list | tuple | dict)) and _holds_torchs(each, depth - 1)
        for each in inner
    )


def _differs_on_tensors(description: Description) -> bool:
    inner = description.get("transforms", ())
    return description["kind"] in _DIFFER_ON_TENSORS or any(map(_differs_on_tensors, inner))


def _moves_no_pixel(step: Any) -> bool:
    if name_of(step) in ("Compose", "RandomApply", "RandomChoice", "RandomOrder"):
        return all(map(_moves_no_pixel, step.transforms))
    return name_of(step) in _MOVE_NO_PIXEL


@contextlib.contextmanager
def own_random_numbers() -> Iterator[None]:
    """Puts the global generators back afterwards, so that seeding them disturbs no one."""
    torch = sys.modules.get("torch")
    states = random.getstate(), np.random.get_state(), torch and torch.get_rng_state()
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
        if torch:
            torch.set_rng_state(states[2])


def seed_global_generators(seed: int) -> None:
    """Call it within own_random_numbers()."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)


class Steps:
    """A pipeline. Its head runs on the loader's threads, and its tail in finish()."""

    def __init__(self, transform: Any) -> None:
        self.uses_torch = _is_torchvisions(transform)
        self.follows_torchs_seed = _holds_torchs(transform)
        self.all = steps_of(transform)
        self.parts = [Part(0, [], [])]
        self._remarks: list[str] = []
        for step in self.all:
            self._add(step)
        self.head, *self.tail = self.parts

    @functools.cached_property
    def _lists(self) -> dict[int, _core.TransformList]:
        return {
            part.first: _core.TransformList(part.descriptions, part.first)
            for part in self.tail
            if not part.reason
        }

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lists"}

    def _add(self, step: Any) -> None:
        on_tensor = any(part.makes_tensor for part in self.parts)
        last = self.parts[-1]
        try:
            description = describe(step, _tensor_class(last.steps) if on_tensor else "")
            # Only a tensor can go into these, so an earlier Python step must have made one.
            needs_tensor = description["kind"] in _kinds_that(_core.Trait.needs_tensor)
            if (last.reason and on_tensor) or (needs_tensor and self.parts[1:] and not on_tensor):
                raise NotNative(_FOLLOWS)
            if reason := _core.obstacle_for_last([*last.descriptions, description]):
                raise NotNative(reason)
        except NotNative as obstacle:
            self.parts.append(Part(len(self._remarks), [step], [], str(obstacle)))
            self._remarks.append(f"Python, because {obstacle}")
            return
        if last.reason:
            self.parts.append(Part(len(self._remarks), [], []))
        self.parts[-1].steps.append(step)
        self.parts[-1].descriptions.append(description)
        differs = on_tensor and library_of(step) != "calotype" and _differs_on_tensors(description)
        self._remarks.append("native, with the pixels of a PIL image" if differs else "native")

    @property
    def moves_pixels(self) -> bool:
        return not all(map(_moves_no_pixel, self.all))

    def check_tail_moves_no_pixel(self) -> None:
        """Masks go through the head alone."""
        for part in self.tail:
            if step := next((step for step in part.steps if not _moves_no_pixel(step)), None):
                raise ValueError(
                    f"the masks cannot follow {name_of(step)}, because "
                    f"{part.reason or 'it follows a Python step'}. These move masks, if they come "
                    "before any Python step: "
                    + ", ".join(sorted(_kinds_that(_core.Trait.moves_pixels)))
                )

    def lines(self) -> list[str]:
        """Each step's name, and how it runs."""
        return [f"{name_of(a)}: {b}" for a, b in zip(self.all, self._remarks, strict=True)]

    def warning(self) -> str:
        slow = [part for part in self.tail if part.reason not in ("", _FOLLOWS)]
        return "; ".join(
            f"{name_of(part.steps[0])} is a slow step: it runs in Python, because {part.reason}"
            for part in slow
        )

    def as_its_library_gives(self, result: Array, part: Part) -> Any:
        """A native part's result, as the next step takes it."""
        if not part.makes_tensor:
            return to_pil(result)
        if not self.uses_torch:
            return result
        tensor = sys.modules["torch"].from_numpy(result)
        if _tensor_class(part.steps) == "Image":
            return sys.modules["torchvision.tv_tensors"].Image(tensor)
        return tensor

    def finish(self, image: Array, seed: int, draws: list[Any] | None = None) -> Any:
        """Runs the tail on the head's result. Call it within own_random_numbers()."""
        seed_global_generators(seed)
        value = self.as_its_library_gives(image, self.head)
        for part in self.tail:
            if not part.reason and is_pil(value) and value.mode in ("L", "RGB"):
                pixels = from_pil(value)
                plan, drawn = self._lists[part.first].plan(pixels.shape, seed)
                value = self.as_its_library_gives(plan.run(pixels).numpy(), part)
                records = json.loads(drawn)
            else:
                for step in part.steps:
                    value = step(value)
                records = [{} for _ in part.steps]
                for k in range(0 if part.reason else len(part.steps)):
                    self._remarks[part.first + k] = "Python, because it gets no L or RGB image"
            if draws is not None:
                draws += records
        return value

"""Splits a pipeline into native and Python parts."""

import inspect
import sys
from dataclasses import dataclass
from typing import Any

from calotype import _core
from calotype._arrays import Array
from calotype._members import reachable
from calotype._training.boxes import is_v2
from calotype._training.descriptions import (
    Description,
    NotNative,
    describe,
    is_own_pipeline,
    library_of,
    name_of,
    steps_of,
)
from calotype._training.pictures import to_pil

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
_TARGET_NAMES = ("target", "targets", "mask", "masks", "label")


@dataclass
class Part:
    """Steps in a row that run natively, or one that runs in Python."""

    first: int
    steps: list[Any]
    descriptions: list[Description]
    reason: str = ""
    """Why it runs in Python."""

    def __post_init__(self) -> None:
        self.makes_tensor = any(map(_makes_tensor, self.steps))

    def append(self, step: Any, description: Description) -> None:
        self.steps.append(step)
        self.descriptions.append(description)
        self.makes_tensor |= _makes_tensor(step)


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


def _holds_torchs(transform: Any) -> bool:
    """Whether it is torch's or timm's, or has such a transform anywhere within."""
    bases = (base for each in filter(callable, reachable(transform)) for base in type(each).__mro__)
    return any(str(base.__module__).startswith(("torch", "timm")) for base in bases)


def _differs_on_tensors(description: Description) -> bool:
    inner = description.get("transforms", ())
    return description["kind"] in _DIFFER_ON_TENSORS or any(map(_differs_on_tensors, inner))


def _moves_no_pixel(step: Any) -> bool:
    if name_of(step) in ("Compose", "RandomApply", "RandomChoice", "RandomOrder"):
        return all(map(_moves_no_pixel, step.transforms))
    return name_of(step) in _MOVE_NO_PIXEL or is_own_pipeline(step)


def _fills_beyond_bytes(step: Any) -> bool:
    fill = getattr(step, "fill", None) if is_v2(step) else None
    return any(isinstance(each, int | float) and not 0 <= each <= 255 for each in reachable(fill))


def _takes_target(step: Any) -> bool:
    try:
        parameters = list(inspect.signature(getattr(step, "forward", step)).parameters.values())
    except ValueError:
        return False
    if any(each.kind is each.VAR_POSITIONAL for each in parameters[:2]):
        return True
    return any(each.default is each.empty or each.name in _TARGET_NAMES for each in parameters[1:2])


class Steps:
    """A pipeline. Its head runs on the loader's threads, or else, with its tail, in a Finisher."""

    def __init__(self, transform: Any) -> None:
        self.uses_torch = _is_torchvisions(transform)
        self.follows_torchs_seed = _holds_torchs(transform)
        self.all = steps_of(transform)
        self.parts = [Part(0, [], [])]
        self._remarks: list[str] = []
        for step in self.all:
            self._add(step)
        self.head, *self.tail = self.parts
        self.moves_pixels = not all(map(_moves_no_pixel, self.all))
        self.needs_wide_masks = False
        self.moves_targets = False
        """Whether each step gets the image together with its mask or its boxes."""

    def _add(self, step: Any) -> None:
        on_tensor = any(part.makes_tensor for part in self.parts)
        last = self.parts[-1]
        try:
            description = describe(step, _tensor_class(last.steps) if on_tensor else "")
            # Only a tensor can go into these, so an earlier Python step must have made one.
            needs_tensor = description["kind"] in _kinds_that(_core.Trait.needs_tensor)
            if (last.reason and on_tensor) or (needs_tensor and self.parts[1:] and not on_tensor):
                raise NotNative("it follows a Python step on a tensor")
            if reason := _core.obstacle_for_last([*last.descriptions, description]):
                raise NotNative(reason)
        except NotNative as obstacle:
            self.parts.append(Part(len(self._remarks), [step], [], str(obstacle)))
            self._remarks.append(f"Python, because {obstacle}")
            return
        if last.reason:
            self.parts.append(Part(len(self._remarks), [], []))
        self.parts[-1].append(step, description)
        differs = on_tensor and library_of(step) != "calotype" and _differs_on_tensors(description)
        self._remarks.append("native, with the pixels of a PIL image" if differs else "native")

    def _move_targets_if_it_can(self) -> bool:
        """Only torchvision's v2 says how a step gets a mask or a box."""
        if all(map(_takes_target, self.all)) and "torchvision.transforms.v2" in sys.modules:
            names = list(map(name_of, self.all))
            later = self.all[names.index("ToPureTensor") :] if "ToPureTensor" in names else []
            if any(is_v2(step) and not _moves_no_pixel(step) for step in later):
                raise ValueError("after ToPureTensor, masks and boxes do not move; put it last")
            self.needs_wide_masks = any(map(_fills_beyond_bytes, reachable(self.all)))
            self.parts = [Part(0, [], []), Part(0, self.all, [], "it gets the target too")]
            self.head, *self.tail = self.parts
            self._remarks = [f"Python, because {self.tail[0].reason}"] * len(self.all)
            self.moves_targets = True
        return self.moves_targets

    def take_boxes_along(self) -> None:
        """For targets that hold torchvision's boxes or masks."""
        if self.moves_pixels and not self._move_targets_if_it_can():
            raise ValueError(
                "the transform moves pixels, but the targets' boxes or masks would stay; use "
                "torchvision's v2 transforms, which take an image together with its target"
            )

    def take_masks_along(self) -> None:
        """Masks go through the head, unless a later step may move pixels."""
        for part in self.tail:
            step = next((step for step in part.steps if not _moves_no_pixel(step)), None)
            if step is not None and not self._move_targets_if_it_can():
                other = next((each for each in self.all if not _takes_target(each)), step)
                raise ValueError(
                    f"the masks cannot follow {name_of(step)}, because "
                    f"{part.reason or 'it follows a Python step'}, and {name_of(other)} is not a "
                    "v2 transform. Use torchvision's v2 throughout, or before any Python step: "
                    + ", ".join(sorted(_kinds_that(_core.Trait.moves_pixels)))
                )

    def lines(self) -> list[str]:
        """Each step's name, and how it runs."""
        return [f"{name_of(a)}: {b}" for a, b in zip(self.all, self._remarks, strict=True)]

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

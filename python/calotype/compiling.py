"""Your own Halide generator as a function on arrays, and as a transform."""

import inspect
import json
import keyword
import os
import random
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from calotype import _core
from calotype._options import Path, settings_of
from calotype._training.collating import as_torch, is_torch
from calotype._training.pictures import from_pil, is_pil, to_pil

_MISSING = inspect.Parameter.empty


class _Argument(NamedTuple):
    name: str
    is_buffer: bool
    is_output: bool
    dtype: str
    dimensions: int
    default: float | None

    def __str__(self) -> str:
        axes = ["x", "y", "c", *(f"d{d}" for d in range(3, self.dimensions))][: self.dimensions]
        return f"{self.dtype}[{', '.join(reversed(axes))}]" if self.is_buffer else self.dtype


def _python_name(name: str, taken: Sequence[str]) -> str:
    is_free = not keyword.iskeyword(name) and name not in ("out", "size")
    return name if is_free or f"{name}_" in taken else f"{name}_"


class Pipeline:
    """What compile() returns. Call it on arrays, or make a transform of it with step()."""

    def __init__(self, request: Mapping[str, Any]) -> None:
        built = json.loads(_core.build_pipeline(json.dumps(request), os.fsencode(sys.executable)))
        # The row itself, since its file may be written again.
        self._request = {**request, "winner": built.pop("winner")}
        self._built = built
        self._loaded = _core.LoadedPipeline(built)
        arguments = [_Argument(*each) for each in self._loaded.arguments()]
        self._inputs = [each for each in arguments if not each.is_output]
        self._outputs = [each for each in arguments if each.is_output]
        taken = [each.name for each in self._inputs]
        self._places = {_python_name(name, taken): k for k, name in enumerate(taken)}
        self._defaults = [
            _MISSING if each.default is None else each.default for each in self._inputs
        ]
        self.__name__: str = built["name"]
        self.__doc__ = self._manual()

    @property
    def __signature__(self) -> inspect.Signature:
        kind = inspect.Parameter
        parameters, is_open = [], False
        for name, default in zip(self._places, self._defaults, strict=True):
            # Python's signatures have no argument without a default after one with a default.
            is_open |= default is not _MISSING
            shown = ... if is_open and default is _MISSING else default
            parameters.append(kind(name, kind.POSITIONAL_OR_KEYWORD, default=shown))
        options = [kind(name, kind.KEYWORD_ONLY, default=None) for name in ("out", "size")]
        return inspect.Signature([*parameters, *options])

    def _manual(self) -> str:
        names = [*self._places, *(f"returns {each.name}" for each in self._outputs)]
        kinds = [*self._inputs, *self._outputs]
        lines = [f"{name}: {kind}" for name, kind in zip(names, kinds, strict=True)]
        return "\n".join(
            [
                f"{self.__name__}{self.__signature__}\n",
                *lines,
                "\nThe output has the first input's size, unless size=(width, height) or out= "
                "says otherwise.",
            ]
        )

    def _with_named(self, given: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
        if len(given) > len(self._defaults):
            raise TypeError(
                f"{self.__name__} takes {', '.join(self._places)}, and got {len(given)}"
            )
        values = [*given, *self._defaults[len(given) :]]
        for name, value in named.items():
            place = self._places.get(name)
            if place is None:
                raise TypeError(
                    f"{self.__name__} has no input {name}; it has {', '.join(self._places)}"
                )
            if place < len(given):
                raise TypeError(f"{self.__name__} got two values for {name}")
            values[place] = value
        return values

    def _refuse_missing(self, values: Sequence[Any]) -> None:
        for name, value in zip(self._places, values, strict=True):
            if value is _MISSING:
                raise TypeError(f"{self.__name__} needs {name}")

    def __call__(self, /, *given: Any, out: Any = None, size: Any = None, **named: Any) -> Any:
        if named or len(given) != len(self._defaults):
            given = tuple(self._with_named(given, named))
            self._refuse_missing(given)
        outputs = () if out is None else tuple(out) if isinstance(out, tuple | list) else (out,)
        if out is not None and (
            len(outputs) != len(self._outputs) or any(o is None for o in outputs)
        ):
            raise TypeError(
                f"out needs an array for each of {', '.join(o.name for o in self._outputs)}"
            )
        results = self._loaded.call(given, outputs, (size, size) if isinstance(size, int) else size)
        return results[0] if len(results) == 1 else tuple(results)

    def step(self, /, **inputs: Any) -> "Step":
        """A transform from picture to picture, which goes to the first buffer input.

        For a scalar, a pair is a range to draw from, for each picture. Any other buffer takes an
        array.
        """
        values = self._with_named((), inputs)
        first = next((k for k, each in enumerate(self._inputs) if each.is_buffer), None)
        if first is not None and values[first] is not _MISSING:
            raise TypeError(f"{self._inputs[first].name} gets the pictures, so it takes no value")
        self._refuse_missing([None if k == first else value for k, value in enumerate(values)])
        described = {
            each.name: _described(each, value)
            for k, (each, value) in enumerate(zip(self._inputs, values, strict=True))
            if k != first
        }
        return Step(self, described)

    def __repr__(self) -> str:
        return f"<pipeline {self.__name__}{self.__signature__}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _compiled, (self._request,)

    def __deepcopy__(self, _memo: object) -> "Pipeline":
        return self


def _described(argument: _Argument, value: Any) -> Any:
    """As runtime/execute/transforms/own_pipeline.cpp reads it."""
    array = np.asarray(value)
    if array.dtype.kind not in "biuf" or not (argument.is_buffer or array.shape in ((), (2,))):
        wanted = "an array" if argument.is_buffer else "a number, or (low, high)"
        raise TypeError(f"{argument.name} takes {wanted}, not {value!r}")
    if array.shape and not argument.is_buffer and not np.isfinite(array).all():
        raise ValueError(f"{argument.name} cannot be drawn from {value!r}")
    if argument.is_buffer:
        return {"shape": array.shape, "values": array.astype(float).ravel().tolist()}
    return array.tolist()


class Step:
    """A pipeline as a transform. It takes a PIL image, or (C, H, W) bytes."""

    def __init__(self, pipeline: Pipeline, inputs: Mapping[str, Any]) -> None:
        self._pipeline, self._inputs = pipeline, inputs
        self.__name__ = pipeline.__name__
        self._for_pictures = _core.TransformList([self.description()], 0)

    def description(self) -> dict[str, Any]:
        return {"kind": "Pipeline", "built": self._pipeline._built, "inputs": dict(self._inputs)}

    def _seed(self) -> int:
        """From the generator that the transforms around it are likely to use."""
        if not any(isinstance(each, list) for each in self._inputs.values()):
            return 0
        if "torchvision" in sys.modules:
            return int(sys.modules["torch"].randint(2**63 - 1, ()))
        return random.getrandbits(64)

    def __call__(self, image: Any) -> Any:
        steps = self._for_pictures
        if getattr(image, "is_recording", False):
            return image.after(lambda twin: steps.add_to(twin.plan, self._seed()))
        if is_pil(image):
            if image.mode not in ("L", "RGB"):
                raise TypeError(f"{self.__name__} takes an L or RGB image, not {image.mode}")
            pixels = from_pil(image)
        else:
            array = np.asarray(image)
            if array.ndim != 3 or array.dtype != np.uint8:
                raise TypeError(
                    f"{self.__name__} takes a PIL image or (C, H, W) bytes; put it before ToTensor"
                )
            pixels = array.transpose(1, 2, 0)
        made = steps.plan(pixels.shape, self._seed())[0].run(pixels).numpy()
        if is_pil(image):
            return to_pil(made)
        planes = np.ascontiguousarray(made.transpose(2, 0, 1))
        if not is_torch(image):
            return planes
        # v2's later steps go by the class.
        return as_torch(planes).as_subclass(type(image))

    def __repr__(self) -> str:
        inputs = (f"{k}={'...' if isinstance(v, dict) else v}" for k, v in self._inputs.items())
        return f"{self.__name__}.step({', '.join(inputs)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Step, (self._pipeline, self._inputs)

    def __deepcopy__(self, _memo: object) -> "Step":
        return self


def _compiled(request: Mapping[str, Any]) -> Pipeline:
    """Of a class of its own, since help() shows the class of an object that it does not know."""
    pipeline = Pipeline(request)
    members = {"__doc__": pipeline.__doc__, "__module__": __name__}
    pipeline.__class__ = type(pipeline.__name__, (Pipeline,), members)
    return pipeline


def compile(
    file: Path | Sequence[Path],
    params: Mapping[str, Any] | None = None,
    *,
    generator: str | None = None,
    winner: Path | None = None,
    schedule: str | None = None,
) -> Pipeline:
    """Builds a Halide generator through the cache, and returns it as a function. Its code is run.

    `winner` names the JSON of a comparison, whose winning row is built. `schedule` is "cuda",
    "opencl", or an instruction set such as "hand.avx2".
    """
    files: Sequence[Any] = file if isinstance(file, list | tuple) else [file]
    if not files:
        raise ValueError("compile needs a generator's file")
    return _compiled(
        {
            "files": [os.path.abspath(os.fsdecode(each)) for each in files],
            "generator": generator or "",
            "params": settings_of(params),
            "winner": os.path.abspath(os.fsdecode(winner)) if winner else "",
            "schedule": schedule or "",
        }
    )

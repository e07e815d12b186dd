"""Makes one sample of a pipeline that has Python steps."""

import contextlib
import copy
import functools
import itertools
import json
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from calotype import _core
from calotype._arrays import Array
from calotype._reading.targets import Targets
from calotype._training.boxes import check_all_move, check_canvas
from calotype._training.collating import each_leaf
from calotype._training.generators import Generators
from calotype._training.pictures import Pixels, is_pil, pixels_of, to_pil
from calotype._training.steps import Part, Steps
from calotype.errors import printable


class Made(NamedTuple):
    sample: Any
    """The image, and its mask or its moved target, if it has one."""
    has_remark: bool
    seconds: Sequence[float]
    """For reading, decoding, transforming and Python."""


class Unreadable(Exception):
    """Its cause is the library's error about the file."""


def _recording_picture(pixels: Array) -> Any:
    from calotype._recording.picture import CAN_RECORD, picture_of

    return picture_of(pixels, {}) if CAN_RECORD and pixels.dtype == np.uint8 else to_pil(pixels)


class _Reading:
    """One sample's file. A step may catch its error, or never ask for its pixels."""

    def __init__(self, reader: _core.SampleReader, position: int, seed: int) -> None:
        self._reader, self._id = reader, (position, seed)
        self._jpeg: _core.ReadFile | None = None
        self._file: Any = None
        self.failure: Exception | None = None
        self.mask: Array | None = None
        self.has_remark = False
        self.seconds = [0.0, 0.0, 0.0]

    def pixels(self) -> Array:
        """What the native steps at the front make of it."""
        try:
            image, mask, self.has_remark, self.seconds = self._reader.make(*self._id)
        except Exception as error:
            self.failure = error
            raise
        self.mask = None if mask is None else mask.numpy()
        return image.numpy()

    def picture(self) -> Any:
        """For a pipeline without such steps. It decodes only what the Python steps keep."""
        from calotype._recording.files import File
        from calotype._recording.picture import CAN_RECORD

        self._jpeg = self._reader.read_plain_jpeg(self._id[0]) if CAN_RECORD else None
        if self._jpeg is None:
            return _recording_picture(self.pixels())
        self._file = File(self._jpeg, self._jpeg.size(), self.pixels)
        return self._file.picture({})

    def finish(self) -> None:
        file, self._file = self._file, None
        if self._jpeg and file.is_viewed:
            self.has_remark |= self._jpeg.has_remark
            self.seconds = self._jpeg.seconds()
        elif self._jpeg:
            self.pixels()


def _named(error: Exception, name: str) -> Exception:
    """The same error with the file's name in its message, or else one of the nearest kind."""
    message = f"{name}: {error}"
    # It would end the user's loop in silence.
    if not isinstance(error, StopIteration):
        arguments, error.args = error.args, (message,)
        if name in str(error):
            return error
        error.args = arguments
    other = builtin_like(error)(message)
    other.__cause__ = error
    return other


def builtin_like(error: Exception) -> type[Exception]:
    """The nearest built-in kind that takes just a message."""
    kind: type[Any] = next(each for each in type(error).__mro__ if each.__module__ == "builtins")
    if issubclass(kind, UnicodeError):
        return UnicodeError
    return RuntimeError if kind is StopIteration or "Group" in kind.__name__ else kind


def _run_in_turn(steps: list[Any], inputs: Sequence[Any]) -> Any:
    if "torchvision" in sys.modules:
        from calotype._recording.values import run_in_turn

        return run_in_turn(steps, inputs)
    (value,) = inputs
    for step in steps:
        value = step(value)
    return value


class Finisher:
    """For one pass. `targets` are for a transform that moves them."""

    def __init__(
        self, setup: _core.LoaderSetup, images: _core.Images, steps: Steps, targets: Targets | None
    ) -> None:
        self._reader, self._images = _core.SampleReader(setup), images
        self._steps, self._targets = steps, targets
        self._stages: list[tuple[Part, _core.TransformList | None]] = []
        # Python steps in a row run together, so that ToTensor and Normalize become one write.
        for is_python, row in itertools.groupby(steps.tail, lambda part: bool(part.reason)):
            first, *others = row
            part = Part(first.first, [step for each in (first, *others) for step in each.steps], [])
            native = None if is_python else _core.TransformList(first.descriptions, first.first)
            self._stages.append((part, native))
        running = [step for part in steps.tail for step in part.steps]
        self._generators = Generators(running)
        self._swaps: Any = None
        if "torchvision" in sys.modules:
            from calotype._recording.in_place import SwapsInPlace

            self._swaps = SwapsInPlace(running)
        if not steps.head.makes_tensor:
            from calotype._recording.files import check_pillow

            check_pillow()

    def begin(self) -> None:
        """Call it in a worker, whose objects are its own."""
        if self._swaps:
            self._swaps.make()
        # With more threads, torch would sum in another order, and in a fork it may hang.
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)

    @contextlib.contextmanager
    def in_this_process(self) -> Iterator[None]:
        with self._generators.borrowed(), contextlib.ExitStack() as undo:
            if torch := sys.modules.get("torch"):
                undo.callback(torch.set_num_threads, torch.get_num_threads())
            if self._swaps:
                undo.callback(self._swaps.undo)
            self.begin()
            yield

    def foresee(self, positions: Iterable[int]) -> None:
        """make() must follow for each that the loader loads."""
        for position in positions:
            self._reader.foresee(position)

    def make(self, position: int, seed: int, draws: list[Any] | None = None) -> Made:
        """Raises Unreadable, or a step's error with the file's name. It seeds the generators."""
        drawn = len(draws or ())
        made = self._make_once(position, seed, draws)
        if self._generators.finds_more():
            del (draws or [])[drawn:]
            return self._make_once(position, seed, draws)
        return made

    def _make_once(self, position: int, seed: int, draws: list[Any] | None) -> Made:
        start, reading = time.perf_counter(), _Reading(self._reader, position, seed)
        try:
            sample = each_leaf(self._transformed(reading, position, seed, draws), Pixels.if_pil)
            reading.finish()
        except Exception as error:
            if reading.failure is None:
                raise _named(error, printable(self._images.path(position)))  # noqa: B904
        if reading.failure:
            raise Unreadable from reading.failure
        in_python = time.perf_counter() - start - sum(reading.seconds)
        return Made(sample, reading.has_remark, (*reading.seconds, in_python))

    def make_or_raise(self, position: int, seed: int, draws: list[Any] | None = None) -> Any:
        """The sample alone, for a file that is not to be skipped."""
        try:
            return self.make(position, seed, draws).sample
        except Unreadable as unreadable:
            raise unreadable.__cause__ or unreadable from None

    def _handed_on(self, result: Array, part: Part) -> Any:
        if part.makes_tensor:
            return self._steps.as_its_library_gives(result, part)
        return _recording_picture(result)

    def _transformed(
        self, reading: _Reading, position: int, seed: int, draws: list[Any] | None
    ) -> tuple[Any, Any]:
        head = self._steps.head
        value = self._handed_on(reading.pixels(), head) if head.steps else reading.picture()
        self._generators.seed(seed)
        if self._steps.moves_targets:
            if draws is not None:
                draws += [{} for _ in self._steps.all]
            return self._with_target(value, reading.mask, position)
        for part, native in self._stages:
            if native and is_pil(value) and value.mode in ("L", "RGB"):
                pixels = pixels_of(value)
                plan, drawn = native.plan(pixels.shape, seed)
                value = self._handed_on(plan.run(pixels).numpy(), part)
            else:
                value, drawn = _run_in_turn(part.steps, [value]), ""
            if draws is not None:
                draws += json.loads(drawn) if drawn else [{} for _ in part.steps]
        return value, None if reading.mask is None else reading.mask.astype(np.int64)

    def _with_target(self, image: Any, mask: Array | None, position: int) -> tuple[Any, Any]:
        if mask is None:
            assert self._targets is not None
            target = copy.deepcopy(self._targets[position])
            each_leaf(target, functools.partial(check_canvas, image.size))
            check_all_move(target)
        else:
            # torch is quickest on bytes, and does little with uint16.
            is_narrow = mask.dtype == np.uint8 and not self._steps.needs_wide_masks
            labels = mask if is_narrow else mask.astype(np.int32)
            target = sys.modules["torchvision.tv_tensors"].Mask(labels)
        image, target = _run_in_turn(self._steps.all, [image, target])
        return image, target if mask is None else target.numpy().astype(np.int64)

"""Subclasses of the libraries' steps that run the same code on other functions.

A method such as ColorJitter.forward draws its numbers, and calls F.adjust_hue. Its twin has the
same code, but globals in which that name is ours. So the library itself is never changed.
"""

import copyreg
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from types import FunctionType, ModuleType
from typing import Any

from PIL import Image

from calotype._members import names_in, reachable
from calotype._recording.functions import swaps_in
from calotype._recording.picture import PassesForBase
from calotype._recording.values import is_librarys, run_in_turn


class _SwappedModule:
    def __init__(self, module: ModuleType) -> None:
        vars(self).update(swaps_in(module), _module=module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)


def helpers_of(function: FunctionType) -> dict[str, FunctionType]:
    """The functions of its own module that it names."""
    named = {name: function.__globals__.get(name) for name in names_in(function.__code__)}
    return {
        name: value
        for name, value in named.items()
        if isinstance(value, FunctionType) and value.__globals__ is function.__globals__
    }


def swaps_named_by(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """Each swap, with the name of the global that holds its module."""
    names = names_in(function.__code__)
    for name in names:
        if isinstance(module := function.__globals__.get(name), ModuleType):
            yield from ((name, swap) for own, swap in swaps_in(module).items() if own in names)


@functools.cache
def _twin_of(function: FunctionType, with_helpers: bool = True) -> FunctionType:
    """The function itself, if nothing would change."""
    own = function.__globals__
    changes: dict[str, Any] = {
        name: _SwappedModule(own[name]) for name, _ in swaps_named_by(function)
    }
    for name, helper in helpers_of(function).items() if with_helpers else ():
        if (twin := _twin_of(helper, False)) is not helper:
            changes[name] = twin
    if not changes:
        return function
    twin = FunctionType(
        function.__code__, own | changes, None, function.__defaults__, function.__closure__
    )
    twin.__kwdefaults__ = function.__kwdefaults__
    return twin


class SwappedFunction:
    """A library's function that a transform holds. Unlike a twin, it pickles."""

    def __init__(self, function: FunctionType) -> None:
        self.original, self.__name__ = function, function.__name__
        swaps = swaps_in(sys.modules[function.__module__])
        self.swap = swaps.get(function.__name__)
        self.call = self.swap or _twin_of(function)

    @staticmethod
    def of(value: Any) -> Any:
        """The value itself, unless it is a library's function in which something is swapped."""
        if isinstance(value, FunctionType) and is_librarys(value) and value.__closure__ is None:
            return value if (swapped := SwappedFunction(value)).call is value else swapped
        return value

    def __call__(self, *args: Any, **options: Any) -> Any:
        return self.call(*args, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return SwappedFunction, (self.original,)


def is_library_step(value: Any) -> bool:
    if isinstance(value, FunctionType):
        return is_librarys(value)
    is_object = callable(value) and any(map(is_librarys, type(value).__mro__))
    return is_object or isinstance(value, SwappedFunction)


def holds_step(value: Any) -> bool:
    return any(map(is_library_step, reachable(value)))


@functools.cache
def library_methods(kind: type) -> dict[str, FunctionType]:
    found = {name: inspect.getattr_static(kind, name, None) for name in dir(kind)}
    return {
        name: method
        for name, method in found.items()
        if isinstance(method, FunctionType) and is_librarys(method) and name != "__init__"
    }


def _call_kernel_of(kind: Any) -> Callable[..., Any]:
    """v2 looks its kernel up by the function."""

    def call_kernel(self: Any, function: Any, inpt: Any, *args: Any, **options: Any) -> Any:
        original = getattr(function, "original", function)
        if original is not function and isinstance(inpt, Image.Image):
            return function(inpt, *args, **options)
        return kind._call_kernel(self, original, inpt, *args, **options)

    return call_kernel


def _compose_v1(self: Any, img: Any) -> Any:
    return run_in_turn(list(self.transforms), (img,))


def _compose_v2(self: Any, *inputs: Any) -> Any:
    return run_in_turn(list(self.transforms), inputs)


def composes(kind: type) -> dict[str, Callable[..., Any]]:
    """Our loop, for a class that has torchvision's."""
    loops: dict[str, Callable[..., Any]] = {"__call__": _compose_v1, "forward": _compose_v2}
    return {
        name: loop
        for name, loop in loops.items()
        if (own := library_methods(kind).get(name)) and own.__qualname__ == f"Compose.{name}"
    }


def blank(kind: type, shown_by: Callable[[Any], str] | None) -> Any:
    """An object of the swapped class, with no attributes yet."""
    return object.__new__(swapped_class(kind, shown_by))


def original_class(kind: type) -> type:
    original: type = vars(kind).get("_unswapped", kind)
    return original


class _Unregistered:
    """Keeps a subclass out of a registry that its base may have."""

    def __init_subclass__(cls) -> None:
        pass


@functools.cache
def swapped_class(kind: Any, shown_by: Callable[[Any], str] | None) -> Any:
    twins = {name: (_twin_of(each), each) for name, each in library_methods(kind).items()}
    members: dict[str, Any] = {
        name: twin for name, (twin, each) in twins.items() if twin is not each
    }
    if members and hasattr(kind, "_call_kernel"):
        members["_call_kernel"] = _call_kernel_of(kind)
    members |= composes(kind)
    if shown_by:
        members["__repr__"] = shown_by
    if not members:
        return kind

    def reduce(self: Any, _protocol: int) -> Any:
        """pickle could not find this class by its name."""
        make, args, *rest = kind.__reduce_ex__(self, 2)
        if make is copyreg.__newobj__:  # type: ignore[attr-defined]
            return blank, (kind, shown_by), *rest
        return kind if make is type(self) else make, args, *rest

    names = {"__module__": kind.__module__, "__qualname__": kind.__qualname__}
    members |= names | {"__reduce_ex__": reduce, "_unswapped": kind}
    meta: Any = type("Meta", (PassesForBase, type(kind)), {})
    return type.__new__(meta, kind.__name__, (_Unregistered, kind), members)

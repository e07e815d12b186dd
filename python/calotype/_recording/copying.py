"""Copies a transform, and swaps the libraries' steps in the copy."""

import contextlib
import copy
import functools
from collections import OrderedDict
from collections.abc import Callable
from types import BuiltinMethodType, CellType, FunctionType, MethodType
from typing import Any

from calotype._members import is_proxy, members_of, slots_of, variables_of
from calotype._recording.classes import SwappedFunction, blank, original_class
from calotype._recording.ownership import is_plain_object, shared_parts
from calotype._recording.report import report_on
from calotype._recording.values import is_librarys


class _Copier:
    def __init__(self, transform: Any) -> None:
        self._copies: dict[int, Any] = {id(each): each for each in shared_parts(transform)}
        self._entered: set[int] = set()

    def __call__(self, value: Any, is_only_called: bool = False) -> Any:
        """A user's own code may do more with a library's function, such as compare it."""
        if is_proxy(value):
            return value
        if isinstance(value, FunctionType) and is_librarys(value):
            return SwappedFunction.of(value) if is_only_called else value
        if id(value) not in self._copies:
            self._copies[id(value)] = self._made_of(value, is_only_called)
        return self._copies[id(value)]

    def _made_of(self, value: Any, is_only_called: bool) -> Any:
        member = functools.partial(self, is_only_called=is_only_called)
        if type(value) in (list, dict, OrderedDict):
            twin = self._copies[id(value)] = type(value)()
            if isinstance(twin, list):
                twin += map(member, value)
            else:
                twin.update({self(key): member(each) for key, each in value.items()})
            return twin
        if type(value) is tuple:
            return tuple(map(member, value))
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, MethodType):
            return MethodType(value.__func__, self(value.__self__))
        if isinstance(value, BuiltinMethodType) and value.__self__ is not None:
            return getattr(self(value.__self__), value.__name__)
        if type(value) is functools.partial:
            function = self(value.func, is_only_called=True)
            return functools.partial(function, *self(value.args), **self(value.keywords))
        if is_plain_object(value):
            return self.instance(value)
        if id(value) not in self._entered:
            # deepcopy takes the copies that are known already.
            self._entered.add(id(value))
            for each in members_of(value):
                self(each)
        return self._deep_copy(value)

    def _deep_copy(self, value: Any) -> Any:
        known = len(self._copies)
        try:
            return copy.deepcopy(value, self._copies)
        except Exception:
            # Such as a lock or an open file, which the copy shares.
            for half_made in list(self._copies)[known:]:
                del self._copies[half_made]
            return value

    def instance(self, value: Any, shown_by: Callable[[Any], str] | None = None) -> Any:
        twin = self._copies[id(value)] = blank(original_class(type(value)), shown_by)
        is_only_called = is_librarys(type(value))
        for name, member in variables_of(value).items():
            vars(twin)[name] = self(member, is_only_called)
        for name, member in slots_of(value).items():
            object.__setattr__(twin, name, self(member, is_only_called))
        return twin

    def _function(self, function: FunctionType) -> Any:
        # pickle finds such a function by its name.
        if "<" not in function.__qualname__ and function.__closure__ is None:
            return function
        originals = function.__closure__ or ()
        fresh = {id(cell): cell for cell in originals if id(cell) not in self._copies}
        self._copies |= {key: CellType() for key in fresh}
        cells = tuple(self._copies[id(cell)] for cell in originals)
        twin = FunctionType(function.__code__, function.__globals__, None, None, cells)
        self._copies[id(function)] = functools.update_wrapper(twin, function)
        twin.__defaults__ = self(function.__defaults__)
        twin.__kwdefaults__ = self(function.__kwdefaults__)
        for key, cell in fresh.items():
            with contextlib.suppress(ValueError):
                self._copies[key].cell_contents = self(cell.cell_contents)
        return twin


class NativeFunction:
    """Gives a function, or an object that cannot change its class, a way to print its steps."""

    __wrapped__: Any

    def __init__(self, function: Callable[..., Any]) -> None:
        vars(self)["__wrapped__"] = function

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        return self.__wrapped__(*args, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.__wrapped__, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.__wrapped__, name, value)

    def __repr__(self) -> str:
        return report_on(self.__wrapped__)


def native_copy(transform: Any) -> Any:
    if not callable(transform) or isinstance(transform, type):
        raise TypeError(f"a transform must be a callable object, but {transform!r} is not")
    if isinstance(transform, NativeFunction):
        transform = transform.__wrapped__
    if is_plain_object(transform) and not isinstance(transform, SwappedFunction):
        return _Copier(transform).instance(transform, report_on)
    return NativeFunction(_Copier(transform)(transform, is_only_called=True))

"""Looks into the objects that a user's transform is made of."""

import copyreg
import functools
import gc
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from types import (
    BuiltinMethodType,
    CodeType,
    FrameType,
    FunctionType,
    MethodType,
    ModuleType,
)
from typing import Any

CONTAINERS = (list, tuple, dict, set, frozenset)
_MOST_MEMBERS = 10_000
_MISSING = object()


def is_bulk(value: Any) -> bool:
    """Such as a list of samples, which would take long to look through."""
    return isinstance(value, CONTAINERS) and len(value) > _MOST_MEMBERS


def _attribute(value: Any, name: str) -> Any:
    """Without the object's own __getattr__, which may do anything."""
    try:
        return object.__getattribute__(value, name)
    except AttributeError:
        return _MISSING


def is_proxy(value: Any) -> bool:
    """Even isinstance() may fail on one."""
    try:
        return value.__class__ is not type(value)
    except Exception:
        return True


def variables_of(value: Any) -> dict[str, Any]:
    return own if isinstance(own := _attribute(value, "__dict__"), dict) else {}


def slots_of(value: Any) -> dict[str, Any]:
    names = copyreg._slotnames(type(value))  # type: ignore[attr-defined]
    return {name: each for name in names if (each := _attribute(value, name)) is not _MISSING}


def members_of(value: Any) -> Iterator[Any]:
    if is_bulk(value) or isinstance(value, type | ModuleType):
        return
    if isinstance(value, CONTAINERS):
        yield from value.values() if isinstance(value, dict) else value
    elif isinstance(value, FunctionType):
        yield from (*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values())
        for cell in value.__closure__ or ():
            yield from gc.get_referents(cell)
    elif isinstance(value, MethodType | BuiltinMethodType):
        yield value.__self__
    elif isinstance(value, functools.partial):
        yield from (value.func, *value.args, *value.keywords.values())
    else:
        yield from variables_of(value).values()
        yield from slots_of(value).values()


def reachable(root: Any, members: Callable[[Any], Iterable[Any]] = members_of) -> Iterator[Any]:
    """Each object but the proxies once, in an order that is the same in every process."""
    waiting, seen = [root], dict[int, Any]()
    while waiting:
        if id(each := waiting.pop()) not in seen and not is_proxy(each):
            seen[id(each)] = each
            yield each
            waiting += members(each)


def names_in(code: CodeType) -> set[str]:
    inner = (names_in(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)


def _referents(value: Any) -> list[Any]:
    """One for each reference that it counts, short of modules and their variables."""
    if isinstance(value, FunctionType):
        return [value.__closure__, value.__defaults__, value.__kwdefaults__]
    if is_bulk(value) or isinstance(value, type | ModuleType | FrameType):
        return []
    return gc.get_referents(value)


class References:
    """The objects within a root by their ids, and who holds which."""

    def __init__(self, root: Any) -> None:
        self.objects = {id(each): each for each in reachable(root, _referents)}
        self.held_by = {key: list(map(id, _referents(self.objects[key]))) for key in self.objects}

    def held_elsewhere(self) -> set[int]:
        """Those that have more references than the root accounts for, as the collector tells."""
        within = Counter(key for keys in self.held_by.values() for key in keys)
        alone = {0: object()}
        own = sys.getrefcount(alone[0])
        return {
            key for key in self.objects if sys.getrefcount(self.objects[key]) > own + within[key]
        }

"""Which of a transform's objects its copy shares.

A program may reseed a generator, or change a config, that it has given to the transform. A copy of
that object would stand still, and every worker and epoch would draw alike.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from types import CellType
from typing import Any

import numpy as np

from calotype._members import CONTAINERS, References, is_bulk
from calotype._recording.classes import SwappedFunction, is_library_step
from calotype._training.collating import is_tensor


def _is_always_shared(value: Any) -> bool:
    """Other processes may write into these, or two objects would close one file."""
    is_managed = any(base.__module__.startswith("multiprocessing.") for base in type(value).__mro__)
    is_large = is_bulk(value) or is_tensor(value) or isinstance(value, np.ndarray)
    has_finaliser = hasattr(type(value), "__del__")
    return is_managed or is_large or has_finaliser or isinstance(value, SwappedFunction)


def _spread(keys: Iterable[int], onward: Callable[[int], list[int]], stops: set[int]) -> set[int]:
    reached, waiting = set[int](), list(keys)
    while waiting:
        if (key := waiting.pop()) not in reached and key not in stops:
            reached.add(key)
            waiting += onward(key)
    return reached


def shared_parts(transform: Any) -> list[Any]:
    """What the program holds too, unless it is a step, or a list or the like on the way to one."""
    references = References(transform)
    elsewhere, objects = references.held_elsewhere(), references.objects
    roots = {id(transform), id(getattr(transform, "__self__", transform))}
    always = {key for key, each in objects.items() if _is_always_shared(each)}
    data = {
        key
        for key in elsewhere
        if not callable(objects[key]) and not isinstance(objects[key], (*CONTAINERS, CellType))
    }
    holders_of = defaultdict(list)
    for holder, keys in references.held_by.items():
        for key in keys:
            holders_of[key].append(holder)
    steps = {key for key, each in objects.items() if is_library_step(each)}
    copied = roots | _spread(steps, holders_of.__getitem__, roots | data)
    copied |= {key for key, each in objects.items() if callable(each) and is_plain_object(each)}
    shared = _spread(elsewhere, lambda key: references.held_by.get(key, []), copied)
    return [objects[key] for key in shared | always if key in objects]


def is_plain_object(value: Any) -> bool:
    """Whether its attributes are all that there is to it."""
    kind: Any = type(value)
    is_simple = kind.__new__ is object.__new__ and not hasattr(kind, "__del__")
    return is_simple and (kind.__dictoffset__ != 0 or hasattr(kind, "__slots__"))

"""Seeds the random generators that a user's Python code draws from."""

import contextlib
import gc
import inspect
import pickle
import random
import sys
import time
from collections.abc import Iterator, Sequence
from types import FunctionType, GeneratorType, MethodType, ModuleType
from typing import Any

import numpy as np

from calotype._members import members_of, names_in, reachable

# Their code draws only from the global generators, or for its own ends.
_KNOWN = sys.stdlib_module_names | {"calotype", "numpy", "PIL", "timm", "torch", "torchvision"}
_MOST_SHARE_FOR_LOOKING = 0.005
_GOLDEN_RATIO = 0x9E3779B97F4A7C15


def _is_users(module: Any) -> bool:
    return module == "__main__" or str(module).partition(".")[0] not in _KNOWN


def _members_and_globals(value: Any) -> Iterator[Any]:
    if type(value) in (str, int, float, bool):
        return
    yield from members_of(value)
    if isinstance(value, MethodType | staticmethod | classmethod):
        yield value.__func__
    elif isinstance(value, FunctionType) and _is_users(value.__module__):
        names = sorted(names_in(value.__code__))
        for named in map(value.__globals__.get, names):
            is_module = isinstance(named, ModuleType) and _is_users(named.__name__)
            yield from map(vars(named).get, names) if is_module else (named,)
    elif isinstance(value, type):
        yield from value.__bases__
        yield from vars(value).values() if _is_users(value.__module__) else ()
    elif isinstance(value, property):
        yield value.fget
    elif isinstance(value, GeneratorType):
        yield from inspect.getgeneratorlocals(value).values()
    elif hasattr(type(value), "cache_info"):
        yield from gc.get_referents(value)
    else:
        yield type(value)


def _state_of(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    return generator.getstate() if isinstance(generator, random.Random) else generator.get_state()


def _restore(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    else:
        (generator.setstate if isinstance(generator, random.Random) else generator.set_state)(state)


def _seed(generator: Any, seed: int) -> None:
    if isinstance(generator, random.Random):
        generator.seed(seed)
    elif isinstance(generator, np.random.Generator):
        _restore(generator, type(generator.bit_generator)(seed).state)
    elif not isinstance(generator, np.random.RandomState):
        generator.manual_seed(seed)
    elif isinstance(bits := generator._bit_generator, np.random.MT19937):
        generator.seed(seed % 2**32)
    else:
        _restore(generator, type(bits)(seed).state)


def _is_generator(value: Any) -> bool:
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Generator):
        return bool(value.device.type == "cpu")
    kinds = random.Random | np.random.Generator | np.random.RandomState
    return isinstance(value, kinds) and not isinstance(value, random.SystemRandom)


class Generators:
    """The global ones, and the steps' own, whose copies would draw alike in each worker."""

    def __init__(self, steps: Sequence[Any] = ()) -> None:
        shared: list[Any] = [random.random.__self__, np.random.rand.__self__]  # type: ignore[attr-defined]
        if torch := sys.modules.get("torch"):
            shared.append(torch.default_generator)
        self._branches = [(each, 0) for each in shared]
        self._steps, self._next_look = steps, 0.0
        self._find()

    def _find(self) -> bool:
        known = {id(each) for each, _ in self._branches}
        last = max(number for _, number in self._branches)
        # Generators that the user has put in step stay in step.
        numbers: dict[bytes, int] = {}
        for each in filter(_is_generator, reachable(self._steps, _members_and_globals)):
            if id(each) not in known:
                state = _state_of(each)
                key = pickle.dumps(state.tolist() if hasattr(state, "tolist") else state)
                self._branches.append((each, numbers.setdefault(key, last + len(numbers) + 1)))
        return bool(numbers)

    def finds_more(self) -> bool:
        """Call it after each sample: a step may make its generator when it is first used."""
        if (start := time.process_time()) < self._next_look:
            return False
        has_found = self._find()
        self._next_look = start + (time.process_time() - start) / _MOST_SHARE_FOR_LOOKING
        return has_found

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[None]:
        """Puts their states back afterwards, so that seeding them disturbs no one."""
        states = [(each, _state_of(each)) for each, _ in self._branches]
        try:
            yield
        finally:
            for each, state in states:
                _restore(each, state)

    def seed(self, seed: int) -> None:
        for each, number in self._branches:
            _seed(each, (seed + number * _GOLDEN_RATIO) % 2**64)

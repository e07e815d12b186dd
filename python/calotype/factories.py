"""Makes tensors, as PyTorch's functions of these names do. The default type is float32."""

import copyreg
import operator
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from calotype import _core
from calotype._arrays import sizes, to_numpy
from calotype._core import Tensor

Shape = int | Sequence[int]


def _seed(seed: int | None) -> int:
    return int.from_bytes(os.urandom(8), "little") if seed is None else operator.index(seed) % 2**64


def _as_for(like: Any, dtype: Any, device: Any) -> tuple[tuple[int, ...], dict[str, Any]]:
    like = as_tensor(like)
    dtype = like.dtype if dtype is None else dtype
    return like.shape, {"dtype": dtype, "device": like.device if device is None else device}


def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Tensor:
    """Shares the memory of an array if it can, and else copies."""
    if type(data) in (list, tuple, float, int):
        if dtype is not None:
            data = np.array(data, empty(0, dtype=dtype).dtype)
        elif (data := np.array(data)).dtype == np.float64:
            dtype = np.float32
    return _core.view(data).to(dtype=dtype, device=device)


def tensor(data: Any, dtype: Any = None, device: Any = None) -> Tensor:
    """Copies an array, a number or nested lists. Python's floats become float32."""
    return as_tensor(data, dtype, device).clone()


def from_numpy(array: np.ndarray[Any, Any]) -> Tensor:
    """A tensor on the array's memory."""
    if not isinstance(array, np.ndarray):
        raise TypeError(f"expected a NumPy array, not {type(array).__name__}")
    if not (array.flags.aligned and array.dtype.isnative):
        raise ValueError("an unaligned or byte-swapped array cannot be shared; tensor() copies it")
    return _core.view(array)


def from_dlpack(array: Any) -> Tensor:
    """A tensor on the memory of another library's, on the CPU or on CUDA."""
    if not hasattr(array, "__dlpack__"):
        raise TypeError(f"{type(array).__name__} has no __dlpack__")
    return from_numpy(array) if isinstance(array, np.ndarray) else _core.view(array)


def empty(*shape: Shape, dtype: Any = None, device: Any = None) -> Tensor:
    """New memory, not cleared."""
    return _core.empty(sizes(shape), _core.options(dtype, device))


def full(shape: Shape, value: float, *, dtype: Any = None, device: Any = None) -> Tensor:
    """Filled with one value."""
    return _core.full(sizes((shape,)), value, _core.options(dtype, device))


def zeros(*shape: Shape, dtype: Any = None, device: Any = None) -> Tensor:
    """Filled with 0."""
    return full(sizes(shape), 0.0, dtype=dtype, device=device)


def ones(*shape: Shape, dtype: Any = None, device: Any = None) -> Tensor:
    """Filled with 1."""
    return full(sizes(shape), 1.0, dtype=dtype, device=device)


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: Any = None,
    device: Any = None,
) -> Tensor:
    """As range(), and by default int64 unless one of the three is a float."""
    start, stop = (0, start) if stop is None else (start, stop)
    return _core.arange(start, stop, step, _core.options(dtype, device))


def rand(*shape: Shape, seed: int | None = None, dtype: Any = None, device: Any = None) -> Tensor:
    """Uniform in [0, 1). A seed gives the same numbers on every device."""
    return _core.rand(sizes(shape), _seed(seed), _core.options(dtype, device))


def randn(*shape: Shape, seed: int | None = None, dtype: Any = None, device: Any = None) -> Tensor:
    """Normal, with mean 0 and deviation 1."""
    return _core.randn(sizes(shape), _seed(seed), _core.options(dtype, device))


def randint(
    low: int,
    high: Shape,
    shape: Shape | None = None,
    *,
    seed: int | None = None,
    dtype: Any = None,
    device: Any = None,
) -> Tensor:
    """Uniform in [low, high), by default as int64. randint(high, shape) starts from 0."""
    bounds: Any = (0, low) if shape is None else (low, high)
    shape = high if shape is None else shape
    return _core.randint(
        bounds[0], bounds[1], sizes((shape,)), _seed(seed), _core.options(dtype, device)
    )


def empty_like(like: Any, *, dtype: Any = None, device: Any = None) -> Tensor:
    """With the shape of `like`, and by default its type and device."""
    return _core.empty_like(as_tensor(like), _core.options(dtype, device))


def full_like(like: Any, value: float, *, dtype: Any = None, device: Any = None) -> Tensor:
    """As empty_like(), filled with one value."""
    return empty_like(like, dtype=dtype, device=device).fill_(value)


def zeros_like(like: Any, *, dtype: Any = None, device: Any = None) -> Tensor:
    """As empty_like(), filled with 0."""
    return full_like(like, 0, dtype=dtype, device=device)


def ones_like(like: Any, *, dtype: Any = None, device: Any = None) -> Tensor:
    """As empty_like(), filled with 1."""
    return full_like(like, 1, dtype=dtype, device=device)


def rand_like(
    like: Any, *, seed: int | None = None, dtype: Any = None, device: Any = None
) -> Tensor:
    """As rand(), with the shape of `like`, and by default its type and device."""
    shape, options = _as_for(like, dtype, device)
    return rand(shape, seed=seed, **options)


def randn_like(
    like: Any, *, seed: int | None = None, dtype: Any = None, device: Any = None
) -> Tensor:
    """As randn(), with the shape of `like`, and by default its type and device."""
    shape, options = _as_for(like, dtype, device)
    return randn(shape, seed=seed, **options)


def randint_like(
    like: Any,
    low: int,
    high: int,
    *,
    seed: int | None = None,
    dtype: Any = None,
    device: Any = None,
) -> Tensor:
    """As randint(), with the shape of `like`, and by default its type and device."""
    shape, options = _as_for(like, dtype, device)
    return randint(low, high, shape, seed=seed, **options)


def _reduce(given: Tensor) -> tuple[Any, ...]:
    # Stored pickles name this module's tensor(), so it must stay here.
    return tensor, (to_numpy(given.cpu()), None, given.device)


copyreg.pickle(Tensor, _reduce)

"""What the extension needs to know of NumPy, PyTorch and Python's own conventions."""

import operator
import sys
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from calotype import _core
from calotype.errors import IndexTypeError, exception_for, warn  # noqa: F401

Array = NDArray[Any]
_SHORT_NAMES = ("u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64", "f16", "f32", "f64")
_DLPACK_CPU = 1

numpy_dtype = np.dtype


def dtype_name(dtype: Any) -> str:
    """Of a NumPy or torch type, or of a name. As on the command line, "u8" is a byte."""
    if isinstance(dtype, str) and dtype in _SHORT_NAMES:
        return dtype
    if type(dtype).__module__ == "torch":
        return str(dtype).removeprefix("torch.")
    return str(np.dtype(dtype).name)


def plain_number(number: Any) -> bool | int | float:
    number = number.item() if hasattr(number, "item") else number
    if isinstance(number, int):
        if not -(2**63) <= number < 2**64:
            raise OverflowError(f"{number} does not fit 64 bits")
        return number
    if not hasattr(number, "__float__"):
        raise TypeError(f"expected a number, not {type(number).__name__}")
    return float(number)


def sizes(given: tuple[Any, ...]) -> Any:
    """Of `f(2, 3)` or `f((2, 3))`."""
    return given[0] if len(given) == 1 and np.ndim(given[0]) == 1 else given


def _as_array(like: Any) -> Array:
    masked = sys.modules.get("numpy.ma")
    if masked and masked.is_masked(like):
        raise TypeError("a masked array would lose its mask; call .filled() first")
    array = np.asarray(memoryview(like) if isinstance(like, bytes) else like)
    if array.dtype.kind not in "biuf" or array.itemsize > 8:
        what = array.dtype if isinstance(like, np.ndarray | list) else type(like).__name__
        raise TypeError(f"expected an array of bools, integers or floats up to 64 bits, not {what}")
    return array


def viewable(like: Any) -> Array:
    """Aligned and in this machine's byte order, which takes a copy only if it was not."""
    array = _as_array(like)
    if array.dtype.isnative and array.flags.aligned and array.size > 0:
        return array
    return array.astype(array.dtype.newbyteorder("="))


def writable(out: Any) -> Array:
    """A view of `out`, or a stand-in for after_writing() to copy from."""
    try:
        array = _as_array(out if isinstance(out, np.ndarray) else memoryview(out))
    except TypeError as error:
        raise TypeError(f"out must be an array of numbers: {error}") from None
    if not array.flags.writeable:
        raise ValueError("out is read-only")
    return viewable(array)


def after_writing(out: Any, stand_in: Array | None) -> None:
    if stand_in is not None:
        if not np.may_share_memory(out, stand_in):
            np.asarray(out)[...] = stand_in
    elif is_torch(out) and not out.is_inference():
        # Autograd would otherwise use the old values' graph with the new values.
        sys.modules["torch"].autograd.graph.increment_version(out)


def refuse_indices(dtype: str) -> NoReturn:
    raise IndexTypeError(f"gather: indices must be integers, not {dtype}")


def is_torch(array: Any) -> bool:
    return isinstance(array, getattr(sys.modules.get("torch"), "Tensor", ()))


def torch_stream(tensor: Any) -> tuple[int, int] | None:
    if not tensor.is_cuda:
        return None
    return tensor.device.index, sys.modules["torch"].cuda.current_stream(tensor.device).cuda_stream


def dlpack_device_of(producer: Any) -> tuple[int, int]:
    # PyTorch would ask CUDA whether the memory is pinned, which fails in a forked worker.
    if is_torch(producer) and producer.device.type == "cpu":
        return _DLPACK_CPU, 0
    kind, index = producer.__dlpack_device__()
    return int(kind), int(index)


def capsule_of(producer: Any, stream: int | None) -> Any:
    def ask() -> Any:
        try:
            return producer.__dlpack__(stream=stream, max_version=(1, 0))
        except TypeError:
            return producer.__dlpack__() if stream is None else producer.__dlpack__(stream=stream)

    if not is_torch(producer):
        return ask()
    if producer.requires_grad:
        raise ValueError("Calotype computes no gradients; call .detach() first")
    if producer.is_neg():
        raise ValueError("DLPack would lose this view's sign; call .resolve_neg() first")
    if stream is None:
        return ask()
    with sys.modules["torch"].cuda.device(producer.device):
        return ask()


def new_torch_tensor(lead: Any, shape: list[int] | None, dtype: str) -> Any:
    """On `lead`'s device. Without a shape, it has the shape and the order in memory of `lead`."""
    torch = sys.modules["torch"]
    if shape is None and not lead.is_contiguous():
        return torch.empty_like(lead)
    sides = lead.shape if shape is None else shape
    return torch.empty(sides, dtype=getattr(torch, dtype), device=lead.device)


def like(lead: Any, result: _core.Tensor) -> Any:
    """`result` as an array of `lead`'s library."""
    if isinstance(lead, np.ndarray) or not hasattr(lead, "__dlpack__"):
        return np.asarray(result) if result.ndim else np.asarray(result)[()]
    if is_torch(lead):
        library = sys.modules["torch"]
    elif hasattr(lead, "__array_namespace__"):
        library = lead.__array_namespace__()
    else:
        library = sys.modules[type(lead).__module__.partition(".")[0]]
    convert = getattr(library, "from_dlpack", None)
    return convert(result) if convert else result


def basic_key(key: Any, ndim: int) -> list[int | slice | None] | None:
    """With `...` spelled out. None if the key has an array."""
    items: list[Any] = []
    for item in key if isinstance(key, tuple) else (key,):
        if item is None or item is ... or isinstance(item, slice):
            items.append(item)
        elif isinstance(item, int | np.integer) and not isinstance(item, bool):
            items.append(operator.index(item))
        else:
            return None
    rest = ndim - sum(item is not None and item is not ... for item in items)
    if rest < 0:
        raise IndexError(f"too many indices for a tensor of {ndim} dimensions")
    if items.count(...) > 1:
        raise IndexError("an index may have only one ...")
    if ... in items:
        at = items.index(...)
        items[at : at + 1] = [slice(None)] * rest
    return items


def gather_at(tensor: _core.Tensor, key: Any) -> Any:
    items = key if isinstance(key, tuple) else (key,)
    if len(items) > 2 or any(i is None or i is ... or isinstance(i, slice) for i in items):
        raise IndexError("arrays can index the first one or two dimensions, and without slices")
    return _core.gather(tensor, *items)


def type_and_device(*given: Any, dtype: Any = None, device: Any = None) -> tuple[Any, Any]:
    """The arguments of Tensor.to()."""
    for item in given:
        if isinstance(item, _core.Tensor) or is_torch(item):
            dtype, device = item.dtype, item.device
        elif type(item).__name__ == "device" or (
            isinstance(item, str) and item.partition(":")[0] in ("cpu", "cuda", "opencl")
        ):
            device = item
        else:
            dtype = item
    return dtype, device


def to_numpy(tensor: Any) -> Array:
    if tensor.device != "cpu":
        raise TypeError(f"the tensor is on {tensor.device}; call .cpu() first")
    return np.asarray(memoryview(tensor))


def to_array(tensor: _core.Tensor, dtype: Any = None, copy: bool | None = None) -> Array:
    array = to_numpy(tensor)
    return np.array(array, dtype) if copy else np.asarray(array, dtype)


def to_list(tensor: _core.Tensor) -> Any:
    return to_numpy(tensor.cpu()).tolist()


def to_item(tensor: _core.Tensor) -> Any:
    if tensor.numel() != 1:
        raise ValueError(f"expected one element, but the shape is {tensor.shape}")
    return to_numpy(tensor.cpu()).item()


def to_index(tensor: _core.Tensor) -> int:
    if tensor.ndim > 0 or tensor.dtype.kind not in "iu":
        raise TypeError("only an integer tensor without dimensions is an index")
    return int(to_item(tensor))


def rows_of(tensor: _core.Tensor) -> Iterator[_core.Tensor]:
    return (tensor[row] for row in range(len(tensor)))


def equal(tensor: _core.Tensor, other: Any) -> _core.Tensor:
    """NumPy compares, on the CPU."""
    other = other.cpu() if isinstance(other, _core.Tensor) or is_torch(other) else other
    return _core.view(np.equal(to_numpy(tensor.cpu()), other))


def unequal(tensor: _core.Tensor, other: Any) -> _core.Tensor:
    return _core.view(~to_numpy(equal(tensor, other)))


def contains(tensor: _core.Tensor, value: Any) -> bool:
    return bool(to_numpy(equal(tensor, value)).any())


# The extension calls the functions above by name.
_core.set_helpers(sys.modules[__name__])

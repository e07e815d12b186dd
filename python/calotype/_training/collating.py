"""Puts batches into the form that a training loop takes."""

import numbers
import operator
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from calotype import _core
from calotype._training.pictures import Pixels, from_pil, is_pil

_REMEDIES = {
    "images": "Add RandomResizedCrop, Resize((height, width)), or Resize and then CenterCrop, or "
    "give a collate_fn",
    "targets": "Give a collate_fn",
}


def is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def is_torch(value: Any) -> bool:
    """Whether it is a torch tensor, or holds one."""
    if isinstance(value, list | tuple | dict):
        return any(map(is_torch, value.values() if isinstance(value, dict) else value))
    return is_tensor(value)


def _form_of(sample: Any) -> tuple[str, Any]:
    """Samples of one form can be stacked."""
    if isinstance(sample, str | bytes):
        return "is an object", None
    if isinstance(sample, numbers.Number | np.bool_):
        return "has the shape", ()
    if hasattr(sample, "__array__") and hasattr(sample, "shape"):
        return "has the shape", tuple(sample.shape)
    if isinstance(sample, Mapping):
        return "has the keys", sorted(sample, key=str)
    if isinstance(sample, list | tuple):
        return "has the length", len(sample)
    return "is an object", None


class Stacks:
    """Arrays that samples are the rows of already."""

    def __init__(self) -> None:
        self._by_first_row: dict[int, tuple[Sequence[Any], Any]] = {}

    def add(self, rows: Sequence[Any], whole: Any) -> None:
        self._by_first_row[id(rows[0])] = rows, whole

    def of(self, samples: Sequence[Any]) -> Any:
        rows, whole = self._by_first_row.get(id(samples[0]), ((), None))
        return (
            whole if len(rows) == len(samples) and all(map(operator.is_, rows, samples)) else None
        )


def stack(
    samples: Sequence[Any], names: Callable[[], list[str]], what: str, stacks: Stacks | None = None
) -> Any:
    """As torch collates: numbers and arrays are stacked, and containers member by member.

    Texts and all other objects come as a list.
    """
    if all(type(sample) is str for sample in samples):
        return list(samples)
    samples = [sample.array if type(sample) is Pixels else sample for sample in samples]
    if stacks and (whole := stacks.of(samples)) is not None:
        return whole
    samples = [from_pil(sample) if is_pil(sample) else sample for sample in samples]
    forms = list(map(_form_of, samples))
    if (odd := next((k for k, form in enumerate(forms) if form != forms[0]), None)) is not None:
        first, other = (
            f"{names()[k]} "
            + (f"has a {type(samples[k]).__name__}" if size is None else f"{kind} {size}")
            for k, (kind, size) in ((0, forms[0]), (odd, forms[odd]))
        )
        raise ValueError(
            f"the {what} of a batch must end up in one size, but {first}, and {other}. "
            + _REMEDIES[what]
        )
    sample = samples[0]
    if forms[0][1] is None:
        return samples
    if isinstance(sample, Mapping):
        return {key: stack([each[key] for each in samples], names, what, stacks) for key in sample}
    if isinstance(sample, list | tuple):
        members = [stack(each, names, what, stacks) for each in zip(*samples, strict=True)]
        return sample._make(members) if hasattr(sample, "_make") else members
    return _stack_tensors(samples) if is_torch(sample) else np.array(samples)


def _stack_tensors(tensors: list[Any]) -> Any:
    torch = sys.modules["torch"]
    first = tensors[0]
    if first.dtype not in (torch.float32, torch.uint8) or not first.is_cpu or first.requires_grad:
        return torch.stack(tensors)
    # NumPy asks for huge pages, and torch's threads would compete with the loader's.
    return torch.from_numpy(np.array([each.numpy() for each in tensors]))


def each_leaf(value: Any, change: Callable[[Any], Any]) -> Any:
    if type(value) is dict:
        return {key: each_leaf(member, change) for key, member in value.items()}
    if isinstance(value, list | tuple) and value and not isinstance(value[0], str):
        members = [each_leaf(member, change) for member in value]
        return getattr(value, "_make", type(value))(members)
    return change(value)


def _holds_numbers(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biufc"


def as_torch(batch: Any) -> Any:
    """With torch tensors in place of its arrays."""
    if _holds_numbers(batch):
        return sys.modules["torch"].from_numpy(batch)
    return each_leaf(batch, lambda value: as_torch(value) if _holds_numbers(value) else value)


def _named_device(device: Any) -> str:
    """A number is a CUDA device's, and a GPU without a number is the current one."""
    if hasattr(device, "__index__"):
        return f"cuda:{operator.index(device)}"
    if str(device) not in ("cuda", "opencl"):
        return str(device)
    torch = sys.modules.get("torch")
    if str(device) == "cuda" and not _core.gpu() and torch and torch.cuda.is_initialized():
        return f"cuda:{torch.cuda.current_device()}"
    return f"{device}:{_core.gpu()}"


def to_device(batch: Any, device: Any) -> Any:
    """On a GPU, ct.Tensor stands in for NumPy's arrays."""

    def moved(value: Any) -> Any:
        if _holds_numbers(value):
            return value if str(device) == "cpu" else _core.view(value).to(_named_device(device))
        if not hasattr(value, "to"):
            return value
        if hasattr(value, "pin_memory") and sys.modules["torch"].device(device).type == "cuda":
            # torch keeps the pinned memory until the copy on the caller's stream is done.
            return (value if value.is_cuda else value.pin_memory()).to(device, non_blocking=True)
        return value.to(device)

    return each_leaf(batch, moved)

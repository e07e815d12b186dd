"""Puts batches into the form that a training loop takes."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from calotype import _core
from calotype._training.pictures import from_pil, is_pil


def is_torch(value: Any) -> bool:
    """Whether it is a torch tensor, or holds one."""
    if isinstance(value, list | tuple | dict):
        return any(map(is_torch, value.values() if isinstance(value, dict) else value))
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def stack(samples: Sequence[Any], names: Sequence[str]) -> Any:
    """Stacks the results of Python steps. Tuples, lists and dicts are stacked member by member."""
    first = samples[0]
    if isinstance(first, str):
        return list(samples)
    if isinstance(first, dict):
        return {key: stack([sample[key] for sample in samples], names) for key in first}
    if isinstance(first, list | tuple):
        return [stack(members, names) for members in zip(*samples, strict=True)]
    samples = [from_pil(sample) if is_pil(sample) else sample for sample in samples]
    shapes = [tuple(np.shape(sample)) for sample in samples]
    for name, shape in zip(names, shapes, strict=True):
        if shape != shapes[0]:
            raise ValueError(
                f"the images of a batch must end up in one size, but {names[0]} has the shape "
                f"{shapes[0]}, and {name} has the shape {shape}. Add RandomResizedCrop, "
                "Resize((height, width)), or Resize and then CenterCrop"
            )
    return sys.modules["torch"].stack(samples) if is_torch(first) else np.stack(samples)


def deliver(value: Any, as_torch: bool, device: Any) -> Any:
    """As torch tensors or NumPy arrays. On a GPU, ct.Tensor stands in for NumPy's arrays."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        return {key: deliver(member, as_torch, device) for key, member in value.items()}
    if isinstance(value, list):
        return [deliver(member, as_torch, device) for member in value]
    if not as_torch:
        on_host = device is None or str(device) == "cpu"
        return value if on_host else _core.view(value).to(str(device))
    torch = sys.modules["torch"]
    tensor = torch.as_tensor(value)
    if device is None:
        return tensor
    if torch.device(device).type == "cuda":
        # torch keeps the pinned memory until the copy on the caller's stream is done.
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)

"""Which framework is calling. They tell a loader too little in any other way."""

import itertools
import sys
from collections.abc import Iterator
from types import FrameType


def _callers() -> Iterator[tuple[str, FrameType]]:
    """The module and the frame of each caller outside this package, from the nearest."""
    frame: FrameType | None = sys._getframe()
    while frame and (frame := frame.f_back):
        if not (module := frame.f_globals.get("__name__", "")).startswith("calotype."):
            yield module, frame


def is_accelerates(function: str) -> bool:
    return any(
        module == "accelerate.data_loader" and frame.f_code.co_name == function
        for module, frame in itertools.islice(_callers(), 1)
    )


def is_a_wrappers_iter() -> bool:
    """Whether Accelerate or Fabric is setting the epoch as it begins a pass."""
    return any(
        module.endswith(("accelerate.data_loader", "fabric.wrappers"))
        and frame.f_code.co_name == "__iter__"
        for module, frame in itertools.islice(_callers(), 1, 2)
    )


def lightnings_stage() -> str:
    """If the caller is Lightning's own code: "training" or "other". Otherwise empty."""
    modules = (module for module, _ in _callers())
    if not next(modules, "").startswith(("lightning", "pytorch_lightning")):
        return ""
    loop = next((each for each in modules if ".loops." in each and each.endswith("_loop")), "")
    return "training" if loop.endswith(("epoch_loop", "fit_loop")) else "other"


def lightnings_place() -> tuple[int, int] | None:
    """The rank and the number of ranks among which a Trainer that is running shares its data."""
    for module, frame in _callers():
        if module.endswith("trainer.trainer") and frame.f_code.co_name == "_run":
            strategy = getattr(frame.f_locals.get("self"), "strategy", None)
            place = getattr(strategy, "distributed_sampler_kwargs", None)
            if "lightning" in module:
                return (place["rank"], place["num_replicas"]) if place else (0, 1)
    return None

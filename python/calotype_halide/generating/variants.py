"""Which variants to generate, from the list that generators/CMakeLists.txt declares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from calotype_halide.errors import WrongUsage, check_choice
from calotype_halide.generating.constants import FILTER_METHODS, Constants
from calotype_halide.targets import GPU_SCHEDULES, Target

TYPES = ("u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64", "f32", "f64")
SHUFFLES = "shuffles=true"
HELPERS = (
    *("pack", "alpha", "jpeg_blocks", "jpeg_color", "jpeg_small_blocks"),
    *("recolor", "blend", "sharpen", "mask_bits", "look_up", "box_blur", "warp"),
)


@dataclass(frozen=True)
class Variant:
    kernel: str
    dtype: str
    method: str
    schedule: str
    generator: str
    #: Halide's target features.
    needs: frozenset[str]
    parameters: tuple[str, ...]

    @property
    def name(self) -> str:
        parts = ("calotype", self.kernel, self.dtype, self.method, self.schedule)
        return "_".join(filter(None, parts))

    @property
    def on_gpu(self) -> bool:
        return self.schedule in GPU_SCHEDULES

    @property
    def shuffles(self) -> bool:
        """Whether it calls runtime/portable/lanes."""
        return SHUFFLES in self.parameters and self.schedule != "scalar"


def read_variants(recipes: Path, target: Target) -> list[Variant]:
    """One for each schedule, without the instruction set, and without the library's helpers."""
    variants = []
    for line in recipes.read_text().splitlines():
        label, generator, built_for, *parameters = line.split()
        kernel, dtype, method, schedule, isa = label.split(",")
        needs = frozenset(name for name in built_for.split("-")[3:] if not name.startswith("tune_"))
        is_helper = method in ("check", "checked") or kernel in HELPERS
        # The C functions resize only bytes.
        is_left_out = kernel == "resize" and dtype != "u8"
        settings = tuple(each for each in parameters if each != SHUFFLES or target.can_shuffle)
        if isa == "baseline" and not (is_helper or is_left_out or "autoscheduler" in line):
            variants.append(Variant(kernel, dtype, method, schedule, generator, needs, settings))
    kernels = {variant.kernel for variant in variants if not variant.on_gpu}
    return [variant for variant in variants if variant.kernel in kernels]


def stand_in(dtype: str, kernel: str, built: set[str]) -> str:
    """Gather only moves bits, and an integer's square has the same bits whatever its sign."""
    if dtype in built or kernel not in ("gather", "square"):
        return dtype
    return ("i" if dtype[0] == "u" else "u") + dtype[1:]


def of_kernels(
    variants: list[Variant], kernels: Sequence[str], types: Sequence[str]
) -> list[Variant]:
    """Empty lists mean all. A kernel that was not named sits out types that it does not take."""
    every_kernel = sorted({variant.kernel for variant in variants})
    for kernel in kernels:
        check_choice(kernel, every_kernel, "kernel")
    for dtype in types:
        check_choice(dtype, TYPES, "type")
    chosen = []
    for kernel in dict.fromkeys(kernels or every_kernel):
        built = {variant.dtype for variant in variants if variant.kernel == kernel}
        wanted = {stand_in(dtype, kernel, built) for dtype in types or built}
        if kernels and not wanted & built:
            raise WrongUsage(f"{kernel} takes only {', '.join(sorted(built))}")
        chosen += [each for each in variants if each.kernel == kernel and each.dtype in wanted]
    return chosen


def of_schedules(
    variants: list[Variant], schedules: Sequence[str], target: Target
) -> list[Variant]:
    every_schedule = list(dict.fromkeys(variant.schedule for variant in variants))
    usable = [name for name in every_schedule if name not in GPU_SCHEDULES or name in target.gpus]
    for name in schedules:
        check_choice(name, every_schedule, "schedule")
        if name not in usable:
            raise WrongUsage(f"the schedule {name} needs a target that ends in -{name}")
    for gpu in target.gpus:
        if gpu not in GPU_SCHEDULES:
            raise WrongUsage(f"the kernels run on cuda and opencl; take -{gpu} off the target")
    if target.gpus and not set(target.gpus).intersection(schedules or usable):
        raise WrongUsage(f"these schedules use no GPU; take -{target.gpus[0]} off the target")
    return [variant for variant in variants if variant.schedule in (schedules or usable)]


def with_constants(variants: list[Variant], constants: Constants) -> list[Variant]:
    methods = FILTER_METHODS.get(constants.filter)
    result = []
    for variant in variants:
        values = constants.for_generator(variant.kernel, variant.on_gpu)
        if variant.generator == "resize" and constants.bakes_resize:
            # The generator works out the method, so any one row will do.
            if variant.method != "linear":
                continue
            variant = replace(variant, method="baked")
            values |= {**constants.sides(), "filter": constants.filter}
        elif variant.kernel == "resize" and methods and variant.method not in methods:
            continue
        settings = (f"{name}={value}" for name, value in values.items())
        result.append(replace(variant, parameters=(*variant.parameters, *settings)))
    return result

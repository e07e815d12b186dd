"""From a GNU or LLVM triple, or a Halide target, to the target that Halide is given."""

import platform as this_machine
import re
from dataclasses import dataclass

from calotype_halide.errors import WrongUsage, check_choice

# Each with those that it implies: Halide fills these in too late for a generator to see them.
X86 = {
    "sse41": (),
    "avx": ("sse41",),
    "f16c": ("avx",),
    "fma": ("avx",),
    "avx2": ("f16c", "fma"),
    "avxvnni": ("avx2",),
    "avx512": ("avx2",),
    "avx512_skylake": ("avx512",),
    "avx512_cannonlake": ("avx512_skylake",),
    "avx512_zen4": ("avx512_cannonlake",),
    "avx512_zen5": ("avx512_zen4",),
    "avx512_sapphirerapids": ("avx512_zen4",),
}
ARM = ("arm_dot_prod", "arm_fp16", "armv8a", *(f"armv8{minor}a" for minor in range(1, 10)))
VECTOR_BITS = tuple(f"vector_bits_{bits}" for bits in (128, 256, 512))
CAPABILITIES = tuple(f"cuda_capability_{number}" for number in (61, 70, 75, 80, 86))
CUDA = ("cuda", *CAPABILITIES)
GPU_SCHEDULES = ("cuda", "opencl")
#: Calotype's instruction sets on x86-64, from the widest, each with its last feature.
ISAS = {"avx512": "avx512_skylake", "avx2": "avx2", "baseline": ""}


@dataclass(frozen=True)
class Platform:
    halide: str
    triple: str
    #: Every way to spell the triple.
    pattern: str
    features: tuple[str, ...]


INTEL = "(x86_64|amd64)"
ARM64 = "(aarch64|arm64)"
LINUX = r"(-\w+)?-linux"
MACOS = r"-apple-(darwin|macosx?)[\d.]*"
PLATFORMS = (
    Platform(
        "x86-64-linux", "x86_64-linux-gnu", f"{INTEL}{LINUX}(-gnu|-musl)?", (*X86, *CUDA, "opencl")
    ),
    Platform(
        "arm-64-linux", "aarch64-linux-gnu", f"{ARM64}{LINUX}(-gnu|-musl)?", (*ARM, *CUDA, "opencl")
    ),
    Platform(
        "arm-32-linux",
        "arm-linux-gnueabihf",
        f"arm(v7[al]?|v7hl|v8l)?{LINUX}-(gnu|musl)eabihf",
        ("no_neon",),
    ),
    Platform(
        "riscv-64-linux",
        "riscv64-linux-gnu",
        f"riscv64(gcv?)?{LINUX}(-gnu|-musl)?",
        ("rvv", *VECTOR_BITS),
    ),
    Platform("arm-64-osx", "arm64-apple-darwin", ARM64 + MACOS, ARM),
    Platform("x86-64-osx", "x86_64-apple-darwin", INTEL + MACOS, (*X86, "opencl")),
    Platform(
        "x86-64-windows",
        "x86_64-pc-windows-msvc",
        rf"{INTEL}(-pc|-unknown)?-windows(-msvc[\d.]*)?",
        (*X86, *CUDA, "opencl"),
    ),
    Platform(
        "wasm-32-wasmrt",
        "wasm32-unknown-emscripten",
        "wasm32(-unknown)?-emscripten",
        ("wasm_simd128", "wasm_threads"),
    ),
)


@dataclass(frozen=True)
class Target:
    platform: str
    #: For the CPU.
    features: frozenset[str]
    gpus: tuple[str, ...]
    capability: str | None

    def __str__(self) -> str:
        return "-".join([self.platform, *sorted(self.features), *self.gpus])

    @property
    def vector_bits(self) -> int:
        """0 unless the code holds for one width alone."""
        return sum(int(name.split("_")[-1]) for name in self.features.intersection(VECTOR_BITS))

    @property
    def can_shuffle(self) -> bool:
        """Whether the resize's shuffled pass compiles. MSVC lacks GCC's vector types."""
        has_shuffles = "avx2" in self.features or self.platform.startswith("arm-64")
        return has_shuffles and "windows" not in self.platform

    def for_halide(self, needs: frozenset[str]) -> str:
        """With the features that a variant needs, as far as they apply here."""
        features = {*self.features, *needs}
        if "-32-" in self.platform:
            features.discard("large_buffers")
        if self.capability and "cuda" in features:
            features = features.difference(CAPABILITIES) | {self.capability}
        # LLVM would tune for a K8, which splits every unaligned vector load.
        if self.platform.startswith("x86") and not self.features:
            features.add("tune_znver1")
        return "-".join([self.platform, *sorted(features)])


def host_target() -> str:
    import halide  # type: ignore  # Loading it takes a moment.

    platform, features = split_target(str(halide.get_host_target()))
    return "-".join([platform.halide, *(name for name in features if name in platform.features)])


def split_target(text: str) -> tuple[Platform, list[str]]:
    for platform in PLATFORMS:
        if found := re.match(f"({platform.halide}|{platform.pattern})(?=-|$)", text):
            features = text[found.end() :].split("-")[1:]
            # Another system's triple may start like one of ours.
            if not features or not re.match("android|gnu|musl|ohos|uclibc", features[0]):
                return platform, features
    choices = "".join(f"\n  {each.triple:<27}{each.halide}" for each in PLATFORMS)
    raise WrongUsage(f"unknown target {text!r}; choose host, or from either column:{choices}")


def with_implied(feature: str) -> set[str]:
    return {feature}.union(*map(with_implied, X86.get(feature, ())))


def isa_target(isa: str, platform: str = "") -> str:
    """The platform is this machine's, unless one is given."""
    platform = platform or split_target(f"{this_machine.machine()}-linux")[0].halide
    return "-".join([platform, *sorted(with_implied(ISAS[isa]) if ISAS[isa] else ())])


def only_one(features: set[str], among: tuple[str, ...]) -> str | None:
    found = sorted(features.intersection(among))
    if len(found) > 1:
        raise WrongUsage(f"the features {' and '.join(found)} exclude each other")
    return found[0] if found else None


def parse_target(text: str) -> Target:
    if text.split("-")[0] == "host":
        text = host_target() + text.removeprefix("host")
    platform, names = split_target(text)
    features: set[str] = set()
    for name in names:
        check_choice(name, platform.features, f"{platform.halide} feature")
        # LLVM crashes on bytes in the first AVX-512, which only the Xeon Phi had.
        features |= with_implied("avx512_skylake" if name == "avx512" else name)
    capability = only_one(features, CAPABILITIES)
    if capability:
        features.add("cuda")
    # Halide has no RISC-V without vectors.
    if platform.halide.startswith("riscv"):
        features |= {"rvv", only_one(features, VECTOR_BITS) or VECTOR_BITS[0]}
    if platform.halide.startswith("wasm"):
        features.add("wasm_simd128")
    gpus = tuple(name for name in GPU_SCHEDULES if name in features)
    return Target(platform.halide, frozenset(features.difference(CUDA, gpus)), gpus, capability)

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
#: Not Halide's: it keeps a library to the oldest x86-64, without the choice at run time.
BARE = "sse2"
ARM = ("arm_dot_prod", "arm_fp16", "armv8a", *(f"armv8{minor}a" for minor in range(1, 10)))
VECTOR_BITS = tuple(f"vector_bits_{bits}" for bits in (128, 256, 512))
CAPABILITIES = tuple(f"cuda_capability_{number}" for number in (61, 70, 75, 80, 86))
CUDA = ("cuda", *CAPABILITIES)
GPU_SCHEDULES = ("cuda", "opencl")
GPUS = (*GPU_SCHEDULES, "metal", "vulkan", "d3d12compute", "webgpu")
GPU_FEATURES = {"cuda": "cuda-cuda_capability_61", "opencl": "opencl"}
#: Calotype's instruction sets on x86-64, from the widest, each with its last feature.
ISAS = {"avx512": "avx512_skylake", "avx2": "avx2", "baseline": ""}


@dataclass(frozen=True)
class Platform:
    halide: str
    triple: str
    #: Every way to spell the triple.
    pattern: str


INTEL = "(x86_64|amd64)"
ARM64 = "(aarch64|arm64)"
LINUX = r"(-\w+)?-linux"
MACOS = r"-apple-(darwin|macosx?)[\d.]*"
IOS = r"-apple-ios[\d.]*"
WINDOWS = r"(-pc|-unknown)?-windows(-msvc[\d.]*)?"
ANDROID = LINUX + r"-android(eabi)?\d*"
LIBC = "(-gnu|-musl)?"
PLATFORMS = (
    Platform("x86-64-android", "x86_64-linux-android", INTEL + ANDROID),
    Platform("x86-32-android", "i686-linux-android", f"i[3-6]86{ANDROID}"),
    Platform("arm-64-android", "aarch64-linux-android", ARM64 + ANDROID),
    Platform("arm-32-android", "armv7a-linux-androideabi", f"arm(v7a?)?{ANDROID}"),
    Platform("x86-64-linux", "x86_64-linux-gnu", INTEL + LINUX + LIBC),
    Platform("x86-32-linux", "i686-linux-gnu", f"i[3-6]86{LINUX}{LIBC}"),
    Platform("arm-64-linux", "aarch64-linux-gnu", ARM64 + LINUX + LIBC),
    Platform(
        "arm-32-linux", "arm-linux-gnueabihf", f"arm(v7[al]?|v7hl|v8l)?{LINUX}-(gnu|musl)eabihf"
    ),
    Platform("riscv-64-linux", "riscv64-linux-gnu", f"riscv64(gcv?)?{LINUX}{LIBC}"),
    Platform("powerpc-64-linux", "powerpc64le-linux-gnu", f"(powerpc|ppc)64le{LINUX}{LIBC}"),
    Platform("arm-64-osx", "arm64-apple-darwin", ARM64 + MACOS),
    Platform("x86-64-osx", "x86_64-apple-darwin", INTEL + MACOS),
    Platform("arm-64-ios", "arm64-apple-ios", ARM64 + IOS),
    Platform("x86-64-ios", "x86_64-apple-ios", INTEL + IOS),
    Platform("x86-64-windows", "x86_64-pc-windows-msvc", INTEL + WINDOWS),
    Platform("x86-32-windows", "i686-pc-windows-msvc", f"i[3-6]86{WINDOWS}"),
    Platform("arm-64-windows", "aarch64-pc-windows-msvc", ARM64 + WINDOWS),
    Platform("wasm-32-wasmrt", "wasm32-unknown-emscripten", "wasm32(-unknown)?-emscripten"),
)
#: Halide's other targets go by its own names alone.
OTHER_PLATFORM = r"(x86|arm|hexagon|powerpc|wasm|riscv)-(32|64)-(\w+)"
#: The features that every user of a processor knows. Halide is asked about the others.
KNOWN_FEATURES = {
    "x86": (*X86, BARE),
    "arm": (*ARM, "no_neon"),
    "riscv": ("rvv", *VECTOR_BITS),
    "wasm": ("wasm_simd128", "wasm_threads"),
}


@dataclass(frozen=True)
class Target:
    platform: str
    #: All but the GPUs.
    features: frozenset[str]
    gpus: tuple[str, ...]
    capability: str | None

    def __str__(self) -> str:
        return "-".join([self.platform, *sorted(self.features), *self.gpus])

    @property
    def chooses_at_run_time(self) -> bool:
        return self.platform.startswith("x86-64") and not self.features.intersection((*X86, BARE))

    @property
    def vector_bits(self) -> int:
        """0 unless the code holds for one width of RISC-V's alone."""
        if not self.platform.startswith("riscv"):
            return 0
        return sum(int(name.split("_")[-1]) for name in self.features.intersection(VECTOR_BITS))

    @property
    def system_libraries(self) -> list[str]:
        """What Halide's runtime needs, as CMake takes them."""
        system = self.platform.split("-")[2]
        libraries = {"linux": ["pthread", "dl"], "android": ["log", "dl"]}.get(system, [])
        frameworks = ("Metal", "Foundation") if "metal" in self.gpus else ()
        return [*libraries, *(f"-framework {name}" for name in frameworks)]

    @property
    def can_shuffle(self) -> bool:
        """Whether the resize's shuffled pass compiles. MSVC lacks GCC's vector types."""
        has_shuffles = "avx2" in self.features or self.platform.startswith("arm-64")
        return has_shuffles and "windows" not in self.platform

    def for_halide(self, needs: frozenset[str]) -> str:
        """With the features that a variant needs, as far as they apply here."""
        features = {*self.features, *needs} - {BARE}
        if "-32-" in self.platform:
            features.discard("large_buffers")
        if self.capability and "cuda" in features:
            features = features.difference(CAPABILITIES) | {self.capability}
        # LLVM would tune for a K8, which splits every unaligned vector load.
        if self.platform.startswith("x86") and not self.features.intersection(X86):
            features.add("tune_znver1")
        return "-".join([self.platform, *sorted(features)])


def halide_target(text: str) -> str:
    """As Halide spells it. Loading Halide takes a moment."""
    import halide  # type: ignore

    try:
        return str(halide.Target(text))
    except halide.HalideError as error:
        raise WrongUsage(str(error).removeprefix("Error: ").strip()) from None


def host_target() -> str:
    platform, features = split_target(halide_target("host"))
    known = KNOWN_FEATURES[platform.split("-")[0]]
    return "-".join([platform, *(name for name in features if name in known)])


def split_target(text: str) -> tuple[str, list[str]]:
    """Into Halide's name for the platform, and the features."""
    patterns = [(each.halide, f"{each.halide}|{each.pattern}") for each in PLATFORMS]
    for name, pattern in (*patterns, ("", OTHER_PLATFORM)):
        if found := re.match(f"({pattern})(?=-|$)", text):
            features = text[found.end() :].split("-")[1:]
            # Another system's triple may start like one of ours.
            if not features or not re.match("android|gnu|musl|ohos|uclibc", features[0]):
                return name or found[0], [
                    "simulator" if each == "sim" else each for each in features
                ]
    choices = "".join(f"\n  {each.triple:<27}{each.halide}" for each in PLATFORMS)
    raise WrongUsage(
        f"unknown target {text!r}; choose host, any of Halide's, or from either column:{choices}"
    )


def check_features(platform: str, names: list[str]) -> None:
    own = KNOWN_FEATURES.get(platform.split("-")[0], ())
    others = [name for name in names if name not in (*own, *CUDA, "opencl")]
    for name in others:
        is_of_another = any(name in each for each in KNOWN_FEATURES.values())
        if name == "jit" or (is_of_another and name not in VECTOR_BITS):
            check_choice(name, own, f"{platform} feature")
    if others or all(platform != each.halide for each in PLATFORMS):
        halide_target("-".join([platform, *(name for name in names if name != BARE)]))


def with_implied(feature: str) -> set[str]:
    return {feature}.union(*map(with_implied, X86.get(feature, ())))


def isa_target(isa: str, platform: str = "") -> str:
    """The platform is this machine's, unless one is given."""
    platform = platform or split_target(f"{this_machine.machine()}-linux")[0]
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
    check_features(platform, names)
    features: set[str] = set()
    for name in names:
        # LLVM crashes on bytes in the first AVX-512, which only the Xeon Phi had.
        features |= with_implied("avx512_skylake" if name == "avx512" else name)
    capabilities = tuple(name for name in features if name.startswith("cuda_capability"))
    capability = only_one(features, capabilities)
    if capability:
        features.add("cuda")
    # Halide has no RISC-V without vectors.
    if platform.startswith("riscv"):
        features |= {"rvv", only_one(features, VECTOR_BITS) or VECTOR_BITS[0]}
    if platform.startswith("wasm") and "wasm_mvponly" not in features:
        features.add("wasm_simd128")
    gpus = tuple(name for name in GPUS if name in features)
    return Target(platform, frozenset(features.difference(capabilities, gpus)), gpus, capability)

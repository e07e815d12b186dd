"""scripts/generate's targets, refusals and folder."""

import sys
from pathlib import Path

import pytest
from building import ROOT, generate

sys.path.append(str(ROOT / "python"))

from calotype_halide.targets import parse_target

ONE = ("--kernel", "square", "--dtype", "u32", "--schedule", "scalar")


def tree(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


@pytest.mark.parametrize(
    ("spellings", "target"),
    [
        ("x86_64-pc-linux-gnu x86_64-unknown-linux-musl x86_64-redhat-linux", "x86-64-linux"),
        ("aarch64-linux-gnu aarch64-amazon-linux arm64-linux arm-64-linux", "arm-64-linux"),
        ("armv7l-unknown-linux-gnueabihf armv7-linux-musleabihf", "arm-32-linux"),
        ("riscv64gc-unknown-linux-gnu riscv-64-linux-rvv", "riscv-64-linux-rvv-vector_bits_128"),
        ("arm64-apple-darwin23.1.0 aarch64-apple-macosx14.0", "arm-64-osx"),
        ("x86_64-pc-windows-msvc19.38.0 x86-64-windows", "x86-64-windows"),
        ("aarch64-linux-android aarch64-none-linux-android21", "arm-64-android"),
        ("armv7a-linux-androideabi24 arm-linux-androideabi", "arm-32-android"),
        ("aarch64-apple-ios-sim arm64-apple-ios17.0-simulator", "arm-64-ios-simulator"),
        ("arm64-apple-ios-metal-no_runtime", "arm-64-ios-no_runtime-metal"),
        ("hexagon-32-noos-hvx", "hexagon-32-noos-hvx"),
        ("wasm32-emscripten wasm32-unknown-emscripten", "wasm-32-wasmrt-wasm_simd128"),
        (
            "x86-64-linux-avx2-cuda x86_64-linux-gnu-cuda_capability_80-avx2",
            "x86-64-linux-avx-avx2-f16c-fma-sse41-cuda",
        ),
    ],
)
def test_triples_as_compilers_print_them(spellings, target):
    assert {str(parse_target(text)) for text in spellings.split()} == {target}


@pytest.mark.parametrize(
    ("target", "library", "magic"),
    [
        ("arm64-apple-darwin", "a", b"\xcf\xfa\xed\xfe\x0c\0\0\x01"),
        ("x86_64-apple-darwin", "a", b"\xcf\xfa\xed\xfe\x07\0\0\x01"),
        ("x86_64-pc-windows-msvc-avx512", "lib", b"`\n\x64\x86"),
        ("wasm32-unknown-emscripten", "a", b"\0asm"),
        ("arm64-apple-ios", "a", b"\xcf\xfa\xed\xfe\x0c\0\0\x01"),
        ("aarch64-linux-android", "a", b"\x01\0\xb7\0"),
        ("armv7a-linux-androideabi", "a", b"\x01\0\x28\0"),
    ],
)
@pytest.mark.targets
def test_targets_that_are_only_compiled(tmp_path, target, library, magic):
    generate(target, tmp_path, "--dtype", "u8", "--schedule", "parallel")
    files = list((tmp_path / "lib").iterdir())
    assert len(files) == 11
    for file in files:
        assert file.suffix == f".{library}"
        assert magic in file.read_bytes()


@pytest.mark.parametrize(
    ("target", "arguments", "words"),
    [
        ("sparc-sun-solaris", "", "aarch64-linux-gnu"),
        ("arm-linux-gnueabi", "", "arm-linux-gnueabihf"),
        ("armv6-linux-gnueabihf", "", "arm-linux-gnueabihf"),
        ("x86_64-w64-mingw32", "", "x86_64-pc-windows-msvc"),
        ("aarch64-linux-ohos", "", "unknown target 'aarch64-linux-ohos'"),
        ("x86-64-linux-fastest", "", "no_runtime"),
        ("arm-64-linux-avx2", "", "arm_dot_prod"),
        ("x86-64-linux-cuda_capability_70-cuda_capability_80", "", "exclude each other"),
        ("wasm32-wasi", "", "wasm32-unknown-emscripten"),
        ("riscv64gcv-linux-gnu", "--param vector_bytes=64", "-vector_bits_256"),
        ("host", "--kernel blur", "average, gather, resize, square"),
        ("host", "--kernel resize --dtype f32", "resize takes only u8"),
        ("host", "--dtype f16", "f32, f64"),
        ("host", "--schedule fast", "scalar, simd, parallel"),
        ("host", "--schedule cuda", "ends in -cuda"),
        ("host-cuda", "--schedule simd", "use no GPU"),
        ("arm64-apple-ios-metal", "", "take -metal off"),
        ("host", "--emit ptx", "needs the schedule cuda"),
        ("host", "--emit ir", "loops, assembly, ptx"),
        ("host", "--param speed=9", "length, vector_bytes, unroll"),
        ("host", "--param length=0", "from 1 to"),
        ("host", "--param vector_bytes=24", "16, 32, 64"),
        ("host", "--param filter=best", "pil-lanczos"),
        ("host", "--param size=9x9", "go together"),
        ("host", "--param size=9x,source_size=9", "each side of size"),
        ("host", "--kernel gather --param unroll=2", "not for gather"),
    ],
)
def test_bad_requests_are_refused_with_the_choices(tmp_path, target, arguments, words):
    assert words in generate(target, tmp_path / "a/b", *arguments.split(), status=2).stderr
    assert not tree(tmp_path)


def test_a_generator_that_fails_leaves_things_as_they_were(tmp_path):
    generate("host", tmp_path / "old", *ONE)
    before = tree(tmp_path)
    too_tall = ("--kernel", "resize", "--param", "filter=pil-box,source_size=2x999,size=9")
    for name in ("old", "new/deep"):
        assert "so tall" in generate("host", tmp_path / name, *too_tall, status=1).stderr
    assert tree(tmp_path) == before


def test_a_second_run_replaces_its_own_files_and_no_others(tmp_path):
    out = tmp_path / "a folder's name"
    generate("host", out, *ONE, "--emit", "loops")
    (out / "lib/mine.a").write_text("mine")
    generate("host", out, *ONE, "--dtype", "f32")
    assert not (out / "listings").exists()
    assert {file.stem for file in (out / "lib").iterdir()} == {
        *("mine", "calotype_halide_runtime"),
        *("calotype_square_f32_scalar", "calotype_square_i32_scalar"),
    }
    (out / "lib/calotype_square_u8_scalar.a").write_text("mine")
    before = tree(tmp_path)
    assert "in the way" in generate("host", out, *ONE, "--dtype", "u8", status=1).stderr
    assert "holds other files" in generate("host", tmp_path, *ONE, status=1).stderr
    assert tree(tmp_path) == before
    (out / "example.c").write_text("my program")
    assert "example.c was edited" in generate("host", out, *ONE, status=1).stderr
    assert "Not a directory" in generate("host", out / "example.c", *ONE, status=1).stderr
    assert (out / "example.c").read_text() == "my program"

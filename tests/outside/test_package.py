"""The installed library and the packages, from outside the checkout."""

import json
import os
import re
import tarfile

import cv2
import numpy as np
import pytest
from building import CMAKE, ROOT, build, generate, need, run


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Installed in one place and then moved, as an archive would be."""
    work = tmp_path_factory.mktemp("installed")
    run(CMAKE, "--install", ROOT / "build", "--prefix", work / "first")
    return (work / "first").rename(work / "moved")


def test_a_project_with_its_own_halide_runtime_prepares_a_folder(prefix, tmp_path):
    generated = tmp_path / "generated"
    generate("host", generated, "--kernel", "square", "--dtype", "f32", "--schedule", "parallel")
    out = build("package", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}", f"-DGENERATED={generated}")
    image = np.random.default_rng(0).integers(0, 256, (40, 30), np.uint8)
    (tmp_path / "photos").mkdir()
    cv2.imwrite(tmp_path / "photos/a.png", image)
    assert run(out / "prepare", "photos", "out.npy", cwd=tmp_path).stdout.splitlines() == [
        "1 rows, tensor(9., dtype=float32)",
        "0 of the library's loops ran on our runtime",
        "1 of our own did",
        "missing.npy: cannot open: No such file or directory",
    ]
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), [cv2.resize(image, (9, 7))])


def test_the_docs_examples_link_by_pkg_config(prefix, tmp_path):
    need("pkg-config")
    (file,) = prefix.rglob("calotype.pc")
    environment = {**os.environ, "PKG_CONFIG_PATH": str(file.parent)}
    flags = run("pkg-config", "--cflags", "--libs", "calotype", env=environment).stdout.split()
    pages = "".join(
        (ROOT / f"docs/{page}.md").read_text()
        for page in ("guide/cpp", "reference/cpp", "guide/gpu")
    )
    source = tmp_path / "examples.cpp"
    source.write_text("".join(re.findall("```cpp\n(.*?)```", pages, re.DOTALL)) + "int main() {}")
    run("c++", "-std=c++20", source, *flags, "-o", tmp_path / "examples")
    assert run(prefix / "bin/calotype", "--version").stdout.startswith("calotype 0.")


def declared_without_a_body(node, scope=()):
    """The mangled names of the functions that a header leaves to the library."""
    kind, children = node.get("kind", ""), node.get("inner", [])
    if kind in ("NamespaceDecl", "CXXRecordDecl"):
        for child in children:
            yield from declared_without_a_body(child, (*scope, node.get("name")))
    elif re.fullmatch("(Function|CXX(Method|Constructor|Destructor|Conversion))Decl", kind):
        needs_none = ("isImplicit", "explicitlyDefaulted", "explicitlyDeleted", "inline", "pure")
        has_body = any(child.get("kind") == "CompoundStmt" for child in children)
        if not has_body and not any(map(node.get, needs_none)):
            yield node["mangledName"]


def test_every_declaration_in_the_public_headers_links(prefix, tmp_path):
    need("clang++")
    source = tmp_path / "all.cpp"
    source.write_text("".join(f'#include "{file}"\n' for file in prefix.glob("include/**/*.h")))
    dump = ["-fsyntax-only", "-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=calotype"]
    text = run("clang++", "-std=c++20", *dump, "-I", prefix / "include", source).stdout
    nodes = json.loads("[" + re.sub(r"^}\n(?={)", "},", text, flags=re.MULTILINE) + "]")
    declared = {name for node in nodes for name in declared_without_a_body(node)}
    assert any("set_threads" in name for name in declared)
    (library,) = prefix.rglob("libcalotype.so")
    assert declared - set(run("nm", "-Dj", "--defined-only", library).stdout.split()) == set()


def test_the_library_exports_only_what_the_headers_name(prefix):
    (library,) = prefix.rglob("libcalotype.so")
    symbols = run("nm", "-DCj", "--defined-only", library).stdout.splitlines()
    headers = "".join(file.read_text() for file in (prefix / "include").rglob("*.h"))
    marked = set(re.findall(r"CALOTYPE_API (?:\S+\s+)??(\w+|operator<<)(?:\(| [{:])", headers))
    pattern = r"(?:(?:typeinfo|typeinfo name|vtable) for )?calotype::(?:detail::)?(operator<<|\w+)"
    assert {re.match(pattern, symbol)[1] for symbol in symbols} == marked - {"__attribute__"}
    assert "Halide" not in run("ldd", library).stdout


@pytest.mark.long
def test_cpack_makes_an_archive_and_a_debian_package(tmp_path):
    need("dpkg-shlibdeps", "file")
    run(CMAKE.with_name("cpack"), "--config", ROOT / "build/CPackConfig.cmake", "-B", tmp_path)
    (archive,), (package,) = tmp_path.glob("*.tar.gz"), tmp_path.glob("*.deb")
    with tarfile.open(archive) as opened:
        listings = ["\n".join(opened.getnames()), run("dpkg-deb", "-c", package).stdout]
    for listing in listings:
        for name in ("bin/calotype", "libcalotype.so.0", "calotype.h", "calotypeConfig.cmake"):
            assert name in listing
    assert "libjpeg" in run("dpkg-deb", "-f", package, "Depends").stdout

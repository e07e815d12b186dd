"""Runs the examples of the README, the tutorial, the guide and the reference.

A page's examples run in order, in a folder that `python -m calotype.examples` has filled:

- A `python` block must print what a `text` block directly below it shows, if there is one.
- An `sh` block runs if it calls `calotype`, and must succeed.
- A `console` block has commands after "$ ", which must print the lines between them.

In shown output, "..." stands for any lines, and each line counts only up to its first timing.
`<!-- needs: torch -->` above a block leaves it to a test of its own, which is skipped without that
need. The other needs are frameworks, ray, cuda, and time, for a long run.
"""

import contextlib
import io
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from helpers import COMMAND, ROOT, ray_cluster
from pages import PAGES, blocks_of, prose_of, read

import calotype as ct

# Times, shares, the instruction set, and what `auto` picked.
VARIES = re.compile(r"([\d.]+ ([mµn]?s|min)\b|[\d.]+%|\.(baseline|avx2|avx512)|(?<=^auto):).*")


def is_example(block):
    calls_the_command = block.language == "sh" and re.search("^calotype ", block.code, re.M)
    return block.language in ("python", "console") or calls_the_command


def examples_of(page):
    return [block for block in blocks_of(page) if is_example(block)]


def cases():
    for page in PAGES:
        if not page.startswith("docs/internals/"):
            for need in dict.fromkeys(block.need for block in examples_of(page)):
                group = {"time": "long", "cuda": None}.get(need, need)
                marks = [getattr(pytest.mark, group)] if group else []
                yield pytest.param(page, need, marks=marks, id=f"{page}-{need}" if need else page)


def stable_part(output):
    lines = (" ".join(VARIES.sub("", line).split()) for line in output.splitlines())
    return "".join(f"{line}\n" for line in lines)


def is_as_shown(printed, shown):
    pattern = "".join(
        r"(.*\n)*" if line == "...\n" else re.escape(line)
        for line in stable_part(shown).splitlines(keepends=True)
    )
    return re.fullmatch(pattern, stable_part(printed)) is not None


def run_shell(script, *options):
    command = f'calotype() {{ {shlex.quote(str(COMMAND))} "$@"; }}\n'
    return subprocess.run(
        ["bash", *options, "-c", command + script],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=300,
    )


def run_example(page, block, names):
    """Returns what it printed, and what the page shows."""
    if block.language == "python":
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile("\n" * block.line + block.code, ROOT / page, "exec"), names)
        return printed.getvalue(), block.output
    if block.language == "sh":
        result = run_shell(block.code, "-e")
        assert result.returncode == 0, f"{page}:{block.line}\n{result.stdout}"
        return result.stdout, block.output
    lines = block.code.splitlines(keepends=True)
    script = "".join(line[2:] for line in lines if line.startswith("$ "))
    return run_shell(script).stdout, "".join(line for line in lines if not line.startswith("$ "))


def provided(need, monkeypatch):
    assert need in (None, "torch", "frameworks", "ray", "cuda", "time")
    if need == "cuda" and not ct.cuda_available():
        assert os.environ.get("CALOTYPE_REQUIRE") != "cuda"
        pytest.skip("no cuda device")
    return ray_cluster(monkeypatch) if need == "ray" else contextlib.nullcontext()


@pytest.fixture(scope="session")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    variables = os.environ | {"PYTHONPATH": str(ROOT / "build/python")}
    subprocess.run(
        [sys.executable, "-m", "calotype.examples"], cwd=folder, env=variables, check=True
    )
    return folder


@pytest.mark.parametrize(("page", "need"), list(cases()))
def test_the_examples_run_and_print_what_is_shown(page, need, examples, monkeypatch):
    with provided(need, monkeypatch):
        shutil.copytree(examples, ".", dirs_exist_ok=True)
        names = {"__name__": "example"}
        for block in examples_of(page):
            if block.need in (None, need):
                printed, shown = run_example(page, block, names)
                if shown is not None:
                    assert is_as_shown(printed, shown), f"{page}:{block.line} printed:\n{printed}"


def test_only_timings_may_differ_from_the_shown_output():
    shown = "...\n  2 decoded, in 0.02 s\nsimd.avx2  145 µs  winner\n"
    assert is_as_shown("a\nb\n2 decoded, in 3 s\nsimd.baseline 1.2 ms\n", shown)
    assert not is_as_shown("3 decoded, in 0.02 s\nsimd.avx2  145 µs  winner\n", shown)
    assert not is_as_shown("2 decoded, in 0.02 s\nsimd.avx2  145 µs\nmore\n", shown)
    assert not is_as_shown("", shown)


def anchors_of(page):
    """As GitHub makes them of the headings."""
    headings = re.findall("^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_the_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page)):
        path, _, anchor = link.partition("#")
        target = (ROOT / page).parent / path if path else ROOT / page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert broken == []


def test_the_index_lists_every_page():
    listed = {f"docs/{path}" for path in re.findall(r"\]\((.*?)\)", read("docs/README.md"))}
    assert set(PAGES) - listed == {"README.md", "CHANGELOG.md", "docs/README.md"}

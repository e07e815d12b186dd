"""--against and --max-slowdown. The planted slowdowns are far beyond any noise."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from helpers import calotype, write

SOURCE = """
import halide as hl
from settings import OFFSET, TURNS

x, y = hl.vars("x y")


@hl.generator()
class work:
    {parameter}
    source = hl.InputBuffer(hl.Float(32), 2)
    result = hl.OutputBuffer(hl.Float(32), 2)

    def generate(g):
        r = hl.RDom([(0, hl.select(g.source.width() * g.source.height() == 4096, TURNS, 1))])
        last = hl.Func("last")
        last[x, y] = g.source[x, y]
        last[x, y] = hl.min(last[x, y], hl.sqrt(last[x, y] * last[x, y] + r.x + 1))
        g.result[x, y] = last[x, y] + hl.select(g.source.height() == {height}, OFFSET, 0)
"""
#: Noise could not pass this limit, and a hundred times the work could not stay under it.
GATE = ("--max-slowdown", "900")


def edit(turns=1, offset=0, height=1, parameter=""):
    write("src/work.py", SOURCE.format(parameter=parameter, height=height).encode())
    write("lib/settings.py", f"TURNS, OFFSET = {turns}, {offset}".encode())


def compare(*arguments, status=0):
    options = ("--schedule", "hand", "--size", "64x64", "--seconds", "0.05", "--json", "new.json")
    environment = os.environ | {"PYTHONPATH": "lib"}
    run = calotype("compare", "src/work.py", *options, *arguments, status=status, env=environment)
    return run.stderr, status == 2 or json.loads(Path("new.json").read_text())["results"]


def commit():
    for words in ("init -q", "add .", "-c user.name=a -c user.email=a@example.com commit -qm a"):
        subprocess.check_call(["git", *words.split()])


@pytest.mark.long
def test_against_a_revision_builds_its_imports_too():
    edit()
    commit()
    edit(turns=500)
    message, (row,) = compare("--against", "HEAD", *GATE, status=1)
    assert "% slower, and the limit is 900%" in message
    assert (row["change"] > 9, row["outputs_changed"]) == (True, False)
    assert compare("--against", "HEAD")[1][0]["change"] > 9
    assert "no revision" in compare("--against", "nowhere", status=2)[0]
    assert not subprocess.check_output(["git", "diff", "--cached"])


def test_outputs_that_change_at_any_size_fail():
    edit()
    commit()
    edit(offset=1)
    message, (row,) = compare("--against", "HEAD", *GATE, status=1)
    assert "its outputs have changed: at 67x1, result(0, 0) is" in message
    assert (row["verified"], row["outputs_changed"]) == (True, True)


def test_against_a_file_that_lacks_a_new_parameter():
    edit()
    Path("src/work.py").rename("old.py")
    edit(parameter="tile = hl.GeneratorParam(1)")
    rows = compare("--against", "old.py", "--param", "tile=1,2", *GATE)[1]
    assert [(row["params"], row["outputs_changed"]) for row in rows] == [
        ({"tile": "1"}, False),
        ({"tile": "2"}, False),
    ]
    assert "two purposes" in compare("--against", "old.py", "--csv", "old.py", status=2)[0]


@pytest.mark.long
def test_a_baseline_gates_too():
    edit()
    compare()
    Path("new.json").rename("old.json")
    gate = ("--baseline", "old.json", *GATE)
    assert not compare(*gate)[1][0]["outputs_changed"]
    edit(turns=500)
    assert "% slower" in compare(*gate, status=1)[0]
    edit(offset=1, height=64)
    assert "its outputs have changed: result at 64x64" in compare(*gate, status=1)[0]
    assert "needs --against or --baseline" in compare(*GATE, status=2)[0]


def test_a_baseline_with_no_matching_case_fails():
    options = ("compare", "square", "--schedule", "scalar", "--seconds", "0.01")
    calotype(*options, "--size", "64", "--json", "old.json")
    run = calotype(*options, "--size", "65", "--baseline", "old.json", *GATE, status=1)
    assert "no schedule has an earlier time" in run.stderr

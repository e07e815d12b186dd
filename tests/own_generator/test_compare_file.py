"""compare on a user's generator. Nothing here depends on which of two like schedules is faster."""

import csv
import json
import os
import re
import subprocess
import time
import venv
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    COMMAND,
    ROOT,
    calotype,
    encode,
    instruction_sets,
    noise,
    runnable_schedules,
    write,
)

import calotype as ct

PIPELINES = Path(__file__).with_name("pipelines.py")
ONE = ("--schedule", "hand")
SMALL = ("--size", "64x32")
WIDEST = instruction_sets()[-1]

# Every type, a tuple, an array of inputs, and estimates that only an autoscheduler is told of.
MANY = """
#include <Halide.h>
#include "halide_trace_config.h"
#include "last step.h"
using namespace Halide;
struct Many : Generator<Many> {
  GeneratorParam<int> wrong{"wrong", -1};
  Input<Buffer<int64_t, 2>[2]> layers{"layers"};
  Input<Buffer<bool, 2>> mask{"mask"};
  Input<Buffer<float16_t, 2>> half{"half"};
  Input<double> scale{"scale"};
  Input<int8_t> shift{"shift", 3, 0, 7};
  Input<bool> flip{"flip", true};
  Output<Buffer<>> pair{"pair", {UInt(64), Float(64)}, 2};
  Output<Buffer<bfloat16_t, 2>> brain{"brain"};
  Output<int32_t> corner{"corner"};
  void generate() {
    Var x, y;
    const auto off = [&](int output) { return select(wrong == output && x == 2 && y == 1, 1, 0); };
    const Expr sum = (layers[0](2 * x, y) + layers[1](x, y)) << shift;
    pair(x, y) = {(cast<uint64_t>(sum) | Expr(uint64_t{1} << 63)) + cast<uint64_t>(off(0)),
                  select(mask(x, y) != flip, scale, 0) + off(1)};
    brain(x, y) = cast<bfloat16_t>(cast<float>(half(x, y)) + off(2));
    corner() = cast<int>(layers[1](0, 0)) + (wrong == 3 ? LAST_STEP : 0);
    if (using_autoscheduler()) {
      scale.set_estimate(0.25);
      pair.set_estimates({{0, 40}, {0, 24}});
    }
  }
};
HALIDE_REGISTER_GENERATOR(Many, many)
"""


def compare(*arguments, **options):
    """The run, and its JSON."""
    run = calotype("compare", "--seconds", "0.01", *arguments, "--json", "out.json", **options)
    return run, json.loads(Path("out.json").read_text())


def compare_ours(name, *arguments, **options):
    return compare(PIPELINES, "--generator", name, *arguments, **options)


def by_value(report, name):
    return {result["params"][name]: result for result in report["results"]}


def test_each_fault_is_one_row_and_the_rest_completes():
    faults = "none,pixel,tail,require,abort,crash,build,tiles,huge,sevens"
    files = ("--csv", "out.csv", "--html", "out.html")
    options = (*ONE, *SMALL, "--param", f"fault={faults}", *files)
    run, report = compare_ours("faulty", *options, status=1)
    rows = by_value(report, "fault")
    assert [name for name, row in rows.items() if row["verified"]] == ["none", "tiles"]
    assert not any(
        row.get("winner") or row["seconds"] for row in rows.values() if not row["verified"]
    )
    assert {row["kernel"] for row in rows.values()} == {"faulty"}

    wrong = re.fullmatch(
        r"at 64x32, result\(7, 3\) is (\d+), not (\d+); 1 of 2,048 differ",
        rows["pixel"]["difference"],
    )
    assert (int(wrong[1]) - int(wrong[2])) % 256 == 1
    assert re.search(r"fault=pixel +WRONG: at 64x32, result\(7, 3\)", run.stdout)
    # It is right at the timed size, and leaves elements unwritten at the others.
    assert re.match(r"at \d*[13579]x\d*[13579], result", rows["tail"]["difference"])
    assert "error" not in rows["pixel"] | rows["tail"]

    causes = {"require": "12345", "sevens": "not sevens", "abort": "SIGABRT", "crash": "SIGSEGV"}
    causes |= {"build": "ValueError: <no> such schedule"}
    for name, cause in causes.items():
        assert cause in rows[name]["error"]
        assert cause in run.stdout
    assert "67x35" in set(rows["none"]["checked_sizes"]) & set(rows["tiles"]["refused_sizes"])
    assert [entry["params"] for entry in report["unavailable"]] == [{"fault": "huge"}]
    assert "fault=huge: refuses this size" in run.stdout

    assert "&lt;no&gt; such" in Path("out.html").read_text()
    assert "<no>" not in Path("out.html").read_text()
    with open("out.csv", newline="") as file:
        assert [row["params"] for row in csv.DictReader(file)] == [f"fault={name}" for name in rows]


@pytest.mark.long
def test_when_the_first_candidates_fail_the_next_is_the_reference():
    # The limit holds for builds too, so the sound ones are made without it.
    compare_ours("faulty", *ONE, *SMALL, "--param", "fault=abort,none", status=1)
    options = (*ONE, *SMALL, "--param", "fault=endless,pause,abort,none", "--timeout", "4")
    _, report = compare_ours("faulty", *options, status=1)
    assert all("timed out after 4 s" in result["error"] for result in report["results"][:2])
    assert [result["verified"] for result in report["results"]] == [False, False, False, True]
    assert report["generator"]["reference"] == f"hand.{WIDEST} fault=none"


def test_a_reference_of_whole_tiles_still_judges_odd_sizes():
    options = (*ONE, *SMALL, "--param", "fault=tiles,tail,none")
    results = compare_ours("faulty", *options, status=1)[1]["results"]
    assert ["67x35" in result.get("checked_sizes", []) for result in results] == [
        False,
        False,
        True,
    ]
    assert results[1]["difference"].startswith("at 67x35")


def test_a_sum_is_checked_at_odd_sizes_of_its_input():
    whole, short = compare_ours("total", *ONE, "--param", "step=1,8", status=1)[1]["results"]
    assert whole["shape"] == {"source": [1920, 1080], "result": []}
    assert short["difference"].startswith("at source 67x35, result() is")


def test_refused_sizes_hide_no_fault_and_make_none():
    options = (*ONE, "--param", "fault=huge,pixel,tail,none", "--size", "64x4096,64x32")
    results = compare_ours("faulty", *options, status=1)[1]["results"]
    assert [r["params"]["fault"] for r in results if r["verified"]] == ["huge", "none", "none"]
    options = (*ONE, *SMALL, "--param", "fault=huge,none", "--search", "0.5")
    assert compare_ours("faulty", *options)[1]["generator"]["reference"].endswith("fault=none")


def test_no_process_outlives_a_killed_command():
    marked = os.environ | {"CALOTYPE_TEST_MARK": os.getcwd()}

    def survivors():
        found = subprocess.run(
            [
                "grep",
                "-lsaF",
                f"CALOTYPE_TEST_MARK={os.getcwd()}",
                *Path("/proc").glob("*/environ"),
            ],
            capture_output=True,
        )
        return len(found.stdout.split())

    def wait_until(condition):
        end = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < end
            time.sleep(0.05)

    arguments = [PIPELINES, "--generator", "faulty", "--param", "fault=endless", *ONE]
    command = subprocess.Popen([COMMAND, "compare", *arguments], env=marked)
    wait_until(lambda: survivors() >= 3)
    command.kill()
    command.wait()
    wait_until(lambda: survivors() == 0)


def test_every_combination_runs_on_every_instruction_set_and_is_explained():
    run, report = compare_ours(
        "blur", "--param", "rows=0,8", "--size", "300x200", "--html", "a.html"
    )
    on_cpu = [(r["isa"], r["params"]["rows"]) for r in report["results"] if r["schedule"] == "hand"]
    assert on_cpu == [(isa, rows) for rows in ("0", "8") for isa in instruction_sets()]
    first = report["results"][0]
    assert first["shape"] == {"source": [302, 202], "result": [300, 200]}
    assert (first["dtype"], first["size"], first["bytes"]) == ("u16", 60_000, 2 * 121_004)
    assert all(
        r["verified"] and r["code_bytes"] > 500 and r["compile_seconds"] > 0
        for r in report["results"]
    )
    tiled = next(r for r in report["results"] if r["params"] == {"rows": "8"})
    assert first["peak_bytes"] == 0
    assert 300 * 10 * 2 <= tiled["peak_bytes"] < 320 * 10 * 2 + 64

    explained = {each["label"]: each for each in report["generator"]["explained"]}
    tiled = explained[f"hand.{WIDEST} rows=8"]
    assert "produce across" in tiled["loop_nest"]
    assert {"across", "result"} <= {func["name"] for func in tiled["funcs"]}
    assert sum(func["share"] for func in tiled["funcs"]) == pytest.approx(1)
    assert re.search(r"calotype generate .* --param rows=\d --target \S+ -o lib\n$", run.stdout)
    assert "class blur:" in Path("a.html").read_text()

    on_gpu = [result for result in report["results"] if result["schedule"] == "opencl"]
    assert len(on_gpu) == 2 * ("opencl.baseline" in runnable_schedules())


@pytest.mark.long
def test_a_gpu_is_waited_for_and_its_copies_are_timed_apart():
    if "opencl.baseline" not in runnable_schedules():
        pytest.skip("no OpenCL device")
    sizes = ("--size", "64x64,4096x4096", "--seconds", "0.2")
    _, report = compare_ours("blur", "--schedule", "hand,opencl", *sizes)
    small, large = (result for result in report["results"] if result["schedule"] == "opencl")
    assert small["verified"]
    # A launch alone takes as long for any size, and this is 4,096 times the work.
    # A busy machine may delay the small one, but no CPU does 100 billion pixels a second.
    for step in ("upload", "kernel", "download"):
        assert large[f"{step}_seconds"] > min(2 * small[f"{step}_seconds"], 4096**2 / 1e11) > 0
    refusal = calotype(
        "compare", PIPELINES, "--generator", "faulty", "--schedule", "opencl", status=1
    )
    assert "has no schedule for a GPU" in refusal.stderr


def test_any_arguments_in_cpp_and_a_cache_that_follows_the_includes():
    file = write('it\'s a "folder" $(touch ran)/ma ny.cpp', MANY.encode())
    header = write(file.with_name("last step.h"), b"#define LAST_STEP 1\n")
    _, report = compare(file, *ONE, "--param", "wrong=-1,0,1,2,3", status=1)
    right, *wrong = report["results"]
    assert right["verified"]
    assert right["shape"]["pair.1"] == [40, 24]
    assert right["shape"]["layers_0"] == [79, 24]
    assert [right["shape"][name] for name in ("scale", "shift", "flip")] == ["0.25", "3", "True"]
    places = [re.search(r", (\S+\(.*\)) is", result["difference"])[1] for result in wrong]
    assert places == ["pair.0(2, 1)", "pair.1(2, 1)", "brain(2, 1)", "corner()"]
    assert not list(Path().rglob("ran"))

    # A second run builds nothing, so it reports the first one's compile time.
    again = (file, *ONE, "--param", "wrong=-1,3")
    assert compare(*again, status=1)[1]["results"][0]["compile_seconds"] == right["compile_seconds"]
    before = header.stat()
    header.write_bytes(b"#define LAST_STEP 0\n")
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert [result["verified"] for result in compare(*again)[1]["results"]] == [True, True]
    assert "; it has wrong" in calotype("compare", file, "--param", "right=1", status=2).stderr
    assert "from 0 to 7" in calotype("compare", *again, "--input", "shift=8", status=2).stderr


@pytest.mark.long
def test_the_cache_follows_a_python_generators_imports():
    source = PIPELINES.read_text().replace(
        "[x, y] + 1\n", "[x, y] + __import__('step').of(g.fault)\n"
    )
    write("mine.py", source.encode())
    options = ("mine.py", "--generator", "faulty", "--param", "fault=none,other", *ONE, *SMALL)
    write("step.py", b"def of(fault): return 1 * len(fault)")
    compare(*options, status=1)
    write("step.py", b"def of(fault): return 0 * len(fault)")
    compare(*options)
    assert not Path("__pycache__").exists()


@pytest.mark.long
def test_a_damaged_cache_mends_itself(monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", os.path.abspath("cache, with = signs"))
    compare_ours("faulty", *ONE, *SMALL)
    libraries = list(Path().rglob("*.so"))
    assert len(libraries) >= 3
    for library in libraries:
        os.truncate(library, 100)
    assert compare_ours("faulty", *ONE, *SMALL)[1]["results"][0]["verified"]


def test_layouts_may_differ_and_inputs_come_from_files():
    write("photo.png", encode(noise(50, 40, 3)))
    np.save("gains.npy", [1, 2, 3])
    given = ("--input", "image=photo.png", "--input", "gains=gains.npy", "--input", "offset=0.5")
    _, report = compare_ours("tint", *ONE, "--param", "layout=interleaved,planar", *given)
    assert ["67x35x3" in result["checked_sizes"] for result in report["results"]] == [True, True]
    assert report["results"][0]["shape"] == {
        "image": [50, 40, 3],
        "gains": [3],
        "result": [50, 40, 3],
        "offset": "0.5",
    }


@pytest.mark.long
def test_each_value_of_an_input_and_each_picture_is_a_case():
    for name, width in (("a,b.png", 50), ("c.png", 50), ("d.png", 30)):
        write(f"photos/{name}", encode(noise(width, 40, 3)))
    write("photos/bad.png", b"no picture")
    options = ("tint", *ONE, "--input", "offset=0,0.5")
    run, report = compare_ours(*options, "--images", "photos", status=3)
    cases = [(r["shape"]["offset"], r["shape"]["files"], r["size"]) for r in report["results"]]
    pictures = [("a,b.png", 6000), ("c.png", 6000), ("d.png", 3600)]
    assert sorted(cases) == [(offset, *each) for offset in ("0", "0.5") for each in pictures]
    assert "bad.png" in run.stderr
    assert len(compare_ours(*options, "--input", "image=photos/a,b.png")[1]["results"]) == 2


def test_rounding_is_told_from_a_wrong_result():
    options = (*ONE, "--size", "500", "--param", "form=plain,stored,off")
    _, stored, off = compare_ours("rounding", *options, status=1)[1]["results"]
    assert stored["verified"]
    assert re.fullmatch(r"differs by up to \d\d, but not with strict_float", stored["difference"])
    assert not off["verified"]
    _, stored, off = compare_ours("rounding", *options, "--tolerance", "0.002")[1]["results"]
    assert off["verified"]


@pytest.mark.long
def test_sweeps_threads_cold_caches_and_baselines():
    sweep = ("blur", *ONE, "--param", "rows=0,8", "--sweep", "2^10:2^14:x4", "--threads", "1,2")
    _, report = compare_ours(*sweep, "--plot", "out.svg")
    cases = [(result["threads"], result["size"]) for result in report["results"][::2]]
    assert cases == [(threads, size) for threads in (1, 2) for size in (1024, 4096, 16384)]
    assert "rows=8" in Path("out.svg").read_text()
    Path("out.json").rename("old.json")
    one = ("--size", "4096", "--threads", "1,2", "--cache", "cold", "--baseline", "old.json")
    _, cold = compare_ours(*sweep[:5], *one, "--csv", "out.csv")
    assert cold["flushed_bytes"] > 2**20
    with open("out.csv", newline="") as file:
        earlier = [float(row["baseline_seconds"]) for row in csv.DictReader(file)]
    same_size = [result["seconds"] for result in report["results"] if result["size"] == 4096]
    assert earlier == pytest.approx(same_size, rel=1e-5)


@pytest.mark.long
def test_autoschedulers_need_no_estimates_and_replace_a_hand_schedule():
    options = (*ONE, "--param", "rows=8", "--size", "256x128", "--autoschedulers", "--verbose")
    _, report = compare_ours("blur", *options)
    names = [result["schedule"] for result in report["results"] if result["verified"]]
    assert names == ["hand", "mullapudi2016", "li2018", "adams2019"]
    assert len({each["loop_nest"] for each in report["generator"]["explained"]}) == 4


@pytest.mark.long
def test_a_search_finds_the_one_fast_value_and_shows_the_wrong_ones():
    options = (*ONE, "--param", "rows=0,8", "--size", "512x512")
    # This fills the cache, since a search drops a build that a busy machine delays.
    compare_ours("blur", *options)
    _, report = compare_ours("blur", *options, "--search", "3")
    assert report["generator"]["search"]["tried"] >= 1
    fastest = min(report["results"], key=lambda result: result["seconds"])
    # Vectors are several times as fast as none.
    assert (fastest["schedule"], fastest["params"]) != ("hand", {"rows": "0"})
    options = (*ONE, *SMALL, "--param", "fault=none,pixel")
    compare_ours("faulty", *options, status=1)
    assert "result(7, 3)" in compare_ours("faulty", *options, "--search", "2", status=1)[0].stdout


@pytest.mark.long
def test_a_search_edits_literals_and_goes_on_where_it_stopped():
    # A new file has no earlier search.
    write("mine.py", f"{PIPELINES.read_text()}\n# {os.getcwd()} {time.time()}".encode())
    options = ("mine.py", "--generator", "blur", *ONE, "--param", "rows=8,1", "--size", "512x512")
    searches, edits = [], []
    while not edits or len(searches) < 2:
        assert len(searches) < 20
        run, report = compare(*options, "--search", "4")
        searches.append(report["generator"]["search"])
        edits = [result for result in report["results"] if "edits" in result]
    assert searches[0]["tried_earlier"] == 0 < searches[-1]["tried_earlier"]
    assert {result["schedule"].split("-")[0] for result in report["results"]} == {"hand", "edit"}
    for result in edits:
        assert re.fullmatch(
            r"\w+: the .* of [xy], from (1|8|16) to \d+(, with .*)?", result["edits"][0]
        )
        assert result["edits"][0] in " ".join(run.stdout.split())
        assert result["verified"]
        assert (
            result["code_bytes"] != report["results"][0]["code_bytes"]
            or "split" in result["edits"][0]
        )


@pytest.mark.long
def test_a_pasted_schedule_builds_and_is_right():
    example = ROOT / "examples/blur.cpp"
    paste = compare(example, "--schedule", "adams2019", "--search", "20")[1]["generator"]["paste"]
    code = paste[paste.index("// Or in C++") : paste.index("\n}\n") + 3]
    write(
        "pasted.cpp",
        example.read_text().replace("const int lanes", f"{code} return; const int lanes").encode(),
    )
    _, report = compare("pasted.cpp", *ONE, "--param", "rows=0,1")
    assert "parallel" in report["generator"]["explained"][0]["loop_nest"]


def test_from_python():
    options = {"generator": "faulty", "size": (64, 32), "schedule": "hand", "seconds": 0.01}
    with pytest.warns(ct.CalotypeWarning, match="differs from the reference"):
        comparison = ct.compare(PIPELINES, params={"fault": ["none", "pixel"]}, **options)
    assert [result["verified"] for result in comparison] == [True, False]
    with pytest.raises(ValueError, match="has no parameter 'tile'; it has fault"):
        ct.compare(str(PIPELINES), params={"tile": 8}, **options)


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("", 2, "give --generator one of faulty, blur"),
        ("--generator sharpen", 2, "choose from faulty, blur"),
        ("--generator tint", 2, "give --input offset=VALUE"),
        ("--generator tint --input offset=much", 2, "takes a f32"),
        ("--generator tint --input colour=1", 2, "image, gains, offset"),
        ("--generator tint --input offset=1 --input gains=two.npy", 1, "reads 3 of gains"),
        ("--generator tint --input offset=1 --input image=two.npy", 1, "image has 3 dimensions"),
        ("--generator blur --input source=no.png", 1, "no.png"),
        ("--generator convolve", 2, "give --input weights=FILE.npy, or --input weights=WxH"),
        ("--generator blur --size 9x9x9", 2, "too many sides"),
        ("--generator blur --size 2000000x2000000", 2, "give a smaller --size"),
        ("--generator faulty --param fault=huge --size 64x32", 2, "refuses this size"),
        ("--param rows", 2, "NAME=VALUE"),
        ("--param target=host", 2, "sets the parameter target"),
        ("--dtype u8", 2, "a generator takes --param"),
        ("--search 9 --size 4,8", 2, "one --size"),
        (f"--param a={','.join(map(str, range(300)))}", 2, "give --search"),
    ],
)
def test_what_cannot_be_worked_out_names_the_option(arguments, status, words):
    np.save("two.npy", [1.0, 2.0])
    run = calotype("compare", PIPELINES, *ONE, *arguments.split(), status=status)
    assert words in run.stderr
    assert run.stdout == ""


def test_a_file_that_is_no_generator():
    write("broken.cpp", b"int f() { return missing_name; }")
    assert re.search(
        r"broken.cpp:1:\d+: error: .*missing_name",
        calotype("compare", "broken.cpp", status=1).stderr,
    )
    write("broken.py", b"import halide\n\nmissing_name\n")
    assert 'broken.py", line 3' in calotype("compare", "broken.py", status=1).stderr
    write("empty.py", b"")
    assert "registers no generator" in calotype("compare", "empty.py", status=1).stderr
    assert "no.cpp: no such file" in calotype("compare", "no.cpp", status=1).stderr
    assert "two purposes" in calotype("compare", "empty.py", "--csv", "empty.py", status=2).stderr
    assert (
        "for a generator's file" in calotype("compare", "square", "--param", "a=1", status=2).stderr
    )


def test_without_halide_it_says_what_to_install():
    venv.create("bare")
    for python in ("bare/bin/python", "nowhere"):
        bare = {"env": os.environ | {"CALOTYPE_PYTHON": python}, "status": 1}
        assert "pip install 'calotype[halide]'" in calotype("compare", PIPELINES, **bare).stderr
